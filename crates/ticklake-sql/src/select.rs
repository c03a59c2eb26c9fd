//! The queries that are sent.

use std::ops::Range;

use ticklake_core::Result;
use ticklake_core::expr::{Comparison, bind};
use ticklake_core::time::{ALL_TIME, DAY};
use ticklake_gateway::Selection;

use crate::condition::test;
use crate::dialect::Dialect;
use crate::statement::{Sql, Statement, Test, all};
use crate::subject::Subject;
use crate::table::{Kind, Mapping, SqlColumn};

/// BigQuery binds at most 10,000 values. A condition that would pass this is tested only here.
const MOST_VALUES: usize = 9_000;

/// No rows, with every column.
pub(crate) fn columns(dialect: Dialect, table: &str) -> Statement {
    Statement::plain(format!("SELECT * FROM {} LIMIT 0", dialect.quote_table(table)))
}

/// The selection's columns, of at least its rows, by time and arrival.
pub(crate) fn ticks(table: &Mapping, selection: &Selection) -> Result<Statement> {
    let columns = selection.columns.names().map(|name| Ok(table.column(name)?.fetched.as_str()));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let mut tests = Vec::from_iter(during(table, &selection.during));
    for condition in &selection.conditions {
        let room = MOST_VALUES.saturating_sub(tests.iter().map(|test| test.values.len()).sum());
        let test = test(table, &bind(condition, &table.table.schema)?, true);
        tests.extend(test.filter(|test| test.values.len() <= room));
    }
    let list = if columns.is_empty() { "1".to_owned() } else { columns.join(", ") };
    let order = if table.order.is_empty() { String::new() } else { format!("\nORDER BY {}", table.order.join(", ")) };
    Ok(query(table, &list, tests, &order))
}

/// Each UTC date that has rows in a range, and their number. A reference table has one row, for the date 0.
pub(crate) fn dates(table: &Mapping, range: &Range<i64>) -> Statement {
    let Some(time) = table.time() else { return query(table, "0, COUNT(*)", Vec::new(), "") };
    let date = match time.kind {
        Kind::Timestamp { is_instant, .. } => table.dialect.utc_date(&time.tested, is_instant),
        _ => table.dialect.floor_divide(&time.tested, DAY),
    };
    query(table, &format!("{date}, COUNT(*)"), Vec::from_iter(during(table, range)), "\nGROUP BY 1\nORDER BY 1")
}

/// The time of the first tick in a range.
pub(crate) fn first_time(table: &Mapping, time: &SqlColumn, range: &Range<i64>) -> Statement {
    query(table, &time.fetched, Vec::from_iter(during(table, range)), "\nORDER BY 1\nLIMIT 1")
}

/// The time of any one tick.
pub(crate) fn some_time(table: &Mapping, time: &SqlColumn) -> Statement {
    query(table, &time.fetched, Vec::from_iter(during(table, &ALL_TIME)), "\nLIMIT 1")
}

fn during(table: &Mapping, range: &Range<i64>) -> Test {
    let time = Subject { dialect: table.dialect, column: table.time()? };
    let ends = [(Comparison::AtLeast, range.start, ALL_TIME.start), (Comparison::Less, range.end, ALL_TIME.end)];
    let bounds = ends.into_iter().filter(|(_, end, open)| end != open);
    all(bounds.map(|(comparison, end, _)| time.compare_time(comparison, end.into()))).or_else(|| time.is_known())
}

fn query(table: &Mapping, list: &str, tests: Vec<Sql>, ending: &str) -> Statement {
    let start = format!("SELECT {list}\nFROM {}{}", table.from, if tests.is_empty() { "" } else { "\nWHERE " });
    Sql::join(tests, "\n  AND ").between(&start, ending).finish(table.dialect)
}
