//! q's conditions as SQL that keeps at least the same rows. What cannot be said is left out, which keeps more.
//!
//! SQL's `NOT` of a weaker condition would be a stronger one, and of a null would drop the row. So `not` is never sent:
//! it is carried down to the comparisons, which q's total order lets be turned round exactly.

use ticklake_core::expr::Comparison::{self, AtLeast, AtMost, Equal, Less, More, NotEqual};
use ticklake_core::expr::{Function, Node, RowFunction, Shape, Typed};
use ticklake_core::{Expr, Value};

use crate::statement::{Test, all, any};
use crate::subject::Subject;
use crate::table::Mapping;

const OPPOSITES: [[Comparison; 2]; 3] = [[Equal, NotEqual], [Less, AtLeast], [More, AtMost]];
const MIRRORS: [[Comparison; 2]; 2] = [[Less, More], [AtMost, AtLeast]];

/// A test that passes every row on which `condition` is true or, if `is_wanted` is not, every other row.
pub(crate) fn test(table: &Mapping, condition: &Typed, is_wanted: bool) -> Test {
    let (function, arguments) = match &condition.node {
        Node::Call(Function::Row(function), arguments) => (function, &arguments[..]),
        Node::Column(_) => {
            let comparison = if is_wanted { Equal } else { NotEqual };
            return Subject::of(table, condition)?.compare(comparison, &true.into());
        }
        _ => return None,
    };
    match (function, arguments) {
        (RowFunction::Lesser | RowFunction::Greater, _) => {
            let parts = arguments.iter().map(|part| test(table, part, is_wanted));
            if (*function == RowFunction::Lesser) == is_wanted { all(parts) } else { any(parts) }
        }
        // This is how `not` is bound.
        (RowFunction::Compare(Equal), [negated, no])
            if no.node == Node::Literal(false.into()) && is_never_null(negated) =>
        {
            test(table, negated, !is_wanted)
        }
        (&RowFunction::Compare(comparison), [left, right]) => {
            let comparison = if is_wanted { comparison } else { exchanged(comparison, &OPPOSITES) };
            match constant(right) {
                Some(value) => Subject::of(table, left)?.compare(comparison, &value),
                None => Subject::of(table, right)?.compare(exchanged(comparison, &MIRRORS), &constant(left)?),
            }
        }
        (RowFunction::In, [value, items @ ..]) => {
            Subject::of(table, value)?.among(&items.iter().map(constant).collect::<Option<Vec<_>>>()?, is_wanted)
        }
        (RowFunction::Like, [value, pattern]) if is_wanted => Subject::of(table, value)?.like(&constant(pattern)?),
        _ => None,
    }
}

fn is_never_null(condition: &Typed) -> bool {
    match &condition.node {
        Node::Call(Function::Row(RowFunction::Lesser | RowFunction::Greater), parts) => parts.iter().all(is_never_null),
        Node::Call(Function::Row(RowFunction::Compare(_) | RowFunction::In | RowFunction::Like), _) => true,
        _ => false,
    }
}

/// A comparison, or the other of its pair.
fn exchanged(comparison: Comparison, pairs: &[[Comparison; 2]]) -> Comparison {
    let mut both_ways = pairs.iter().flat_map(|&[one, other]| [(one, other), (other, one)]);
    both_ways.find(|(one, _)| *one == comparison).map_or(comparison, |(_, other)| other)
}

fn constant(expr: &Typed) -> Option<Value> {
    fn unbound(expr: &Typed) -> Expr {
        match &expr.node {
            Node::Column(name) => Expr::column(name),
            Node::Literal(value) => Expr::Literal(value.clone()),
            Node::Call(function, arguments) => Expr::call(function.clone(), arguments.iter().map(unbound)),
        }
    }
    (expr.shape == Shape::Constant).then(|| ticklake_engine::constant(&unbound(expr)).ok())?
}
