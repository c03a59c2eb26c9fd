//! `.u.upd`: ticks from a feed handler.
//!
//! Async updates that have arrived together are one call, with one sync for each table. Nobody waits to hear how they
//! went, so under load they wait their turn where a sync call would be refused.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use ticklake::ipc::{self, Body, Mode, Rows};
use ticklake::{Database, Error, Result};

use crate::access::Caller;
use crate::api::Api;
use crate::call::Call;
use crate::failure::{Failure, Fault};
use crate::service::Service;

pub(super) const RETRY_AFTER: Duration = Duration::from_millis(10);

/// How many times the size of its messages their objects and columns can be, and the most that they can.
const DECODED_GROWTH: (usize, usize) = (16, 256 << 20);

/// Async messages that have failed since their client was last told.
#[derive(Default)]
pub(super) struct Unreported {
    count: usize,
    pub(super) first: Option<Failure>,
}

impl Unreported {
    pub(super) fn of(count: usize, failure: impl Into<Failure>) -> Self {
        Self { count, first: Some(failure.into()) }
    }

    pub(super) fn add(&mut self, later: Self) {
        self.count += later.count;
        self.first = self.first.take().or(later.first);
    }

    /// What to tell the client, if anything.
    pub(super) fn take(&mut self) -> Option<Failure> {
        std::mem::take(self).summary("earlier async messages")
    }

    fn summary(&self, of: &str) -> Option<Failure> {
        let Failure { fault, message } = self.first.as_ref()?;
        Some(Failure::new(*fault, format!("{} of the {of} failed; the first: {message}", self.count)))
    }
}

pub(super) fn is_update(body: &Body) -> bool {
    matches!(body.callee(), Some(".u.upd" | "upd"))
}

/// Appends updates, and says which failed. They are in the log and the metrics by then.
pub(super) async fn append(service: &Arc<Service>, caller: &Caller, updates: Vec<Body>, mode: Mode) -> Unreported {
    let (count, bytes) = (updates.len(), updates.iter().map(Body::size).sum::<usize>());
    let (mut call, memory) = (Call::new(service, caller.clone(), Api::writing("upd")), service.memory.claim());
    let outcome = async {
        call.describe(&json!({"updates": count, "bytes": bytes}))?;
        let needs = (bytes * DECODED_GROWTH.0).min(DECODED_GROWTH.1).min(service.database.limits().memory / 4);
        let began = Instant::now();
        while let Err(failure) = call.admit().and_then(|()| Ok(memory.raise_to(needs)?)) {
            let is_passing = matches!(failure.fault, Fault::TooManyCalls | Fault::Unavailable);
            if mode == Mode::Sync || !is_passing || began.elapsed() > service.options.timeout {
                return Err(failure);
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
        call.work(move |database| Ok(append_each(database, &updates))).await
    };
    let failures = outcome.await.unwrap_or_else(|failure| Unreported::of(count, failure));
    service.metrics.count_updates(count - failures.count, failures.count);
    let summary = if count == 1 { failures.first.clone() } else { failures.summary(&format!("{count} updates")) };
    call.finish(summary.as_ref());
    failures
}

fn append_each(database: &Database, updates: &[Body]) -> Unreported {
    let (mut tables, mut failures) = (BTreeMap::<&str, Vec<Rows<'_>>>::new(), Unreported::default());
    for update in updates {
        match read(update) {
            Ok((table, rows)) => tables.entry(table).or_default().push(rows),
            Err(error) => failures.add(Unreported::of(1, error)),
        }
    }
    for (table, updates) in tables {
        for (count, error) in database.append_updates(table, &updates) {
            failures.add(Unreported::of(count, error.about(format_args!("{table:.100}"))));
        }
    }
    failures
}

fn read(update: &Body) -> Result<(&str, Rows<'_>)> {
    let mut call = ipc::Call::read(update.object()?)?;
    let is_whole = call.arguments().len() == 2;
    let table = call.argument().text().filter(|_| is_whole);
    let table = table.ok_or_else(|| Error::invalid(format!("{} takes a table's name and its data", call.name)))?;
    Ok((table, Rows::read(call.argument()).map_err(|error| error.about(format_args!("{table:.100}")))?))
}
