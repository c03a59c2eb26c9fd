//! What can be ingested.

use std::path::{Path, PathBuf};

use arrow_array::RecordBatchReader;

/// Rows to ingest.
pub enum Input {
    /// A file of CSV (plain or gzip), Parquet or Arrow IPC. Its first bytes tell which.
    Path(PathBuf),
    /// Arrow batches. They have no identity, so they are added however often they are given.
    Arrow(Box<dyn RecordBatchReader + Send>),
}

impl From<PathBuf> for Input {
    fn from(path: PathBuf) -> Self {
        Self::Path(path)
    }
}

impl From<&Path> for Input {
    fn from(path: &Path) -> Self {
        Self::Path(path.into())
    }
}

impl From<&str> for Input {
    fn from(path: &str) -> Self {
        Self::Path(path.into())
    }
}
