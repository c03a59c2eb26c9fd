//! Finds a series' buckets.

use std::ops::Range;

use ticklake_core::expr::Typed;
use ticklake_core::plan::{Cut, Grid, Series};
use ticklake_core::{Batch, Column, Result};

use super::align::Aligned;
use super::layout::Layout;
use crate::eval::Scope;
use crate::scan::Runs;
use crate::{lanes, search};

/// The buckets of some consecutive rows.
struct Buckets {
    /// When the first one starts.
    start: i64,
    ends: Vec<End>,
}

/// Where a bucket ends.
#[derive(Clone, Copy)]
struct End {
    /// The row after its last.
    row: u32,
    time: i64,
    /// The row that closed it, if one did.
    closed_by: Option<u32>,
}

impl Buckets {
    fn during(&self, bucket: usize) -> Range<i64> {
        bucket.checked_sub(1).map_or(self.start, |before| self.ends[before].time)..self.ends[bucket].time
    }

    fn holding(&self, row: u32) -> usize {
        self.ends.partition_point(|end| end.row <= row)
    }
}

/// How buckets are cut and which of them give rows.
pub(super) struct Bucketing<'a> {
    pub(super) series: &'a Series,
    pub(super) cut: &'a Cut,
    pub(super) condition: Option<&'a Typed>,
    pub(super) idle_groups: bool,
    /// Refuses so many rows, if they are too many to build.
    pub(super) check_rows: &'a dyn Fn(usize) -> Result<()>,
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
    /// The buckets that begin in `during`. `stored` is the rows before they were aligned; `has_series` says whether an id
    /// with no rows has buckets.
    pub(super) fn layout(
        &self,
        (stored, runs): (&Batch, &Runs),
        rows: &Aligned,
        during: &Range<i64>,
        has_series: bool,
    ) -> Result<Layout> {
        let per_group = matches!(self.cut, Cut::Ticks { per_group: true, .. } | Cut::Condition { per_group: true, .. });
        match rows.origins.as_deref().filter(|_| !per_group) {
            Some(origins) => self.split(&self.cutter(Scope::new(stored, &runs.bounds), during)?, runs, rows, origins),
            None => Ok(self.of_each_group(&self.cutter(rows.scope(), during)?, rows, has_series)),
        }
    }

    /// Buckets that are cut on each group's own ticks. With no keys, a group is an id.
    fn of_each_group(&self, cutter: &Cutter, rows: &Aligned, has_series: bool) -> Layout {
        let mut layout = Layout::default();
        for (group, own) in rows.groups().iter().enumerate().filter(|(_, own)| has_series || !own.is_empty()) {
            let (buckets, mut row) = (cutter.cut(own.clone()), own.start);
            for (bucket, end) in buckets.ends.iter().enumerate() {
                let held = row..end.row as usize;
                row = held.end;
                if rows.origins.is_none() || !held.is_empty() || (self.idle_groups && row > own.start) {
                    let tie = end.closed_by.map_or(i64::MAX, |tick| rows.origin(tick as usize) as i64);
                    layout.push(group, held, buckets.during(bucket), tie);
                }
            }
        }
        layout
    }

    /// Buckets that are cut on all of an id's ticks as stored, and then split among its groups.
    fn split(&self, cutter: &Cutter, runs: &Runs, rows: &Aligned, origins: &[u32]) -> Result<Layout> {
        let (mut layout, mut groups) = (Layout::default(), 0..0);
        for (id, ticks) in runs.ids.iter().zip(runs.ranges().iter()) {
            groups = groups.end..rows.ids.partition_point(|other| other <= id);
            let buckets = cutter.cut(ticks);
            let first_bucket = |group: usize| buckets.holding(origins[rows.bounds[group] as usize]);
            if self.idle_groups {
                let made: usize = groups.clone().map(|group| buckets.ends.len() - first_bucket(group)).sum();
                (self.check_rows)(layout.len() + made)?;
            }
            for group in groups.clone() {
                let (mut rest, mut bucket) = (rows.rows_of(group), first_bucket(group));
                while let Some(end) = buckets.ends.get(bucket) {
                    let next = rest.clone().find(|&row| origins[row] >= end.row).unwrap_or(rest.end);
                    layout.push(group, rest.start..next, buckets.during(bucket), bucket as i64);
                    rest.start = next;
                    bucket = match origins[rest.clone()].first() {
                        _ if self.idle_groups => bucket + 1,
                        Some(&row) => buckets.holding(row),
                        None => break,
                    };
                }
            }
        }
        Ok(layout)
    }

    fn cutter<'a>(&'a self, scope: Scope<'a>, during: &Range<i64>) -> Result<Cutter<'a>> {
        let Series { start, end, time, .. } = self.series;
        let edges = match self.cut {
            Cut::Time { grid, size } => {
                let edges = Edges { series: self.series, grid, size: *size };
                (edges.first_from(during.start)..=edges.first_from(during.end)).map(|edge| edges.time(edge)).collect()
            }
            _ => vec![*start, *end],
        };
        let closes = self.condition.map(|condition| scope.per_row(condition)).transpose()?;
        Ok(Cutter { cut: self.cut, times: scope.batch.column(time)?.as_ints(), closes, edges, end: *end })
    }
}

/// Cuts ranges of a batch's rows into buckets.
struct Cutter<'a> {
    cut: &'a Cut,
    times: &'a [i64],
    /// Whether the condition holds at each row, if there is one.
    closes: Option<Column>,
    /// The first bucket's start, and then the end of each that ends at a fixed time.
    edges: Vec<i64>,
    /// When the series ends.
    end: i64,
}

impl Cutter<'_> {
    fn cut(&self, rows: Range<usize>) -> Buckets {
        let last = End { row: rows.end as u32, time: self.end, closed_by: None };
        let closed_by = |row: usize, is_inside: bool| End {
            row: row as u32 + u32::from(is_inside),
            time: self.times[row],
            closed_by: Some(row as u32),
        };
        let ends = match (self.cut, &self.closes) {
            (&Cut::Ticks { count, .. }, _) => {
                let count = usize::try_from(count).unwrap_or(usize::MAX);
                let leftover = (!rows.len().is_multiple_of(count)).then_some(last);
                rows.skip(count - 1).step_by(count).map(|row| closed_by(row, true)).chain(leftover).collect()
            }
            (Cut::Condition { is_last, .. }, Some(closes)) => {
                let closing =
                    lanes::true_rows(&ticklake_core::simd::bits(&closes.as_ints()[rows.clone()], |closes| closes == 1));
                closing.iter().map(|&tick| closed_by(rows.start + tick as usize, *is_last)).chain([last]).collect()
            }
            _ => {
                let mut found = Vec::new();
                search::positions(&self.edges[1..], 0, self.times, rows, &mut found);
                // The last bucket also takes the ticks that are stamped with its very end.
                let end = |(&time, row)| if time == self.end { last } else { End { row, time, closed_by: None } };
                self.edges[1..].iter().zip(found).map(end).collect()
            }
        };
        Buckets { start: self.edges[0], ends }
    }
}
