import datetime as dt

import pytest

import ticklake

WEEK = {"table": "quote", "startTS": "2024-01-02", "endTS": "2024-01-09", "granularityUnit": "day"}


def test_bars_are_generated_by_date_and_answer_as_the_ticks_do(market):
    assert (market.tables()["quote"].bars, market.tables()["quote"].bar_tables) == ({}, [])
    report = market.generate_bars("quote", dt.date(2024, 1, 2), timeout=dt.timedelta(minutes=10))
    minutes = market.get_stats(
        **WEEK | {"endTS": "2024-01-03", "granularityUnit": "minute"}, analytics="lastBid"
    ).num_rows
    assert report == ticklake.BarReport(["2024-01-02"], minute_bars=minutes, day_bars=5, current=0, overtaken=[])
    market.generate_bars("quote", ["2024-01-03"], only="lastBid")

    quote = market.tables()["quote"]
    assert list(quote.bars.values()) == ["current", "stale", "missing", "missing", "missing"]
    assert quote.bar_tables == ["fsi_bar_quote_minStats", "fsi_bar_quote_dayStats"]
    request = WEEK | {"analytics": ["lastBid", "maxAsk", "sumBidSize"]}
    assert market.get_bars(**request).to_pylist() == market.get_stats(**request).to_pylist()


def test_a_timeout_says_how_far_it_got(market):
    with pytest.raises(TimeoutError, match="0 of 5 dates done; another run resumes"):
        market.generate_bars("quote", timeout=0.001)
    with pytest.raises(ticklake.RequestError, match="timeout"):
        market.generate_bars("quote", timeout=0)


def test_a_fault_in_the_settings_is_told_with_its_table(market):
    (market.path / "ticklake.toml").write_text("[bars.quote.day]\nhigh = 'max bid'")
    quote, trade = market.tables()["quote"], market.tables()["trade"]
    assert "line 2: bars.quote.day.high" in quote.fault
    assert (quote.bars, trade.fault, set(trade.bars.values())) == ({}, None, {"current"})
