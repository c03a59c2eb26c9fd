//! Arithmetic. A null gives null, an integer that overflows is an error, and no result is −0.

use ticklake_core::expr::{Function, RowFunction};
use ticklake_core::{Column, Data, Error, NULL, Result, Type, simd};

use super::cast::whole;
use super::row::{checked, overflow};

fn name(function: &RowFunction) -> &'static str {
    Function::Row(function.clone()).name()
}

pub(super) fn unary(function: &RowFunction, x: &Column) -> Result<Column> {
    use RowFunction::*;
    let Data::Floats(xs) = x.data() else {
        let xs = x.as_ints();
        return Ok(match function {
            Neg => Column::ints(x.ty(), simd::map(xs, i64::wrapping_neg)),
            Abs => Column::ints(x.ty(), simd::map(xs, i64::wrapping_abs)),
            Signum => Column::ints(Type::Long, simd::map(xs, i64::signum)),
            _ => x.clone(),
        });
    };
    Ok(match function {
        Neg => Column::floats(simd::map(xs, |x| 0.0 - x)),
        Abs => Column::floats(simd::map(xs, f64::abs)),
        Sqrt => Column::floats(simd::map(xs, f64::sqrt)),
        Exp => Column::floats(xs.iter().map(|x| x.exp()).collect::<Vec<_>>()),
        Log => Column::floats(xs.iter().map(|x| x.ln()).collect::<Vec<_>>()),
        Floor => whole(&simd::map(xs, f64::floor), "floor")?,
        Ceiling => whole(&simd::map(xs, f64::ceil), "ceiling")?,
        _ => Column::ints(Type::Long, simd::map(xs, |x| if x > 0.0 { 1 } else { -i64::from(x != 0.0) })),
    })
}

pub(super) fn binary(function: &RowFunction, x: &Column, y: &Column, gives: Type) -> Result<Column> {
    if *function == RowFunction::Xbar {
        return xbar(x, y);
    }
    match x.data() {
        Data::Floats(xs) => Ok(Column::floats(of_floats(function, xs, y.as_floats()))),
        _ if gives == Type::Float => {
            // Spans of one type, whose ratio is that of their counts.
            let counts = |spans: &Column| super::cast::cast(spans, Type::Float);
            binary(function, &counts(x)?, &counts(y)?, gives)
        }
        _ => Ok(Column::ints(gives, of_ints(function, x.as_ints(), y.as_ints())?)),
    }
}

fn of_floats(function: &RowFunction, xs: &[f64], ys: &[f64]) -> Vec<f64> {
    let div = |x: f64, y: f64| if y == 0.0 { f64::NAN } else { (x / y).floor() + 0.0 };
    match function {
        RowFunction::Add => simd::zip(xs, ys, |x, y| x + y),
        RowFunction::Subtract => simd::zip(xs, ys, |x, y| x - y),
        RowFunction::Multiply => simd::zip(xs, ys, |x, y| x * y + 0.0),
        RowFunction::Divide => simd::zip(xs, ys, |x, y| x / y + 0.0),
        RowFunction::Div => simd::zip(xs, ys, div),
        RowFunction::Mod => simd::zip(xs, ys, move |x, y| x - y * div(x, y)),
        _ => simd::zip(xs, ys, |x, y| if x.is_nan() || y.is_nan() { f64::NAN } else { x.powf(y) + 0.0 }),
    }
}

fn of_ints(function: &RowFunction, xs: &[i64], ys: &[i64]) -> Result<Vec<i64>> {
    /// `exact` gives null if it overflows, so that the loop has no branch; a null from values is then the sign of it.
    fn exactly(xs: &[i64], ys: &[i64], exact: impl Fn(i64, i64) -> i64 + Copy) -> Option<Vec<i64>> {
        let results = simd::zip(xs, ys, move |x, y| if (x == NULL) | (y == NULL) { NULL } else { exact(x, y) });
        let operand = |values: &[i64], row: usize| values[row.min(values.len() - 1)];
        let is_overflow = |row| results[row] == NULL && operand(xs, row) != NULL && operand(ys, row) != NULL;
        (!results.contains(&NULL) || !(0..results.len()).any(is_overflow)).then_some(results)
    }
    let add = |x: i64, y: i64| {
        let sum = x.wrapping_add(y);
        if (x ^ sum) & (y ^ sum) < 0 { NULL } else { sum }
    };
    let floor_div = |x: i64, y: i64| x / y - i64::from(x % y != 0 && (x < 0) != (y < 0));
    let dividing = |x: i64, y: i64| x != NULL && y != NULL && y != 0;
    let results = match function {
        RowFunction::Add => exactly(xs, ys, add),
        RowFunction::Subtract => exactly(xs, ys, move |x, y| add(x, y.wrapping_neg())),
        RowFunction::Multiply => exactly(xs, ys, |x, y| x.checked_mul(y).unwrap_or(NULL)),
        RowFunction::Div => Some(simd::zip(xs, ys, move |x, y| if dividing(x, y) { floor_div(x, y) } else { NULL })),
        _ => Some(simd::zip(xs, ys, move |x, y| match dividing(x, y) {
            true => x.wrapping_sub(y.wrapping_mul(floor_div(x, y))),
            false => NULL,
        })),
    };
    results.ok_or_else(|| overflow(name(function)))
}

/// Rounds down to a multiple of `size`, counted from q's epoch.
fn xbar(size: &Column, x: &Column) -> Result<Column> {
    match (size.data(), x.data()) {
        (Data::Floats(size), Data::Floats(xs)) if size[0] > 0.0 => {
            Ok(Column::floats(simd::zip(size, xs, |size, x| size * (x / size).floor() + 0.0)))
        }
        (Data::Ints(size), Data::Ints(xs)) if size[0] > 0 => {
            let (size, epoch) = (size[0], x.ty().q_epoch());
            Ok(Column::ints(x.ty(), checked(xs, "xbar", |x| x.checked_sub(x.checked_sub(epoch)?.rem_euclid(size)))?))
        }
        _ => Err(Error::invalid(format!("xbar takes one positive value, not {}", size.value(0)))),
    }
}
