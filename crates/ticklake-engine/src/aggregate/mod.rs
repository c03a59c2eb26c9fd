//! The aggregates, each defined once.
//!
//! Most are a [`Fold`]: a state that can be made from rows and merged with the state of later rows. That one definition
//! serves groups, buckets and sliding windows, and lets a group be split among morsels. The rest need all of a group's
//! values at once.

mod counts;
mod decayed;
mod extremes;
mod fold;
mod higher;
mod means;
mod median;
mod moments;
mod pick;
mod ranges;
mod ranked;
mod stored;
mod totals;

#[cfg(test)]
mod tests;

use extremes::Extreme;
use fold::Fold;
pub(crate) use stored::{OfStates, word_of};
use ticklake_core::expr::{Aggregate, MOST_DEGREES};
use ticklake_core::{Column, Data, Error, Result, Type};

use crate::ranges::{Ranges, places_among};

/// A partial result for each of some groups. What the columns hold is the aggregate's own business.
pub(crate) type States = Vec<Column>;

/// How a morsel's rows fall into groups.
#[derive(Clone, Copy)]
pub(crate) enum Partition<'a> {
    /// Each group is a range of rows, in their order.
    Ranges(Ranges<'a>),
    /// Each row has a slot below `slots`, and the groups are the slots in `used`.
    Slots { of_row: &'a [u32], slots: usize, used: &'a [u32] },
}

/// A list of states, and a place in it.
pub(crate) type Cell = (u32, u32);

/// Which states are merged, and into what.
#[derive(Clone, Copy)]
pub(crate) struct Merge<'a> {
    /// The *entries*, as they lie in memory, which is also the order in which they merge.
    pub(crate) cells: &'a [Cell],
    pub(crate) into: Targets<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Targets<'a> {
    /// Each entry goes to the group of its label. Writing out of order is far quicker than reading out of order.
    Groups { labels: &'a [u32], count: usize },
    /// Each window is a range of the entries in `order`, and none is empty.
    Windows { order: &'a [u32], windows: Ranges<'a> },
}

/// An aggregate whose groups may be split and merged.
pub(crate) trait Mergeable: Send + Sync {
    /// The state of each group of some rows. Where `times` are given, they order a group's rows before their places do.
    fn states(&self, arguments: &[Column], times: Option<&[i64]>, partition: Partition) -> States;

    /// Merges states. Within a range, the states of earlier morsels come first.
    fn merge(&self, states: &[&States], merge: Merge) -> States;

    /// The value of each state.
    fn finish(&self, states: States) -> Result<Column>;

    /// The value of each range of rows.
    fn values(&self, arguments: &[Column], ranges: Ranges) -> Result<Column> {
        self.finish(self.states(arguments, None, Partition::Ranges(ranges)))
    }

    /// For groups that cover every row once, the value of each row together with those before it in its group.
    fn running(&self, arguments: &[Column], groups: Ranges) -> Result<Column> {
        self.values(arguments, groups.trailing(usize::MAX).ranges())
    }

    /// How many 64-bit words a state is, if it is nothing else.
    fn words(&self) -> Option<usize> {
        None
    }

    /// The state of each group of some states, if those are words.
    fn regroup(&self, _states: &States, _partition: Partition) -> States {
        Vec::new()
    }
}

