//! Text cells as values.
//!
//! Each type has a quick reading of its plainest spelling. Only a cell that fails it is unquoted, trimmed, checked
//! against the guess and read in the other spellings.

mod evidence;
mod format;
mod number;
mod text;
mod time;

pub(crate) use evidence::{Evidence, Tally};
pub use format::TimeFormat;
pub(crate) use text::{bare, quoted, unquoted};
use ticklake_core::time::{Moment, parse_date};
use ticklake_core::{Column, NULL, Type};
pub(crate) use time::{Clock, Repeated, Times, epoch_unit, given_date};

use crate::{DateOrder, DecimalMark};

/// What stands for a missing value in a column that is not text, in any letter case.
const NULL_WORDS: [&str; 8] = ["NA", "N/A", "#N/A", "NaN", "NaT", "null", "None", "\\N"];

/// How a file spells its values, as far as that is known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Spelling {
    pub(crate) decimal: Option<DecimalMark>,
    pub(crate) date_order: Option<DateOrder>,
}

/// Why a column has its type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Basis {
    /// The options ask for it, which allows a number to be rounded to a float.
    Asked,
    /// The table has it.
    Fixed,
    /// Its values suggest it.
    Inferred,
    /// No value has been seen.
    NoValues,
}

/// How to make one column of one input.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub(crate) ty: Type,
    pub(crate) basis: Basis,
    /// Whether the type was decided without seeing these cells, which must then bear it out.
    pub(crate) is_sampled: bool,
    pub(crate) spelling: Spelling,
    pub(crate) times: Times<'a>,
    /// Whether cells of four characters are sale conditions, in which a letter's place gives its meaning.
    pub(crate) is_positional: bool,
}

/// A value that its column cannot hold.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Misfit {
    pub(crate) row: usize,
    pub(crate) why: String,
}

/// What is wrong with a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    Unreadable,
    NotUtf8,
    OutOfRange,
    Inexact,
    UnknownUnit,
    OtherUnit,
    NotInFormat,
    NoDate,
    UnknownDecimalMark,
    UnknownDateOrder,
    RepeatedTime,
    SkippedTime,
}

impl Reading<'_> {
    pub(crate) fn misfit(&self, row: usize, value: &[u8], fault: Fault) -> Misfit {
        let (ty, zone) = (self.ty, self.times.zone);
        let a = if ty == Type::Int { "an" } else { "a" };
        let why = match (fault, ty) {
            (Fault::Unreadable, Type::Timestamp) => {
                let advice = match value.iter().any(u8::is_ascii_digit) {
                    true => "for another spelling give --time-format",
                    false => "to leave out a row of totals give --trailer",
                };
                format!("is not a timestamp such as 2024-01-31T09:30:00; {advice}")
            }
            (Fault::Unreadable, Type::Date) => "is not a date such as 2024-01-31".to_owned(),
            (Fault::Unreadable, Type::Timespan) => "is not a timespan such as 09:30:00 or 1D02:00".to_owned(),
            (Fault::Unreadable, Type::Long | Type::Int) => format!("is not a whole number, and the column is {a} {ty}"),
            (Fault::Unreadable, Type::Float) => match self.spelling.decimal {
                Some(DecimalMark::Point) if number::float(value, Some(DecimalMark::Comma), true).is_ok() => {
                    "is not a number; for a decimal comma give --decimal comma"
                }
                Some(DecimalMark::Comma) => "is not a number with a decimal comma",
                _ => "is not a number",
            }
            .to_owned(),
            (Fault::Unreadable, _) => format!("is not {a} {ty}"),
            (Fault::NotUtf8, _) => "is not UTF-8; save the file as UTF-8".to_owned(),
            (Fault::OutOfRange, Type::Timestamp) => {
                "is outside the years 1677 to 2262 that a timestamp spans".to_owned()
            }
            (Fault::OutOfRange, _) => format!("is out of range for {a} {ty}"),
            (Fault::Inexact, _) => {
                "has more digits than a float holds; to round it, give the column --type float".to_owned()
            }
            (Fault::UnknownUnit, _) => {
                "is not an epoch time from 1980 to 2262, in s, ms, us or ns; give --time-format, and --date for a time of day".to_owned()
            }
            (Fault::OtherUnit, _) => {
                let unit = format::UNITS.iter().find(|(_, unit)| Some(unit) == self.times.epoch_unit.get());
                format!("is not an epoch time in {}, as others in the file are", unit.map_or("", |(name, _)| name))
            }
            (Fault::NotInFormat, _) => {
                let format = self.times.format.map(ToString::to_string).unwrap_or_default();
                let counted = self.times.date.and(self.times.format.and_then(TimeFormat::unit));
                format!("is not in the time format {format}{}", if counted.is_some() { ", counted from midnight" } else { "" })
            }
            (Fault::NoDate, _) => "is a time of day; give its date with --date, or a column of dates with --time DATE,TIME".to_owned(),
            (Fault::UnknownDecimalMark, _) => {
                "may have a decimal or a thousands mark; give --decimal point or comma".to_owned()
            }
            (Fault::UnknownDateOrder, _) => {
                "may have its day or its month first; give --date-order dmy or mdy".to_owned()
            }
            (Fault::RepeatedTime, _) => {
                format!("came twice in {zone}, as the clocks went back; give times with an offset")
            }
            (Fault::SkippedTime, _) => format!("never came in {zone}, as the clocks went forward"),
        };
        Misfit { row, why: format!("{} {why}", quoted(value)) }
    }

    /// Whether the type would have been the same, had this cell been among those that it was guessed from.
    fn is_borne_out_by(&self, cell: &[u8]) -> bool {
        let holds = |ty: Type| ty == self.ty || (ty != Type::Boolean && ty.widen(self.ty) == Some(self.ty));
        let is_guess = self.is_sampled && self.basis == Basis::Inferred;
        !is_guess || Evidence::of([cell]).tally(self.spelling).guess().is_none_or(holds)
    }
}

