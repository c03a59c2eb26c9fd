"""Columns, and what is computed from them tick by tick."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from ticklake.otp import _plan as plan
from ticklake.otp._checks import MissingFeatureError, whole
from ticklake.otp._plan import Json
from ticklake.otp._stream import PROBE, SYMBOL_NAME, TIME_NAMES, Run, Stream
from ticklake.otp._times import MILLISECOND, TIMES, DatePart, Month, instant, timestamp


class nsectime(int):
    """The type of times, in a schema."""


def python_type(type: str) -> type:
    return {"long": int, "int": int, "timespan": int, "float": float, "boolean": float}.get(
        type, str if type in plan.TEXTS else nsectime
    )


class Scope:
    """Where an operation is computed."""

    def __init__(self, stream: Stream, run: Run, *, is_in_series: bool = False) -> None:
        self.stream, self.run, self._is_in_series = stream, run, is_in_series

    def shifted(self, value: Json, back: int) -> Json:
        function = ({"uniform": "prev"}, value) if back == 1 else ({"uniform": "xprev"}, plan.literal(back), value)
        return plan.call(*function) if self._is_in_series else self.stream.per_symbol(*function)


class Operation:
    """A value for each tick. It names its columns, so it serves for any source that has them."""

    __array_ufunc__ = None

    def __init__(self, render: Callable[[Scope], Json], reads: Mapping[str, str], type: str | None = None) -> None:
        self.render, self.reads = render, reads
        self.type = type or self._type()

    def _type(self) -> str:
        """The engine says what the type is, or why there is none."""
        fields = {name: type for name, type in self.reads.items() if name not in (*TIME_NAMES, SYMBOL_NAME)}
        stream = Stream(lambda _: None, fields)
        try:
            return stream.project(lambda _: {".": self.render(Scope(stream, PROBE))}).fields["."]
        except TypeError as error:
            raise TypeError(str(error).removeprefix(".: ")) from None

    @property
    def dtype(self) -> type:
        return bool if self.type == "boolean" else python_type(self.type)

    def check(self, stream: Stream, error: type[Exception] = KeyError) -> None:
        """Refuses a stream that lacks a column that is read."""
        for name in self.reads:
            stream.type_of(name, error)

    def stored(self) -> Operation:
        """The value as a field holds it. OneTick has no booleans."""
        return row({"cast": "float"}, self) if self.type == "boolean" else self

    def truth(self) -> Operation:
        if self.type not in plan.NUMBERS:
            raise TypeError(f"a condition must be a comparison or a number, not a {self.type}")
        return self if self.type == "boolean" else row({"cast": "boolean"}, self)

    def __add__(self, other: Any) -> Operation:
        if self.type in plan.TEXTS:
            raise NotImplementedError("adding text is not implemented")
        if isinstance(other, DatePart):
            return self._later(other)
        other = operation(other)
        if "timestamp" not in (self.type, other.type) or self.type == other.type:
            return row("add", self, other)
        time, amount = (self, other) if self.type == "timestamp" else (other, self)
        return row("add", time, amount if amount.type == "timespan" else amount * MILLISECOND)

    def __sub__(self, other: Any) -> Operation:
        if isinstance(other, DatePart):
            return self._later(-other)
        if self.type != "timestamp":
            return row("subtract", self, other)
        if operation(other).type != "timestamp":
            return self + -operation(other)
        return row("div", row({"cast": "long"}, row("subtract", self, other)), MILLISECOND)

    def _later(self, part: DatePart) -> Operation:
        if python_type(self.type) is not nsectime:
            raise TypeError(f"{part!r} can only be added to a time, not to a {self.type}")

        def render(scope: Scope) -> Json:
            if part.nanoseconds:
                length = whole(repr(part), part.n * part.nanoseconds)
                return plan.row("add", self.render(scope), plan.literal(length, "timespan"))
            step = {"count": part.n, "months": isinstance(part, Month), "zone": scope.run.zone}
            return plan.row({"later": step}, self.render(scope))

        return Operation(render, self.reads, "timestamp")

    def __rsub__(self, other: Any) -> Operation:
        return operation(other) - self

    def __mul__(self, other: Any) -> Operation:
        return row("multiply", self, other)

    def __truediv__(self, other: Any) -> Operation:
        return row("divide", self, other)

    def __rtruediv__(self, other: Any) -> Operation:
        return row("divide", other, self)

    def __mod__(self, other: Any) -> Operation:
        return row("mod", self, other)

    def __neg__(self) -> Operation:
        return row("neg", self)

    def __abs__(self) -> Operation:
        return row("abs", self)

    def __eq__(self, other: Any) -> Operation:  # type: ignore[override]
        return row({"compare": "equal"}, self, other)

    def __ne__(self, other: Any) -> Operation:  # type: ignore[override]
        return row({"compare": "notEqual"}, self, other)

    def __lt__(self, other: Any) -> Operation:
        return row({"compare": "less"}, self, other)

    def __le__(self, other: Any) -> Operation:
        return row({"compare": "atMost"}, self, other)

    def __gt__(self, other: Any) -> Operation:
        return row({"compare": "more"}, self, other)

    def __ge__(self, other: Any) -> Operation:
        return row({"compare": "atLeast"}, self, other)

    def __and__(self, other: Any) -> Operation:
        return row("lesser", self.truth(), operation(other).truth())

    def __or__(self, other: Any) -> Operation:
        return row("greater", self.truth(), operation(other).truth())

    def __invert__(self) -> Operation:
        return row("not", self.truth())

    def __bool__(self) -> NoReturn:
        raise TypeError("an operation has a value for each tick; combine conditions with &, | and ~")

    def __getattr__(self, name: str) -> NoReturn:
        raise MissingFeatureError(f"Operation.{name} is not implemented")

    __radd__, __rmul__, __rand__, __ror__ = __add__, __mul__, __and__, __or__
    __hash__ = object.__hash__


class Column(Operation):
    """A column of a source."""

    __iter__ = None

    def __init__(self, name: str, type: str) -> None:
        super().__init__(lambda scope: scope.stream.column(name), {name: type}, type)
        self.name = name

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Column({self.name!r})"

    def __getitem__(self, offset: int) -> Operation:
        """The column's value so many ticks later or, if that is negative, earlier. Past the ends it is the filler."""
        back = -whole("a column's index", offset)
        return Operation(lambda scope: plan.filled(scope.shifted(self.render(scope), back), self.type), self.reads)


