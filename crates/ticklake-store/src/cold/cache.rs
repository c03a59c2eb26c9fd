//! The process's one cache of cold pages, decoded or as they came from S3.
//!
//! A file owns its pages, on *shelves*, so a hit takes no shared lock and closing the file frees them. One queue of all
//! that is shelved bounds the total: the oldest page goes, unless it has been used since it last came up.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};

use ticklake_core::{Limits, PerProcess, Result};

/// What a place in the queue costs beside its page.
const OVERHEAD: usize = 256;

/// The bytes that the cache may hold.
static CAPACITY: LazyLock<Result<usize>> = LazyLock::new(Limits::cache_from_env);
static QUEUE: PerProcess<Queue> = PerProcess::new();

/// Refuses a size of cache that is badly written.
pub(super) fn check_capacity() -> Result<()> {
    CAPACITY.clone().map(drop)
}

#[derive(Default)]
struct Queue {
    /// Each a shelf, a place on it, and the bytes there.
    entries: VecDeque<(Weak<dyn Evict>, usize, usize)>,
    bytes: usize,
}

impl Queue {
    fn add(&mut self, shelf: Weak<dyn Evict>, place: usize, bytes: usize, capacity: usize) {
        self.entries.push_back((shelf, place, bytes + OVERHEAD));
        self.bytes += bytes + OVERHEAD;
        // Readers go on using pages meanwhile, so second chances must run out.
        let mut chances = self.entries.len();
        while self.bytes > capacity
            && let Some((shelf, place, bytes)) = self.entries.pop_front()
        {
            chances = chances.saturating_sub(1);
            match shelf.upgrade().is_none_or(|shelf| shelf.evict(place, chances == 0)) {
                true => self.bytes -= bytes,
                false => self.entries.push_back((shelf, place, bytes)),
            }
        }
    }
}

trait Evict: Send + Sync {
    /// Empties a place and says so, unless it has been used since this was last asked and `must` is false.
    fn evict(&self, place: usize, must: bool) -> bool;
}

/// A page, and whether it has been used lately.
type Slot<T> = (Option<T>, bool);

/// Numbered places for pages.
pub(super) struct Shelf<T>(Box<[Mutex<Slot<T>>]>);

impl<T: Clone + Send + 'static> Shelf<T> {
    pub(super) fn new(places: usize) -> Arc<Self> {
        Arc::new(Self((0..places).map(|_| Mutex::default()).collect()))
    }

    fn lock(&self, place: usize) -> MutexGuard<'_, Slot<T>> {
        self.0[place].lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn get(&self, place: usize) -> Option<T> {
        let mut slot = self.lock(place);
        slot.1 = true;
        slot.0.clone()
    }

    pub(super) fn put(self: &Arc<Self>, place: usize, page: T, bytes: usize) {
        self.put_within(&QUEUE, CAPACITY.as_ref().map_or(0, |capacity| *capacity), place, page, bytes);
    }

    fn put_within(self: &Arc<Self>, queue: &PerProcess<Queue>, capacity: usize, place: usize, page: T, bytes: usize) {
        let (earlier, _) = std::mem::replace(&mut *self.lock(place), (Some(page), false));
        if earlier.is_none() {
            let shelf = Arc::downgrade(self);
            queue.lock().get_or_insert_default().add(shelf, place, bytes, capacity);
        }
    }

    /// No lock is held while a page is made, so two threads may now and then both make it.
    pub(super) fn get_or_make(
        self: &Arc<Self>,
        place: usize,
        bytes: fn(&T) -> usize,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(page) = self.get(place) {
            return Ok(page);
        }
        make().inspect(|page| self.put(place, page.clone(), bytes(page)))
    }
}

impl<T: Clone + Send + 'static> Evict for Shelf<T> {
    fn evict(&self, place: usize, must: bool) -> bool {
        let mut slot = self.lock(place);
        let goes = !std::mem::take(&mut slot.1) || must;
        slot.0.take_if(|_| goes);
        goes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_stays_within_its_size_and_keeps_what_is_used() {
        let (queue, shelf) = (PerProcess::new(), Shelf::new(100));
        for place in 0..100 {
            shelf.put_within(&queue, 3 * (1000 + OVERHEAD), place, place, 1000);
            assert_eq!(shelf.get(0), Some(0));
        }
        assert_eq!((0..100).filter_map(|place| shelf.get(place)).collect::<Vec<_>>(), [0, 98, 99]);
    }
}
