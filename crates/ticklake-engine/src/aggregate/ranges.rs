//! Folds ranges of rows, by whichever way is quickest for their lengths and for what the aggregate allows.

use std::ops::Range;

use fearless_simd::Simd;
use ticklake_core::simd;

use super::fold::{Fold, Sharing};
use crate::ranges::Ranges;

/// Below this mean length, running totals beat reducing a vector for each range. Tuned on ohlcv-bars.
const TOTALLED_ROWS: usize = 12;
/// Below this mean length, so does doubling.
const DOUBLED_ROWS: usize = 4;
/// Below this, a plain loop does.
const LOOPED_ROWS: usize = 2;
/// Windows further apart than this on average leave too many rows between them for a table of all.
const SPARSEST_DOUBLED: usize = 64;
/// Each doubling of the longest window is one more pass over the rows. From here on, two stacks are quicker.
const LONGEST_DOUBLED: u32 = 128;

/// The state of each range. Work is in cache if the ranges are one of [`Ranges::strips`], which share `scratch`.
#[inline(always)]
pub(super) fn fold<F: Fold, S: Simd>(
    simd: S,
    input: F::Input<'_>,
    ranges: Ranges,
    scratch: &mut Vec<F::State>,
) -> Vec<F::State> {
    let (span, overlap) = (ranges.span(), ranges.overlap());
    let are_below = |rows: usize| span.len() < rows * ranges.len();
    let of_row = |row| F::of_row(input, row);
    match F::SHARING {
        Sharing::Differences(without) if overlap || are_below(TOTALLED_ROWS) => {
            let totals = states_up_to(scratch, span.clone(), F::EMPTY, |total, row| F::merge(total, of_row(row)));
            simd::collect(
                ranges.iter().map(|rows| without(totals[rows.end - span.start], totals[rows.start - span.start])),
            )
        }
        Sharing::Doubling
            if are_below(if overlap { SPARSEST_DOUBLED } else { DOUBLED_ROWS })
                && ranges.longest() < LONGEST_DOUBLED =>
        {
            double(ranges, span, scratch, of_row, F::EMPTY, F::merge)
        }
        // Each row is met twice, and these states are made far quicker a vector at a time.
        Sharing::Doubling if overlap && are_below(SPARSEST_DOUBLED) => {
            let states = simd::collect(span.clone().map(of_row));
            slide(ranges, |row| states[row - span.start], F::EMPTY, F::merge)
        }
        Sharing::Stacks | Sharing::Doubling if overlap => slide(ranges, of_row, F::EMPTY, F::merge),
        Sharing::Stacks if are_below(LOOPED_ROWS) => {
            simd::collect(ranges.iter().map(|rows| rows.map(of_row).fold(F::EMPTY, F::merge)))
        }
        _ => {
            let mut states = vec![F::EMPTY; ranges.len()];
            for (state, rows) in states.iter_mut().zip(ranges.iter()) {
                *state = F::of_rows(simd, input, rows);
            }
            states
        }
    }
}

/// The state of each window, as two runs of a power of two that together cover it: a sparse table. Nothing branches on a
/// window's length.
#[inline(always)]
fn double<T: Copy>(
    windows: Ranges,
    span: Range<usize>,
    table: &mut Vec<T>,
    of_row: impl Fn(usize) -> T,
    empty: T,
    merge: impl Fn(T, T) -> T,
) -> Vec<T> {
    let level_of = |rows: u32| u32::BITS - rows.leading_zeros();
    // Level n has, for each row, the state of the `(1 << n) / 2` rows from it.
    let (levels, stride) = (level_of(windows.longest()) as usize + 1, span.len() + 1);
    table.resize(table.len().max(levels.max(2) * stride), empty);
    table[0] = empty;
    table[stride..].iter_mut().zip(span.clone()).for_each(|(state, row)| *state = of_row(row));
    for level in 2..levels {
        let (halves, runs) = table[(level - 1) * stride..].split_at_mut(stride);
        for (run, (&first, &second)) in runs.iter_mut().zip(halves.iter().zip(&halves[1 << (level - 2)..])) {
            *run = merge(first, second);
        }
    }
    let places = simd::collect(windows.starts.iter().zip(windows.ends).map(|(&start, &end)| {
        let level = level_of(end - start);
        let first = if level == 0 { 0 } else { level * stride as u32 + (start - span.start as u32) };
        [first, first + (end - start) - (1 << level) / 2]
    }));
    simd::collect(places.iter().map(|&[first, second]| merge(table[first as usize], table[second as usize])))
}

/// The state of each of some overlapping windows, at constant cost for each row.
///
/// A window is a stored suffix of the rows before a pivot, merged with a stored prefix of the rows after it. When a
/// window's start passes the pivot, both are built afresh. So a row leaves without being subtracted:
/// `1e17 + 1.0 - 1e17` is `0.0`, and that error would stay all day.
#[inline(always)]
pub(super) fn slide<T: Copy>(
    windows: Ranges,
    of_row: impl Fn(usize) -> T,
    empty: T,
    merge: impl Fn(T, T) -> T,
) -> Vec<T> {
    let (mut states, mut suffixes, mut prefixes) = (Vec::with_capacity(windows.len()), Vec::new(), Vec::new());
    while states.len() < windows.len() {
        let (starts, ends) = (&windows.starts[states.len()..], &windows.ends[states.len()..]);
        let (first, pivot, mut last, mut count) = (starts[0], ends[0], ends[0], 1);
        while count < starts.len() && (first..pivot).contains(&starts[count]) && ends[count] >= pivot {
            (last, count) = (last.max(ends[count]), count + 1);
        }
        let (first, pivot, last) = (first as usize, pivot as usize, last as usize);
        let suffixes = states_up_to(&mut suffixes, (first..pivot).rev(), empty, |later, row| merge(of_row(row), later));
        let prefixes = states_up_to(&mut prefixes, pivot..last, empty, |earlier, row| merge(earlier, of_row(row)));
        let served = Ranges { starts: &starts[..count], ends: &ends[..count] };
        simd::extend(
            &mut states,
            served.iter().map(|window| merge(suffixes[pivot - window.start], prefixes[window.end - pivot])),
        );
    }
    states
}

/// The state of the first n of some rows, for each n from 0.
#[inline(always)]
fn states_up_to<T: Copy>(
    states: &mut Vec<T>,
    rows: impl ExactSizeIterator<Item = usize>,
    empty: T,
    add: impl Fn(T, usize) -> T,
) -> &[T] {
    states.clear();
    states.push(empty);
    accumulate(rows, empty, states, add);
    states
}

/// Adds rows to a state one by one, and appends what it is after each.
#[inline(always)]
pub(super) fn accumulate<T: Copy>(
    rows: impl ExactSizeIterator<Item = usize>,
    start: T,
    states: &mut Vec<T>,
    add: impl Fn(T, usize) -> T,
) -> T {
    let mut state = start;
    simd::extend(
        states,
        rows.map(
            #[inline(always)]
            |row| {
                state = add(state, row);
                state
            },
        ),
    );
    state
}
