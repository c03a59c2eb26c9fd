"""What each route answers."""

import io
import json
import re
import subprocess
import sys
import uuid

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from servers import ARROW, DAY, TORQ_DAY, Server, eventually

import ticklake

PARQUET = "application/vnd.apache.parquet"
TICKS = """time,sym,price,venue
2024-01-02T10:00:00,A,1.0,X
2024-01-02T10:00:01,A,3.0,
2024-01-02T10:00:02,B,,Y
"""
STATS = DAY | {"agg": {"at": "first time", "mean": "avg price", "venue": "last venue"}}
STATS_ROWS = [
    {"sym": "A", "at": "2024-01-02T10:00:00.000000000", "mean": 2.0, "venue": ""},
    {"sym": "B", "at": "2024-01-02T10:00:02.000000000", "mean": None, "venue": "Y"},
]


@pytest.fixture
def small(serve, tmp_path):
    ticklake.open(tmp_path).ingest("trade", io.BytesIO(TICKS.encode()))
    return serve(tmp_path)


def test_kx_routes_answer_in_the_envelope(small):
    for path in ["/servicegateway/fsi/getStats", "/fsi/getStats"]:
        reply = small.post(path, STATS, {"Accept": "application/struct-text"})
        assert (reply.status, reply.headers["Content-Type"], reply.payload) == (200, "application/json", STATS_ROWS)
        header = reply.header
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}", header.pop("rcvTS"))
        corr = str(uuid.UUID(header["corr"]))
        assert header == {"rc": 0, "ac": 0, "ai": "", "api": ".fsi.getStats", "corr": corr, "logCorr": corr}

    reply = small.post("/api/getStats", STATS)
    assert reply.payload == STATS_ROWS
    types = {"sym": "symbol", "at": "timestamp", "mean": "float"}
    assert reply.header["columns"][:3] == [{"name": name, "type": kind} for name, kind in types.items()]


def test_options_are_echoed_even_by_a_refusal(server):
    opts = {"logCorr": "mine", "appUser": ["x", 1], "other": 1}
    for request, rc in [(DAY | {"limit": 1}, 0), ({}, 5)]:
        header = server.post("/fsi/getTicks", request | {"opts": opts}).header
        assert (header["rc"], header["logCorr"], header["appUser"], header.get("other")) == (rc, "mine", ["x", 1], None)


@pytest.mark.parametrize(
    "ids", [["ELMX"], ["ACME", "BRIK", "CUBO", "DYNQ"], ["none"]], ids=["small", "streamed", "empty"]
)
def test_every_format_has_the_rows_of_the_library(server, demo, ids):
    request = {"table": "quote", "startTS": "2024-01-02", "endTS": "2024-01-05", "idList": ids}
    want = ticklake.open(demo).query("getTicks", request)

    def ask(media_type):
        reply = server.post("/api/getTicks", request, {"Accept": media_type})
        assert (reply.status, reply.headers.get_content_type()) == (200, media_type)
        assert ("Content-Length" in reply.headers) == (len(ids) == 1) or media_type == PARQUET
        return io.BytesIO(reply.body)

    assert pa.ipc.open_stream(ask(ARROW)).read_all() == want
    bids = want["bid"].to_pylist()
    assert pa.parquet.read_table(ask(PARQUET))["bid"].to_pylist() == bids
    assert pa.csv.read_csv(ask("text/csv"))["bid"].to_pylist() == bids
    assert [row["bid"] for row in json.load(ask("application/json"))["payload"]] == bids


@pytest.mark.parametrize(
    ("accept", "given"),
    [
        ("*/*", "application/json"),
        ("text/html, application/xml;q=0.9, */*;q=0.8", "application/json"),
        ("*/*, TEXT/CSV", "text/csv"),
        ("text/*", "text/csv"),
        (f"application/json;q=0.5, {ARROW}", ARROW),
        (f"{PARQUET}, {ARROW}", PARQUET),
    ],
)
def test_accept_picks_the_format(server, accept, given):
    assert server.post("/api/getTicks", DAY | {"limit": 1}, {"Accept": accept}).headers.get_content_type() == given


