//! Back ends that only select ticks, as a SQL database does. The rest of their fragments runs here.

use std::ops::Range;
use std::sync::Arc;

use ticklake_core::expr::Comparison;
use ticklake_core::plan::{Operator, Plan};
use ticklake_core::time::ALL_TIME;
use ticklake_core::{
    Batch, Batches, Catalog, Column, Context, Expr, Result, Schema, Segment, Table, Text, Type, Value,
};

use crate::feed::{conform, in_tick_order};
use crate::split::Chain;
use crate::{DateHeld, Fragment, Site};

/// Tables from which ticks can be selected. A [`Backend`](crate::Backend) opens one for each request, and gives it to
/// [`site_of`]. Its selections should all see the same rows, and may be read at once from several threads.
pub trait TickSource: Send + Sync + 'static {
    /// Every table. A time is a timestamp, and an id a symbol.
    fn tables(&self) -> Vec<&Table>;

    /// As [`Site::dates`].
    fn dates(&self, table: &str, during: Range<i64>, context: &Context) -> Result<Vec<DateHeld>>;

    /// As [`Site::bare_dates`]. Requests do not ask a back end that has `from` or `until`.
    fn bare_dates(&self, table: &str, during: Range<i64>, context: &Context) -> Result<Vec<i64>>;

    /// The selected rows, by time and, among those of one time and id, by arrival. Ids need not be in order.
    ///
    /// It is called and read on a thread that does nothing else, so it may block. Once the rows are no longer wanted,
    /// `context` is cancelled and they are dropped.
    fn select(&self, selection: &Selection, context: &Context) -> Result<Batches>;

    /// What [`TickSource::select`] would do, for `buildquery`. No row is read.
    fn describe(&self, selection: &Selection) -> Result<String>;
}

/// The rows and columns that a fragment needs of a table.
#[derive(Debug, Clone)]
pub struct Selection {
    /// The table.
    pub table: Table,
    /// The columns, among which are the time and the id if the table has those.
    pub columns: Schema,
    /// The times, which may be [`ALL_TIME`]. A row that has no time must be left out, unless this is a reference table.
    pub during: Range<i64>,
    /// Row-wise conditions on the table's columns, with q's meaning. These and the times are all tested again, so a
    /// source applies those that it can, and may apply a weaker one: it must only never drop a row that passes.
    pub conditions: Vec<Expr>,
}

/// The site that runs fragments on a source's selections.
pub fn site_of(source: impl TickSource) -> Arc<dyn Site> {
    Arc::new(Selecting(Arc::new(source)))
}

struct Selecting(Arc<dyn TickSource>);

impl Site for Selecting {
    fn tables(&self) -> Vec<&Table> {
        self.0.tables()
    }

    fn dates(&self, table: &str, during: Range<i64>, context: &Context) -> Result<Vec<DateHeld>> {
        self.0.dates(table, during, context)
    }

    fn bare_dates(&self, table: &str, during: Range<i64>, context: &Context) -> Result<Vec<i64>> {
        self.0.bare_dates(table, during, context)
    }

    fn has_bars(&self, _: &str) -> bool {
        false
    }

    fn runs_any_plan(&self) -> bool {
        false
    }

    fn start(&self, Fragment { query, .. }: Fragment, context: &Context) -> Result<Batches> {
        let mut reading =
            Reading { source: self.0.clone(), plan: query.plan.clone(), shown: None, context: context.clone() };
        let (sender, shown) = std::sync::mpsc::channel();
        reading.shown = query.describes.then_some(sender);
        let stream = ticklake_engine::run(&query, Arc::new(reading), context)?;
        if !query.describes {
            return Ok(Box::new(stream.deliver(Ok)));
        }
        let lines = Column::text(Type::String, Text::plain(shown.try_iter()));
        Ok(Box::new(std::iter::once(Ok(Batch::from_columns([("query", lines)])))))
    }
}

/// A source's tables, as one fragment reads them.
struct Reading {
    source: Arc<dyn TickSource>,
    plan: Plan,
    /// Where selections are described, if they are not to be read.
    shown: Option<std::sync::mpsc::Sender<String>>,
    context: Context,
}

impl Catalog for Reading {
    fn tables(&self) -> Vec<&Table> {
        self.source.tables()
    }

    fn segments(&self, _: &str, _: Range<i64>) -> Result<Vec<Arc<dyn Segment>>> {
        Ok(Vec::new())
    }

    fn feed(&self, name: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Option<(Schema, Batches)>> {
        let table = self.table(name)?.clone();
        let keys = table.time_and_id().ok().map(|(time, id)| [time.to_owned(), id.to_owned()]);
        let is_read = |name: &String| wanted(name) || keys.iter().flatten().any(|key| key == name);
        let columns: Schema = table.schema.iter().filter(|field| is_read(&field.name)).cloned().collect();
        let mut selection = Selection { columns: columns.clone(), during: ALL_TIME, conditions: Vec::new(), table };
        for chain in Chain::all_in(&self.plan).iter().filter(|_| keys.is_some()) {
            selection.during = chain.reach(&selection.table, &self.context)?.during;
            selection.conditions.extend(chain.conditions().flat_map(|step| conditions_of(step, &selection.table)));
        }
        if let Some(shown) = &self.shown {
            drop(shown.send(self.source.describe(&selection)?));
            return Ok(Some((columns, Box::new(std::iter::empty()))));
        }
        let (batches, schema) = (self.source.select(&selection, &self.context)?, columns.clone());
        let batches: Batches = Box::new(batches.map(move |batch| conform(&batch?, &schema)));
        Ok(Some(match keys {
            Some(keys) => (columns.clone(), in_tick_order(vec![batches], columns, keys, &self.context)),
            None => (columns, batches),
        }))
    }
}

/// What a step asks of a row, beside its time.
fn conditions_of(step: &Operator, table: &Table) -> Vec<Expr> {
    match step {
        Operator::Filter(condition) => vec![condition.clone()],
        Operator::During { column, period } if table.time.as_ref() != Some(column) => {
            let bound = |(comparison, time)| {
                Expr::call(comparison, [Expr::column(column), Expr::Literal(Value::Int(Type::Timestamp, time))])
            };
            [(Comparison::AtLeast, period.start), (Comparison::Less, period.end)].map(bound).into()
        }
        _ => Vec::new(),
    }
}
