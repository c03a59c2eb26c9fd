"""Ways in which tick engines go wrong that only a whole process, or several, can show.

The pitfalls of requests are in crates/ticklake/tests/cases, those of files in ingest.rs beside it, and those of disks
in damage.rs there and in crates/ticklake-store/tests.
"""

import fcntl
import gzip
import io
import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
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


@pytest.mark.parametrize("day", ["1969-12-31", "1999-12-31"])
def test_the_second_before_an_epoch_is_on_its_own_date_and_hour_over_ipc(tmp_path, serve, day):
    client = connect(serve(tmp_path, "--q", "0"))
    client.sync(".u.upd", "trade", pl.DataFrame(ticks([f"{day}T23:59:59"], [1])))
    request = {"tablename": "trade", "starttime": day, "endtime": "2000-01-02", "freeformcolumn": "date, hour:ts.hh"}
    assert client.sync(".dataaccess.getdata", request).cast(pl.String).rows() == [(day, "23")]


def test_one_thread_and_eight_give_the_same_bits(tmp_path):
    # Values of every magnitude, whose totals depend on the order of the additions. The id is split among threads.
    rng, rows = np.random.default_rng(15), 300_000
    sizes = rng.normal(size=rows) * 10.0 ** rng.integers(-8, 8, rows)
    assert sum(sizes) != sum(sizes[::-1])
    ticklake.open(tmp_path).ingest("trade", ticks(np.arange(rows) * 10**9, sizes))
    agg = {"s": "sum size", "a": "avg size", "v": "var size"}
    for api, more in [("getStats", {}), ("aggregate", {"running": True, "bucketInterval": 1000, "allFields": True})]:
        query = ["query", tmp_path, api, json.dumps({"table": "trade", **ALWAYS, "agg": agg} | more)]
        for threads in ["1", "8"]:
            command(*query, "--output", tmp_path / f"{threads}.parquet", TICKLAKE_THREADS=threads)
        assert pq.read_table(tmp_path / "1.parquet").equals(pq.read_table(tmp_path / "8.parquet"))


def test_a_filter_finds_the_float_that_was_ingested_with_its_text(tmp_path):
    # Each is a unit in the last place from the next.
    prices = ["1.577777777777", "1.5777777777770001", "1.5777777777770003"]
    rows = "".join(f"2024-01-02,A,{price},{place}\n" for place, price in enumerate(prices))
    ticklake.open(tmp_path).ingest("trade", io.StringIO("ts,sym,price,size\n" + rows))
    # Only `in` tells them apart, since `=` has q's tolerance.
    for operator, sizes in [("=", [0, 1, 2]), ("in", [1])]:
        request = json.dumps({"table": "trade", **ALWAYS, "filter": [operator, "price", 1.5777777777770001]})
        assert prices[1] in request
        assert [
            row["size"] for row in json.loads(command("query", tmp_path, "getTicks", request, "-f", "json"))
        ] == sizes


def test_nan_is_skipped_and_json_stays_valid(tmp_path):
    times = np.arange(6) * 10**9
    ticklake.open(tmp_path).ingest("trade", ticks(times, np.array([1, np.inf, 2, np.nan, 4, 8])))
    sliding = {"agg": {"s": "sum size"}, "running": True, "allFields": True, "bucketInterval": 2}
    text = command("query", tmp_path, "aggregate", json.dumps({"table": "trade", **ALWAYS, **sliding}), "-f", "json")
    rows = json.loads(text, parse_constant=pytest.fail)
    assert [row["s"] for row in rows] == [1, "Infinity", "Infinity", 2, 4, 12]
    assert rows[3]["size"] is None


def test_a_late_fraction_and_a_long_beside_a_blank_are_kept(tmp_path):
    db = ticklake.open(tmp_path)
    rows = "2024-01-02,A,1,\n" * 30_000 + "2024-01-02,A,0.4,9007199254740993\n"
    db.ingest("trade", io.StringIO("ts,sym,size,seq\n" + rows))
    [totals] = db.get_stats(table="trade", **ALWAYS, analytics=["sumSize", "sumSeq"]).to_pylist()
    assert (totals["sumSize"], totals["sumSeq"]) == (pytest.approx(30_000.4, rel=1e-12), 9007199254740993)


