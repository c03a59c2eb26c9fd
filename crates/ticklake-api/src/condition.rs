//! Conditions in JSON: `["within", "price", [10, 20]]`.
//!
//! Unlike in a parse tree, the last item is always a value, and it is read as the column's type.

use serde_json::Value as Json;
use ticklake_core::expr::{Comparison, MAX_DEPTH, RowFunction};
use ticklake_core::time::{Zone, clamped, parse_temporal};
use ticklake_core::{Error, Expr, Result, Type, Value};
use ticklake_q::{balanced, check_size, too_deep};

use crate::Settings;
use crate::arguments::{boolean, choice, expected, integer, items, moment, text};
use crate::scope::Scope;

const OPERATORS: [(&str, RowFunction); 12] = [
    ("=", RowFunction::Compare(Comparison::Equal)),
    ("<>", RowFunction::Compare(Comparison::NotEqual)),
    ("<", RowFunction::Compare(Comparison::Less)),
    (">", RowFunction::Compare(Comparison::More)),
    ("<=", RowFunction::Compare(Comparison::AtMost)),
    (">=", RowFunction::Compare(Comparison::AtLeast)),
    ("in", RowFunction::In),
    ("within", RowFunction::Within),
    ("like", RowFunction::Like),
    ("and", RowFunction::Lesser),
    ("or", RowFunction::Greater),
    ("not", RowFunction::Not),
];

/// A reader of conditions on one table.
#[derive(Clone, Copy)]
pub(crate) struct Conditions<'a> {
    pub(crate) scope: &'a Scope<'a>,
    /// The zone of timestamps that give no offset.
    pub(crate) zone: &'a Zone,
}

impl Conditions<'_> {
    /// Reads one condition, or a list of them that must all hold.
    pub(crate) fn read(self, filter: &Json) -> Result<Expr> {
        let is_list = filter.get(0).is_some_and(Json::is_array);
        let conditions = if is_list { items(filter) } else { std::slice::from_ref(filter) };
        self.scope.condition(&check_size(self.join(&RowFunction::Lesser, conditions, 0)?)?)
    }

    /// Reads conditions, or the name of a rule.
    pub(crate) fn written_or_rule(self, filter: &Json, settings: &Settings) -> Result<Expr> {
        filter.as_str().map_or_else(|| self.read(filter), |name| self.rule(name, settings))
    }

    /// The table's rule of this name in the settings.
    pub(crate) fn rule(self, name: &str, settings: &Settings) -> Result<Expr> {
        let (scope, table) = (self.scope, &self.scope.table.name);
        let rules = settings.filters(table);
        let rule = rules.iter().find(|rule| rule.name == name).ok_or_else(|| {
            Error::invalid(format!("there is no rule \"{name}\" under [filters.{table}] in ticklake.toml"))
                .suggest(name, rules.iter().map(|rule| &rule.name))
        })?;
        rule.read(scope.now, |expr| scope.condition(expr))
    }

    /// The condition that `column` holds a value, or one of a list of them.
    pub(crate) fn one_of(self, column: &str, values: &Json) -> Result<Expr> {
        self.test(RowFunction::In, column, values)
    }

    fn join(self, function: &RowFunction, conditions: &[Json], depth: usize) -> Result<Expr> {
        let conditions = conditions.iter().map(|condition| self.one(condition, depth + 1)).collect::<Result<_>>()?;
        balanced(function, conditions).ok_or_else(|| Error::invalid("\"and\" and \"or\" take at least one condition"))
    }

    fn one(self, condition: &Json, depth: usize) -> Result<Expr> {
        use RowFunction::{Greater, Lesser, Not};
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let malformed = || expected("a condition such as [\">\", \"price\", 100]", condition);
        let (operator, operands) = condition.as_array().and_then(|items| items.split_first()).ok_or_else(malformed)?;
        match (choice(operator, &OPERATORS)?, operands) {
            (function @ (Lesser | Greater), conditions) => self.join(&function, conditions, depth),
            (Not, [negated]) => Ok(Expr::call(Not, [self.one(negated, depth + 1)?])),
            (Not, _) => Err(expected("\"not\" and one condition", condition)),
            (function, [Json::String(column), operand]) => self.test(function, column, operand),
            _ => Err(malformed()),
        }
    }

    /// The condition that a column compares so with a value, or a list of them, which is read as its type.
    pub(crate) fn test(self, function: RowFunction, column: &str, operand: &Json) -> Result<Expr> {
        let ty = self.scope.column(column)?.ty;
        let literal = |value| self.value(ty, value).map(Expr::Literal);
        let right = match function {
            RowFunction::Within if items(operand).len() != 2 => Err(expected("two values for within", operand)),
            RowFunction::In | RowFunction::Within => {
                items(operand).iter().map(literal).collect::<Result<_>>().map(Expr::List)
            }
            RowFunction::Like => text(operand).map(Expr::literal),
            _ => literal(operand),
        };
        Ok(Expr::call(function, [Expr::column(column), right.map_err(|error| error.about(column))?]))
    }

    fn value(self, ty: Type, value: &Json) -> Result<Value> {
        let float = || {
            let float = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
            float.map(Value::Float).ok_or_else(|| expected("a number", value))
        };
        match ty {
            _ if value.is_null() || value == "" => Ok(Value::null(ty)),
            Type::Symbol | Type::String => text(value).map(Value::from),
            Type::Boolean => boolean(value).map(Value::from),
            Type::Float => float(),
            // A fraction stays one: no integer is equal to 2.5, and rounding it would move a bound.
            Type::Int | Type::Long => integer(value).map(Value::from).or_else(|_| float()),
            Type::Timestamp => Ok(Value::Int(ty, clamped(moment(value)?.instant(self.zone)))),
            _ => {
                let wanted =
                    if ty.is_point() { "a date such as \"2023-07-21\"" } else { "a span such as \"09:30:00\"" };
                let temporal = value.as_str().and_then(parse_temporal);
                temporal.filter(|temporal| temporal.ty().widen(ty).is_some()).ok_or_else(|| expected(wanted, value))
            }
        }
    }
}
