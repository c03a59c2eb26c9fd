//! One request's queries, which may run at once, each on a connection of its own.
//!
//! They see the same rows. In PostgreSQL they share the snapshot of a transaction that stays open meanwhile. A DuckDB file
//! cannot be written while it is open for reading. BigQuery has nothing of the kind for views, so there they may not.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use ticklake_core::{Context, Error, Result};

use crate::dialect::Dialect;
use crate::pool::{Connection, Pool};
use crate::statement::Statement;
use crate::watch::{Watched, Watcher, Worker};

const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// A cursor is otherwise planned as if only a tenth of it would be read.
const SETTINGS: &str = "SET LOCAL client_encoding = 'UTF8'; SET LOCAL cursor_tuple_fraction = 1";
const END: &str = "ROLLBACK";

/// How many rows are fetched at a time, at first and at most. A request with a limit often needs only the first.
const FETCHES: [usize; 2] = [1 << 12, 1 << 16];

pub(crate) struct Session {
    pool: Arc<Pool>,
    watcher: Watcher,
    /// The name of PostgreSQL's snapshot, once a query has needed one, and the connection that keeps it.
    snapshot: OnceLock<Result<String>>,
    keeper: Mutex<Option<Connection>>,
}

impl Session {
    pub(crate) fn new(pool: Arc<Pool>, watcher: Watcher) -> Arc<Self> {
        Arc::new(Self { pool, watcher, snapshot: OnceLock::new(), keeper: Mutex::default() })
    }

    /// Starts work on a connection: one that sees the request's rows if it `reads_rows`, and else any.
    pub(crate) fn start<T: Send + 'static>(
        self: &Arc<Self>,
        reads_rows: bool,
        patience: Duration,
        context: &Context,
        work: impl FnOnce(&mut Connection, &Worker<T>) -> Result<()> + Send + 'static,
    ) -> Result<Watched<T>> {
        let session = self.clone();
        self.watcher.start(patience, context, move |worker| {
            let opening = match session.pool.dialect {
                Dialect::PostgreSql if reads_rows => {
                    let snapshot = session.snapshot.get_or_init(|| session.take_snapshot()).clone()?;
                    Some(format!("{BEGIN}; SET TRANSACTION SNAPSHOT '{snapshot}'; {SETTINGS}"))
                }
                Dialect::PostgreSql => Some(format!("{BEGIN}; {SETTINGS}")),
                _ => None,
            };
            let mut connection = session.pool.take(opening.as_deref())?;
            worker.interruptible(connection.cancel_handle(), || work(&mut connection, worker))?;
            session.pool.put_back(connection, opening.and(Some(END)));
            Ok(())
        })
    }

    /// Starts a query of any size, whose rows are passed through `convert` as they come.
    pub(crate) fn fetch<T: Send + 'static>(
        self: &Arc<Self>,
        statement: Statement,
        patience: Duration,
        context: &Context,
        convert: impl Fn(&[RecordBatch]) -> Result<T> + Send + 'static,
    ) -> Result<Watched<T>> {
        let has_cursors = self.pool.dialect == Dialect::PostgreSql;
        self.start(true, patience, context, move |connection, worker| {
            // DuckDB's batches are small, so they are gathered.
            let ([mut wanted, most], mut held) = (FETCHES, Vec::new());
            let take = |batch: RecordBatch, held: &mut Vec<RecordBatch>, wanted: &mut usize| {
                held.push(batch);
                if held.iter().map(RecordBatch::num_rows).sum::<usize>() >= *wanted {
                    *wanted = most.min(*wanted * 4);
                    worker.give(convert(&std::mem::take(held))?)?;
                }
                Ok(())
            };
            if has_cursors {
                // With bound values, the driver would otherwise hold the whole answer in memory.
                connection.execute(&statement.after("DECLARE ticks NO SCROLL CURSOR FOR "))?;
                loop {
                    let (fetch, mut left) = (Statement::plain(format!("FETCH {wanted} FROM ticks")), wanted);
                    connection.query(&fetch, |batch| {
                        left = left.saturating_sub(batch.num_rows());
                        take(batch, &mut held, &mut wanted)
                    })?;
                    if left > 0 {
                        break;
                    }
                }
            } else {
                connection.query(&statement, |batch| take(batch, &mut held, &mut wanted))?;
            }
            worker.give(convert(&held)?)
        })
    }

    fn take_snapshot(&self) -> Result<String> {
        let (mut keeper, mut name) = (self.pool.take(Some(BEGIN))?, None);
        keeper.query(&Statement::plain("SELECT pg_export_snapshot()"), |batch| {
            name = batch
                .column(0)
                .as_string_opt::<i32>()
                .and_then(|names| names.iter().next()?)
                .map(str::to_owned)
                .or(name.take());
            Ok(())
        })?;
        *self.keeper.lock().unwrap_or_else(PoisonError::into_inner) = Some(keeper);
        // SET takes no bound value.
        name.map(|name| name.replace('\'', "''")).ok_or_else(|| Error::internal("PostgreSQL gave no snapshot"))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(keeper) = self.keeper.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            let pool = self.pool.clone();
            // The request does not wait for the server to hear of this.
            drop(std::thread::Builder::new().spawn(move || pool.put_back(keeper, Some(END))));
        }
    }
}
