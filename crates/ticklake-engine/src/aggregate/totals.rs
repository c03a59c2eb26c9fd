//! Counts, sums, products and means. Integers are totalled in 128 bits, so only a total that is itself too large overflows.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{Simd, f64x8, i64x8};
use ticklake_core::expr::Aggregate;
use ticklake_core::{Column, Data, Error, NULL, Result, Type, simd};

use super::fold::{Fold, Sharing};
use crate::lanes::{self, Chunk};

/// An `i128` that may lie among 64-bit words.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(8))]
pub(super) struct Wide(i128);

fn narrow(function: &str, ty: Type, totals: &[Wide]) -> Result<Column> {
    let halves: &[[i64; 2]] = bytemuck::cast_slice(totals);
    if !simd::reduce(halves, true, |all, [low, high]| all & (high == low >> 63) & (low != NULL)) {
        return Err(Error::invalid(format!("overflow: the result of {function} is too large for a {ty}")));
    }
    Ok(Column::ints(ty, simd::map(halves, |[low, _]| low)).null_free(true))
}

/// In each lane, the total and the number of the floats that are not null.
#[inline(always)]
fn float_total<S: Simd>(simd: S, values: &[f64], rows: Range<usize>) -> (f64x8<S>, f64x8<S>) {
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
fn int_total<S: Simd>(simd: S, values: &[i64], rows: Range<usize>) -> Mean {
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
    Mean { total: Wide(total), count: count.reduce_sum() }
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
        int_total(simd, values, rows).total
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
        int_total(simd, values, rows).total.0 as i64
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

/// A total of weighted values, and the total of their weights.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Ratio {
    total: f64,
    weight: f64,
}

impl Ratio {
    const ZERO: Self = Self { total: 0.0, weight: 0.0 };

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { total: self.total + other.total, weight: self.weight + other.weight }
    }

    fn means(ratios: &[Self]) -> Column {
        Column::floats(simd::map(ratios, |of| if of.weight == 0.0 { f64::NAN } else { of.total / of.weight + 0.0 }))
    }
}

pub(super) struct FloatMean;

impl Fold for FloatMean {
    type State = Ratio;
    type Input<'a> = &'a [f64];
    const EMPTY: Ratio = Ratio::ZERO;

    fn input(arguments: &[Column]) -> &[f64] {
        arguments[0].as_floats()
    }

    #[inline(always)]
    fn of_row(values: &[f64], row: usize) -> Ratio {
        if values[row].is_nan() { Ratio::ZERO } else { Ratio { total: values[row], weight: 1.0 } }
    }

    #[inline(always)]
    fn merge(earlier: Ratio, later: Ratio) -> Ratio {
        earlier.add(later)
    }

    #[inline(always)]
    fn of_rows<S: Simd>(simd: S, values: &[f64], rows: Range<usize>) -> Ratio {
        let (total, count) = float_total(simd, values, rows);
        Ratio { total: total.reduce_sum(), weight: count.reduce_sum() }
    }

    fn finish(&self, ratios: &[Ratio]) -> Result<Column> {
        Ok(Ratio::means(ratios))
    }
}

/// A type of weight. Sizes are whole, and converting them in the loop saves a pass.
pub(super) trait Weight: Copy + Send + Sync + 'static {
    fn of(column: &Column) -> &[Self];
    fn float(self) -> f64;
    fn floats<S: Simd>(chunk: Chunk<S>, weights: &[Self]) -> f64x8<S>;
}

impl Weight for f64 {
    fn of(column: &Column) -> &[f64] {
        column.as_floats()
    }

    #[inline(always)]
    fn float(self) -> f64 {
        self
    }

    #[inline(always)]
    fn floats<S: Simd>(chunk: Chunk<S>, weights: &[f64]) -> f64x8<S> {
        chunk.floats(weights)
    }
}

impl Weight for i64 {
    fn of(column: &Column) -> &[i64] {
        column.as_ints()
    }

    #[inline(always)]
    fn float(self) -> f64 {
        if self == NULL { f64::NAN } else { self as f64 }
    }

