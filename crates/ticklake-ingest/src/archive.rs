//! Zip archives, whose members are read where they lie.

use std::fs::File;
use std::io::{self, BufReader, Read};

use deflate64::Deflate64Decoder;
use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use ticklake_core::{Error, Result};
use zip::{CompressionMethod, ZipArchive};

use crate::file::{Bytes, InputFile, unreadable};

/// A file in an archive. The `zip` crate's own reader borrows its archive, and so cannot be handed between threads.
#[derive(Debug, Clone)]
pub(crate) struct Member {
    pub(crate) offset: u64,
    pub(crate) stored_bytes: u64,
    method: CompressionMethod,
    checksum: u32,
}

pub(crate) fn is_zip(start: &[u8]) -> bool {
    matches!(start, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..])
}

/// The files whose paths are `wanted`, with those paths, in the archive's order.
pub(crate) fn members(file: &InputFile, wanted: impl Fn(&str) -> bool) -> Result<Vec<(String, InputFile)>> {
    const METHODS: [CompressionMethod; 3] =
        [CompressionMethod::STORE, CompressionMethod::DEFLATE, CompressionMethod::DEFLATE64];
    let mut archive = ZipArchive::new(BufReader::new(file.open_at(0)?)).map_err(unreadable)?;
    if archive.index_for_name("[Content_Types].xml").is_some() {
        return Err(Error::invalid("this is an Excel workbook; save its sheet as CSV"));
    }
    // The archive's reader shows only the last of them.
    if archive.has_duplicate_names() {
        return Err(Error::invalid("several files in it have one name; unpack it first, and rename them"));
    }
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(unreadable)?;
        let (name, method) = (entry.name().map_err(unreadable)?.into_owned(), entry.compression());
        if entry.is_dir() || !wanted(&name) {
            continue;
        }
        if entry.encrypted() || !METHODS.contains(&method) {
            let how = if entry.encrypted() { "encrypted" } else { "compressed, but not with Deflate" };
            return Err(Error::invalid(format!("{name:?} is {how}; unpack it first")));
        }
        let offset = entry.data_start().ok_or_else(|| unreadable("a member has no data"))?;
        let member = Member { offset, stored_bytes: entry.compressed_size(), method, checksum: entry.crc32() };
        members.push((name, file.member(member)));
    }
    Ok(members)
}

impl Member {
    /// The contents, from a file that stands at their offset.
    pub(crate) fn unpack(&self, file: File) -> Bytes {
        let stored = file.take(self.stored_bytes);
        let bytes: Bytes = match self.method {
            method if method == CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored)),
            // Windows uses this for files over 2 GB.
            method if method == CompressionMethod::DEFLATE64 => Box::new(Deflate64Decoder::new(stored)),
            _ => Box::new(stored),
        };
        Box::new(Checked { bytes: CrcReader::new(bytes), checksum: self.checksum })
    }
}

/// Fails at its end if what it gave does not have the checksum.
struct Checked {
    bytes: CrcReader<Bytes>,
    checksum: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.bytes.read(buffer)? {
            0 if !buffer.is_empty() && self.bytes.crc().sum() != self.checksum => {
                Err(io::Error::other("it fails the archive's checksum"))
            }
            read => Ok(read),
        }
    }
}
