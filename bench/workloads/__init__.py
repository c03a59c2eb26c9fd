"""The timed questions, each as a Ticklake request and in the fastest form found for each peer.

To add one, write a function from a `Shape` to a `Workload` and list it in `WORKLOADS`.
"""

from collections.abc import Callable

from market import Shape

from workloads import kx, onetick, torq
from workloads.common import Workload

__all__ = ["WORKLOADS", "Workload"]

WORKLOADS: dict[str, Callable[[Shape], Workload]] = {
    "ohlcv-bars": kx.ohlcv_bars,
    "stats-by-symbol": kx.stats_by_symbol,
    "spread-by-venue": kx.spread_by_venue,
    "median-bars": kx.median_bars,
    "moving-window": kx.moving_window,
    "sliding-window": onetick.sliding_window,
    "window-join": onetick.window_join,
    "asof-join": onetick.asof_join,
    "one-symbol-hour": kx.one_symbol_hour,
    "one-symbol-ticks": kx.one_symbol_ticks,
    "every-tick": kx.every_tick,
    "filled-bars": kx.filled_bars,
    "local-days": kx.local_days,
    "sliding-median": onetick.sliding_median,
    "six-symbols": torq.six_symbols,
    "six-hour-max": torq.six_hour_max,
    "filtered-rows": torq.filtered_rows,
    "ticks-at-high": torq.ticks_at_high,
    "running-by-symbol": torq.running_by_symbol,
    "bars-by-venue": torq.bars_by_venue,
    "largest-trades": torq.largest_trades,
    "sorted-by-price": torq.sorted_by_price,
    "median-by-venue": torq.median_by_venue,
}
