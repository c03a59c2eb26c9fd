"""`ticklake.otp`: aggregations and joins."""

import random
import re

import numpy as np
import pandas as pd
import pytest
from otp_frames import END, EPOCH, plain, shows

import ticklake

RANGE = {"start": pd.Timestamp("2024-03-09"), "end": pd.Timestamp("2024-03-12")}
REQUEST = {"table": "t", "idList": ["A", "B", "C"], "startTS": RANGE["start"], "endTS": RANGE["end"]}
REQUEST |= dict.fromkeys(["inputTZ", "outputTZ"], "America/New_York")


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """Ticks with ties and nulls, across a change of the clocks."""
    draw, rows = random.Random(1), range(300)
    ticks = {
        "time": [RANGE["start"] + pd.Timedelta(minutes=30 * draw.randrange(50, 140)) for _ in rows],
        "sym": [draw.choice("AB") for _ in rows],
        "G": [draw.choice("uvw") for _ in rows],
        "P": [draw.choice([None, 1.5, 2.0, 3.25, 7.0]) for _ in rows],
        "N": [draw.randrange(1, 9) for _ in rows],
    }
    db = ticklake.open(tmp_path_factory.mktemp("otp"))
    db.ingest("t", pd.DataFrame(ticks))
    return db


def functions(agg):
    """Each aggregation, and the same in a request."""
    return [
        (agg.count(), ["count"]),
        (agg.sum("N"), "sum N"),
        (agg.mean("P"), "avg P"),
        (agg.median("P"), "med P"),
        (agg.min("N"), "min N"),
        (agg.max("P", "state_ts"), ["max", "P", {"timeSeriesType": "state_ts"}]),
        (agg.first("G"), "first G"),
        (agg.last("P", skip_tick_if=np.nan), ["last", "P", {"skipTickIf": None}]),
        (agg.first_time(), ["firstTime"]),
        (agg.last_time(), ["lastTime"]),
        (agg.high_time("P", selection="last"), ["highTime", "P", {"selection": "last"}]),
        (agg.low_time(["P"]), ["lowTime", "P"]),
        (agg.vwap("P", "N"), "N wavg P"),
        (agg.stddev("P"), "dev P"),
        (agg.variance("P", biased=False), "svar P"),
        (agg.correlation("P", "N"), "P cor N"),
        (agg.num_distinct(["G", "N"]), ["numDistinct", "G", "N"]),
        (agg.standardized_moment("P", degree=4), ["standardizedMoment", "P", {"degree": 4}]),
        (agg.find_value_for_percentile("P", 30), ["valueForPercentile", "P", {"percentile": 30}]),
        (agg.tw_average("P"), ["twAvg", "P"]),
        (agg.exp_tw_average("P", 900), ["expTwAvg", "P", {"decay": 900}]),
        (agg.exp_w_average("P", 0.5), ["expWAvg", "P", {"decay": 0.5}]),
        (agg.return_ep("P"), ["returnRatio", "P"]),
    ]


def assert_same_as_request(otp, db, api, source, parameters):
    camel = {re.sub("_(.)", lambda word: word[1].upper(), name): value for name, value in parameters.items()}
    outputs = {f"F{place}": tree for place, (_, tree) in enumerate(functions(otp.agg))}
    want = db.query(api, REQUEST | camel | {"agg": outputs}).to_pandas(integer_object_nulls=True)
    for name, column in want.items():
        if column.dtype.kind == "M":
            want[name] = column.fillna(pd.Timestamp(0, tz=column.dt.tz)).dt.tz_localize(None)
        elif column.dtype.kind == "O":
            want[name] = column.astype(object).fillna("" if column.dtype == "category" else 0)
    aggregations = {f"F{place}": aggregation for place, (aggregation, _) in enumerate(functions(otp.agg))}
    frames = otp.run(source(otp.DataSource(db.path, tick_type="t"), aggregations), symbols=["A", "B", "C"], **RANGE)
    assert len(frames["A"]) > 0
    for symbol, frame in frames.items():
        assert plain(frame) == plain(want[want["sym"] == symbol].drop(columns="sym").rename(columns={"time": "Time"}))


@pytest.mark.parametrize(
    "buckets",
    [
        {},
        {"bucket_interval": 25_000.5, "bucket_time": "start", "all_fields": "last"},
        {"bucket_interval": 1, "bucket_units": "days", "group_by": "G"},
        {"bucket_interval": 1, "bucket_units": "months", "all_fields": True},
        {"bucket_interval": 7, "bucket_units": "ticks", "group_by": ["G"], "end_condition_per_group": True},
        {"bucket_interval": 9000, "group_by": "G", "groups_to_display": "event_in_last_bucket"},
        {"running": True},
        {"running": True, "bucket_interval": 7200, "group_by": "G"},
        {"running": True, "bucket_interval": 1, "bucket_units": "days", "all_fields": True},
        {"running": True, "bucket_interval": 5, "bucket_units": "ticks", "all_fields": "when_ticks_exit_window"},
    ],
    ids=str,
)
def test_agg_gives_what_the_request_does(otp, db, buckets):
    assert_same_as_request(otp, db, "aggregate", lambda ticks, aggs: ticks.agg(aggs, **buckets), buckets)


