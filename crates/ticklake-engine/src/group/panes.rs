//! Panes: the longest equal pieces of time of which every bucket and moving window is made.

use std::ops::{Range, RangeInclusive};

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch, f64x8, i64x8};
use ticklake_core::plan::{Buckets, Grid};
use ticklake_core::{Error, NULL, Result, simd, time};

use crate::ranges::Ranges;
use crate::{lanes, search};

/// With more rows than this in a pane, searching for its end beats looking at every time.
const SEARCHED_ROWS: i64 = 256;
/// Below this, about three days, a float holds a time exactly and has bits to spare for dividing it.
const EXACT_NANOSECONDS: u64 = 1 << 48;
/// As the exponent of a float, this makes its lowest bits a whole number: a conversion that every processor has.
const WHOLE: f64 = (1_u64 << 52) as f64;
/// With this many rows in a pane, handling it as a range beats handling each row. Tuned on bars-by-venue.
const SEVERAL: usize = 24;

/// Whether floats can tell the panes of the times from `first` to `last`.
#[inline(always)]
fn divides_exactly(first: i64, last: i64, width: i64) -> bool {
    last.abs_diff(first).max(width as u64) < EXACT_NANOSECONDS
        && first.checked_abs().and_then(|time| time.checked_add(width)).is_some()
}

/// How many of the ascending times are before `edge`. Quickest when those are few, or all.
fn gallop(times: &[i64], edge: i64) -> usize {
    if times.last().is_none_or(|&last| last < edge) {
        return times.len();
    }
    let (mut start, mut stride) = (0, 32);
    while times.get(start + stride).is_some_and(|&time| time < edge) {
        start += stride;
        stride *= 2;
    }
    start + times[start..times.len().min(start + stride)].partition_point(|&time| time < edge)
}

#[derive(Clone)]
pub(super) struct Panes {
    pub(super) buckets: Buckets,
    /// The grid's units in a pane.
    units: i64,
    /// The origin and the nanoseconds in a pane, if the panes are equally long.
    even: Option<(i64, i64)>,
}

