"""The queries that a folder and a server both answer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pyarrow as pa

Request: TypeAlias = dict[str, Any] | str
"""The arguments of an API, as a dict or as JSON text."""


class Queries(ABC):
    """Anything that answers requests: what `open` and `connect` give."""

    @abstractmethod
    def query(self, api: str, request: Request) -> pa.Table:
        """Answers a request to the API of this name, such as `getStats`."""

    @abstractmethod
    def stream(self, api: str, request: Request) -> pa.RecordBatchReader:
        """Like `query`, but computes the batches as they are read, from the data as it is now."""

    @abstractmethod
    def explain(self, api: str, request: Request) -> str:
        """Checks a request and describes what it would read and skip, without running it."""

    def _named(self, api: str, arguments: dict[str, Any]) -> pa.Table:
        """Answers a call of the method that is named after an API."""
        return self.query(api, arguments)

    def get_ticks(self, **arguments: Any) -> pa.Table:
        """Selects ticks. `table`, `startTS` and `endTS` are required."""
        return self._named("getTicks", arguments)

    def get_stats(self, **arguments: Any) -> pa.Table:
        """Aggregates ticks. `table`, `startTS`, `endTS`, and `analytics` or `agg` are required."""
        return self._named("getStats", arguments)

    def get_bars(self, **arguments: Any) -> pa.Table:
        """Aggregates bars. `table`, `startTS`, `endTS` and `analytics` are required."""
        return self._named("getBars", arguments)

    def aggregate(self, **arguments: Any) -> pa.Table:
        """Aggregates each id's buckets or sliding windows. `table`, `startTS`, `endTS` and `agg` are required."""
        return self._named("aggregate", arguments)

    def join_with_aggregated_window(self, **arguments: Any) -> pa.Table:
        """Gives each tick aggregates over a window of ticks. `table`, `startTS`, `endTS` and `agg` are required."""
        return self._named("joinWithAggregatedWindow", arguments)

    def join_by_time(self, **arguments: Any) -> pa.Table:
        """Gives each tick the latest ticks of other tables. `table`, `startTS`, `endTS` and `join` are required."""
        return self._named("joinByTime", arguments)

    def getdata(self, **arguments: Any) -> pa.Table:
        """Selects or aggregates ticks, as TorQ does. `tablename`, `starttime` and `endtime` are required."""
        return self._named("getdata", arguments)

    def buildquery(self, **arguments: Any) -> pa.Table:
        """Checks a `getdata` request, and describes the work in the columns `proc` and `query`. No tick is read."""
        return self._named("buildquery", arguments)