def test_an_interval_of_1_001_seconds_is_not_a_nanosecond_short(otp):
    sums = otp.Ticks(X=[1, 2], offset=[1000, 1001]).agg({"S": otp.agg.sum("X")}, bucket_interval=1.001)
    start = pd.Timestamp("2024-01-02")
    frame = otp.run(sums, start=start, end=start + pd.Timedelta(seconds=2))
    assert [(stamp - start).value for stamp in frame["Time"]] == [1_001_000_000, 2_000_000_000]
    assert list(frame["S"]) == [1, 2]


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


def test_a_ticker_is_never_a_file_name(tmp_path):
    db, syms = ticklake.open(tmp_path), ["BCPC", "BCpC", "CON", "PRN", "BRK/B", "BRK.B", ".."]
    db.ingest("trade", pa.concat_tables(ticks([0], [size], sym) for size, sym in enumerate(syms)))
    for _ in ["hot", "cold"]:
        assert [path for path in tmp_path.rglob("*") if re.search("BCPC|CON|PRN|BRK", path.name, re.IGNORECASE)] == []
        found = [db.get_ticks(table="trade", **ALWAYS, idList=sym)["size"].to_pylist() for sym in syms]
        assert found == [[size] for size in range(len(syms))]
        db.tier(before="2000-01-01")


def test_tables_that_differ_in_case_share_no_file(tmp_path):
    db, names = ticklake.open(tmp_path), ["trade", "TRADE", "CON", "..", "a/b"]
    for place, name in enumerate(names):
        db.ingest(name, ticks([place], [1]))
    for _ in ["hot", "cold"]:
        files = [str(path).lower() for path in tmp_path.rglob("*") if path.is_file()]
        assert len(set(files)) == len(files)
        assert [nanoseconds(db, name) for name in names] == [[0], [1], [2], [3], [4]]
        db.tier(before="2000-01-01")


def test_a_cut_file_is_refused_and_milliseconds_are_converted(tmp_path):
    db = ticklake.open(tmp_path / "db")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"ts,sym,size\n" + b"2024-01-02,A,1\n" * 1000)[:-4])
    for unit in ["ns", "ms"]:
        pq.write_table(ticks([7], [1], unit=unit), tmp_path / f"{unit}.parquet")
        db.ingest("trade", tmp_path / f"{unit}.parquet")
    (tmp_path / "t.parquet").write_bytes((tmp_path / "ms.parquet").read_bytes()[:-4])
    for name in ["t.csv.gz", "t.parquet"]:
        with pytest.raises(ticklake.RequestError, match=f"{name}: .*cut short"):
            db.ingest("trade", tmp_path / name)
    assert nanoseconds(db) == [7, 7_000_000]


def test_a_killed_ingest_leaves_no_rows_and_no_lock(tmp_path):
    db, path = ticklake.open(tmp_path / "db"), tmp_path / "t.csv"
    db.ingest("trade", ticks([0], [0]))
    path.write_text("ts,sym,size\n" + "2024-01-02,A,1\n2024-01-03,A,1\n" * 100)
    before = set((db.path / "segments").iterdir())
    with (db.path / "lock").open() as lock:
        # The ingest writes its segments, and then waits for this lock to commit.
        fcntl.flock(lock, fcntl.LOCK_EX)
        with subprocess.Popen([sys.executable, "-m", "ticklake", "ingest", db.path, "trade", path]) as ingest:
            while len(set((db.path / "segments").iterdir()) - before) < 2 and ingest.poll() is None:
                time.sleep(0.01)
            ingest.kill()
    assert (ingest.returncode, len(nanoseconds(db))) == (-signal.SIGKILL, 1)
    db.ingest("trade", path)
    assert len(nanoseconds(db)) == 201


def test_ingests_in_several_processes_all_land_under_their_names(tmp_path):
    for size, sym in enumerate("ABCD"):
        (tmp_path / f"{sym}.csv").write_text(f"ts,sym,size\n2024-01-02,{sym},{size}\n")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda sym: command("ingest", tmp_path / "db", "trade", tmp_path / f"{sym}.csv"), "ABCD"))
    found = ticklake.open(tmp_path / "db").get_ticks(table="trade", **ALWAYS).select(["sym", "size"])
    assert found.to_pydict() == {"sym": list("ABCD"), "size": [0, 1, 2, 3]}
