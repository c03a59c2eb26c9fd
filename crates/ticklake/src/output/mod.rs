//! Answers as bytes. Every format is written as the rows arrive, so memory does not grow with the result.

mod arrow;
mod cells;
mod csv;
mod file;
mod json;
mod parquet;
mod q;
mod table;
mod text_table;

use std::fmt::{self, Display};
use std::io::Write;
use std::path::Path;
use std::str::FromStr;

pub(crate) use table::lay_out;
pub use text_table::{Align, TextTable};
use ticklake_core::{Error, ErrorKind, Result};

use crate::Answer;

/// A way to write an answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Aligned columns, for people. Floats are rounded, and a long result is cut to its first and last rows.
    Table,
    /// Comma-separated values under a header. Text that a spreadsheet would run as a formula gets a `'` in front.
    Csv,
    /// A list with an object for each row.
    Json,
    /// An Arrow IPC stream.
    Arrow,
    /// A Parquet file, compressed with zstd.
    Parquet,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 5] = [Self::Table, Self::Csv, Self::Json, Self::Arrow, Self::Parquet];

    /// The name that users write.
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Arrow => "arrow",
            Self::Parquet => "parquet",
        }
    }

    /// The format that a file's extension stands for. None stands for [`Format::Table`], which may leave rows out.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "csv" => Some(Self::Csv),
            "json" => Some(Self::Json),
            "arrow" | "arrows" => Some(Self::Arrow),
            "parquet" | "pq" => Some(Self::Parquet),
            _ => None,
        }
    }

    /// Whether the format is text, and so can be shown on a terminal.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Table | Self::Csv | Self::Json)
    }
}

impl Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|format| format.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names = Self::ALL.map(Self::name);
            Error::invalid(format!("\"{name}\" is not one of the formats {}", names.join(", "))).suggest(name, names)
        })
    }
}

impl Answer {
    /// Writes the rows to `out` in large pieces, and flushes it.
    ///
    /// # Errors
    /// If the query or a write fails. Nothing is written before the first rows are ready, but a later failure leaves
    /// the output cut short.
    pub fn write(self, format: Format, mut out: impl Write + Send) -> Result<()> {
        match format {
            Format::Table => table::write(self, &mut out),
            Format::Csv => csv::write(self, &mut out),
            Format::Json => json::write(self, &mut out),
            Format::Arrow => arrow::write(self, &mut out),
            Format::Parquet => parquet::write(self, &mut out),
        }?;
        out.flush().map_err(unwritten)
    }

    /// Writes the rows to a file, which appears, or replaces an older one, only once it is complete and synced.
    ///
    /// # Errors
    /// If the query or a write fails. An older file is then as it was.
    pub fn save(self, format: Format, path: impl AsRef<Path>) -> Result<()> {
        file::replace(path.as_ref(), |file| self.write(format, file))
    }
}

fn unwritten(cause: impl Display) -> Error {
    Error::new(ErrorKind::Io, format!("the result could not be written: {cause}"))
}

/// Waits for the first item, so that a query that fails at once does so before any header is written.
fn started<T>(mut items: impl Iterator<Item = Result<T>>) -> Result<impl Iterator<Item = Result<T>>> {
    Ok(items.next().transpose()?.map(Ok).into_iter().chain(items))
}
