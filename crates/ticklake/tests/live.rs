//! Live appends, as a user of the library sees them.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use serde_json::{Value as Json, json};
use ticklake::{AppendOptions, Appended, BarState, CheckOptions, Database, Format, IngestOptions, Input, Upkeep};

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

#[test]
fn every_command_sees_logged_rows() {
    let folder = tempfile::tempdir().unwrap();
    let db = Database::open(folder.path()).unwrap();
    append(&db, "time,sym,price,size\n2024-01-02T10:00,A,0,1\n2024-01-03T10:00,A,5,2\n").unwrap();
    let dates = || db.table("trade").unwrap().dates.iter().map(|on| (on.date.clone(), on.rows)).collect::<Vec<_>>();
    assert_eq!(dates(), [("2024-01-02".to_owned(), 1), ("2024-01-03".to_owned(), 1)]);
    assert_eq!(db.check("trade", &CheckOptions::default()).unwrap()[0].check, "zero or negative prices");
    assert_eq!(db.delete_dates("trade", &["2024-01-03"]), Ok(1));

    append(&db, &tick(3)).unwrap();
    ingest(&db, &tick(4), IngestOptions { replace: true, ..IngestOptions::default() }).unwrap();
    assert_eq!(sizes(&db), json!([4]));

    // In this zone the file's tick is on the day before. Its old row must go, but not the logged one beside it.
    append(&db, &tick(5)).unwrap();
    let moved = IngestOptions { replace: true, tz: "Pacific/Auckland".parse().ok(), ..IngestOptions::default() };
    assert!(ingest(&db, &tick(4), moved).unwrap_err().to_string().contains("among others"));
    assert_eq!(sizes(&db), json!([4, 5]));
}

fn ingest(db: &Database, text: &str, options: IngestOptions) -> ticklake::Result<u64> {
    let input = Input::Bytes("text".to_owned(), Box::new(std::io::Cursor::new(text.to_owned())));
    Ok(db.ingest("trade", vec![input], &options, &|_, _| ())?.rows)
}

#[test]
fn upkeep_flushes_merges_and_refreshes_bars_and_then_rests() {
    let folder = tempfile::tempdir().unwrap();
    let db = Database::open(folder.path()).unwrap();
    std::fs::write(folder.path().join("ticklake.toml"), "[bars.trade]\n").unwrap();
    let state = || db.table("trade").unwrap().dates.iter().map(|on| (on.segments, on.bars.unwrap())).next().unwrap();
    let total = || ask(&db, "getBars", json!({"analytics": "sumSize", "granularityUnit": "day"}), "sumSize");
    let [mut eager, mut patient] = [0, 3600].map(|quiet| Upkeep::new(db.clone(), Duration::from_secs(quiet)));
    for (size, before) in [(1, (0, BarState::Missing)), (2, (1, BarState::Stale))] {
        append(&db, &tick(size)).unwrap();
        while patient.step().unwrap() {}
        assert_eq!((state(), total()), (before, json!([size * 2 - 1])));
        while eager.step().unwrap() {}
        assert_eq!((state(), total()), ((1, BarState::Current), json!([size * 2 - 1])));
    }
}

#[test]
fn upkeep_removes_a_cold_file_that_a_reader_had_kept() {
    let folder = tempfile::tempdir().unwrap();
    let [db, reader] = [(); 2].map(|()| Database::open(folder.path()).unwrap());
    let aside = || std::fs::read_dir(folder.path().join("cold/.aside")).unwrap().count();
    append(&db, &tick(1)).unwrap();
    db.tier(&ticklake::TierOptions::default(), &|_, _| ()).unwrap();
    assert_eq!(sizes(&reader), json!([1]));
    db.delete_table("trade").unwrap();
    drop(reader);
    assert_eq!(aside(), 1);
    Upkeep::new(db, Upkeep::QUIET).step().unwrap();
    assert_eq!(aside(), 0);
}

#[test]
fn appends_alone_keep_the_log_bounded() {
    let folder = tempfile::tempdir().unwrap();
    let db = Database::open(folder.path()).unwrap();
    let note = "x".repeat(50_000);
    for batch in 0..20 {
        let column = |texts: Vec<String>| Arc::new(StringArray::from(texts)) as ArrayRef;
        let rows = RecordBatch::try_from_iter([
            ("time", column(vec!["2024-01-02T10:00".to_owned(); 60])),
            ("sym", column(vec!["A".to_owned(); 60])),
            ("note", column((0..60).map(|row| format!("{batch} {row} {note}")).collect())),
        ]);
        db.append("trade", rows.unwrap().into(), &AppendOptions::default()).unwrap();
    }
    assert_eq!(db.table("trade").unwrap().rows, 1200);
    assert!(db.flush().unwrap() < 600);
}
