//! The argument `agg`: expressions that each make one value from a group's rows.

use serde_json::Value as Json;
use ticklake_core::expr::Function;
use ticklake_core::plan::Named;
use ticklake_core::{Error, Expr, Result};
use ticklake_q::{abridged, call_from_trees, from_tree, is_callable, parse};

use crate::arguments::{expected, items};
use crate::output::Output;
use crate::scope::Scope;

/// Reads `agg`, and adds its columns to `output`.
pub(crate) fn read(agg: &Json, scope: &Scope<'_>, output: &mut Output) -> Result<Vec<Named>> {
    let column = |(name, expr): (String, Result<Expr>)| {
        output.add(&name, expr.and_then(|expr| scope.reduction(&expr)).map_err(|error| error.about(&name))?)
    };
    entries(agg, scope)?.into_iter().map(column).collect()
}

/// Reads q text or a parse tree.
pub(crate) fn expression(value: &Json, scope: &Scope<'_>) -> Result<Expr> {
    value.as_str().map_or_else(|| from_tree(value), |text| parse(text, scope.now))
}

/// The name of each entry of `agg`, with its expression or why it has none.
fn entries(agg: &Json, scope: &Scope<'_>) -> Result<Vec<(String, Result<Expr>)>> {
    let listed = |(place, entry): (usize, &Json)| match as_triple(entry, scope) {
        Some((name, function, operands)) => (name.to_owned(), triple(function, operands)),
        None if entry.is_array() => (format!("aggregation{}", place + 1), from_tree(entry)),
        None => (abridged(entry), Err(Error::invalid("an entry of a list must be a tree or a triple"))),
    };
    Ok(match agg {
        Json::Object(entries) => entries.iter().map(|(name, entry)| (name.clone(), expression(entry, scope))).collect(),
        Json::Array(entry) if entry.first().is_some_and(Json::is_string) => vec![listed((0, agg))],
        Json::Array(entries) => entries.iter().enumerate().map(listed).collect(),
        _ => return Err(expected("an object such as {\"high\": \"max price\"}, or a list of trees or triples", agg)),
    })
}

/// The parts of `[name, function, operands]`, unless the entry is a tree.
fn as_triple<'a>(entry: &'a Json, scope: &Scope<'_>) -> Option<(&'a str, &'a str, &'a Json)> {
    let [Json::String(first), Json::String(second), third] = items(entry) else { return None };
    // If neither is a function the entry is refused both ways, and a misspelt triple is the likelier.
    (!scope.has(second) && (is_callable(second) || !is_callable(first))).then_some((first, second, third))
}

/// A triple's operands are a list, except that a function of one may be given a tree.
fn triple(function: &str, operands: &Json) -> Result<Expr> {
    let takes_one = Function::named(function).is_some_and(|function| *function.arity().end() == 1);
    let is_tree = takes_one && operands.get(1).is_some() && operands[0].as_str().is_some_and(is_callable);
    call_from_trees(function, if is_tree { std::slice::from_ref(operands) } else { items(operands) })
}
