//! Every kind of write, swept with every kind of failure. `--nocapture` shows the number of crash points of each.

use ticklake_core::time::{ALL_TIME, day_of};
use ticklake_core::{Catalog, Result};
use ticklake_store::{Backlog, Derived, Disk, Effort, Load, Store, Tier, WriteMode};

use crate::simulated_disk::SimulatedDisk;
use crate::sweep::{Scenario, open};
use crate::{Tick, append, batch, context, read, read_segments, table, tick, write};

/// Every tick, once every file has been verified.
fn ticks(store: &Store) -> Result<Vec<Tick>> {
    let faults = store.verify(&context(1 << 30), &|_, _| ())?.faults;
    faults.into_iter().next().map_or_else(|| read(&*store.snapshot()?), Err)
}

/// Ingests ticks as a file, which is recognised if it comes again.
fn ingest(store: &Store, ticks: &[Tick]) -> Result<()> {
    let load = Load { identity: format!("{ticks:?}"), options: String::new() };
    match store.snapshot()?.loads("trade")?.contains_key(&load.identity) {
        true => store.sync_root(),
        false => write(store, ticks, WriteMode::Append, Some(&load)).map(drop),
    }
}

/// Appends ticks with a key of their own.
fn feed(store: &Store, ticks: &[Tick]) -> Result<()> {
    append(store, ticks, Some(&format!("{ticks:?}"))).map(drop)
}

fn nothing(_: &Store) -> Result<()> {
    Ok(())
}

fn sweep(
    name: &str,
    prepare: impl Fn(&Store) -> Result<()>,
    change: impl Fn(&Store) -> Result<()>,
    states: &[&[Tick]],
) {
    let states: Vec<Vec<Tick>> = states.iter().map(|ticks| ticks.to_vec()).collect();
    Scenario { name, prepare: &prepare, change: &change, observe: &ticks, states: &states }.check();
}

#[test]
fn an_ingest_is_whole_or_absent() {
    let all = [tick("A", 30, 1), tick("A", 30, 2), tick("A", 31, 3)];
    sweep("first ingest", nothing, |store| ingest(store, &all), &[&[], &all]);
    sweep("ingest", |store| ingest(store, &all[..1]), |store| ingest(store, &all[1..]), &[&all[..1], &all]);
    sweep("ingest after appends", |store| feed(store, &all[..1]), |store| ingest(store, &all[1..]), &[&all[..1], &all]);
}

#[test]
fn a_replacement_is_whole_or_absent() {
    let (before, after) = ([tick("A", 1, 1), tick("A", 2, 2)], [tick("A", 1, 1), tick("B", 2, 3)]);
    let replace = |store: &Store| write(store, &after[1..], WriteMode::Replace, None).map(drop);
    sweep("replacement", |store| ingest(store, &before), replace, &[&before, &after]);
}

#[test]
fn an_append_is_whole_or_absent_and_a_retry_doubles_nothing() {
    let all = [tick("A", 30, 1), tick("A", 30, 2), tick("A", 31, 3), tick("B", 30, 4)];
    sweep("first append", nothing, |store| feed(store, &all), &[&[], &all]);
    let twice = |store: &Store| feed(store, &all[1..3]).and_then(|()| feed(store, &all[3..]));
    sweep("appends to a new log", |store| ingest(store, &all[..1]), twice, &[&all[..1], &all[..3], &all]);

    let (prepare, states) = (|store: &Store| feed(store, &all[..1]), [&[], &all[..1], &all].map(<[Tick]>::to_vec));
    let change = |store: &Store| prepare(store).and_then(|()| feed(store, &all[1..]));
    let name = "append after a killed writer";
    Scenario { name, prepare: &prepare, change: &change, observe: &ticks, states: &states }.check_after_kill();
}

/// The ticks, and how many segments hold them.
fn layout(store: &Store) -> Result<(Vec<Tick>, usize)> {
    Ok((ticks(store)?, store.snapshot()?.dates("trade")?.iter().map(|on| on.segments).sum()))
}

#[test]
fn a_flush_moves_each_row_and_key_once() {
    let all = vec![tick("A", 30, 1), tick("A", 30, 2), tick("A", 31, 3)];
    let prepare = |store: &Store| all.chunks(2).try_for_each(|some| feed(store, some));
    let change = |store: &Store| store.flush(Backlog::Small).and_then(|_| prepare(store));
    let states = [(all.clone(), 0), (all.clone(), 2)];
    Scenario { name: "flush", prepare: &prepare, change: &change, observe: &layout, states: &states }.check();
}

