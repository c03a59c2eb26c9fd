//! Which rows a request is about.

use serde_json::Value as Json;
use ticklake_core::expr::{Function, RowFunction};
use ticklake_core::plan::{Operator, Period, Plan};
use ticklake_core::time::{DAY, Moment, Zone, clamped, day_of, parse_date, parse_temporal, show_timestamp};
use ticklake_core::{Error, Expr, Result, Type, Value};
use ticklake_q::{parse, parse_conditions};

use super::{Request, symbol};
use crate::arguments::{choice, expected, items, object, text};
use crate::condition::Conditions;
use crate::scope::Scope;

/// The operators of `filters`. The last three may follow `not`.
const OPERATORS: [&str; 10] = ["=", "<>", "<", "<=", ">", ">=", "~", "in", "within", "like"];

/// Each condition is a step of the plan, and plans are walked by recursion.
const MOST_CONDITIONS: usize = 200;

/// The rows of the times and instruments, which `i` numbers, and the conditions on them in their order.
pub(super) struct Rows {
    numbered: Plan,
    conditions: Vec<Expr>,
}

impl Rows {
    /// Call this after the request's expressions are checked, as they may need the rows numbered.
    pub(super) fn plan(self, scope: &Scope<'_>) -> Plan {
        self.conditions.into_iter().map(Operator::Filter).fold(scope.numbered(self.numbered), Plan::then)
    }
}

