"""Times `ticklake serve` over kdb+ IPC, with the client on the same cores.

large  getTicks to its last byte, beside a plain copy of as many bytes over loopback and the query in this process.
small  getStats of one symbol and day, for every symbol and day in turn, each call waiting for the last.
feed   .u.upd in messages of several sizes, until all their rows are durable.

A bare socket times the server, and kola shows what a real client adds.

Exits 1 if an answer is wrong or a target is missed.
"""

import argparse
import contextlib
import socket
import statistics
import struct
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from datetime import UTC, timedelta
from functools import partial
from itertools import pairwise
from typing import Any, Literal

import kola
import market
import polars as pl
from serving import Server, loopback_copy, receive, serve
from workloads.common import whole

import ticklake

RUNS, MOST_OVER_COPY, MOST_P99_MS, LEAST_ROWS = 7, 2, 10, 1_000_000
Mode = Literal["sync", "async"]
Lines = Iterator[tuple[str, bool]]
"""Lines of figures, each with whether it meets its target."""


def message(mode: Mode, call: object) -> bytes:
    return bytes(kola.serialize_as_ipc_bytes6(mode, False, call))


@contextlib.contextmanager
def bare(server: Server) -> Iterator[socket.socket]:
    with socket.create_connection(("127.0.0.1", server.q_port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        connection.sendall(b"\x03\0")
        connection.recv(1)
        yield connection


def ask(connection: socket.socket, call: bytes) -> int:
    """Reads the response without decoding it, and returns its size."""
    connection.sendall(call)
    size: int = struct.unpack_from("<I", connection.recv(8, socket.MSG_WAITALL), 4)[0]
    body = receive(connection, size - 8)
    assert body[0] != 128, body.to_pybytes()
    return size


def best(work: Callable[[], object], runs: int = RUNS) -> float:
    return min(timeit.repeat(work, number=1, repeat=runs))


def large(server: Server, db: ticklake.Database, shape: market.Shape) -> Lines:
    client = kola.Q("127.0.0.1", server.q_port)
    for name, ids in {"one symbol": [market.symbol(0)], "all symbols": []}.items():
        request = whole("trade", shape) | {"idList": ids}
        digest = [pl.len(), pl.col("size").sum(), pl.col("sym").cast(pl.String).last()]
        want = pl.DataFrame(db.get_ticks(**request)).select(digest)
        is_right = client.sync("getTicks", request)[1].select(digest).equals(want)
        with bare(server) as connection:
            call = partial(ask, connection, message("sync", ["getTicks", request]))
            size, far = call(), best(call)
        near, copy = best(partial(db.get_ticks, **request)), loopback_copy(size, RUNS)
        decoded, ratio = best(partial(client.sync, "getTicks", request), runs=2), far / (near + copy)
        times = f"in process {near * 1e3:.0f} ms, copy {copy * 1e3:.0f} ms, IPC {far * 1e3:.0f} ms, {ratio:.2f}x"
        yield f"{name}, {size / 1e6:.0f} MB: {times}; kola {decoded * 1e3:.0f} ms", is_right and ratio <= MOST_OVER_COPY


def small(server: Server, db: ticklake.Database, shape: market.Shape) -> Lines:
    days = [(shape.start + timedelta(days=day)).date() for day in range(shape.days + 1)]
    analytics = ["firstPrice", "maxPrice", "minPrice", "lastPrice", "sumSize"]
    requests: list[dict[str, Any]] = [
        {"table": "trade", "idList": market.symbol(rank), "startTS": start, "endTS": end, "analytics": analytics}
        for rank in range(shape.symbols)
        for start, end in pairwise(days)
    ]
    client = kola.Q("127.0.0.1", server.q_port)
    is_right = all(
        client.sync("getStats", request)[1].rows() == pl.DataFrame(db.get_stats(**request)).rows()
        for request in requests
    )
    with bare(server) as connection:
        clients: dict[str, list[Callable[[], object]]] = {
            "bare socket": [partial(ask, connection, message("sync", ["getStats", each])) for each in requests],
            "kola": [partial(client.sync, "getStats", each) for each in requests],
        }
        for name, calls in clients.items():
            times = [best(call, runs=1) * 1e3 for call in calls * 2]
            p50, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
            yield f"{name}: p50 {p50:.3f} ms, p99 {p99:.3f} ms", is_right and p99 < MOST_P99_MS


def feed(server: Server, db: ticklake.Database, shape: market.Shape) -> Lines:
    loads: list[tuple[Mode, int, int]] = [
        ("async", 1, 500_000),
        ("async", 100, 5_000_000),
        ("async", 10_000, 5_000_000),
        ("sync", 10_000, 2_000_000),
        ("sync", 1, 1000),
    ]
    drawn = pl.DataFrame(market.trades(market.Shape(trades=5_000_000, symbols=shape.symbols, days=1)))
    drawn = drawn.with_columns(pl.col(pl.String).cast(pl.Categorical))
    for mode, each, rows in loads:
        table, trades = f"{mode}{each}", drawn.head(rows)
        if each == 1:
            data: list[Any] = [[at.replace(tzinfo=UTC), *rest] for at, *rest in trades.rows()]
        else:
            data = [part.get_columns() for part in trades.iter_slices(each)]
        updates = [message(mode, [".u.upd", table, rows]) for rows in data]
        # Async messages are sent as fast as the server takes them, and an empty sync message waits for them all.
        calls = updates if mode == "sync" else [b"".join([*updates, message("sync", b"")])]
        with bare(server) as connection:
            ask(connection, message("sync", [".u.upd", table, trades.clear()]))
            began = time.perf_counter()
            for call in calls:
                ask(connection, call)
            rate = rows / (time.perf_counter() - began)
        stored = db.get_stats(**whole(table, shape), groupBy=[], analytics="sumSize")["sumSize"].to_pylist()
        is_met = stored == [trades["size"].sum()] and (each == 1 or rate >= LEAST_ROWS)
        yield f"{mode}, {each:,} in a message: {rate:,.0f} rows a second", is_met


def main() -> int:
    parts = {part.__name__: part for part in [large, small, feed]}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="the parts to run (default: all)")
    parser.add_argument("--trades", type=int, default=market.Shape.trades, help="trades (default: %(default)s)")
    parser.add_argument("--symbols", type=int, default=market.Shape.symbols, help="symbols (default: %(default)s)")
    args = parser.parse_args()

    shape, has_missed = market.Shape(trades=args.trades, symbols=args.symbols), False
    print(f"{shape.trades:,} trades of {shape.symbols} symbols over {shape.days} days")
    with tempfile.TemporaryDirectory() as folder:
        db = ticklake.open(folder)
        db.ingest("trade", market.trades(shape), time="time", id="sym")
        with serve(db.path) as server:
            for name in args.only:
                for line, is_met in parts[name](server, db, shape):
                    print(f"{name:7}{line}{'' if is_met else '  MISSED'}", flush=True)
                    has_missed |= not is_met
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
