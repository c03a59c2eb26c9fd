//! Times from text, in ISO's and kdb+'s spellings. No digit passes through a float.

use super::{DAY, HOUR, MINUTE, SECOND, Zone, checked, civil_from_days, days_from_civil, months_from_days};
use crate::{Error, Result, Type, Value};

/// A date and time as written, before a zone gives it a place in time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    /// The reading of the wall clock, in nanoseconds since it read 1970-01-01T00:00.
    pub wall: i128,
    /// The offset from UTC in nanoseconds, if the text gave one.
    pub offset: Option<i64>,
}

impl Moment {
    /// Reads `2023-07-21T09:30:00.123`, cut short anywhere from the date on.
    ///
    /// The date's parts are separated by `-`, `.` or `/`, and the time follows `T`, `D` or a space. `Z` or an offset
    /// may follow a time.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut text = Cursor(text);
        let midnight = i128::from(text.date()?) * i128::from(DAY);
        if text.0.is_empty() || matches!(text.0, b"T" | b"D") {
            return Some(Self { wall: midnight, offset: None });
        }
        text.skip(b"TtD ")?;
        let (since_midnight, _) = text.clock().filter(|(clock, _)| *clock < DAY)?;
        let offset = if text.0.is_empty() { None } else { Some(text.offset()?) };
        text.0.is_empty().then_some(Self { wall: midnight + i128::from(since_midnight), offset })
    }

    /// Like [`Moment::parse`], with a refusal that shows the spelling.
    pub fn read(text: &str) -> Result<Self> {
        Self::parse(text.trim().as_bytes()).ok_or_else(|| {
            Error::invalid(format!("\"{text}\" is not a timestamp such as 2023-07-21T09:30:00 or 2023.07.21D09:30"))
        })
    }

    /// Nanoseconds since the epoch, reading the clock in `zone` unless the text gave an offset.
    pub fn instant(self, zone: &Zone) -> i128 {
        self.offset.map_or_else(|| zone.instant(self.wall), |offset| self.wall - i128::from(offset))
    }
}

/// Reads `2023-07-21`, `2023.07.21` or `2023/07/21` as days since 1970-01-01.
pub fn parse_date(text: &[u8]) -> Option<i64> {
    let mut text = Cursor(text);
    text.date().filter(|_| text.0.is_empty())
}

/// Reads `09:30`, `09:30:00.123` or `-1D02:00` as nanoseconds, with the type that q gives that spelling.
pub fn parse_span(text: &[u8]) -> Option<(Type, i64)> {
    let mut text = Cursor(text);
    let sign = if text.skip(b"-").is_some() { -1 } else { 1 };
    let (span, ty) = if text.0.contains(&b'D') {
        let days = text.number(6)?;
        text.skip(b"D")?;
        let clock = if text.0.is_empty() { 0 } else { text.clock()?.0 };
        (days.checked_mul(DAY)?.checked_add(clock)?, Type::Timespan)
    } else {
        text.0.contains(&b':').then(|| text.clock())??
    };
    text.0.is_empty().then_some((ty, sign * span))
}

/// Reads any temporal literal, in q's spelling or ISO's. Timestamps without an offset are UTC.
pub fn parse_temporal(text: &str) -> Option<Value> {
    if let Some(month) = text.strip_suffix('m') {
        let first_day = parse_date(format!("{month}.01").as_bytes())?;
        return Some(Value::Int(Type::Month, months_from_days(first_day)));
    }
    let text = text.as_bytes();
    if let Some(days) = parse_date(text) {
        return Some(Value::Int(Type::Date, days));
    }
    if let Some((ty, span)) = parse_span(text) {
        return Some(Value::Int(ty, span / ty.nanoseconds()?));
    }
    Some(Value::Int(Type::Timestamp, checked(Moment::parse(text)?.instant(&Zone::UTC))?))
}

