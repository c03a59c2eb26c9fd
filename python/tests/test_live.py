"""Live appends, through a folder and through a server, and a server that is killed while it takes them."""

import collections
import datetime as dt
import http.client
import itertools
import math
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from servers import eventually

import ticklake

RANGE = {"table": "trade", "startTS": "2024-01-01", "endTS": "2025-01-01"}
ROW = {"time": "2024-01-02T10:00:00", "sym": "A", "size": 1}
DAY = 86_400 * 10**9
JANUARY = 19_723 * DAY


@pytest.fixture(params=["folder", "server"])
def db(request, tmp_path, serve):
    return ticklake.open(tmp_path) if request.param == "folder" else ticklake.connect(serve(tmp_path).url)


def column(db, name):
    return db.get_ticks(**RANGE)[name].to_pylist()


def test_every_kind_of_rows_is_taken_in_order(db, tmp_path):
    instant = dt.datetime(2024, 1, 2, 10)
    kinds = [
        ROW,
        [{**ROW, "time": instant, "size": np.int64(2)}, {"size": 3, "sym": "A", "time": pd.Timestamp(instant)}],
        pd.DataFrame({"sym": ["A"], "size": [4]}, index=pd.DatetimeIndex([instant])),
        pl.DataFrame({"time": [instant], "sym": ["A"], "size": [5]}),
        pa.record_batch({"time": [instant], "sym": ["A"], "size": pa.array([6], pa.int8())}),
        b"sym,time,size\nA,2024-01-02T10:00:00,7\n",
        b'[\n  {"time": "2024-01-02T10:00:00",\n "sym": "A", "size": 8}\n]',
        [],
    ]
    assert [db.append("trade", rows).rows for rows in kinds] == [1, 2, 1, 1, 1, 1, 1, 0]
    assert column(ticklake.open(tmp_path), "size") == [1, 2, 3, 4, 5, 6, 7, 8]


def test_options_shape_a_new_table_and_values_are_exact(db):
    rows = [{"at": "09:30:00.000000001", "px": 1.5777777777770001, "n": 1}, {"at": "09:31", "px": math.inf, "n": 2}]
    options = {"time": "at", "date": dt.date(2024, 1, 2), "tz": "America/New_York", "id_value": "NA"}
    db.append("trade", rows, types={"n": "float"}, **options)
    db.append("trade", {"at": "09:32", "px": math.nan, "n": 0.5, "venue": "X"}, **options)
    ticks = db.get_ticks(**RANGE)
    assert ticks["at"][0].value == 1704205800000000001
    assert ticks.drop_columns("at").to_pydict() == {
        "sym": ["NA"] * 3,
        "px": [1.5777777777770001, math.inf, None],
        "n": [1.0, 2.0, 0.5],
        "venue": [None, None, "X"],
    }


def test_a_key_is_one_key_however_it_comes(db, tmp_path):
    assert db.append("trade", ROW, key="Zürich 1") == ticklake.AppendReport(1, repeat=False)
    assert ticklake.open(tmp_path).append("trade", ROW, key="Zürich 1") == ticklake.AppendReport(0, repeat=True)
    assert db.append("quote", ROW, key="Zürich 1").rows == 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([ROW, {**ROW, "size": 0.4}], 'line 2, column "size"'),
        ([ROW, {**ROW, "time": None}], "there is no time"),
        ([ROW, 7], "row 2"),
        ({"time": [ROW["time"]], "sym": ["A"]}, "for whole columns"),
        (b"time,sym,size\n2024-01-02T10:00:00,A\n", "line 2"),
        (b'[{"time": "2024-01-02T10:00:00", "sym": "A"', "not a JSON list"),
        (b"[[1, 2]]", "row 1 is not an object"),
        (b"\xff\xff\xff\xff\x10\0\0\0", "cut short"),
        ("trades.csv", "str is not a table"),
    ],
)
def test_a_refused_batch_adds_nothing_and_leaves_its_key_free(db, rows, message):
    db.append("trade", ROW)
    with pytest.raises(ticklake.RequestError, match=message):
        db.append("trade", rows, key="k")
    assert db.append("trade", ROW, key="k").rows == 1
    assert column(db, "size") == [1, 1]


