"""Rows for the tests of the cold tier."""

import numpy as np
import pyarrow as pa

import ticklake

ALL = {"startTS": "2000-01-01", "endTS": "2100-01-01"}


def ticks(sizes_by_date):
    """Ticks of one symbol, a second apart from each date's midnight."""
    rows = [(date, second, size) for date, sizes in sizes_by_date.items() for second, size in enumerate(sizes)]
    times = np.array([np.datetime64(date, "ns") + second * 10**9 for date, second, _ in rows])
    return pa.table({"time": times, "sym": ["A"] * len(rows), "size": [size for *_, size in rows]})


def two_dates(path):
    db = ticklake.open(path)
    db.ingest("trade", ticks({"2024-01-02": [1, 2], "2024-01-03": [3]}))
    return db


def sizes(db):
    return db.get_ticks(table="trade", **ALL)["size"].to_pylist()


def every_type(count, days=2, symbols="ABCDE"):
    """Random ticks in order of time, with nulls, in which each encoding suits some column."""
    rng = np.random.default_rng(count)

    def with_nulls(values, kind=None):
        return pa.array(values, kind, mask=rng.random(count) < 0.1)

    times = np.sort(rng.integers(0, days * 86_400 * 10**9, count)) + np.datetime64("2024-01-02", "ns").astype(int)
    columns = {
        "time": pa.array(times, pa.timestamp("ns", "UTC")),
        "sym": pa.array(list(symbols)).take(rng.integers(0, len(symbols), count)),
        "row": np.arange(count),
        "price": with_nulls(rng.normal(100, 1, count).round(2)),
        "noise": with_nulls(rng.random(count)),
        "size": with_nulls(rng.geometric(0.01, count)),
        "lot": np.arange(count, dtype=np.int32) - 1000,
        "flag": with_nulls(rng.random(count) < 0.3),
        "venue": with_nulls(rng.choice(["N", "P", "Q"], count), pa.string()),
        "note": with_nulls(np.char.add("n", rng.integers(0, count, count).astype(str)), pa.string()),
        "expiry": with_nulls(rng.integers(19_000, 19_100, count).astype(np.int32), pa.date32()),
        "span": with_nulls(rng.integers(-(10**12), 10**12, count), pa.duration("ns")),
    }
    return pa.table(columns)
