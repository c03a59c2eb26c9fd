//! Text in the two `DELTA` encodings, which can decode to any multiple of its unpacked size.
//!
//! Such a page starts with the lengths of its texts, and the reader allocates as many as the page claims. In
//! `DELTA_BYTE_ARRAY`, before those comes how much of each text is copied from the one before.

use std::fs::File;
use std::io;
use std::sync::Arc;

use parquet::basic::Encoding;
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use ticklake_core::Result;

use super::thrift::{varint, zigzag};
use crate::arrow::decoded;
use crate::file::unreadable;

pub(super) const ENCODINGS: [u32; 2] = [Encoding::DELTA_LENGTH_BYTE_ARRAY as u32, Encoding::DELTA_BYTE_ARRAY as u32];

/// The bytes that a page's texts copy from one another.
#[derive(Default)]
pub(super) struct Copied {
    pub(super) all: usize,
    /// The most for one text.
    pub(super) longest: usize,
}

/// Unpacks the page that lies from `start` to `end`, header and all. Its declared sizes must be known to fit.
pub(super) fn measure(file: &File, column: &ColumnChunkMetaData, start: u64, end: u64) -> Result<Copied> {
    let alone = column.clone().into_builder().set_dictionary_page_offset(None);
    let alone = alone.set_data_page_offset(start as i64).set_total_compressed_size((end - start) as i64);
    let page =
        decoded(|| SerializedPageReader::new(Arc::new(file.try_clone()?), &alone.build()?, 0, None)?.get_next_page())?;
    page.map_or(Ok(Copied::default()), |page| copied(&page, column)).map_err(unreadable)
}

fn copied(page: &Page, column: &ColumnChunkMetaData) -> io::Result<Copied> {
    let (mut bytes, mut copied) = (after_levels(page, column)?, Copied::default());
    if bytes.is_empty() {
        return Ok(copied);
    }
    if page.encoding() == Encoding::DELTA_BYTE_ARRAY {
        Lengths::start(&mut bytes, page)?.for_each(&mut bytes, |length| {
            copied = Copied { all: copied.all.saturating_add(length), longest: copied.longest.max(length) }
        })?;
    }
    Lengths::start(&mut bytes, page).map(|_| copied)
}

fn after_levels<'a>(page: &'a Page, column: &ColumnChunkMetaData) -> io::Result<&'a [u8]> {
    let (mut bytes, about) = (&page.buffer()[..], column.column_descr());
    match *page {
        Page::DataPage { rep_level_encoding, def_level_encoding, .. } => {
            let levels = [(about.max_rep_level(), rep_level_encoding), (about.max_def_level(), def_level_encoding)];
            for (_, encoding) in levels.into_iter().filter(|(deepest, _)| *deepest > 0) {
                let (length, rest) =
                    bytes.split_first_chunk().filter(|_| encoding == Encoding::RLE).ok_or_else(malformed)?;
                bytes = rest.get(u32::from_le_bytes(*length) as usize..).ok_or_else(malformed)?;
            }
            Ok(bytes)
        }
        Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
            bytes.get(rep_levels_byte_len as usize + def_levels_byte_len as usize..).ok_or_else(malformed)
        }
        Page::DictionaryPage { .. } => Ok(&[]),
    }
}

/// The head of a list in `DELTA_BINARY_PACKED`. Blocks of differences follow it, each in miniblocks with their own bit width.
struct Lengths {
    miniblocks: usize,
    in_miniblock: usize,
    count: usize,
    first: u32,
}

impl Lengths {
    fn start(bytes: &mut &[u8], page: &Page) -> io::Result<Self> {
        let (in_block, miniblocks, count) = (varint(bytes)? as usize, varint(bytes)? as usize, varint(bytes)? as usize);
        if count > page.num_values() as usize {
            return Err(io::Error::other("a page has more texts than it declares"));
        }
        let in_miniblock = in_block.checked_div(miniblocks).ok_or_else(malformed)?;
        Ok(Self { miniblocks, in_miniblock, count, first: zigzag(bytes)? as u32 })
    }

    fn for_each(self, bytes: &mut &[u8], mut see: impl FnMut(usize)) -> io::Result<()> {
        let (mut length, mut left) = (self.first, self.count.saturating_sub(1));
        see(length as usize);
        while left > 0 {
            let least = zigzag(bytes)? as u32;
            for &width in bytes.split_off(..self.miniblocks).ok_or_else(malformed)? {
                // Miniblocks after the last length have a width, which may be anything, and no bytes.
                if left == 0 {
                    break;
                }
                let (width, count) = (usize::from(width), left.min(self.in_miniblock));
                let packed = bytes.split_off(..self.in_miniblock.saturating_mul(width) / 8);
                let packed =
                    packed.filter(|packed| width <= 32 && count * width <= packed.len() * 8).ok_or_else(malformed)?;
                for first_bit in (0..count).map(|place| place * width) {
                    let bits = (first_bit..first_bit + width).rev().map(|bit| packed[bit / 8] >> (bit % 8) & 1);
                    length =
                        length.wrapping_add(least).wrapping_add(bits.fold(0, |high, bit| high << 1 | u32::from(bit)));
                    see(length as usize);
                }
                left -= count;
            }
        }
        Ok(())
    }
}

fn malformed() -> io::Error {
    io::Error::other("a page of text is malformed")
}
