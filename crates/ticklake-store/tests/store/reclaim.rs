//! Unused files go, and no others. A `Store` holds locks of its own, so each stands for a process.

use std::fs;
use std::path::Path;

use ticklake_store::{Backlog, Effort, Store, WriteMode};

use crate::{append, batch, context, latest, read, table, tick, write};

/// The extensions of the files in `segments/`, sorted.
fn kinds(folder: &Path) -> Vec<String> {
    let paths = fs::read_dir(folder.join("segments")).unwrap().map(|entry| entry.unwrap().path());
    let mut kinds: Vec<String> = paths.map(|path| path.extension().unwrap().to_str().unwrap().to_owned()).collect();
    kinds.sort();
    kinds
}

#[test]
fn with_no_reader_a_commit_leaves_nothing_unused() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path());
    for size in 0..3 {
        append(&store, &[tick("A", 0, size)], Some(&size.to_string())).unwrap();
        store.flush(Backlog::Small).unwrap();
    }
    store.compact("trade", 0, Effort::Full, &context(1 << 30)).unwrap();
    assert_eq!(kinds(folder.path()), ["keys", "list", "seg"]);
    store.delete_table("trade").unwrap();
    assert!(kinds(folder.path()).is_empty());
    assert_eq!(fs::read_dir(folder.path().join("pins")).unwrap().count(), 2);
}

#[test]
fn an_old_snapshot_keeps_its_own_files_and_no_others() {
    let folder = tempfile::tempdir().unwrap();
    let (writer, first) = (Store::new(folder.path()), [tick("A", 0, 1), tick("A", 40, 2)]);
    write(&writer, &first, WriteMode::Append, None).unwrap();
    // It has opened none of its lists or segments yet, and its store has gone.
    let snapshot = Store::new(folder.path()).snapshot().unwrap();
    for size in 0..5 {
        write(&writer, &[tick("B", 0, size), tick("B", 40, size)], WriteMode::Replace, None).unwrap();
    }
    assert_eq!((writer.sweep().unwrap().files, kinds(folder.path()).len()), (0, 8));
    assert_eq!(read(&*snapshot).unwrap(), first);
    drop(snapshot);
    assert_eq!((writer.sweep().unwrap().files, kinds(folder.path()).len()), (4, 4));
}

#[test]
fn a_sweep_takes_a_dead_writers_files_and_not_a_live_ones() {
    let folder = tempfile::tempdir().unwrap();
    let (writer, sweeper) = (Store::new(folder.path()), Store::new(folder.path()));
    let ticks: Vec<_> = (0..300).map(|size| tick("A", 0, size)).collect();
    let mut transaction = writer.begin(table(), WriteMode::Append, &context(20_000)).unwrap();
    transaction.append(&batch(&ticks), None).unwrap();
    assert_eq!(kinds(folder.path()), ["seg"]);
    for name in ["1-2-3.seg", "notes.txt"] {
        fs::write(folder.path().join("segments").join(name), "left").unwrap();
    }
    assert_eq!(sweeper.sweep().unwrap().files, 0);
    transaction.commit().unwrap();
    assert_eq!(sweeper.sweep().unwrap().bytes, 4);
    assert_eq!((kinds(folder.path()), latest(&sweeper)), (["list", "seg", "txt"].map(String::from).into(), ticks));
}

#[test]
fn readers_that_come_and_go_never_miss_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let replace = |size| write(&Store::new(folder.path()), &[tick("A", 0, size)], WriteMode::Replace, None).unwrap();
    replace(0);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| (1..60).for_each(|size| _ = replace(size)));
        while !writer.is_finished() {
            assert_eq!(latest(&Store::new(folder.path())).len(), 1);
        }
    });
}
