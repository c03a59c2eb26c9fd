//! An Arrow IPC stream. Unlike an IPC file, it lets a column's dictionary change from one batch to the next.

use arrow_ipc::writer::StreamEncoder;
use bytes::Bytes;
use ticklake_core::Result;

use super::{Pieces, in_steps, unwritten};
use crate::Answer;

/// A column's values are not copied: the piece that holds them is often a part of the mapped file.
pub(super) fn encode(answer: Answer) -> Result<Pieces> {
    let encoder = StreamEncoder::try_new(&answer.schema()).map_err(unwritten)?;
    let mut batches = answer.batches();
    Ok(in_steps(encoder, move |mut encoder| {
        let (buffers, rest) = match batches.next().transpose()? {
            Some(batch) => (encoder.encode(&batch), Some(encoder)),
            None => (encoder.finish(), None),
        };
        Ok((buffers.map_err(unwritten)?.into_iter().map(Bytes::from).collect(), rest))
    }))
}
