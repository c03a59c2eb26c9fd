//! What a column's cells look like. These are counts, so evidence from any pieces in any order adds up to the same.

use std::ops::{Add, AddAssign};

use ticklake_core::Type;
use ticklake_core::time::{Moment, checked, parse_date};

use super::number::{EXACT_UP_TO, Numeral, plain_long};
use super::{Spelling, bare, is_null, plain_boolean, time};
use crate::{DateOrder, DecimalMark};

/// What one cell looks like.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Boolean,
    Whole,
    /// A whole number that a float may not hold.
    Huge,
    /// Digits with a zero in front, or too many for a long: `0700` is not 700.
    Code,
    /// A number with a decimal mark.
    Fraction,
    /// A number with an exponent and no decimal mark.
    Exponent,
    /// `inf`, which is a number among numbers and a word when alone.
    Infinity,
    Date,
    Timestamp,
    Timespan,
    Text,
}

/// How many cells there are of each kind, nulls aside.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Tally([u64; Kind::Text as usize + 1]);

impl Tally {
    fn count(&self, kinds: &[Kind]) -> u64 {
        kinds.iter().map(|kind| self.0[*kind as usize]).sum()
    }

    fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    fn is_all(&self, kinds: &[Kind]) -> bool {
        self.count(kinds) == self.total()
    }

    fn numbers(&self) -> u64 {
        self.count(&[Kind::Whole, Kind::Huge, Kind::Code, Kind::Fraction, Kind::Exponent, Kind::Infinity])
    }

    /// Whether most cells are numbers and some have a fraction. Other cells are then mistakes, where among whole
    /// numbers they may be codes.
    fn is_decimal(&self) -> bool {
        self.count(&[Kind::Fraction]) > 0 && self.numbers() * 2 >= self.total()
    }

    pub(crate) fn is_all_digits(&self) -> bool {
        self.is_all(&[Kind::Whole, Kind::Huge, Kind::Code])
    }

    /// Whether a float might change one of the whole numbers.
    pub(crate) fn has_huge(&self) -> bool {
        self.count(&[Kind::Huge]) > 0
    }

    /// The type that the cells suggest, if there are any.
    pub(crate) fn guess(&self) -> Option<Type> {
        use Kind::*;
        let families: [(&[Kind], Type); 7] = [
            (&[Boolean], Type::Boolean),
            (&[Whole, Huge], Type::Long),
            (&[Infinity], Type::Symbol),
            (&[Whole, Huge, Exponent, Infinity], Type::Float),
            (&[Date], Type::Date),
            (&[Date, Timestamp], Type::Timestamp),
            (&[Timespan], Type::Timespan),
        ];
        let family = families.iter().find(|(kinds, _)| self.is_all(kinds)).map(|(_, ty)| *ty);
        (self.total() > 0).then(|| family.unwrap_or(if self.is_decimal() { Type::Float } else { Type::Symbol }))
    }
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|kind| self.0[kind] + other.0[kind]))
    }
}

/// A column's cells under each spelling.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Evidence {
    /// By decimal mark.
    tallies: [Tally; 2],
    /// By order of day and month, the dates that can only be read in it.
    only_in: [u64; 2],
}

impl Evidence {
    pub(crate) fn of<'a>(cells: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut evidence = Self::default();
        for cell in cells.into_iter().map(bare) {
            if let Some(kinds) = evidence.kinds(cell) {
                evidence.tallies.iter_mut().zip(kinds).for_each(|(tally, kind)| tally.0[kind as usize] += 1);
            }
        }
        evidence
    }

    /// A cell's kind under each decimal mark, unless it is null.
    fn kinds(&mut self, cell: &[u8]) -> Option<[Kind; 2]> {
        if let Some(value) = plain_long(cell) {
            return Some([whole_kind(value); 2]);
        }
        if let Some(Moment { wall, .. }) = Moment::parse(cell) {
            let kind = if checked(wall).is_some() { Kind::Timestamp } else { Kind::Text };
            return Some([if parse_date(cell).is_some() { Kind::Date } else { kind }; 2]);
        }
        if is_null(cell) {
            return None;
        }
        Some(match [DecimalMark::Point, DecimalMark::Comma].map(|mark| number_kind(cell, mark)) {
            [None, None] => [self.other_kind(cell); 2],
            kinds => kinds.map(|kind| kind.unwrap_or(Kind::Text)),
        })
    }

    fn other_kind(&mut self, cell: &[u8]) -> Kind {
        if plain_boolean(cell).is_some() {
            return Kind::Boolean;
        }
        if time::timespan(cell).is_ok() {
            // `1D` alone is a tenor or a code more often than kdb+'s day.
            return if cell.contains(&b':') { Kind::Timespan } else { Kind::Text };
        }
        match [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| time::spelt(cell, order)) {
            [None, None] => return Kind::Text,
            [Some(_), None] => self.only_in[DateOrder::DayFirst as usize] += 1,
            [None, Some(_)] => self.only_in[DateOrder::MonthFirst as usize] += 1,
            [Some(_), Some(_)] => {}
        }
        if cell.contains(&b':') { Kind::Timestamp } else { Kind::Date }
    }

    /// The cells under a file's spelling. If its decimal mark is open, the one that leaves fewer cells as text counts,
    /// and then the one that makes fractions: the wider type.
    pub(crate) fn tally(&self, spelling: Spelling) -> Tally {
        let [point, comma] = self.tallies;
        let rank = |tally: &Tally| (tally.numbers(), tally.count(&[Kind::Fraction]));
        spelling
            .decimal
            .map_or(if rank(&comma) > rank(&point) { comma } else { point }, |mark| self.tallies[mark as usize])
    }

    /// Whether this is a column of numbers, some of which only this mark can read.
    pub(crate) fn needs(&self, mark: DecimalMark) -> bool {
        let (with, without) = (self.tallies[mark as usize], self.tallies[1 - mark as usize]);
        with.numbers() * 2 >= with.total() && with.numbers() > without.numbers()
    }

    pub(crate) fn has_decimal_points(&self) -> bool {
        self.tallies[DecimalMark::Point as usize].is_decimal()
    }

    pub(crate) fn only_in(&self, order: DateOrder) -> u64 {
        self.only_in[order as usize]
    }
}

impl AddAssign for Evidence {
    fn add_assign(&mut self, other: Self) {
        self.tallies = [0, 1].map(|mark| self.tallies[mark] + other.tallies[mark]);
        self.only_in = [0, 1].map(|order| self.only_in[order] + other.only_in[order]);
    }
}

fn whole_kind(value: i64) -> Kind {
    if value.unsigned_abs() > EXACT_UP_TO as u64 { Kind::Huge } else { Kind::Whole }
}

fn number_kind(cell: &[u8], mark: DecimalMark) -> Option<Kind> {
    let numeral = Numeral::read(cell, mark)?;
    Some(match cell {
        _ if numeral.has_fraction() => Kind::Fraction,
        _ if !cell.iter().any(u8::is_ascii_digit) => Kind::Infinity,
        [b'0', b'0'..=b'9', ..] => Kind::Code,
        _ if !numeral.is_whole() => Kind::Exponent,
        _ => numeral.whole_part().map_or(Kind::Code, whole_kind),
    })
}
