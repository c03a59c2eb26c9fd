//! Fails each file operation of a change in turn, in each way, and looks at whatever that can leave.

use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use ticklake_core::Result;
use ticklake_store::Store;

use crate::simulated_disk::{Fault, SimulatedDisk};

pub(crate) fn open(disk: &SimulatedDisk) -> Store {
    Store::on_disk("/markets/db", Arc::new(disk.clone()))
}

/// A change to a database, and how to tell what has become of it.
pub(crate) struct Scenario<'a, State> {
    pub(crate) name: &'a str,
    pub(crate) prepare: &'a dyn Fn(&Store) -> Result<()>,
    /// It must be safe to repeat, as a user would after an error.
    pub(crate) change: &'a dyn Fn(&Store) -> Result<()>,
    pub(crate) observe: &'a dyn Fn(&Store) -> Result<State>,
    /// The states that a failure may leave: from the one before the change to the one after it.
    pub(crate) states: &'a [State],
}

/// How a sweep is run.
#[derive(Clone, Copy)]
struct Trial<'a> {
    faults: &'a [Fault],
    skipped_sync: Option<usize>,
    /// How many power cuts follow each failure, beside one that keeps nothing unsynced and one that keeps it all.
    random_cuts: usize,
}

impl<State: PartialEq + Debug> Scenario<'_, State> {
    /// Checks that every crash point leaves one of the states, and that leaving out any one sync would not.
    pub(crate) fn check(&self) {
        self.check_sparing(|_| false);
    }

    /// Like [`Scenario::check`], where the syncs of some paths guard only against files being left over, or repeat others.
    pub(crate) fn check_sparing(&self, may_be_spare: fn(&Path) -> bool) {
        self.check_from(&self.prepared(None), may_be_spare);
    }

    /// Like [`Scenario::check`], where whoever prepared the database died just before their last sync.
    pub(crate) fn check_after_kill(&self) {
        self.check_from(&self.prepared(Some(self.prepared(None).syncs().len() - 1)), |_| false);
    }

    fn prepared(&self, skipped_sync: Option<usize>) -> SimulatedDisk {
        let disk = SimulatedDisk::default();
        disk.skip_sync(skipped_sync);
        (self.prepare)(&open(&disk)).unwrap();
        disk
    }

    fn check_from(&self, prepared: &SimulatedDisk, may_be_spare: fn(&Path) -> bool) {
        let name = self.name;
        let trial = Trial { faults: &Fault::ALL, skipped_sync: None, random_cuts: crate::scaled(1, 40) };
        let points = self.sweep(prepared, trial).unwrap_or_else(|flaw| panic!("{name}: {flaw}"));

        let disk = prepared.after_restart();
        (self.change)(&open(&disk)).unwrap();
        let syncs = disk.syncs();
        let vital: Vec<_> = syncs.iter().enumerate().filter(|(_, of)| !may_be_spare(of)).collect();
        for &(sync, of) in &vital {
            let trial = |random_cuts| Trial { faults: &[Fault::Kill], skipped_sync: Some(sync), random_cuts };
            let is_missed = [0, 4, 40].into_iter().any(|cuts| self.sweep(prepared, trial(cuts)).is_err());
            assert!(is_missed, "{name}: nothing is lost without sync {sync}, of {of:?}");
        }
        println!("{name}: {points} crash points; {} of {} syncs shown to be needed", vital.len(), syncs.len());
    }

    /// Returns the number of crash points, or the first flaw.
    fn sweep(&self, prepared: &SimulatedDisk, trial: Trial) -> Result<usize, String> {
        let (mut points, mut random) = (0, fastrand::Rng::with_seed(5));
        let mut power_cuts = |disk: &SimulatedDisk| -> Vec<Store> {
            let luck = [0.0, 1.0].into_iter().chain(vec![0.5; trial.random_cuts]);
            luck.map(|luck| open(&disk.after_power_cut(|| random.f64() < luck))).collect()
        };
        for &fault in trial.faults {
            for operation in 0.. {
                let disk = prepared.after_restart();
                let mut store = open(&disk);
                disk.skip_sync(trial.skipped_sync);
                disk.fail_after(operation, fault);
                let (is_reported, has_failed) = ((self.change)(&store).is_ok(), disk.has_failed());
                // A process that lives goes on with what it has in memory.
                if fault == Fault::Kill {
                    store = open(&disk);
                }
                disk.mend();
                self.examine(&store, is_reported, &mut || power_cuts(&disk))
                    .map_err(|flaw| format!("{fault:?} at operation {operation}: {flaw}"))?;
                if !has_failed {
                    assert!(is_reported && operation > 2);
                    break;
                }
                points += 1;
            }
        }
        Ok(points)
    }

    fn examine(
        &self,
        store: &Store,
        is_reported: bool,
        power_cuts: &mut dyn FnMut() -> Vec<Store>,
    ) -> Result<(), String> {
        let last = &self.states[self.states.len() - 1..];
        let allowed = if is_reported { last } else { self.states };
        for cut in power_cuts() {
            self.expect(&cut, allowed)
                .and_then(|()| self.finish(&cut))
                .map_err(|flaw| format!("after a power cut, {flaw}"))?;
        }
        // With the power on, the cache shows what the platter may lack. A retry must not take the one for the other.
        self.expect(store, allowed)?;
        (self.change)(store).map_err(|error| format!("a retry fails: {error}"))?;
        for cut in power_cuts() {
            self.expect(&cut, last).map_err(|flaw| format!("after a retry and a power cut, {flaw}"))?;
        }
        self.finish(store)
    }

    /// No repair is needed: a retry does the change, once, and a sweep removes only what is unused.
    fn finish(&self, store: &Store) -> Result<(), String> {
        (self.change)(store).and_then(|()| store.sweep()).map_err(|error| format!("a retry fails: {error}"))?;
        self.expect(store, &self.states[self.states.len() - 1..])
    }

    fn expect(&self, store: &Store, allowed: &[State]) -> Result<(), String> {
        match (self.observe)(store) {
            Ok(state) if allowed.contains(&state) => Ok(()),
            found => Err(format!("there is {found:?}, not one of {allowed:?}")),
        }
    }
}
