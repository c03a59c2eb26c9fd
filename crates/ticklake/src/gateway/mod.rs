//! A database as a gateway to its back ends, and as a back end of others.

mod backend;
mod listing;
mod own;

use std::sync::{Arc, Mutex, PoisonError};

pub use backend::GatewayCall;
pub(crate) use own::Own;
use ticklake_api::{BackendKind, BackendSettings};
use ticklake_core::plan::Query;
use ticklake_core::{Catalog, ErrorKind, Result};
use ticklake_gateway::{Backend, Pins, Server, Survey, Trail};
use ticklake_sql::SqlDatabase;
use ticklake_store::Store;

use crate::Database;
use crate::bars::WithBars;

/// What a database keeps between requests, in either part.
pub(crate) struct Gateway {
    /// By this it knows a request that has come back to it.
    identity: u64,
    /// The back ends, as the settings last had them.
    backends: Mutex<Vec<(BackendSettings, Arc<dyn Backend>)>>,
    /// The snapshots that other gateways are reading.
    pins: Pins<WithBars>,
}

impl Default for Gateway {
    fn default() -> Self {
        Self { identity: Trail::new_identity(), backends: Mutex::default(), pins: Pins::default() }
    }
}

fn connect(settings: &BackendSettings, store: Arc<Store>) -> Result<Arc<dyn Backend>> {
    match &settings.kind {
        BackendKind::Server { url, token_env } => Ok(Arc::new(Server::new(url, token_env.clone(), settings.timeout)?)),
        BackendKind::Sql(sql) => {
            let own = move |name: &str| store.snapshot().ok()?.table(name).ok().cloned();
            Ok(Arc::new(SqlDatabase::new(sql, settings.timeout, own)?))
        }
    }
}

impl Database {
    /// Plans a query on the tables that are known, and passes both to `next`. If either needs a back end that has yet to
    /// answer, it is waited for and both are tried again.
    pub(crate) fn as_gateway<T>(
        &self,
        own: &WithBars,
        plan: impl Fn(&WithBars) -> Result<Query>,
        next: impl Fn(WithBars, &Query) -> Result<T>,
    ) -> Result<T> {
        let (mut survey, mut timed) = (self.survey(own, &Trail::default())?, None);
        loop {
            let catalog = own.routed(survey.routes());
            let attempt = plan(&catalog)
                .and_then(|query| next(catalog.within(timed.get_or_insert_with(|| self.context_for(&query))), &query));
            match attempt {
                Err(late) if late.kind() == ErrorKind::TimedOut && !survey.is_complete() => {
                    let waited = survey.wait(timed.as_ref().unwrap_or(&self.context));
                    waited.map_err(|stopped| if stopped.kind() == ErrorKind::TimedOut { late } else { stopped })?;
                }
                done => return done,
            }
        }
    }

    /// Some tables and those of their back ends, if any, all of which must answer.
    pub(crate) fn with_backends(&self, own: WithBars, trail: &Trail) -> Result<WithBars> {
        if own.settings.backends().is_empty() {
            return Ok(own);
        }
        let mut survey = self.survey(&own, trail)?;
        while !survey.is_complete() {
            survey.wait(&self.context)?;
        }
        let routes = survey.routes();
        routes.check_all().map(|()| own.routed(routes))
    }

    fn survey(&self, own: &WithBars, trail: &Trail) -> Result<Survey> {
        let mut known = self.gateway.backends.lock().unwrap_or_else(PoisonError::into_inner);
        let backend = |settings: &BackendSettings| match known.iter().find(|(known, _)| known == settings) {
            Some(backend) => Ok(backend.clone()),
            None => Ok((
                settings.clone(),
                connect(settings, self.store.clone()).map_err(|error| error.about(&settings.place))?,
            )),
        };
        let backends = own.settings.backends().iter().map(backend).collect::<Result<Vec<_>>>()?;
        known.clone_from(&backends);
        drop(known);
        Survey::start(Arc::new(Own(own.clone())), &backends, &trail.through(self.gateway.identity)?, &self.context)
    }
}
