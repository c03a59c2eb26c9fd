"""`ticklake.connect`."""

import datetime as dt
import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from servers import DAY, ENDLESS, FAILS_LATE, TORQ_DAY, eventually

import ticklake


def test_a_server_answers_as_its_folder_does(server, demo):
    remote, local = ticklake.connect(server.url + "/"), ticklake.open(demo)
    week = {"table": "quote", "startTS": dt.date(2024, 1, 2), "endTS": dt.datetime(2024, 1, 9)}
    for ask in [
        lambda db: db.get_ticks(**week, outputTZ="Asia/Tokyo"),
        lambda db: db.get_ticks(**week, idList=("none",)),
        lambda db: db.get_bars(**DAY, analytics="VWAP", granularityUnit="hour"),
        lambda db: db.getdata(**TORQ_DAY, aggregations={"max": "price"}, grouping="sym"),
        lambda db: db.join_by_time(**DAY, join=[{"table": "quote", "columns": "bid"}]),
        lambda db: db.stream("getTicks", week).read_all(),
        lambda db: db.explain("getTicks", week),
        lambda db: db.tables(),
    ]:
        assert ask(remote) == ask(local)
    assert len({call["handle"] for call in server.calls()}) == 1, "the connection is kept"

    for api, request in [("getStats", DAY | {"analytics": "avgPrise"}), ("getTicks", "{"), ("getTicks", {"a": b""})]:
        with pytest.raises(ticklake.RequestError) as far:
            remote.query(api, request)
        with pytest.raises(ticklake.RequestError) as near:
            local.query(api, request)
        assert str(far.value) == str(near.value)


def test_failures_are_the_usual_exceptions(serve, large):
    server = serve(large, TICKLAKE_TOKEN="secret")
    db = ticklake.connect(server.url, token="secret")
    assert "secret" not in repr(db)
    with pytest.raises(TimeoutError):
        db.get_stats(**ENDLESS, opts={"timeout": 10})
    with pytest.raises(ticklake.RequestError, match="overflow"):
        db.getdata(**FAILS_LATE)
    with pytest.raises(ticklake.RequestError, match="not one of the APIs"):
        db.query("../health", {})
    with pytest.raises(PermissionError):
        ticklake.connect(server.url).tables()
    for url, token in [(f"127.0.0.1:{server.port}", None), (server.url, "secret\n")]:
        with pytest.raises(ticklake.RequestError) as refusal:
            ticklake.connect(url, token)
        assert "secret" not in str(refusal.value)

    reader = db.stream("getTicks", DAY)
    server.kill()
    with pytest.raises(ConnectionError, match="cut short"):
        reader.read_all()


def test_dropping_a_stream_stops_the_server(serve, large):
    server = serve(large, "--client-timeout", "1h")
    db = ticklake.connect(server.url)
    assert db.stream("getTicks", DAY).read_next_batch()["price"][4].as_py() == 1.0
    assert [call["outcome"] for call in eventually(server.calls)] == ["cancelled"]


def test_a_kept_connection_that_has_closed_is_replaced(serve, demo):
    server = serve(demo, "--client-timeout", "1s")
    db = ticklake.connect(server.url)
    before = db.get_ticks(**DAY, limit=1)
    eventually(lambda: server.metric('ticklake_connections{protocol="http"}') == 1)
    assert db.get_ticks(**DAY, limit=1) == before


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_processes_share_it(server):
    db = ticklake.connect(server.url)

    def rows(limit):
        return db.get_ticks(**DAY, limit=limit).num_rows

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(rows, range(1, 33))) == list(range(1, 33))
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(rows(99) != 99))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
    *earlier, childs = [call["handle"] for call in server.calls()]
    assert childs not in earlier
    assert pickle.loads(pickle.dumps(db)).get_ticks(**DAY, limit=2).num_rows == rows(2)
