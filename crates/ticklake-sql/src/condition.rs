//! q's conditions as SQL that keeps at least the same rows. What cannot be said is left out, which keeps more.
//!
//! SQL's `NOT` of a weaker condition would be a stronger one, and of a null would drop the row. So `not` is never sent:
//! it is carried down to the comparisons, which q's total order lets be turned round exactly.

use ticklake_core::expr::Comparison::{Equal, NotEqual};
use ticklake_core::expr::{Function, Node, RowFunction, Shape, Typed};
use ticklake_core::{Expr, Value};

use crate::statement::{Test, all, any};
use crate::subject::Subject;
use crate::table::Mapping;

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
        _ if let Some(negated) = condition.negated() => test(table, negated, !is_wanted),
        (&RowFunction::Compare(comparison), [left, right]) => {
            let comparison = if is_wanted { comparison } else { comparison.opposite() };
            match constant(right) {
                Some(value) => Subject::of(table, left)?.compare(comparison, &value),
                None => Subject::of(table, right)?.compare(comparison.mirrored(), &constant(left)?),
            }
        }
        (RowFunction::In, [value, items @ ..]) => {
            Subject::of(table, value)?.among(&items.iter().map(constant).collect::<Option<Vec<_>>>()?, is_wanted)
        }
        (RowFunction::Like, [value, pattern]) if is_wanted => Subject::of(table, value)?.like(&constant(pattern)?),
        _ => None,
    }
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
