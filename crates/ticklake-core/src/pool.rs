//! The threads that a database's work shares.
//!
//! Waking a thread takes as long as a morsel does. So a caller that has the pool to itself takes the place of one worker,
//! and starts at once. Other callers wait, which keeps a busy server's work to about as many threads as it was given.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, PerProcess, Result};

/// A caller that has run out of work stays awake so long, since the workers are then on their last items.
const AWAKE: Duration = Duration::from_micros(200);

/// Threads that are started on first use.
#[derive(Default)]
pub(crate) struct Pool(PerProcess<Arc<Started>>);

struct Started {
    workers: ThreadPool,
    /// Held by the caller that works beside them.
    seat: Mutex<()>,
}

/// Whether this thread is a worker, and so nobody's caller.
pub(crate) fn is_worker() -> bool {
    rayon::current_thread_index().is_some()
}

impl Pool {
    /// Applies `work` to each item on so many threads. A caller that waits for them calls `meanwhile` `every` so often.
    ///
    /// Items start in order, and none starts once one has failed: each could take as long to fail in the same way.
    pub(crate) fn map<T: Send, U: Send>(
        &self,
        threads: usize,
        items: Vec<T>,
        work: impl Fn(T) -> Result<U> + Sync,
        (meanwhile, every): (impl Fn(), Duration),
    ) -> Result<Vec<U>> {
        let (started, shares) = (self.started(threads)?, threads.min(items.len()));
        let queue = Mutex::new(items.into_iter().enumerate());
        let queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        let share = || {
            let work = |(place, item)| (place, work(item).inspect_err(|_| queue().by_ref().for_each(drop)));
            std::iter::from_fn(|| queue().next()).map(work).collect::<Vec<_>>()
        };
        let on_workers = |shares| (0..shares).into_par_iter().with_max_len(1).flat_map_iter(|_| share()).collect();

        let mut done: Vec<_> = if is_worker() {
            started.workers.install(|| on_workers(shares))
        } else {
            let (sender, receiver) = mpsc::sync_channel::<Vec<_>>(1);
            started.workers.in_place_scope(|scope| {
                let seat = started.seat.try_lock().ok();
                let others = shares - usize::from(seat.is_some());
                scope.spawn(move |_| drop(sender.send(on_workers(others))));
                let (mut done, awake) = seat.map(|_seat| (share(), Some(Instant::now() + AWAKE))).unwrap_or_default();
                loop {
                    let is_awake = awake.is_some_and(|until| Instant::now() < until);
                    match receiver.recv_timeout(if is_awake { Duration::ZERO } else { every }) {
                        Ok(others) => done.extend(others),
                        Err(RecvTimeoutError::Timeout) if is_awake => std::thread::yield_now(),
                        Err(RecvTimeoutError::Timeout) => meanwhile(),
                        // If a worker has panicked, the scope passes that on.
                        Err(RecvTimeoutError::Disconnected) => return done,
                    }
                }
            })
        };
        done.sort_by_key(|(place, _)| *place);
        done.into_iter().map(|(_, result)| result).collect()
    }

    fn started(&self, threads: usize) -> Result<Arc<Started>> {
        let mut slot = self.0.lock();
        if let Some(started) = &*slot {
            return Ok(started.clone());
        }
        let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|n| format!("ticklake-{n}"));
        let workers = builder.build().map_err(Error::internal)?;
        Ok(slot.insert(Arc::new(Started { workers, seat: Mutex::default() })).clone())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    fn map<U: Send>(pool: &Pool, items: usize, work: impl Fn(usize) -> Result<U> + Sync) -> Result<Vec<U>> {
        pool.map(3, (0..items).collect(), work, (|| (), Duration::from_secs(1)))
    }

    #[test]
    fn nested_work_of_several_callers_keeps_its_order() {
        let pool = Pool::default();
        let numbers = || map(&pool, 20, |tens| map(&pool, 10, |units| Ok(tens * 10 + units))).unwrap().concat();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..20).for_each(|_| assert_eq!(numbers(), Vec::from_iter(0..200))));
            }
        });
    }

    #[test]
    fn all_threads_work_at_once_and_the_earliest_error_ends_the_work() {
        let (together, begun) = (Barrier::new(3), AtomicUsize::new(0));
        let fail = |item: usize| {
            begun.fetch_add(1, Ordering::Relaxed);
            together.wait();
            Err::<(), _>(Error::invalid(item.to_string()))
        };
        assert_eq!(map(&Pool::default(), 100, fail).unwrap_err().to_string(), "0");
        assert_eq!(begun.into_inner(), 3);
    }
}
