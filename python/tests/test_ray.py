"""Queries and bars on a Ray cluster of two nodes. How plans are divided is also checked by the Rust models."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from local_ray import local_ray
from random_requests import ALL_DATES, DATES, assert_same, draw, load, otp_medians, ticks
from servers import DAY, ENDLESS, FAILS_LATE, eventually

import ticklake


@pytest.fixture(scope="module")
def cluster():
    with local_ray(nodes=2) as cluster:
        yield cluster


@pytest.fixture
def db(cluster, tmp_path):
    return load(tmp_path / "db")


def busy_workers(cluster):
    """The processes of this cluster that are in a task, which Ray puts in their titles."""
    import psutil

    raylets = [node.all_processes["raylet"][0].process.pid for node in cluster.list_all_nodes()]
    busy = []
    for child in (child for raylet in raylets for child in psutil.Process(raylet).children(recursive=True)):
        try:
            busy += [child.pid] * ("ray::ticklake" in "".join(child.cmdline()))
        except psutil.NoSuchProcess:
            continue
    return busy


def test_random_requests_get_the_answers_of_one_process(db):
    for seed in range(48):
        asked = draw(seed)
        assert_same(db.query(*asked, cluster="ray"), db.query(*asked), asked)
    assert_same(db.get_ticks(**ALL_DATES, cluster="ray"), db.get_ticks(**ALL_DATES))


def test_otp_runs_on_the_cluster(db, otp):
    assert otp_medians(otp, db, cluster="ray").equals(otp_medians(otp, db))


def test_all_tasks_read_one_snapshot(db):
    db.append("trade", ticks(3000).slice(0, 5))
    before, reader = db.get_ticks(**ALL_DATES), db.stream("getTicks", ALL_DATES, cluster="ray")
    db.append("trade", ticks(3000).slice(2000, 5))
    db.delete("trade", DATES[1])
    db.compact()
    assert_same(reader.read_all(), before)
    assert_same(db.get_ticks(**ALL_DATES, cluster="ray"), db.get_ticks(**ALL_DATES))


def test_bars_are_generated_by_the_workers(db, tmp_path):
    here = load(tmp_path / "here")
    assert db.generate_bars("trade", cluster="ray") == here.generate_bars("trade")
    assert list(db.tables()["trade"].bars.values()) == ["current"] * len(DATES)
    for table in db.tables()["trade"].bar_tables:
        request = ALL_DATES | {"table": table}
        assert_same(db.get_ticks(**request, cluster="ray"), here.get_ticks(**request))
    assert db.generate_bars("trade", cluster="ray").current == len(DATES)


@pytest.mark.parametrize(("more", "is_divided"), [({"outputTZ": "Asia/Tokyo"}, True), ({"limit": -9}, False)])
def test_an_export_is_written_by_the_workers_unless_it_is_merged(db, tmp_path, more, is_divided):
    files = db.export("getTicks", ALL_DATES | more, tmp_path / "out", cluster="ray")
    assert (files, len(files) > 1) == (sorted((tmp_path / "out").iterdir()), is_divided)
    assert_same(pa.concat_tables(map(pq.read_table, files)), db.query("getTicks", ALL_DATES | more))
    with pytest.raises(ticklake.RequestError, match="is there already"):
        db.export("getTicks", ALL_DATES, tmp_path / "out")


def test_a_task_that_fails_fails_the_request_and_leaves_no_file(cluster, large, tmp_path):
    with pytest.raises(ticklake.RequestError, match="overflow"):
        ticklake.open(large).export("getdata", FAILS_LATE, tmp_path / "out", cluster="ray")
    assert list(tmp_path.glob("out*")) == []


def test_a_worker_that_is_killed_changes_nothing(cluster, large):
    db, request = (
        ticklake.open(large),
        DAY | {"agg": {"total": f"sum {'exp log ' * 40}price+1", "latest": "last price"}},
    )
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(db.query, "getStats", request, cluster="ray")
        os.kill(eventually(lambda: busy_workers(cluster))[0], signal.SIGKILL)
        assert not answer.done()
        assert_same(answer.result(), db.query("getStats", request))


def test_a_timeout_stops_the_tasks(cluster, large):
    with pytest.raises(TimeoutError):
        ticklake.open(large).query("getStats", ENDLESS | {"opts": {"timeout": 1000}}, cluster="ray")
    eventually(lambda: not busy_workers(cluster))


def test_a_worker_must_see_the_folder(db):
    reader = db.stream("getTicks", ALL_DATES, cluster="ray")
    db.path.rename(db.path.with_name("unmounted"))
    with pytest.raises(OSError, match="a worker cannot find the database"):
        reader.read_all()


def test_refusals(db, monkeypatch):
    with pytest.raises(ticklake.RequestError, match='cluster: expected "ray"'):
        db.get_ticks(**ALL_DATES, cluster="dask")
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["ray"], "is_initialized", lambda: False)
        with pytest.raises(ticklake.RequestError, match=r"call ray\.init first"):
            db.get_ticks(**ALL_DATES, cluster="ray")
    Path(db.path, "ticklake.toml").write_text("[backends.hdb]\nurl = 'http://127.0.0.1:1'")
    with pytest.raises(ticklake.RequestError, match="a gateway's work is done by its back ends"):
        db.get_ticks(**ALL_DATES, cluster="ray")