impl Panes {
    pub(super) fn new(buckets: &Buckets) -> Result<Self> {
        let (units, rest) = (buckets.size, buckets.window.unwrap_or(buckets.size));
        if units <= 0 || rest <= 0 || matches!(buckets.grid, Grid::Elapsed { unit: ..=0, .. }) {
            return Err(Error::invalid("buckets and windows must have a length"));
        }
        let units = buckets.pane();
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

    /// The first edge of a bucket from which no window reaches back before a time.
    pub(super) fn edge_after(&self, time: i64) -> i64 {
        let Buckets { grid, size, window, .. } = &self.buckets;
        let (size, last) = (i128::from(*size), grid.locate(time - 1));
        grid.edge(((last + window.map_or(0, |units| i128::from(units) - size).max(0)).div_euclid(size) + 1) * size)
    }

    /// When a bucket's window starts.
    pub(super) fn window_start(&self, bucket: i128) -> i64 {
        let Buckets { grid, size, window, .. } = &self.buckets;
        grid.edge((bucket + 1) * i128::from(*size) - i128::from(window.unwrap_or(*size)))
    }

    /// About how many panes a day touches.
    pub(super) fn in_a_day(&self) -> usize {
        let width = self.buckets.grid.exact_edge(self.units.into()) - self.buckets.grid.exact_edge(0);
        (i128::from(time::DAY) / width.max(1)) as usize + 2
    }

    /// About how many nanoseconds a bucket or its window lasts, whichever is longer.
    pub(super) fn width(&self) -> i64 {
        let Buckets { grid, size, window, .. } = &self.buckets;
        time::clamped(grid.exact_edge((*size).max(window.unwrap_or(0)).into()) - grid.exact_edge(0))
    }

    /// [`Self::locate`] for many times. A calendar is slow to consult, and a time is often in the last one's pane.
    fn remembering(&self) -> impl FnMut(i64) -> (i64, i64) {
        let (mut pane, mut known) = (0, 0..0);
        move |time| {
            if !known.contains(&time) {
                (pane, known.end) = self.locate(time);
                known.start = time;
            }
            (pane, known.end)
        }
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
        let mut cuts = Cuts { bounds: Vec::new(), panes: Vec::new(), runs: vec![0] };
        let mut locate = self.remembering();
        for Range { mut start, end } in runs.iter() {
            match self.even.filter(|(_, width)| divides_exactly(times[start], times[end - 1], *width)) {
                Some((_, width)) => {
                    let ((pane, edge), length) = (self.locate(times[start]), times[end - 1] - times[start]);
                    if width.saturating_mul((end - start) as i64) / SEARCHED_ROWS <= length.max(width) {
                        cuts.divide(simd, times, start..end, pane, edge - width..edge);
                    } else {
                        cuts.search(times, start..end, pane, edge - width..edge);
                    }
                }
                None => {
                    while start < end {
                        let (pane, edge) = locate(times[start]);
                        cuts.panes.push(pane);
                        cuts.bounds.push(start as u32);
                        start += 1 + gallop(&times[start + 1..end], edge);
                    }
                }
            }
            cuts.runs.push(cuts.panes.len() as u32);
        }
        cuts.bounds.push(times.len() as u32);
        cuts
    }

    /// Whether the panes of runs, within which the times ascend, mostly hold several rows.
    pub(super) fn hold_several(&self, times: &[i64], runs: Ranges) -> bool {
        let Some((_, width)) = self.even else { return true };
        let panes = |rows: Range<usize>| {
            (times[rows.end - 1].abs_diff(times[rows.start]) as f64 / width as f64 + 1.0).min(rows.len() as f64)
        };
        runs.len() * SEVERAL <= times.len()
            && runs.iter().map(panes).sum::<f64>() * SEVERAL as f64 <= times.len() as f64
    }

    /// The pane of each time, in any order.
    pub(super) fn of_each(&self, times: &[i64]) -> Vec<i64> {
        if let Some(((_, width), (first, last))) = self.even.zip(simd::extremes(times))
            && divides_exactly(first, last, width)
        {
            let ((pane, edge), per_nanosecond) = (self.locate(first), 1.0 / width as f64);
            return simd::map(times, move |time| {
                let elapsed = f64::from_bits((time - (edge - width)) as u64 | WHOLE.to_bits()) - (WHOLE - 0.5);
                (((elapsed * per_nanosecond).floor() + WHOLE).to_bits() - WHOLE.to_bits()) as i64 + pane
            });
        }
        let mut locate = self.remembering();
        times.iter().map(|&time| locate(time).0).collect()
    }

    /// How moving windows are made of panes, if there are any.
    pub(super) fn shape(&self) -> Option<Shape> {
        let Buckets { size, window, ref period, .. } = self.buckets;
        let last_bucket = time::clamped(self.bucket_at(period.end - 1)).min(i64::MAX - 1);
        Some(Shape { per_bucket: size / self.units, per_window: window? / self.units, last_bucket })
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

/// How many panes there are in a bucket, and in the window that ends with it.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    per_bucket: i64,
    per_window: i64,
    last_bucket: i64,
}

impl Shape {
    /// Buckets that are their own windows, and so their own panes.
    pub(super) const PLAIN: Self = Self { per_bucket: 1, per_window: 1, last_bucket: i64::MAX };

    /// The panes in a bucket's window.
    pub(super) fn panes_of(self, bucket: i64) -> RangeInclusive<i64> {
        let last = bucket.saturating_mul(self.per_bucket).saturating_add(self.per_bucket - 1);
        last.saturating_sub(self.per_window - 1)..=last
    }

    /// The buckets whose windows hold a pane. A pane may lie between windows.
    #[inline]
    pub(super) fn buckets_of(self, pane: i64) -> RangeInclusive<i64> {
        let bucket = |pane: i64| if self.per_bucket == 1 { pane } else { pane.div_euclid(self.per_bucket) };
        bucket(pane)..=bucket(pane.saturating_add(self.per_window - self.per_bucket)).min(self.last_bucket)
    }

    /// How many buckets a window spans.
    pub(super) fn overlap(self) -> i64 {
        self.per_window / self.per_bucket
    }
}

/// Runs cut into ranges of one pane each.
pub(super) struct Cuts {
    pub(super) bounds: Vec<u32>,
    pub(super) panes: Vec<i64>,
    /// The bounds of the runs among the ranges.
    pub(super) runs: Vec<u32>,
}

impl Cuts {
    /// Adds the ranges of a run by searching for each pane's start. The run begins in `pane`, which lasts for `span`.
    fn search(&mut self, times: &[i64], run: Range<usize>, pane: i64, span: Range<i64>) {
        let edges: Vec<i64> = (span.end..=times[run.end - 1]).step_by((span.end - span.start) as usize).collect();
        let mut starts = vec![run.start as u32];
        search::bisect(&edges, 0, times, run.clone(), &mut starts);
        starts.push(run.end as u32);
        for (pane, rows) in (pane..).zip(Ranges::between(&starts).iter()).filter(|(_, rows)| !rows.is_empty()) {
            self.panes.push(pane);
            self.bounds.push(rows.start as u32);
        }
    }

    /// Adds the ranges of a run by dividing every time, with no branch. The run begins in `pane`, which lasts for `span`.
    #[inline(always)]
    fn divide<S: Simd>(&mut self, simd: S, times: &[i64], run: Range<usize>, pane: i64, span: Range<i64>) {
        let per_nanosecond = 1.0 / (span.end - span.start) as f64;
        let found = self.bounds.len();
        let most = run.len().min(((times[run.end - 1] - span.start) as f64 * per_nanosecond) as usize + 2);
        self.bounds.resize(found + most + 8, 0);
        self.panes.resize(found + most + 8, 0);
        let (mut found, mut previous) = (found, i64x8::splat(simd, NULL));
        for start in run.clone().step_by(8) {
            let times = lanes::Chunk::at(simd, start..run.end).ints(times);
            let elapsed = ((times - span.start) | WHOLE.to_bits() as i64).bitcast::<f64x8<S>>() - (WHOLE - 0.5);
            let panes =
                ((elapsed * per_nanosecond).floor() + WHOLE).bitcast::<i64x8<S>>() - WHOLE.to_bits() as i64 + pane;
            let is_new = panes.simd_ne(previous.slide::<7>(panes)) & times.simd_ne(NULL);
            panes.compress(is_new).store_slice(&mut self.panes[found..found + 8]);
            found += lanes::write_rows(simd, start, is_new, &mut self.bounds[found..]);
            previous = panes;
        }
        self.bounds.truncate(found);
        self.panes.truncate(found);
    }
}

#[cfg(test)]
mod tests {
    use ticklake_core::plan::Period;

    use super::*;

    #[test]
    fn runs_are_cut_where_division_says() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let (origin, unit) = (random.i64(-1 << 60..1 << 60), random.i64(1..2 << random.clone().u32(0..50)));
            let (mut times, mut bounds) = (Vec::new(), vec![0]);
            for _ in 0..3 {
                let panes = 1 << random.u32(0..8);
                let near_an_edge =
                    |_| origin + random.i64(-panes..panes) * unit + [-1, 0, unit / 2][random.usize(0..3)];
                let mut run: Vec<i64> =
                    (0..1 << fastrand::Rng::with_seed(unit as u64).u32(0..12)).map(near_an_edge).collect();
                run.sort_unstable();
                times.extend(run);
                bounds.push(times.len() as u32);
            }
            let grid = Grid::Elapsed { origin, unit };
            let buckets = Buckets {
                column: String::new(),
                name: String::new(),
                grid,
                size: 1,
                period: Period::ALL,
                window: None,
                rack: None,
            };
            let cuts = Panes::new(&buckets).unwrap().cut(&times, Ranges::between(&bounds));

            let want: Vec<i64> = times.iter().map(|time| (time - origin).div_euclid(unit)).collect();
            assert_eq!(Panes::new(&buckets).unwrap().of_each(&times), want);
            let is_start = |&row: &u32| bounds.contains(&row) || want[row as usize] != want[row as usize - 1];
            assert_eq!(cuts.bounds, (0..=times.len() as u32).filter(is_start).collect::<Vec<_>>());
            assert_eq!(Ranges::between(&cuts.bounds).repeat(|range| cuts.panes[range]), want);
        }
    }
}
