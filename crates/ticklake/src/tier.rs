//! Moving dates between tiers, and publishing a database.

use std::collections::BTreeSet;
use std::sync::Arc;

use ticklake_api::Settings;
use ticklake_core::time::show_date;
use ticklake_core::{Catalog, Error, Result};
use ticklake_store::{Backlog, Moved, Published, S3Url, Tier};

use crate::Database;
use crate::bars::refuse_bar_table;
use crate::tables::read_date;

/// The settings that say what the data means. Others name places and secrets, which are each reader's own affair.
const PUBLISHED_SECTIONS: [&str; 3] = ["analytics", "filters", "bars"];

/// Which dates [`Database::tier`] moves, and where to.
#[derive(Debug, Clone, Default)]
pub struct TierOptions {
    /// The first UTC date to move, such as `2024-01-02`.
    pub since: Option<String>,
    /// The first date that stays.
    pub before: Option<String>,
    /// The tables. If there are none, it is every table of ticks.
    pub tables: Vec<String>,
    /// `hot`, `cold` or `s3://bucket/prefix`. By default what is hot goes to `cold`, and what is on S3 stays there.
    pub to: Option<String>,
}

/// What [`Database::tier`] moved.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TierReport {
    /// The UTC dates, ascending.
    pub dates: Vec<String>,
    /// The number of ticks, and their size before and after.
    pub moved: Moved,
    /// Why some file that is no longer used could not be removed. The next move tries again.
    pub fault: Option<Error>,
}

impl Database {
    /// Moves dates to zstd Parquet, in the folder or on S3, or back. No answer changes.
    ///
    /// Each date of each table commits by itself, so another call resumes one that was stopped. `progress` is told how
    /// many of them are done, and how many there are.
    ///
    /// # Errors
    /// If an option is refused, a file is damaged, or the disk or S3 fails. Every date is then whole, in one tier or the other.
    pub fn tier(&self, options: &TierOptions, progress: &dyn Fn(u64, u64)) -> Result<TierReport> {
        let to = options.to.as_deref().map_or(Ok(Tier::Cold), Tier::parse).map_err(|error| error.about("to"))?;
        let leaves = |tier: &Tier| *tier != to && (options.to.is_some() || *tier == Tier::Hot);
        let [since, before] = [&options.since, &options.before].map(|date| date.as_deref().map(read_date).transpose());
        let dates = since?.unwrap_or(i64::MIN)..before?.unwrap_or(i64::MAX);
        if dates.is_empty() {
            return Err(Error::invalid("since: it is not earlier than before"));
        }
        self.snapshot()?;
        self.store.flush(Backlog::Small)?;
        let (snapshot, mut due) = (self.snapshot()?, Vec::new());
        for name in &options.tables {
            refuse_bar_table(name)?;
            snapshot.table(name)?.time_and_id()?;
        }
        let is_named = |name: &String| options.tables.is_empty() || options.tables.contains(name);
        for table in snapshot.tables().into_iter().filter(|table| table.time.is_some() && is_named(&table.name)) {
            for on in snapshot.dates(&table.name)?.into_iter().filter(|on| dates.contains(&on.date)) {
                if snapshot.tiers(&table.name, on.date)?.iter().any(leaves) {
                    due.push((on.date, table.name.clone()));
                }
            }
        }
        // A snapshot keeps its files on the disk.
        drop(snapshot);
        due.sort();
        let mut moved = Moved::default();
        for (done, (date, table)) in due.iter().enumerate() {
            progress(done as u64, due.len() as u64);
            moved = moved + self.store.move_date(table, *date, &leaves, &to, &self.context)?;
        }
        let dates: BTreeSet<i64> = due.iter().map(|(date, _)| *date).collect();
        Ok(TierReport { dates: dates.into_iter().map(show_date).collect(), moved, fault: self.store.settle().err() })
    }

    /// Puts a read-only copy of the database at `s3://bucket/prefix`, which [`Database::open`] opens.
    ///
    /// Only what is not there yet is sent, and readers see the earlier copy until this one is whole. `progress` is told how
    /// many files have been sent, and how many are due.
    ///
    /// # Errors
    /// If the settings are refused, something else is at the URL, a file is damaged, or S3 fails.
    pub fn publish(&self, url: &str, progress: &dyn Fn(u64, u64)) -> Result<Published> {
        let to = S3Url::parse(url)?;
        self.snapshot()?;
        self.settings()?;
        let text = self.settings.lock().unwrap_or_else(std::sync::PoisonError::into_inner).0.clone();
        self.store.publish(&to, &published_part(&text)?, &self.context, progress)
    }

    /// The settings, if this is a published database. Whoever wrote its bucket may have put anything there.
    pub(crate) fn published_settings(&self) -> Option<Result<Arc<Settings>>> {
        let settings = |text: String| {
            let mut latest = self.settings.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            if latest.0 != text {
                *latest = (text.clone(), Arc::new(Settings::parse(&published_part(&text)?, self.path())?));
            }
            Ok(latest.1.clone())
        };
        self.store.published_settings().transpose().map(|text| settings(text?))
    }
}

fn published_part(settings: &str) -> Result<String> {
    let mut sections: toml::Table =
        settings.parse().map_err(|cause| Error::invalid(format!("the settings: {cause}")))?;
    sections.retain(|name, _| PUBLISHED_SECTIONS.contains(&name));
    Ok(sections.to_string())
}
