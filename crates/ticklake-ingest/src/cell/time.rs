//! Cells as timestamps, dates and timespans. No digit passes through a float.

use std::cell::Cell;
use std::io::Write;

use jiff::tz::AmbiguousOffset;
use ticklake_core::time::{DAY, HOUR, MICROSECOND, MILLISECOND, Moment, SECOND, Zone, checked, parse_span};

use super::Fault;
use super::number::digits;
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

/// Turns readings of a zone's clocks into instants.
pub(crate) struct Clock<'a> {
    /// None for UTC.
    zone: Option<&'a Zone>,
    /// The start of the second that was last asked about, and the offset then.
    latest: Cell<Option<(i128, i64)>>,
}

impl<'a> Clock<'a> {
    pub(crate) fn new(zone: &'a Zone) -> Self {
        Self { zone: Some(zone).filter(|zone| zone.name() != "UTC"), latest: Cell::new(None) }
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
            AmbiguousOffset::Fold { .. } => return Err(Fault::RepeatedTime),
            AmbiguousOffset::Gap { .. } => return Err(Fault::SkippedTime),
        };
        self.latest.set(Some((wall - wall.rem_euclid(second), offset)));
        Ok(offset)
    }
}

pub(super) fn timestamp(cell: &[u8], order: Option<DateOrder>, clock: &Clock) -> Result<i64, Fault> {
    let (count, fraction) =
        cell.iter().position(|byte| *byte == b'.').map_or((cell, &b"0"[..]), |dot| (&cell[..dot], &cell[dot + 1..]));
    match digits(count).zip(digits(fraction)) {
        // Eight digits are too few for an epoch, and may be a date.
        Some(_) if cell.len() == 8 => clock.instant(moment(cell, order).map_err(|_| Fault::UnknownUnit)?),
        Some((count, numerator)) => epoch(count, numerator, 10_u64.pow(fraction.len() as u32)),
        None => clock.instant(moment(cell, order)?),
    }
}

/// A count since 1970 and its fraction, in the one unit that makes it a time from 1980 on.
fn epoch(count: u64, numerator: u64, denominator: u64) -> Result<i64, Fault> {
    let in_unit =
        |unit| Some((unit, i64::try_from(count).ok()?.checked_mul(unit).filter(|time| *time >= FIRST_EPOCH)?));
    let (unit, time) = [1, MICROSECOND, MILLISECOND, SECOND].into_iter().find_map(in_unit).ok_or(Fault::UnknownUnit)?;
    let fraction =
        numerator.checked_mul(unit as u64).filter(|scaled| scaled % denominator == 0).ok_or(Fault::Unreadable)?;
    checked(i128::from(time) + i128::from(fraction / denominator)).ok_or(Fault::OutOfRange)
}

/// A date, which may have a midnight after it.
pub(super) fn date(cell: &[u8], order: Option<DateOrder>) -> Result<i64, Fault> {
    let Moment { wall, offset } = moment(cell, order)?;
    let is_midnight = wall % i128::from(DAY) == 0 && offset.unwrap_or(0) == 0;
    is_midnight.then(|| (wall / i128::from(DAY)) as i64).ok_or(Fault::Unreadable)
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

fn month_number(name: &[u8]) -> Option<u64> {
    let starts =
        |month: &&str| month.as_bytes().get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    MONTHS.iter().position(starts).filter(|_| name.len() >= 3).map(|place| place as u64 + 1)
}

#[cfg(test)]
mod tests {
    use ticklake_core::time::show_timestamp;

    use super::*;

    fn read(text: &str) -> Result<String, Fault> {
        timestamp(text.as_bytes(), None, &Clock::new(&Zone::UTC)).map(show_timestamp)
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
