//! Does a cluster's tasks.

use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use ticklake_api::Bars;
use ticklake_core::{Catalog, Error, ErrorKind, Result};
use ticklake_gateway::wire;
use ticklake_store::{Mark, Snapshot};

use super::{Task, Work};
use crate::bars::{Generation, WithBars};
use crate::{Answer, Database, Format, Pieces};

/// A database, as a worker of a cluster has it. Tasks name files, so they must come from a process that is trusted.
pub struct Worker {
    database: Database,
    /// The snapshot of the last task, which is likely that of the next.
    latest: Mutex<Option<(Mark, Arc<Snapshot>)>>,
}

impl Worker {
    /// A worker for the database that the tasks are about.
    pub fn new(database: Database) -> Self {
        Self { database, latest: Mutex::default() }
    }

    /// The pieces of a task's answer, which holds any failure. Doing a task again gives the same pieces.
    ///
    /// `should_stop` is asked as by [`Database::with_watcher`].
    pub fn work(&self, task: &[u8], should_stop: fn() -> bool) -> impl Iterator<Item = Bytes> + Send + use<> {
        let mut pieces = Some(
            self.start(task, &self.database.with_watcher(should_stop))
                .unwrap_or_else(|error| Box::new(std::iter::once(Err(error)))),
        );
        std::iter::from_fn(move || {
            Some(pieces.as_mut()?.next()?.unwrap_or_else(|error| {
                pieces = None;
                wire::write_failure(&error)
            }))
        })
    }

    fn start(&self, task: &[u8], database: &Database) -> Result<Pieces> {
        let Task { snapshot, work } = wire::read_call(task)?;
        let (snapshot, context) = (self.snapshot(snapshot)?, &database.context);
        let catalog = WithBars::new(snapshot.clone(), Arc::default(), context.clone());
        match work {
            Work::Rows(fragment) => catalog.run(fragment).map(wire::write_rows),
            Work::File(fragment, path) => {
                let query = fragment.query.clone();
                Answer::new(catalog.run(fragment)?, &query, context.clone()).save(Format::Parquet, &path)?;
                Ok(wire::write_message(&()))
            }
            Work::Bars { pieces, wanted, date } => {
                let (table, snapshot) = (&*pieces.source, &snapshot);
                let bars = &Bars::of_pieces(snapshot.table(table)?, &pieces)?;
                let wanted = &|piece: &str| wanted.iter().any(|name| name == piece);
                Ok(wire::write_message(&Generation { database, snapshot, table, bars, wanted, context }.date(date)?))
            }
        }
    }

    fn snapshot(&self, mark: Mark) -> Result<Arc<Snapshot>> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let snapshot = match latest.as_ref() {
            Some((known, snapshot)) if *known == mark => snapshot.clone(),
            _ if !self.database.store.exists()? => {
                let path = self.database.path().display();
                let why = format!("a worker cannot find the database at {path}; every node must see it there");
                return Err(Error::new(ErrorKind::Io, why));
            }
            earlier => self.database.store.snapshot_at(&mark, earlier.map(|(_, snapshot)| &**snapshot))?,
        };
        Ok(latest.insert((mark, snapshot)).1.clone())
    }
}
