//! `ticklake serve`.

use std::io::{self, IsTerminal};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};
use ticklake::{Database, Error, Result};
use ticklake_server::{Options, Server, Tls, Tokens};
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};

use crate::console::{Output, duration};

/// Serve a database over REST and kdb+ IPC, with a console for the browser
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Serve {
    /// The database's folder
    #[arg(value_hint = ValueHint::DirPath)]
    db: PathBuf,
    /// Where to listen for REST and the console: HOST:PORT, or a port on loopback. Port 0 is any free one
    #[arg(long, value_name = "ADDR", default_value = Options::HTTP)]
    http: String,
    /// Where to listen for kdb+ IPC [default: nowhere]
    #[arg(long, value_name = "ADDR")]
    q: Option<String>,
    /// Use TLS on both listeners, with the chain of certificates in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in a PEM file
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Another name by which browsers reach this server, as through a proxy: HOST or HOST:PORT. May be repeated
    #[arg(long = "allow-host", value_name = "HOST")]
    hosts: Vec<String>,
    /// How long a call may work, unless it sets its own timeout [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// How long a client may keep the server waiting, to send a request or to read a reply [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    client_timeout: Option<Duration>,
    /// How long calls in progress may go on after SIGTERM or Ctrl-C [default: 25s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    drain_timeout: Option<Duration>,
    /// How many calls may be in progress at once [default: 256]
    #[arg(long, value_name = "COUNT")]
    max_calls: Option<NonZeroU16>,
    /// How many connections each listener keeps open [default: 1024]
    #[arg(long, value_name = "COUNT")]
    max_connections: Option<NonZeroU16>,
    /// What to log: off, error, warn (failed calls too) or info (every call)
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log: LevelFilter,
}

const AFTER_HELP: &str = "\
Examples:
  ticklake serve market
  ticklake serve market --http 8081 --q 5010
  TICKLAKE_TOKEN=secret ticklake serve market --http 0.0.0.0:8443 --tls-cert cert.pem --tls-key key.pem

Environment:
  TICKLAKE_TOKEN       The token that lets a client read and write. Any address but loopback needs a token
  TICKLAKE_READ_TOKEN  A token that lets a client only read";

impl Serve {
    pub(crate) fn run(self, out: &mut Output) -> Result<()> {
        let usual = Options::default();
        let count = |count: Option<NonZeroU16>, usual| count.map_or(usual, |count| count.get().into());
        let options = Options {
            http: self.http,
            q: self.q,
            tokens: Tokens::from_env()?,
            tls: self.tls_cert.zip(self.tls_key).map(|(cert, key)| Tls::load(&cert, &key)).transpose()?,
            hosts: self.hosts,
            timeout: self.timeout.unwrap_or(usual.timeout),
            client_timeout: self.client_timeout.unwrap_or(usual.client_timeout),
            drain_timeout: self.drain_timeout.unwrap_or(usual.drain_timeout),
            max_calls: count(self.max_calls, usual.max_calls),
            max_connections: count(self.max_connections, usual.max_connections),
        };
        serve(Database::open(self.db)?, options, self.log, out)
    }
}

/// Says where the server listens, and runs it until it is told to stop.
pub(crate) fn serve(database: Database, options: Options, log: LevelFilter, out: &mut Output) -> Result<()> {
    // The usual soft limit, 1,024, is less than the connections alone may need.
    rlimit::increase_nofile_limit(u64::MAX).ok();
    let _log = log_to_standard_error(log)?;
    let server = Server::bind(database, options)?;
    let q = server.q_address().map(|address| format!("kdb+ IPC: {address}\n")).unwrap_or_default();
    out.print(format_args!("REST and console: {}\n{q}", server.url()))?;
    server.run();
    Ok(())
}

/// Logs text to a terminal, and JSON to anything else. A reader that falls behind loses lines, and stalls no call.
fn log_to_standard_error(level: LevelFilter) -> Result<WorkerGuard> {
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(1 << 14).finish(io::stderr());
    let log = tracing_subscriber::fmt().with_writer(writer).with_max_level(level).with_target(false);
    match io::stderr().is_terminal() {
        true => log.try_init(),
        false => log.json().flatten_event(true).try_init(),
    }
    .map_err(Error::internal)?;
    Ok(guard)
}
