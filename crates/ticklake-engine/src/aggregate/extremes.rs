//! `min` and `max`. A minimum is kept as the maximum of the negated values, since null is its own negation.

use std::marker::PhantomData;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f64x8, i64x8};
use ticklake_core::order::{float_of_order, float_order};
use ticklake_core::{BLOCK_ROWS, Blocks, Column, NULL, Result, Type, simd};

use super::fold::{Fold, Sharing};
use crate::lanes;

/// The least or the greatest value in a column of a type.
pub(super) struct Extreme<T, const LEAST: bool>(Type, PhantomData<T>);

impl<T, const LEAST: bool> Extreme<T, LEAST> {
    pub(super) fn new(ty: Type) -> Self {
        Self(ty, PhantomData)
    }
}

/// The state is an integer that orders as the values do, since comparing those takes one instruction and knows no NaN.
impl<T: Ordered, const LEAST: bool> Fold for Extreme<T, LEAST> {
    type State = i64;
    type Input<'a> = (&'a [T], Option<&'a Blocks>);
    const EMPTY: i64 = NULL;
    const SHARING: Sharing<i64> = Sharing::Doubling;

    fn input(arguments: &[Column]) -> Self::Input<'_> {
        (T::of(&arguments[0]), arguments[0].blocks())
    }

    #[inline(always)]
    fn of_row((values, _): Self::Input<'_>, row: usize) -> i64 {
        values[row].negated_if(LEAST).order()
    }

    #[inline(always)]
    fn merge(earlier: i64, later: i64) -> i64 {
        earlier.max(later)
    }

    /// A stored block that lies within the rows has its extreme on record. Another is read only if it may hold a better one.
    #[inline(always)]
    fn of_rows<S: Simd>(simd: S, (values, blocks): Self::Input<'_>, rows: Range<usize>) -> i64 {
        let Some(blocks) = blocks.filter(|_| rows.len() >= BLOCK_ROWS) else {
            return T::greatest::<S, LEAST>(simd, values, rows);
        };
        // A null is a block's least value, and hides the one that counts.
        let recorded = |[least, greatest]: [i64; 2]| match least {
            NULL if LEAST => (greatest == NULL).then_some(NULL),
            _ => Some(T::of_order(if LEAST { least } else { greatest }).negated_if(LEAST).order()),
        };
        let whole = blocks.over(rows.clone()).filter(|(piece, _)| piece.len() == BLOCK_ROWS);
        let mut best = whole.filter_map(|(_, extremes)| recorded(extremes)).fold(NULL, i64::max);
        for (piece, extremes) in blocks.over(rows) {
            if recorded(extremes).is_none_or(|recorded| recorded > best) {
                best = best.max(T::greatest::<S, LEAST>(simd, values, piece));
            }
        }
        best
    }

    fn finish(&self, states: &[i64]) -> Result<Column> {
        Ok(T::column(self.0, simd::map(states, |state| T::of_order(state).negated_if(LEAST))))
    }
}

/// How values are held, and their order as integers, in which null is the least.
pub(super) trait Ordered: Copy + Send + Sync + 'static {
    fn of(column: &Column) -> &[Self];
    fn column(ty: Type, values: Vec<Self>) -> Column;
    fn order(self) -> i64;
    fn of_order(order: i64) -> Self;
    fn negated_if(self, is_negated: bool) -> Self;
    /// The order of the greatest of some rows' values, or of their negations.
    fn greatest<S: Simd, const NEGATED: bool>(simd: S, values: &[Self], rows: Range<usize>) -> i64;
}

impl Ordered for f64 {
    fn of(column: &Column) -> &[f64] {
        column.as_floats()
    }

    fn column(_: Type, values: Vec<f64>) -> Column {
        Column::floats(values)
    }

    #[inline(always)]
    fn order(self) -> i64 {
        float_order(self)
    }

    #[inline(always)]
    fn of_order(order: i64) -> f64 {
        float_of_order(order)
    }

    #[inline(always)]
    fn negated_if(self, is_negated: bool) -> f64 {
        if is_negated { 0.0 - self } else { self }
    }

    #[inline(always)]
    fn greatest<S: Simd, const NEGATED: bool>(simd: S, values: &[f64], rows: Range<usize>) -> i64 {
        let lowest = f64x8::splat(simd, f64::NEG_INFINITY);
        let greatest = lanes::fold(
            simd,
            rows.clone(),
            lowest,
            #[inline(always)]
            |greatest, chunk| {
                let values = if NEGATED { -chunk.floats(values) } else { chunk.floats(values) };
                greatest.max(values.is_nan().select(lowest, values))
            },
        );
        match greatest.reduce_max() {
            f64::NEG_INFINITY if values[rows].iter().all(|value| value.is_nan()) => NULL,
            greatest => float_order(greatest),
        }
    }
}

impl Ordered for i64 {
    fn of(column: &Column) -> &[i64] {
        column.as_ints()
    }

    fn column(ty: Type, values: Vec<i64>) -> Column {
        Column::ints(ty, values)
    }

    #[inline(always)]
    fn order(self) -> i64 {
        self
    }

    #[inline(always)]
    fn of_order(order: i64) -> i64 {
        order
    }

    #[inline(always)]
    fn negated_if(self, is_negated: bool) -> i64 {
        if is_negated { self.wrapping_neg() } else { self }
    }

    #[inline(always)]
    fn greatest<S: Simd, const NEGATED: bool>(simd: S, values: &[i64], rows: Range<usize>) -> i64 {
        let greatest = lanes::fold(
            simd,
            rows,
            i64x8::splat(simd, NULL),
            #[inline(always)]
            |greatest, chunk| greatest.max(if NEGATED { -chunk.ints(values) } else { chunk.ints(values) }),
        );
        greatest.reduce_max()
    }
}
