"""The parameters that all aggregations share, and the frames that they describe."""

from __future__ import annotations

from dataclasses import dataclass, fields
from fractions import Fraction
from numbers import Real
from typing import Any, TypedDict

from ticklake.otp._checks import flag, listed, one_of, whole
from ticklake.otp._operation import Operation, Scope
from ticklake.otp._plan import Json
from ticklake.otp._stream import Run, Stream
from ticklake.otp._times import DAY, MILLISECOND, SECOND, DatePart, Day, Month, at

LEAVING = "when_ticks_exit_window"
LONGEST = 2**63 - 1


class BucketParameters(TypedDict, total=False):
    running: bool
    all_fields: Any
    bucket_interval: float | DatePart | Operation
    bucket_time: str
    bucket_units: str | None
    bucket_end_condition: Operation | None
    end_condition_per_group: bool
    boundary_tick_bucket: str
    group_by: Any
    groups_to_display: str


@dataclass(frozen=True)
class Interval:
    unit: str
    count: int
    """The number of units or, for seconds, of nanoseconds."""

    @staticmethod
    def of(length: object, unit: str | None) -> Interval:
        if unit is not None:
            unit = one_of("bucket_units", unit, "seconds", "ticks", "days", "months", "flexible")
        if isinstance(length, DatePart):
            own = "days" if isinstance(length, Day) else "months" if isinstance(length, Month) else "seconds"
            if unit not in (None, own, "seconds") or length.nanoseconds == 1:
                raise ValueError(f"bucket_interval cannot be {length!r}{f' with bucket_units {unit!r}' * bool(unit)}")
            unit, length = own, length.n * (Fraction(length.nanoseconds, SECOND) if length.nanoseconds else 1)
        if unit not in (None, "seconds"):
            return Interval(unit, whole(f"bucket_interval in {unit}", length, 0))
        if not isinstance(length, Real) or not (length == 0 or MILLISECOND / SECOND <= float(length) < float("inf")):
            raise ValueError(f"bucket_interval must be 0, or a number of seconds from 0.001 up, not {length!r}")
        return Interval("seconds", min(round(Fraction(str(length)) * SECOND), LONGEST))

    def length(self, per_group: bool, run: Run) -> Json:
        """The interval as the length of a window, in which a day is always 24 hours."""
        lengths = {
            "seconds": {"time": self.count},
            "days": {"time": min(self.count * DAY, LONGEST)},
            "ticks": {"ticks": {"count": self.count, "perGroup": per_group}},
            "months": {"months": {"count": self.count, "zone": run.zone}},
        }
        return lengths[self.unit] if self.count else "all"

    def cut(self, per_group: bool, run: Run) -> Json:
        if not self.count:
            return "never"
        if self.unit == "ticks":
            return self.length(per_group, run)
        if self.unit == "seconds":
            return {"time": {"grid": {"elapsed": {"origin": run.start, "unit": self.count}}, "size": 1}}
        clock = at(run.start, run.zone).tz_localize(None).value
        return {"time": {"grid": {self.unit: {"origin": clock, "zone": run.zone}}, "size": self.count}}


@dataclass(eq=False)
class Buckets:
    """The parameters, checked and in one spelling."""

    running: bool = False
    all_fields: Any = False
    bucket_interval: Any = 0
    bucket_time: str = "end"
    bucket_units: str | None = None
    bucket_end_condition: Operation | None = None
    end_condition_per_group: bool = False
    boundary_tick_bucket: str = "new"
    group_by: Any = None
    groups_to_display: str = "all"

    def __post_init__(self) -> None:
        self.running = flag("running", self.running)
        self.end_condition_per_group = flag("end_condition_per_group", self.end_condition_per_group)
        self.bucket_time = one_of("bucket_time", self.bucket_time, "end", "start")
        self.boundary_tick_bucket = one_of("boundary_tick_bucket", self.boundary_tick_bucket, "new", "previous")
        self.groups_to_display = one_of("groups_to_display", self.groups_to_display, "all", "event_in_last_bucket")
        self.group_by = listed(self.group_by) or None
        if isinstance(self.all_fields, str):
            self.all_fields = one_of("all_fields", self.all_fields, "first", "last", "high", "low", LEAVING)
        if isinstance(self.bucket_interval, Operation):
            if self.bucket_end_condition is not None or self.bucket_interval.type != "boolean":
                raise ValueError(
                    "an operation as bucket_interval must be a condition, in place of bucket_end_condition"
                )
            self.bucket_interval, self.bucket_end_condition = 0, self.bucket_interval
        if not isinstance(self.bucket_end_condition, Operation | None):
            raise ValueError(f"bucket_end_condition must be an operation, not {self.bucket_end_condition!r}")
        has_condition = self.bucket_end_condition is not None
        self.interval = Interval.of(self.bucket_interval, self.bucket_units or ("flexible" if has_condition else None))
        self.bucket_units = None if self.interval.unit == "seconds" else self.interval.unit

        is_flexible, is_sized = self.interval.unit == "flexible", self.interval.count > 0
        clashes = {
            "bucket_units 'flexible' needs bucket_end_condition": is_flexible and not has_condition,
            "bucket_end_condition needs bucket_units 'flexible'": has_condition and not is_flexible,
            "bucket_interval must be 0 with a bucket_end_condition": is_flexible and is_sized,
            "with running, bucket_time cannot be 'start'": self.running and self.bucket_time == "start",
            f"with running, bucket_units cannot be {self.bucket_units!r}": self.running
            and self.bucket_units in ("months", "flexible"),
            f"with running, all_fields must be True, False or {LEAVING!r}": self.running
            and self.all_fields not in (True, False, LEAVING),
            f"all_fields {LEAVING!r} needs running, and a bucket_interval above 0": self.all_fields == LEAVING
            and not (self.running and is_sized),
        }
        for clash in filter(clashes.get, clashes):
            raise ValueError(clash)

    def given(self) -> list[str]:
        """The parameters that are not at their defaults."""
        values = ((field.name, getattr(self, field.name), field.default) for field in fields(self))
        return [name for name, value, default in values if isinstance(value, Operation) or value != default]

    def frames(self, stream: Stream, run: Run) -> Json:
        per_group = self.end_condition_per_group
        if self.running:
            rows = "departures" if self.all_fields == LEAVING else "arrivals" if self.all_fields else "arrivalsAndExits"
            return {"sliding": {"length": self.interval.length(per_group, run), "rows": rows}}
        cut = self.interval.cut(per_group, run)
        if self.bucket_end_condition is not None:
            condition = self.bucket_end_condition.truth().render(Scope(stream, run, is_in_series=True))
            is_last = self.boundary_tick_bucket == "previous"
            cut = {"condition": {"condition": condition, "isLast": is_last, "perGroup": per_group}}
        at_start, idle_groups = self.bucket_time == "start", self.groups_to_display == "all"
        return {"buckets": {"cut": cut, "stampedAtStart": at_start, "idleGroups": idle_groups}}
