"""Times a CSV of trades becoming a sorted, synced table in Ticklake, DuckDB and Polars; then Ticklake on other inputs.

The peers are told the columns' types, and Ticklake infers them. A time is the best of several runs, each into a new
folder, with the input in the page cache.

Exits 1 if the engines' tables differ, or if Ticklake is less than --least times as fast as the faster peer.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import market
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import ticklake

Digest = Callable[[], tuple[int, ...]]
"""Gives a loaded table's number of rows and its sum of sizes."""

ALONE = """
import json, pathlib, re, sys, time, ticklake
began = time.perf_counter()
rows = ticklake.open(sys.argv[1]).ingest("trade", sys.argv[2]).rows
took = time.perf_counter() - began
print(json.dumps([rows, took, int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])]))
"""
"""An ingest in a process of its own, which prints its rows, its seconds and its peak memory in KB."""


def load_duckdb(csv: Path, home: Path) -> Digest:
    db = duckdb.connect(home / "trade.duckdb")
    db.execute("SET preserve_insertion_order = false")
    types = {"time": "TIMESTAMP_NS", "sym": "VARCHAR", "ex": "VARCHAR", "price": "DOUBLE", "size": "BIGINT"}
    db.execute(
        f"CREATE TABLE trade AS FROM read_csv(?, header = true, columns = {types}) ORDER BY sym, time", [str(csv)]
    )
    db.execute("CHECKPOINT")
    return lambda: db.sql("SELECT count(*), sum(size) FROM trade").fetchall()[0]


def load_polars(csv: Path, home: Path) -> Digest:
    coded = pl.Categorical()
    schema = {"time": pl.Datetime("ns"), "sym": coded, "ex": coded, "price": pl.Float64(), "size": pl.Int64()}
    trades = pl.read_csv(csv, schema=schema).sort("sym", "time")
    with (home / "trade.arrow").open("wb") as file:
        trades.write_ipc(file)
        file.flush()
        os.fsync(file.fileno())
    return lambda: pl.read_ipc(home / "trade.arrow").select(pl.len(), pl.col("size").sum()).row(0)


def load_ticklake(csv: Path, home: Path) -> Digest:
    db = ticklake.open(home)
    db.ingest("trade", csv)
    request = {"table": "trade", "startTS": "2000-01-01", "endTS": "2100-01-01", "groupBy": []}
    return lambda: tuple(db.get_stats(**request, agg={"n": "count i", "sum": "sum size"}).to_pylist()[0].values())


def compare(trades: pl.DataFrame, csv: Path, runs: int, least: float) -> bool:
    seconds: dict[str, float] = {}
    agree = True
    for name, load in {"duckdb": load_duckdb, "polars": load_polars, "ticklake": load_ticklake}.items():
        times = []
        for _ in range(runs):
            with tempfile.TemporaryDirectory(dir=csv.parent) as home:
                began = time.perf_counter()
                digest = load(csv, Path(home))
                times.append(time.perf_counter() - began)
                agree &= digest() == (trades.height, trades["size"].sum())
        seconds[name] = min(times)
        print(f"{name:10}{seconds[name]:8.2f} s", flush=True)
    speedup = min(seconds["duckdb"], seconds["polars"]) / seconds["ticklake"]
    print(f"{speedup:.1f}x the faster peer{'' if agree else '; THE TABLES DIFFER'}")
    return agree and speedup >= least


def time_alone(name: str, source: Path, runs: int, memory: str = "") -> None:
    """Prints Ticklake's time and peak memory on a source, and removes it."""
    results = []
    os.sync()
    for _ in range(runs):
        with tempfile.TemporaryDirectory(dir=source.parent) as home:
            command = [sys.executable, "-c", ALONE, home, str(source)]
            results.append(json.loads(subprocess.check_output(command, env=os.environ | {"TICKLAKE_MEMORY": memory})))
    rows, took, peak = min(results)
    size = sum(file.stat().st_size for file in [source, *source.glob("*")])
    print(f"{name:28}{rows:>13,} rows{size / 1e6:8.0f} MB{took:8.2f} s{peak / 1e3:8.0f} MB peak", flush=True)
    shutil.rmtree(source) if source.is_dir() else source.unlink()


def formats(trades: pl.DataFrame, csv: Path, runs: int) -> None:
    for codec in ("gzip", "zstd"):
        with csv.open("rb") as plain, pa.output_stream(csv.with_suffix(".packed"), compression=codec) as packed:
            shutil.copyfileobj(plain, packed)
        time_alone(f"CSV in {codec}", csv.with_suffix(".packed"), runs)
    trades.write_ndjson(csv.with_suffix(".jsonl"))
    time_alone("JSON Lines", csv.with_suffix(".jsonl"), runs)
    pq.write_table(trades.to_arrow(), csv.with_suffix(".parquet"))
    time_alone("Parquet", csv.with_suffix(".parquet"), runs)


def many_files(trades: pl.DataFrame, folder: Path, runs: int) -> None:
    for files, rows in ((500, 200), (5000, 200), (5000, 2000)):
        folder.mkdir()
        for number, part in enumerate(trades.head(files * rows).iter_slices(rows)):
            part.write_csv(folder / f"{number:04}.csv")
        time_alone(f"{files} files of {rows} rows", folder, runs, memory="1GB")


def large_file(csv: Path, gigabytes: float) -> None:
    header, _, rows = csv.read_bytes().partition(b"\n")
    with csv.with_name("large.csv").open("wb") as large:
        large.write(header + b"\n")
        while large.tell() < gigabytes * 1e9:
            large.write(rows)
    time_alone("One large CSV", csv.with_name("large.csv"), runs=1, memory="1GB")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = ["peers", "formats", "files", "large"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="the parts to run (default: all)")
    parser.add_argument("--trades", type=int, default=10_000_000, help="rows of the CSV (default: %(default)s)")
    parser.add_argument("--gigabytes", type=float, default=5, help="size of the large CSV (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="runs of each load (default: %(default)s)")
    parser.add_argument("--least", type=float, default=2, help="least speed-up (default: %(default)s)")
    args = parser.parse_args()

    trades = pl.DataFrame(market.trades(market.Shape(trades=args.trades)))
    with tempfile.TemporaryDirectory() as home:
        csv = Path(home) / "trades.csv"
        trades.write_csv(csv)
        os.sync()
        print(f"{trades.height:,} trades, {csv.stat().st_size / 1e6:.0f} MB of CSV")
        is_met = "peers" not in args.only or compare(trades, csv, args.runs, args.least)
        if "formats" in args.only:
            formats(trades, csv, args.runs)
        if "files" in args.only:
            many_files(trades, Path(home) / "files", args.runs)
        if "large" in args.only:
            large_file(csv, args.gigabytes)
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
