//! Describing and deleting tables.

use std::sync::Arc;

use ticklake_api::{BarCatalog, Level};
use ticklake_core::time::{parse_date, show_date};
use ticklake_core::{Catalog, Error, Result, Table};
use ticklake_gateway::Trail;

use crate::bars::{self, BarState, WithBars, refuse_bar_table};
use crate::{Database, Tier};

/// A table, and how much it holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableInfo {
    /// The name and columns.
    pub table: Table,
    /// The number of rows.
    pub rows: u64,
    /// The size on disk.
    pub bytes: u64,
    /// The UTC dates that have ticks, ascending. A reference table has none.
    pub dates: Vec<DateInfo>,
    /// The names of its minute and day bars, if it has bars.
    pub bar_tables: Vec<String>,
    /// If it is a table of bars, the table that they come from. Its rows and bytes are then those that are stored.
    pub source: Option<String>,
    /// The fault in the settings that keeps the state of its bars from being known, or its back ends from answering.
    pub fault: Option<Error>,
}

/// How much a table holds on one UTC date.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DateInfo {
    /// The date, as `2024-01-02`.
    pub date: String,
    /// The number of ticks.
    pub rows: u64,
    /// The size on disk.
    pub bytes: u64,
    /// The number of segments that hold them.
    pub segments: usize,
    /// Where they are. A date has more than one tier if ticks have come since it was moved.
    pub tiers: Vec<Tier>,
    /// The state of their bars, if the table is one that has bars.
    pub bars: Option<BarState>,
    /// In a gateway, the back ends that answer for them. Only the rows and bytes count those other than `local`.
    pub backends: Vec<String>,
}

impl Database {
    /// Every table but those of bars, by name. A fault in the settings is reported with the tables that it concerns.
    ///
    /// # Errors
    /// If the database is missing or damaged, or one of its back ends fails.
    pub fn tables(&self) -> Result<Vec<TableInfo>> {
        let listing = self.listing()?;
        listing.catalog.tables().into_iter().map(|table| listing.describe(table)).collect()
    }

    /// One table, which may be one of bars.
    ///
    /// # Errors
    /// If there is no such table, or it is one of bars and the settings do not define it.
    pub fn table(&self, name: &str) -> Result<TableInfo> {
        let listing = self.listing()?;
        if let Some(fault) = listing.fault.clone().filter(|_| Level::of(name).is_some()) {
            return Err(fault);
        }
        listing.describe(listing.catalog.table(name)?)
    }

    fn listing(&self) -> Result<Listing> {
        let (snapshot, settings) = (self.snapshot()?, self.settings());
        let catalog =
            WithBars::new(snapshot, settings.clone().unwrap_or_else(|_| Arc::default()), self.context.clone());
        Ok(Listing { catalog: self.with_backends(catalog, &Trail::default())?, fault: settings.err() })
    }

    /// Deletes a table's ticks on some UTC dates, such as `2024-01-02`, all at once. Returns how many there were.
    ///
    /// # Errors
    /// If there is no such table, or one of the dates is badly written or has no ticks.
    pub fn delete_dates(&self, table: &str, dates: &[impl AsRef<str>]) -> Result<u64> {
        let dates = dates.iter().map(|date| read_date(date.as_ref())).collect::<Result<Vec<_>>>()?;
        refuse_bar_table(table)?;
        self.snapshot()?;
        self.store.delete_dates(table, &dates)
    }

    /// Deletes a table. Returns how many rows it had.
    ///
    /// # Errors
    /// If there is no such table.
    pub fn delete_table(&self, table: &str) -> Result<u64> {
        refuse_bar_table(table)?;
        self.snapshot()?;
        self.store.delete_table(table)
    }
}

pub(crate) fn read_date(text: &str) -> Result<i64> {
    parse_date(text.as_bytes())
        .ok_or_else(|| Error::invalid(format!("date: \"{text}\" is not a date such as 2024-01-02")))
}

struct Listing {
    catalog: WithBars,
    /// Why the settings cannot be read at all.
    fault: Option<Error>,
}

impl Listing {
    fn describe(&self, table: &Table) -> Result<TableInfo> {
        let (catalog, snapshot) = (&self.catalog, &self.catalog.snapshot);
        let (source, dates) = match Level::of(&table.name) {
            Some((source, level)) => (Some(source), snapshot.derived_dates(source, level.name())?),
            None => (None, snapshot.dates(&table.name)?),
        };
        let ticks = source.unwrap_or(&table.name);
        let has_bars = source.is_none() && catalog.has_bars(table);
        let (states, fault) = match &self.fault {
            Some(fault) => (Vec::new(), table.time.as_ref().map(|_| fault.clone())),
            None if has_bars || source.is_some() => match catalog.bars(ticks) {
                Ok(bars) => (bars::states(snapshot, ticks, bars, &|_| true)?, None),
                Err(fault) => (Vec::new(), Some(fault)),
            },
            None => (Vec::new(), None),
        };
        let (rows, bytes) = dates.iter().fold((0, 0), |(rows, bytes), date| (rows + date.rows, bytes + date.bytes));
        let tiers = dates.iter().map(|on| source.map_or_else(|| snapshot.tiers(ticks, on.date), |_| Ok(Vec::new())));
        let dates = dates.iter().zip(tiers.collect::<Result<Vec<_>>>()?).enumerate().filter(|_| table.time.is_some());
        let dates = dates.map(|(place, (on, tiers))| DateInfo {
            date: show_date(on.date),
            rows: on.rows,
            bytes: on.bytes,
            segments: on.segments,
            tiers,
            bars: states.get(place).map(|(_, state)| *state),
            backends: Vec::new(),
        });
        catalog.with_holdings(TableInfo {
            table: table.clone(),
            rows,
            bytes,
            dates: dates.collect(),
            bar_tables: Level::ALL.iter().filter(|_| has_bars).map(|level| level.visible_name(ticks)).collect(),
            source: source.map(str::to_owned),
            fault,
        })
    }
}