def test_refusals_use_the_envelope_and_leave_the_connection_usable(server):
    cases = [
        ("POST /api/getTicks", json.dumps(DAY | {"columns": "prise"}), ARROW, (400, 5, 23), 'did you mean "price"'),
        ("POST /fsi/getTicks", '{"table": ', "*/*", (400, 5, 23), "not valid JSON"),
        ("POST /api/getTicks", b'{"table": "\xff"}', "*/*", (400, 5, 23), "UTF-8"),
        ("POST /api/getTicks", "[" * 10_000, "*/*", (400, 5, 23), "recursion"),
        ("POST /api/getTicks", "[]", "*/*", (400, 5, 23), "expected an object"),
        ("POST /api/getTicks", "", "*/*", (400, 5, 23), "table"),
        ("POST /api/log", '{"opts": {"timeout": -1}}', "*/*", (400, 5, 23), "opts: timeout"),
        ("POST /api/getStat", "{}", "*/*", (404, 12, 0), 'did you mean "getStats"'),
        ("POST /api/%ff", "{}", "*/*", (404, 12, 0), "UTF-8"),
        ("POST /nowhere", "{}", "*/*", (404, 12, 0), "/nowhere"),
        ("GET /api/getTicks", None, "*/*", (405, 12, 0), "GET"),
        ("POST /api/getTicks", "{}", "text/html, text/csv;q=0", (406, 5, 23), "text/html"),
    ]
    connection = server.connect()
    for line, body, accept, codes, words in cases:
        connection.request(*line.split(), body, {"Accept": accept})
        reply = connection.getresponse()
        header, payload = json.load(reply).values()
        assert ((reply.status, header["rc"], header["ac"]), payload, reply.will_close) == (codes, [], False), words
        assert words in header["ai"]
    connection.close()


def test_a_damaged_file_is_the_servers_fault(small, tmp_path):
    for segment in tmp_path.glob("segments/*.seg"):
        segment.write_bytes(b"")
    reply = small.post("/api/getStats", STATS)
    assert (reply.status, reply.header["rc"], reply.header["ac"]) == (500, 10, 0)
    assert "damaged" in reply.header["ai"]


def test_explain_gives_the_librarys_text(server, demo):
    assert server.post("/api/getTicks/explain", DAY).payload == [{"plan": ticklake.open(demo).explain("getTicks", DAY)}]


def test_get_meta_and_tables_describe_the_database(server):
    columns = {"time": 12, "sym": 11, "exchange": 11, "price": 9, "volume": 7}
    trade = {"table": "trade", "prtnCol": "time", "columns": [{"column": c, "typ": t} for c, t in columns.items()]}
    for method, path in [("GET", "/servicegateway/meta"), ("POST", "/servicegateway/kxi/getMeta")]:
        reply = server.request(method, path)
        meta = reply.payload
        assert reply.header["api"] == ".kxi.getMeta"
        assert trade in meta["schema"]
        assert "fsi_bar_trade_minStats" in [table["table"] for table in meta["schema"]]
        assert "analytics" in {api["api"]: api["params"] for api in meta["api"]}[".fsi.getStats"]
        assert meta["rc"] == meta["dap"] == meta["agg"] == meta["assembly"] == []

    tables = {table["name"]: table for table in server.get("/tables").payload}
    assert [tables["trade"][key] for key in ["time", "id", "rows"]] == ["time", "sym", 50_000]
    assert tables["fsi_bar_trade_dayStats"]["source"] == "trade"


def test_bars_are_generated(small, tmp_path):
    reply = small.post("/api/generateBars", {"table": "trade", "dt": "2024.01.02", "opts": {"timeout": 200_000}})
    assert reply.header["api"] == ".fsi.bar.generateAllAggs"
    written = {"dates": 1, "firstDate": "2024-01-02", "lastDate": "2024-01-02", "minuteBars": 2, "dayBars": 2}
    assert written.items() <= reply.payload[0].items()
    assert ticklake.open(tmp_path).tables()["trade"].bars == {"2024-01-02": "current"}
    assert "lastPrise" in small.post("/api/generateBars", {"table": "trade", "bars": ["lastPrise"]}).header["ai"]


