//! Explicit vectors, for the loops that a compiler cannot vectorise by itself.
//!
//! Vectors always have eight lanes, whatever the processor's width, so floats are added in the same order everywhere.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch, f64x8, i64x8, mask32x8, mask64x8, u32x8};
use ticklake_core::NULL;
use ticklake_core::simd::{Bits, prefetch};

pub(crate) const LANES: usize = 8;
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

/// The rows whose bits are set.
pub(crate) fn true_rows(bits: &Bits) -> Vec<u32> {
    #[inline(always)]
    fn true_rows<S: Simd>(simd: S, bits: &Bits) -> Vec<u32> {
        let (mut rows, mut found) = (vec![0; bits.count_set_bits() + LANES], 0);
        for (first, word) in (0..).step_by(64).zip(bits.bit_chunks().iter_padded()).filter(|(_, word)| *word != 0) {
            for (start, byte) in (first..).step_by(LANES).zip(word.to_le_bytes()) {
                found += write_rows(simd, start, mask64x8::from_bitmask(simd, byte.into()), &mut rows[found..]);
            }
        }
        rows.truncate(found);
        rows
    }
    dispatch!(Level::new(), simd => true_rows(simd, bits))
}

/// Writes the numbers of the marked rows among the eight from `start`, and says how many. `out` has room for all eight.
#[inline(always)]
pub(crate) fn write_rows<S: Simd>(simd: S, start: usize, marks: mask64x8<S>, out: &mut [u32]) -> usize {
    let rows = u32x8::from_fn(simd, |lane| lane as u32) + start as u32;
    rows.compress(mask32x8::from_bitmask(simd, marks.to_bitmask())).store_slice(&mut out[..LANES]);
    marks.to_bitmask().count_ones() as usize
}
