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
use crate::aggregate::{Merge, States};
use crate::eval::Scope;
use crate::ranges::{Ranges, chunks_of_weight};
use crate::stream::Task;

impl Groups {
    /// Each aggregate's merged states for some of the groups.
    pub(super) fn states(&self, folded: &Folded, groups: Range<usize>) -> Vec<States> {
        let ranges = Ranges { starts: &self.ranges.starts[groups.clone()], ends: &self.ranges.ends[groups] };
        let (mut firsts, mut rest) = (Vec::new(), Vec::new());
        let merge = if ranges.overlap() {
            Merge::Windows { cells: &self.cells, windows: ranges }
        } else {
            firsts.extend(ranges.starts.iter().map(|&start| self.cells[start as usize]));
            for (group, cells) in (0..).zip(ranges.iter()).filter(|(_, cells)| cells.len() > 1) {
                rest.extend(self.cells[cells][1..].iter().map(|&cell| (group, cell)));
            }
            Merge::Groups { firsts: &firsts, rest: &rest }
        };
        let merged = folded.aggregates.iter().enumerate().map(|(place, (aggregate, _))| {
            let states = self.partials.iter().filter_map(|partial| match &partial.body {
                Body::States(states) => Some(&states[place]),
                Body::Rows(..) => None,
            });
            aggregate.merge(&states.collect::<Vec<_>>(), merge)
        });
        merged.collect()
    }

    /// Where a group's rows lie: each piece is a partial and a range of its rows.
    fn pieces(&self, group: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let cells = &self.cells[self.ranges.starts[group] as usize..self.ranges.ends[group] as usize];
        cells.iter().filter_map(|&(list, place)| match &self.partials[list as usize].body {
            Body::Rows(_, bounds) => {
                Some((list as usize, bounds[place as usize] as usize..bounds[place as usize + 1] as usize))
            }
            Body::States(_) => None,
        })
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
        let schema = batches[0].schema();
        let column = |(place, field): (usize, &ticklake_core::Field)| {
            Column::splice(field.ty, &batches.iter().map(|batch| &batch.columns()[place]).collect::<Vec<_>>(), &pieces)
        };
        (Batch::new(schema.clone(), schema.iter().enumerate().map(column).collect(), rows), bounds)
    }
}

impl Grouper {
    /// Tasks that give the groups' rows, in order.
    pub(super) fn finishing(self: &Arc<Self>, groups: Groups, context: &Context) -> Result<Vec<Task>> {
        let count = groups.buckets.len();
        let chunks = if self.outputs.folded().is_some() {
            (0..count)
                .step_by(MORSEL_ROWS)
                .map(|start| start..count.min(start + MORSEL_ROWS))
                .map(|chunk| (chunk.len() * 4, chunk))
                .collect()
        } else {
            let weights: Vec<usize> = (0..count).map(|group| groups.rows_in(group)).collect();
            let largest = weights.iter().copied().max().unwrap_or(0);
            let bytes = if largest < i32::MAX as usize { largest * 24 * self.outputs.reads.len() } else { usize::MAX };
            context.check_memory(bytes, "a group whose values are needed all at once")?;
            let chunks = chunks_of_weight(weights.iter().copied(), MORSEL_ROWS);
            chunks.into_iter().map(|chunk| (weights[chunk.clone()].iter().sum(), chunk)).collect::<Vec<_>>()
        };
        let groups = Arc::new(groups);
        let task = |(weight, chunk)| {
            let (grouper, groups) = (self.clone(), groups.clone());
            Task::new(weight, move || grouper.finish(&groups, chunk))
        };
        Ok(chunks.into_iter().map(task).collect())
    }

    fn finish(&self, groups: &Groups, chunk: Range<usize>) -> Result<Batch> {
        let (outputs, bounds) = match self.outputs.folded() {
            Some(folded) => (folded.finish(&groups.states(folded, chunk.clone()), chunk.len())?, None),
            None => {
                let (mut batch, bounds) = groups.rows(chunk.clone());
                if let Some(order) = &self.order {
                    let labels = Column::ints(Type::Long, Ranges::between(&bounds).repeat(|group| group as i64));
                    batch = batch.take(&sort_rows(&[(&labels, false), (batch.column(order)?, false)], batch.rows()));
                }
                self.outputs.of_groups(Scope::new(&batch, &bounds))?
            }
        };
        let stamps = self.stamps(&groups.buckets[chunk.clone()])?;
        let mut columns: Vec<Column> =
            stamps.into_iter().chain(groups.keys.iter().map(|key| key.slice(chunk.clone()))).collect();
        let mut rows = chunk.len();
        if let Some(bounds) = bounds {
            let labels = Ranges::between(&bounds).labels();
            columns.iter_mut().for_each(|column| *column = column.take(&labels));
            rows = labels.len();
        }
        columns.extend(outputs);
        Ok(Batch::new(self.schema.clone(), columns, rows))
    }

    /// The column of stamps, if there are buckets.
    pub(super) fn stamps(&self, buckets: &[i64]) -> Result<Option<Column>> {
        let Some(panes) = &self.panes else { return Ok(None) };
        let mut stamps = Vec::with_capacity(buckets.len());
        for same in buckets.chunk_by(|a, b| a == b) {
            stamps.resize(stamps.len() + same.len(), panes.stamp(same[0])?);
        }
        Ok(Some(Column::ints(Type::Timestamp, stamps)))
    }
}
