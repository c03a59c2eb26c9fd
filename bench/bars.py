"""Times bars, in one run: generating them and reading them beside the peers, and getBars beside getStats.

generate       Every default column of the minute and day bars of a table of quotes, computed, written and synced.
hourly, daily  Open, high, low, close, volume and VWAP over a history of trades. Each peer reads a minute table of its
               own, which has just the columns needed.
from-ticks     The daily request as getStats, on the same history.

Exits 1 if answers disagree, if Ticklake misses --each against the best peer, or if getBars misses --ticks.
"""

import argparse
import math
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

import market
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from bar_peers import PEERS, Peer
from engines import Run
from polars import col
from run import Outcome, digest_of, measure, print_times, some_of
from workloads.common import polars_bucket, whole

import ticklake

# The SQL peers break ties in time arbitrarily, so the first and last of ticks are not compared.
CHECKED = {
    "minStats": ["minBid", "maxAsk", "avgBid", "sumBsize", "medAsk", "medAsize"],
    "dayStats": ["minBid", "maxAsk", "sumBid", "sumBsize"],
}
ANALYTICS = ["firstPrice", "maxPrice", "minPrice", "lastPrice", "sumVolume", "VWAP"]
UNITS = {"hourly": ("hour", 60), "daily": ("day", 1440)}
DAYS_AT_ONCE = 5
GENERATIONS = 3

Generation = Callable[[Path], tuple[float, list[pa.Table]]]
"""Generates bars in a new folder, and gives the seconds that took and the minute and day bars as read back."""


def generate_with_peer(peer: Peer, folder: Path) -> tuple[float, list[pa.Table]]:
    folder.mkdir()
    files = [folder / level for level in CHECKED]
    began = time.perf_counter()
    peer.store(*files)
    for path in [*files, folder]:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)
    return time.perf_counter() - began, [peer.load(file) for file in files]


def generate_with_ticklake(original: Path, shape: market.Shape, folder: Path) -> tuple[float, list[pa.Table]]:
    # Current bars are never generated again, so each run has a database of its own, as warm as the peers' tables.
    db = ticklake.open(shutil.copytree(original, folder, copy_function=os.link))
    db.get_stats(
        **whole("quote", shape), analytics=["avgTime", "avgBid", "avgAsk", "avgBsize", "avgAsize"], groupBy="ex"
    )
    began = time.perf_counter()
    db.generate_bars("quote")
    seconds = time.perf_counter() - began
    return seconds, [
        db.get_ticks(**whole(f"fsi_bar_quote_{level}", shape), columns=CHECKED[level]) for level in CHECKED
    ]


def time_generation(shape: market.Shape, peers: list[str], budget: float, home: Path) -> Outcome:
    outcome, file = Outcome(), home / "quote.parquet"
    pq.write_table(market.quotes(shape), file, compression="none")

    def repeat(name: str, generate: Generation) -> None:
        print(f"generating with {name}", file=sys.stderr)
        os.sync()  # What loading wrote is no part of the first run.
        spent = 0.0
        for _ in range(GENERATIONS):
            seconds, tables = generate(home / "bars")
            digests = [digest_of(table, checked) for table, checked in zip(tables, CHECKED.values(), strict=True)]
            outcome.record(name, seconds, digests[0] + digests[1])
            shutil.rmtree(home / "bars")
            if (spent := spent + seconds) >= 4 * budget:
                break

    for name in peers:
        repeat(name, partial(generate_with_peer, PEERS[name](file, home)))
    ticklake.open(home / "quotes").ingest("quote", file, time="time", id="sym")
    repeat("ticklake", partial(generate_with_ticklake, home / "quotes", shape))
    return outcome


