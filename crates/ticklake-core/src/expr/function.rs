//! The functions of the language, with their names and numbers of arguments.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Type;
use crate::time::Zone;

/// Any function.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Function {
    /// A value for each row, from that row alone.
    Row(RowFunction),
    /// One value from a group's rows.
    Aggregate(Aggregate),
    /// A value for each row, from its group's rows in order.
    Uniform(Uniform),
    /// A group's values, each at its first appearance. It stands under an aggregate, or as a query's only output.
    Distinct,
    /// `(f;x) fby g`. The arguments are the call `f x`, and then the keys.
    By,
    /// An aggregate of a frame's rows once some are dropped: those whose value is null or, for `first` and `last`, those
    /// whose value equals a further argument, if there is one.
    Sampled {
        /// The aggregate.
        aggregate: Aggregate,
        /// Whether the last row before the frame is put in front of it, unless its own first is exactly at its start.
        state: bool,
    },
    /// For each row, how many of its group sort strictly before it by the arguments. Each flag says whether one descends.
    Ahead(Vec<bool>),
    /// One word of an aggregate's state over a group's rows, as a long.
    Word(State, usize),
    /// The states whose words are the arguments, merged over a group: one word of that, or else its value.
    Merged(State, Option<usize>),
}

/// The mergeable state of an aggregate, which a table can hold as a long column for each of its words.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// The aggregate.
    pub aggregate: Aggregate,
    /// The type that it takes its first argument as.
    pub input: Type,
}

/// A function of one row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RowFunction {
    /// `x+y`.
    Add,
    /// `x-y`.
    Subtract,
    /// `x*y`.
    Multiply,
    /// `x%y`, always a float.
    Divide,
    /// `x xexp y`.
    Power,
    /// `x div y`, rounding down.
    Div,
    /// `x mod y`.
    Mod,
    /// `x=y` and its kin.
    Compare(Comparison),
    /// `x within (a;b)`, with both ends.
    Within,
    /// `x in y`.
    In,
    /// `x like "pattern"`.
    Like,
    /// `x&y`: the lesser, which for booleans is *and*.
    Lesser,
    /// `x|y`: the greater, which for booleans is *or*.
    Greater,
    /// `not x`.
    Not,
    /// `null x`.
    IsNull,
    /// `x^y`: y, or x where y is null.
    Coalesce,
    /// `?[c;a;b]`.
    If,
    /// `neg x`.
    Neg,
    /// `abs x`.
    Abs,
    /// `sqrt x`.
    Sqrt,
    /// `exp x`.
    Exp,
    /// `log x`.
    Log,
    /// `floor x`.
    Floor,
    /// `ceiling x`.
    Ceiling,
    /// `signum x`.
    Signum,
    /// `n xbar x`: x rounded down to a multiple of n.
    Xbar,
    /// `` `type$x ``.
    Cast(Type),
    /// `` `hh$x `` and its kin.
    Part(Part),
    /// Text replaced through a table. Text that is not in the table stays.
    Lookup(Arc<BTreeMap<String, String>>),
    /// The value of the state whose words are the arguments.
    Finish(State),
    /// What a zone's clocks read at a timestamp.
    Wall(Zone),
    /// When a zone's clocks read the same as at a timestamp, some days or months later.
    Later {
        /// How many, which may be negative.
        count: i64,
        /// Whether they are months, and not days. A month that lacks the day uses its last.
        months: bool,
        /// Whose calendar it is.
        zone: Zone,
    },
}

/// How two values are compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Comparison {
    /// `=`.
    Equal,
    /// `<>`.
    NotEqual,
    /// `<`.
    Less,
    /// `<=`.
    AtMost,
    /// `>`.
    More,
    /// `>=`.
    AtLeast,
}

impl Comparison {
    /// The comparison that says the same of its sides once they have changed places.
    #[must_use]
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::More,
            Self::AtMost => Self::AtLeast,
            Self::More => Self::Less,
            Self::AtLeast => Self::AtMost,
            symmetric => symmetric,
        }
    }

    /// The comparison that holds wherever this one does not. Null is below everything, so there is no third case.
    #[must_use]
    pub fn opposite(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::AtLeast,
            Self::AtMost => Self::More,
            Self::More => Self::AtMost,
            Self::AtLeast => Self::Less,
        }
    }
}

/// A field of a calendar or a clock, as a long.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    /// `year`.
    Year,
    /// `mm`: the month of the year, from 1.
    Month,
    /// `dd`: the day of the month, from 1.
    Day,
    /// `hh`: the hour.
    Hour,
    /// `uu`: the minute of the hour.
    Minute,
    /// `ss`: the second of the minute.
    Second,
}

