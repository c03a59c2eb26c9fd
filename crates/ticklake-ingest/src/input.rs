//! What can be ingested.

use std::io::Read;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatchReader;

/// Rows to ingest.
pub enum Input {
    /// A file, a folder of files, a kdb+ database, or a glob. A file's first bytes tell its format.
    Path(PathBuf),
    /// The bytes of a file, under a name for messages. They are copied to a temporary file.
    Bytes(String, Box<dyn Read + Send>),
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
