//! Random requests on random tables, against a naive model of `getTicks` and `getStats`, and in `series` of the rest.
//!
//! The model follows the manual a row at a time, and shares no arithmetic with the engine. Prices are multiples of a
//! quarter, so their sums are exact in any order. Halfway through its requests, a table moves to the cold tier.

mod aggregates;
mod draw;
mod lives;
mod naive;
mod series;
#[path = "../support/spread.rs"]
mod spread;
#[path = "../support/mod.rs"]
mod support;

use fastrand::Rng;
use spread::{Spread, WAYS};

fn holds_for_random_requests(seed: u64, ticks: usize, requests: usize) {
    let mut rng = Rng::with_seed(seed);
    let market = draw::Market::new(&mut rng, ticks);
    let folder = tempfile::tempdir().unwrap();
    let databases = [1, 4].map(|threads| support::open(folder.path(), threads));
    market.load(&databases[0], &mut rng);
    let spread = Spread::of(&databases[1], WAYS[seed as usize % WAYS.len()]);
    for asked in 0..requests {
        if asked == requests / 2 {
            support::make_cold(&databases[0]);
        }
        let mut request = market.request(&mut rng);
        let mut want = naive::answer(&request, &market);
        request.arrange(&mut want, &mut rng);
        let (api, json) = (request.api(), &request.json);
        let ask =
            |database| support::ask(database, api, json).unwrap_or_else(|error| panic!("seed {seed}: {json}: {error}"));
        let [(schema, got), (_, in_parallel)] = databases.each_ref().map(ask);
        assert!(schema.names().eq(&request.columns), "seed {seed}: {json}: {schema:?}");
        if let Some(difference) = support::difference(&got, &want) {
            panic!("seed {seed}: {api} {json}\n{difference}");
        }
        assert!(got == in_parallel, "seed {seed}: {api} {json} depends on the number of threads");
        spread.check(api, json);
    }
}

#[test]
fn small_tables() {
    (0..48).for_each(|seed| holds_for_random_requests(seed, [1, 10, 60, 400][seed as usize % 4], 40));
}

/// These are large enough for one id's ticks to be split among threads.
#[test]
fn large_tables() {
    (100..102).for_each(|seed| holds_for_random_requests(seed, 200_000, 6));
}
