//! Turns a plan into a stream.
//!
//! A scan stays [`Ticks`] for as long as the operators above it work row by row. It then has no order yet, so an
//! aggregation can take it as it is stored, and only an operator that shows tick order pays for the sort.

mod filter;
mod order;

use std::sync::Arc;

use ticklake_core::expr::{Typed, bind};
use ticklake_core::plan::{Aggregation, Holidays, Named, Operator, Plan};
use ticklake_core::{Catalog, Context, Error, Expr, Result, Schema, Type};

use crate::operators::{self, Step};
use crate::scan::{Options, Ticks};
use crate::stream::in_morsels;
use crate::{Stream, group, series};

/// The columns of a plan's result that will be looked at. Others may be left out.
#[derive(Clone)]
pub(crate) enum Wanted {
    All,
    Only(Vec<String>),
}

impl Wanted {
    pub(crate) fn has(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.iter().any(|wanted| wanted == name),
        }
    }

    pub(crate) fn and<'a>(&self, more: impl IntoIterator<Item = &'a str>) -> Self {
        match self {
            Self::All => Self::All,
            Self::Only(names) => Self::Only(names.iter().cloned().chain(more.into_iter().map(str::to_owned)).collect()),
        }
    }

    pub(crate) fn only<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self::Only(Vec::new()).and(names)
    }
}

/// An operator's input.
pub(crate) enum Source {
    Ticks(Box<Ticks>),
    Stream(Stream),
}

impl From<Ticks> for Source {
    fn from(ticks: Ticks) -> Self {
        Self::Ticks(ticks.into())
    }
}

impl Source {
    pub(crate) fn schema(&self) -> &Schema {
        match self {
            Self::Ticks(ticks) => ticks.schema(),
            Self::Stream(stream) => &stream.schema,
        }
    }

    /// The rows in their order.
    pub(crate) fn into_stream(self, wanted: &Wanted) -> Stream {
        match self {
            Self::Ticks(ticks) => ticks.in_tick_order(wanted),
            Self::Stream(stream) => stream,
        }
    }