def test_qrest_reads_q_literals_and_getdata_is_logged(small):
    def call(name, arguments):
        reply = small.post("/executeFunction", {"function_name": name, "arguments": arguments})
        [answer] = json.loads(reply.body)
        assert reply.status == 200
        assert answer.pop("requestTime") <= answer.pop("responseTime")
        return answer

    request = TORQ_DAY | {"aggregations": "(enlist`max)!enlist`price"}
    assert call(".dataaccess.qrest", request) == {"result": [{"maxPrice": 3.0}], "success": True}
    refusal = call(".dataaccess.qrest", TORQ_DAY | {"columns": "`prise"})
    assert (refusal["success"], refusal["result"][:16]) == (False, "error: columns: ")
    assert call("system", {})["success"] is False
    small.post("/api/getStats", STATS)
    small.post("/api/getdata", TORQ_DAY, {"Authorization": "Basic YWRhOg=="})

    stats = small.post("/api/.dataaccess.stats").payload
    assert list(stats[0]) == ["querynumber", "user", "starttime", "endtime", "handle", "request", "success", "error"]
    assert [(row["querynumber"], row["user"], row["success"]) for row in stats] == [
        (1, "", True),
        (2, "", False),
        (3, "ada", True),
    ]
    assert (json.loads(stats[0]["request"]), f"error: {stats[1]['error']}") == (request, refusal["result"])
    assert [call["api"] for call in small.post("/api/log", {"newest": 3}).payload] == ["getStats", "getdata", "stats"]


def test_calls_are_counted_and_logged_as_text(small):
    small.post("/api/getStats", STATS)
    small.post("/api/getStats", {"x" * 10_000: 1, "opts": {"logCorr": 'two\n{"lines"'}})
    for outcome in ["answered", "refused"]:
        assert small.metric(f'ticklake_calls_total{{protocol="http",api="getStats",outcome="{outcome}"}}') == 1
    assert small.metric('ticklake_call_seconds_count{api="getStats"}') == 2
    assert len(small.calls()[1]["request"]) < 5000

    eventually(lambda: "refused" in small.log())
    calls = [line for line in map(json.loads, small.log().splitlines()) if line["message"] == "call"]
    assert [(call["level"], call["api"]) for call in calls[:2]] == [("INFO", "getStats"), ("WARN", "getStats")]
    assert calls[1]["corr"] == 'two\n{"lines"'


def test_the_demo_serves_and_then_tidies_up(tmp_path):
    class Demo(Server):
        def command(self, database):
            return ["demo", "--serve"]

    with Demo(None, TMPDIR=str(tmp_path)) as server:
        assert len(server.post("/api/getTicks", DAY).payload) == 10_000
        server.process.terminate()
        assert server.process.wait() == 0
    assert list(tmp_path.iterdir()) == []


def test_a_bad_start_is_refused(server, demo, tmp_path, monkeypatch):
    def refusal(*arguments):
        command = [sys.executable, "-m", "ticklake", "serve", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stdout) == (2, "")
        return done.stderr

    assert "no database" in refusal(tmp_path / "missing", "--http", 0)
    assert "cannot listen" in refusal(demo, "--http", server.port)
    assert "not an address" in refusal(demo, "--http", "127.0.0.1")
    assert "--http: other machines can reach" in refusal(demo, "--http", "0.0.0.0:0")
    assert "--q: other machines can reach" in refusal(demo, "--http", 0, "--q", "0.0.0.0:0")
    assert "in PEM" in refusal(demo, "--http", 0, "--tls-cert", __file__, "--tls-key", __file__)
    monkeypatch.setenv("TICKLAKE_TOKEN", "")
    assert "not empty" in refusal(demo, "--http", 0)
