"""Where a call's work is done. Ray takes long to import, and so is imported only when it is asked for."""

import importlib.util
from typing import Literal, TypeAlias

from ticklake import _ticklake
from ticklake._ticklake import RequestError

Cluster: TypeAlias = Literal["ray"] | None
"""`"ray"` is the Ray cluster that this process has joined, and `None` is this process."""


def on(cluster: Cluster, database: _ticklake.Database) -> _ticklake.Database:
    if cluster is None:
        return database
    if cluster != "ray":
        raise RequestError(f'cluster: expected "ray" or None, not {cluster!r}')
    if importlib.util.find_spec("ray") is None:
        raise ModuleNotFoundError('cluster="ray" needs Ray: pip install "ticklake[ray]"', name="ray")
    from ticklake._ray import on_ray

    return on_ray(database)
