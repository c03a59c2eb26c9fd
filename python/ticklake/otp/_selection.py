"""Aggregations that choose ticks from each bucket."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ticklake.otp import _plan as plan
from ticklake.otp._aggregation import Aggregation, Argument, Input, Outputs, extreme, within
from ticklake.otp._buckets import LONGEST
from ticklake.otp._checks import distinct_names, flag, listed, one_of, whole
from ticklake.otp._operation import Scope, column_name, operation, python_type
from ticklake.otp._plan import Json
from ticklake.otp._stream import Run, Stream

OWN_TIME = ".own time"


class Selection(Aggregation):
    has_many_columns = True

    def __init__(self, title: str, buckets: Mapping[str, Any]) -> None:
        super().__init__(title, buckets)
        if self.buckets.all_fields is not False:
            raise ValueError(f"{title} chooses its own fields, so it takes no all_fields")

    def _chosen(self, input: Input, ticks: Json, fields: Mapping[str, Json], *numbered: str) -> Stream:
        """Fields of the chosen ticks, after the keys, at their buckets' stamps."""
        keys = input.keys(self.buckets)
        fields = {name: value for name, value in fields.items() if keys.get(name) != value}
        distinct_names([*keys, *fields, *numbered])
        return input.summarise(self.buckets, keys, {}, ticks, fields)

    def _whole(
        self,
        input: Input,
        ticks: Json,
        keeps_time: bool,
        added: Mapping[str, Json],
        defaults: Callable[[Run, str, Json, Json], Json] | None = None,
    ) -> Stream:
        """The chosen ticks with all their fields, and those `added`. With `defaults`, an empty bucket has a row too."""
        keys = input.keys(self.buckets)
        names = [*input.fields, *(key for key in keys if key not in input.fields), *added]
        distinct_names(names if keeps_time else [*names, "TICK_TIME"])
        fields = {**input.others(keys), **added, OWN_TIME: input.stream.column("Time")}
        chosen = input.summarise(self.buckets, keys, {}, ticks, fields, or_nulls=defaults is not None)
        own_time = chosen.column(OWN_TIME)

        def columns(run: Run) -> dict[str, Json]:
            columns = {name: chosen.column(name) for name in names}
            for name in input.others(keys) if defaults else ():
                columns[name] = defaults and defaults(run, name, plan.row("isNull", own_time), columns[name])
            return columns if keeps_time else columns | {"TICK_TIME": plan.filled(own_time, "timestamp")}

        if not keeps_time:
            return chosen.project(columns)
        result = chosen.project(columns, time=plan.row("coalesce", chosen.column("Time"), own_time))
        return result.sorted() if keys or self.buckets.running else result


