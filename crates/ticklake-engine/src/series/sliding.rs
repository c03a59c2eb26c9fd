//! Finds a series' sliding windows.
//!
//! A length of time and a number of ticks are the same thing on different *clocks*: the ticks' times, or their numbers.

use ticklake_core::plan::{Length, Series, SlidingRows};
use ticklake_core::{Batch, Result, simd};

use super::align::Aligned;
use super::layout::Layout;
use crate::lanes;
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
    extents: Vec<std::ops::Range<i64>>,
}

impl Sliding<'_> {
    /// `stored` is the rows before they were aligned.
    pub(super) fn layout(&self, stored: (&Batch, &Runs), rows: &Aligned) -> Result<Layout> {
        let times = rows.batch.column(&self.series.time)?.as_ints();
        let (counted, width) = match *self.length {
            Length::Ticks { count, per_group } => (Some(self.counted(stored, rows, per_group)?), count),
            Length::Time(width) => (None, width),
            Length::All | Length::Months { .. } => (None, i64::MAX),
        };
        let clock = counted.as_ref().map_or(&times[..], |counted| &counted.numbers);
        let is_forward = self.rows == SlidingRows::Departures;
        let mut far_ends = Vec::with_capacity(times.len());
        for group in rows.groups().iter() {
            match self.length {
                Length::All => far_ends.resize(group.end, group.start as u32),
                _ => lanes::positions(
                    &clock[group.clone()],
                    if is_forward { width } else { 1 - width },
                    clock,
                    group,
                    &mut far_ends,
                ),
            }
        }

        let own: Vec<u32> = (0..times.len() as u32).collect();
        let mut layout = Layout { groups: rows.groups().labels(), ends: times.to_vec(), ..Layout::default() };
        (layout.windows.starts, layout.windows.ends) =
            if is_forward { (own.clone(), far_ends) } else { (far_ends, simd::map(&own, |row| row + 1)) };
        layout.ties = rows.origins.iter().flatten().map(|&origin| origin.into()).collect();
        layout.own = own;
        // The time of the tick that is counted so far from each row's, if there is one.
        let counted_at = |counted: &Counted, distance: i64, otherwise: i64| -> Vec<i64> {
            let time = |(number, &group): (&i64, &u32)| {
                let number = Some(number.saturating_add(distance))
                    .filter(|number| counted.extents[group as usize].contains(number));
                number.map_or(otherwise, |number| counted.times[number as usize])
            };
            counted.numbers.iter().zip(&layout.groups).map(time).collect()
        };
        match (&counted, is_forward) {
            (Some(counted), true) => {
                (layout.starts, layout.ends) =
                    (counted_at(counted, -1, self.series.start), counted_at(counted, width - 1, i64::MAX))
            }
            (None, true) => {
                (layout.starts, layout.ends) =
                    (times.to_vec(), simd::map(times, move |time| time.saturating_add(width)))
            }
            _ if !self.with_starts => {}
            (Some(counted), false) => layout.starts = counted_at(counted, -width, self.series.start),
            (None, false) if *self.length == Length::All => layout.starts = vec![self.series.start; times.len()],
            (None, false) => layout.starts = simd::map(times, move |time| time.saturating_sub(width)),
        }
        Ok(match (self.rows, self.length) {
            (SlidingRows::ArrivalsAndExits, Length::Time(width)) => with_exits(&layout, rows, times, *width),
            _ => layout,
        })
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

/// Adds a window at each instant when ticks leave, unless one arrives then. Exits come before the arrivals of their stamp.
fn with_exits(arrivals: &Layout, rows: &Aligned, times: &[i64], width: i64) -> Layout {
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
                let window = arrivals.windows.starts[arriving] as usize..arriving + 1;
                layout.push(group, window, arrival.saturating_sub(width)..arrival, rows.origin(arriving) as i64);
            }
        }
    }
    layout
}
