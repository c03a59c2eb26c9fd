"""A database behind a server."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ticklake._database import TableInfo
from ticklake._queries import Queries, Request
from ticklake._ticklake import request_text

if TYPE_CHECKING:
    import pyarrow as pa

    from ticklake._http import Reply


class Connection(Queries):
    """A server, which answers the same queries as a folder, with the same exceptions.

    It may be shared by threads, inherited through `fork`, and pickled with its token. A wrong token raises
    `PermissionError`, and a server that is busy or out of reach `ConnectionError`.
    """

    def __init__(self, url: str, token: str | None, ca_file: str | os.PathLike[str] | None) -> None:
        # Importing http.client and ssl takes longer than a small command, which has no use for them.
        from ticklake._http import Client

        self._arguments = (url, token, ca_file)
        self._client = Client(url, token, ca_file)

    def __repr__(self) -> str:
        return f"ticklake.connect({self._client.url!r})"

    def __reduce__(self) -> tuple[type[Connection], tuple[object, ...]]:
        return type(self), self._arguments

    def query(self, api: str, request: Request) -> pa.Table:
        """Answers a request to the API of this name, such as `getStats`."""
        return self.stream(api, request).read_all()

    def stream(self, api: str, request: Request) -> pa.RecordBatchReader:
        """Like `query`, but the server computes the batches as they are read. Dropping the reader stops it."""
        import pyarrow as pa

        reply = self._client.stream(["api", api], request_text(request))
        reader = pa.ipc.open_stream(pa.PythonFile(reply, "r"))
        return pa.RecordBatchReader.from_batches(reader.schema, _batches(reader, reply))

    def explain(self, api: str, request: Request) -> str:
        """Checks a request and describes what it would read and skip, without running it."""
        return str(self._client.payload("POST", ["api", api, "explain"], request_text(request))[0]["plan"])

    def tables(self) -> dict[str, TableInfo]:
        """Every table, by name."""
        tables = self._client.payload("GET", ["tables"])
        return {table["name"]: _table_info(table) for table in tables if table["source"] is None}


def _batches(reader: pa.RecordBatchReader, reply: Reply) -> Iterator[pa.RecordBatch]:
    yield from reader
    reply.finish()


def _table_info(table: dict[str, Any]) -> TableInfo:
    return TableInfo(
        **{name: table[name] for name in ["name", "time", "id", "rows", "bytes", "fault"]},
        columns={column["name"]: column["type"] for column in table["columns"]},
        dates={on["date"]: on["rows"] for on in table["dates"]},
        bars={on["date"]: on["bars"] for on in table["dates"] if on["bars"]},
        bar_tables=table["barTables"],
    )
