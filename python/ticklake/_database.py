"""A database in a folder."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ticklake import _ticklake
from ticklake._cluster import Cluster, on
from ticklake._inputs import ArrowStream, Source, inputs
from ticklake._live import AppendReport, Appends
from ticklake._queries import Queries, Request
from ticklake._ticklake import RequestError
from ticklake._upkeep import BackupReport, CompactReport, VerifyReport
from ticklake._values import simplify

# Importing pyarrow takes far longer than a small command, which has no use for it.
if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class IngestReport:
    """What an ingest did or, in a dry run, would do."""

    rows: int
    """How many rows were added."""
    dates: list[str]
    """Their UTC dates, such as `2024-01-02`, in order."""
    skipped: list[str]
    """The files that were already in, and so were left out."""
    notes: list[str]
    """What else there is to know about how the inputs were read."""
    preview: pa.Table | None = field(default=None, repr=False)
    """In a dry run, the first rows as they would be stored."""


@dataclass(frozen=True)
class Finding:
    """One kind of thing that looks wrong in a table."""

    check: str
    """`gaps`, `missing weekdays`, `days of unusual size`, `zero or negative prices`, `crossed quotes` or `spikes`."""
    columns: list[str]
    count: int
    """How many ticks or dates are like this."""
    example: str
    """The earliest of them, in words."""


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
    tiers: dict[str, list[str]]
    """Where each date's ticks are: `hot`, `cold` or a prefix on S3. Ticks that came after a move are hot."""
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


@dataclass(frozen=True)
class TierReport:
    """What was moved between tiers."""

    dates: list[str]
    """The UTC dates, in order."""
    rows: int
    bytes_before: int
    bytes_after: int
    fault: str | None
    """Why some file that is no longer used could not be removed. The next move tries again."""


@dataclass(frozen=True)
class PublishReport:
    """What a publication holds, and what had to be sent."""

    files: int
    files_sent: int
    bytes_sent: int


