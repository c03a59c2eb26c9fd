//! A driver's calls block for as long as its server likes. So they run on a thread that can be given up on.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use adbc_core::CancelHandle;
use ticklake_core::{Context, Error, ErrorKind, Result};

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// How many of one back end's threads may be waiting for a server that has stopped answering.
const MOST_STUCK: usize = 64;

/// Starts work for one back end.
#[derive(Clone, Default)]
pub(crate) struct Watcher {
    /// How many threads have been given up on, and have yet to end.
    stuck: Arc<AtomicUsize>,
}

/// The connection that is at work, if one is.
type Interrupt = Arc<Mutex<Option<Box<dyn CancelHandle>>>>;

/// The work's own end of a watch.
pub(crate) struct Worker<T> {
    sender: SyncSender<Result<Option<T>>>,
    interrupt: Interrupt,
}

/// The results of some work, which is interrupted if this is dropped before they end.
pub(crate) struct Watched<T> {
    receiver: Receiver<Result<Option<T>>>,
    running: Option<JoinHandle<()>>,
    interrupt: Interrupt,
    watcher: Watcher,
    patience: Duration,
    context: Context,
}

impl<T> Worker<T> {
    /// Hands over a result, or fails if no more are wanted.
    pub(crate) fn give(&self, result: T) -> Result<()> {
        self.sender.send(Ok(Some(result))).map_err(|_| Error::new(ErrorKind::Cancelled, "cancelled"))
    }

    /// Lets `work` be interrupted. It has then failed even if it finished, so its connection is not used again while the
    /// interruption may still be on its way.
    pub(crate) fn interruptible<U>(
        &self,
        handle: Box<dyn CancelHandle>,
        work: impl FnOnce() -> Result<U>,
    ) -> Result<U> {
        let slot = || self.interrupt.lock().unwrap_or_else(PoisonError::into_inner);
        *slot() = Some(handle);
        let outcome = work();
        slot().take().map_or(Err(Error::new(ErrorKind::Cancelled, "cancelled")), |_| outcome)
    }
}

impl Watcher {
    /// Starts work that may take up to `patience` over each of its results.
    pub(crate) fn start<T: Send + 'static>(
        &self,
        patience: Duration,
        context: &Context,
        work: impl FnOnce(&Worker<T>) -> Result<()> + Send + 'static,
    ) -> Result<Watched<T>> {
        if self.stuck.load(Ordering::Relaxed) >= MOST_STUCK {
            return Err(Error::new(ErrorKind::Unavailable, "it has yet to answer many earlier requests"));
        }
        let ((sender, receiver), interrupt) = (mpsc::sync_channel(1), Interrupt::default());
        let worker = Worker { sender, interrupt: interrupt.clone() };
        // The end is a message too, so that a panic cannot pass for it.
        let running = spawn(move || drop(worker.sender.send(work(&worker).map(|()| None))))?;
        let (watcher, context) = (self.clone(), context.clone());
        Ok(Watched { receiver, running: Some(running), interrupt, watcher, patience, context })
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    std::thread::Builder::new().name("ticklake-sql".to_owned()).spawn(work).map_err(Error::internal)
}

impl<T> Watched<T> {
    fn receive(&mut self) -> Result<Option<T>> {
        let asked = Instant::now();
        loop {
            match self.receiver.recv_timeout(LOOK_EVERY.min(self.patience)) {
                Ok(Ok(Some(result))) => return Ok(Some(result)),
                Ok(end) => {
                    self.running = None;
                    return end;
                }
                Err(RecvTimeoutError::Disconnected) => return Err(Error::internal("a driver's thread panicked")),
                Err(RecvTimeoutError::Timeout) if asked.elapsed() < self.patience => self.context.check()?,
                Err(RecvTimeoutError::Timeout) => {
                    let why = format!("timeout: it was silent for {} s", self.patience.as_secs_f64());
                    return Err(Error::new(ErrorKind::TimedOut, why));
                }
            }
        }
    }

    fn give_up(&mut self) {
        let Some(running) = self.running.take() else { return };
        let (interrupt, stuck) = (self.interrupt.clone(), self.watcher.stuck.clone());
        // Interrupting is a call to the server too. It is repeated, in case it came between two statements.
        drop(spawn(move || {
            let (mut handle, mut pause, mut counted) = (None, LOOK_EVERY, 0);
            while !running.is_finished() {
                if counted == 0 && pause > LOOK_EVERY {
                    counted = 1;
                    stuck.fetch_add(counted, Ordering::Relaxed);
                }
                handle = interrupt.lock().unwrap_or_else(PoisonError::into_inner).take().or(handle);
                drop(handle.as_ref().map(|handle| handle.try_cancel()));
                std::thread::sleep(pause);
                pause = (pause * 2).min(Duration::from_secs(10));
            }
            stuck.fetch_sub(counted, Ordering::Relaxed);
        }));
    }
}

impl<T> Iterator for Watched<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.running.as_ref()?;
        self.receive().inspect_err(|_| self.give_up()).transpose()
    }
}

impl<T> Drop for Watched<T> {
    fn drop(&mut self) {
        self.give_up();
    }
}
