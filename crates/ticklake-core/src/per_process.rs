//! State that a forked child must not inherit: it has none of its parent's threads, and one of those may hold the lock.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// A value of which each process has its own. A child leaves its parent's untouched, even when it drops this.
pub struct PerProcess<T> {
    /// The process that `value` belongs to, or 0 while none has used it.
    owner: AtomicU32,
    value: Mutex<Option<T>>,
    child: OnceLock<Box<Self>>,
}

impl<T> PerProcess<T> {
    /// With no value in any process.
    pub const fn new() -> Self {
        Self { owner: AtomicU32::new(0), value: Mutex::new(None), child: OnceLock::new() }
    }

    /// This process's value, if it has set one.
    pub fn lock(&self) -> MutexGuard<'_, Option<T>> {
        let process = std::process::id();
        match self.owner.compare_exchange(0, process, Ordering::Relaxed, Ordering::Relaxed) {
            Err(owner) if owner != process => self.child.get_or_init(Box::default).lock(),
            _ => self.value.lock().unwrap_or_else(PoisonError::into_inner),
        }
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if *self.owner.get_mut() != std::process::id() {
            std::mem::forget(std::mem::take(&mut self.value));
        }
    }
}
