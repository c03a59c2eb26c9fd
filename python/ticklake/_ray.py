"""Runs a database's tasks on the Ray cluster that this process has joined. The engine makes the tasks."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import ray

from ticklake import _ticklake
from ticklake._ticklake import RequestError

# The engine looks at its timeout this often while it waits.
PATIENCE_SECONDS = 0.1
NOT_YET = b"\n"


def on_ray(database: _ticklake.Database) -> _ticklake.Database:
    """The same database, whose work runs on Ray's workers. They open it at the same path or URL."""
    if not ray.is_initialized():
        raise RequestError("cluster: this process has not joined a Ray cluster; call ray.init first")
    return database.on(functools.partial(_Answer, database.path), int(ray.cluster_resources().get("CPU", 1)))


@functools.lru_cache(maxsize=8)
def _worker(location: str) -> _ticklake.Worker:
    return _ticklake.Worker(location)


def _pieces(location: str, task: bytes) -> Iterator[bytes]:
    # Ray sends into its tasks' generators, which `yield from` would pass on to a plain iterator.
    for piece in _worker(location).work(task):  # noqa: UP028
        yield piece


_task: Any = ray.remote(_pieces).options(num_cpus=1, name="ticklake")


class _Answer:
    """A task that has been started, and the pieces of its answer."""

    def __init__(self, location: str, task: bytes) -> None:
        self._rest = _task.remote(location, task)
        self._next: ray.ObjectRef[bytes] | None = None
        self._is_done = False

    def __iter__(self) -> _Answer:
        return self

    def __next__(self) -> bytes:
        if self._next is None:
            if not ray.wait([self._rest], timeout=PATIENCE_SECONDS, fetch_local=False)[0]:
                return NOT_YET
            self._next = next(self._rest, None)
        if self._next is None:
            self._is_done = True
            raise StopIteration
        try:
            piece = ray.get(self._next, timeout=PATIENCE_SECONDS)
        except ray.exceptions.GetTimeoutError:
            return NOT_YET
        self._next = None
        return piece

    def close(self) -> None:
        if not self._is_done and ray.is_initialized():
            ray.cancel(self._rest)