/// A function that makes one value from many rows. Nulls are skipped unless said.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Aggregate {
    /// The number of rows, null or not.
    Count,
    /// The first row's value, null or not.
    First,
    /// The last row's value, null or not.
    Last,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// The total.
    Sum,
    /// The product.
    Prd,
    /// The mean.
    Avg,
    /// The median.
    Med,
    /// The variance, over n.
    Var,
    /// The standard deviation, over n.
    Dev,
    /// The variance, over n − 1.
    Svar,
    /// The standard deviation, over n − 1.
    Sdev,
    /// `w wsum x`: the total of the products.
    Wsum,
    /// `w wavg x`: the weighted mean.
    Wavg,
    /// The covariance, over n.
    Cov,
    /// The covariance, over n − 1.
    Scov,
    /// Pearson's correlation.
    Cor,
    /// The slope of the least-squares line of the first argument on the second.
    Slope,
    /// Where that line meets the axis.
    Intercept,
    /// The number of distinct rows of the arguments, null being a value.
    NumDistinct,
    /// The mean of this power of the deviations, in standard deviations.
    Moment(u8),
    /// The value at a percentile, where a value's rank counts those below it and half of its equals.
    Percentile {
        /// From 0 to 100.
        percent: f64,
        /// Whether it lies between the values ranked on either side, and is not the least one ranked at or above.
        interpolates: bool,
    },
    /// The second argument, in the row where the first is extreme.
    AtExtreme {
        /// Whether that is the highest.
        highest: bool,
        /// Whether later rows win ties.
        latest: bool,
    },
    /// The mean of the values over a frame's time, each standing until the next.
    TimeWeighted {
        /// The rate per second at which the weight of an instant decays with its age.
        decay: f64,
    },
    /// The mean in which each value weighs less than the one after it.
    Decayed {
        /// The ratio of those weights.
        keeps: f64,
        /// Whether the first value also stands for all that came before it.
        is_seeded: bool,
    },
    /// The last value over the first.
    ReturnRatio,
}

/// The highest power that [`Aggregate::Moment`] takes.
pub const MOST_DEGREES: u8 = 16;

impl Aggregate {
    /// The name and the number of arguments of an aggregate that q lacks.
    pub(super) fn further(self) -> Option<(&'static str, RangeInclusive<usize>)> {
        Some(match self {
            Self::Slope => ("slope", 2..=2),
            Self::Intercept => ("intercept", 2..=2),
            Self::NumDistinct => ("numDistinct", 1..=usize::MAX),
            Self::Moment(_) => ("standardizedMoment", 1..=1),
            Self::Percentile { .. } => ("valueForPercentile", 1..=1),
            Self::AtExtreme { highest, .. } => (if highest { "highTime" } else { "lowTime" }, 2..=2),
            Self::TimeWeighted { decay } => (if decay == 0.0 { "twAvg" } else { "expTwAvg" }, 1..=1),
            Self::Decayed { .. } => ("expWAvg", 1..=1),
            Self::ReturnRatio => ("returnRatio", 1..=1),
            _ => return None,
        })
    }
}

/// A function that gives each row a value from its neighbours.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Uniform {
    /// The value in the row before.
    Prev,
    /// The value in the row after.
    Next,
    /// `n xprev x`: the value n rows before.
    Xprev,
    /// The latest value that is not null.
    Fills,
    /// `x-prev x`, starting with x.
    Deltas,
    /// `x%prev x`, starting with x.
    Ratios,
    /// `x<>prev x`, starting with true.
    Differ,
    /// An aggregate of the rows so far.
    Running(Aggregate),
    /// `n f x`: an aggregate of the last n rows.
    Moving(Aggregate),
    /// `a ema x`: the exponential moving average.
    Ema,
}

impl Function {
    /// The aggregate, if this is one.
    pub fn aggregate(&self) -> Option<Aggregate> {
        if let Self::Aggregate(aggregate) | Self::Sampled { aggregate, .. } = self { Some(*aggregate) } else { None }
    }

    /// Whether the function needs a frame's edges or the tick before it, which only a series has.
    pub fn needs_frames(&self) -> bool {
        matches!(self, Self::Sampled { state: true, .. })
            || matches!(self.aggregate(), Some(Aggregate::TimeWeighted { .. }))
    }
}

impl From<RowFunction> for Function {
    fn from(function: RowFunction) -> Self {
        Self::Row(function)
    }
}

impl From<Comparison> for Function {
    fn from(comparison: Comparison) -> Self {
        Self::Row(RowFunction::Compare(comparison))
    }
}

impl From<Aggregate> for Function {
    fn from(aggregate: Aggregate) -> Self {
        Self::Aggregate(aggregate)
    }
}

impl From<Uniform> for Function {
    fn from(uniform: Uniform) -> Self {
        Self::Uniform(uniform)
    }
}
