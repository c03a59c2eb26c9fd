//! Random histories of ingests, deletions, settings and generation. After every step bars must answer as the ticks do,
//! and each date's bars must be in the state that a model of the rules gives.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value as Json, json};
use ticklake::{BarOptions, BarState, Database, Table};
use ticklake_core::time::show_date;

use crate::draw::{self, DATES, EXACT, INEXACT, pick};
use crate::spread::{Spread, WAYS};
use crate::support;

/// Minute columns that share nothing that is stored with each other.
const SEPARATE: [&str; 4] = ["lastPrice", "medPrice", "sumVolume", "firstVenue"];
const DAY_FUNCTIONS: [&str; 2] = ["max sumLots", "med avgPrice"];

/// What bars hold, or should: names of default columns, and expressions.
type Contents = BTreeSet<String>;

struct History {
    rng: Rng,
    database: Database,
    table: Table,
    /// The expressions of the analytics `own0`, `own1` and so on.
    analytics: Vec<&'static str>,
    day_function: &'static str,
    /// Each date that has ticks, with what its bars hold if it has any. Stale ones hold nothing.
    dates: BTreeMap<i64, Option<Contents>>,
    /// The steps so far, for messages.
    log: String,
    /// Gateways that have the ticks as they are after the last step.
    spreads: Vec<Spread>,
}

impl History {
    fn ingest(&mut self, replace: bool) {
        let mut rows = Vec::new();
        for date in self.some_of(&DATES) {
            let count = pick(&mut self.rng, &[1, 5, 30]);
            rows.extend((0..count).map(|_| draw::tick(&mut self.rng, &self.table, date)));
            let bars = self.dates.entry(date).or_default();
            *bars = bars.as_ref().filter(|_| !replace).map(|_| Contents::new());
            self.log += &format!("{count} ticks on {}, replace: {replace}\n", show_date(date));
        }
        support::write(&self.database, &self.table, &rows, replace);
    }

    fn delete(&mut self, date: i64) {
        self.log += &format!("delete {}\n", show_date(date));
        self.database.delete_dates("Trade", &[show_date(date)]).unwrap();
        self.dates.remove(&date);
    }

    fn change_settings(&mut self) {
        self.rng.shuffle(&mut self.analytics);
        self.analytics.truncate(self.rng.usize(2..5));
        if self.analytics.is_empty() || self.rng.bool() {
            self.analytics.extend(self.rng.choose_multiple(EXACT.iter().chain(&INEXACT), 3));
            self.day_function = pick(&mut self.rng, &DAY_FUNCTIONS);
        }
        let line = |(place, expression)| format!("own{place} = '{expression}'\n");
        let analytics: String = self.analytics.iter().enumerate().map(line).collect();
        let text = format!("[analytics.Trade]\n{analytics}[bars.Trade.day]\nofDay = '{}'\n", self.day_function);
        std::fs::write(self.database.path().join("ticklake.toml"), &text).unwrap();
        self.log += &text;
    }

    /// A run must write just the dates that lack something it is asked for.
    fn generate(&mut self, dates: &[i64], only: &[&str]) {
        let only: Vec<String> = only.iter().map(|&name| name.to_owned()).collect();
        let wanted = if only.is_empty() { self.everything() } else { only.iter().cloned().collect() };
        let options = BarOptions { dates: dates.iter().copied().map(show_date).collect(), only, timeout: None };
        self.log += &format!("{options:?}\n");
        let mut due = Vec::new();
        for (date, bars) in self.dates.iter_mut().filter(|(date, _)| dates.is_empty() || dates.contains(date)) {
            if state(bars.as_ref(), &wanted) != BarState::Current {
                *bars = Some(wanted.clone());
                due.push(show_date(*date));
            }
        }
        let report = self.database.generate_bars("Trade", &options, &|_, _| ());
        assert_eq!(report.map(|report| report.dates), Ok(due), "{}", self.log);
    }

    fn everything(&self) -> Contents {
        let expressions = self.analytics.iter().chain([&self.day_function]).map(|&text| text.to_owned());
        draw::default_columns(&self.table).into_iter().map(|column| column.0).chain(expressions).collect()
    }

    fn some_of<T: Copy>(&mut self, items: &[T]) -> Vec<T> {
        let count = self.rng.usize(1..4);
        self.rng.choose_multiple(items.iter().copied(), count)
    }

