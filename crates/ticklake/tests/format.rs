//! `format-1/` was written by the first Ticklake, and is never written again: every later one must read it as it stands.
//!
//! `FILE` was ingested into `trade`, and `FLUSHED` appended with the key "flushed". Then bars were generated, the first date
//! was moved to the cold tier, and `LOGGED` was appended with the key "logged". `Instrument` is a reference table.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use serde_json::{Value as Json, json};
use tempfile::TempDir;
use ticklake::{AppendOptions, BarState, Database, Format, IngestOptions, Input};

const HEADER: &str = "time,sym,price,volume,lots,venue,note,odd,settles,delay\n";
const FILE: &str = "\
2024-01-02T14:30:00.000000001,A,10.5,100,1,X,first,true,2024-01-04,0D00:00:01.500000000
2024-01-02T14:30:00.000000001,B,,,,,,,,
2024-01-03T14:30:00.000000000,A,11.25,9007199254740993,-2,Y,déjà vu,false,2024-01-05,-0D00:00:00.000000001
2024-01-03T14:31:00.000000000,B,,,,,,,,
";
const FLUSHED: &str = "2024-01-03T14:31:00.000000000,B,Infinity,5,3,X,late,true,1969-12-31,1D00:00:00.000000000\n";
const LOGGED: &str = "\
2024-02-01T09:00:00.000000000,A,12.0,7,4,Z,live,false,2024-02-05,0D00:01:00.000000000
2024-02-01T09:00:00.000000000,A,,,,,,,,
";

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
    }
}

fn open() -> (TempDir, Database) {
    let folder = tempfile::tempdir().unwrap();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1"), folder.path());
    let database = Database::open(folder.path()).unwrap();
    (folder, database)
}

fn csv(database: &Database, api: &str, mut request: Json) -> String {
    (request["table"], request["startTS"], request["endTS"]) =
        ("trade".into(), "2024-01-01".into(), "2024-03-01".into());
    let mut text = Vec::new();
    database.query(api, &request).unwrap().write(Format::Csv, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn its_ticks_bars_and_reference_table_are_read() {
    let (_folder, database) = open();
    let verified = database.verify(&|_, _| ()).unwrap();
    assert_eq!((verified.faults, verified.notes), (vec![], vec![]));
    assert_eq!(csv(&database, "getTicks", json!({})), [HEADER, FILE, FLUSHED, LOGGED].concat());

    let states: Vec<_> = database.table("trade").unwrap().dates.iter().map(|on| on.bars.unwrap()).collect();
    assert_eq!(states, [BarState::Current, BarState::Current, BarState::Missing]);
    let request = json!({"idList": "A", "granularityUnit": "day", "analytics": ["sumVolume", "maxPrice"]});
    let days = "time,sym,sumVolume,maxPrice
2024-01-02T00:00:00.000000000,A,100,10.5
2024-01-03T00:00:00.000000000,A,9007199254740993,11.25
2024-02-01T00:00:00.000000000,A,7,12.0
";
    assert_eq!(csv(&database, "getBars", request), days);
    let named = csv(&database, "getTicks", json!({"idMapping": "name", "columns": "lots", "limit": 1}));
    assert!(named.ends_with(",Acme,1\n"), "{named}");
}

#[test]
fn it_knows_its_file_and_its_keys_and_takes_more_rows() {
    let (_folder, database) = open();
    let file = Input::Bytes("file".to_owned(), Box::new(Cursor::new([HEADER, FILE].concat())));
    let types = [("lots", "int"), ("note", "string")].map(|(name, ty)| (name.to_owned(), ty.parse().unwrap()));
    let options = IngestOptions { types: types.into(), ..IngestOptions::default() };
    assert_eq!(database.ingest("trade", vec![file], &options, &|_, _| ()).unwrap().skipped, ["file"]);
    for (key, rows) in [("flushed", 0), ("logged", 0), ("new", 2)] {
        let options = AppendOptions { key: Some(key.to_owned()), ..AppendOptions::default() };
        assert_eq!(database.append("trade", [HEADER, LOGGED].concat().as_str().into(), &options).unwrap().rows, rows);
    }
    database.compact(&|_, _| ()).unwrap();
    assert_eq!(csv(&database, "getTicks", json!({})), [HEADER, FILE, FLUSHED, LOGGED, LOGGED].concat());
}
