"""onetick-py's sources, aggregations and joins, run by Ticklake. It needs pandas.

import ticklake.otp as otp

trades = otp.DataSource("market", tick_type="trade", symbols="ACME")
bars = trades.agg({"VWAP": otp.agg.vwap("price", "volume")}, bucket_interval=otp.Minute(5))
otp.run(bars, date=otp.dt(2024, 1, 2))
"""

from math import inf, nan
from typing import NoReturn

from ticklake.otp import agg
from ticklake.otp._checks import MissingFeatureError
from ticklake.otp._config import config
from ticklake.otp._joins import join_by_time, join_with_aggregated_window, merge
from ticklake.otp._operation import Column, Operation, nsectime
from ticklake.otp._run import run
from ticklake.otp._source import Source
from ticklake.otp._sources import DataSource, Tick, Ticks
from ticklake.otp._times import Day, Hour, Milli, Minute, Month, Nano, Second, dt

date = datetime = dt

__all__ = [
    "Column",
    "DataSource",
    "Day",
    "Hour",
    "Milli",
    "Minute",
    "Month",
    "Nano",
    "Operation",
    "Second",
    "Source",
    "Tick",
    "Ticks",
    "agg",
    "config",
    "date",
    "datetime",
    "dt",
    "inf",
    "join_by_time",
    "join_with_aggregated_window",
    "merge",
    "nan",
    "nsectime",
    "run",
]


def __getattr__(name: str) -> NoReturn:
    raise MissingFeatureError(f"otp.{name} is not implemented")
