//! Exact, fast analytics on tick data.

mod database;
mod tables;

pub use database::Database;
pub use tables::{DateInfo, TableInfo};
pub use ticklake_core::{Cancel, Error, ErrorKind, Field, Limits, Result, Schema, Table, Type};
