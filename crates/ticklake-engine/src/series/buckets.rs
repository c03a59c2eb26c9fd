//! Finds a series' buckets.

use std::ops::Range;

use ticklake_core::expr::Typed;
use ticklake_core::plan::{Cut, Grid, Series};
use ticklake_core::time::ALL_TIME;
use ticklake_core::{Batch, Column, Result};

use super::align::Aligned;
use super::layout::Layout;
use crate::eval::Scope;
use crate::group::check_made_rows;
use crate::lanes;
use crate::scan::Runs;

/// Where a bucket ends.
#[derive(Clone, Copy)]
struct End {
    /// How many of the ticks lie in it and the buckets before.
    ticks: usize,
    time: i64,
    /// The place among the ticks of the one that closed it, if one did.
    closed_by: Option<usize>,
}

/// How buckets are cut and which of them give rows.
pub(super) struct Bucketing<'a> {
    pub(super) series: &'a Series,
    pub(super) cut: &'a Cut,
    pub(super) condition: Option<&'a Typed>,
    pub(super) idle_groups: bool,
}

/// The edges of buckets of time, the first and the last being the series' own.
pub(super) struct Edges<'a> {
    pub(super) series: &'a Series,
    pub(super) grid: &'a Grid,
    pub(super) size: i64,
}

impl Edges<'_> {
    /// The number of the first edge at or after a time, or of the last edge.
    pub(super) fn first_from(&self, time: i64) -> i128 {
        match time.min(self.series.end) {
            time if time <= self.series.start => 0,
            time => self.grid.locate(time - 1).max(0).div_euclid(self.size.into()) + 1,
        }
    }

    pub(super) fn time(&self, edge: i128) -> i64 {
        if edge == 0 { self.series.start } else { self.grid.edge(edge * i128::from(self.size)).min(self.series.end) }
    }
}

impl Bucketing<'_> {
    /// The buckets that begin in `during`. `stored` is the rows before they were aligned; `has_series` says which groups
    /// exist even with no rows.
    pub(super) fn layout(
        &self,
        stored: (&Batch, &Runs),
        rows: &Aligned,
        during: &Range<i64>,
        has_series: bool,
    ) -> Result<Layout> {
        let mut layout = Layout::default();
        let is_grouped = rows.origins.is_some();
        let per_group = matches!(self.cut, Cut::Ticks { per_group: true, .. } | Cut::Condition { per_group: true, .. });
        let scope = if per_group || !is_grouped { rows.scope() } else { Scope::new(stored.0, &stored.1.bounds) };
        let times = scope.batch.column(&self.series.time)?.as_ints();
        let closes = self.condition.map(|condition| scope.per_row(condition)).transpose()?;
        let (first, edges) = self.edges(during);
        let (mut ends, mut cut_run) = (Vec::new(), None);

        for (group, own) in rows.groups().iter().enumerate().filter(|(_, own)| has_series || !own.is_empty()) {
            // The ticks on which the buckets are cut: the group's own, or all of its id's.
            let ticks = if per_group || !is_grouped {
                own.clone()
            } else {
                let run = stored.1.ids.partition_point(|&id| id < rows.ids[group]);
                stored.1.bounds[run] as usize..stored.1.bounds[run + 1] as usize
            };
            if cut_run.replace(ticks.clone()) != Some(ticks.clone()) {
                ends =
                    self.ends(&times[ticks.clone()], closes.as_ref().map(|closes| closes.slice(ticks.clone())), &edges);
            }
            check_made_rows((layout.len() + ends.len()) as i128, "bucketInterval")?;
            let place = |row: usize| if per_group { row } else { rows.origin(row) } - ticks.start;
            let (mut row, mut bucket) = (own.start, 0);
            while bucket < ends.len() {
                if is_grouped && !per_group && (!self.idle_groups || row == own.start) {
                    let Some(next) = (row < own.end).then(|| place(row)) else { break };
                    bucket += ends[bucket..].partition_point(|end| end.ticks <= next);
                }
                let (end, start) = (ends[bucket], row);
                row = if is_grouped {
                    (row..own.end).find(|&row| place(row) >= end.ticks).unwrap_or(own.end)
                } else {
                    own.start + end.ticks
                };
                let tie = match end.closed_by.filter(|_| per_group) {
                    Some(tick) => rows.origin(own.start + tick) as i64,
                    None if per_group => i64::MAX,
                    None => bucket as i64,
                };
                if !is_grouped || row > start || (self.idle_groups && row > own.start) {
                    layout.push(
                        group,
                        start..row,
                        bucket.checked_sub(1).map_or(first, |before| ends[before].time)..end.time,
                        tie,
                    );
                }
                bucket += 1;
            }
        }
        Ok(layout)
    }

    /// When the first bucket that begins in `during` does, and when each of those that are cut by time ends.
    fn edges(&self, during: &Range<i64>) -> (i64, Vec<i64>) {
        let Cut::Time { grid, size } = self.cut else { return (self.series.start, vec![self.series.end]) };
        let edges = Edges { series: self.series, grid, size: *size };
        let (first, last) = (edges.first_from(during.start), edges.first_from(during.end));
        (edges.time(first), (first + 1..=last).map(|edge| edges.time(edge)).collect())
    }

    fn ends(&self, times: &[i64], closes: Option<Column>, edges: &[i64]) -> Vec<End> {
        let last = End { ticks: times.len(), time: self.series.end, closed_by: None };
        let closed_by = |tick: usize, is_last: bool| End {
            ticks: tick + usize::from(is_last),
            time: times[tick],
            closed_by: Some(tick),
        };
        match (self.cut, closes) {
            (&Cut::Ticks { count, .. }, _) => {
                let count = usize::try_from(count).unwrap_or(usize::MAX);
                let full = (0..times.len()).skip(count - 1).step_by(count).map(|tick| closed_by(tick, true));
                full.chain((!times.len().is_multiple_of(count)).then_some(last)).collect()
            }
            (Cut::Condition { is_last, .. }, Some(closes)) => lanes::true_rows(closes.as_ints())
                .iter()
                .map(|&tick| closed_by(tick as usize, *is_last))
                .chain([last])
                .collect(),
            _ => {
                // The last bucket also takes the ticks that are stamped with its very end.
                let limits: Vec<i64> =
                    edges.iter().map(|&edge| if edge == self.series.end { ALL_TIME.end } else { edge }).collect();
                let mut ticks = Vec::new();
                lanes::positions(&limits, 0, times, 0..times.len(), &mut ticks);
                edges
                    .iter()
                    .zip(ticks)
                    .map(|(&time, ticks)| End { ticks: ticks as usize, time, closed_by: None })
                    .collect()
            }
        }
    }
}
