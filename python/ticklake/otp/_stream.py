"""What a source stands for: a recipe for a plan, which is made once a run gives the symbols, the range and the zone.

Every plan has a time column, a hidden id column and the fields. It gives each id's rows in order of time. All of a
run's symbols share one plan, so the engine works on them side by side.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ticklake import RequestError
from ticklake.otp import _plan as plan
from ticklake.otp._checks import distinct_names, near_miss
from ticklake.otp._plan import Json
from ticklake.otp._times import Range, instant

if TYPE_CHECKING:
    from ticklake.otp._operation import Operation

ID = ".id"
NO_SYMBOL = ""
"""The id of ticks that belong to no one symbol."""
SYMBOL_NAME = "_SYMBOL_NAME"
TIME_NAMES = ("Time", "TIMESTAMP")


@dataclass(frozen=True)
class Run:
    """What a query is run with."""

    symbols: tuple[str, ...]
    zone: str
    start: int
    end: int
    asked: Range = (None, None)
    """The range that was given to `run`, which overrides those of sources."""

    def over(self, ranges: frozenset[Range]) -> Run:
        """The run for a source that is made of others with these ranges."""
        starts, ends = (
            [instant(time, self.zone) for time in ([asked] if asked else (own[side] for own in ranges)) if time]
            for side, asked in enumerate(self.asked)
        )
        return replace(self, start=min(starts, default=self.start), end=max(ends, default=self.end))


PROBE = Run((NO_SYMBOL,), "UTC", 0, 1)
"""A run for plans that are only checked."""


@dataclass(frozen=True)
class Stream:
    build: Callable[[Run], Json]
    fields: Mapping[str, str]
    """The engine's type of each field, in order."""
    time: str = ".time"
    """The time column. A table's keeps its stored name, so that the engine still sees stored ticks."""
    symbol: str | None = None
    """The symbol that the stream is bound to, whatever it is run for."""
    ranges: frozenset[Range] = frozenset()
    database: Path | None = None
    is_by_id: bool = True
    """Whether the rows of each id come together."""
    assignments: tuple[Stream, Mapping[str, Operation]] | None = None
    """If the last step only assigns fields, the stream before it and their values."""

    def plan(self, run: Run) -> Json:
        run = run.over(self.ranges) if self.ranges else run
        if self.symbol is None or run.symbols == (self.symbol,):
            return self.build(run)
        return self.labelled(self.build(replace(run, symbols=(self.symbol,))), run.symbols)

    def labelled(self, rows: Json, symbols: Sequence[str]) -> Json:
        """A copy of the stream's rows for each symbol."""
        columns = self.passed()
        return plan.appended([plan.then(rows, project=plan.named(columns | {ID: plan.literal(id)})) for id in symbols])

    def name(self, field: str) -> str:
        """A field's column in the plan."""
        return self.time if field in TIME_NAMES else ID if field == SYMBOL_NAME else self._apart(field)

    def _apart(self, field: str) -> str:
        return f"..{field}" if field == self.time else field

    def column(self, field: str) -> Json:
        return plan.column(self.name(field))

    def columns(self) -> dict[str, Json]:
        """Every field."""
        return {field: self.column(field) for field in self.fields}

    def passed(self) -> dict[str, Json]:
        """Every column of the plan."""
        return {name: plan.column(name) for name in (self.time, ID, *map(self._apart, self.fields))}

    def named(self, fields: Mapping[str, Json]) -> Json:
        """Values for the fields of a stream that follows this one."""
        return plan.named({self._apart(field): value for field, value in fields.items()})

    def type_of(self, field: str, error: type[Exception] = KeyError) -> str:
        types = {**self.fields, **dict.fromkeys(TIME_NAMES, "timestamp"), SYMBOL_NAME: "symbol"}
        if field not in types:
            raise error(f"there is no column {field!r}{near_miss(field, types)}")
        return types[field]

    def series(self, run: Run) -> Json:
        return {"time": self.time, "id": ID, "start": run.start, "end": run.end, "ids": run.symbols}

    def joined(self, rows: Json) -> Json:
        return {"plan": rows, "time": self.time, "id": ID}

    def per_symbol(self, function: Json, *arguments: Json) -> Json:
        """A function of all the ticks, which sees each symbol's apart."""
        return plan.call("by", plan.call(function, *arguments), plan.column(ID))

    def then(self, step: Callable[..., Json], *others: Stream, is_by_id: bool | None = None) -> Stream:
        """The stream that `step` makes from a run and the plans of this stream and others.

        The engine checks the step at once, on inputs that have no rows, and so says what the fields are.
        """
        inputs = (self, *others)
        try:
            columns = plan.columns_of(step(PROBE, *(stream._empty() for stream in inputs)))
        except RequestError as error:
            raise TypeError(str(error)) from None
        databases = {stream.database for stream in inputs if stream.database}
        if len(databases) > 1:
            raise NotImplementedError("a query on several databases is not implemented; keep its tables in one")
        return Stream(
            lambda run: step(run, *[stream.plan(run) for stream in inputs]),
            {name.removeprefix(".."): type for name, type in columns.items() if name not in (self.time, ID)},
            self.time,
            self.symbol if all(stream.symbol is not None for stream in others) else None,
            frozenset().union(*(stream.ranges for stream in inputs)),
            next(iter(databases), None),
            self.is_by_id if is_by_id is None else is_by_id,
        )

    def _empty(self) -> Json:
        types = ("timestamp", "symbol", *self.fields.values())
        return plan.values((name, type, ()) for name, type in zip(self.passed(), types, strict=True))

    def project(self, fields: Callable[[Run], Mapping[str, Json]], time: Json = None) -> Stream:
        """The stream with other fields, and perhaps other times."""
        leading = plan.named({self.time: time or plan.column(self.time), ID: plan.column(ID)})
        return self.then(lambda run, rows: plan.then(rows, project=leading + self.named(fields(run))))

    def renamed(self, names: Mapping[str, str]) -> Stream:
        """Only these fields, each under its new name."""
        distinct_names(names.values())
        columns = {new: self.column(old) for old, new in names.items()}
        return self.project(lambda _: columns)

    def filled(self) -> Stream:
        """The stream with the vendor's fillers for nulls."""
        columns = {field: plan.filled(self.column(field), type) for field, type in self.fields.items()}
        return self if columns == self.columns() else self.project(lambda _: columns)

    def where(self, condition: Callable[[Run], Json]) -> Stream:
        return self.then(lambda run, rows: plan.then(rows, filter=condition(run)))

    def sorted(self) -> Stream:
        """The stream, once its times have been changed or several have been appended."""
        return self.then(lambda _, rows: plan.then(rows, sort=plan.ascending(ID, self.time)), is_by_id=True)

    def across(self, symbols: Callable[[Run], tuple[str, ...]]) -> Stream:
        """One series, of the stream's runs for some symbols. Ties in time come in the symbols' order."""

        def build(run: Run) -> Json:
            listed = symbols(run)
            rows = self.plan(replace(run, symbols=listed))
            if list(listed) == sorted(listed):
                return self.labelled(plan.then(rows, sort=plan.ascending(self.time, ID)), run.symbols)
            places = plan.row({"lookup": {id: f"{place:010}" for place, id in enumerate(listed)}}, plan.column(ID))
            rows = plan.then(rows, project=plan.named(self.passed() | {".place": places}))
            return self.labelled(plan.then(rows, sort=plan.ascending(self.time, ".place")), run.symbols)

        return self.bound(NO_SYMBOL, build)

    def bound(self, symbol: str, build: Callable[[Run], Json] | None = None) -> Stream:
        """The stream as it is run for one symbol, or with its plan made another way."""
        return replace(self, build=build or self.plan, symbol=symbol, assignments=None)
