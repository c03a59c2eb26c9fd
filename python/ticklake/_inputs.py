"""What can be ingested, as the paths and Arrow streams that the engine reads."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias

from ticklake._ticklake import RequestError
from ticklake._values import is_instance


class ArrowStream(Protocol):
    """A pandas or Polars frame, an Arrow table or reader, or anything else with Arrow's stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Source: TypeAlias = str | os.PathLike[str] | IO[bytes] | IO[str] | ArrowStream


def inputs(sources: Source | Sequence[Source]) -> list[object]:
    """A path, a file's bytes or a capsule for each source."""
    return [_input(source) for source in (sources if isinstance(sources, list | tuple) else [sources])]


def _input(source: Any) -> object:
    if isinstance(source, str | os.PathLike):
        return Path(source).expanduser()
    if is_instance(source, "pandas", "DataFrame"):
        source = from_pandas(source)
    if isinstance(source, io.IOBase):
        contents = source.read()
        return contents.encode() if isinstance(contents, str) else contents
    if not hasattr(source, "__arrow_c_stream__"):
        kind = type(source).__name__
        raise RequestError(f"source: {kind} is neither a path, an open file, nor a pandas, Polars or Arrow table")
    return source.__arrow_c_stream__()


def from_pandas(frame: Any) -> ArrowStream:
    """The frame's columns, after its index if that has a name or holds times. Row numbers are not data."""
    import pyarrow as pa

    if frame.index.names == [None] and frame.index.dtype.kind == "M":
        frame = frame.rename_axis("time")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    try:
        table: ArrowStream = pa.Table.from_pandas(frame.reset_index(levels) if levels else frame, preserve_index=False)
    except (pa.ArrowException, ValueError) as error:
        raise RequestError(f"source: {'; '.join(map(str, error.args))}") from error
    return table
