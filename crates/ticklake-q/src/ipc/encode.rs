//! Columns as the values of q vectors.
//!
//! Longs, floats and timespans are laid out as in q, nulls included, so they are sent from where they lie.

use arrow_buffer::Buffer;
use ticklake_core::time::Zone;
use ticklake_core::{Batch, Ceiling, Column, Error, NULL, Result, Schema, Text, Type, simd};

use super::write::{LONGEST_MESSAGE, too_long};
use super::{Kind, LIST};

/// A table that is ready to be written. q sends it column by column, so all its rows must be there first.
pub struct Table {
    pub(super) schema: Schema,
    pub(super) keys: usize,
    pub(super) batches: Vec<Encoded>,
    bytes: usize,
}

impl Table {
    /// A table with no rows, whose first `keys` columns are its keys.
    pub fn new(schema: Schema, keys: usize) -> Self {
        Self { schema, keys, batches: Vec::new(), bytes: 0 }
    }

    /// Adds rows.
    ///
    /// # Errors
    /// If the table no longer fits in a message.
    pub fn push(&mut self, batch: Encoded) -> Result<()> {
        self.bytes += batch.columns.iter().map(Buffer::len).sum::<usize>();
        self.batches.push(batch);
        if self.bytes > LONGEST_MESSAGE { Err(too_long()) } else { Ok(()) }
    }

    /// The same rows, with another number of keys.
    #[must_use]
    pub fn keyed(self, keys: usize) -> Self {
        Self { keys, ..self }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.batches.iter().map(|batch| batch.rows).sum()
    }

