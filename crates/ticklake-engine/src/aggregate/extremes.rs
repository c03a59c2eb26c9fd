//! `min` and `max`. A minimum is kept as the maximum of the negated values, since null is its own negation.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f64x8, i64x8};
use ticklake_core::order::{float_of_order, float_order};
use ticklake_core::{Column, NULL, Result, Type, simd};

use super::fold::{Fold, Sharing};
use crate::lanes;

pub(super) struct FloatExtreme<const LEAST: bool>;

/// The state is a [`float_order`], since comparing integers takes one instruction and knows no NaN.
impl<const LEAST: bool> Fold for FloatExtreme<LEAST> {
    type State = i64;
    type Input<'a> = &'a [f64];
    const EMPTY: i64 = NULL;
    const SHARING: Sharing<i64> = Sharing::Doubling;

    fn input(arguments: &[Column]) -> &[f64] {
        arguments[0].as_floats()
    }

    #[inline(always)]
    fn of_row(values: &[f64], row: usize) -> i64 {
        float_order(if LEAST { -values[row] } else { values[row] })
    }

    #[inline(always)]
    fn merge(earlier: i64, later: i64) -> i64 {
        earlier.max(later)
    }

    #[inline(always)]
    fn of_rows<S: Simd>(simd: S, values: &[f64], rows: Range<usize>) -> i64 {
        let lowest = f64x8::splat(simd, f64::NEG_INFINITY);
        let greatest = lanes::fold(
            simd,
            rows.clone(),
            lowest,
            #[inline(always)]
            |greatest, chunk| {
                let values = if LEAST { -chunk.floats(values) } else { chunk.floats(values) };
                greatest.max(values.is_nan().select(lowest, values))
            },
        );
        match greatest.reduce_max() {
            f64::NEG_INFINITY if values[rows].iter().all(|value| value.is_nan()) => NULL,
            greatest => float_order(greatest),
        }
    }

    fn finish(&self, states: &[i64]) -> Result<Column> {
        let value = |state| if LEAST { 0.0 - float_of_order(state) } else { float_of_order(state) };
        Ok(Column::floats(simd::map(states, value)))
    }
}

pub(super) struct IntExtreme<const LEAST: bool>(pub(super) Type);

impl<const LEAST: bool> Fold for IntExtreme<LEAST> {
    type State = i64;
    type Input<'a> = &'a [i64];
    const EMPTY: i64 = NULL;
    const SHARING: Sharing<i64> = Sharing::Doubling;

    fn input(arguments: &[Column]) -> &[i64] {
        arguments[0].as_ints()
    }

    #[inline(always)]
    fn of_row(values: &[i64], row: usize) -> i64 {
        if LEAST { values[row].wrapping_neg() } else { values[row] }
    }

    #[inline(always)]
    fn merge(earlier: i64, later: i64) -> i64 {
        earlier.max(later)
    }

    #[inline(always)]
    fn of_rows<S: Simd>(simd: S, values: &[i64], rows: Range<usize>) -> i64 {
        let greatest = lanes::fold(
            simd,
            rows,
            i64x8::splat(simd, NULL),
            #[inline(always)]
            |greatest, chunk| greatest.max(if LEAST { -chunk.ints(values) } else { chunk.ints(values) }),
        );
        greatest.reduce_max()
    }

    fn finish(&self, states: &[i64]) -> Result<Column> {
        Ok(Column::ints(self.0, simd::map(states, |state| if LEAST { state.wrapping_neg() } else { state })))
    }
}
