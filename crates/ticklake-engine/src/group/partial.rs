//! What one morsel adds to the groups that it touches.

use std::ops::RangeInclusive;
use std::sync::Arc;

use ticklake_core::order::Grouping;
use ticklake_core::{Batch, Column, Dictionary, NO_ROW, Result};

use super::Grouper;
use super::panes::Cuts;
use super::slots::{RowPanes, Slots};
use crate::aggregate::{Partition, States};
use crate::eval;
use crate::ranges::Ranges;
use crate::scan::Runs;

/// Entries, each with a pane and keys. Several entries may belong to one group.
pub(super) struct Partial {
    /// Each entry's pane, which is 0 without buckets.
    pub(super) panes: Vec<i64>,
    /// The least and the greatest of those.
    pub(super) extent: RangeInclusive<i64>,
    pub(super) keys: Vec<Column>,
    pub(super) body: Body,
}

pub(super) enum Body {
    /// For each aggregate, each entry's state.
    States(Vec<States>),
    /// The rows, and each entry's bounds among them.
    Rows(Batch, Vec<u32>),
}

impl Partial {
    pub(super) fn new(panes: Vec<i64>, keys: Vec<Column>, body: Body) -> Self {
        let (least, greatest) =
            panes.iter().fold((i64::MAX, i64::MIN), |(least, most), &pane| (least.min(pane), most.max(pane)));
        Self { panes, extent: least..=greatest, keys, body }
    }

    pub(super) fn bytes(&self) -> usize {
        let body = match &self.body {
            Body::States(states) => states.iter().flatten().map(Column::bytes).sum(),
            Body::Rows(batch, bounds) => batch.bytes() + size_of_val(&bounds[..]),
        };
        body + size_of_val(&self.panes[..]) + self.keys.iter().map(Column::bytes).sum::<usize>()
    }
}

impl Grouper {
    /// The partial of a morsel, with its runs and their ids if it is ticks.
    pub(super) fn partial(&self, batch: &Batch, runs: Option<(&Runs, &Arc<Dictionary>)>) -> Result<Partial> {
        let bucketed = self.panes.as_ref().map(|panes| Ok((panes, batch.column(&panes.buckets.column)?.as_ints())));
        let bucketed = bucketed.transpose()?;
        // Ranges of a row or two cost more than finding each row's pane.
        let is_worth_cutting = |(runs, _): &(&Runs, _)| {
            self.keys_of_id.is_some() || bucketed.is_none_or(|(panes, times)| panes.hold_several(times, runs.ranges()))
        };
        let cuts = runs.filter(is_worth_cutting).map(|(runs, _)| match bucketed.filter(|_| self.is_bucketed_by_time) {
            Some((panes, times)) => panes.cut(times, runs.ranges()),
            None => Cuts {
                bounds: runs.bounds.clone(),
                panes: vec![0; runs.ids.len()],
                runs: (0..runs.bounds.len() as u32).collect(),
            },
        });

        if let Some((keys, cuts)) = runs.and_then(|(runs, ids)| self.keys_of(&runs.ids, ids)).zip(cuts.as_ref()) {
            let keys = keys?.iter().map(|key| Ranges::between(&cuts.runs).spread(key)).collect();
            let body = self.body(batch, Partition::Ranges(Ranges::between(&cuts.bounds)))?;
            return Ok(Partial::new(cuts.panes.clone(), keys, body));
        }

        let keys = self.keys.iter().map(|key| eval::per_row(key, batch)).collect::<Result<Vec<_>>>()?;
        let panes = match (bucketed, cuts.filter(|_| self.is_bucketed_by_time)) {
            (_, Some(cuts)) => RowPanes::Cut(cuts),
            (Some((panes, times)), None) => RowPanes::Each(panes.of_each(times)),
            (None, None) => {
                RowPanes::Cut(Cuts { bounds: vec![0, batch.rows() as u32], panes: vec![0], runs: Vec::new() })
            }
        };
        let Slots { of_row, examples } = Slots::new(&panes, &keys, batch.rows());
        let slots = examples.len();
        let (used, examples): (Vec<u32>, Vec<u32>) = (0..).zip(examples).filter(|(_, row)| *row != NO_ROW).unzip();
        let entry_panes = examples.iter().map(|&row| panes.of_row(row)).collect();
        let body = self.body(batch, Partition::Slots { of_row: &of_row, slots, used: &used })?;
        Ok(Partial::new(entry_panes, keys.iter().map(|key| key.take(&examples)).collect(), body))
    }

    fn body(&self, batch: &Batch, partition: Partition) -> Result<Body> {
        let Some(folded) = self.outputs.folded() else {
            let order = self.order.as_deref().filter(|order| !self.outputs.reads.has(order));
            let rows = batch.select(&self.outputs.reads.names().chain(order).collect::<Vec<_>>())?;
            return Ok(match partition {
                Partition::Ranges(ranges) => Body::Rows(rows, [&[0], ranges.ends].concat()),
                Partition::Slots { of_row, slots, .. } => {
                    let Grouping { order, bounds } = Grouping::by_labels(of_row, slots);
                    Body::Rows(rows.take(&order), bounds)
                }
            });
        };
        let times = self.order.as_ref().map(|order| batch.column(order)).transpose()?.map(|times| &times.as_ints()[..]);
        folded.states(batch, times, partition).map(Body::States)
    }
}
