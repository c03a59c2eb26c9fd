//! Decodes pages that have passed their checksums, straight into a column's values.

use std::cell::RefCell;
use std::sync::Arc;

use arrow_array::LargeStringArray;
use arrow_buffer::ScalarBuffer;
use fearless_simd::{Level, dispatch};
use ticklake_core::{Column, Data, Dictionary, NULL, Text, Type};
use zstd::bulk::Decompressor;

use super::bits::{decode_deltas, decode_runs, decode_texts, unpack};
use super::chunk::is_narrow;
use super::{Encoding, Page};

/// A page and what it takes to decode it.
pub(super) struct Encoded<'a> {
    pub(super) page: &'a Page,
    pub(super) bytes: &'a [u8],
    pub(super) rows: usize,
    /// The entries of its row group's dictionary.
    pub(super) dictionary: Option<&'a Column>,
}

/// Consecutive pages as one column. `symbols` is the segment's dictionary of a symbol column.
pub(super) fn decode(ty: Type, pages: &[Encoded<'_>], null_free: bool, symbols: &Arc<Dictionary>) -> Option<Column> {
    let rows = pages.iter().map(|page| page.rows).sum();
    let column = match ty {
        Type::String => {
            let columns = pages.iter().map(strings).collect::<Option<Vec<_>>>()?;
            Column::concat(ty, &columns.iter().collect::<Vec<_>>())
        }
        Type::Symbol => {
            let mut codes = Vec::with_capacity(rows);
            for page in pages {
                page.append(&mut codes, 0, null_free, |bytes, count, out| match page.dictionary {
                    Some(entries) => look_up(bytes, count, entries.as_text().codes(), out),
                    None => Some(()),
                })?;
            }
            Column::text(ty, Text::new(codes, symbols.clone()))
        }
        _ => {
            let (mut words, null) =
                (Vec::with_capacity(rows), if ty == Type::Float { f64::NAN.to_bits() as i64 } else { NULL });
            for page in pages {
                page.append(&mut words, null, null_free, |bytes, count, out| match page.page.encoding()? {
                    Encoding::Plain => plain(ty, bytes, count, out),
                    Encoding::Deltas => dispatch!(Level::new(), _ => decode_deltas(bytes, count, out)),
                    Encoding::Indices => match page.dictionary?.data() {
                        Data::Floats(entries) => look_up(bytes, count, bytemuck::cast_slice(entries), out),
                        _ => look_up(bytes, count, page.dictionary?.as_ints(), out),
                    },
                })?;
            }
            numbers(ty, words)
        }
    };
    Some(column.null_free(null_free))
}

/// A dictionary's page as a column of its entries.
pub(super) fn decode_dictionary(ty: Type, page: &Page, bytes: &[u8], symbols: &Arc<Dictionary>) -> Option<Column> {
    inflated(page, bytes, |bytes| {
        if ty == Type::Symbol {
            let codes = texts(bytes)?.codes_in(symbols);
            let is_known = codes.iter().all(|&code| (code as usize) < symbols.len());
            return is_known.then(|| Column::text(ty, Text::new(codes, symbols.clone())));
        }
        let mut words = Vec::new();
        plain(ty, bytes, bytes.len() / if is_narrow(ty) { 4 } else { 8 }, &mut words)?;
        Some(numbers(ty, words))
    })
}

pub(super) fn texts(bytes: &[u8]) -> Option<Arc<Dictionary>> {
    let mut texts = Vec::new();
    decode_texts(bytes, &mut texts)?;
    Some(Dictionary::new(LargeStringArray::from_iter_values(texts)))
}

/// Lends the bytes that zstd has compressed.
pub(super) fn decompressed<T>(bytes: &[u8], read: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
    /// A thread does not keep the room that an outsize page took.
    const MOST_KEPT: usize = 1 << 20;
    thread_local!(static STATE: RefCell<(Decompressor<'static>, Vec<u8>)> = RefCell::default());
    STATE.with_borrow_mut(|(decompressor, buffer)| {
        buffer.clear();
        buffer.shrink_to(MOST_KEPT);
        buffer.try_reserve(zstd::zstd_safe::get_frame_content_size(bytes).ok()??.try_into().ok()?).ok()?;
        decompressor.decompress_to_buffer(bytes, buffer).ok()?;
        read(buffer)
    })
}

fn inflated<T>(page: &Page, values: &[u8], read: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
    if page.inflated == 0 { read(values) } else { decompressed(values, read) }
}

fn numbers(ty: Type, words: Vec<i64>) -> Column {
    let words = ScalarBuffer::from(words);
    if ty == Type::Float { Column::floats(words.into_inner()) } else { Column::ints(ty, words) }
}

fn plain(ty: Type, bytes: &[u8], count: usize, out: &mut Vec<i64>) -> Option<()> {
    match ty {
        Type::Boolean => unpack(bytes, 1, count, out, |bit| bit as i64)?,
        ty if is_narrow(ty) => out.extend(bytes.as_chunks().0.iter().map(|word| i64::from(i32::from_le_bytes(*word)))),
        _ => out.extend(bytes.as_chunks().0.iter().map(|word| i64::from_le_bytes(*word))),
    }
    Some(())
}

fn look_up<T: Copy>(bytes: &[u8], count: usize, entries: &[T], out: &mut Vec<T>) -> Option<()> {
    let ((&width, indices), last) = (bytes.split_first()?, entries.len().checked_sub(1)?);
    let entry = move |index: u64| entries[(index as usize).min(last)];
    dispatch!(Level::new(), _ => decode_runs(indices, width.into(), count, out, entry))
}

fn strings(page: &Encoded<'_>) -> Option<Column> {
    let (levels, values) = page.bytes.split_at_checked(page.page.levels.into())?;
    inflated(page.page, values, |bytes| {
        let mut texts = Vec::with_capacity(page.rows);
        decode_texts(bytes, &mut texts)?;
        spread(&mut texts, 0, &decode_levels(levels, page.rows)?, "")?;
        Some(Column::text(Type::String, Text::plain(texts)))
    })
}

impl Encoded<'_> {
    /// Appends the page's rows. `values` appends so many values, which are those that are not null.
    fn append<T: Copy>(
        &self,
        out: &mut Vec<T>,
        null: T,
        null_free: bool,
        values: impl FnOnce(&[u8], usize, &mut Vec<T>) -> Option<()>,
    ) -> Option<()> {
        let ((levels, bytes), start) = (self.bytes.split_at_checked(self.page.levels.into())?, out.len());
        let levels = if null_free { Vec::new() } else { decode_levels(levels, self.rows)? };
        let count = self.rows - levels.iter().filter(|is_present| !**is_present).count();
        inflated(self.page, bytes, |bytes| values(bytes, count, out))?;
        if count < self.rows {
            spread(out, start, &levels, null)?;
        }
        (out.len() == start + self.rows).then_some(())
    }
}

fn decode_levels(bytes: &[u8], rows: usize) -> Option<Vec<bool>> {
    let mut levels = Vec::with_capacity(rows);
    decode_runs(bytes, 1, rows, &mut levels, |level| level == 1).map(|()| levels)
}

/// Moves the values from `start` on apart, to the rows that are not null.
fn spread<T: Copy>(values: &mut Vec<T>, start: usize, levels: &[bool], null: T) -> Option<()> {
    let mut next = values.len() - start;
    values.resize(start + levels.len(), null);
    let values = &mut values[start..];
    for (row, &is_present) in levels.iter().enumerate().rev() {
        next = next.checked_sub(is_present.into())?;
        let value = *values.get(next)?;
        values[row] = if is_present { value } else { null };
    }
    Some(())
}
