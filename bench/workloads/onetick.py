"""Questions for sliding windows and joins."""

from dataclasses import replace
from typing import Any

import polars as pl
from market import Shape
from polars import col

from workloads.common import SECOND_NS, Workload, polars_key, polars_offset, whole


def polars_rolling(shape: Shape, **windows: pl.Expr) -> dict[str, pl.Expr]:
    """Keeps windows over `polars_clock` within each symbol, unless that clock already does."""
    return windows if polars_key(shape) is not None else {name: each.over("sym") for name, each in windows.items()}


def polars_clock(shape: Shape) -> pl.Expr:
    key = polars_key(shape)
    return polars_offset(shape) if key is None else key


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


def sliding_median(shape: Shape) -> Workload:
    median = col("price").rolling_median_by(by="k", window_size=f"{shape.window * SECOND_NS}i")
    return replace(
        sliding_window(shape),
        request={**sliding_window(shape).request, "agg": {"m": ["med", "price"]}},
        checked=["m"],
        polars=lambda trade, _: trade.with_columns(k=polars_clock(shape)).with_columns(
            **polars_rolling(shape, m=median)
        ),
        duckdb=None,  # On `sliding_window`, its windows are far slower than those of Polars.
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
