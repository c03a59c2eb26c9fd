"""Aggregations that give values for each bucket, alone or several together."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from ticklake import RequestError, _ticklake
from ticklake.otp import _plan as plan
from ticklake.otp._buckets import Buckets
from ticklake.otp._checks import distinct_names, flag, listed
from ticklake.otp._operation import Column, Operation, assigned, column_name
from ticklake.otp._plan import Json
from ticklake.otp._stream import Run, Stream

if TYPE_CHECKING:
    from ticklake.otp._source import Source

AnySource = TypeVar("AnySource", bound="Source")
Argument: TypeAlias = str | Operation | Sequence[str | Operation]
"""A column, its name, an operation, or a list of one of these."""
Outputs: TypeAlias = dict[str, Callable[[Run], Json]]


class Input:
    """The ticks that an aggregation reads.

    Operations become hidden columns first, since `X[-1]` must see the tick before even if that is in another bucket.
    """

    def __init__(self, stream: Stream) -> None:
        self.stream, self.fields = stream, stream.fields

    def field(self, argument: Argument, *, numeric: bool = False, error: type[Exception] = TypeError) -> str:
        """The field that holds an argument."""
        stream, value = self.stream, only(argument)
        if is_computed(value):
            value.check(stream, error)
            name = f".{len(stream.fields)}"
            self.stream = assigned(stream, name, value.stored())
        else:
            name = column_name(value)
        if (type := self.stream.type_of(name, error)) not in plan.NUMBERS and numeric:
            raise TypeError(f"{'an operation' if is_computed(value) else repr(name)} is a {type}, not a number")
        return name

    def column(self, argument: Argument, *, numeric: bool = False) -> Json:
        return self.stream.column(self.field(argument, numeric=numeric))

    def keys(self, buckets: Buckets) -> dict[str, Json]:
        keys = listed(buckets.group_by)
        names = [f"GROUP_{place}" if is_computed(key) else column_name(key) for place, key in enumerate(keys)]
        computed = [name for name, key in zip(names, keys, strict=True) if is_computed(key)]
        distinct_names(names)
        distinct_names([*self.fields, *computed])
        return {
            name: self.stream.column(self.field(key, error=KeyError)) for name, key in zip(names, keys, strict=True)
        }

    def others(self, keys: Mapping[str, Json]) -> dict[str, Json]:
        """The fields that are not keys."""
        return {field: self.stream.column(field) for field in self.fields if field not in keys}

    def summarise(
        self,
        buckets: Buckets,
        keys: Mapping[str, Json],
        outputs: Outputs,
        ticks: Json = None,
        fields: Mapping[str, Json] | None = None,
        *,
        or_nulls: bool = False,
    ) -> Stream:
        """A row for each frame or, if `ticks` says which to choose, for each of those, with their `fields`."""
        stream = self.stream
        if buckets.bucket_end_condition is not None:
            buckets.bucket_end_condition.check(stream, TypeError)
        choice = ticks and {"ticks": ticks, "fields": stream.named(fields or {}), "orNulls": or_nulls}

        def step(run: Run, rows: Json) -> Json:
            summary = {"series": stream.series(run), "frames": buckets.frames(stream, run), "choice": choice}
            values = stream.named({name: output(run) for name, output in outputs.items()})
            return plan.then(rows, summarise=summary | {"keys": stream.named(keys), "outputs": values})

        return stream.then(step, is_by_id=True)


def is_computed(value: object) -> bool:
    return isinstance(value, Operation) and not isinstance(value, Column)


def only(argument: Argument) -> Any:
    if len(listed(argument)) != 1:
        raise ValueError(f"expected one column, not {argument!r}")
    return listed(argument)[0]


def fixed(value: Json) -> Callable[[Run], Json]:
    return lambda _: value


class Aggregation:
    """What `otp.agg` makes: it is applied to a source by itself, or listed in `Source.agg`."""

    has_many_columns = False

    def __init__(self, title: str, buckets: Mapping[str, Any]) -> None:
        self.title = title
        for name in buckets.keys() - Buckets.__annotations__.keys():
            raise NotImplementedError(f"{title}: the parameter {name} is not implemented")
        self.buckets = Buckets(**buckets)

    def __repr__(self) -> str:
        return f"otp.agg.{self.title}(...)"

    def apply(self, src: AnySource, name: str | None = None, inplace: bool = False) -> AnySource:
        """Aggregates a source. `name` is for the result's column, if it has only one."""
        if name is not None and self.has_many_columns:
            raise ValueError(f"{self.title} names its own columns, so it takes no name")
        return src._with(self.over(src._stream, name), flag("inplace", inplace))

    def over(self, stream: Stream, name: str | None) -> Stream:
        return summarise(stream, self.buckets, {name or "": self})

    def outputs(self, input: Input, name: str) -> Outputs:
        """The values for each frame, by the names of their columns. With no `name` those are the default ones."""
        raise NotImplementedError(f"{self.title} is not implemented among other aggregations; use its apply")

    def choice(self, input: Input) -> Json:
        """Which tick this chooses, as `all_fields`."""
        raise ValueError(f"all_fields cannot be {self!r}")

    def rank(self, input: Input) -> int:
        """Where the columns go among those of others."""
        return 0 if self.has_many_columns else 1


