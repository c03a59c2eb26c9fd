//! Reads a table's ticks.
//!
//! [`Ticks`] collects what is asked of a table: periods, conditions on the id, and steps that work row by row. Opening it
//! gives a [`Scan`], which cuts the plane of ids and time into [`Region`]s and reads any region by itself. An operator
//! picks the cut that suits it; how the ticks are spread over dates and segments shows only in the rounding of floats.

mod conditions;
mod cut;
mod explain;
mod late;
mod locate;
mod memory;
mod open;
mod reach;
mod read;
mod tasks;

use std::convert::identity;
use std::ops::Range;
use std::sync::{Arc, Mutex};

pub(crate) use cut::SLAB_ROWS;
pub use memory::hold;
pub(crate) use open::Scan;
pub(crate) use reach::{Reach, cut_series, cut_weighted};
pub(crate) use read::Runs;
use ticklake_core::expr::Function;
use ticklake_core::plan::{Corrections, Named, Period};
use ticklake_core::{Catalog, Context, Expr, Result, Schema, Table};

use crate::Stream;
use crate::operators::{Amendments, Step};
use crate::planner::Wanted;
use crate::stream::{Tasks, lazily};

/// A rectangle of ticks: a range of the scan's ids, during a range of time. It never splits ticks of one id and time.
#[derive(Debug, Clone)]
pub(crate) struct Region {
    pub(crate) ids: Range<u32>,
    pub(crate) during: Range<i64>,
    /// About how many ticks it holds.
    pub(crate) weight: usize,
}

/// How a query's scans are run.
#[derive(Clone, Default)]
pub(crate) struct Options {
    /// Whether conditions are tested row by row in their order, and nothing is skipped because of them.
    pub(crate) as_written: bool,
    /// If given, each scan adds a description of itself, and then reads no ticks.
    pub(crate) descriptions: Option<Arc<Mutex<Vec<String>>>>,
    /// The aggregate in a condition that the scans are for, if they are not for the answer itself.
    pub(crate) purpose: Option<String>,
}

/// A table's ticks after some row-wise steps, in no order yet. The time column is always among the columns.
pub(crate) struct Ticks {
    catalog: Arc<dyn Catalog>,
    pub(crate) context: Context,
    options: Options,
    table: Table,
    time: String,
    id: String,
    periods: Vec<Period>,
    /// Conditions on the table's id column alone.
    id_conditions: Vec<Expr>,
    steps: Vec<Step>,
    /// The columns after the steps.
    schema: Schema,
    /// Those of them that depend on the id alone, each in terms of the table's id column.
    of_id: Vec<Named>,
    gives_extremes: bool,
}

