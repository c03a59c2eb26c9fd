"""The limits of docs/limits.md on requests and their memory, each tried under a cap on memory and time."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from capped import CALL_MB, CAP_MB, own_megabytes, refusal

import ticklake

DAYS = {"table": "many", "startTS": "2024-01-02", "endTS": "2024-01-04"}
ONE, FEW, NOTES = (DAYS | {"table": table} for table in ["one", "few", "notes"])
TORQ = {"tablename": "many", "starttime": "2024.01.02", "endtime": "2024.01.03"}
# A few ticks, so that a request is all that there is to work on.
MINUTE, TORQ_MINUTE = FEW | {"endTS": "2024-01-02T00:01"}, TORQ | {"tablename": "few", "endtime": "2024.01.02D00:01"}
SECONDS = {"granularityUnit": "second"}
MEMORY = "raise TICKLAKE_MEMORY"


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    random, db = np.random.default_rng(1), ticklake.open(tmp_path_factory.mktemp("limits"))
    for table, rows, ids in [
        ("many", 2_000_000, 200),
        ("one", 3_000_000, 1),
        ("few", 20_000, 200),
        ("notes", 400_000, 9),
    ]:
        columns = {
            "time": np.datetime64("2024-01-02", "ns") + np.sort(random.integers(0, 2 * 86_400 * 10**9, rows)),
            "sym": pa.DictionaryArray.from_arrays(random.integers(0, ids, rows, "i4"), [f"S{n}" for n in range(ids)]),
            "price": random.random(rows),
            "size": random.integers(0, 1 << 40, rows),
        }
        if table == "notes":
            columns["note"] = pc.utf8_lpad(pa.array(columns["size"]).cast(pa.string()), 250)
        db.ingest(table, pa.table(columns))
    return db.path


def ask(database, api, request, form="arrow"):
    text = request if isinstance(request, str) else json.dumps(request)
    return refusal("query", database, api, "-", "--format", form, stdin=text.encode())


def named(count, pattern):
    return {f"a{n}": pattern.format(n) for n in range(count)}


def phrases(count, pattern):
    return ",".join(map(pattern.format, range(count)))


def nested(depth):
    return MINUTE | {"agg": {"a": "sum " + "1+" * (depth - 2) + "size"}}


def sources(count):
    return MINUTE | {"idList": "S1", "join": [{"table": "few", "prefix": f"p{n}"} for n in range(count - 1)]}


@pytest.mark.parametrize(
    ("api", "of_size", "limit", "words"),
    [
        ("getTicks", lambda size: json.dumps(MINUTE).ljust(size), 16 << 20, "at most 16 MiB"),
        (
            "getdata",
            lambda size: TORQ_MINUTE | {"freeformwhere": "price>0".ljust(size)},
            1 << 20,
            "at most 1048576 bytes",
        ),
        ("getStats", nested, 100, "at most 100 levels"),
        ("getdata", lambda size: TORQ_MINUTE | {"freeformwhere": phrases(size, "i<max i+{}")}, 200, "at most 200 cond"),
        ("getdata", lambda size: TORQ_MINUTE | {"filters": {"price": [[">", 0]] * size}}, 200, "at most 200 cond"),
        ("getdata", lambda size: TORQ_MINUTE | {"freeformcolumn": phrases(size, "price")}, 10_000, "at most 10000 col"),
        ("getStats", lambda size: MINUTE | {"agg": named(size - 1, "sum price")}, 10_000, "at most 10000 columns"),
        ("getTicks", lambda size: MINUTE | {"sortCols": ["price"] * size}, 10_000, "at most 10000 columns"),
        ("joinByTime", sources, 64, "at most 6"),
    ],
)
def test_a_request_is_answered_up_to_its_limit_and_no_further(database, api, of_size, limit, words):
    assert ask(database, api, of_size(limit)) is None
    assert words in ask(database, api, of_size(limit + 1))


CENTURY = FEW | {"endTS": "2124-01-01"}
REFUSED = {
    "nested JSON": ("getTicks", "[" * 1_000_000, "recursion limit"),
    "many conditions": ("getdata", TORQ_MINUTE | {"freeformwhere": phrases(50_000, "size>{}")}, "at most 200 cond"),
    "terms that double": (
        "getStats",
        MINUTE | {"agg": {"a": "sum " + "(" * 40 + "size" + ") within 0 1" * 40}},
        "terms",
    ),
    "empty buckets": ("getStats", CENTURY | SECONDS | {"analytics": "sumPrice", "fill": "zero"}, "limit is 50000000"),
    "OneTick's buckets": ("aggregate", CENTURY | {"agg": [["count"]], "bucketInterval": 1}, "limit is 50000000"),
    "windows": (
        "getStats",
        CENTURY | SECONDS | {"analytics": "sumPrice", "movingWindowSize": 10**9},
        "limit is 50000000",
    ),
    "a sort": ("getTicks", DAYS | {"sortCols": "price"}, MEMORY),
    "a sort of text": ("getTicks", NOTES | {"sortCols": "note"}, MEMORY),
    "the last rows": ("getTicks", ONE | {"limit": -2_900_000}, MEMORY),
    "a fill": ("getTicks", DAYS | {"fill": "linear"}, MEMORY),
    "groups": ("getStats", ONE | {"groupBy": "size", "analytics": "avgPrice"}, MEMORY),
    "groups of text": ("getStats", NOTES | {"groupBy": "note", "analytics": "avgPrice"}, MEMORY),
    "a median": ("getStats", ONE | {"analytics": "medPrice"}, MEMORY),
    "distinct values": ("getdata", TORQ | {"tablename": "one", "freeformcolumn": "count distinct size"}, MEMORY),
    "a running sum": ("getdata", TORQ | {"tablename": "one", "freeformcolumn": "sums price"}, MEMORY),
    "a long window": (
        "joinWithAggregatedWindow",
        ONE | {"aggTable": "one", "agg": [["med", "price"]], "bucketInterval": 10**6},
        MEMORY,
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_request_past_a_limit_is_refused(database, case):
    api, request, words = REFUSED[case]
    assert words in ask(database, api, request)


HOURS = TORQ | {"endtime": "2024.01.02D04"}
# Each would take gigabytes if it were computed as narrow requests are.
WIDE = {
    "aggregates of many buckets": ("getStats", DAYS | SECONDS | {"agg": named(300, "last price+{}")}),
    "a rack": ("getStats", FEW | SECONDS | {"analytics": "sumPrice", "fill": "linear"}),
    "moving sums": ("getStats", FEW | SECONDS | {"analytics": "sumPrice", "movingWindowSize": 2000}),
    "moving medians": ("getStats", FEW | SECONDS | {"analytics": "medPrice", "movingWindowSize": 2000}),
    "columns": ("getdata", HOURS | {"freeformcolumn": phrases(1000, "price+{}")}),
    "running columns": ("getdata", HOURS | {"freeformcolumn": phrases(1000, "sums price+{}")}),
    "columns by group": ("getdata", HOURS | {"freeformby": "sym", "freeformcolumn": phrases(1000, "price+{}")}),
    "keys": ("getdata", HOURS | {"freeformby": phrases(1000, "size+{}"), "freeformcolumn": "count i"}),
    "sliding windows": ("aggregate", DAYS | {"agg": named(500, "sum price+{}"), "running": True, "bucketInterval": 60}),
    "joins": ("joinByTime", DAYS | {"join": [{"table": "many", "prefix": f"p{n}"} for n in range(60)]}),
    "text for each row": (
        "getdata",
        TORQ | {"tablename": "notes", "freeformcolumn": f'?[price>0;"{"x" * 20_000}";note]'},
    ),
}


@pytest.mark.parametrize("case", WIDE)
def test_a_wide_query_is_answered_or_refused_within_the_cap(database, case):
    assert MEMORY in (ask(database, *WIDE[case]) or MEMORY)


def test_the_allocator_s_rounding_counts_towards_a_large_limit(database):
    # Each column takes about 130 KiB, for which the allocator sets aside 192.
    request = {"tablename": "one", "endtime": "2024.01.02D00:16:10", "freeformcolumn": phrases(10_000, "price+{}")}
    arguments = ["query", database, "getdata", "-", "--format", "arrow"]
    assert MEMORY in refusal(*arguments, stdin=json.dumps(TORQ | request).encode(), limit=512, cap=512 + 200)


STREAMED = {
    "ticks": ("getTicks", ONE, "arrow"),
    "ticks as Parquet": ("getTicks", NOTES, "parquet"),
    "fifty columns": ("getdata", TORQ | {"freeformcolumn": phrases(50, "price+{}")}, "arrow"),
    "long text as CSV": ("getdata", TORQ | {"tablename": "few", "freeformcolumn": f'price,"{"x" * 20_000}"'}, "csv"),
    "a median by id": ("getStats", DAYS | {"analytics": "medPrice"}, "arrow"),
    "a sliding sum": ("aggregate", DAYS | {"agg": [["sum", "price"]], "running": True, "bucketInterval": 60}, "arrow"),
    "a join": ("joinByTime", DAYS | {"join": [{"table": "many", "prefix": "other"}]}, "arrow"),
}


@pytest.mark.parametrize("case", STREAMED)
def test_what_can_stream_is_answered(database, case):
    assert ask(database, *STREAMED[case]) is None


def test_a_server_survives_wide_queries_that_come_together(serve, database):
    server = serve(database, TICKLAKE_MEMORY="64MB", TICKLAKE_THREADS="2")
    with ThreadPoolExecutor() as pool:
        replies = [pool.submit(server.post, f"/api/{WIDE[case][0]}", WIDE[case][1]) for case in ["columns", "keys"] * 3]
        while not all(reply.done() for reply in replies):
            assert own_megabytes(server.process.pid) <= CAP_MB + CALL_MB * len(replies)
            time.sleep(0.002)
    assert all(MEMORY in reply.result().header["ai"] for reply in replies)
    assert server.post("/api/getTicks", MINUTE).status == 200


def test_batches_that_a_reader_keeps_are_not_the_query_s_memory(database, monkeypatch):
    monkeypatch.setenv("TICKLAKE_MEMORY", "16MB")
    request = TORQ | {"freeformcolumn": phrases(10, "price+{}")}
    assert ticklake.open(database).stream("getdata", request).read_all().nbytes >= 160_000_000
