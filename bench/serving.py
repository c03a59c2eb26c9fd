"""A server to measure, and the clients that load it. They share the machine's cores with it."""

import contextlib
import http.client
import itertools
import json
import multiprocessing
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import market
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

ARROW = "application/vnd.apache.arrow.stream"
BATCH_ROWS = 10_000
WRK_SCRIPT = """
local requests, sent = {}, 0
function init(args)
  for body in io.lines(args[1]) do requests[#requests + 1] = wrk.format("POST", nil, nil, body) end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests * 1e6 / summary.duration, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


@dataclass(frozen=True)
class Server:
    url: str
    q_port: int
    pid: int

    def memory(self) -> tuple[float, float]:
        """Megabytes that it holds: its own, and pages of mapped files, which the kernel takes back at need."""
        status = dict(line.split(":", 1) for line in Path(f"/proc/{self.pid}/status").read_text().splitlines())
        return int(status["RssAnon"].split()[0]) / 1024, int(status["RssFile"].split()[0]) / 1024

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / 100


@contextlib.contextmanager
def serve(database: Path) -> Iterator[Server]:
    """The real command with its default settings, which log every call."""
    command = [sys.executable, "-m", "ticklake", "serve", str(database), "--http", "0", "--q", "0"]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process:
        try:
            assert process.stdout
            url, q = (process.stdout.readline().decode().split()[-1] for _ in range(2))
            yield Server(url, int(q.rpartition(":")[2]), process.pid)
        finally:
            process.terminate()


@dataclass(frozen=True)
class Load:
    per_second: float
    p50_ms: float
    p99_ms: float
    errors: float

    def __str__(self) -> str:
        latency = f"p50 {self.p50_ms:.2f} ms, p99 {self.p99_ms:.2f} ms"
        return f"{self.per_second:,.0f} a second, {latency}, {self.errors:.0f} errors"


def get_stats(
    server: Server, requests: Sequence[dict[str, Any]], connections: int, seconds: int, pause_ms: int = 0
) -> Load:
    """Has wrk send the requests in rotation. Each connection sends its next when it has an answer, and has paused."""
    with tempfile.TemporaryDirectory() as folder:
        script, bodies = Path(folder, "load.lua"), Path(folder, "bodies")
        script.write_text(WRK_SCRIPT + (f"function delay() return {pause_ms} end" if pause_ms else ""))
        bodies.write_text("\n".join(map(json.dumps, requests)))
        url = f"{server.url}/servicegateway/fsi/getStats"
        command = [
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "--timeout=60s",
            f"-s{script}",
            url,
            "--",
            str(bodies),
        ]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return Load(*map(float, printed.splitlines()[-1].split()))


def feed(server: Server, table: str, shape: market.Shape, seconds: float, pause: float = 0) -> int:
    """Appends batches of trades, each later than the last, one at a time. Returns how many rows were acknowledged."""
    drawn = market.trades(market.Shape(trades=BATCH_ROWS, symbols=shape.symbols, days=1))
    drawn = drawn.set_column(1, "sym", drawn["sym"].dictionary_encode())
    drawn = drawn.set_column(2, "ex", drawn["ex"].dictionary_encode())
    began, first = time.monotonic(), np.datetime64(shape.end, "ns")
    with contextlib.closing(http.client.HTTPConnection(urlsplit(server.url).netloc)) as connection:
        for sent in itertools.count():
            if (elapsed := time.monotonic() - began) >= seconds:
                break
            times = pa.array(first + int(elapsed * 1e9) + np.arange(BATCH_ROWS) * 10)
            batch = drawn.set_column(0, "time", times).set_column(3, "price", pc.add(drawn["price"], sent % 100))
            with pa.ipc.new_stream(body := pa.BufferOutputStream(), batch.schema) as writer:
                writer.write(batch)
            connection.request("POST", f"/tables/{table}/rows", memoryview(body.getvalue()), {"Content-Type": ARROW})
            reply = connection.getresponse()
            text = reply.read()
            assert reply.status == 200, text
            time.sleep(pause)
    return sent * BATCH_ROWS


def receive(connection: socket.socket, size: int) -> pa.Buffer:
    """Reads into memory from Arrow's allocator, as a client of the server does."""
    buffer = pa.allocate_buffer(size)
    rest = memoryview(buffer).cast("B")
    while rest:
        count = connection.recv_into(rest)
        assert count, "the connection closed"
        rest = rest[count:]
    return buffer


def _send_when_asked(port: int, size: int) -> None:
    payload = b"x" * size
    with socket.create_connection(("127.0.0.1", port)) as connection:
        while connection.recv(1):
            connection.sendall(payload)


def loopback_copy(size: int, runs: int) -> float:
    """The least time in which another process sends this many bytes, and does nothing else."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        sender = multiprocessing.get_context("spawn").Process(
            target=_send_when_asked, args=(listener.getsockname()[1], size)
        )
        sender.start()
        with listener.accept()[0] as connection:
            times = []
            for _ in range(runs):
                began = time.perf_counter()
                connection.sendall(b"?")
                receive(connection, size)
                times.append(time.perf_counter() - began)
        sender.join()
    return min(times)
