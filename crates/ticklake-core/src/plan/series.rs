//! Operators on *series*: each id's ticks in order of time, handled apart from every other id's.
//!
//! Their results begin with the time and the id, and come by id and then by time.

use serde::{Deserialize, Serialize};

use super::{Grid, Named, Plan};
use crate::Expr;
use crate::time::Zone;

/// How an operator's input is read as series.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// The timestamp column, which is never null. Ties keep the input's order.
    pub time: String,
    /// The text column that tells series apart.
    pub id: String,
    /// When the series begin.
    pub start: i64,
    /// When they end. A row at this very instant, as an earlier operator may stamp one, still counts.
    pub end: i64,
    /// The ids, even those that have no rows. By default they are those that have.
    #[serde(default)]
    pub ids: Option<Vec<String>>,
}

/// A further input of a join.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Joined {
    /// The rows.
    pub plan: Plan,
    /// Their time column.
    pub time: String,
    /// Their id column.
    pub id: String,
}

/// Aggregates over each series' *frames*: its buckets or its sliding windows.
///
/// The columns are the stamp, the id, the keys, the chosen ticks' fields and the outputs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The series.
    pub series: Series,
    /// The frames.
    pub frames: Frames,
    /// What splits a series into groups, each of which has its own frames.
    pub keys: Vec<Named>,
    /// The ticks that each frame gives a row for. Without this it gives one row.
    #[serde(default)]
    pub choice: Option<Choice>,
    /// One value for each frame.
    pub outputs: Vec<Named>,
}

/// How a series is divided.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Frames {
    /// Buckets, which follow one another from the series' start to its end.
    Buckets {
        /// Where one ends and the next begins.
        cut: Cut,
        /// Whether a bucket is stamped with its start, and not its end.
        stamped_at_start: bool,
        /// Whether a group that has had a tick gets a row in each later bucket, even one in which it has none.
        idle_groups: bool,
    },
    /// A window for each tick.
    Sliding {
        /// How much a window holds.
        length: Length,
        /// Which windows there are.
        rows: SlidingRows,
    },
}

/// Where buckets end. The last always ends with the series.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Cut {
    /// Nowhere else.
    Never,
    /// At every `size`th edge of a grid whose origin is the series' start.
    Time {
        /// The units.
        grid: Grid,
        /// Units in a bucket.
        size: i64,
    },
    /// With every `count`th tick.
    Ticks {
        /// Ticks in a bucket.
        count: i64,
        /// Whether each group counts its own ticks.
        per_group: bool,
    },
    /// At each tick for which a condition holds.
    Condition {
        /// A boolean, whose uniform functions see the whole series or group.
        condition: Expr,
        /// Whether that tick is the last of its bucket, and not the first of the next.
        is_last: bool,
        /// Whether each group ends its own buckets.
        per_group: bool,
    },
}

/// How far back from its end a window reaches.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Length {
    /// To the series' start.
    All,
    /// So many nanoseconds. A tick exactly that far back is outside.
    Time(i64),
    /// So many ticks.
    Ticks {
        /// The number of ticks.
        count: i64,
        /// Whether only the group's own are counted. In a join they always are.
        per_group: bool,
    },
    /// So many months on a calendar. Only in a join.
    Months {
        /// The number of months.
        count: i64,
        /// Whose calendar it is.
        zone: Zone,
    },
}

/// The windows of a sliding frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SlidingRows {
    /// For each tick, the window that ends with it.
    Arrivals,
    /// Those and, for a length of time, the window at each instant when ticks leave and none arrives.
    ArrivalsAndExits,
    /// For each tick, the window that begins with it, if that is complete by the series' end.
    Departures,
}

/// Ticks that are chosen from each frame, and what is copied from them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Choice {
    /// Which ticks.
    pub ticks: Chosen,
    /// Values for each of them. In buckets, aggregates and uniform functions see the tick's bucket.
    pub fields: Vec<Named>,
    /// Whether a frame from which nothing is chosen still gives a row, with null fields.
    pub or_nulls: bool,
}

/// Which ticks of a frame are chosen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Chosen {
    /// The one that a sliding window is for.
    Own,
    /// Up to so many from the front.
    First(usize),
    /// Up to so many from the back.
    Last(usize),
    /// Those with the highest or lowest values, in order of time. Nulls are not chosen.
    Extreme {
        /// The values.
        by: Expr,
        /// Whether the highest are wanted.
        highest: bool,
        /// Up to how many.
        count: usize,
        /// Whether later ticks win ties.
        latest: bool,
    },
    /// One for each distinct key, in the order of the keys' first appearance.
    Distinct {
        /// The keys.
        keys: Vec<Expr>,
        /// Whether it is the key's last tick, and not its first.
        latest: bool,
    },
    /// Of the n ticks with no null key, sorted, the one at `k * n / count` for each k from 1 to `count - 1`.
    Quantiles {
        /// The keys, each with whether it descends.
        by: Vec<(Expr, bool)>,
        /// The number of quantiles.
        count: usize,
        /// A column for k, after the fields.
        name: String,
    },
    /// Each key's first tick, by descending total weight. Each key goes to the lightest of some parts so far.
    Partition {
        /// The keys.
        key: Expr,
        /// The weights.
        weight: Expr,
        /// The number of parts.
        count: usize,
        /// A column for the part's number, from 0, after the fields.
        name: String,
    },
}

/// Gives each tick aggregates over a window of another input's ticks of the same id and keys.
///
/// The columns are the time, the id, the outputs and `columns`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WindowJoin {
    /// The series that pass through.
    pub series: Series,
    /// The ticks that are aggregated.
    pub other: Joined,
    /// Columns of both that must be equal.
    pub keys: Vec<String>,
    /// How many nanoseconds before its tick a window ends.
    pub delay: i64,
    /// Whether ticks at that very instant are inside.
    pub includes_end: bool,
    /// How far back from there it reaches.
    pub length: Length,
    /// One value for each window.
    pub outputs: Vec<Named>,
    /// Values from the tick that passes through.
    pub columns: Vec<Named>,
}

/// Gives each tick of the leading inputs the latest tick of every other input that has its id and keys.
///
/// The columns are the time, the id and each side's columns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TimeJoin {
    /// The first input's series. Ticks before their start may be partners, but never lead.
    pub series: Series,
    /// The further inputs.
    pub others: Vec<Joined>,
    /// One for each input, the first included.
    pub sides: Vec<Side>,
    /// Columns of all the inputs that must be equal. In the result they come from the leading tick.
    pub keys: Vec<String>,
    /// A long column of all the inputs that orders ticks of one time before the inputs' order does. It too comes from the
    /// leading tick.
    #[serde(default)]
    pub sequence: Option<String>,
    /// Which tick is the latest.
    pub policy: Policy,
    /// Whether a partner must have exactly the leading tick's time.
    pub same_time: bool,
    /// Whether a tick that lacks a partner is dropped, and not given nulls.
    pub is_inner: bool,
}

/// An input's part in a [`TimeJoin`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Side {
    /// Whether each of its ticks gives a row.
    pub leads: bool,
    /// Values from its tick.
    pub columns: Vec<Named>,
}

/// Which of an input's ticks is the partner of a leading tick at time T.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Policy {
    /// The last before T, or at T if the input is listed before the leader.
    ArrivalOrder,
    /// The last at or before T.
    Latest,
    /// The first of those with the latest time at or before T.
    FirstOfLatest,
    /// The last at or before T. Of the leading ticks with one time and keys, only the last gives a row.
    LatestTicks,
}
