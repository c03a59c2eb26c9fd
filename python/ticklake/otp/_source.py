"""A lazy series of ticks, and what can be done to it."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, Concatenate, ParamSpec, Self, Unpack, overload

from ticklake.otp import _plan as plan
from ticklake.otp import agg
from ticklake.otp._aggregation import Aggregation, AnySource, Compute, fixed, members
from ticklake.otp._buckets import BucketParameters
from ticklake.otp._checks import MissingFeatureError, distinct_names, flag, listed, near_miss, whole
from ticklake.otp._operation import Column, Operation, Scope, assigned, column_name, operation, python_type
from ticklake.otp._plan import Json
from ticklake.otp._stream import TIME_NAMES, Run, Stream

Parameters = ParamSpec("Parameters")
PATTERN = re.compile(r"[\\^$*+?()\[\]{}|]")
"""What makes a name a regular expression. A dot does not, since names such as `FIRST.PRICE` have one."""


def _method(make: Callable[Parameters, Aggregation]) -> Callable[Concatenate[AnySource, Parameters], AnySource]:
    """A method that applies one aggregation."""

    def method(self: AnySource, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> AnySource:
        return make(*args, **kwargs).apply(self)

    method.__doc__ = make.__doc__
    return method


class Source:
    """Ticks that are not computed until `otp.run`. A method returns a new source; only assignment changes this one."""

    _stream: Stream
    __iter__ = None

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotImplementedError("Source() is not implemented; start from Tick, Ticks or DataSource")

    @classmethod
    def _of(cls, stream: Stream) -> Self:
        source = cls.__new__(cls)
        source._stream = stream
        return source

    def _with(self, stream: Stream, inplace: bool = False) -> Self:
        source = self if flag("inplace", inplace) else copy.copy(self)
        source._stream = stream
        return source

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {', '.join(['Time', *self._stream.fields])}>"

    @property
    def schema(self) -> Mapping[str, type]:
        """The type of each field: `int`, `float`, `str` or `otp.nsectime`."""
        return MappingProxyType({field: python_type(type) for field, type in self._stream.fields.items()})

    def copy(self) -> Self:
        return copy.copy(self)

    @overload
    def __getitem__(self, item: str) -> Column: ...
    @overload
    def __getitem__(self, item: Operation) -> tuple[Self, Self]: ...
    @overload
    def __getitem__(self, item: list[Any] | slice) -> Self: ...
    def __getitem__(self, item: Any) -> Any:
        """A column by name; a list of columns; a slice of the ticks; or those that pass a condition, and the rest."""
        if isinstance(item, str) and (item in self._stream.fields or not PATTERN.search(item)):
            return Column(item, self._stream.type_of(item))
        if isinstance(item, Operation):
            return self.where_clause(item)
        if isinstance(item, slice):
            return self._with(_sliced(self._stream, item))
        kept = self._matching([name for name in map(column_name, listed(item)) if name not in TIME_NAMES])
        return self._renamed({field: field for field in kept})

    def __setitem__(self, name: str | Column, value: object) -> None:
        stream, name, computed = self._stream, column_name(name), operation(value).stored()
        if name in TIME_NAMES:
            raise NotImplementedError("changing the ticks' Time is not implemented")
        distinct_names([name])
        computed.check(stream)
        self._stream = assigned(stream, name, computed)

    def __getattr__(self, name: str) -> Column:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self._stream.fields or name in TIME_NAMES:
            return self[name]
        hint = near_miss(name, self._stream.fields)
        raise MissingFeatureError(f"Source.{name} is not implemented, and there is no column of that name{hint}")

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("_") or "_stream" not in vars(self):
            super().__setattr__(name, value)
        else:
            self[name] = value

    def where(self, condition: Operation, discard_on_match: bool = False, stop_on_first_mismatch: bool = False) -> Self:
        """The ticks that pass a condition."""
        return self.where_clause(condition, discard_on_match, stop_on_first_mismatch)[0]

    def where_clause(
        self, condition: Operation, discard_on_match: bool = False, stop_on_first_mismatch: bool = False
    ) -> tuple[Self, Self]:
        """The ticks that pass a condition, and the rest."""
        stream, test = self._stream, operation(condition).truth()
        test = ~test if flag("discard_on_match", discard_on_match) else test
        stops = flag("stop_on_first_mismatch", stop_on_first_mismatch)
        test.check(stream)

        def passes(run: Run) -> Json:
            value = test.render(Scope(stream, run, is_in_series=stops))
            return stream.per_symbol({"uniform": {"running": "min"}}, value) if stops else value

        return self._with(stream.where(passes)), self._with(stream.where(lambda run: plan.row("not", passes(run))))

    def drop(self, columns: Any, inplace: bool = False) -> Self:
        """Without some columns, which may be given by regular expressions."""
        dropped = self._matching(columns)
        return self._renamed({field: field for field in self._stream.fields if field not in dropped}, inplace)

    def rename(
        self, columns: Mapping[Any, str], use_regex: bool = False, fields_to_skip: Any = None, inplace: bool = False
    ) -> Self:
        """With new names for some columns. With `use_regex`, each pair is a regular expression and its replacement."""
        names, skipped = {field: field for field in self._stream.fields}, self._matching(fields_to_skip)
        for old, new in columns.items():
            if flag("use_regex", use_regex):
                matches = (re.fullmatch(old, field) for field in self._stream.fields if field not in skipped)
                names |= {match.string: match.expand(new) for match in matches if match}
            elif (field := self._field(old)) not in skipped:
                names[field] = new
        return self._renamed(names, inplace)

    def add_prefix(self, prefix: str, inplace: bool = False, columns: Any = None, ignore_columns: Any = None) -> Self:
        """With text in front of the names of `columns`, or of all but `ignore_columns`."""
        return self._affixed(lambda name: prefix + name, columns, ignore_columns, inplace)

    def add_suffix(self, suffix: str, inplace: bool = False, columns: Any = None, ignore_columns: Any = None) -> Self:
        """With text after the names of `columns`, or of all but `ignore_columns`."""
        return self._affixed(lambda name: name + suffix, columns, ignore_columns, inplace)

    def _affixed(self, affix: Callable[[str], str], columns: Any, ignored: Any, inplace: bool) -> Self:
        if listed(columns) and listed(ignored):
            raise ValueError("give columns or ignore_columns, not both")
        changed = self._matching(columns) if listed(columns) else self._stream.fields
        return self.rename({field: affix(field) for field in changed}, fields_to_skip=ignored, inplace=inplace)

    def _renamed(self, names: Mapping[str, str], inplace: bool = False) -> Self:
        return self._with(self._stream.renamed(names), inplace)

    def _field(self, column: object) -> str:
        name = column_name(column)
        self._stream.type_of(name)
        if name not in self._stream.fields:
            raise ValueError(f"{name} is not a field, so it cannot be chosen, dropped or renamed")
        return name

    def _matching(self, columns: Any) -> list[str]:
        fields, found = self._stream.fields, []
        for name in map(column_name, listed(columns)):
            is_pattern = name not in fields and PATTERN.search(name)
            found += [field for field in fields if re.search(name, field)] if is_pattern else [self._field(name)]
        return found

    first = _method(agg.first_tick)
    last = _method(agg.last_tick)
    high = _method(agg.high_tick)
    low = _method(agg.low_tick)
    distinct = _method(agg.distinct)
    ranking = _method(agg.ranking)
    percentile = _method(agg.percentile)
    find_value_for_percentile = _method(agg.find_value_for_percentile)
    exp_w_average = _method(agg.exp_w_average)
    exp_tw_average = _method(agg.exp_tw_average)
    standardized_moment = _method(agg.standardized_moment)
    portfolio_price = _method(agg.portfolio_price)
    return_ep = _method(agg.return_ep)
    linear_regression = _method(agg.linear_regression)
    partition_evenly_into_groups = _method(agg.partition_evenly_into_groups)

    def high_time(self, *args: Any, **kwargs: Any) -> Self:
        """The time of the greatest value, as VALUE."""
        return agg.high_time(*args, **kwargs).apply(self, "VALUE")

    def low_time(self, *args: Any, **kwargs: Any) -> Self:
        """The time of the least value, as VALUE."""
        return agg.low_time(*args, **kwargs).apply(self, "VALUE")

    def agg(self, aggs: Mapping[str, Aggregation], **buckets: Unpack[BucketParameters]) -> Self:
        """Several aggregations over the same buckets, each under its name."""
        compute = Compute(buckets)
        for name, aggregation in members(aggs).items():
            compute.add(name, aggregation)
        return compute.apply(self)


def _sliced(stream: Stream, ticks: slice) -> Stream:
    """Each symbol's ticks, as a slice of a list of them."""
    if isinstance(ticks.start, list):
        raise NotImplementedError("reordering columns by a slice is not implemented; list them all")
    start, step = whole("a slice's start", ticks.start or 0), 1 if ticks.step is None else ticks.step
    stop = None if ticks.stop is None else whole("a slice's stop", ticks.stop)
    number = stream.per_symbol(
        {"uniform": {"running": "sum"}}, plan.row("not", plan.row("isNull", stream.column("Time")))
    )

    def place(index: int) -> Json:
        count = stream.per_symbol({"aggregate": "count"}, stream.column("Time"))
        from_end = plan.row("greater", plan.row("add", count, plan.literal(index)), plan.literal(0))
        return from_end if index < 0 else plan.literal(index)

    is_kept = plan.compare("more", number, place(start))
    if stop is not None:
        is_kept = plan.row("lesser", is_kept, plan.compare("atMost", number, place(stop)))
    if whole("a slice's step", step, 1) > 1:
        phase = plan.row("mod", plan.row("subtract", number, place(start)), plan.literal(step))
        is_kept = plan.row("lesser", is_kept, plan.compare("equal", phase, plan.literal(1)))
    if (start, step) != (0, 1) or (stop is not None and stop < 0):
        return stream.where(fixed(is_kept))
    if stop is None:
        return stream
    # A limit stops reading once it has its ticks, but it counts all symbols' together.
    return stream.then(
        lambda run, rows: plan.then(rows, limit=stop) if len(run.symbols) == 1 else plan.then(rows, filter=is_kept)
    )
