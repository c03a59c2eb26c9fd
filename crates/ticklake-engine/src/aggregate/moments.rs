//! Variances, covariances and correlation, from deviations about the mean.
//!
//! Raw sums of squares would give 1000000001, 1000000002 and 1000000003 a variance of 0. States merge as in Chan, Golub
//! and LeVeque, "Updating Formulae and a Pairwise Algorithm for Computing Sample Variances" (1979).

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{Simd, f64x8};
use ticklake_core::expr::Aggregate;
use ticklake_core::{Column, Result, simd};

use super::fold::Fold;
use crate::lanes;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Moments {
    count: f64,
    mean: f64,
    /// The sum of the squared deviations.
    squares: f64,
}

impl Moments {
    const NONE: Self = Self { count: 0.0, mean: 0.0, squares: 0.0 };

    /// An infinity has no deviation, which `0 * value` makes null.
    #[inline(always)]
    fn of(value: f64) -> Self {
        Self { count: 1.0, mean: value, squares: 0.0 * value.abs() }
    }

    /// The merged moments, and the factor of the products of the differences of means.
    #[inline(always)]
    fn merge(self, later: Self) -> (Self, f64) {
        let count = self.count + later.count;
        let (step, share) = (later.mean - self.mean, later.count / count.max(1.0));
        let factor = self.count * share;
        let squares = self.squares + later.squares + step * factor * step;
        (Self { count, mean: self.mean + step * share, squares }, factor)
    }
}

/// `sum / (count - lost)`, or null if that leaves nothing to divide by.
fn per_degree(sum: f64, count: f64, aggregate: Aggregate) -> f64 {
    let is_sample = matches!(aggregate, Aggregate::Svar | Aggregate::Sdev | Aggregate::Scov);
    let degrees = count - f64::from(is_sample);
    if degrees > 0.0 { sum / degrees } else { f64::NAN }
}

/// `var`, `dev`, `svar` or `sdev`.
pub(super) struct Spread(pub(super) Aggregate);

impl Fold for Spread {
    type State = Moments;
    type Input<'a> = &'a [f64];
    const EMPTY: Moments = Moments::NONE;

    fn input(arguments: &[Column]) -> &[f64] {
        arguments[0].as_floats()
    }

    #[inline(always)]
    fn of_row(values: &[f64], row: usize) -> Moments {
        if values[row].is_nan() { Moments::NONE } else { Moments::of(values[row]) }
    }

    #[inline(always)]
    fn merge(earlier: Moments, later: Moments) -> Moments {
        earlier.merge(later).0
    }

    #[inline(always)]
    fn of_rows<S: Simd>(simd: S, values: &[f64], rows: Range<usize>) -> Moments {
        // Once inlined, the work on the second copy is dropped.
        CoMoments::of_rows(simd, values, values, rows).x
    }

