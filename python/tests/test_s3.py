"""The tier on S3 and published databases, on a real server. Every client is given its endpoint and its keys."""

import contextlib
import json
import multiprocessing
import os
import pickle
import random
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from s3 import BUCKET, KEY, PUBLIC_BUCKET, S3, SECRET, Relay, environment, free_ports
from tiers import ALL, every_type, sizes, ticks, two_dates

import ticklake

SUITES = sorted((Path(__file__).parents[2] / "crates/ticklake/tests/cases").glob("*.json"))
CASES = [path for path in SUITES if any(table["rows"] for table in json.loads(path.read_text())["tables"].values())]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(autouse=True)
def relay(s3, monkeypatch):
    """Ticklake reaches the server through this."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "TICKLAKE_S3_"))]:
        monkeypatch.delenv(name)
    with contextlib.closing(Relay(s3.port)) as relay:
        for name, value in (environment(relay.endpoint) | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
            monkeypatch.setenv(name, value)
        yield relay


@pytest.fixture
def url():
    return f"s3://{BUCKET}/{uuid.uuid4().hex}"


@pytest.fixture
def db(tmp_path):
    return two_dates(tmp_path / "db")


def globbed_sizes(s3, folder):
    files = [pq.read_table(pa.BufferReader(s3.read(f"{folder}/{key}"))) for key in s3.keys(folder)]
    return sorted(size for file in files for size in file["size"].to_pylist())


def run(*arguments):
    return subprocess.run([sys.executable, "-m", "ticklake", *map(str, arguments)], capture_output=True, text=True)


def outcome(db, api, request):
    """The answer as bytes, so that floats are compared to the bit, or the refusal."""
    try:
        answer, sink = db.query(api, request).combine_chunks(), pa.BufferOutputStream()
    except ticklake.RequestError as refusal:
        return str(refusal).rpartition("ticklake.toml")[2]
    plain = [field.with_type(pa.string()) if pa.types.is_dictionary(field.type) else field for field in answer.schema]
    pq.write_table(answer.cast(pa.schema(plain)), sink, compression="none")
    return sink.getvalue().to_pybytes()


def on_s3(db, url):
    """The database as published, and a copy of it whose dates are on S3."""
    db.publish(f"{url}/published")
    copy = ticklake.open(shutil.copytree(db.path, f"{db.path}-copy"))
    copy.tier("2262-01-01", to=f"{url}/tier")
    return ticklake.open(f"{url}/published"), copy


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_the_cases_get_the_same_answers_from_s3(path, tmp_path, url):
    suite, db = json.loads(path.read_text()), ticklake.open(tmp_path / "db")
    for name, table in suite["tables"].items():
        lines = [json.dumps(dict(zip(table["columns"], row, strict=True))) for row in table["rows"]]
        (tmp_path / "rows.jsonl").write_text("\n".join(lines))
        keys = {"time": table["time"], "id": table["id"]} if "time" in table else {"reference": True}
        if lines:
            db.ingest(name, tmp_path / "rows.jsonl", types=table["columns"], **keys)
    (db.path / "ticklake.toml").write_text(suite.get("config", ""))
    for name in set(suite.get("bars", [])) & set(db.tables()):
        db.generate_bars(name)
    copies, answered = on_s3(db, url), 0
    for case in suite["cases"]:
        request = suite.get("defaults", {}) | case.get("request", {})
        request = {name: value for name, value in request.items() if value is not None}
        request |= {"agg": {text: text for text in case["values"]}} if "values" in case else {}
        asked = case.get("api", suite["api"]), json.dumps(request)
        if isinstance(want := outcome(db, *asked), bytes) and asked[0] != "buildquery":
            assert [outcome(copy, *asked) for copy in copies] == [want, want], case["name"]
            answered += 1
    assert answered or all("error" in case for case in suite["cases"])


def random_request(rng):
    start = rng.randrange(44)
    edges = [
        f"2024-01-{2 + hour // 24:02}T{hour % 24:02}:{rng.randrange(60):02}"
        for hour in (start, start + rng.choice([1, 4, 30]))
    ]
    request = {"table": "trade", "startTS": edges[0], "endTS": edges[1]}
    agg = {"a": [rng.choice(["sum", "max", "last", "avg", "med"]), rng.choice(["price", "noise", "size", "lot"])]}
    narrower = rng.choice([{}, {"idList": rng.sample("ABCDEF", 2)}])
    conditions = [
        ["<", "size", 3],
        [">", "price", 102.5],
        ["=", "venue", "N"],
        ["like", "note", "n12*"],
        ["<", "row", 9000],
    ]
    narrower |= rng.choice([{}, {"filter": [rng.choice(conditions)]}])
    return rng.choice(
        [
            ("getTicks", request | narrower),
            (
                "getStats",
                request | narrower | {"agg": agg, "granularity": rng.choice([1, 60]), "granularityUnit": "minute"},
            ),
            ("getStats", request | narrower | {"agg": agg, "groupBy": ["venue", "flag"]}),
            ("aggregate", request | {"agg": agg, "running": True, "bucketInterval": rng.choice([1, 90])}),
            ("joinWithAggregatedWindow", request | {"aggTable": "trade", "agg": agg, "bucketInterval": 30}),
        ]
    )


def test_random_requests_get_the_same_answers_from_s3(tmp_path, url):
    db, rng = ticklake.open(tmp_path / "db"), random.Random(1)
    db.ingest("trade", every_type(200_000), types={"note": "string"})
    copies = on_s3(db, url)
    for asked in [random_request(rng) for _ in range(40)]:
        want = outcome(db, *asked)
        assert isinstance(want, bytes), want
        assert all(outcome(copy, *asked) == want for copy in copies), asked


def test_a_query_fetches_only_what_it_needs_and_only_once(tmp_path, url, relay):
    db = ticklake.open(tmp_path / "db")
    db.ingest("trade", every_type(500_000, days=1, symbols="ABCDEFGHIJ"), types={"note": "string"})
    stored = db.tier("2025-01-01", to=url).bytes_after
    assert stored > 8 << 20, "it should go up in parts"
    request = {"table": "trade", **ALL, "agg": {"a": ["sum", "noise"]}}
    for narrower, share in [({"idList": ["C"]}, 0.1), ({}, 0.5)]:
        relay.received = relay.requests = 0
        want = db.get_stats(**request, **narrower)
        assert 0 < relay.received < stored * share
        assert relay.requests < 20
        relay.requests = 0
        assert (db.get_stats(**request, **narrower), relay.requests) == (want, 0)
    assert run("verify", db.path).returncode == 0


def test_dates_move_among_all_three_tiers(db, s3, url):
    db.tier("2024-01-03")
    assert db.tier("2025-01-01", to=url).rows == 3
    assert (sizes(db), globbed_sizes(s3, f"{url}/trade")) == ([1, 2, 3], [1, 2, 3])
    assert list(db.path.rglob("*.parquet")) == list(db.path.rglob("*.seg")) == []
    assert url in run("tables", db.path, "trade").stdout
    assert db.tier("2025-01-01").dates == [], "what is on S3 stays there unless it is asked for"
    stream = ticklake.open(db.path).stream("getTicks", {"table": "trade", **ALL})
    db.tier("2024-01-03", to="cold")
    assert (globbed_sizes(s3, f"{url}/trade"), stream.read_all()["size"].to_pylist()) == ([3], [1, 2, 3])
    del stream
    db.tier("2025-01-01", to="hot")
    assert (sizes(db), s3.keys(url)) == ([1, 2, 3], [])


def test_a_copy_of_the_folder_never_removes_the_files_of_the_original(db, url, tmp_path):
    db.tier("2025-01-01", to=url)
    copy = ticklake.open(shutil.copytree(db.path, tmp_path / "copy"))
    assert (copy.delete("trade", "2024-01-02"), copy.tier("2025-01-01", to="hot").rows) == (2, 1)
    assert (sizes(copy), sizes(ticklake.open(db.path))) == ([3], [1, 2, 3])


def test_a_backup_outlives_the_files_on_s3(db, url, tmp_path):
    db.tier("2025-01-01", to=url)
    assert [db.backup(tmp_path / "safe").segments for _ in range(2)] == [2, 0]
    db.delete("trade", all=True)
    assert sizes(ticklake.open(tmp_path / "safe")) == [1, 2, 3]


def test_a_move_that_is_cut_off_at_any_request_loses_and_doubles_nothing(db, s3, url, relay, monkeypatch):
    for allowed in range(100):
        copy, there = shutil.copytree(db.path, f"{db.path}-{allowed}"), f"{url}/{allowed}"
        moves = [lambda to=to, copy=copy: ticklake.open(copy).tier("2025-01-01", to=to) for to in (there, "hot")]
        finished = False
        with cut_off(relay, allowed, monkeypatch):
            finished = [move().fault for move in moves] == [None, None]
        assert sizes(ticklake.open(copy)) == [1, 2, 3]
        assert moves[0]().fault is None
        assert (len(s3.keys(there)), globbed_sizes(s3, f"{there}/trade")) == (2, [1, 2, 3])
        if finished:
            return
    pytest.fail("the moves never finished")


@contextlib.contextmanager
def cut_off(relay, allowed, monkeypatch):
    """Lets so many requests through. Afterwards the environment differs, so a new client forgets the failure."""
    relay.allowed = allowed
    monkeypatch.setenv("TICKLAKE_S3_TIMEOUT", "0.5")
    with contextlib.suppress(OSError):
        yield
    relay.was_enough, relay.allowed = relay.allowed >= 0, float("inf")
    monkeypatch.delenv("TICKLAKE_S3_TIMEOUT")


def test_republishing_sends_what_is_new_and_spares_running_queries(db, s3, url):
    db.ingest("names", pa.table({"sym": ["A"], "name": ["Acme"]}), reference=True)
    db.generate_bars("trade")
    assert (db.publish(url).files_sent, db.publish(url).files_sent) == (7, 0)
    published, stream = ticklake.open(url), ticklake.open(url).stream("getTicks", {"table": "trade", **ALL})
    assert set(published.tables()["trade"].bars.values()) == {"current"}
    db.tier("2025-01-01")
    db.ingest("trade", ticks({"2024-01-02": [5]}), replace=True)
    assert (sizes(published), db.publish(url).files_sent, sizes(published)) == ([1, 2, 3], 1, [5, 3])
    assert (globbed_sizes(s3, f"{url}/tables/trade"), stream.read_all()["size"].to_pylist()) == ([3, 5], [1, 2, 3])


def test_a_publication_that_is_cut_off_leaves_the_old_one_whole(db, s3, url, relay, monkeypatch):
    db.publish(url)
    old = sizes(db)
    for allowed in range(0, 100, 2):
        db.ingest("trade", ticks({"2024-01-02": [allowed], "2024-01-03": [allowed]}), replace=True)
        with cut_off(relay, allowed, monkeypatch):
            db.publish(url)
        assert sizes(ticklake.open(url)) in [old, sizes(db)]
        db.publish(url)
        assert sizes(ticklake.open(url)) == globbed_sizes(s3, f"{url}/tables/trade") == (old := sizes(db))
        if relay.was_enough:
            return
    pytest.fail("it was never published")


def test_a_published_database_is_read_by_every_interface_and_written_by_none(db, url, serve):
    assert run("publish", db.path, url).returncode == 0
    published, request = pickle.loads(pickle.dumps(ticklake.open(url))), {"table": "trade", **ALL}
    assert sizes(published) == [1, 2, 3]
    assert [
        row["size"] for row in json.loads(run("query", url, "getTicks", json.dumps(request), "--format=json").stdout)
    ] == [1, 2, 3]
    server = serve(url)
    assert (sizes(ticklake.connect(server.url)), "upkeep" in server.log()) == ([1, 2, 3], False)
    writes = [
        lambda: published.ingest("trade", ticks({"2024-01-04": [4]})),
        lambda: published.delete("trade", all=True),
        lambda: published.generate_bars("trade"),
        lambda: published.tier("2025-01-01", to="hot"),
        lambda: published.publish(f"{url}-again"),
    ]
    for write in writes:
        with pytest.raises(ticklake.RequestError, match="read-only"):
            write()
    with pytest.raises(ticklake.RequestError, match=f"there is no database at {url}-typo"):
        ticklake.open(f"{url}-typo").tables()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_reads_s3(db, url):
    db.publish(url)
    published = ticklake.open(url)
    assert published.tables()["trade"].rows == 3
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(sum(sizes(published))))
    child.start()
    child.join(60)
    assert (child.exitcode, sizes(published)) == (6, [1, 2, 3])


def test_only_the_settings_that_describe_the_data_are_published(db, s3, url):
    settings = '[analytics.trade]\ntotal = "sum size"\n[backends.old]\nurl = "http://127.0.0.1:1"\nuntil = 2000-01-01\n'
    (db.path / "ticklake.toml").write_text(settings)
    db.publish(url)
    assert b"backends" not in s3.read(f"{url}/root")
    assert ticklake.open(url).get_stats(table="trade", **ALL, analytics=["total"])["total"].to_pylist() == [6]


def test_nothing_is_published_over_other_things(db, s3, url):
    s3.write(f"{url}/root", b"somebody's")
    with pytest.raises(ticklake.RequestError, match="holds other things"):
        db.publish(url)
    assert (s3.keys(url), s3.read(f"{url}/root")) == (["root"], b"somebody's")


def test_a_folder_with_no_database_does_not_empty_a_publication(db, url, tmp_path_factory):
    db.publish(url)
    with pytest.raises(ticklake.RequestError, match="holds no database"):
        ticklake.open(tmp_path_factory.mktemp("unmounted")).publish(url)
    assert sizes(ticklake.open(url)) == [1, 2, 3]


def test_a_publication_is_replaced_only_by_its_own_database(db, url, tmp_path_factory):
    db.publish(url)
    other = ticklake.open(tmp_path_factory.mktemp("other"))
    other.ingest("trade", db.get_ticks(table="trade", **ALL).slice(0, 1), time="time", id="sym")
    with pytest.raises(ticklake.RequestError, match="published from another database"):
        other.publish(url)
    assert sizes(ticklake.open(url)) == [1, 2, 3]

    restored = tmp_path_factory.mktemp("restored")
    db.backup(restored)
    ticklake.open(restored).delete("trade", "2024-01-02")
    ticklake.open(restored).publish(url)
    assert sizes(ticklake.open(url)) == sizes(ticklake.open(restored)) != [1, 2, 3]


def test_a_public_bucket_needs_no_keys(db, monkeypatch):
    db.publish(f"s3://{PUBLIC_BUCKET}/db")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_SKIP_SIGNATURE", "true")
    assert sizes(ticklake.open(f"s3://{PUBLIC_BUCKET}/db")) == [1, 2, 3]


def test_damage_on_s3_is_named(db, s3, url):
    db.tier("2024-01-03", to=url)
    [key] = s3.keys(url)
    sound = s3.read(f"{url}/{key}")
    end = len(sound) - int.from_bytes(sound[-8:-4], "little") - 50
    for contents in [sound[:end] + bytes([sound[end] ^ 1]) + sound[end + 1 :], sound[:-1], sound + b"x", None]:
        s3.write(f"{url}/{key}", contents) if contents else s3.files.delete_file(f"{url}/{key}".removeprefix("s3://"))
        with pytest.raises(OSError, match=f"{key} is damaged"):
            sizes(ticklake.open(db.path))


@pytest.mark.parametrize(
    ("variables", "status", "words"),
    [
        ({"AWS_SECRET_ACCESS_KEY": ""}, 2, "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, 2, "no credentials"),
        ({"AWS_SECRET_ACCESS_KEY": "hush-wrong"}, 1, "403 Forbidden (SignatureDoesNotMatch)"),
        ({"AWS_ACCESS_KEY_ID": "hush-unknown"}, 1, "403 Forbidden"),
        ({"AWS_SESSION_TOKEN": "hush\n"}, 2, "AWS_SESSION_TOKEN has"),
        ({"AWS_ENDPOINT_URL": "http://me:hush@{address}"}, 2, "AWS_ENDPOINT_URL is not an address"),
        ({"AWS_ENDPOINT_URL": "http://127.0.0.1:{closed}"}, 1, "refused"),
        ({"TICKLAKE_S3_TIMEOUT": "soon"}, 2, "TICKLAKE_S3_TIMEOUT"),
    ],
)
def test_faults_are_named_and_keys_are_not(db, url, relay, monkeypatch, variables, status, words):
    # Should a fault make the client look for a metadata service, it finds only the relay, which counts the request.
    monkeypatch.setenv("AWS_METADATA_ENDPOINT", relay.endpoint)
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(address=relay.endpoint.removeprefix("http://"), closed=free_ports(1)[0]))
    done = run("tier", db.path, "--before=2025-01-01", "--to", url)
    assert (done.returncode, words in done.stderr, url in done.stderr) == (status, True, True), done.stderr
    assert not any(secret in done.stderr for secret in [KEY, SECRET, "hush"])
    assert (sizes(db), status == 2 and relay.requests > 0) == ([1, 2, 3], False)


def test_a_missing_bucket_and_a_silent_server_are_named(db, url, relay, monkeypatch):
    with pytest.raises(OSError, match=r"s3://absent/db.*NoSuchBucket"):
        ticklake.open("s3://absent/db").tables()
    db.tier("2025-01-01", to=url)
    monkeypatch.setenv("TICKLAKE_S3_TIMEOUT", "0.3")
    relay.allowed, relay.stalls = 0, True
    with pytest.raises(OSError, match=f"{url}/trade/.*{relay.endpoint} did not answer within 300ms"):
        sizes(db)
