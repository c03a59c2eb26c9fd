//! kdb+'s vectors as Arrow arrays. Null is the least integer of a type, NaN, a space or the empty symbol.

use std::sync::Arc;

use arrow_array::types::{Date32Type, DurationNanosecondType, Int32Type, Int64Type, TimestampNanosecondType};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, DictionaryArray, Float32Array, Float64Array, Int32Array,
    PrimitiveArray, StringArray, UInt8Array,
};
use foldhash::HashMap;
use ticklake_core::time::{DAY, MILLISECOND, MINUTE, SECOND, days_from_months};
use ticklake_core::{Error, Result, Type};

use super::Symbols;
use crate::cell::quoted;
use crate::file::unreadable;

pub(super) enum Values {
    Boolean,
    Guid,
    Byte,
    Short,
    Int,
    Long,
    Real,
    Float,
    Char,
    Timestamp,
    Month,
    Date,
    /// Days since 2000, as a float.
    Datetime,
    Timespan,
    /// Minutes, seconds or milliseconds: so many nanoseconds each.
    Clock(i64),
    Symbols(Symbols),
}

impl Values {
    pub(super) fn of_type(ty: u8) -> Option<Self> {
        Some(match ty {
            1 => Self::Boolean,
            2 => Self::Guid,
            4 => Self::Byte,
            5 => Self::Short,
            6 => Self::Int,
            7 => Self::Long,
            8 => Self::Real,
            9 => Self::Float,
            10 => Self::Char,
            12 => Self::Timestamp,
            13 => Self::Month,
            14 => Self::Date,
            15 => Self::Datetime,
            16 => Self::Timespan,
            17 => Self::Clock(MINUTE),
            18 => Self::Clock(SECOND),
            19 => Self::Clock(MILLISECOND),
            _ => return None,
        })
    }

    /// The bytes of one value.
    pub(super) fn width(&self) -> usize {
        match self {
            Self::Boolean | Self::Byte | Self::Char => 1,
            Self::Short => 2,
            Self::Int | Self::Real | Self::Month | Self::Date | Self::Clock(_) => 4,
            Self::Guid => 16,
            _ => 8,
        }
    }

    /// A time beyond what a column holds, such as an infinity, becomes the greatest, which is then refused with its row.
    pub(super) fn decode(&self, bytes: &[u8]) -> Result<ArrayRef> {
        let ints = || each(bytes, i32::from_le_bytes).map(|value| (value != i32::MIN).then_some(value));
        let longs = || each(bytes, i64::from_le_bytes).map(|value| (value != i64::MIN).then_some(value));
        let since_2000 = |time: i64| time.saturating_add(Type::Timestamp.q_epoch());
        Ok(match self {
            Self::Boolean => Arc::new(BooleanArray::from_iter(bytes.iter().map(|byte| Some(*byte != 0)))),
            Self::Guid => Arc::new(StringArray::from_iter(each(bytes, u128::from_be_bytes).map(guid))),
            Self::Byte => Arc::new(UInt8Array::from(bytes.to_vec())),
            Self::Short => {
                let shorts = each(bytes, i16::from_le_bytes).map(|value| (value != i16::MIN).then_some(value));
                array::<Int32Type, _>(shorts, i32::from)
            }
            Self::Int => array::<Int32Type, _>(ints(), |value| value),
            Self::Long => array::<Int64Type, _>(longs(), |value| value),
            Self::Real => Arc::new(Float32Array::from_iter_values(each(bytes, f32::from_le_bytes))),
            Self::Float => Arc::new(Float64Array::from_iter_values(each(bytes, f64::from_le_bytes))),
            Self::Char => {
                let letter = |byte| Ok(if matches!(byte, b' ' | 0) { String::new() } else { char::from(byte).into() });
                dictionary(bytes.iter().copied(), letter)?
            }
            Self::Timestamp => array::<TimestampNanosecondType, _>(longs(), since_2000),
            Self::Month => array::<Date32Type, _>(ints(), |months| {
                days_from_months(i64::from(months) + Type::Month.q_epoch()).try_into().unwrap_or(i32::MAX)
            }),
            Self::Date => array::<Date32Type, _>(ints(), |days| days.saturating_add(Type::Date.q_epoch() as i32)),
            Self::Datetime => {
                let days = each(bytes, f64::from_le_bytes).map(|days| (!days.is_nan()).then_some(days));
                let milliseconds = |days: f64| (days * (DAY / MILLISECOND) as f64).round() as i64;
                array::<TimestampNanosecondType, _>(days, |days| {
                    milliseconds(days).checked_mul(MILLISECOND).map_or(i64::MAX, since_2000)
                })
            }
            Self::Timespan => array::<DurationNanosecondType, _>(longs(), |span| span),
            Self::Clock(unit) => array::<DurationNanosecondType, _>(ints(), |count| unit.saturating_mul(count.into())),
            Self::Symbols(domain) => dictionary(each(bytes, i64::from_le_bytes), |index| symbol(domain, index))?,
        })
    }
}

fn each<const N: usize, T>(bytes: &[u8], read: impl Fn([u8; N]) -> T) -> impl Iterator<Item = T> {
    bytes.as_chunks().0.iter().map(move |value| read(*value))
}

fn array<A: ArrowPrimitiveType, T>(
    values: impl Iterator<Item = Option<T>>,
    convert: impl Fn(T) -> A::Native,
) -> ArrayRef {
    Arc::new(values.map(|value| value.map(&convert)).collect::<PrimitiveArray<A>>())
}

/// Text with an entry for each key that is used: a domain may have millions more.
fn dictionary<K: Copy + Eq + std::hash::Hash>(
    keys: impl Iterator<Item = K>,
    text: impl Fn(K) -> Result<String>,
) -> Result<ArrayRef> {
    let (mut seen, mut used) = (HashMap::default(), Vec::new());
    let codes = Int32Array::from_iter_values(keys.map(|key| {
        *seen.entry(key).or_insert_with(|| {
            used.push(key);
            used.len() as i32 - 1
        })
    }));
    let entries = used.into_iter().map(text).collect::<Result<Vec<_>>>()?;
    Ok(Arc::new(DictionaryArray::new(codes, Arc::new(StringArray::from(entries)))))
}

fn symbol(domain: &Symbols, index: i64) -> Result<String> {
    match usize::try_from(index).ok().and_then(|index| domain.get(index)) {
        Some(name) => {
            String::from_utf8(name.clone()).map_err(|_| Error::invalid(format!("{} is not UTF-8", quoted(name))))
        }
        None if index == i64::MIN => Ok(String::new()),
        None => Err(unreadable(format!("it points to symbol {index}, and the database has {}", domain.len()))),
    }
}

fn guid(value: u128) -> Option<String> {
    let hex = format!("{value:032x}");
    (value != 0).then(|| [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
}
