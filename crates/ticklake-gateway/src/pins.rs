//! The snapshots that a server keeps for its gateways, so that all the fragments of a request read the same one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use crate::Trail;

/// A gateway lets go of a snapshot once it has a newer one. These bound what those that never do can hold.
const MOST_PINS: usize = 1024;
const UNUSED_FOR: Duration = Duration::from_secs(600);

/// Values under numbers that cannot be guessed, each with when it was last used.
pub struct Pins<T> {
    pins: Arc<Mutex<HashMap<u64, (T, Instant)>>>,
    sweeper: Once,
}

impl<T> Default for Pins<T> {
    fn default() -> Self {
        Self { pins: Arc::default(), sweeper: Once::new() }
    }
}

impl<T: Clone + Send + 'static> Pins<T> {
    /// Keeps a value, and returns its number.
    pub fn pin(&self, value: T) -> u64 {
        let (mut pins, number) = (self.lock(), Trail::new_identity());
        self.sweeper.call_once(|| self.start_sweeping());
        let oldest = pins.iter().min_by_key(|(_, (_, used))| *used).map(|(number, _)| *number);
        if let Some(oldest) = oldest.filter(|_| pins.len() >= MOST_PINS) {
            pins.remove(&oldest);
        }
        pins.insert(number, (value, Instant::now()));
        number
    }

    /// The value of a number, if it is still kept.
    pub fn get(&self, number: u64) -> Option<T> {
        let mut pins = self.lock();
        let (value, used) = pins.get_mut(&number)?;
        *used = Instant::now();
        Some(value.clone())
    }

    /// Lets go of a value.
    pub fn release(&self, number: u64) {
        self.lock().remove(&number);
    }

    /// A snapshot keeps its files on disk, so one that is unused must go even if no more calls come.
    fn start_sweeping(&self) {
        let pins = Arc::downgrade(&self.pins);
        std::thread::spawn(move || {
            while let Some(pins) = pins.upgrade() {
                pins.lock().unwrap_or_else(PoisonError::into_inner).retain(|_, (_, used)| used.elapsed() < UNUSED_FOR);
                drop(pins);
                std::thread::sleep(UNUSED_FOR / 10);
            }
        });
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<u64, (T, Instant)>> {
        self.pins.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
