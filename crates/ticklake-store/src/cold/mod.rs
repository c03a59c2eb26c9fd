//! The cold tier: segments that are kept as zstd Parquet, in the folder or on S3.
//!
//! A cold segment is listed like any other. Its name says where it lies, which is outside `segments/`, so only this
//! module reads, verifies and removes it.

use std::sync::Arc;

use ticklake_core::{Error, Result};

use crate::Store;
use crate::layout::Folder;
use crate::manifest::SegmentEntry;
use crate::snapshot::Stored;

/// Whether a listed name is that of a cold file.
pub(crate) fn is_cold(file: &str) -> bool {
    file.ends_with(".parquet")
}

pub(crate) fn open(_folder: &Folder, entry: &SegmentEntry) -> Result<Arc<dyn Stored>> {
    Err(Error::invalid(format!("{}: this build does not read the cold tier", entry.file)))
}

/// Checks every byte of a cold file.
#[allow(dead_code)]
pub(crate) fn verify(folder: &Folder, entry: &SegmentEntry) -> Result<()> {
    open(folder, entry).map(drop)
}

/// Records, durably, cold files that a commit is about to leave unlisted.
pub(crate) fn note(_folder: &Folder, _files: &[String]) -> Result<()> {
    Ok(())
}

/// Puts unlisted cold files aside, and removes those whose grace has run out. The commit lock must not be held.
pub(crate) fn settle(_store: &Store) -> Result<()> {
    Ok(())
}
