//! One request's life, whatever protocol brought it.
//!
//! ```text
//! Call::new --> describe --> work, as often as needed --> finish
//! ```
//!
//! [`Call::query`] does the middle two for an API. A call that is dropped unfinished, as when its client leaves, stops its
//! work and is logged as cancelled.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value as Json};
use ticklake::{Answer, Cancel, Database, Error, Result, is_given, time};
use tokio::sync::OwnedSemaphorePermit;

use crate::access::{Caller, Rights};
use crate::api::Api;
use crate::failure::{Codes, Failure, Fault};
use crate::header::Header;
use crate::query_log::{Entry, excerpt};
use crate::service::Service;

/// A request in progress.
pub(crate) struct Call {
    service: Arc<Service>,
    caller: Caller,
    api: Api,
    header: Header,
    /// As much of the request as the query log keeps.
    request: String,
    began: Instant,
    timeout: Duration,
    worked: Duration,
    cancel: Cancel,
    /// Work shares it, so that the place is not free until work that was abandoned has stopped.
    admission: Option<Arc<Admission>>,
    failure: Option<Failure>,
}

/// A call's place, and the database as that call may use it.
struct Admission {
    database: Database,
    _place: OwnedSemaphorePermit,
}

impl Call {
    pub(crate) fn new(service: &Arc<Service>, caller: Caller, api: Api) -> Self {
        Self {
            service: service.clone(),
            caller,
            api,
            header: Header::new(api.vendor_name),
            request: String::new(),
            began: Instant::now(),
            timeout: service.options.timeout,
            worked: Duration::ZERO,
            cancel: Cancel::default(),
            admission: None,
            failure: Some(Failure::new(Fault::Cancelled, "cancelled: the connection closed")),
        }
    }

    pub(crate) fn service(&self) -> &Arc<Service> {
        &self.service
    }

    /// The header as it stands, for a reply that must start before the call is finished.
    pub(crate) fn header(&self) -> &Header {
        &self.header
    }

    /// Notes the request for the query log, and follows its `opts`.
    pub(crate) fn describe(&mut self, request: &Json) -> Result<(), Failure> {
        self.request = excerpt(&request.to_string());
        // TorQ's own parameter, which the engine checks and keeps.
        if request.get("timeout").is_some_and(is_given) && self.api == Api::GET_DATA {
            self.timeout = Duration::MAX;
        }
        request.get("opts").and_then(Json::as_object).map_or(Ok(()), |options| self.follow(options))
    }

    /// Follows KX's options: `timeout`, `logCorr`, and those to echo.
    pub(crate) fn follow(&mut self, options: &Map<String, Json>) -> Result<(), Failure> {
        let echoed = options.iter().filter(|(name, _)| name.starts_with("app"));
        self.header.echoed.extend(echoed.map(|(name, value)| (name.clone(), value.clone())));
        if let Some(name) = options.get("logCorr").filter(|name| is_given(name)) {
            self.header.log_corr = name.as_str().map_or_else(|| name.to_string(), str::to_owned);
        }
        self.timeout = ticklake::read_timeout(options).map_err(|error| error.about("opts"))?.unwrap_or(self.timeout);
        Ok(())
    }

    /// Checks the caller's rights and takes a place, unless that is done. A protocol may do so before it reads a large request.
    pub(crate) fn admit(&mut self) -> Result<(), Failure> {
        self.admission().map(drop)
    }

    fn admission(&mut self) -> Result<Arc<Admission>, Failure> {
        if let Some(admission) = &self.admission {
            return Ok(admission.clone());
        }
        let service = &self.service;
        if self.caller.rights < self.api.needs {
            return Err(Failure::new(Fault::Forbidden, format!("{} writes, but this token only reads", self.api.name)));
        }
        let place = service.places.clone().try_acquire_owned().map_err(|_| {
            let most = service.options.max_calls;
            Failure::new(Fault::TooManyCalls, format!("the server has its most calls in progress, {most}; try again"))
        })?;
        let database = service.database.with_cancel(self.cancel.clone()).with_claim(service.memory.claim());
        Ok(self.admission.insert(Arc::new(Admission { database, _place: place })).clone())
    }

    /// Does `work` on a thread that may block, within the time that the call has left. Time between works is not counted.
    pub(crate) async fn work<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Database) -> Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let (admission, began) = (self.admission()?, Instant::now());
        let mut task = self.service.tasks.spawn_blocking(move || work(&admission.database));
        let in_time = tokio::time::timeout(self.timeout.saturating_sub(self.worked), &mut task).await;
        self.worked += began.elapsed();
        if let Ok(done) = in_time {
            return Ok(done.map_err(Error::internal)??);
        }
        self.cancel.cancel();
        // A write may commit before it sees that it is cancelled, and its caller must be told so.
        if self.api.needs == Rights::Write
            && let Ok(Ok(done)) = task.await
        {
            return Ok(done);
        }
        Err(Failure::new(Fault::TimedOut, format!("timeout: stopped after {} ms", self.timeout.as_millis())))
    }

    /// Starts to answer a request to the call's API. `read` takes the answer on the same thread, which spares a small query a
    /// second wait for one.
    pub(crate) async fn query<T: Send + 'static>(
        &mut self,
        request: Json,
        read: impl FnOnce(Answer) -> Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        self.describe(&request)?;
        let (service, api) = (self.service.clone(), self.api);
        self.work(move |database| read(api.answer(&service, database, &request)?)).await
    }

    /// Ends the call, well or with a failure, and gives the header of its reply.
    pub(crate) fn finish(mut self, failure: Option<&Failure>) -> Header {
        self.failure = failure.cloned();
        failure.into_iter().fold(self.header.clone(), Header::failed)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.cancel.cancel();
        let Self { service, caller: Caller { user, peer, .. }, api, header, .. } = self;
        let (took, outcome) = (self.began.elapsed(), Codes::of(self.failure.as_ref().map(|failure| failure.fault)));
        let error = self.failure.as_ref().map(|failure| excerpt(&failure.message));
        service.metrics.count_call(peer.protocol, api.name, outcome.name, took);

        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(
                    api = api.name, outcome = outcome.name, ms = took.as_micros() as f64 / 1e3, error,
                    protocol = peer.protocol, peer = %peer.address, corr = excerpt(&header.log_corr), "call"
                )
            };
        }
        match self.failure.as_ref().map(|failure| failure.fault) {
            None => log!(info),
            Some(Fault::Internal) => log!(error),
            Some(_) => log!(warn),
        }

        let entry = Arc::new(Entry {
            api: api.name,
            corr: header.corr,
            user: excerpt(user),
            peer: *peer,
            start: header.received,
            end: time::now(),
            request: std::mem::take(&mut self.request),
            outcome: outcome.name,
            error,
        });
        if *api == Api::GET_DATA {
            service.getdata_log.add(entry.clone());
        }
        service.log.add(entry);
    }
}