@pytest.mark.parametrize(
    "window",
    [
        {},
        {"bucket_interval": 7200, "pass_src_delay_msec": -7_200_000},
        {"bucket_interval": 4, "bucket_units": "ticks", "boundary_aggr_tick": "previous"},
        {"bucket_interval": 1, "bucket_units": "months", "pass_src_delay_msec": 1_800_000},
    ],
    ids=str,
)
def test_join_with_aggregated_window_gives_what_the_request_does(otp, db, window):
    def join(ticks, aggs):
        return otp.join_with_aggregated_window(ticks, ticks, aggs, **window)

    assert_same_as_request(otp, db, "joinWithAggregatedWindow", join, window)


@pytest.fixture
def ticks(otp):
    return otp.Ticks(G=["b", "a", "b", "a", "b"], X=[3, 9, 9, 1, 4], offset=[0, 10, 20, 30, 250])


def test_a_condition_ends_buckets(otp, ticks):
    falls = ticks["X"] < ticks["X"][-1]
    shows(otp.run(ticks.agg({"S": otp.agg.sum("X")}, bucket_interval=falls)), Time=[30, END], S=[21, 5])
    total = otp.agg.sum("X", bucket_end_condition=falls, boundary_tick_bucket="previous")
    shows(otp.run(total.apply(ticks)), Time=[30, END], X=[22, 4])
    total = otp.agg.sum("X", bucket_end_condition=falls, group_by="G", end_condition_per_group=True)
    shows(otp.run(total.apply(ticks)), Time=[30, 250, END, END], G=["a", "b", "a", "b"], X=[9, 12, 1, 4])


def test_operations_serve_as_inputs_and_keys_and_see_across_buckets(otp, ticks):
    moves = otp.agg.sum(ticks["X"] - ticks["X"][-1], bucket_interval=2, bucket_units="ticks")
    shows(otp.run(moves.apply(ticks, "D")), Time=[10, 30, END], D=[9, -8, 3])
    grouped = ticks.agg({"C": otp.agg.count()}, group_by=[ticks["G"], ticks["X"] > 5], all_fields=True)
    want = {"G": ["a", "a", "b", "b"], "GROUP_1": [0.0, 1.0, 0.0, 1.0], "X": [1, 9, 3, 9], "C": [1, 1, 2, 1]}
    shows(otp.run(grouped), Time=[END] * 4, **want)


def test_columns_come_in_the_vendors_order(otp, ticks):
    aggs = {"T": otp.agg.max("Time"), "C": otp.agg.count(), "H": otp.agg.high_tick("X", selection="last")}
    aggs["L"] = otp.agg.linear_regression(ticks["X"] * 2 + 1, "X")
    many = {"H.G": ["b"], "H.X": [9], "L.SLOPE": [2.0], "L.INTERCEPT": [1.0]}
    frame = otp.run(ticks.agg(aggs, all_fields=otp.agg.low_tick("X")))
    shows(frame, Time=[END], G=["a"], X=[1], **many, C=[5], T=[250])


def test_an_empty_bucket_has_fillers_that_later_steps_see(otp, ticks):
    aggs = {"I": otp.agg.min("X"), "V": otp.agg.max("X", large_ints=True, null_int_val=-1), "F": otp.agg.mean("X")}
    bars = ticks.agg(aggs | {"S": otp.agg.first("G"), "T": otp.agg.last_time()}, bucket_interval=otp.Milli(100))
    bars["I"] += 1
    want = {"I": [2, 1, 5], "V": [9, -1, 4], "F": [5.5, None, 4.0], "S": ["b", "", "b"], "T": [30, EPOCH, 250]}
    shows(otp.run(bars[:3], end=otp.dt(2003, 12, 1, 0, 1)), Time=[100, 200, 300], **want)


