//! Another Ticklake server as a back end.
//!
//! Calls go to the address in the settings and nowhere else: through no proxy, and after no redirect, so the token cannot
//! be led astray.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use reqwest::header::HeaderValue;
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use ticklake_core::time::day_of;
use ticklake_core::{Batches, Context, Error, ErrorKind, PerProcess, Result, Table, Type};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::feed::{LOOK_EVERY, until_error};
use crate::wire::{self, Call, Description, Holding, Reader};
use crate::{Backend, DateHeld, Fragment, Site, Trail};

/// How long a server may be silent unless the settings say. One that is at work sends a heartbeat each second.
const TIMEOUT: Duration = Duration::from_secs(10);

/// A server drops a client that stops reading, as a gateway does while it passes on earlier dates. After a pause this
/// long, an answer that breaks off is asked for again.
const PAUSE: Duration = Duration::from_millis(500);

/// A server, and the snapshot that it described last.
pub struct Server {
    url: Url,
    token_env: Option<String>,
    timeout: Duration,
    known: Mutex<Option<Arc<Pinned>>>,
    link: PerProcess<Link>,
}

/// Connections to a server. A forked child has none of their threads, and makes its own.
#[derive(Clone)]
struct Link {
    process: u32,
    runtime: Handle,
    client: Client,
    url: Url,
    token: Option<HeaderValue>,
    timeout: Duration,
}

/// A snapshot that a server keeps until this is dropped.
struct Pinned {
    link: Link,
    description: Description,
}

impl Server {
    /// The server at an address. Nothing is sent yet.
    ///
    /// # Errors
    /// If the address is not one, or holds anything that could be a credential.
    pub fn new(url: &str, token_env: Option<String>, timeout: Option<Duration>) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url =
            url.ok_or_else(|| Error::invalid("url: expected an address such as \"http://127.0.0.1:8081\""))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
            return Err(Error::invalid(
                "url: it may have no user, password or query; name the token's variable in token_env",
            ));
        }
        url.set_path(&format!("{}{}", url.path().trim_end_matches('/'), wire::ROUTE));
        Ok(Self {
            url,
            token_env,
            timeout: timeout.unwrap_or(TIMEOUT),
            known: Mutex::default(),
            link: PerProcess::new(),
        })
    }

    fn link(&self) -> Result<Link> {
        let mut slot = self.link.lock();
        let client = match &*slot {
            Some(link) => link.client.clone(),
            None => {
                #[expect(
                    deprecated,
                    reason = "ring has no post-quantum key exchange, but is small and builds anywhere"
                )]
                drop(rustls::crypto::ring::default_provider().install_default());
                let builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
                // Loading the system's certificates takes longer than many a query.
                let builder = if self.url.scheme() == "https" { builder } else { builder.tls_certs_only([]) };
                builder.build().map_err(unreachable)?
            }
        };
        let token = self.token_env.as_ref().map(|name| {
            let token = std::env::var(name).ok().filter(|token| !token.is_empty());
            let header = token.and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
            let mut header =
                header.ok_or_else(|| Error::invalid(format!("token_env: {name} is not set to a token")))?;
            header.set_sensitive(true);
            Ok(header)
        });
        let (url, token) = (self.url.clone(), token.transpose()?);
        let link = Link { process: std::process::id(), runtime: runtime()?, client, url, token, timeout: self.timeout };
        Ok(slot.insert(link).clone())
    }
}

