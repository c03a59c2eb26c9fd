//! A cold file's bytes, mapped or fetched. Nothing is handed on before it has passed its checksum.

use std::ops::Range;
use std::path::PathBuf;

use arrow_buffer::Buffer;
use ticklake_core::{Error, Result};

use super::{Extent, MAGIC, Trailer};
use crate::FORMAT_VERSION;
use crate::cold::place::{Opened, Place};

/// The end of a file that is asked for first. It usually holds the footer and the index.
const TAIL_BYTES: u64 = 64 << 10;

pub(super) struct Source {
    pub(super) path: PathBuf,
    opened: Opened,
}

impl Source {
    /// Opens a file that should have `length` bytes, and gives its index, still compressed.
    pub(super) fn open(place: &Place, length: u64) -> Result<(Self, Buffer)> {
        let source = Self { path: place.path(), opened: place.open(length)? };
        let start = length.saturating_sub(TAIL_BYTES);
        let tail = source.opened.read(std::slice::from_ref(&(start..length)))?.swap_remove(0);
        let read = |range: Range<u64>| match range.start.checked_sub(start) {
            _ if range.end > length => Err(source.damaged("its index is out of place")),
            Some(offset) => Ok(tail.slice_with_length(offset as usize, (range.end - range.start) as usize)),
            None => Ok(source.opened.read(&[range])?.swap_remove(0)),
        };
        let place = trailer_range(&tail, length).ok_or_else(|| source.damaged("it does not end as Parquet does"))?;
        let index = trailer(&read(place)?).ok_or_else(|| source.damaged("its index is missing"))?.index;
        let index = source.checked(read(index.range())?, &index)?;
        Ok((source, index))
    }

    pub(super) fn is_remote(&self) -> bool {
        matches!(self.opened, Opened::Remote(..))
    }

    pub(super) fn read(&self, extents: &[Extent]) -> Result<Vec<Buffer>> {
        let buffers = self.opened.read(&extents.iter().map(Extent::range).collect::<Vec<_>>())?;
        buffers.into_iter().zip(extents).map(|(bytes, extent)| self.checked(bytes, extent)).collect()
    }

    fn checked(&self, bytes: Buffer, extent: &Extent) -> Result<Buffer> {
        match crc32fast::hash(&bytes) == extent.checksum {
            true => Ok(bytes),
            false => Err(self.damaged(&format!("the bytes from {} fail their checksum", extent.start))),
        }
    }

    pub(super) fn damaged(&self, why: &str) -> Error {
        Error::damaged(&self.path, why)
    }
}

/// All of a file that should have `length` bytes, checked.
pub(in crate::cold) fn read_whole(place: &Place, length: u64) -> Result<Buffer> {
    let file = place.open(length)?.read(std::slice::from_ref(&(0..length)))?.swap_remove(0);
    let is_sound = trailer_range(&file, length).is_some_and(|Range { start, end }| {
        let (start, end) = (start as usize, end as usize);
        trailer(&file[start..end]).is_some_and(|found| found.checksum == checksum_around(&file[..start], &file[end..]))
            && index_is_sound(&file, start)
    });
    is_sound.then_some(file).ok_or_else(|| Error::damaged(&place.path(), "it fails its checksum"))
}

/// The file's checksum leaves out the trailer, whose account of the index must therefore be checked by itself.
fn index_is_sound(file: &[u8], trailer_start: usize) -> bool {
    let index: Extent = bytemuck::pod_read_unaligned(&file[trailer_start..][..size_of::<Extent>()]);
    let bytes = file.get(index.range().start as usize..index.range().end as usize);
    bytes.is_some_and(|bytes| crc32fast::hash(bytes) == index.checksum)
}

pub(super) fn checksum_around(before: &[u8], after: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(before);
    hasher.update(after);
    hasher.finalize()
}

/// Where the trailer lies in a file that ends with `tail`.
fn trailer_range(tail: &[u8], length: u64) -> Option<Range<u64>> {
    let footer = u32::from_le_bytes(*tail.strip_suffix(b"PAR1")?.last_chunk()?);
    let end = length.checked_sub(u64::from(footer) + 8)?;
    Some(end.checked_sub(size_of::<Trailer>() as u64)?..end)
}

fn trailer(bytes: &[u8]) -> Option<Trailer> {
    let trailer: Trailer = bytemuck::try_pod_read_unaligned(bytes).ok()?;
    ((trailer.magic, trailer.version) == (MAGIC, FORMAT_VERSION)).then_some(trailer)
}
