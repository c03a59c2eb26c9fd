//! Reads users' files and Arrow data as rows of a table.
//!
//! A [`Loader`] opens each input, matches its columns to the table's by name, and guesses the types of new columns from
//! the first rows. Each format then yields *pieces*, which are decoded in parallel into text cells or Arrow arrays, and
//! those into columns. A guess is never forced on a row that belies it: the loader looks at every row, and starts again.

mod arrow;
mod cell;
mod csv;
mod file;
mod input;
mod layout;
mod loader;
mod options;
mod piece;
mod source;
mod typing;

pub use input::Input;
pub use loader::{Loader, Origin, Outcome};
pub use options::{DateOrder, DecimalMark, IngestOptions};
