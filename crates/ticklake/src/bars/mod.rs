//! Generates bars.

mod catalog;
mod generation;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

pub(crate) use catalog::WithBars;
pub(crate) use generation::Generation;
use generation::Written;
use ticklake_api::{Bars, Level};
use ticklake_core::time::{ALL_TIME, show_date};
use ticklake_core::{Catalog, Error, ErrorKind, Result};
use ticklake_store::{Derived, Snapshot};

use crate::Database;
use crate::tables::read_date;

/// Which bars are generated. The default is every column, for every date where they are missing or stale.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BarOptions {
    /// The only UTC dates to look at, such as `2024-01-02`.
    pub dates: Vec<String>,
    /// The only minute columns to store. The others are still computed for any request that needs them.
    pub only: Vec<String>,
    /// How long to go on for. The dates that are done by then stay.
    pub timeout: Option<Duration>,
}

/// What a generation did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BarReport {
    /// The dates whose bars were written, in order.
    pub dates: Vec<String>,
    /// How many minute bars those have.
    pub minute_bars: u64,
    /// How many day bars.
    pub day_bars: u64,
    /// How many dates had current bars already.
    pub current: usize,
    /// The dates that changed while their bars were being computed, and so are still to do.
    pub overtaken: Vec<String>,
}

/// The state of a date's bars.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum BarState {
    /// They have not been generated.
    Missing,
    /// The ticks or the definitions have changed since they were, or only some columns were.
    Stale,
    /// They are what the ticks and the definitions give now.
    Current,
}

impl BarState {
    /// `missing`, `stale` or `current`.
    pub fn name(self) -> &'static str {
        ["missing", "stale", "current"][self as usize]
    }
}

impl Database {
    /// Generates a table's minute and day bars. Each date commits by itself, so an interrupted run resumes.
    ///
    /// `progress` is called on this thread, with the dates that are done and the dates that there are to do.
    ///
    /// # Errors
    /// If the table, its settings or the options are refused, which is found before any work; or the time runs out.
    pub fn generate_bars(&self, table: &str, options: &BarOptions, progress: &dyn Fn(u64, u64)) -> Result<BarReport> {
        refuse_bar_table(table)?;
        let context =
            options.timeout.map_or_else(|| self.context.clone(), |timeout| self.context.with_timeout(timeout));
        // Bars are stored only of rows that are in segments.
        if self.snapshot()?.is_logged(table) {
            self.flush()?;
        }
        let snapshot = self.snapshot()?;
        let bars = Bars::of(snapshot.table(table)?, &*self.settings()?)?;
        let only = bars.pieces_for(&options.only).map_err(|error| error.about("only"))?;
        let wanted = |piece: &str| options.only.is_empty() || only.contains(&piece);
        let mut dates = states(&snapshot, table, &bars, &wanted)?;
        let listed = options.dates.iter().map(|date| read_date(date)).collect::<Result<Vec<_>>>()?;
        if let Some(&date) = listed.iter().find(|listed| dates.iter().all(|(date, _)| date != *listed)) {
            return Err(Error::invalid(format!("date: table \"{table}\" has no rows on {}", show_date(date))));
        }
        dates.retain(|(date, _)| listed.is_empty() || listed.contains(date));
        let due: Vec<i64> =
            dates.iter().filter(|(_, state)| *state != BarState::Current).map(|(date, _)| *date).collect();

        self.store.mark_derived(table)?;
        let mut report = BarReport { current: dates.len() - due.len(), ..BarReport::default() };
        let generation =
            Generation { database: self, snapshot: &snapshot, table, bars: &bars, wanted: &wanted, context: &context };
        let done = AtomicUsize::new(0);
        let count = |date, written: Result<Written>| {
            let written = written.map_err(|error| generation.blame(date, error).about(show_date(date)))?;
            done.fetch_add(usize::from(written.is_some()), Ordering::Relaxed);
            Ok(written)
        };
        let mut answers = self.workers.as_deref().map(|workers| generation.on(workers, &due));
        for (place, dates) in (0..).step_by(DATES_AT_ONCE).zip(due.chunks(DATES_AT_ONCE)) {
            progress(place, due.len() as u64);
            let written = match &mut answers {
                Some(answers) => dates.iter().zip(answers).map(|(date, written)| count(*date, written)).collect(),
                None => context.map(dates.to_vec(), |date| count(date, generation.date(date))),
            };
            let written: Vec<Written> = written.map_err(|error| match options.timeout {
                Some(timeout) if error.kind() == ErrorKind::TimedOut => {
                    timed_out(timeout, done.load(Ordering::Relaxed), due.len())
                }
                _ => error,
            })?;
            for (date, written) in dates.iter().zip(written) {
                let [minute_bars, day_bars] = written.unwrap_or_default();
                (report.minute_bars, report.day_bars) = (report.minute_bars + minute_bars, report.day_bars + day_bars);
                if written.is_some() { &mut report.dates } else { &mut report.overtaken }.push(show_date(*date));
            }
        }
        progress(due.len() as u64, due.len() as u64);
        Ok(report)
    }
}

fn timed_out(timeout: Duration, done: usize, due: usize) -> Error {
    let milliseconds = timeout.as_millis();
    Error::new(
        ErrorKind::TimedOut,
        format!(
            "timeout: stopped after {milliseconds} ms, with {done} of {due} dates done; another run resumes from there"
        ),
    )
}

/// Refuses the name of a table of bars, where a table of ticks is needed.
pub(crate) fn refuse_bar_table(name: &str) -> Result<()> {
    let Some((source, level)) = Level::of(name) else { return Ok(()) };
    let level = level.name();
    Err(Error::invalid(format!(
        "\"{name}\" is the name of the {level} bars of \"{source}\", which come and go with its ticks; \
         give a table of ticks instead"
    )))
}

/// One date is computed while another is written. More at once would only take more memory.
const DATES_AT_ONCE: usize = 2;

/// Each of a table's dates, and whether its bars have the `wanted` pieces.
pub(crate) fn states(
    snapshot: &Snapshot,
    table: &str,
    bars: &Bars,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<(i64, BarState)>> {
    let of_level = |level: Level| {
        let pieces: Vec<&str> = bars.table(level).stored.schema.names().skip(2).filter(|piece| wanted(piece)).collect();
        snapshot.derived(table, level.name(), ALL_TIME, &pieces)
    };
    let state = |derived: &Derived| match derived {
        Derived::Missing => BarState::Missing,
        Derived::Stale => BarState::Stale,
        Derived::Current(_) => BarState::Current,
    };
    let (minutes, days) = (of_level(Level::Minute)?, of_level(Level::Day)?);
    Ok(minutes.iter().zip(&days).map(|((date, minute), (_, day))| (*date, state(minute).min(state(day)))).collect())
}
