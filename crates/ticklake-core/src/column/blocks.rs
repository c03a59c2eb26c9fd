//! What a segment knows of a column's rows without reading them.

use std::ops::Range;

/// The rows in a *block*, of which a segment records the least and the greatest value.
pub const BLOCK_ROWS: usize = 2048;

/// The [extremes](crate::Segment::extremes) of the blocks that a column's rows lie in.
#[derive(Debug)]
pub struct Blocks {
    /// How many rows of the first block come before the column's.
    before: usize,
    extremes: Vec<[i64; 2]>,
}

impl Blocks {
    /// The blocks of a range of a segment's rows, from the extremes of all its blocks.
    pub fn new(extremes: &[[i64; 2]], rows: &Range<usize>) -> Self {
        let extremes = extremes[rows.start / BLOCK_ROWS..rows.end.div_ceil(BLOCK_ROWS)].to_vec();
        Self { before: rows.start % BLOCK_ROWS, extremes }
    }

    /// Cuts a range of the column's rows between blocks. No value in a piece lies outside the extremes beside it, and a
    /// piece of [`BLOCK_ROWS`] reaches both.
    #[inline]
    pub fn over(&self, rows: Range<usize>) -> impl Iterator<Item = (Range<usize>, [i64; 2])> + Clone {
        let (start, end) = (rows.start + self.before, rows.end + self.before);
        (start / BLOCK_ROWS..end.div_ceil(BLOCK_ROWS)).map(move |block| {
            let piece = start.max(block * BLOCK_ROWS) - self.before..end.min((block + 1) * BLOCK_ROWS) - self.before;
            (piece, self.extremes[block])
        })
    }
}
