//! Exact, fast analytics on tick data.
//!
//! A [`Database`] is a folder of tables. [`Database::ingest`] adds files or Arrow data to one, and [`Database::query`]
//! takes a JSON request for one of the [`APIS`]: the same request as on the command line and in Python.
//!
//! ```
//! use serde_json::json;
//! use ticklake::{Database, Format, IngestOptions};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//! let file = folder.join("trades.csv");
//! std::fs::write(&file, "\
//! time,sym,price,volume
//! 2024-01-02T14:30:00,ACME,10.0,100
//! 2024-01-02T14:30:20,ACME,12.0,300
//! 2024-01-02T14:31:00,ACME,11.0,200
//! ")?;
//!
//! let db = Database::open(folder.join("market"))?;
//! db.ingest("trade", vec![file.into()], &IngestOptions::default(), &|_read, _total| ())?;
//!
//! let request = json!({
//!     "table": "trade", "startTS": "2024-01-02", "endTS": "2024-01-03",
//!     "granularityUnit": "minute", "analytics": ["maxPrice", "VWAP"],
//! });
//! let mut csv = Vec::new();
//! db.query("getStats", &request)?.write(Format::Csv, &mut csv)?;
//! assert_eq!(String::from_utf8(csv)?, "\
//! time,sym,maxPrice,VWAP
//! 2024-01-02T14:30:00.000000000,ACME,12.0,11.5
//! 2024-01-02T14:31:00.000000000,ACME,11.0,11.0
//! ");
//! # Ok(())
//! # }
//! ```
//!
//! # Reading an answer
//!
//! An [`Answer`] is computed as it is read, from the data as it stood when the query began.
//!
//! | For | Call |
//! |---|---|
//! | All the rows, as Arrow batches | [`Answer::collect`] |
//! | Arrow batches one at a time, in bounded memory | [`Answer::batches`] |
//! | Bytes in a [`Format`], a piece at a time | [`Answer::encode`] |
//! | Bytes in a [`Format`], to any writer or to a file | [`Answer::write`], [`Answer::save`] |
//!
//! # Errors and limits
//!
//! An [`Error`] is worded for the user, and its [`ErrorKind`] says whose fault it is. After [`ErrorKind::Invalid`], the
//! database is as it was. [`Database::open_with`] takes [`Limits`] on threads and memory, and
//! [`Database::with_cancel`] lets another thread stop a call. Wrap the global allocator in [`Metered`], and the limit on
//! memory also holds for what no operator foresees.

mod answer;
mod append;
mod bars;
mod check;
mod cluster;
mod database;
mod gateway;
mod ingest;
mod json_rows;
mod output;
mod preview;
mod query;
mod safety;
mod tables;
mod tier;
mod updates;
mod upkeep;

pub use answer::Answer;
pub use append::{AppendOptions, Appended, Rows};
pub use bars::{BarOptions, BarReport, BarState};
pub use check::{CheckOptions, Finding};
pub use cluster::{Worker, Workers};
pub use database::Database;
pub use gateway::GatewayCall;
pub use ingest::IngestReport;
pub use output::{Align, Format, Pieces, TextTable};
pub use preview::Preview;
pub use tables::{DateInfo, TableInfo};
pub use ticklake_api::{
    APIS, BarsRequest, MAX_REQUEST_BYTES, arguments_of, is_given, parse_request, read_log_request, read_timeout,
};
pub use ticklake_core::time::{self, Zone};
pub use ticklake_core::{
    Batch, Budget, Cancel, Claim, Column, Error, ErrorKind, Field, Limits, Metered, Result, Schema, Table, Text, Type,
};
pub use ticklake_ingest::{DateOrder, DecimalMark, IngestOptions, Input, Scale, TimeFormat, preset_names};
pub use ticklake_q::ipc;
pub use ticklake_sql::find_drivers_in;
pub use ticklake_store::{Copied, Moved, Published, Tier, Verified};
pub use tier::{TierOptions, TierReport};
pub use upkeep::{CompactReport, Upkeep};
