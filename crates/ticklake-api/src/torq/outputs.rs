//! The parameters that name keys and outputs, read as expressions.

use serde_json::Value as Json;
use ticklake_core::expr::{Aggregate, Function, RowFunction};
use ticklake_core::plan::Named;
use ticklake_core::time::{DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND};
use ticklake_core::{Error, Expr, Result, Type, Value};
use ticklake_q::parse_columns;

use super::Request;
use crate::arguments::{choice, expected, items, object, positive, text};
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
                Ok(self.columns(&self.symbols(list)?)?.into_iter().map(Named::column).collect())
            }),
            _ => self.arguments.read(parameter, |clause| parse_columns(text(clause)?, self.scope.now)),
        };
        Ok(columns?.unwrap_or_default())
    }

    /// Reads `[size, unit, column]` or `[column, size, unit]`.
    fn timebar(&self, timebar: &Json) -> Result<Named> {
        let (size, unit, column) = match items(timebar) {
            [column, size, unit] if positive(column).is_err() && (size.is_number() || positive(size).is_ok()) => {
                (size, unit, column)
            }
            [size, unit, column] => (size, unit, column),
            _ => return Err(expected("a size, a unit and a column, such as [10, \"minute\", \"time\"]", timebar)),
        };
        let width =
            positive(size)?.checked_mul(choice(unit, &UNITS)?).ok_or_else(|| expected("a smaller size", size))?;
        let column = text(column)?;
        self.column_of(column, "times", Type::is_temporal)?;
        Ok(Named::new(
            column,
            Expr::call(RowFunction::Xbar, [Expr::Literal(Value::Int(Type::Timespan, width)), Expr::column(column)]),
        ))
    }

    fn aggregations(&self, aggregations: &Json) -> Result<Vec<Named>> {
        let mut outputs = Vec::new();
        for (name, given) in object(aggregations)? {
            let functions = OF_ONE_COLUMN.map(|name| (name, 1)).into_iter().chain(OF_TWO_COLUMNS.map(|name| (name, 2)));
            let given = self.symbols(given)?;
            let lists: Vec<Vec<&str>> = match choice(&name.as_str().into(), &functions.collect::<Vec<_>>())? {
                1 => self.columns(&given)?.into_iter().map(|column| vec![column]).collect(),
                _ => {
                    let pairs = if given.get(0).is_some_and(Json::is_array) {
                        items(&given)
                    } else {
                        std::slice::from_ref(&given)
                    };
                    if pairs.iter().any(|pair| items(pair).len() != 2) {
                        return Err(expected(&format!("a pair of columns for {name}, or a list of pairs"), &given));
                    }
                    pairs.iter().map(|pair| self.columns(pair)).collect::<Result<_>>()?
                }
            };
            outputs.extend(lists.into_iter().map(|columns| {
                let arguments = columns.iter().copied().map(Expr::column);
                let call = match Function::named(name) {
                    Some(function) => Expr::call(function, arguments),
                    None => Expr::call(Aggregate::Wsum, arguments.clone().chain(arguments)),
                };
                Named::new(columns.iter().fold(name.clone(), |name, column| prefixed(&name, column)), call)
            }));
        }
        if outputs.is_empty() {
            Err(Error::invalid("there is no function with a column to aggregate"))
        } else {
            Ok(outputs)
        }
    }
}
