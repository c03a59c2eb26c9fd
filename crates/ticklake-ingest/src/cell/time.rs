//! Cells as timestamps, dates and timespans. No digit passes through a float.

use std::cell::Cell;
use std::io::Write;
use std::sync::OnceLock;

use jiff::tz::AmbiguousOffset;
use ticklake_core::Error;
use ticklake_core::time::{DAY, HOUR, Moment, SECOND, Zone, checked, civil_from_days, days_from_civil, parse_span};

use super::format::UNITS;
use super::number::digits;
use super::{Fault, TimeFormat, bare};
use crate::DateOrder;

/// 1980-01-01. From here to 2262 no count is a time in two units, and none is a time of day such as `093000000000000`.
const FIRST_EPOCH: i64 = 3652 * DAY;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// How one column of one input gives its times.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Times<'a> {
    pub(crate) zone: &'a Zone,
    /// The date of the times that have none.
    pub(crate) date: Option<i64>,
    pub(crate) format: Option<&'a TimeFormat>,
    pub(crate) epoch_unit: &'a OnceLock<i64>,
    /// Whether this is the ticks' time, which must be in the format. Other timestamps may be.
    pub(crate) is_tick_time: bool,
    pub(crate) repeated: Repeated,
}

/// What becomes of a time that the clocks read twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeated {
    Refuse,
    Earlier,
    Later,
}

/// Turns cells, and readings of a zone's clocks, into instants.
pub(crate) struct Clock<'a> {
    times: Times<'a>,
    /// None for UTC.
    zone: Option<&'a Zone>,
    /// The instant at which the date begins.
    midnight: Option<i128>,
    /// The start of the second that was last asked about, and the offset then.
    latest: Cell<Option<(i128, i64)>>,
}

impl<'a> Clock<'a> {
    pub(crate) fn new(times: Times<'a>) -> Self {
        let midnight = times.date.map(|date| times.zone.instant(i128::from(date) * i128::from(DAY)));
        Self { times, zone: Some(times.zone).filter(|zone| zone.name() != "UTC"), midnight, latest: Cell::new(None) }
    }

    /// Whether the cells are expected in another spelling than ISO's.
    pub(super) fn is_unusual(&self) -> bool {
        self.times.format.is_some() || self.times.date.is_some() || self.times.epoch_unit.get().is_some()
    }

    #[inline]
    pub(crate) fn instant(&self, Moment { wall, offset }: Moment) -> Result<i64, Fault> {
        let offset = match (offset, self.zone) {
            (None, Some(zone)) => self.offset(zone, wall)?,
            _ => offset.unwrap_or(0),
        };
        checked(wall - i128::from(offset)).ok_or(Fault::OutOfRange)
    }

    fn offset(&self, zone: &Zone, wall: i128) -> Result<i64, Fault> {
        let second = i128::from(SECOND);
        if let Some((_, offset)) = self.latest.get().filter(|(start, _)| (*start..start + second).contains(&wall)) {
            return Ok(offset);
        }
        let offset = match zone.offsets(wall) {
            AmbiguousOffset::Unambiguous { offset } => i64::from(offset.seconds()) * SECOND,
            AmbiguousOffset::Fold { before, after } => match self.times.repeated {
                Repeated::Refuse => return Err(Fault::RepeatedTime),
                Repeated::Earlier => i64::from(before.seconds()) * SECOND,
                Repeated::Later => i64::from(after.seconds()) * SECOND,
            },
            AmbiguousOffset::Gap { .. } => return Err(Fault::SkippedTime),
        };
        self.latest.set(Some((wall - wall.rem_euclid(second), offset)));
        Ok(offset)
    }

    /// The instant of a reading on the date, which is given as one on 1970-01-01.
    #[inline]
    pub(crate) fn on_date(&self, Moment { wall, offset }: Moment) -> Result<i64, Fault> {
        self.instant(Moment {
            wall: wall + i128::from(self.times.date.ok_or(Fault::NoDate)?) * i128::from(DAY),
            offset,
        })
    }

