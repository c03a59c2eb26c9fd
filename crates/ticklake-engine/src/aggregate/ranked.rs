//! Aggregates of the ranks of values: percentiles, distinct counts and the rows of extremes.
//!
//! A window's values are kept as counts by rank, which a tick enters and leaves exactly, at logarithmic cost.

use std::ops::Range;

use ticklake_core::order::Grouping;
use ticklake_core::{Column, NO_ROW};

use super::fold::slide;
use crate::ranges::Ranges;

/// Visits each range in turn with a tally that holds just its rows. `count` adds a row to the tally, or takes it away.
fn tally_each<T, R>(
    ranges: Ranges,
    mut tally: T,
    count: impl Fn(&mut T, usize, i32),
    visit: impl Fn(&T, usize) -> R,
) -> Vec<R> {
    let mut held = 0..0;
    let outside = |rows: &Range<usize>, other: &Range<usize>| {
        (rows.start..rows.end.min(other.start)).chain(rows.start.max(other.end)..rows.end)
    };
    let step = |rows: Range<usize>| {
        outside(&held, &rows).for_each(|row| count(&mut tally, row, -1));
        outside(&rows, &held).for_each(|row| count(&mut tally, row, 1));
        held = rows;
        visit(&tally, held.len())
    };
    ranges.iter().map(step).collect()
}

pub(super) fn distinct_counts(keys: &[Column], ranges: Ranges) -> Vec<i64> {
    let grouping = Grouping::by(&keys.iter().collect::<Vec<_>>(), keys[0].len());
    let labels = grouping.labels();
    let count = |(counts, distinct): &mut (Vec<i32>, i64), row: usize, change| {
        let count = &mut counts[labels[row] as usize];
        *distinct += i64::from(*count + change > 0) - i64::from(*count > 0);
        *count += change;
    };
    tally_each(ranges, (vec![0; grouping.groups()], 0), count, |tally, _| tally.1)
}

/// How many values there are of each rank, as a Fenwick tree.
pub(super) struct Counts {
    tree: Vec<i32>,
    of_rank: Vec<i32>,
    /// A row that has each rank's value.
    rows: Vec<u32>,
}

/// A distinct value within a window.
#[derive(Clone, Copy)]
pub(super) struct Ranked {
    pub(super) row: u32,
    below: usize,
    equal: usize,
}

impl Counts {
    fn add(&mut self, rank: usize, change: i32) {
        self.of_rank[rank] += change;
        let mut node = rank + 1;
        while let Some(count) = self.tree.get_mut(node) {
            *count += change;
            node += 1 << node.trailing_zeros();
        }
    }

    /// The value at a place in sorted order.
    pub(super) fn at(&self, place: usize) -> Ranked {
        let (mut rank, mut below) = (0, 0);
        for bit in (0..self.tree.len().ilog2()).rev() {
            let count = self.tree[rank + (1 << bit)] as usize;
            let passes = usize::from(below + count <= place);
            (rank, below) = (rank + (passes << bit), below + passes * count);
        }
        Ranked { row: self.rows[rank], below, equal: self.of_rank[rank] as usize }
    }
}

/// Visits each range of values, none of them null, with their counts by rank and their number.
pub(super) fn ranked<R>(values: &Column, ranges: Ranges, visit: impl Fn(&Counts, usize) -> R) -> Vec<R> {
    let grouping = Grouping::by(&[values], values.len());
    let (ranks, labels) = (grouping.groups(), grouping.labels());
    let counts = Counts { tree: vec![0; ranks.next_power_of_two()], of_rank: vec![0; ranks], rows: grouping.firsts() };
    tally_each(ranges, counts, |counts, row, change| counts.add(labels[row] as usize, change), visit)
}

/// A value's rank is the share of values below it, counting half of its equals.
pub(super) fn percentiles(values: &Column, ranges: Ranges, percent: f64, interpolates: bool) -> Vec<f64> {
    let value = |of: Ranked| values.as_floats()[of.row as usize];
    ranked(values, ranges, |counts, rows| {
        if rows == 0 {
            return f64::NAN;
        }
        // In hundredths of a row, so that whole percentiles compare exactly.
        let (wanted, rank) = (percent * rows as f64, |of: Ranked| (100 * of.below + 50 * of.equal) as f64);
        let near = counts.at(((wanted / 100.0) as usize).min(rows - 1));
        let (low, high) = match near {
            _ if rank(near) > wanted && near.below > 0 => (counts.at(near.below - 1), near),
            _ if rank(near) < wanted && near.below + near.equal < rows => (near, counts.at(near.below + near.equal)),
            _ => return value(near),
        };
        let share = (wanted - rank(low)) / (rank(high) - rank(low));
        if interpolates { value(low) * (1.0 - share) + value(high) * share } else { value(high) }
    })
}

/// The row of the highest or lowest value in each range, or [`NO_ROW`]. No value is null.
pub(super) fn extreme_rows<T: Copy + PartialOrd>(
    values: &[T],
    ranges: Ranges,
    highest: bool,
    latest: bool,
) -> Vec<u32> {
    let better = |held: u32, later: u32| match (values.get(held as usize), values.get(later as usize)) {
        (Some(old), Some(new)) => {
            let is_beaten = if old == new { latest } else { (new > old) == highest };
            if is_beaten { later } else { held }
        }
        (_, None) => held,
        (None, _) => later,
    };
    slide(ranges, |row| row as u32, NO_ROW, better)
}
