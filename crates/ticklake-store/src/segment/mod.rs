//! A segment's file.
//!
//! ```text
//! body      each column's arrays, little-endian, each starting on a multiple of 64 bytes
//! checksums a CRC-32 for each 64 KiB block of the body
//! footer    JSON: where each array lies
//! trailer   the body's length (u64), a CRC-32 of the checksums and footer, the format's version (u32), "TICKLAKE"
//! ```
//!
//! The 64-bit types and symbol codes are stored as the engine holds them, so a query reads the mapped file itself. The
//! id is not stored by row: the sorted ids and the bounds of their runs stand for it.

mod read;
mod write;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
pub(crate) use read::SegmentFile;
use serde::{Deserialize, Serialize};
use ticklake_core::Field;
pub(crate) use write::write_segment;

const _: () = assert!(cfg!(target_endian = "little"), "segments are mapped without converting their numbers");

const MAGIC: [u8; 8] = *b"TICKLAKE";
const ALIGNMENT: usize = 64;
const BLOCK_BYTES: usize = 64 << 10;

/// A range of the body's bytes.
type Extent = Range<usize>;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Trailer {
    body_bytes: u64,
    checksum: u32,
    version: u32,
    magic: [u8; 8],
}

#[derive(Serialize, Deserialize)]
struct Footer {
    /// Absent in a reference table.
    runs: Option<Runs>,
    columns: Vec<StoredColumn>,
}

#[derive(Serialize, Deserialize)]
struct Runs {
    /// The name of the time column.
    time: String,
    ids: Texts,
    /// `u32`: where each id's run starts, and then the number of rows.
    bounds: Extent,
}

#[derive(Serialize, Deserialize)]
struct StoredColumn {
    field: Field,
    null_free: bool,
    values: Values,
    /// Pairs of `i64`: the least and the greatest value in each block of rows. Text has none.
    extremes: Option<Extent>,
}

/// An integer's null is the least value of its width.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Values {
    I8(Extent),
    I32(Extent),
    I64(Extent),
    F64(Extent),
    /// `u32` codes into a sorted dictionary.
    Symbols(Extent, Texts),
    Strings(Texts),
}

#[derive(Serialize, Deserialize)]
struct Texts {
    /// `i64`: where each text starts in `utf8`, and then where the last one ends.
    offsets: Extent,
    utf8: Extent,
}