    /// The rows as ticks with this time and id.
    pub(crate) fn into_ticks(self, time: &str, id: &str, wanted: &Wanted) -> Result<Ticks> {
        match self {
            Self::Ticks(ticks) if ticks.time() == time && ticks.id_column() == Some(id) => Ok(*ticks),
            other => Ticks::from_stream(other.into_stream(wanted), time, id),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Planner {
    pub(crate) catalog: Arc<dyn Catalog>,
    pub(crate) context: Context,
    pub(crate) options: Options,
}

impl Planner {
    pub(crate) fn stream(&self, plan: &Plan, wanted: &Wanted) -> Result<Stream> {
        Ok(self.source(plan, wanted)?.into_stream(wanted))
    }

    pub(crate) fn source(&self, plan: &Plan, wanted: &Wanted) -> Result<Source> {
        let (input, operator) = match plan {
            Plan::Scan(table) if let Some(view) = self.catalog.view(table)? => return self.source(&view, wanted),
            Plan::Scan(table)
                if let Some((schema, batches)) = self.catalog.feed(table, &|name| wanted.has(name))? =>
            {
                return Ok(Source::Stream(Stream::of(schema, batches, &self.context)));
            }
            Plan::Scan(table) => {
                return Ok(Ticks::new(self.catalog.clone(), table, &self.context, &self.options)?.into());
            }
            Plan::Values(batch) => {
                let tasks = Box::new(in_morsels(batch).into_iter().map(Ok));
                return Ok(Source::Stream(Stream {
                    schema: batch.schema().clone(),
                    tasks,
                    context: self.context.clone(),
                }));
            }
            Plan::Apply(input, operator) => (&**input, &**operator),
        };
        let stream = match operator {
            Operator::During { column, period } => {
                let wanted = wanted.and([column.as_str()]);
                let source = self.source(input, &wanted)?;
                expect(&Expr::column(column), source.schema(), Type::Timestamp)?;
                return step(source, Step::During { column: column.clone(), period: period.clone() }, &wanted);
            }
            Operator::Filter(condition) => return self.filter(input, condition, &wanted.and(condition.columns())),
            Operator::Project(columns) => return self.project(input, columns, wanted),
            Operator::Correct(corrections) => {
                let Source::Ticks(ticks) = self.source(input, wanted)? else {
                    return Err(Error::invalid("corrections apply only to a table's own ticks"));
                };
                return Ok(ticks.corrected(corrections)?.into());
            }
            Operator::Number(name) => operators::number(self.stream(input, wanted)?, name),
            Operator::Aggregate(aggregation) => self.aggregate(input, aggregation)?,
            Operator::Fill(fill) => {
                operators::fill(self.stream(input, &wanted.and(operators::fill_reads(fill)))?, fill)?
            }
            Operator::Sort(keys) => self.sort(input, keys, None, wanted)?,
            Operator::Append(plans) => {
                let first = Step::only(self.stream(input, wanted)?, wanted)?;
                plans.iter().try_fold(first, |all, plan| operators::append(all, self.stream(plan, wanted)?))?
            }
            Operator::Beside(other) => operators::beside(self.stream(input, wanted)?, self.stream(other, wanted)?),
            Operator::Summarise(summary) => series::summarise(self, input, summary)?,
            Operator::JoinWindows(join) => series::join_windows(self, input, join)?,
            Operator::JoinByTime(join) => series::join_by_time(self, input, join)?,
            Operator::Limit(rows) => self.limit(input, *rows, wanted)?,
        };
        Ok(Source::Stream(stream))
    }

    fn project(&self, input: &Plan, columns: &[Named], wanted: &Wanted) -> Result<Source> {
        // Columns that pass through cost nothing, and may be the time that a scan needs.
        let is_kept = |column: &&Named| wanted.has(&column.name) || matches!(column.expr, Expr::Column(_));
        let needed = columns.iter().filter(|column| wanted.has(&column.name));
        let needed = Wanted::only(needed.flat_map(|column| column.expr.columns()));
        let source = self.source(input, &needed)?;
        let is_there = |column: &&Named| {
            wanted.has(&column.name) || column.expr.columns().iter().all(|name| source.schema().has(name))
        };
        let columns: Vec<Named> = columns.iter().filter(is_kept).filter(is_there).cloned().collect();
        match source {
            Source::Ticks(ticks) if ticks.can_project(&columns) => Ok(ticks.projected(&columns)?.into()),
            Source::Ticks(ticks) if let Some((step, id)) = projection_within_ids(&ticks, &columns) => {
                Ok(ticks.then_whole(step?, &id, wanted)?.into())
            }
            source => {
                let stream = source.into_stream(&needed);
                let columns: Vec<Named> = columns.into_iter().filter(|column| wanted.has(&column.name)).collect();
                let projection = Step::project(&columns, &stream.schema)?;
                Ok(Source::Stream(projection.over(stream)))
            }
        }
    }

    fn aggregate(&self, input: &Plan, aggregation: &Aggregation) -> Result<Stream> {
        let exprs = aggregation.keys.iter().chain(&aggregation.outputs).flat_map(|named| named.expr.columns());
        let wanted = Wanted::only(exprs.chain(aggregation.buckets.iter().map(|buckets| buckets.column.as_str())));
        let rack = aggregation.buckets.as_ref().and_then(|buckets| buckets.rack.as_ref());
        let has_gaps =
            aggregation.buckets.iter().any(|buckets| buckets.window.is_some_and(|units| units < buckets.size));
        let exchange = match rack.map(|rack| &rack.holidays) {
            Some(Holidays::ByExchange { column, .. }) => Some(Expr::column(column)),
            // A group whose rows all lie between windows is still racked, and only this list shows that it exists.
            Some(Holidays::Dates(_)) if has_gaps => Some(Expr::literal("")),
            _ => None,
        };
        let exchanges = exchange.map(|exchange| {
            let keys = aggregation.keys.iter().cloned().chain([Named::new("", exchange)]).collect();
            self.aggregate(input, &Aggregation { buckets: None, keys, outputs: Vec::new(), group_of_nothing: false })
        });
        group::aggregate(self.source(input, &wanted)?, aggregation, &wanted, exchanges.transpose()?)
    }
}

/// A projection as it is computed within each id's ticks, and the id's name, if it can be and keeps the time and the id.
fn projection_within_ids(ticks: &Ticks, columns: &[Named]) -> Option<(Result<Step>, String)> {
    let id =
        ticks.id_column().filter(|id| [ticks.time(), id].iter().all(|name| columns.contains(&Named::column(name))))?;
    let within = columns.iter().map(|column| Some(Named::new(&column.name, ticks.within_each_id(&column.expr)?)));
    Some((Step::project(&within.collect::<Option<Vec<_>>>()?, ticks.schema()), id.to_owned()))
}

/// Adds a step that keeps the columns.
fn step(source: Source, step: Step, wanted: &Wanted) -> Result<Source> {
    Ok(match source {
        Source::Ticks(ticks) if step.is_row_wise() => ticks.then(step).into(),
        source => Source::Stream(step.over(source.into_stream(wanted))),
    })
}

pub(crate) fn expect(expr: &Expr, schema: &Schema, ty: Type) -> Result<Typed> {
    let typed = bind(expr, schema)?;
    if typed.ty == ty { Ok(typed) } else { Err(Error::invalid(format!("{expr} is a {}, not a {ty}", typed.ty))) }
}
