//! Factors that turn a file's units into the table's.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::Deserialize;
use ticklake_core::{Column, Error, Result};

/// A factor such as 0.0001, held as a decimal: 1815200 times the float 0.0001 is not 181.52, but divided by 10000 it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Scale {
    digits: i64,
    exponent: i32,
}

impl Scale {
    /// The powers of ten that a float holds exactly.
    const EXPONENTS: std::ops::RangeInclusive<i32> = -22..=22;

    pub(crate) fn apply(self, floats: &Column) -> Column {
        let power = |exponent: i32| 10_u128.pow(exponent.max(0) as u32) as f64;
        let (times, over) = (self.digits as f64 * power(self.exponent), power(-self.exponent));
        // Adding zero turns -0 into 0.
        Column::floats(floats.as_floats().iter().map(|value| value * times / over + 0.0).collect::<Vec<_>>())
    }
}

impl TryFrom<f64> for Scale {
    type Error = Error;

    fn try_from(factor: f64) -> Result<Self> {
        let read = |text: &str| {
            let (digits, exponent) = text.split_once('e')?;
            let places = digits.split_once('.').map_or(0, |(_, places)| places.len() as i32);
            Some(Self {
                digits: digits.replace('.', "").parse().ok()?,
                exponent: exponent.parse::<i32>().ok()? - places,
            })
        };
        let scale =
            read(&format!("{factor:e}")).filter(|scale| scale.digits != 0 && Self::EXPONENTS.contains(&scale.exponent));
        scale.ok_or_else(|| not_a_factor(factor))
    }
}

impl FromStr for Scale {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse::<f64>().map_err(|_| not_a_factor(text))?.try_into()
    }
}

fn not_a_factor(value: impl Display) -> Error {
    Error::invalid(format!("\"{value}\" is not a factor such as 0.0001 or 1e-9, with at most 22 decimal places"))
}

impl Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}e{}", self.digits, self.exponent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scaled_whole_number_is_the_float_of_its_decimal() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let (value, digits, exponent) = (random.i64(-1 << 45..1 << 45), random.i64(1..200), random.i32(-12..=0));
            let scale: Scale = format!("{digits}e{exponent}").parse().unwrap();
            let want: f64 = format!("{}e{exponent}", value * digits).parse().unwrap();
            assert_eq!(scale.apply(&Column::floats(vec![value as f64])).as_floats()[0], want, "{value} by {scale}");
        }
    }
}