impl Ticks {
    pub(crate) fn new(catalog: Arc<dyn Catalog>, table: &str, context: &Context, options: &Options) -> Result<Self> {
        let table = catalog.table(table)?.clone();
        let (time, id) = table.time_and_id()?;
        Ok(Self {
            of_id: vec![Named::column(id)],
            time: time.to_owned(),
            id: id.to_owned(),
            schema: table.schema.clone(),
            catalog,
            context: context.clone(),
            options: options.clone(),
            table,
            periods: Vec::new(),
            id_conditions: Vec::new(),
            steps: Vec::new(),
            gives_extremes: false,
        })
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The name of the time column.
    pub(crate) fn time(&self) -> &str {
        &self.time
    }

    /// The name of the id column in the table, which [`Ticks::in_terms_of_id`] uses.
    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    /// An expression over the table's id column with the same values as `expr`, if it depends on nothing else.
    pub(crate) fn in_terms_of_id(&self, expr: &Expr) -> Option<Expr> {
        let of_id = |name: &str| self.of_id.iter().find(|column| column.name == name).map(|column| column.expr.clone());
        let is_of_id = expr.is_row_wise() && expr.columns().into_iter().all(|name| of_id(name).is_some());
        is_of_id.then(|| expr.rewrite(&mut |part| if let Expr::Column(name) = part { of_id(name) } else { None }))
    }

    /// The column that holds the table's id, if one still does.
    pub(crate) fn id_column(&self) -> Option<&str> {
        self.of_id.iter().find(|column| column.expr == Expr::column(&self.id)).map(|column| column.name.as_str())
    }

    /// `expr` as it is computed within each id's ticks, if all that is not row-wise in it is `fby` the id.
    pub(crate) fn within_each_id(&self, expr: &Expr) -> Option<Expr> {
        let id = Expr::column(self.id_column()?);
        let mut is_within = true;
        let within = expr.rewrite(&mut |part| match part {
            Expr::Call(Function::By, arguments)
                if arguments[1..].contains(&id) && arguments[1..].iter().all(Expr::is_row_wise) =>
            {
                let others: Vec<Expr> = arguments[1..].iter().filter(|key| **key != id).cloned().collect();
                Some(if others.is_empty() {
                    arguments[0].clone()
                } else {
                    Expr::call(Function::By, [&arguments[..1], &others].concat())
                })
            }
            Expr::Call(function, _) => {
                is_within &= matches!(function, Function::Row(_));
                None
            }
            _ => None,
        });
        is_within.then_some(within)
    }

    /// Adds a step that must see each id's ticks whole, and that keeps the time and the id.
    pub(crate) fn then_whole(mut self, step: Step, id: &str, wanted: &Wanted) -> Result<Self> {
        let time = self.time.clone();
        self.schema = step.schema_after(&self.schema);
        self.steps.push(step);
        Self::from_stream(self.in_series_order(&wanted.and([time.as_str(), id]), None), &time, id)
    }

    /// Takes on a condition if it depends on the id alone, and so can be tested once for each id.
    pub(crate) fn narrow_ids(&mut self, condition: &Expr) -> bool {
        let condition = self.in_terms_of_id(condition).filter(|_| !self.options.as_written || self.steps.is_empty());
        condition.map(|condition| self.id_conditions.push(condition)).is_some()
    }

    /// How many passes over the table its steps make beside the scan's own.
    pub(crate) fn broadcasts(&self) -> usize {
        self.steps
            .iter()
            .map(|step| if let Step::Filter(condition) = step { condition.aggregates.len() } else { 0 })
            .sum()
    }

    /// Adds a row-wise step that keeps the columns.
    pub(crate) fn then(mut self, step: Step) -> Self {
        match step {
            Step::During { column, period } if column == self.time => self.periods.push(period),
            step => self.steps.push(step),
        }
        self
    }

    /// Lets columns come with the extremes of their stored blocks, for a reader who can skip rows by them.
    pub(crate) fn with_extremes(self) -> Self {
        Self { gives_extremes: !self.options.as_written, ..self }
    }

    pub(crate) fn can_project(&self, columns: &[Named]) -> bool {
        columns.iter().all(|column| column.expr.is_row_wise()) && columns.contains(&Named::column(&self.time))
    }

    pub(crate) fn projected(mut self, columns: &[Named]) -> Result<Self> {
        let step = Step::project(columns, &self.schema)?;
        let of_id =
            columns.iter().filter_map(|column| Some(Named::new(&column.name, self.in_terms_of_id(&column.expr)?)));
        self.of_id = of_id.collect();
        self.schema = step.schema_after(&self.schema);
        self.steps.push(step);
        Ok(self)
    }

    pub(crate) fn corrected(self, corrections: &Corrections) -> Result<Self> {
        let source = Self::new(self.catalog.clone(), &corrections.table, &self.context, &self.options)?;
        let amendments = Amendments::new(corrections, &self, source)?;
        Ok(self.then(Step::Correct(amendments.into())))
    }

    /// Keeps only the ticks that lie in all of some periods.
    pub(crate) fn during_periods(mut self, periods: &[Period]) -> Self {
        self.periods.extend_from_slice(periods);
        self
    }

    /// The rows by time, then id, then arrival.
    pub(crate) fn in_tick_order(self, wanted: &Wanted) -> Stream {
        let context = self.context.clone();
        self.stream(wanted, move |scan| {
            if scan.keeps_few() {
                scan.sifted_then_sorted(context)
            } else {
                scan.clone().tasks(scan.cut_by_time(), Scan::read_in_tick_order)
            }
        })
    }

    /// The rows date by date, and within each by id. Those of one id and time come in order of arrival.
    pub(crate) fn in_stored_order(self, wanted: &Wanted) -> Stream {
        self.stream(wanted, |scan| {
            scan.clone()
                .tasks(scan.cut_by_slab(usize::MAX, identity).map(|slab| Ok(slab?.regions)), Scan::read_unmerged_rows)
        })
    }

    /// The rows by id, then time, then arrival. With no `reach`, each id's are in one batch.
    pub(crate) fn in_series_order(self, wanted: &Wanted, reach: Option<Reach>) -> Stream {
        self.stream(wanted, move |scan| {
            scan.clone().tasks(std::iter::once(cut_series(&[&scan], 0, reach)), Scan::read_rows)
        })
    }

    fn stream(self, wanted: &Wanted, tasks: impl FnOnce(Arc<Scan>) -> Tasks + Send + 'static) -> Stream {
        let (context, needed) = (self.context.clone(), wanted.and([self.time()]));
        let schema: Schema = self.schema.iter().filter(|field| wanted.has(&field.name)).cloned().collect();
        let tasks = Box::new(lazily(move || Ok(tasks(Arc::new(self.open(&needed)?)))));
        let columns = schema.clone();
        Stream { schema: schema.clone(), tasks, context }
            .map(schema, move |batch| batch.select(&columns.names().collect::<Vec<_>>()))
    }
}
