//! What can be told from a condition without testing it: which values it allows, and how soon it is worth running.

use std::ops::RangeInclusive;
use std::sync::Arc;

use ticklake_core::expr::{Comparison, Function, Node, RowFunction, Shape, Typed};
use ticklake_core::order::float_order;
use ticklake_core::time::midnight;
use ticklake_core::{Dictionary, NULL, Type, Value};

use crate::eval;
use crate::operators::Condition;

/// A condition can be true only where a column's value lies in a range. Floats are given by [`float_order`], and null is
/// the least of all values.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Allowed {
    pub(super) column: String,
    pub(super) values: RangeInclusive<i64>,
}

/// The ranges that must all hold for a condition to be true.
pub(super) fn allowed(condition: &Typed) -> Vec<Allowed> {
    let Node::Call(Function::Row(function), arguments) = &condition.node else { return Vec::new() };
    let found = match (function, &arguments[..]) {
        (RowFunction::Lesser, both) => return both.iter().flat_map(allowed).collect(),
        (RowFunction::Compare(comparison), [left, right]) => {
            compared(left, *comparison, right).or_else(|| compared(right, comparison.mirrored(), left))
        }
        (RowFunction::In, [value, items @ ..]) => {
            let each = items.iter().map(|item| compared(value, Comparison::Equal, item)).collect::<Option<Vec<_>>>();
            each.into_iter().flatten().reduce(|all, next| Allowed {
                values: *all.values.start().min(next.values.start())..=*all.values.end().max(next.values.end()),
                ..all
            })
        }
        _ => None,
    };
    found.into_iter().collect()
}

/// For a comparison of a column with an aggregate by id, or of all rows: that column, and what each of `ids` allows.
pub(super) fn allowed_by_id(
    condition: &Condition,
    id: &str,
    ids: &Arc<Dictionary>,
) -> Option<(String, Vec<RangeInclusive<i64>>)> {
    let (Node::Call(Function::Row(RowFunction::Compare(comparison)), sides), [aggregate]) =
        (&condition.expr.node, &condition.aggregates[..])
    else {
        return None;
    };
    let is_aggregate = |side: &Typed| matches!(&side.node, Node::Column(name) if *name == aggregate.field.name);
    let (value, comparison) = match &sides[..] {
        [value, other] if is_aggregate(other) => (value, *comparison),
        [other, value] if is_aggregate(other) => (value, comparison.mirrored()),
        _ => return None,
    };
    let aggregates = aggregate.of_ids(id, ids)?;
    let each = (0..ids.len()).map(|id| compared_with(value, comparison, aggregates.value(id)));
    let (mut columns, values): (Vec<_>, _) =
        each.map(|allowed| allowed.map(|Allowed { column, values }| (column, values))).collect::<Option<_>>()?;
    Some((columns.pop()?, values))
}

fn compared(value: &Typed, comparison: Comparison, constant: &Typed) -> Option<Allowed> {
    compared_with(value, comparison, (constant.shape == Shape::Constant).then(|| eval::constant(constant))?.ok()?)
}

fn compared_with(value: &Typed, comparison: Comparison, constant: Value) -> Option<Allowed> {
    // The values that count as equal to the constant.
    let (low, high) = match constant {
        Value::Int(_, int) => (int, int),
        Value::Float(float) if float.is_finite() => {
            let margin = float.abs() * 2.0 * eval::TOLERANCE;
            (float_order(float - margin), float_order(float + margin))
        }
        Value::Float(float) => (float_order(float), float_order(float)),
        _ => return None,
    };
    let values = match comparison {
        Comparison::Equal => low..=high,
        Comparison::Less => NULL..=high.saturating_sub(1),
        Comparison::AtMost => NULL..=high,
        Comparison::More => low.saturating_add(1)..=i64::MAX,
        Comparison::AtLeast => low..=i64::MAX,
        Comparison::NotEqual => return None,
    };
    of_column(value, values)
}

/// The values of a column for which `value`, which may convert it, lies in a range.
fn of_column(value: &Typed, values: RangeInclusive<i64>) -> Option<Allowed> {
    match (&value.node, value.arguments()) {
        (Node::Column(column), _) => Some(Allowed { column: column.clone(), values }),
        (Node::Call(Function::Row(RowFunction::Cast(_)), _), [inner]) => match (inner.ty, value.ty) {
            (Type::Boolean | Type::Int, Type::Int | Type::Long) => of_column(inner, values),
            (Type::Timestamp, Type::Date) => {
                let start = if *values.start() == NULL { NULL } else { midnight(*values.start()) };
                of_column(inner, start..=midnight(values.end().saturating_add(1)) - 1)
            }
            _ => None,
        },
        _ => None,
    }
}

/// Whether computing an expression can overflow, so that it must not be given rows that an earlier condition drops.
pub(super) fn can_fail(expr: &Typed) -> bool {
    use RowFunction::*;
    let fails = match &expr.node {
        _ if expr.shape == Shape::Constant => return false,
        Node::Call(Function::Row(Add | Subtract | Multiply | Xbar | Floor | Ceiling), _) => expr.ty != Type::Float,
        Node::Call(Function::Row(Cast(to)), arguments) => {
            !(arguments[0].ty.is_whole() || arguments[0].ty == Type::Timestamp || *to == Type::Float)
        }
        Node::Call(function, _) => !matches!(function, Function::Row(_)),
        _ => false,
    };
    fails || expr.arguments().iter().any(can_fail)
}

/// The work for each row that a condition drops, by rule of thumb. The least should run first.
pub(super) fn cost_of_dropping(condition: &Typed) -> f64 {
    work(condition) / (1.0 - passing_share(condition))
}

fn work(expr: &Typed) -> f64 {
    let own = match &expr.node {
        _ if expr.shape == Shape::Constant => return 0.0,
        Node::Column(_) if expr.ty == Type::String => 20.0,
        Node::Call(Function::Row(RowFunction::Cast(_) | RowFunction::Part(_) | RowFunction::In), _) => 3.0,
        _ => 1.0,
    };
    own + expr.arguments().iter().map(work).sum::<f64>()
}

/// The share of rows that a condition keeps, by rule of thumb.
pub(super) fn passing_share(condition: &Typed) -> f64 {
    let Node::Call(Function::Row(function), arguments) = &condition.node else { return 0.5 };
    let share = match (function, &arguments[..]) {
        _ if let Some(negated) = condition.negated() => 1.0 - passing_share(negated),
        (RowFunction::Compare(Comparison::Equal), _) => 0.05,
        (RowFunction::Compare(Comparison::NotEqual), _) => 0.95,
        (RowFunction::In | RowFunction::Like, _) => 0.2,
        (RowFunction::Lesser, both) => both.iter().map(passing_share).product(),
        (RowFunction::Greater, either) => 1.0 - either.iter().map(|one| 1.0 - passing_share(one)).product::<f64>(),
        _ => 0.4,
    };
    share.clamp(0.01, 0.99)
}