    pub(super) fn timestamp(&self, cell: &[u8], order: Option<DateOrder>) -> Result<i64, Fault> {
        if let Some(format) = self.times.format {
            match self.in_format(cell, format) {
                Err(Fault::NotInFormat) if !self.times.is_tick_time => {}
                read => return read,
            }
        }
        match Count::read(cell) {
            // Eight digits are too few for an epoch, and may be a date.
            Some(_) if cell.len() == 8 => self.instant(moment(cell, order).map_err(|_| Fault::UnknownUnit)?),
            Some(count) => self.epoch(count),
            None => match time_of_day(cell) {
                Some(reading) => self.on_date(reading),
                None => self.instant(Moment::parse(cell).map_or_else(|| moment(cell, order), Ok)?),
            },
        }
    }

    fn in_format(&self, cell: &[u8], format: &TimeFormat) -> Result<i64, Fault> {
        let Some(unit) = format.unit() else {
            let read = format.read(cell).ok_or(Fault::NotInFormat)?;
            return if format.is_time_of_day() { self.on_date(read) } else { self.instant(read) };
        };
        let (sign, size) = cell.strip_prefix(b"-").map_or((1, cell), |size| (-1, size));
        let elapsed = sign * Count::read(size).and_then(|count| count.nanoseconds(unit)).ok_or(Fault::NotInFormat)?;
        let start = match self.midnight {
            Some(midnight) if (0..2 * i128::from(DAY)).contains(&elapsed) => midnight,
            // Another column's epochs may be in another unit.
            None if self.times.is_tick_time => 0,
            _ => return Err(Fault::NotInFormat),
        };
        checked(start + elapsed).ok_or(Fault::OutOfRange)
    }

    /// A count since 1970, in the unit of the column's others.
    fn epoch(&self, count: Count) -> Result<i64, Fault> {
        let unit = count.unit().ok_or(Fault::UnknownUnit)?;
        if *self.times.epoch_unit.get_or_init(|| unit) != unit {
            return Err(Fault::OtherUnit);
        }
        checked(count.nanoseconds(unit).ok_or(Fault::Unreadable)?).ok_or(Fault::OutOfRange)
    }
}

/// Digits, with or without a fraction.
#[derive(Clone, Copy)]
struct Count {
    whole: u64,
    numerator: u64,
    denominator: u64,
}

impl Count {
    #[inline]
    fn read(cell: &[u8]) -> Option<Self> {
        if let Some(whole) = digits(cell) {
            return Some(Self { whole, numerator: 0, denominator: 1 });
        }
        let (whole, fraction) = cell.split_at(cell.iter().position(|byte| matches!(byte, b'.' | b','))?);
        let (whole, numerator) = (digits(whole)?, digits(&fraction[1..])?);
        Some(Self { whole, numerator, denominator: 10_u64.pow(fraction.len() as u32 - 1) })
    }

    /// The one unit that makes it a time from 1980 on.
    #[inline]
    fn unit(self) -> Option<i64> {
        let whole = i64::try_from(self.whole).ok()?;
        UNITS
            .iter()
            .map(|(_, unit)| *unit)
            .find(|unit| whole.checked_mul(*unit).is_some_and(|time| time >= FIRST_EPOCH))
    }

    /// Its length in a unit, if that is whole nanoseconds.
    #[inline]
    fn nanoseconds(self, unit: i64) -> Option<i128> {
        let whole = i128::from(self.whole) * i128::from(unit);
        if self.numerator == 0 {
            return Some(whole);
        }
        let scaled = self.numerator.checked_mul(unit as u64).filter(|scaled| scaled % self.denominator == 0)?;
        Some(whole + i128::from(scaled / self.denominator))
    }
}

/// The unit of a cell that is an epoch time.
pub(crate) fn epoch_unit(cell: &[u8]) -> Option<i64> {
    Count::read(bare(cell))?.unit()
}