class Measure(Aggregation):
    """One of the aggregates that requests also have, whose options the engine reads."""

    def __init__(
        self,
        title: str,
        function: str,
        arguments: Sequence[Argument],
        buckets: Mapping[str, Any],
        *,
        name: str | None = None,
        filler: int = 0,
        **options: object,
    ) -> None:
        super().__init__(title, buckets)
        self._function, self._arguments, self._name, self._filler = function, arguments, name, filler
        self._options = {re.sub("_(.)", lambda word: word[1].upper(), key): value for key, value in options.items()}
        self._call([""] * len(arguments), "")

    def _call(self, columns: Sequence[str], time: str) -> Json:
        try:
            return json.loads(_ticklake.aggregate(self._function, columns, time, self._options))
        except RequestError as error:
            message = str(error).replace(self._function, self.title, 1)
            for option in self._options:
                message = message.replace(option, re.sub("[A-Z]", lambda word: f"_{word[0].lower()}", option))
            raise ValueError(message) from None

    def outputs(self, input: Input, name: str) -> Outputs:
        if not (name or self._name) and is_computed(only(self._arguments[0])):
            raise ValueError(f"{self.title} of an operation needs a name")
        numeric = self._function not in ("first", "last", "numDistinct") and self.rank(input) == 1
        fields = [input.field(argument, numeric=numeric) for argument in self._arguments]
        value = self._call([input.stream.name(field) for field in fields], input.stream.time)
        if self._filler and input.stream.type_of(fields[0]) in ("long", "int"):
            value = plan.row("coalesce", plan.literal(self._filler), value)
        return {name or self._name or fields[0]: fixed(value)}

    def rank(self, input: Input) -> int:
        if self._function not in ("min", "max", "first", "last"):
            return 1
        value = only(self._arguments[0])
        type = value.type if is_computed(value) else input.stream.type_of(column_name(value), TypeError)
        return 2 if type in ("timestamp", "date") else 1


class Regression(Aggregation):
    has_many_columns = True

    def __init__(self, y: Argument, x: Argument, buckets: Mapping[str, Any]) -> None:
        super().__init__("linear_regression", buckets)
        self._arguments = y, x

    def outputs(self, input: Input, name: str) -> Outputs:
        columns = [input.column(argument, numeric=True) for argument in self._arguments]
        return {within(name, part.upper()): fixed(plan.reduce(part, *columns)) for part in ("slope", "intercept")}


class Compute(Aggregation):
    """Several aggregations over the same buckets."""

    has_many_columns = True

    def __init__(self, buckets: Mapping[str, Any]) -> None:
        super().__init__("compute", buckets)
        self._members: dict[str, Aggregation] = {}

    def add(self, name: str, aggr: Aggregation) -> None:
        if name in self._members:
            raise KeyError(f"there is already an aggregation called {name!r}")
        self._members |= members({name: aggr})

    def over(self, stream: Stream, name: str | None) -> Stream:
        return summarise(stream, self.buckets, members(self._members))


def within(name: str, field: str) -> str:
    return f"{name}.{field}" if name else field


def members(aggregations: Mapping[str, Aggregation]) -> dict[str, Aggregation]:
    """Checks aggregations that will share their buckets."""
    if not isinstance(aggregations, Mapping) or not aggregations:
        raise TypeError(f"expected a dict of aggregations by name, not {aggregations!r}")
    distinct_names(aggregations)
    for name, aggregation in aggregations.items():
        if not isinstance(aggregation, Aggregation):
            raise TypeError(f"{name!r} must be an aggregation from otp.agg, not {aggregation!r}")
        for parameter in aggregation.buckets.given():
            raise ValueError(f"{name!r} cannot have its own {parameter}; give that to the call that lists it")
    return dict(aggregations)


def outputs_of(input: Input, aggregations: Mapping[str, Aggregation], beside: Sequence[str]) -> Outputs:
    """All the aggregations' columns in the vendor's order. The result has the columns `beside` too."""
    ordered = sorted(aggregations.items(), key=lambda member: member[1].rank(input))
    outputs = [output for name, aggregation in ordered for output in aggregation.outputs(input, name).items()]
    distinct_names([*beside, *(name for name, _ in outputs)])
    return dict(outputs)


def summarise(stream: Stream, buckets: Buckets, aggregations: Mapping[str, Aggregation]) -> Stream:
    input = Input(stream)
    keys, ticks = input.keys(buckets), _copied_tick(input, buckets)
    fields = input.others(keys) if ticks else {}
    outputs = outputs_of(input, aggregations, [*keys, *fields])
    return input.summarise(buckets, keys, outputs, ticks, fields, or_nulls=True).filled()


def _copied_tick(input: Input, buckets: Buckets) -> Json:
    match buckets.all_fields:
        case Aggregation() as aggregation:
            return members({"all_fields": aggregation})["all_fields"].choice(input)
        case "high" | "low" as end:
            return extreme(input.column("PRICE", numeric=True), highest=end == "high")
        case "first" | "last" as end:
            return {end: 1}
        case wanted if isinstance(wanted, str) or flag("all_fields", wanted):
            return "own" if buckets.running else {"first": 1}
    return None


def extreme(by: Json, *, highest: bool, count: int = 1, latest: bool = False) -> Json:
    return {"extreme": {"by": by, "highest": highest, "count": count, "latest": latest}}
