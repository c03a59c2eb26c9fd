//! A plan from a gateway is untrusted. Those of the cases are changed at random, and may be refused but never panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use serde_json::{Value as Json, json};
use ticklake::{Database, ErrorKind, GatewayCall};

/// Parts of plans that no request makes, and values at the edges.
const SPARES: &str = r#"[0, 1, -1, 2, 17, 255, 4294967296, 9223372036854775807, -9223372036854775807, -9223372036854775808,
    1e308, -0.5, true, false, null, "", "../root", "timestamp", "month", "minute", "float", "symbol", "boolean", "med", "first",
    "own", "never", "all", "departures", "distinct", "by", [], {"literal": "null"}, {"list": []},
    {"literal": {"int": ["float", 1]}}, {"literal": {"int": ["symbol", 1]}}, {"literal": {"int": ["boolean", 7]}},
    {"literal": {"text": "x"}}, {"literal": {"float": "NaN"}}, {"call": ["by", []]}, {"ahead": []}, {"ahead": [true]},
    {"word": [{"aggregate": "sum", "input": "symbol"}, 1]}, {"word": [{"aggregate": "count", "input": "long"}, 0]},
    {"merged": [{"aggregate": "avg", "input": "float"}, null]}, {"merged": [{"aggregate": "max", "input": "symbol"}, null]},
    {"row": {"finish": {"aggregate": "count", "input": "long"}}}, {"row": {"cast": "string"}},
    {"row": {"later": {"count": 3, "months": true, "zone": "Asia/Tokyo"}}}, {"row": {"wall": "Asia/Tokyo"}},
    {"uniform": {"running": "med"}}, {"uniform": {"moving": "first"}}, {"uniform": {"running": "count"}},
    {"uniform": {"moving": {"timeWeighted": {"decay": 1}}}}, {"aggregate": {"timeWeighted": {"decay": -1}}},
    {"aggregate": {"percentile": {"percent": 500, "interpolates": true}}}, {"aggregate": {"moment": 9}},
    {"sampled": {"aggregate": "numDistinct", "state": true}}, {"first": 0}, {"last": 3}, {"limit": -1}, {"number": "i"},
    {"sort": []}, {"project": []}, {"append": []}, {"values": []}, {"beside": {"values": []}},
    {"quantiles": {"by": [], "count": 4, "name": "k"}}, {"distinct": {"keys": [], "latest": true}},
    {"partition": {"key": {"literal": "null"}, "weight": {"literal": "null"}, "count": 2, "name": "k"}},
    {"months": {"origin": 0, "zone": "UTC"}}, {"days": {"origin": 0, "zone": "Asia/Tokyo"}},
    {"zone": "UTC", "from": 5, "to": 3}, {"time": 1}, {"ticks": {"count": 1, "perGroup": true}}]"#;

/// Changes each of some calls so many times, and has the database that it was for answer. Returns the faults.
pub(crate) fn faults(calls: &[(Database, Vec<u8>)], changes: usize) -> Vec<String> {
    let read = |(database, body): &(Database, Vec<u8>)| {
        let (version, call) = std::str::from_utf8(body).ok()?.split_once('\n')?;
        let call: Json = serde_json::from_str(call).ok()?;
        call.get("run").is_some().then(|| (database.clone(), version.to_owned(), call))
    };
    let mut calls: Vec<_> = calls.iter().filter_map(read).collect();
    calls.sort_by_cached_key(|(.., call)| call["run"]["fragment"].to_string());
    let (mut rng, mut faults) = (Rng::with_seed(changes as u64), Vec::new());
    let spares: Vec<Json> = serde_json::from_str(SPARES).unwrap();
    for (database, version, call) in calls.iter().flat_map(|call| std::iter::repeat_n(call, changes)) {
        let (mut call, other) = (call.clone(), &calls[rng.usize(..calls.len())].2);
        call["run"]["fragment"]["query"]["timeout"] = json!({"secs": 2, "nanos": 0});
        // Most changes give what is not a plan at all.
        let mut changed = (0..200).map(|_| {
            let mut changed = call.clone();
            let donor = if rng.bool() { &call } else { other }["run"]["fragment"]["query"]["plan"].clone();
            let new = if rng.bool() {
                rng.choice(&spares).unwrap().clone()
            } else {
                some_part(&mut donor.clone(), &mut rng).take()
            };
            *some_part(&mut changed["run"]["fragment"]["query"]["plan"], &mut rng) = new;
            changed
        });
        let plan = |changed: Json| Some((GatewayCall::read(format!("{version}\n{changed}").as_bytes()).ok()?, changed));
        let Some((asked, changed)) = changed.find_map(plan) else { continue };
        let answer =
            catch_unwind(AssertUnwindSafe(|| database.answer_gateway(asked)?.try_for_each(|piece| piece.map(drop))));
        match answer {
            Ok(Ok(())) => {}
            Ok(Err(error)) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::TimedOut) => {}
            fault => faults.push(format!("{:?}: {}", fault.ok(), changed["run"]["fragment"]["query"]["plan"])),
        }
    }
    faults
}

/// Any of a tree's nodes, each as likely as the next.
fn some_part<'a>(tree: &'a mut Json, rng: &mut Rng) -> &'a mut Json {
    fn paths(tree: &Json, path: String) -> Vec<String> {
        let children: Vec<(String, &Json)> = match tree {
            Json::Array(items) => items.iter().enumerate().map(|(place, item)| (place.to_string(), item)).collect(),
            Json::Object(entries) => entries.iter().map(|(key, value)| (key.replace('/', "~1"), value)).collect(),
            _ => Vec::new(),
        };
        children
            .into_iter()
            .flat_map(|(key, child)| paths(child, format!("{path}/{key}")))
            .chain([path.clone()])
            .collect()
    }
    tree.pointer_mut(&rng.choice(paths(tree, String::new())).unwrap()).unwrap()
}
