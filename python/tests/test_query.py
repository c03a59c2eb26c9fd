import datetime as dt
import json
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ticklake

OPEN = 1_704_205_800 * 10**9  # 2024-01-02T14:30Z
EVERYTHING = {"table": "trade", "startTS": "2024-01-01", "endTS": "2024-02-01"}
NEW_YORK = ZoneInfo("America/New_York")


@pytest.fixture
def db(tmp_path):
    """Four trades whose sizes count from 0: at the open, then 1 ns, 1 us and a day later."""
    db = ticklake.open(tmp_path / "db")
    time = pa.array([OPEN, OPEN + 1, OPEN + 1000, OPEN + 86_400 * 10**9], pa.timestamp("ns"))
    db.ingest("trade", pa.table({"time": time, "sym": list("ABAB"), "price": [0.1, 2, None, 4], "size": range(4)}))
    return db


def sizes(db, **arguments):
    return db.get_ticks(**EVERYTHING | arguments)["size"].to_pylist()


def test_a_result_is_a_table_with_nanoseconds_and_a_zone(db):
    ticks = db.get_ticks(**EVERYTHING, outputTZ=NEW_YORK)
    assert ticks.schema.field("time").type == pa.timestamp("ns", "America/New_York")
    assert ticks["time"][1].value == OPEN + 1
    assert ticks.select(["sym", "price"]).to_pydict() == {"sym": list("ABAB"), "price": [0.1, 2, None, 4]}
    ticks.validate(full=True)


def test_windows_and_joins_have_methods(db):
    total = {"agg": {"total": "sum size"}}
    assert db.aggregate(**EVERYTHING, **total, running=True)["total"].to_pylist() == [0, 2, 1, 4]
    assert db.join_with_aggregated_window(**EVERYTHING, **total)["total"].to_pylist() == [0, 0, 0, 1]
    earlier = {"table": "trade", "columns": "size", "prefix": "last_"}
    assert db.join_by_time(**EVERYTHING, join=[earlier])["last_size"].to_pylist() == [None, 0, None, 1]


def test_every_way_to_ask_gives_the_same_rows(db):
    request = EVERYTHING | {"agg": {"z": ["sum", "size"], "a": "max price"}}
    answers = [
        db.get_stats(**request),
        db.query("getStats", request),
        db.query("getStats", json.dumps(request)),
        db.stream("getStats", request).read_all(),
    ]
    for answer in answers:
        assert list(answer.to_pydict().items()) == [("sym", ["A", "B"]), ("z", [2, 4]), ("a", [0.1, 4])]
    assert "trade" in db.explain("getStats", request)


def test_no_rows_keep_their_columns(db):
    request = EVERYTHING | {"idList": "Z"}
    for answer in (db.query("getTicks", request), db.stream("getTicks", request).read_all()):
        assert (answer.num_rows, answer.column_names) == (0, ["time", "sym", "price", "size"])


@pytest.mark.parametrize(
    ("start", "want"),
    [
        (pd.Timestamp(OPEN + 1), [1, 2, 3]),
        (pd.Timestamp(OPEN + 2, tz="Asia/Tokyo"), [2, 3]),
        (np.datetime64(OPEN + 1, "ns"), [1, 2, 3]),
        (np.array(np.datetime64(OPEN + 1, "ns")), [1, 2, 3]),
        (np.datetime64("2024-01"), [0, 1, 2, 3]),
        (pa.scalar(OPEN + 1, pa.timestamp("ns", "UTC")), [1, 2, 3]),
        (dt.datetime(2024, 1, 2, 14, 30, 0, 1), [2, 3]),
        (dt.datetime(2024, 1, 2, 9, 30, 0, 1, tzinfo=NEW_YORK), [2, 3]),
        (dt.date(2024, 1, 3), [3]),
    ],
    ids=repr,
)
def test_times_keep_their_nanoseconds_and_zones(db, start, want):
    assert sizes(db, startTS=start) == want


