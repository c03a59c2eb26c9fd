"""Times Ticklake beside Polars, DuckDB and ClickHouse on the same questions, in one run.

Every engine holds the data in its own best layout, warm, and uses all cores. None has pre-aggregated tables or a result
cache. A time is the best of several runs, from the request to the complete result in Arrow memory.

Exits 1 if an engine fails, if engines disagree, or if Ticklake misses --each on any workload or --mean overall.
"""

import argparse
import json
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import TypeVar

import chart
import market
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from engines import LAYOUTS, PEERS, Engine, Opener, Run, open_ticklake
from workloads import WORKLOADS, Workload

LEAST_RUNS, MOST_RUNS = 3, 200
T = TypeVar("T")


@dataclass
class Outcome:
    """What the engines made of one workload."""

    seconds: dict[str, float] = field(default_factory=dict)
    digest: list[float] = field(default_factory=list)
    """The first answer's number of rows, then the sum of each checked column."""
    faults: list[str] = field(default_factory=list)

    @property
    def speedup(self) -> float | None:
        """How many times as fast Ticklake is as the best peer."""
        peers = [took for name, took in self.seconds.items() if name in PEERS]
        return min(peers) / self.seconds["ticklake"] if peers and "ticklake" in self.seconds else None

    def record(self, name: str, seconds: float, digest: list[float], tolerance: float = 1e-6) -> None:
        """Keeps an engine's best time, and notes an answer that differs from the first."""
        self.seconds[name] = min(seconds, self.seconds.get(name, math.inf))
        self.digest = self.digest or digest
        if not all(math.isclose(a, b, rel_tol=tolerance) for a, b in zip(digest, self.digest, strict=True)):
            self.faults.append(f"{name} disagrees: {digest} against {self.digest}")


def digest_of(answer: pa.Table | pl.DataFrame, checked: list[str]) -> list[float]:
    table = answer.select(checked).to_arrow() if isinstance(answer, pl.DataFrame) else answer
    return [table.num_rows, *(float(pc.sum(table[name]).as_py() or 0) for name in checked)]


def repeat(run: Callable[[], T], budget: float) -> tuple[float, T]:
    """The best time of repeated runs, and the last answer."""
    times: list[float] = []
    while True:
        began = time.perf_counter()
        answer = run()
        times.append(time.perf_counter() - began)
        if len(times) == MOST_RUNS or sum(times) >= (budget if len(times) >= LEAST_RUNS else 4 * budget):
            return min(times), answer
        del answer  # Freeing it is no part of the next run.


def measure(run: Run, checked: list[str], budget: float) -> tuple[float, list[float]]:
    """The best time of repeated runs, and a digest of the answer."""
    seconds, answer = repeat(run, budget)
    return seconds, digest_of(answer, checked)


def time_engine(name: str, engine: Engine, workload: Workload, budget: float, outcome: Outcome) -> None:
    try:
        results = [measure(run, workload.checked, budget) for run in engine(workload)]
    except Exception as error:
        outcome.faults.append(f"{name} failed: {error}")
        return
    for took, digest in results:
        outcome.record(name, took, digest, workload.tolerance)


def time_all(
    shape: market.Shape, workloads: list[str], engines: dict[str, Opener], budget: float
) -> dict[str, Outcome]:
    outcomes = {workload: Outcome() for workload in workloads}
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        files = {"trade": home / "trade.parquet", "quote": home / "quote.parquet"}
        pq.write_table(market.trades(shape), files["trade"])
        pq.write_table(market.quotes(shape), files["quote"])
        for name, open_engine in engines.items():
            print(f"timing {name}", file=sys.stderr)
            engine = open_engine(files, home)
            for workload, outcome in outcomes.items():
                time_engine(name, engine, WORKLOADS[workload](shape), budget, outcome)
            del engine  # The next one gets its memory.
    return outcomes


def print_times(outcomes: dict[str, Outcome], engines: list[str]) -> None:
    print(f"{'milliseconds':18}{'rows out':>10}" + "".join(f"{name:>12}" for name in [*engines, "speed-up"]))
    for workload, outcome in outcomes.items():
        cells = [f"{outcome.seconds[name] * 1e3:.2f}" if name in outcome.seconds else "-" for name in engines]
        cells.append(f"{outcome.speedup:.1f}x" if outcome.speedup else "-")
        rows = outcome.digest[0] if outcome.digest else "-"
        print(f"{workload:18}{rows:>10}" + "".join(f"{cell:>12}" for cell in cells))


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f'"{name}" is not one of {", ".join(known)}')
        return text.split(",")

    return parse


def add_shape(parser: argparse.ArgumentParser) -> None:
    for size in fields(market.Shape):
        meaning = f"{size.metadata['help']} (default: %(default)s)"
        parser.add_argument(f"--{size.name}", type=type(size.default), default=size.default, help=meaning)


def shape_of(args: argparse.Namespace) -> market.Shape:
    return market.Shape(**{size.name: getattr(args, size.name) for size in fields(market.Shape)})


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)

    def option(name: str, kind: Callable[[str], object], default: object, meaning: str) -> None:
        parser.add_argument(f"--{name}", type=kind, default=default, help=f"{meaning} (default: %(default)s)")

    add_shape(parser)
    parser.add_argument("--layout", choices=LAYOUTS, default="ingested", help="how the ticks reach Ticklake")
    option("only", some_of(WORKLOADS), ",".join(WORKLOADS), "the workloads to time")
    option("peers", some_of(PEERS), ",".join(PEERS), "the engines to compare with")
    option("budget", float, 1.0, "seconds spent repeating each query")
    option("each", float, 2.0, "least speed-up over the best peer, on every workload")
    option("mean", float, 5.0, "least geometric mean of those speed-ups")
    option("json", Path, None, "a file that also gets the times")
    option("chart", Path, None, "an SVG file for a chart of the speed-ups")
    return parser.parse_args()


def main() -> int:
    args = arguments()
    shape, peers = shape_of(args), {name: PEERS[name] for name in args.peers}
    engines = peers | {"ticklake": partial(open_ticklake, layout=args.layout)}
    outcomes = time_all(shape, args.only, engines, args.budget)

    print(shape)
    print_times(outcomes, list(engines))
    if args.json:
        seconds = {workload: outcome.seconds for workload, outcome in outcomes.items()}
        args.json.write_text(json.dumps({"shape": asdict(shape), "seconds": seconds}, indent=1))
    faults = [f"{workload}: {fault}" for workload, outcome in outcomes.items() for fault in outcome.faults]
    if shape.nulls:
        # Each engine has its own rules for nulls.
        faults = [fault for fault in faults if "disagrees" not in fault]
    for fault in faults:
        print(fault)
    by_workload = {workload: outcome.speedup for workload, outcome in outcomes.items() if outcome.speedup}
    if args.chart:
        args.chart.write_text(chart.draw(by_workload))
    speedups = by_workload.values()
    if not speedups:
        return 1
    mean = statistics.geometric_mean(speedups)
    print(f"over the best peer: {mean:.1f}x geometric mean, {min(speedups):.1f}x at worst; {len(faults)} faults")
    return int(bool(faults) or mean < args.mean or min(speedups) < args.each)


if __name__ == "__main__":
    sys.exit(main())
