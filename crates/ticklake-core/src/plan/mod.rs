//! Plans: what every dialect's request becomes, and all that the engine runs.
//!
//! A plan says which rows are wanted and in what order, never how to find them. The engine moves periods and conditions
//! on the id into the scan, reads only the columns that are used, and sorts only where the order can be seen.

mod buckets;
mod check;
mod display;
mod period;
mod series;
mod walk;

use std::time::Duration;

pub use buckets::{Buckets, Grid, Holidays, Rack};
pub use period::{Period, Slice};
use serde::{Deserialize, Serialize};
pub use series::{
    Choice, Chosen, Cut, Frames, Joined, Length, Policy, Series, Side, SlidingRows, Summary, TimeJoin, WindowJoin,
};

use crate::time::Zone;
use crate::{Batch, Expr};

/// A plan, and how its result is delivered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Query {
    /// The rows.
    pub plan: Plan,
    /// The zone in which the result's timestamps are shown.
    #[serde(default)]
    pub zone: Zone,
    /// The only columns that are shown in that zone, if not all. The others stay in UTC.
    #[serde(default)]
    pub zoned_columns: Option<Vec<String>>,
    /// How long the query may run.
    #[serde(default)]
    pub timeout: Option<Duration>,
    /// Whether conditions are tested row by row in the order written, and not in the order that is quickest.
    #[serde(default)]
    pub as_written: bool,
    /// Whether the answer is a description of the work, in the columns `proc` and `query`, and not its result.
    #[serde(default)]
    pub describes: bool,
    /// How many of the first columns are keys, for a client that has keyed tables.
    #[serde(default)]
    pub keys: usize,
    /// The only back ends of a gateway that are asked, if not all.
    #[serde(default)]
    pub procs: Option<Vec<String>>,
}

impl From<Plan> for Query {
    fn from(plan: Plan) -> Self {
        let (zone, zoned_columns) = (Zone::UTC, None);
        Self { plan, zone, zoned_columns, timeout: None, as_written: false, describes: false, keys: 0, procs: None }
    }
}

/// A tree of operators, each of which makes an ordered table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Plan {
    /// A table's ticks in *tick order*: by time, then id, then arrival.
    Scan(String),
    /// These rows.
    Values(Batch),
    /// An operator on the rows of another plan.
    Apply(Box<Plan>, Box<Operator>),
}

impl Plan {
    /// The input and the operator, unless this is a source of rows.
    pub fn last_step(&self) -> Option<(&Self, &Operator)> {
        if let Self::Apply(input, operator) = self { Some((input, operator)) } else { None }
    }

    /// This plan's rows, passed through an operator.
    #[must_use]
    pub fn then(self, operator: Operator) -> Self {
        Self::Apply(Box::new(self), Box::new(operator))
    }
}

/// A step from one table to another. Rows keep their order unless said.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Operator {
    /// Keeps the rows whose timestamp `column` is in a period.
    During {
        /// A timestamp column. Null is in no period.
        column: String,
        /// The times to keep.
        period: Period,
    },
    /// Keeps the rows where a boolean is true. Its aggregates and uniform functions see all the input rows.
    Filter(Expr),
    /// Computes columns, a row for each input row. Aggregates and uniform functions see all the input rows.
    Project(Vec<Named>),
    /// Appends a long column of this name that numbers the rows from 0.
    Number(String),
    /// Applies cancellations and corrections to ticks that come straight from a scan.
    Correct(Corrections),
    /// Groups rows and computes outputs for each group.
    Aggregate(Aggregation),
    /// Replaces nulls.
    Fill(Fill),
    /// Sorts, keeping the order of ties. The first key is the most significant.
    Sort(Vec<SortKey>),
    /// Keeps the first n rows or, if n is negative, the last −n.
    Limit(i64),
    /// Adds the rows of further plans, which have the same columns, after the input's.
    Append(Vec<Plan>),
    /// Adds the columns that the input lacks from another plan, which has as many rows.
    Beside(Plan),
    /// Aggregates each series over its buckets or sliding windows.
    Summarise(Summary),
    /// Gives each tick aggregates over a window of other ticks.
    JoinWindows(WindowJoin),
    /// Gives each tick the latest of other ticks.
    JoinByTime(TimeJoin),
}

/// An expression and the name of its column.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Named {
    /// The name.
    pub name: String,
    /// The values.
    pub expr: Expr,
}

impl Named {
    /// A computed column.
    pub fn new(name: impl Into<String>, expr: Expr) -> Self {
        Self { name: name.into(), expr }
    }

    /// A column under its own name.
    pub fn column(name: &str) -> Self {
        Self::new(name, Expr::column(name))
    }
}

/// A grouping. Its columns are the bucket's stamp, the keys and the outputs, and its rows ascend by stamp and keys.
///
/// A group gives one row if no output is per row. Otherwise it gives a row for each of its own, or for each value of a
/// lone `distinct`, with the single values repeated.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Aggregation {
    /// How time is divided, if it is.
    pub buckets: Option<Buckets>,
    /// What tells groups apart. Null is a key like any other.
    pub keys: Vec<Named>,
    /// What is computed from each group's rows, in their order.
    pub outputs: Vec<Named>,
    /// With no buckets and no keys, whether an input of no rows is still one group.
    pub group_of_nothing: bool,
}

/// A table of amendments, each of which acts on the first tick that has its time, its id and its original values.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Corrections {
    /// The table, whose rows are applied in tick order.
    pub table: String,
    /// The rows that remove their tick.
    pub cancels: Expr,
    /// The rows that write new values to their tick.
    pub corrects: Expr,
    /// Tick columns, each with the value that it must hold. Null matches anything.
    pub originals: Vec<Named>,
    /// Tick columns other than the time and id, each with its new value. Null changes nothing.
    pub replacements: Vec<Named>,
}

/// A replacement of nulls within groups.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fill {
    /// What replaces a null.
    pub method: FillMethod,
    /// The columns that tell groups apart. No value crosses from one group to another.
    pub by: Vec<String>,
    /// The columns to fill. Those that the method does not suit are left alone.
    pub columns: Vec<String>,
}

/// What replaces a null.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FillMethod {
    /// 0, in numeric columns.
    Zero,
    /// The latest value that is not null.
    Forward,
    /// In numeric columns, which become floats, the line between the values on either side.
    Linear {
        /// The timestamp column that measures the line, or none for the rows' places in their group.
        along: Option<String>,
    },
}

/// A column to sort by.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SortKey {
    /// The column.
    pub column: String,
    /// Whether the greatest comes first, and so null last.
    pub descending: bool,
}
