//! Finds a series' sliding windows.
//!
//! A length of time and a number of ticks are the same thing on different *clocks*: the ticks' times, or their numbers.

use std::ops::Range;

use ticklake_core::plan::{Length, Series, SlidingRows};
use ticklake_core::{Batch, Result, simd};

use super::align::Aligned;
use super::layout::Layout;
use crate::ranges::{Ranges, Windows};
use crate::scan::Runs;
use crate::search;

pub(super) struct Sliding<'a> {
    pub(super) series: &'a Series,
    pub(super) length: &'a Length,
    pub(super) rows: SlidingRows,
    /// Whether the windows' starts in time are wanted.
    pub(super) with_starts: bool,
}

/// The ticks among which a window's are counted.
struct Counted<'a> {
    /// Each aligned row's number among them.
    numbers: Vec<i64>,
    times: &'a [i64],
    /// For each group, the numbers that its series or the group itself has.
    extents: Vec<Range<i64>>,
}

impl Counted<'_> {
    /// For each row, the time of the tick that is counted so far after it, if there is one.
    fn times_at(&self, groups: Ranges, distance: i64, otherwise: i64) -> Vec<i64> {
        let time = |(number, group): (&i64, u32)| match number.saturating_add(distance) {
            number if self.extents[group as usize].contains(&number) => self.times[number as usize],
            _ => otherwise,
        };
        self.numbers.iter().zip(groups.labels()).map(time).collect()
    }
}

impl Sliding<'_> {
    /// The windows that end in `during`. `stored` is the rows before they were aligned.
    pub(super) fn layout(&self, stored: (&Batch, &Runs), rows: &Aligned, during: &Range<i64>) -> Result<Layout> {
        let (times, groups) = (rows.batch.column(&self.series.time)?.as_ints(), rows.groups());
        let (start, is_forward) = (self.series.start, self.rows == SlidingRows::Departures);
        let moved = |by: i64| simd::map(times, move |time| time.saturating_add(by));
        let counted;
        // For every row: when its window starts, if that is wanted, and when it ends, if not with the row.
        let (clock, starts, ends) = match *self.length {
            Length::Time(width) if self.rows == SlidingRows::ArrivalsAndExits => {
                let firsts = far_ends(times, 1 - width, groups, groups);
                return Ok(with_exits(&firsts, rows, times, width, during));
            }
            Length::Time(width) => {
                let starts = self.with_starts.then(|| moved(if is_forward { 0 } else { -width }));
                (Some((&times[..], width)), starts, is_forward.then(|| moved(width)))
            }
            Length::Ticks { count, per_group } => {
                counted = self.counted(stored, rows, per_group)?;
                let before = if is_forward { -1 } else { -count };
                let starts = self.with_starts.then(|| counted.times_at(groups, before, start));
                // A window that is never complete ends after every series.
                let ends = is_forward.then(|| counted.times_at(groups, count - 1, i64::MAX));
                (Some((&counted.numbers[..], count)), starts, ends)
            }
            Length::All | Length::Months { .. } => (None, self.with_starts.then(|| vec![start; times.len()]), None),
        };

        let all_ends = ends.as_deref().unwrap_or(times);
        let from = |rows: &Range<usize>, time| rows.start + all_ends[rows.clone()].partition_point(|&end| end < time);
        let kept: Windows =
            groups.iter().map(|rows| from(&rows, during.start)..from(&rows, during.end.max(during.start))).collect();
        let mut layout = Layout { own: kept.ranges().rows(), ..Layout::default() };
        kept.ranges()
            .iter()
            .for_each(|own| layout.bounds.push(layout.bounds[layout.bounds.len() - 1] + own.len() as u32));
        let after_own = || simd::map(&layout.own, |row| row + 1);
        layout.windows = match clock {
            Some((clock, width)) if is_forward => {
                Windows { starts: layout.own.clone(), ends: far_ends(clock, width, kept.ranges(), groups) }
            }
            Some((clock, width)) => {
                Windows { starts: far_ends(clock, 1 - width, kept.ranges(), groups), ends: after_own() }
            }
            None => Windows { starts: layout.of_group(&rows.bounds), ends: after_own() },
        };
        let of_own = |values: &[i64]| layout.own.iter().map(|&row| values[row as usize]).collect::<Vec<_>>();
        layout.starts = starts.map(|starts| of_own(&starts)).unwrap_or_default();
        layout.ends = if is_forward || self.with_starts { of_own(all_ends) } else { Vec::new() };
        if let Some(origins) = &rows.origins {
            layout.ties = layout.own.iter().map(|&row| origins[row as usize].into()).collect();
        }
        Ok(layout)
    }

    fn counted<'a>(
        &self,
        (stored, runs): (&'a Batch, &Runs),
        rows: &'a Aligned,
        per_group: bool,
    ) -> Result<Counted<'a>> {
        let extent = |bounds: &[u32], place: usize| bounds[place].into()..bounds[place + 1].into();
        Ok(match rows.origins.as_ref().filter(|_| !per_group) {
            Some(origins) => Counted {
                numbers: simd::map(origins, i64::from),
                times: stored.column(&self.series.time)?.as_ints(),
                extents: rows
                    .ids
                    .iter()
                    .map(|id| extent(&runs.bounds, runs.ids.partition_point(|earlier| earlier < id)))
                    .collect(),
            },
            None => Counted {
                numbers: (0..rows.batch.rows() as i64).collect(),
                times: rows.batch.column(&self.series.time)?.as_ints(),
                extents: (0..rows.ids.len()).map(|group| extent(&rows.bounds, group)).collect(),
            },
        })
    }
}

/// For each row of `own`, which has a range in each group, its group's first row that is `shift` later on a clock.
fn far_ends(clock: &[i64], shift: i64, own: Ranges, groups: Ranges) -> Vec<u32> {
    let mut found = Vec::with_capacity(clock.len());
    own.iter()
        .zip(groups.iter())
        .for_each(|(own, group)| search::positions(&clock[own], shift, clock, group, &mut found));
    found
}

/// The window that ends with each row and begins at its item of `firsts`, and one at each instant when ticks leave and none
/// arrives, as far as they end in `during`. Exits come before the arrivals of their stamp.
fn with_exits(firsts: &[u32], rows: &Aligned, times: &[i64], width: i64, during: &Range<i64>) -> Layout {
    let mut layout = Layout::default();
    for (group, own) in rows.groups().iter().enumerate() {
        let mut leaving = own.start;
        for arriving in own.start..=own.end {
            let arrival = if arriving < own.end { times[arriving] } else { i64::MAX };
            while leaving < arriving && times[leaving].saturating_add(width) <= arrival {
                let (time, exit) = (times[leaving], times[leaving].saturating_add(width));
                leaving += times[leaving..arriving].iter().take_while(|&&tick| tick == time).count();
                if exit < arrival && during.contains(&exit) {
                    layout.push(group, leaving..arriving, time..exit, -1);
                }
            }
            if arriving < own.end && during.contains(&arrival) {
                let window = firsts[arriving] as usize..arriving + 1;
                layout.push(group, window, arrival.saturating_sub(width)..arrival, rows.origin(arriving) as i64);
            }
        }
    }
    layout
}
