//! `ticklake bars`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};
use indicatif::HumanCount;
use ticklake::{BarOptions, Database, Result};

use crate::console::{DATES, date_range, duration, say, with_progress};

/// Generate a table's minute and day bars, where they are missing or stale
///
/// Each date commits by itself, so a run that is stopped loses nothing, and the next one resumes. getBars
/// computes whatever bars are missing or stale for each request, so this changes how fast it is and not what it answers.
/// The sections [bars.TABLE] of ticklake.toml choose the columns and add others.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Bars {
    /// The database's folder
    #[arg(value_hint = ValueHint::DirPath)]
    db: PathBuf,
    /// The table of ticks
    table: String,
    /// Look only at this UTC date; repeat it, or separate dates by commas
    #[arg(long = "date", value_name = "DATE", value_delimiter = ',')]
    dates: Vec<String>,
    /// Store only these minute columns, separated by commas; the others are computed when asked for
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    only: Vec<String>,
    /// Stop after this long, such as 90s, 10m or 2h; a bare number is milliseconds
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
}

const EXAMPLES: &str = "\
Examples:
  ticklake bars market trade
  ticklake bars market quote --date 2024-01-02 --only lastBid,lastAsk --timeout 10m";

impl Bars {
    pub(crate) fn run(self) -> Result<()> {
        let Self { db, table, dates, only, timeout } = self;
        let (database, options) = (Database::open(db)?, BarOptions { dates, only, timeout });
        let generate = |progress: &dyn Fn(u64, u64)| database.generate_bars(&table, &options, progress);
        let report = with_progress(DATES, generate)?;
        match date_range(report.dates.iter()) {
            Some(dates) => {
                let (minutes, days) = (HumanCount(report.minute_bars), HumanCount(report.day_bars));
                say(format_args!("wrote {minutes} minute and {days} day bars of {table}, {dates}"));
            }
            None if report.overtaken.is_empty() => say(format_args!("the bars of {table} are current")),
            None => {}
        }
        if !report.overtaken.is_empty() {
            say(format_args!("{} changed meanwhile; run this again for that", report.overtaken.join(", ")));
        }
        Ok(())
    }
}
