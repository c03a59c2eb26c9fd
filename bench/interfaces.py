"""Times the workloads through each of Ticklake's interfaces, and its CSV and JSON beside those of Polars and DuckDB.

python  the Arrow table from `query`
rest    the same from a server on this machine
ipc     the bytes of a kdb+ message from that server, not decoded
cli     a new process, which writes Arrow to /dev/null
otp     a pandas frame for each symbol

Exits 1 if two interfaces give different numbers of rows.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import market
import polars as pl
import pyarrow as pa
from ipc import ask, bare, message
from run import add_shape, repeat, shape_of, some_of
from serving import serve
from workloads import WORKLOADS, Workload

import ticklake
from ticklake import otp

INTERFACES = ["python", "rest", "ipc", "cli", "otp"]


def in_otp(database: Path, shape: market.Shape) -> dict[str, Callable[[], Any]]:
    """The workloads that OneTick has, as onetick-py programs."""
    trades, quotes = (otp.DataSource(str(database), tick_type=table) for table in ("trade", "quote"))
    sliding: dict[str, Any] = {"running": True, "all_fields": True, "bucket_interval": shape.window}
    last_second = {"v": otp.agg.sum("bsize"), "h": otp.agg.max("ask")}
    sources = {
        "sliding-window": trades.agg({"v": otp.agg.sum("size"), "h": otp.agg.max("price")}, **sliding),
        "window-join": otp.join_with_aggregated_window(quotes, trades[["price"]], last_second, bucket_interval=1),
        "asof-join": otp.join_by_time([trades, quotes[["bid", "ask"]]], policy="each_for_leader_with_latest"),
    }
    symbols = [market.symbol(rank) for rank in range(shape.symbols)]
    run = partial(otp.run, symbols=symbols, start=shape.start, end=shape.end, timezone="UTC")
    return {name: partial(run, source) for name, source in sources.items()}


def by_command(command: Path, database: Path, workload: Workload, form: str) -> None:
    query = [str(command), "query", str(database), workload.api, json.dumps(workload.request), "--format", form]
    subprocess.run(query, check=True, stdout=subprocess.DEVNULL)


def over_ipc(connection: socket.socket, workload: Workload) -> Callable[[], int]:
    return partial(ask, connection, message("sync", [workload.api, workload.request]))


def queries(args: argparse.Namespace, db: ticklake.Database, shape: market.Shape) -> Iterator[tuple[str, bool]]:
    """A line of times for each workload, and whether the interfaces agree on it."""
    programs = in_otp(db.path, shape)
    with serve(db.path) as server, bare(server) as connection:
        remote = ticklake.connect(server.url)
        for name in args.only:
            workload = WORKLOADS[name](shape)
            runs: dict[str, Callable[[], Any] | None] = {
                "python": partial(db.query, workload.api, workload.request),
                "rest": partial(remote.query, workload.api, workload.request),
                "ipc": over_ipc(connection, workload),
                "cli": partial(by_command, args.command, db.path, workload, "arrow"),
                "otp": programs.get(name),
            }
            rows = {db.query(workload.api, workload.request).num_rows}
            if "rest" in args.through:
                rows.add(sum(batch.num_rows for batch in remote.stream(workload.api, workload.request)))
            if "otp" in args.through and name in programs:
                rows.add(sum(map(len, programs[name]().values())))
            chosen = [runs[interface] for interface in args.through]
            cells = [f"{repeat(run, args.budget)[0] * 1e3:.2f}" if run else "-" for run in chosen]
            yield f"{name:18}{max(rows):>10}" + "".join(f"{cell:>10}" for cell in cells), len(rows) == 1


def texts(args: argparse.Namespace, db: ticklake.Database, shape: market.Shape) -> Iterator[str]:
    """The time to write every trade as text. The peers start from rows that are already in order."""
    workload = WORKLOADS["every-tick"](shape)
    ticks = db.query(workload.api, workload.request)
    frame = pl.DataFrame(ticks.set_column(0, "time", ticks["time"].cast(pa.timestamp("ns")))).rechunk()
    peer = duckdb.connect()
    peer.from_arrow(frame.to_arrow()).create("trade")
    writers: dict[str, Callable[[str], None]] = {"csv": frame.write_csv, "json": frame.write_ndjson}
    for form, by_polars in writers.items():
        runs: dict[str, Callable[[], object]] = {
            "polars": partial(by_polars, os.devnull),
            "duckdb": partial(peer.execute, f"COPY trade TO '{os.devnull}' (FORMAT {form}, USE_TMP_FILE false)"),
            "cli": partial(by_command, args.command, db.path, workload, form),
        }
        yield f"{form}: " + ", ".join(f"{name} {repeat(run, args.budget)[0] * 1e3:.1f}" for name, run in runs.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_shape(parser)
    parser.add_argument("--only", type=some_of(WORKLOADS), default=list(WORKLOADS), help="the workloads to time")
    parser.add_argument("--through", type=some_of(INTERFACES), default=INTERFACES, help="the interfaces to time")
    parser.add_argument("--no-text", action="store_true", help="leave out CSV and JSON")
    parser.add_argument("--budget", type=float, default=0.3, help="seconds spent repeating each query")
    binary = Path(__file__).parents[1] / "target/release/ticklake"
    parser.add_argument("--command", type=Path, default=binary, help="the binary to time")
    args = parser.parse_args()

    shape, all_agree = shape_of(args), True
    with tempfile.TemporaryDirectory() as folder:
        db = ticklake.open(folder)
        for table, draw in {"trade": market.trades, "quote": market.quotes}.items():
            db.ingest(table, draw(shape), time="time", id="sym")
        print(f"{shape}\n{'milliseconds':18}{'rows out':>10}" + "".join(f"{name:>10}" for name in args.through))
        for line, agree in queries(args, db, shape):
            print(line + ("" if agree else "  DISAGREE"), flush=True)
            all_agree &= agree
        if not args.no_text:
            print(*texts(args, db, shape), sep="\n")
    return int(not all_agree)


if __name__ == "__main__":
    sys.exit(main())
