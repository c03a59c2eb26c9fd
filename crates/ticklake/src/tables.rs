//! Describing and deleting tables.

use ticklake_core::time::{parse_date, show_date};
use ticklake_core::{Catalog, Error, Result, Table};

use crate::Database;
use crate::bars::{self, BarState, WithBars};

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
}

/// How much a table holds on one UTC date.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DateInfo {
    /// The date, as `2024-01-02`.
    pub date: String,
    /// The number of ticks.
    pub rows: u64,
    /// The size on disk.
    pub bytes: u64,
    /// The number of segments that hold them.
    pub segments: usize,
    /// The state of their bars, if the table is one that has bars.
    pub bars: Option<BarState>,
}

impl Database {
    /// Every table, by name.
    ///
    /// # Errors
    /// If the database is missing or damaged.
    pub fn tables(&self) -> Result<Vec<TableInfo>> {
        let catalog = self.catalog(self.snapshot()?)?;
        catalog.tables().into_iter().map(|table| describe(&catalog, table)).collect()
    }

    /// One table. A table of bars has its columns, and no rows of its own.
    ///
    /// # Errors
    /// If there is no such table.
    pub fn table(&self, name: &str) -> Result<TableInfo> {
        let catalog = self.catalog(self.snapshot()?)?;
        describe(&catalog, catalog.table(name)?)
    }

    /// Deletes a table's ticks on some UTC dates, such as `2024-01-02`, all at once. Returns how many there were.
    ///
    /// # Errors
    /// If there is no such table, or one of the dates is badly written or has no ticks.
    pub fn delete_dates(&self, table: &str, dates: &[impl AsRef<str>]) -> Result<u64> {
        let dates = dates.iter().map(|date| read_date(date.as_ref())).collect::<Result<Vec<_>>>()?;
        self.snapshot()?;
        self.store.delete_dates(table, &dates)
    }

    /// Deletes a table. Returns how many rows it had.
    ///
    /// # Errors
    /// If there is no such table.
    pub fn delete_table(&self, table: &str) -> Result<u64> {
        self.snapshot()?;
        self.store.delete_table(table)
    }
}

pub(crate) fn read_date(text: &str) -> Result<i64> {
    parse_date(text.as_bytes())
        .ok_or_else(|| Error::invalid(format!("date: \"{text}\" is not a date such as 2024-01-02")))
}

fn describe(catalog: &WithBars, table: &Table) -> Result<TableInfo> {
    let dates = catalog.snapshot.dates(&table.name)?;
    let states =
        catalog.bars_of(&table.name)?.map(|bars| bars::states(&catalog.snapshot, &table.name, bars, &|_| true));
    let mut states = states.transpose()?.into_iter().flatten().map(|(_, state)| state);
    let (rows, bytes) = dates.iter().fold((0, 0), |(rows, bytes), date| (rows + date.rows, bytes + date.bytes));
    let dates = dates.iter().filter(|_| table.time.is_some());
    let dates = dates.map(|on| DateInfo {
        date: show_date(on.date),
        rows: on.rows,
        bytes: on.bytes,
        segments: on.segments,
        bars: states.next(),
    });
    Ok(TableInfo { table: table.clone(), rows, bytes, dates: dates.collect() })
}