def make_history(shape: market.Shape, db: ticklake.Database, minute_file: Path) -> None:
    """Ingests the trades and generates their bars. Polars works out the peers' minute table from the same trades.

    A few days are drawn, and then repeated at other prices: drawing them all would take longer than the benchmark.
    """
    days = math.gcd(shape.days, DAYS_AT_ONCE)
    drawn = pl.DataFrame(market.trades(replace(shape, days=days, trades=shape.trades * days // shape.days)))
    drawn = drawn.select("time", col("sym").cast(pl.Categorical), "price", volume="size")
    price, volume = col("price"), col("volume")
    columns = {"firstPrice": price.first(), "maxPrice": price.max(), "minPrice": price.min(), "lastPrice": price.last()}
    columns |= {"sumVolume": volume.sum(), "turnover": (price * volume).sum()}
    minutes = []
    for day in range(0, shape.days, days):
        trades = drawn.with_columns(col("time") + timedelta(days=day), price + day / 100)
        db.ingest("trade", trades, time="time", id="sym")
        minutes.append(trades.group_by("sym", polars_bucket(1)).agg(**columns))
    pl.concat(minutes).cast({"sym": pl.String}).write_parquet(minute_file, compression="uncompressed")
    db.generate_bars("trade")


def time_reading(shape: market.Shape, peers: list[str], budget: float, home: Path) -> dict[str, Outcome]:
    print("making the history", file=sys.stderr)
    db, file = ticklake.open(home / "history"), home / "minutes.parquet"
    make_history(shape, db, file)
    os.sync()
    outcomes = {workload: Outcome() for workload in [*UNITS, "from-ticks"]}

    def repeat(workload: str, name: str, run: Run) -> None:
        outcomes[workload].record(name, *measure(run, ANALYTICS, budget))

    request = {**whole("trade", shape), "analytics": ANALYTICS}
    for workload, (unit, _) in UNITS.items():
        repeat(workload, "ticklake", partial(db.get_bars, **request, granularityUnit=unit))
    outcomes["from-ticks"].digest = outcomes["daily"].digest
    repeat("from-ticks", "ticklake", partial(db.get_stats, **request, granularityUnit="day"))
    for name in peers:
        print(f"reading with {name}", file=sys.stderr)
        peer = PEERS[name](file, home)
        for workload, (_, minutes) in UNITS.items():
            for run in peer.reads(minutes):
                repeat(workload, name, run)
        del peer  # The next one gets its memory.
    return outcomes


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    options: list[tuple[str, Callable[[str], object], object, str]] = [
        ("quotes", int, market.Shape.quotes, "quotes to generate bars of, over 5 days and 500 symbols"),
        ("trades", int, 100_000_000, "trades in the history"),
        ("days", int, 250, "days of the history"),
        ("symbols", int, 100, "symbols of the history"),
        ("peers", some_of(PEERS), ",".join(PEERS), "the engines to compare with"),
        ("budget", float, 0.5, "seconds spent repeating each query"),
        ("each", float, 2.0, "least speed-up over the best peer"),
        ("ticks", float, 20.0, "least speed-up of daily getBars over getStats"),
    ]
    for name, kind, default, meaning in options:
        parser.add_argument(f"--{name}", type=kind, default=default, help=f"{meaning} (default: %(default)s)")
    return parser.parse_args()


def main() -> int:
    args = arguments()
    history = market.Shape(trades=args.trades, days=args.days, symbols=args.symbols)
    with tempfile.TemporaryDirectory() as folder:
        outcomes = {
            "generate": time_generation(market.Shape(quotes=args.quotes), args.peers, args.budget, Path(folder))
        }
        outcomes |= time_reading(history, args.peers, args.budget, Path(folder))

    print(f"{args.quotes:,} quotes; {args.trades:,} trades of {args.symbols} symbols over {args.days} days")
    print_times(outcomes, [*args.peers, "ticklake"])
    over_ticks = outcomes["from-ticks"].seconds["ticklake"] / outcomes["daily"].seconds["ticklake"]
    print(f"daily getBars over getStats: {over_ticks:.1f}x")
    faults = [f"{workload}: {fault}" for workload, outcome in outcomes.items() for fault in outcome.faults]
    for fault in faults:
        print(fault)
    is_slow = any(outcome.speedup and outcome.speedup < args.each for outcome in outcomes.values())
    return int(bool(faults) or is_slow or over_ticks < args.ticks)


if __name__ == "__main__":
    sys.exit(main())
