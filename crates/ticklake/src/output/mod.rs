//! Answers as bytes. Every format is written as the rows arrive, so memory does not grow with the result.

mod arrow;
mod cells;
mod csv;
mod file;
mod json;
mod numbers;
mod parquet;
mod q;
mod rows;
mod table;
mod text_table;

use std::fmt::{self, Display};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::str::FromStr;

use bytes::Bytes;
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

/// An answer's bytes, computed as they are asked for. A query that fails at once does so before the first piece.
pub type Pieces = Box<dyn Iterator<Item = Result<Bytes>> + Send>;

impl Answer {
    /// The rows as bytes. Between one piece and the next, no thread is held.
    ///
    /// # Errors
    /// If the format cannot hold the columns.
    pub fn encode(self, format: Format) -> Result<Pieces> {
        match format {
            Format::Table => Ok(Box::new(std::iter::once_with(|| {
                let mut text = Vec::new();
                table::write(self, &mut text).map(|()| text.into())
            }))),
            Format::Csv => Ok(csv::encode(self)),
            Format::Json => Ok(json::encode(self)),
            Format::Arrow => arrow::encode(self),
            Format::Parquet => parquet::encode(self),
        }
    }

    /// Writes the rows to `out` in large pieces, and flushes it.
    ///
    /// # Errors
    /// If the query or a write fails. Nothing is written before the first rows are ready, but a later failure leaves
    /// the output cut short.
    pub fn write(self, format: Format, out: impl Write) -> Result<()> {
        let mut out = BufWriter::new(out);
        self.encode(format)?.try_for_each(|piece| out.write_all(&piece?).map_err(unwritten))?;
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

/// The pieces that `step` makes, for as long as it hands back a state to go on from.
fn in_steps<S: Send + 'static>(
    start: S,
    mut step: impl FnMut(S) -> Result<(Vec<Bytes>, Option<S>)> + Send + 'static,
) -> Pieces {
    let (mut state, mut ready) = (Some(start), Vec::new().into_iter());
    Box::new(std::iter::from_fn(move || {
        while ready.len() == 0 {
            match step(state.take()?) {
                Ok((pieces, rest)) => (ready, state) = (pieces.into_iter(), rest),
                Err(error) => return Some(Err(error)),
            }
        }
        ready.next().map(Ok)
    }))
}
