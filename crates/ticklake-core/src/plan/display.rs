//! Plans as text for people: a line for each step, in the order of the data's flow.

use std::fmt::{self, Display};

use super::{Buckets, FillMethod, Grid, Named, Operator, Period, Plan};
use crate::{Expr, Type, Value};

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scan(table) => write!(f, "scan {table}"),
            Self::Apply(input, operator) => write!(f, "{input}\n{operator}"),
        }
    }
}

impl Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::During { column, period } => write!(f, "where {column} is {period}"),
            Self::Filter(condition) => write!(f, "where {condition}"),
            Self::Project(columns) => write!(f, "select {}", list(columns)),
            Self::Number(name) => write!(f, "number the rows as {name}"),
            Self::Correct(corrections) => write!(f, "apply the cancellations and corrections in {}", corrections.table),
            Self::Aggregate(aggregation) => {
                write!(f, "select {}", list(&aggregation.outputs))?;
                let buckets = aggregation.buckets.iter().map(Buckets::to_string);
                match list(buckets.chain(aggregation.keys.iter().map(Named::to_string))) {
                    keys if keys.is_empty() => Ok(()),
                    keys => write!(f, " by {keys}"),
                }
            }
            Self::Fill(fill) => {
                let method = match fill.method {
                    FillMethod::Zero => "with zero",
                    FillMethod::Forward => "forward",
                    FillMethod::Linear { .. } => "linearly",
                };
                write!(f, "fill {} {method}", list(&fill.columns))
            }
            Self::Sort(keys) => {
                let keys =
                    keys.iter().map(|key| format!("{}{}", key.column, if key.descending { " desc" } else { "" }));
                write!(f, "sort by {}", list(keys))
            }
            Self::Limit(rows) => {
                write!(f, "keep the {} {} rows", if *rows < 0 { "last" } else { "first" }, rows.unsigned_abs())
            }
        }
    }
}

impl Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.expr {
            Expr::Column(column) if *column == self.name => f.write_str(column),
            expr => write!(f, "{}:{expr}", self.name),
        }
    }
}

impl Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "from {} until {}", Value::Int(Type::Timestamp, self.start), Value::Int(Type::Timestamp, self.end))?;
        let clock = |time| Value::Int(Type::Timespan, time);
        self.slice
            .iter()
            .try_for_each(|slice| write!(f, ", {} to {} in {}", clock(slice.from), clock(slice.to), slice.zone))
    }
}

impl Display for Buckets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let length = |units: i64| match &self.grid {
            Grid::Elapsed { unit, .. } => Value::Int(Type::Timespan, unit.saturating_mul(units)).to_string(),
            Grid::Days { zone, .. } => format!("{units} days in {zone}"),
            Grid::Months { zone, .. } => format!("{units} months in {zone}"),
        };
        write!(f, "{} every {}", self.column, length(self.size))?;
        self.window.iter().try_for_each(|window| write!(f, " looking back {}", length(*window)))?;
        self.rack.iter().try_for_each(|_| f.write_str(" with empty buckets"))
    }
}