#[test]
fn a_compaction_changes_no_row() {
    let all = vec![tick("A", 1, 3), tick("A", 1, 1), tick("A", 1, 2)];
    let prepare = |store: &Store| all.chunks(1).try_for_each(|one| ingest(store, one));
    let change = |store: &Store| match store.compact("trade", 1, Effort::Full, &context(1 << 30))?.after {
        0 => store.sync_root(),
        _ => Ok(()),
    };
    let states = [(all.clone(), 3), (all.clone(), 1)];
    Scenario { name: "compaction", prepare: &prepare, change: &change, observe: &layout, states: &states }.check();
}

#[test]
fn a_deletion_is_whole_or_absent() {
    let all = [tick("A", 1, 1), tick("A", 2, 2), tick("A", 40, 3)];
    let delete_dates = |store: &Store| match store.snapshot()?.dates("trade")?.len() {
        1 => store.sync_root(),
        _ => store.delete_dates("trade", &[2, 40]).map(drop),
    };
    let delete_table = |store: &Store| match store.snapshot()?.tables().len() {
        0 => store.sync_root(),
        _ => store.delete_table("trade").map(drop),
    };
    sweep("deletion", |store| ingest(store, &all), delete_dates, &[&all, &all[..1]]);
    sweep("deletion of logged rows", |store| feed(store, &all), delete_dates, &[&all, &all[..1]]);
    sweep("deletion of a table", |store| ingest(store, &all), delete_table, &[&all, &[]]);
}

const KINDS: [&str; 2] = ["minute", "day"];

/// Derives both kinds from the dates that lack them, as bars are generated. Each is a copy of its date's ticks.
pub(crate) fn generate(store: &Store) -> Result<()> {
    let snapshot = store.snapshot()?;
    let (ticks, mut due) = (read(&*snapshot)?, snapshot.dates("trade")?);
    due.retain(|on| !on.is_derived);
    if due.is_empty() {
        return store.sync_root();
    }
    for date in due.iter().map(|on| on.date) {
        let mut derivation = store.derive(&snapshot, "trade", date)?;
        for kind in KINDS {
            derivation.write(kind, &table(), &[batch(&on(date, &ticks))], &context(1 << 30))?;
        }
        derivation.commit()?;
    }
    Ok(())
}

fn on(date: i64, ticks: &[Tick]) -> Vec<Tick> {
    ticks.iter().filter(|tick| day_of(tick.1) == date).cloned().collect()
}

/// The ticks, and the dates that have current derived segments. Those must be of both kinds and match the ticks.
pub(crate) fn with_bars(store: &Store) -> Result<(Vec<Tick>, Vec<i64>)> {
    let (ticks, mut dates) = (ticks(store)?, [Vec::new(), Vec::new()]);
    for (kind, dates) in KINDS.iter().zip(&mut dates) {
        for (date, derived) in store.snapshot()?.derived("trade", kind, ALL_TIME, &[])? {
            if let Derived::Current(segment) = derived {
                assert_eq!(read_segments(&[segment])?, on(date, &ticks));
                dates.push(date);
            }
        }
    }
    let [minutes, days] = dates;
    assert_eq!(minutes, days);
    Ok((ticks, days))
}

#[test]
fn each_date_of_a_generation_is_whole_or_absent() {
    let all = vec![tick("A", 1, 1), tick("A", 40, 2), tick("B", 1, 3)];
    // The first date has stale bars, and the second none.
    let prepare = |store: &Store| ingest(store, &all[..1]).and_then(|()| generate(store)).and(ingest(store, &all[1..]));
    let states = [vec![], vec![1], vec![1, 40]].map(|dates| (all.clone(), dates));
    Scenario { name: "bars", prepare: &prepare, change: &generate, observe: &with_bars, states: &states }.check();
}

