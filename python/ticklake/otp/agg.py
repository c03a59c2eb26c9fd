"""OneTick's aggregations. Each is applied to a source with `apply`, or listed in `Source.agg`.

All take the bucket parameters: `running`, `all_fields`, `bucket_interval`, `bucket_time`, `bucket_units`,
`bucket_end_condition`, `end_condition_per_group`, `boundary_tick_bucket`, `group_by` and `groups_to_display`.
`large_ints` and `expect_decimals` change nothing, since integers are always exact and there are no decimals.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, Unpack

from ticklake.otp._aggregation import Aggregation, Argument, Compute, Measure, Regression
from ticklake.otp._buckets import BucketParameters as Buckets
from ticklake.otp._checks import MissingFeatureError, flag, whole
from ticklake.otp._portfolio import Portfolio
from ticklake.otp._selection import ChosenTicks, Distinct, Partition, Quantiles, Ranking, some


class _Kinds(Buckets, total=False):
    large_ints: object
    expect_decimals: object


class _Picking(_Kinds, total=False):
    null_int_val: int


def _without_kinds(parameters: Mapping[str, object]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if name not in ("large_ints", "expect_decimals")}


def _pick(function: str, column: Argument, parameters: Mapping[str, object], **options: object) -> Aggregation:
    buckets = _without_kinds(parameters)
    filler = whole("null_int_val", buckets.pop("null_int_val", 0))
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    return Measure(function, function, [column], buckets, filler=filler, **given)


def compute(**buckets: Unpack[Buckets]) -> Compute:
    """Several aggregations over the same buckets: `add` each, and then `apply`."""
    return Compute(buckets)


def count(**buckets: Unpack[Buckets]) -> Aggregation:
    """The number of ticks."""
    return Measure("count", "count", [], buckets, name="VALUE")


def sum(column: Argument, **buckets: Unpack[_Kinds]) -> Aggregation:
    """The total."""
    return Measure("sum", "sum", [column], _without_kinds(buckets))


def average(column: Argument, **buckets: Unpack[Buckets]) -> Aggregation:
    """The mean."""
    return Measure("average", "avg", [column], buckets)


mean = average


def median(column: Argument, **buckets: Unpack[_Kinds]) -> Aggregation:
    """The middle value, or the mean of the middle two."""
    return Measure("median", "med", [column], _without_kinds(buckets))


def min(column: Argument, time_series_type: str = "event_ts", **buckets: Unpack[_Picking]) -> Aggregation:
    """The least value."""
    return _pick("min", column, buckets, time_series_type=time_series_type)


def max(column: Argument, time_series_type: str = "event_ts", **buckets: Unpack[_Picking]) -> Aggregation:
    """The greatest value."""
    return _pick("max", column, buckets, time_series_type=time_series_type)


def first(
    column: Argument, time_series_type: str = "event_ts", *, skip_tick_if: object = None, **buckets: Unpack[_Picking]
) -> Aggregation:
    """The first value that is not `skip_tick_if`."""
    return _pick("first", column, buckets, time_series_type=time_series_type, skip_tick_if=skip_tick_if)


def last(
    column: Argument, time_series_type: str = "event_ts", *, skip_tick_if: object = None, **buckets: Unpack[_Picking]
) -> Aggregation:
    """The last value that is not `skip_tick_if`."""
    return _pick("last", column, buckets, time_series_type=time_series_type, skip_tick_if=skip_tick_if)


def first_time(time_series_type: str = "event_ts", **buckets: Unpack[Buckets]) -> Aggregation:
    """The time of the first tick."""
    return Measure("first_time", "firstTime", [], buckets, name="VALUE", time_series_type=time_series_type)


def last_time(time_series_type: str = "event_ts", **buckets: Unpack[Buckets]) -> Aggregation:
    """The time of the last tick."""
    return Measure("last_time", "lastTime", [], buckets, name="VALUE", time_series_type=time_series_type)


def high_time(
    column: Argument, time_series_type: str = "event_ts", selection: str = "first", **buckets: Unpack[Buckets]
) -> Aggregation:
    """The time of the greatest value."""
    return Measure("high_time", "highTime", [column], buckets, time_series_type=time_series_type, selection=selection)


def low_time(
    column: Argument, time_series_type: str = "event_ts", selection: str = "first", **buckets: Unpack[Buckets]
) -> Aggregation:
    """The time of the least value."""
    return Measure("low_time", "lowTime", [column], buckets, time_series_type=time_series_type, selection=selection)


def vwap(price_column: Argument, size_column: Argument, **buckets: Unpack[Buckets]) -> Aggregation:
    """The mean price, weighted by size."""
    return Measure("vwap", "vwap", [price_column, size_column], buckets, name="VWAP")


def stddev(column: Argument, *, biased: bool = True, **buckets: Unpack[Buckets]) -> Aggregation:
    """The standard deviation, over n if `biased` and otherwise over n - 1."""
    return Measure("stddev", "dev" if flag("biased", biased) else "sdev", [column], buckets)


def variance(column: Argument, biased: bool, **buckets: Unpack[Buckets]) -> Aggregation:
    """The variance, over n if `biased` and otherwise over n - 1."""
    return Measure("variance", "var" if flag("biased", biased) else "svar", [column], buckets, name="VARIANCE")


def correlation(column_name_1: Argument, column_name_2: Argument, **buckets: Unpack[Buckets]) -> Aggregation:
    """Pearson's correlation."""
    return Measure("correlation", "cor", [column_name_1, column_name_2], buckets, name="CORRELATION")


