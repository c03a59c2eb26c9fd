//! Reads users' files and Arrow data as rows of a table.

mod input;
mod options;

pub use input::Input;
pub use options::{DateOrder, DecimalMark, IngestOptions};
