//! The model of `aggregate`, `joinWithAggregatedWindow` and `joinByTime`.
//!
//! Each kind of request is drawn together with the rows that it should give. A row's aggregates are worked out afresh from
//! its window's ticks.

mod buckets;
mod functions;
mod joins;
mod market;
mod sliding;

use fastrand::Rng;
use serde_json::{Value as Json, json};
use ticklake::{Database, Table};
use ticklake_core::Value;

use self::functions::{Function, Window};
use self::market::{Market, Request, named};
use crate::lives::{Judge, World};
use crate::spread::{Spread, WAYS};
use crate::support::{self, Row};

/// A request, less its `agg`, and its answer.
struct Question<'a> {
    api: &'static str,
    json: Json,
    /// The names of the columns, less the aggregates.
    columns: Vec<String>,
    /// Where among them the aggregates stand.
    aggregates_at: usize,
    rows: Vec<(Row, Option<Window<'a>>)>,
}

type Kind = for<'a> fn(&'a Market, &mut Rng) -> Question<'a>;

const KINDS: [Kind; 4] = [buckets::draw, sliding::draw, joins::draw_window_join, joins::draw_time_join];

/// If the windows hold more ticks than this in all, only a sample of them is aggregated. Every window's count is checked.
const MOST_AGGREGATED: usize = 40_000;

impl<'a> Question<'a> {
    fn draw(kind: Kind, market: &'a Market, rng: &mut Rng) -> (Self, Vec<Function>) {
        let mut question = kind(market, rng);
        // An id is read whole if any function looks behind its window, so a large table gets few at a time.
        let count = if market.is_large() { 1 } else { 5 };
        let functions: Vec<Function> = (0..count).map(|_| functions::draw(rng, market.step)).collect();
        if question.api != "joinByTime" {
            question.aggregate(&functions);
        }
        (question, functions)
    }

    /// A question for `aggregate`. Each row comes with what it is sorted by.
    fn summary(request: Request, copied: &[&str], mut rows: Vec<(impl Ord, Row, Window<'a>)>) -> Self {
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        let rows = rows.into_iter().map(|(_, row, window)| (row, Some(window))).collect();
        let columns = named(&[&request.keys, copied]);
        Self { api: "aggregate", json: request.json, aggregates_at: columns.len(), columns, rows }
    }

    /// Adds a count and some functions to the request.
    fn aggregate(&mut self, functions: &[Function]) {
        let entries =
            functions.iter().enumerate().map(|(place, function)| (format!("f{place}"), function.json.clone()));
        let entries: Vec<_> = [("n".to_owned(), json!(["count"]))].into_iter().chain(entries).collect();
        self.columns.splice(self.aggregates_at..self.aggregates_at, entries.iter().map(|entry| entry.0.clone()));
        self.json["agg"] = entries.into_iter().collect();
    }

    /// The rows that are wanted. An aggregate is as it is in `got` if it is not sampled, or differs only by rounding.
    fn answer(self, functions: &[Function], got: &[Row]) -> Vec<Row> {
        let ticks: usize = self.rows.iter().flat_map(|row| &row.1).map(|window| 1 + window.rows.len()).sum();
        let stride = 1 + ticks / MOST_AGGREGATED;
        let complete = |(place, (mut row, window)): (usize, (Row, Option<Window>))| {
            let Some(window) = window else { return row };
            let rest = row.split_off(self.aggregates_at);
            row.push((window.rows.len() as i64).into());
            for function in functions {
                let got = got.get(place).map_or(Value::Null, |got| got[row.len()].clone());
                row.push(match ((place % stride == 0).then(|| (function.value)(&window)), &got) {
                    (Some(Value::Float(want)), Value::Float(near)) if (want - near).abs() < 1e-9 => got,
                    (want, _) => want.unwrap_or(got),
                });
            }
            row.extend(rest);
            row
        };
        self.rows.into_iter().enumerate().map(complete).collect()
    }
}

/// A market whose other tables are loaded, and whose trades are still to come.
pub(crate) fn world(rng: &mut Rng, database: &Database) -> Box<dyn World> {
    let market = Market::new(rng, 150, database);
    database.delete_table("trade").unwrap();
    Box::new(market)
}

impl World for Market {
    fn pool(&self) -> (Table, Vec<Row>) {
        self.trades()
    }

    fn question(&self, ticks: &[usize], seed: u64, ask: &mut dyn FnMut(&str, &Json, Judge)) {
        let (mut rng, market) = (Rng::with_seed(seed), self.with_trades(ticks));
        let (question, functions) = Question::draw(KINDS[rng.usize(..KINDS.len())], &market, &mut rng);
        let (api, json) = (question.api, question.json.clone());
        ask(api, &json, Box::new(move |got| support::difference(got, &question.answer(&functions, got))));
    }
}

/// Returns how many of the answers came in more batches than there are ids with ticks.
fn holds_for_random_requests(seed: u64, ticks: usize, requests: usize) -> usize {
    let mut rng = Rng::with_seed(seed);
    let folder = tempfile::tempdir().unwrap();
    let databases = [1, 4].map(|threads| support::open(folder.path(), threads));
    let market = Market::new(&mut rng, ticks, &databases[0]);
    let spread = Spread::of(&databases[1], WAYS[seed as usize % WAYS.len()]);
    let mut cut = 0;
    for (asked, draw) in KINDS.iter().cycle().take(requests).enumerate() {
        if asked == requests / 2 {
            support::make_cold(&databases[0]);
        }
        let (question, functions) = Question::draw(*draw, &market, &mut rng);
        let (api, json) = (question.api, question.json.clone());
        let asked = format!("seed {seed}: {api} {json}");
        let (schema, got) = support::ask(&databases[0], api, &json).unwrap_or_else(|error| panic!("{asked}: {error}"));
        assert!(schema.names().eq(&question.columns), "{asked}: {schema:?}");
        if let Some(difference) = support::difference(&got, &question.answer(&functions, &got)) {
            panic!("{asked}\n{difference}");
        }
        // Arrow arrays are equal only if their bits are.
        let [alone, in_parallel] =
            databases.each_ref().map(|database| database.query(api, &json).unwrap().collect().unwrap());
        assert!(alone == in_parallel, "{asked} depends on the number of threads");
        spread.check(api, &json);
        cut += usize::from(alone.len() > 4);
    }
    cut
}

#[test]
fn small_tables() {
    for seed in 0..40 {
        holds_for_random_requests(seed, [1, 8, 40, 150][seed as usize % 4], 40);
    }
}

/// The largest id is cut between dates and within one, and each part reads the ticks behind it.
#[test]
fn large_tables() {
    let cut = holds_for_random_requests(200, 220_000, 64);
    assert!(cut >= 12, "only {cut} series were cut, so the table must be larger");
}
