//! An Arrow IPC stream. Unlike an IPC file, it lets a column's dictionary change from one batch to the next.

use std::io::Write;

use arrow_ipc::writer::StreamWriter;
use ticklake_core::Result;

use super::{started, unwritten};
use crate::Answer;

pub(super) fn write(answer: Answer, out: &mut dyn Write) -> Result<()> {
    let schema = answer.schema();
    let batches = started(answer.batches())?;
    let mut writer = StreamWriter::try_new_buffered(out, &schema).map_err(unwritten)?;
    for batch in batches {
        writer.write(&batch?).map_err(unwritten)?;
    }
    writer.finish().map_err(unwritten)
}
