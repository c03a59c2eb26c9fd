//! Medians, found by counting and not by moving values.
//!
//! This is Torben Mogensen's method: halve the range of values, snapping its ends to values that occur, until the middle
//! is cornered. A pass is a few vector instructions with no branch. Prices have few distinct values in a bucket, so few
//! passes are needed, and never more than 64. A large group is first narrowed by a sample.

use std::convert::identity;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch, i64x8};
use ticklake_core::order::{float_of_order, float_order};
use ticklake_core::{BLOCK_ROWS, Column, Data, NULL, Type, simd};

use super::ranked::ranked;
use crate::lanes;
use crate::ranges::Ranges;

/// From this many rows on, a sample saves more passes than it costs. Tuned on median-by-venue.
const SAMPLED_ROWS: usize = 1 << 14;

/// The medians of ranges that do not overlap.
pub(super) fn medians(values: &Column, ranges: Ranges) -> Column {
    let middles = match values.data() {
        Data::Floats(values) => dispatch!(Level::new(), simd => all_middles(simd, values, ranges, float_order)),
        _ => dispatch!(Level::new(), simd => all_middles(simd, values.as_ints(), ranges, identity)),
    };
    between(values.ty(), &middles)
}

/// The medians of sliding windows over values that are not null.
pub(super) fn sliding_medians(values: &Column, windows: Ranges) -> Column {
    let order = |row: u32| match values.data() {
        Data::Floats(values) => float_order(values[row as usize]),
        _ => values.as_ints()[row as usize],
    };
    let middles = ranked(values, windows, |counts, examples, rows| {
        let mut at = |place| if rows == 0 { NULL } else { order(examples[counts.at(place).rank]) };
        (at(rows.saturating_sub(1) / 2), at(rows / 2))
    });
    between(values.ty(), &middles)
}

/// The mean of each pair of values of a type. Floats are given by their order.
fn between(ty: Type, middles: &[(i64, i64)]) -> Column {
    let twice = |(low, high): (i64, i64)| i128::from(low) + i128::from(high);
    match ty {
        Type::Float => {
            Column::floats(simd::map(middles, |(low, high)| float_of_order(low).midpoint(float_of_order(high))))
        }
        Type::Timestamp | Type::Timespan => Column::ints(ty, simd::map(middles, move |of| (twice(of) >> 1) as i64)),
        _ => Column::floats(simd::map(middles, move |of| if of.0 == NULL { f64::NAN } else { twice(of) as f64 / 2.0 })),
    }
}

/// Each range's middles, as the integers that `order` makes of values. It is applied a block at a time, in cache.
#[inline(always)]
fn all_middles<S: Simd, T: Copy>(
    simd: S,
    values: &[T],
    ranges: Ranges,
    order: impl Fn(T) -> i64 + Copy,
) -> Vec<(i64, i64)> {
    let (mut found, mut block, mut orders) = (Vec::with_capacity(ranges.len()), 0..0, Vec::new());
    for rows in ranges.iter() {
        if let Some(middles) = (rows.len() >= SAMPLED_ROWS).then(|| by_sampling(&values[rows.clone()], order)).flatten()
        {
            found.push(middles);
            continue;
        }
        if rows.start < block.start || block.end < rows.end {
            block = rows.start..values.len().min(rows.end + BLOCK_ROWS);
            orders.clear();
            simd::extend(&mut orders, values[block.clone()].iter().map(|&value| order(value)));
        }
        found.push(middles(simd, &orders, rows.start - block.start..rows.end - block.start));
    }
    found
}

/// The lower and the upper middle of the values that are not null.
#[inline(always)]
fn middles<S: Simd>(simd: S, values: &[i64], rows: Range<usize>) -> (i64, i64) {
    // Most buckets of a rarely traded symbol are this small.
    if let [first, last] | [first @ last] = values[rows.clone()] {
        let (low, high) = (first.min(last), first.max(last));
        return (if low == NULL { high } else { low }, high);
    }
    let (lowest, highest, zero) = (i64x8::splat(simd, NULL), i64x8::splat(simd, i64::MAX), i64x8::splat(simd, 0));
    let (least, greatest, count) = lanes::fold(
        simd,
        rows.clone(),
        (highest, lowest, zero),
        #[inline(always)]
        |(least, greatest, count), chunk| {
            let values = chunk.ints(values);
            let known = values.simd_gt(NULL);
            (known.select(least.min(values), least), greatest.max(values), known.select(count + 1, count))
        },
    );
    let (mut least, mut greatest, count) = (least.reduce_min(), greatest.reduce_max(), count.reduce_sum());
    while least < greatest {
        let pivot = least.wrapping_add((greatest.abs_diff(least) / 2) as i64);
        let (under, over, above) = lanes::fold(
            simd,
            rows.clone(),
            (lowest, highest, zero),
            #[inline(always)]
            |(under, over, above), chunk| {
                let values = chunk.ints(values);
                let is_above = values.simd_gt(pivot);
                (
                    is_above.select(under, under.max(values)),
                    is_above.select(over.min(values), over),
                    is_above.select(above + 1, above),
                )
            },
        );
        let (under, over, above) = (under.reduce_max(), over.reduce_min(), above.reduce_sum());
        if above * 2 == count {
            return (under, over);
        }
        (least, greatest) = std::hint::select_unpredictable(above * 2 > count, (over, greatest), (least, under));
    }
    (greatest, greatest)
}

/// The middles in one pass, unless a sample misleads: Floyd and Rivest's method. Two of the sample's values almost surely
/// bracket the middles, and the few values between those are gathered.
fn by_sampling<T: Copy>(values: &[T], order: impl Fn(T) -> i64 + Copy) -> Option<(i64, i64)> {
    let sample = values.iter().step_by((values.len().isqrt() / 8) | 1).map(|&value| order(value));
    let mut sample: Vec<i64> = sample.filter(|&value| value != NULL).collect();
    sample.sort_unstable();
    let (middle, margin) = (sample.len() / 2, 2 * sample.len().isqrt());
    let (low, high) = (*sample.get(middle.checked_sub(margin)?)?, *sample.get(middle + margin)?);
    let (mut between, mut nulls, mut below) = (Vec::new(), 0, 0);
    for block in values.chunks(BLOCK_ROWS).map(|block| simd::map(block, order)) {
        let count = move |(nulls, below), value| (nulls + usize::from(value == NULL), below + usize::from(value < low));
        (nulls, below) = simd::reduce(&block, (nulls, below), count);
        let rows = lanes::true_rows(&simd::bits(&block, move |value| (low <= value) & (value <= high)));
        between.extend(rows.iter().map(|&row| block[row as usize]));
    }
    let known = values.len() - nulls;
    let mut at = |place: usize| {
        let place = (nulls + place).checked_sub(below).filter(|&place| place < between.len())?;
        Some(*between.select_nth_unstable(place).1)
    };
    Some((at((known - 1) / 2)?, at(known / 2)?))
}
