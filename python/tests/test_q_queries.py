"""Queries over kdb+ IPC, by the real clients kola and aiokdb. The rows must be those of the same request in process."""

import asyncio
import json
from datetime import UTC, date, datetime, time, timedelta

import polars as pl
import pytest
from aiokdb import KException, KFnAtom, TypeEnum, cv, kj, kk, kp, ks, ktn, xd
from aiokdb.client import open_qipc_connection
from aiokdb.extras import ktns
from kola import KolaError, Operator
from polars.testing import assert_frame_equal
from q_clients import ASYNC, Wire, connect, message
from servers import Server

import ticklake

DAY = {"table": "trade", "startTS": "2024-01-02", "endTS": "2024-01-03"}
TORQ_DAY = {"tablename": "quote", "starttime": "2024.01.02", "endtime": "2024.01.02"}
WINDOW = {"aggTable": "quote", "agg": {"bid": "avg bid"}, "bucketInterval": 5}


@pytest.fixture(scope="module")
def server(demo):
    with Server(demo, "--q", "0") as server:
        yield server


@pytest.fixture
def q(server):
    client = connect(server)
    yield client
    client.disconnect()


def assert_same(rows, demo, api, request):
    """q's timestamps are wall clocks with no zone, and the categories of symbols are each side's own."""
    want = pl.DataFrame(ticklake.open(demo).query(api, request))
    plain = [pl.col(pl.Datetime).dt.replace_time_zone(None), pl.col(pl.Categorical).cast(pl.String)]
    assert want.height > 0
    assert_frame_equal(rows.with_columns(plain), want.with_columns(plain), check_exact=True)


def dictionary(**entries):
    return xd(ktns(*entries), kk(*entries.values()))


@pytest.mark.parametrize(
    ("name", "request_"),
    [
        ("getTicks", DAY | {"table": "quote", "endTS": "2024-02-01"}),
        (".fsi.getTicks", DAY | {"idList": ["ACME"], "outputTZ": "America/New_York", "limit": 10}),
        ("getStats", DAY | {"analytics": ["VWAP", "sumVolume"], "granularityUnit": "second", "fill": "null"}),
        (".fsi.getBars", DAY | {"analytics": ["maxPrice"], "granularityUnit": "hour"}),
        ("aggregate", DAY | {"agg": {"n": "count i", "span": "(max time)-min time"}, "bucketInterval": 600}),
        ("joinWithAggregatedWindow", DAY | WINDOW),
        ("joinByTime", DAY | {"join": [{"table": "quote", "columns": ["bid"]}]}),
    ],
)
def test_an_api_answers_with_a_header_and_its_rows(q, demo, name, request_):
    header, rows = q.sync(name, request_)
    assert (header["rc"], header["ac"]) == (0, 0), header["ai"]
    assert_same(rows, demo, name.removeprefix(".fsi."), request_)


def test_typed_atoms_and_primitives_stand_for_their_text(q, demo):
    late = [Operator.BINARY_GREATER, "time", time(16)]
    typed = {
        "table": b"trade",
        "startTS": date(2024, 1, 2),
        "endTS": datetime(2024, 1, 4, tzinfo=UTC),
        "temporality": "slice",
        "slice": [time(15), timedelta(hours=17)],
        "filter": [[Operator.WITHIN, "volume", [100, 500]], [Operator.BINARY_EQUAL, "exchange", ["NYSE"]]],
        "agg": {"size": [Operator.ABS, [Operator.WAVG, "price", "volume"]], "late": [Operator.SUM, late]},
        "groupBy": pl.Series(["sym"], dtype=pl.Categorical),
        "fill": None,
    }
    text = DAY | {
        "endTS": "2024-01-04",
        "temporality": "slice",
        "slice": ["15:00", "17:00"],
        "filter": [["within", "volume", [100, 500]], ["=", "exchange", "NYSE"]],
        "agg": {"size": "abs price wavg volume", "late": "sum time>16:00:00.000"},
    }
    assert_same(q.sync("getStats", typed, "callback")[1], demo, "getStats", text)


