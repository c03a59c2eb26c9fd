"""Times `ticklake serve`, with the load on the same cores. It needs wrk, and Linux.

small   getStats of one symbol and day over REST, for every symbol and day in turn: a summary, and five-minute bars.
large   getTicks as an Arrow stream, beside a plain copy of as many bytes over loopback and the query in this process.
append  Batches of 10,000 trades, each durable before its feed sends the next, while getStats reads them.
soak    All of those at once and paced, for --soak seconds, with the server's memory over time. Not run unless named.

Exits 1 if a request fails, an answer is wrong, or a target is missed.
"""

import argparse
import contextlib
import random
import shutil
import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import market
from run import some_of
from serving import Server, feed, get_stats, loopback_copy, serve
from workloads.common import whole

import ticklake

ANALYTICS = ["firstPrice", "maxPrice", "minPrice", "lastPrice", "sumSize"]
RUNS, FEEDS, SAMPLES = 7, 2, 20
LEAST_QUERIES, MOST_P99_MS, MOST_OVER_COPY, LEAST_ROWS, MOST_GROWTH = 5000, 10, 2, 1_000_000, 1.2


@dataclass(frozen=True)
class Bench:
    args: argparse.Namespace
    shape: market.Shape
    db: ticklake.Database
    server: Server

    def one_symbol(self, days: range, **more: Any) -> list[dict[str, Any]]:
        """A request for each symbol on each of the days, shuffled."""
        dates = [[str(self.shape.start + timedelta(days=day + end))[:10] for end in (0, 1)] for day in days]
        requests = [
            {"table": "trade", "idList": market.symbol(rank), "startTS": start, "endTS": end, "analytics": ANALYTICS}
            | more
            for rank in range(self.shape.symbols)
            for start, end in dates
        ]
        random.Random(self.shape.seed).shuffle(requests)
        return requests

    def count_today(self) -> int:
        today = {"startTS": self.shape.end, "endTS": self.shape.end + timedelta(days=1)}
        return sum(self.db.get_stats(table="trade", **today, groupBy=[], agg={"n": "count price"})["n"].to_pylist())


Part = Callable[[Bench], Iterator[tuple[str, bool]]]
"""Gives lines of figures, each with whether it meets its target."""


def small(bench: Bench) -> Iterator[tuple[str, bool]]:
    remote = ticklake.connect(bench.server.url)
    buckets: dict[str, dict[str, Any]] = {"summary": {}, "bars": {"granularity": 5, "granularityUnit": "minute"}}
    for name, bucket in buckets.items():
        requests = bench.one_symbol(range(bench.shape.days), **bucket)
        is_right = all(remote.get_stats(**request) == bench.db.get_stats(**request) for request in requests[:100])
        load = get_stats(bench.server, requests, bench.args.connections, bench.args.seconds)
        is_fast = load.per_second >= LEAST_QUERIES and load.p99_ms < MOST_P99_MS
        yield f"{name}: {load}", is_right and is_fast and not load.errors


def large(bench: Bench) -> Iterator[tuple[str, bool]]:
    remote = ticklake.connect(bench.server.url)
    for name, ids in {"one symbol": [market.symbol(0)], "all symbols": []}.items():
        request = whole("trade", bench.shape) | {"idList": ids}
        answer = bench.db.get_ticks(**request)
        is_right, size = remote.get_ticks(**request) == answer, answer.nbytes
        del answer
        near, far = (
            min(timeit.repeat(partial(db.get_ticks, **request), number=1, repeat=RUNS)) for db in (bench.db, remote)
        )
        copy = loopback_copy(size, RUNS)
        times = f"in process {near * 1e3:.0f} ms, copy {copy * 1e3:.0f} ms, Arrow {far * 1e3:.0f} ms"
        ratio = far / (near + copy)
        yield f"{name}, {size / 1e6:.0f} MB: {times}, {ratio:.2f}x", is_right and ratio <= MOST_OVER_COPY


