//! Replies. They are little-endian and not compressed, which every client reads.

use std::ops::Range;

use arrow_buffer::Buffer;
use serde_json::Value as Json;
use ticklake_core::{Error, Result, Type};

use super::encode::{push_count, push_string};
use super::{DICTIONARY, ERROR, Header, Kind, LIST, Mode, TABLE, Table, UNARY};

pub(super) const LONGEST_MESSAGE: usize = i32::MAX as usize;

/// A shorter piece of a column is copied, so that a small reply is one buffer.
const SHORTEST_SHARED: usize = 16 << 10;

pub(super) fn too_long() -> Error {
    Error::invalid("the result is over the 2 GB that a q message holds; ask for less, or stream it over HTTP")
}

/// Writes a message's one object, depth first: a list or a dictionary is begun, and its parts are written after it.
pub struct Writer {
    /// The pieces that are done. The first has room for the header.
    first: Vec<u8>,
    others: Vec<Buffer>,
    /// The bytes after those.
    out: Vec<u8>,
}

impl Default for Writer {
    fn default() -> Self {
        Self { first: Vec::new(), others: Vec::new(), out: vec![0; Header::BYTES] }
    }
}

impl Writer {
    /// The message, in pieces that are to be sent end to end.
    ///
    /// # Errors
    /// If it is longer than the protocol allows.
    pub fn finish(mut self, mode: Mode) -> Result<Vec<Buffer>> {
        self.cut();
        let length = self.first.len() + self.others.iter().map(Buffer::len).sum::<usize>();
        let length = i32::try_from(length).map_err(|_| too_long())?;
        self.first[..Header::BYTES].copy_from_slice([[1, mode as u8, 0, 0], length.to_le_bytes()].as_flattened());
        self.others.insert(0, Buffer::from_vec(self.first));
        Ok(self.others)
    }

    fn cut(&mut self) {
        match std::mem::take(&mut self.out) {
            out if self.first.is_empty() => self.first = out,
            out if out.is_empty() => {}
            out => self.others.push(Buffer::from_vec(out)),
        }
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.extend_from_slice(bytes);
        self
    }

    /// Text that ends at a NUL, and so can hold none.
    fn terminated(&mut self, text: &str) -> &mut Self {
        self.out.extend(text.bytes().map(|byte| if byte == 0 { b' ' } else { byte }));
        self.bytes(&[0])
    }

    /// `::`.
    pub fn null(&mut self) -> &mut Self {
        self.bytes(&[UNARY, 0])
    }

    /// A q error, which the client raises.
    pub fn error(&mut self, message: &str) -> &mut Self {
        self.bytes(&[ERROR]).terminated(message)
    }

    /// An atom, from its little-endian bytes.
    pub fn atom(&mut self, kind: Kind, bytes: &[u8]) -> &mut Self {
        self.bytes(&[(kind as u8).wrapping_neg()]).bytes(bytes)
    }

    /// A vector, from its little-endian bytes.
    pub fn vector(&mut self, kind: Kind, bytes: &[u8]) -> &mut Self {
        push_count(&mut self.out, kind as u8, bytes.len() / kind.width());
        self.bytes(bytes)
    }

    /// A timestamp of this era.
    pub fn timestamp(&mut self, time: i64) -> &mut Self {
        self.atom(Kind::Timestamp, &time.saturating_sub(Type::Timestamp.q_epoch()).to_le_bytes())
    }

    /// A symbol.
    pub fn symbol(&mut self, text: &str) -> &mut Self {
        self.atom(Kind::Symbol, &[]).terminated(text)
    }

    /// A vector of symbols.
    pub fn symbols<'a>(&mut self, texts: impl IntoIterator<Item = &'a str>) -> &mut Self {
        let texts: Vec<&str> = texts.into_iter().collect();
        push_count(&mut self.out, Kind::Symbol as u8, texts.len());
        texts.into_iter().fold(self, Self::terminated)
    }

    /// A string.
    pub fn string(&mut self, text: &str) -> &mut Self {
        push_string(&mut self.out, text);
        self
    }

    /// Begins a list of `count` objects.
    pub fn list(&mut self, count: usize) -> &mut Self {
        push_count(&mut self.out, LIST, count);
        self
    }

    /// Begins a dictionary that has an object for each key.
    pub fn dictionary<'a>(&mut self, keys: impl IntoIterator<Item = &'a str>) -> &mut Self {
        let keys: Vec<&str> = keys.into_iter().collect();
        let count = keys.len();
        self.bytes(&[DICTIONARY]).symbols(keys).list(count)
    }

    /// Begins a table that has a vector or a list for each name.
    pub fn flip<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> &mut Self {
        self.bytes(&[TABLE, 0]).dictionary(names)
    }

    /// JSON, with strings for its text.
    pub fn json(&mut self, json: &Json) -> &mut Self {
        match json {
            Json::Null => self.null(),
            Json::Bool(value) => self.atom(Kind::Boolean, &[(*value).into()]),
            Json::Number(number) => match number.as_i64() {
                Some(long) => self.atom(Kind::Long, &long.to_le_bytes()),
                None => self.atom(Kind::Float, &number.as_f64().unwrap_or(f64::NAN).to_le_bytes()),
            },
            Json::String(text) => self.string(text),
            Json::Array(items) => items.iter().fold(self.list(items.len()), Self::json),
            Json::Object(entries) => {
                entries.values().fold(self.dictionary(entries.keys().map(|key| &**key)), Self::json)
            }
        }
    }

    /// A table, which is keyed if it has both keys and other columns.
    pub fn table(&mut self, table: &Table) -> &mut Self {
        match (table.keys, table.schema.len()) {
            (keys @ 1.., all) if keys < all => {
                self.bytes(&[DICTIONARY]).columns(table, 0..keys).columns(table, keys..all)
            }
            (_, all) => self.columns(table, 0..all),
        }
    }

    fn columns(&mut self, table: &Table, places: Range<usize>) -> &mut Self {
        let rows = table.rows();
        self.flip(table.schema[places.clone()].iter().map(|field| &*field.name));
        for place in places {
            push_count(&mut self.out, Kind::number_of(table.schema[place].ty), rows);
            for piece in table.batches.iter().map(|batch| &batch.columns[place]) {
                if piece.len() < SHORTEST_SHARED {
                    self.bytes(piece);
                } else {
                    self.cut();
                    self.others.push(piece.clone());
                }
            }
        }
        self
    }
}
