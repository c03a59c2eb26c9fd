//! A segment that is held in memory.

use std::ops::Range;
use std::sync::Arc;

use crate::order::Grouping;
use crate::time::ALL_TIME;
use crate::{Batch, Column, Dictionary, Error, Field, Result, Segment, Table, Type, simd};

/// A batch, sorted by id and time.
pub struct MemorySegment {
    batch: Batch,
    times: Column,
    ids: Arc<Dictionary>,
    bounds: Vec<u32>,
    during: Range<i64>,
}

impl MemorySegment {
    /// Sorts a batch that has the table's columns and at least one row.
    ///
    /// # Errors
    /// If a row has no time.
    pub fn new(batch: &Batch, table: &Table) -> Result<Self> {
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

    /// The rows, by id, then time, then arrival.
    pub fn batch(&self) -> &Batch {
        &self.batch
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
