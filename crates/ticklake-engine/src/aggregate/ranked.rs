//! Aggregates of the ranks of values: percentiles, distinct counts and the rows of extremes.

use std::ops::Range;

use ticklake_core::order::label_rows;
use ticklake_core::{Column, NO_ROW};

use super::counts::{Counts, Ranked};
use super::ranges::slide;
use crate::ranges::Ranges;

/// Visits each range in turn with a tally that holds just its rows. `count` adds a row to the tally, or takes it away.
fn tally_each<T, R>(
    ranges: Ranges,
    mut tally: T,
    count: impl Fn(&mut T, usize, i32),
    visit: impl Fn(&mut T, usize) -> R,
) -> Vec<R> {
    let mut held = 0..0;
    let outside = |rows: &Range<usize>, other: &Range<usize>| {
        (rows.start..rows.end.min(other.start)).chain(rows.start.max(other.end)..rows.end)
    };
    let step = |rows: Range<usize>| {
        outside(&held, &rows).for_each(|row| count(&mut tally, row, -1));
        outside(&rows, &held).for_each(|row| count(&mut tally, row, 1));
        held = rows;
        visit(&mut tally, held.len())
    };
    ranges.iter().map(step).collect()
}

pub(super) fn distinct_counts(keys: &[Column], ranges: Ranges) -> Vec<i64> {
    let (labels, examples) = label_rows(&keys.iter().collect::<Vec<_>>(), keys[0].len());
    let count = |(counts, distinct): &mut (Vec<i32>, i64), row: usize, change| {
        let count = &mut counts[labels[row] as usize];
        *distinct += i64::from(*count + change > 0) - i64::from(*count > 0);
        *count += change;
    };
    tally_each(ranges, (vec![0; examples.len()], 0), count, |tally, _| tally.1)
}

/// Visits each range of values, none of them null, with their counts by rank, a row that has each rank, and their number.
pub(super) fn ranked<R>(values: &Column, ranges: Ranges, visit: impl Fn(&mut Counts, &[u32], usize) -> R) -> Vec<R> {
    let (labels, examples) = label_rows(&[values], values.len());
    let count = |counts: &mut Counts, row: usize, change| counts.add(labels[row] as usize, change);
    tally_each(ranges, Counts::new(examples.len()), count, |counts, rows| visit(counts, &examples, rows))
}

/// A value's rank is the share of values below it, counting half of its equals.
pub(super) fn percentiles(values: &Column, ranges: Ranges, percent: f64, interpolates: bool) -> Vec<f64> {
    ranked(values, ranges, |counts, examples, rows| {
        let value = |of: Ranked| values.as_floats()[examples[of.rank] as usize];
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
