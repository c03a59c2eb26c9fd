//! Fails each file operation of a change in turn, in each way, and looks at whatever that can leave.

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ticklake_core::Result;
use ticklake_store::Store;

use crate::simulated_disk::{Fault, SimulatedDisk};

const FOLDER: &str = "/markets/db";

pub(crate) fn open(disk: &SimulatedDisk) -> Store {
    Store::on_disk(FOLDER, Arc::new(disk.clone()))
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
        self.check_from(&self.prepared(None));
    }

    /// Like [`Scenario::check`], where whoever prepared the database died just before their last sync.
    pub(crate) fn check_after_kill(&self) {
        self.check_from(&self.prepared(Some(self.prepared(None).syncs().len() - 1)));
    }

    /// Like [`Scenario::check`], where an earlier try at the change was killed as soon as it could be seen.
    pub(crate) fn check_after_killed_try(&self) {
        let killed = (0..).map(|operation| {
            let disk = self.prepared(None);
            disk.fail_after(operation, Fault::Kill);
            _ = (self.change)(&open(&disk));
            disk.after_restart()
        });
        let is_seen = |disk: &SimulatedDisk| self.expect(&open(&disk.after_restart()), self.last_state()).is_ok();
        self.check_from(&killed.take(1000).find(is_seen).unwrap());
    }

    fn last_state(&self) -> &[State] {
        &self.states[self.states.len() - 1..]
    }

    fn prepared(&self, skipped_sync: Option<usize>) -> SimulatedDisk {
        let disk = SimulatedDisk::default();
        disk.skip_sync(skipped_sync);
        (self.prepare)(&open(&disk)).unwrap();
        // Otherwise the sync that makes its name durable would have nothing to do.
        disk.lose_if_empty(&Path::new(FOLDER).join("unsettled"));
        disk
    }

    fn check_from(&self, prepared: &SimulatedDisk) {
        let name = self.name;
        let trial = Trial { faults: &Fault::ALL, skipped_sync: None, random_cuts: crate::scaled(1, 40) };
        let points = self.sweep(prepared, trial).unwrap_or_else(|flaw| panic!("{name}: {flaw}"));

        let disk = prepared.after_restart();
        (self.change)(&open(&disk)).unwrap();
        let syncs = disk.syncs();
        for (sync, of) in syncs.iter().enumerate() {
            let trial = |random_cuts| Trial { faults: &[Fault::Kill], skipped_sync: Some(sync), random_cuts };
            let is_missed = [0, 4, 40].into_iter().any(|cuts| self.sweep(prepared, trial(cuts)).is_err());
            assert!(is_missed, "{name}: nothing is lost without sync {sync}, of {of:?}");
        }
        println!("{name}: {points} crash points; {} syncs, each shown to be needed", syncs.len());
    }

    /// Returns the number of crash points, or the first flaw.
    fn sweep(&self, prepared: &SimulatedDisk, trial: Trial) -> Result<usize, String> {
        let (mut points, mut random) = (0, fastrand::Rng::with_seed(5));
        let mut power_cuts = |disk: &SimulatedDisk| -> Vec<SimulatedDisk> {
            let luck = [0.0, 1.0].into_iter().chain(vec![0.5; trial.random_cuts]);
            luck.map(|luck| disk.after_power_cut(|| random.f64() < luck)).collect()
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
                // Other programs read the cold tier by a glob, where a file that came back would double its rows.
                if !has_failed && power_cuts(&disk).iter().any(|cut| globbed(cut) != globbed(&disk)) {
                    return Err("a power cut after the change alters the cold tier's folders".to_owned());
                }
                self.examine((&disk, &store), is_reported, &mut || power_cuts(&disk))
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
        (disk, store): (&SimulatedDisk, &Store),
        is_reported: bool,
        power_cuts: &mut dyn FnMut() -> Vec<SimulatedDisk>,
    ) -> Result<(), String> {
        let last = self.last_state();
        let allowed = if is_reported { last } else { self.states };
        for cut in power_cuts() {
            let (store, abandoned) = (open(&cut), cut.after_restart());
            self.expect(&store, allowed)
                // A retry may come to list a stray cold file, but there need be no retry.
                .and_then(|()| if globbed(&cut).is_empty() { Ok(()) } else { tidy(&abandoned, &open(&abandoned)) })
                .and_then(|()| self.finish(&cut, &store))
                .map_err(|flaw| format!("after a power cut, {flaw}"))?;
        }
        // With the power on, the cache shows what the platter may lack. A retry must not take the one for the other.
        self.expect(store, allowed)?;
        (self.change)(store).map_err(|error| format!("a retry fails: {error}"))?;
        for cut in power_cuts() {
            self.expect(&open(&cut), last).map_err(|flaw| format!("after a retry and a power cut, {flaw}"))?;
        }
        self.finish(disk, store)
    }

    /// No repair is needed: a retry does the change, once, and tidying removes just what is unused.
    fn finish(&self, disk: &SimulatedDisk, store: &Store) -> Result<(), String> {
        (self.change)(store).map_err(|error| format!("a retry fails: {error}"))?;
        tidy(disk, store).and_then(|()| self.expect(store, self.last_state()))
    }

    fn expect(&self, store: &Store, allowed: &[State]) -> Result<(), String> {
        match (self.observe)(store) {
            Ok(state) if allowed.contains(&state) => Ok(()),
            found => Err(format!("there is {found:?}, not one of {allowed:?}")),
        }
    }
}

/// Removes unused files, and checks that none is left.
fn tidy(disk: &SimulatedDisk, store: &Store) -> Result<(), String> {
    store.sweep().and_then(|_| store.settle()).map_err(|error| format!("tidying fails: {error}"))?;
    let holds_data = |path: &Path| {
        path.ends_with("root") || ["segments", "cold", "unsettled"].iter().any(|name| path.iter().any(|it| it == *name))
    };
    let (stored, listed) = (disk.files(holds_data), store.verify(&crate::context(1 << 30), &|_, _| ()).unwrap().files);
    if stored.len() == listed { Ok(()) } else { Err(format!("only {listed} of {stored:?} are in use")) }
}

/// The files that a glob of the cold tier finds.
fn globbed(disk: &SimulatedDisk) -> Vec<PathBuf> {
    disk.files(|path| path.extension() == Some("parquet".as_ref()))
}