fn is_null(cell: &[u8]) -> bool {
    cell.is_empty() || NULL_WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

fn plain_boolean(cell: &[u8]) -> Option<i64> {
    [&b"false"[..], b"true"].iter().position(|word| cell.eq_ignore_ascii_case(word)).map(|value| value as i64)
}

fn boolean(cell: &[u8]) -> Result<i64, Fault> {
    const WORDS: [&str; 10] = ["false", "true", "0", "1", "f", "t", "n", "y", "no", "yes"];
    let place = WORDS.iter().position(|word| cell.eq_ignore_ascii_case(word.as_bytes()));
    place.map(|place| place as i64 % 2).ok_or(Fault::Unreadable)
}

/// Reads cells, as they stand in a file, as a column.
pub(crate) fn read<'a>(
    cells: impl ExactSizeIterator<Item = &'a [u8]> + Clone,
    reading: &Reading,
) -> Result<Column, Misfit> {
    if reading.is_sampled
        && reading.basis == Basis::NoValues
        && let Some((row, cell)) = cells.clone().enumerate().find(|(_, cell)| !is_null(bare(cell)))
    {
        return Err(reading.misfit(row, cell, Fault::Unreadable));
    }
    let Spelling { decimal, date_order } = reading.spelling;
    let ints = match reading.ty {
        Type::Symbol | Type::String => return text::read(cells, reading),
        Type::Float => {
            let quick =
                |cell: &[u8]| if decimal == Some(DecimalMark::Point) { number::plain_float(cell) } else { None };
            let general = |cell: &[u8]| number::float(cell, decimal, reading.basis == Basis::Asked);
            return values(cells, reading, f64::NAN, quick, general).map(Column::floats);
        }
        Type::Long => values(cells, reading, NULL, number::plain_long, |cell| number::long(cell, decimal)),
        Type::Int => {
            let int = |cell: &[u8]| i32::try_from(number::long(cell, decimal)?).map_err(|_| Fault::OutOfRange);
            values(cells, reading, NULL, |_| None, |cell| int(cell).map(i64::from))
        }
        Type::Boolean => values(cells, reading, NULL, plain_boolean, boolean),
        Type::Date => match reading.times.format.filter(|_| reading.times.is_tick_time) {
            Some(format) => {
                let date = |cell: &[u8]| format.read(cell).ok_or(Fault::NotInFormat).and_then(time::whole_date);
                values(cells, reading, NULL, |cell| date(cell).ok(), date)
            }
            None => values(cells, reading, NULL, parse_date, |cell| time::date(cell, date_order)),
        },
        Type::Timestamp => {
            let clock = Clock::new(reading.times);
            let general = |cell: &[u8]| clock.timestamp(cell, date_order);
            if reading.basis != Basis::Inferred && clock.is_unusual() {
                values(cells, reading, NULL, |cell| general(cell).ok(), general)
            } else {
                values(cells, reading, NULL, |cell| clock.instant(Moment::parse(cell)?).ok(), general)
            }
        }
        _ => values(cells, reading, NULL, |cell| time::timespan(cell).ok(), time::timespan),
    };
    Ok(Column::ints(reading.ty, ints?))
}

fn values<'a, T: Copy>(
    cells: impl ExactSizeIterator<Item = &'a [u8]>,
    reading: &Reading,
    null: T,
    quick: impl Fn(&[u8]) -> Option<T>,
    general: impl Fn(&[u8]) -> Result<T, Fault>,
) -> Result<Vec<T>, Misfit> {
    let mut values = Vec::with_capacity(cells.len());
    for cell in cells {
        let value = match quick(cell) {
            Some(value) => value,
            None => {
                let cell = bare(cell);
                let value = match quick(cell) {
                    Some(value) => Ok(value),
                    None if is_null(cell) => Ok(null),
                    None if reading.is_borne_out_by(cell) => general(cell),
                    None => Err(Fault::Unreadable),
                };
                value.map_err(|fault| reading.misfit(values.len(), cell, fault))?
            }
        };
        values.push(value);
    }
    Ok(values)
}
