//! Aggregation by keys and buckets.
//!
//! ```text
//! morsels --partial--> partials --arrange--> groups --finish--> batches
//! ```
//!
//! Each morsel gives a *partial*: for each key and *pane* of time in it, the aggregates' states or, if some output needs
//! a group's values all at once, the rows themselves. A pane is a bucket, or the piece that moving windows are made of.
//! Ticks come in slabs of time, so after each slab the earlier panes are complete: they are arranged by stamp and key,
//! finished and let go.
//!
//! Bars by id skip the middle: `whole` cuts morsels so that none splits a group.

mod arrange;
mod finish;
mod outputs;
mod panes;
mod partial;
mod rack;
mod slots;
mod waves;
mod whole;

use std::sync::Arc;

use outputs::Outputs;
use panes::Panes;
use ticklake_core::expr::{Typed, bind};
use ticklake_core::plan::{Aggregation, Named};
use ticklake_core::{Batch, Column, Dictionary, Error, Expr, Field, Result, Schema, Text, Type};
use whole::Whole;

use crate::operators::{Step, bind_column};
use crate::planner::{Source, Wanted, expect};
use crate::stream::lazily;
use crate::{Stream, eval};

/// The most rows that empty buckets or moving windows may make.
const MOST_MADE_ROWS: i128 = 50_000_000;

/// An aggregation, checked against its input.
struct Grouper {
    /// The result's columns.
    schema: Schema,
    panes: Option<Panes>,
    keys: Vec<Typed>,
    outputs: Outputs,
    /// Whether the bucketed column ascends within each run.
    is_bucketed_by_time: bool,
    /// The name of the id and the keys in terms of it, if a run's rows all have the same keys.
    keys_of_id: Option<(String, Vec<Typed>)>,
    /// Whether groups ascend as their ids do, and none has two.
    leads_with_id: bool,
    /// The column that puts a group's rows in order, if they do not come in it and an output can tell.
    order: Option<String>,
}

/// Aggregates a source. `exchanges` lists each group's keys and exchanges, if a rack needs them.
pub(crate) fn aggregate(
    source: Source,
    aggregation: &Aggregation,
    reads: &Wanted,
    exchanges: Option<Stream>,
) -> Result<Stream> {
    if !aggregation.keys.iter().all(|key| key.expr.is_row_wise()) {
        let (source, aggregation) = with_keys_computed(source.into_stream(reads), aggregation)?;
        return aggregate(source, &aggregation, reads, exchanges);
    }
    let grouper = Arc::new(Grouper::new(aggregation, &source)?);
    let input = source.schema().clone();
    let is_one_group = aggregation.group_of_nothing && aggregation.keys.is_empty() && aggregation.buckets.is_none();
    let stream = grouper.clone().run(source, is_one_group.then(|| input.clone()));
    let Some(buckets) = &aggregation.buckets else { return Ok(stream) };
    match &buckets.rack {
        Some(_) if grouper.outputs.is_per_row() => Err(Error::invalid("only single values can fill an empty bucket")),
        Some(_) => Ok(rack::rack(grouper.clone(), stream, grouper.outputs.of_nothing(&input)?, exchanges)),
        None => Ok(stream),
    }
}

/// Keys such as `sums x` see all the rows, so they are computed before the rows are split into morsels.
fn with_keys_computed(input: Stream, aggregation: &Aggregation) -> Result<(Source, Aggregation)> {
    let mut columns: Vec<Named> = input.schema.names().map(Named::column).collect();
    let mut aggregation = aggregation.clone();
    for key in &mut aggregation.keys {
        // No column of a table has a NUL in its name.
        let name = format!("\0{}", key.name);
        columns.push(Named::new(&name, std::mem::replace(&mut key.expr, Expr::column(&name))));
    }
    Ok((Source::Stream(Step::project(&columns, &input.schema)?.over(input)), aggregation))
}

