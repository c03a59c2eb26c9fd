//! Live appends, as a user of the library sees them.

use serde_json::{Value as Json, json};
use ticklake::{AppendOptions, Appended, Database, Format};

fn keyed(key: &str) -> AppendOptions {
    AppendOptions { key: Some(key.to_owned()), ..AppendOptions::default() }
}

fn tick(size: i64) -> String {
    format!("time,sym,size\n2024-01-02T10:00:00,A,{size}\n")
}

fn append(db: &Database, rows: &str) -> ticklake::Result<Appended> {
    db.append("trade", rows.into(), &AppendOptions::default())
}

fn ask(db: &Database, api: &str, mut request: Json, column: &str) -> Json {
    (request["table"], request["startTS"], request["endTS"]) =
        ("trade".into(), "2024-01-01".into(), "2024-02-01".into());
    let mut rows = Vec::new();
    db.query(api, &request).unwrap().write(Format::Json, &mut rows).unwrap();
    serde_json::from_slice::<Vec<Json>>(&rows).unwrap().iter().map(|row| row[column].clone()).collect()
}

fn sizes(db: &Database) -> Json {
    ask(db, "getTicks", json!({}), "size")
}

#[test]
fn a_repeated_key_adds_nothing_even_after_a_flush_and_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Database::open(folder.path()).unwrap();
    let send =
        |db: &Database, key: i64| db.append("trade", tick(key).as_str().into(), &keyed(&key.to_string())).unwrap();
    let db = open();
    for key in 1..=3 {
        assert_eq!(send(&db, key), Appended { rows: 1, is_repeat: false });
        assert_eq!(send(&open(), key), Appended { rows: 0, is_repeat: true });
        assert_eq!(db.flush(), Ok(1));
        assert!((1..=key).all(|key| send(&db, key).is_repeat && send(&open(), key).is_repeat));
    }
    append(&db, &tick(4)).unwrap();
    append(&db, &tick(5)).unwrap();
    assert_eq!(sizes(&open()), json!([1, 2, 3, 4, 5]));
    db.delete_table("trade").unwrap();
    assert!(!send(&db, 1).is_repeat, "the keys go with their table");
}