def test_the_header_echoes_the_options(q):
    before = datetime.now(UTC) - timedelta(milliseconds=1)
    header, _ = q.sync("getTicks", DAY | {"limit": 1}, "", {"logCorr": b"mine", "appDesk": 7, "other": 1})
    assert list(header) == ["rc", "ac", "ai", "api", "corr", "logCorr", "rcvTS", "appDesk"]
    assert (header["api"], header["logCorr"], header["appDesk"]) == (".fsi.getTicks", "mine", 7)
    assert before <= header["rcvTS"].replace(tzinfo=UTC) <= datetime.now(UTC)


@pytest.mark.parametrize(
    ("call", "codes", "words"),
    [
        (["getStats", DAY | {"analytics": "avgPrize"}], (5, 23), 'did you mean "avgPrice"'),
        (["getStats", DAY | {"agg": [[Operator.EXIT, 0]]}], (5, 23), "system calls are not supported"),
        (["getTicks"], (5, 23), "needs table"),
        (["getTicks", DAY, {"timeout": 5}], (5, 23), "a callback's name"),
        (["getTicks", DAY, "", {"timeout": -1}], (5, 23), "opts: timeout"),
        (["getTicks", DAY, "", 5], (5, 23), "opts: expected a dictionary"),
        (["getStatz", DAY], (12, 0), 'did you mean "getStats"'),
    ],
)
def test_a_failure_sets_the_header_and_leaves_the_connection_usable(q, call, codes, words):
    header, payload = q.sync(*call)
    assert ((header["rc"], header["ac"]), len(payload)) == (codes, 0)
    assert words in header["ai"]
    assert q.sync("getTicks", DAY | {"limit": 1})[1].height == 1


@pytest.mark.parametrize("source", ["1+1", "select from trade", "\\l /tmp/x.q", "{exit 0}[]", "system", "exit 0"])
def test_other_q_is_refused(q, source):
    with pytest.raises(KolaError, match=r"runs no q code|not one of the APIs"):
        q.sync(source)


def test_getdata_takes_a_dictionary_or_its_text(q, demo):
    request = TORQ_DAY | {"grouping": "sym", "timebar": [6, "hour", "time"], "aggregations": {"max": ["ask", "bid"]}}
    filters = {"bid": [[Operator.NOT, Operator.WITHIN, [40, 100]]]}
    text = (
        ".dataaccess.getdata`tablename`starttime`endtime`grouping`timebar`aggregations`filters!"
        "(`quote;00:00+2024.01.02;2024.01.03-1;`sym;(`time;6;`hour);(enlist`max)!enlist`ask`bid;"
        "(enlist`bid)!enlist enlist(not;within;40 100))"
    )
    for rows in [q.sync("getdata", request | {"filters": filters}), q.sync(text)]:
        assert_same(rows, demo, "getdata", request | {"filters": {"bid": ["not", "within", [40, 100]]}})
    assert q.sync(".dataaccess.buildquery", request).columns == ["proc", "query"]


def test_every_getdata_is_in_the_stats(server):
    q = connect(server, user="bob")
    q.sync("getdata", TORQ_DAY | {"sublist": 1})
    with pytest.raises(KolaError, match="nothing"):
        q.sync("getdata", TORQ_DAY | {"tablename": "nothing"})
    good, bad = q.sync(".dataaccess.stats").filter(user="bob").to_dicts()
    assert (good["success"], json.loads(good["request"])) == (True, TORQ_DAY | {"sublist": 1})
    assert (bad["success"], bad["querynumber"], bad["handle"]) == (False, good["querynumber"] + 1, good["handle"])
    assert "nothing" in bad["error"]


