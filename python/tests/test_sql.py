"""A gateway over real SQL databases."""

import contextlib
import random
import re
import socket
import subprocess
import sys
from pathlib import Path

import adbc_driver_postgresql
import duckdb
import pyarrow as pa
import pytest
import sql_market
import sqlglot
import warehouses
from servers import eventually
from warehouses import PASSWORD, Warehouse

import ticklake

WEEK = {"table": "trade", "startTS": "2024-01-01", "endTS": "2024-01-08"}
TRADES = 'tables.trade = { name = "trades", time = "ts", id = "ticker", order = "seq" }'
QUOTES = 'tables.quote = { name = "quotes", time = "time", id = "sym", order = "seq" }'


@pytest.fixture(scope="module")
def postgresql():
    with warehouses.postgresql() as server:
        yield server


@pytest.fixture(params=["postgresql", "duckdb"])
def warehouse(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "duckdb":
        return Warehouse("duckdb", str(tmp_path / "warehouse.duckdb"))
    server = request.getfixturevalue("postgresql")
    server.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return server


only_postgresql = pytest.mark.parametrize("warehouse", ["postgresql"], indirect=True)


@pytest.fixture
def gateway(tmp_path, monkeypatch):
    """Opens a database whose back end "w" is a warehouse, with some more lines of settings."""

    def open_gateway(warehouse, *lines):
        monkeypatch.setenv("WAREHOUSE", warehouse.uri)
        (folder := tmp_path / "gateway").mkdir(exist_ok=True)
        settings = ["[backends.w]", f"driver = '{warehouse.driver}'", "uri_env = 'WAREHOUSE'", *lines]
        (folder / "ticklake.toml").write_text("\n".join(settings))
        return ticklake.open(folder)

    return open_gateway


def add_trades(warehouse, rows=3, price="1.5"):
    """A view of one trade a second from 2024-01-02."""
    warehouse.run(f"""CREATE VIEW trades AS SELECT
        TIMESTAMP '2024-01-02' + seq * INTERVAL '1 second' AS ts, 'A' AS ticker, {price} AS price, seq
        FROM generate_series(0, {rows - 1}) AS numbers(seq)""")


def outcome(db, api, request):
    try:
        return db.query(api, request)
    except ticklake.RequestError as refusal:
        return str(refusal)


def cells(table):
    """Each column's values, with timestamps as nanoseconds."""
    exact = [column.cast(pa.int64()) if pa.types.is_timestamp(column.type) else column for column in table.columns]
    return [(name, column.to_pylist()) for name, column in zip(table.column_names, exact, strict=True)]


@pytest.mark.parametrize("window", ["", "until = 2024-01-06"])
def test_random_requests_give_what_one_database_does(warehouse, gateway, tmp_path, window):
    draw = random.Random(f"{warehouse.driver} {window}")
    *past, today = [sql_market.market(draw, date) for date in sql_market.DATES]
    one, db = ticklake.open(tmp_path / "one"), gateway(warehouse, window, TRADES, QUOTES)
    stored = {}
    for name in today:
        rows = pa.concat_tables(date[name] for date in past)
        one.ingest(name, pa.concat_tables([rows, today[name]]), time="time", id="sym")
        db.ingest(name, today[name], time="time", id="sym")
        nanoseconds = pa.timestamp("ns") if warehouse.driver == "duckdb" and window else pa.int64()
        clock = pa.timestamp("us", "UTC") if name == "trade" else nanoseconds
        types = {"time": clock, "seen": pa.timestamp("us")}
        rows = rows.cast(pa.schema((field.name, types.get(field.name, field.type)) for field in rows.schema))
        stored[f"new_{name}s"] = rows.append_column("seq", pa.array(range(len(rows))))
    warehouse.run(
        sql_market.TABLES.format(collation="nocase" if warehouse.driver == "duckdb" else '"en-x-icu"'), **stored
    )

    with_rows = 0
    for _ in range(150):
        api, request = sql_market.request(draw)
        expected, answer = outcome(one, api, request), outcome(db, api, request)
        if isinstance(expected, str) or isinstance(answer, str):
            assert answer == expected, (api, request)
        else:
            # A float's sum depends on where it is divided.
            wanted = [(name, pytest.approx(values) if name == "total" else values) for name, values in cells(expected)]
            assert cells(answer) == wanted, (api, request)
            with_rows += len(expected) > 0
    assert with_rows > 100


def test_the_listing_gives_no_size_for_what_a_sql_database_holds(warehouse, gateway):
    add_trades(warehouse)
    command = [sys.executable, "-m", "ticklake", "tables", gateway(warehouse, TRADES).path, "trade"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    assert (lines[0], lines[-1].split()) == ("trade: 3 rows", ["2024-01-02", "3", "w"])


def test_buildquery_shows_the_sql_with_its_values_apart(warehouse, gateway):
    add_trades(warehouse, price="CAST(seq AS FLOAT8)")
    request = {"tablename": "trade", "starttime": "2024.01.02D00:00:00.000000001", "endtime": "2024.01.02"}
    request |= {"instruments": "A'; --\n", "columns": "price", "freeformwhere": "price>0.5, 0=price mod 2"}
    [asked] = gateway(warehouse, TRADES).query("buildquery", request).to_pylist()
    ticker, time, shown = {
        "postgresql": ('"ticker"', "${}", "{}000"),
        "duckdb": ('CAST("ticker" AS TEXT)', "CAST(${} AS TIMESTAMP)", "'{}'"),
    }[warehouse.driver]
    assert asked["proc"] == "w"
    assert asked["query"].splitlines() == [
        'SELECT "ts", "ticker", "price"',
        'FROM "trades"',
        f'WHERE "ts" >= {time.format(1)} AND "ts" < {time.format(2)}',
        f"  AND {ticker} IN ($3)",
        '  AND "price" > $4',
        'ORDER BY "ts", "seq"',
        "-- 1: " + shown.format("2024-01-02T00:00:00.000001"),
        "-- 2: " + shown.format("2024-01-03T00:00:00.000000"),
        r"-- 3: 'A\'; --\n'",
        "-- 4: 0.5",
    ]


def test_any_name_and_type_of_column_can_be_read(warehouse, gateway):
    warehouse.run('''CREATE TABLE "Odd ""one""" AS SELECT
        TIMESTAMP '1969-12-31 23:59:59.999999' AS "select", 7 AS "$1", CAST(0.5 AS REAL) AS "a""; --",
        CAST(9007199254740993 AS NUMERIC(20)) AS whole, INTERVAL '1 day 2 seconds' AS span, TIME '09:30' AS clock,
        CAST('00000000-0000-0000-0000-000000000001' AS UUID) AS uuid, ARRAY[1] AS list;
        CREATE TABLE names AS SELECT CAST('7' AS CHAR(4)) AS "$1", 'Seven' AS name''')
    odd = """tables.trade = { name = 'Odd "one"', time = "select", id = "$1" }"""
    db = gateway(warehouse, odd, "tables.Instrument = { name = 'names' }")
    request = {"table": "trade", "startTS": "1969-12-31", "endTS": "1970-01-01", "idMapping": "name"}
    [row] = db.query("getTicks", request | {"filter": [["<>", "uuid", "x"], ["=", 'a"; --', 0.5]]}).to_pylist()
    assert {name: str(value).strip("{[]}") for name, value in row.items()} == {
        "select": "1969-12-31 23:59:59.999999+00:00",
        "$1": "Seven",
        'a"; --': "0.5",
        "whole": "9007199254740993",
        "span": "1 days 00:00:02",
        "clock": "0 days 09:30:00",
        "uuid": "00000000-0000-0000-0000-000000000001",
        "list": "1",
    }


@pytest.mark.parametrize("rows", [4096, 30_000])
def test_an_answer_of_several_fetches_is_whole_whatever_the_filter(warehouse, gateway, rows):
    add_trades(warehouse, rows, price="seq")
    ids = ["A", "\0", *map(str, range(rows // 3))]
    answer = gateway(warehouse, TRADES).query("getTicks", WEEK | {"idList": ids})
    assert answer["price"].to_pylist() == list(range(rows))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('{ name = "nowhere", time = "ts", id = "ticker" }', "tables.trade: .*nowhere"),
        ('{ name = "trades", time = "ts", id = "tickr" }', 'id: "trades" has no column "tickr"; did you mean "ticker"'),
        ('{ name = "trades", time = "price", id = "ticker" }', 'time: "price" is of type float'),
        ('{ name = "millis", time = "ms", id = "ticker" }', "1704153600000 is too small to be nanoseconds"),
        ('{ name = "trades", time = "ts", id = "ticker" }', 'another schema .* further column "seq"'),
    ],
)
def test_a_table_that_does_not_fit_fails_by_name(warehouse, gateway, table, message):
    add_trades(warehouse)
    warehouse.run("CREATE VIEW millis AS SELECT 1704153600000 AS ms, 'A' AS ticker")
    db = gateway(warehouse, f"tables.trade = {table}")
    db.ingest("trade", pa.table({"time": ["2024-01-07T10:00"], "sym": ["A"], "price": [1.5]}))
    with pytest.raises(Exception, match=f'back end "w": .*{message}'):
        db.query("getTicks", WEEK)


def test_a_failure_after_some_rows_fails_the_request(warehouse, gateway):
    add_trades(
        warehouse, 20_000, price="CASE WHEN seq < 19999 THEN TIMESTAMP '2024-01-01' ELSE TIMESTAMP 'infinity' END"
    )
    with pytest.raises(Exception, match=r'back end "w": column "price": .* outside the years'):
        gateway(warehouse, TRADES).query("getTicks", WEEK)


@only_postgresql
@pytest.mark.parametrize("mistake", ["{}x", "{}%ZZ", "%6B{}%00", "{} {}"])
def test_no_message_has_the_password(warehouse, gateway, mistake):
    wrong = warehouse.uri.replace(PASSWORD, mistake.format(PASSWORD, PASSWORD))
    with pytest.raises(Exception, match='back end "w": cannot connect to WAREHOUSE: ') as failure:
        gateway(Warehouse("postgresql", wrong), TRADES).query("getTicks", WEEK)
    assert PASSWORD not in str(failure.value)


def test_a_server_that_is_down_or_silent_fails_only_the_requests_that_need_it(gateway):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = Warehouse("postgresql", f"postgresql://127.0.0.1:{listener.getsockname()[1]}/x")
        db = gateway(server, "until = 2024-01-07", "timeout = 1", TRADES)
        db.ingest("trade", pa.table({"time": ["2024-01-07T10:00"], "sym": ["A"]}))
        assert len(db.query("getTicks", WEEK | {"startTS": "2024-01-07"})) == 1
        with pytest.raises(Exception, match='back end "w": timeout: it was silent for 1 s'):
            db.query("getTicks", WEEK)
    with pytest.raises(Exception, match=r'back end "w": cannot connect .* refused'):
        gateway(server, TRADES).query("getTicks", WEEK)


@only_postgresql
def test_a_request_that_times_out_stops_its_query(warehouse, gateway):
    add_trades(warehouse, price="CAST(pg_sleep(600 + seq) AS TEXT)")
    db = gateway(warehouse, "until = 2025-01-01", TRADES)
    with pytest.raises(Exception, match="timeout"):
        db.query("getTicks", WEEK | {"opts": {"timeout": 1000}})
    busy = "SELECT COUNT(*) FROM pg_stat_activity WHERE state <> 'idle' AND pid <> pg_backend_pid() AND usename = user"
    eventually(lambda: warehouse.value(busy) == 0)


@pytest.mark.parametrize("warehouse", ["duckdb"], indirect=True)
def test_a_file_is_let_go_once_its_query_has_been_interrupted(warehouse, gateway):
    warehouse.run(f"CREATE VIEW slow AS SELECT MAX(make_timestamp(n)) AS ts, 'A' AS sym FROM range({10**15}) AS t(n)")
    db = gateway(warehouse, "timeout = 1", "tables.trade = { name = 'slow', time = 'ts', id = 'sym' }")
    with pytest.raises(Exception, match='back end "w": timeout'):
        db.query("getTicks", WEEK)

    def is_writable():
        with contextlib.suppress(duckdb.Error):
            duckdb.connect(warehouse.uri).close()
            return True

    eventually(is_writable)


@only_postgresql
def test_a_request_sees_one_snapshot_and_outlives_closed_connections(warehouse, gateway):
    warehouse.run("CREATE TABLE trades AS SELECT TIMESTAMP '2024-01-02' AS ts, 'A' AS ticker, 1 AS seq")
    db = gateway(Warehouse(adbc_driver_postgresql._driver_path(), warehouse.uri), TRADES)
    begun = db.stream("getTicks", WEEK)
    warehouse.run("INSERT INTO trades SELECT * FROM trades")
    assert len(begun.read_all()) == 1
    others = "pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
    warehouse.run(f"SELECT pg_terminate_backend(pid, 60000) FROM {others}")
    assert len(db.query("getTicks", WEEK)) == 2


@pytest.mark.parametrize(
    ("driver", "uri", "message"),
    [
        ("postgres", "x", 'driver: expected one of .*; did you mean "postgresql"'),
        ("/nowhere/libduckdb.so", "x", "driver: .*/nowhere/libduckdb.so"),
        ("duckdb", "", "uri_env: the variable WAREHOUSE is not set"),
        ("duckdb", "missing.duckdb", "cannot connect to WAREHOUSE: .* does not exist"),
    ],
)
def test_a_driver_or_a_database_that_is_missing_is_named(gateway, driver, uri, message):
    with pytest.raises(Exception, match=message):
        gateway(Warehouse(driver, uri), TRADES).query("getTicks", WEEK)


def test_the_sql_for_bigquery_parses_with_a_value_for_each_placeholder():
    statements = (Path(__file__).parents[2] / "crates/ticklake-sql/src/bigquery.sql").read_text().split(";\n")[:-1]
    assert statements
    for statement in statements:
        query = sqlglot.parse_one(statement, dialect="bigquery")
        assert len(list(query.find_all(sqlglot.exp.Placeholder))) == len(re.findall(r"^-- \d", statement, re.MULTILINE))
        assert not list(query.find_all(sqlglot.exp.Anonymous)), "it calls a function that BigQuery lacks"
