//! q's simple types, and their vectors as columns.
//!
//! In q, null is the least integer of a type, NaN, a space or the empty symbol, and the greatest integer is infinity.

use std::borrow::Cow;
use std::sync::LazyLock;

use ticklake_core::time::{DAY, MILLISECOND, days_from_months};
use ticklake_core::{Column, Error, NULL, Result, Text, TextBuilder, Type, Value};

/// A q type that has vectors. Its number is q's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are q's")]
pub enum Kind {
    Boolean = 1,
    Guid,
    Byte = 4,
    Short,
    Int,
    Long,
    Real,
    Float,
    Char,
    Symbol,
    Timestamp,
    Month,
    Date,
    Datetime,
    Timespan,
    Minute,
    Second,
    Time,
}

impl Kind {
    /// The type with q's number.
    pub fn numbered(number: u8) -> Option<Self> {
        use Kind::*;
        #[rustfmt::skip]
        const ALL: [Kind; 18] = [
            Boolean, Guid, Byte, Short, Int, Long, Real, Float, Char, Symbol,
            Timestamp, Month, Date, Datetime, Timespan, Minute, Second, Time,
        ];
        ALL.into_iter().find(|kind| *kind as u8 == number)
    }

    /// The bytes of one value. A symbol has at least its NUL.
    pub fn width(self) -> usize {
        use Kind::*;
        match self {
            Boolean | Byte | Char | Symbol => 1,
            Short => 2,
            Int | Real | Month | Date | Minute | Second | Time => 4,
            Long | Float | Timestamp | Datetime | Timespan => 8,
            Guid => 16,
        }
    }

    /// The type that holds its values.
    pub fn ty(self) -> Type {
        match self {
            Self::Boolean => Type::Boolean,
            Self::Byte | Self::Short | Self::Int => Type::Int,
            Self::Long => Type::Long,
            Self::Real | Self::Float => Type::Float,
            Self::Char | Self::Symbol => Type::Symbol,
            Self::Guid => Type::String,
            Self::Timestamp | Self::Datetime => Type::Timestamp,
            Self::Month => Type::Month,
            Self::Date => Type::Date,
            Self::Timespan => Type::Timespan,
            Self::Minute => Type::Minute,
            Self::Second => Type::Second,
            Self::Time => Type::Time,
        }
    }
}

/// Values of one type, as they lie in a message or a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Vector<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) len: u32,
    pub(super) kind: Kind,
    pub(super) is_big_endian: bool,
}

impl<'a> Vector<'a> {
    /// Fewer than 2^32 little-endian values of any type but symbol.
    pub fn new(kind: Kind, bytes: &'a [u8]) -> Self {
        Self { bytes, len: (bytes.len() / kind.width()) as u32, kind, is_big_endian: false }
    }

    /// The values, as the type in which a table stores them.
    ///
    /// # Errors
    /// If a symbol is not UTF-8.
    pub fn column(self) -> Result<Column> {
        let mut values = Values::new(self.kind.ty().stored());
        values.extend(self).map(|()| values.finish())
    }

    /// Each value, as a vector of one.
    pub(super) fn atoms(self) -> impl Iterator<Item = Self> {
        let mut rest = self.bytes;
        (0..self.len).map(move |_| {
            let end = match self.kind {
                Kind::Symbol => memchr::memchr(0, rest).map_or(rest.len(), |nul| nul + 1),
                kind => kind.width(),
            };
            let bytes;
            (bytes, rest) = rest.split_at(end);
            Self { bytes, len: 1, ..self }
        })
    }

    /// The first value, under its own type. Any infinite point in time is the timestamp `0Wp` or `-0Wp`.
    pub(super) fn first(self) -> Result<Value> {
        let ty = self.kind.ty();
        if self.kind == Kind::Char {
            return Ok(self.utf8()?.into());
        } else if !ty.is_temporal() {
            return Ok(self.column()?.value(0));
        }
        let mut counts = Vec::new();
        self.counts(&mut counts);
        Ok(match counts[0] {
            NULL => Value::null(ty),
            count if ty.is_point() && self.kind.width() == 4 && count.abs() == i64::from(i32::MAX) => {
                Value::Int(Type::Timestamp, i64::MAX * count.signum())
            }
            count => Value::Int(ty, since_1970(ty, count)),
        })
    }