    fn finish(&self, states: &[Moments]) -> Result<Column> {
        let aggregate = self.0;
        let variances = simd::map(states, move |of| per_degree(of.squares, of.count, aggregate));
        let is_root = matches!(aggregate, Aggregate::Dev | Aggregate::Sdev);
        Ok(Column::floats(if is_root { simd::map(&variances, f64::sqrt) } else { variances }))
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct CoMoments {
    x: Moments,
    y: Moments,
    /// The sum of the products of the deviations.
    products: f64,
}

impl CoMoments {
    const NONE: Self = Self { x: Moments::NONE, y: Moments::NONE, products: 0.0 };

    /// Two passes, measured from the first pair so that equal values have deviations of exactly 0.
    #[inline(always)]
    fn of_rows<S: Simd>(simd: S, xs: &[f64], ys: &[f64], rows: Range<usize>) -> Self {
        let Some(first) = rows.clone().find(|&row| !xs[row].is_nan() && !ys[row].is_nan()) else { return Self::NONE };
        let finite = |value: f64| if value.is_finite() { value } else { 0.0 };
        let (x0, y0, zero) = (finite(xs[first]), finite(ys[first]), f64x8::splat(simd, 0.0));
        let (x_sum, y_sum, count) = lanes::fold(
            simd,
            rows.clone(),
            (zero, zero, zero),
            #[inline(always)]
            |(x_sum, y_sum, count), chunk| {
                let (x, y) = (chunk.floats(xs) - x0, chunk.floats(ys) - y0);
                let null = x.is_nan() | y.is_nan();
                (null.select(x_sum, x_sum + x), null.select(y_sum, y_sum + y), null.select(count, count + 1.0))
            },
        );
        let count = count.reduce_sum();
        let (x_mean, y_mean) = (x_sum.reduce_sum() / count, y_sum.reduce_sum() / count);
        let (xx, yy, xy) = lanes::fold(
            simd,
            rows,
            (zero, zero, zero),
            #[inline(always)]
            |(xx, yy, xy), chunk| {
                let (x, y) = (chunk.floats(xs) - x0, chunk.floats(ys) - y0);
                let null = x.is_nan() | y.is_nan();
                let (x, y) = (null.select(zero, x - x_mean), null.select(zero, y - y_mean));
                (xx + x * x, yy + y * y, xy + x * y)
            },
        );
        Self {
            x: Moments { count, mean: x0 + x_mean, squares: xx.reduce_sum() },
            y: Moments { count, mean: y0 + y_mean, squares: yy.reduce_sum() },
            products: xy.reduce_sum(),
        }
    }
}

/// `cov`, `scov`, `cor`, or the `slope` or `intercept` of x on y.
pub(super) struct Relation(pub(super) Aggregate);

impl Fold for Relation {
    type State = CoMoments;
    type Input<'a> = (&'a [f64], &'a [f64]);
    const EMPTY: CoMoments = CoMoments::NONE;

    fn input(arguments: &[Column]) -> Self::Input<'_> {
        (arguments[0].as_floats(), arguments[1].as_floats())
    }

    #[inline(always)]
    fn of_row((xs, ys): Self::Input<'_>, row: usize) -> CoMoments {
        if xs[row].is_nan() | ys[row].is_nan() {
            return CoMoments::NONE;
        }
        let (x, y) = (Moments::of(xs[row]), Moments::of(ys[row]));
        CoMoments { x, y, products: x.squares + y.squares }
    }

    #[inline(always)]
    fn merge(earlier: CoMoments, later: CoMoments) -> CoMoments {
        let ((x, factor), (y, _)) = (earlier.x.merge(later.x), earlier.y.merge(later.y));
        let between = (later.x.mean - earlier.x.mean) * factor * (later.y.mean - earlier.y.mean);
        CoMoments { x, y, products: earlier.products + later.products + between }
    }

    #[inline(always)]
    fn of_rows<S: Simd>(simd: S, (xs, ys): Self::Input<'_>, rows: Range<usize>) -> CoMoments {
        CoMoments::of_rows(simd, xs, ys, rows)
    }

    fn finish(&self, states: &[CoMoments]) -> Result<Column> {
        let value = |of: &CoMoments| match self.0 {
            Aggregate::Cor if of.x.squares == 0.0 || of.y.squares == 0.0 => f64::NAN,
            Aggregate::Cor => (of.products / (of.x.squares.sqrt() * of.y.squares.sqrt())).clamp(-1.0, 1.0),
            Aggregate::Slope | Aggregate::Intercept if of.y.squares == 0.0 => f64::NAN,
            Aggregate::Slope => of.products / of.y.squares,
            Aggregate::Intercept => of.x.mean - of.products / of.y.squares * of.y.mean,
            covariance => per_degree(of.products, of.x.count, covariance),
        };
        Ok(Column::floats(states.iter().map(|state| value(state) + 0.0).collect::<Vec<_>>()))
    }
}
