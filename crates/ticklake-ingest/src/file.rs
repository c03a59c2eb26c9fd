//! A user's file: its bytes, its fingerprint, and whether it has changed under us.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use flate2::read::MultiGzDecoder;
use tempfile::{NamedTempFile, TempPath};
use ticklake_core::{Context, Error, Result};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::archive::Member;

/// The stretch of a file that one thread hashes. It is part of the fingerprints that databases hold, so it never changes.
const HASHED_BYTES: u64 = 16 << 20;

/// How many times its own size a file may unpack to on disk, and what any file may.
const MOST_UNPACKED: (u64, u64) = (1000, 128 << 20);

pub(crate) type Bytes = Box<dyn Read + Send>;

/// A file that is opened anew for each use, so that thousands can be ingested at once.
#[derive(Debug, Clone)]
pub(crate) struct InputFile {
    path: PathBuf,
    /// The size on disk.
    pub(crate) bytes: u64,
    /// The size and the time of writing of what is at `path`.
    version: (u64, Option<SystemTime>),
    /// The part that is meant, if `path` is a zip archive.
    member: Option<Member>,
    compression: Option<Compression>,
    _removed_on_drop: Option<Arc<TempPath>>,
}

#[derive(Debug, Clone, Copy)]
enum Compression {
    Gzip,
    /// With the logarithm of the largest window that is let through.
    Zstd(u32),
}

/// Tells how far into its file a reader is, even through a decompressor.
pub(crate) struct Position {
    /// A clone of the reader's handle, which shares its offset.
    file: File,
    start: u64,
}

impl Position {
    pub(crate) fn get(&mut self) -> io::Result<u64> {
        Ok(self.file.stream_position()?.saturating_sub(self.start))
    }
}

/// A refusal of a file that a decoder or the system could not read.
pub(crate) fn unreadable(cause: impl Display) -> Error {
    Error::invalid(format!("cannot be read, and may be cut short or damaged: {cause}"))
}

pub(crate) fn inaccessible(cause: impl Display) -> Error {
    Error::invalid(cause.to_string())
}

/// Up to `length` bytes.
pub(crate) fn read_up_to(reader: impl Read, length: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(1 << 20));
    reader.take(length as u64).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

fn version(path: &Path) -> Result<(u64, Option<SystemTime>)> {
    path.metadata().map(|metadata| (metadata.len(), metadata.modified().ok())).map_err(inaccessible)
}

impl InputFile {
    pub(crate) fn new(path: PathBuf) -> Result<Self> {
        let version = version(&path)?;
        Ok(Self { path, bytes: version.0, version, member: None, compression: None, _removed_on_drop: None })
    }

    /// A temporary copy of bytes that can be read only once, or only from their start.
    pub(crate) fn spool(mut bytes: impl Read, context: &Context) -> Result<Self> {
        let unwritten = |error| Error::io(&std::env::temp_dir(), error);
        let mut copy = NamedTempFile::with_prefix("ticklake-").map_err(unwritten)?;
        loop {
            context.check()?;
            match &read_up_to(&mut bytes, 1 << 20)?[..] {
                [] => break,
                some => io::Write::write_all(&mut copy, some).map_err(unwritten)?,
            }
        }
        let path = copy.into_temp_path();
        let file = Self::new(path.to_path_buf())?;
        Ok(Self { _removed_on_drop: Some(Arc::new(path)), ..file })
    }

    pub(crate) fn member(&self, member: Member) -> Self {
        Self { bytes: member.stored_bytes, member: Some(member), ..self.clone() }
    }

    /// The same file, read through gzip or zstd if it starts as they do.
    pub(crate) fn decompressed(&self, context: &Context) -> Result<Self> {
        // `zstd --long=31` needs 2 GB, and zstd itself allows 128 MB unasked.
        let window = (context.limits().memory / 2).max(1).ilog2().clamp(27, 31);
        let compression = match self.start(4)?[..] {
            [0x1f, 0x8b, ..] => Some(Compression::Gzip),
            // A parallel compressor starts with a frame that is to be skipped.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Some(Compression::Zstd(window)),
            _ => None,
        };
        Ok(Self { compression, ..self.clone() })
    }

    /// The contents in a file of their own, for a format that is not read from start to end.
    pub(crate) fn seekable(&self, context: &Context) -> Result<Self> {
        if self.member.is_none() && self.compression.is_none() {
            return Ok(self.clone());
        }
        let most = self.bytes.saturating_mul(MOST_UNPACKED.0).max(MOST_UNPACKED.1);
        let copy = Self::spool(self.open()?.0.take(most + 1), context)?;
        let why = format!("it unpacks to over {} times its size; if that is right, unpack it first", MOST_UNPACKED.0);
        (copy.bytes <= most).then_some(copy).ok_or_else(|| Error::invalid(why))
    }

    /// The contents, unpacked.
    pub(crate) fn open(&self) -> Result<(Bytes, Position)> {
        let file = self.open_at(0)?;
        let position = Position { file: file.try_clone().map_err(unreadable)?, start: self.offset() };
        let bytes = match &self.member {
            Some(member) => member.unpack(file),
            None => Box::new(file),
        };
        let bytes: Bytes = match self.compression {
            Some(Compression::Gzip) => Box::new(MultiGzDecoder::new(bytes)),
            Some(Compression::Zstd(window)) => {
                let mut decoder = zstd::Decoder::new(bytes).map_err(unreadable)?;
                decoder.window_log_max(window).map_err(unreadable)?;
                Box::new(decoder)
            }
            None => bytes,
        };
        Ok((bytes, position))
    }

    /// Up to `length` bytes of the contents, unpacked.
    pub(crate) fn start(&self, length: usize) -> Result<Vec<u8>> {
        read_up_to(self.open()?.0, length)
    }

    fn offset(&self) -> u64 {
        self.member.as_ref().map_or(0, |member| member.offset)
    }

    /// The bytes as they are on disk, from `offset`.
    pub(crate) fn open_at(&self, offset: u64) -> Result<File> {
        let mut file = File::open(&self.path).map_err(inaccessible)?;
        file.seek(SeekFrom::Start(self.offset().saturating_add(offset))).map_err(unreadable)?;
        Ok(file)
    }

    /// The last `length` bytes on disk, or all if they are fewer.
    pub(crate) fn end(&self, length: usize) -> Result<Vec<u8>> {
        read_up_to(self.open_at(self.bytes.saturating_sub(length as u64))?, length)
    }

    /// A hash of all the bytes on disk.
    pub(crate) fn fingerprint(&self, context: &Context) -> Result<u128> {
        let hashes = context.map((0..self.bytes).step_by(HASHED_BYTES as usize).collect(), |offset| {
            let mut stretch = self.open_at(offset)?.take(HASHED_BYTES.min(self.bytes - offset));
            let (mut hasher, mut buffer) = (Xxh3::new(), vec![0; self.bytes.min(128 << 10) as usize]);
            loop {
                match stretch.read(&mut buffer) {
                    Ok(0) => return Ok(hasher.digest128().to_le_bytes()),
                    Ok(read) => hasher.update(&buffer[..read]),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(unreadable(error)),
                }
            }
        })?;
        Ok(xxh3_128(hashes.as_flattened()))
    }

    /// Refuses a file that is still being written: its rows would not be those of its fingerprint.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        match version(&self.path)? == self.version {
            true => Ok(()),
            false => Err(Error::invalid("the file changed while it was being read")),
        }
    }
}
