"""A database in a folder."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ticklake import _ticklake
from ticklake._inputs import Source, inputs
from ticklake._ticklake import RequestError

# Importing pyarrow takes far longer than a small command, which has no use for it.
if TYPE_CHECKING:
    import pyarrow as pa

Request: TypeAlias = dict[str, Any] | str
"""The arguments of an API, as a dict or as JSON text."""


@dataclass(frozen=True)
class IngestReport:
    """What an ingest did."""

    rows: int
    """How many rows were added."""
    dates: list[str]
    """Their UTC dates, such as `2024-01-02`, in order."""
    skipped: list[str]
    """The files that were already in, and so were left out."""
    notes: list[str]
    """What else there is to know about how the inputs were read."""


@dataclass(frozen=True)
class TableInfo:
    """A table, and how much it holds."""

    name: str
    columns: dict[str, str]
    """The type of each column, in order."""
    time: str | None
    """The time column. A reference table has none."""
    id: str | None
    """The id column. A reference table has none."""
    rows: int
    bytes: int
    """The size on disk."""
    dates: dict[str, int]
    """The number of ticks on each UTC date that has any, in order."""
    bars: dict[str, Literal["current", "stale", "missing"]]
    """The state of each date's bars, if the table has bars."""
    bar_tables: list[str]
    """The names of its minute and day bars, if it has bars."""
    fault: str | None
    """The mistake in the settings that keeps the state of its bars from being known."""


@dataclass(frozen=True)
class BarReport:
    """What a generation of bars did."""

    dates: list[str]
    """The UTC dates whose bars were written, in order."""
    minute_bars: int
    """How many minute bars those have."""
    day_bars: int
    """How many day bars."""
    current: int
    """How many dates had current bars already."""
    overtaken: list[str]
    """The dates that changed while their bars were being computed, and so are still to do."""


