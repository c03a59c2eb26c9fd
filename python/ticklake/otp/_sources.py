"""Where ticks come from: the program itself, or a table."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ticklake.otp import _plan as plan
from ticklake.otp._checks import distinct_names, near_miss, one_of, refuse, whole
from ticklake.otp._config import config
from ticklake.otp._operation import Operation, constant_of, python_type, type_of_constant
from ticklake.otp._plan import Json
from ticklake.otp._run import symbols_of
from ticklake.otp._source import Source
from ticklake.otp._stream import ID, NO_SYMBOL, PROBE, Run, Stream
from ticklake.otp._times import MILLISECOND, DatePart, Range, Time, at, instant, range_of, timestamp

NOT_FIELDS = ("db", "tick_type", "timezone_for_time", "query_parameters", "offset_part")
NOT_TICK_FIELDS = (*NOT_FIELDS, "bucket_time", "bucket_interval", "bucket_units", "num_ticks_per_timestamp")


class Ticks(Source):
    """Ticks from a dict of columns, from a header and rows, or from columns as keywords.

    Tick i comes i milliseconds after the query's start, or at `offset[i]`: milliseconds, or a date part such as
    `Second(5)`. One that would come after the query's end comes at the end. A column `time` gives the times instead.
    """

    def __init__(
        self,
        data: Mapping[str, Sequence[Any]] | Sequence[Sequence[Any]] | None = None,
        symbol: Any = None,
        *,
        start: Time | None = None,
        end: Time | None = None,
        **columns: Any,
    ) -> None:
        refuse("Ticks", {name: columns.pop(name, None) for name in NOT_FIELDS})
        offset = {"offset": columns.pop("offset")} if "offset" in columns else {}
        if data is not None and columns:
            raise ValueError("Ticks takes data or columns as keywords, not both")
        columns = _columns_of(columns if data is None else data)
        if offset.keys() & columns.keys():
            raise ValueError("offset is both a parameter and a column")
        for given in offset.values():
            count = max(map(len, columns.values()))
            columns["offset"] = list(given) if pd.api.types.is_list_like(given) else [given or 0] * count
        self._stream = _bound(_given(columns), symbol, range_of(start, end))


class Tick(Source):
    """One tick, at `time` or at `offset` after the query's start."""

    def __init__(
        self,
        data: Mapping[str, Any] | None = None,
        offset: int | DatePart = 0,
        *,
        time: Time | None = None,
        symbol: Any = None,
        start: Time | None = None,
        end: Time | None = None,
        date: Time | None = None,
        **fields: Any,
    ) -> None:
        refuse("Tick", {name: fields.pop(name, None) for name in NOT_TICK_FIELDS})
        if bool(data) == bool(fields):
            raise ValueError("Tick takes at least one field, in data or as keywords")
        columns = {name: [value] for name, value in (data or fields).items() if value is not None}
        columns |= {name: [value] for name, value in (("offset", offset), ("time", time)) if value}
        self._stream = _bound(_given(columns), symbol, range_of(start, end, date))


class DataSource(Source):
    """The ticks of the table `tick_type`, in the database whose folder is `db` or `config.databases[db]`.

    With no symbol it is read for those of `run`. Several symbols are merged into one series.
    """

    def __init__(
        self,
        db: str | os.PathLike[str] | None = None,
        symbol: Any = None,
        tick_type: str | None = None,
        start: Time | None = None,
        end: Time | None = None,
        date: Time | None = None,
        schema: Mapping[str, type] | None = None,
        schema_policy: str = "tolerant",
        *,
        symbols: Any = None,
        **others: object,
    ) -> None:
        refuse("DataSource", others, identify_input_ts=False, back_to_first_tick=0)
        if symbol is not None and symbols is not None:
            raise ValueError("DataSource takes symbol or symbols, not both")
        stream = _stored(db or config.default_db, tick_type)
        policy = one_of("schema_policy", schema_policy, "tolerant", "fail", "manual", "manual_strict")
        if schema:
            stream = _declared(stream, schema, is_whole=policy == "manual_strict")
        self._stream = _bound(stream, symbols if symbol is None else symbol, range_of(start, end, date))


def _bound(stream: Stream, symbols: Any, range: Range) -> Stream:
    if any(range):
        stream = replace(stream, ranges=frozenset([range]))
    if symbols is None:
        return stream
    if isinstance(symbols, Source):
        return stream.across(lambda run: symbols_of(symbols, run))
    names = symbols_of(symbols, PROBE)
    return stream.bound(names[0]) if len(names) == 1 else stream.across(lambda _: names)


