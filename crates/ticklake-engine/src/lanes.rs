//! Explicit vectors, for the loops that a compiler cannot vectorise by itself.
//!
//! Vectors always have eight lanes, whatever the processor's width, so floats are added in the same order everywhere.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch, f64x8, i64x8, mask32x8, mask64x8, u32x8};
use ticklake_core::NULL;
use ticklake_core::simd::prefetch;

const LANES: usize = 8;
/// How far ahead of a loop memory is requested. The processor's own prefetching stops at every page.
const PREFETCHED_ROWS: usize = 256;

/// Up to eight neighbouring rows. Lanes past the last row read as null, which every aggregate already skips.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<S> {
    simd: S,
    start: usize,
    rows: usize,
}

impl<S: Simd> Chunk<S> {
    /// The first eight of some rows.
    #[inline(always)]
    pub(crate) fn at(simd: S, rows: Range<usize>) -> Self {
        Self { simd, start: rows.start, rows: rows.len().min(LANES) }
    }

    #[inline(always)]
    pub(crate) fn floats(self, values: &[f64]) -> f64x8<S> {
        self.load(values, f64::NAN)
    }

    #[inline(always)]
    pub(crate) fn ints(self, values: &[i64]) -> i64x8<S> {
        self.load(values, NULL)
    }

    #[inline(always)]
    fn load<V: SimdBase<S, Mask = mask64x8<S>>>(self, values: &[V::Element], null: V::Element) -> V
    where
        mask64x8<S>: Select<V>,
    {
        prefetch(values.as_ptr().wrapping_add(self.start + PREFETCHED_ROWS));
        let mut padded = V::splat(self.simd, null);
        match values.get(self.start..self.start + LANES) {
            Some(lanes) if self.rows == LANES => V::from_slice(self.simd, lanes),
            // Masking, where a loop would branch on the count: most buckets are short, and no two alike.
            Some(lanes) => {
                mask64x8::from_bitmask(self.simd, (1 << self.rows) - 1).select(V::from_slice(self.simd, lanes), padded)
            }
            None => {
                padded.as_mut_slice()[..self.rows].copy_from_slice(&values[self.start..self.start + self.rows]);
                padded
            }
        }
    }
}

/// Folds a range of rows, eight at a time.
#[inline(always)]
pub(crate) fn fold<S: Simd, T>(simd: S, rows: Range<usize>, mut state: T, step: impl Fn(T, Chunk<S>) -> T) -> T {
    let mut start = rows.start;
    while rows.end - start > LANES {
        state = step(state, Chunk { simd, start, rows: LANES });
        start += LANES;
    }
    step(state, Chunk { simd, start, rows: rows.end - start })
}

/// The rows where a boolean is true.
pub(crate) fn true_rows(condition: &[i64]) -> Vec<u32> {
    #[inline(always)]
    fn true_rows<S: Simd>(simd: S, condition: &[i64]) -> Vec<u32> {
        let (mut rows, mut found) = (vec![0; condition.len() + LANES], 0);
        for start in (0..condition.len()).step_by(LANES) {
            let is_true = Chunk::at(simd, start..condition.len()).ints(condition).simd_eq(1);
            found += write_rows(simd, start, is_true, &mut rows[found..]);
        }
        rows.truncate(found);
        rows
    }
    dispatch!(Level::new(), simd => true_rows(simd, condition))
}

/// Writes the numbers of the marked rows among the eight from `start`, and says how many. `out` has room for all eight.
#[inline(always)]
pub(crate) fn write_rows<S: Simd>(simd: S, start: usize, marks: mask64x8<S>, out: &mut [u32]) -> usize {
    let rows = u32x8::from_fn(simd, |lane| lane as u32) + start as u32;
    rows.compress(mask32x8::from_bitmask(simd, marks.to_bitmask())).store_slice(&mut out[..LANES]);
    marks.to_bitmask().count_ones() as usize
}