def test_chosen_ticks(otp, ticks):
    def run(source):
        return otp.run(source, end=otp.dt(2003, 12, 1) + otp.Milli(300))

    shows(run(ticks.first(2, bucket_interval=0.1)), Time=[0, 10, 250], G=["b", "a", "b"], X=[3, 9, 4])
    shows(run(ticks.first(group_by="G")), Time=[0, 10], G=["b", "a"], X=[3, 9])
    shows(run(ticks.high("X", selection="last")), Time=[20], G=["b"], X=[9])
    shows(run(ticks.low("X", 2, keep_timestamp=False)), Time=[300, 300], G=["b", "a"], X=[3, 1], TICK_TIME=[0, 30])
    filled = ticks.last(bucket_interval=0.1, default_tick={"X": -1})
    shows(run(filled), Time=[30, 200, 250], G=["a", "", "b"], X=[1, -1, 4])
    among = ticks.agg({"L": otp.agg.last_tick(default_tick={"G": "-"})}, bucket_interval=0.1)
    shows(run(among), Time=[100, 200, 300], **{"L.G": ["a", "-", "b"], "L.X": [1, 0, 4]})
    shows(run(ticks.distinct("X")), Time=[300] * 4, X=[3, 9, 1, 4])
    shows(run(ticks.distinct("G", False, "last")), Time=[300] * 2, G=["b", "a"], X=[4, 1])
    shows(run(ticks.percentile([("X", "asc")], ["Q"], 3)), Time=[300] * 2, Q=[3, 9], QUANTILE=[1, 2])
    shows(run(ticks.percentile(["X"], group_by="G")), Time=[300] * 2, G=["a", "b"], X=[1, 4], QUANTILE=[1, 1])
    parts = ticks.partition_evenly_into_groups("X", "X", 2)
    shows(run(parts), Time=[300] * 4, FIELD_TO_PARTITION=[9, 4, 3, 1], GROUP_ID=[0, 1, 1, 1])


@pytest.mark.parametrize(
    ("parameters", "want"),
    [
        ({}, [4, 1, 1, 5, 3]),
        ({"group_by": "G"}, [3, 1, 1, 2, 2]),
        ({"bucket_interval": 2, "bucket_units": "ticks"}, [2, 1, 1, 2, 1]),
        ({"show_rank_as": "percent_lt_values"}, [25, 75, 75, 0, 50]),
        ({"show_rank_as": "percent_lt_values", "include_tick": True}, [20, 60, 60, 0, 40]),
        ({"show_rank_as": "percent_le_values"}, [40, 100, 100, 20, 60]),
        ({"show_rank_as": "percentile_standard"}, [30, 80, 80, 10, 50]),
    ],
    ids=str,
)
def test_ranking(otp, ticks, parameters, want):
    frame = otp.run(ticks.ranking("X", **parameters).drop("G"))
    shows(frame, Time=[0, 10, 20, 30, 250], X=[3, 9, 9, 1, 4], RANKING=want)


def test_a_portfolio_keeps_each_symbols_last_price(otp, tmp_path):
    times = pd.Timestamp("2003-12-01") + pd.to_timedelta([0, 1, 2, 11, 31], "s")
    ticks = {"time": times, "sym": list("AABAB"), "PRICE": [9.0, 10.0, 4.0, 12.0, 5.0], "W": [3, 3, -1, 3, -1]}
    ticklake.open(tmp_path).ingest("t", pd.DataFrame(ticks), tz="America/New_York")
    prices = otp.DataSource(tmp_path, tick_type="t", end=otp.dt(2003, 12, 1, 0, 1))

    def run(**parameters):
        return otp.run(prices.portfolio_price(symbols=["A", "B", "C"], **parameters))

    shows(run(bucket_interval=10), Time=[10_000, 20_000, 40_000], VALUE=[14.0, 16.0, 17.0], NUM_SYMBOLS=[2, 2, 2])
    shows(run(weight_field_name="W", weight_type="relative"), Time=[60_000], VALUE=[15.5], NUM_SYMBOLS=[2])
    shows(run(weight_field_name="W", side="short"), Time=[60_000], VALUE=[-5.0], NUM_SYMBOLS=[1])
    alone = otp.run(prices.portfolio_price(running=True), symbols="B")
    shows(alone, Time=[2000, 31_000], VALUE=[4.0, 5.0], NUM_SYMBOLS=[1, 1])


@pytest.mark.parametrize(
    ("parameters", "want"),
    [
        ({}, {"Time": [1, 2, 2], "L": [1, 2, 3], "R": [0, 10, 10]}),
        ({"how": "inner"}, {"Time": [2, 2], "L": [2, 3], "R": [10, 10]}),
        ({"policy": "each_for_leader_with_latest"}, {"Time": [1, 2, 2], "L": [1, 2, 3], "R": [10, 30, 30]}),
        ({"policy": "each_for_leader_with_first"}, {"Time": [1, 2, 2], "L": [1, 2, 3], "R": [10, 20, 20]}),
        ({"match_if_identical_times": True}, {"Time": [1, 2], "L": [1, 3], "R": [10, 30]}),
        ({"leading": 1}, {"Time": [1, 2, 2], "L": [1, 3, 3], "R": [10, 20, 30]}),
        ({"source_fields_order": [1, 0]}, {"Time": [1, 2, 2], "R": [10, 30, 30], "L": [1, 2, 3]}),
        ({"leading": "all"}, {"Time": [1, 1, 2, 2, 2, 2], "L": [1, 1, 2, 3, 3, 3], "R": [0, 10, 10, 10, 20, 30]}),
    ],
    ids=str,
)
def test_join_by_time(otp, parameters, want):
    sources = [otp.Ticks(L=[1, 2, 3], offset=[1, 2, 2]), otp.Ticks(R=[10, 20, 30], offset=[1, 2, 2])]
    shows(otp.run(otp.join_by_time(sources, **parameters)), **want)


