//! What a piece of work may use, and how it is stopped.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::meter::too_much;
use crate::pool::{Pool, is_worker};
use crate::{Ceiling, Claim, Error, ErrorKind, Result};

/// How often a caller's watcher is asked whether to stop.
const WATCH_EVERY: Duration = Duration::from_millis(50);

/// The threads and memory that a database may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// How many threads work at once.
    pub threads: usize,
    /// How many bytes one query or ingest may hold.
    pub memory: usize,
}

impl Limits {
    /// `TICKLAKE_THREADS` and `TICKLAKE_MEMORY`, which default to every core and three quarters of the memory.
    ///
    /// # Errors
    /// If either variable is set to something else than a count or a size such as `2GB`.
    pub fn from_env() -> Result<Self> {
        let threads =
            variable("TICKLAKE_THREADS", "a number from 1 to 4096", |text| text.parse().ok().filter(|n| *n <= 4096))?;
        let memory = variable("TICKLAKE_MEMORY", "a size such as 2GB", parse_size)?;
        Ok(Self {
            threads: threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)),
            memory: memory.unwrap_or_else(|| available_memory() / 4 * 3),
        })
    }

    /// `TICKLAKE_CACHE`: how much of the cold tier a process keeps. It defaults to an eighth of its memory, up to 1 GB.
    ///
    /// # Errors
    /// If a variable is badly written.
    pub fn cache_from_env() -> Result<usize> {
        let size = variable("TICKLAKE_CACHE", "a size such as 2GB", parse_size)?;
        Ok(size.unwrap_or((Self::from_env()?.memory / 8).min(1 << 30)))
    }
}

fn variable(name: &str, expected: &str, parse: fn(&str) -> Option<usize>) -> Result<Option<usize>> {
    let Some(text) = std::env::var(name).ok().filter(|text| !text.is_empty()) else { return Ok(None) };
    let value = parse(text.trim()).filter(|value| *value > 0);
    value.map(Some).ok_or_else(|| Error::invalid(format!("{name}: \"{text}\" is not {expected}")))
}

fn parse_size(text: &str) -> Option<usize> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text[number.len()..].to_ascii_uppercase();
    let prefix = unit.trim_end_matches('B').trim_end_matches('I');
    let power = ["", "K", "M", "G", "T"].iter().position(|known| *known == prefix)?;
    Some((number.trim().parse::<f64>().ok()? * 1024_f64.powi(power as i32)) as usize)
}

/// The machine's memory, or its container's if that is less.
fn available_memory() -> usize {
    let Ok(mut system) = sysinfo::System::new() else { return usize::MAX };
    system.refresh_memory();
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    usize::try_from(total).ok().filter(|total| *total > 0).unwrap_or(usize::MAX)
}

/// A switch that stops work from another thread. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Stops the work at its next morsel.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// A function of the caller's that says when to stop, and when it was last asked.
struct Watcher {
    should_stop: fn() -> bool,
    asked: Mutex<Instant>,
}

/// The threads, the memory and the stop conditions of one piece of work. Clones share the threads.
#[derive(Clone)]
pub struct Context {
    limits: Limits,
    pool: Arc<Pool>,
    cancel: Cancel,
    deadline: Option<(Instant, Duration)>,
    watcher: Option<Arc<Watcher>>,
    /// The work's share of the memory, if other work has shares too.
    claim: Option<Arc<Claim>>,
}

impl Context {
    /// A context with threads of its own.
    pub fn new(limits: Limits) -> Self {
        Self { limits, pool: Arc::default(), cancel: Cancel::default(), deadline: None, watcher: None, claim: None }
    }

    /// The same threads, for work that `cancel` stops.
    #[must_use]
    pub fn with_cancel(&self, cancel: Cancel) -> Self {
        Self { cancel, ..self.clone() }
    }

    /// Like [`Context::with_cancel`], for work on another thread than the caller's, which alone asks the watcher.
    #[must_use]
    pub fn apart(&self, cancel: Cancel) -> Self {
        Self { watcher: None, ..self.with_cancel(cancel) }
    }

    /// The same threads, for work that stops once `timeout` has passed.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { deadline: Instant::now().checked_add(timeout).map(|deadline| (deadline, timeout)), ..self.clone() }
    }

    /// The same threads, for work that stops once `should_stop` says so.
    ///
    /// It is asked every 50 ms, on the thread that waits for the work: Python sees Ctrl-C on no other.
    #[must_use]
    pub fn with_watcher(&self, should_stop: fn() -> bool) -> Self {
        let watcher = Watcher { should_stop, asked: Mutex::new(Instant::now()) };
        Self { watcher: Some(Arc::new(watcher)), ..self.with_cancel(Cancel::default()) }
    }

    /// The same threads, for work that raises `claim` to the most memory that it holds.
    #[must_use]
    pub fn with_claim(&self, claim: Claim) -> Self {
        Self { claim: Some(Arc::new(claim)), ..self.clone() }
    }

    /// Claims `bytes` for something that is held only for a while, if the memory is shared.
    pub fn hold(&self, bytes: usize) -> Result<Option<Claim>> {
        self.claim.as_ref().map(|claim| claim.beside(bytes)).transpose()
    }

    /// The threads and memory on offer.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// Fails if the work was cancelled, has run out of time, or is past its [`Ceiling`].
    pub fn check(&self) -> Result<()> {
        if let Some(watcher) = self.watcher.as_ref().filter(|_| !is_worker()) {
            let mut asked = watcher.asked.lock().unwrap_or_else(PoisonError::into_inner);
            if asked.elapsed() >= WATCH_EVERY {
                *asked = Instant::now();
                if (watcher.should_stop)() {
                    self.cancel.cancel();
                }
            }
        }
        if self.cancel.0.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Cancelled, "cancelled"));
        }
        match self.deadline {
            Some((deadline, timeout)) if Instant::now() > deadline => {
                Err(Error::new(ErrorKind::TimedOut, format!("timeout: stopped after {} ms", timeout.as_millis())))
            }
            _ => Ceiling::check(0),
        }
    }

    /// Refuses to hold more than the memory limit. `what` names the thing that needs `bytes`.
    pub fn check_memory(&self, bytes: usize, what: &str) -> Result<()> {
        if bytes <= self.limits.memory {
            return self.claim.as_ref().map_or(Ok(()), |claim| claim.raise_to(bytes));
        }
        Err(too_much(what, self.limits.memory))
    }

    /// The ceiling for work that begins now, unless this thread is under one already.
    pub fn ceiling(&self) -> Ceiling {
        Ceiling::current().unwrap_or_else(|| Ceiling::new(self.limits.memory, self.claim.is_some()))
    }

    /// Runs `work` on each item in parallel, checking for cancellation before each. Calls may nest.
    ///
    /// The results keep the items' order, and of several errors the earliest item's is returned.
    pub fn map<T: Send, U: Send>(&self, items: Vec<T>, work: impl Fn(T) -> Result<U> + Sync) -> Result<Vec<U>> {
        let ceiling = Ceiling::current();
        let work = |item| Ceiling::over(ceiling, || self.check().and_then(|()| work(item)));
        if items.len() <= 1 || self.limits.threads == 1 {
            return items.into_iter().map(work).collect();
        }
        // A check asks the watcher. If that cancels, the workers see it and give the error.
        self.pool.map(self.limits.threads, items, work, (|| drop(self.check()), WATCH_EVERY))
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("limits", &self.limits).finish_non_exhaustive()
    }
}
