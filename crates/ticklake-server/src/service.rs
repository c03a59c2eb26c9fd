//! What all connections share.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use ticklake::{Budget, Database};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::Options;
use crate::access::{Gate, Peer, Rights};
use crate::failure::{Codes, Failure};
use crate::metrics::Metrics;
use crate::query_log::QueryLog;

/// A running server's state.
pub(crate) struct Service {
    /// For the server's own work. A client's goes through a [`Call`](crate::call::Call).
    pub(crate) database: Database,
    pub(crate) options: Options,
    gate: Gate,
    /// A place for each call in progress.
    pub(crate) places: Arc<Semaphore>,
    /// The memory of all calls together: their requests, their work, and what their clients have yet to read.
    pub(crate) memory: Budget,
    /// Every call.
    pub(crate) log: QueryLog,
    /// The calls of `getdata`, which TorQ keeps as `.dataaccess.stats`.
    pub(crate) getdata_log: QueryLog,
    pub(crate) metrics: Metrics,
    /// How many connections there have been.
    pub(crate) handles: AtomicI64,
    /// Cancelled when the server is told to stop. A task then finishes what it has begun, and begins nothing.
    pub(crate) stopping: CancellationToken,
    /// The tasks that stopping waits for.
    pub(crate) tasks: TaskTracker,
}

impl Service {
    pub(crate) fn new(database: Database, options: Options) -> Self {
        Self {
            gate: Gate::new(),
            places: Arc::new(Semaphore::new(options.max_calls)),
            memory: Budget::new(database.limits().memory),
            log: QueryLog::default(),
            getdata_log: QueryLog::default(),
            metrics: Metrics::new(),
            handles: AtomicI64::new(0),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            database,
            options,
        }
    }

    /// The rights of a peer that shows `secret`, which is empty if it shows none.
    pub(crate) async fn rights(&self, peer: Peer, secret: &[u8]) -> Result<Rights, Failure> {
        self.gate.rights(&self.options.tokens, peer, secret).await
    }

    /// Counts and logs a request that never became a call.
    pub(crate) fn turn_away(&self, peer: Peer, Failure { fault, message }: &Failure) {
        let outcome = Codes::of(Some(*fault)).name;
        self.metrics.count_turned_away(peer.protocol, outcome);
        tracing::warn!(outcome, error = message, protocol = peer.protocol, peer = %peer.address, "turned away");
    }

    pub(crate) fn calls_in_progress(&self) -> usize {
        self.options.max_calls - self.places.available_permits()
    }
}
