"""Exact, fast analytics on tick data.

import ticklake

db = ticklake.open("market")
db.ingest("trade", "trades.csv.gz")
db.get_stats(table="trade", startTS="2024-01-02", endTS="2024-01-03", analytics=["lastPrice", "VWAP"])
"""

import os

from ticklake._database import BarReport, Database, Finding, IngestReport, PublishReport, TableInfo, TierReport
from ticklake._live import AppendReport
from ticklake._queries import Queries
from ticklake._remote import Connection
from ticklake._ticklake import VERSION, RequestError
from ticklake._upkeep import BackupReport, CompactReport, VerifyReport

__all__ = [
    "AppendReport",
    "BackupReport",
    "BarReport",
    "CompactReport",
    "Connection",
    "Database",
    "Finding",
    "IngestReport",
    "PublishReport",
    "Queries",
    "RequestError",
    "TableInfo",
    "TierReport",
    "VerifyReport",
    "connect",
    "open",
]
__version__ = VERSION


def open(path: str | os.PathLike[str]) -> Database:
    """Opens the database in a folder, or one that was published at `s3://bucket/prefix`.

    The folder need not exist: the first ingest creates it.
    """
    return Database(path)


def connect(url: str, token: str | None = None, *, ca_file: str | os.PathLike[str] | None = None) -> Connection:
    """Connects to `ticklake serve`, which then answers the same queries as a folder.

    Args:
        url: The server, such as `http://127.0.0.1:8080`. Nothing is sent until the first call.
        token: Its token, if it has one.
        ca_file: For `https`, a PEM file of the certificates to trust, in place of the system's.
    """
    return Connection(url, token, ca_file)