def test_keys_and_omdseq_come_from_the_leader(otp):
    left = otp.Ticks(K=["a", "b", "a"], OMDSEQ=[1, 3, 5], offset=None)
    right = otp.Ticks(OMDSEQ=[2, 4], K=["b", "a"], R=[20, 40], offset=None)
    frame = otp.run(otp.join_by_time([right, left], on="K", leading=left))
    shows(frame, Time=[0, 0, 0], OMDSEQ=[1, 3, 5], K=["a", "b", "a"], R=[0, 20, 40])


def test_one_source_is_joined_across_symbols(otp):
    names = otp.Ticks(X=[1])
    names["X"] = names["_SYMBOL_NAME"]
    joined = otp.join_by_time([names], symbols=["Q", "P"], match_if_identical_times=True)
    shows(otp.run(joined), Time=[0], **{"Q.X": ["Q"], "P.X": ["P"]})


def test_the_result_is_of_the_chosen_sources_class(otp):
    class Flag(otp.Tick):
        def __init__(self, name):
            super().__init__({name: 1})

    sources = [otp.Tick(A=1), Flag("B")]
    assert type(otp.merge(sources)) is otp.Source
    assert type(otp.join_by_time(sources, output_type_index=1).first()) is Flag
    assert type(otp.join_with_aggregated_window(*sources, {"C": otp.agg.count()}, output_type_index=1)) is Flag


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("agg.sum('Y').apply(t)", TypeError, "no column 'Y'"),
        ("agg.max('G').apply(t)", TypeError, "'G' is a symbol"),
        ("agg.mean('Time').apply(t)", TypeError, "'Time' is a timestamp"),
        ("agg.sum('X', group_by='g').apply(t)", KeyError, "did you mean 'G'"),
        ("agg.sum(t['X'] + 1).apply(t)", ValueError, "needs a name"),
        ("agg.sum('X', running=True, all_fields=True).apply(t)", ValueError, "two columns called 'X'"),
        ("agg.count(bucket_units='tick')", ValueError, "did you mean 'ticks'"),
        ("agg.count(bucket_interval=0.0001)", ValueError, "from 0.001 up"),
        ("agg.count(bucket_interval=1.5, bucket_units='ticks')", ValueError, "whole number"),
        ("agg.count(bucket_interval=otp.Day(1), bucket_units='ticks')", ValueError, "bucket_units 'ticks'"),
        ("agg.count(bucket_units='flexible')", ValueError, "needs bucket_end_condition"),
        ("agg.count(running=True, bucket_time='start')", ValueError, "bucket_time"),
        ("agg.count(running=True, bucket_interval=otp.Month(1))", ValueError, "'months'"),
        ("agg.count(running=True, all_fields='last')", ValueError, "all_fields"),
        ("agg.count(all_fields='when_ticks_exit_window')", ValueError, "needs running"),
        ("agg.exp_w_average('X', 1, 'slow')", ValueError, "exp_w_average: decay_value_type must be"),
        ("t.agg({'C': agg.count(bucket_interval=5)})", ValueError, "its own bucket_interval"),
        ("t.agg({'C': agg.count()}, all_fields='high')", TypeError, "PRICE"),
        ("t.agg({'C': agg.count()}, bucket_size=5)", NotImplementedError, "bucket_size"),
        ("t.agg({'R': agg.ranking('X')})", ValueError, "ranking"),
        ("t.first(default_tick={'X': 'none'})", ValueError, "default_tick"),
        ("t.last(time_series_type='state_ts')", NotImplementedError, "state_ts"),
        ("agg.ob_snapshot()", NotImplementedError, "ob_snapshot"),
        ("otp.run(agg.count(bucket_interval=0.001).apply(t), end=otp.dt(2100, 1, 1))", ValueError, "rows"),
        ("otp.join_by_time([t, t], on='G')", ValueError, "between sources: X"),
        ("otp.join_by_time([t], leading=3)", ValueError, "leading"),
        ("otp.merge([t, otp.Tick(G=1)])", ValueError, "'G' is a symbol in one source"),
    ],
)
def test_refusals(otp, ticks, code, error, message):
    with pytest.raises(error, match=re.escape(message)):
        exec(code, {"otp": otp, "agg": otp.agg, "t": ticks})
