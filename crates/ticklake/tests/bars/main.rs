//! Bars as their ticks and settings change. What one request can show is in `cases/`.

mod draw;
mod history;
#[path = "../support/spread.rs"]
mod spread;
#[path = "../support/mod.rs"]
mod support;

use std::sync::Once;
use std::time::Duration;

use serde_json::json;
use support::Row;
use tempfile::TempDir;
use ticklake::{BarOptions, BarReport, BarState, Database, ErrorKind, Field, Table, Type};
use ticklake_core::time::parse_temporal;

/// A database whose table `Trade` has ticks of one id, each with a long `v`.
struct Market {
    database: Database,
    folder: TempDir,
}

impl Market {
    fn of(ticks: &[(&str, i64)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let market = Self { database: support::open(folder.path(), 2), folder };
        market.ingest(ticks);
        market
    }

    fn ingest(&self, ticks: &[(&str, i64)]) {
        let fields = [("ts", Type::Timestamp), ("sym", Type::Symbol), ("v", Type::Long)];
        let schema = fields.into_iter().map(|(name, ty)| Field::new(name, ty)).collect();
        let table = Table { name: "Trade".into(), schema, time: Some("ts".into()), id: Some("sym".into()) };
        let row = |(time, v): &(&str, i64)| vec![parse_temporal(time).unwrap(), "A".into(), (*v).into()];
        support::ingest(&self.database, &table, &ticks.iter().map(row).collect::<Vec<_>>());
    }

    fn generate(&self) -> BarReport {
        self.database.generate_bars("Trade", &BarOptions::default(), &|_, _| ()).unwrap()
    }

    fn states(&self) -> Vec<BarState> {
        self.database.table("Trade").unwrap().dates.iter().filter_map(|on| on.bars).collect()
    }

    /// Checks the first value and the sum of 2024-01-02, in every way that reads bars.
    #[track_caller]
    fn assert_first_and_sum(&self, first: i64, sum: i64) {
        let names = json!(["firstV", "sumV"]);
        let asked = [
            ("getBars", json!({"table": "Trade", "analytics": names, "granularityUnit": "minute"})),
            ("getBars", json!({"table": "Trade", "analytics": names, "granularityUnit": "day"})),
            ("getBars", json!({"table": "Trade", "analytics": ["minFirstV", "maxSumV"], "granularityUnit": "day"})),
            ("getTicks", json!({"table": "fsi_bar_Trade_minStats", "columns": names})),
            ("getTicks", json!({"table": "fsi_bar_Trade_dayStats", "columns": names})),
        ];
        let want: Row = vec![first.into(), sum.into()];
        for (api, mut request) in asked {
            (request["startTS"], request["endTS"]) = ("2024-01-02".into(), "2024-01-04".into());
            assert_eq!(support::ask(&self.database, api, &request).unwrap().1[0][2..], want, "{api} {request}");
        }
    }
}

/// The second date keeps its bars, so requests read stored and computed ones together.
const TICKS: [(&str, i64); 2] = [("2024-01-02T10:00:10", 100), ("2024-01-03T10:00", 1)];
const LATE: [(&str, i64); 1] = [("2024-01-02T10:00:05", 50)];

#[test]
fn a_late_tick_counts_at_once() {
    let market = Market::of(&TICKS);
    market.generate();
    market.assert_first_and_sum(100, 100);
    market.ingest(&LATE);
    assert_eq!(market.states(), [BarState::Stale, BarState::Current]);
    market.assert_first_and_sum(50, 150);
    assert_eq!(market.generate().dates, ["2024-01-02"]);
    market.assert_first_and_sum(50, 150);
}

#[test]
fn a_tick_that_lands_during_generation_counts() {
    let (market, once) = (Market::of(&TICKS), Once::new());
    // Progress is first reported once the run has chosen the ticks that it reads.
    let land = |_, _| once.call_once(|| market.ingest(&LATE));
    let report = market.database.generate_bars("Trade", &BarOptions::default(), &land).unwrap();
    assert_eq!([report.overtaken, report.dates], [["2024-01-02"], ["2024-01-03"]]);
    market.assert_first_and_sum(50, 150);
    assert_eq!(market.generate().dates, ["2024-01-02"]);
    market.assert_first_and_sum(50, 150);
}

#[test]
fn a_table_that_is_deleted_during_generation_stays_deleted() {
    let (market, once) = (Market::of(&TICKS), Once::new());
    let delete = |_, _| once.call_once(|| assert_eq!(market.database.delete_table("Trade"), Ok(2)));
    let outcome = market.database.generate_bars("Trade", &BarOptions::default(), &delete);
    assert_eq!(outcome.map(|report| report.overtaken.len()), Ok(2));
    assert_eq!(market.database.tables(), Ok(Vec::new()));
}

#[test]
fn a_run_that_times_out_says_how_far_it_got_and_the_next_resumes() {
    let market = Market::of(&[TICKS[0], TICKS[1], ("2024-01-04T10:00", 2)]);
    // The time is made to run out after the first dates. On a busy machine it may do so before.
    let timeout = Duration::from_millis(300);
    let wait = |done, _| std::thread::sleep(if done > 0 { timeout } else { Duration::ZERO });
    let options = BarOptions { timeout: Some(timeout), ..BarOptions::default() };
    let error = market.database.generate_bars("Trade", &options, &wait).unwrap_err();
    let done = market.states().iter().filter(|state| **state == BarState::Current).count();
    let message = format!("timeout: stopped after 300 ms, with {done} of 3 dates done; another run resumes from there");
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::TimedOut, message));
    let report = market.generate();
    assert_eq!((report.current, report.dates.len()), (done, 3 - done));
}

#[test]
fn bars_are_read_once_generated() {
    let market = Market::of(&TICKS);
    let reads = |unit: &str| {
        let request = json!({
            "table": "Trade", "startTS": "2024-01-02", "endTS": "2024-01-04", "analytics": "avgV", "granularityUnit": unit,
        });
        let plan = market.database.explain("getBars", &request).unwrap();
        ["the minute bars of Trade", "the day bars of Trade"].map(|table| plan.contains(table))
    };
    assert_eq!(reads("day"), [false, false]);
    market.generate();
    assert_eq!([reads("hour"), reads("day"), reads("month")], [[true, false], [false, true], [false, true]]);
}

#[test]
fn bars_that_depend_on_the_clock_are_never_current() {
    let market = Market::of(&TICKS);
    let settings = "[analytics.Trade]\npast = 'sum v*ts<.z.p'";
    std::fs::write(market.folder.path().join("ticklake.toml"), settings).unwrap();
    market.generate();
    assert_eq!(market.states(), [BarState::Stale; 2]);
    let request = json!({"table": "Trade", "startTS": "2024-01-02", "endTS": "2024-01-04", "analytics": "past"});
    assert_eq!(support::ask(&market.database, "getBars", &request).unwrap().1, [["A".into(), 101.into()]]);
}

#[test]
fn a_column_that_cannot_be_computed_is_named() {
    let market = Market::of(&[TICKS[0], ("2024-01-03T10:00", 4_000_000_000)]);
    std::fs::write(market.folder.path().join("ticklake.toml"), "[analytics.Trade]\nsquares = 'sum v*v'").unwrap();
    let error = market.database.generate_bars("Trade", &BarOptions::default(), &|_, _| ()).unwrap_err().to_string();
    assert!(error.starts_with("2024-01-03: squares: overflow"), "{error}");
    market.assert_first_and_sum(100, 100);
}
