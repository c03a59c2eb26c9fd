"""One source from several."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ticklake.otp import _plan as plan
from ticklake.otp._aggregation import Aggregation, Input, fixed, members, outputs_of
from ticklake.otp._buckets import Interval
from ticklake.otp._checks import distinct_names, flag, listed, one_of, refuse, whole
from ticklake.otp._operation import column_name, python_type
from ticklake.otp._plan import Json
from ticklake.otp._run import stream_of, symbols_of
from ticklake.otp._source import Source
from ticklake.otp._stream import ID, NO_SYMBOL, PROBE, Run, Stream
from ticklake.otp._times import MILLISECOND, DatePart

POLICIES = {
    "arrival_order": "arrivalOrder",
    "each_for_leader_with_latest": "latest",
    "each_for_leader_with_first": "firstOfLatest",
    "latest_ticks": "latestTicks",
}
SEQUENCE = "OMDSEQ"


def join_with_aggregated_window(
    agg_src: Source,
    pass_src: Source,
    aggregation: Mapping[str, Aggregation],
    boundary_aggr_tick: str = "next",
    pass_src_delay_msec: int = 0,
    bucket_interval: float | DatePart = 0,
    bucket_units: str = "seconds",
    output_type_index: int | None = None,
) -> Source:
    """Gives each tick of `pass_src` aggregations over a window of `agg_src`.

    The window ends `pass_src_delay_msec` before the tick. It holds ticks at that very instant only if
    `boundary_aggr_tick` is 'previous'.
    """
    input, passing = Input(stream_of(agg_src)), stream_of(pass_src)
    interval = Interval.of(bucket_interval, one_of("bucket_units", bucket_units, "seconds", "ticks", "days", "months"))
    delay = whole("pass_src_delay_msec", whole("pass_src_delay_msec", pass_src_delay_msec) * MILLISECOND)
    includes_end = one_of("boundary_aggr_tick", boundary_aggr_tick, "next", "previous") == "previous"
    outputs = outputs_of(input, members(aggregation), list(passing.fields))

    def step(run: Run, rows: Json, aggregated: Json) -> Json:
        inputs = {"series": passing.series(run), "other": input.stream.joined(aggregated), "keys": []}
        window = {"delay": delay, "includesEnd": includes_end, "length": interval.length(True, run)}
        values = passing.named({name: output(run) for name, output in outputs.items()})
        columns = {"outputs": values, "columns": passing.named(passing.columns())}
        return plan.then(rows, joinWindows=inputs | window | columns)

    joined = passing.then(step, input.stream, is_by_id=True)
    return _result(joined.filled(), [agg_src, pass_src], output_type_index)


def join_by_time(
    sources: Sequence[Source],
    how: str = "outer",
    on: Any = None,
    policy: str | None = None,
    check_schema: bool = True,
    leading: Any = 0,
    match_if_identical_times: bool | None = None,
    output_type_index: int | None = None,
    use_rename_ep: bool = True,
    source_fields_order: Sequence[Source | int] | None = None,
    symbols: Any = None,
) -> Source:
    """Gives each tick of the `leading` sources the latest tick of every other that has its values of `on`.

    `policy` says which tick is the latest among those of one time. One source with several `symbols` is joined to
    itself, and its columns are called `SYMBOL.FIELD`.
    """
    refuse("join_by_time", {"check_schema": check_schema}, check_schema=True)
    refuse("join_by_time", {"use_rename_ep": use_rename_ep}, use_rename_ep=True)
    sides = [(stream, "") for stream in _streams(sources)] if symbols is None else _runs_of(sources, symbols)
    leaders = range(len(sides)) if leading == "all" else _places("leading", leading, sources, len(sides))
    order = list(range(len(sides)))
    if source_fields_order is not None:
        order = _places("source_fields_order", source_fields_order, sources, len(sides))
        if sorted(order) != list(range(len(sides))):
            raise ValueError("source_fields_order must list each source once")
    sides, keys = [sides[place] for place in order], [column_name(key) for key in listed(on)]
    same_time = flag("match_if_identical_times", match_if_identical_times or False)
    policy = one_of("policy", policy or ("latest_ticks" if same_time else "arrival_order"), *POLICIES)
    is_inner = one_of("how", how, "outer", "inner") == "inner"

    # Keys and the sequence become hidden columns, which have one name in all the inputs.
    shared = {key: f".key {place}" for place, key in enumerate(keys)}
    for key in keys:
        if len({python_type(stream.type_of(key)) for stream, _ in sides}) > 1:
            raise TypeError(f"on: {key!r} has different types in the sources")
    if any(SEQUENCE in stream.fields for stream, _ in sides):
        shared.setdefault(SEQUENCE, ".sequence")
    first, *others = (_with_shared(stream, shared) for stream, _ in sides)
    columns = zip(order, _columns_of_sides(sides, keys, shared), strict=True)
    join = {"policy": POLICIES[policy], "sameTime": same_time, "isInner": is_inner, "sequence": shared.get(SEQUENCE)}
    join |= {"keys": [shared[key] for key in keys]}
    join |= {"sides": [{"leads": place in leaders, "columns": first.named(own)} for place, own in columns]}

    def step(run: Run, rows: Json, *partners: Json) -> Json:
        inputs = {"series": first.series(run), "others": list(map(Stream.joined, others, partners))}
        return plan.then(rows, joinByTime=join | inputs)

    joined = first.then(step, *others, is_by_id=True)
    return _result(joined.filled(), sources, output_type_index)


def _runs_of(sources: Sequence[Source], symbols: Any) -> list[tuple[Stream, str]]:
    """One source's stream for each symbol, and the prefix of its columns."""
    if isinstance(symbols, Source):
        raise NotImplementedError("join_by_time: a source as symbols is not implemented")
    (stream, *others), names = _streams(sources), symbols_of(symbols, PROBE)
    if others:
        raise ValueError("join_by_time takes symbols only with one source")
    return [(stream.bound(name), f"{name}." * (len(names) > 1)) for name in names]