    /// All the bytes, as text.
    pub(super) fn utf8(self) -> Result<&'a str> {
        str::from_utf8(self.bytes).map_err(|error| {
            let from = self.bytes[..error.valid_up_to()].iter().rposition(|byte| *byte == 0).map_or(0, |nul| nul + 1);
            let text = self.bytes[from..].split(|byte| *byte == 0).next().unwrap_or_default();
            Error::invalid(format!("\"{:.40}\" is not UTF-8", String::from_utf8_lossy(text)))
        })
    }

    /// Each value's bytes, least significant first.
    fn words<const N: usize>(self) -> impl Iterator<Item = [u8; N]> {
        self.bytes.as_chunks().0.iter().copied().map(move |mut word: [u8; N]| {
            if self.is_big_endian {
                word.reverse();
            }
            word
        })
    }

    /// Appends whole numbers, and times in their own unit and from q's epoch. A datetime counts nanoseconds.
    fn counts(self, out: &mut Vec<i64>) {
        let or_null = |count: i64, null: i64| if count == null { NULL } else { count };
        let nanoseconds = |days: f64| match (days * (DAY / MILLISECOND) as f64).round() {
            milliseconds if milliseconds.is_nan() => NULL,
            milliseconds => scaled(milliseconds as i64, MILLISECOND),
        };
        match (self.kind, self.kind.width()) {
            (Kind::Boolean, _) => out.extend(self.bytes.iter().map(|byte| i64::from(*byte != 0))),
            (Kind::Datetime, _) => out.extend(self.words().map(f64::from_le_bytes).map(nanoseconds)),
            (_, 1) => out.extend(self.bytes.iter().copied().map(i64::from)),
            (_, 2) => out.extend(self.words().map(|word| or_null(i16::from_le_bytes(word).into(), i16::MIN.into()))),
            (_, 4) => out.extend(self.words().map(|word| or_null(i32::from_le_bytes(word).into(), i32::MIN.into()))),
            _ => out.extend(self.words().map(i64::from_le_bytes)),
        }
    }
}

fn scaled(count: i64, unit: i64) -> i64 {
    count.saturating_mul(unit).max(-i64::MAX)
}

/// A time that is too late to hold becomes infinity, which no table takes.
fn since_1970(ty: Type, count: i64) -> i64 {
    if count == -i64::MAX { count } else { count.saturating_add(ty.q_epoch()) }
}

/// A column that grows by vectors.
pub(super) enum Values<'a> {
    Ints(Type, Vec<i64>),
    Floats(Vec<f64>),
    Symbols(TextBuilder<'a>),
    Strings(Vec<Cow<'a, str>>),
}

impl<'a> Values<'a> {
    pub(super) fn new(ty: Type) -> Self {
        match ty {
            Type::Float => Self::Floats(Vec::new()),
            Type::Symbol => Self::Symbols(TextBuilder::default()),
            Type::String => Self::Strings(Vec::new()),
            _ => Self::Ints(ty, Vec::new()),
        }
    }

    /// Adds values whose stored type is the column's, or a narrower number or text.
    pub(super) fn extend(&mut self, vector: Vector<'a>) -> Result<()> {
        static LETTERS: LazyLock<[String; 256]> =
            LazyLock::new(|| std::array::from_fn(|byte| char::from(byte as u8).to_string().replace([' ', '\0'], "")));
        match (&mut *self, vector.kind) {
            (Self::Ints(_, out), _) => extend_ints(out, vector),
            (Self::Floats(out), Kind::Float) => out.extend(vector.words().map(f64::from_le_bytes)),
            (Self::Floats(out), Kind::Real) => out.extend(vector.words().map(f32::from_le_bytes).map(f64::from)),
            (Self::Floats(out), _) => {
                for &whole in vector.column()?.as_ints() {
                    if whole != NULL && whole as f64 as i128 != whole.into() {
                        return Err(Error::invalid(format!("{whole} is among floats, and no float is equal to it")));
                    }
                    out.push(if whole == NULL { f64::NAN } else { whole as f64 });
                }
            }
            (Self::Strings(out), Kind::Guid) => out.extend(vector.bytes.as_chunks().0.iter().map(guid)),
            (_, Kind::Char) => vector.bytes.iter().for_each(|byte| self.push(&LETTERS[usize::from(*byte)])),
            _ => vector.utf8()?.split_terminator('\0').for_each(|symbol| self.push(symbol)),
        }
        Ok(())
    }

    /// Adds text to a text column, and null to any other.
    #[inline]
    pub(super) fn push(&mut self, text: &'a str) {
        match self {
            Self::Ints(_, out) => out.push(NULL),
            Self::Floats(out) => out.push(f64::NAN),
            Self::Symbols(out) => out.push(text),
            Self::Strings(out) => out.push(text.into()),
        }
    }

    pub(super) fn finish(self) -> Column {
        match self {
            Self::Ints(ty, values) => Column::ints(ty, values),
            Self::Floats(values) => Column::floats(values),
            Self::Symbols(values) => Column::text(Type::Symbol, values.finish()),
            Self::Strings(values) => Column::text(Type::String, Text::plain(values)),
        }
    }
}

fn extend_ints(out: &mut Vec<i64>, vector: Vector<'_>) {
    let (start, ty) = (out.len(), vector.kind.ty());
    vector.counts(out);
    let counts = out[start..].iter_mut().filter(|count| **count != NULL);
    let date = |days: i64| days.clamp(-i64::from(i32::MAX), i32::MAX.into());
    match (ty, ty.nanoseconds()) {
        (Type::Timestamp, _) => counts.for_each(|count| *count = since_1970(ty, *count)),
        (Type::Date, _) => counts.for_each(|count| *count = date(since_1970(ty, *count))),
        (Type::Month, _) => counts.for_each(|count| *count = date(days_from_months(since_1970(ty, *count)))),
        (_, Some(unit @ 2..)) => counts.for_each(|count| *count = scaled(*count, unit)),
        _ => {}
    }
}

fn guid(bytes: &[u8; 16]) -> Cow<'_, str> {
    if *bytes == [0; 16] {
        return "".into();
    }
    let hex = format!("{:032x}", u128::from_be_bytes(*bytes));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into()
}
