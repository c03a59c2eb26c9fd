//! Limits on the size of an expression.

use ticklake_core::expr::{Function, MAX_DEPTH, RowFunction};
use ticklake_core::{Error, Expr, Result};

/// The most bytes in one q text.
pub const MAX_LENGTH: usize = 1 << 20;

/// The most columns, literals and calls in one expression.
pub const MAX_TERMS: usize = 1 << 20;

/// The refusal of an expression that nests more deeply than [`MAX_DEPTH`].
pub fn too_deep() -> Error {
    Error::invalid(format!("an expression may nest at most {MAX_DEPTH} levels deep"))
}

/// Passes on an expression that is within [`MAX_DEPTH`] and [`MAX_TERMS`].
///
/// # Errors
/// If it is not.
pub fn check_size(expr: Expr) -> Result<Expr> {
    if terms(&expr, 1)? > MAX_TERMS {
        return Err(Error::invalid(format!("an expression may have at most {MAX_TERMS} terms")));
    }
    Ok(expr)
}

fn terms(expr: &Expr, depth: usize) -> Result<usize> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    // `within` becomes two comparisons of its left side, so nested ones double at each level.
    let is_within = matches!(expr, Expr::Call(Function::Row(RowFunction::Within), _));
    expr.children().iter().enumerate().try_fold(1, |total: usize, (place, child)| {
        let copies = if is_within && place == 0 { 2 } else { 1 };
        Ok(total.saturating_add(terms(child, depth + 1)?.saturating_mul(copies)))
    })
}

/// Joins operands, in their order, into the shallowest tree of an associative function. With none there is no tree.
pub fn balanced(function: &RowFunction, mut operands: Vec<Expr>) -> Option<Expr> {
    if operands.len() < 2 {
        return operands.pop();
    }
    let right = operands.split_off(operands.len() / 2);
    Some(Expr::call(function.clone(), [balanced(function, operands)?, balanced(function, right)?]))
}