/// The date that `--date` gives.
pub(crate) fn given_date(text: &str) -> Result<i64, Error> {
    date(text.trim().as_bytes(), None)
        .map_err(|_| Error::invalid(format!("--date: \"{text}\" is not a date such as 2024-01-31")))
}

/// A date, which may have a midnight after it.
pub(super) fn date(cell: &[u8], order: Option<DateOrder>) -> Result<i64, Fault> {
    // A column of these is common beside one of times.
    if let Some(compact) = digits(cell).filter(|_| cell.len() == 8).map(|compact| compact as i64) {
        let civil = (compact / 10_000, compact / 100 % 100, compact % 100);
        let days = days_from_civil(civil.0, civil.1.clamp(1, 12), civil.2);
        return Some(days).filter(|days| civil_from_days(*days) == civil).ok_or(Fault::Unreadable);
    }
    whole_date(moment(cell, order)?)
}

pub(super) fn whole_date(Moment { wall, offset }: Moment) -> Result<i64, Fault> {
    let is_midnight = wall % i128::from(DAY) == 0 && offset.unwrap_or(0) == 0;
    is_midnight.then(|| (wall / i128::from(DAY)) as i64).ok_or(Fault::Unreadable)
}

/// Reads `09:30:00.5`, `0D09:30`, `9:30 AM` or `09:30-05:00` as a time of 1970-01-01.
fn time_of_day(cell: &[u8]) -> Option<Moment> {
    if !matches!(cell, [_, b':' | b'D', ..] | [_, _, b':', ..]) {
        return None;
    }
    parse_span(cell)
        .map(|(_, span)| Moment { wall: span.into(), offset: None })
        .or_else(|| at_clock((1970, 1, 1), cell))
}

pub(super) fn timespan(cell: &[u8]) -> Result<i64, Fault> {
    parse_span(cell).map(|(_, span)| span).ok_or(Fault::Unreadable)
}

/// The cell in one order of day and month, or in either if that makes no difference.
fn moment(cell: &[u8], order: Option<DateOrder>) -> Result<Moment, Fault> {
    if let Some(order) = order {
        return spelt(cell, order).ok_or(Fault::Unreadable);
    }
    match [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| spelt(cell, order)) {
        [None, None] => Err(Fault::Unreadable),
        [Some(day_first), Some(month_first)] if day_first == month_first => Ok(day_first),
        _ => Err(Fault::UnknownDateOrder),
    }
}

/// Reads `20240131`, `31.01.2024`, `1/31/2024`, `31 Jan 2024`, `Jan 31, 2024` or `2024-01-31`, and any time after it.
pub(super) fn spelt(cell: &[u8], order: DateOrder) -> Option<Moment> {
    let (first, rest) = word(cell);
    let ((year, month, day), clock) = if let Some(compact) = digits(first).filter(|_| first.len() == 8) {
        ((compact / 10_000, compact / 100 % 100, compact % 100), rest)
    } else {
        let (second, after) = word(after_marks(rest)?);
        let (third, clock) = word(after_marks(after)?);
        // Nobody writes the month first with dots.
        let is_month_first = digits(second).is_some() && order == DateOrder::MonthFirst && !rest.starts_with(b".");
        let (year, month, day) = match (first.len(), third.len()) {
            (4, _) if digits(first).is_some() => (first, second, third),
            (_, 4) if digits(first).is_none() || is_month_first => (third, first, second),
            (_, 4) => (third, second, first),
            _ => return None,
        };
        ((digits(year)?, digits(month).or_else(|| month_number(month))?, digits(day)?), clock)
    };
    let clock = match clock {
        [] => b"0",
        [b'T' | b'D' | b'-', clock @ ..] => clock,
        _ => after_marks(clock).filter(|clock| clock.contains(&b':'))?,
    };
    at_clock((year, month, day), clock)
}

