//! Work on threads of its own, since it mostly waits. It stops when whoever started it lets go.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use ticklake_core::{Batches, Cancel, Context, Error, Result};

use super::until_error;

/// How far a task may get ahead of its reader.
const BATCHES_AHEAD: usize = 16;
/// How often one who waits looks whether the request has been stopped.
pub(crate) const LOOK_EVERY: Duration = Duration::from_millis(50);
/// Plans are walked by recursion.
const STACK_BYTES: usize = 16 << 20;

/// Cancels a thread's work when dropped.
pub(crate) struct Errand(Cancel);

impl Errand {
    pub(crate) fn start(context: &Context, work: impl FnOnce(&Context) + Send + 'static) -> Result<Self> {
        let cancel = Cancel::default();
        let context = context.apart(cancel.clone());
        let thread = std::thread::Builder::new().name("ticklake-gateway".to_owned()).stack_size(STACK_BYTES);
        thread.spawn(move || work(&context)).map_err(Error::internal)?;
        Ok(Self(cancel))
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Waits for a message, for as long as the request goes on.
pub(crate) fn receive<T>(receiver: &Receiver<T>, context: &Context) -> Result<T> {
    loop {
        match receiver.recv_timeout(LOOK_EVERY) {
            Ok(message) => return Ok(message),
            Err(RecvTimeoutError::Timeout) => context.check()?,
            Err(RecvTimeoutError::Disconnected) => return Err(Error::internal("a thread of the gateway panicked")),
        }
    }
}

/// Starts on some rows now, and keeps a few batches ahead of their reader.
pub(crate) fn in_background(
    context: &Context,
    start: impl FnOnce(&Context) -> Result<Batches> + Send + 'static,
) -> Result<Batches> {
    let (sender, receiver) = mpsc::sync_channel(BATCHES_AHEAD);
    let errand = Errand::start(context, move |context| {
        let batches = start(context).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
        // The end is a message too, so that a panic cannot pass for it.
        drop(batches.map(Some).chain([None]).try_for_each(|batch| sender.send(batch)));
    })?;
    let context = context.clone();
    Ok(until_error(move || {
        let _running = &errand;
        receive(&receiver, &context)?.transpose()
    }))
}