def test_aiokdb_gets_q_types_keyed_tables_and_errors(server):
    second_of_january = (date(2024, 1, 2) - date(2000, 1, 1)).days * 86_400 * 10**9
    kx = {"table": ks("trade"), "startTS": kp(second_of_january), "endTS": kp(2**63 - 1)}
    torq = {"tablename": ks("trade"), "starttime": kx["startTS"], "endtime": kx["endTS"]}
    median, other = (KFnAtom(prelude=b"q\0\x0a\0", data=text) for text in [b"k){avg x(<x)@_.5*-1 0+#x,:()}", b"{x}"])
    nothing = xd(ktn(TypeEnum.K), ktn(TypeEnum.K))

    async def converse():
        _, q = await open_qipc_connection(port=server.q_port)
        arguments = dictionary(**kx, agg=dictionary(a=kk(median, ks("price")), b=ktns("med", "price")))
        header, rows = (await q.sync_req(kk(ks("getStats"), arguments, ks("callback"), nothing))).kK()
        assert (header["rc"].aH(), header["corr"].aU().version, rows.t) == (0, 4, TypeEnum.XT)
        assert list(rows["sym"].kS()) == ["ACME", "BRIK", "CUBO", "DYNQ", "ELMX"]
        assert rows["a"].kF() == rows["b"].kF()

        keyed = await q.sync_req(kk(ks("getdata"), dictionary(**torq, freeformby=cv("exchange,sym"), sublist=kj(2))))
        assert (keyed.t, list(keyed.kkey().kS())) == (TypeEnum.XD, ["sym", "exchange"])
        types = [keyed.kvalue()[name].t for name in ["date", "time", "price", "volume"]]
        assert types == [TypeEnum.KD, TypeEnum.KP, TypeEnum.KF, TypeEnum.KJ]
        assert (await q.sync_req(kk(ks("getdata"), dictionary(**torq, sublist=kj(0))))).t == TypeEnum.XT
        assert list((await q.sync_req(ks(".dataaccess.stats"))).kkey().kS()) == ["querynumber"]
        with pytest.raises(KException, match="postprocessing: a q lambda"):
            await q.sync_req(kk(ks("getdata"), dictionary(**torq, postprocessing=other)))

        _, meta = (await q.sync_req(kk(ks(".kxi.getMeta"), nothing, ks(""), nothing))).kK()
        assert ".fsi.getStats" in meta["api"]["api"].kS()
        q.close()

    asyncio.run(converse())


def test_kola_reads_the_meta(q):
    header, meta = q.sync(".kxi.getMeta")
    assert (header["rc"], list(meta)) == (0, ["rc", "dap", "agg", "assembly", "api", "schema"])
    trade = next(table for table in meta["schema"] if table["table"] == "trade")
    assert trade["prtnCol"] == "time"
    assert trade["columns"].rows() == [("time", 12), ("sym", 11), ("exchange", 11), ("price", 9), ("volume", 7)]


def test_async_calls_are_answered_by_their_callbacks_in_order(server):
    with Wire(server) as wire:
        wire.send(
            message("async", ["getTicks", DAY | {"limit": 3}, ""]),
            message("async", ["getTicks", DAY | {"limit": 2}, "first", {"appN": 1}]),
            message("async", ["getTicks", DAY | {"table": "nothing"}, b"second"]),
        )
        (first_mode, first), (second_mode, second) = wire.receive(), wire.receive()
        assert (first_mode, second_mode) == (ASYNC, ASYNC)
        callback, header, rows = first.kK()
        assert (callback.aS(), header["appN"].aJ(), len(rows)) == ("first", 1, 2)
        callback, header, rows = second.kK()
        assert (callback.aS(), header["rc"].aH(), rows.t, len(rows)) == ("second", 5, TypeEnum.K, 0)
        assert wire.flush() is None


def test_bars_are_generated(serve, market):
    q = connect(serve(market.path, "--q", "0"))
    arguments = {"table": "quote", "dt": date(2024, 1, 2), "bars": ["firstBid", "lastBid"]}
    header, written = q.sync(".fsi.bar.generateAllAggs", arguments, "", {"timeout": 200_000})
    assert header["rc"] == 0, header["ai"]
    assert written.select("dates", "firstDate", "dayBars").row(0) == (1, date(2024, 1, 2), 5)
