//! Explicit vectors, for the loops that a compiler cannot vectorise by itself.
//!
//! Vectors always have eight lanes, whatever the processor's width, so floats are added in the same order everywhere.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch, f64x8, i64x8, mask32x8, mask64x8, u32x8};
use ticklake_core::NULL;

const LANES: usize = 8;
/// How far ahead of a loop memory is requested. The processor's own prefetching stops at every page.
const PREFETCHED_ROWS: usize = 256;

#[inline(always)]
pub(crate) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and never faults, and every x86-64 has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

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

/// The first of `rows` whose time is at or after `edge`, given that the times ascend. Quickest when it is near.
#[inline(always)]
pub(crate) fn advance<S: Simd>(simd: S, times: &[i64], rows: Range<usize>, edge: i64) -> usize {
    let mut start = rows.start;
    for _ in 0..4 {
        let Some(lanes) = times.get(start..start + LANES) else { break };
        let before = i64x8::from_slice(simd, lanes).simd_lt(edge).to_bitmask().trailing_ones() as usize;
        start += before;
        if before < LANES || start >= rows.end {
            return start.min(rows.end);
        }
    }
    let mut stride = 4 * LANES;
    while start + stride < rows.end && times[start + stride] < edge {
        start += stride;
        stride *= 2;
    }
    start + times[start..rows.end.min(start + stride)].partition_point(|&time| time < edge)
}

/// Appends, for each of the ascending `edges`, the first of `rows` whose time is at or after it plus `shift`.
pub(crate) fn positions(edges: &[i64], shift: i64, times: &[i64], rows: Range<usize>, out: &mut Vec<u32>) {
    /// Each search waits for the one before it, so several stretches of the edges are searched side by side.
    const CURSORS: usize = 4;
    #[inline(always)]
    fn positions<S: Simd>(simd: S, edges: &[i64], shift: i64, times: &[i64], rows: Range<usize>, out: &mut [u32]) {
        let (stretch, mut cursors) = (edges.len() / CURSORS, [rows.start; CURSORS]);
        for step in 0..stretch {
            for (cursor, row) in cursors.iter_mut().enumerate() {
                let place = cursor * stretch + step;
                prefetch(times.as_ptr().wrapping_add(*row + PREFETCHED_ROWS / 2));
                prefetch(edges.as_ptr().wrapping_add(place + PREFETCHED_ROWS / 4));
                *row = advance(simd, times, *row..rows.end, edges[place].saturating_add(shift));
                out[place] = *row as u32;
            }
        }
        let mut row = cursors[CURSORS - 1];
        for place in CURSORS * stretch..edges.len() {
            row = advance(simd, times, row..rows.end, edges[place].saturating_add(shift));
            out[place] = row as u32;
        }
    }
    let found = out.len();
    out.resize(found + edges.len(), 0);
    dispatch!(Level::new(), simd => positions(simd, edges, shift, times, rows, &mut out[found..]));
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
