"""Ticks on which SQL and q disagree, and random requests for them."""

import datetime as dt
import math

import pyarrow as pa

DATES = ["2024-01-02", "2024-01-03", "2024-01-05", "2024-01-06"]
MICROSECOND, HOUR = 1000, 3600 * 10**9

# A dictionary's order is not that of these texts' bytes. NaN and empty text are null in q, and values in SQL.
VALUES = {
    "sym": ["a", "B", "b", "Ab", "é", "Z", "it's", "A%"],
    "venue": [None, "", "x", "X", "Y", "ä", "x ", "_"],
    "price": [None, math.nan, -0.0, -1.5, 0.3, 0.1 + 0.2, 100.0, 100.000000000001, 100.25],
    "volume": [None, -7, 0, 1, 100, 2**31 - 1],
    "fee": [None, 0.0, 0.07, 1.1, 12345678.91],
    "odd": [None, False, True],
    "settles": [None, dt.date(1969, 12, 31), dt.date(2024, 1, 4), dt.date(2024, 1, 5)],
    "side": [None, "sell", "buy"],
}

# The same in either database, but for the collation. Rows are stored in reverse, so that only `seq` gives their order.
TABLES = """
CREATE TYPE sides AS ENUM ('sell', 'buy');
CREATE TABLE trades AS SELECT
    CAST(time AS TIMESTAMPTZ) AS ts, sym COLLATE {collation} AS ticker, venue COLLATE {collation} AS venue, price,
    CAST(volume AS INTEGER) AS volume, CAST(fee AS NUMERIC(12, 2)) AS fee, odd, settles, CAST(side AS sides) AS side,
    seen, seq
FROM new_trades ORDER BY seq DESC;
INSERT INTO trades (ticker, seq) VALUES ('a', -1);
CREATE INDEX by_time ON trades (ts);
CREATE TABLE quotes AS SELECT * FROM new_quotes ORDER BY seq DESC;
"""


def times(draw, date, count, step):
    """Times that often tie, and lie on either side of an hour or of midnight."""
    midnight = int(dt.datetime.fromisoformat(f"{date}T00:00Z").timestamp()) * 10**9
    return [
        midnight + (draw.choice([0, 10, 15]) * HOUR + draw.randint(-2, 2) * step) % (24 * HOUR) for _ in range(count)
    ]


def market(draw, date):
    """One date's tables."""

    def stamps(step):
        return pa.array(times(draw, date, 120, step), pa.timestamp("ns"))

    trades = {name: [draw.choice(values) for _ in range(120)] for name, values in VALUES.items()}
    quotes = {"sym": trades["sym"][::-1], "bid": [draw.randint(1, 99) / 4 for _ in range(120)]}
    return {
        "trade": pa.table({"time": stamps(MICROSECOND), **trades, "seen": stamps(MICROSECOND)}),
        "quote": pa.table({"time": stamps(1), **quotes}),
    }


def moment(draw):
    """A time that is on a tick, or a nanosecond or so from one."""
    [time] = times(draw, draw.choice(DATES), 1, draw.choice([1, 999, MICROSECOND]))
    return f"{dt.datetime.fromtimestamp(time // 10**9, dt.UTC):%Y-%m-%dT%H:%M:%S}.{time % 10**9:09}"


def condition(draw, depth=2):
    if depth and draw.random() < 0.5:
        word = draw.choice(["and", "or", "not"])
        return [word, *(condition(draw, depth - 1) for _ in range(1 if word == "not" else 2))]
    column = draw.choice([*VALUES, "time", "seen"])

    def value():
        if column not in VALUES:
            return moment(draw)
        chosen = draw.choice(VALUES[column])
        return str(chosen) if isinstance(chosen, dt.date) else None if chosen != chosen else chosen

    operator = draw.choice(["=", "<>", "<", "<=", ">", ">=", "in", "within", "like"])
    if operator == "like":
        return [
            "like",
            draw.choice(["sym", "venue", "side"]),
            draw.choice(["A*", "a*", "A%", "x?", "*", "[a-x]*", "s*"]),
        ]
    return [operator, column, [value(), value()] if operator in ("in", "within") else value()]


PHRASES = [
    *["odd", "not odd", "odd|price>1", "not odd&volume>0", "not not odd", "null price", "not null venue", "1>volume"],
    *["volume>0.5", "volume in 1 100.0", "price<0w", "price>-0w", "fee=1.1", "price>fee", "0=volume mod 2"],
    *["date<2024.01.03", "seen.date<>2024.01.03", "seen.date in 2024.01.02 2024.01.05", "seen>10:00", "seen<0Wp"],
    *["settles>=2024.01.04D00:00:00.000000001", "settles<2024.01m", "price>avg price", "sym=`a", "not sym in `a`B"],
]


def request(draw):
    """An API, and a request to it."""
    start, end = sorted([moment(draw), moment(draw)]) if draw.random() < 0.5 else ["2024-01-01", "2024-01-07"]
    ids = draw.sample(VALUES["sym"], 3) if draw.random() < 0.3 else None
    selection = {"table": "trade", "startTS": start, "endTS": end, "idList": ids, "filter": condition(draw)}
    agg = {"n": "count i", "first": "first price", "middle": "med volume", "total": "sum fee"}
    where = ", ".join(draw.sample(PHRASES, draw.randint(1, 2)))
    return draw.choice([
        *[("getTicks", selection)] * 4,
        *[("getdata", {"tablename": "trade", "starttime": start, "endtime": end, "freeformwhere": where})] * 3,
        ("getTicks", selection | {"timeCol": "seen", "columns": "price", "limit": draw.choice([5, -5])}),
        ("getTicks", selection | {"table": "quote", "filter": None}),
        ("getStats", selection | {"agg": agg, "groupBy": draw.choice(["sym", "venue", []])}),
        ("getStats", selection | {"analytics": ["lastPrice", "sumVolume"], "granularityUnit": "hour"}),
        ("getBars", {"table": "trade", "startTS": DATES[1], "endTS": "2024-01-07", "idList": ids,
                     "analytics": ["firstPrice", "sumVolume"], "granularityUnit": "day"}),
        ("aggregate", selection | {"agg": agg, "running": True, "bucketInterval": 86400}),
        ("joinByTime", selection | {"join": [{"table": "quote", "lookback": 86400}]}),
        ("joinWithAggregatedWindow", selection | {"aggTable": "quote", "agg": {"b": "max bid"}, "bucketInterval": 9e4}),
    ])  # fmt: skip
