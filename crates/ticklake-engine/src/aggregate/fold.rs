//! Drives an aggregate's state over ranges, slots and sliding windows.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{Level, Simd, dispatch};
use ticklake_core::{Column, Result, Type, simd};

use super::{Merge, Mergeable, Partition, States, Targets};
use crate::ranges::Ranges;

/// An aggregate as a mergeable state.
///
/// ```text
/// rows --of_row, of_rows--> states --merge--> states --finish--> values
/// ```
///
/// `merge` must be associative and commutative, up to rounding, with `EMPTY` as its identity. A null row's state is `EMPTY`.
pub(super) trait Fold: Send + Sync + 'static {
    /// Whole 64-bit words, so that states can be held in a column.
    type State: Pod;
    /// The arguments' values.
    type Input<'a>: Copy;

    /// The state of no rows.
    const EMPTY: Self::State;

    /// Takes earlier rows back out of a state, if that is exact. Windows are then differences of running totals.
    const WITHOUT: Option<Without<Self::State>> = None;

    fn input(arguments: &[Column]) -> Self::Input<'_>;

    fn of_row(input: Self::Input<'_>, row: usize) -> Self::State;

    fn merge(earlier: Self::State, later: Self::State) -> Self::State;

    /// The state of a range of rows, for aggregates that can do better than merging row by row.
    #[inline(always)]
    fn of_rows<S: Simd>(_simd: S, input: Self::Input<'_>, rows: Range<usize>) -> Self::State {
        rows.fold(Self::EMPTY, |state, row| Self::merge(state, Self::of_row(input, row)))
    }

    fn finish(&self, states: &[Self::State]) -> Result<Column>;
}

pub(super) type Without<State> = fn(State, State) -> State;

/// Makes a [`Fold`] usable behind a pointer: one dynamic call for each morsel, none for each row.
pub(super) struct Folding<F>(pub(super) F);

impl<F: Fold> Mergeable for Folding<F> {
    fn states(&self, arguments: &[Column], _times: Option<&[i64]>, partition: Partition) -> States {
        let input = F::input(arguments);
        to_column(dispatch!(Level::new(), simd => fold_partition::<F, _>(simd, input, partition)))
    }

    fn merge(&self, states: &[&States], merge: Merge) -> States {
        let states: Vec<&[F::State]> = states.iter().map(|states| from_column(states)).collect();
        let state = |entry: usize| states[merge.cells[entry].0 as usize][merge.cells[entry].1 as usize];
        to_column(merge_entries(merge.into, state, F::EMPTY, F::merge))
    }

    fn finish(&self, states: States) -> Result<Column> {
        self.0.finish(from_column(&states))
    }

    fn words(&self) -> Option<usize> {
        Some(size_of::<F::State>() / size_of::<i64>())
    }

    fn regroup(&self, states: &States, partition: Partition) -> States {
        let states: &[F::State] = from_column(states);
        to_column(match partition {
            Partition::Ranges(ranges) => {
                ranges.iter().map(|rows| states[rows].iter().copied().fold(F::EMPTY, F::merge)).collect()
            }
            Partition::Slots { of_row, slots, used } => scatter::<F>(of_row, slots, used, |row| states[row]),
        })
    }
}

fn to_column<T: Pod>(states: Vec<T>) -> States {
    vec![Column::ints(Type::Long, bytemuck::cast_vec::<T, i64>(states))]
}

fn from_column<T: Pod>(states: &States) -> &[T] {
    bytemuck::cast_slice(states[0].as_ints())
}