#[test]
fn a_late_tick_and_the_staleness_of_its_date_land_together() {
    let all = [tick("A", 1, 1), tick("B", 1, 2)];
    let prepare = |store: &Store| ingest(store, &all[..1]).and_then(|()| generate(store));
    let states = [(all[..1].to_vec(), vec![1]), (all.to_vec(), vec![])];
    for (name, add) in [("late ingest", ingest as fn(&Store, &[Tick]) -> _), ("late append", feed)] {
        let change = |store: &Store| add(store, &all[1..]);
        Scenario { name, prepare: &prepare, change: &change, observe: &with_bars, states: &states }.check();
    }
}

/// Moves date 1.
fn move_to(store: &Store, to: &Tier) -> Result<()> {
    match store.move_date("trade", 1, &|tier| tier != to, to, &context(1 << 30))?.rows {
        0 => store.sync_root(),
        _ => Ok(()),
    }
}

/// The ticks, and the tiers of date 1.
fn tiered(store: &Store) -> Result<(Vec<Tick>, Vec<Tier>)> {
    Ok((ticks(store)?, store.snapshot()?.tiers("trade", 1)?))
}

#[test]
fn a_date_is_whole_in_one_tier_or_the_other() {
    let all = vec![tick("A", 1, 1), tick("A", 2, 2), tick("B", 1, 3)];
    let states = [Tier::Hot, Tier::Cold, Tier::Hot].map(|tier| (all.clone(), vec![tier]));
    let (hot, cool) = (|store: &Store| ingest(store, &all), |store: &Store| move_to(store, &Tier::Cold));
    Scenario { name: "move to cold", prepare: &hot, change: &cool, observe: &tiered, states: &states[..2] }.check();

    let (cold, warm) =
        (|store: &Store| hot(store).and_then(|()| cool(store)), |store: &Store| move_to(store, &Tier::Hot));
    let to_hot =
        Scenario { name: "move to hot", prepare: &cold, change: &warm, observe: &tiered, states: &states[1..] };
    to_hot.check();
    let beside_reader = |store: &Store| store.snapshot().and_then(|_held| warm(store));
    Scenario { name: "move beside a reader", change: &beside_reader, ..to_hot }.check();
    // The killed move's root may not be durable, and the one before it lists the file that settling removes.
    let settle = |store: &Store| {
        store.settle()?;
        store.move_date("trade", 1, &|tier| *tier != Tier::Hot, &Tier::Hot, &context(1 << 30)).map(drop)
    };
    Scenario { name: "settling a killed move", change: &settle, ..to_hot }.check_after_killed_try();

    let delete = |store: &Store| match store.snapshot()?.dates("trade")?.len() {
        1 => store.sync_root(),
        _ => store.delete_dates("trade", &[1]).map(drop),
    };
    sweep("deletion of a cold date", cold, delete, &[&all, &all[1..2]]);
}

#[test]
fn a_file_that_a_power_cut_brings_back_aside_is_removed() {
    let disk = SimulatedDisk::default();
    let store = open(&disk);
    ingest(&store, &[tick("A", 1, 1)]).and_then(|()| move_to(&store, &Tier::Cold)).unwrap();
    let aside = store.path().join("cold/.aside");
    disk.create(&aside.join("1970-01-02_old.parquet.aside")).unwrap();
    store.settle().unwrap();
    assert!(disk.list(&aside).unwrap().is_empty());
    assert_eq!(tiered(&store), Ok((vec![tick("A", 1, 1)], vec![Tier::Cold])));
}

#[test]
fn a_backup_is_the_last_one_or_the_new_one() {
    let (disk, all) = (SimulatedDisk::default(), [tick("A", 1, 1), tick("A", 2, 2), tick("B", 2, 3)]);
    let earlier = open(&disk);
    ingest(&earlier, &all[..1]).unwrap();
    // The same database later, when it has both lost a file of the last backup and gained some.
    let source = open(&disk.after_restart());
    source.delete_dates("trade", &[1]).unwrap();
    ingest(&source, &all[..2]).and_then(|()| feed(&source, &all[2..])).unwrap();
    let back_up = |from: &Store, to: &Store| from.back_up(to, &context(1 << 30), &|_, _| ()).map(drop);
    sweep("backup", |to| back_up(&earlier, to), |to| back_up(&source, to), &[&all[..1], &all]);

    // Each has a cold file of its own for date 1.
    [&earlier, &source].into_iter().try_for_each(|store| move_to(store, &Tier::Cold)).unwrap();
    sweep("backup of cold dates", |to| back_up(&earlier, to), |to| back_up(&source, to), &[&all[..1], &all]);
}
