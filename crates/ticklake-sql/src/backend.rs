//! A SQL database, as the gateway sees it.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use arrow_array::RecordBatch;
use ticklake_api::SqlSettings;
use ticklake_core::{Batch, Batches, Context, Error, Result, Table};
use ticklake_gateway::{Backend, DateHeld, Selection, Site, TickSource, Trail, site_of};

use crate::dialect::Dialect;
use crate::pool::{Connection, Pool};
use crate::session::Session;
use crate::table::Mapping;
use crate::watch::Watcher;
use crate::{select, times};

/// How long a database may be silent, unless the settings say: while it is opened, and over a query, which may sort.
const PATIENCE_TO_OPEN: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(300);

/// Gives the gateway's own table of a name, if it has one.
type OwnTables = dyn Fn(&str) -> Option<Table> + Send + Sync;

/// A SQL database whose tables take part in a gateway. It is only ever read.
pub struct SqlDatabase {
    settings: Arc<SqlSettings>,
    timeout: Option<Duration>,
    own: Arc<OwnTables>,
    pool: Mutex<Arc<Pool>>,
    watcher: Watcher,
    /// The tables whose integer times have been seen to be nanoseconds.
    in_nanoseconds: Arc<Mutex<HashSet<String>>>,
}

impl SqlDatabase {
    /// Connects to nothing yet. `own` gives the gateway's own table of a name, which one here is made to fit.
    ///
    /// # Errors
    /// If the driver is of no known dialect, or a name cannot be written in SQL.
    pub fn new(
        settings: &SqlSettings,
        timeout: Option<Duration>,
        own: impl Fn(&str) -> Option<Table> + Send + Sync + 'static,
    ) -> Result<Self> {
        if settings.tables.values().any(|table| table.name.contains('\0')) {
            return Err(Error::invalid("tables: a name cannot hold the character NUL"));
        }
        let settings = Arc::new(settings.clone());
        let pool = Mutex::new(Arc::new(Pool::new(Dialect::of(&settings.driver)?, settings.clone())));
        Ok(Self {
            settings,
            timeout,
            own: Arc::new(own),
            pool,
            watcher: Watcher::default(),
            in_nanoseconds: Arc::default(),
        })
    }

    fn pool(&self) -> Arc<Pool> {
        let mut pool = self.pool.lock().unwrap_or_else(PoisonError::into_inner);
        let fresh = || Arc::new(Pool::new(pool.dialect, self.settings.clone()));
        match pool.dialect {
            // A file that was kept open would lock out its writers, and hide its replacement.
            Dialect::DuckDb => fresh(),
            _ if pool.is_ours() => pool.clone(),
            _ => {
                *pool = fresh();
                pool.clone()
            }
        }
    }
}

impl Backend for SqlDatabase {
    fn open(&self, _: &Trail, context: &Context) -> Result<Arc<dyn Site>> {
        let (pool, settings, own, seen) =
            (self.pool(), self.settings.clone(), self.own.clone(), self.in_nanoseconds.clone());
        let (dialect, session) = (pool.dialect, Session::new(pool, self.watcher.clone()));
        let patience = self.timeout.unwrap_or(PATIENCE_TO_OPEN);
        let tables = session.start(false, patience, context, move |connection, worker| {
            let seen = || seen.lock().unwrap_or_else(PoisonError::into_inner);
            settings.tables.iter().try_for_each(|(name, table)| {
                let mut describe = || {
                    let schema = connection.query(&select::columns(dialect, &table.name), |_| Ok(()))?;
                    let table = Mapping::new(dialect, name, table, schema.fields(), own(name).as_ref())?;
                    if !seen().contains(name) && times::are_nanoseconds(&table, connection)? {
                        seen().insert(name.clone());
                    }
                    Ok(table)
                };
                worker.give(describe().map_err(|error: Error| error.about(format_args!("tables.{name}")))?)
            })
        })?;
        let tables = tables.collect::<Result<_>>()?;
        Ok(site_of(Source { tables, session, patience: self.timeout.unwrap_or(PATIENCE) }))
    }
}

/// The tables, for one request.
struct Source {
    tables: Vec<Mapping>,
    session: Arc<Session>,
    patience: Duration,
}

impl Source {
    fn table(&self, name: &str) -> Result<&Mapping> {
        let found = self.tables.iter().find(|mapping| mapping.table.name == name);
        found.ok_or_else(|| Error::invalid(format!("there is no table \"{name}\"")))
    }

    fn ask<T: Send + 'static>(
        &self,
        table: &str,
        context: &Context,
        question: impl FnOnce(&Mapping, &mut Connection) -> Result<Vec<T>> + Send + 'static,
    ) -> Result<Vec<T>> {
        let table = self.table(table)?.clone();
        let answers = self.session.start(true, self.patience, context, move |connection, worker| {
            worker.give(question(&table, connection)?)
        })?;
        Ok(answers.collect::<Result<Vec<_>>>()?.pop().unwrap_or_default())
    }
}

impl TickSource for Source {
    fn tables(&self) -> Vec<&Table> {
        self.tables.iter().map(|mapping| &mapping.table).collect()
    }

    fn dates(&self, table: &str, during: Range<i64>, context: &Context) -> Result<Vec<DateHeld>> {
        self.ask(table, context, move |table, connection| times::count_dates(table, &during, connection))
    }

    fn bare_dates(&self, table: &str, during: Range<i64>, context: &Context) -> Result<Vec<i64>> {
        self.ask(table, context, move |table, connection| times::find_dates(table, during, connection))
    }

    fn select(&self, selection: &Selection, context: &Context) -> Result<Batches> {
        let (table, schema) = (self.table(&selection.table.name)?, selection.columns.clone());
        let columns = schema.names().map(|name| table.column(name).cloned()).collect::<Result<Vec<_>>>()?;
        let convert = move |batches: &[RecordBatch]| {
            let convert = |batch: &RecordBatch| {
                let columns = columns.iter().zip(batch.columns()).map(|(column, array)| column.read(array));
                Ok(Batch::new(schema.clone(), columns.collect::<Result<_>>()?, batch.num_rows()))
            };
            Ok(Batch::concat(&schema, &batches.iter().map(convert).collect::<Result<Vec<_>>>()?))
        };
        Ok(Box::new(self.session.fetch(select::ticks(table, selection)?, self.patience, context, convert)?))
    }

    fn describe(&self, selection: &Selection) -> Result<String> {
        Ok(select::ticks(self.table(&selection.table.name)?, selection)?.to_string())
    }
}
