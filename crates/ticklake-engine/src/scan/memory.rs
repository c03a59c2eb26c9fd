//! An operator's output as a table, so that whatever can be asked of stored ticks can be asked of it.
//!
//! Each batch becomes a segment by itself, in parallel. A scan already merges segments that overlap, in order of arrival.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use ticklake_core::{Catalog, Error, Field, MemorySegment, Result, Segment, Table, Type};

use super::{Options, Ticks};
use crate::Stream;

impl Ticks {
    /// A stream's rows as ticks. They are computed, and held in memory, once the ticks are opened.
    pub(crate) fn from_stream(stream: Stream, time: &str, id: &str) -> Result<Self> {
        let (time_type, id_type) = (stream.schema.field(time)?.ty, stream.schema.field(id)?.ty);
        if time_type != Type::Timestamp || !id_type.is_text() {
            return Err(Error::invalid(format!(
                "a series needs a timestamp and text, but {time} is a {time_type} and {id} a {id_type}"
            )));
        }
        let schema = stream
            .schema
            .iter()
            .map(|field| if field.name == id { Field::new(id, Type::Symbol) } else { field.clone() });
        let table = Table {
            name: String::new(),
            schema: schema.collect(),
            time: Some(time.to_owned()),
            id: Some(id.to_owned()),
        };
        let context = stream.context.clone();
        Self::new(Arc::new(Computed { table, stream: Mutex::new(Some(stream)) }), "", &context, &Options::default())
    }
}

/// A catalog of one table, which is read once.
struct Computed {
    table: Table,
    stream: Mutex<Option<Stream>>,
}

impl Catalog for Computed {
    fn tables(&self) -> Vec<&Table> {
        vec![&self.table]
    }

    fn segments(&self, _: &str, _: Range<i64>) -> Result<Vec<Arc<dyn Segment>>> {
        let stream = self.stream.lock().unwrap_or_else(PoisonError::into_inner).take();
        let stream = stream.ok_or_else(|| Error::internal("a computed table was read twice"))?;
        hold(stream, &self.table, &mut 0, "the input of a later step")
    }
}

/// Computes a stream that has a table's columns, and keeps it as segments. `held` counts the bytes that `purpose` takes.
///
/// # Errors
/// If the stream fails, a row has no time, or the memory runs out.
pub fn hold(stream: Stream, table: &Table, held: &mut usize, purpose: &str) -> Result<Vec<Arc<dyn Segment>>> {
    let (table, context) = (table.clone(), stream.context.clone());
    let count = |segment: Result<MemorySegment>| {
        let segment = segment?;
        *held += segment.batch().bytes();
        context.check_memory(*held, purpose).map(|()| Arc::new(segment) as _)
    };
    stream.deliver(move |batch| MemorySegment::new(&batch, &table)).eagerly().map(count).collect()
}
