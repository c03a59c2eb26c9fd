"""`.u.upd` over kdb+ IPC."""

import signal
from datetime import UTC, date, datetime, time, timedelta

import polars as pl
import pytest
from kola import KolaError
from q_clients import Wire, connect, message
from servers import eventually

import ticklake

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)
EMPTY = pl.DataFrame(schema={"time": pl.Datetime("ns"), "sym": pl.Categorical, "price": pl.Float64, "n": pl.Int64})


@pytest.fixture
def server(serve, tmp_path):
    """A server of two empty tables, which the feed itself has declared."""
    server = serve(tmp_path, "--q", "0")
    for table in ["trade", "quote"]:
        connect(server).sync(".u.upd", table, EMPTY)
    return server


def stored(folder, table="trade"):
    """What another process sees."""
    return pl.DataFrame(ticklake.open(folder).get_ticks(table=table, startTS="2000-01-01", endTS="2200-01-01"))


def tick(n, table="trade"):
    """They all have one time and id, so only their arrival orders them."""
    return message("async", [".u.upd", table, [NOON, "A", 1.5, n]])


def test_every_shape_of_data_is_appended(server, tmp_path):
    q, noon = connect(server), NOON.replace(tzinfo=None)
    frame = pl.DataFrame([(noon, "A", 1.5, 0), (noon, "A", None, 1)], schema=EMPTY.schema, orient="row")
    shapes = [
        frame,
        frame.with_columns(pl.col("n") + 2).select("n", "price", "sym", "time"),
        frame.with_columns(pl.col("n").cast(pl.Int32) + 4).get_columns(),
        [[NOON, NOON], [b"A", "A"], [1.5, None], [6, 7]],
        [NOON, "A", 1.5, 8],
        {"sym": "A", "time": NOON, "n": 9, "price": None},
    ]
    for data in shapes:
        q.sync("upd", "trade", data)
    assert stored(tmp_path).rows() == [(NOON, "A", None if n % 2 else 1.5, n) for n in range(10)]


def test_a_new_table_takes_the_types_that_are_sent(server, tmp_path):
    row = {"time": NOON, "sym": "A", "on": date(2024, 1, 2), "at": time(9, 30), "ok": True, "note": "né".encode()}
    q = connect(server)
    q.sync(".u.upd", "orders", row)
    want = (NOON, "A", date(2024, 1, 2), timedelta(hours=9.5), True, "né")
    assert stored(tmp_path, "orders").rows() == [want]
    _, rows = q.sync("getTicks", {"table": "orders", "startTS": "2024-03-01", "endTS": "2024-03-02"})
    assert rows.row(0)[1:] == want[1:]


def test_rows_without_a_time_are_stamped_as_a_tickerplant_does(server, tmp_path):
    before = datetime.now(UTC) - timedelta(milliseconds=1)
    connect(server).sync(".u.upd", "trade", [["A", "B"], [1.5, 2.5], [1, 2]])
    rows = stored(tmp_path)
    assert rows.drop("time").rows() == [("A", 1.5, 1), ("B", 2.5, 2)]
    assert before <= rows["time"][0] <= datetime.now(UTC)


def test_a_bad_update_is_refused_whole(server, tmp_path):
    q = connect(server)
    cases = [
        (["trade", [NOON, "A", 1.5]], "has 3 columns, but .* has 4: time, sym, price, n"),
        (["trade", [[NOON, NOON], ["A", "B"], [1.5], [1, 2]]], "differ in length"),
        (["trade", [[NOON, NOON], ["A", "B"], [1.5, 2.5], [1, 2.5]]], r"2\.5"),
        (["trade", [[NOON, None], ["A", "B"], [1.5, 2.5], [1, 2]]], "time"),
        (["trade", [timedelta(hours=9), "A", 1.5, 1]], "send timestamps"),
        (["trdae", [NOON, "A", 1.5, 1]], "did you mean ..trade"),
        (["trade"], "a table's name and its data"),
    ]
    for arguments, why in cases:
        with pytest.raises(KolaError, match=why):
            q.sync(".u.upd", *arguments)
    assert stored(tmp_path).is_empty()


def test_a_stream_of_async_updates_keeps_its_order_and_shares_syncs(server, tmp_path):
    count = 20_000
    with Wire(server) as wire:
        wire.send(*(tick(n, ["trade", "quote"][n % 2]) for n in range(count)))
        wire.send(
            message("sync", ["getStats", {"table": "quote", "startTS": NOON, "endTS": "0Wp", "agg": [["count"]]}])
        )
        assert list(wire.receive()[1].kK()[1]["aggregation1"].kJ()) == [count // 2]
        assert wire.flush() is None
    server.kill()
    assert stored(tmp_path)["n"].to_list() == list(range(0, count, 2))
    assert stored(tmp_path, "quote")["n"].to_list() == list(range(1, count, 2))
    assert server.log().count('"api":"upd"') < count / 20


def test_an_async_failure_stops_no_other_update_and_is_reported_once(server, tmp_path):
    bad = message("async", [".u.upd", "trade", [NOON, "A", "high", 0]])
    with Wire(server) as wire:
        wire.send(*(bad if n % 10 == 3 else tick(n) for n in range(100)))
        report = wire.flush()
        assert report.startswith("10 of the earlier async messages failed; the first: trade: ")
        assert "high" in report
        assert wire.flush() is None

        wire.send(message("async", [".u.updd", "trade", []]), message("sync", ["upd", "trade", [NOON, "A", 1.5, -1]]))
        assert wire.error().startswith("not appended, as 1 of the earlier async messages failed")
    assert stored(tmp_path)["n"].to_list() == [n for n in range(100) if n % 10 != 3]
    assert server.metric('ticklake_updates_total{outcome="failed"}') == 10
    eventually(lambda: "high" in server.log())


def test_a_feed_that_leaves_at_once_loses_nothing(server, tmp_path):
    with Wire(server) as wire:
        wire.send(*map(tick, range(5000)))
    eventually(lambda: stored(tmp_path).height == 5000)


def test_stopping_appends_what_has_arrived(server, tmp_path):
    with Wire(server) as wire, Wire(server):
        wire.send(*map(tick, range(500)))
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
    assert stored(tmp_path).height == 500
    assert '"drained":true' in server.log()


def test_a_compressed_update_is_read(server, tmp_path):
    frame = pl.DataFrame({"time": NOON.replace(tzinfo=None), "sym": "A", "price": 1.5, "n": range(400_000)})
    packed = message("async", [".u.upd", "trade", frame.cast(EMPTY.schema)], compressed=True)
    assert packed[2] == 1
    with Wire(server) as wire:
        wire.send(packed)
        assert wire.flush() is None
    assert stored(tmp_path)["n"].equals(frame["n"])


def test_a_feed_waits_its_turn_where_a_query_is_refused(serve, tmp_path):
    server = serve(tmp_path, "--q", "0", "--max-calls", "1")
    connect(server).sync(".u.upd", "trade", EMPTY)
    with Wire(server) as one, Wire(server) as other:
        for n in range(0, 400, 2):
            one.send(tick(n))
            other.send(tick(n + 1))
        assert (one.flush(), other.flush()) == (None, None)
    assert sorted(stored(tmp_path)["n"]) == list(range(400))
