//! Describing and deleting tables.

use ticklake_core::time::{parse_date, show_date};
use ticklake_core::{Catalog, Error, Result, Table};
use ticklake_store::Snapshot;

use crate::Database;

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
}

impl Database {
    /// Every table, by name.
    ///
    /// # Errors
    /// If the database is missing or damaged.
    pub fn tables(&self) -> Result<Vec<TableInfo>> {
        let snapshot = self.snapshot()?;
        snapshot.tables().into_iter().map(|table| describe(&snapshot, table)).collect()
    }

    /// One table.
    ///
    /// # Errors
    /// If there is no such table.
    pub fn table(&self, name: &str) -> Result<TableInfo> {
        let snapshot = self.snapshot()?;
        describe(&snapshot, snapshot.table(name)?)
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

fn read_date(text: &str) -> Result<i64> {
    parse_date(text.as_bytes())
        .ok_or_else(|| Error::invalid(format!("date: \"{text}\" is not a date such as 2024-01-02")))
}

fn describe(snapshot: &Snapshot, table: &Table) -> Result<TableInfo> {
    let dates = snapshot.dates(&table.name)?;
    let (rows, bytes) = dates.iter().fold((0, 0), |(rows, bytes), date| (rows + date.rows, bytes + date.bytes));
    let dates = dates.iter().filter(|_| table.time.is_some());
    let dates =
        dates.map(|on| DateInfo { date: show_date(on.date), rows: on.rows, bytes: on.bytes, segments: on.segments });
    Ok(TableInfo { table: table.clone(), rows, bytes, dates: dates.collect() })
}
