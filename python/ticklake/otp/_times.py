"""Times, and the date parts that add to them. A time with no zone is read in the zone of the query that uses it."""

from __future__ import annotations

import datetime
import functools
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
import pandas as pd

from ticklake.otp._checks import near_miss, whole

MILLISECOND, SECOND, DAY = 10**6, 10**9, 86_400 * 10**9
TIMES = (datetime.date, np.datetime64)

Time: TypeAlias = datetime.date | np.datetime64 | str
Range: TypeAlias = tuple[pd.Timestamp | None, pd.Timestamp | None]


def dt(
    year: int | Time,
    month: int | None = None,
    day: int | None = None,
    hour: int = 0,
    minute: int = 0,
    second: int = 0,
    microsecond: int = 0,
    nanosecond: int = 0,
    *,
    tz: str | datetime.tzinfo | None = None,
    tzinfo: datetime.tzinfo | None = None,
) -> pd.Timestamp:
    """A `pandas.Timestamp`, from its parts or from another time. `nanosecond` stands in place of `microsecond`."""
    if tz and tzinfo:
        raise ValueError("dt takes tz or tzinfo, not both")
    if not isinstance(year, (*TIMES, str)):
        if (microsecond and nanosecond) or whole("nanosecond", nanosecond, 0) >= SECOND:
            raise ValueError(f"dt takes microsecond, or nanosecond up to {SECOND - 1}")
        clock = datetime.datetime(year, whole("month", month), whole("day", day), hour, minute, second, microsecond)
        time = timestamp("dt", clock) + pd.Timedelta(nanosecond)
    elif any((month, day, hour, minute, second, microsecond, nanosecond)):
        raise ValueError(f"dt takes a time or its parts, not {year!r} and parts as well")
    else:
        time = timestamp("dt", year)
    zone = tz or tzinfo
    if zone is None:
        return time
    zone = zone_called(zone) if isinstance(zone, str) else zone
    return time.tz_convert(zone) if time.tz else _localised(time, zone)


def timestamp(name: str, value: object) -> pd.Timestamp:
    try:
        if isinstance(value, (*TIMES, str)) and (time := pd.Timestamp(value)) is not pd.NaT:
            return time.as_unit("ns")
    except ValueError:
        pass
    raise ValueError(f"{name} must be a time from the year 1678 to 2261, such as otp.dt(2024, 1, 2), not {value!r}")


def range_of(start: Time | None, end: Time | None, date: Time | None = None) -> Range:
    """The range that a function's parameters give. `date` comes before the others."""
    if date is not None:
        midnight = timestamp("date", date).normalize()
        return midnight, midnight + Day(1)
    return None if start is None else timestamp("start", start), None if end is None else timestamp("end", end)


@functools.cache
def zone_called(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        hint = near_miss(name, available_timezones())
        raise ValueError(f"{name!r} is not an IANA time zone such as 'America/New_York'{hint}") from None


def instant(time: pd.Timestamp, zone: str) -> int:
    """Nanoseconds since 1970 in UTC."""
    return int((time if time.tz else _localised(time, zone_called(zone))).value)


def at(nanoseconds: int, zone: str) -> pd.Timestamp:
    return pd.Timestamp(nanoseconds, tz=zone_called(zone))


def _localised(clock: pd.Timestamp, zone: datetime.tzinfo) -> pd.Timestamp:
    """Like the engine, and unlike pandas, this reads a skipped or repeated time at the offset before the change."""
    offset = clock.to_pydatetime(warn=False).replace(tzinfo=zone).utcoffset()
    return (clock - offset).tz_localize("UTC").tz_convert(zone)


@dataclass(frozen=True)
class DatePart:
    """A number of some unit of time."""

    n: int
    nanoseconds: ClassVar[int | None] = None
    """The length of the unit, unless it follows the calendar."""

    def __post_init__(self) -> None:
        if hasattr(self.n, "render"):
            raise NotImplementedError(f"{type(self).__name__} of an operation is not implemented")
        object.__setattr__(self, "n", whole(type(self).__name__, self.n))

    def __neg__(self) -> Self:
        return type(self)(-self.n)

    def __mul__(self, factor: int) -> Self:
        return type(self)(self.n * factor)

    def __add__(self, time: Any) -> pd.Timestamp:
        if not isinstance(time, TIMES):
            return NotImplemented
        time = timestamp("the time", time)
        if self.nanoseconds:
            moved = pd.Timestamp(time.value + self.n * self.nanoseconds)
            return moved.tz_localize("UTC").tz_convert(time.tz) if time.tz else moved
        step = pd.DateOffset(months=self.n) if isinstance(self, Month) else pd.DateOffset(days=self.n)
        clock = time.tz_localize(None) + step
        return _localised(clock, time.tz) if time.tz else clock

    def __rsub__(self, time: Any) -> pd.Timestamp:
        return (-self).__add__(time)

    __radd__ = __add__
    __rmul__ = __mul__


class Nano(DatePart):
    nanoseconds = 1


class Milli(DatePart):
    nanoseconds = MILLISECOND


class Second(DatePart):
    nanoseconds = SECOND


class Minute(DatePart):
    nanoseconds = 60 * SECOND


class Hour(DatePart):
    nanoseconds = 3600 * SECOND


class Day(DatePart):
    """Days on the calendar, which may last 23 or 25 hours."""


class Month(DatePart):
    """Months on the calendar. One that lacks the day uses its last."""
