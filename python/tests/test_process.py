"""Threads, signals, forks and the command."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest

import ticklake

QUOTES = {"table": "quote", "startTS": "2024-01-01", "endTS": "2024-02-01"}
COUNT = QUOTES | {"groupBy": [], "agg": {"n": "count bid"}}
DEMO_QUOTES = 150_000


def count(db):
    return db.query("getStats", COUNT)["n"][0].as_py()


def test_threads_share_a_database(market):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, [market] * 16)) == [DEMO_QUOTES] * 16


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_query(market):
    assert count(market) == DEMO_QUOTES
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(count(market) != DEMO_QUOTES))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_child_can_query_whatever_other_threads_were_doing_at_the_fork(market):
    request, done = QUOTES | {"filter": ["=", "bid", 7], "limit": 5}, threading.Event()

    def keep_querying():
        while not done.is_set():
            market.get_ticks(**request)

    want = market.get_ticks(**request).num_rows
    with ThreadPoolExecutor() as pool:
        busy = [pool.submit(keep_querying) for _ in range(2)]
        try:
            for _ in range(100):
                if (child := os.fork()) == 0:
                    try:
                        signal.signal(signal.SIGALRM, signal.SIG_DFL)
                        signal.alarm(60)
                        os._exit(market.get_ticks(**request).num_rows != want)
                    finally:
                        os._exit(2)
                assert os.waitpid(child, 0)[1] == 0
        finally:
            done.set()
    assert [thread.result() for thread in busy] == [None, None]


def test_a_database_and_its_refusals_can_be_pickled(market):
    assert count(pickle.loads(pickle.dumps(market))) == DEMO_QUOTES
    assert type(pickle.loads(pickle.dumps(ticklake.RequestError("no")))) is ticklake.RequestError


def test_ctrl_c_stops_a_query_while_other_threads_run(market):
    # A minute of work unless it is stopped, and the timer's thread can only send the signal if the GIL is free.
    heavy = {f"a{n}": f"med {'exp log ' * 40}bid+{n}" for n in range(3000)}
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    began = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            market.get_stats(**QUOTES, agg=heavy)
    finally:
        timer.cancel()
    assert time.monotonic() - began < 20
    assert count(market) == DEMO_QUOTES


def test_a_source_that_fails_midway_adds_nothing(market):
    quotes = market.stream("getTicks", QUOTES)

    def batches():
        yield quotes.read_next_batch()
        raise OSError("the feed dropped")

    with pytest.raises((ticklake.RequestError, OSError), match="the feed dropped"):
        market.ingest("quote", pa.RecordBatchReader.from_batches(quotes.schema, batches()))
    assert count(market) == DEMO_QUOTES


def test_a_stream_can_be_ingested(market):
    assert market.ingest("copy", market.stream("getTicks", QUOTES)).rows == DEMO_QUOTES


@pytest.mark.usefixtures("command_on_path")
def test_the_command_has_the_packages_version_and_exit_statuses(tmp_path):
    assert subprocess.check_output(["ticklake", "--version"], text=True) == f"ticklake {ticklake.__version__}\n"
    refused = subprocess.run(["ticklake", "tables", tmp_path / "gone"], capture_output=True, text=True)
    assert (refused.returncode, refused.stderr) == (2, f"error: there is no database at {tmp_path / 'gone'}\n")


@pytest.mark.usefixtures("command_on_path")
def test_the_benchmarks_engines_agree():
    small = "--trades 20000 --quotes 20000 --symbols 30 --peers polars,duckdb --budget 0 --each 0 --mean 0"
    done = subprocess.run(
        [sys.executable, Path(__file__).parents[2] / "bench/run.py", *small.split()], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.endswith(" 0 faults\n")
