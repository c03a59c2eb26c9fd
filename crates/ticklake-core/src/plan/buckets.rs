//! Time divided into buckets.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Period;
use crate::time::{DAY, Zone, civil_from_days, clamped, day_of, days_from_months, months_from_days};

/// Numbered edges, one unit of time apart. Edge 0 is the origin.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Grid {
    /// Units of elapsed time.
    Elapsed {
        /// The instant of edge 0.
        origin: i64,
        /// Nanoseconds from one edge to the next.
        unit: i64,
    },
    /// Local days, which may last 23 or 25 hours.
    Days {
        /// What the clock reads at edge 0.
        origin: i64,
        /// Whose clock it is.
        zone: Zone,
    },
    /// Local months. A month that lacks the origin's day uses its last.
    Months {
        /// What the clock reads at edge 0.
        origin: i64,
        /// Whose clock it is.
        zone: Zone,
    },
}

impl Grid {
    /// The instant of an edge, which may be beyond what a timestamp holds.
    #[inline]
    pub fn exact_edge(&self, number: i128) -> i128 {
        // Further out than this, every edge is beyond all timestamps.
        const FAR: i128 = 1_000_000;
        match self {
            Self::Elapsed { origin, unit } => i128::from(*origin) + number.clamp(-1 << 64, 1 << 64) * i128::from(*unit),
            Self::Days { origin, zone } => {
                zone.instant(i128::from(*origin) + number.clamp(-FAR, FAR) * i128::from(DAY))
            }
            Self::Months { origin, zone } => {
                let month = months_from_days(day_of(*origin)) + number.clamp(-FAR, FAR) as i64;
                let day_of_month = civil_from_days(day_of(*origin)).2;
                let date = (days_from_months(month) + day_of_month - 1).min(days_from_months(month + 1) - 1);
                zone.instant(i128::from(date) * i128::from(DAY) + i128::from(origin.rem_euclid(DAY)))
            }
        }
    }

    /// The instant of an edge, or the nearest timestamp.
    #[inline]
    pub fn edge(&self, number: i128) -> i64 {
        clamped(self.exact_edge(number))
    }

    /// The number of the last edge at or before `time`.
    pub fn locate(&self, time: i64) -> i128 {
        let mut number = match self {
            Self::Elapsed { origin, unit } => {
                return (i128::from(time) - i128::from(*origin)).div_euclid((*unit).into());
            }
            Self::Days { origin, .. } => i128::from(day_of(time) - day_of(*origin)) + 2,
            Self::Months { origin, .. } => {
                i128::from(months_from_days(day_of(time)) - months_from_days(day_of(*origin))) + 1
            }
        };
        while self.exact_edge(number) > time.into() {
            number -= 1;
        }
        number
    }
}

/// Buckets of `size` units each, counted from a grid's origin.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buckets {
    /// The timestamp column that is divided.
    pub column: String,
    /// The name of the column of stamps.
    pub name: String,
    /// The units.
    pub grid: Grid,
    /// Units in a bucket, above 0.
    pub size: i64,
    /// The period that the input's rows lie in. A bucket is stamped with its start or the period's, whichever is later,
    /// and exists only if it starts before the period ends.
    pub period: Period,
    /// If given, a bucket is stamped with its end and takes the rows of so many units before that.
    pub window: Option<i64>,
    /// If given, each group also gets its empty buckets.
    pub rack: Option<Rack>,
}

impl Buckets {
    /// The units in a *pane*: the longest piece of time of which every bucket and window is made.
    pub fn pane(&self) -> i64 {
        let (mut units, mut rest) = (self.size, self.window.unwrap_or(self.size));
        while rest > 0 {
            (units, rest) = (rest, units % rest);
        }
        units
    }
}

/// Which empty buckets a group gets: those that overlap the period, unless they lie wholly on holidays.
///
/// They hold the aggregates of nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rack {
    /// The holidays.
    pub holidays: Holidays,
    /// The zone of their dates.
    pub zone: Zone,
}

/// Dates on which a market is closed, in days since 1970-01-01.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Holidays {
    /// The same dates, perhaps none, for every group.
    Dates(BTreeSet<i64>),
    /// For each group, the dates on which every exchange among its rows is closed. With no exchange there are none.
    ByExchange {
        /// The input's text column that names a row's exchange.
        column: String,
        /// Each exchange's holidays.
        calendar: BTreeMap<String, BTreeSet<i64>>,
    },
}
