"""Real SQL databases: a PostgreSQL server on loopback, and DuckDB files."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import adbc_driver_duckdb.dbapi
import adbc_driver_postgresql.dbapi
from programs import find_program

PASSWORD = "kestrel7quartz"


@dataclass
class Warehouse:
    driver: str
    uri: str

    @contextlib.contextmanager
    def cursor(self):
        module = adbc_driver_duckdb.dbapi if self.driver == "duckdb" else adbc_driver_postgresql.dbapi
        options = {} if self.driver == "duckdb" else {"autocommit": True}
        with module.connect(self.uri, **options) as connection, connection.cursor() as cursor:
            yield cursor
            if self.driver == "duckdb":
                connection.commit()

    def run(self, script, **tables):
        """Runs some statements, after making a table of each pyarrow table."""
        with self.cursor() as cursor:
            for name, rows in tables.items():
                cursor.adbc_ingest(name, rows, mode="replace")
            cursor.executescript(script)

    def value(self, query):
        with self.cursor() as cursor:
            return cursor.execute(query).fetchone()[0]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def postgresql():
    """A new server, whose zone is not UTC."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")), reverse=True)
    pg_ctl = find_program("pg_ctl", *debian)
    # It refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [pg_ctl, "--pgdata=data", "--silent", *arguments]
            subprocess.run(command, check=True, cwd=folder, user=user, stdout=subprocess.DEVNULL)

        port = free_port()
        Path(folder, "password").write_text(PASSWORD)
        control("initdb", "-o", "--no-sync --auth=password --username=reader --pwfile=password --no-locale -E UTF8")
        control("start", "--log=log", "-o", f"-h 127.0.0.1 -p {port} -k '' -c fsync=off -c timezone=Asia/Tokyo")
        try:
            yield Warehouse("postgresql", f"postgresql://reader:{PASSWORD}@127.0.0.1:{port}/postgres")
        finally:
            control("stop", "--mode=immediate")