#[inline(always)]
fn fold_partition<F: Fold, S: Simd>(simd: S, input: F::Input<'_>, partition: Partition) -> Vec<F::State> {
    match partition {
        Partition::Ranges(windows) if windows.overlap() => match F::WITHOUT {
            Some(without) => {
                let (span, mut total) = (windows.span(), F::EMPTY);
                let mut totals = vec![total; span.len() + 1];
                for (stored, row) in totals[1..].iter_mut().zip(span.clone()) {
                    total = F::merge(total, F::of_row(input, row));
                    *stored = total;
                }
                simd::collect(
                    windows.iter().map(|rows| without(totals[rows.end - span.start], totals[rows.start - span.start])),
                )
            }
            None => slide(windows, |row| F::of_row(input, row), F::EMPTY, F::merge),
        },
        Partition::Ranges(ranges) => {
            let mut states = vec![F::EMPTY; ranges.len()];
            for (state, rows) in states.iter_mut().zip(ranges.iter()) {
                *state = F::of_rows(simd, input, rows);
            }
            states
        }
        Partition::Slots { of_row, slots, used } => scatter::<F>(of_row, slots, used, |row| F::of_row(input, row)),
    }
}

#[inline(always)]
fn scatter<F: Fold>(of_row: &[u32], slots: usize, used: &[u32], state_of: impl Fn(usize) -> F::State) -> Vec<F::State> {
    // Neighbouring rows often share a slot. Giving them copies of it lets the processor overlap their updates.
    const COPIES: usize = 4;
    let copies = if slots * COPIES * 8 <= of_row.len() { COPIES } else { 1 };
    let mut states = vec![F::EMPTY; slots * copies];
    for (row, &slot) in of_row.iter().enumerate() {
        let state = &mut states[(slot as usize) << copies.ilog2() | (row & (copies - 1))];
        *state = F::merge(*state, state_of(row));
    }
    let merged = |&slot: &u32| states[slot as usize * copies..][..copies].iter().copied().fold(F::EMPTY, F::merge);
    used.iter().map(merged).collect()
}

/// Merges the states that `state` finds for each entry.
pub(super) fn merge_entries<T: Copy>(
    into: Targets,
    state: impl Fn(usize) -> T,
    empty: T,
    merge: impl Fn(T, T) -> T,
) -> Vec<T> {
    match into {
        Targets::Groups { labels, count } => {
            let mut merged = vec![empty; count];
            if count == labels.len() {
                labels.iter().enumerate().for_each(|(entry, &group)| merged[group as usize] = state(entry));
            } else {
                labels
                    .iter()
                    .enumerate()
                    .for_each(|(entry, &group)| merged[group as usize] = merge(merged[group as usize], state(entry)));
            }
            merged
        }
        Targets::Windows { order, windows } => slide(windows, |place| state(order[place] as usize), empty, merge),
    }
}

/// The state of each of some overlapping windows, at constant cost for each row.
///
/// A window is a stored suffix of the rows before a pivot, merged with a running state of the rows after it. When the
/// window's start passes the pivot, the suffixes are rebuilt. So a row leaves without being subtracted:
/// `1e17 + 1.0 - 1e17` is `0.0`, and that error would stay all day.
#[inline(always)]
pub(super) fn slide<T: Copy>(
    windows: Ranges,
    of_row: impl Fn(usize) -> T,
    empty: T,
    merge: impl Fn(T, T) -> T,
) -> Vec<T> {
    // `suffixes[n]` is the state of the n rows before the pivot, back to `first`, and `running` that of the rows from it up to `end`.
    let mut suffixes = vec![empty];
    let (mut first, mut pivot, mut end, mut running) = (0, 0, 0, empty);
    simd::collect(windows.iter().map(
        #[inline(always)]
        |window| {
            if window.start >= pivot || window.start < first || window.end < end {
                (first, pivot, end, running) = (window.start, window.end, window.end, empty);
                if suffixes.len() <= window.len() {
                    suffixes.resize(window.len() + 1, empty);
                }
                let mut suffix = empty;
                for (stored, row) in suffixes[1..].iter_mut().zip(window.clone().rev()) {
                    suffix = merge(of_row(row), suffix);
                    *stored = suffix;
                }
            }
            while end < window.end {
                running = merge(running, of_row(end));
                end += 1;
            }
            merge(suffixes[pivot - window.start], running)
        },
    ))
}