def test_only_a_naive_time_is_read_in_the_input_zone(db):
    assert sizes(db, startTS=dt.datetime(2024, 1, 2, 9, 31), inputTZ=NEW_YORK) == [3]
    assert sizes(db, startTS=dt.datetime(2024, 1, 2, 9, 31, tzinfo=dt.UTC), inputTZ=NEW_YORK) == [0, 1, 2, 3]


@pytest.mark.parametrize("holder", [tuple, set, iter, np.array, pd.Series, pd.Index, pl.Series, pa.array])
def test_any_collection_is_a_list(db, holder):
    assert sizes(db, idList=holder(["B"])) == [1, 3]


@pytest.mark.parametrize(
    ("arguments", "want"),
    [
        ({"limit": np.int64(-1)}, [3]),
        ({"applyCanCor": np.False_, "idList": np.str_("A")}, [0, 2]),
        ({"filter": ("=", "price", np.float32(0.1))}, [0]),
        ({"filter": ("=", "price", Decimal("0.1"))}, [0]),
        ({"filter": ("within", "price", (1, float("inf")))}, [1, 3]),
        ({"filter": ("=", "price", float("nan"))}, [2]),
        ({"filter": ("=", "price", pd.NA)}, [2]),
        ({"filter": ("in", "time", np.array([OPEN + 1], "datetime64[ns]"))}, [1]),
        ({"filter": ("in", "time", pl.Series([OPEN + 1]).cast(pl.Datetime("ns")))}, [1]),
        ({"temporality": "slice", "slice": (dt.time(14, 30, 0, 1), dt.timedelta(hours=15))}, [2]),
        ({"temporality": "slice", "slice": (pd.Timedelta(hours=14.5, nanoseconds=1), np.timedelta64(15, "h"))}, [1, 2]),
    ],
    ids=repr,
)
def test_other_values_mean_what_their_text_would(db, arguments, want):
    assert sizes(db, **arguments) == want


def holding_itself():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"columns": "prise"}, 'columns: .*did you mean "price"'),
        ({"idList": [object()]}, "idList: a value of type object"),
        ({"idList": pd.DataFrame({"sym": ["A"]})}, "idList: a value of type DataFrame"),
        ({"idList": "\ud800"}, "idList: .* not valid Unicode"),
        ({"labels": {1: "A"}}, "labels: the key 1 is not text"),
        ({"limit": 2**64}, "limit: 18446744073709551616 does not fit"),
        ({"filter": holding_itself()}, "filter: it is nested more than 128 deep"),
        ({"startTS": pd.NaT}, "startTS"),
    ],
)
def test_a_refusal_names_the_argument(db, arguments, words):
    for ask in (db.query, db.stream, db.explain):
        with pytest.raises(ticklake.RequestError, match=words) as refusal:
            ask("getTicks", EVERYTHING | arguments)
        assert isinstance(refusal.value, ValueError)


def test_a_request_is_a_dict_or_text(db):
    with pytest.raises(ticklake.RequestError, match="a dict or JSON text, not list"):
        db.query("getTicks", [EVERYTHING])


def test_a_stream_raises_the_same_exceptions(db):
    request = EVERYTHING | {"agg": {"n": "sum size+5000000000000000000"}}
    with pytest.raises(ticklake.RequestError, match="overflow"):
        db.stream("getStats", request).read_all()


def test_results_and_streams_outlive_their_data(db):
    ticks, stream = db.query("getTicks", EVERYTHING), db.stream("getTicks", EVERYTHING)
    db.delete("trade", all=True)
    assert ticks["size"].to_pylist() == stream.read_all()["size"].to_pylist() == [0, 1, 2, 3]


def test_results_are_not_copied(market):
    request = EVERYTHING | {"idList": "ACME", "endTS": "2024-01-03"}
    first, second = (market.query("getTicks", request) for _ in range(2))
    assert first["price"].chunk(0).buffers()[1].address == second["price"].chunk(0).buffers()[1].address


def test_damage_is_an_os_error(db):
    for file in (db.path / "segments").iterdir():
        file.unlink()
    with pytest.raises(OSError, match="damaged"):
        ticklake.open(db.path).query("getTicks", EVERYTHING)
