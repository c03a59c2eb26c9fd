//! Several writers, repeated files, and readers who keep their snapshot.

use ticklake_store::{Load, Store, WriteMode};

use crate::{Tick, batch, context, latest, read, table, tick, write};

#[test]
fn writers_at_once_all_land() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new");
    let ticks: Vec<Tick> = (0..8).map(|writer| tick(&format!("S{writer}"), writer % 2, writer)).collect();
    std::thread::scope(|scope| {
        for own in ticks.chunks(1) {
            scope.spawn(|| write(&Store::new(&path), own, WriteMode::Append, None).unwrap());
        }
    });
    assert_eq!(latest(&Store::new(&path)), ticks);
}

#[test]
fn a_snapshot_does_not_change() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path());
    write(&store, &[tick("A", -1, 1)], WriteMode::Append, None).unwrap();
    let snapshot = store.snapshot().unwrap();
    write(&Store::new(folder.path()), &[tick("B", -1, 2)], WriteMode::Replace, None).unwrap();
    assert_eq!(latest(&store), [tick("B", -1, 2)]);
    assert_eq!(read(&*snapshot).unwrap(), [tick("A", -1, 1)]);
}

#[test]
fn a_file_is_loaded_once_for_each_date() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path());
    let (ticks, load) =
        ([tick("A", 1, 100), tick("A", 1, 100), tick("A", 2, 3)], Load { identity: "x".into(), options: "".into() });
    let is_whole = || store.snapshot().unwrap().loads("trade").unwrap()["x"].is_whole;

    let mut overtaken = store.begin(table(), WriteMode::Append, &context(1 << 30)).unwrap();
    overtaken.append(&batch(&ticks), Some(&load)).unwrap();
    assert_eq!(write(&store, &ticks, WriteMode::Append, Some(&load)), Ok(3));
    assert!(overtaken.commit().is_err() && is_whole());

    store.delete_dates("trade", &[2]).unwrap();
    assert!(!is_whole());
    assert_eq!(write(&store, &ticks, WriteMode::Append, Some(&load)), Ok(1));
    assert!(is_whole());
    assert_eq!(latest(&store), ticks);
}

#[test]
fn a_large_write_is_cut_into_segments_that_appear_together_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path());
    let ticks: Vec<Tick> = (0..600).map(|size| tick("A", 0, size)).collect();
    let files = || std::fs::read_dir(folder.path().join("segments")).unwrap().count();
    for commits in [false, true] {
        let mut transaction = store.begin(table(), WriteMode::Append, &context(20_000)).unwrap();
        ticks.chunks(100).for_each(|piece| transaction.append(&batch(piece), None).unwrap());
        assert!(files() > 1 && latest(&store).is_empty());
        if commits {
            transaction.commit().unwrap();
            assert_eq!(latest(&store), ticks);
        } else {
            drop(transaction);
            assert_eq!(files(), 0);
        }
    }
}
