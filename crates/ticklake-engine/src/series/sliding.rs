//! Finds a series' sliding windows.
//!
//! A length of time and a number of ticks are the same thing on different *clocks*: the ticks' times, or their numbers.

use std::ops::Range;

use ticklake_core::plan::{Length, Series, SlidingRows};
use ticklake_core::{Batch, Result, simd};

use super::align::Aligned;
use super::layout::Layout;
use crate::lanes;
use crate::ranges::Windows;
use crate::scan::Runs;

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
    /// For each row, given its group, the time of the tick that is counted so far after it, if there is one.
    fn times_at(&self, groups: &[u32], distance: i64, otherwise: i64) -> Vec<i64> {
        let time = |(number, &group): (&i64, &u32)| match number.saturating_add(distance) {
            number if self.extents[group as usize].contains(&number) => self.times[number as usize],
            _ => otherwise,
        };
        self.numbers.iter().zip(groups).map(time).collect()
    }
}

impl Sliding<'_> {
    /// `stored` is the rows before they were aligned.
    pub(super) fn layout(&self, stored: (&Batch, &Runs), rows: &Aligned) -> Result<Layout> {
        let times = rows.batch.column(&self.series.time)?.as_ints();
        let (start, is_forward) = (self.series.start, self.rows == SlidingRows::Departures);
        let own: Vec<u32> = (0..times.len() as u32).collect();
        let ties = rows.origins.iter().flatten().map(|&origin| origin.into()).collect();
        let mut layout = Layout { groups: rows.groups().labels(), ties, own, ..Layout::default() };
        let Layout { windows, groups, starts, ends, own, .. } = &mut layout;
        match *self.length {
            Length::Ticks { count, per_group } => {
                let counted = self.counted(stored, rows, per_group)?;
                *windows = on_clock(&counted.numbers, count, is_forward, rows, own);
                if self.with_starts {
                    *starts = counted.times_at(groups, if is_forward { -1 } else { -count }, start);
                }
                // A window that is never complete ends after every series.
                *ends = if is_forward { counted.times_at(groups, count - 1, i64::MAX) } else { times.to_vec() };
            }
            Length::Time(width) => {
                *windows = on_clock(times, width, is_forward, rows, own);
                if self.rows == SlidingRows::ArrivalsAndExits {
                    return Ok(with_exits(&windows.starts, rows, times, width));
                }
                let moved = |by: i64| simd::map(times, move |time| time.saturating_add(by));
                if self.with_starts {
                    *starts = moved(if is_forward { 0 } else { -width });
                }
                *ends = if is_forward { moved(width) } else { times.to_vec() };
            }
            Length::All | Length::Months { .. } => {
                *windows = Windows {
                    starts: rows.groups().repeat(|group| rows.bounds[group]),
                    ends: simd::map(own, |row| row + 1),
                };
                if self.with_starts {
                    *starts = vec![start; times.len()];
                }
                *ends = times.to_vec();
            }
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

/// For each of the rows `own`, the window of a width on a clock that begins with it or, if not forward, ends with it.
fn on_clock(clock: &[i64], width: i64, is_forward: bool, rows: &Aligned, own: &[u32]) -> Windows {
    let (mut far_ends, shift) = (Vec::with_capacity(own.len()), if is_forward { width } else { 1 - width });
    for group in rows.groups().iter() {
        lanes::positions(&clock[group.clone()], shift, clock, group, &mut far_ends);
    }
    if is_forward {
        return Windows { starts: own.to_vec(), ends: far_ends };
    }
    Windows { starts: far_ends, ends: simd::map(own, |row| row + 1) }
}

/// The window that ends with each row and begins at its item of `firsts`, and one at each instant when ticks leave and none
/// arrives. Exits come before the arrivals of their stamp.
fn with_exits(firsts: &[u32], rows: &Aligned, times: &[i64], width: i64) -> Layout {
    let mut layout = Layout::default();
    for (group, own) in rows.groups().iter().enumerate() {
        let mut leaving = own.start;
        for arriving in own.start..=own.end {
            let arrival = if arriving < own.end { times[arriving] } else { i64::MAX };
            while leaving < arriving && times[leaving].saturating_add(width) <= arrival {
                let (time, exit) = (times[leaving], times[leaving].saturating_add(width));
                leaving += times[leaving..arriving].iter().take_while(|&&tick| tick == time).count();
                if exit < arrival {
                    layout.push(group, leaving..arriving, time..exit, -1);
                }
            }
            if arriving < own.end {
                let window = firsts[arriving] as usize..arriving + 1;
                layout.push(group, window, arrival.saturating_sub(width)..arrival, rows.origin(arriving) as i64);
            }
        }
    }
    layout
}
