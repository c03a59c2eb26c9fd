//! `compact`, `verify` and `backup`.

use std::fs;
use std::path::PathBuf;

use ticklake::{AppendOptions, Database};

use crate::{Home, TRADES, assert_mentions, ticks};

const LATE: &str = "time,sym,price,size\n2024-01-02T09:00:00,A,9,1\n";

fn append(home: &Home, db: &str, key: &str) -> u64 {
    let options = AppendOptions { key: Some(key.to_owned()), ..AppendOptions::default() };
    Database::open(home.0.path().join(db)).unwrap().append("trade", LATE.into(), &options).unwrap().rows
}

fn all_ticks(home: &Home, db: &str) -> String {
    home.run(&["query", db, "getTicks", &ticks(""), "--format", "csv"]).result()
}

fn stored(home: &Home, extension: &str) -> PathBuf {
    let mut paths = fs::read_dir(home.0.path().join("db/segments")).unwrap().map(|entry| entry.unwrap().path());
    paths.find(|path| path.extension().is_some_and(|end| end == extension)).unwrap()
}

#[test]
fn compact_says_what_it_did_and_changes_no_answer() {
    let home = Home::with_trades(TRADES);
    append(&home, "db", "1");
    home.write("db/segments/1-2-3.seg", "a killed writer's");
    let before = all_ticks(&home, "db");
    assert_eq!(
        home.run(&["compact", "db"]).message(),
        "flushed 1 row, merged 2 segments into 1, removed 1 unused file (17 B)\n"
    );
    assert_eq!(home.run(&["compact", "db"]).message(), "there is nothing to compact\n");
    assert_eq!(all_ticks(&home, "db"), before);
    assert_mentions(&home.run(&["compact", "bd"]).refusal(), &["there is no database"]);
}

#[test]
fn verify_names_each_damaged_file_and_salvage_frees_the_rest() {
    let home = Home::with_trades(TRADES);
    let before = all_ticks(&home, "db");
    append(&home, "db", "1");
    assert_mentions(&home.run(&["verify", "db"]).result(), &["no damage in 5 files"]);

    let (log, segment) = (stored(&home, "log"), stored(&home, "seg"));
    let contents = fs::read(&segment).unwrap();
    [&log, &segment].into_iter().for_each(|path| fs::remove_file(path).unwrap());
    let names = [log.to_str().unwrap(), segment.to_str().unwrap(), "table \"trade\", 2024-01-0", "2 of 5 files failed"];
    assert_mentions(&home.run(&["verify", "db"]).stderr(1), &names);
    assert_mentions(&home.run(&["backup", "db", "safe"]).stderr(1), &["is damaged"]);

    fs::write(segment, contents).unwrap();
    let salvaged = home.run(&["verify", "db", "--salvage"]).0;
    assert!(salvaged.status.success());
    assert_mentions(&String::from_utf8_lossy(&salvaged.stderr), &["are lost"]);
    assert_eq!(all_ticks(&home, "db"), before);
}

/// As when its disk is not mounted.
#[test]
fn a_folder_that_has_lost_its_database_does_not_empty_its_backup() {
    let home = Home::with_trades(TRADES);
    home.run(&["backup", "db", "safe"]).message();
    let ticks = all_ticks(&home, "safe");
    std::fs::remove_dir_all(home.0.path().join("db")).unwrap();
    std::fs::create_dir(home.0.path().join("db")).unwrap();
    assert_mentions(&home.run(&["backup", "db", "safe"]).refusal(), &["holds no database", "would empty"]);
    assert_eq!(all_ticks(&home, "safe"), ticks);
}

#[test]
fn a_new_database_at_the_same_path_does_not_replace_the_backup_but_a_restored_one_does() {
    let home = Home::with_trades(TRADES);
    home.run(&["backup", "db", "safe"]).message();
    let (ticks, db) = (all_ticks(&home, "safe"), home.0.path().join("db"));
    let other = Home::with_trades(TRADES);
    other.run(&["delete", "db", "trade", "--date", "2024-01-03"]).message();
    std::fs::remove_dir_all(&db).unwrap();
    std::fs::rename(other.0.path().join("db"), &db).unwrap();
    assert_mentions(&home.run(&["backup", "db", "safe"]).refusal(), &["an earlier database"]);
    assert_eq!(all_ticks(&home, "safe"), ticks);

    std::fs::remove_dir_all(&db).unwrap();
    home.run(&["backup", "safe", "db"]).message();
    append(&home, "db", "restored");
    home.run(&["backup", "db", "safe"]).message();
    assert_eq!(all_ticks(&home, "safe"), all_ticks(&home, "db"));
}

#[test]
fn a_backup_has_the_log_the_keys_and_the_settings_and_overwrites_only_itself() {
    let home = Home::with_trades(TRADES);
    home.write("db/ticklake.toml", "[bars.trade]\n");
    append(&home, "db", "flushed");
    home.run(&["bars", "db", "trade"]).message();
    append(&home, "db", "logged");
    assert_mentions(&home.run(&["backup", "db", "safe"]).message(), &["copied 7 segments"]);
    home.run(&["delete", "db", "trade", "--date", "2024-01-03"]).message();
    append(&home, "db", "later");
    assert_mentions(&home.run(&["backup", "db", "safe"]).message(), &["copied 1 segment ", "had the other 4"]);

    home.run(&["backup", "safe", "restored"]).message();
    assert_eq!(all_ticks(&home, "restored"), all_ticks(&home, "db"));
    assert_eq!(home.read("restored/ticklake.toml"), b"[bars.trade]\n");
    assert_eq!(["flushed", "logged", "later"].map(|key| append(&home, "restored", key)), [0; 3]);

    assert_mentions(&home.run(&["backup", "db", "restored"]).refusal(), &["it is a backup of", "safe"]);
    assert_mentions(&home.run(&["backup", "safe", "db"]).refusal(), &["has been written to"]);
    assert_mentions(&home.run(&["backup", "db", "./db"]).refusal(), &["is the database itself"]);
    append(&home, "safe", "in use");
    assert_mentions(&home.run(&["backup", "db", "safe"]).refusal(), &["has been written to"]);
}
