"""A back end that is at fault fails the request by its name. The impostors here are the tests' own, on loopback."""

import contextlib
import http.server
import json
import os
import signal
import struct
import threading
from types import SimpleNamespace

import pyarrow as pa
import pytest
from random_requests import ALL_DATES, DATES, assert_same, load, ticks
from servers import ENDLESS, FAILS_LATE, eventually
from test_gateway import WIDE, gateway_of

import ticklake

TOKEN = "s3cret-t0ken"


def frame(kind, payload):
    return kind + struct.pack("<I", len(payload)) + payload


@contextlib.contextmanager
def impostor(status, body=b"", headers=()):
    """A server that gives every request the same reply, and keeps their headers."""
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.headers)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            for name, value in [*headers, ("Content-Length", len(body))]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", seen=seen)
        server.shutdown()


@pytest.fixture
def own(tmp_path):
    """The folder of a gateway that has the later dates itself."""
    return load(tmp_path / "gateway", DATES[2:]).path


@pytest.fixture
def earlier(tmp_path):
    return load(tmp_path / "hdb", DATES[:2]).path


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_dead_back_end_fails_only_what_needs_it(own, earlier, serve, is_frozen):
    later, server = ALL_DATES | {"startTS": DATES[2]}, serve(earlier)
    want = ticklake.open(own).get_ticks(**later)
    gateway = gateway_of(own, hdb=(server, f"until = {DATES[2]}\ntimeout = 600"))
    assert gateway.get_ticks(**ALL_DATES).num_rows == 3000
    if is_frozen:
        server.process.send_signal(signal.SIGSTOP)
    else:
        server.kill()
    assert_same(gateway.get_ticks(**later), want)
    with pytest.raises(TimeoutError if is_frozen else OSError, match='back end "hdb"'):
        gateway.get_ticks(**ALL_DATES, opts={"timeout": 500 if is_frozen else None})
    gateway = gateway_of(own, hdb=(server, "timeout = 0.3"))
    for ask in [
        gateway.tables,
        lambda: gateway.get_ticks(**later),
        lambda: gateway.get_ticks(**later | {"table": "t"}),
    ]:
        with pytest.raises(OSError, match=r'back end "hdb": (timeout: it has been silent|it cannot be reached)'):
            ask()


def test_a_busy_back_end_is_waited_for_until_the_request_ends_and_then_stops(large, tmp_path, serve):
    server = serve(large)
    gateway = gateway_of(tmp_path / "gateway", hdb=(server, "timeout = 4"))
    with pytest.raises(TimeoutError, match='back end "hdb": timeout: stopped after 5000 ms'):
        gateway.query("getStats", ENDLESS | {"opts": {"timeout": 5000}})
    eventually(lambda: server.metric("ticklake_calls_in_progress") == 0)


def test_no_answer_is_partial(large, tmp_path, serve):
    server = serve(large)
    gateway = gateway_of(tmp_path / "gateway", hdb=server)
    with pytest.raises(ticklake.RequestError, match=r'back end "hdb": .*overflow'):
        gateway.query("getdata", FAILS_LATE)
    reader = gateway.stream("getdata", WIDE)
    reader.read_next_batch()
    server.kill()
    with pytest.raises(OSError, match='back end "hdb"'):
        reader.read_all()


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda rows: rows.drop_columns("venue"), 'it lacks the column "venue"'),
        (lambda rows: rows.append_column("fee", rows["price"]), 'it has a further column "fee"'),
        (
            lambda rows: rows.set_column(4, "volume", rows["volume"].cast(pa.float64())),
            '"volume" is a float, not a long',
        ),
        (lambda rows: rows.rename_columns({"sym": "ticker"}), 'it has the time "time" and the id "ticker"'),
    ],
)
def test_another_schema_is_refused(own, tmp_path, serve, change, why):
    other = ticklake.open(tmp_path / "other")
    other.ingest("trade", change(ticks(3000).slice(0, 100)))
    gateway = gateway_of(own, hdb=serve(other.path))
    with pytest.raises(ticklake.RequestError, match=f'back end "hdb": its table "trade" has another schema.*{why}'):
        gateway.get_stats(**ALL_DATES, analytics="maxPrice")
    assert gateway.get_ticks(**ALL_DATES | {"table": "quote"}).num_rows > 0


def test_another_version_is_refused(own, earlier, serve):
    refusal = serve(earlier).post("/fragments", b'Ticklake 0.0.0\n{"release": 1}').body
    with (
        impostor(200, refusal) as other,
        pytest.raises(ticklake.RequestError, match=r'"hdb": it runs .* another version'),
    ):
        gateway_of(own, hdb=other).get_ticks(**ALL_DATES)


