//! `ticklake tables`.

use std::collections::HashSet;
use std::path::PathBuf;

use clap::{Args, ValueHint};
use indicatif::{DecimalBytes, HumanCount};
use ticklake::Align::{Left, Right};
use ticklake::{BarState, Database, DateInfo, Field, Result, Table, TableInfo, TextTable, Tier};

use crate::console::{Output, date_range, rows, say};

/// List the tables and the state of their bars, or the columns and dates of one
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ticklake tables market\n  ticklake tables market trade\n  ticklake tables market fsi_bar_trade_minStats"
)]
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
            let info = database.table(table)?;
            describe(&info, out)?;
            warn_of_faults(&[info]);
            return Ok(());
        }
        let tables = database.tables()?;
        if tables.is_empty() {
            say(format_args!("{} has no tables; `ticklake ingest` adds one", self.db.display()));
            return Ok(());
        }
        out.print(overview(&tables))?;
        warn_of_faults(&tables);
        Ok(())
    }
}

fn warn_of_faults(tables: &[TableInfo]) {
    let mut faults: Vec<_> = tables.iter().filter_map(|info| info.fault.as_ref()).collect();
    faults.dedup();
    faults.into_iter().for_each(|fault| say(format_args!("warning: {fault}")));
}

/// Rows that take no bytes are in a SQL database, which does not tell their size.
fn size(rows: u64, bytes: u64) -> String {
    if rows > 0 && bytes == 0 { String::new() } else { DecimalBytes(bytes).to_string() }
}

/// A gateway knows only of its own.
fn own_segments(on: &DateInfo) -> String {
    if on.backends.is_empty() || on.segments > 0 { on.segments.to_string() } else { String::new() }
}

/// `current`, or how many dates are not: `1 stale, 2 missing`.
fn state_of_bars(info: &TableInfo) -> String {
    let dates = |state| info.dates.iter().filter(move |on| on.bars == Some(state)).count();
    let due = [BarState::Stale, BarState::Missing].into_iter().filter(|state| dates(*state) > 0);
    match due.map(|state| format!("{} {}", dates(state), state.name())).collect::<Vec<_>>() {
        _ if info.bar_tables.is_empty() => String::new(),
        _ if info.fault.is_some() => "unknown".to_owned(),
        _ if !info.dates.is_empty() && info.dates.iter().all(|on| on.bars.is_none()) => "at back ends".to_owned(),
        due if due.is_empty() => BarState::Current.name().to_owned(),
        due => due.join(", "),
    }
}

/// The back ends that answer for any of a table's dates, in the order of their first.
fn backends(info: &TableInfo) -> String {
    let mut seen = HashSet::new();
    let names = info.dates.iter().flat_map(|on| &on.backends).filter(|name| seen.insert(*name));
    names.cloned().collect::<Vec<_>>().join(", ")
}

fn has_cold(info: &TableInfo) -> bool {
    info.dates.iter().flat_map(|on| &on.tiers).any(|tier| *tier != Tier::Hot)
}

/// How many dates each tier has: `2 hot, 20 cold`.
fn dates_by_tier(info: &TableInfo) -> String {
    let count = |name: &str, is_in: fn(&Tier) -> bool| {
        let dates = info.dates.iter().filter(|on| on.tiers.iter().any(is_in)).count();
        (dates > 0).then(|| format!("{dates} {name}"))
    };
    let (hot, cold) = (count("hot", |tier| *tier == Tier::Hot), count("cold", |tier| *tier == Tier::Cold));
    [hot, cold, count("on S3", |tier| matches!(tier, Tier::S3(_)))].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// A paragraph that names the tables of bars, if there are any.
fn bar_tables(tables: &[TableInfo]) -> String {
    let line = |info: &TableInfo| format!("bars of {}: {}\n", info.table.name, info.bar_tables.join(", "));
    let lines: String = tables.iter().filter(|info| !info.bar_tables.is_empty()).map(line).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}

pub(crate) fn overview(tables: &[TableInfo]) -> String {
    let dates = |info: &TableInfo| match info.table.time {
        Some(_) => date_range(info.dates.iter().map(|on| &on.date)).unwrap_or_default(),
        None => "(reference)".to_owned(),
    };
    let columns = |info: &TableInfo| info.table.schema.names().collect::<Vec<_>>().join(", ");
    let mut list = TextTable::default()
        .column("table", Left, tables.iter().map(|info| &info.table.name))
        .column("rows", Right, tables.iter().map(|info| HumanCount(info.rows)))
        .column("size", Right, tables.iter().map(|info| size(info.rows, info.bytes)))
        .column("dates", Left, tables.iter().map(dates));
    if tables.iter().any(has_cold) {
        list = list.column("tiers", Left, tables.iter().map(dates_by_tier));
    }
    if tables.iter().any(|info| !info.bar_tables.is_empty()) {
        list = list.column("bars", Left, tables.iter().map(state_of_bars));
    }
    if tables.iter().any(|info| !backends(info).is_empty()) {
        list = list.column("back ends", Left, tables.iter().map(backends));
    }
    format!("{}{}", list.column("columns", Left, tables.iter().map(columns)), bar_tables(tables))
}

/// A table's columns, with their types and roles.
pub(crate) fn columns(table: &Table) -> TextTable {
    let role = |field: &Field| match Some(&field.name) {
        name if name == table.time.as_ref() => "time",
        name if name == table.id.as_ref() => "id",
        _ => "",
    };
    TextTable::default()
        .column("column", Left, table.schema.names())
        .column("type", Left, table.schema.iter().map(|field| field.ty))
        .column("role", Left, table.schema.iter().map(role))
}

fn describe(info: &TableInfo, out: &mut Output) -> Result<()> {
    let TableInfo { table, dates, .. } = info;
    let columns = columns(table);
    let origin = info.source.as_ref().map_or_else(String::new, |source| format!("bars of {source}, stored as "));
    let amounts = [rows(info.rows), size(info.rows, info.bytes)].join(", ");
    out.print(format_args!("{}: {origin}{}\n\n{columns}", table.name, amounts.trim_end_matches(", ")))?;
    let mut list = TextTable::default()
        .column("date", Left, dates.iter().map(|on| &on.date))
        .column("rows", Right, dates.iter().map(|on| HumanCount(on.rows)))
        .column("size", Right, dates.iter().map(|on| size(on.rows, on.bytes)))
        .column("segments", Right, dates.iter().map(own_segments));
    if has_cold(info) {
        let tiers = |tiers: &[Tier]| tiers.iter().map(Tier::to_string).collect::<Vec<_>>().join(", ");
        list = list.column("tier", Left, dates.iter().map(|on| tiers(&on.tiers)));
    }
    if dates.iter().any(|on| on.bars.is_some()) {
        list = list.column("bars", Left, dates.iter().map(|on| on.bars.map_or("", BarState::name)));
    }
    if dates.iter().any(|on| !on.backends.is_empty()) {
        list = list.column("back ends", Left, dates.iter().map(|on| on.backends.join(", ")));
    }
    if !dates.is_empty() {
        out.print(format_args!("\n{list}"))?;
    }
    out.print(bar_tables(std::slice::from_ref(info)))
}
