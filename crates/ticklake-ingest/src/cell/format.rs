//! Times in a format that the user gives.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::Deserialize;
use ticklake_core::time::{
    DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, Moment, SECOND, civil_from_days, days_from_civil,
};
use ticklake_core::{Error, Result};

use super::number::digits;
use super::time::month_number;

pub(super) const UNITS: [(&str, i64); 4] = [("ns", 1), ("us", MICROSECOND), ("ms", MILLISECOND), ("s", SECOND)];

/// A unit to count in, one of `s`, `ms`, `us` and `ns`, or a pattern such as `%Y%m%d %H%M%S%3f`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct TimeFormat {
    text: String,
    items: Vec<Item>,
    /// The number of digits in a pattern such as `%H%M%S`, whose first zero is lost if it is saved as a number.
    packed_width: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Item {
    Year,
    ShortYear,
    Month,
    MonthName,
    Day,
    Hour,
    ShortHour,
    HalfOfDay,
    Minute,
    Second,
    /// So many digits, or if that is none, one to nine.
    Fraction(Option<usize>),
    /// A dot and a fraction, or nothing.
    DottedFraction,
    Offset,
    Literal(u8),
    Count(i64),
}

const DIRECTIVES: [(&str, &[Item]); 23] = {
    use Item::*;
    [
        ("Y", &[Year]),
        ("y", &[ShortYear]),
        ("m", &[Month]),
        ("b", &[MonthName]),
        ("B", &[MonthName]),
        ("d", &[Day]),
        ("F", &[Year, Literal(b'-'), Month, Literal(b'-'), Day]),
        ("H", &[Hour]),
        ("I", &[ShortHour]),
        ("p", &[HalfOfDay]),
        ("M", &[Minute]),
        ("S", &[Second]),
        ("T", &[Hour, Literal(b':'), Minute, Literal(b':'), Second]),
        ("f", &[Fraction(None)]),
        ("3f", &[Fraction(Some(3))]),
        ("6f", &[Fraction(Some(6))]),
        ("9f", &[Fraction(Some(9))]),
        (".f", &[DottedFraction]),
        (".3f", &[DottedFraction]),
        (".6f", &[DottedFraction]),
        (".9f", &[DottedFraction]),
        ("z", &[Offset]),
        (":z", &[Offset]),
    ]
};

impl Item {
    fn is_of_date(self) -> bool {
        matches!(self, Self::Year | Self::ShortYear | Self::Month | Self::MonthName | Self::Day)
    }

    fn width(self) -> Option<usize> {
        match self {
            Self::Hour | Self::Minute | Self::Second => Some(2),
            Self::Fraction(width) => width,
            _ => None,
        }
    }
}

impl TimeFormat {
    fn new(text: &str, items: Vec<Item>) -> Self {
        Self { text: text.to_owned(), packed_width: items.iter().map(|item| item.width()).sum(), items }
    }

    /// Nanoseconds in the unit, if this is a unit.
    pub(super) fn unit(&self) -> Option<i64> {
        if let [Item::Count(unit)] = self.items[..] { Some(unit) } else { None }
    }

    /// Whether this is a pattern with no date in it.
    pub(crate) fn is_time_of_day(&self) -> bool {
        self.unit().is_none() && !self.items.iter().any(|item| item.is_of_date())
    }

    /// The formats of a date column and of a time column, where this one has anything for them.
    pub(crate) fn halves(&self) -> [Option<Self>; 2] {
        let (date, time) =
            self.items.split_at(self.items.iter().rposition(|item| item.is_of_date()).map_or(0, |last| last + 1));
        let between = time.iter().take_while(|item| matches!(item, Item::Literal(_)) && !date.is_empty()).count();
        [date, &time[between..]].map(|items| (!items.is_empty()).then(|| Self::new(&self.text, items.to_vec())))
    }

