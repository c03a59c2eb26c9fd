//! Filters and projections: the steps from one batch to another.

use std::sync::Arc;

use ticklake_core::expr::{Function, Node, Typed, bind};
use ticklake_core::plan::{Named, Period};
use ticklake_core::{Batch, Dictionary, Error, Field, NULL, Result, Schema};

use super::{Amendments, Condition, Top};
use crate::eval::Scope;
use crate::planner::Wanted;
use crate::scan::Runs;
use crate::stream::in_morsels;
use crate::{Stream, eval};

pub(crate) enum Step {
    During { column: String, period: Period },
    Filter(Condition),
    Project(Schema, Vec<Typed>),
    Correct(Box<Amendments>),
    Top(Top),
}

/// Checks an expression whose values will be a column.
pub(crate) fn bind_column(named: &Named, schema: &Schema) -> Result<(Field, Typed)> {
    let typed = bind(&named.expr, schema).map_err(|error| error.about(&named.name))?;
    let ty = typed.ty.stored();
    Ok((Field::new(&named.name, ty), typed.cast(ty)))
}

/// Whether each row's value depends on that row alone.
pub(crate) fn is_row_wise(expr: &Typed) -> bool {
    match &expr.node {
        Node::Call(function, arguments) => matches!(function, Function::Row(_)) && arguments.iter().all(is_row_wise),
        _ => true,
    }
}

impl Step {
    pub(crate) fn project(columns: &[Named], input: &Schema) -> Result<Self> {
        let (fields, exprs): (Vec<_>, _) =
            columns.iter().map(|column| bind_column(column, input)).collect::<Result<_>>()?;
        Ok(Self::Project(fields.into_iter().collect(), exprs))
    }

    /// A stream without the columns that are not wanted.
    pub(crate) fn only(input: Stream, wanted: &Wanted) -> Result<Stream> {
        let columns: Vec<Named> = input.schema.names().filter(|name| wanted.has(name)).map(Named::column).collect();
        Ok(Self::project(&columns, &input.schema)?.over(input))
    }

    pub(crate) fn schema_after(&self, input: &Schema) -> Schema {
        if let Self::Project(schema, _) = self { schema.clone() } else { input.clone() }
    }

    pub(crate) fn is_row_wise(&self) -> bool {
        match self {
            Self::Filter(condition) => is_row_wise(&condition.expr),
            Self::Project(_, exprs) => exprs.iter().all(is_row_wise),
            Self::During { .. } | Self::Correct(_) | Self::Top(_) => true,
        }
    }

    /// Whether the step only picks and renames columns.
    pub(crate) fn is_free(&self) -> bool {
        matches!(self, Self::Project(_, exprs) if exprs.iter().all(|expr| matches!(expr.node, Node::Column(_))))
    }

    /// Readies the step to give the `wanted` columns of ticks in some periods. Returns the columns that it then needs.
    pub(crate) fn prepare(&mut self, wanted: &Wanted, periods: &[Period]) -> Result<Wanted> {
        Ok(match self {
            Self::During { column, .. } => wanted.and([column.as_str()]),
            Self::Filter(condition) => {
                condition.load()?;
                wanted.and(condition.reads().iter().map(String::as_str))
            }
            Self::Project(schema, exprs) => {
                let mut is_wanted = schema.names().map(|name| wanted.has(name));
                exprs.retain(|_| is_wanted.next() == Some(true));
                drop(is_wanted);
                *schema = schema.iter().filter(|field| wanted.has(&field.name)).cloned().collect();
                Wanted::Only(eval::columns_of(&*exprs))
            }
            Self::Correct(amendments) => {
                amendments.load(periods)?;
                wanted.and(amendments.reads())
            }
            Self::Top(top) => wanted.and(top.keys.iter().map(|key| key.column.as_str())),
        })
    }

    /// Applies the step to a batch, keeping its runs of ids, if it has any, in step. Each run is then a group.
    pub(crate) fn apply(&self, mut batch: Batch, runs: Option<(&mut Runs, &Arc<Dictionary>)>) -> Result<Batch> {
        let whole = [0, batch.rows() as u32];
        let scope = Scope::new(&batch, runs.as_ref().map_or(&whole, |(runs, _)| &runs.bounds));
        let kept = match self {
            Self::During { column, period } => rows_during(batch.column(column)?.as_ints(), period),
            Self::Filter(condition) => condition.matching(&batch, scope.bounds)?,
            Self::Top(top) => top.rows(&batch)?,
            Self::Project(schema, exprs) => {
                let columns = exprs.iter().map(|expr| scope.per_row(expr)).collect::<Result<_>>()?;
                return Ok(Batch::new(schema.clone(), columns, batch.rows()));
            }
            Self::Correct(amendments) => {
                let (runs, ids) = runs.as_ref().ok_or_else(|| Error::internal("corrections have no ids to match"))?;
                amendments.apply(&mut batch, runs, ids)?
            }
        };
        if kept.len() == batch.rows() {
            return Ok(batch);
        }
        runs.into_iter().for_each(|(runs, _)| runs.keep(&kept));
        Ok(batch.take(&kept))
    }

    /// Applies the step to a stream: batch by batch if it can, and otherwise to all the rows at once.
    pub(crate) fn over(self, input: Stream) -> Stream {
        let schema = self.schema_after(&input.schema);
        if self.is_row_wise() {
            return input.map(schema, move |batch| self.apply(batch, None));
        }
        input.defer(schema, move |input| {
            Ok(in_morsels(&self.apply(input.collect("a function of all the rows")?, None)?))
        })
    }
}

fn rows_during(times: &[i64], period: &Period) -> Vec<u32> {
    let known = times.iter().filter(|&&time| time != NULL);
    let (first, last) = known.fold((i64::MAX, NULL), |(first, last), &time| (first.min(time), last.max(time)));
    let intervals = period.intervals(first..last.saturating_add(1));
    let is_during = |time: &i64| {
        let place = intervals.partition_point(|interval| interval.end <= *time);
        intervals.get(place).is_some_and(|interval| interval.contains(time))
    };
    (0..).zip(times).filter(|(_, time)| is_during(time)).map(|(row, _)| row).collect()
}
