"""Times a gateway over a SQL database, beside the same rows fetched in order by the database's own ADBC driver.

DuckDB is always timed. So is PostgreSQL if BENCH_POSTGRESQL_URI is set; the table ticklake_bench is made there, and
dropped. Exits 1 if the numbers of rows differ.
"""

import argparse
import os
import sys
import tempfile
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import ticklake

RUNS = 3
TABLE = """CREATE TABLE ticklake_bench AS SELECT
    TIMESTAMP '2024-01-02' + seq * INTERVAL '200 milliseconds' AS ts, 'S' || seq * 7919 % 500 AS sym,
    100 * random() AS price, seq % 1000 AS volume, seq
    FROM generate_series(CAST(1 AS BIGINT), {rows}) AS numbers(seq)"""
INDEXES = [
    "CREATE INDEX ON ticklake_bench (ts)",
    "CREATE INDEX ON ticklake_bench (sym, ts)",
    "VACUUM ANALYZE ticklake_bench",
]
SETTINGS = """[backends.warehouse]
driver = "{driver}"
uri_env = "BENCH_URI"
tables.trade = {{ name = "ticklake_bench", time = "ts", id = "sym", order = "seq" }}
"""
EVER: dict[str, Any] = {"table": "trade", "startTS": "2024-01-01", "endTS": "2030-01-01"}
# Each workload's request, and the condition that selects the same rows.
WORKLOADS: dict[str, tuple[dict[str, Any], str]] = {
    "all ticks": (EVER, "TRUE"),
    "one symbol": (EVER | {"idList": "S7"}, "sym = 'S7'"),
    "1% by price": (EVER | {"filter": [">", "price", 99]}, "price > 99"),
}


@contextmanager
def cursor(driver: str, uri: str) -> Iterator[Any]:
    connect = import_module(f"adbc_driver_{driver}.dbapi").connect
    with connect(uri, autocommit=True) as connection, connection.cursor() as opened:
        yield opened


def compare(driver: str, uri: str, folder: Path) -> bool:
    """Prints a line for each workload, and says whether the answers agree."""
    os.environ["BENCH_URI"] = uri
    with cursor(driver, uri) as direct:

        def fetch(condition: str) -> int:
            query = f"SELECT ts, sym, price, volume FROM ticklake_bench WHERE {condition} ORDER BY ts, seq"
            return len(direct.execute(query).fetch_arrow_table())

        counts = {name: fetch(condition) for name, (_, condition) in WORKLOADS.items()}
        floors = {name: best(partial(fetch, condition)) for name, (_, condition) in WORKLOADS.items()}
    agree = True
    for name, (request, _) in WORKLOADS.items():
        times = []
        for window in ["until = 2030-01-01", ""]:
            (folder / "ticklake.toml").write_text(SETTINGS.format(driver=driver) + window)
            ask = partial(ticklake.open(folder).query, "getTicks", request)
            agree &= len(ask()) == counts[name]
            times.append(best(ask))
        print(f"{driver:<11}{name:<12}{counts[name]:>12,}{floors[name]:>10.1f}{times[0]:>12.1f}{times[1]:>15.1f}")
    return agree


def best(work: Any) -> float:
    return 1000 * min(timeit.repeat(work, number=1, repeat=RUNS))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    table, agree = TABLE.format(rows=parser.parse_args().rows), True
    print(f"{'':<23}{'rows':>12}{'driver ms':>10}{'with until':>12}{'without until':>15}")
    with tempfile.TemporaryDirectory() as files, tempfile.TemporaryDirectory() as gateway:
        uris = {"duckdb": f"{files}/warehouse.duckdb", "postgresql": os.environ.get("BENCH_POSTGRESQL_URI", "")}
        for driver, uri in filter(all, uris.items()):
            with cursor(driver, uri) as writer:
                for statement in [table, *(INDEXES if driver == "postgresql" else [])]:
                    writer.executescript(statement)
            try:
                agree &= compare(driver, uri, Path(gateway))
            finally:
                if driver == "postgresql":
                    with cursor(driver, uri) as writer:
                        writer.executescript("DROP TABLE ticklake_bench")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
