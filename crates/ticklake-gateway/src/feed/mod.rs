//! A *feed* is rows that sites compute: stages, one after another, each made of tasks that run at once.

mod background;
mod hold;
mod merge;

use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) use background::{Errand, LOOK_EVERY, in_background, receive};
pub(crate) use hold::hold;
pub(crate) use merge::{in_tick_order, in_turn};
use ticklake_core::plan::{Named, Operator, Plan, SortKey};
use ticklake_core::{Batch, Batches, Column, Error, ErrorKind, Field, Result, Schema, Type};

use crate::layout::Place;

/// A plan, and who runs it. With no place it is divided again, here.
#[derive(Clone)]
pub(crate) struct Task {
    pub(crate) place: Option<Arc<Place>>,
    pub(crate) plan: Plan,
}

#[derive(Clone)]
pub(crate) struct Feed {
    /// What one database would run for these rows, from which their columns are known.
    pub(crate) whole: Plan,
    pub(crate) stages: Vec<Vec<Task>>,
    /// Further columns, which keep each tick's time and id so that a stage's shards can be merged in tick order.
    /// Without them, a stage's tasks take turns.
    pub(crate) order: Option<[String; 2]>,
}

impl Feed {
    /// The rows of some tasks, end to end.
    pub(crate) fn of(whole: &Plan, tasks: impl IntoIterator<Item = Task>) -> Self {
        Self { whole: whole.clone(), stages: tasks.into_iter().map(|task| vec![task]).collect(), order: None }
    }

    /// Has each task apply one more operator to its own rows.
    pub(crate) fn then(mut self, operator: &Operator) -> Self {
        let mut operator = operator.clone();
        if let Operator::Project(columns) = &mut operator {
            columns.extend(self.order.iter().flatten().map(|name| Named::column(name)));
        }
        self.rewrite(|plan| plan.then(operator.clone()));
        self
    }

    /// Has each task put its ticks back in their order, if they are to be merged.
    pub(crate) fn reordered(self) -> Self {
        match self.order.clone() {
            Some(order) => self.then(&ascending(order)),
            None => self,
        }
    }

    pub(crate) fn rewrite(&mut self, rewrite: impl Fn(Plan) -> Plan) {
        for plan in self.stages.iter_mut().flatten().map(|task| &mut task.plan).chain([&mut self.whole]) {
            *plan = rewrite(std::mem::replace(plan, Plan::Scan(String::new())));
        }
    }
}

/// A sort by some columns.
pub(crate) fn ascending(columns: impl IntoIterator<Item = impl Into<String>>) -> Operator {
    Operator::Sort(columns.into_iter().map(|column| SortKey { column: column.into(), descending: false }).collect())
}

/// The rows of some stages, end to end. Once the first are wanted, so many stages are kept running `ahead`.
pub(crate) fn in_sequence(
    stages: Vec<Vec<Task>>,
    ahead: usize,
    start: impl Fn(Vec<Task>) -> Result<Batches> + Send + 'static,
) -> Batches {
    let (mut waiting, mut running) = (stages.into_iter(), VecDeque::new());
    until_error(move || {
        loop {
            for stage in waiting.by_ref().take(ahead - running.len()) {
                running.push_back(start(stage)?);
            }
            match running.front_mut().map(Iterator::next) {
                Some(None) => running.pop_front(),
                next => return next.flatten().transpose(),
            };
        }
    })
}

/// The batches that `next` gives. After the last or an error it is dropped, and with it whatever it had started.
pub(crate) fn until_error(next: impl FnMut() -> Result<Option<Batch>> + Send + 'static) -> Batches {
    let mut next = Some(next);
    Box::new(std::iter::from_fn(move || {
        let batch = next.as_mut()?().transpose();
        if !matches!(batch, Some(Ok(_))) {
            next = None;
        }
        batch
    }))
}

/// A site's rows with exactly these columns. It may hold as strings what the gateway has as symbols, or the reverse.
pub(crate) fn conform(batch: &Batch, schema: &Schema) -> Result<Batch> {
    let column = |Field { name, ty }: &Field| match batch.column(name) {
        Ok(column) if column.ty().is_text() && *ty == Type::Symbol => Ok(Column::text(*ty, column.as_text().sorted())),
        Ok(column) if column.ty() == *ty || (column.ty().is_text() && ty.is_text()) => {
            Ok(column.clone().with_type(*ty))
        }
        _ => Err(Error::new(ErrorKind::Unavailable, format!("its answer has no column \"{name}\" of type {ty}"))),
    };
    Ok(Batch::new(schema.clone(), schema.iter().map(column).collect::<Result<_>>()?, batch.rows()))
}
