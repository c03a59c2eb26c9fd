//! Keeps a database quick and small: flushing, compaction, fresh bars and the removal of unused files.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ticklake_core::time::{day_of, now, show_date};
use ticklake_core::{Catalog, Result};
use ticklake_store::{Backlog, DateSummary, Effort, Snapshot};

use crate::{BarOptions, Database};

/// How often unused files are looked for: those of killed writers, and cold ones that a snapshot had kept.
const SWEEP_EVERY: Duration = Duration::from_secs(600);

/// What a compaction did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct CompactReport {
    /// How many rows went from the log into segments.
    pub flushed_rows: u64,
    /// How many segments were merged.
    pub merged_segments: usize,
    /// How many they became.
    pub new_segments: usize,
    /// How many unused files were found and removed, beside those that the merging left.
    pub removed_files: usize,
    /// Their size.
    pub removed_bytes: u64,
}

impl Database {
    /// Moves the rows of the log into segments, and says how many there were. Appends and queries go on meanwhile.
    ///
    /// # Errors
    /// If the database is missing or damaged, or the disk fails.
    pub fn flush(&self) -> Result<u64> {
        self.check_exists()?;
        Ok(self.store.flush(Backlog::Small)?.rows)
    }

    /// Flushes the log, merges each date's small segments, and removes unused files. It is safe beside any other work.
    ///
    /// `progress` is called on this thread, with the dates that are done and the dates that there are to do.
    ///
    /// # Errors
    /// If the database is missing or damaged, or the disk fails. What was merged by then stays merged.
    pub fn compact(&self, progress: &dyn Fn(u64, u64)) -> Result<CompactReport> {
        // First, since it may be what makes room for the rest.
        let swept = self.check_exists().and_then(|()| self.store.sweep())?;
        // An S3 that is out of reach should not keep the folder from being merged. `tier` reports that.
        _ = self.store.settle();
        let (removed_files, removed_bytes) = (swept.files, swept.bytes);
        let mut report =
            CompactReport { flushed_rows: self.flush()?, removed_files, removed_bytes, ..Default::default() };
        let mut dates = all_dates(&*self.snapshot()?)?;
        dates.retain(|(_, on)| on.segments > 1);
        for (done, (table, on)) in (0..).zip(&dates) {
            progress(done, dates.len() as u64);
            let merged = self.store.compact(table, on.date, Effort::Full, &self.context)?;
            report.merged_segments += merged.before;
            report.new_segments += merged.after;
        }
        progress(dates.len() as u64, dates.len() as u64);
        Ok(report)
    }

    /// Merges what has piled up on some dates of some tables, unless another thread is merging.
    pub(crate) fn compact_crowded(&self, dates: &[(String, i64)]) -> Result<()> {
        let Ok(_alone) = self.compacting.try_lock() else { return Ok(()) };
        let compact = |(table, date): &(String, i64)| self.store.compact(table, *date, Effort::Tiered, &self.context);
        dates.iter().try_for_each(|date| compact(date).map(drop))
    }
}

fn all_dates(snapshot: &Snapshot) -> Result<Vec<(String, DateSummary)>> {
    let mut dates = Vec::new();
    for table in snapshot.tables() {
        dates.extend(snapshot.dates(&table.name)?.into_iter().map(|on| (table.name.clone(), on)));
    }
    Ok(dates)
}

/// The background work of a database that takes live appends, in steps. The server calls [`Upkeep::step`] in a loop.
pub struct Upkeep {
    database: Database,
    quiet: Duration,
    /// How many rows the log had, and since when.
    logged: (u64, Instant),
    dates: HashMap<(String, i64), Watched>,
    swept: Option<Instant>,
    /// When the dates were last looked through and none was due.
    idle: Option<Instant>,
}

/// A date as it was last seen.
struct Watched {
    /// Its rows, and whether its bars came from them.
    state: (u64, bool),
    since: Instant,
    is_settled: bool,
}

