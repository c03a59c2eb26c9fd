//! A user's file: its kind, its fingerprint, and whether it has changed under us.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::SystemTime;

use ticklake_core::{Context, Error, Result};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// The stretch of a file that one thread hashes. It is part of the fingerprints that databases hold, so it never changes.
const HASHED_BYTES: u64 = 16 << 20;

/// A file that is opened anew for each use, so that thousands can be ingested at once.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct InputFile {
    path: PathBuf,
    pub(crate) bytes: u64,
    modified: Option<SystemTime>,
}

/// A refusal of a file that a decoder or the system could not read.
pub(crate) fn unreadable(cause: impl Display) -> Error {
    Error::invalid(format!("cannot be read, and may be cut short or damaged: {cause}"))
}

fn inaccessible(cause: io::Error) -> Error {
    Error::invalid(cause.to_string())
}

impl InputFile {
    pub(crate) fn new(path: PathBuf) -> Result<Self> {
        let metadata = path.metadata().map_err(inaccessible)?;
        if !metadata.is_file() {
            let kind = if metadata.is_dir() { "a folder" } else { "a pipe or a device" };
            return Err(Error::invalid(format!("this is {kind}, and only files can be ingested")));
        }
        Ok(Self { path, bytes: metadata.len(), modified: metadata.modified().ok() })
    }

    pub(crate) fn open_at(&self, offset: u64) -> Result<File> {
        let mut file = File::open(&self.path).map_err(inaccessible)?;
        file.seek(SeekFrom::Start(offset)).map_err(unreadable)?;
        Ok(file)
    }

    /// Up to `length` bytes from `offset`.
    pub(crate) fn read_at(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length.min(self.bytes) as usize);
        self.open_at(offset)?.take(length).read_to_end(&mut bytes).map_err(unreadable)?;
        Ok(bytes)
    }

    /// A hash of all the bytes.
    pub(crate) fn fingerprint(&self, context: &Context) -> Result<u128> {
        let hashes = context.map((0..self.bytes).step_by(HASHED_BYTES as usize).collect(), |offset| {
            let mut stretch = self.open_at(offset)?.take(HASHED_BYTES);
            let (mut hasher, mut buffer) = (Xxh3::new(), vec![0; 128 << 10]);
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
        match Self::new(self.path.clone())? == *self {
            true => Ok(()),
            false => Err(Error::invalid("the file changed while it was being read")),
        }
    }
}
