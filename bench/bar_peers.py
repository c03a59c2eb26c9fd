"""How each peer makes and reads bars. Each holds one Parquet file's rows, sorted by symbol and time.

`store` writes the minute bars of quotes to one file and their day bars to another, uncompressed, and `load` reads
either back. `reads` gives the ways to roll a minute table of trades up to buckets of so many minutes.
"""

from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from engines import SYMBOL_COLUMNS, Run, clickhouse_session
from polars import col
from workloads.common import clickhouse_bucket, duckdb_bucket, polars_bucket

NUMBERS = ("bid", "ask", "bsize", "asize")
MINUTE_COLUMNS = [
    *((operation, name) for name in ("time", "sym", "ex", *NUMBERS) for operation in ("first", "last")),
    *((operation, name) for name in NUMBERS for operation in ("min", "max", "avg", "sum", "med")),
]
DAY_COLUMNS = [(operation, name) for operation, name in MINUTE_COLUMNS if operation not in ("avg", "med")]


def named(operation: str, name: str) -> str:
    return operation + name.capitalize()


def symbols(file: Path) -> list[str]:
    return [name for name in SYMBOL_COLUMNS if name in pq.read_schema(file).names]


class Polars:
    def __init__(self, file: Path, _home: Path) -> None:
        frame = pl.read_parquet(file)
        frame = frame.with_columns(col(name).cast(pl.Enum(frame[name].unique().sort())) for name in symbols(file))
        self.rows = frame.sort("sym", "time", maintain_order=True).rechunk().lazy()

    @staticmethod
    def fold(operation: str, name: str) -> pl.Expr:
        folded: pl.Expr = getattr(col(name), {"avg": "mean", "med": "median"}.get(operation, operation))()
        return folded

    def store(self, minute_file: Path, day_file: Path) -> None:
        of_ticks = {named(*column): self.fold(*column) for column in MINUTE_COLUMNS}
        of_bars = [self.fold(column[0], named(*column)) for column in DAY_COLUMNS]
        minutes = self.rows.group_by("sym", polars_bucket(1), maintain_order=True).agg(**of_ticks)
        bars = minutes.collect(engine="in-memory")
        bars.write_ipc(minute_file, compression="uncompressed")
        bars.group_by("sym", polars_bucket(1440)).agg(of_bars).write_ipc(day_file, compression="uncompressed")

    def reads(self, minutes: int) -> list[Run]:
        outputs = [col("firstPrice").first(), col("maxPrice").max(), col("minPrice").min(), col("lastPrice").last()]
        outputs += [col("sumVolume").sum(), (col("turnover").sum() / col("sumVolume").sum()).alias("VWAP")]
        query = self.rows.group_by("sym", polars_bucket(minutes)).agg(outputs)
        return [lambda: query.collect(engine="in-memory"), lambda: query.collect(engine="streaming")]

    @staticmethod
    def load(file: Path) -> pa.Table:
        return pl.read_ipc(file).to_arrow()


def folds(columns: list[tuple[str, str]], median: str, of_bars: bool) -> str:
    """SQL for the bar columns, from ticks or from minute bars. The table must be called `t`."""
    forms = {"first": "argMin({}, t.time)", "last": "argMax({}, t.time)", "med": median}
    return ", ".join(
        forms.get(operation, operation + "({})").format(f"t.{named(operation, name) if of_bars else name}")
        + f" AS {named(operation, name)}"
        for operation, name in columns
    )


def roll_up(bucket: str) -> str:
    return (
        f"SELECT sym, {bucket} b, argMin(t.firstPrice, time) firstPrice, max(t.maxPrice) maxPrice, "
        "min(t.minPrice) minPrice, argMax(t.lastPrice, time) lastPrice, sum(t.sumVolume) sumVolume, "
        "sum(t.turnover) / sum(t.sumVolume) VWAP FROM t GROUP BY sym, b"
    )


class DuckDB:
    def __init__(self, file: Path, _home: Path) -> None:
        import duckdb

        self.db = duckdb.connect()
        self.db.execute("SET preserve_insertion_order = false")
        names = symbols(file)
        for name in names:
            self.db.execute(f"CREATE TYPE {name}_t AS ENUM (SELECT DISTINCT {name} FROM '{file}' ORDER BY 1)")
        coded = ", ".join(f"{name}::{name}_t AS {name}" for name in names)
        self.db.execute(f"CREATE TABLE t AS SELECT * REPLACE ({coded}) FROM '{file}' ORDER BY sym, time")

    def store(self, minute_file: Path, day_file: Path) -> None:
        of_ticks, of_bars = folds(MINUTE_COLUMNS, "median({})", False), folds(DAY_COLUMNS, "", True)
        minutes = f"SELECT sym, {duckdb_bucket(1)} AS time, {of_ticks} FROM t GROUP BY 1, 2"
        days = f"SELECT sym, t.time // 1440 AS time, {of_bars} FROM read_parquet('{minute_file}') t GROUP BY 1, 2"
        for query, file in [(minutes, minute_file), (days, day_file)]:
            self.db.execute(f"COPY ({query}) TO '{file}' (FORMAT parquet, COMPRESSION uncompressed)")

    def reads(self, minutes: int) -> list[Run]:
        return [lambda: self.db.sql(roll_up(duckdb_bucket(minutes))).to_arrow_table()]

    @staticmethod
    def load(file: Path) -> pa.Table:
        return pq.read_table(file)


class ClickHouse:
    def __init__(self, file: Path, home: Path) -> None:
        self.db = clickhouse_session(home)
        names = symbols(file)
        coded = ", ".join(f"toLowCardinality({name}) AS {name}" for name in names)
        rows = f"SELECT * REPLACE ({coded}) FROM file('{file}')"
        self.db.query(f"CREATE OR REPLACE TABLE t ENGINE = MergeTree ORDER BY (sym, time) AS {rows}")
        self.db.query("OPTIMIZE TABLE t FINAL")
        self.db.query("SET output_format_arrow_low_cardinality_as_dictionary = 0")

    def store(self, minute_file: Path, day_file: Path) -> None:
        of_ticks = folds(MINUTE_COLUMNS, "quantileExactInclusive(0.5)({})", False)
        minutes = f"SELECT sym, {clickhouse_bucket(1)} AS b, {of_ticks} FROM t GROUP BY sym, b"
        of_bars = folds(DAY_COLUMNS, "", True).replace("t.time", "t.b")
        days = f"SELECT sym, toDate(b) d, {of_bars} FROM file('{minute_file}', Arrow) t GROUP BY sym, d"
        for query, file in [(minutes, minute_file), (days, day_file)]:
            self.db.query(f"INSERT INTO FUNCTION file('{file}', Arrow) {query}")

    def reads(self, minutes: int) -> list[Run]:
        sql = roll_up(clickhouse_bucket(minutes))
        return [lambda: pa.ipc.open_stream(self.db.query(sql, "ArrowStream").bytes()).read_all()]

    @staticmethod
    def load(file: Path) -> pa.Table:
        return pa.ipc.open_file(file).read_all()


Peer = Polars | DuckDB | ClickHouse
PEERS: dict[str, type[Peer]] = {"polars": Polars, "duckdb": DuckDB, "clickhouse": ClickHouse}
