"""A small market, and random requests of every API about it, for comparing two ways of answering."""

import random

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import ticklake

DATES = ["2024-01-02", "2024-01-03", "2024-01-04", "2024-01-05"]
IDS = ["A", "B", "C", "D", "E"]
ALL_DATES = {"table": "trade", "startTS": "2024-01-02", "endTS": "2024-01-06"}


def ticks(rows, seed=0):
    """Ticks around the clock, many of which share a time. Prices are quarters, so their sums are exact in any order."""
    rng = np.random.default_rng(seed)
    minutes = np.sort(rng.integers(0, len(DATES) * 1440, rows))
    return pa.table(
        {
            "time": np.datetime64(DATES[0], "ns") + minutes * np.timedelta64(1, "m"),
            "sym": rng.choice(IDS, rows),
            "venue": rng.choice(["X", "Y"], rows),
            "price": pa.array(rng.integers(1, 400, rows) / 4, mask=rng.random(rows) < 0.05),
            "volume": rng.integers(1, 100, rows),
        }
    )


def load(path, dates=DATES, rows=3000):
    """A database that has some dates of the tables `trade` and `quote`."""
    db = ticklake.open(path)
    for seed, name in enumerate(["trade", "quote"]):
        table = ticks(rows, seed)
        db.ingest(name, table.filter(pc.is_in(pc.strftime(table["time"], "%Y-%m-%d"), pa.array(dates))))
    (db.path / "ticklake.toml").write_text("[bars.trade]\n")
    return db


def draw(seed):
    """An API and a request. Each of so many seeds in a row gives another kind."""
    rng = random.Random(seed)
    start, end = (
        f"{rng.choice(DATES[:2])}T{rng.randrange(24):02}:00",
        f"{rng.choice(DATES[2:])}T{rng.randrange(24):02}:30",
    )
    span = {"table": "trade", "startTS": start, "endTS": end, "idList": rng.choice([None, "B", ["A", "E", "none"]])}
    torq = {"tablename": "trade", "starttime": start, "endtime": end}
    hours = {"granularityUnit": "hour", "granularity": rng.choice([1, 5, 24])}
    filtered = {"filter": rng.choice([None, [[">", "volume", 50]], [["=", "venue", "X"]]])}
    merged = ["firstPrice", "lastPrice", "VWAP", "sumVolume"]
    agg = {"agg": {"n": "count i", "middle": "med price", "latest": "last price"}}
    kinds = [
        ("getTicks", span | filtered | {"limit": rng.choice([None, 7, -7]), "outputTZ": "Asia/Tokyo"}),
        ("getTicks", span | {"fill": "forward", "sortCols": ["price", "desc"], "limit": rng.choice([None, 9])}),
        ("getStats", span | filtered | hours | {"analytics": [*merged, "medPrice"]}),
        ("getStats", span | hours | {"analytics": merged, "movingWindowSize": 7, "fill": "zero", "groupBy": "venue"}),
        ("getStats", span | agg | {"groupBy": rng.choice([["sym"], ["venue", "sym"], []])}),
        ("getBars", span | hours | {"analytics": [*merged, "maxSumVolume"]}),
        ("getdata", torq | {"freeformby": "date,venue", "freeformcolumn": "dev price,last sym,count distinct sym"}),
        ("getdata", torq | {"freeformwhere": "price>(avg;price) fby sym", "freeformcolumn": "time,sums volume"}),
        ("aggregate", span | filtered | agg | {"bucketInterval": rng.choice([3600, 7000])}),
        ("aggregate", span | agg | {"running": True, "bucketInterval": 20, "bucketUnits": "ticks"}),
        ("joinWithAggregatedWindow", span | agg | {"aggTable": "quote", "bucketInterval": 9000}),
        ("joinByTime", span | {"join": [{"table": "quote", "prefix": "q_", "lookback": 86400}]}),
    ]
    return kinds[seed % len(kinds)]


def otp_medians(otp, db, **options):
    """One id's medians over five hours."""
    bars = otp.DataSource(db.path, "A", "trade").agg({"middle": otp.agg.median("price")}, bucket_interval=18_000)
    return otp.run(bars, start=otp.dt(2024, 1, 2), end=otp.dt(2024, 1, 6), timezone="UTC", **options)


def assert_same(got, want, asked=None):
    """Floats may differ by rounding."""
    assert got.schema == want.schema, asked
    for name in want.column_names:
        if pa.types.is_floating(want[name].type):
            np.testing.assert_allclose(got[name], want[name], rtol=1e-9, err_msg=f"{name} of {asked}")
        else:
            assert got[name].cast(pa.string()).equals(want[name].cast(pa.string())), (name, asked)