/// This process's threads for connections, which are started on first use and never stopped.
fn runtime() -> Result<Handle> {
    static RUNTIME: PerProcess<Runtime> = PerProcess::new();
    let mut slot = RUNTIME.lock();
    if let Some(runtime) = &*slot {
        return Ok(runtime.handle().clone());
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(4);
    let runtime = Builder::new_multi_thread().worker_threads(threads).enable_all().build().map_err(Error::internal)?;
    Ok(slot.insert(runtime).handle().clone())
}

impl Backend for Server {
    fn open(&self, trail: &Trail, context: &Context) -> Result<Arc<dyn Site>> {
        let (link, slot) = (self.link()?, || self.known.lock().unwrap_or_else(PoisonError::into_inner));
        let known = slot().clone().filter(|known| known.link.process == link.process);
        let call = Call::Open { trail: trail.clone(), known: known.as_ref().map(|known| known.description.snapshot) };
        let description: Description = Reader::new(link.call(&call, context)?, context).only_message()?;
        if let Some(known) = known.filter(|known| known.description.snapshot == description.snapshot) {
            return Ok(known);
        }
        if let Some(Holding { table, .. }) = description.tables.iter().find(|holding| !is_sound(&holding.table)) {
            return Err(Error::new(
                ErrorKind::Unavailable,
                format!("its table {:?} is not one of Ticklake's", table.name),
            ));
        }
        let pinned = Arc::new(Pinned { link, description });
        *slot() = Some(pinned.clone());
        Ok(pinned)
    }
}

fn is_sound(table: &Table) -> bool {
    let ty = |name: &Option<String>| name.as_ref().map(|name| table.field(name).ok().map(|field| field.ty));
    table.schema.iter().all(|field| Type::STORED.contains(&field.ty))
        && matches!(
            (ty(&table.time), ty(&table.id)),
            (None, None) | (Some(Some(Type::Timestamp)), Some(Some(Type::Symbol)))
        )
}

impl Link {
    fn request(&self, call: &Call) -> Result<RequestBuilder> {
        let request = self.client.post(self.url.clone()).header("content-type", "application/x-ticklake-call");
        let request = self.token.iter().fold(request, |request, token| request.header("authorization", token));
        Ok(request.body(wire::write_call(call)?))
    }

    fn call(&self, call: &Call, context: &Context) -> Result<Body> {
        let request = self.request(call)?;
        let response = self.wait(async { request.send().await }, context)?;
        let why = match response.status() {
            StatusCode::OK => {
                return Ok(Body { link: self.clone(), response, chunk: Bytes::new(), context: context.clone() });
            }
            StatusCode::UNAUTHORIZED if self.token.is_some() => ": the token is refused",
            StatusCode::UNAUTHORIZED => ": name its token's variable in token_env",
            StatusCode::FORBIDDEN => ": a server with no token must be given its host's name, with --allow-host",
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => ": it is not a Ticklake server of this version",
            status if status.is_redirection() => ": a gateway follows no redirect, so give the final address",
            _ => "",
        };
        Err(Error::new(ErrorKind::Unavailable, format!("it answered {}{why}", response.status())))
    }

    /// Waits for the server, unless it stays silent too long or the request is stopped.
    fn wait<T>(&self, answer: impl Future<Output = reqwest::Result<T>>, context: &Context) -> Result<T> {
        let (mut answer, started) = (std::pin::pin!(answer), Instant::now());
        self.runtime.block_on(async {
            loop {
                context.check()?;
                if let Ok(answer) = tokio::time::timeout(LOOK_EVERY, &mut answer).await {
                    return answer.map_err(unreachable);
                }
                if started.elapsed() > self.timeout {
                    let silence = format!("timeout: it has been silent for {} ms", self.timeout.as_millis());
                    return Err(Error::new(ErrorKind::TimedOut, silence));
                }
            }
        })
    }
}

fn unreachable(error: reqwest::Error) -> Error {
    let what = if error.is_connect() { "it cannot be reached" } else { "its connection failed" };
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Error::new(ErrorKind::Unavailable, format!("{what}: {}", causes.last().unwrap_or(&error)))
}

/// A response's bytes.
struct Body {
    link: Link,
    response: Response,
    chunk: Bytes,
    context: Context,
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let chunk = self.link.wait(self.response.chunk(), &self.context).map_err(io::Error::other)?;
            let Some(chunk) = chunk else { return Ok(0) };
            self.chunk = chunk;
        }
        (&mut self.chunk).reader().read(buffer)
    }
}

impl Pinned {
    fn holding(&self, table: &str) -> Option<&Holding> {
        self.description.tables.iter().find(|holding| holding.table.name == table)
    }
}

impl Site for Pinned {
    fn tables(&self) -> Vec<&Table> {
        self.description.tables.iter().map(|holding| &holding.table).collect()
    }

    fn dates(&self, table: &str, during: Range<i64>, _: &Context) -> Result<Vec<DateHeld>> {
        let wanted = day_of(during.start)..=day_of(during.end.saturating_sub(1));
        let dates = self.holding(table).into_iter().flat_map(|holding| &holding.dates);
        Ok(dates.filter(|held| wanted.contains(&held.date)).copied().collect())
    }

    fn has_bars(&self, table: &str) -> bool {
        self.holding(table).is_some_and(|holding| holding.has_bars)
    }

    fn start(&self, fragment: Fragment, context: &Context) -> Result<Batches> {
        let call = Call::Run { snapshot: self.description.snapshot, fragment: Box::new(fragment) };
        let (link, context) = (self.link.clone(), context.clone());
        let mut reader = Reader::new(link.call(&call, &context)?, &context);
        let (schema, mut last_read, mut has_paused) = (reader.message()?, Instant::now(), false);
        Ok(until_error(move || {
            has_paused |= last_read.elapsed() > PAUSE;
            let batch = reader.batch(&schema).or_else(|error| {
                let is_dropped = error.kind() == ErrorKind::Unavailable && std::mem::take(&mut has_paused);
                if is_dropped && reader.resume(link.call(&call, &context)?)? {
                    reader.batch(&schema)
                } else {
                    Err(error)
                }
            });
            last_read = Instant::now();
            batch
        }))
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let release = self.link.request(&Call::Release(self.description.snapshot));
        if let Some(release) = release.ok().filter(|_| self.link.process == std::process::id()) {
            let release = release.timeout(self.link.timeout);
            self.link.runtime.spawn(async { release.send().await?.bytes().await });
        }
    }
}
