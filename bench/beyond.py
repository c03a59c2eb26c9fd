"""Times work that is divided: by a gateway among two servers, and by Ray among two nodes. All share the same cores.

gateway  Requests across the boundary between two servers, beside one database: the time, and the bytes that the servers
         send. Then the bytes with a quarter of the ticks, and with a fifth of the buckets.
ray      Jobs of about --seconds in one process, and the same on a cluster with as many processors. Then, with no
         target, short jobs whose results are large.

Exits 1 if an answer differs or a target is missed.
"""

import argparse
import contextlib
import os
import socket
import socketserver
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import market
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from local_ray import local_ray
from run import some_of
from serving import serve

import ticklake

RUNS = 5
MOST_BYTES_GROWTH, MOST_RAY_OVERHEAD = 1.1, 0.25
OHLC = ["firstPrice", "maxPrice", "minPrice", "lastPrice", "sumSize"]

Asked = tuple[str, dict[str, Any]]
"""An API and a request."""
Line = tuple[str, bool]
"""Figures, and whether they meet their target."""


def whole_range(shape: market.Shape) -> dict[str, Any]:
    return {"table": "trade", "startTS": shape.start, "endTS": shape.end}


def is_same(one: pa.Table, other: pa.Table) -> bool:
    def agree(a: pa.ChunkedArray, b: pa.ChunkedArray) -> bool:
        if pa.types.is_floating(a.type):
            return bool(np.allclose(a.to_numpy(), b.to_numpy(), rtol=1e-9, equal_nan=True))
        return bool(a.cast(pa.string()).equals(b.cast(pa.string())) if pa.types.is_dictionary(a.type) else a.equals(b))

    return one.shape == other.shape and all(map(agree, one.columns, other.columns))


def timed(work: Callable[[], Any], runs: int) -> tuple[float, Any]:
    """The least seconds that a run takes, and the last one's result."""
    seconds = []
    for _ in range(runs):
        start, result = time.perf_counter(), None
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


class Meter(socketserver.ThreadingTCPServer):
    """A relay on loopback, which counts what a server sends."""

    daemon_threads, block_on_close = True, False

    def __init__(self, url: str) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.url, self.port = f"http://127.0.0.1:{self.server_address[1]}", int(url.rpartition(":")[2])
        self.sent: list[int] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        def copy(source: socket.socket, sink: socket.socket, sizes: list[int]) -> None:
            with contextlib.suppress(OSError):
                while chunk := source.recv(1 << 20):
                    sizes.append(len(chunk))
                    sink.sendall(chunk)

        # A gateway lets go of its snapshots in the background, perhaps once the server has stopped.
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)) as server:
            threading.Thread(target=copy, args=[request, server, []], daemon=True).start()
            copy(server, request, self.sent)


def gateway_of(path: Path, urls: list[str]) -> ticklake.Database:
    path.mkdir()
    (path / "ticklake.toml").write_text("".join(f"[backends.at{n}]\nurl = '{url}'\n" for n, url in enumerate(urls)))
    return ticklake.open(path)


@contextlib.contextmanager
def divided(shape: market.Shape) -> Iterator[tuple[ticklake.Database, ticklake.Database, Callable[[Asked], int]]]:
    """One database; a gateway over two servers, of which the second has the last two days; and what those send."""
    with tempfile.TemporaryDirectory() as home, contextlib.ExitStack() as stack:
        whole, hdb, rdb = (ticklake.open(Path(home, name)) for name in ["whole", "hdb", "rdb"])
        for name, ticks in [("trade", market.trades(shape)), ("quote", market.quotes(shape))]:
            is_early = pc.less(ticks["time"], shape.end - timedelta(days=2))
            for db, rows in [(whole, ticks), (hdb, ticks.filter(is_early)), (rdb, ticks.filter(pc.invert(is_early)))]:
                db.ingest(name, rows, time="time", id="sym")
        urls = [stack.enter_context(serve(db.path)).url for db in (hdb, rdb)]
        meters = [Meter(url) for url in urls]
        metered = gateway_of(Path(home, "metered"), [meter.url for meter in meters])

        def bytes_for(asked: Asked) -> int:
            before = sum(sum(meter.sent) for meter in meters)
            metered.query(*asked)
            return sum(sum(meter.sent) for meter in meters) - before

        yield whole, gateway_of(Path(home, "gateway"), urls), bytes_for


def bucketed(shape: market.Shape, minutes: int) -> dict[str, Asked]:
    """Requests whose buckets the busiest symbols fill, however few the ticks."""
    busiest = whole_range(shape) | {"idList": [market.symbol(rank) for rank in range(min(shape.symbols, 20))]}
    buckets = busiest | {"granularity": minutes, "granularityUnit": "minute"}
    return {
        "bars": ("getStats", buckets | {"analytics": OHLC}),
        "medians": ("getStats", buckets | {"analytics": "medPrice"}),
        "moving average": ("getStats", buckets | {"analytics": "avgPrice", "movingWindowSize": 12 * minutes}),
        "aggregate": ("aggregate", busiest | {"bucketInterval": 60 * minutes, "agg": {"high": "max price"}}),
    }


