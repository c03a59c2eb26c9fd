//! Conversions between types. Narrowing a time rounds down.

use ticklake_core::expr::{Comparison, Part};
use ticklake_core::time::{DAY, HOUR, MINUTE, SECOND, civil_from_days, day_of, days_from_months, months_from_days};
use ticklake_core::{Column, Data, NULL, Result, Type, Value, simd};

use super::compare::{booleans, compare};
use super::row::{checked, overflow};

/// Further than this from 1970, in days or months, the calendar's own arithmetic could overflow.
const FARTHEST_DATE: i64 = 1 << 40;

pub(super) fn cast(column: &Column, to: Type) -> Result<Column> {
    let from = column.ty();
    let values = match column.data() {
        _ if from == to || from.is_text() => return Ok(column.clone().with_type(to)),
        Data::Floats(_) if to == Type::Boolean => {
            return Ok(booleans(&compare(Comparison::NotEqual, column, &Column::repeat(&Value::Float(0.0), 1), 0.0)));
        }
        Data::Floats(values) => return whole(&simd::map(values, f64::round), "a cast to long"),
        _ => column.as_ints(),
    };
    let converted = |convert: &dyn Fn(i64) -> Option<i64>| checked(values, &format!("a cast to {to}"), convert);
    let epoch = from.q_epoch();
    let (from_unit, to_unit) = (from.nanoseconds().unwrap_or(DAY), to.nanoseconds().unwrap_or(DAY));
    let values = match (from, to) {
        (_, Type::Float) => {
            let float = move |value: i64| if value == NULL { f64::NAN } else { value.saturating_sub(epoch) as f64 };
            return Ok(Column::floats(simd::map(values, float)));
        }
        (_, Type::Boolean) => simd::map(values, move |value| i64::from(value != epoch)),
        (_, Type::Int | Type::Long) if epoch == 0 => return Ok(column.clone().with_type(Type::Long)),
        (_, Type::Int | Type::Long) => converted(&|value| value.checked_sub(epoch))?,
        (Type::Month, _) => {
            let dates = converted(&|month| (month.abs() < FARTHEST_DATE).then(|| days_from_months(month)))?;
            return cast(&Column::ints(Type::Date, dates), to);
        }
        (Type::Timestamp, Type::Date) => known(values, day_of),
        (Type::Timestamp, Type::Month) => known(values, |time| months_from_days(day_of(time))),
        (Type::Date, Type::Month) => known(values, months_from_days),
        (Type::Date, _) if to.is_span() => known(values, |_| 0),
        (Type::Timestamp, Type::Timespan) => known(values, |time| time.rem_euclid(DAY)),
        (Type::Timestamp, Type::Minute) => known(values, |time| time.rem_euclid(DAY) / MINUTE),
        (Type::Timestamp, _) => known(values, move |time| time.rem_euclid(DAY) / to_unit),
        _ if from_unit > to_unit => converted(&|value| value.checked_mul(from_unit / to_unit))?,
        _ => known(values, move |value| value.div_euclid(to_unit / from_unit)),
    };
    Ok(Column::ints(to, values))
}

/// Applies a function to each integer that is not null.
fn known(values: &[i64], function: impl Fn(i64) -> i64) -> Vec<i64> {
    values.iter().map(|&value| if value == NULL { NULL } else { function(value) }).collect()
}

/// Whole floats as longs.
pub(super) fn whole(values: &[f64], what: &str) -> Result<Column> {
    if values.iter().fold(false, |found, value| found | (value.abs() >= i64::MAX as f64)) {
        return Err(overflow(what));
    }
    Ok(Column::ints(Type::Long, simd::map(values, |value| if value.is_nan() { NULL } else { value as i64 })))
}

/// A field of dates, or of timespans.
pub(super) fn part(column: &Column, part: Part) -> Column {
    let values = column.as_ints();
    let parts = match part {
        Part::Year => known(values, |date| civil_from_days(date).0),
        Part::Month => known(values, |date| civil_from_days(date).1),
        Part::Day => known(values, |date| civil_from_days(date).2),
        Part::Hour => known(values, |span| span.div_euclid(HOUR)),
        Part::Minute => known(values, |span| span.div_euclid(MINUTE).rem_euclid(60)),
        Part::Second => known(values, |span| span.div_euclid(SECOND).rem_euclid(60)),
    };
    Column::ints(Type::Long, parts)
}
