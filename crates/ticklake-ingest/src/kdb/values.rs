//! kdb+'s vectors as Arrow arrays. Null is the least integer of a type, NaN, a space or the empty symbol.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_array::{ArrayRef, DictionaryArray, Int32Array, StringArray};
use foldhash::HashMap;
use ticklake_core::time::Zone;
use ticklake_core::{Error, Result};
use ticklake_q::ipc::{Kind, Vector};

use super::Symbols;
use crate::cell::quoted;
use crate::file::unreadable;

pub(super) enum Values {
    Plain(Kind),
    /// Places in a list of symbols.
    Symbols(Symbols),
}

impl Values {
    pub(super) fn of_type(ty: u8) -> Option<Self> {
        Kind::numbered(ty).filter(|kind| *kind != Kind::Symbol).map(Self::Plain)
    }

    /// The bytes of one value.
    pub(super) fn width(&self) -> usize {
        if let Self::Plain(kind) = self { kind.width() } else { size_of::<i64>() }
    }

    /// A time beyond what a column holds, such as an infinity, becomes the greatest, which is then refused with its row.
    pub(super) fn decode(&self, bytes: &[u8]) -> Result<ArrayRef> {
        match self {
            Self::Plain(kind) => {
                let array = Vector::new(*kind, bytes).column()?.to_arrow(&Zone::UTC)?;
                // kdb+'s timestamps have no zone, so the options choose one.
                let times = array.as_primitive_opt::<TimestampNanosecondType>().cloned();
                Ok(times.map_or(array, |times| Arc::new(times.with_timezone_opt(None::<&str>))))
            }
            Self::Symbols(domain) => {
                dictionary(bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes), |index| symbol(domain, index))
            }
        }
    }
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