def assigned(stream: Stream, field: str, value: Operation) -> Stream:
    """The stream with a value in a field. Assignments that do not read one another share a step of the plan."""
    before, values = stream.assignments or (stream, {})
    if values.keys() & value.reads.keys():
        before, values = stream, {}
    values = {**values, field: value}

    def fields(run: Run) -> dict[str, Json]:
        return before.columns() | {name: value.render(Scope(before, run)) for name, value in values.items()}

    return replace(before.project(fields), assignments=(before, values))


def row(function: Json, *arguments: Any) -> Operation:
    operands = [operation(argument) for argument in arguments]
    reads = {name: type for operand in operands for name, type in operand.reads.items()}
    return Operation(lambda scope: plan.row(function, *[operand.render(scope) for operand in operands]), reads)


def operation(value: object) -> Operation:
    """An operation, or a constant as one."""
    if isinstance(value, Operation):
        return value
    type = type_of_constant(value)
    constant = constant_of(value, type)
    if type == "timestamp":
        return Operation(lambda scope: plan.literal(instant(constant, scope.run.zone), type), {}, type)
    return Operation(lambda _: plan.literal(constant, type), {}, type)


def type_of_constant(value: object) -> str:
    kinds = {"boolean": (bool, np.bool_), "long": (Integral,), "float": (Real,), "symbol": (str,), "timestamp": TIMES}
    for type, classes in kinds.items():
        if isinstance(value, classes):
            return type
    raise TypeError(f"a field holds numbers, text or times, not {value!r}")


def constant_of(value: Any, type: str) -> Any:
    if type == "timestamp":
        return timestamp("a time", value)
    return whole("an integer", value) if type == "long" else {"boolean": int, "float": float}.get(type, str)(value)


def column_name(column: object) -> str:
    """The name of a column that is given by itself or by name."""
    if not isinstance(column, str | Column):
        raise TypeError(f"expected a column or its name, not {column!r}")
    return str(column)
