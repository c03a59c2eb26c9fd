//! Counts, sums and products. Integers are totalled in 128 bits, so only a total that is itself too large overflows.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{Simd, f64x8, i64x8};
use ticklake_core::{Column, Data, Error, NULL, Result, Type, simd};

use super::fold::{Fold, Sharing};
use crate::lanes;

/// An `i128` that may lie among 64-bit words.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(8))]
pub(super) struct Wide(pub(super) i128);

fn narrow(function: &str, ty: Type, totals: &[Wide]) -> Result<Column> {
    let halves: &[[i64; 2]] = bytemuck::cast_slice(totals);
    if !simd::reduce(halves, true, |all, [low, high]| all & (high == low >> 63) & (low != NULL)) {
        return Err(Error::invalid(format!("overflow: the result of {function} is too large for a {ty}")));
    }
    Ok(Column::ints(ty, simd::map(halves, |[low, _]| low)).null_free(true))
}

/// In each lane, the total and the number of the floats that are not null.
#[inline(always)]
pub(super) fn float_total<S: Simd>(simd: S, values: &[f64], rows: Range<usize>) -> (f64x8<S>, f64x8<S>) {
    let zero = f64x8::splat(simd, 0.0);
    lanes::fold(
        simd,
        rows,
        (zero, zero),
        #[inline(always)]
        |(total, count), chunk| {
            let values = chunk.floats(values);
            let null = values.is_nan();
            (null.select(total, total + values), null.select(count, count + 1.0))
        },
    )
}

/// The exact total and number of the integers that are not null. Halves of 32 bits cannot overflow a lane.
#[inline(always)]
pub(super) fn int_total<S: Simd>(simd: S, values: &[i64], rows: Range<usize>) -> (Wide, i64) {
    let zero = i64x8::splat(simd, 0);
    let (high, low, count) = lanes::fold(
        simd,
        rows,
        (zero, zero, zero),
        #[inline(always)]
        |(high, low, count), chunk| {
            let values = chunk.ints(values);
            let null = values.simd_eq(NULL);
            (null.select(high, high + (values >> 32)), low + (values & 0xffff_ffff), null.select(count, count + 1))
        },
    );
    let total = (i128::from(high.reduce_sum()) << 32) + i128::from(low.reduce_sum() as u64);
    (Wide(total), count.reduce_sum())
}

pub(super) struct Count;

impl Fold for Count {
    type State = i64;
    type Input<'a> = ();
    const EMPTY: i64 = 0;
    const SHARING: Sharing<i64> = Sharing::Needless;

    fn input(_: &[Column]) {}

    #[inline(always)]
    fn of_row((): (), _: usize) -> i64 {
        1
    }

    #[inline(always)]
    fn merge(earlier: i64, later: i64) -> i64 {
        earlier + later
    }

    #[inline(always)]
    fn of_rows<S: Simd>(_: S, (): (), rows: Range<usize>) -> i64 {
        rows.len() as i64
    }

    fn finish(&self, counts: &[i64]) -> Result<Column> {
        Ok(Column::ints(Type::Long, counts.to_vec()).null_free(true))
    }
}

pub(super) struct FloatSum;

impl Fold for FloatSum {
    type State = f64;
    type Input<'a> = &'a [f64];
    const EMPTY: f64 = 0.0;

    fn input(arguments: &[Column]) -> &[f64] {
        arguments[0].as_floats()
    }

    #[inline(always)]
    fn of_row(values: &[f64], row: usize) -> f64 {
        if values[row].is_nan() { 0.0 } else { values[row] }
    }

    #[inline(always)]
    fn merge(earlier: f64, later: f64) -> f64 {
        earlier + later
    }

    #[inline(always)]
    fn of_rows<S: Simd>(simd: S, values: &[f64], rows: Range<usize>) -> f64 {
        float_total(simd, values, rows).0.reduce_sum()
    }

    fn finish(&self, sums: &[f64]) -> Result<Column> {
        Ok(Column::floats(sums.to_vec()))
    }
}