UNSOUND = {"table": {"name": "trade", "schema": [], "time": "time", "id": "sym"}, "has_bars": False, "dates": []}


@pytest.mark.parametrize(
    ("status", "body", "why"),
    [
        (200, b"<html>Welcome</html>", "its answer is not one of Ticklake's"),
        (200, b"", "cut short"),
        (200, frame(b"M", b'{"snapshot": 1, "tables": []}'), "cut short"),
        (200, frame(b"M", json.dumps({"snapshot": 1, "tables": [UNSOUND]}).encode()) + frame(b"E", b""), "its table"),
        (404, b"", "not a Ticklake server"),
        (502, b"", "502 Bad Gateway"),
    ],
)
def test_what_is_not_a_ticklake_server_is_named(own, status, body, why):
    with impostor(status, body) as other, pytest.raises(OSError, match=f'back end "hdb": .*{why}'):
        gateway_of(own, hdb=other).get_ticks(**ALL_DATES)


def test_a_gateway_may_not_list_itself(own, earlier, serve):
    first, second = serve(own), serve(earlier)
    gateway = gateway_of(own, me=first)
    with pytest.raises(ticklake.RequestError, match=r'back end "me": .*lists itself'):
        gateway.get_ticks(**ALL_DATES)
    gateway_of(own, there=second)
    gateway_of(earlier, back=first)
    reply = first.post("/api/getTicks", ALL_DATES)
    assert reply.status == 400
    assert 'back end "there": back end "back": a gateway lists itself' in reply.header["ai"]


def test_a_token_comes_from_the_environment_and_is_in_no_message(own, earlier, serve, monkeypatch):
    server = serve(earlier, TICKLAKE_TOKEN="another", TICKLAKE_READ_TOKEN=TOKEN)
    with pytest.raises(OSError, match=r'back end "hdb": .*401.*token_env'):
        gateway_of(own, hdb=server).get_ticks(**ALL_DATES)
    gateway = gateway_of(own, hdb=(server, "token_env = 'HDB_TOKEN'"))
    for token, why in [
        ("", "HDB_TOKEN is not set"),
        (f"{TOKEN}\nx", "HDB_TOKEN is not set"),
        (f"{TOKEN}!", "is refused"),
    ]:
        monkeypatch.setenv("HDB_TOKEN", token)
        with pytest.raises((OSError, ticklake.RequestError), match=why) as failure:
            gateway.get_ticks(**ALL_DATES)
        assert TOKEN not in str(failure.value)
    monkeypatch.setenv("HDB_TOKEN", TOKEN)
    assert gateway.get_ticks(**ALL_DATES).num_rows == 3000
    assert TOKEN not in gateway.explain("getTicks", ALL_DATES) + server.log()
    for url in [server.url.replace("//", f"//me:{TOKEN}@"), f"{server.url}?token={TOKEN}", f"me:{TOKEN}@nowhere"]:
        with pytest.raises(ticklake.RequestError, match=r"line 2: backends\.hdb: url") as failure:
            gateway_of(own, hdb=SimpleNamespace(url=url)).get_ticks(**ALL_DATES)
        assert TOKEN not in str(failure.value)


def test_no_proxy_or_redirect_is_followed(own, earlier, serve, monkeypatch):
    with impostor(500) as elsewhere, impostor(307, headers=[("Location", elsewhere.url)]) as moved:
        server = serve(earlier)
        for name in ["http_proxy", "HTTP_PROXY", "ALL_PROXY"]:
            monkeypatch.setenv(name, elsewhere.url)
        for name in ["no_proxy", "NO_PROXY"]:
            monkeypatch.delenv(name, raising=False)
        assert gateway_of(own, hdb=server).get_ticks(**ALL_DATES).num_rows == 3000
        with pytest.raises(OSError, match="follows no redirect"):
            gateway_of(own, hdb=moved).get_ticks(**ALL_DATES)
        assert (len(moved.seen), elsewhere.seen) == (1, [])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_makes_its_own_connections(own, earlier, serve):
    gateway = gateway_of(own, hdb=serve(earlier))
    gateway.get_ticks(**ALL_DATES)
    if (child := os.fork()) == 0:
        try:
            os._exit(gateway.get_ticks(**ALL_DATES).num_rows != 3000)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert gateway.get_ticks(**ALL_DATES).num_rows == 3000
