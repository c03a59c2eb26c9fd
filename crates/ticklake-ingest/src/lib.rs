//! Reads users' files and Arrow data as rows of a table.
//!
//! A [`Loader`] finds the files that its inputs stand for, opens each with the options that its preset and its path
//! give, matches its columns to the table's by name, and guesses the types of new columns from the first rows. Each
//! format then yields *pieces*, which are decoded in parallel into text cells or Arrow arrays, and those into columns.
//! A guess is never forced on a row that belies it: the loader looks at every row, and starts again.

mod archive;
mod arrow;
mod cell;
mod csv;
mod dbn;
mod file;
mod find;
mod input;
mod json;
mod kdb;
mod layout;
mod loader;
mod names;
mod options;
mod origin;
mod path;
mod piece;
mod preset;
mod reader;
mod repeated;
mod scale;
mod source;
mod typing;

pub use arrow::{counterpart, read_array};
pub use cell::TimeFormat;
pub use input::Input;
pub use loader::{Loader, Outcome};
pub use options::{DateOrder, DecimalMark, IngestOptions};
pub use origin::Origin;
pub use preset::preset_names;
pub use scale::Scale;
pub use typing::is_price;
