//! `ticklake tables`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use indicatif::{DecimalBytes, HumanCount};
use ticklake::Align::{Left, Right};
use ticklake::{Database, Field, Result, TableInfo, TextTable};

use crate::console::{Output, date_range, rows, say};

/// List the tables, or the columns and dates of one
#[derive(Args)]
#[command(after_help = "Examples:\n  ticklake tables market\n  ticklake tables market trade")]
pub(crate) struct Tables {
    /// The database's folder
    #[arg(value_hint = ValueHint::DirPath)]
    db: PathBuf,
    /// The table to describe
    table: Option<String>,
}

impl Tables {
    pub(crate) fn run(self, out: &mut Output) -> Result<()> {
        let database = Database::open(&self.db)?;
        if let Some(table) = &self.table {
            return describe(&database.table(table)?, out);
        }
        let tables = database.tables()?;
        if tables.is_empty() {
            say(format_args!("{} has no tables; `ticklake ingest` adds one", self.db.display()));
            return Ok(());
        }
        out.print(overview(&tables))
    }
}

pub(crate) fn overview(tables: &[TableInfo]) -> TextTable {
    let dates = |info: &TableInfo| match info.table.time {
        Some(_) => date_range(info.dates.iter().map(|on| &on.date)).unwrap_or_default(),
        None => "(reference)".to_owned(),
    };
    let columns = |info: &TableInfo| info.table.schema.names().collect::<Vec<_>>().join(", ");
    TextTable::default()
        .column("table", Left, tables.iter().map(|info| &info.table.name))
        .column("rows", Right, tables.iter().map(|info| HumanCount(info.rows)))
        .column("size", Right, tables.iter().map(|info| DecimalBytes(info.bytes)))
        .column("dates", Left, tables.iter().map(dates))
        .column("columns", Left, tables.iter().map(columns))
}

fn describe(info: &TableInfo, out: &mut Output) -> Result<()> {
    let TableInfo { table, dates, .. } = info;
    let role = |field: &Field| match Some(&field.name) {
        name if name == table.time.as_ref() => "time",
        name if name == table.id.as_ref() => "id",
        _ => "",
    };
    let columns = TextTable::default()
        .column("column", Left, table.schema.names())
        .column("type", Left, table.schema.iter().map(|field| field.ty))
        .column("role", Left, table.schema.iter().map(role));
    out.print(format_args!("{}: {}, {}\n\n{columns}", table.name, rows(info.rows), DecimalBytes(info.bytes)))?;
    if dates.is_empty() {
        return Ok(());
    }
    let dates = TextTable::default()
        .column("date", Left, dates.iter().map(|on| &on.date))
        .column("rows", Right, dates.iter().map(|on| HumanCount(on.rows)))
        .column("size", Right, dates.iter().map(|on| DecimalBytes(on.bytes)))
        .column("segments", Right, dates.iter().map(|on| on.segments));
    out.print(format_args!("\n{dates}"))
}