    /// Reads a cell by a pattern. One with no date gives a time of 1970-01-01.
    pub(super) fn read(&self, cell: &[u8]) -> Option<Moment> {
        let mut text = Text(cell);
        let (mut date, mut hour, mut clock, mut offset) = ((1970, 1, 1), 0, 0, None);
        let mut is_afternoon = false;
        for (place, item) in self.items.iter().enumerate() {
            let pair = if place == 0 && self.packed_width == Some(cell.len() + 1) { 1 } else { 2 };
            match *item {
                Item::Year => date.0 = text.exactly(4)?,
                // As POSIX has it, 69 is 1969 and 68 is 2068.
                Item::ShortYear => date.0 = 1969 + (text.exactly(2)? + 31) % 100,
                Item::Month => date.1 = text.part(pair).filter(|month| (1..=12).contains(month))?,
                Item::MonthName => date.1 = month_number(text.take(9, u8::is_ascii_alphabetic))? as i64,
                Item::Day => date.2 = text.part(pair)?,
                Item::Hour => hour = text.part(pair).filter(|hour| *hour < 24)?,
                Item::ShortHour => hour = text.part(pair).filter(|hour| (1..=12).contains(hour))? % 12,
                Item::HalfOfDay => {
                    let half = text.take(2, u8::is_ascii_alphabetic);
                    is_afternoon = [b"am", b"pm"].iter().position(|known| half.eq_ignore_ascii_case(*known))? == 1;
                }
                Item::Minute => clock += text.exactly(2).filter(|minutes| *minutes < 60)? * MINUTE,
                Item::Second => clock += text.exactly(2).filter(|seconds| *seconds < 60)? * SECOND,
                Item::Fraction(width) => clock += text.fraction(width)?,
                Item::DottedFraction if text.take(1, |byte| *byte == b'.').is_empty() => {}
                Item::DottedFraction => clock += text.fraction(None)?,
                Item::Offset => {
                    let rest = text.take(6, |byte| b"+-:0123456789ZzUTC".contains(byte));
                    offset = Some(Moment::parse(&[b"1970-01-01T00:00", rest].concat())?.offset?);
                }
                Item::Literal(byte) => text.0 = text.0.strip_prefix(&[byte])?,
                Item::Count(_) => return None,
            }
        }
        let days = days_from_civil(date.0, date.1, date.2);
        let is_real = (1..=28).contains(&date.2) || civil_from_days(days) == date;
        let clock = clock + (if is_afternoon { hour % 12 + 12 } else { hour }) * HOUR;
        (text.0.is_empty() && is_real)
            .then(|| Moment { wall: i128::from(days) * i128::from(DAY) + i128::from(clock), offset })
    }
}

/// The text that is still to be read.
struct Text<'a>(&'a [u8]);

impl<'a> Text<'a> {
    fn take(&mut self, most: usize, is_wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take(most).take_while(|byte| is_wanted(byte)).count());
        self.0 = rest;
        taken
    }

    fn part(&mut self, most: usize) -> Option<i64> {
        Some(digits(self.take(most, u8::is_ascii_digit))? as i64)
    }

    fn exactly(&mut self, width: usize) -> Option<i64> {
        let (taken, rest) = self.0.split_at_checked(width)?;
        self.0 = rest;
        Some(digits(taken)? as i64)
    }

    fn fraction(&mut self, width: Option<usize>) -> Option<i64> {
        let before = self.0.len();
        let value = if let Some(width) = width { self.exactly(width) } else { self.part(9) };
        Some(value? * 10_i64.pow(9 - (before - self.0.len()) as u32))
    }
}

impl FromStr for TimeFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some((_, unit)) = UNITS.iter().find(|(name, _)| *name == text) {
            return Ok(Self::new(text, vec![Item::Count(*unit)]));
        }
        let refuse = |why: &str| Err(Error::invalid(format!("the time format \"{text}\" {why}")));
        let mut parts = text.split('%');
        let mut items: Vec<Item> = parts.next().unwrap_or_default().bytes().map(Item::Literal).collect();
        for part in parts {
            let Some((name, meant)) = DIRECTIVES.iter().find(|(name, _)| part.starts_with(name)) else {
                let known = DIRECTIVES.map(|(name, _)| name).join(" %");
                return refuse(&format!("has a % that is none of %{known}"));
            };
            items.extend(meant.iter().copied().chain(part[name.len()..].bytes().map(Item::Literal)));
        }
        let count = |kinds: &[Item]| items.iter().filter(|item| kinds.contains(item)).count();
        let date = [count(&[Item::Year, Item::ShortYear]), count(&[Item::Month, Item::MonthName]), count(&[Item::Day])];
        if items.iter().all(|item| matches!(item, Item::Literal(_))) {
            refuse("is neither s, ms, us or ns, nor a pattern such as %Y%m%d %H:%M:%S")
        } else if (date != [0; 3] && date != [1; 3]) || count(&[Item::Minute]) > 1 {
            refuse("must have a year, a month and a day once each, or none of them; %m is the month and %M the minute")
        } else if count(&[Item::ShortHour]) > count(&[Item::HalfOfDay]) {
            refuse("has %I, and so needs %p")
        } else {
            Ok(Self::new(text, items))
        }
    }
}

impl TryFrom<String> for TimeFormat {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl Display for TimeFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_jiff_writes_is_read_back() {
        let patterns =
            ["%Y%m%d %H%M%S%9f", "%d/%m/%y %I:%M:%S%.f %p", "%b %d %Y %T.%f", "%B%d,%Y %T%.9f%z", "%FT%T%.f%:z"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let wall = random.i64(0..3_000_000_000 * SECOND);
            let time = jiff::Timestamp::from_nanosecond(wall.into()).unwrap();
            for pattern in patterns {
                let text = time.strftime(pattern).to_string();
                let read = pattern.parse::<TimeFormat>().unwrap().read(text.as_bytes());
                assert_eq!(read.map(|moment| moment.wall), Some(wall.into()), "{text} as {pattern}");
            }
        }
    }
}