class Database:
    """A folder of tables. Each call sees the latest commit of any process.

    A database may be shared by threads, inherited through `fork` and pickled. Calls release the GIL, and Ctrl-C stops
    them. A refusal raises `RequestError`, and leaves the database as it was.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._native = _ticklake.Database(Path(path).expanduser())

    def __repr__(self) -> str:
        return f"ticklake.open({str(self.path)!r})"

    def __reduce__(self) -> tuple[type[Database], tuple[Path]]:
        return type(self), (self.path,)

    @property
    def path(self) -> Path:
        """The folder."""
        return self._native.path

    def query(self, api: str, request: Request) -> pa.Table:
        """Answers a request to the API of this name, such as `getStats`."""
        return self._native.query(api, request)

    def get_ticks(self, **arguments: Any) -> pa.Table:
        """Selects ticks. `table`, `startTS` and `endTS` are required."""
        return self.query("getTicks", arguments)

    def get_stats(self, **arguments: Any) -> pa.Table:
        """Aggregates ticks. `table`, `startTS`, `endTS`, and `analytics` or `agg` are required."""
        return self.query("getStats", arguments)

    def get_bars(self, **arguments: Any) -> pa.Table:
        """Aggregates bars. `table`, `startTS`, `endTS` and `analytics` are required."""
        return self.query("getBars", arguments)

    def aggregate(self, **arguments: Any) -> pa.Table:
        """Aggregates each id's buckets or sliding windows. `table`, `startTS`, `endTS` and `agg` are required."""
        return self.query("aggregate", arguments)

    def join_with_aggregated_window(self, **arguments: Any) -> pa.Table:
        """Gives each tick aggregates over a window of ticks. `table`, `startTS`, `endTS` and `agg` are required."""
        return self.query("joinWithAggregatedWindow", arguments)

    def join_by_time(self, **arguments: Any) -> pa.Table:
        """Gives each tick the latest ticks of other tables. `table`, `startTS`, `endTS` and `join` are required."""
        return self.query("joinByTime", arguments)

    def getdata(self, **arguments: Any) -> pa.Table:
        """Selects or aggregates ticks, as TorQ does. `tablename`, `starttime` and `endtime` are required."""
        return self.query("getdata", arguments)

    def buildquery(self, **arguments: Any) -> pa.Table:
        """Checks a `getdata` request, and describes the work in the columns `proc` and `query`. No tick is read."""
        return self.query("buildquery", arguments)

    def stream(self, api: str, request: Request) -> pa.RecordBatchReader:
        """Like `query`, but computes the batches as they are read, from the data as it is now."""
        import pyarrow as pa

        return pa.RecordBatchReader.from_batches(*self._native.stream(api, request))

    def explain(self, api: str, request: Request) -> str:
        """Checks a request and describes what it would read and skip, without running it."""
        return self._native.explain(api, request)

    def ingest(
        self,
        table: str,
        source: Source | Sequence[Source],
        *,
        time: str | None = None,
        id: str | None = None,
        id_value: str | None = None,
        tz: str | dt.tzinfo = "UTC",
        types: Mapping[str, str] | None = None,
        decimal: Literal["point", "comma"] | None = None,
        date_order: Literal["dmy", "mdy"] | None = None,
        reference: bool = False,
        replace: bool = False,
    ) -> IngestReport:
        """Adds rows to a table, which is created if need be: all of them or none.

        Args:
            table: The table's name.
            source: A CSV, Parquet or Arrow file; a pandas, Polars or Arrow table; or a list of these. A file that is
                already in is skipped, but a table is added however often it is given.
            time: The time column, if it is not the table's or called `time`, `timestamp`, `datetime` or `ts`.
            id: The id column, if it is not the table's or called `sym`, `symbol` or `ticker`.
            id_value: The id of every row, for a source that has no id column.
            tz: The zone of the times that name none.
            types: Types for columns, in place of the inferred ones: `{"size": "float"}`.
            decimal: The decimal mark, for a file whose numbers leave it open.
            date_order: The order of day and month, for a file whose dates leave it open.
            reference: Makes a reference table: one with no time and no id.
            replace: Replaces the dates that the source covers, or the whole of a reference table.
        """
        keys = {"time": time, "id": id, "id_value": id_value, "reference": reference}
        reading = {"tz": tz, "types": types, "decimal": decimal, "date_order": date_order}
        return IngestReport(**self._native.ingest(table, inputs(source), {**keys, **reading, "replace": replace}))

    def tables(self) -> dict[str, TableInfo]:
        """Every table, by name."""
        return {fields["name"]: TableInfo(**fields) for fields in self._native.tables()}

    def generate_bars(
        self,
        table: str,
        date: str | dt.date | Iterable[str | dt.date] | None = None,
        *,
        only: str | Iterable[str] = (),
        timeout: float | dt.timedelta | None = None,
    ) -> BarReport:
        """Stores a table's minute and day bars, where they are missing or stale. Each date commits by itself.

        Args:
            table: The table of ticks.
            date: The UTC date or dates to look at. By default they are all looked at.
            only: The minute columns to store. The others are computed for any request that needs them.
            timeout: How long to go on for, as a `timedelta` or in milliseconds. Another call resumes.
        """
        dates = [] if date is None else _dates(date)
        columns = [only] if isinstance(only, str) else list(only)
        limit = timeout if timeout is None or isinstance(timeout, dt.timedelta) else dt.timedelta(milliseconds=timeout)
        if limit is not None and limit <= dt.timedelta(0):
            raise RequestError(f"timeout: expected a time above 0, not {timeout}")
        return BarReport(*self._native.generate_bars(table, dates, columns, limit))

    def delete(
        self, table: str, date: str | dt.date | Iterable[str | dt.date] | None = None, *, all: bool = False
    ) -> int:
        """Deletes a table's ticks on one or more UTC dates or, with `all=True`, the table. Returns how many rows."""
        if all == (date is not None):
            raise RequestError("delete takes either date or all=True")
        if date is None:
            return self._native.delete_table(table)
        return self._native.delete_dates(table, _dates(date))


def _dates(date: str | dt.date | Iterable[str | dt.date]) -> list[str]:
    dates = date if isinstance(date, Iterable) and not isinstance(date, str) else [date]
    return [_date_text(each) for each in dates]


def _date_text(date: object) -> str:
    """A date as text. A time stays in it, and so is refused, unless it is midnight in UTC."""
    day, _, clock = str(date).replace("T", " ").partition(" ")
    return str(date) if clock.removesuffix("+00:00").strip("0:.") else day
