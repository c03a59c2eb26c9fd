"""Values that JSON lacks, as a request spells them.

No library is imported here: if a value of its type exists, it has been imported already.
"""

import datetime as dt
import sys
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from ticklake._ticklake import RequestError


def is_instance(value: object, module: str, name: str) -> bool:
    """Whether the value is of a class in a library that may not be installed."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def simplify(value: Any) -> object:
    """The value one step nearer to JSON. The caller goes on to the items of what this returns."""
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NaT or value is pandas.NA):
        return None
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    if isinstance(value, dt.timedelta):
        return _timespan(value // dt.timedelta(microseconds=1) * 1000 + getattr(value, "nanoseconds", 0))
    if isinstance(value, dt.tzinfo | Decimal):
        return str(value)
    if is_instance(value, "numpy", "generic"):
        return _numpy_scalar(value)
    if is_instance(value, "numpy", "ndarray") and value.ndim == 0:
        return value[()]
    if is_instance(value, "pyarrow", "Scalar"):
        return value.as_py()
    if is_instance(value, "polars", "Series"):
        return value.to_arrow()  # Its own items are cut to microseconds.
    if isinstance(value, Mapping):
        return dict(value)
    # A data frame would iterate over its columns, and bytes over numbers.
    if isinstance(value, Iterable) and not isinstance(value, bytes | bytearray) and not hasattr(value, "columns"):
        return list(value)
    raise RequestError(f"a value of type {type(value).__name__} cannot be part of a request")


def _numpy_scalar(value: Any) -> object:
    if value.dtype.kind == "f":
        return float(str(value))  # A float32 0.1 means 0.1.
    if value.dtype.kind not in "Mm":
        return value.item()
    numpy = sys.modules["numpy"]
    if numpy.isnat(value):
        return None
    if value.dtype.kind == "m":
        return _timespan(int(value.astype("timedelta64[ns]").astype("int64")))
    return str(value + numpy.timedelta64(0, "D"))  # A month or a year becomes its first day.


def _timespan(nanoseconds: int) -> str:
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    minutes, hours, days = seconds // 60, seconds // 3600, seconds // 86_400
    return f"{'-' * (nanoseconds < 0)}{days}D{hours % 24:02}:{minutes % 60:02}:{seconds % 60:02}.{fraction:09}"
