//! The aggregates, each defined once.
//!
//! Most are a [`Fold`]: a state that can be made from rows and merged with the state of later rows. That one definition
//! serves groups, buckets and sliding windows, and lets a group be split among morsels. The rest need all of a group's
//! values at once.

mod extremes;
mod fold;
mod median;
mod moments;
mod pick;
mod totals;

#[cfg(test)]
mod tests;

use fold::Fold;
use ticklake_core::expr::Aggregate;
use ticklake_core::{Column, Error, Result, Type};

use crate::ranges::Ranges;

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

/// Which states make up each merged state.
#[derive(Clone, Copy)]
pub(crate) enum Merge<'a> {
    /// Each group's first cell, and the further cells of the few groups that morsels split, each after its group's number.
    Groups { firsts: &'a [Cell], rest: &'a [(u32, Cell)] },
    /// Ranges of cells, none of them empty.
    Windows { cells: &'a [Cell], windows: Ranges<'a> },
}

/// An aggregate whose groups may be split and merged.
pub(crate) trait Mergeable: Send + Sync {
    /// The state of each group of some rows. Where `times` are given, they order a group's rows before their places do.
    fn states(&self, arguments: &[Column], times: Option<&[i64]>, partition: Partition) -> States;

    /// Merges states. Within a range, the states of earlier morsels come first.
    fn merge(&self, states: &[&States], merge: Merge) -> States;

    /// The value of each state.
    fn finish(&self, states: States) -> Result<Column>;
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
        (Min, Type::Float) => boxed(extremes::FloatExtreme::<true>),
        (Max, Type::Float) => boxed(extremes::FloatExtreme::<false>),
        (Min, _) => boxed(extremes::IntExtreme::<true>(ty)),
        (Max, _) => boxed(extremes::IntExtreme::<false>(ty)),
        (Sum, Type::Float) => boxed(totals::FloatSum),
        (Sum, _) => boxed(totals::IntSum(ty)),
        (Prd, Type::Float) => boxed(totals::FloatProduct),
        (Prd, _) => boxed(totals::IntProduct),
        (Avg, Type::Float) => boxed(totals::FloatMean),
        (Avg, _) => boxed(totals::IntMean(ty)),
        (Wsum | Wavg, Type::Float) => boxed(totals::Weighted::<f64>::new(aggregate)),
        (Wsum | Wavg, _) => boxed(totals::Weighted::<i64>::new(aggregate)),
        (Var | Dev | Svar | Sdev, _) => boxed(moments::Spread(aggregate)),
        (Cov | Scov | Cor, _) => boxed(moments::Relation(aggregate)),
        (Med, _) => None,
    }
}

/// An aggregate's value over each range of rows.
pub(crate) fn over(aggregate: Aggregate, arguments: &[Column], ranges: Ranges) -> Result<Column> {
    let types: Vec<Type> = arguments.iter().map(Column::ty).collect();
    match (mergeable(aggregate, &types), aggregate) {
        (Some(mergeable), _) => mergeable.finish(mergeable.states(arguments, None, Partition::Ranges(ranges))),
        (None, Aggregate::Med) => Ok(median::medians(&arguments[0], ranges)),
        (None, _) => Err(Error::internal(format!("{aggregate:?} has no kernel"))),
    }
}
