"""Ways in which tick engines go wrong that only a whole process, or several, can show.

The pitfalls of requests are in crates/ticklake/tests/cases, those of files in ingest.rs beside it, and those of disks
in damage.rs there and in crates/ticklake-store/tests.
"""

import gzip
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from q_clients import connect

import ticklake

ALWAYS = {"startTS": "1960-01-01", "endTS": "2100-01-01"}


def command(*arguments, **environment):
    line = [sys.executable, "-m", "ticklake", *map(str, arguments)]
    return subprocess.run(line, env=os.environ | environment, check=True, capture_output=True, text=True).stdout


def ticks(times, sizes, sym="A", unit="ns"):
    times = pa.array(times).cast(pa.timestamp(unit))
    return pa.table({"ts": times, "sym": [sym] * len(sizes), "size": sizes})


def nanoseconds(db, table="trade"):
    return db.get_ticks(table=table, **ALWAYS)["ts"].cast(pa.int64()).to_pylist()


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "Africa/Cairo"])
def test_the_hosts_zone_changes_no_answer(tmp_path, zone):
    (tmp_path / "t.csv").write_text("ts,sym,size\n2024-04-25T21:59,A,1\n2024-04-25T22:00,A,2\n2024-04-26T21:00,A,4\n")
    command("ingest", tmp_path / "db", "trade", tmp_path / "t.csv", TZ=zone)
    request = {"table": "trade", "startTS": "2024-04-25", "endTS": "2024-04-28", "granularityUnit": "day"}
    for zones, sums in [({}, [3, 4]), ({"inputTZ": "Africa/Cairo"}, [1, 2, 4])]:
        text = json.dumps(request | zones | {"analytics": "sumSize"})
        rows = json.loads(command("query", tmp_path / "db", "getStats", text, "--format", "json", TZ=zone))
        assert [row["sumSize"] for row in rows] == sums


@pytest.mark.parametrize("text", ["2024-01-02T14:30:00.000000001", "1999-12-31T23:59:59.999999999"])
def test_a_nanosecond_survives_every_way_in_and_out(tmp_path, serve, text):
    db, one = ticklake.open(tmp_path / "db"), ticks([text], [1])
    (tmp_path / "t.csv").write_text(f"ts,sym,size\n{text},A,1\n")
    (tmp_path / "t.jsonl").write_text(json.dumps({"ts": text, "sym": "A", "size": 1}))
    pq.write_table(one, tmp_path / "t.parquet")
    db.ingest("trade", [tmp_path / "t.csv", tmp_path / "t.jsonl", tmp_path / "t.parquet", one.to_pandas()])
    server = serve(db.path, "--q", "0")
    server.post("/tables/trade/rows", [{"ts": text, "sym": "A", "size": 1}])
    connect(server).sync(".u.upd", "trade", pl.DataFrame(one))

    request, want = {"table": "trade", **ALWAYS}, [one["ts"][0].value] * 6
    assert nanoseconds(db) == nanoseconds(ticklake.connect(server.url)) == want
    assert db.tables()["trade"].dates == {text[:10]: 6}
    assert [row["ts"] for row in server.post("/api/getTicks", request).payload] == [text] * 6
    assert command("query", db.path, "getTicks", json.dumps(request), "--format", "csv").count(text) == 6
    command("query", db.path, "getTicks", json.dumps(request), "--output", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["ts"].cast(pa.int64()).to_pylist() == want
    over_ipc = connect(server).sync(".dataaccess.getdata", {"tablename": "trade", "starttime": text, "endtime": text})
    assert over_ipc["ts"].cast(pl.Int64).to_list() == want


def test_no_tick_is_counted_twice_while_it_is_moved(tmp_path):
    db, midnight = ticklake.open(tmp_path), ticks(["2024-01-02T23:59:59.999999999", "2024-01-03"], [1, 2])
    db.append("trade", midnight)

    def move():
        other = ticklake.open(tmp_path)
        for tier in ["cold", "hot"] * 5:
            other.append("trade", midnight.set_column(2, "size", [[0, 0]]))
            other.compact()
            other.tier(before="2025-01-01", to=tier)

    with ThreadPoolExecutor() as pool:
        moving = pool.submit(move)
        while not moving.done():
            assert db.get_stats(table="trade", **ALWAYS, analytics="sumSize")["sumSize"].to_pylist() == [3]
    moving.result()


@pytest.mark.parametrize("sym", ["NA", "NAN", "NULL", "INF", "TRUE", "T", "F", "0700", "700", "1E5"])
def test_a_ticker_that_looks_like_a_value_is_found_by_a_filter(tmp_path, sym):
    db = ticklake.open(tmp_path)
    db.append("trade", f"ts,sym,size\n2024-01-02,{sym},1\n".encode())
    db.append("trade", b"ts,sym,size\n2024-01-02,100000,2\n2024-01-02,00700,3\n2024-01-02,,4\n")
    for selection in [{"idList": sym}, {"filter": ["=", "sym", sym]}]:
        assert db.get_ticks(table="trade", **ALWAYS, **selection)["sym"].to_pylist() == [sym]


def test_tables_that_differ_in_case_share_no_file(tmp_path):
    db, names = ticklake.open(tmp_path), ["trade", "TRADE", "CON", "..", "a/b"]
    for time, name in enumerate(names):
        db.ingest(name, ticks([time], [1]))
    for _ in ["hot", "cold"]:
        files = [str(path).lower() for path in tmp_path.rglob("*") if path.is_file()]
        assert len(set(files)) == len(files)
        assert [nanoseconds(db, name) for name in names] == [[0], [1], [2], [3], [4]]
        db.tier(before="2000-01-01")


def test_a_cut_gzip_is_refused_and_milliseconds_are_converted(tmp_path):
    db = ticklake.open(tmp_path / "db")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"ts,sym,size\n" + b"2024-01-02,A,1\n" * 1000)[:-4])
    for unit in ["ns", "ms"]:
        pq.write_table(ticks([7], [1], unit=unit), tmp_path / f"{unit}.parquet")
        db.ingest("trade", tmp_path / f"{unit}.parquet")
    with pytest.raises(ticklake.RequestError, match=r"t\.csv\.gz: .*cut short"):
        db.ingest("trade", tmp_path / "t.csv.gz")
    assert nanoseconds(db) == [7, 7_000_000]


def test_ingests_in_several_processes_all_land_under_their_names(tmp_path):
    for size, sym in enumerate("ABCD"):
        (tmp_path / f"{sym}.csv").write_text(f"ts,sym,size\n2024-01-02,{sym},{size}\n")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda sym: command("ingest", tmp_path / "db", "trade", tmp_path / f"{sym}.csv"), "ABCD"))
    found = ticklake.open(tmp_path / "db").get_ticks(table="trade", **ALWAYS).select(["sym", "size"])
    assert found.to_pydict() == {"sym": list("ABCD"), "size": [0, 1, 2, 3]}