def linear_regression(
    dependent_variable_field_name: Argument, independent_variable_field_name: Argument, **buckets: Unpack[Buckets]
) -> Aggregation:
    """The least-squares line, as SLOPE and INTERCEPT."""
    return Regression(dependent_variable_field_name, independent_variable_field_name, buckets)


def num_distinct(keys: Argument, **buckets: Unpack[Buckets]) -> Aggregation:
    """The number of distinct values of one or more columns."""
    return Measure("num_distinct", "numDistinct", some("keys", keys), buckets, name="VALUE")


def standardized_moment(column: Argument, *, degree: int = 3, **buckets: Unpack[Buckets]) -> Aggregation:
    """The mean of a power of the deviations, in standard deviations: 3 is the skewness and 4 the kurtosis."""
    return Measure("standardized_moment", "standardizedMoment", [column], buckets, degree=degree)


def find_value_for_percentile(
    column: Argument, percentile: float, show_percentile_as: str = "", **buckets: Unpack[Buckets]
) -> Aggregation:
    """The value at a percentile: 'interpolated_value', or 'first_value_with_ge_percentile'."""
    options: dict[str, Any] = {
        "percentile": percentile,
        "show_percentile_as": show_percentile_as or "interpolated_value",
    }
    return Measure("find_value_for_percentile", "valueForPercentile", [column], buckets, **options)


def tw_average(column: Argument, time_series_type: str = "state_ts", **buckets: Unpack[Buckets]) -> Aggregation:
    """The mean in which each value weighs as long as it stood."""
    return Measure("tw_average", "twAvg", [column], buckets, time_series_type=time_series_type)


def exp_tw_average(
    column: Argument, decay: float, decay_value_type: str = "half_life_seconds", **buckets: Unpack[Buckets]
) -> Aggregation:
    """The time-weighted mean in which the weight of an instant decays with its age."""
    return Measure("exp_tw_average", "expTwAvg", [column], buckets, decay=decay, decay_value_type=decay_value_type)


def exp_w_average(
    column: Argument,
    decay: float,
    decay_value_type: str = "lambda",
    time_series_type: str = "state_ts",
    **buckets: Unpack[Buckets],
) -> Aggregation:
    """The mean in which each value weighs less than the one after it."""
    options: dict[str, Any] = {"decay_value_type": decay_value_type, "time_series_type": time_series_type}
    return Measure("exp_w_average", "expWAvg", [column], buckets, decay=decay, **options)


