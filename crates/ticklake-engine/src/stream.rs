//! A table as a sequence of tasks, each of which makes the next batch.
//!
//! Tasks are independent, so the consumer runs a wave of them in parallel whenever it has run out of batches. Nothing runs
//! ahead of the consumer: a slow client holds no thread and no more memory than one wave.

use std::collections::VecDeque;
use std::sync::Arc;

use ticklake_core::{Batch, Ceiling, Context, Result, Schema, Type};

use crate::MORSEL_ROWS;

/// The most tasks in a wave, for each thread.
const TASKS_PER_THREAD: usize = 8;

/// Work that makes one batch.
pub(crate) struct Task<T = Batch> {
    /// About how many rows it works on.
    weight: usize,
    work: Box<dyn FnOnce() -> Result<T> + Send>,
}

impl<T: 'static> Task<T> {
    pub(crate) fn new(weight: usize, work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        Self { weight, work: Box::new(work) }
    }

    pub(crate) fn then<U: 'static>(self, next: impl FnOnce(T) -> Result<U> + Send + 'static) -> Task<U> {
        Task::new(self.weight, move || next((self.work)()?))
    }
}

impl Task {
    pub(crate) fn ready(batch: Batch) -> Self {
        Self::new(batch.rows(), || Ok(batch))
    }
}

/// Runs tasks in parallel, unless waking a thread would take longer than they do.
pub(crate) fn run_all<T: Send>(tasks: Vec<Task<T>>, context: &Context) -> Result<Vec<T>> {
    if tasks.iter().map(|task| task.weight).sum::<usize>() < MORSEL_ROWS {
        return tasks.into_iter().map(|task| context.check().and_then(|()| (task.work)())).collect();
    }
    context.map(tasks, |task| (task.work)())
}

pub(crate) type Tasks<T = Batch> = Box<dyn Iterator<Item = Result<Task<T>>> + Send>;

