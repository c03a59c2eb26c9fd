//! Drops, batch by batch, the rows that cannot be among the first or last n of a sort.
//!
//! Once n rows are known to be as good as some value, no worse row matters. Threads share that bound. How soon they learn
//! it changes what reaches the sort, but never the n rows that come out.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Mutex, PoisonError};

use ticklake_core::order::{float_order, sort_rows};
use ticklake_core::plan::SortKey;
use ticklake_core::{Batch, Blocks, Column, Data, Result, simd};

use crate::lanes::true_rows;

pub(crate) struct Top {
    /// The sort's keys. Ties keep their order within a batch.
    pub(crate) keys: Vec<SortKey>,
    /// How many rows are kept: from the front or, if negative, from the back.
    pub(crate) limit: i64,
    /// The merit that enough rows are known to reach.
    bound: AtomicI64,
    /// The best merits so far, of no more rows than are kept.
    best: Mutex<Vec<i64>>,
}

impl Top {
    pub(crate) fn new(keys: Vec<SortKey>, limit: i64) -> Self {
        Self { keys, limit, bound: AtomicI64::new(i64::MIN), best: Mutex::default() }
    }

    /// What turns a value's order into its merit, by exclusive or.
    fn flip(&self) -> i64 {
        if self.keys[0].descending == (self.limit > 0) { 0 } else { -1 }
    }

    fn count(&self) -> usize {
        usize::try_from(self.limit.unsigned_abs()).unwrap_or(usize::MAX).max(1)
    }

    /// The ascending rows that their values of the `first` key do not rule out.
    pub(crate) fn candidates(&self, first: &Column) -> Vec<u32> {
        match first.data() {
            Data::Ints(values) => self.reaching(values, first.blocks(), |value| value),
            Data::Floats(values) => self.reaching(values, first.blocks(), float_order),
            Data::Text(_) => (0..first.len() as u32).collect(),
        }
    }

    /// The ascending rows that are still in the running.
    pub(super) fn rows(&self, batch: &Batch) -> Result<Vec<u32>> {
        let (first, count) = (batch.column(&self.keys[0].column)?, self.count());
        let hopeful = self.candidates(first);
        let values = first.take(&hopeful);
        self.raise_bound(&values);
        let mut rows: Vec<u32> = self.candidates(&values).iter().map(|&place| hopeful[place as usize]).collect();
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

    /// Takes note of the first key of some rows. No row may be noted twice.
    fn raise_bound(&self, values: &Column) {
        let (mut best, flip) = (self.best.lock().unwrap_or_else(PoisonError::into_inner), self.flip());
        match values.data() {
            Data::Ints(values) => best.extend(values.iter().map(|value| value ^ flip)),
            Data::Floats(values) => best.extend(values.iter().map(|&value| float_order(value) ^ flip)),
            Data::Text(_) => {}
        }
        if let Some(surplus) = best.len().checked_sub(self.count()).filter(|_| !values.is_empty()) {
            self.bound.store(*best.select_nth_unstable(surplus).1, Ordering::Relaxed);
            best.drain(..surplus);
        }
    }

    /// The rows whose merit reaches the bound. Blocks that fall short are not read.
    fn reaching<T: Copy>(&self, values: &[T], blocks: Option<&Blocks>, order: impl Fn(T) -> i64 + Copy) -> Vec<u32> {
        let (flip, bound) = (self.flip(), self.bound.load(Ordering::Relaxed));
        let mut rows = Vec::new();
        let mut search = |piece: Range<usize>| {
            let found = true_rows(&simd::bits(&values[piece.clone()], move |value| order(value) ^ flip >= bound));
            rows.extend(found.iter().map(|row| row + piece.start as u32));
        };
        let may_reach = |(_, extremes): &(_, [i64; 2])| extremes.iter().any(|extreme| extreme ^ flip >= bound);
        match blocks {
            Some(blocks) => blocks.over(0..values.len()).filter(may_reach).for_each(|(piece, _)| search(piece)),
            None => search(0..values.len()),
        }
        rows
    }
}
