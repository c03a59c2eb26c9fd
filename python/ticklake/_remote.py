"""A database behind a server."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ticklake._database import TableInfo
from ticklake._inputs import ArrowStream
from ticklake._live import AppendReport, Appends
from ticklake._queries import Queries, Request
from ticklake._ticklake import RequestError, request_text

if TYPE_CHECKING:
    import pyarrow as pa

    from ticklake._http import Reply


class Connection(Queries, Appends):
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

    def _append(
        self, table: str, rows: ArrowStream | bytes, key: str | None, options: dict[str, str], types: dict[str, str]
    ) -> AppendReport:
        # There is always a key, since a request is sent again if its connection turns out to have closed.
        key = os.urandom(16).hex() if key is None else key
        if not key.isprintable() or key != key.strip():
            raise RequestError("key: a header cannot carry a line break, or a space at either end")
        query = [*options.items(), *(("type", f"{column}={name}") for column, name in types.items())]
        body = rows if isinstance(rows, bytes) else _arrow_stream(rows)
        headers = {"Idempotency-Key": key.encode().decode("latin-1"), "Content-Type": "application/octet-stream"}
        return AppendReport(**self._client.payload("POST", ["tables", table, "rows"], body, headers, query)[0])


def _arrow_stream(rows: ArrowStream) -> bytes:
    import pyarrow as pa

    reader, sink = pa.RecordBatchReader.from_stream(rows), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)
    return bytes(sink.getvalue())


def _batches(reader: pa.RecordBatchReader, reply: Reply) -> Iterator[pa.RecordBatch]:
    yield from reader
    reply.finish()


def _table_info(table: dict[str, Any]) -> TableInfo:
    return TableInfo(
        **{name: table[name] for name in ["name", "time", "id", "rows", "bytes", "fault"]},
        columns={column["name"]: column["type"] for column in table["columns"]},
        dates={on["date"]: on["rows"] for on in table["dates"]},
        tiers={on["date"]: on["tiers"] for on in table["dates"]},
        bars={on["date"]: on["bars"] for on in table["dates"] if on["bars"]},
        bar_tables=table["barTables"],
    )
