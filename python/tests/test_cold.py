"""The cold tier in the folder: what other programs make of its files, and that everything else works on a cold date."""

import datetime as dt
import subprocess
import sys

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tiers import ALL, every_type, sizes, ticks, two_dates

import ticklake


def glob(db, table="trade"):
    return str(db.path / "cold" / table / "*.parquet")


def globbed_sizes(db):
    return sorted(pl.read_parquet(glob(db))["size"])


def files(db):
    return [path for path in (db.path / "cold").rglob("*") if path.is_file()]


@pytest.fixture
def db(tmp_path):
    return two_dates(tmp_path / "db")


def test_other_programs_read_the_files_as_they_are(tmp_path):
    db, rows = ticklake.open(tmp_path), every_type(300_000)
    db.ingest("trade", rows, types={"note": "string"})
    db.tier(before="2025-01-01")
    want = pl.from_arrow(rows).sort("row")
    assert pl.read_parquet(glob(db)).sort("row").equals(want)
    assert pq.read_table(db.path / "cold" / "trade").sort_by("row").equals(rows)
    # Parquet has no type for a timespan, so DuckDB sees its nanoseconds.
    theirs = duckdb.sql(f"SELECT * REPLACE (epoch_ns(time) AS time) FROM '{glob(db)}' ORDER BY row").pl()
    assert theirs.equals(want.cast({"time": pl.Int64, "span": pl.Int64}))
    # These are answered from the row groups' statistics.
    for condition in ["price > 100.5", "size is null", "sym = 'B'", "flag", "lot < 0", "note < 'n1'"]:
        count = f"SELECT count(*) FROM {{}} WHERE {condition}"
        want_count = duckdb.sql(count.format("rows")).fetchall()[0][0]
        assert duckdb.sql(count.format(f"'{glob(db)}'")).fetchall()[0][0] == want_count
        assert pl.SQLContext(t=pl.scan_parquet(glob(db))).execute(count.format("t")).collect().item() == want_count


def test_the_files_are_no_larger_than_polars_writes(market, tmp_path):
    market.tier(before="2200-01-01")
    for table in ["trade", "quote"]:
        ours = list((market.path / "cold" / table).iterdir())
        for path in ours:
            pl.read_parquet(path).write_parquet(tmp_path / path.name, compression="zstd")
        assert sum(path.stat().st_size for path in ours) <= sum((tmp_path / path.name).stat().st_size for path in ours)


def test_dates_move_out_and_back(db):
    report = db.tier(dt.date(2024, 1, 3))
    assert (report.dates, report.rows, report.fault) == (["2024-01-02"], 2, None)
    assert db.tables()["trade"].tiers == {"2024-01-02": ["cold"], "2024-01-03": ["hot"]}
    assert len(list((db.path / "segments").glob("*.seg"))) == 1
    assert (sizes(db), globbed_sizes(db), db.tier("2024-01-03").dates) == ([1, 2, 3], [1, 2], [])
    assert db.tier(since="2024-01-01", to="hot").dates == ["2024-01-02"]
    assert (sizes(db), files(db)) == ([1, 2, 3], [])


def test_a_glob_follows_late_ticks_replacements_and_deletions(db):
    db.tier("2025-01-01")
    db.ingest("trade", ticks({"2024-01-02": [4]}))
    assert (sizes(db), db.tables()["trade"].tiers["2024-01-02"]) == ([1, 4, 2, 3], ["cold", "hot"])
    db.tier("2025-01-01")
    assert (sizes(db), globbed_sizes(db)) == ([1, 4, 2, 3], [1, 2, 3, 4])
    db.ingest("trade", ticks({"2024-01-02": [5]}), replace=True)
    assert (sizes(db), globbed_sizes(db)) == ([5, 3], [3])
    db.tier("2025-01-01")
    db.delete("trade", "2024-01-03")
    assert (sizes(db), globbed_sizes(db), len(files(db))) == ([5], [5], 1)
    db.delete("trade", all=True)
    assert files(db) == []


def test_a_reader_keeps_its_files_though_a_glob_no_longer_finds_them(db):
    db.tier("2025-01-01")
    stream = ticklake.open(db.path).stream("getTicks", {"table": "trade", **ALL})
    db.delete("trade", "2024-01-02")
    assert (globbed_sizes(db), len(files(db))) == ([3], 2)
    assert stream.read_all()["size"].to_pylist() == [1, 2, 3]
    del stream
    db.tier("2025-01-01")
    assert len(files(db)) == 1


