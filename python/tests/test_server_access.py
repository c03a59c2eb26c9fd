"""Whom the server lets in."""

import base64
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from q_clients import Wire
from servers import DAY, TORQ_DAY, Server, eventually

import ticklake

WRITE, READ = "wr1te+Secret/==", "read-Secret"
TOKEN_ROUTE = "/auth/realms/insights/protocol/openid-connect/token"
ONE_TICK = DAY | {"limit": 1}


@pytest.fixture(scope="module")
def guarded(demo):
    with Server(demo, TICKLAKE_TOKEN=WRITE, TICKLAKE_READ_TOKEN=READ) as server:
        yield server


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def basic(secret):
    return {"Authorization": f"Basic {base64.b64encode(f'client:{secret}'.encode()).decode()}"}


def test_every_described_route_needs_the_token_unless_it_says_not(guarded):
    open_to_all = []
    for path, methods in json.loads(guarded.get("/openapi.json", {"Authorization": ""}).body)["paths"].items():
        for method, operation in methods.items():
            if operation.get("security") == []:
                open_to_all.append(operation["operationId"])
                continue
            reply = guarded.request(method.upper(), re.sub(r"\{\w+\}", "trade", path), {}, {"Authorization": ""})
            assert (reply.status, reply.header["rc"], reply.headers["WWW-Authenticate"]) == (401, 10, "Bearer"), path
    assert open_to_all == ["token", "health"]
    assert guarded.get("/health", {"Authorization": ""}).status == 200


def test_only_a_whole_token_is_taken_and_none_is_logged(guarded):
    for wrong in [WRITE[:-1], WRITE + "x", WRITE.upper(), ""]:
        assert guarded.post("/api/getTicks", ONE_TICK, bearer(wrong)).status == 401
    for right in [bearer(WRITE), bearer(READ), basic(READ), {"Authorization": f"bearer {READ}"}]:
        assert guarded.post("/api/getdata", TORQ_DAY | {"sublist": 1}, right).status == 200
    eventually(lambda: guarded.log().count("getdata") >= 4)
    assert "the token is wrong" in guarded.log()
    assert "Secret" not in guarded.log() + str(guarded.calls()) + guarded.get("/metrics").body.decode()


def test_guesses_are_slowed_on_every_way_in_however_many_connections_make_them(serve, demo):
    server, form = serve(demo, "--q", "0", TICKLAKE_TOKEN=WRITE), "grant_type=client_credentials&client_secret=guess"

    def over_ipc():
        with Wire(server, b"ann:guess\x03\0") as wire:
            return wire.capability == b""

    guesses = [
        lambda: server.get("/tables", bearer("guess")).status == 401,
        lambda: server.post(TOKEN_ROUTE, form).status == 401,
        over_ipc,
    ] * 4
    began = time.monotonic()
    with ThreadPoolExecutor(len(guesses)) as pool:
        assert all(pool.map(lambda guess: guess(), guesses))
    assert server.get("/tables").status == 200
    assert time.monotonic() - began >= 0.1 * len(guesses)


def test_the_read_token_cannot_write(guarded):
    bars = {"table": "quote"}
    for path, request in [
        ("/api/generateBars", bars),
        ("/fsi/.fsi.bar.generateAllAggs", bars),
        ("/executeFunction", {"function_name": "generateBars", "arguments": bars}),
    ]:
        assert guarded.post(path, request, bearer(READ)).status == 403
    assert guarded.post("/api/generateBars", {"table": "trade"}).payload[0]["datesCurrent"] == 5


def test_a_secret_buys_only_its_own_token(guarded, server):
    def grant(server, form, headers=None):
        reply = server.post(TOKEN_ROUTE, form, {"Authorization": ""} | (headers or {}))
        return json.loads(reply.body) if reply.status == 200 else reply.status

    form = "grant_type=client_credentials&client_id=any"
    assert grant(guarded, f"{form}&client_secret={WRITE}") == {
        "access_token": WRITE,
        "token_type": "Bearer",
        "expires_in": 3600,
    }
    assert grant(guarded, f"{form}&client_secret=wr1te%2BSecret%2F%3D%3D")["access_token"] == WRITE
    assert grant(guarded, form, basic(READ))["access_token"] == READ
    assert grant(guarded, f"{form}&client_secret=guess") == grant(guarded, form) == 401
    assert grant(guarded, f"grant_type=password&client_secret={WRITE}") == 400
    assert server.post("/api/getTicks", ONE_TICK, bearer(grant(server, form)["access_token"])).status == 200


def test_pages_of_other_sites_are_refused(serve, demo, guarded):
    server = serve(demo, "--allow-host", "ticks.example")
    here = f"127.0.0.1:{server.port}"
    cases = [
        (here, f"http://{here}", 200),
        ("LocalHost:9000", "http://localhost:9000", 200),
        ("[::1]:9000", None, 200),
        ("ticks.example:443", None, 200),
        (here, "https://ticks.example", 200),
        (here, "https://ticks.example:8443", 403),
        (here, "https://other.example", 403),
        (here, "http://127.0.0.1:1", 403),
        (here, "null", 403),
        ("rebound.example", None, 403),
        ("rebound.example", "http://rebound.example", 403),
        ("localhost.rebound.example", None, 403),
        ("127.0.0.1.rebound.example", None, 403),
    ]
    for host, origin, status in cases:
        reply = server.post("/api/getTicks", ONE_TICK, {"Host": host} | ({"Origin": origin} if origin else {}))
        assert reply.status == status, (host, origin)
        assert "Access-Control-Allow-Origin" not in reply.headers
        assert reply.headers["Cross-Origin-Resource-Policy"] == "same-origin"

    assert guarded.post("/api/getTicks", ONE_TICK, {"Host": "ticks.example"}).status == 200
    assert guarded.post("/api/getTicks", ONE_TICK, {"Origin": "https://other.example"}).status == 403


def test_tls_is_served_and_verified(serve, demo, tmp_path):
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*certify.split(), *names.split()], cwd=tmp_path, check=True, capture_output=True)
    server = serve(demo, "--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem", TICKLAKE_TOKEN=WRITE)

    with pytest.raises(ConnectionError, match="certificate verify failed"):
        ticklake.connect(server.url, WRITE).tables()
    with pytest.raises(ConnectionError):
        ticklake.connect(server.url.replace("https", "http"), WRITE).tables()
    week = {"table": "quote", "startTS": "2024-01-02", "endTS": "2024-01-09"}
    assert ticklake.connect(server.url, WRITE, ca_file=tmp_path / "cert.pem").get_ticks(**week).num_rows == 150_000
