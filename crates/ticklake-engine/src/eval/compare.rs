//! Comparisons, in which null equals null and is below everything else.

use std::convert::identity;

use foldhash::HashSet;
use ticklake_core::expr::Comparison;
use ticklake_core::simd::Bits;
use ticklake_core::{Column, Data, Text, Type, Value, simd};

/// q's comparison tolerance, 2⁻⁴³: floats this close, relative to the larger, are equal.
pub(crate) const TOLERANCE: f64 = 1.0 / (1_u64 << 43) as f64;

pub(super) fn compare(comparison: Comparison, x: &Column, y: &Column, tolerance: f64) -> Bits {
    use Comparison::*;
    let if_less = matches!(comparison, Less | AtMost | NotEqual);
    let if_equal = matches!(comparison, Equal | AtMost | AtLeast);
    let if_more = matches!(comparison, More | AtLeast | NotEqual);
    let verdict = move |less: bool, equal: bool| (equal & if_equal) | (!equal & ((less & if_less) | (!less & if_more)));
    match x.data() {
        Data::Ints(xs) => simd::zip_bits(xs, y.as_ints(), move |x, y| verdict(x < y, x == y)),
        Data::Floats(xs) => simd::zip_bits(xs, y.as_floats(), move |x, y| {
            let gap = (x - y).abs();
            let is_close = (gap < f64::INFINITY) & ((gap <= tolerance * x.abs()) | (gap <= tolerance * y.abs()));
            verdict((x < y) | x.is_nan(), (x == y) | is_close | (x.is_nan() & y.is_nan()))
        }),
        Data::Text(xs) if y.len() == 1 => {
            let y = y.as_text().get(0);
            simd::bits(&xs.map(|x| verdict(x < y, x == y)), identity)
        }
        Data::Text(xs) => {
            let texts = Text::unify(&[xs, y.as_text()]);
            simd::zip_bits(texts[0].codes(), texts[1].codes(), move |x, y| verdict(x < y, x == y))
        }
    }
}

pub(super) fn booleans(verdicts: &Bits) -> Column {
    Column::ints(Type::Boolean, simd::unpack(verdicts)).null_free(true)
}

/// Whether each value is exactly one of `items`, which are of its type.
pub(super) fn is_among(values: &Column, items: &[Value]) -> Column {
    let bits = |value: f64| if value.is_nan() { f64::NAN } else { value + 0.0 }.to_bits() as i64;
    let (mut numbers, mut texts) = (HashSet::default(), HashSet::default());
    for item in items {
        match item {
            Value::Null => false,
            Value::Int(_, value) => numbers.insert(*value),
            Value::Float(value) => numbers.insert(bits(*value)),
            Value::Text(text) => texts.insert(text.as_str()),
        };
    }
    let verdicts = match values.data() {
        Data::Ints(values) => values.iter().map(|value| numbers.contains(value).into()).collect(),
        Data::Floats(values) => values.iter().map(|&value| numbers.contains(&bits(value)).into()).collect(),
        Data::Text(text) => text.map(|text| i64::from(texts.contains(text))),
    };
    Column::ints(Type::Boolean, verdicts).null_free(true)
}
