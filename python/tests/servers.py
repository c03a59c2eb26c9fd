"""The real command, serving on a free port of loopback. The fixture `serve` starts one, and stops it after the test."""

import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

ARROW = "application/vnd.apache.arrow.stream"
DAY = {"table": "trade", "startTS": "2024-01-02", "endTS": "2024-01-03"}
TORQ_DAY = {"tablename": "trade", "starttime": "2024-01-02", "endtime": "2024-01-02"}
LARGE_ROWS = 1_500_000
# On the database `large`, the first is minutes of work, and the second fails at its last row.
ENDLESS = DAY | {"agg": {f"a{n}": f"sum {'exp log ' * 40}price+{n}" for n in range(200)}}
FAILS_LATE = TORQ_DAY | {"freeformcolumn": "time, square:size*size"}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def header(self):
        return json.loads(self.body)["header"]

    @property
    def payload(self):
        return json.loads(self.body)["payload"]


class Server:
    """`ticklake serve DATABASE OPTION...`, with more variables in its environment. Give `"--q", "0"` for kdb+ IPC."""

    def __init__(self, database, *options, **environment):
        inherited = {name: value for name, value in os.environ.items() if not name.endswith("_TOKEN")}
        self._log = tempfile.NamedTemporaryFile("a")  # noqa: SIM115
        self.token = environment.get("TICKLAKE_TOKEN")
        self.process = subprocess.Popen(
            [sys.executable, "-m", "ticklake", *map(str, self.command(database)), "--http", "0", *map(str, options)],
            env=inherited | environment,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )
        self.url = self._announced("REST and console: ")
        self.port = urlsplit(self.url).port
        if "--q" in options:
            self.q_port = int(self._announced("kdb+ IPC: ").rpartition(":")[2])

    def command(self, database):
        return ["serve", database]

    def _announced(self, start):
        line = next((line for line in self.process.stdout if line.startswith(start)), None)
        assert line, f"the server did not start: {self.log()}"
        return line.removeprefix(start).strip()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def request(self, method, path, body=None, headers=None):
        """Sends bytes or text as they are, and anything else as JSON. The token is the server's, by default."""
        body = body if isinstance(body, bytes | str | None) else json.dumps(body)
        headers = ({"Authorization": f"Bearer {self.token}"} if self.token else {}) | (headers or {})
        connection = self.connect()
        try:
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, path, body=None, headers=None):
        return self.request("POST", path, body, headers)

    def metric(self, series):
        """The value of a series, such as `ticklake_connections{protocol="q"}`, or 0 if there is none yet."""
        lines = self.get("/metrics").body.decode().splitlines()
        return next((float(line.rpartition(" ")[2]) for line in lines if line.startswith(f"{series} ")), 0)

    def calls(self):
        """The query log, but for the calls that read it."""
        return [call for call in self.post("/api/log").payload if call["api"] != "log"]

    def log(self):
        """All that it has written to standard error."""
        return Path(self._log.name).read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
        self.process.stdout.close()
        self._log.close()


def eventually(condition, seconds=60):
    """Waits until `condition()` is true, and returns that value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value
