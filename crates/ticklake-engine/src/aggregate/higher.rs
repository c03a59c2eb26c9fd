//! Standardised moments of any degree, merged as in Philippe Pébay, "Formulas for Robust, One-Pass Parallel Computation of
//! Covariances and Arbitrary-Order Statistical Moments" (2008).

use bytemuck::Pod;
use ticklake_core::{Column, Result};

use super::fold::Fold;

/// The moment of a degree below `N`. A state is the count, the mean, and then the sum of each power of the deviations.
pub(super) struct Standardised<const N: usize>(pub(super) usize);

impl<const N: usize> Fold for Standardised<N>
where
    [f64; N]: Pod,
{
    type State = [f64; N];
    type Input<'a> = &'a [f64];
    const EMPTY: [f64; N] = [0.0; N];

    fn input(arguments: &[Column]) -> &[f64] {
        arguments[0].as_floats()
    }

    fn of_row(values: &[f64], row: usize) -> [f64; N] {
        let value = values[row];
        // An infinity has no deviation, which `0 * value` makes null.
        if value.is_nan() {
            Self::EMPTY
        } else {
            std::array::from_fn(|power| *[1.0, value].get(power).unwrap_or(&(0.0 * value)))
        }
    }

    #[inline(never)]
    fn merge(earlier: [f64; N], later: [f64; N]) -> [f64; N] {
        if earlier[0] == 0.0 || later[0] == 0.0 {
            return if earlier[0] == 0.0 { later } else { earlier };
        }
        let (count, step) = (earlier[0] + later[0], later[1] - earlier[1]);
        let (before, after) = (about(earlier, -step * later[0] / count), about(later, step * earlier[0] / count));
        let mut merged: [f64; N] = std::array::from_fn(|power| before[power] + after[power]);
        merged[1] = earlier[1] + step * later[0] / count;
        merged
    }

    fn finish(&self, states: &[[f64; N]]) -> Result<Column> {
        let moment = |state: &[f64; N]| match (state[2] / state[0]).sqrt() {
            deviation if deviation > 0.0 && self.0 == 1 => 0.0,
            deviation if deviation > 0.0 => state[self.0] / state[0] / deviation.powi(self.0 as i32),
            _ => f64::NAN,
        };
        Ok(Column::floats(states.iter().map(moment).collect::<Vec<_>>()))
    }
}

/// The sums of the powers of the deviations once each has grown by `shift`: the binomial theorem, by Pascal's triangle.
fn about<const N: usize>(mut sums: [f64; N], shift: f64) -> [f64; N] {
    sums[1] = 0.0;
    for lowest in 1..N {
        (lowest..N).rev().for_each(|power| sums[power] += shift * sums[power - 1]);
    }
    sums
}
