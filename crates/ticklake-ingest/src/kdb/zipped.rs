//! kdb+'s compressed files: `kxzipped`, the blocks end to end, and a trailer.
//!
//! The trailer has eight bytes of version and settings; the plain length, the stored length and the plain length of a
//! block; each block's stored length and algorithm, as 32-bit numbers; and the number of blocks. Only gzip is read, as only
//! its blocks have checksums that would show a misreading.

use std::io::{self, Cursor, Read};

use flate2::bufread::ZlibDecoder;
use ticklake_core::Result;

use crate::file::{Bytes, InputFile, read_up_to, unreadable};

const MAGIC: &[u8] = b"kxzipped";
const ENCRYPTED: &[u8] = b"kxzippEd";
const ALGORITHMS: [&str; 6] = ["none", "q IPC", "gzip", "snappy", "lz4hc", "zstd"];
const PLAIN: u32 = 0;
const GZIP: u32 = 2;
const LARGEST_BLOCK: u64 = 1 << 24;

/// A file's plain bytes and their number, or else how it is compressed.
pub(super) fn open(file: &InputFile) -> Result<Result<(Bytes, u64), String>> {
    match &file.start(MAGIC.len())?[..] {
        MAGIC => {}
        ENCRYPTED => return Ok(Err("encrypted by kdb+".to_owned())),
        _ => return Ok(Ok((file.open()?.0, file.bytes))),
    }
    let words = |count: u64| -> Result<Vec<u64>> {
        let bytes = count.checked_mul(8).filter(|bytes| *bytes < file.bytes).map(|bytes| file.end(bytes as usize));
        let bytes = bytes.transpose()?.ok_or_else(|| unreadable("its trailer is longer than it is"))?;
        Ok(bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect())
    };
    let trailer = words(words(1)?[0].saturating_add(5))?;
    let &[_, length, _, block_length, ref blocks @ .., _] = &trailer[..] else {
        unreachable!("it has five words or more")
    };
    let blocks: Vec<(u32, u32)> = blocks.iter().map(|block| (*block as u32, (block >> 32) as u32)).collect();
    let stored = MAGIC.len() as u64 + blocks.iter().map(|(bytes, _)| u64::from(*bytes)).sum::<u64>();
    let is_sound = (1..=LARGEST_BLOCK).contains(&block_length) && length.div_ceil(block_length) == blocks.len() as u64;
    if !is_sound || stored + 8 * trailer.len() as u64 != file.bytes {
        return Err(unreadable("it is compressed by kdb+, and its trailer does not add up"));
    }
    if let Some((_, algorithm)) = blocks.iter().find(|(_, algorithm)| ![PLAIN, GZIP].contains(algorithm)) {
        let name = ALGORITHMS.get(*algorithm as usize).unwrap_or(&"unknown");
        return Ok(Err(format!("compressed by kdb+'s algorithm {algorithm} ({name}), and only 2 (gzip) is read")));
    }
    let stored = Box::new(file.open_at(MAGIC.len() as u64)?);
    let blocks = Blocks { stored, blocks: blocks.into_iter(), left: length, block_length, plain: Cursor::default() };
    Ok(Ok((Box::new(blocks), length)))
}

struct Blocks {
    stored: Bytes,
    blocks: std::vec::IntoIter<(u32, u32)>,
    /// The plain bytes of the blocks that are still to come.
    left: u64,
    block_length: u64,
    plain: Cursor<Vec<u8>>,
}

impl Read for Blocks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.plain.position() == self.plain.get_ref().len() as u64
            && let Some((bytes, algorithm)) = self.blocks.next()
        {
            let length = self.left.min(self.block_length);
            let mut block = read_up_to(&mut self.stored, bytes as usize).map_err(io::Error::other)?;
            if algorithm == GZIP {
                // Asking for a byte more reaches the checksum.
                ZlibDecoder::new(&std::mem::take(&mut block)[..]).take(length + 1).read_to_end(&mut block)?;
            }
            if block.len() as u64 != length {
                return Err(io::Error::other("a compressed block does not have its length"));
            }
            (self.plain, self.left) = (Cursor::new(block), self.left - length);
        }
        self.plain.read(buffer)
    }
}