def append(bench: Bench) -> Iterator[tuple[str, bool]]:
    today, seconds = bench.one_symbol(range(bench.shape.days, bench.shape.days + 1)), bench.args.seconds
    before = bench.count_today()
    with ThreadPoolExecutor() as pool:
        queries, began = pool.submit(get_stats, bench.server, today, 2, seconds), time.perf_counter()
        rows = sum(pool.map(lambda _: feed(bench.server, "trade", bench.shape, seconds), range(FEEDS)))
        rate = rows / (time.perf_counter() - began)
    is_whole = bench.count_today() - before == rows
    yield f"{rate:,.0f} rows a second from {FEEDS} feeds", is_whole and rate >= LEAST_ROWS
    yield f"getStats of those rows meanwhile: {queries.result()}", not queries.result().errors


def soak(bench: Bench) -> Iterator[tuple[str, bool]]:
    server, shape, seconds = bench.server, bench.shape, bench.args.soak
    remote, end = ticklake.connect(server.url), time.monotonic() + seconds

    def read_large() -> None:
        """Whole answers, abandoned ones and refused ones, each on a connection of its own."""
        while time.monotonic() < end:
            remote.get_ticks(**whole("trade", shape), idList=market.symbol(random.randrange(5, 20)))
            remote.stream("getTicks", whole("trade", shape)).read_next_batch()
            with contextlib.suppress(ticklake.RequestError):
                ticklake.connect(server.url).get_ticks(table="none")
            time.sleep(2)

    held, worked = [], server.cpu_seconds()
    with ThreadPoolExecutor() as pool:
        queries = pool.submit(get_stats, server, bench.one_symbol(range(shape.days + 1)), 4, seconds, pause_ms=30)
        rows, reads = pool.submit(feed, server, "trade", shape, seconds, pause=0.25), pool.submit(read_large)
        for sample in range(1, SAMPLES + 1):
            own, mapped = zip(*(_after(seconds / SAMPLES / 20, server.memory) for _ in range(20)), strict=True)
            held.append(max(own))
            until = seconds * sample / SAMPLES
            yield f"to {until:4.0f} s: {min(own):4.0f} to {max(own):4.0f} MB, and {mapped[-1]:.0f} MB mapped", True
    reads.result()
    yield f"{rows.result():,} rows appended; getStats {queries.result()}", not queries.result().errors
    # The first quarter fills the query log and the allocator's pools.
    early, late = statistics.mean(held[SAMPLES // 4 : SAMPLES // 2]), statistics.mean(held[-SAMPLES // 4 :])
    cores = (server.cpu_seconds() - worked) / seconds
    yield (
        f"last quarter's memory over the second's: {late / early:.2f}x, on {cores:.2f} cores",
        late <= early * MOST_GROWTH,
    )


def _after(seconds: float, measure: Callable[[], tuple[float, float]]) -> tuple[float, float]:
    time.sleep(seconds)
    return measure()


PARTS: dict[str, Part] = {part.__name__: part for part in [small, large, append, soak]}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    options: list[tuple[str, Callable[[str], object], object, str]] = [
        ("only", some_of(PARTS), "small,large,append", "the parts to run"),
        ("trades", int, market.Shape.trades, "trades in the database, over 5 days"),
        ("symbols", int, market.Shape.symbols, "distinct symbols"),
        ("connections", int, 16, "connections that send small requests"),
        ("seconds", int, 10, "how long each load runs"),
        ("soak", int, 600, "how long the soak runs, in seconds"),
    ]
    for name, kind, default, meaning in options:
        parser.add_argument(f"--{name}", type=kind, default=default, help=f"{meaning} (default: %(default)s)")
    if not shutil.which("wrk"):
        parser.error("wrk is not installed; on Debian, apt-get install wrk")
    return parser.parse_args()


def main() -> int:
    args = arguments()
    shape, has_missed = market.Shape(trades=args.trades, symbols=args.symbols), False
    print(f"{shape.trades:,} trades of {shape.symbols} symbols over {shape.days} days")
    with tempfile.TemporaryDirectory() as folder:
        db = ticklake.open(folder)
        db.ingest("trade", market.trades(shape), time="time", id="sym")
        for name in args.only:
            with serve(db.path) as server:
                for line, is_met in PARTS[name](Bench(args, shape, db, server)):
                    print(f"{name:7}{line}{'' if is_met else '  MISSED'}", flush=True)
                    has_missed |= not is_met
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