impl Grouper {
    fn new(aggregation: &Aggregation, source: &Source) -> Result<Self> {
        let (ticks, context) = match source {
            Source::Ticks(ticks) => (Some(&**ticks), &ticks.context),
            Source::Stream(stream) => (None, &stream.context),
        };
        let input = source.schema();
        let bind_all = |columns: &[Named]| -> Result<(Vec<Field>, Vec<Typed>)> {
            columns.iter().map(|column| bind_column(column, input)).collect()
        };
        let ((key_fields, keys), (output_fields, outputs)) =
            (bind_all(&aggregation.keys)?, bind_all(&aggregation.outputs)?);
        let bucketed = aggregation.buckets.as_ref().map(|buckets| &buckets.column);
        bucketed.map(|column| expect(&Expr::column(column), input, Type::Timestamp)).transpose()?;
        let stamp = aggregation.buckets.as_ref().map(|buckets| Field::new(&buckets.name, Type::Timestamp));

        let of_id = |key: &Named| ticks?.in_terms_of_id(&key.expr);
        let is_id = |key: &Named| ticks.is_some_and(|ticks| of_id(key) == Some(Expr::column(ticks.id())));
        let is_by_id = aggregation.keys.iter().any(is_id);
        let keys_of_id = ticks.and_then(|ticks| {
            let id: Schema = [Field::new(ticks.id(), Type::Symbol)].into_iter().collect();
            let bound = |(key, field): (&Named, &Field)| Some(bind(&of_id(key)?, &id).ok()?.cast(field.ty));
            Some((ticks.id().to_owned(), aggregation.keys.iter().zip(&key_fields).map(bound).collect::<Option<_>>()?))
        });
        let outputs = Outputs::new(outputs, input, context.clone())?;
        let is_bucketed_by_time = ticks.is_some_and(|ticks| bucketed.is_some_and(|column| column == ticks.time()));
        Ok(Self {
            schema: stamp.into_iter().chain(key_fields).chain(output_fields).collect(),
            panes: aggregation.buckets.as_ref().map(Panes::new).transpose()?,
            keys,
            order: ticks.filter(|_| !is_by_id && outputs.sees_order()).map(|ticks| ticks.time().to_owned()),
            outputs,
            is_bucketed_by_time,
            leads_with_id: aggregation.keys.first().is_some_and(is_id),
            keys_of_id: keys_of_id.filter(|_| bucketed.is_none() || is_bucketed_by_time),
        })
    }

    fn run(self: Arc<Self>, source: Source, nothing: Option<Schema>) -> Stream {
        let schema = self.schema.clone();
        let ticks = match source {
            Source::Ticks(ticks) => ticks,
            Source::Stream(Stream { tasks, context, .. }) => {
                return Stream { schema, tasks: waves::of_stream(self, tasks, nothing, context.clone()), context };
            }
        };
        let context = ticks.context.clone();
        let tasks = lazily(move || {
            let (context, scan) = (ticks.context.clone(), Arc::new(ticks.with_extremes().open(&self.reads())?));
            Ok(match Whole::new(&self, &scan, &context) {
                Some(whole) => whole.tasks(),
                None => waves::of_scan(self, scan, nothing, context),
            })
        });
        Stream { schema, tasks: Box::new(tasks), context }
    }

    /// The keys of each of some ids, if they depend on nothing else.
    fn keys_of(&self, ids: &[u32], dictionary: &Arc<Dictionary>) -> Option<Result<Vec<Column>>> {
        let (id, keys) = self.keys_of_id.as_ref()?;
        let ids = Batch::from_columns([(id, Column::text(Type::Symbol, Text::new(ids.to_vec(), dictionary.clone())))]);
        Some(keys.iter().map(|key| eval::per_row(key, &ids)).collect())
    }

    /// The input's columns that are read.
    fn reads(&self) -> Wanted {
        let keys = eval::columns_of(self.keys.iter().filter(|_| self.keys_of_id.is_none()));
        let bucketed = self.panes.iter().map(|panes| panes.buckets.column.as_str());
        Wanted::Only(keys).and(self.outputs.reads.names().chain(bucketed).chain(self.order.as_deref()))
    }
}

/// Refuses a result of rows that mostly have no tick behind them, before it is built.
pub(crate) fn check_made_rows(rows: i128, what: &str) -> Result<()> {
    if rows <= MOST_MADE_ROWS {
        return Ok(());
    }
    let advice = "use a shorter range, longer buckets or fewer groups";
    Err(Error::invalid(format!("{what} would make {rows} rows, and the limit is {MOST_MADE_ROWS}; {advice}")))
}
