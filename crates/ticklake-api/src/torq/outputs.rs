//! The parameters that name keys and outputs, read as expressions.

use serde_json::Value as Json;
use ticklake_core::expr::{Aggregate, Function, RowFunction};
use ticklake_core::plan::Named;
use ticklake_core::time::{DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND};
use ticklake_core::{Error, Expr, Result, Type, Value};
use ticklake_q::parse_columns;

use super::Request;
use crate::arguments::{choice, expected, items, names, object, positive, text};
use crate::kx::prefixed;

const OF_ONE_COLUMN: [&str; 15] = [
    "avg", "count", "dev", "distinct", "first", "last", "max", "med", "min", "prd", "sum", "var", "sumsq", "sdev",
    "svar",
];
const OF_TWO_COLUMNS: [&str; 5] = ["cor", "cov", "wavg", "wsum", "scov"];

const UNITS: [(&str, i64); 8] = [
    ("nanosecond", 1),
    ("timespan", 1),
    ("microsecond", MICROSECOND),
    ("millisecond", MILLISECOND),
    ("second", SECOND),
    ("minute", MINUTE),
    ("hour", HOUR),
    ("day", DAY),
];

impl Request<'_> {
    /// The columns that a parameter gives, as they are written.
    pub(super) fn written(&self, parameter: &str) -> Result<Vec<Named>> {
        let columns = match parameter {
            "timebar" => self.data(parameter, |timebar| Ok(vec![self.timebar(timebar)?])),
            "aggregations" => self.data(parameter, |aggregations| self.aggregations(aggregations)),
            "columns" | "grouping" => self.arguments.read(parameter, |list| {
                Ok(self.known(names(&self.symbols(list)?)?)?.into_iter().map(Named::column).collect())
            }),
            _ => self.arguments.read(parameter, |clause| parse_columns(text(clause)?, self.scope.now)),
        };
        Ok(columns?.unwrap_or_default())
    }

    /// Reads `[size, unit, column]` or `[column, size, unit]`.
    fn timebar(&self, timebar: &Json) -> Result<Named> {
        let (size, unit, column) = match items(timebar) {
            [column, size, unit]
                if column.is_string() && positive(column).is_err() && choice(size, &UNITS).is_err() =>
            {
                (size, unit, column)
            }
            [size, unit, column] => (size, unit, column),
            _ => return Err(expected("a size, a unit and a column, such as [10, \"minute\", \"time\"]", timebar)),
        };
        let overflow = || Error::invalid(format!("overflow: a size of {size} is longer than any timespan"));
        let width = positive(size)?.checked_mul(choice(unit, &UNITS)?).ok_or_else(overflow)?;
        let column = text(column)?;
        self.column_of(column, "times", Type::is_temporal)?;
        Ok(Named::new(
            column,
            Expr::call(RowFunction::Xbar, [Expr::Literal(Value::Int(Type::Timespan, width)), Expr::column(column)]),
        ))
    }

    fn aggregations(&self, aggregations: &Json) -> Result<Vec<Named>> {
        let aggregations = object(aggregations)?;
        let functions = [&OF_ONE_COLUMN[..], &OF_TWO_COLUMNS].concat();
        let unknown: Vec<&str> =
            aggregations.keys().map(String::as_str).filter(|name| !functions.contains(name)).collect();
        if let Some(first) = unknown.first() {
            let (unknown, known) = (unknown.join("\" or \""), functions.join(", "));
            return Err(Error::invalid(format!("expected one of {known}, not \"{unknown}\"")).suggest(first, functions));
        }
        let given = aggregations.values().map(|columns| self.symbols(columns)).collect::<Result<Vec<_>>>()?;
        let mut calls = Vec::new();
        for (name, given) in aggregations.keys().zip(&given) {
            calls.extend(argument_lists(name, given)?.into_iter().map(|columns| (name, columns)));
        }
        if calls.is_empty() {
            return Err(Error::invalid("it is empty: give a function and a column, such as {\"max\": \"ask\"}"));
        }
        self.known(calls.iter().flat_map(|(_, columns)| columns).copied().collect())?;
        let output = |(name, columns): (&String, Vec<&str>)| {
            let arguments = columns.iter().copied().map(Expr::column);
            let call = match Function::named(name) {
                Some(function) => Expr::call(function, arguments),
                None => {
                    let squares = Expr::call(Aggregate::Wsum, arguments.clone().chain(arguments));
                    self.scope.check(&squares).map(|_| squares).map_err(|error| error.about(name))?
                }
            };
            Ok(Named::new(columns.iter().fold(name.clone(), |name, column| prefixed(&name, column)), call))
        };
        calls.into_iter().map(output).collect()
    }
}

/// The columns of each call of an aggregate.
fn argument_lists<'a>(function: &str, given: &'a Json) -> Result<Vec<Vec<&'a str>>> {
    if OF_ONE_COLUMN.contains(&function) {
        let columns = names(given).map_err(|error| error.about(function))?;
        return Ok(columns.into_iter().map(|column| vec![column]).collect());
    }
    let pairs = if given.get(0).is_some_and(Json::is_array) { items(given) } else { std::slice::from_ref(given) };
    let refusal = || expected(&format!("a pair of columns for {function}, or a list of pairs"), given);
    pairs.iter().map(|pair| names(pair).ok().filter(|pair| pair.len() == 2).ok_or_else(refusal)).collect()
}
