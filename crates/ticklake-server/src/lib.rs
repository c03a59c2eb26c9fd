//! The server: a [`Database`] over REST and kdb+ IPC, with a console.
//!
//! ```text
//! Listener --> http --+
//!                     +--> Call --> Database
//! Listener --> q -----+
//! ```
//!
//! A protocol only reads requests and writes replies. All that they have in common is a `Call`: the caller's rights,
//! admission, the timeout, the share of memory, KX's header, the logs and the metrics. The database is reached through
//! nothing else, and only on threads that serve no socket.

mod access;
mod api;
mod call;
mod console;
mod failure;
mod header;
mod http;
mod listener;
mod meta;
mod metrics;
mod options;
mod q;
mod query_log;
mod service;
mod signals;
mod upkeep;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub use access::Tokens;
use listener::Listener;
pub use options::{Options, Tls};
use service::Service;
use signals::Signals;
use ticklake::{Database, Error, Result};
use tokio::runtime::{Builder, Runtime};

/// Plans are walked by recursion, and may nest as deep here as on a command's main thread.
const STACK_BYTES: usize = 8 << 20;
/// How long cancelled work gets to notice, before the process ends without it.
const LAST_WAIT: Duration = Duration::from_secs(2);

/// A server that has its addresses, and answers once it is run.
pub struct Server {
    service: Arc<Service>,
    http: Listener,
    q: Option<Listener>,
    signals: Signals,
    runtime: Runtime,
}

impl Server {
    /// Takes the addresses. From here on, SIGTERM and Ctrl-C are the server's to handle.
    ///
    /// # Errors
    /// If the database is missing or damaged, or an address is taken, or is not loopback and there is no token.
    pub fn bind(database: Database, options: Options) -> Result<Self> {
        database.check_readable()?;
        let runtime = Builder::new_multi_thread()
            .worker_threads(database.limits().threads)
            .max_blocking_threads(options.max_calls * 2)
            .thread_name("ticklake-server")
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()
            .map_err(Error::internal)?;
        let (http, q, signals) = {
            let _runtime = runtime.enter();
            let bind = |address, option| Listener::bind(address, &options).map_err(|error| error.about(option));
            let q = options.q.as_deref().map(|address| bind(address, "--q"));
            (bind(&options.http, "--http")?, q.transpose()?, Signals::catch().map_err(Error::internal)?)
        };
        Ok(Self { service: Arc::new(Service::new(database, options)), http, q, signals, runtime })
    }

    /// Where REST and the console are, such as `http://127.0.0.1:8080`.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.service.options.tls.is_some() { "https" } else { "http" }, self.http.address)
    }

    /// Where kdb+ IPC is, if it is on.
    pub fn q_address(&self) -> Option<SocketAddr> {
        self.q.as_ref().map(|listener| listener.address)
    }

    /// Serves until SIGTERM or Ctrl-C, and then until the calls in progress are done, their time is up, or a second signal.
    pub fn run(self) {
        tracing::info!(url = self.url(), database = %self.service.database.path().display(), "listening");
        let Self { service, http, q, mut signals, runtime } = self;
        runtime.block_on(async {
            service.tasks.spawn(upkeep::keep_up(service.clone()));
            service.tasks.spawn(http::serve(http, service.clone()));
            if let Some(q) = q {
                service.tasks.spawn(q::serve(q, service.clone()));
            }

            signals.next().await;
            tracing::info!(calls = service.calls_in_progress(), "draining");
            service.stopping.cancel();
            service.tasks.close();
            let is_drained = tokio::select! {
                drained = tokio::time::timeout(service.options.drain_timeout, service.tasks.wait()) => drained.is_ok(),
                () = signals.next() => false,
            };
            tracing::info!(drained = is_drained, "stopped");
        });
        runtime.shutdown_timeout(LAST_WAIT);
    }
}
