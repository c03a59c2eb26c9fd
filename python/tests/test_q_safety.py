"""Who may use the kdb+ IPC listener, and what a client that misbehaves can cost."""

import ssl
import struct
import subprocess
from datetime import UTC, datetime

import pytest
from kola import KolaAuthError, KolaError
from q_clients import Wire, connect, message
from servers import eventually

import ticklake

DAY = {"table": "trade", "startTS": "2024-01-02", "endTS": "2024-01-03"}
ONE_TICK = ["getTicks", DAY | {"limit": 1}]
UPDATE = [".u.upd", "live", {"time": datetime(2024, 3, 1, tzinfo=UTC), "sym": "A"}]
# Each of many sliding medians is quick, and together they take minutes.
SLOW = {
    "table": "quote",
    "startTS": "2024-01-02",
    "endTS": "2024-02-01",
    "granularityUnit": "minute",
    "movingWindowSize": 2000,
    "agg": {f"m{n}": f"max bid-med bid+{n}" for n in range(500)},
}


def test_the_token_is_the_password(serve, market):
    server = serve(market.path, "--q", "0", TICKLAKE_TOKEN="s3:cret", TICKLAKE_READ_TOKEN="peek")
    with pytest.raises(KolaAuthError):
        connect(server, "wrong-word")
    for greeting in [b"\x03\0", b"s3:cret\x03\0", b"ann:s3:cre\x03\0"]:
        with Wire(server, greeting) as wire:
            assert wire.capability == b""

    reader = connect(server, "peek")
    assert reader.sync(*ONE_TICK)[1].height == 1
    with pytest.raises(KolaError, match="only reads"):
        reader.sync(*UPDATE)
    reader.asyn(*UPDATE)
    with pytest.raises(KolaError, match="only reads"):
        reader.sync("")
    assert "only reads" in reader.sync(".fsi.bar.generateAllAggs", {"table": "trade"})[0]["ai"]
    with pytest.raises(ticklake.RequestError):
        market.get_ticks(**DAY | {"table": "live"})

    connect(server).sync(*UPDATE)
    eventually(lambda: server.log().count('"api":"upd"') == 3)
    assert not any(secret in server.log() for secret in ["cret", "peek", "wrong-word"])


def test_tls_covers_it_too(serve, demo, tmp_path):
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    subprocess.run([*certify.split(), "-subj", "/CN=localhost"], cwd=tmp_path, check=True, capture_output=True)
    server = serve(demo, "--q", "0", "--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem")
    trust = ssl.create_default_context(cafile=tmp_path / "cert.pem")
    with Wire(server, wrap=lambda plain: trust.wrap_socket(plain, server_hostname="localhost")) as wire:
        wire.send(message("sync", ["getTicks", DAY]))
        assert len(wire.receive()[1].kK()[1]) == ticklake.open(demo).get_ticks(**DAY).num_rows
    with Wire(server, b"ann:secret\x03\0") as plain:
        assert plain.capability != b"\x03"


def test_a_web_page_cannot_reach_it(serve, market):
    server = serve(market.path, "--q", "0")
    body = b"\x03\0" + message("sync", UPDATE)
    post = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body)
    for greeting in [post + body, b"GET / HTTP/1.1\r\n"]:
        with Wire(server, greeting) as wire:
            assert wire.capability == b""
    with pytest.raises(ticklake.RequestError):
        market.get_ticks(**DAY | {"table": "live"})


def test_a_bad_header_closes_only_its_own_connection(serve, demo):
    server = serve(demo, "--q", "0")
    bystander = connect(server)
    headers = [(b"\xff" * 8, "header"), (b"\1\1\0\0\4\0\0\0", "length is 4"), (b"\1\1\0\0\xff\xff\xff\x7f", "at most")]
    for header, why in headers:
        with Wire(server) as wire:
            wire.send(header + b"rest")
            assert why in wire.error()
            assert wire.read(1) == b""
    assert bystander.sync(*ONE_TICK)[1].height == 1


def test_a_bad_object_in_a_sound_frame_leaves_its_connection_usable(serve, demo):
    bodies = [
        (0, b"\x07\0\xff\xff\xff\x7f", "ends within a value"),
        (0, b"\0\0\1\0\0\0" * 100_000 + b"\x65\0", "128 levels"),
        (1, struct.pack("<I", 2**31 - 1) + b"\0", "at most 268435456 bytes"),
    ]
    with Wire(serve(demo, "--q", "0")) as wire:
        for compressed, body, why in bodies:
            wire.send(struct.pack("<BBBxI", 1, 1, compressed, 8 + len(body)), body)
            assert why in wire.error()
        assert wire.flush() is None


def test_a_big_endian_call_is_answered(serve, demo):
    def string(text):
        return struct.pack(">BxI", 10, len(text)) + text

    def mixed(*items):
        return struct.pack(">BxI", 0, len(items)) + b"".join(items)

    keys = mixed(*map(string, [b"table", b"startTS", b"endTS", b"limit"]))
    values = mixed(string(b"trade"), struct.pack(">bi", -14, 8767), string(b"2024-01-03"), struct.pack(">bq", -7, 3))
    body = mixed(string(b"getTicks"), b"\x63" + keys + values)
    with Wire(serve(demo, "--q", "0")) as wire:
        wire.send(struct.pack(">BBxxI", 0, 1, 8 + len(body)), body)
        assert len(wire.receive()[1].kK()[1]) == 3


def test_a_disconnect_or_a_timeout_stops_the_work(serve, demo):
    server = serve(demo, "--q", "0")
    with Wire(server) as wire:
        wire.send(message("sync", ["getStats", SLOW]))
        eventually(lambda: server.metric("ticklake_calls_in_progress") == 1)
    eventually(lambda: server.metric("ticklake_calls_in_progress") == 0, seconds=30)
    assert server.metric('ticklake_calls_total{protocol="q",api="getStats",outcome="cancelled"}') == 1

    assert connect(server).sync("getStats", SLOW, "", {"timeout": 50})[0]["rc"] == 45
    eventually(lambda: server.metric("ticklake_calls_in_progress") == 0, seconds=30)


def test_only_a_client_between_messages_may_stay_silent(serve, demo):
    server = serve(demo, "--q", "0", "--client-timeout", "1s")
    with Wire(server) as idle, Wire(server, b"") as mute, Wire(server) as halting:
        halting.send(message("sync", ONE_TICK)[:-1])
        assert "did not arrive in time" in halting.error()
        assert (mute.read(1), halting.read(1)) == (b"", b"")
        assert idle.flush() is None


def test_connections_are_bounded(serve, demo):
    server = serve(demo, "--q", "0", "--max-connections", "2")
    with Wire(server) as first, Wire(server) as second, Wire(server) as third:
        assert (first.capability, second.capability, third.capability) == (b"\x03", b"\x03", b"")


def test_a_result_or_a_message_beyond_the_memory_is_refused(serve, demo):
    server = serve(demo, "--q", "0", TICKLAKE_MEMORY="16MB")
    rack = DAY | {"endTS": "2024-01-09", "analytics": "VWAP", "granularityUnit": "second", "fill": "null"}
    assert "TICKLAKE_MEMORY" in connect(server).sync("getStats", rack)[0]["ai"]
    with Wire(server) as wire:
        wire.send(message("sync", ["getTicks", b"x" * (20 << 20)]))
        assert "TICKLAKE_MEMORY" in wire.error()
    assert connect(server).sync(*ONE_TICK)[1].height == 1