/// How many of the ascending times are before `edge`. Quickest when those are few.
pub(crate) fn gallop(times: &[i64], edge: i64) -> usize {
    let (mut start, mut stride) = (0, 4 * LANES);
    while times.get(start + stride).is_some_and(|&time| time < edge) {
        start += stride;
        stride *= 2;
    }
    start + times[start..times.len().min(start + stride)].partition_point(|&time| time < edge)
}

/// Appends, for each of the ascending `edges`, the first of `rows` whose time is at or after it plus `shift`.
pub(crate) fn positions(edges: &[i64], shift: i64, times: &[i64], rows: Range<usize>, out: &mut Vec<u32>) {
    let overflows = |edge: Option<&i64>| edge.is_some_and(|edge| edge.checked_add(shift).is_none());
    if overflows(edges.first()) || overflows(edges.last()) {
        return positions(
            &edges.iter().map(|edge| edge.saturating_add(shift)).collect::<Vec<_>>(),
            0,
            times,
            rows,
            out,
        );
    }
    let found = out.len();
    out.resize(found + edges.len(), 0);
    dispatch!(Level::new(), simd => merge(simd, edges, shift, &times[..rows.end], rows.start, &mut out[found..]));
}

/// Each step waits for the one before it, so four stretches of the edges are walked side by side.
#[inline(always)]
fn merge<S: Simd>(simd: S, edges: &[i64], shift: i64, times: &[i64], start: usize, out: &mut [u32]) {
    let (stretch, mut cursors) = (edges.len() / 4, [start; 4]);
    assert_eq!(edges.len(), out.len());
    for first in 0..stretch {
        let [a, b, c, d] = &mut cursors;
        step(simd, times, a, (&edges[first], shift), &mut out[first]);
        step(simd, times, b, (&edges[first + stretch], shift), &mut out[first + stretch]);
        step(simd, times, c, (&edges[first + 2 * stretch], shift), &mut out[first + 2 * stretch]);
        step(simd, times, d, (&edges[first + 3 * stretch], shift), &mut out[first + 3 * stretch]);
    }
    for (edge, out) in edges.iter().zip(out).skip(4 * stretch) {
        step(simd, times, &mut cursors[3], (edge, shift), out);
    }
}

/// Moves a cursor by counting the next sixteen times that are too early, which nearly always takes no branch.
#[inline(always)]
fn step<S: Simd>(simd: S, times: &[i64], cursor: &mut usize, (edge, shift): (&i64, i64), out: &mut u32) {
    prefetch(times.as_ptr().wrapping_add(*cursor + PREFETCHED_ROWS / 2));
    prefetch(std::ptr::from_ref(edge).wrapping_add(PREFETCHED_ROWS / 4));
    let edge = edge + shift;
    *cursor += match times[*cursor..].first_chunk::<{ 2 * LANES }>() {
        Some(next) if next[2 * LANES - 1] >= edge => {
            let (low, high) = (i64x8::from_slice(simd, &next[..LANES]), i64x8::from_slice(simd, &next[LANES..]));
            (low.simd_lt(edge).to_bitmask().count_ones() + high.simd_lt(edge).to_bitmask().count_ones()) as usize
        }
        _ => gallop(&times[*cursor..], edge),
    };
    *out = *cursor as u32;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_are_what_a_linear_search_finds() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let mut times: Vec<i64> = (0..random.usize(0..400)).map(|_| random.i64(0..100)).collect();
            let end = random.usize(0..=times.len());
            let rows = random.usize(0..=end)..end;
            let mut edges: Vec<i64> = (0..random.usize(0..30)).map(|_| random.i64(-2..102)).collect();
            edges.sort_unstable();
            times[rows.clone()].sort_unstable();
            let want = edges.iter().map(|&edge| rows.clone().find(|&row| times[row] > edge).unwrap_or(end) as u32);
            let mut found = Vec::new();
            positions(&edges, 1, &times, rows.clone(), &mut found);
            assert_eq!(found, want.collect::<Vec<_>>());
        }
    }
}
