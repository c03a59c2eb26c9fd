//! Adds files and Arrow data to a table.

use ticklake_core::{Error, Result, Table};
use ticklake_ingest::{IngestOptions, Input};

use crate::Database;

/// What an ingest did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IngestReport {
    /// The table as it now stands.
    pub table: Table,
    /// How many rows were added.
    pub rows: u64,
    /// Their UTC dates, such as `2024-01-02`, in order.
    pub dates: Vec<String>,
    /// The files that were already in, and so were left out.
    pub skipped: Vec<String>,
    /// What else the user should be told, in sentences.
    pub notes: Vec<String>,
}

impl Database {
    /// Adds the inputs to a table, which is created if need be: all of them or none.
    ///
    /// `progress` is called on this thread, with the bytes that have been read and the bytes that there are.
    pub fn ingest(
        &self,
        _table: &str,
        _inputs: Vec<Input>,
        _options: &IngestOptions,
        _progress: &dyn Fn(u64, u64),
    ) -> Result<IngestReport> {
        Err(Error::internal("no input format can be read yet"))
    }
}
