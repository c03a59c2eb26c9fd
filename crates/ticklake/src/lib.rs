//! Exact, fast analytics on tick data.

mod database;
mod ingest;
mod tables;

pub use database::Database;
pub use ingest::IngestReport;
pub use tables::{DateInfo, TableInfo};
pub use ticklake_core::{Cancel, Error, ErrorKind, Field, Limits, Result, Schema, Table, Type};
pub use ticklake_ingest::{DateOrder, DecimalMark, IngestOptions, Input};
