"""`ticklake.otp`: sources, operations and running."""

import datetime
import re

import pandas as pd
import pytest
from otp_frames import END, EPOCH, plain, shows

import ticklake


@pytest.fixture
def db(otp, tmp_path):
    """Two symbols in the table `trd`, known to `otp` as `DB`."""
    ticks = {
        "ts": pd.Timestamp("2003-12-01") + pd.to_timedelta([0, 0, 1, 2, 3], "ms"),
        "sym": ["B", "A", "A", "B", "A"],
        "P": [20.0, 1.0, None, 21.0, 3.0],
        "N": pd.array([5, 6, 7, None, 9], "Int32"),
        "EX": ["x", None, "y", "y", "x"],
    }
    ticklake.open(tmp_path).ingest("trd", pd.DataFrame(ticks), tz="America/New_York")
    otp.config["databases"] = {"DB": tmp_path}
    return tmp_path


def test_every_form_of_ticks_gives_the_same_frame(otp):
    want = pd.DataFrame(
        {
            "Time": pd.to_datetime(["2003-12-01 00:00:00.000", "2003-12-01 00:00:02.000"]).as_unit("ns"),
            "I": [1, 2],
            "F": [0.5, 2.0],
            "S": ["a", ""],
        }
    )
    columns = {"I": [1, 2], "F": [0.5, 2], "S": ["a", None]}
    sources = [
        otp.Ticks(columns, offset=[0, 2000]),
        otp.Ticks(**columns, offset=[otp.Nano(0), otp.Second(2)]),
        otp.Ticks([["offset", "I", "F", "S"], [2000, 2, 2, ""], [0, 1, 0.5, "a"]]),
        otp.Ticks(**columns, time=list(want["Time"])),
        otp.Ticks(want),
        otp.merge([otp.Tick(I=1, F=0.5, S="a"), otp.Tick({"I": 2, "F": 2}, offset=otp.Second(2))]),
    ]
    for source in sources:
        pd.testing.assert_frame_equal(otp.run(source), want)


def test_a_tick_past_the_end_comes_at_the_end_and_falls_in_the_last_bucket(otp):
    ticks = otp.Ticks(X=[1, 2], offset=[0, otp.Month(1)])
    shows(otp.run(ticks), Time=[0, END], X=[1, 2])
    shows(otp.run(otp.agg.sum("X", bucket_interval=otp.Day(2)).apply(ticks)), Time=[END * 2 / 3, END], X=[1, 2])


def test_the_range_is_that_of_run_then_the_source_then_config(otp, monkeypatch):
    count, day = otp.agg.count(), lambda number: otp.dt(2003, 12, number)
    own = count.apply(otp.Ticks(X=[1], start=day(5), end=day(6)))
    assert otp.run(own)["Time"][0] == day(6)
    assert otp.run(own, end=day(8))["Time"][0] == day(8)
    assert otp.run(own, date=datetime.date(2003, 12, 10))["Time"][0] == day(11)
    monkeypatch.setattr(otp.config, "default_end_time", day(20))
    assert otp.run(count.apply(otp.Tick(X=1)))["Time"][0] == otp.config["default_end_time"] == day(20)


def test_times_follow_the_clock_of_the_zone_across_a_change(otp):
    ticks = otp.Ticks(X=[1, 2, 3], offset=[otp.Hour(0), otp.Hour(24), otp.Day(1)])
    ticks["DAY"], ticks["HOURS"] = ticks["Time"] + otp.Day(1), ticks["Time"] + otp.Hour(24)
    ticks["MONTH"] = ticks["TIMESTAMP"] - otp.Month(1)
    frame = otp.run(ticks, start=otp.dt(2024, 3, 30, 12), end=otp.dt(2024, 4, 2), timezone="Europe/Paris")
    assert list(frame["X"]) == [1, 3, 2]
    assert list(frame["Time"].dt.hour) == [12, 12, 13]
    want = [otp.dt(2024, 3, 31, 12), otp.dt(2024, 3, 31, 13), otp.dt(2024, 2, 29, 12)]
    assert list(frame.loc[0, ["DAY", "HOURS", "MONTH"]]) == want


def test_date_parts_add_to_times(otp):
    assert otp.dt(2024, 1, 31) + otp.Month(1) - otp.Nano(1) == otp.dt(2024, 2, 28, 23, 59, 59, nanosecond=999_999_999)
    noon = otp.dt(2024, 3, 9, 12, tz="America/New_York")
    assert [(noon + part).hour for part in (otp.Day(1), 24 * otp.Hour(1))] == [12, 13]


