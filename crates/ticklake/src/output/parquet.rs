//! A Parquet file, whose columns are encoded and compressed in parallel.

use arrow_array::RecordBatch;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, compute_leaves};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::WriterProperties;
use ticklake_core::{Context, Result, Schema, Type};

use super::{Pieces, in_steps, unwritten};
use crate::Answer;

/// A row group is held in memory until it is complete, which is when it has this many rows or bytes, or a
/// quarter of the memory.
const GROUP_ROWS: usize = 1 << 20;
const GROUP_BYTES: usize = 64 << 20;

pub(super) fn encode(answer: Answer) -> Result<Pieces> {
    let (schema, properties, context) = (answer.schema(), properties(answer.columns()), answer.context.clone());
    let mut batches = answer.batches().peekable();
    let writer = ArrowWriter::try_new(Vec::new(), schema, Some(properties));
    let (file, encoders) = writer.and_then(ArrowWriter::into_serialized_writer).map_err(unwritten)?;
    Ok(in_steps((file, None), move |(mut file, _sent)| {
        if batches.peek().is_none() {
            return Ok((vec![file.into_inner().map_err(unwritten)?.into()], None));
        }
        let mut columns = encoders.create_column_writers(file.flushed_row_groups().len()).map_err(unwritten)?;
        let (mut rows, mut bytes, mut held) = (0, 0, None);
        while rows < GROUP_ROWS
            && bytes < GROUP_BYTES.min(context.limits().memory / 4)
            && let Some(batch) = batches.next().transpose()?
        {
            add(&batch, &mut columns, &context)?;
            (rows, bytes) = (rows + batch.num_rows(), columns.iter().map(ArrowColumnWriter::memory_size).sum());
            drop(held);
            held = context.hold(bytes)?;
        }
        let mut group = file.next_row_group().map_err(unwritten)?;
        for chunk in context.map(columns, |column| column.close().map_err(unwritten))? {
            chunk.append_to_row_group(&mut group).map_err(unwritten)?;
        }
        group.close().map_err(unwritten)?;
        Ok((vec![std::mem::take(file.inner_mut()).into()], Some((file, held))))
    }))
}

fn properties(schema: &Schema) -> WriterProperties {
    let mut properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
    // Times seldom repeat but lie close together, so their differences are smaller than a dictionary, and quicker.
    for time in schema.iter().filter(|field| field.ty == Type::Timestamp) {
        properties = properties
            .set_column_dictionary_enabled(time.name.as_str().into(), false)
            .set_column_encoding(time.name.as_str().into(), Encoding::DELTA_BINARY_PACKED);
    }
    properties.build()
}

fn add(batch: &RecordBatch, columns: &mut [ArrowColumnWriter], context: &Context) -> Result<()> {
    let encode_column = |(index, column): (usize, &mut ArrowColumnWriter)| {
        let leaves = compute_leaves(batch.schema_ref().field(index), batch.column(index)).map_err(unwritten)?;
        leaves.iter().try_for_each(|leaf| column.write(leaf)).map_err(unwritten)
    };
    context.map(columns.iter_mut().enumerate().collect(), encode_column).map(drop)
}