/// Tasks that are made a list at a time, and no sooner than they are wanted.
pub(crate) fn flatten<T: 'static>(lists: impl Iterator<Item = Result<Vec<Task<T>>>> + Send + 'static) -> Tasks<T> {
    Box::new(lists.flat_map(|list| match list {
        Ok(tasks) => tasks.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}

/// The items of an iterator that is not made until the first of them is wanted.
pub(crate) fn lazily<T, I: Iterator<Item = Result<T>>>(
    make: impl FnOnce() -> Result<I>,
) -> impl Iterator<Item = Result<T>> {
    std::iter::once_with(make).flat_map(|made| {
        let (items, error) = made.map_or_else(|error| (None, Some(Err(error))), |items| (Some(items), None));
        items.into_iter().flatten().chain(error)
    })
}

/// A plan's rows, not yet computed.
pub struct Stream {
    pub(crate) schema: Schema,
    pub(crate) tasks: Tasks,
    pub(crate) context: Context,
}

impl Stream {
    /// The columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Computes the batches as they are asked for, and passes each that has rows through `convert` on a worker.
    pub fn deliver<T: Send + 'static>(
        self,
        convert: impl Fn(Batch) -> Result<T> + Send + Sync + 'static,
    ) -> Results<T> {
        let convert = Arc::new(convert);
        let tasks = self.tasks.map(move |task| {
            let convert = convert.clone();
            Ok(task?.then(move |batch| (batch.rows() > 0).then(|| convert(batch)).transpose()))
        });
        let row_bytes: usize = self.schema.iter().map(|field| if field.ty == Type::String { 128 } else { 8 }).sum();
        let (most_rows, ceiling) = (self.context.limits().memory / 8 / row_bytes.max(1), Some(self.context.ceiling()));
        Results { tasks: Box::new(tasks), context: self.context, ready: VecDeque::new(), wave: 1, most_rows, ceiling }
    }

    /// All the batches that have rows, for an operator that must see them all. `purpose` names it if they do not fit.
    pub(crate) fn hold(self, purpose: &str) -> Result<Vec<Batch>> {
        let context = self.context.clone();
        let (mut batches, mut bytes, mut rows) = (Vec::new(), 0, 0);
        for batch in self.deliver(Ok).eagerly() {
            let batch = batch?;
            (bytes, rows) = (bytes + batch.bytes(), rows + batch.rows());
            // The pieces, the whole, and the operator's work on it. Row numbers are 32 bits.
            context.check_memory(if rows >= u32::MAX as usize { usize::MAX } else { bytes * 3 }, purpose)?;
            batches.push(batch);
        }
        Ok(batches)
    }

    /// All the rows in one batch. `purpose` names the operator that needs them, if they do not fit.
    pub fn collect(self, purpose: &str) -> Result<Batch> {
        let (schema, context) = (self.schema.clone(), self.context.clone());
        let batches = self.hold(purpose)?;
        let rows = batches.iter().map(Batch::rows).sum();
        let column = |place: usize| {
            let pieces: Vec<_> = batches.iter().map(|batch| &batch.columns()[place]).collect();
            Ok(ticklake_core::Column::concat(schema[place].ty, &pieces))
        };
        let places = 0..schema.len();
        let columns =
            if rows < MORSEL_ROWS { places.map(column).collect() } else { context.map(places.collect(), column) };
        Ok(Batch::new(schema, columns?, rows))
    }

    /// Passes each batch through a function that makes a batch of `schema`.
    pub(crate) fn map(self, schema: Schema, function: impl Fn(Batch) -> Result<Batch> + Send + Sync + 'static) -> Self {
        let function = Arc::new(function);
        let tasks = self.tasks.map(move |task| {
            let function = function.clone();
            Ok(task?.then(move |batch| function(batch)))
        });
        Self { schema, tasks: Box::new(tasks), context: self.context }
    }

    /// A stream of `schema` whose tasks are made from this one, when the first of them is wanted.
    pub(crate) fn defer(self, schema: Schema, make: impl FnOnce(Self) -> Result<Vec<Task>> + Send + 'static) -> Self {
        let context = self.context.clone();
        Self { schema, tasks: flatten(std::iter::once_with(|| make(self))), context }
    }
}

/// Tasks that give a batch's rows, a morsel at a time.
pub(crate) fn in_morsels(batch: &Batch) -> Vec<Task> {
    let starts = (0..batch.rows()).step_by(MORSEL_ROWS);
    starts.map(|start| Task::ready(batch.slice(start..batch.rows().min(start + MORSEL_ROWS)))).collect()
}

/// Tasks that give the listed rows of a batch, a morsel at a time.
pub(crate) fn in_order(batch: &Batch, rows: &[u32]) -> Vec<Task> {
    let task = |rows: &[u32]| {
        let (batch, rows) = (batch.clone(), rows.to_vec());
        Task::new(rows.len(), move || Ok(batch.take(&rows)))
    };
    rows.chunks(MORSEL_ROWS).map(task).collect()
}

/// The batches of a [`Stream`], in order. It ends after an error.
pub struct Results<T> {
    tasks: Tasks<Option<T>>,
    context: Context,
    ready: VecDeque<T>,
    /// How many tasks to run next. It starts small, so that a consumer who stops early has not paid for much.
    wave: usize,
    /// A wave stops at so many rows, which take about an eighth of the memory.
    most_rows: usize,
    /// With none, each wave has its own.
    ceiling: Option<Ceiling>,
}

impl<T: Send + 'static> Results<T> {
    /// For a consumer that will take every batch: runs full waves from the start.
    #[must_use]
    pub fn eagerly(self) -> Self {
        Self { wave: self.context.limits().threads * TASKS_PER_THREAD * 4, ..self }
    }

    /// For a consumer that may keep the batches, which are then not the query's memory.
    #[must_use]
    pub fn given_away(self) -> Self {
        Self { ceiling: None, ..self }
    }

    /// Runs the next wave, and says whether there was one.
    fn run_wave(&mut self) -> Result<bool> {
        let (mut tasks, mut rows) = (Vec::new(), 0);
        while tasks.len() < self.wave
            && rows <= self.most_rows
            && let Some(task) = self.tasks.next().transpose()?
        {
            rows += task.weight;
            tasks.push(task);
        }
        self.wave = self.wave.max((self.wave * 2).min(self.context.limits().threads * TASKS_PER_THREAD));
        let ran = !tasks.is_empty();
        self.ready.extend(run_all(tasks, &self.context)?.into_iter().flatten());
        Ok(ran)
    }
}

impl<T: Send + 'static> Iterator for Results<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        while self.ready.is_empty() {
            match Ceiling::over(self.ceiling.or_else(|| Some(self.context.ceiling())), || self.run_wave()) {
                Ok(true) => {}
                Ok(false) => return None,
                Err(error) => {
                    self.tasks = Box::new(std::iter::empty());
                    return Some(Err(error));
                }
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
