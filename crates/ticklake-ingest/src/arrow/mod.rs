//! The formats that declare their types: Parquet, Arrow IPC and Arrow in memory.

mod convert;
mod ipc;
mod memory;
mod pages;
mod parquet;
mod sizes;

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, DataType, Schema};
pub(crate) use convert::{cast, read};
pub use convert::{counterpart, read_array};
pub(crate) use ipc::{Framing, open_ipc};
pub(crate) use memory::open_memory;
pub(crate) use parquet::open_parquet;
use ticklake_core::{Context, Error, Result, Type};

use crate::file::{InputFile, read_up_to, unreadable};
use crate::piece::{Format, Piece, Pieces, Rows};
use crate::source::{Contents, SourceColumn, is_varied};

/// The most rows that are converted at once.
const BATCH_ROWS: usize = 1 << 16;

/// How many rows tell symbols from strings.
const SAMPLE_ROWS: usize = 1 << 14;

pub(crate) fn contents(format: impl Format + 'static, schema: &Schema, sample: Option<&RecordBatch>) -> Contents {
    let columns = schema.fields().iter().enumerate().map(|(place, field)| {
        let (name, data_type) = (field.name().clone(), field.data_type());
        let declared = convert::counterpart(data_type);
        let unreadable = (declared.is_none() && *data_type != DataType::Null)
            .then(|| format!("of type {data_type}, which no column type holds"));
        // Whoever made a dictionary has already decided that the values repeat.
        let may_be_strings = declared == Some(Type::Symbol) && !matches!(data_type, DataType::Dictionary(..));
        let is_varied = sample.filter(|_| may_be_strings).is_some_and(|batch| {
            let sample = batch.column(place).slice(0, batch.num_rows().min(SAMPLE_ROWS));
            convert::texts(&sample, Type::Symbol).is_some_and(|text| is_varied(text.iter().map(str::as_bytes)))
        });
        SourceColumn { name, declared, unreadable, is_varied, ..SourceColumn::default() }
    });
    Contents { format: Box::new(format), columns: columns.collect(), text: None }
}

/// Runs a decoder. Those of Parquet and Arrow panic on some damaged files.
pub(crate) fn decoded<T, E: std::fmt::Display>(decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).map_err(|_| unreadable("the decoder gave up"))?.map_err(unreadable)
}

fn joined() -> Error {
    Error::invalid("it is several files end to end, which this format does not allow; give each by itself")
}

/// Refuses files that start and end with `magic` and have been joined, as by `cat`. The last one's footer then points into the
/// first, whose rows alone would be read if they are laid out alike. `end` is where the rows end by that footer.
fn check_not_joined(file: &InputFile, end: u64, magic: &[u8]) -> Result<()> {
    /// Room for the first file's footer and indexes.
    const SEARCHED: usize = 16 << 20;
    let after = read_up_to(file.open_at(end)?, SEARCHED)?;
    memchr::memmem::find(&after, &magic.repeat(2)).map_or(Ok(()), |_| Err(joined()))
}

/// Pieces of batches that can only be decoded in turn. Each batch comes with how far into its file it ends.
fn serial_pieces(
    mut batches: impl Iterator<Item = Result<(RecordBatch, u64), ArrowError>> + Send + 'static,
    mut rows_before: usize,
    context: &Context,
) -> Pieces {
    let context = context.clone();
    let (mut rest, mut has_failed): (Option<(RecordBatch, u64)>, _) = (None, false);
    Box::new(std::iter::from_fn(move || {
        let next = rest
            .take()
            .map(Ok)
            .or_else(|| (!has_failed).then(|| decoded(|| batches.next().transpose()).transpose())?)?;
        let first_rows = |whole: &RecordBatch| whole.slice(0, whole.num_rows().min(BATCH_ROWS));
        let next = next.and_then(|next| sizes::check_views(&first_rows(&next.0), &context).map(|()| next));
        has_failed = next.is_err();
        Some(next.map(|(whole, position)| {
            let batch = first_rows(&whole);
            let (rows, left) = (batch.num_rows(), whole.num_rows() - batch.num_rows());
            rest = (left > 0).then(|| (whole.slice(rows, left), position));
            let decoded = vec![Rows::Arrow { batch, rows_before }];
            rows_before += rows;
            let bytes = whole.get_array_memory_size().min(rows * whole.num_columns() * 16);
            Piece { position, bytes, decode: Box::new(|| Ok(decoded)) }
        }))
    }))
}
