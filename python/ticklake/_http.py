"""HTTP to one server: connections that are kept for the next call, and failures as exceptions."""

import contextlib
import json
import os
import re
import ssl
import weakref
from collections.abc import Mapping, Sequence
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import pyarrow as pa

from ticklake._ticklake import RequestError

ARROW = "application/vnd.apache.arrow.stream"
JSON = "application/json"
CONNECT_SECONDS = 20
EXCEPTIONS: dict[int | str, type[Exception]] = {
    **dict.fromkeys([400, 404, 413, "refused"], RequestError),
    **dict.fromkeys([401, 403], PermissionError),
    **dict.fromkeys([429, 503, "unavailable", "cancelled"], ConnectionError),
    **dict.fromkeys([408, 504, "timed_out"], TimeoutError),
}
"""By status, and by the query log's outcome. Anything else is an `OSError`."""


class Client:
    def __init__(self, url: str, token: str | None, ca_file: str | os.PathLike[str] | None) -> None:
        parts = urlsplit(url)
        if parts.username is not None:
            raise RequestError("url: it has a user name; give the token as `token`")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise RequestError(f'url: "{url}" is not an address such as http://127.0.0.1:8080')
        # http.client would refuse it too, but with the token in its message.
        if token and not re.fullmatch("[!-~]+", token):
            raise RequestError("token: it must be printable ASCII, with no spaces or line breaks")
        self.url = url
        self._host, self._prefix = parts.netloc, parts.path.rstrip("/")
        self._tls = ssl.create_default_context(cafile=ca_file) if parts.scheme == "https" else None
        self._headers = {"Content-Type": JSON} | ({"Authorization": f"Bearer {token}"} if token else {})
        # By process, since a forked child must not speak on its parent's sockets.
        self._idle: dict[int, list[HTTPConnection]] = {}
        weakref.finalize(self, _close_all, self._idle)

    def payload(
        self,
        method: str,
        path: Sequence[str],
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        query: Sequence[tuple[str, str]] = (),
    ) -> Any:
        """The payload of a reply in JSON."""
        return json.loads(self._ask(method, path, body, {"Accept": JSON, **(headers or {})}, query).finish())["payload"]

    def stream(self, path: Sequence[str], body: bytes) -> "Reply":
        """A reply that is an Arrow stream."""
        return self._ask("POST", path, body, {"Accept": ARROW})

    def keep(self, connection: HTTPConnection) -> None:
        self._idle.setdefault(os.getpid(), []).append(connection)

    def _ask(
        self,
        method: str,
        path: Sequence[str],
        body: bytes | None,
        headers: Mapping[str, str],
        query: Sequence[tuple[str, str]] = (),
    ) -> "Reply":
        target = "/".join([self._prefix, *(quote(part, safe="") for part in path)])
        target += f"?{urlencode(query)}" if query else ""
        request = method, target, body, {**self._headers, **headers}
        try:
            reply = Reply(self, self._idle[os.getpid()].pop(), *request)
        except (LookupError, ConnectionError):  # None was kept, or the server has closed it since.
            reply = Reply(self, self._connect(), *request)
        status, media_type = reply.response.status, reply.response.headers.get_content_type()
        if status == 200 and media_type == headers["Accept"]:
            return reply
        text = reply.finish()
        message = f"{self.url} answered with status {status} and {media_type}, not as Ticklake does"
        with contextlib.suppress(ValueError, LookupError, TypeError):
            message = json.loads(text)["header"]["ai"]
        raise EXCEPTIONS.get(status, OSError)(message)

    def _connect(self) -> HTTPConnection:
        if self._tls:
            connection: HTTPConnection = HTTPSConnection(self._host, timeout=CONNECT_SECONDS, context=self._tls)
        else:
            connection = HTTPConnection(self._host, timeout=CONNECT_SECONDS)
        try:
            connection.connect()
        except OSError as cause:
            connection.close()
            raise ConnectionError(f"cannot connect to {self.url}: {cause}") from cause
        connection.sock.settimeout(None)  # The server keeps the time of a call.
        return connection


class Reply:
    """The reply to one request, as a file for pyarrow. Unless it is finished, its connection closes with it."""

    closed = False

    def __init__(self, client: Client, connection: HTTPConnection, *request: Any) -> None:
        self._client, self._connection = client, connection
        self._close = weakref.finalize(self, connection.close)
        try:
            connection.request(*request)
            self.response: HTTPResponse = connection.getresponse()
        except BaseException as cause:
            # At once, since a notebook keeps the traceback of a Ctrl-C, and the server works for as long as it is open.
            self._close()
            if isinstance(cause, OSError | HTTPException):
                raise ConnectionError(f"{client.url} did not answer: {cause}") from cause
            raise

    def read(self, size: int) -> pa.Buffer:
        """Exactly `size` bytes. An Arrow stream marks its own end, so fewer mean that it was cut short."""
        buffer = pa.allocate_buffer(size)
        with contextlib.suppress(OSError, HTTPException):
            if self.response.readinto(memoryview(buffer).cast("B")) == size:
                return buffer
        self._close()
        raise self._logged_failure() or self._cut_short()

    def finish(self) -> bytes:
        """The rest of the body. The connection is then free for another request."""
        try:
            rest = self.response.read()
        except HTTPException:
            raise self._cut_short() from None
        if not self.response.will_close and self._close.detach():
            self._client.keep(self._connection)
        return rest

    def _logged_failure(self) -> Exception | None:
        """A failure after the status was sent can only reset the connection. The query log has its message."""
        with contextlib.suppress(OSError, RequestError):
            for call in self._client.payload("POST", ["api", "log"], b'{"newest": 1000}'):
                if call["corr"] == self.response.headers["Ticklake-Corr"] and not call["success"]:
                    return EXCEPTIONS.get(call["outcome"], OSError)(call["error"])
        return None

    def _cut_short(self) -> Exception:
        return ConnectionError(f"the answer from {self._client.url} was cut short")


def _close_all(idle: dict[int, list[HTTPConnection]]) -> None:
    for connections in idle.values():
        for connection in connections:
            connection.close()
