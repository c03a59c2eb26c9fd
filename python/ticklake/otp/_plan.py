"""The engine's plans and expressions in their JSON form, and the calls that check and run them."""

import functools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from ticklake import _ticklake
from ticklake._cluster import Cluster, on

Json: TypeAlias = Any

NULL: Json = {"literal": "null"}
NUMBERS = ("long", "int", "float", "boolean")
TEXTS = ("symbol", "string")


def column(name: str) -> Json:
    return {"column": name}


def literal(value: int | float | str, type: str = "long") -> Json:
    """A constant. `type` says what an integer counts."""
    if isinstance(value, float):
        return {"literal": {"float": repr(float(value))}}
    return {"literal": {"text": value} if isinstance(value, str) else {"int": [type, int(value)]}}


def call(function: Json, *arguments: Json) -> Json:
    return {"call": [function, arguments]}


def row(function: Json, *arguments: Json) -> Json:
    return call({"row": function}, *arguments)


def compare(comparison: str, left: Json, right: Json) -> Json:
    return row({"compare": comparison}, left, right)


def is_among(value: Json, texts: Iterable[str]) -> Json:
    return row("in", value, {"list": [{"literal": {"text": text}} for text in texts]})


def cast(type: str, value: Json) -> Json:
    return row({"cast": type}, value)


def reduce(aggregate: Json, *arguments: Json) -> Json:
    return call({"aggregate": aggregate}, *arguments)


def filler(type: str) -> Json:
    """What the vendor has in place of a null."""
    return literal("" if type in TEXTS else math.nan if type == "float" else 0, type)


def filled(value: Json, type: str) -> Json:
    """A value with fillers for its nulls. Those of floats and text are the engine's nulls already."""
    return value if type in ("float", *TEXTS) else row("coalesce", filler(type), value)


def named(columns: Mapping[str, Json]) -> Json:
    return [{"name": name, "expr": expr} for name, expr in columns.items()]


def values(columns: Iterable[tuple[str, str, Sequence[object]]]) -> Json:
    """A plan of given rows, from each column's name, type and values."""
    return {"values": [{"name": name, "type": type, "values": cells} for name, type, cells in columns]}


def then(plan: Json, **operators: Json) -> Json:
    for operator, settings in operators.items():
        plan = {"apply": [plan, {operator: settings}]}
    return plan


def ascending(*columns: str) -> Json:
    return [{"column": name, "descending": False} for name in columns]


def appended(plans: Sequence[Json]) -> Json:
    return then(plans[0], append=plans[1:]) if len(plans) > 1 else plans[0]


@functools.lru_cache(maxsize=16)
def database(path: Path | None) -> _ticklake.Database:
    """Databases stay open, so that their files are mapped once. A plan that reads no table needs none that exists."""
    return _ticklake.Database(path or Path(__file__).with_name("no database"))


def columns_of(plan: Json) -> dict[str, str]:
    """The type of each column of a plan that reads no table. No row is computed."""
    return dict(database(None).plan_columns(json.dumps({"plan": plan})))


def table_of(plan: Json, path: Path | None, cluster: Cluster = None) -> pa.Table:
    return on(cluster, database(path)).run_plan(json.dumps({"plan": plan}, check_circular=False))
