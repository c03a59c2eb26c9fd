//! Drops, batch by batch, the rows that cannot be among the first or last n of a sort.
//!
//! Once any batch has n rows as good as some value, no worse row matters in any other. Threads share that bound. How soon
//! they learn it changes what reaches the sort, but never the n rows that come out.

use std::sync::atomic::{AtomicI64, Ordering};

use ticklake_core::order::{float_order, sort_rows};
use ticklake_core::plan::SortKey;
use ticklake_core::{Batch, Data, Result, simd};

/// Rows are passed over so many at a time, if the best of them falls short.
const BLOCK: usize = 256;

pub(crate) struct Top {
    /// The sort's keys. Ties keep their order within a batch.
    pub(crate) keys: Vec<SortKey>,
    /// How many rows are kept: from the front or, if negative, from the back.
    pub(crate) limit: i64,
    /// The merit that enough rows are known to reach.
    bound: AtomicI64,
}

impl Top {
    pub(crate) fn new(keys: Vec<SortKey>, limit: i64) -> Self {
        Self { keys, limit, bound: AtomicI64::new(i64::MIN) }
    }

    /// The ascending rows that are still in the running.
    pub(super) fn rows(&self, batch: &Batch) -> Result<Vec<u32>> {
        let count = usize::try_from(self.limit.unsigned_abs()).unwrap_or(usize::MAX).max(1);
        let flip = if self.keys[0].descending == (self.limit > 0) { 0 } else { -1 };
        let bound = self.bound.load(Ordering::Relaxed);
        let first = batch.column(&self.keys[0].column)?;
        let mut rows = match first.data() {
            Data::Ints(values) => self.reaching(values, move |value| value ^ flip, bound, count),
            Data::Floats(values) => self.reaching(values, move |value| float_order(value) ^ flip, bound, count),
            Data::Text(_) => (0..batch.rows() as u32).collect(),
        };
        if rows.len() > count {
            let keys = self.keys.iter().map(|key| Ok((batch.column(&key.column)?.take(&rows), key.descending)));
            let keys = keys.collect::<Result<Vec<_>>>()?;
            let order =
                sort_rows(&keys.iter().map(|(key, descending)| (key, *descending)).collect::<Vec<_>>(), rows.len());
            let kept = if self.limit > 0 { &order[..count] } else { &order[order.len() - count..] };
            rows = kept.iter().map(|&place| rows[place as usize]).collect();
            rows.sort_unstable();
        }
        Ok(rows)
    }

    /// The rows whose merit reaches the bound, once that has been raised to what `count` of these rows reach.
    fn reaching<T: Copy>(&self, values: &[T], merit: impl Fn(T) -> i64 + Copy, bound: i64, count: usize) -> Vec<u32> {
        let mut rows = Vec::new();
        for (first, block) in (0..).step_by(BLOCK).zip(values.chunks(BLOCK)) {
            if simd::reduce(block, i64::MIN, move |best, value| best.max(merit(value))) >= bound {
                rows.extend((first..).zip(block).filter(|(_, value)| merit(**value) >= bound).map(|(row, _)| row));
            }
        }
        if rows.len() >= count {
            let mut merits: Vec<i64> = rows.iter().map(|&row| merit(values[row as usize])).collect();
            let bound = *merits.select_nth_unstable(rows.len() - count).1;
            self.bound.fetch_max(bound, Ordering::Relaxed);
            rows.retain(|&row| merit(values[row as usize]) >= bound);
        }
        rows
    }
}
