//! The optimiser changes no answer: `getdata` gives a naive model's rows with it and without it.

mod market;
mod phrases;
mod request;
#[path = "../support/spread.rs"]
mod spread;
#[path = "../support/mod.rs"]
mod support;

use fastrand::Rng;
use serde_json::{Value as Json, json};
use spread::{Spread, WAYS};
use support::Row;
use ticklake::Database;
use ticklake_core::{BLOCK_ROWS, NULL};

/// Checks the answer in both modes, and returns how many fewer ticks the optimiser visits.
fn check(database: &Database, mut request: Json, want: &[Row]) -> usize {
    let [optimised, as_written] = [true, false].map(|optimisation| {
        request["optimisation"] = optimisation.into();
        let (_, got) = support::ask(database, "getdata", &request).unwrap_or_else(|error| panic!("{request}: {error}"));
        if let Some(difference) = support::difference(&got, want) {
            panic!("{request}\n{difference}");
        }
        let plan = database.explain("getdata", &request).unwrap();
        let visits = plan.lines().filter_map(|line| line.trim().strip_prefix("visit ")?.split(' ').next());
        visits.map(|ticks| ticks.parse::<usize>().unwrap()).sum::<usize>()
    });
    as_written - optimised
}

fn holds_for_random_requests(seed: u64, ticks: i64, requests: usize) -> usize {
    let (mut rng, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
    let database = support::open(folder.path(), 2);
    let ticks = market::load(&database, &mut rng, ticks);
    let spread = Spread::of(&database, WAYS[seed as usize % WAYS.len()]);
    let skips_a_block = |_: &usize| {
        let (request, want) = request::draw(&mut rng, &ticks);
        spread.check("getdata", &request);
        check(&database, request, &want) >= BLOCK_ROWS
    };
    (0..requests).filter(skips_a_block).count()
}

#[test]
fn small_tables() {
    (0..8).for_each(|seed| _ = holds_for_random_requests(seed, [6, 300][seed as usize % 2], 200));
}

#[test]
fn tables_of_many_blocks() {
    let skipping = holds_for_random_requests(100, 45_000, 150);
    assert!(skipping >= 40, "only {skipping} requests skipped ticks");
}

/// A block's extremes must count its nulls, which pass `<>`, `<` and a test for null.
#[test]
fn a_block_is_skipped_only_if_its_nulls_fail_too() {
    let folder = tempfile::tempdir().unwrap();
    let database = support::open(folder.path(), 1);
    let mut values = [3, 3, NULL, 5].map(|value| vec![value; BLOCK_ROWS]).concat();
    values[1] = NULL;
    market::load_values(&database, &values);
    // Each operator and value, and how many of the four blocks can be skipped at the least.
    let cases = [("<>", 3, 0), ("<", 0, 2), ("=", NULL, 2), ("=", 3, 2), (">", 4, 3), ("<=", 3, 1), (">=", NULL, 0)];
    for (operator, operand, blocks) in cases {
        let (_, test) = phrases::COMPARISONS.iter().find(|(name, _)| *name == operator).unwrap();
        let passing = (0_i64..).zip(&values).filter(|(_, value)| test(value, &operand));
        let want: Vec<Row> = passing.map(|(row, _)| vec![row.into()]).collect();
        for column in ["bid", "size", "seq"] {
            let filters = json!({column: [operator, (operand != NULL).then_some(operand)]});
            let request = json!({"tablename": "quote", "starttime": "-0Wp", "endtime": "0Wp", "columns": "row", "filters": filters});
            assert!(check(&database, request, &want) >= blocks * BLOCK_ROWS, "{filters} skips too little");
        }
    }
}