impl Request<'_> {
    pub(super) fn rows(&self) -> Result<Rows> {
        let (arguments, scope) = (self.arguments, &self.scope);
        let mut numbered = Plan::Scan(scope.table.name.clone()).then(self.during()?);
        let column =
            arguments.read("instrumentcolumn", |name| Ok(self.column_of(symbol(name)?, "text", Type::is_text)?.0))?;
        // An empty list is not absent here: it matches nothing.
        if arguments.written("instruments").is_some_and(|given| !given.is_null()) {
            let ids = self.names("instruments", |id| Ok(Expr::literal(id)))?.unwrap_or_default();
            numbered = numbered.then(Operator::Filter(Expr::call(
                RowFunction::In,
                [column.unwrap_or(Expr::column(self.id)), Expr::List(ids)],
            )));
        }
        let mut conditions = self.data("filters", |filters| self.filters(filters))?.unwrap_or_default();
        let phrases = |clause| {
            parse_conditions(text(clause)?, scope.now)?
                .iter()
                .map(|phrase| scope.condition(phrase))
                .collect::<Result<Vec<_>>>()
        };
        conditions.extend(arguments.read("freeformwhere", phrases)?.into_iter().flatten());
        if conditions.len() > MOST_CONDITIONS {
            let limit = format!("filters and freeformwhere may have at most {MOST_CONDITIONS} conditions together");
            return Err(Error::invalid(format!("{limit}; join some with \"and\", or list values with \"in\"")));
        }
        Ok(Rows { numbered, conditions })
    }

    /// A column that holds `kind`, and its type.
    pub(super) fn column_of(&self, name: &str, kind: &str, is_fit: fn(Type) -> bool) -> Result<(Expr, Type)> {
        let column = self.scope.column(name)?;
        let refusal = || Error::invalid(format!("\"{name}\" holds {}s, not {kind}", column.ty));
        is_fit(column.ty).then(|| (column.expr.clone(), column.ty)).ok_or_else(refusal)
    }

    /// Keeps the rows from `starttime` to `endtime`, both included.
    fn during(&self) -> Result<Operator> {
        let (start, _) = self.arguments.require("starttime", |value| self.bound(value))?;
        let (end, is_date) = self.arguments.require("endtime", |value| self.bound(value))?;
        let end = end + if is_date { i128::from(DAY) - 1 } else { 0 };
        if start > end {
            let [start, end] = [start, end].map(|time| show_timestamp(clamped(time)));
            return Err(Error::invalid(format!("starttime {start} is after endtime {end}")));
        }
        let is_fit = |ty| matches!(ty, Type::Timestamp | Type::Date);
        let column =
            self.arguments.read("timecolumn", |name| self.column_of(symbol(name)?, "timestamps or dates", is_fit))?;
        Ok(match column.unwrap_or((Expr::column(self.time), Type::Timestamp)) {
            (Expr::Column(column), Type::Timestamp) => {
                Operator::During { column, period: Period::of(clamped(start)..clamped(end + 1)) }
            }
            (dates, _) => {
                let date = |date| Expr::Literal(Value::Int(Type::Date, date));
                let range = Expr::List(vec![date(day_of(clamped(start - 1)) + 1), date(day_of(clamped(end)))]);
                Operator::Filter(Expr::call(RowFunction::Within, [dates, range]))
            }
        })
    }

    /// The instant that a bound gives, and whether it was a date.
    fn bound(&self, value: &Json) -> Result<(i128, bool)> {
        let refusal = || expected("a date or a timestamp, such as \"2021.01.20D09:30\" or \".z.d+09:30\"", value);
        let text = value.as_str().ok_or_else(refusal)?.trim();
        if let Some(moment) = Moment::parse(text.as_bytes()) {
            return Ok((moment.instant(&Zone::UTC), parse_date(text.as_bytes()).is_some()));
        }
        let constant = Some(parse(text, self.scope.now)?).filter(|expr| expr.columns().is_empty());
        match ticklake_engine::constant(&constant.ok_or_else(refusal)?)? {
            value if value.is_null() => Err(refusal()),
            Value::Int(Type::Timestamp, time) => Ok((time.into(), false)),
            Value::Int(Type::Date, date) => Ok((i128::from(date) * i128::from(DAY), true)),
            _ => Err(refusal()),
        }
    }

    fn filters(&self, filters: &Json) -> Result<Vec<Expr>> {
        let (filters, mut conditions) = (object(filters)?, Vec::new());
        self.known(filters.keys().map(String::as_str).collect())?;
        for (column, written) in filters {
            let is_list = written.as_array().is_some_and(|list| list.first().is_none_or(Json::is_array));
            for condition in if is_list { items(written) } else { std::slice::from_ref(written) } {
                conditions.push(self.filter(column, condition).and_then(|condition| self.scope.condition(&condition))?);
            }
        }
        Ok(conditions)
    }

    fn filter(&self, column: &str, condition: &Json) -> Result<Expr> {
        let (is_negated, operator, operand) = match items(condition) {
            [not, operator, operand] if not == "not" && OPERATORS[7..].iter().any(|known| operator == known) => {
                (true, operator, operand)
            }
            [not, ..] if not == "not" => {
                return Err(expected("in, within or like, and a value, after \"not\"", condition).about(column));
            }
            [operator, operand] => (false, operator, operand),
            _ => return Err(expected("an operator and a value, such as [\">\", 100]", condition).about(column)),
        };
        let operators = OPERATORS.map(|name| (name, Function::named(name)));
        let Some(Function::Row(function)) = choice(operator, &operators).map_err(|error| error.about(column))? else {
            return Err(Error::internal(format!("{operator} is not a function of one row")));
        };
        let test = if self.scope.column(column)?.ty.is_temporal() && function != RowFunction::Like {
            temporal_test(function, column, operand, self.scope.now)?
        } else {
            Conditions { scope: &self.scope, zone: &Zone::UTC }.test(function, column, operand)?
        };
        Ok(if is_negated { Expr::call(RowFunction::Not, [test]) } else { test })
    }
}

/// A temporal column may meet a literal of any temporal type, as in q: `time` may be compared with `09:30`.
fn temporal_test(function: RowFunction, column: &str, operand: &Json, now: i64) -> Result<Expr> {
    let literal = |value: &Json| {
        let special = |text| {
            parse(text, now).ok().filter(|expr| matches!(expr, Expr::Literal(value) if value.ty().is_temporal()))
        };
        let literal = match value {
            Json::Null => Some(Expr::Literal(Value::Null)),
            _ => {
                value.as_str().and_then(|text| parse_temporal(text.trim()).map(Expr::Literal).or_else(|| special(text)))
            }
        };
        literal.ok_or_else(|| expected("a date, a timestamp or a time", value).about(column))
    };
    let right = match function {
        RowFunction::In | RowFunction::Within => Expr::List(items(operand).iter().map(literal).collect::<Result<_>>()?),
        _ => literal(operand)?,
    };
    Ok(Expr::call(function, [Expr::column(column), right]))
}