/// The text that is still to be read.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    #[inline]
    fn skip(&mut self, any_of: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| any_of.iter().any(|byte| byte == *first))?;
        self.0 = rest;
        Some(*first)
    }

    /// One to `most` digits.
    #[inline]
    fn number(&mut self, most: usize) -> Option<i64> {
        let digits = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit());
        let (count, value) =
            digits.fold((0, 0), |(count, value), digit| (count + 1, value * 10 + i64::from(digit - b'0')));
        self.0 = &self.0[count..];
        (count > 0).then_some(value)
    }

    #[inline]
    fn date(&mut self) -> Option<i64> {
        let separator = *self.0.get(4)?;
        let year = self.number(4)?;
        self.skip(b"-./").filter(|found| *found == separator)?;
        let month = self.number(2).filter(|month| (1..=12).contains(month))?;
        self.skip(&[separator])?;
        let day = self.number(2)?;
        let days = days_from_civil(year, month, day);
        ((1..=28).contains(&day) || civil_from_days(days) == (year, month, day)).then_some(days)
    }

    /// `hh[:mm[:ss[.fffffffff]]]` in nanoseconds, and the narrowest span type that holds so many digits.
    #[inline]
    fn clock(&mut self) -> Option<(i64, Type)> {
        let (mut clock, mut ty) = (self.number(2)? * HOUR, Type::Minute);
        for (unit, unit_type) in [(MINUTE, Type::Minute), (SECOND, Type::Second)] {
            if self.skip(b":").is_none() || self.0.is_empty() {
                return Some((clock, ty));
            }
            clock += self.number(2).filter(|count| *count < 60)? * unit;
            ty = unit_type;
        }
        if self.skip(b".,").is_some() && !self.0.is_empty() {
            let before = self.0.len();
            let fraction = self.number(9)?;
            let digits = before - self.0.len();
            clock += fraction * 10_i64.pow(9 - digits as u32);
            ty = if digits <= 3 { Type::Time } else { Type::Timespan };
        }
        Some((clock, ty))
    }

    /// `Z`, `UTC`, `+hh`, `+hhmm` or `+hh:mm`, perhaps after a space.
    fn offset(&mut self) -> Option<i64> {
        self.skip(b" ");
        if matches!(self.0, b"Z" | b"z" | b"UTC") {
            self.0 = b"";
            return Some(0);
        }
        let sign = if self.skip(b"+-")? == b'-' { -1 } else { 1 };
        let hours = self.number(2).filter(|hours| *hours < 24)?;
        self.skip(b":");
        let minutes = if self.0.is_empty() { 0 } else { self.number(2).filter(|minutes| *minutes < 60)? };
        Some(sign * (hours * HOUR + minutes * MINUTE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_are_read_and_written_back() {
        let cases = [
            ("2024-01-02T14:30:00.000000001", "2024.01.02D14:30:00.000000001"),
            ("2024/1/2 4:30:00,5 +01:00", "2024.01.02D03:30:00.500000000"),
            ("1969.12.31D23:59:59Z", "1969.12.31D23:59:59.000000000"),
            ("2024.01.02D1", "2024.01.02D01:00:00.000000000"),
            ("2024.01.02D", "2024.01.02D00:00:00.000000000"),
            ("2024-02-29", "2024.02.29"),
            ("2021.01m", "2021.01m"),
            ("09:30", "09:30"),
            ("25:30:01", "25:30:01"),
            ("09:30:00.12", "09:30:00.120"),
            ("09:30:00.1234", "0D09:30:00.123400000"),
            ("-1D00:05", "-1D00:05:00.000000000"),
        ];
        for (text, want) in cases {
            assert_eq!(parse_temporal(text).unwrap().to_string(), want);
        }
        assert_eq!(parse_temporal(cases[0].0), Some(Value::Int(Type::Timestamp, 1_704_205_800_000_000_001)));
    }

    #[test]
    fn impossible_times_are_not_read() {
        let texts =
            ["", "12", "2023-02-29", "2024-01.02", "2024-01-02T24:00", "2024-01-02+06:00", "2300-01-01T00", "09:60"];
        for text in texts {
            assert_eq!(parse_temporal(text), None, "{text}");
        }
    }
}