class ChosenTicks(Selection):
    """The first, last, highest or lowest ticks."""

    def __init__(
        self,
        end: str,
        n: int,
        keep_timestamp: bool,
        time_series_type: str,
        buckets: Mapping[str, Any],
        *,
        by: Argument = (),
        selection: str = "first",
        default_tick: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(f"{end}_tick", buckets)
        if one_of("time_series_type", time_series_type, "event_ts", "state_ts") == "state_ts":
            raise NotImplementedError(f"{self.title}: time_series_type 'state_ts' is not implemented")
        self._end, self._by, self._count = end, by, whole("n", n, 1)
        self._keeps_time = flag("keep_timestamp", keep_timestamp)
        self._is_latest = one_of("selection", selection, "first", "last") == "last"
        self._defaults = dict(default_tick or {})

    def _ticks(self, input: Input) -> Json:
        if self._end in ("first", "last"):
            return {self._end: self._count}
        by = input.column(self._by, numeric=True)
        return extreme(by, highest=self._end == "high", count=self._count, latest=self._is_latest)

    def _with_defaults(self, input: Input) -> Callable[[Run, str, Json, Json], Json]:
        """What gives a field its value from `default_tick`, where a condition says that the bucket is empty."""
        stream, defaults = input.stream, {}
        for field, value in self._defaults.items():
            type = stream.type_of(field, ValueError)
            if value is not None:
                defaults[field] = operation(value).stored()
                if (defaults[field].dtype, python_type(type)) not in [(python_type(type),) * 2, (int, float)]:
                    raise ValueError(f"default_tick: {field!r} is a {type}, so it cannot be {value!r}")

        def with_default(run: Run, field: str, is_empty: Json, value: Json) -> Json:
            if field not in defaults:
                return plan.filled(value, stream.fields[field])
            return plan.row("if", is_empty, defaults[field].render(Scope(stream, run)), value)

        return with_default

    def over(self, stream: Stream, name: str | None) -> Stream:
        input = Input(stream)
        defaults = self._with_defaults(input) if self._defaults else None
        return self._whole(input, self._ticks(input), self._keeps_time, {}, defaults)

    def choice(self, input: Input) -> Json:
        if self._count > 1 or self._defaults or not self._keeps_time:
            raise ValueError(f"as all_fields, {self.title} takes no n, default_tick or keep_timestamp")
        return self._ticks(input)

    def outputs(self, input: Input, name: str) -> Outputs:
        if self._count > 1:
            raise NotImplementedError(f"{self.title} with n above 1 is not implemented among other aggregations")
        with_default, is_empty = (
            self._with_defaults(input),
            plan.compare("equal", plan.reduce("count"), plan.literal(0)),
        )
        picker: tuple[Json, ...] = (self._end,)
        if self._end in ("high", "low"):
            at_extreme = {"highest": self._end == "high", "latest": self._is_latest}
            picker = {"atExtreme": at_extreme}, input.column(self._by, numeric=True)

        def output(field: str) -> Callable[[Run], Json]:
            return lambda run: with_default(run, field, is_empty, plan.reduce(*picker, input.stream.column(field)))

        return {within(name, field): output(field) for field in input.fields}


class Ranking(Selection):
    def __init__(
        self, rank_by: Any, show_rank_as: str, include_tick: bool, keep_timestamp: bool, buckets: Mapping[str, Any]
    ) -> None:
        super().__init__("ranking", buckets)
        if self.buckets.running:
            raise ValueError("ranking cannot be running")
        self._order = _order("rank_by", list(rank_by.items()) if isinstance(rank_by, Mapping) else listed(rank_by))
        kinds = ("order", "percent_lt_values", "percent_le_values", "percentile_standard")
        self._kind = one_of("show_rank_as", show_rank_as, *kinds)
        self._includes_tick = flag("include_tick", include_tick)
        self._keeps_time = flag("keep_timestamp", keep_timestamp)

    def over(self, stream: Stream, name: str | None) -> Stream:
        input, one = Input(stream), plan.literal(1)
        keys = [input.column(key) for key, _ in self._order]
        ahead = plan.call({"ahead": [descends for _, descends in self._order]}, *keys)
        behind = plan.call({"ahead": [not descends for _, descends in self._order]}, *keys)
        count = plan.reduce("count")
        not_ahead = plan.row("subtract", count, ahead)

        def percent(part: Json, total: Json, scale: int = 100) -> Json:
            return plan.row("divide", plan.row("multiply", plan.literal(scale), part), total)

        ranks = {
            "order": plan.row("add", ahead, one),
            "percent_lt_values": percent(behind, count if self._includes_tick else plan.row("subtract", count, one)),
            "percent_le_values": percent(not_ahead, count),
            "percentile_standard": percent(plan.row("add", behind, not_ahead), count, 50),
        }
        return self._whole(input, {"first": LONGEST}, self._keeps_time, {"RANKING": ranks[self._kind]})

    def outputs(self, input: Input, name: str) -> Outputs:
        raise ValueError("ranking gives a row for each tick, so it cannot be among other aggregations")


class Distinct(Selection):
    def __init__(self, keys: Argument, key_attrs_only: bool, selection: str, buckets: Mapping[str, Any]) -> None:
        super().__init__("distinct", buckets)
        self._keys = [column_name(key) for key in some("keys", keys)]
        self._keys_only = flag("key_attrs_only", key_attrs_only)
        self._is_latest = one_of("selection", selection, "first", "last") == "last"

    def over(self, stream: Stream, name: str | None) -> Stream:
        input = Input(stream)
        keys = {key: input.column(key) for key in self._keys}
        ticks = {"distinct": {"keys": list(keys.values()), "latest": self._is_latest}}
        return self._chosen(input, ticks, keys if self._keys_only else stream.columns())


class Quantiles(Selection):
    def __init__(self, inputs: Any, names: Sequence[str] | None, count: int, buckets: Mapping[str, Any]) -> None:
        super().__init__("percentile", buckets)
        self._order = _order("input_field_names", inputs if isinstance(inputs, list) else [inputs])
        self._names = listed(names) or [key for key, _ in self._order]
        self._count = whole("number_of_quantiles", count, 2)
        if len(self._names) != len(self._order):
            raise ValueError("output_field_names must have a name for each of input_field_names")
        distinct_names(self._names)

    def over(self, stream: Stream, name: str | None) -> Stream:
        input = Input(stream)
        by = [(input.column(key), descends) for key, descends in self._order]
        fields = {name: key for name, (key, _) in zip(self._names, by, strict=True)}
        return self._chosen(
            input, {"quantiles": {"by": by, "count": self._count, "name": "QUANTILE"}}, fields, "QUANTILE"
        )

    def outputs(self, input: Input, name: str) -> Outputs:
        raise ValueError("percentile gives a row for each quantile, so it cannot be among other aggregations")


class Partition(Selection):
    def __init__(self, key: Argument, weight: Argument, count: int, buckets: Mapping[str, Any]) -> None:
        super().__init__("partition_evenly_into_groups", buckets)
        self._key, self._weight, self._count = key, weight, whole("number_of_groups", count, 1)

    def over(self, stream: Stream, name: str | None) -> Stream:
        input = Input(stream)
        key, weight = input.column(self._key), input.column(self._weight, numeric=True)
        ticks = {"partition": {"key": key, "weight": weight, "count": self._count, "name": "GROUP_ID"}}
        return self._chosen(input, ticks, {"FIELD_TO_PARTITION": key}, "GROUP_ID")


def some(name: str, columns: Any) -> list[Any]:
    if not listed(columns):
        raise ValueError(f"{name} must name at least one column")
    return listed(columns)


def _order(name: str, keys: list[Any]) -> list[tuple[str, bool]]:
    """Each column's name and whether it descends, from columns and pairs such as `('X', 'asc')`."""
    pairs = [key if isinstance(key, tuple) else (key, "desc") for key in some(name, keys)]
    return [(column_name(key), one_of(name, order, "asc", "desc") == "desc") for key, order in pairs]
