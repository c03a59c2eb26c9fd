//! The cold tier: segments that are kept as zstd Parquet, in the folder or on S3.
//!
//! A cold segment is listed like any other. Its name says where it lies, which is outside `segments/`, so only this
//! module reads, verifies and removes it.

mod backup;
mod cache;
mod file;
mod place;
mod publish;
mod published;
mod s3;
mod settle;
mod tier;

use std::sync::Arc;

pub(crate) use backup::Backup;
use file::ColdFile;
use place::Place;
pub use publish::Published;
pub use s3::S3Url;
pub(crate) use settle::{note, settle};
use ticklake_core::Result;
pub use tier::{Moved, Tier};

use crate::layout::Folder;
use crate::manifest::SegmentEntry;
use crate::snapshot::Stored;

/// Whether a listed name is that of a cold file.
pub(crate) fn is_cold(file: &str) -> bool {
    file.ends_with(".parquet")
}

/// Whether a database is opened by its URL.
fn is_published(folder: &Folder) -> bool {
    folder.path.to_str().is_some_and(S3Url::is_meant)
}

/// The name that a segment had in the hot tier, without its extension. A cold file's name has it after the date.
fn origin(file: &str) -> &str {
    let mut parts = file.rsplit('/').next().unwrap_or(file).split(['_', '.']);
    parts.nth(is_cold(file).into()).unwrap_or_default()
}

/// What ends the names of the files that a folder writes. A copy of the folder has another mark.
fn mark(folder: &Folder) -> String {
    let path = std::fs::canonicalize(&folder.path).unwrap_or_else(|_| folder.path.clone());
    format!("-{:08x}.parquet", crc32fast::hash(path.as_os_str().as_encoded_bytes()))
}

pub(crate) fn open(folder: &Folder, entry: &SegmentEntry) -> Result<Arc<dyn Stored>> {
    cache::check_capacity()?;
    Ok(Arc::new(ColdFile::open(&Place::of(folder, &entry.file)?, entry)?))
}

/// Opens the files on S3 among `entries` several at a time, since each takes a round trip or two.
pub(crate) fn open_together<'a>(
    folder: &Folder,
    entries: impl Iterator<Item = &'a SegmentEntry>,
) -> Result<Vec<(String, Arc<dyn Stored>)>> {
    const AT_ONCE: usize = 16;
    let remote: Vec<_> = entries.filter(|entry| is_published(folder) || S3Url::is_meant(&entry.file)).collect();
    let mut opened = Vec::new();
    for entries in remote.chunks(AT_ONCE) {
        std::thread::scope(|scope| {
            let threads: Vec<_> = entries.iter().map(|&entry| scope.spawn(move || open(folder, entry))).collect();
            entries.iter().zip(threads).try_for_each(|(entry, thread)| {
                let segment = thread.join().map_err(|_| ticklake_core::Error::internal("a worker panicked"))??;
                opened.push((entry.file.clone(), segment));
                Ok(())
            })
        })?;
    }
    Ok(opened)
}

/// Checks every byte of a cold file.
pub(crate) fn verify(folder: &Folder, entry: &SegmentEntry) -> Result<()> {
    file::read_whole(&Place::of(folder, &entry.file)?, entry.bytes).map(drop)
}
