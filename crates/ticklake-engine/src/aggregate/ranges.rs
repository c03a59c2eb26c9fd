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

/// The state of each range. Work is in cache if the ranges are one of [`Ranges::strips`].
#[inline(always)]
pub(super) fn fold<F: Fold, S: Simd>(simd: S, input: F::Input<'_>, ranges: Ranges) -> Vec<F::State> {
    let (span, overlap) = (ranges.span(), ranges.overlap());
    let are_below = |rows: usize| span.len() < rows * ranges.len();
    let of_row = |row| F::of_row(input, row);
    match F::SHARING {
        Sharing::Differences(without) if overlap || are_below(TOTALLED_ROWS) => {
            let mut totals = vec![F::EMPTY; span.len() + 1];
            totals[1..].iter_mut().zip(span.clone()).fold(F::EMPTY, |total, (stored, row)| {
                let total = F::merge(total, of_row(row));
                *stored = total;
                total
            });
            simd::collect(
                ranges.iter().map(|rows| without(totals[rows.end - span.start], totals[rows.start - span.start])),
            )
        }
        Sharing::Doubling
            if are_below(if overlap { SPARSEST_DOUBLED } else { DOUBLED_ROWS })
                && ranges.longest() < LONGEST_DOUBLED =>
        {
            double(ranges, span, of_row, F::EMPTY, F::merge)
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
    of_row: impl Fn(usize) -> T,
    empty: T,
    merge: impl Fn(T, T) -> T,
) -> Vec<T> {
    let level_of = |rows: u32| u32::BITS - rows.leading_zeros();
    // Level n has, for each row, the state of the `(1 << n) / 2` rows from it.
    let (levels, stride) = (level_of(windows.longest()) as usize + 1, span.len() + 1);
    let mut table = vec![empty; levels.max(2) * stride];
    table[stride..].iter_mut().zip(span.clone()).for_each(|(state, row)| *state = of_row(row));
    for level in 2..levels {
        let (halves, runs) = table[(level - 1) * stride..].split_at_mut(stride);
        for (run, (&first, &second)) in runs.iter_mut().zip(halves.iter().zip(&halves[1 << (level - 2)..])) {
            *run = merge(first, second);
        }
    }
    let places = simd::collect(windows.starts.iter().zip(windows.ends).map(|(&start, &end)| {
        let level = level_of(end - start);
        let first = level * stride as u32 + (start - span.start as u32);
        [first, first + (end - start) - (1 << level) / 2]
    }));
    simd::collect(places.iter().map(|&[first, second]| merge(table[first as usize], table[second as usize])))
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
