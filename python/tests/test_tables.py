import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ticklake

TIMES = [dt.datetime(2024, 1, 2, 14, 30), dt.datetime(2024, 1, 3, 14, 30)]
TRADES = {"time": TIMES, "sym": ["A", "B"], "price": [1.5, 2.5]}
CSV = "time,sym,price\n2024-01-02T14:30,A,1.5\n2024-01-03T14:30,B,2.5\n"


@pytest.fixture
def db(tmp_path):
    return ticklake.open(tmp_path / "db")


def stored(db):
    ticks = db.get_ticks(table="trade", startTS="2024-01-01", endTS="2024-02-01").to_pydict()
    return ticks | {"time": [time.replace(tzinfo=None) for time in ticks["time"]]}


SOURCES = {
    "arrow table": lambda: pa.table(TRADES),
    "arrow batch": lambda: pa.record_batch(TRADES),
    "arrow reader": lambda: pa.RecordBatchReader.from_batches(pa.table(TRADES).schema, [pa.record_batch(TRADES)]),
    "several tables": lambda: [pa.table(TRADES)[:1], pl.DataFrame(TRADES)[1:]],
    "polars": lambda: pl.DataFrame(TRADES),
    "polars categories": lambda: pl.DataFrame(TRADES).cast({"sym": pl.Categorical}),
    "pandas": lambda: pd.DataFrame(TRADES),
    "pandas with row numbers": lambda: pd.DataFrame(TRADES, index=[7, 3]),
    "pandas with a named index": lambda: pd.DataFrame(TRADES).set_index(["time", "sym"]),
    "pandas with an index of times": lambda: pd.DataFrame(TRADES).set_index("time").rename_axis(None),
    "pandas with an index that repeats a column": lambda: pd.DataFrame(TRADES).set_index("time", drop=False),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_kind_of_table_gives_the_same_ticks(db, source):
    report = db.ingest("trade", SOURCES[source]())
    assert (report.rows, report.dates) == (2, ["2024-01-02", "2024-01-03"])
    assert stored(db) == TRADES


def test_a_file_is_added_once(db, tmp_path):
    path = tmp_path / "trades.csv"
    path.write_text(CSV)
    assert db.ingest("trade", path).rows == 2
    again = db.ingest("trade", str(path))
    assert (again.rows, again.skipped) == (0, [str(path)])
    assert stored(db) == TRADES


def test_options_reach_the_reader(db):
    frame = pl.DataFrame({"at": TIMES, "size": [1, 2]})
    db.ingest("trade", frame, time="at", id_value="A", tz=ZoneInfo("Asia/Tokyo"), types={"size": "float"})
    db.ingest("trade", frame[1:].with_columns(size=5), id_value="A", tz="Asia/Tokyo", replace=True)
    ticks = db.get_ticks(table="trade", startTS="2024-01-02T05:30", endTS="2024-01-03T05:31")
    assert ticks["size"].combine_chunks() == pa.array([1.0, 5.0])


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("gone.csv", {}, "gone.csv"),
        (TRADES, {}, "source: dict is neither a path"),
        (pd.DataFrame(TRADES | {"price": [1, "x"]}), {}, "source: .*price"),
        (pa.chunked_array([[1]]), {}, "cannot be read"),
        (pa.table(TRADES), {"tz": "Europe/Lundon"}, 'tz: .*did you mean "Europe/London"'),
        (pa.table(TRADES), {"types": {"price": "flaot"}}, "types: .*flaot"),
        (pa.table(TRADES), {"time": "tmie"}, "tmie"),
    ],
)
def test_a_refused_ingest_names_its_cause(db, source, options, words):
    with pytest.raises(ticklake.RequestError, match=words):
        db.ingest("trade", source, **options)


def test_tables_are_described(db):
    db.ingest("trade", pa.table(TRADES))
    db.ingest("venue", pa.table({"fee": [0.5]}), reference=True)
    trade, venue = db.tables()["trade"], db.tables()["venue"]
    assert list(trade.columns.items()) == [("time", "timestamp"), ("sym", "symbol"), ("price", "float")]
    assert (trade.time, trade.id, trade.rows, trade.dates) == ("time", "sym", 2, {"2024-01-02": 1, "2024-01-03": 1})
    assert (venue.time, venue.id, venue.rows, venue.dates) == (None, None, 1, {})


@pytest.mark.parametrize(
    "date",
    [
        "2024-01-02",
        ["2024.01.02"],
        dt.date(2024, 1, 2),
        pd.Timestamp("2024-01-02", tz="UTC"),
        np.datetime64("2024-01-02", "ns"),
    ],
    ids=repr,
)
def test_a_date_is_deleted(db, date):
    db.ingest("trade", pa.table(TRADES))
    assert db.delete("trade", date) == 1
    assert stored(db)["sym"] == ["B"]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"date": "2024-01-02", "all": True},
        {"date": TIMES[0]},
        {"date": pd.Timestamp("2024-01-02", tz="Asia/Tokyo")},
    ],
    ids=repr,
)
def test_an_unclear_delete_is_refused(db, arguments):
    db.ingest("trade", pa.table(TRADES))
    with pytest.raises(ticklake.RequestError, match="date"):
        db.delete("trade", **arguments)
    assert db.delete("trade", all=True) == 2
    assert db.tables() == {}
