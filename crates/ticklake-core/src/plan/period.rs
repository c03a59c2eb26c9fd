//! The times that a request asks about.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::time::{ALL_TIME, DAY, Zone, clamped};

/// The range `[start, end)`, or the part of it that lies in a daily slice.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Period {
    /// The first instant.
    pub start: i64,
    /// The instant after the last.
    pub end: i64,
    /// The hours of each day that count, if not all.
    #[serde(default)]
    pub slice: Option<Slice>,
}

/// The times of day `[from, to)` on each local date, in nanoseconds after midnight by the clock.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slice {
    /// Whose clock it is.
    pub zone: Zone,
    /// When the slice opens.
    pub from: i64,
    /// When it closes: on the next date, if this is before `from`.
    pub to: i64,
}

impl Period {
    /// Every instant.
    pub const ALL: Self = Self::of(ALL_TIME);

    /// A whole range.
    pub const fn of(range: Range<i64>) -> Self {
        Self { start: range.start, end: range.end, slice: None }
    }

    /// The range, without regard to the slice.
    pub fn range(&self) -> Range<i64> {
        self.start..self.end
    }

    /// The parts of the period that lie in `within`: ascending, disjoint and not empty.
    pub fn intervals(&self, within: Range<i64>) -> Vec<Range<i64>> {
        let (start, end) = (self.start.max(within.start), self.end.min(within.end));
        let Some(Slice { zone, from, to }) = &self.slice else {
            return (start < end).then_some(start..end).into_iter().collect();
        };
        let day = i128::from(DAY);
        let to = if to < from { to + DAY } else { *to };
        let on = |date: i128, time: i64| clamped(zone.instant(date * day + i128::from(time)));
        let mut covered = start;
        let dates = zone.wall(start).div_euclid(day) - 1..=zone.wall(end).div_euclid(day);
        let intervals = dates.map(|date| {
            let interval = on(date, *from).max(covered)..on(date, to).min(end);
            covered = covered.max(interval.end);
            interval
        });
        intervals.filter(|interval| !interval.is_empty()).collect()
    }
}
