//! Connections, which are kept between requests.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use adbc_core::{CancelHandle, Connection as _, Database, Statement as _};
use adbc_driver_manager::{ManagedConnection, ManagedDatabase, ManagedStatement};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use ticklake_api::SqlSettings;
use ticklake_core::{Error, ErrorKind, Result};

use crate::dialect::Dialect;
use crate::driver::{Uri, one_line};
use crate::statement::Statement;

const MOST_IDLE: usize = 8;

/// The connections of one process to one database.
pub(crate) struct Pool {
    pub(crate) dialect: Dialect,
    settings: Arc<SqlSettings>,
    process: u32,
    /// Never locked while the server is waited for.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    database: Option<ManagedDatabase>,
    idle: Vec<Connection>,
}

impl Pool {
    pub(crate) fn new(dialect: Dialect, settings: Arc<SqlSettings>) -> Self {
        Self { dialect, settings, process: std::process::id(), state: Mutex::default() }
    }

    /// Whether the connections are this process's, and not those of the parent that it was forked from.
    pub(crate) fn is_ours(&self) -> bool {
        self.process == std::process::id()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A connection on which `opening`, if any, has been run. That also finds the kept ones that the server has closed.
    pub(crate) fn take(&self, opening: Option<&str>) -> Result<Connection> {
        let begin = |mut connection: Connection| {
            opening.map_or(Ok(()), |opening| connection.execute(&Statement::plain(opening))).map(|()| connection)
        };
        let mut kept = std::iter::from_fn(|| self.state().idle.pop());
        kept.find_map(|connection| begin(connection).ok()).map_or_else(|| begin(self.connect()?), Ok)
    }

    /// Keeps a connection, once `closing`, if any, has been run on it.
    pub(crate) fn put_back(&self, mut connection: Connection, closing: Option<&str>) {
        let is_sound = closing.is_none_or(|closing| connection.execute(&Statement::plain(closing)).is_ok());
        let mut state = self.state();
        if is_sound && state.idle.len() < MOST_IDLE {
            state.idle.push(connection);
        }
    }

    fn connect(&self) -> Result<Connection> {
        let uri = Uri::from_env(&self.settings.uri_env)?;
        let known = self.state().database.clone();
        let database = known.map_or_else(|| uri.open(self.dialect, &self.settings.driver), Ok)?;
        let connection = database.new_connection().map_err(|cause| uri.unreachable(&cause.message));
        // After a failure the URI is read afresh.
        self.state().database = connection.is_ok().then_some(database);
        Ok(Connection { driver: connection?, dialect: self.dialect })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if !self.is_ours() {
            // Closing them would close the parent's.
            std::mem::forget(std::mem::take(self.state.get_mut().unwrap_or_else(PoisonError::into_inner)));
        }
    }
}

pub(crate) struct Connection {
    driver: ManagedConnection,
    dialect: Dialect,
}

fn failed(message: &str) -> Error {
    Error::new(ErrorKind::Unavailable, one_line(message))
}

impl Connection {
    fn prepare(&mut self, statement: &Statement) -> Result<ManagedStatement> {
        let row = statement.row()?;
        let prepare = || {
            let mut prepared = self.driver.new_statement()?;
            if self.dialect == Dialect::PostgreSql {
                // COPY takes neither bound values nor a cursor.
                adbc_core::Optionable::set_option(&mut prepared, "adbc.postgresql.use_copy".into(), "false".into())?;
            }
            prepared.set_sql_query(&statement.text)?;
            row.map(|row| prepared.bind(row)).transpose().map(|_| prepared)
        };
        prepare().map_err(|cause: adbc_core::error::Error| failed(&cause.message))
    }

    /// Runs a statement that gives no rows.
    pub(crate) fn execute(&mut self, statement: &Statement) -> Result<()> {
        self.prepare(statement)?.execute_update().map(drop).map_err(|cause| failed(&cause.message))
    }

    /// Runs a query, hands over its rows as they come, and returns their columns.
    pub(crate) fn query(
        &mut self,
        statement: &Statement,
        mut take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<SchemaRef> {
        let mut prepared = self.prepare(statement)?;
        let mut reader = prepared.execute().map_err(|cause| failed(&cause.message))?;
        reader.try_for_each(|batch| take(batch.map_err(|cause| failed(&cause.to_string()))?))?;
        Ok(reader.schema())
    }

    pub(crate) fn cancel_handle(&self) -> Box<dyn CancelHandle> {
        self.driver.get_cancel_handle()
    }
}