def test_a_backup_has_just_the_cold_files_that_it_lists(db, tmp_path):
    db.tier("2025-01-01")
    copy = ticklake.open(tmp_path / "copy")
    for want in [[1, 2, 3], [3]]:
        subprocess.run([sys.executable, "-m", "ticklake", "backup", db.path, copy.path], check=True)
        assert sizes(ticklake.open(copy.path)) == globbed_sizes(copy) == want
        db.delete("trade", min(db.tables()["trade"].dates))


def test_a_backup_gets_back_the_segments_that_it_has_lost(db, tmp_path):
    db.tier("2024-01-03")
    db.backup(tmp_path / "copy")
    [cold], [hot] = (list((tmp_path / "copy").rglob(pattern)) for pattern in ["*.parquet", "*.seg"])
    cold.unlink()
    hot.write_bytes(hot.read_bytes()[:-1])
    assert db.backup(tmp_path / "copy").segments == 2
    copy = ticklake.open(tmp_path / "copy")
    assert (copy.verify().faults, sizes(copy)) == ([], [1, 2, 3])


def test_columns_are_added_and_widened_over_cold_dates(db):
    db.tier("2025-01-01")
    later = ticks({"2024-01-04": [0.5]}).append_column("venue", pa.array(["N"]))
    db.ingest("trade", later, types={"size": "float"})
    for to in ["cold", "hot"]:
        db.tier("2025-01-01", to=to)
        got = db.get_ticks(table="trade", **ALL, filter=[["<", "size", 2.5]])
        assert got.select(["size", "venue"]).to_pydict() == {"size": [1.0, 2.0, 0.5], "venue": [None, None, "N"]}


def test_bars_stay_current_and_a_file_stays_in(db, tmp_path):
    pq.write_table(ticks({"2024-01-04": [7]}), tmp_path / "day.parquet")
    db.ingest("trade", tmp_path / "day.parquet")
    db.generate_bars("trade")
    for to in ["cold", "hot"]:
        assert len(db.tier("2025-01-01", to=to).dates) == 3
        assert set(db.tables()["trade"].bars.values()) == {"current"}
        assert db.ingest("trade", tmp_path / "day.parquet").rows == 0


def test_any_name_of_a_table_stays_inside_the_folder(tmp_path):
    db, names = ticklake.open(tmp_path / "db"), ["../up", "a*", "a/b", ".aside", "é" * 100]
    for name in names:
        db.ingest(name, ticks({"2024-01-02": [1]}))
    db.tier("2025-01-01")
    assert len({path.parent for path in (db.path / "cold").glob("[!.]*/*.parquet")}) == len(names)
    assert all(db.get_ticks(table=name, **ALL).num_rows == 1 for name in names)


def test_a_damaged_file_is_named_and_never_moved(db):
    db.tier("2024-01-03")
    [path] = files(db)
    path.write_bytes(b"X" + path.read_bytes()[1:-1])
    for call in [sizes, lambda db: db.tier("2024-01-03", to="hot")]:
        with pytest.raises(OSError, match=f"{path.name} is damaged"):
            call(ticklake.open(db.path))
    path.unlink()
    with pytest.raises(OSError, match=f"{path.name} is damaged: it is missing"):
        sizes(ticklake.open(db.path))


def test_a_tiny_cache_changes_no_answer(market, monkeypatch):
    command = [sys.executable, "-m", "ticklake", "query", market.path, "getTicks", "--format", "csv"]
    command.append('{"table": "trade", "startTS": "2024-01-02T15:00", "endTS": "2024-01-02T15:05"}')
    hot = subprocess.check_output(command)
    market.tier("2200-01-01")
    monkeypatch.setenv("TICKLAKE_CACHE", "1KB")
    assert subprocess.check_output(command) == hot
    monkeypatch.setenv("TICKLAKE_CACHE", "lots")
    assert "TICKLAKE_CACHE" in subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "before, since or both"),
        ({"before": "soon"}, '"soon" is not a date'),
        ({"before": "2024-01-02", "since": "2024-01-03"}, "not earlier"),
        ({"before": "2025-01-01", "to": "warm"}, "hot, cold or s3://"),
        ({"before": "2025-01-01", "tables": "trad"}, 'did you mean "trade"'),
    ],
)
def test_refusals(db, options, words):
    with pytest.raises(ticklake.RequestError, match=words):
        db.tier(**options)
    assert files(db) == []
