"""The timed questions, each as a Ticklake request and in the fastest form found for each peer.

To add one, write a function from a `Shape` to a `Workload` and list it in `WORKLOADS`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import polars as pl
from market import DAY_NS, Shape, symbol
from polars import col

SECOND_NS = 10**9
MINUTE_NS = 60 * SECOND_NS

OHLCV = {
    "o": ["first", "price"],
    "h": ["max", "price"],
    "l": ["min", "price"],
    "c": ["last", "price"],
    "v": ["sum", "size"],
    "vwap": ["wavg", "size", "price"],
}
OHLCV_POLARS = {
    "o": col("price").first(),
    "h": col("price").max(),
    "l": col("price").min(),
    "c": col("price").last(),
    "v": col("size").sum(),
    "vwap": (col("price") * col("size")).sum() / col("size").sum(),
}
OHLCV_SQL = (
    "argMin(price, time) o, max(price) h, min(price) l, argMax(price, time) c, sum(size) v, "
    "sum(price * size) / sum(size) vwap"
)
# The SQL peers break ties in time arbitrarily, so their open and close are not compared.
OHLCV_CHECKED = ["h", "l", "v", "vwap"]
ONE_SYMBOL = symbol(20)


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


def every(minutes: int) -> dict[str, Any]:
    return {"granularity": minutes, "granularityUnit": "minute"}


def polars_bucket(minutes: int) -> pl.Expr:
    return col("time").dt.truncate(f"{minutes}m")


def duckdb_bucket(minutes: int) -> str:
    return f"epoch_ns(time) // {minutes * MINUTE_NS}"


def clickhouse_bucket(minutes: int) -> str:
    return f"toStartOfInterval(time, INTERVAL {minutes} MINUTE)"


def polars_key(shape: Shape) -> pl.Expr | None:
    """One sorted key for symbol and time, if it fits 64 bits: Polars is often twice as fast on it as on groups."""
    if shape.symbols * shape.days * DAY_NS >= 2**63:
        return None
    offset = (col("time") - shape.start).dt.total_nanoseconds()
    return (col("sym").to_physical().cast(pl.Int64) * shape.days * DAY_NS + offset).set_sorted()


def polars_rolling(shape: Shape, **windows: pl.Expr) -> dict[str, pl.Expr]:
    """Keeps windows over `polars_clock` within each symbol, unless that clock already does."""
    return windows if polars_key(shape) is not None else {name: each.over("sym") for name, each in windows.items()}


def polars_clock(shape: Shape) -> pl.Expr:
    key = polars_key(shape)
    return (col("time") - shape.start).dt.total_nanoseconds() if key is None else key


def ohlcv_bars(shape: Shape) -> Workload:
    sql = f"SELECT sym, {{}} b, {OHLCV_SQL} FROM trade GROUP BY sym, b"
    return Workload(
        api="getStats",
        request={**whole("trade", shape), "agg": OHLCV, **every(shape.minutes)},
        checked=OHLCV_CHECKED,
        polars=lambda trade, _: trade.group_by("sym", polars_bucket(shape.minutes)).agg(**OHLCV_POLARS),
        duckdb=sql.format(duckdb_bucket(shape.minutes)),
        clickhouse=sql.format(clickhouse_bucket(shape.minutes)),
    )


def stats_by_symbol(shape: Shape) -> Workload:
    sql = f"SELECT sym, {OHLCV_SQL} FROM trade GROUP BY sym"
    return Workload(
        api="getStats",
        request={**whole("trade", shape), "agg": OHLCV},
        checked=OHLCV_CHECKED,
        polars=lambda trade, _: trade.group_by("sym").agg(**OHLCV_POLARS),
        duckdb=sql,
        clickhouse=sql,
    )


def spread_by_venue(shape: Shape) -> Workload:
    sql = "SELECT ex, {} b, avg(ask - bid) s FROM quote GROUP BY ex, b"
    return Workload(
        api="getStats",
        request={**whole("quote", shape), "groupBy": "ex", **every(30), "agg": {"s": ["avg", ["-", "ask", "bid"]]}},
        checked=["s"],
        polars=lambda _, quote: quote.group_by("ex", polars_bucket(30)).agg(s=(col("ask") - col("bid")).mean()),
        duckdb=sql.format(duckdb_bucket(30)),
        clickhouse=sql.format(clickhouse_bucket(30)),
    )


def median_bars(shape: Shape) -> Workload:
    minutes, key = 5 * shape.minutes, polars_key(shape)

    def polars(trade: pl.LazyFrame, _: pl.LazyFrame) -> pl.LazyFrame:
        if key is None:
            groups = trade.group_by("sym", (col("time") - shape.start).dt.total_nanoseconds() // (minutes * MINUTE_NS))
        else:
            groups = trade.with_columns(k=(key // (minutes * MINUTE_NS)).set_sorted()).group_by("k")
        return groups.agg(medPrice=col("price").median())

    sql = "SELECT sym, {} b, {}(price) medPrice FROM trade GROUP BY sym, b"
    return Workload(
        api="getStats",
        request={**whole("trade", shape), "analytics": ["medPrice"], **every(minutes)},
        checked=["medPrice"],
        polars=polars,
        duckdb=sql.format(duckdb_bucket(minutes), "median"),
        clickhouse=sql.format(clickhouse_bucket(minutes), "quantileExactInclusive(0.5)"),
    )


def moving_window(shape: Shape) -> Workload:
    agg = {"a": ["avg", "price"], "h": ["max", "price"]}
    sql = (
        "SELECT sym, b + k bucket, sum(s) / sum(n) a, max(m) h FROM (SELECT sym, {bucket} b, sum(price) s, "
        "count(*) n, max(price) m FROM trade GROUP BY sym, b) panes {lags} GROUP BY sym, bucket"
    )

    def polars(trade: pl.LazyFrame, _: pl.LazyFrame) -> pl.LazyFrame:
        windows = trade.group_by_dynamic("time", every="5m", period="30m", offset="-25m", group_by="sym")
        return windows.agg(a=col("price").mean(), h=col("price").max())

    return Workload(
        api="getStats",
        request={**whole("trade", shape), "agg": agg, **every(5), "movingWindowSize": 30},
        checked=["a", "h"],
        polars=polars,
        duckdb=sql.format(bucket=duckdb_bucket(5), lags=", range(6) lags(k)"),
        clickhouse=sql.format(bucket="intDiv(toUnixTimestamp(time), 300)", lags="ARRAY JOIN range(6) AS k"),
    )


def sliding_window(shape: Shape) -> Workload:
    width = shape.window * SECOND_NS
    agg = {"v": ["sum", "size"], "h": ["max", "price"]}
    over: dict[str, Any] = {"by": "k", "window_size": f"{width}i"}
    windows = polars_rolling(shape, v=col("size").rolling_sum_by(**over), h=col("price").rolling_max_by(**over))
    return Workload(
        api="aggregate",
        request={
            **whole("trade", shape),
            "agg": agg,
            "running": True,
            "allFields": True,
            "bucketInterval": shape.window,
        },
        checked=["h"],
        polars=lambda trade, _: trade.with_columns(k=polars_clock(shape)).with_columns(**windows),
        duckdb="SELECT *, sum(size) OVER w v, max(price) OVER w h FROM (SELECT *, epoch_ns(time) t FROM trade) "
        f"WINDOW w AS (PARTITION BY sym ORDER BY t RANGE BETWEEN {width - 1} PRECEDING AND CURRENT ROW)",
        clickhouse=None,
        tolerance=1e-4,  # The peers also count later ticks of the same timestamp.
    )


def window_join(shape: Shape) -> Workload:
    agg = {"v": ["sum", "bsize"], "h": ["max", "ask"]}
    over: dict[str, Any] = {"by": "k", "window_size": f"{SECOND_NS}i", "closed": "none"}
    windows = polars_rolling(shape, v=col("bsize").rolling_sum_by(**over), h=col("ask").rolling_max_by(**over))

    def polars(trade: pl.LazyFrame, quote: pl.LazyFrame) -> pl.LazyFrame:
        clock = polars_clock(shape)
        left = trade.select("sym", "price", bsize=pl.lit(0, pl.Int64), ask=0.0, k=clock)
        right = quote.select("sym", pl.lit(None, pl.Float64).alias("price"), "bsize", "ask", k=clock)
        both = pl.concat([left, right]).sort("sym", "k") if polars_key(shape) is None else left.merge_sorted(right, "k")
        return both.select("k", "price", **windows).filter(col("price").is_not_null())

    return Workload(
        api="joinWithAggregatedWindow",
        request={**whole("trade", shape), "columns": ["price"], "aggTable": "quote", "agg": agg, "bucketInterval": 1},
        checked=["v"],
        polars=polars,
        duckdb=None,  # As a window over a union of the tables, it is far slower than Polars.
        clickhouse=None,
    )


def asof_join(shape: Shape) -> Workload:
    quotes = {"table": "quote", "columns": ["bid", "ask"]}
    sql = "SELECT t.*, bid, ask FROM trade t ASOF LEFT JOIN quote q ON t.sym = q.sym AND t.time >= q.time"

    def polars(trade: pl.LazyFrame, quote: pl.LazyFrame) -> pl.LazyFrame:
        return trade.join_asof(quote.select("sym", "time", "bid", "ask"), on="time", by="sym", check_sortedness=False)

    return Workload(
        api="joinByTime",
        request={**whole("trade", shape), "policy": "each_for_leader_with_latest", "join": [quotes]},
        checked=["bid"],
        polars=polars,
        duckdb=sql,
        clickhouse=sql,
    )


def one_symbol_hour(shape: Shape) -> Workload:
    start = shape.start + timedelta(days=min(1, shape.days - 1), hours=15)
    end = start + timedelta(hours=1)
    hour = {"table": "trade", "startTS": start.isoformat(), "endTS": end.isoformat()}
    wanted = f"sym = '{ONE_SYMBOL}' AND time >= '{start}' AND time < '{end}'"
    sql = f"SELECT {{}} b, {OHLCV_SQL} FROM trade WHERE {wanted} GROUP BY b"

    def polars(trade: pl.LazyFrame, _: pl.LazyFrame) -> pl.LazyFrame:
        ticks = trade.filter(col("sym") == ONE_SYMBOL, col("time").is_between(start, end, closed="left"))
        return ticks.group_by(polars_bucket(1)).agg(**OHLCV_POLARS)

    return Workload(
        api="getStats",
        request={**hour, "idList": [ONE_SYMBOL], "agg": OHLCV, **every(1)},
        checked=OHLCV_CHECKED,
        polars=polars,
        duckdb=sql.format(duckdb_bucket(1)),
        clickhouse=sql.format(clickhouse_bucket(1)),
    )


def one_symbol_ticks(shape: Shape) -> Workload:
    sql = f"SELECT * FROM quote WHERE sym = '{ONE_SYMBOL}'"
    return Workload(
        api="getTicks",
        request={**whole("quote", shape), "idList": [ONE_SYMBOL]},
        checked=["bsize"],
        polars=lambda _, quote: quote.filter(col("sym") == ONE_SYMBOL),
        duckdb=sql,
        clickhouse=sql,
    )


WORKLOADS: dict[str, Callable[[Shape], Workload]] = {
    "ohlcv-bars": ohlcv_bars,
    "stats-by-symbol": stats_by_symbol,
    "spread-by-venue": spread_by_venue,
    "median-bars": median_bars,
    "moving-window": moving_window,
    "sliding-window": sliding_window,
    "window-join": window_join,
    "asof-join": asof_join,
    "one-symbol-hour": one_symbol_hour,
    "one-symbol-ticks": one_symbol_ticks,
}