    #[inline(always)]
    fn floats<S: Simd>(chunk: Chunk<S>, weights: &[i64]) -> f64x8<S> {
        let weights = chunk.ints(weights);
        weights.simd_eq(NULL).select(f64x8::splat(weights.simd, f64::NAN), weights.to_float())
    }
}

/// `wavg`, or `wsum`.
pub(super) struct Weighted<W>(Aggregate, PhantomData<W>);

impl<W> Weighted<W> {
    pub(super) fn new(aggregate: Aggregate) -> Self {
        Self(aggregate, PhantomData)
    }
}

impl<W: Weight> Fold for Weighted<W> {
    type State = Ratio;
    type Input<'a> = (&'a [W], &'a [f64]);
    const EMPTY: Ratio = Ratio::ZERO;

    fn input(arguments: &[Column]) -> Self::Input<'_> {
        (W::of(&arguments[0]), arguments[1].as_floats())
    }

    #[inline(always)]
    fn of_row((weights, values): Self::Input<'_>, row: usize) -> Ratio {
        let (weight, value) = (weights[row].float(), values[row]);
        if weight.is_nan() | value.is_nan() { Ratio::ZERO } else { Ratio { total: weight * value, weight } }
    }

    #[inline(always)]
    fn merge(earlier: Ratio, later: Ratio) -> Ratio {
        earlier.add(later)
    }

    #[inline(always)]
    fn of_rows<S: Simd>(simd: S, (weights, values): Self::Input<'_>, rows: Range<usize>) -> Ratio {
        let zero = f64x8::splat(simd, 0.0);
        let (total, weight) = lanes::fold(
            simd,
            rows,
            (zero, zero),
            #[inline(always)]
            |(total, weight), chunk| {
                let (weights, values) = (W::floats(chunk, weights), chunk.floats(values));
                let null = weights.is_nan() | values.is_nan();
                (null.select(total, total + weights * values), null.select(weight, weight + weights))
            },
        );
        Ratio { total: total.reduce_sum(), weight: weight.reduce_sum() }
    }

    fn finish(&self, ratios: &[Ratio]) -> Result<Column> {
        Ok(if self.0 == Aggregate::Wavg {
            Ratio::means(ratios)
        } else {
            Column::floats(simd::map(ratios, |ratio| ratio.total))
        })
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Mean {
    total: Wide,
    count: i64,
}

/// The mean of integers, as a float, or of timestamps or timespans, rounded down.
pub(super) struct IntMean(pub(super) Type);

impl Fold for IntMean {
    type State = Mean;
    type Input<'a> = &'a [i64];
    const EMPTY: Mean = Mean { total: Wide(0), count: 0 };
    const SHARING: Sharing<Mean> = Sharing::Differences(|all, earlier| Mean {
        total: Wide(all.total.0 - earlier.total.0),
        count: all.count - earlier.count,
    });

    fn input(arguments: &[Column]) -> &[i64] {
        arguments[0].as_ints()
    }

    #[inline(always)]
    fn of_row(values: &[i64], row: usize) -> Mean {
        Mean { total: IntSum::of_row(values, row), count: (values[row] != NULL).into() }
    }

    #[inline(always)]
    fn merge(earlier: Mean, later: Mean) -> Mean {
        Mean { total: IntSum::merge(earlier.total, later.total), count: earlier.count + later.count }
    }

    #[inline(always)]
    fn of_rows<S: Simd>(simd: S, values: &[i64], rows: Range<usize>) -> Mean {
        int_total(simd, values, rows)
    }

    fn finish(&self, means: &[Mean]) -> Result<Column> {
        if self.0.is_temporal() {
            let mean = |of: Mean| { of.total.0 }.checked_div_euclid(of.count.into()).map_or(NULL, |mean| mean as i64);
            return Ok(Column::ints(self.0, simd::map(means, mean)));
        }
        // Converting 128 bits is a slow call, and seldom needed.
        let total = |total: i128| i64::try_from(total).map_or_else(|_| total as f64, |total| total as f64);
        Ok(Column::floats(simd::map(means, move |of| total(of.total.0) / of.count as f64)))
    }
}
