"""Refusals of arguments, and of what is not implemented."""

import difflib
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any


class MissingFeatureError(NotImplementedError, AttributeError):
    """An attribute that is not implemented. `hasattr` and `from ... import` see it as absent."""


def refuse(function: str, given: Mapping[str, object], **inert: object) -> None:
    """Refuses parameters that are not implemented, unless they are None or have their `inert` value."""
    for name, value in given.items():
        if value is not None and value is not inert.get(name):
            raise NotImplementedError(f"{function}: the parameter {name} is not implemented")


def one_of(name: str, value: object, *words: str) -> str:
    """The word that a parameter has, in any letter case."""
    if isinstance(value, str) and value.lower() in words:
        return value.lower()
    raise ValueError(f"{name} must be {' or '.join(map(repr, words))}, not {value!r}{near_miss(value, words)}")


def whole(name: str, value: object, least: int | None = None) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or (least is not None and int(value) < least):
        raise ValueError(f"{name} must be a whole number{'' if least is None else f' from {least} up'}, not {value!r}")
    if abs(int(value)) >= 2**63:
        raise ValueError(f"{name}: {value} does not fit 64 bits")
    return int(value)


def flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def distinct_names(names: Iterable[str]) -> None:
    """Refuses a result's column names unless each is text and is used once."""
    seen = {"Time", "TIMESTAMP", "_SYMBOL_NAME"}
    for name in names:
        if not isinstance(name, str) or not name or name.startswith("."):
            raise ValueError(f"a column's name must be text that does not start with a dot, not {name!r}")
        if name in seen:
            raise ValueError(f"the result would have two columns called {name!r}")
        seen.add(name)


def near_miss(name: object, candidates: Iterable[str]) -> str:
    """The end of a message, which offers the candidate that `name` may be a slip for."""
    spellings = {candidate.lower(): candidate for candidate in candidates}
    nearest = difflib.get_close_matches(str(name).lower(), spellings, n=1, cutoff=0.7)
    return f"; did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def listed(value: Any) -> list[Any]:
    """A parameter that takes nothing, one item or several, as a list."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
