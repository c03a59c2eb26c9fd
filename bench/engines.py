"""The engines that are timed, each loaded into its own best layout: sorted by symbol and time, with coded symbols."""

from collections.abc import Callable
from functools import partial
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


def open_ticklake(files: Files, home: Path) -> Engine:
    db = ticklake.open(home / "ticklake")
    for table, path in files.items():
        db.ingest(table, path, time="time", id="sym")
    return lambda workload: [lambda: db.query(workload.api, workload.request)]


PEERS = {"polars": open_polars, "duckdb": open_duckdb, "clickhouse": open_clickhouse}
ENGINES = {**PEERS, "ticklake": open_ticklake}
