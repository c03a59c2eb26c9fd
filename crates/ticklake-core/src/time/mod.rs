//! Time, as whole nanoseconds since 1970-01-01T00:00 UTC.
//!
//! An `i64` of them spans the years 1677 to 2262. Arithmetic that may leave that range is done in `i128` and then
//! checked, and every division rounds down, so times before 1970 need no special case.

mod calendar;
mod format;
mod parse;
mod zone;

pub use calendar::{civil_from_days, day_of, days_from_civil, days_from_months, months_from_days};
pub(crate) use format::q_literal;
pub use format::{show_date, show_timestamp, write_date, write_fraction, write_timespan, write_timestamp};
pub use parse::{Moment, parse_date, parse_span, parse_temporal};
pub use zone::Zone;

/// Nanoseconds in a microsecond.
pub const MICROSECOND: i64 = 1_000;
/// Nanoseconds in a millisecond.
pub const MILLISECOND: i64 = 1_000_000;
/// Nanoseconds in a second.
pub const SECOND: i64 = 1_000_000_000;
/// Nanoseconds in a minute.
pub const MINUTE: i64 = 60 * SECOND;
/// Nanoseconds in an hour.
pub const HOUR: i64 = 60 * MINUTE;
/// Nanoseconds in 24 hours.
pub const DAY: i64 = 24 * HOUR;

/// Every time that a tick can have. The least `i64` is null and the greatest is q's infinity.
pub const ALL_TIME: std::ops::Range<i64> = -i64::MAX..i64::MAX;

/// The timestamp for a count of nanoseconds, if there is one.
pub fn checked(nanoseconds: i128) -> Option<i64> {
    i64::try_from(nanoseconds).ok().filter(|time| ALL_TIME.contains(time))
}

/// The nearest timestamp to a count of nanoseconds: right for the bounds of a range, since no tick lies beyond.
pub fn clamped(nanoseconds: i128) -> i64 {
    nanoseconds.clamp(ALL_TIME.start.into(), ALL_TIME.end.into()) as i64
}

/// When a UTC date begins, as the bound of a range.
pub fn midnight(date: i64) -> i64 {
    clamped(i128::from(date) * i128::from(DAY))
}

/// The time now.
pub fn now() -> i64 {
    clamped(jiff::Timestamp::now().as_nanosecond())
}
