//! Finds where many edges fall among ascending times: the ends of windows, and the partners of a join.

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch, i64x8, mask64x8, u32x8};
use ticklake_core::simd::prefetch;

use crate::lanes::LANES;

/// With more times than this for each edge, searching for each beats walking through them all.
const WALKED_TIMES: usize = 32;
/// How far ahead of a merge memory is requested. Each step waits for the last, so the processor cannot look ahead itself.
const PREFETCHED_ROWS: usize = 640;
/// How many searches go in step.
const IN_STEP: usize = 256;

/// Appends, for each of `edges`, the first of `rows` whose time is at or after it plus `shift`.
///
/// The binary searches go in step, so that none waits for memory or for another's comparison.
pub(crate) fn bisect(edges: &[i64], shift: i64, times: &[i64], rows: Range<usize>, out: &mut Vec<u32>) {
    for edges in edges.chunks(IN_STEP) {
        let (found, mut left) = (out.len(), rows.len());
        out.resize(found + edges.len(), rows.start as u32);
        while left > 0 {
            let half = (left / 2).max(1);
            for (row, edge) in out[found..].iter_mut().zip(edges) {
                *row += select_unpredictable(times[*row as usize + half - 1] < edge + shift, half as u32, 0);
            }
            left -= half;
        }
    }
}

/// Like [`bisect`], for edges that ascend, and so can be merged with the times.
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
    if rows.len() >= edges.len() * WALKED_TIMES {
        return bisect(edges, shift, times, rows, out);
    }
    let (found, times) = (out.len(), &times[..rows.end]);
    out.resize(found + edges.len().next_multiple_of(LANES), 0);
    dispatch!(Level::new(), simd => merge(simd, edges, shift, times, rows.start, out[found..].as_chunks_mut().0));
    out.truncate(found + edges.len());
}

/// Compares eight edges with eight times, all with all, and moves on from whichever end first. Nothing branches on a value.
#[inline(always)]
fn merge<S: Simd>(simd: S, edges: &[i64], shift: i64, times: &[i64], start: usize, out: &mut [[u32; LANES]]) {
    let ((edge_blocks, _), (time_blocks, _)) = (edges.as_chunks::<LANES>(), times[start..].as_chunks::<LANES>());
    let mut walk = Walk { edge_block: 0, time_block: 0, start, shift, places: i64x8::splat(simd, start as i64) };
    while let (Some(edges), Some(times)) = (edge_blocks.get(walk.edge_block), time_blocks.get(walk.time_block)) {
        prefetch(edges.as_ptr().wrapping_add(PREFETCHED_ROWS));
        prefetch(times.as_ptr().wrapping_add(PREFETCHED_ROWS));
        walk.step(simd, edges, times, out);
    }
    let last_edges = padded(edges, edges.len() % LANES, edges[edges.len() - 1]);
    let last_times = padded(times, (times.len() - start) % LANES, i64::MAX);
    while walk.edge_block < out.len() {
        let edges = edge_blocks.get(walk.edge_block).unwrap_or(&last_edges);
        walk.step(simd, edges, time_blocks.get(walk.time_block).unwrap_or(&last_times), out);
    }
}

/// The last `count` of some values, which are under eight, and then `filler`.
#[inline(always)]
fn padded(values: &[i64], count: usize, filler: i64) -> [i64; LANES] {
    let mut block = [filler; 2 * LANES];
    // A copy of a fixed length takes no branch on the count.
    match values.last_chunk::<LANES>() {
        Some(last) => block[..LANES].copy_from_slice(last),
        None => block[LANES - values.len()..LANES].copy_from_slice(values),
    }
    std::array::from_fn(|lane| block[LANES - count + lane])
}

/// How far a merge has come.
struct Walk<S: Simd> {
    edge_block: usize,
    time_block: usize,
    /// The row of the first time.
    start: usize,
    shift: i64,
    /// For each edge of the block, the first row that is not yet known to be before it.
    places: i64x8<S>,
}

impl<S: Simd> Walk<S> {
    #[inline(always)]
    fn step(&mut self, simd: S, edges: &[i64; LANES], times: &[i64; LANES], out: &mut [[u32; LANES]]) {
        let (shifted, mut passed) = (i64x8::from_slice(simd, edges) + self.shift, i64x8::splat(simd, 0));
        // The compiler leaves a loop of eight rolled up.
        macro_rules! pass {
            ($($lane:literal)*) => {$(passed = shifted.simd_gt(times[$lane]).select(i64x8::splat(simd, $lane + 1), passed);)*};
        }
        pass!(0 1 2 3 4 5 6 7);
        self.places += passed;
        let (low, high) = self.places.split();
        low.narrow(high).bitcast::<u32x8<S>>().store_slice(&mut out[self.edge_block]);

        let are_placed = edges[LANES - 1] + self.shift <= times[LANES - 1];
        self.edge_block += usize::from(are_placed);
        self.time_block += usize::from(!are_placed);
        let afresh = i64x8::splat(simd, (self.start + self.time_block * LANES) as i64);
        self.places = mask64x8::splat(simd, are_placed).select(afresh, self.places);
    }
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
            let mut edges: Vec<i64> = (0..random.usize(0..60)).map(|_| random.i64(-2..102)).collect();
            edges.sort_unstable();
            times[rows.clone()].sort_unstable();
            let want = edges.iter().map(|&edge| rows.clone().find(|&row| times[row] > edge).unwrap_or(end) as u32);
            for find in [positions, bisect] {
                let mut found = Vec::new();
                find(&edges, 1, &times, rows.clone(), &mut found);
                assert_eq!(found, want.clone().collect::<Vec<_>>());
            }
        }
    }
}
