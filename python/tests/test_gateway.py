"""A gateway over real servers. Its answers in every arrangement are also checked by the Rust models."""

import subprocess
import sys

import pyarrow as pa
import pytest
from random_requests import ALL_DATES, DATES, assert_same, draw, load, otp_medians, ticks
from servers import Server, eventually

import ticklake

TORQ = {"tablename": "trade", "starttime": DATES[0], "endtime": DATES[-1]}
# On the database `large`, an answer far larger than all the buffers between a server and a reader.
WIDE = TORQ | {"freeformcolumn": ",".join(f"p{n}:price+{n}" for n in range(12))}


def gateway_of(path, **backends):
    """Each back end is a server, or a server and more lines of its section."""
    path.mkdir(exist_ok=True)
    pairs = {name: each if isinstance(each, tuple) else (each, "") for name, each in backends.items()}
    sections = [f"[backends.{name}]\nurl = '{server.url}'\n{more}\n" for name, (server, more) in pairs.items()]
    (path / "ticklake.toml").write_text("[bars.trade]\n" + "".join(sections))
    return ticklake.open(path)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return load(tmp_path_factory.mktemp("whole"))


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    earlier, later = load(tmp_path_factory.mktemp("hdb"), DATES[:2]), load(tmp_path_factory.mktemp("rdb"), DATES[2:])
    earlier.generate_bars("trade")
    with Server(earlier.path) as hdb, Server(later.path) as rdb:
        yield {"hdb": hdb, "rdb": rdb}


@pytest.fixture
def gateway(halves, tmp_path):
    return gateway_of(tmp_path / "gateway", **halves)


def test_random_requests_get_the_answers_of_one_database(gateway, whole, serve):
    served = ticklake.connect(serve(gateway.path).url)
    for seed in range(96):
        asked = draw(seed)
        assert_same((gateway if seed < 72 else served).query(*asked), whole.query(*asked), asked)


def test_otp_reads_across_back_ends(gateway, whole, otp):
    assert len(otp_medians(otp, whole)) == 20
    assert otp_medians(otp, gateway).equals(otp_medians(otp, whole))


def test_buildquery_shows_who_would_be_asked(gateway):
    def procs(**more):
        return gateway.buildquery(**TORQ | more)["proc"].to_pylist()

    assert [procs(), procs(endtime=DATES[1]), procs(freeformwhere="date>2024.01.04")] == [
        ["hdb", "rdb"],
        ["hdb"],
        ["rdb"],
    ]
    assert [procs(procs="rdb"), procs(procs="local"), procs(starttime="2030-01-01", endtime="2030-01-02")] == [
        ["rdb"],
        [],
        [],
    ]
    assert "read trade on 2 dates from 2024-01-04" in gateway.buildquery(**TORQ)["query"][1].as_py()
    assert gateway.explain("getdata", TORQ).startswith("ask hdb to\n  read trade on 2 dates from 2024-01-02")


def test_procs_narrows_the_answer(gateway, whole):
    assert_same(gateway.getdata(**TORQ, procs="rdb"), whole.getdata(**TORQ | {"starttime": DATES[2]}))
    with pytest.raises(ticklake.RequestError, match=r'procs: .*hdb, rdb, local.*did you mean "rdb"'):
        gateway.getdata(**TORQ, procs="rdbb")


def test_remote_tables_are_listed(gateway, whole, serve):
    gateway.ingest("Instrument", pa.table({"sym": ["A"]}), reference=True)
    assert list(gateway.tables()) == ["Instrument", "quote", "trade"]
    assert gateway.tables()["trade"].dates == whole.tables()["trade"].dates
    meta = serve(gateway.path).post("/api/getMeta").payload
    assert {"quote", "trade", "fsi_bar_trade_minStats"} <= {table["table"] for table in meta["schema"]}
    listing = subprocess.check_output([sys.executable, "-m", "ticklake", "tables", gateway.path, "trade"], text=True)
    assert [line.split()[-1] for line in listing.splitlines() if line.startswith("2024")] == ["hdb"] * 2 + ["rdb"] * 2


def test_an_overlap_is_refused_only_on_its_dates(gateway, whole):
    gateway.ingest("trade", ticks(3000).slice(2999))
    with pytest.raises(ticklake.RequestError, match=r'own database and back end "rdb".*"trade" on 2024-01-05'):
        gateway.get_ticks(**ALL_DATES)
    earlier = ALL_DATES | {"endTS": DATES[3]}
    assert_same(gateway.get_ticks(**earlier), whole.get_ticks(**earlier))
    assert "would answer" in gateway.tables()["trade"].fault


@pytest.mark.parametrize(
    ("one", "other"), [("", ""), ("sharded = true", ""), ("until = 2024-01-04", "from = 2024-01-03")]
)
def test_two_back_ends_may_not_share_a_date(halves, tmp_path, one, other):
    gateway = gateway_of(tmp_path / "gateway", a=(halves["hdb"], one), b=(halves["hdb"], other))
    with pytest.raises(ticklake.RequestError, match='both back end "a" and back end "b" would answer'):
        gateway.get_ticks(**ALL_DATES)


def test_a_request_reads_one_snapshot_of_a_back_end(halves, tmp_path, serve):
    live = load(tmp_path / "live", DATES[2:])
    gateway = gateway_of(tmp_path / "gateway", hdb=halves["hdb"], rdb=serve(live.path))
    request = ALL_DATES | {"join": [{"table": "quote", "prefix": "q_"}]}
    before, reader = gateway.join_by_time(**request), gateway.stream("joinByTime", request)
    live.delete("quote", DATES[2])
    live.ingest("trade", ticks(3000).slice(2990))
    live.compact()
    assert gateway.join_by_time(**request).num_rows == before.num_rows + 10
    assert_same(reader.read_all(), before)


def test_differing_copies_of_a_reference_table_are_refused(tmp_path, serve):
    sites = [load(tmp_path / name, dates) for name, dates in [("a", DATES[:2]), ("b", DATES[2:])]]
    for site, name in zip(sites, ["Acme", "Apex"], strict=True):
        site.ingest("Instrument", pa.table({"sym": ["A"], "name": [name]}), reference=True)
    gateway = gateway_of(tmp_path / "gateway", a=serve(sites[0].path), b=serve(sites[1].path))
    with pytest.raises(ticklake.RequestError, match=r'"a" and "b" have different rows in .* "Instrument"'):
        gateway.get_ticks(**ALL_DATES, idMapping="name")
    gateway.ingest("Instrument", pa.table({"sym": ["A"], "name": ["Own"]}), reference=True)
    assert "Own" in gateway.get_ticks(**ALL_DATES, idMapping="name")["sym"].to_pylist()


def test_a_reader_may_pause_for_longer_than_a_server_waits(large, tmp_path, serve):
    server = serve(large, "--client-timeout", "1s")
    reader = gateway_of(tmp_path / "gateway", hdb=server).stream("getdata", WIDE)
    rows = reader.read_next_batch().num_rows
    eventually(lambda: any(call["outcome"] == "cancelled" for call in server.calls()))
    assert rows + sum(batch.num_rows for batch in reader) == 1_500_000
