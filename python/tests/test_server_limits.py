"""Timeouts, slow and vanishing clients, overload and stopping."""

import contextlib
import http.client
import json
import signal
import socket

import pyarrow as pa
import pytest
from servers import ARROW, DAY, ENDLESS, FAILS_LATE, LARGE_ROWS, TORQ_DAY, eventually

ONE_TICK = DAY | {"limit": 1}
IN_PROGRESS, CLAIMED = "ticklake_calls_in_progress", "ticklake_claimed_bytes"


def begin(server, api, request, accept=ARROW):
    """A connection that has sent a request, and read nothing."""
    connection = server.connect()
    connection.request("POST", f"/api/{api}", json.dumps(request), {"Accept": accept})
    return contextlib.closing(connection)


def exchange(server, sent):
    """All that the server says to some bytes, until it closes the connection."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as client:
        client.sendall(sent)
        return b"".join(iter(lambda: client.recv(1 << 20), b""))


def is_idle(server):
    return server.metric(IN_PROGRESS) == server.metric(CLAIMED) == 0


def test_a_timeout_stops_the_work(serve, large):
    server = serve(large, "--timeout", "1ms")
    for request, words in [(ENDLESS, "after 1 ms"), (ENDLESS | {"opts": {"timeout": 300}}, "after 300 ms")]:
        reply = server.post("/api/getStats", request)
        assert (reply.status, reply.header["rc"], reply.header["ac"]) == (504, 45, 0)
        assert words in reply.header["ai"]
        eventually(lambda: is_idle(server))
    median = {"aggregations": {"med": "price"}, "timeout": "00:01:00"}
    assert server.post("/api/getdata", TORQ_DAY | median).payload == [{"medPrice": (LARGE_ROWS - 1) / 8}]


def test_a_client_that_leaves_stops_the_work_and_frees_its_place(serve, large):
    server = serve(large, "--max-calls", 1, "--timeout", "1h")
    with begin(server, "getStats", ENDLESS):
        eventually(lambda: server.metric(IN_PROGRESS) == 1)
        reply = server.post("/api/getTicks", ONE_TICK)
        assert (reply.status, reply.headers["Retry-After"]) == (429, "1")
        assert server.get("/health").status == 200
    eventually(lambda: is_idle(server))
    assert [call["outcome"] for call in server.calls()] == ["too_many_calls", "cancelled"]


def test_a_slow_client_holds_no_thread_and_little_memory(serve, large):
    server = serve(large, TICKLAKE_THREADS="1")
    with begin(server, "getTicks", DAY, "application/json") as slow, contextlib.closing(slow.getresponse()) as reply:
        assert reply.read(10) == b'{"header":'
        assert len(server.post("/api/getStats", DAY | {"analytics": "maxPrice"}).payload) == 1
        assert server.metric(IN_PROGRESS) == 1
        assert server.metric(CLAIMED) < 20e6, "the answer is over 100 MB"
    eventually(lambda: is_idle(server))


def test_a_client_that_stalls_is_cut_off(serve, large):
    server = serve(large, "--client-timeout", "1s")
    with begin(server, "getTicks", DAY) as stalled:
        reply = stalled.getresponse()
        assert exchange(server, b"POST /api/getTicks HTTP/1.1\r\nHost: localh") == b""
        assert exchange(server, b"POST /api/getTicks HTTP/1.1\r\nContent-Length: 9\r\n\r\n{").startswith(
            b"HTTP/1.1 408"
        )
        eventually(lambda: is_idle(server))
        with pytest.raises((ConnectionError, http.client.IncompleteRead)):
            reply.read()


def test_a_late_failure_never_looks_like_a_whole_answer(serve, large):
    server = serve(large)
    for accept in [ARROW, "text/csv"]:
        with pytest.raises((ConnectionError, http.client.IncompleteRead)):
            server.post("/api/getdata", FAILS_LATE, {"Accept": accept})
    # Without chunks, only a reset can show it.
    body = json.dumps(FAILS_LATE)
    request = f"POST /api/getdata HTTP/1.0\r\nAccept: {ARROW}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    with pytest.raises(ConnectionResetError):
        exchange(server, request.encode())
    assert ["overflow" in call["error"] for call in server.calls()] == [True] * 3


def test_what_is_too_large_or_not_http_is_refused(server):
    assert server.post("/api/getTicks", b" " * (9 << 20)).status == 413
    with contextlib.closing(server.connect()) as connection:
        connection.request("POST", "/api/getTicks", iter([b" " * (1 << 20)] * 9))
        assert connection.getresponse().status == 413
    assert server.get("/health", {"Padding": "x" * 70_000}).status == 431
    assert exchange(server, b"\x00\x01\x02\r\n\r\n").startswith(b"HTTP/1.1 400")
    many_ids = [f"ID{number}" for number in range(50_000)]
    assert len(server.post("/api/getTicks", DAY | {"idList": [*many_ids, "ELMX"]}).payload) == 200


def test_a_connection_too_many_is_told_so(serve, demo):
    server = serve(demo, "--max-connections", 1)
    with begin(server, "getTicks", ONE_TICK) as first:
        assert first.getresponse().status == 200
        reply = server.get("/health")
        assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
    eventually(lambda: server.get("/health").status == 200)


def test_calls_share_one_memory_limit(serve, large):
    # The sort holds three times its 28 bytes a row, so there is room for one, and not for two.
    server = serve(large, TICKLAKE_MEMORY="200MB", TICKLAKE_THREADS="1")
    sort = DAY | {"sortCols": ["price", "desc"]}
    with begin(server, "getTicks", sort) as first, contextlib.closing(first.getresponse()) as unread:
        assert unread.status == 200
        reply = server.post("/api/getTicks", sort)
        assert (reply.status, "TICKLAKE_MEMORY" in reply.header["ai"]) == (503, True)
        assert server.post("/api/getTicks", ONE_TICK).status == 200
    eventually(lambda: is_idle(server))
    with begin(server, "getTicks", sort) as second:
        assert second.getresponse().status == 200


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_stopping_lets_calls_finish(serve, large, stop):
    server = serve(large, "--drain-timeout", "1h")
    with begin(server, "getTicks", ONE_TICK) as idle, begin(server, "getTicks", DAY) as busy:
        idle.getresponse().read()
        reply = busy.getresponse()
        server.process.send_signal(stop)
        assert idle.sock.recv(1) == b""
        assert server.process.poll() is None
        assert pa.ipc.open_stream(reply.read()).read_all().num_rows == LARGE_ROWS
        assert server.process.wait(60) == 0
    assert json.loads(server.log().splitlines()[-1])["drained"] is True


@pytest.mark.parametrize(("patience", "signals"), [("100ms", 1), ("1h", 2)])
def test_stopping_does_not_wait_for_ever(serve, large, patience, signals):
    server = serve(large, "--drain-timeout", patience)
    with begin(server, "getStats", ENDLESS) as endless:
        eventually(lambda: server.metric(IN_PROGRESS) == 1)
        for _ in range(signals):
            server.process.terminate()
            eventually(lambda: "draining" in server.log())
        assert server.process.wait(60) == 0
        with pytest.raises(ConnectionError):
            endless.getresponse()
