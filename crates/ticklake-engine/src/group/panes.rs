//! Panes: the longest equal pieces of time of which every bucket and moving window is made.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use ticklake_core::plan::{Buckets, Grid};
use ticklake_core::{Error, NULL, Result, time};

use crate::ranges::Ranges;
use crate::simd;

pub(super) struct Panes {
    pub(super) buckets: Buckets,
    /// The grid's units in a pane.
    units: i64,
    /// The origin and the nanoseconds in a pane, if the panes are equally long.
    even: Option<(i64, i64)>,
}

impl Panes {
    pub(super) fn new(buckets: &Buckets) -> Result<Self> {
        let (mut units, mut rest) = (buckets.size, buckets.window.unwrap_or(buckets.size));
        if units <= 0 || rest <= 0 || matches!(buckets.grid, Grid::Elapsed { unit: ..=0, .. }) {
            return Err(Error::invalid("buckets and windows must have a length"));
        }
        while rest != 0 {
            (units, rest) = (rest, units % rest);
        }
        let even = match buckets.grid {
            Grid::Elapsed { origin, unit } => unit.checked_mul(units).map(|width| (origin, width)),
            _ => None,
        };
        Ok(Self { buckets: buckets.clone(), units, even })
    }

    /// The pane that holds a time, and when that pane ends. Null has a pane of its own, before all others.
    #[inline(always)]
    pub(super) fn locate(&self, time: i64) -> (i64, i64) {
        if let Some((origin, width)) = self.even
            && time >= origin
            && let Some(elapsed) = time.checked_sub(origin)
        {
            let (pane, into) = (elapsed as u64 / width as u64, elapsed as u64 % width as u64);
            return (pane as i64, time.saturating_add(width - into as i64));
        }
        self.locate_on_grid(time)
    }

    fn locate_on_grid(&self, time: i64) -> (i64, i64) {
        if time == NULL {
            return (NULL, NULL + 1);
        }
        let (grid, units) = (&self.buckets.grid, i128::from(self.units));
        let pane = grid.locate(time).div_euclid(units);
        (time::clamped(pane), grid.edge((pane + 1) * units))
    }

    /// Cuts runs, within which the times ascend, where the panes change. Gives the bounds, and each range's pane and run.
    pub(super) fn cut(&self, times: &[i64], runs: Ranges) -> Cuts {
        dispatch!(Level::new(), simd => self.cut_with(simd, times, runs))
    }

    #[inline(always)]
    fn cut_with<S: Simd>(&self, simd: S, times: &[i64], runs: Ranges) -> Cuts {
        let mut cuts = Cuts { bounds: vec![0], panes: Vec::new(), runs: vec![0] };
        for Range { mut start, end } in runs.iter() {
            while start < end {
                let (pane, edge) = self.locate(times[start]);
                start = simd::advance(simd, times, start + 1..end, edge);
                cuts.panes.push(pane);
                cuts.bounds.push(start as u32);
            }
            cuts.runs.push(cuts.panes.len() as u32);
        }
        cuts
    }

    /// The pane of each time, in any order.
    pub(super) fn of_each(&self, times: &[i64]) -> Vec<i64> {
        let (mut pane, mut known) = (0, 0..0);
        let locate = |time: &i64| {
            if !known.contains(time) {
                (pane, known.end) = self.locate(*time);
                known.start = *time;
            }
            pane
        };
        times.iter().map(locate).collect()
    }

    /// The panes in a bucket, and in its window.
    pub(super) fn per_bucket_and_window(&self) -> (i128, i128) {
        let Buckets { size, window, .. } = self.buckets;
        ((size / self.units).into(), (window.unwrap_or(size) / self.units).into())
    }

    /// The bucket whose own span holds a time.
    pub(super) fn bucket_at(&self, time: i64) -> i128 {
        self.buckets.grid.locate(time).div_euclid(self.buckets.size.into())
    }

    /// A bucket's own span, within the period's range.
    pub(super) fn span(&self, bucket: i128) -> Range<i64> {
        let Buckets { grid, size, period, .. } = &self.buckets;
        let edge = |bucket: i128| grid.edge(bucket * i128::from(*size));
        edge(bucket).max(period.start)..edge(bucket + 1).min(period.end)
    }

    pub(super) fn stamp(&self, bucket: i64) -> Result<i64> {
        let Buckets { grid, size, window, .. } = &self.buckets;
        match window {
            _ if bucket == NULL => Ok(NULL),
            None => Ok(self.span(bucket.into()).start),
            Some(_) => time::checked(grid.exact_edge((i128::from(bucket) + 1) * i128::from(*size)))
                .ok_or_else(|| Error::invalid("overflow: a window ends after 2262, the last year of a timestamp")),
        }
    }
}

/// Runs cut into ranges of one pane each.
pub(super) struct Cuts {
    pub(super) bounds: Vec<u32>,
    pub(super) panes: Vec<i64>,
    /// The bounds of the runs among the ranges.
    pub(super) runs: Vec<u32>,
}