    /// The bytes of their values.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

/// A batch's columns, as q's bytes.
pub struct Encoded {
    rows: usize,
    pub(super) columns: Vec<Buffer>,
}

impl Encoded {
    /// Encodes a batch. q's timestamps have no zone, so each column's are the wall clock of its entry in `zones`.
    ///
    /// # Errors
    /// If q cannot hold a value. A null boolean, which q lacks, is false.
    pub fn new(batch: &Batch, zones: &[Zone]) -> Result<Self> {
        let columns = batch.columns().iter().zip(batch.schema().names()).zip(zones).map(|((column, name), zone)| {
            encode(column, zone).map_err(|error| error.about(format_args!("column \"{name}\"")))
        });
        Ok(Self { rows: batch.rows(), columns: columns.collect::<Result<_>>()? })
    }
}

impl Kind {
    /// The number of the q type that a column is sent as. Strings are a list of char vectors.
    pub(super) fn number_of(ty: Type) -> u8 {
        (match ty.stored() {
            Type::String => return LIST,
            Type::Boolean => Self::Boolean,
            Type::Int => Self::Int,
            Type::Long => Self::Long,
            Type::Float => Self::Float,
            Type::Symbol => Self::Symbol,
            Type::Date => Self::Date,
            Type::Timestamp => Self::Timestamp,
            _ => Self::Timespan,
        }) as u8
    }
}

fn encode(column: &Column, zone: &Zone) -> Result<Buffer> {
    Ok(match column.ty() {
        Type::Float => column.as_floats().inner().clone(),
        Type::Long | Type::Timespan => column.as_ints().inner().clone(),
        Type::Boolean => Buffer::from_vec(simd::map(column.as_ints(), |value| u8::from(value == 1))),
        Type::Int | Type::Date => Buffer::from_vec(narrowed(column)?),
        Type::Timestamp => Buffer::from_vec(timestamps(column, zone)?),
        Type::Symbol => Buffer::from_vec(symbols(column.as_text())?),
        Type::String => Buffer::from_vec(strings(column.as_text())?),
        other => return Err(Error::internal(format!("a result has a column of type {other}"))),
    })
}

fn out_of_range(column: &Column, row: usize) -> Error {
    Error::invalid(format!("overflow: {} is out of the range of q's {}s", column.value(row), column.ty()))
}

fn narrowed(column: &Column) -> Result<Vec<i32>> {
    let epoch = column.ty().q_epoch();
    let narrow = |(row, &value): (usize, &i64)| match i32::try_from(value.saturating_sub(epoch)) {
        _ if value == NULL => Ok(i32::MIN),
        Ok(count) if count != i32::MIN => Ok(count),
        _ => Err(out_of_range(column, row)),
    };
    column.as_ints().iter().enumerate().map(narrow).collect()
}

fn timestamps(column: &Column, zone: &Zone) -> Result<Vec<i64>> {
    let times = column.as_ints();
    let is_special = |time: i64| time == NULL || time.abs() == i64::MAX;
    let shift = |time: i64| zone.wall(time) - i128::from(time) - i128::from(Type::Timestamp.q_epoch());
    let shifted =
        |time: i64, shift: i128| i64::try_from(i128::from(time) + shift).ok().filter(|time| !is_special(*time));
    if let Some((first, last)) = simd::extremes(times).filter(|(first, last)| !is_special(*first) && !is_special(*last))
        && zone.steady_around(first).contains(&last.into())
        && let Some(start) = shifted(first, shift(first))
    {
        return Ok(simd::map(times, move |time| time + (start - first)));
    }
    let (mut steady, mut by) = (0..0, 0);
    let each = |(row, &time): (usize, &i64)| {
        if is_special(time) {
            return Ok(time);
        } else if !steady.contains(&time.into()) {
            (steady, by) = (zone.steady_around(time), shift(time));
        }
        shifted(time, by).ok_or_else(|| out_of_range(column, row))
    };
    times.iter().enumerate().map(each).collect()
}

/// The bytes of each row's text and of `extra` more.
fn length(text: &Text, extra: usize) -> Result<usize> {
    let ends = text.dictionary().entries().value_offsets();
    let bytes = text.codes().iter().map(|&code| (ends[code as usize + 1] - ends[code as usize]) as usize + extra).sum();
    if bytes > LONGEST_MESSAGE { Err(too_long()) } else { Ceiling::check(bytes).map(|()| bytes) }
}

fn symbols(text: &Text) -> Result<Vec<u8>> {
    /// Copying so many bytes is one instruction, and copying a symbol's own number is a call.
    const WORD: usize = 16;
    let entries = text.dictionary().entries();
    let (ends, data) = (entries.value_offsets(), entries.value_data());
    let (mut out, mut at) = (vec![0; length(text, 1)? + WORD], 0);
    let mut padded = Vec::new();
    let data = if data.len() <= text.codes().len() * WORD {
        padded.extend([data, &[0; WORD]].into_iter().flatten());
        &padded
    } else {
        data
    };
    for &code in text.codes() {
        let (start, end) = (ends[code as usize] as usize, ends[code as usize + 1] as usize);
        match data[start..].first_chunk::<WORD>() {
            Some(word) if end - start <= WORD => out[at..at + WORD].copy_from_slice(word),
            _ => out[at..at + end - start].copy_from_slice(&data[start..end]),
        }
        at += end - start + 1;
        out[at - 1] = 0;
    }
    out.truncate(at);
    if memchr::memchr_iter(0, &out).count() != text.codes().len() {
        return Err(Error::invalid("a value holds NUL, which a q symbol cannot"));
    }
    Ok(out)
}

fn strings(text: &Text) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(length(text, 6)?);
    text.iter().for_each(|string| push_string(&mut out, string));
    Ok(out)
}

pub(super) fn push_string(out: &mut Vec<u8>, text: &str) {
    push_count(out, Kind::Char as u8, text.len());
    out.extend_from_slice(text.as_bytes());
}

/// Starts a vector or a list. A count that is too large to write makes a message that is too long to send.
pub(super) fn push_count(out: &mut Vec<u8>, number: u8, count: usize) {
    out.extend_from_slice(&[number, 0]);
    out.extend_from_slice(&(count as u32).to_le_bytes());
}