def gateway(args: argparse.Namespace, shape: market.Shape) -> Iterator[Line]:
    with divided(replace(shape, trades=shape.trades // 4, quotes=shape.symbols)) as (_, _, bytes_for):
        of_fewer_ticks = {name: bytes_for(asked) for name, asked in bucketed(shape, 1).items()}
    span, one_day = whole_range(shape), {"endTS": shape.start + timedelta(days=1), "idList": market.symbol(100)}
    others = {
        "one symbol and day": ("getStats", span | one_day | {"analytics": OHLC}),
        "summary": ("getStats", span | {"analytics": OHLC}),
        "ticks": ("getTicks", span),
        "whole medians": ("getStats", span | {"analytics": "medPrice"}),
        "as-of join": ("joinByTime", span | {"join": [{"table": "quote", "columns": ["bid", "ask"]}]}),
    }
    with divided(shape) as (whole, db, bytes_for):
        for name, asked in (bucketed(shape, 1) | others).items():
            (alone, want), (through, got) = (timed(partial(each.query, *asked), RUNS) for each in (whole, db))
            moved, is_met = bytes_for(asked), is_same(got, want)
            line = f"{name:19}{alone * 1e3:8.2f} ms alone,{through * 1e3:8.2f} ms through it,{moved / 1e6:9.3f} MB"
            if name in of_fewer_ticks:
                by_ticks, by_buckets = moved / of_fewer_ticks[name], moved / bytes_for(bucketed(shape, 5)[name])
                line += f"; 4x the ticks moves {by_ticks:.2f}x, 5x the buckets {by_buckets:.2f}x"
                is_met &= by_ticks <= MOST_BYTES_GROWTH
            yield line, is_met


def ray(args: argparse.Namespace, shape: market.Shape) -> Iterator[Line]:
    span = whole_range(shape)

    def medians(count: int) -> Asked:
        agg = {f"m{n}": f"med abs price-{n}*size" for n in range(count)}
        return "getStats", span | {"granularity": 30, "granularityUnit": "minute", "agg": agg}

    def correlations(count: int) -> Asked:
        return "getStats", span | {"agg": {f"c{n}": f"(log price+{n}) cor log size+{n}" for n in range(count)}}

    def volatilities(count: int) -> Asked:
        agg = {f"v{n}": f"dev log price%{n + 1} xprev price" for n in range(count)}
        return "aggregate", span | {"bucketInterval": 3600, "agg": agg}

    cores = int(os.environ.get("TICKLAKE_THREADS") or len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory() as home, local_ray(nodes=2, cpus=max(1, cores // 2), store_bytes=2 << 30):
        db = ticklake.open(home)
        db.ingest("trade", market.trades(shape), time="time", id="sym")
        small, _ = timed(lambda: db.get_stats(**span, analytics=OHLC, idList=market.symbol(100), cluster="ray"), RUNS)
        yield f"{'one symbol':19}{small * 1e3:6.1f} ms on Ray", True
        for job in [medians, correlations, volatilities]:
            asked = job(round(8 * args.seconds / timed(partial(db.query, *job(8)), 1)[0]))
            alone, want = timed(partial(db.query, *asked), 1)
            on_ray, got = timed(partial(db.query, *asked, cluster="ray"), 1)
            line = f"{job.__name__:19}{alone:6.1f} s alone,{on_ray:6.1f} s on Ray: {on_ray / alone - 1:+.0%}"
            yield line, is_same(got, want) and on_ray <= alone * (1 + MOST_RAY_OVERHEAD)

        windows = span | {"running": True, "allFields": True, "bucketInterval": 60, "agg": {"middle": "med price"}}

        def streamed(cluster: Any) -> int:
            return sum(batch.num_rows for batch in db.stream("aggregate", windows, cluster=cluster))

        def exported(cluster: Any) -> int:
            with tempfile.TemporaryDirectory() as folder:
                files = db.export("aggregate", windows, Path(folder, "out"), cluster=cluster)
                return sum(pq.read_metadata(file).num_rows for file in files)

        for large in [streamed, exported]:
            (alone, rows), (on_ray, ray_rows) = (timed(partial(large, cluster), 2) for cluster in [None, "ray"])
            yield f"{large.__name__:19}{alone:6.1f} s alone,{on_ray:6.1f} s on Ray: {rows:,} rows", rows == ray_rows


PARTS = {"gateway": gateway, "ray": ray}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", type=some_of(PARTS), default=",".join(PARTS), help="the parts to run")
    parser.add_argument(
        "--trades", type=int, default=market.Shape.trades, help="trades, and as many quotes, over 5 days"
    )
    parser.add_argument("--seconds", type=float, default=10, help="about how long a job for Ray takes in one process")
    args = parser.parse_args()
    shape, has_missed = market.Shape(trades=args.trades, quotes=args.trades), False
    print(f"{shape.trades:,} trades and quotes of {shape.symbols} symbols over {shape.days} days")
    for name in args.only:
        for line, is_met in PARTS[name](args, shape):
            print(f"{name:8}{line}{'' if is_met else '  MISSED'}", flush=True)
            has_missed |= not is_met
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
