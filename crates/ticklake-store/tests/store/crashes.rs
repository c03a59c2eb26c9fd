//! Fails each file operation of each kind of write in turn, and then cuts the power.

use std::sync::Arc;

use ticklake_core::Result;
use ticklake_store::{Store, WriteMode};

use crate::simulated_disk::SimulatedDisk;
use crate::{Tick, latest, tick, write};

fn open(disk: &SimulatedDisk) -> Store {
    Store::on_disk("/markets/db", Arc::new(disk.clone()))
}

fn sweep(before: &[Tick], change: impl Fn(&Store) -> Result<u64>, after: &[Tick]) {
    let mut random = fastrand::Rng::with_seed(5);
    for for_good in [false, true] {
        for operation in 0.. {
            let disk = SimulatedDisk::default();
            if !before.is_empty() {
                write(&open(&disk), before, WriteMode::Append, None).unwrap();
            }
            disk.fail_after(operation, for_good);
            let is_reported = change(&open(&disk)).is_ok();
            let luck = [0.0, 0.5, 0.5, 0.5, 1.0].map(|luck| disk.after_power_cut(|| random.f64() < luck));
            for restarted in luck.iter().chain((!for_good && disk.has_failed()).then_some(&disk)) {
                let ticks = latest(&open(restarted));
                assert!(ticks == after || (ticks == before && !is_reported), "operation {operation} left {ticks:?}");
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
