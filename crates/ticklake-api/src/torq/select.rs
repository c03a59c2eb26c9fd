//! A request's keys and outputs, and the operators that compute them.

use ticklake_core::expr::{Aggregate, Function, RowFunction, Shape};
use ticklake_core::plan::{Aggregation, Buckets, Grid, Named, Operator, Period, Plan, SortKey};
use ticklake_core::time::DAY;
use ticklake_core::{Error, Expr, Result, Type, Value};

use super::Request;
use crate::output::check_columns;

/// A column of the result.
pub(super) struct Selected {
    pub(super) column: Named,
    shape: Shape,
    /// The column that it aggregates, if it is a function of just one.
    pub(super) aggregates: Option<String>,
    /// The timestamp column that it rounds down and by how many nanoseconds, if that is all it does.
    rounds: Option<(String, i64)>,
}

/// The result's columns: the keys, and then the outputs.
pub(super) struct Select {
    pub(super) columns: Vec<Selected>,
    pub(super) keys: usize,
}

fn is_distinct(column: &Named) -> bool {
    matches!(column.expr, Expr::Call(Function::Distinct, _))
}

impl Request<'_> {
    pub(super) fn select(&self) -> Result<Select> {
        let mut select = Select { columns: Vec::new(), keys: 0 };
        for parameter in ["timebar", "grouping", "freeformby"] {
            let keys = self.written(parameter)?;
            if keys.iter().any(is_distinct) {
                return Err(Error::invalid(format!("{parameter}: distinct cannot be a key")));
            }
            self.add(&mut select, keys).map_err(|error| error.about(parameter))?;
        }
        select
            .columns
            .sort_by_key(|key| ["date", self.id].iter().position(|name| *name == key.column.name).unwrap_or(2));
        select.keys = select.columns.len();

        const OUTPUTS: [&str; 3] = ["columns", "aggregations", "freeformcolumn"];
        let has_bars = self.arguments.has("timebar");
        if has_bars && !OUTPUTS[1..].iter().any(|name| self.arguments.has(name)) {
            return Err(Error::invalid("timebar needs aggregations or freeformcolumn"));
        }
        for parameter in OUTPUTS {
            self.add(&mut select, self.written(parameter)?).map_err(|error| error.about(parameter))?;
            match &select.columns[select.keys..] {
                outputs if !outputs.iter().any(|output| is_distinct(&output.column)) => {}
                _ if has_bars => return Err(Error::invalid(format!("timebar cannot go with distinct in {parameter}"))),
                [_] => {}
                _ => return Err(Error::invalid(format!("{parameter}: distinct must be the only output"))),
            }
        }
        if !OUTPUTS.iter().any(|name| self.arguments.has(name)) {
            let names = ["date"].into_iter().chain(self.scope.table.schema.names());
            let others = names.filter(|name| select.columns.iter().all(|key| key.column.name != *name));
            let output = |name| match select.keys {
                0 => Named::column(name),
                _ => Named::new(name, Expr::call(Aggregate::Last, [Expr::column(name)])),
            };
            let outputs = others.map(output).collect();
            self.add(&mut select, outputs)?;
        }
        Ok(select)
    }

    /// Adds columns, except those that are there already.
    fn add(&self, select: &mut Select, columns: Vec<Named>) -> Result<()> {
        check_columns(select.columns.len() + columns.len())?;
        for Named { name, expr: written } in columns {
            let checked = self.scope.check(&written)?;
            match select.columns.iter().find(|taken| taken.column.name == name) {
                Some(taken) if taken.column.expr == checked.expr => continue,
                Some(_) => return Err(Error::invalid(format!("the result would have two columns called \"{name}\""))),
                None => {}
            }
            let aggregates = match &written {
                Expr::Call(Function::Aggregate(_) | Function::Distinct, arguments) => match &arguments[..] {
                    [Expr::Column(column), rest @ ..] if rest.iter().all(|other| *other == arguments[0]) => {
                        Some(column.clone())
                    }
                    _ => None,
                },
                _ => None,
            };
            let rounds = self.rounding(&checked.expr);
            select.columns.push(Selected {
                column: Named { name, expr: checked.expr },
                shape: checked.shape,
                aggregates,
                rounds,
            });
        }
        Ok(())
    }

    fn rounding(&self, expr: &Expr) -> Option<(String, i64)> {
        let Expr::Call(Function::Row(function), arguments) = expr else { return None };
        let (column, width) = match (function, &arguments[..]) {
            (RowFunction::Cast(Type::Date), [Expr::Column(column)]) => (column, DAY),
            (RowFunction::Xbar, [Expr::Literal(Value::Int(ty, size)), Expr::Column(column)]) if ty.is_span() => {
                (column, size.checked_mul(ty.nanoseconds()?)?)
            }
            _ => return None,
        };
        (self.scope.table.field(column).ok()?.ty == Type::Timestamp).then(|| (column.clone(), width))
    }
}

impl Select {
    pub(super) fn apply(&self, rows: Plan) -> Plan {
        let (keys, outputs) = self.columns.split_at(self.keys);
        let named = |columns: &[Selected]| columns.iter().map(|selected| selected.column.clone()).collect::<Vec<_>>();
        if keys.is_empty() && outputs.iter().any(|output| output.shape == Shape::Row && !is_distinct(&output.column)) {
            return rows.then(Operator::Project(named(outputs)));
        }
        let mut aggregation =
            Aggregation { buckets: None, keys: named(keys), outputs: named(outputs), group_of_nothing: true };
        // The finest key that only rounds a time is better as buckets, which are found by search.
        let roundings = keys.iter().enumerate().filter_map(|(place, key)| Some((place, key.rounds.clone()?)));
        let Some((place, (column, unit))) = roundings.min_by_key(|(_, (_, width))| *width) else {
            return rows.then(Operator::Aggregate(aggregation));
        };
        let Named { name, expr } = aggregation.keys.remove(place);
        let mut columns: Vec<Named> =
            self.columns.iter().map(|selected| Named::column(&selected.column.name)).collect();
        if let Expr::Call(to_date @ Function::Row(RowFunction::Cast(_)), _) = expr {
            columns[place].expr = Expr::call(to_date, [Expr::column(&name)]);
        }
        let grid = Grid::Elapsed { origin: Type::Timestamp.q_epoch(), unit };
        aggregation.buckets =
            Some(Buckets { column, name, grid, size: 1, period: Period::ALL, window: None, rack: None });
        let groups = rows.then(Operator::Aggregate(aggregation)).then(Operator::Project(columns));
        // Rows come by bucket and then by the other keys, so only the keys before the bucket's are out of order.
        let earlier = keys[..place].iter().map(|key| SortKey { column: key.column.name.clone(), descending: false });
        if place == 0 { groups } else { groups.then(Operator::Sort(earlier.collect())) }
    }
}
