//! A cold segment's file: ordinary Parquet, with an index in a gap that other readers never look at.
//!
//! ```text
//! "PAR1"
//! row groups  for each column, a dictionary page if it has one, and data pages of 8,192 rows
//! extremes    for each column, the least and the greatest value of each block
//! index       zstd: JSON, and the arrays that it points to: ids, runs, symbols, and each page's place and CRC-32
//! trailer     where the index lies, and CRC-32s of it and of the whole file
//! footer      Parquet's own metadata, its length, "PAR1"
//! ```
//!
//! With the index a query goes straight to the pages that it needs, and parses neither the footer nor a page's header.

mod bits;
mod chunk;
mod column;
mod footer;
mod page;
mod read;
mod source;
#[cfg(test)]
mod tests;
mod window;
mod write;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
pub(super) use read::ColdFile;
use serde::{Deserialize, Serialize};
pub(super) use source::read_whole;
use ticklake_core::Field;
pub(super) use write::encode;

/// A search or a short read decodes a whole page, and each page costs zstd a few microseconds. See `bench/cold.py`.
const PAGE_ROWS: usize = 8192;
/// The pages of a row group share a dictionary, and other readers skip by its statistics.
const GROUP_PAGES: usize = 16;
const GROUP_ROWS: usize = GROUP_PAGES * PAGE_ROWS;
const ZSTD_LEVEL: i32 = 3;
const MAGIC: [u8; 8] = *b"TICKCOLD";

/// Some bytes of the file, and their checksum.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
struct Extent {
    start: u64,
    length: u32,
    checksum: u32,
}

impl Extent {
    fn of(start: usize, bytes: &[u8]) -> Self {
        Self { start: start as u64, length: bytes.len() as u32, checksum: crc32fast::hash(bytes) }
    }

    fn range(&self) -> Range<u64> {
        self.start..self.start.saturating_add(self.length.into())
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Trailer {
    index: Extent,
    /// Of all that comes before the trailer, and then all that comes after it.
    checksum: u32,
    version: u32,
    magic: [u8; 8],
}

/// The index starts with this, as a line of JSON. Its ranges are of the bytes that follow.
#[derive(Serialize, Deserialize)]
struct Index {
    rows: usize,
    /// The name of the time column. A reference table has none, and one run of no id.
    time: Option<String>,
    /// Sorted texts.
    ids: Range<usize>,
    /// `u32`: the length of each id's run.
    runs: Range<usize>,
    /// All but the id.
    columns: Vec<StoredColumn>,
}

#[derive(Serialize, Deserialize)]
struct StoredColumn {
    field: Field,
    null_free: bool,
    /// [`Page`]s: those with data, and then each row group's dictionary, which is empty if it has none.
    pages: Range<usize>,
    /// Sorted texts: all the values of a symbol column.
    symbols: Range<usize>,
    /// zstd: pairs of `i64`.
    extremes: Option<Extent>,
}

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Page {
    /// Its definition levels and then its values, without its header.
    extent: Extent,
    /// In the time column, its first row's time.
    first: i64,
    /// The size of its values once decompressed, or 0 if they are not compressed.
    inflated: u32,
    /// The size of its levels.
    levels: u16,
    /// An [`Encoding`].
    encoding: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Plain,
    Deltas,
    Indices,
}

impl Page {
    fn encoding(&self) -> Option<Encoding> {
        [Encoding::Plain, Encoding::Deltas, Encoding::Indices].get(usize::from(self.encoding)).copied()
    }
}

/// The pages that hold some rows.
fn pages_of(rows: &Range<usize>) -> Range<usize> {
    rows.start / PAGE_ROWS..rows.end.div_ceil(PAGE_ROWS)
}
