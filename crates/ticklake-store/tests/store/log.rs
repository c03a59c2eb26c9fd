//! Live appends: order, sharing, bounds, and the end of a log.

use std::fs;
use std::path::{Path, PathBuf};

use ticklake_core::time::{ALL_TIME, DAY};
use ticklake_core::{Batch, Catalog, Column, ErrorKind, Field, Table, Type, Value};
use ticklake_store::{Backlog, Effort, Store, WriteMode};

use crate::crashes::{generate, with_bars};
use crate::simulated_disk::{Fault, SimulatedDisk};
use crate::sweep::open;
use crate::{Tick, append, batch, context, latest, read, table, tick, write};

fn log_file(folder: &Path) -> PathBuf {
    let mut files = fs::read_dir(folder.join("segments")).unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.extension().is_some_and(|kind| kind == "log")).unwrap()
}

#[test]
fn ties_keep_their_order_of_arrival_through_every_kind_of_write() {
    let (disk, mut random, mut all) = (SimulatedDisk::default(), fastrand::Rng::with_seed(7), Vec::new());
    let stores = [open(&disk), open(&disk)];
    for size in 0..300 {
        let (store, new) =
            (&stores[random.usize(0..2)], [tick(["A", "B"][random.usize(0..2)], random.i64(0..2), -size)]);
        match random.u8(0..20) {
            0 => drop(write(store, &new, WriteMode::Append, None).unwrap()),
            _ => assert!(append(store, &new, None).unwrap()),
        }
        match random.u8(0..30) {
            0 => drop(store.flush(Backlog::Small).unwrap()),
            1 => drop(store.compact("trade", 0, Effort::Full, &context(1 << 30)).unwrap()),
            _ => {}
        }
        all.extend(new);
        all.sort_by_key(|tick| (tick.0.clone(), tick.1));
        assert_eq!(latest(&stores[random.usize(0..2)]), all);
    }
}

#[test]
fn many_small_batches_are_few_segments_and_the_same_ones_for_every_reader() {
    let disk = SimulatedDisk::default();
    let store = open(&disk);
    let sizes = |store: &Store| -> Vec<u32> {
        let segments = store.snapshot().unwrap().segments("trade", ALL_TIME).unwrap();
        segments.iter().map(|segment| *segment.bounds().last().unwrap()).collect()
    };
    for size in 0..1000 {
        append(&store, &vec![tick("A", 0, size); 1 + size as usize % 3], None).unwrap();
        assert!(size % 7 != 0 || sizes(&store).len() <= 11);
    }
    assert_eq!(sizes(&store), sizes(&open(&disk)));
}

#[test]
fn a_growing_date_is_rewritten_only_a_few_times() {
    let (store, mut rewritten) = (open(&SimulatedDisk::default()), 0);
    let ticks: Vec<Tick> = (0..200).map(|size| tick("A", 0, size)).collect();
    for flush in 1..=130 {
        write(&store, &ticks, WriteMode::Append, None).unwrap();
        if store.compact("trade", 0, Effort::Tiered, &context(1 << 30)).unwrap().after > 0 {
            let segments = store.snapshot().unwrap().segments("trade", ALL_TIME).unwrap();
            rewritten += segments.last().unwrap().bounds()[1] as usize;
        }
        let on = store.snapshot().unwrap().dates("trade").unwrap()[0];
        assert!(on.segments <= 16 && on.rows == flush * 200, "{on:?}");
    }
    assert!(rewritten <= 3 * 130 * 200, "{rewritten}");
}

#[test]
fn writers_and_flushers_at_once_lose_and_double_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let stores = [Store::new(folder.path()), Store::new(folder.path())];
    let ticks_of = |feed: usize| (0..25).map(move |size| tick(&format!("S{feed}"), 0, -size));
    std::thread::scope(|scope| {
        // Each feed is sent twice, once through each store.
        for (feed, store) in (0..3).flat_map(|feed| stores.iter().map(move |store| (feed, store))) {
            scope.spawn(move || {
                for (sent, tick) in (1..).zip(ticks_of(feed)) {
                    append(store, std::slice::from_ref(&tick), Some(&format!("{tick:?}"))).unwrap();
                    let own: Vec<Tick> = latest(store).into_iter().filter(|seen| seen.0 == tick.0).collect();
                    assert!(own.len() >= sent && ticks_of(feed).take(own.len()).eq(own));
                    if sent % 9 == feed {
                        store.flush(Backlog::Small).unwrap();
                        store.compact("trade", 0, Effort::Full, &context(1 << 30)).unwrap();
                    }
                }
            });
        }
    });
    assert_eq!(latest(&Store::new(folder.path())), (0..3).flat_map(ticks_of).collect::<Vec<_>>());
}

#[test]
fn a_logged_row_makes_bars_stale_and_compaction_does_not() {
    let store = open(&SimulatedDisk::default());
    let current = || with_bars(&store).unwrap().1;
    (0..2).for_each(|size| _ = write(&store, &[tick("A", 1, size)], WriteMode::Append, None).unwrap());
    generate(&store).unwrap();
    assert_eq!(store.compact("trade", 1, Effort::Full, &context(1 << 30)).unwrap().before, 2);
    assert_eq!(current(), [1]);
    append(&store, &[tick("A", 1, 2), tick("A", 2, 3)], None).unwrap();
    generate(&store).unwrap();
    assert!(current().is_empty());
    store.flush(Backlog::Small).unwrap();
    assert!(current().is_empty());
    generate(&store).unwrap();
    assert_eq!(current(), [1, 2]);
}

