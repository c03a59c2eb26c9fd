"""The engines that are timed, each loaded into its own best layout: sorted by symbol and time, with coded symbols."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from workloads import Workload

import ticklake

Files = dict[str, Path]
"""A Parquet file for each table."""

Run = Callable[[], pa.Table | pl.DataFrame]

Engine = Callable[[Workload], list[Run]]
"""Gives the ways in which an engine can answer a workload. The fastest counts."""

Opener = Callable[[Files, Path], Engine]
"""Loads the files into an engine, which may keep files of its own in a folder."""

SYMBOL_COLUMNS = ("sym", "ex")


def open_polars(files: Files, _home: Path) -> Engine:
    frames = [pl.read_parquet(path) for path in files.values()]
    for name in SYMBOL_COLUMNS:
        coded = pl.Enum(pl.concat([frame[name].unique() for frame in frames]).unique().sort())
        frames = [frame.cast({name: coded}) for frame in frames]
    trade, quote = (frame.sort("sym", "time", maintain_order=True).rechunk() for frame in frames)
    return lambda workload: [
        lambda: workload.polars(trade.lazy(), quote.lazy()).collect(engine="in-memory"),
        lambda: workload.polars(trade.lazy(), quote.lazy()).collect(engine="streaming"),
    ]


def open_duckdb(files: Files, _home: Path) -> Engine:
    import duckdb

    db = duckdb.connect()
    db.execute("SET preserve_insertion_order = false")
    everything = f"read_parquet({[str(path) for path in files.values()]}, union_by_name = true)"
    for name in SYMBOL_COLUMNS:
        db.execute(f"CREATE TYPE {name}_t AS ENUM (SELECT DISTINCT {name} FROM {everything} ORDER BY 1)")
    coded = ", ".join(f"{name}::{name}_t AS {name}" for name in SYMBOL_COLUMNS)
    for table, path in files.items():
        db.execute(f"CREATE TABLE {table} AS SELECT * REPLACE ({coded}) FROM '{path}' ORDER BY sym, time")

    def ask(sql: str) -> pa.Table:
        return db.sql(sql).to_arrow_table()

    return lambda workload: [partial(ask, workload.duckdb)] if workload.duckdb else []


def clickhouse_session(home: Path) -> Any:
    from chdb.session import Session

    db = Session(str(home / "clickhouse"))
    db.query(
        "SET schema_inference_make_columns_nullable = 0, output_format_arrow_compression_method = 'none', "
        "output_format_arrow_low_cardinality_as_dictionary = 1, use_query_condition_cache = 0, session_timezone = 'UTC'"
    )
    return db


def open_clickhouse(files: Files, home: Path) -> Engine:
    db = clickhouse_session(home)
    coded = ", ".join(f"toLowCardinality({name}) AS {name}" for name in SYMBOL_COLUMNS)
    for table, path in files.items():
        rows = f"SELECT * REPLACE ({coded}) FROM file('{path}')"
        db.query(f"CREATE TABLE {table} ENGINE = MergeTree ORDER BY (sym, time) AS {rows}")
        db.query(f"OPTIMIZE TABLE {table} FINAL")

    def ask(sql: str) -> pa.Table:
        return pa.ipc.open_stream(db.query(sql, "ArrowStream").bytes()).read_all()

    return lambda workload: [partial(ask, workload.clickhouse)] if workload.clickhouse else []


def ingested(db: ticklake.Database, table: str, path: Path) -> None:
    db.ingest(table, path, time="time", id="sym")


def in_pieces(db: ticklake.Database, table: str, path: Path, shares: list[int]) -> None:
    """An ingest of each share of the ticks, with no compaction. Ticks of one time stay together, and so in order."""
    ticks = pl.read_parquet(path)
    lots = ticks["time"].hash() % sum(shares)
    for first, last in pairwise([0, *accumulate(shares)]):
        db.ingest(table, ticks.filter(lots.is_between(first, last, closed="left")), time="time", id="sym")


def late(db: ticklake.Database, table: str, path: Path) -> None:
    """One tick in a hundred comes late, in ten further files."""
    in_pieces(db, table, path, [990] + [1] * 10)


def shuffled(db: ticklake.Database, table: str, path: Path) -> None:
    """Ten equal files, each of which spans all the time."""
    in_pieces(db, table, path, [1] * 10)


def live(db: ticklake.Database, table: str, path: Path) -> None:
    """Appends as a feed makes them. The last are still in the log."""
    for batch in pl.read_parquet(path).iter_slices(10_000):
        db.append(table, batch, time="time", id="sym")


def open_ticklake(files: Files, home: Path, layout: str) -> Engine:
    db = ticklake.open(home / "ticklake")
    for table, path in files.items():
        LAYOUTS[layout](db, table, path)
    return lambda workload: [lambda: db.query(workload.api, workload.request)]


PEERS: dict[str, Opener] = {"polars": open_polars, "duckdb": open_duckdb, "clickhouse": open_clickhouse}
LAYOUTS = {load.__name__: load for load in (ingested, late, shuffled, live)}
