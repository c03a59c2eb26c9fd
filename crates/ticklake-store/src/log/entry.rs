//! What a frame's payload holds: entries, end to end. Each part of one is padded to a multiple of 8 bytes.
//!
//! ```text
//! heading  the date (i64), the rows (u64), the length of the table's name (u32) and of the body (u32)
//! name     UTF-8
//! body     with no rows, an idempotency key's hash (u128); otherwise each of the table's columns in turn:
//!          8 bytes a row or, for text, a count of entries (u64), their offsets (i64), their UTF-8, and codes (u32)
//! ```

use arrow_array::LargeStringArray;
use arrow_buffer::{ArrowNativeType, Buffer, OffsetBuffer, ScalarBuffer};
use bytemuck::{Pod, Zeroable, pod_read_unaligned};
use ticklake_core::{Batch, Column, Data, Dictionary, Schema, Text, Type};

use super::keys::Key;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Heading {
    date: i64,
    rows: u64,
    name_bytes: u32,
    body_bytes: u32,
}

pub(super) enum Entry {
    Key(Key),
    Rows(Piece),
}

/// Some ticks of one date, as the log holds them.
#[derive(Clone)]
pub(super) struct Piece {
    pub(super) date: i64,
    pub(super) rows: usize,
    pub(super) body: Buffer,
}

/// A payload that is being written.
#[derive(Default)]
pub(super) struct Payload(pub(super) Vec<u8>);

impl Payload {
    pub(super) fn key(&mut self, table: &str, key: Key) {
        self.entry(table, 0, 0, |payload| payload.array(&[key]));
    }

    pub(super) fn rows(&mut self, table: &str, date: i64, batch: &Batch) {
        self.0.reserve(batch.bytes());
        self.entry(table, date, batch.rows(), |payload| batch.columns().iter().for_each(|each| payload.column(each)));
    }

    fn entry(&mut self, table: &str, date: i64, rows: usize, write_body: impl FnOnce(&mut Self)) {
        let start = self.0.len();
        self.array(&[Heading::zeroed()]);
        self.array(table.as_bytes());
        let body = self.0.len();
        write_body(self);
        let (name_bytes, body_bytes) = (table.len() as u32, (self.0.len() - body) as u32);
        let heading = Heading { date, rows: rows as u64, name_bytes, body_bytes };
        self.0[start..][..size_of::<Heading>()].copy_from_slice(bytemuck::bytes_of(&heading));
    }

    fn column(&mut self, column: &Column) {
        match column.data() {
            Data::Ints(values) => self.array(values),
            Data::Floats(values) => self.array(values),
            // A slice of a long column has all of its dictionary.
            Data::Text(text) if text.dictionary().len() > column.len() => self.text(&text.compacted()),
            Data::Text(text) => self.text(text),
        }
    }

    fn text(&mut self, text: &Text) {
        let entries = LargeStringArray::from_iter_values(text.dictionary().iter());
        self.array(&[text.dictionary().len() as u64]);
        self.array(entries.value_offsets());
        self.array(entries.value_data());
        self.array(text.codes());
    }

    fn array<T: Pod>(&mut self, values: &[T]) {
        self.0.extend_from_slice(bytemuck::cast_slice(values));
        self.0.resize(self.0.len().next_multiple_of(8), 0);
    }
}

/// A payload's entries, each with its table's name, unless it is malformed. No rows are decoded.
pub(super) fn entries(payload: Buffer) -> Option<Vec<(String, Entry)>> {
    let (mut reader, mut entries) = (Reader(payload), Vec::new());
    while !reader.0.is_empty() {
        let Heading { date, rows, name_bytes, body_bytes } = pod_read_unaligned(&reader.bytes(size_of::<Heading>())?);
        let table = str::from_utf8(&reader.bytes(name_bytes as usize)?).ok()?.to_owned();
        let body = reader.bytes(body_bytes as usize)?;
        entries.push(match rows {
            0 => (table, Entry::Key(bytemuck::try_pod_read_unaligned(&body).ok()?)),
            rows if rows <= u64::from(body_bytes) => (table, Entry::Rows(Piece { date, rows: rows as usize, body })),
            _ => return None,
        });
    }
    Some(entries)
}

impl Piece {
    /// The rows, without copying, unless they do not have these columns.
    pub(super) fn decode(&self, schema: &Schema) -> Option<Batch> {
        let mut reader = Reader(self.body.clone());
        let columns = schema.iter().map(|field| reader.column(field.ty, self.rows)).collect::<Option<_>>()?;
        reader.0.is_empty().then(|| Batch::new(schema.clone(), columns, self.rows))
    }
}

/// What is left to read.
struct Reader(Buffer);

impl Reader {
    fn bytes(&mut self, length: usize) -> Option<Buffer> {
        let padded = length.checked_next_multiple_of(8).filter(|padded| *padded <= self.0.len())?;
        let bytes = self.0.slice_with_length(0, length);
        self.0.advance(padded);
        Some(bytes)
    }

    fn array<T: ArrowNativeType>(&mut self, items: usize) -> Option<ScalarBuffer<T>> {
        self.bytes(items.checked_mul(size_of::<T>())?).map(Into::into)
    }

    fn column(&mut self, ty: Type, rows: usize) -> Option<Column> {
        Some(match ty {
            Type::Float => Column::floats(self.array(rows)?),
            Type::Symbol | Type::String => Column::text(ty, self.text(rows)?),
            _ => Column::ints(ty, self.array(rows)?),
        })
    }

    fn text(&mut self, rows: usize) -> Option<Text> {
        let count = usize::try_from(self.array::<u64>(1)?[0]).ok()?;
        let offsets = self.array::<i64>(count.checked_add(1)?).filter(|at| at[0] == 0 && at.is_sorted())?;
        let utf8 = self.bytes(offsets[count] as usize)?;
        let entries = LargeStringArray::try_new(OffsetBuffer::new(offsets), utf8, None).ok()?;
        let codes =
            self.array::<u32>(rows).filter(|codes| codes.iter().max().is_some_and(|&c| (c as usize) < count))?;
        Some(Text::new(codes, Dictionary::new(entries)))
    }
}