def test_operations(otp):
    ticks = otp.Ticks(X=[4, 1, 6], F=[0.5, otp.nan, 2.0], S=["a", "b", "a"])
    x, f = ticks["X"], ticks["F"]
    cases = [
        (10 - x * 2 + 1, [3, 9, -1]),
        (x / 2 + 3 / x, [2.75, 3.5, 3.5]),
        (abs(-x) % 4, [0, 1, 2]),
        (x - x[-1], [4, -3, 5]),
        (x[2], [6, 0, 0]),
        (f[-1], [None, 0.5, None]),
        (ticks["S"][-1], ["", "a", "b"]),
        (ticks["Time"][-1], [EPOCH, 0, 1]),
        ((x > 1) & ~(f >= 2) | (ticks.S != "a"), [1.0, 1.0, 0.0]),
        (f == otp.nan, [0.0, 1.0, 0.0]),
        (ticks["Time"] + x, [4, 2, 8]),
        (ticks["Time"] - otp.dt(2003, 12, 1), [0, 1, 2]),
        ("k", ["k", "k", "k"]),
    ]
    for place, (value, _) in enumerate(cases):
        ticks[f"C{place}"] = value
    assert [values for _, values in plain(otp.run(ticks))[4:]] == [want for _, want in cases]
    assert [ticks.schema[name] for name in ("C0", "C1", "C6", "C7", "C8")] == [int, float, str, otp.nsectime, float]


def test_an_assignment_sees_the_ones_before_it_and_changes_no_other_source(otp):
    ticks = otp.Ticks(X=[1, 2])
    earlier = ticks.copy()
    ticks["Y"] = ticks["X"] + 1
    ticks["X"] = ticks["X"] * 10
    ticks.Z = ticks["X"] + ticks["Y"]
    ticks["Y"] = 0
    shows(otp.run(ticks), Time=[0, 1], X=[10, 20], Y=[0, 0], Z=[12, 23])
    shows(otp.run(earlier), Time=[0, 1], X=[1, 2])


def test_hundreds_of_columns_can_be_assigned_but_not_hundreds_of_steps(otp):
    wide, deep = otp.Ticks(X=[1]), otp.Ticks(X=[0])
    for step in range(350):
        wide[f"C{step}"] = step
        deep["X"] += 1
        if step == 249:
            shows(otp.run(deep), Time=[0], X=[250])
    assert list(otp.run(wide).iloc[0, 2:]) == list(range(350))
    with pytest.raises(ValueError, match="too many steps"):
        otp.run(deep)


def test_choosing_ticks_and_columns(otp):
    ticks = otp.Ticks(A1=[5, 2, 7], A2=[1, 1, 1], B=["p", "q", "r"])
    kept, rejected = ticks[ticks["A1"] > 3]
    shows(otp.run(kept[["B", "Time", ticks["A1"]]]), Time=[0, 2], B=["p", "r"], A1=[5, 7])
    shows(otp.run(rejected.drop(r"A\d").rename({"B": "C"}).add_prefix("x_")), Time=[1], x_C=["q"])
    assert list(rejected.add_prefix("x_", columns=["^none"]).schema) == list(rejected.schema)
    shows(otp.run(ticks.where(ticks["A1"] > 3, stop_on_first_mismatch=True)["^B"]), Time=[0], B=["p"])
    assert list(ticks.rename({r"A(\d)": r"Z\1"}, use_regex=True, fields_to_skip=["A2"]).schema) == ["Z1", "A2", "B"]


@pytest.mark.parametrize("symbols", [["A"], ["B", "A"]])
def test_a_slice_is_that_of_a_list_for_each_symbol(otp, symbols):
    values = list(range(7))
    for part in [slice(*ends) for ends in [(3,), (0,), (None,), (2, None), (-3, None), (1, -1, 2), (-9, 20, 3)]]:
        frames = otp.run(otp.Ticks(X=values)[part], symbols=symbols, require_dict=True)
        assert {symbol: list(frame["X"]) for symbol, frame in frames.items()} == dict.fromkeys(symbols, values[part])


def test_a_table_is_read_for_each_symbol_with_fillers_for_nulls(otp, db):
    frames = otp.run(otp.DataSource("DB", tick_type="trd"), symbols=["B", "A", "none"])
    assert list(frames) == ["B", "A", "none"]
    shows(frames["A"], Time=[0, 1, 3], P=[1.0, None, 3.0], N=[6, 7, 9], EX=["", "y", "x"])
    shows(frames["B"], Time=[0, 2], P=[20.0, 21.0], N=[5, 0], EX=["x", "y"])
    shows(frames["none"], Time=[], P=[], N=[], EX=[])
    for frame in frames.values():
        assert list(frame.dtypes[:3]) == ["datetime64[ns]", "float64", "int64"]
        pd.testing.assert_index_equal(frame.index, pd.RangeIndex(len(frame)), exact=True)
    frames["B"].loc[0, "P"] = 0.0
    pd.testing.assert_frame_equal(otp.run(otp.DataSource(db, "A", "trd")), frames["A"])


