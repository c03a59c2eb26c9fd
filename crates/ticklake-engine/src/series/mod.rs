//! The operators on series: OneTick's buckets, sliding windows and joins.
//!
//! Each reads regions of ids with the ticks behind them, *aligns* the rows so that each id and key is one range, finds each
//! frame as a range within that, and hands the ranges to the same aggregates that every other query uses.

mod align;
mod buckets;
mod choice;
mod layout;
mod sliding;
mod summary;
mod time_join;
mod window_join;

use std::sync::Arc;

pub(crate) use summary::summarise;
use ticklake_core::expr::{Function, Shape, Typed};
use ticklake_core::plan::{Joined, Named, Plan, Series};
use ticklake_core::{Batch, Column, Context, Dictionary, Error, Expr, Field, NO_ROW, Result, Schema, Type, simd};
pub(crate) use time_join::join_by_time;
pub(crate) use window_join::join_windows;

use crate::Stream;
use crate::operators::bind_column;
use crate::planner::{Planner, Wanted};
use crate::scan::{Region, Scan, Ticks};
use crate::stream::{Task, flatten};

/// A series operator's input, and the columns that it reads.
struct Input {
    ticks: Ticks,
    reads: Wanted,
}

impl Input {
    fn new<'a>(planner: &Planner, input: &Joined, columns: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let reads = Wanted::only(columns).and([input.time.as_str()]);
        let wanted = reads.and([input.id.as_str()]);
        Ok(Self { ticks: planner.source(&input.plan, &wanted)?.into_ticks(&input.time, &input.id, &wanted)?, reads })
    }

    /// The operator's own input.
    fn first<'a>(
        planner: &Planner,
        plan: &Plan,
        series: &Series,
        columns: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self> {
        Self::new(planner, &Joined { plan: plan.clone(), time: series.time.clone(), id: series.id.clone() }, columns)
    }

    fn schema(&self) -> &Schema {
        self.ticks.schema()
    }
}

/// Opens inputs over one list of ids: those of the series if they are given, or else those of the inputs that lead.
fn open_together(inputs: Vec<Input>, series: &Series, leads: impl Fn(usize) -> bool) -> Result<Vec<Scan>> {
    let mut scans = inputs.into_iter().map(|input| input.ticks.open(&input.reads)).collect::<Result<Vec<_>>>()?;
    let ids = match &series.ids {
        Some(ids) => Dictionary::sorted(ids),
        None => {
            Dictionary::union(scans.iter().enumerate().filter(|(place, _)| leads(*place)).map(|(_, scan)| &scan.ids))
        }
    };
    scans.iter_mut().for_each(|scan| scan.widen_ids(&ids));
    Ok(scans)
}

/// A stream with a task for each of the regions that `open` gives, once they are wanted.
fn stream_of<T: Send + Sync + 'static>(
    schema: Schema,
    context: &Context,
    open: impl FnOnce() -> Result<(T, Vec<Region>)> + Send + 'static,
    work: fn(&T, &Region) -> Result<Batch>,
) -> Stream {
    let (limits, columns) = (context.clone(), schema.clone());
    let tasks = std::iter::once_with(move || {
        let (operator, regions) = open()?;
        let largest = regions.iter().map(|region| region.weight).max().unwrap_or(0);
        check_whole_series(largest, &columns, &limits)?;
        let operator = Arc::new(operator);
        let task = |region: Region| {
            let operator = operator.clone();
            Task::new(region.weight, move || work(&operator, &region))
        };
        Ok(regions.into_iter().map(task).collect())
    });
    Stream { schema, tasks: flatten(tasks), context: context.clone() }
}

/// Refuses a region of more rows than fit in memory, with the result's columns and their frames.
fn check_whole_series(rows: usize, result: &Schema, context: &Context) -> Result<()> {
    context.check_memory(rows.saturating_mul(8 * (result.len() + 4)), "a series that must be read whole")
}

/// A result's columns, beginning with the time and the id.
struct Columns(Vec<Field>);

impl Columns {
    fn new(series: &Series) -> Self {
        Self(vec![Field::new(&series.time, Type::Timestamp), Field::new(&series.id, Type::Symbol)])
    }

    fn add(&mut self, columns: &[Named], input: &Schema) -> Result<Vec<Typed>> {
        let (fields, exprs): (Vec<Field>, _) =
            columns.iter().map(|column| bind_column(column, input)).collect::<Result<_>>()?;
        self.0.extend(fields);
        Ok(exprs)
    }

    /// Adds columns that have one value for each frame.
    fn add_outputs(&mut self, outputs: &[Named], input: &Schema, slides: bool) -> Result<Vec<Typed>> {
        let exprs = self.add(outputs, input)?;
        for (output, expr) in outputs.iter().zip(&exprs) {
            if expr.shape == Shape::Row {
                return Err(Error::invalid(format!("{output} does not reduce to one value")));
            }
            slides.then(|| output.expr.check_sliding()).transpose().map_err(|error| error.about(&output.name))?;
        }
        Ok(exprs)
    }

    fn schema(self) -> Result<Schema> {
        let is_repeated =
            |(place, field): &(usize, &Field)| self.0[..*place].iter().any(|earlier| earlier.name == field.name);
        match self.0.iter().enumerate().find(is_repeated) {
            Some((_, field)) => {
                Err(Error::invalid(format!("the result would have two columns called \"{}\"", field.name)))
            }
            None => Ok(self.0.into_iter().collect()),
        }
    }
}

fn columns_in<'a>(columns: impl IntoIterator<Item = &'a Named>) -> impl Iterator<Item = &'a str> {
    columns.into_iter().flat_map(|column| column.expr.columns())
}

fn needs_frames(outputs: &[Named]) -> bool {
    outputs
        .iter()
        .any(|output| output.expr.contains(&|expr| matches!(expr, Expr::Call(function, _) if function.needs_frames())))
}

/// Whether some output looks further back than its window: to the state before it, or to a tick's `prev`.
fn looks_behind(outputs: &[Named], slides: bool) -> bool {
    let looks = |expr: &Expr| match expr {
        Expr::Call(Function::Sampled { state, .. }, _) => *state,
        expr => slides && matches!(expr, Expr::Call(Function::Uniform(_), _)),
    };
    outputs.iter().any(|output| output.expr.contains(&looks))
}

/// Rows of a column or, for [`NO_ROW`], nulls. Consecutive rows are not copied.
#[derive(Clone, Copy)]
struct Picker<'a> {
    rows: &'a [u32],
    is_consecutive: bool,
}

impl<'a> Picker<'a> {
    fn new(rows: &'a [u32]) -> Self {
        let is_consecutive = rows.first().is_some_and(|&first| {
            let strays = |(next, strays): (u32, u32), row: u32| (next.wrapping_add(1), strays | (row ^ next));
            rows[rows.len() - 1].checked_sub(first).is_some_and(|span| span as usize == rows.len() - 1)
                && rows[rows.len() - 1] != NO_ROW
                && simd::reduce(rows, (first, 0), strays).1 == 0
        });
        Self { rows, is_consecutive }
    }

    fn pick(self, column: &Column) -> Column {
        match self.rows.first() {
            Some(&first) if self.is_consecutive => column.slice(first as usize..first as usize + self.rows.len()),
            _ => column.take_or_null(self.rows),
        }
    }
}
