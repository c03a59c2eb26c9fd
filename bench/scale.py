"""Shows that time and memory grow no faster than the work: each command on a database, and on one ten times as long.

Each command runs in a new process, with the files in the page cache. Its memory is the most that it held of its own,
without mapped files.

Exits 1 if ten times the work takes over 15 times the time or the memory, or if a new process takes over 20 ms to
answer for one symbol and one day.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import market
import pyarrow as pa
import pyarrow.compute as pc

GROWTH, MOST_GROWTH, MOST_COLD_SECONDS = 10, 15, 0.020
COLD = "one symbol, one day"
ROOT = Path(__file__).parents[1]


def run(*line: object) -> tuple[float, int]:
    """A command's seconds, and its peak memory in MB."""
    began, peak = time.perf_counter(), 1
    with subprocess.Popen([str(word) for word in line], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while process.poll() is None:
            held = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(held[1]) >> 10 if held else 0)
            time.sleep(min(0.005, (time.perf_counter() - began) / 20))
        assert process.returncode == 0, process.communicate()[1]
    return time.perf_counter() - began, peak


def write_ticks(path: Path, dates: range, rows: int) -> None:
    """The same day's trades, on each of some dates."""
    day = market.trades(market.Shape(trades=rows, days=1))
    day = day.set_column(1, "sym", day["sym"].dictionary_encode()).set_column(2, "ex", day["ex"].dictionary_encode())
    with pa.ipc.new_stream(path, day.schema) as writer:
        for date in dates:
            writer.write(
                day.set_column(0, "time", pc.add(day["time"], pa.scalar(date * market.DAY_NS, "duration[ns]")))
            )


def request(dates: range, **arguments: object) -> str:
    start, end = (str((market.FIRST_DAY + timedelta(days)).date()) for days in (dates.start, dates.stop))
    return json.dumps({"table": "trade", "startTS": start, "endTS": end, "granularityUnit": "day", **arguments})


def measure(command: Path, home: Path, dates: int, rows: int) -> Iterator[tuple[str, tuple[float, int]]]:
    db, file, every = home / "db", home / "ticks.arrows", range(dates)
    write_ticks(file, every, rows)
    yield "ingest", run(command, "ingest", db, "trade", file)
    write_ticks(file, range(dates, dates + 1), rows)
    yield "ingest of one more date", run(command, "ingest", db, "trade", file)
    write_ticks(file, every, 100)
    yield "ingest of late ticks", run(command, "ingest", db, "trade", file)
    yield "compact", run(command, "compact", db)
    (db / "ticklake.toml").write_text('[bars.trade]\nonly = ["lastPrice"]\n')
    yield "bars", run(command, "bars", db, "trade")
    yield "verify", run(command, "verify", db)

    def ask(api: str, text: str, runs: int = 3) -> tuple[float, int]:
        return statistics.median_low(run(command, "query", db, api, text, "--format", "arrow") for _ in range(runs))

    one = {"analytics": "avgPrice", "idList": market.symbol(3)}
    yield "getStats of everything", ask("getStats", request(every, analytics="avgPrice"))
    yield "getBars of everything", ask("getBars", request(every, analytics="lastPrice"))
    yield "one symbol, every day", ask("getStats", request(every, **one))
    yield COLD, ask("getStats", request(range(dates // 2, dates // 2 + 1), **one), runs=21)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000_000, help="rows of the longer database")
    parser.add_argument("--dates", type=int, default=2500, help="its dates")
    parser.add_argument("--command", type=Path, default=ROOT / "target/release/ticklake", help="the binary to time")
    args = parser.parse_args()

    results, is_met = [], True
    for dates in (args.dates // GROWTH, args.dates):
        with tempfile.TemporaryDirectory() as home:
            results.append(dict(measure(args.command, Path(home), dates, args.rows // args.dates)))
    print(f"{args.dates // GROWTH:,} dates and {args.rows // GROWTH:,} rows, then {GROWTH} times as many")
    for name, (seconds, memory) in results[1].items():
        short_seconds, short_memory = results[0][name]
        # The memory of a process that lasts a few milliseconds is sampled by chance.
        is_linear = seconds <= short_seconds * MOST_GROWTH and memory <= max(short_memory, 10) * MOST_GROWTH
        is_good = is_linear and (name != COLD or seconds <= MOST_COLD_SECONDS)
        figures = f"{short_seconds:7.3f} s {short_memory:4} MB  {seconds:7.3f} s {memory:4} MB"
        print(f"{name:24} {figures}  {seconds / short_seconds:4.1f}x{'' if is_good else '  MISSED'}")
        is_met &= is_good
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