class Database(Queries, Appends):
    """A folder of tables. Each call sees the latest commit of any process.

    A database may be shared by threads, inherited through `fork` and pickled. Calls release the GIL, and Ctrl-C stops
    them. A refusal raises `RequestError`, and leaves the database as it was.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        is_url = isinstance(path, str) and path.startswith("s3://")
        self._native = _ticklake.Database(str(path) if is_url else Path(path).expanduser())

    def __repr__(self) -> str:
        return f"ticklake.open({self.location!r})"

    def __reduce__(self) -> tuple[type[Database], tuple[str]]:
        return type(self), (self.location,)

    @property
    def path(self) -> Path:
        """The folder."""
        return Path(self.location)

    @property
    def location(self) -> str:
        """What `ticklake.open` takes: the folder, or the URL of a published database."""
        return self._native.path

    def query(self, api: str, request: Request, *, cluster: Cluster = None) -> pa.Table:
        """Answers a request to the API of this name, such as `getStats`.

        With `cluster="ray"`, the work is done by the Ray cluster that this process has joined.
        """
        return on(cluster, self._native).query(api, request)

    def export(
        self, api: str, request: Request, folder: str | os.PathLike[str], *, cluster: Cluster = None
    ) -> list[Path]:
        """Like `query`, but writes a new folder of Parquet files, and returns those in the order of their rows.

        On a cluster the workers write them, unless their results must be merged.
        """
        return on(cluster, self._native).export(api, request, Path(folder).expanduser())

    def _named(self, api: str, arguments: dict[str, Any]) -> pa.Table:
        return self.query(api, arguments, cluster=arguments.pop("cluster", None))

    def stream(self, api: str, request: Request, *, cluster: Cluster = None) -> pa.RecordBatchReader:
        """Like `query`, but computes the batches as they are read, from the data as it is now."""
        import pyarrow as pa

        return pa.RecordBatchReader.from_batches(*on(cluster, self._native).stream(api, request))

    def explain(self, api: str, request: Request) -> str:
        """Checks a request and describes what it would read and skip, without running it."""
        return self._native.explain(api, request)

    def ingest(
        self,
        table: str,
        source: Source | Sequence[Source],
        *,
        preset: str | os.PathLike[str] | None = None,
        columns: str | Sequence[str] = (),
        time: str | Sequence[str] | None = None,
        time_format: str | None = None,
        date: str | dt.date | None = None,
        date_order: Literal["dmy", "mdy"] | None = None,
        tz: str | dt.tzinfo | None = None,
        id: str | None = None,
        id_value: str | None = None,
        path: str | Sequence[str] = (),
        types: Mapping[str, str] | None = None,
        scales: Mapping[str, float] | None = None,
        nulls: Mapping[str, str | float] | None = None,
        decimal: Literal["point", "comma"] | None = None,
        drop: str | Sequence[str] = (),
        ignore: str | Sequence[str] = (),
        trailer: str | None = None,
        reference: bool = False,
        replace: bool = False,
        dry_run: bool = False,
    ) -> IngestReport:
        """Adds rows to a table, which is created if need be: all of them or none.

        Args:
            table: The table's name.
            source: The path of a file, a folder or a kdb+ database; a glob; an open file; a pandas, Polars or Arrow
                table; or a list of these. A file that is already in is skipped, but a table is added however often it
                is given.
            preset: A vendor, such as `taq`, or a TOML file: it gives the options that are not given here.
            columns: The names of the columns, for a file that has no header.
            time: The time column, if it is not the table's or called `time`, `timestamp`, `datetime` or `ts`; or a
                date column and a time column.
            time_format: The unit of the times, `s`, `ms`, `us` or `ns`; or their pattern, such as `%H%M%S%9f`.
            date: The date, for a source that has only the time of day.
            date_order: The order of day and month, for a file whose dates leave it open.
            tz: The zone of the times that name none. By default it is UTC.
            id: The id column, if it is not the table's or called `sym`, `symbol` or `ticker`.
            id_value: The id of every row, for a source that has no id column.
            path: Where each file's path has its id or date: `{sym}/{date}.csv`.
            types: Types for columns, in place of the inferred ones: `{"size": "float"}`.
            scales: Factors to multiply columns by: `{"price": 0.0001}`.
            nulls: The values that stand for missing ones: `{"bid": 0}`.
            decimal: The decimal mark, for a file whose numbers leave it open.
            drop: Columns to leave out.
            ignore: Names of files to leave out of folders and zip archives: `*.txt`.
            trailer: The first field of a closing row that is not data.
            reference: Makes a reference table: one with no time and no id.
            replace: Replaces the dates that the source covers, or the whole of a reference table.
            dry_run: Reads everything and stores nothing. The report has the first rows as its `preview`.
        """
        options = {
            "preset": preset and os.fspath(preset),
            "columns": _names(columns),
            "time": ",".join(time) if isinstance(time, list | tuple) else time,
            "time_format": time_format,
            "date": None if date is None else _date_text(date),
            "date_order": date_order,
            "tz": tz,
            "id": id,
            "id_value": id_value,
            "path": [path] if isinstance(path, str) else path,
            "types": types,
            "scales": scales,
            "nulls": {name: str(value) for name, value in nulls.items()} if isinstance(nulls, Mapping) else nulls,
            "decimal": decimal,
            "drop": _names(drop),
            "ignore": [ignore] if isinstance(ignore, str) else ignore,
            "trailer": trailer,
            "reference": reference,
            "replace": replace,
            "dry_run": dry_run,
        }
        return IngestReport(**self._native.ingest(table, inputs(source), options))

    def _append(
        self, table: str, rows: ArrowStream | bytes, key: str | None, options: dict[str, str], types: dict[str, str]
    ) -> AppendReport:
        data = rows if isinstance(rows, bytes) else rows.__arrow_c_stream__()
        return AppendReport(*self._native.append(table, data, key, {**options, "types": types}))

    def compact(self) -> CompactReport:
        """Flushes the log, merges small segments and removes unused files. It is safe beside any other work."""
        return CompactReport(*self._native.compact())

    def verify(self, *, salvage: bool = False) -> VerifyReport:
        """Checks every checksum of every file. With `salvage`, what cannot be read of the log is first given up."""
        return VerifyReport(*self._native.verify(salvage))

    def backup(self, folder: str | os.PathLike[str]) -> BackupReport:
        """Copies the database as it is now into a new folder, or over its last backup. The copy is a database."""
        return BackupReport(*self._native.backup(Path(folder).expanduser()))

    def check(self, table: str, *, gap: str | dt.timedelta | None = None, spike: float = 10.0) -> list[Finding]:
        """What looks wrong in a table's ticks. The list is empty if nothing does.

        Args:
            table: The table's name.
            gap: How long an id may go without a tick. By default it is 5 minutes, or longer for one that seldom ticks.
            spike: By how many percent a price may stand out from both its neighbours.
        """
        longest = gap if gap is None or isinstance(gap, str) else str(simplify(gap))
        return [Finding(*fields) for fields in self._native.check(table, longest, spike)]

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
        cluster: Cluster = None,
    ) -> BarReport:
        """Stores a table's minute and day bars, where they are missing or stale. Each date commits by itself.

        Args:
            table: The table of ticks.
            date: The UTC date or dates to look at. By default they are all looked at.
            only: The minute columns to store. The others are computed for any request that needs them.
            timeout: How long to go on for, as a `timedelta` or in milliseconds. Another call resumes.
            cluster: `"ray"` has each date done by a task of the Ray cluster that this process has joined.
        """
        dates = [] if date is None else _dates(date)
        columns = [only] if isinstance(only, str) else list(only)
        limit = timeout if timeout is None or isinstance(timeout, dt.timedelta) else dt.timedelta(milliseconds=timeout)
        if limit is not None and limit <= dt.timedelta(0):
            raise RequestError(f"timeout: expected a time above 0, not {timeout}")
        return BarReport(*on(cluster, self._native).generate_bars(table, dates, columns, limit))

    def tier(
        self,
        before: str | dt.date | None = None,
        *,
        since: str | dt.date | None = None,
        to: str | None = None,
        tables: str | Iterable[str] = (),
    ) -> TierReport:
        """Moves dates to zstd Parquet, in the folder or on S3, or back. No answer changes.

        Args:
            before: The first UTC date that stays.
            since: The first date that moves.
            to: `hot`, `cold` or `s3://bucket/prefix`. By default it is `cold`, but what is on S3 stays there.
            tables: The tables to move. By default they all do.
        """
        if before is None and since is None:
            raise RequestError("tier takes before, since or both")
        first, end = (None if date is None else _date_text(date) for date in (since, before))
        return TierReport(*self._native.tier(first, end, [tables] if isinstance(tables, str) else list(tables), to))

    def publish(self, url: str) -> PublishReport:
        """Puts a read-only copy at `s3://bucket/prefix`, which `ticklake.open` opens. Only what is new is sent."""
        return PublishReport(*self._native.publish(url))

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


def _names(names: str | Sequence[str]) -> Sequence[str]:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else names


def _date_text(date: object) -> str:
    """A date as text. A time stays in it, and so is refused, unless it is midnight in UTC."""
    day, _, clock = str(date).replace("T", " ").partition(" ")
    return str(date) if clock.removesuffix("+00:00").strip("0:.") else day
