"""The console, in headless Chromium, against the real server."""

import json
import subprocess
from urllib.parse import urlencode

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect, sync_playwright
from programs import find_program

import ticklake

PATIENCE = 60_000
WEEK = {"startTS": "2024-01-02", "endTS": "2024-01-09"}
MARKUP = """<img src=x><a href="x">it's</a> $HOME `id` \\ &amp;"""

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    chromium = find_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A page, on which any exception or breach of the content security policy fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1440, "height": 900}, timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield page
    assert faults == []


def visit(page, server, api=None, request=None):
    page.goto(f"{server.url}#{urlencode({'api': api, 'request': json.dumps(request)}) if api else ''}")
    settle(page)


def settle(page):
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")


def field(page, name):
    return page.get_by_label(name, exact=True)


def written(page):
    return json.loads(page.locator("#json").input_value())


def cells(page, row):
    return page.locator("#rows tbody tr").nth(row).locator("td").all_text_contents()[:-1]


def test_the_demo_opens_on_candles_that_follow_the_form_and_zoom(page, serve, demo):
    visit(page, serve(demo))
    candles = page.locator("#plot .boxlayer path.box")
    expect(candles).to_have_count(390 // 5)

    field(page, "granularity").fill("30")
    page.keyboard.press("Enter")
    expect(candles).to_have_count(390 // 30)
    expect(page.locator("#plot .barlayer .point")).to_have_count(390 // 30)
    bars = ticklake.open(demo).query("getStats", written(page))
    assert page.evaluate("plot.data[0].high") == bars["maxPrice"].to_pylist()

    page.locator("#plot").hover(position={"x": 40, "y": 100})
    expect(page.locator("#readout")).to_contain_text("2024-01-08T14:30:00.000000000")
    page.get_by_role("button", name="Zoom in").click()
    assert [time[:16] for time in page.evaluate("plot.layout.xaxis.range")] == ["2024-01-08T15:52", "2024-01-08T19:07"]


def test_each_api_starts_with_an_answer_and_has_a_field_for_each_argument(page, serve, demo):
    server = serve(demo)
    arguments = {api["api"].rpartition(".")[2]: api["params"] for api in server.post("/api/getMeta").payload["api"]}
    aliases_and_ignored = {"renamecoloumn", "queryoptimisation", "dryrun", "scope"}
    visit(page, server)
    for api in page.locator("#apis button").all_text_contents()[1:]:
        with page.expect_response(f"**/api/{api}") as reply:
            page.get_by_role("tab", name=api, exact=True).click()
        settle(page)
        assert reply.value.status == 200, api
        expect(page.locator("#descriptions" if api == "buildquery" else "#chart")).to_be_visible()
        assert set(page.locator("#fields label").all_text_contents()) == set(arguments[api]) - aliases_and_ignored


def test_a_refusal_is_shown_at_its_field(page, serve, demo):
    visit(page, serve(demo), "getStats", {"table": "trade", **WEEK, "analytics": "VWAP", "groupBy": "exchang"})
    expect(field(page, "groupBy")).to_be_focused()
    expect(field(page, "groupBy")).to_have_accessible_description(
        'table "trade" has no column "exchang"; did you mean "exchange"?'
    )

    field(page, "groupBy").fill("exchange")
    field(page, "endTS").fill("")
    page.keyboard.press("Control+Enter")
    expect(field(page, "endTS")).to_have_attribute("aria-invalid", "true")
    expect(field(page, "groupBy")).to_have_attribute("aria-invalid", "false")

    page.locator("#json").fill(json.dumps({"tabel": "trade"}))
    page.keyboard.press("Control+Enter")
    expect(page.locator("#json-error")).to_contain_text('no argument "tabel"')

    page.get_by_role("tab", name="Log").click()
    page.locator("#log tbody tr", has_text='no column "exchang"').press("Enter")
    assert written(page)["groupBy"] == "exchang"


def test_the_form_and_the_json_keep_in_step_and_lose_nothing(page, serve, demo):
    visit(page, serve(demo))
    request = {"table": "quote", "idList": ["A,B", "7"], "filter": ["=", "n", 2**63 - 1], "agg": {"2": "x", "1": "y"}}
    page.locator("#json").fill(json.dumps(request))
    expect(field(page, "table")).to_have_value("quote")
    expect(field(page, "idList")).to_have_value('["A,B", "7"]')
    expect(field(page, "granularityUnit")).to_have_value("")

    field(page, "analytics").fill("maxBid, minAsk")
    field(page, "granularityUnit").select_option(label="hour")
    assert json.dumps(written(page)) == json.dumps(
        request | {"analytics": ["maxBid", "minAsk"], "granularityUnit": "hour"}
    )

    page.locator("#json").fill('{"table": ')
    expect(field(page, "table")).to_be_disabled()


def test_values_are_shown_exactly_and_as_text(page, serve, tmp_path):
    times = pa.array([1704205800_123456789, 1704205800_123456790], pa.timestamp("ns"))
    ticks = pa.table({"time": times, "sym": [MARKUP, "B"], MARKUP: [2**63 - 1, -(2**53) - 1]})
    ticklake.open(tmp_path).ingest("odd", ticks)
    server = serve(tmp_path)
    visit(page, server, "getTicks", {"table": "odd", **WEEK})
    assert cells(page, 0) == ["2024-01-02T14:30:00.123456789", MARKUP, "9223372036854775807"]
    assert cells(page, 1) == ["2024-01-02T14:30:00.123456790", "B", "-9007199254740993"]
    expect(page.locator("#plot .xtick").first).to_have_text(MARKUP)
    expect(page.locator("#legend")).to_have_text(MARKUP)
    expect(page.locator("#tables dt").last).to_have_text(MARKUP)
    expect(page.locator("main :is(img, a), aside :is(img, a)")).to_have_count(0)


def test_a_large_answer_is_cut_but_downloads_whole(page, serve, demo):
    request = {"table": "trade", **WEEK}
    trades = ticklake.open(demo).query("getTicks", request)
    visit(page, serve(demo), "getTicks", request)
    expect(page.locator("#status")).to_contain_text("Only the first 10,000 rows")
    with page.expect_download() as download:
        page.get_by_role("button", name="Parquet").click()
    assert pq.read_table(download.value.path())["time"].equals(trades["time"])

    page.get_by_role("button", name="Show up to").click()
    expect(page.locator("#status")).to_contain_text("50,000 rows in")
    page.locator("#rows").press("End")
    expect(page.locator("#rows tbody tr").last).to_have_attribute("aria-rowindex", "50001")
    assert cells(page, -1)[0] == trades["time"][-1].as_py().isoformat(timespec="nanoseconds")[:-6]
    assert page.locator("#rows tr").count() < 100
    expect(page.locator("#rows th").first).to_be_in_viewport()


def test_the_token_is_asked_for_and_the_snippets_run_without_holding_it(page, serve, demo, monkeypatch):
    token = "correct-horse-battery-staple"
    server = serve(demo, TICKLAKE_TOKEN=token)
    request = {"table": "trade", **WEEK, "idList": ["ELMX", MARKUP], "fill": None, "agg": {MARKUP: "count i"}}
    page.goto(f"{server.url}#{urlencode({'api': 'getStats', 'request': json.dumps(request)})}")
    for attempt, complaint in [("wrong", ""), (token, "The server refused this token.")]:
        expect(page.locator("#token-error")).to_have_text(complaint)
        page.locator("#token").fill(attempt)
        page.keyboard.press("Enter")
    settle(page)
    assert cells(page, 0) == ["ELMX", "1000"]

    def snippet(language):
        page.get_by_role("tab", name=language).click()
        code = page.locator("#snippet").input_value()
        assert token not in code + page.url
        return code

    monkeypatch.setenv("TICKLAKE_TOKEN", token)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    rows = [{"sym": "ELMX", MARKUP: 1000}]
    assert json.loads(subprocess.check_output(["sh", "-c", snippet("curl")]))["payload"] == rows
    exec(snippet("Python"), namespace := {})
    assert namespace["result"].to_pylist() == rows
