//! Means, plain and weighted.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{Simd, f64x8};
use ticklake_core::expr::Aggregate;
use ticklake_core::{Column, NULL, Result, Type, simd};

use super::fold::{Fold, Sharing};
use super::totals::{IntSum, Wide, float_total, int_total};
use crate::lanes::{self, Chunk};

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
        let (total, count) = int_total(simd, values, rows);
        Mean { total, count }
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
