//! An operator's output as a table, so that whatever can be asked of stored ticks can be asked of it.
//!
//! Each batch becomes a segment by itself, in parallel. A scan already merges segments that overlap, in order of arrival.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use ticklake_core::order::Grouping;
use ticklake_core::time::ALL_TIME;
use ticklake_core::{Batch, Catalog, Column, Dictionary, Error, Field, Result, Segment, Table, Type, simd};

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
        *held += segment.batch.bytes();
        context.check_memory(*held, purpose).map(|()| Arc::new(segment) as _)
    };
    stream.deliver(move |batch| MemorySegment::new(&batch, &table)).eagerly().map(count).collect()
}

/// A batch, sorted by id and time.
pub(crate) struct MemorySegment {
    batch: Batch,
    times: Column,
    ids: Arc<Dictionary>,
    bounds: Vec<u32>,
    during: Range<i64>,
}

impl MemorySegment {
    /// Sorts a batch that has the table's columns and at least one row.
    pub(crate) fn new(batch: &Batch, table: &Table) -> Result<Self> {
        let (time, id) = table.time_and_id()?;
        let times = batch.column(time)?;
        let extremes =
            simd::extremes(times.as_ints()).filter(|(first, last)| ALL_TIME.contains(first) && ALL_TIME.contains(last));
        let (first, last) = extremes.ok_or_else(|| Error::invalid(format!("a row has no time in \"{time}\"")))?;
        let ids = batch.column(id)?.as_text().compacted();
        let Grouping { mut order, bounds } = Grouping::by_labels(ids.codes(), ids.dictionary().len());
        for run in bounds.windows(2) {
            order[run[0] as usize..run[1] as usize].sort_by_key(|&row| times.as_ints()[row as usize]);
        }
        let sorted = if order.is_sorted() { batch.clone() } else { batch.take(&order) };
        let columns = sorted.columns().iter().map(|column| match column.ty() {
            Type::Symbol => Column::text(Type::Symbol, column.as_text().sorted()),
            _ => column.clone(),
        });
        let batch = Batch::new(batch.schema().clone(), columns.collect(), batch.rows());
        Ok(Self {
            times: batch.column(time)?.clone(),
            batch,
            ids: ids.dictionary().clone(),
            bounds,
            during: first..last + 1,
        })
    }
}

impl Segment for MemorySegment {
    fn ids(&self) -> &Arc<Dictionary> {
        &self.ids
    }

    fn bounds(&self) -> &[u32] {
        &self.bounds
    }

    fn during(&self) -> Range<i64> {
        self.during.clone()
    }

    fn time_at(&self, row: usize) -> Result<i64> {
        Ok(self.times.as_ints()[row])
    }

    fn search(&self, rows: Range<usize>, time: i64) -> Result<usize> {
        Ok(rows.start + self.times.as_ints()[rows].partition_point(|&tick| tick < time))
    }

    fn dictionary(&self, field: &Field) -> Result<Arc<Dictionary>> {
        Ok(self.batch.column(&field.name)?.as_text().dictionary().clone())
    }

    fn read(&self, field: &Field, ranges: &[Range<usize>]) -> Result<Column> {
        let column = self.batch.column(&field.name)?;
        Ok(match ranges {
            [only] => column.slice(only.clone()),
            _ => Column::splice(field.ty, &[column], &ranges.iter().map(|rows| (0, rows.clone())).collect::<Vec<_>>()),
        })
    }
}
