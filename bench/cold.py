"""Times Ticklake's cold tier beside Polars, DuckDB and ClickHouse reading the same Parquet files, and compares sizes.

The files are in the system's page cache. `ticklake` opens the database afresh for each run, so it has decoded nothing;
`warm` keeps it open. The peers keep their sessions, and whatever they cache. A time is the best of several runs.

Exits 1 if an engine fails, if engines disagree, if the files are larger than Polars's, or if a target is missed.
"""

import argparse
import contextlib
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict, fields
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import market
import polars as pl
import pyarrow as pa
from engines import PEERS, Engine, Run, clickhouse_session
from run import Outcome, print_times, some_of, time_engine
from workloads import WORKLOADS, Workload
from workloads.common import ByDate

import ticklake

TABLES = {"trade": market.trades, "quote": market.quotes}
# Other workloads give Polars forms that need each symbol's rows together, over all dates.
TIMED = [
    *("ohlcv-bars", "stats-by-symbol", "spread-by-venue", "median-bars", "moving-window"),
    *("sliding-window", "window-join", "asof-join", "one-symbol-hour", "one-symbol-ticks"),
    *("six-symbols", "six-hour-max", "filtered-rows"),
]


class InUtc(ByDate):
    """Polars will not compare the files' times with one that has no zone."""

    @property
    def start(self) -> datetime:
        return super().start.replace(tzinfo=UTC)


def open_polars(folder: Path, shape: market.Shape) -> Engine:
    names = pl.Enum(sorted(market.symbol(rank) for rank in range(shape.symbols)))
    plain = [pl.scan_parquet(folder / table / "*.parquet") for table in TABLES]
    coded = [frame.cast({"sym": names}) for frame in plain]

    def ways(workload: Workload) -> list[Run]:
        queries = [workload.polars(*coded)]
        # Text is quicker for a filter, which then reaches the files, but some forms need codes.
        with contextlib.suppress(pl.exceptions.PolarsError):
            workload.polars(*plain).collect()
            queries.append(workload.polars(*plain))
        return [partial(query.collect, engine=engine) for query in queries for engine in ("in-memory", "streaming")]

    return ways


def open_duckdb(folder: Path, _shape: market.Shape) -> Engine:
    import duckdb

    db = duckdb.connect()
    db.execute("SET preserve_insertion_order = false; SET parquet_metadata_cache = true; SET TimeZone = 'UTC'")
    for table in TABLES:
        db.execute(f"CREATE VIEW {table} AS FROM '{folder / table}/*.parquet'")

    def ask(sql: str) -> pa.Table:
        return db.sql(sql).to_arrow_table()

    return lambda workload: [partial(ask, workload.duckdb)] if workload.duckdb else []


def open_clickhouse(folder: Path, _shape: market.Shape) -> Engine:
    db = clickhouse_session(folder)
    for table in TABLES:
        db.query(f"CREATE VIEW {table} AS SELECT * FROM file('{folder / table}/*.parquet')")

    def ask(sql: str) -> pa.Table:
        return pa.ipc.open_stream(db.query(sql, "ArrowStream").bytes()).read_all()

    return lambda workload: [partial(ask, workload.clickhouse)] if workload.clickhouse else []


def asking(database: Callable[[], ticklake.Database]) -> Engine:
    return lambda workload: [lambda: database().query(workload.api, workload.request)]


def rewrite_with_polars(ours: Path, theirs: Path) -> None:
    for path in ours.glob("*/*.parquet"):
        pl.read_parquet(path).write_parquet(theirs / path.relative_to(ours), compression="zstd", mkdir=True)


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.glob("*/*.parquet")) / 1e6


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for size in fields(market.Shape):
        parser.add_argument(f"--{size.name}", type=type(size.default), default=size.default, help=size.metadata["help"])
    parser.add_argument("--only", type=some_of(TIMED), default=TIMED, help="the workloads to time")
    parser.add_argument("--peers", type=some_of(PEERS), default=list(PEERS), help="the engines to compare with")
    parser.add_argument("--budget", type=float, default=1.0, help="seconds spent repeating each query")
    parser.add_argument("--rewritten", action="store_true", help="give the peers the same rows as Polars writes them")
    return parser.parse_args()


def main() -> int:
    args = arguments()
    shape = market.Shape(**{size.name: getattr(args, size.name) for size in fields(market.Shape)})
    outcomes = {workload: Outcome() for workload in args.only}
    with tempfile.TemporaryDirectory() as home:
        db, theirs = ticklake.open(Path(home) / "market"), Path(home) / "polars"
        for table, rows in TABLES.items():
            db.ingest(table, rows(shape), time="time", id="sym")
        moved = db.tier(before=shape.end.date())
        rewrite_with_polars(db.path / "cold", theirs)
        sizes = megabytes(db.path / "cold"), megabytes(theirs)
        read = theirs if args.rewritten else db.path / "cold"
        peers = {"polars": open_polars, "duckdb": open_duckdb, "clickhouse": open_clickhouse}
        engines = {name: partial(peers[name], read, shape) for name in args.peers}
        engines |= {"ticklake": partial(asking, lambda: ticklake.open(db.path)), "warm": partial(asking, lambda: db)}
        for name, start in engines.items():
            print(f"timing {name}", file=sys.stderr)
            engine, seen = start(), InUtc(**asdict(shape)) if name == "polars" else shape
            for workload, outcome in outcomes.items():
                time_engine(name, engine, WORKLOADS[workload](seen), args.budget, outcome)
            del engine

    print(f"{shape}\nMB: hot {moved.bytes_before / 1e6:.1f}, cold {sizes[0]:.1f}, as Polars writes them {sizes[1]:.1f}")
    print_times(outcomes, list(engines))
    faults = [f"{workload}: {fault}" for workload, outcome in outcomes.items() for fault in outcome.faults]
    speedups = [outcome.speedup for outcome in outcomes.values() if outcome.speedup]
    mean = statistics.geometric_mean(speedups)
    print(*faults, f"over the best peer: {mean:.1f}x geometric mean, {min(speedups):.1f}x at worst", sep="\n")
    return int(bool(faults) or mean < 2 or min(speedups) < 1 or sizes[0] > sizes[1])


if __name__ == "__main__":
    sys.exit(main())