#[test]
fn rows_of_an_older_schema_gain_its_columns_and_widths() {
    let (store, context) = (open(&SimulatedDisk::default()), context(1 << 30));
    let wide = Batch::from_columns([
        ("time", Column::ints(Type::Timestamp, vec![DAY])),
        ("sym", Column::symbols(["A"])),
        ("size", Column::floats(vec![0.5])),
        ("venue", Column::symbols(["X"])),
    ]);
    append(&store, &[tick("A", 1, 1)], None).unwrap();
    store.append(&Table { schema: wide.schema().clone(), ..table() }, &[wide], None, &context).unwrap();
    store.append(&table(), &[batch(&[tick("A", 1, 3)])], None, &context).unwrap();
    let column = |name, ty| -> Vec<Value> {
        let read = |segment: &std::sync::Arc<dyn ticklake_core::Segment>| {
            let rows = 0..segment.bounds()[1] as usize;
            let column = segment.read(&Field::new(name, ty), std::slice::from_ref(&rows)).unwrap();
            rows.map(move |row| column.value(row))
        };
        store.snapshot().unwrap().segments("trade", ALL_TIME).unwrap().iter().flat_map(read).collect()
    };
    for _ in 0..2 {
        assert_eq!(column("size", Type::Float), [1.0, 0.5, 3.0].map(Value::Float));
        assert_eq!(column("venue", Type::Symbol), ["", "X", ""].map(Value::from));
        store.flush(Backlog::Small).and_then(|_| store.compact("trade", 1, Effort::Full, &context)).unwrap();
    }
}

#[test]
fn a_full_disk_leaves_no_part_of_a_batch() {
    let disk = SimulatedDisk::default();
    let store = open(&disk);
    (0..2).for_each(|size| assert!(append(&store, &[tick("A", 0, size)], None).unwrap()));
    disk.fail_after(0, Fault::Enospc { for_good: true });
    assert_eq!(append(&store, &[tick("B", 0, 2)], None).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(latest(&store), [tick("A", 0, 0), tick("A", 0, 1)]);
}

#[test]
fn a_batch_cut_short_by_a_crash_is_reported_and_then_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let (store, all) = (Store::new(folder.path()), [tick("A", 0, 1), tick("A", 0, 2)]);
    append(&store, &all[..1], None).unwrap();
    let (path, notes) = (log_file(folder.path()), || store.verify(&context(1 << 30), &|_, _| ()).unwrap().notes);
    fs::write(&path, [fs::read(&path).unwrap(), vec![8; 1000]].concat()).unwrap();
    assert_eq!(latest(&store), all[..1]);
    assert!(notes()[0].ends_with("ends in 1000 bytes of a batch that was cut short, which are left out"));
    append(&store, &all[1..], None).unwrap();
    assert_eq!((latest(&Store::new(folder.path())), notes()), (all.to_vec(), vec![]));
}

#[test]
fn a_reader_lets_go_of_a_batch_that_was_taken_back() {
    let folder = tempfile::tempdir().unwrap();
    let (reader, writer) = (Store::new(folder.path()), || Store::new(folder.path()));
    append(&writer(), &[tick("A", 0, 1)], None).unwrap();
    let (path, mut want) = (log_file(folder.path()), vec![tick("A", 0, 1)]);
    for is_read_between in [true, false] {
        // As a writer leaves the file while it syncs, and then once that has failed.
        let before = fs::read(&path).unwrap();
        append(&writer(), &[tick("X", 0, 2)], Some("lost")).unwrap();
        fs::write(&path, [&before[..], &fs::read(&path).unwrap()[before.len()..]].concat()).unwrap();
        assert_eq!(latest(&reader).len(), want.len() + 1);
        fs::write(&path, &before).unwrap();
        assert!(!is_read_between || latest(&reader) == want);

        want.push(tick("B", 0, 3));
        append(&writer(), &want[want.len() - 1..], Some(&want.len().to_string())).unwrap();
        assert_eq!(latest(&reader), want);
    }
    assert!(append(&reader, &[tick("X", 0, 2)], Some("lost")).unwrap());
}

#[test]
fn a_damaged_log_stops_everything_until_it_is_salvaged() {
    let folder = tempfile::tempdir().unwrap();
    let (store, all) = (Store::new(folder.path()), [0, 1, 2].map(|size| tick("A", 0, size)));
    all.chunks(1).for_each(|one| assert!(append(&store, one, None).unwrap()));
    assert_eq!(store.salvage(), Ok(vec![]));
    let path = log_file(folder.path());
    fs::File::options().write(true).open(&path).unwrap().set_len(path.metadata().unwrap().len() - 1).unwrap();

    assert_eq!(store.snapshot().and_then(|snapshot| read(&*snapshot)).unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!(append(&store, &all, None).unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!(store.salvage().unwrap().len(), 1);
    assert_eq!(latest(&store), all[..2]);

    fs::remove_file(log_file(folder.path())).unwrap();
    assert_eq!(append(&store, &all, None).unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!((store.salvage().unwrap().len(), latest(&store)), (1, vec![]));
}
