"""Questions for getTicks and getStats."""

from datetime import timedelta
from typing import Any

import polars as pl
from market import Shape, symbol
from polars import col

from workloads.common import (
    MINUTE_NS,
    Workload,
    clickhouse_bucket,
    duckdb_bucket,
    polars_bucket,
    polars_key,
    polars_offset,
    whole,
)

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


def every(minutes: int) -> dict[str, Any]:
    return {"granularity": minutes, "granularityUnit": "minute"}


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
            groups = trade.group_by("sym", polars_offset(shape) // (minutes * MINUTE_NS))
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


def every_tick(shape: Shape) -> Workload:
    sql = "SELECT * FROM trade ORDER BY time, sym"
    return Workload(
        api="getTicks",
        request=whole("trade", shape),
        checked=["size"],
        polars=lambda trade, _: trade.sort("time", maintain_order=True),
        duckdb=sql,
        clickhouse=sql,
    )


def filled_bars(shape: Shape) -> Workload:
    """Every bar of every symbol, with the latest high carried through the empty ones."""
    minutes = 5 * shape.minutes * max(1, shape.symbols * shape.days // 10_000)
    minutes = next(width for width in range(min(minutes, 1440), 1441) if 1440 % width == 0)
    stamps = pl.datetime_range(shape.start, shape.end, f"{minutes}m", closed="left", time_unit="ns", eager=True)

    def polars(trade: pl.LazyFrame, _: pl.LazyFrame) -> pl.LazyFrame:
        bars = trade.group_by("sym", polars_bucket(minutes)).agg(h=col("price").max())
        grid = (
            bars.select("sym").unique().join(stamps.to_frame("time").lazy(), how="cross", maintain_order="left_right")
        )
        rack = grid.join(bars, on=["sym", "time"], how="left", maintain_order="left")
        return rack.with_columns(col("h").forward_fill().over("sym"))

    return Workload(
        api="getStats",
        request={**whole("trade", shape), "agg": {"h": ["max", "price"]}, **every(minutes), "fill": "forward"},
        checked=["h"],
        polars=polars,
        duckdb=f"WITH bars AS (SELECT sym, {duckdb_bucket(minutes)} b, max(price) h FROM trade GROUP BY sym, b) "
        "SELECT sym, b, last(h IGNORE NULLS) OVER (PARTITION BY sym ORDER BY b) h FROM (SELECT DISTINCT sym FROM bars) "
        f"CROSS JOIN (SELECT epoch_ns(TIMESTAMP '{shape.start}') // {minutes * MINUTE_NS} + range b "
        f"FROM range({len(stamps)})) LEFT JOIN bars USING (sym, b)",
        clickhouse=None,
    )


def local_days(shape: Shape) -> Workload:
    zone, days = "America/New_York", {"granularityUnit": "day", "agg": OHLCV}
    sql = f"SELECT sym, {{}} b, {OHLCV_SQL} FROM trade GROUP BY sym, b"
    day = col("time").dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.date()
    return Workload(
        api="getStats",
        request={**whole("trade", shape), **days, "inputTZ": zone, "outputTZ": zone},
        checked=OHLCV_CHECKED,
        polars=lambda trade, _: trade.group_by("sym", day).agg(**OHLCV_POLARS),
        duckdb=None,
        clickhouse=sql.format(f"toDate(time, '{zone}')"),
    )
