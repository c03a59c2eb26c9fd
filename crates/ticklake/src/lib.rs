//! Exact, fast analytics on tick data.

mod answer;
mod database;
mod ingest;
mod output;
mod query;
mod tables;

pub use answer::Answer;
pub use database::Database;
pub use ingest::IngestReport;
pub use output::{Align, Format, TextTable};
pub use tables::{DateInfo, TableInfo};
pub use ticklake_api::{APIS, parse_request};
pub use ticklake_core::time::Zone;
pub use ticklake_core::{Cancel, Error, ErrorKind, Field, Limits, Result, Schema, Table, Type};
pub use ticklake_ingest::{DateOrder, DecimalMark, IngestOptions, Input};