def _stored(db: str | os.PathLike[str] | None, tick_type: str | None) -> Stream:
    if isinstance(db, list) or isinstance(tick_type, list):
        raise NotImplementedError("DataSource: a list as db or tick_type is not implemented; merge several sources")
    path = Path(config.databases.get(str(db), db) or "").expanduser().absolute()
    if not db or not path.is_dir():
        hint = near_miss(db, config.databases)
        raise ValueError(f"db must be a database's folder or a key of otp.config.databases, not {db!r}{hint}")
    tables = {table["name"]: table for table in plan.database(path).tables() if table["time"]}
    if tick_type not in tables:
        names = ", ".join(tables) or "none"
        raise ValueError(
            f"tick_type must be a table of ticks in {path} ({names}), not {tick_type!r}{near_miss(tick_type, tables)}"
        )
    time, id, types = (tables[tick_type][part] for part in ("time", "id", "columns"))
    fields = {name: type for name, type in types.items() if name not in (time, id)}
    distinct_names(fields)
    columns = plan.named({time: plan.column(time), ID: plan.column(id)} | {name: plan.column(name) for name in fields})

    def build(run: Run) -> Json:
        if run.symbols == (NO_SYMBOL,):
            raise ValueError(f"no symbol is given for {tick_type!r}: pass symbols to DataSource or to run")
        if any("::" in symbol for symbol in run.symbols):
            raise NotImplementedError("a symbol that names its database, as in 'DB::A', is not implemented")
        is_listed = plan.is_among(plan.column(id), run.symbols)
        during = {"column": time, "period": {"start": run.start, "end": run.end}}
        return plan.then({"scan": tick_type}, during=during, filter=is_listed, project=columns)

    return Stream(build, fields, time, database=path, is_by_id=False)


def _declared(stream: Stream, schema: Mapping[str, type], *, is_whole: bool) -> Stream:
    """Checks a schema against the table's. An integer column may be declared a float."""
    columns = {field: stream.column(field) for field in (schema if is_whole else stream.fields)}
    for field, wanted in schema.items():
        stored = python_type(stream.type_of(field, ValueError))
        if (stored, wanted) == (int, float):
            columns[field] = plan.cast("float", columns[field])
        elif stored is not wanted:
            raise ValueError(f"schema: {field!r} is stored as {stored.__name__}, not {wanted}")
    return stream.project(lambda _: columns)


def _columns_of(data: Any) -> dict[str, list[Any]]:
    if isinstance(data, pd.DataFrame):
        data = {"time" if name == "Time" else name: column for name, column in data.items()}
    elif isinstance(data, list | tuple) and data:
        header, *rows = data
        distinct_names(header)
        for row in (row for row in rows if len(row) != len(header)):
            raise ValueError(f"the row {row!r} has {len(row)} values, but the header has {len(header)}")
        data = {name: [row[place] for row in rows] for place, name in enumerate(header)}
    if not isinstance(data, Mapping) or not data:
        raise ValueError("Ticks takes a dict of columns, a list of a header and rows, or columns as keywords")
    for name in (name for name, column in data.items() if not pd.api.types.is_list_like(column)):
        raise ValueError(f"{name} must be a list of values, not {data[name]!r}")
    return {name: list(column) for name, column in data.items()}


def _given(columns: dict[str, list[Any]]) -> Stream:
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns differ in length: {lengths}")
    if "offset" in columns and "time" in columns:
        raise ValueError("ticks take offset or time, not both")
    count = max(lengths.values(), default=1)
    times = [timestamp("time", time) for time in columns.pop("time", ())]
    offsets = [_offset(offset) for offset in columns.pop("offset", range(count))]
    distinct_names(columns)
    typed = {name: _typed(name, column) for name, column in columns.items()}

    def build(run: Run) -> Json:
        stamps = [_within(time, run) for time in times] or [min(_after(offset, run), run.end) for offset in offsets]
        cells = [(stream.time, "timestamp", stamps)]
        for name, (type, values) in typed.items():
            cells.append((name, type, [instant(time, run.zone) for time in values] if type == "timestamp" else values))
        return stream.labelled(plan.then(plan.values(cells), sort=plan.ascending(stream.time)), run.symbols)

    stream = Stream(build, {name: type for name, (type, _) in typed.items()})
    return stream


def _typed(name: str, values: list[Any]) -> tuple[str, list[Any]]:
    """A column's type, and its values as a plan holds them. None is the type's filler."""
    if any(isinstance(value, Operation) for value in values):
        raise NotImplementedError(f"{name}: an operation as a tick's value is not implemented; assign it afterwards")
    examples = {value.__class__: value for value in values if value is not None}.values()
    types = {type_of_constant(value).replace("boolean", "float") for value in examples} or {"float"}
    if len(types) > 1 and types != {"long", "float"}:
        raise TypeError(f"{name} mixes values of different types, such as {' and '.join(map(repr, examples))}")
    type = min(types)
    filler = {"long": 0, "symbol": "", "timestamp": at(0, "UTC")}.get(type, math.nan)
    values = [filler if value is None else constant_of(value, type) for value in values]
    # JSON has no NaN or infinity.
    return type, [value if math.isfinite(value) else str(value) for value in values] if type == "float" else values


def _offset(offset: object) -> int | DatePart:
    """Nanoseconds, unless the offset follows the calendar."""
    if not isinstance(offset, DatePart):
        return whole("offset", offset, 0) * MILLISECOND
    whole("offset", offset.n, 0)
    return offset.n * offset.nanoseconds if offset.nanoseconds else offset


def _after(offset: int | DatePart, run: Run) -> int:
    return run.start + offset if isinstance(offset, int) else int((offset + at(run.start, run.zone)).value)


def _within(time: pd.Timestamp, run: Run) -> int:
    stamp = instant(time, run.zone)
    if not run.start <= stamp <= run.end:
        raise ValueError(
            f"time: {time} is outside the query, from {at(run.start, run.zone)} to {at(run.end, run.zone)}"
        )
    return stamp
