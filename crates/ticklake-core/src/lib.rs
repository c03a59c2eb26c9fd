//! The vocabulary that every other Ticklake crate shares.
//!
//! - Data: a [`Batch`] is named [`Column`]s, each of one [`Type`].
//! - Questions: an [`Expr`] computes a column, and a [`plan::Plan`] computes a table.
//! - Sources: a [`Catalog`] holds [`Table`]s, whose ticks lie in sorted [`Segment`]s.
//! - Running: a [`Context`] lends threads and memory, and can be cancelled.

mod batch;
mod batch_serde;
mod budget;
mod column;
mod context;
mod error;
pub mod expr;
mod memory_segment;
mod meter;
pub mod order;
mod per_process;
pub mod plan;
mod pool;
pub mod simd;
mod source;
pub mod time;
mod types;
mod value;

pub use batch::{Batch, Field, MAX_COLUMNS, Schema};
pub use budget::{Budget, Claim};
pub use column::{BLOCK_ROWS, Blocks, Column, Data, Dictionary, NO_ROW, NULL, Text, TextBuilder};
pub use context::{Cancel, Context, Limits};
pub use error::{Error, ErrorKind, Result};
pub use expr::Expr;
pub use memory_segment::MemorySegment;
pub use meter::{Ceiling, Metered};
pub use per_process::PerProcess;
pub use source::{Batches, Catalog, Need, Segment, Table};
pub use types::Type;
pub use value::Value;
