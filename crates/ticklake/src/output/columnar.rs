//! Arrow streams and Parquet files.

use std::io::Write;

use arrow_ipc::writer::StreamWriter;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use ticklake_core::Result;

use super::{started, unwritten};
use crate::Answer;

/// A row group is held in memory until it is complete, so its size is bounded however wide the rows are.
const ROW_GROUP_BYTES: usize = 64 << 20;

pub(super) fn write_arrow(answer: Answer, out: &mut dyn Write) -> Result<()> {
    let schema = answer.schema();
    let batches = started(answer.batches())?;
    let mut writer = StreamWriter::try_new_buffered(out, &schema).map_err(unwritten)?;
    for batch in batches {
        writer.write(&batch?).map_err(unwritten)?;
    }
    writer.finish().map_err(unwritten)
}

pub(super) fn write_parquet(answer: Answer, out: &mut (dyn Write + Send)) -> Result<()> {
    let schema = answer.schema();
    let batches = started(answer.batches())?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
    let mut writer = ArrowWriter::try_new(out, schema, Some(properties.build())).map_err(unwritten)?;
    for batch in batches {
        writer.write(&batch?).map_err(unwritten)?;
    }
    writer.close().map(drop).map_err(unwritten)
}
