//! Turns arranged groups into rows of the result.

use std::ops::Range;
use std::sync::Arc;

use ticklake_core::order::sort_rows;
use ticklake_core::{Batch, Column, Context, Result, Type};

use super::Grouper;
use super::arrange::Groups;
use super::outputs::Folded;
use super::partial::{Body, Partial};
use crate::MORSEL_ROWS;
use crate::aggregate::{Merge, States, Targets};
use crate::eval::Scope;
use crate::ranges::{Ranges, chunks_of_weight};
use crate::stream::{Task, in_morsels};

impl Groups {
    /// Each aggregate's merged states.
    pub(super) fn states(&self, folded: &Folded, context: &Context) -> Result<Vec<States>> {
        let into = match &self.labels {
            Some(labels) => Targets::Groups { labels, count: self.buckets.len() },
            None => Targets::Windows { order: &self.order, windows: self.ranges.ranges() },
        };
        let merge = Merge { cells: &self.cells, into };
        let merged = |place: usize| {
            let states = self.partials.iter().filter_map(|partial| match &partial.body {
                Body::States(states) => Some(&states[place]),
                Body::Rows(..) => None,
            });
            Ok(folded.aggregates[place].0.merge(&states.collect::<Vec<_>>(), merge))
        };
        let places = 0..folded.aggregates.len();
        if self.cells.len() < 2 * MORSEL_ROWS {
            places.map(merged).collect()
        } else {
            context.map(places.collect(), merged)
        }
    }

    /// Where a group's rows lie: each piece is a partial and a range of its rows.
    fn pieces(&self, group: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let entries = &self.order[self.ranges.starts[group] as usize..self.ranges.ends[group] as usize];
        entries.iter().map(|&entry| self.cells[entry as usize]).filter_map(|(list, place)| {
            match &self.partials[list as usize].body {
                Body::Rows(_, bounds) => {
                    Some((list as usize, bounds[place as usize] as usize..bounds[place as usize + 1] as usize))
                }
                Body::States(_) => None,
            }
        })
    }

    /// Puts moving windows in order of bucket, and returns where each came from. They can then no longer slide.
    fn sort_by_bucket(&mut self) -> Vec<u32> {
        let order = sort_rows(&[(&Column::ints(Type::Long, self.buckets.clone()), false)], self.buckets.len());
        for list in [&mut self.ranges.starts, &mut self.ranges.ends] {
            *list = order.iter().map(|&group| list[group as usize]).collect();
        }
        self.buckets = order.iter().map(|&group| self.buckets[group as usize]).collect();
        self.keys.iter_mut().for_each(|key| *key = key.take(&order));
        order
    }

    fn rows_in(&self, group: usize) -> usize {
        self.pieces(group).map(|(_, rows)| rows.len()).sum()
    }

    /// The rows of some of the groups, and the bounds of each group's.
    fn rows(&self, groups: Range<usize>) -> (Batch, Vec<u32>) {
        let batches = self.partials.iter().map(|partial| &**partial).filter_map(|Partial { body, .. }| match body {
            Body::Rows(batch, _) => Some(batch),
            Body::States(_) => None,
        });
        let batches: Vec<&Batch> = batches.collect();
        let (mut pieces, mut bounds, mut rows) = (Vec::new(), vec![0], 0);
        for group in groups {
            pieces.extend(self.pieces(group).inspect(|(_, piece)| rows += piece.len()));
            bounds.push(rows as u32);
        }
        (Batch::splice(batches[0].schema(), &batches, &pieces), bounds)
    }
}

impl Grouper {
    /// Tasks that give the groups' rows, in order.
    pub(super) fn finishing(self: &Arc<Self>, mut groups: Groups, context: &Context) -> Result<Vec<Task>> {
        let count = groups.buckets.len();
        ticklake_core::Ceiling::check(count * 24 * self.schema.len())?;
        // States are finished at once, while they are in cache.
        let folded = self
            .outputs
            .folded()
            .filter(|_| count > 0)
            .map(|folded| folded.finish(&groups.states(folded, context)?, count));
        let order = groups.labels.is_none().then(|| groups.sort_by_bucket());
        if let Some(mut outputs) = folded.transpose()? {
            order.iter().for_each(|order| outputs.iter_mut().for_each(|output| *output = output.take(order)));
            return Ok(in_morsels(&self.batch(&groups, 0..count, outputs, None)?));
        }
        let weights: Vec<usize> = (0..count).map(|group| groups.rows_in(group)).collect();
        let largest = weights.iter().copied().max().unwrap_or(0);
        self.check_group(largest, context)?;
        let groups = Arc::new(groups);
        let task = |chunk: Range<usize>| {
            let (grouper, groups) = (self.clone(), groups.clone());
            Task::new(weights[chunk.clone()].iter().sum(), move || grouper.of_rows(&groups, chunk))
        };
        Ok(chunks_of_weight(weights.iter().copied(), MORSEL_ROWS).into_iter().map(task).collect())
    }

    /// Refuses to hold so many rows at once, if they do not fit.
    pub(super) fn check_group(&self, rows: usize, context: &Context) -> Result<()> {
        let bytes = if rows < i32::MAX as usize { rows * 24 * self.outputs.reads.len() } else { usize::MAX };
        context.check_memory(bytes, "a group whose values are needed all at once")
    }

    /// The result for some groups, from their rows.
    fn of_rows(&self, groups: &Groups, chunk: Range<usize>) -> Result<Batch> {
        let (mut batch, bounds) = groups.rows(chunk.clone());
        if let Some(order) = &self.order {
            let labels = Column::ints(Type::Long, Ranges::between(&bounds).repeat(|group| group as i64));
            batch = batch.take(&sort_rows(&[(&labels, false), (batch.column(order)?, false)], batch.rows()));
        }
        let (outputs, bounds) = self.outputs.of_groups(Scope::new(&batch, &bounds))?;
        self.batch(groups, chunk, outputs, bounds)
    }

    /// Some groups' stamps and keys beside their outputs, which lie between `bounds` if a group may have several.
    fn batch(
        &self,
        groups: &Groups,
        chunk: Range<usize>,
        outputs: Vec<Column>,
        bounds: Option<Vec<u32>>,
    ) -> Result<Batch> {
        let stamps = self.stamps(&groups.buckets[chunk.clone()])?;
        let mut columns: Vec<Column> =
            stamps.into_iter().chain(groups.keys.iter().map(|key| key.slice(chunk.clone()))).collect();
        let mut rows = chunk.len();
        if let Some(bounds) = bounds {
            columns.iter_mut().for_each(|column| *column = Ranges::between(&bounds).spread(column));
            rows = bounds[bounds.len() - 1] as usize;
        }
        columns.extend(outputs);
        Ok(Batch::new(self.schema.clone(), columns, rows))
    }

    /// The column of stamps, if there are buckets.
    fn stamps(&self, buckets: &[i64]) -> Result<Option<Column>> {
        let Some(panes) = &self.panes else { return Ok(None) };
        let mut stamps = Vec::with_capacity(buckets.len());
        for same in buckets.chunk_by(|a, b| a == b) {
            stamps.resize(stamps.len() + same.len(), panes.stamp(same[0])?);
        }
        Ok(Some(Column::ints(Type::Timestamp, stamps).null_free(buckets.first() != Some(&ticklake_core::NULL))))
    }
}
