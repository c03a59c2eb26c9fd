//! Ranges of rows: groups, buckets and windows alike.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use ticklake_core::{Column, Data};

/// The states of so many ranges stay in the first-level cache.
pub(crate) const STRIP_RANGES: usize = 512;

/// Ranges of rows, which may be empty, leave gaps or overlap. Work on them is linear while their starts and ends ascend.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ranges<'a> {
    pub(crate) starts: &'a [u32],
    pub(crate) ends: &'a [u32],
}

impl<'a> Ranges<'a> {
    /// The ranges between neighbouring bounds.
    pub(crate) fn between(bounds: &'a [u32]) -> Self {
        Self { starts: &bounds[..bounds.len() - 1], ends: &bounds[1..] }
    }

    pub(crate) fn len(self) -> usize {
        self.starts.len()
    }

    #[inline(always)]
    pub(crate) fn iter(self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + 'a {
        self.starts.iter().zip(self.ends).map(|(&start, &end)| start as usize..end as usize)
    }

    /// Whether a row lies in two ranges, so that sliding beats folding each range afresh.
    #[inline(always)]
    pub(crate) fn overlap(self) -> bool {
        let next_starts = self.starts.get(1..).unwrap_or_default();
        next_starts.iter().zip(self.ends).fold(false, |found, (next_start, end)| found | (next_start < end))
    }

    /// The length of the longest.
    #[inline(always)]
    pub(crate) fn longest(self) -> u32 {
        self.starts.iter().zip(self.ends).fold(0, |longest, (start, end)| longest.max(end - start))
    }

    /// The ranges, few enough at a time for work on them to stay in cache, but enough that little of it is done twice.
    pub(crate) fn strips(mut self) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let shared = self.ends.first()?.saturating_sub(self.starts.get(1).copied().unwrap_or(u32::MAX));
            let count = STRIP_RANGES.max(8 * shared as usize).min(self.len());
            let (starts, ends) = (self.starts.split_off(..count)?, self.ends.split_off(..count)?);
            Some(Self { starts, ends })
        })
    }

    /// For ranges that cover every row once, each row's window of itself and the rows before it in its range, up to `rows`.
    pub(crate) fn trailing(self, rows: usize) -> Windows {
        let (all, back) = (self.ends.last().map_or(0, |end| *end), u32::try_from(rows).unwrap_or(u32::MAX));
        let (mut starts, ends): (_, Vec<u32>) = (self.repeat(|range| self.starts[range]), (1..all + 1).collect());
        dispatch!(Level::new(), _ => {
            for (start, end) in starts.iter_mut().zip(&ends) {
                *start = end.saturating_sub(back).max(*start);
            }
        });
        Windows { starts, ends }
    }

    /// The rows of each range in turn.
    pub(crate) fn rows(self) -> Vec<u32> {
        let mut rows = Vec::with_capacity(self.iter().map(|rows| rows.len()).sum());
        self.starts.iter().zip(self.ends).for_each(|(&start, &end)| rows.extend(start..end));
        rows
    }

    /// The rows from the earliest start to the latest end.
    #[inline(always)]
    pub(crate) fn span(self) -> Range<usize> {
        let end = self.ends.iter().copied().fold(0, u32::max);
        self.starts.iter().copied().fold(end, u32::min) as usize..end as usize
    }

    /// The same ranges once each row has moved to its item of `places`, which also has one for the end.
    pub(crate) fn moved(self, places: &[u32]) -> Windows {
        self.iter().map(|rows| places[rows.start] as usize..places[rows.end] as usize).collect()
    }

    /// For ranges that cover every row once, the number of each row's range.
    pub(crate) fn labels(self) -> Vec<u32> {
        self.repeat(|range| range as u32)
    }

    /// For ranges that cover every row once, each row's value from a column that has one for each range.
    pub(crate) fn spread(self, values: &Column) -> Column {
        let rows = match values.data() {
            Data::Ints(ints) => Column::ints(values.ty(), self.repeat(|range| ints[range])),
            Data::Floats(floats) => Column::floats(self.repeat(|range| floats[range])),
            Data::Text(text) => Column::text(values.ty(), text.with_codes(self.repeat(|range| text.codes()[range]))),
        };
        rows.null_free(values.is_null_free())
    }

    /// For ranges that cover every row once, a value for each row from the number of its range.
    pub(crate) fn repeat<T: Copy>(self, value: impl Fn(usize) -> T) -> Vec<T> {
        const SHORT: usize = 32;
        let mut values = Vec::with_capacity(self.ends.last().map_or(0, |end| *end as usize) + SHORT);
        dispatch!(Level::new(), _ => {
            for (range, &end) in self.ends.iter().enumerate() {
                // Writing too many spares a short range a loop whose length cannot be predicted.
                values.extend([value(range); SHORT]);
                values.resize(end as usize, values[values.len() - 1]);
            }
        });
        values
    }
}

/// Ranges that are being built.
#[derive(Debug, Clone, Default)]
pub(crate) struct Windows {
    pub(crate) starts: Vec<u32>,
    pub(crate) ends: Vec<u32>,
}

impl Windows {
    #[inline]
    pub(crate) fn push(&mut self, rows: Range<usize>) {
        self.starts.push(rows.start as u32);
        self.ends.push(rows.end as u32);
    }

    pub(crate) fn ranges(&self) -> Ranges<'_> {
        Ranges { starts: &self.starts, ends: &self.ends }
    }
}

impl FromIterator<Range<usize>> for Windows {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let (starts, ends) = ranges.into_iter().map(|rows| (rows.start as u32, rows.end as u32)).unzip();
        Self { starts, ends }
    }
}

/// Where `bounds` lie once only the ascending rows `kept` remain.
pub(crate) fn bounds_after(kept: &[u32], bounds: &[u32]) -> Vec<u32> {
    bounds.iter().map(|bound| kept.partition_point(|row| row < bound) as u32).collect()
}

/// For each of `rows` rows and then for their end, how many of the ascending rows `kept` lie before it.
pub(crate) fn places_among(kept: &[u32], rows: usize) -> Vec<u32> {
    let mut places = Vec::with_capacity(rows + 1);
    (0..).zip(kept).for_each(|(place, &row)| places.resize(row as usize + 1, place));
    places.resize(rows + 1, kept.len() as u32);
    places
}

/// Each row's place in an order of all the rows.
pub(crate) fn inverse(order: &[u32]) -> Vec<u32> {
    let mut places = vec![0; order.len()];
    (0..).zip(order).for_each(|(place, &row)| places[row as usize] = place);
    places
}

/// Cuts a list of weights into consecutive ranges that each weigh about `target`.
pub(crate) fn chunks_of_weight(weights: impl ExactSizeIterator<Item = usize>, target: usize) -> Vec<Range<usize>> {
    let (count, mut start, mut total) = (weights.len(), 0, 0);
    let mut chunks = Vec::new();
    for (item, weight) in weights.enumerate() {
        total += weight;
        if total >= target || item + 1 == count {
            chunks.push(start..item + 1);
            (start, total) = (item + 1, 0);
        }
    }
    chunks
}