pub(super) struct IntSum(pub(super) Type);

impl Fold for IntSum {
    type State = Wide;
    type Input<'a> = &'a [i64];
    const EMPTY: Wide = Wide(0);
    const SHARING: Sharing<Wide> = Sharing::Differences(|all, earlier| Wide(all.0 - earlier.0));

    fn input(arguments: &[Column]) -> &[i64] {
        arguments[0].as_ints()
    }

    #[inline(always)]
    fn of_row(values: &[i64], row: usize) -> Wide {
        Wide(if values[row] == NULL { 0 } else { values[row] }.into())
    }

    #[inline(always)]
    fn merge(earlier: Wide, later: Wide) -> Wide {
        Wide(earlier.0 + later.0)
    }

    #[inline(always)]
    fn of_rows<S: Simd>(simd: S, values: &[i64], rows: Range<usize>) -> Wide {
        int_total(simd, values, rows).0
    }

    fn finish(&self, sums: &[Wide]) -> Result<Column> {
        narrow("sum", self.0, sums)
    }
}

/// The sum of integers that are too few and too small to overflow, whose state is then half as wide.
pub(super) struct SmallSum(Type);

impl SmallSum {
    pub(super) fn of(values: &Column) -> Option<Self> {
        let Data::Ints(ints) = values.data() else { return None };
        // Null is its own negation, and the shift drops its only bit.
        let bits = simd::reduce(ints, 0, |bits, value| bits | value.unsigned_abs() << 1);
        bits.checked_mul(ints.len() as u64).map(|_| Self(values.ty()))
    }
}

impl Fold for SmallSum {
    type State = i64;
    type Input<'a> = &'a [i64];
    const EMPTY: i64 = 0;
    const SHARING: Sharing<i64> = Sharing::Differences(|all, earlier| all - earlier);

    fn input(arguments: &[Column]) -> &[i64] {
        arguments[0].as_ints()
    }

    #[inline(always)]
    fn of_row(values: &[i64], row: usize) -> i64 {
        if values[row] == NULL { 0 } else { values[row] }
    }

    #[inline(always)]
    fn merge(earlier: i64, later: i64) -> i64 {
        earlier + later
    }

    #[inline(always)]
    fn of_rows<S: Simd>(simd: S, values: &[i64], rows: Range<usize>) -> i64 {
        let (Wide(total), _) = int_total(simd, values, rows);
        total as i64
    }

    fn finish(&self, sums: &[i64]) -> Result<Column> {
        Ok(Column::ints(self.0, sums.to_vec()).null_free(true))
    }
}

pub(super) struct FloatProduct;

impl Fold for FloatProduct {
    type State = f64;
    type Input<'a> = &'a [f64];
    const EMPTY: f64 = 1.0;

    fn input(arguments: &[Column]) -> &[f64] {
        arguments[0].as_floats()
    }

    fn of_row(values: &[f64], row: usize) -> f64 {
        if values[row].is_nan() { 1.0 } else { values[row] }
    }

    fn merge(earlier: f64, later: f64) -> f64 {
        earlier * later
    }

    fn finish(&self, products: &[f64]) -> Result<Column> {
        Ok(Column::floats(simd::map(products, |product| product + 0.0)))
    }
}

pub(super) struct IntProduct;

impl Fold for IntProduct {
    type State = Wide;
    type Input<'a> = &'a [i64];
    const EMPTY: Wide = Wide(1);

    fn input(arguments: &[Column]) -> &[i64] {
        arguments[0].as_ints()
    }

    fn of_row(values: &[i64], row: usize) -> Wide {
        Wide(if values[row] == NULL { 1 } else { values[row] }.into())
    }

    /// A product that is too large stays just too large, until a zero cancels it.
    fn merge(earlier: Wide, later: Wide) -> Wide {
        Wide((earlier.0 * later.0).clamp(-1 << 63, 1 << 63))
    }

    fn finish(&self, products: &[Wide]) -> Result<Column> {
        narrow("prd", Type::Long, products)
    }
}