impl Upkeep {
    /// How long a log or a date must go unchanged before the server takes it for finished.
    pub const QUIET: Duration = Duration::from_secs(30);

    /// The upkeep of a database, which takes a log or a date for finished once it has not changed for `quiet`.
    pub fn new(database: Database, quiet: Duration) -> Self {
        Self { database, quiet, logged: (0, Instant::now()), dates: HashMap::new(), swept: None, idle: None }
    }

    /// Does the most pressing piece of work, and says whether there was any.
    ///
    /// # Errors
    /// If that work fails. Nothing is lost, and later steps go on with other dates.
    pub fn step(&mut self) -> Result<bool> {
        let Database { store, .. } = &self.database;
        // It never changes here, and each look at it would be a request to S3.
        if store.is_published() {
            return Ok(false);
        }
        let snapshot = store.snapshot()?;
        let (backlog, logged) = (snapshot.backlog(), snapshot.logged_rows());
        if logged != self.logged.0 {
            self.logged = (logged, Instant::now());
        }
        if backlog >= Backlog::Due || (backlog == Backlog::Small && self.logged.1.elapsed() >= self.quiet) {
            drop(snapshot);
            let flushed = store.flush(backlog)?;
            return self.database.compact_crowded(&flushed.dates).map(|()| true);
        }
        if self.swept.is_none_or(|swept| swept.elapsed() >= SWEEP_EVERY) {
            self.swept = Some(Instant::now());
            drop(snapshot);
            return store.sweep().and_then(|_| store.settle()).map(|()| true);
        }
        if self.idle.is_some_and(|idle| idle.elapsed() < self.quiet / 4) {
            return Ok(false);
        }
        self.idle = Some(Instant::now());
        let Some((table, on)) = self.next_quiet_date(all_dates(&snapshot)?) else { return Ok(false) };
        self.idle = None;
        let has_stored_bars = snapshot.has_derived(&table);
        let is_of_ticks = snapshot.table(&table)?.time.is_some();
        drop(snapshot);
        let settle = || {
            // Today's ticks may only have paused.
            let effort = if on.date < day_of(now()) { Effort::Full } else { Effort::Tiered };
            self.database.store.compact(&table, on.date, effort, &self.database.context)?;
            if is_of_ticks && !on.is_derived && (has_stored_bars || self.database.settings()?.has_bars(&table)) {
                let options = BarOptions { dates: vec![show_date(on.date)], ..BarOptions::default() };
                self.database.generate_bars(&table, &options, &|_, _| ())?;
            }
            Ok(true)
        };
        settle().map_err(|error: ticklake_core::Error| error.about(format!("table \"{table}\"")))
    }

    /// The latest date that has been quiet, and has not been seen to since it changed. It counts as seen to from now on.
    fn next_quiet_date(&mut self, dates: Vec<(String, DateSummary)>) -> Option<(String, DateSummary)> {
        let (mut before, mut next) = (std::mem::take(&mut self.dates), None::<(String, DateSummary)>);
        for (table, on) in dates.into_iter().filter(|(_, on)| on.segments > 1 || !on.is_derived) {
            let (key, state) = ((table, on.date), (on.rows, on.is_derived));
            let unchanged = before.remove(&key).filter(|watched| watched.state == state);
            let watched = unchanged.unwrap_or_else(|| Watched { state, since: Instant::now(), is_settled: false });
            let is_due = !watched.is_settled && on.logged_rows == 0 && watched.since.elapsed() >= self.quiet;
            if is_due && next.as_ref().is_none_or(|(_, latest)| latest.date < on.date) {
                next = Some((key.0.clone(), on));
            }
            self.dates.insert(key, watched);
        }
        let (table, on) = next?;
        self.dates.get_mut(&(table.clone(), on.date))?.is_settled = true;
        Some((table, on))
    }
}