fn at_clock((year, month, day): (u64, u64, u64), clock: &[u8]) -> Option<Moment> {
    let (clock, is_afternoon) = match clock {
        [clock @ .., half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm'] => {
            (clock.trim_ascii(), Some(half.eq_ignore_ascii_case(&b'p')))
        }
        _ => (clock, None),
    };
    let mut iso = std::io::Cursor::new([0; 64]);
    write!(iso, "{year:04}-{month}-{day} ").and_then(|()| iso.write_all(clock)).ok()?;
    let mut moment = Moment::parse(&iso.get_ref()[..iso.position() as usize])?;
    if let Some(is_afternoon) = is_afternoon {
        let hour = digits(word(clock).0).filter(|hour| (1..=12).contains(hour))?;
        moment.wall += (i128::from(is_afternoon) - i128::from(hour == 12)) * i128::from(12 * HOUR);
    }
    Some(moment)
}

/// The digits or the letters at the start, and the rest.
fn word(text: &[u8]) -> (&[u8], &[u8]) {
    let alike = if text.first().is_some_and(u8::is_ascii_digit) { u8::is_ascii_digit } else { u8::is_ascii_alphabetic };
    text.split_at(text.iter().take_while(|byte| alike(byte)).count())
}

fn after_marks(text: &[u8]) -> Option<&[u8]> {
    let marks = text.iter().take(2).take_while(|byte| b" ,./-".contains(byte)).count();
    (marks > 0).then(|| &text[marks..])
}

pub(super) fn month_number(name: &[u8]) -> Option<u64> {
    let starts =
        |month: &&str| month.as_bytes().get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    MONTHS.iter().position(starts).filter(|_| name.len() >= 3).map(|place| place as u64 + 1)
}

#[cfg(test)]
mod tests {
    use ticklake_core::time::show_timestamp;

    use super::*;

    fn read(text: &str) -> Result<String, Fault> {
        let (zone, epoch_unit, repeated) = (&Zone::UTC, &OnceLock::new(), Repeated::Refuse);
        let times = Times { zone, date: None, format: None, epoch_unit, is_tick_time: true, repeated };
        Clock::new(times).timestamp(text.as_bytes(), None).map(show_timestamp)
    }

    #[test]
    fn usual_spellings_are_read() {
        let cases = [
            ("02.01.2024 14:30", "14:30:00.000000000"),
            ("2 Jan 2024 2:30:05 PM", "14:30:05.000000000"),
            ("January 2, 2024, 12:30 am", "00:30:00.000000000"),
            ("02-JAN-2024 12:30PM", "12:30:00.000000000"),
            ("20240102-14:30:00.123", "14:30:00.123000000"),
            ("20240102", "00:00:00.000000000"),
            ("1704205800", "14:30:00.000000000"),
            ("1704205800.000000001", "14:30:00.000000001"),
            ("1704205800123.5", "14:30:00.123500000"),
            ("1704205800123456", "14:30:00.123456000"),
            ("1704205800000000001", "14:30:00.000000001"),
        ];
        for (text, clock) in cases {
            assert_eq!(read(text), Ok(format!("2024-01-02T{clock}")), "{text}");
        }
    }

    #[test]
    fn doubtful_spellings_are_not_guessed() {
        let cases = [
            ("03/04/2024", Fault::UnknownDateOrder),
            ("03/04/24", Fault::Unreadable),
            ("30 Feb 2024", Fault::Unreadable),
            ("2024-01-02 13:30 PM", Fault::Unreadable),
            ("09:30:00", Fault::NoDate),
            ("45306", Fault::UnknownUnit),
            ("34200000", Fault::UnknownUnit),
            ("20240102143000", Fault::UnknownUnit),
            ("133000000000000", Fault::UnknownUnit),
            ("1704205800000000001.5", Fault::Unreadable),
            ("2300-01-01", Fault::OutOfRange),
        ];
        for (text, fault) in cases {
            assert_eq!(read(text), Err(fault), "{text}");
        }
    }
}
