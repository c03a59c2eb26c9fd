//! Runs a database's work as tasks on workers that can open the same folder or URL. Scheduling and retries are theirs.

mod export;
mod worker;

use std::collections::VecDeque;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ticklake_api::BarPieces;
use ticklake_core::{Context, Result};
use ticklake_gateway::{Cluster, Fragment, wire};
use ticklake_store::{Mark, Snapshot};
pub use worker::Worker;

use crate::Database;

/// Processes that each have a [`Worker`] for the database.
pub trait Workers: Send + Sync {
    /// How many tasks they run at once.
    fn count(&self) -> usize;

    /// Has some worker [do](Worker::work) a task, without waiting for it. The task may be done again from its start, and
    /// is not wanted once its answer is dropped.
    ///
    /// Reading gives the answer's pieces, or a line feed in place of one that does not come soon. A failure may carry an
    /// [`Error`](crate::Error).
    fn start(&self, task: Vec<u8>) -> Result<Box<dyn Read + Send>>;
}

/// Work, and the snapshot to do it on.
#[derive(Serialize, Deserialize)]
struct Task {
    snapshot: Mark,
    work: Work,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Work {
    /// Answers with a fragment's rows.
    Rows(Fragment),
    /// Writes a fragment's rows as a Parquet file.
    File(Fragment, PathBuf),
    /// Stores the `wanted` pieces of one date's bars. Answers with how many there are, unless the date has changed.
    Bars { pieces: BarPieces, wanted: Vec<String>, date: i64 },
}

impl Database {
    /// The same database, whose queries, exports and generation of bars run on workers.
    #[must_use]
    pub fn on(&self, workers: Arc<dyn Workers>) -> Self {
        Self { workers: Some(workers), ..self.clone() }
    }
}

/// Starts a task.
pub(crate) fn send(workers: &dyn Workers, snapshot: &Snapshot, work: Work) -> Result<Box<dyn Read + Send>> {
    workers.start(wire::write_call(&Task { snapshot: snapshot.mark()?, work })?)
}

/// The message that answers each of some tasks, in their order. Enough are started to keep the workers busy.
pub(crate) fn messages<T: DeserializeOwned>(
    workers: &dyn Workers,
    snapshot: &Snapshot,
    mut tasks: impl Iterator<Item = Work>,
    context: &Context,
) -> impl Iterator<Item = Result<T>> {
    let (mut started, ahead) = (VecDeque::new(), Cluster::ahead_of(workers.count()));
    std::iter::from_fn(move || {
        started.extend(tasks.by_ref().take(ahead - started.len()).map(|work| send(workers, snapshot, work)));
        Some(started.pop_front()?.and_then(|answer| wire::Reader::new(answer, context).only_message()))
    })
}
