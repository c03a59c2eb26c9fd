"""Exact, fast analytics on tick data.

import ticklake

db = ticklake.open("market")
db.ingest("trade", "trades.csv.gz")
db.get_stats(table="trade", startTS="2024-01-02", endTS="2024-01-03", analytics=["lastPrice", "VWAP"])
"""

import os

from ticklake._database import BarReport, Database, Finding, IngestReport, TableInfo
from ticklake._ticklake import VERSION, RequestError

__all__ = ["BarReport", "Database", "Finding", "IngestReport", "RequestError", "TableInfo", "open"]
__version__ = VERSION


def open(path: str | os.PathLike[str]) -> Database:
    """Opens the database in a folder. The folder need not exist: the first ingest creates it."""
    return Database(path)