def _with_shared(stream: Stream, shared: Mapping[str, str]) -> Stream:
    columns = {hidden: stream.column(field) for field, hidden in shared.items()}
    if SEQUENCE in shared:
        numbers = plan.cast("long", stream.column(SEQUENCE)) if SEQUENCE in stream.fields else plan.literal(0)
        columns[shared[SEQUENCE]] = plan.filled(numbers, "long")
    return stream.project(fixed(stream.columns() | columns)) if shared else stream


def _columns_of_sides(
    sides: Sequence[tuple[Stream, str]], keys: Sequence[str], shared: Mapping[str, str]
) -> list[dict[str, Json]]:
    """What each side adds to the result. A column that they share stands where it first comes."""
    columns: list[dict[str, Json]] = []
    for stream, prefix in sides:
        columns.append({})
        for field in stream.fields:
            if field not in (keys if prefix else shared):
                columns[-1][prefix + field] = stream.column(field)
            elif not any(field in earlier for earlier in columns):
                columns[-1][field] = plan.column(shared[field])
    counts = Counter(name for own in columns for name in own)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"There are matched columns between sources: {','.join(repeated)}")
    distinct_names(counts)
    return columns


def merge(
    sources: Sequence[Source],
    align_schema: bool = True,
    symbols: Any = None,
    *,
    output_type_index: int | None = None,
    **others: object,
) -> Source:
    """All the sources' ticks by time, with ties in the order of the sources. A field that one lacks has its filler.

    With `symbols`, the runs for all of those are merged too.
    """
    refuse("merge", others | {"align_schema": align_schema}, align_schema=True, identify_input_ts=False)
    streams = _streams(sources)
    types: dict[str, str] = {}
    for field, type in (item for stream in streams for item in stream.fields.items()):
        types[field] = _wider(field, types.get(field, type), type)
    first = streams[0]

    def aligned(stream: Stream, rows: Json) -> Json:
        columns = {
            field: plan.cast(type, stream.column(field)) if field in stream.fields else plan.filler(type)
            for field, type in types.items()
        }
        leading = plan.named({first.time: stream.column("Time"), ID: plan.column(ID)})
        return plan.then(rows, project=leading + first.named(columns))

    merged = first
    if len(streams) > 1:
        merged = first.then(lambda _, *plans: plan.appended(list(map(aligned, streams, plans))), *streams[1:]).sorted()
        if merged.symbol is not None and len({stream.symbol for stream in streams}) > 1:
            merged = merged.bound(NO_SYMBOL)
    if symbols is not None:
        names = None if isinstance(symbols, Source) else symbols_of(symbols, PROBE)
        merged = merged.across(lambda run: names or symbols_of(symbols, run))
    return _result(merged, sources, output_type_index)


def _wider(field: str, one: str, other: str) -> str:
    for family in (("boolean", "int", "long", "float"), plan.TEXTS, ("date", "timestamp"), ("timespan",)):
        if one in family and other in family:
            return max(one, other, key=family.index)
    raise ValueError(f"{field!r} is a {one} in one source and a {other} in another")


def _streams(sources: Sequence[Source]) -> list[Stream]:
    if not listed(sources):
        raise ValueError("sources must list at least one source")
    return [stream_of(source) for source in listed(sources)]


def _places(name: str, wanted: Any, sources: Sequence[Source], count: int) -> list[int]:
    """The places of sources, each given by itself or by its index."""
    places = [listed(sources).index(one) if one in listed(sources) else one for one in listed(wanted)]
    if not places or not all(isinstance(place, int) and -count <= place < count for place in places):
        raise ValueError(f"{name} must be sources, or their indexes from 0 to {count - 1}, not {wanted!r}")
    return [place % count for place in places]


def _result(stream: Stream, sources: Sequence[Source], output_type_index: int | None) -> Source:
    if output_type_index is None:
        return Source._of(stream)
    [place] = _places("output_type_index", output_type_index, sources, len(listed(sources)))
    model: Source = listed(sources)[place]
    return model._of(stream)