def test_the_route_needs_the_right_to_write_and_names_no_file(tmp_path, serve):
    server = serve(tmp_path, TICKLAKE_TOKEN="write", TICKLAKE_READ_TOKEN="read")
    assert server.post("/tables/trade/rows", [ROW], {"Authorization": "Bearer read"}).status == 403
    assert "not one of the parameters" in server.post("/tables/trade/rows?preset=a.toml", [ROW]).header["ai"]
    assert server.post("/tables/trade/rows", [ROW]).payload == [{"rows": 1, "repeat": False}]


def batch(number, rows, day):
    times = pa.array(JANUARY + day * DAY + np.arange(rows) * 7919 % 1000, pa.timestamp("ns"))
    ids = pa.DictionaryArray.from_arrays(np.arange(rows, dtype="int32") % 3, ["A", "B", "C"])
    return pa.table({"time": times, "sym": ids, "batch": np.full(rows, number), "of": np.full(rows, rows)})


def whole_batches(db, day=None):
    """The numbers of the batches that are in, each of which must have all its rows once."""
    start = dt.date(2024, 1, 1) + dt.timedelta(day or 0)
    dates = {} if day is None else {"startTS": start, "endTS": start + dt.timedelta(1)}
    found = db.get_stats(**RANGE | dates, groupBy="batch", agg={"rows": "count i", "of": "max of"})
    totals, sizes = collections.Counter(), {}
    for row in found.to_pylist():
        totals[row["batch"]] += row["rows"]
        sizes[row["batch"]] = row["of"]
    assert totals == sizes
    return set(totals)


def test_the_server_flushes_by_itself(tmp_path, serve):
    remote, local = ticklake.connect(serve(tmp_path).url), ticklake.open(tmp_path)
    for number in range(4):
        remote.append("trade", batch(number, 160_000, 0))
    eventually(lambda: any((tmp_path / "segments").glob("*.seg")))
    assert whole_batches(local) == whole_batches(remote) == {0, 1, 2, 3}


def test_killing_the_server_loses_no_acknowledged_row_and_doubles_none(tmp_path, serve):
    kills, chance = 100 if os.environ.get("TICKLAKE_LONG") else 5, random.Random(1)
    local, numbers, acknowledged = ticklake.open(tmp_path), itertools.count(1), set()
    local.append("trade", batch(0, 1, 0))

    def feed(url, rows, day, unanswered):
        """Sends again the batch that had no answer, then new ones. Returns the one that has none now."""
        remote, number = ticklake.connect(url), unanswered
        while True:
            try:
                remote.append("trade", batch(number, rows, day), key=str(number))
            except (OSError, http.client.HTTPException):
                return number
            acknowledged.add(number)
            number = next(numbers)

    sizes = [1, 100, 60_000]
    unanswered = [next(numbers) for _ in sizes]
    with ThreadPoolExecutor(len(sizes)) as pool:
        for kill in range(kills):
            server, day, before = serve(tmp_path), kill // 10, len(acknowledged)
            feeds = [pool.submit(feed, server.url, rows, day, n) for rows, n in zip(sizes, unanswered, strict=True)]
            eventually(lambda: len(acknowledged) > before + 3)  # noqa: B023
            deadline = time.monotonic() + chance.uniform(0, 0.4)
            while time.monotonic() < deadline:
                whole_batches(local, day)
            server.kill()
            unanswered = [feed.result() for feed in feeds]
            if kill % 10 == 9 or kill < 5:
                assert acknowledged <= whole_batches(ticklake.open(tmp_path)) <= {0, *acknowledged, *unanswered}
    assert local.verify().faults == []
    print(f"{kills} kills, {len(acknowledged)} batches acknowledged, {local.tables()['trade'].rows} rows")