def return_ep(column: Argument, **buckets: Unpack[Buckets]) -> Aggregation:
    """The last value over the one that stood when the bucket began."""
    return Measure("return_ep", "returnRatio", [column], buckets)


def first_tick(
    n: int = 1,
    time_series_type: str = "event_ts",
    *,
    keep_timestamp: bool = True,
    default_tick: Mapping[str, object] | None = None,
    **buckets: Unpack[Buckets],
) -> Aggregation:
    """The first `n` ticks. With `default_tick`, an empty bucket gives a tick of those values."""
    return ChosenTicks("first", n, keep_timestamp, time_series_type, buckets, default_tick=default_tick)


def last_tick(
    n: int = 1,
    time_series_type: str = "event_ts",
    *,
    keep_timestamp: bool = True,
    default_tick: Mapping[str, object] | None = None,
    **buckets: Unpack[Buckets],
) -> Aggregation:
    """The last `n` ticks. With `default_tick`, an empty bucket gives a tick of those values."""
    return ChosenTicks("last", n, keep_timestamp, time_series_type, buckets, default_tick=default_tick)


def high_tick(
    column: Argument,
    n: int = 1,
    time_series_type: str = "event_ts",
    selection: str = "first",
    *,
    keep_timestamp: bool = True,
    **buckets: Unpack[Buckets],
) -> Aggregation:
    """The `n` ticks with the greatest values, in order of time."""
    return ChosenTicks("high", n, keep_timestamp, time_series_type, buckets, by=column, selection=selection)


def low_tick(
    column: Argument,
    n: int = 1,
    time_series_type: str = "event_ts",
    selection: str = "first",
    *,
    keep_timestamp: bool = True,
    **buckets: Unpack[Buckets],
) -> Aggregation:
    """The `n` ticks with the least values, in order of time."""
    return ChosenTicks("low", n, keep_timestamp, time_series_type, buckets, by=column, selection=selection)


def distinct(
    keys: Argument, key_attrs_only: bool = True, selection: str = "first", **buckets: Unpack[Buckets]
) -> Aggregation:
    """One tick for each distinct value of the keys, in order of appearance."""
    return Distinct(keys, key_attrs_only, selection, buckets)


def percentile(
    input_field_names: Sequence[Any],
    output_field_names: Sequence[str] | None = None,
    number_of_quantiles: int = 2,
    **buckets: Unpack[Buckets],
) -> Aggregation:
    """The values between the quantiles, numbered in QUANTILE. A column descends unless given as `(name, 'asc')`."""
    return Quantiles(input_field_names, output_field_names, number_of_quantiles, buckets)


def ranking(
    rank_by: Argument | Mapping[str, str],
    show_rank_as: str = "order",
    include_tick: bool = False,
    *,
    keep_timestamp: bool = True,
    **buckets: Unpack[Buckets],
) -> Aggregation:
    """Every tick, with its RANKING in its bucket. A column descends unless given as `{name: 'asc'}`."""
    return Ranking(rank_by, show_rank_as, include_tick, keep_timestamp, buckets)


def partition_evenly_into_groups(
    field_to_partition: Argument, weight_field: Argument, number_of_groups: int, **buckets: Unpack[Buckets]
) -> Aggregation:
    """Deals a column's values into groups of about equal weight, as FIELD_TO_PARTITION and GROUP_ID."""
    return Partition(field_to_partition, weight_field, number_of_groups, buckets)


def portfolio_price(
    column: Argument = "PRICE",
    weight_field_name: Argument = "",
    side: str = "both",
    weight_type: str = "absolute",
    symbols: Any = None,
    **buckets: Unpack[Buckets],
) -> Aggregation:
    """The total over symbols of the last price times the last weight, as VALUE and NUM_SYMBOLS."""
    return Portfolio(column, weight_field_name, side, weight_type, symbols, buckets)


def __getattr__(name: str) -> NoReturn:
    raise MissingFeatureError(f"otp.agg.{name} is not implemented")
