//! Fails each file operation of each kind of write in turn, and then cuts the power.

use std::sync::Arc;

use ticklake_core::Result;
use ticklake_core::time::{ALL_TIME, day_of};
use ticklake_store::{Derived, Store, WriteMode};

use crate::simulated_disk::{Fault, SimulatedDisk};
use crate::{Tick, batch, context, latest, read_segments, table, tick, write};

fn open(disk: &SimulatedDisk) -> Store {
    Store::on_disk("/markets/db", Arc::new(disk.clone()))
}

fn sweep(before: &[Tick], change: impl Fn(&Store) -> Result<u64>, after: &[Tick]) {
    let prepare = |store: &Store| {
        if !before.is_empty() {
            write(store, before, WriteMode::Append, None).unwrap();
        }
    };
    sweep_with(prepare, change, |store, is_reported| {
        let ticks = latest(store);
        assert!(ticks == after || (ticks == before && !is_reported), "a failure left {ticks:?}");
    });
}

/// `check` is given each store that a failure may leave, and whether the change was reported as done.
fn sweep_with<T>(prepare: impl Fn(&Store), change: impl Fn(&Store) -> Result<T>, check: impl Fn(&Store, bool)) {
    let mut random = fastrand::Rng::with_seed(5);
    for for_good in [false, true] {
        for operation in 0.. {
            let disk = SimulatedDisk::default();
            prepare(&open(&disk));
            disk.fail_after(operation, Fault::Eio { for_good });
            let is_reported = change(&open(&disk)).is_ok();
            let luck = [0.0, 0.5, 0.5, 0.5, 1.0].map(|luck| disk.after_power_cut(|| random.f64() < luck));
            for restarted in luck.iter().chain((!for_good && disk.has_failed()).then_some(&disk)) {
                check(&open(restarted), is_reported);
                write(&open(restarted), &[tick("Z", 9, 9)], WriteMode::Append, None).expect("no repair is needed");
            }
            if !disk.has_failed() {
                assert!(is_reported && operation > 5);
                break;
            }
        }
    }
}

#[test]
fn a_first_ingest_of_two_months_is_whole_or_absent() {
    let ticks = [tick("A", 30, 1), tick("A", 31, 2)];
    sweep(&[], |store| write(store, &ticks, WriteMode::Append, None), &ticks);
}

#[test]
fn an_append_is_whole_or_absent() {
    let ticks = [tick("A", 30, 1), tick("A", 31, 2), tick("B", 30, 3)];
    sweep(&ticks[..1], |store| write(store, &ticks[1..], WriteMode::Append, None), &ticks);
}

#[test]
fn a_replacement_is_whole_or_absent() {
    let (before, after) = ([tick("A", 1, 1), tick("A", 2, 2)], [tick("A", 1, 1), tick("B", 2, 3)]);
    sweep(&before, |store| write(store, &after[1..], WriteMode::Replace, None), &after);
}

#[test]
fn a_deletion_is_whole_or_absent() {
    let ticks = [tick("A", 1, 1), tick("A", 2, 2), tick("A", 40, 3)];
    sweep(&ticks, |store| store.delete_dates("trade", &[2, 40]), &ticks[..1]);
    sweep(&ticks, |store| store.delete_table("trade"), &[]);
}

const KINDS: [&str; 2] = ["minute", "day"];

/// Derives both kinds from some dates, as bars are generated. Each is a copy of its date's ticks.
fn generate(store: &Store, dates: &[i64]) -> Result<()> {
    let snapshot = store.snapshot()?;
    let ticks = crate::read(&*snapshot)?;
    store.mark_derived("trade")?;
    for &date in dates {
        let mut derivation = store.derive(&snapshot, "trade", date)?;
        for kind in KINDS {
            derivation.write(kind, &table(), &[batch(&on(date, &ticks))], &context(1 << 30))?;
        }
        assert!(derivation.commit()?);
    }
    Ok(())
}

fn on(date: i64, ticks: &[Tick]) -> Vec<Tick> {
    ticks.iter().filter(|tick| day_of(tick.1) == date).cloned().collect()
}

/// The dates that have current derived segments, which must be of both kinds and match the ticks.
fn current_dates(store: &Store) -> Vec<i64> {
    let [minutes, days] = KINDS.map(|kind| {
        let mut dates = Vec::new();
        for (date, derived) in store.snapshot().unwrap().derived("trade", kind, ALL_TIME, &[]).unwrap() {
            if let Derived::Current(segment) = derived {
                assert_eq!(read_segments(&[segment]).unwrap(), on(date, &latest(store)));
                dates.push(date);
            }
        }
        dates
    });
    assert_eq!(minutes, days);
    days
}

#[test]
fn each_date_of_a_generation_is_whole_or_absent() {
    let ticks = [tick("A", 1, 1), tick("A", 40, 2), tick("B", 1, 3)];
    for has_stale_date in [false, true] {
        let prepare = |store: &Store| {
            write(store, &ticks[..2], WriteMode::Append, None).unwrap();
            if has_stale_date {
                generate(store, &[1]).unwrap();
            }
            write(store, &ticks[2..], WriteMode::Append, None).unwrap();
        };
        let check = |store: &Store, is_reported: bool| {
            let done = current_dates(store);
            assert_eq!(latest(store), ticks);
            assert!(done == [1, 40] || ([1, 40].starts_with(&done) && !is_reported), "a failure left {done:?}");
            generate(store, &[1, 40][done.len()..]).unwrap();
            assert_eq!(current_dates(store), [1, 40]);
        };
        sweep_with(prepare, |store| generate(store, &[1, 40]), check);
    }
}

#[test]
fn a_late_tick_and_the_staleness_of_its_date_land_together() {
    let ticks = [tick("A", 1, 1), tick("B", 1, 2)];
    let prepare = |store: &Store| {
        write(store, &ticks[..1], WriteMode::Append, None).and_then(|_| generate(store, &[1])).unwrap();
    };
    let check = |store: &Store, _| assert_eq!(current_dates(store).is_empty(), latest(store) == ticks);
    sweep_with(prepare, |store| write(store, &ticks[1..], WriteMode::Append, None), check);
}
