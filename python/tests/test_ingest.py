"""Ingest's options, and check, as Python passes them."""

import datetime as dt
import io
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ticklake

ALL = {"table": "trade", "startTS": "2024-01-01", "endTS": "2024-02-01"}
CSV = "time,sym,price\n2024-01-02T14:30,A,1.5\n2024-01-02T15:30,A,-2\n"


@pytest.fixture
def db(tmp_path):
    return ticklake.open(tmp_path / "db")


def test_a_dry_run_previews_what_the_options_then_store(db, tmp_path):
    (tmp_path / "A.csv").write_text("34200000,1815200,0,x\nEND\n")
    options = {
        "columns": "time, price, size, junk",
        "time_format": "ms",
        "date": dt.date(2024, 1, 2),
        "tz": "America/New_York",
        "path": "{sym}.csv",
        "scales": {"price": 1e-4},
        "nulls": {"size": 0},
        "drop": ["junk"],
        "trailer": "END",
    }
    want = [{"time": dt.datetime(2024, 1, 2, 14, 30, tzinfo=dt.UTC), "sym": "A", "price": 181.52, "size": None}]
    assert db.ingest("trade", tmp_path / "*.csv", dry_run=True, **options).preview.to_pylist() == want
    assert not db.path.exists()
    assert db.ingest("trade", tmp_path / "*.csv", **options).preview is None
    assert db.get_ticks(**ALL).to_pylist() == want


def test_a_frame_may_have_its_dates_and_times_apart(db):
    frame = pa.table({"d": [dt.date(2024, 1, 2)], "t": [dt.time(9, 30)], "sym": ["A"]})
    db.ingest("trade", frame, time=["d", "t"])
    assert db.get_ticks(**ALL).to_pylist() == [{"t": dt.datetime(2024, 1, 2, 9, 30, tzinfo=dt.UTC), "sym": "A"}]


def test_an_open_file_and_standard_input_are_known_by_their_bytes(db):
    assert db.ingest("trade", io.StringIO(CSV)).rows == 2
    assert db.ingest("trade", io.BytesIO(CSV.encode())).skipped == ["the file"]
    command = [sys.executable, "-m", "ticklake", "ingest", db.path, "trade", "-"]
    done = subprocess.run(command, input=CSV, capture_output=True, text=True, check=True)
    assert done.stderr == "skipped standard input: it is already in trade\n"


def test_a_parquet_page_that_fails_its_checksum_is_refused(db):
    file, size = io.BytesIO(), 0x0102030405060708
    ticks = pa.table({"time": [dt.datetime(2024, 1, 2)], "sym": ["A"], "size": [size]})
    pq.write_table(ticks, file, compression="none", write_statistics=False, write_page_checksum=True)
    damaged = file.getvalue().replace(size.to_bytes(8, "little"), (size + 1).to_bytes(8, "little"))
    with pytest.raises(ticklake.RequestError, match="CRC"):
        db.ingest("trade", io.BytesIO(damaged))
    assert db.ingest("trade", io.BytesIO(file.getvalue())).rows == 1


def test_check_gives_findings(db):
    db.ingest("trade", io.StringIO(CSV))
    [gap, price] = db.check("trade", gap=dt.timedelta(minutes=59))
    assert (gap.check, gap.count) == ("gaps", 1)
    example = "A at 2024-01-02T15:30:00.000000000: price -2.0"
    assert price == ticklake.Finding("zero or negative prices", ["price"], 1, example)


def test_a_widened_column_answers_for_its_old_rows(db):
    db.ingest("trade", io.StringIO("time,sym,price,volume\n2024-01-02T14:30,A,1,7\n2024-01-02T14:30,A,1,-3\n"))
    subprocess.run([sys.executable, "-m", "ticklake", "bars", db.path, "trade"], check=True)
    db.ingest("trade", io.StringIO("time,sym,price,volume\n2024-01-03T14:30,A,1.5,0.5\n"), types={"volume": "float"})
    assert db.get_ticks(**ALL, filter=[">", "volume", 0.25])["volume"].to_pylist() == [7.0, 0.5]
    sums = db.get_stats(**ALL, granularityUnit="day", analytics="sumVolume")
    assert sums["sumVolume"].to_pylist() == [4.0, 0.5]
