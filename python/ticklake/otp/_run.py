"""Running a source, and making pandas frames of the result."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ticklake._cluster import Cluster
from ticklake.otp import _plan as plan
from ticklake.otp._checks import flag, refuse
from ticklake.otp._config import config
from ticklake.otp._plan import Json
from ticklake.otp._stream import ID, NO_SYMBOL, Run, Stream
from ticklake.otp._times import Time, at, instant, range_of

if TYPE_CHECKING:
    from ticklake.otp._source import Source


def run(
    query: Source,
    *,
    symbols: Any = None,
    start: Time | None = None,
    end: Time | None = None,
    date: Time | None = None,
    timezone: str | None = None,
    require_dict: bool = False,
    cluster: Cluster = None,
    **others: object,
) -> pd.DataFrame | dict[str, pd.DataFrame]:
    """Computes a source's ticks, as a frame or, for several symbols or with `require_dict`, a frame for each symbol.

    The range is the one given here, or else the source's, or else `config`'s. Times are shown in the query's zone.
    With `cluster="ray"`, the work is done by the Ray cluster that this process has joined.
    """
    refuse("run", others, running=False, time_as_nsec=True)
    stream, zone = stream_of(query), config.zone(timezone)
    defaults = instant(config.default_start_time, zone), instant(config.default_end_time, zone)
    symbol = (config.default_symbol or NO_SYMBOL) if stream.symbol is None else stream.symbol
    run = Run((symbol,), zone, *defaults, range_of(start, end, date)).over(stream.ranges)
    if run.start >= run.end:
        raise ValueError(f"start must be before end, but they are {at(run.start, zone)} and {at(run.end, zone)}")
    if symbols is not None:
        run = replace(run, symbols=symbols_of(symbols, run))
    is_dict = flag("require_dict", require_dict) or len(run.symbols) > 1 or hasattr(symbols, "_stream")
    try:
        frames = _frames(_table(stream, run, cluster), run.symbols)
    except RecursionError:
        raise ValueError("the query has too many steps, or an operation nests too deeply") from None
    return frames if is_dict else frames[run.symbols[0]]


def stream_of(source: Any) -> Stream:
    stream = getattr(source, "_stream", None)
    if isinstance(stream, Stream):
        return stream
    if callable(source):
        raise NotImplementedError("a function in place of a source is not implemented")
    hint = "; source[condition] is a pair, of the ticks kept and rejected" * isinstance(source, tuple)
    raise TypeError(f"expected a source, not a {type(source).__name__}{hint}")


def symbols_of(symbols: Any, run: Run) -> tuple[str, ...]:
    """One symbol or a list of them, or those in the column SYMBOL_NAME of a frame or a source."""
    if hasattr(symbols, "_stream"):
        symbols = _table(stream_of(symbols), replace(run, symbols=(NO_SYMBOL,))).to_pandas()
    if isinstance(symbols, pd.DataFrame):
        if "SYMBOL_NAME" not in symbols:
            raise ValueError("symbols has no column SYMBOL_NAME")
        symbols = symbols["SYMBOL_NAME"]
    names = list(symbols) if pd.api.types.is_list_like(symbols) else [symbols]
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(f"symbols must be a symbol or a list of them, not {symbols!r}")
    return tuple(dict.fromkeys(names))


def _table(stream: Stream, run: Run, cluster: Cluster = None) -> pa.Table:
    """The result by id, in the frame's types. It ends with the id if there are several."""
    rows = stream.plan(run)
    if not stream.is_by_id:
        rows = plan.then(rows, sort=plan.ascending(ID, stream.time))
    columns = {"Time": plan.row({"wall": run.zone}, stream.column("Time"))}
    columns |= {field: _shown(stream.column(field), type, run) for field, type in stream.fields.items()}
    if len(run.symbols) > 1:
        columns[ID] = plan.column(ID)
    return plan.table_of(plan.then(rows, project=plan.named(columns)), stream.database, cluster)


def _shown(value: Json, type: str, run: Run) -> Json:
    value = plan.filled(value, type)
    if type == "timestamp":
        return plan.row({"wall": run.zone}, value)
    return plan.cast({"boolean": "float", "date": "timestamp"}[type], value) if type in ("boolean", "date") else value


def _frames(table: pa.Table, symbols: tuple[str, ...]) -> dict[str, pd.DataFrame]:
    """One frame is made, of which each symbol's is a slice."""
    frame = pa.table({name: _plain(table[name]) for name in table.column_names if name != ID}).to_pandas()
    if len(symbols) == 1:
        return {symbols[0]: frame}
    rows: dict[str, slice] = {}
    for symbol, start, end in _runs(table[ID]):
        rows[symbol] = slice(rows[symbol].start if symbol in rows else start, end)
    return {symbol: frame.iloc[rows.get(symbol, slice(0))].reset_index(drop=True) for symbol in symbols}


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("ns"))
    if pa.types.is_dictionary(column.type) or pa.types.is_string(column.type):
        text = column.cast(pa.large_string())
        return text.fill_null("") if text.null_count else text
    return column


def _runs(ids: pa.ChunkedArray) -> Iterator[tuple[str, int, int]]:
    """Each stretch of rows that have one id: the id, and where it starts and ends."""
    offset = 0
    for chunk in ids.chunks:
        codes = chunk.indices.fill_null(-1).to_numpy()
        ends = [*(np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist(), len(codes)]
        for start, end in zip([0, *ends], ends, strict=False):
            yield chunk[start].as_py() or NO_SYMBOL, offset + start, offset + end
        offset += len(codes)
