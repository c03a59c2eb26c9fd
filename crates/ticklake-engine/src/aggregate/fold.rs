//! An aggregate as a mergeable state, and how one is driven over a morsel.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{Level, Simd, dispatch};
use ticklake_core::{Column, Data, Result, Type, simd};

use super::ranges::{self, accumulate, slide};
use super::{Merge, Mergeable, Partition, States, Targets};
use crate::ranges::{Ranges, STRIP_RANGES};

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

    const SHARING: Sharing<Self::State> = Sharing::Stacks;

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

/// How ranges that overlap, or are very short, can share work.
pub(super) enum Sharing<State> {
    /// A stored suffix is merged with a running state. Every aggregate allows this.
    Stacks,
    /// This takes earlier rows back out of a state exactly, so a range is a difference of running totals.
    Differences(fn(State, State) -> State),
    /// Counting a row twice changes nothing, so a range is two that overlap.
    Doubling,
    /// A range takes no longer than a row.
    Needless,
}

/// Makes a [`Fold`] usable behind a pointer: one dynamic call for each morsel, none for each row.
pub(super) struct Folding<F>(pub(super) F);

impl<F: Fold> Folding<F> {
    /// The values of `count` states, each strip of which is finished while it is in cache.
    fn finish_strips(&self, count: usize, strips: impl Iterator<Item = Vec<F::State>>) -> Result<Column> {
        let (ty, mut words, mut null_free) = (self.0.finish(&[])?.ty(), Vec::with_capacity(count), true);
        for states in strips {
            let values = self.0.finish(&states)?;
            null_free &= !values.has_nulls();
            words.extend_from_slice(match values.data() {
                Data::Floats(floats) => bytemuck::cast_slice(floats),
                _ => values.as_ints(),
            });
        }
        let values = match ty {
            Type::Float => Column::floats(bytemuck::cast_vec::<i64, f64>(words)),
            _ => Column::ints(ty, words),
        };
        Ok(values.null_free(null_free))
    }
}

impl<F: Fold> Mergeable for Folding<F> {
    fn states(&self, arguments: &[Column], _times: Option<&[i64]>, partition: Partition) -> States {
        let input = F::input(arguments);
        to_column(match partition {
            Partition::Ranges(ranges) => {
                let (mut states, mut scratch) = (Vec::with_capacity(ranges.len()), Vec::new());
                ranges.strips().for_each(|strip| states.extend(fold_strip::<F>(input, strip, &mut scratch)));
                states
            }
            Partition::Slots { of_row, slots, used } => {
                dispatch!(Level::new(), _ => scatter::<F>(of_row, slots, used, move |row| F::of_row(input, row)))
            }
        })
    }

    fn values(&self, arguments: &[Column], ranges: Ranges) -> Result<Column> {
        let (input, mut scratch) = (F::input(arguments), Vec::new());
        self.finish_strips(ranges.len(), ranges.strips().map(|strip| fold_strip::<F>(input, strip, &mut scratch)))
    }

    fn running(&self, arguments: &[Column], groups: Ranges) -> Result<Column> {
        let (input, mut groups, mut rest, mut state) = (F::input(arguments), groups.iter(), 0..0, F::EMPTY);
        let next_strip = || {
            let mut states = Vec::with_capacity(STRIP_RANGES);
            while states.len() < STRIP_RANGES {
                if rest.is_empty() {
                    let Some(group) = groups.next() else { break };
                    (rest, state) = (group, F::EMPTY);
                }
                let rows = rest.start..rest.end.min(rest.start + STRIP_RANGES - states.len());
                rest.start = rows.end;
                state = accumulate(rows, state, &mut states, |state, row| F::merge(state, F::of_row(input, row)));
            }
            (!states.is_empty()).then_some(states)
        };
        self.finish_strips(arguments[0].len(), std::iter::from_fn(next_strip))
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

fn fold_strip<F: Fold>(input: F::Input<'_>, strip: Ranges, scratch: &mut Vec<F::State>) -> Vec<F::State> {
    dispatch!(Level::new(), simd => ranges::fold::<F, _>(simd, input, strip, scratch))
}

#[inline(always)]
fn scatter<F: Fold>(
    of_row: &[u32],
    slots: usize,
    used: &[u32],
    state_of: impl Fn(usize) -> F::State + Copy,
) -> Vec<F::State> {
    // Neighbouring rows often share a slot. Giving them copies of it lets the processor overlap their updates.
    if slots * 32 <= of_row.len() {
        scatter_to_copies::<F, 4>(of_row, slots, used, state_of)
    } else {
        scatter_to_copies::<F, 1>(of_row, slots, used, state_of)
    }
}

#[inline(always)]
fn scatter_to_copies<F: Fold, const COPIES: usize>(
    of_row: &[u32],
    slots: usize,
    used: &[u32],
    state_of: impl Fn(usize) -> F::State + Copy,
) -> Vec<F::State> {
    let (mut states, mut strip) = (vec![[F::EMPTY; COPIES]; slots], Vec::new());
    for (first, slots) in (0..).step_by(STRIP_RANGES).zip(of_row.chunks(STRIP_RANGES)) {
        // The rows' own states are made a vector at a time, which leaves the loop that cannot be with little to do.
        strip.clear();
        simd::extend(&mut strip, (first..first + slots.len()).map(state_of));
        let ((slots, last_slots), (rows, last_rows)) = (slots.as_chunks::<COPIES>(), strip.as_chunks::<COPIES>());
        for (slots, rows) in slots.iter().zip(rows) {
            for copy in 0..COPIES {
                let state = &mut states[slots[copy] as usize][copy];
                *state = F::merge(*state, rows[copy]);
            }
        }
        for (&slot, &row) in last_slots.iter().zip(last_rows) {
            states[slot as usize][0] = F::merge(states[slot as usize][0], row);
        }
    }
    used.iter().map(|&slot| states[slot as usize].into_iter().fold(F::EMPTY, F::merge)).collect()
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
