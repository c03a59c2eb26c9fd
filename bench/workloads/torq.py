"""Questions for getdata: three like those of TorQ's own benchmark, and then free-form q."""

from typing import Any

import polars as pl
from market import Shape, symbol
from polars import col

from workloads.common import MINUTE_NS, Workload, clickhouse_bucket, duckdb_bucket, polars_bucket


def whole(table: str, shape: Shape) -> dict[str, Any]:
    return {"tablename": table, "starttime": shape.start.isoformat(), "endtime": shape.end.isoformat()}


def six_symbols(shape: Shape) -> Workload:
    six = tuple(symbol(rank) for rank in (0, 3, 10, 30, 60, 90))
    extremes = "max(ask) maxAsk, max(bid) maxBid, min(ask) minAsk, min(bid) minBid"
    sql = f"SELECT sym, {extremes} FROM quote WHERE sym IN {six} GROUP BY sym"
    aggregations = {"max": ["ask", "bid"], "min": ["ask", "bid"]}

    def polars(_: pl.LazyFrame, quote: pl.LazyFrame) -> pl.LazyFrame:
        groups, ask, bid = quote.filter(col("sym").is_in(six)).group_by("sym"), col("ask"), col("bid")
        return groups.agg(maxAsk=ask.max(), maxBid=bid.max(), minAsk=ask.min(), minBid=bid.min())

    return Workload(
        api="getdata",
        request={**whole("quote", shape), "instruments": list(six), "grouping": "sym", "aggregations": aggregations},
        checked=["maxAsk", "minBid"],
        polars=polars,
        duckdb=sql,
        clickhouse=sql,
    )


def six_hour_max(shape: Shape) -> Workload:
    sql = "SELECT {} b, max(ask) maxAsk FROM quote GROUP BY b"
    return Workload(
        api="getdata",
        request={**whole("quote", shape), "aggregations": {"max": "ask"}, "timebar": ["time", 6, "hour"]},
        checked=["maxAsk"],
        polars=lambda _, quote: quote.group_by(polars_bucket(360)).agg(maxAsk=col("ask").max()),
        duckdb=sql.format(duckdb_bucket(360)),
        clickhouse=sql.format(clickhouse_bucket(360)),
    )


def filtered_rows(shape: Shape) -> Workload:
    ending = symbol(5)[-2:]
    where = f'not bsize within 5 43, bid within 200 210, sym like "*{ending}"'
    sql = f"SELECT * FROM quote WHERE bsize NOT BETWEEN 5 AND 43 AND bid BETWEEN 200 AND 210 AND sym LIKE '%{ending}'"

    def polars(_: pl.LazyFrame, quote: pl.LazyFrame) -> pl.LazyFrame:
        names = col("sym").str if quote.collect_schema()["sym"] == pl.String else col("sym").cat
        return quote.filter(~col("bsize").is_between(5, 43), col("bid").is_between(200, 210), names.ends_with(ending))

    return Workload(
        api="getdata",
        request={**whole("quote", shape), "freeformwhere": where},
        checked=["bsize"],
        polars=polars,
        duckdb=sql,
        clickhouse=sql,
    )


def ticks_at_high(shape: Shape) -> Workload:
    highs = "(SELECT sym, max(price) price FROM trade GROUP BY sym)"
    return Workload(
        api="getdata",
        request={**whole("trade", shape), "freeformwhere": "price=(max;price) fby sym"},
        checked=["price", "size"],
        polars=lambda trade, _: trade.set_sorted("sym").filter(col("price") == col("price").max().over("sym")),
        duckdb=f"SELECT * FROM trade SEMI JOIN {highs} USING (sym, price)",
        clickhouse=f"SELECT * FROM trade WHERE (sym, price) IN {highs}",
    )


def running_by_symbol(shape: Shape) -> Workload:
    window = "WINDOW w AS (PARTITION BY sym ORDER BY time ROWS UNBOUNDED PRECEDING)"
    totals = f"SELECT sym, time, sum(price) OVER w p, sum(size) OVER w v, row_number() OVER w n FROM trade {window}"

    def polars(trade: pl.LazyFrame, _: pl.LazyFrame) -> pl.LazyFrame:
        # The rows are sorted by symbol, so the groups' values need not be mapped back to them.
        mean = col("price").rolling_mean(20, min_samples=1).over("sym", mapping_strategy="explode")
        return trade.select("sym", "time", a=mean, v=col("size").cum_sum().over("sym", mapping_strategy="explode"))

    return Workload(
        api="getdata",
        request={**whole("trade", shape), "grouping": "sym", "freeformcolumn": "time, a:20 mavg price, v:sums size"},
        checked=["a", "v"],
        polars=polars,
        duckdb="SELECT sym, time, avg(price) OVER (PARTITION BY sym ORDER BY time ROWS 19 PRECEDING) a, "
        f"(sum(size) OVER w)::BIGINT v FROM trade {window}",
        clickhouse=f"SELECT sym, time, (p - lag(p, 20, 0) OVER (PARTITION BY sym ORDER BY time)) / least(n, 20) a, v "
        f"FROM ({totals})",
        tolerance=1e-4,  # The SQL peers break ties in time arbitrarily.
    )


def bars_by_venue(shape: Shape) -> Workload:
    bars = {"grouping": "ex", "timebar": [5, "minute", "time"], "freeformcolumn": "v:sum size, vwap:size wavg price"}
    sql = "SELECT ex, {} b, sum(size) v, sum(price * size) / sum(size) vwap FROM trade GROUP BY ex, b"

    def polars(trade: pl.LazyFrame, _: pl.LazyFrame) -> pl.LazyFrame:
        key = col("time").to_physical() // (5 * MINUTE_NS) * 256 + col("ex").to_physical()
        return trade.group_by(key).agg(v=col("size").sum(), vwap=(col("price") * col("size")).sum() / col("size").sum())

    return Workload(
        api="getdata",
        request={**whole("trade", shape), **bars},
        checked=["v", "vwap"],
        polars=polars,
        duckdb=sql.format(duckdb_bucket(5)),
        clickhouse=sql.format(clickhouse_bucket(5)),
    )


def largest_trades(shape: Shape) -> Workload:
    sql = "SELECT * FROM trade ORDER BY size DESC LIMIT 100"
    return Workload(
        api="getdata",
        request={**whole("trade", shape), "ordering": ["desc", "size"], "sublist": 100},
        checked=["size"],
        polars=lambda trade, _: trade.sort("size", descending=True).head(100),
        duckdb=sql,
        clickhouse=sql,
    )


def sorted_by_price(shape: Shape) -> Workload:
    sql = "SELECT * FROM trade ORDER BY price"
    return Workload(
        api="getdata",
        request={
            **whole("trade", shape),
            "columns": ["time", "sym", "ex", "price", "size"],
            "ordering": ["asc", "price"],
        },
        checked=["size"],
        polars=lambda trade, _: trade.sort("price"),
        duckdb=sql,
        clickhouse=sql,
    )


def median_by_venue(shape: Shape) -> Workload:
    sql = "SELECT ex, {}(price) m FROM trade GROUP BY ex"
    return Workload(
        api="getdata",
        request={**whole("trade", shape), "freeformby": "ex", "freeformcolumn": "m:med price"},
        checked=["m"],
        polars=lambda trade, _: trade.group_by("ex").agg(m=col("price").median()),
        duckdb=sql.format("median"),
        clickhouse=sql.format("quantileExactInclusive(0.5)"),
    )
