"""Live appends, to a folder or through a server."""

from __future__ import annotations

import datetime as dt
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ticklake._inputs import ArrowStream, from_pandas
from ticklake._ticklake import RequestError
from ticklake._values import is_instance, simplify

Rows: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]] | ArrowStream | bytes


@dataclass(frozen=True)
class AppendReport:
    """What an append did."""

    rows: int
    """How many rows were added."""
    repeat: bool
    """Whether the table had been given the key before, so that nothing was added."""


class Appends(ABC):
    """Anything that takes live ticks: what `open` and `connect` give."""

    def append(
        self,
        table: str,
        rows: Rows,
        *,
        key: str | None = None,
        time: str | None = None,
        time_format: str | None = None,
        date: str | dt.date | None = None,
        tz: str | dt.tzinfo | None = None,
        id: str | None = None,
        id_value: str | None = None,
        types: Mapping[str, str] | None = None,
    ) -> AppendReport:
        """Adds ticks to a table, which is created if need be. On return they are durable, and every process sees them.

        Args:
            table: The table's name.
            rows: A pandas, Polars or Arrow table; a dict for one row, or a list of them; or the bytes of CSV or JSON.
            key: Names the batch, so that sending it again adds nothing.
            time: The time column of a new table. This and the rest are as for `ingest`.
            time_format: The unit or the pattern of the times.
            date: The date, for rows that have only the time of day.
            tz: The zone of the times that name none. By default it is UTC.
            id: The id column of a new table.
            id_value: The id of every row, for rows that have no id column.
            types: Types for new columns, in place of the inferred ones: `{"size": "float"}`.
        """
        given = {"time": time, "time_format": time_format, "date": date, "tz": tz, "id": id, "id_value": id_value}
        options = {name: str(value) for name, value in given.items() if value is not None}
        return self._append(table, _portable(rows), key, options, dict(types or {}))

    @abstractmethod
    def _append(
        self, table: str, rows: ArrowStream | bytes, key: str | None, options: dict[str, str], types: dict[str, str]
    ) -> AppendReport: ...


def _portable(rows: Any) -> ArrowStream | bytes:
    if isinstance(rows, Mapping | list | tuple):
        return _json_lines([rows] if isinstance(rows, Mapping) else rows)
    if is_instance(rows, "pandas", "DataFrame"):
        return from_pandas(rows)
    if not isinstance(rows, bytes) and not hasattr(rows, "__arrow_c_stream__"):
        raise RequestError(f"rows: {type(rows).__name__} is not a table, a dict, a list of dicts, or bytes")
    portable: ArrowStream | bytes = rows
    return portable


def _json_lines(rows: Sequence[Any]) -> bytes:
    """Lines, and not a list, since only there may NaN and Infinity stand bare."""
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise RequestError(f"rows: row {number} is a {type(row).__name__}, not a dict of columns and their values")
        if any(isinstance(value, list | tuple) or getattr(value, "ndim", 0) for value in row.values()):
            raise RequestError(f"rows: row {number} has a list as a value; for whole columns, give a pyarrow.table")
    return "\n".join(map(json.JSONEncoder(default=simplify).encode, rows)).encode() or b"[]"