    fn step(&mut self) {
        let dates: Vec<i64> = self.dates.keys().copied().collect();
        let (dates, only) = (self.some_of(&dates), self.some_of(&SEPARATE));
        match self.rng.u8(..16) {
            0..4 => self.ingest(false),
            4 => self.ingest(true),
            5 if !dates.is_empty() => self.delete(dates[0]),
            6 | 7 => self.change_settings(),
            8 => {
                self.table = draw::table(true);
                self.ingest(false);
            }
            9 | 10 => self.generate(&dates, &[]),
            11 => self.generate(&[], &only),
            _ => self.generate(&[], &[]),
        }
    }

    fn check(&mut self) {
        let everything = self.everything();
        let want = self.dates.iter().map(|(date, bars)| (show_date(*date), Some(state(bars.as_ref(), &everything))));
        let got = self.database.table("Trade").unwrap().dates.into_iter().map(|on| (on.date, on.bars));
        assert_eq!(got.collect::<Vec<_>>(), want.collect::<Vec<_>>(), "{}", self.log);

        let mut columns = draw::default_columns(&self.table);
        let own = self.analytics.iter().enumerate();
        columns.extend(own.map(|(place, text)| (format!("own{place}"), false, EXACT.contains(text))));
        let all: Vec<&str> = columns.iter().map(|column| &*column.0).collect();
        let daily: Vec<&str> = columns.iter().filter(|column| column.1).map(|column| &*column.0).collect();
        let exact: Vec<&str> = columns.iter().filter(|column| column.2).map(|column| &*column.0).collect();
        for _ in 0..4 {
            let request = draw::request(&mut self.rng, &exact, &all);
            self.compare("getBars", &request, &request);
        }
        let over_all_dates = |mut request: Json| {
            (request["startTS"], request["endTS"]) = ("2024-02-01".into(), "2024-04-01".into());
            request
        };
        let stats = |table: &str, unit: &str, argument: &str, value: Json| {
            over_all_dates(json!({"table": table, "granularityUnit": unit, argument: value}))
        };
        let (minutes, days) = ("fsi_bar_Trade_minStats", "fsi_bar_Trade_dayStats");
        let (bars, stats) = match self.rng.u8(..3) {
            0 => (json!({"table": minutes}), stats("Trade", "minute", "analytics", json!(all))),
            1 => (json!({"table": days, "columns": daily}), stats("Trade", "day", "analytics", json!(daily))),
            _ => {
                let agg = json!({"ofDay": self.day_function});
                (json!({"table": days, "columns": "ofDay"}), stats(minutes, "day", "agg", agg))
            }
        };
        self.compare("getTicks", &over_all_dates(bars), &stats);
    }

    fn compare(&self, api: &str, request: &Json, of_stats: &Json) {
        let ask = |api, request| {
            support::ask(&self.database, api, request).unwrap_or_else(|error| panic!("{}{request}\n{error}", self.log))
        };
        let ((columns, got), (wanted_columns, want)) = (ask(api, request), ask("getStats", of_stats));
        self.spreads.iter().for_each(|spread| spread.check(api, request));
        assert_eq!(columns, wanted_columns, "{}{api} {request}", self.log);
        if let Some(difference) = support::difference(&got, &want) {
            panic!("{}{api} {request}\n{difference}", self.log);
        }
    }
}

fn state(held: Option<&Contents>, wanted: &Contents) -> BarState {
    held.map_or(BarState::Missing, |held| if held.is_superset(wanted) { BarState::Current } else { BarState::Stale })
}

#[test]
fn bars_always_answer_as_the_ticks_do() {
    for seed in 0..12 {
        let folder = tempfile::tempdir().unwrap();
        let mut history = History {
            rng: Rng::with_seed(seed),
            database: support::open(folder.path(), 1 + seed as usize % 3),
            table: draw::table(false),
            analytics: Vec::new(),
            day_function: DAY_FUNCTIONS[0],
            dates: BTreeMap::new(),
            log: format!("seed {seed}\n"),
            spreads: Vec::new(),
        };
        history.change_settings();
        history.ingest(false);
        for _ in 0..20 {
            history.step();
            history.check();
        }
        history.spreads = WAYS.map(|way| Spread::of(&history.database, way)).into();
        (0..2).for_each(|_| history.check());
    }
}