/// The aggregate for arguments of these types, if it is mergeable.
pub(crate) fn mergeable(aggregate: Aggregate, types: &[Type]) -> Option<Box<dyn Mergeable>> {
    use Aggregate::*;
    fn boxed(fold: impl Fold) -> Option<Box<dyn Mergeable>> {
        Some(Box::new(fold::Folding(fold)))
    }
    let ty = types.first().copied().unwrap_or(Type::Long);
    match (aggregate, ty) {
        (Count, _) => boxed(totals::Count),
        (First, _) => Some(Box::new(pick::Pick::<false>(ty))),
        (Last, _) => Some(Box::new(pick::Pick::<true>(ty))),
        (Min, Type::Float) => boxed(Extreme::<f64, true>::new(ty)),
        (Max, Type::Float) => boxed(Extreme::<f64, false>::new(ty)),
        (Min, _) => boxed(Extreme::<i64, true>::new(ty)),
        (Max, _) => boxed(Extreme::<i64, false>::new(ty)),
        (Sum, Type::Float) => boxed(totals::FloatSum),
        (Sum, _) => boxed(totals::IntSum(ty)),
        (Prd, Type::Float) => boxed(totals::FloatProduct),
        (Prd, _) => boxed(totals::IntProduct),
        (Avg, Type::Float) => boxed(means::FloatMean),
        (Avg, _) => boxed(means::IntMean(ty)),
        (Wsum | Wavg, Type::Float) => boxed(means::Weighted::<f64>::new(aggregate)),
        (Wsum | Wavg, _) => boxed(means::Weighted::<i64>::new(aggregate)),
        (Var | Dev | Svar | Sdev, _) => boxed(moments::Spread(aggregate)),
        (Cov | Scov | Cor | Slope | Intercept, _) => boxed(moments::Relation(aggregate)),
        (Moment(degree @ ..=4), _) => boxed(higher::Standardised::<5>(degree.into())),
        (Moment(degree), _) => boxed(higher::Standardised::<{ MOST_DEGREES as usize + 1 }>(degree.into())),
        (
            Med
            | NumDistinct
            | Percentile { .. }
            | AtExtreme { .. }
            | TimeWeighted { .. }
            | Decayed { .. }
            | ReturnRatio,
            _,
        ) => None,
    }
}

/// An aggregate's value over each range of rows.
pub(crate) fn over(aggregate: Aggregate, arguments: &[Column], ranges: Ranges) -> Result<Column> {
    let types: Vec<Type> = arguments.iter().map(Column::ty).collect();
    if aggregate == Aggregate::Sum
        && let Some(sum) = totals::SmallSum::of(&arguments[0])
    {
        return fold::Folding(sum).values(arguments, ranges);
    }
    if let Some(mergeable) = mergeable(aggregate, &types) {
        return mergeable.values(arguments, ranges);
    }
    let values = &arguments[0];
    Ok(match aggregate {
        Aggregate::NumDistinct => Column::ints(Type::Long, ranked::distinct_counts(arguments, ranges)),
        Aggregate::Med if !ranges.overlap() => median::medians(values, ranges),
        _ if values.has_nulls() => {
            let known: Vec<u32> = (0..values.len() as u32).filter(|&row| !values.is_null(row as usize)).collect();
            let arguments: Vec<Column> = arguments.iter().map(|argument| argument.take(&known)).collect();
            over(aggregate, &arguments, ranges.moved(&places_among(&known, values.len())).ranges())?
        }
        Aggregate::Med => median::sliding_medians(values, ranges),
        Aggregate::Percentile { percent, interpolates } => {
            Column::floats(ranked::percentiles(values, ranges, percent, interpolates))
        }
        Aggregate::AtExtreme { highest, latest } => arguments[1].take_or_null(&match values.data() {
            Data::Floats(values) => ranked::extreme_rows(values, ranges, highest, latest),
            _ => ranked::extreme_rows(values.as_ints(), ranges, highest, latest),
        }),
        Aggregate::Decayed { keeps, is_seeded } => {
            Column::floats(decayed::by_ticks(values.as_floats(), ranges, keeps, is_seeded))
        }
        Aggregate::ReturnRatio => {
            let ratio = |values: &[f64]| {
                values
                    .first()
                    .filter(|first| **first != 0.0)
                    .map_or(f64::NAN, |first| values[values.len() - 1] / first + 0.0)
            };
            Column::floats(ranges.iter().map(|rows| ratio(&values.as_floats()[rows])).collect::<Vec<_>>())
        }
        _ => return Err(Error::internal(format!("{aggregate:?} was given no edges"))),
    })
}

/// An aggregate's value over each row and those before it in its group.
pub(crate) fn running(aggregate: Aggregate, arguments: &[Column], groups: Ranges) -> Result<Column> {
    match mergeable(aggregate, &[arguments[0].ty()]) {
        Some(mergeable) => mergeable.running(arguments, groups),
        None => over(aggregate, arguments, groups.trailing(usize::MAX).ranges()),
    }
}

/// The time-weighted mean of floats that are not null, over ranges that each have a start and an end in time.
pub(crate) fn over_time(
    values: &Column,
    times: &[i64],
    ranges: Ranges,
    edges: impl Iterator<Item = (i64, i64)>,
    decay: f64,
) -> Column {
    Column::floats(decayed::by_time(values.as_floats(), times, ranges, edges, decay))
}
