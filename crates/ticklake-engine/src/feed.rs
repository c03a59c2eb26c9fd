//! Rows that were computed elsewhere, as an operator's input.

use ticklake_core::{Batches, Context, Schema};

use crate::Stream;
use crate::stream::Task;

impl Stream {
    /// A stream of batches that have these columns. None is asked for until the stream is read.
    pub fn of(schema: Schema, batches: Batches, context: &Context) -> Self {
        Self { schema, tasks: Box::new(batches.map(|batch| batch.map(Task::ready))), context: context.clone() }
    }
}
