//! What times a SQL table has ticks at.

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use ticklake_core::time::{day_of, midnight};
use ticklake_core::{Column, Error, Result};
use ticklake_gateway::DateHeld;

use crate::dialect::Dialect;
use crate::pool::Connection;
use crate::select;
use crate::statement::Statement;
use crate::table::{Kind, Mapping, SqlColumn};

/// The UTC dates that have ticks in a range, with their number. This reads every time in the range.
pub(crate) fn count_dates(table: &Mapping, during: &Range<i64>, connection: &mut Connection) -> Result<Vec<DateHeld>> {
    let mut held = Vec::new();
    connection.query(&select::dates(table, during), |batch| {
        let (dates, counts) = (integers(&batch, 0)?, integers(&batch, 1)?);
        let pairs = dates.as_ints().iter().zip(counts.as_ints());
        held.extend(pairs.map(|(&date, &rows)| DateHeld { date, rows: rows as u64, bytes: 0 }));
        Ok(())
    })?;
    Ok(held)
}

/// The same dates alone. With an index they are found by stepping from each midnight to the next tick.
pub(crate) fn find_dates(table: &Mapping, mut during: Range<i64>, connection: &mut Connection) -> Result<Vec<i64>> {
    let time = match table.time() {
        Some(time) if is_indexed(table, time, &during, connection)? => time,
        _ => return Ok(count_dates(table, &during, connection)?.iter().map(|held| held.date).collect()),
    };
    let mut dates = Vec::new();
    while !during.is_empty()
        && let Some(first) = one_time(&select::first_time(table, time, &during), time, connection)?
    {
        dates.push(day_of(first));
        during.start = midnight(day_of(first) + 1);
    }
    Ok(dates)
}

/// Whether PostgreSQL would find a range's first tick without sorting. The plan knows of views and partitions, too.
fn is_indexed(table: &Mapping, time: &SqlColumn, during: &Range<i64>, connection: &mut Connection) -> Result<bool> {
    let mut is_indexed = table.dialect == Dialect::PostgreSql;
    if is_indexed {
        connection.query(&select::first_time(table, time, during).after("EXPLAIN (FORMAT YAML) "), |batch| {
            let mut plans = batch.column(0).as_string_opt::<i32>().into_iter().flatten().flatten();
            is_indexed &= !plans.any(|plan| plan.contains("Node Type: \"Sort\""));
            Ok(())
        })?;
    }
    Ok(is_indexed)
}

/// Whether a table's times are integers that are plainly nanoseconds. In a coarser unit they would all fall in early 1970,
/// and every request would find nothing, so those are refused.
pub(crate) fn are_nanoseconds(table: &Mapping, connection: &mut Connection) -> Result<bool> {
    /// As nanoseconds this is in April 1970, and as microseconds beyond the last timestamp.
    const LEAST: u64 = 10_u64.pow(16);
    let Some(time) = table.time().filter(|time| time.kind == Kind::Integer) else { return Ok(false) };
    match one_time(&select::some_time(table, time), time, connection)? {
        Some(count) if count.unsigned_abs() < LEAST => Err(Error::invalid(format!(
            "time: {count} is too small to be nanoseconds since 1970; convert it in a view"
        ))),
        sample => Ok(sample.is_some()),
    }
}

fn one_time(query: &Statement, time: &SqlColumn, connection: &mut Connection) -> Result<Option<i64>> {
    let mut found = None;
    connection.query(query, |batch| {
        found = found.or(time.read(batch.column(0))?.as_ints().first().copied());
        Ok(())
    })?;
    Ok(found)
}

/// A column of counts or of dates.
fn integers(batch: &RecordBatch, place: usize) -> Result<Column> {
    let array = batch.column(place);
    let ty = ticklake_ingest::counterpart(array.data_type()).filter(|ty| ty.is_whole() || ty.is_point());
    ticklake_ingest::read_array(array, ty.ok_or_else(|| Error::internal("a count is not an integer"))?)
}
