"""What a workload is, and the ranges and divisions of time that several share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl
from market import DAY_NS, Shape
from polars import col

SECOND_NS = 10**9
MINUTE_NS = 60 * SECOND_NS


@dataclass(frozen=True)
class Workload:
    """One question. A peer may give its rows in any order, and one without a query sits the question out."""

    api: str
    request: dict[str, Any]
    checked: list[str]
    """The columns whose sums every engine must agree on, as on the number of rows."""
    polars: Callable[[pl.LazyFrame, pl.LazyFrame], pl.LazyFrame]
    """Takes the trades and the quotes."""
    duckdb: str | None
    clickhouse: str | None
    tolerance: float = 1e-6


def whole(table: str, shape: Shape) -> dict[str, Any]:
    return {"table": table, "startTS": shape.start.isoformat(), "endTS": shape.end.isoformat()}


def polars_bucket(minutes: int) -> pl.Expr:
    return col("time").dt.truncate(f"{minutes}m")


def duckdb_bucket(minutes: int) -> str:
    return f"epoch_ns(time) // {minutes * MINUTE_NS}"


def clickhouse_bucket(minutes: int) -> str:
    return f"toStartOfInterval(time, INTERVAL {minutes} MINUTE)"


def polars_offset(shape: Shape) -> pl.Expr:
    """Nanoseconds since the start. Subtracting a plain `datetime` would cut them to its microseconds."""
    return col("time").to_physical() - int(pl.Series([shape.start]).dt.epoch("ns")[0])


class ByDate(Shape):
    """A market whose rows lie by date, and only then by symbol and time, as in the cold tier's files."""


def polars_key(shape: Shape) -> pl.Expr | None:
    """One sorted key for symbol and time, if it fits 64 bits: Polars is often twice as fast on it as on groups."""
    if shape.symbols * shape.days * DAY_NS >= 2**63:
        return None
    if isinstance(shape, ByDate):
        midnight = polars_offset(shape) // DAY_NS * DAY_NS
        of_symbol = col("sym").to_physical().cast(pl.Int64) * DAY_NS
        return (midnight * (shape.symbols - 1) + of_symbol + polars_offset(shape)).set_sorted()
    return (col("sym").to_physical().cast(pl.Int64) * shape.days * DAY_NS + polars_offset(shape)).set_sorted()
