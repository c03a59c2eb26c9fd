//! Plans as text for people: a line for each step, in the order of the data's flow.

use std::fmt::{self, Display};

use super::{Buckets, Cut, FillMethod, Frames, Grid, Length, Named, Operator, Period, Plan};
use crate::{Expr, Type, Value};

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Further plans, each on lines of its own and indented.
fn nested<'a>(plans: impl IntoIterator<Item = &'a Plan>) -> String {
    plans.into_iter().map(|plan| format!("\n{plan}").replace('\n', "\n    ")).collect()
}

impl Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scan(table) => write!(f, "scan {table}"),
            Self::Values(batch) => write!(f, "take {} given rows", batch.rows()),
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
            Self::Append(plans) => write!(f, "append{}", nested(plans)),
            Self::Beside(plan) => write!(f, "add the columns of{}", nested([plan])),
            Self::Summarise(summary) => {
                let fields = summary.choice.iter().flat_map(|choice| &choice.fields);
                let keys = [summary.series.id.clone()].into_iter().chain(summary.keys.iter().map(Named::to_string));
                write!(f, "select {} by {} over {}", list(fields.chain(&summary.outputs)), list(keys), summary.frames)
            }
            Self::JoinWindows(join) => {
                let edge = if join.includes_end { "up to" } else { "before" };
                let (outputs, delay) = (list(&join.outputs), Value::Int(Type::Timespan, join.delay));
                write!(f, "join {outputs} over {} {edge} {delay} ago, of{}", join.length, nested([&join.other.plan]))
            }
            Self::JoinByTime(join) => {
                let keys = list([&join.series.id].into_iter().chain(&join.keys));
                write!(f, "join by {keys} the latest of{}", nested(join.others.iter().map(|other| &other.plan)))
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

fn units(grid: &Grid, count: i64) -> String {
    match grid {
        Grid::Elapsed { unit, .. } => Value::Int(Type::Timespan, unit.saturating_mul(count)).to_string(),
        Grid::Days { zone, .. } => format!("{count} days in {zone}"),
        Grid::Months { zone, .. } => format!("{count} months in {zone}"),
    }
}

impl Display for Buckets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} every {}", self.column, units(&self.grid, self.size))?;
        self.window.iter().try_for_each(|window| write!(f, " looking back {}", units(&self.grid, *window)))?;
        self.rack.iter().try_for_each(|_| f.write_str(" with empty buckets"))
    }
}

impl Display for Frames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buckets { cut: Cut::Never, .. } => f.write_str("one bucket"),
            Self::Buckets { cut: Cut::Time { grid, size }, .. } => write!(f, "buckets of {}", units(grid, *size)),
            Self::Buckets { cut: Cut::Ticks { count, .. }, .. } => write!(f, "buckets of {count} ticks"),
            Self::Buckets { cut: Cut::Condition { condition, .. }, .. } => {
                write!(f, "buckets that end where {condition}")
            }
            Self::Sliding { length, .. } => write!(f, "sliding windows of {length}"),
        }
    }
}

impl Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all the ticks"),
            Self::Time(length) => Value::Int(Type::Timespan, *length).fmt(f),
            Self::Ticks { count, .. } => write!(f, "{count} ticks"),
            Self::Months { count, zone } => write!(f, "{count} months in {zone}"),
        }
    }
}