def test_the_tick_before_is_of_the_same_symbol(otp, db):
    ticks = otp.DataSource("DB", tick_type="trd")[["N"]]
    ticks["ts"], ticks["sym"] = ticks["N"][-1], ticks["_SYMBOL_NAME"]
    frames = otp.run(ticks, symbols=otp.Ticks(SYMBOL_NAME=["A", "B"]))
    shows(frames["A"], Time=[0, 1, 3], N=[6, 7, 9], ts=[0, 6, 7], sym=["A"] * 3)
    shows(frames["B"], Time=[0, 2], N=[5, 0], ts=[0, 5], sym=["B"] * 2)


@pytest.mark.parametrize(("symbols", "want"), [(["A", "B"], [6, 5, 7, 0, 9]), (["B", "A"], [5, 6, 7, 0, 9])])
def test_several_symbols_of_a_source_are_merged_with_ties_in_their_order(otp, db, symbols, want):
    bound = otp.DataSource("DB", tick_type="trd", symbols=symbols)
    each = [otp.DataSource("DB", tick_type="trd", symbol=symbol) for symbol in symbols]
    for merged in (bound, otp.merge(each), otp.merge([otp.DataSource("DB", tick_type="trd")], symbols=symbols)):
        shows(otp.run(merged[["N"]]), Time=[0, 0, 1, 2, 3], N=want)
        shows(otp.run(otp.agg.sum("N", bucket_interval=3, bucket_units="ticks").apply(merged)[:1]), Time=[1], N=[18])


def test_each_symbol_can_be_joined_to_one_other(otp, db):
    index = otp.DataSource("DB", tick_type="trd", symbol="B", schema={"N": float})[["P"]].add_suffix("_B")
    ticks = otp.DataSource("DB", tick_type="trd")[["N"]]
    frames = otp.run(otp.join_by_time([ticks, index], policy="each_for_leader_with_latest"), symbols=["A", "B"])
    shows(frames["A"], Time=[0, 1, 3], N=[6, 7, 9], P_B=[20.0, 20.0, 21.0])
    shows(frames["B"], Time=[0, 2], N=[5, 0], P_B=[20.0, 21.0])


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("otp.DataSource('DBX', tick_type='trd')", ValueError, "did you mean 'DB'"),
        ("otp.DataSource('DB', tick_type='TRD')", ValueError, "did you mean 'trd'"),
        ("otp.DataSource('DB', tick_type='trd', schema={'P': str})", ValueError, "'P' is stored as float"),
        ("otp.DataSource('DB', tick_type='trd', back_to_first_tick=5)", NotImplementedError, "back_to_first_tick"),
        ("otp.run(otp.DataSource('DB', tick_type='trd'))", ValueError, "no symbol"),
        ("otp.run(t, apply_times_daily=True)", NotImplementedError, "apply_times_daily"),
        ("otp.run(t, timezone='Europe/Pari')", ValueError, "did you mean 'Europe/Paris'"),
        ("otp.run(t, start=otp.dt(2020, 1, 1))", ValueError, "start must be before end"),
        ("otp.run(t, end='soon')", ValueError, "end must be a time"),
        ("otp.run(t[t['SIZE'] > 0])", TypeError, "is a pair"),
        ("otp.Ticks(A=[1], B=[1, 2])", ValueError, "differ in length"),
        ("otp.Ticks(A=[1, 'x'])", TypeError, "A mixes"),
        ("otp.Ticks(A=[2**64])", ValueError, "64 bits"),
        ("otp.Ticks(A=[1], offset=[-1])", ValueError, "offset"),
        ("otp.Tick(A=1, bucket_interval=5)", NotImplementedError, "bucket_interval"),
        ("otp.config['timezone'] = 'UTC'", NotImplementedError, "timezone"),
        ("otp.CSV", NotImplementedError, "otp.CSV"),
        ("t.sort('SIZE')", NotImplementedError, "Source.sort"),
        ("t['S'].str", NotImplementedError, "Operation.str"),
        ("t['Time'] = 1", NotImplementedError, "Time"),
        ("t['SIZ']", KeyError, "did you mean 'SIZE'"),
        ("t.drop('SIZE').where(t['SIZE'] > 1)", KeyError, "SIZE"),
        ("t.rename({'S': 'SIZE'})", ValueError, "two columns called 'SIZE'"),
        ("t['S'] > 1", TypeError, "cannot take S"),
        ("0 < t['SIZE'] < 5", TypeError, "combine conditions"),
    ],
)
def test_refusals(otp, db, code, error, message):
    with pytest.raises(error, match=re.escape(message)):
        exec(code, {"otp": otp, "t": otp.Ticks(SIZE=[1], S=["a"])})
