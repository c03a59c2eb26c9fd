"""Dates that are too large to be worked on at once, and ranges of many small ones, against numpy and pyarrow."""

import numpy as np
import pyarrow as pa
import pytest

import ticklake

MINUTE = 60 * 10**9
RANGE = {"table": "trade", "startTS": "2024-01-01", "endTS": "2025-01-01"}


@pytest.fixture(scope="module", params=[(7_000_000, 1), (1_500_000, 60)], ids=["one large date", "many small dates"])
def market(request, tmp_path_factory):
    """A database and its ticks, whose times all differ."""
    (rows, days), random = request.param, np.random.default_rng(3)
    ticks = pa.table(
        {
            "time": np.datetime64("2024-01-02", "ns") + np.arange(rows) * (days * 1440 * MINUTE // rows),
            "sym": pa.DictionaryArray.from_arrays(
                random.integers(0, 300, rows, "i4"), [f"S{n:03}" for n in range(300)]
            ),
            "venue": pa.DictionaryArray.from_arrays(random.integers(0, 3, rows, "i4"), list("NPQ")),
            "size": random.integers(0, 1000, rows),
        }
    )
    db = ticklake.open(tmp_path_factory.mktemp("large"))
    db.ingest("trade", ticks)
    return db, ticks


@pytest.mark.parametrize("key", ["venue", "sym"])
def test_buckets_are_whole_however_their_ticks_are_fed(market, key):
    db, ticks = market
    analytics = ["firstSize", "lastSize", "sumSize"]
    got = db.get_stats(**RANGE, groupBy=key, granularity=50, granularityUnit="minute", analytics=analytics)

    elapsed = ticks["time"].to_numpy() - np.datetime64(RANGE["startTS"], "ns")
    groups = ticks.append_column("bucket", pa.array(elapsed.astype("i8") // (50 * MINUTE)))
    want = groups.group_by(["bucket", key], use_threads=False).aggregate(
        [("size", f) for f in ["first", "last", "sum"]]
    )
    want = want.take(np.lexsort((want[key].to_pylist(), want["bucket"])))
    assert got[key].to_pylist() == want[key].to_pylist()
    assert [got[name].to_pylist() for name in analytics] == [
        want[f"size_{f}"].to_pylist() for f in ["first", "last", "sum"]
    ]


@pytest.mark.parametrize("size", [7, 1000], ids=["few", "none"])
def test_the_ticks_that_a_strict_filter_keeps_come_in_order(market, size):
    db, ticks = market
    got = db.get_ticks(**RANGE, filter=[["=", "size", size]])
    assert np.array_equal(got["time"].to_numpy(), ticks["time"].to_numpy()[ticks["size"].to_numpy() == size])
