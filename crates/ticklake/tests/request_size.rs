//! Requests that are too large to write out in a case file.

mod support;

use std::path::Path;

use serde_json::{Value as Json, json};
use ticklake::{Database, Field, Result, Table, Type};
use ticklake_core::Value;

/// A database whose table `t` has a tick of each size, that many nanoseconds into 1970.
fn database(folder: &Path, sizes: impl IntoIterator<Item = i64>, id: fn(i64) -> String) -> Database {
    let database = support::open(folder, 2);
    let fields = [("ts", Type::Timestamp), ("sym", Type::Symbol), ("size", Type::Long)];
    let schema = fields.into_iter().map(|(name, ty)| Field::new(name, ty)).collect();
    let table = Table { name: "t".into(), schema, time: Some("ts".into()), id: Some("sym".into()) };
    let tick = |size: i64| vec![Value::Int(Type::Timestamp, size), Value::Text(id(size)), size.into()];
    support::ingest(&database, &table, &sizes.into_iter().map(tick).collect::<Vec<_>>());
    database
}

/// Asks about three ticks, whose sizes are 1, 2 and 4, and checks that the one value of an answer is `want`.
fn check(argument: &str, value: Json, want: i64) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let database = database(folder.path(), [1, 2, 4], |size| format!("S{size}"));
    let mut request =
        json!({"table": "t", "startTS": "1970-01-01", "endTS": "1970-01-02", "groupBy": [], "agg": {"a": "sum size"}});
    request[argument] = value;
    let (_, rows) = support::ask(&database, "getStats", &request)?;
    assert_eq!(support::difference(&rows, &[vec![want.into()]]), None, "{argument}");
    Ok(())
}

#[test]
fn long_lists_are_answered() -> Result<()> {
    let conditions = |operator: &'static str| (2..20_000).map(move |size| json!([operator, "size", size]));
    check("idList", (2..100_000).map(|number| format!("S{number}")).collect(), 6)?;
    check("filter", conditions("<>").collect(), 1)?;
    check("filter", [json!("or")].into_iter().chain(conditions("=")).collect(), 6)?;
    check("agg", json!({"a": format!("sum {}size=1", "(size=2) or ".repeat(20_000))}), 2)
}

#[test]
fn nesting_is_answered_up_to_its_limit() {
    let negated = |times| (0..times).fold(json!(["=", "size", 1]), |condition, _| json!(["not", condition]));
    let incremented = |times| json!({"a": format!("sum {}size", "1+".repeat(times))});
    assert_eq!(check("filter", negated(98), 1), Ok(()));
    assert_eq!(check("agg", incremented(98), 7 + 3 * 98), Ok(()));
    for (argument, value) in [("filter", negated(99)), ("agg", incremented(99))] {
        let refusal = check(argument, value, 0).unwrap_err().to_string();
        assert!(refusal.starts_with(argument) && refusal.ends_with("at most 100 levels deep"), "{refusal}");
    }
}

#[test]
fn the_empty_buckets_of_many_groups_are_counted_before_they_are_built() {
    let folder = tempfile::tempdir().unwrap();
    let database = database(folder.path(), 0..10_000, |_| "S".to_owned());
    for (seconds, cause) in [(1, "bucketInterval would make 864000000 rows"), (20, "needs more than 1024 MB")] {
        let request = json!({"table": "t", "startTS": "1970-01-01", "endTS": "1970-01-02", "groupBy": "size",
            "bucketInterval": seconds, "agg": {"n": "count i"}});
        let refusal = support::ask(&database, "aggregate", &request).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
