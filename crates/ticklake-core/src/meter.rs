//! The last defence of the memory limit: a count of what the process has really allocated.
//!
//! An operator that holds many rows says so first, with [`Context::check_memory`](crate::Context::check_memory). But
//! nothing foresees every product of columns, groups and lengths of text. So a query's threads also compare the count with
//! a [`Ceiling`] as they go, and the query is refused before the system has to kill the process.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Error, ErrorKind, Result};

/// Smaller blocks are many and add up to little, so counting them would cost more than it tells.
const LEAST_COUNTED: usize = 4 << 10;
const SLICE_BYTES: usize = 64 << 10;
/// The morsels that are being worked on may take this much beyond the limit.
const WORKING_BYTES: usize = 64 << 20;

/// After a refusal, freed memory goes back to the system in steps of at least this much.
const RELEASED_BYTES: usize = 4 << 20;

static ALLOCATED: AtomicUsize = AtomicUsize::new(0);
/// The count below which freed memory next goes back to the system.
static RELEASE_BELOW: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static CEILING: Cell<Option<Ceiling>> = const { Cell::new(None) };
}

/// A global allocator that counts. In a program without it, only what operators foresee is refused.
pub struct Metered<A> {
    /// The allocator that does the work.
    pub inner: A,
    /// Has it give freed memory back to the system now. Otherwise what a refused query held would stay with the process for a
    /// while, beside what the other queries go on to take.
    pub release: fn(),
}

fn release_a_step_below(count: usize) {
    RELEASE_BELOW.store(count.saturating_sub(RELEASED_BYTES.max(count / 32)), Ordering::Relaxed);
}

/// What a block may take of the machine's memory. Allocators round it up by as much as an eighth, and mimalloc then gives a
/// large one whole slices. Huge pages make those gaps resident, so a block of 83 KB takes 1.6 times its size.
#[inline]
fn footprint(bytes: usize) -> usize {
    match bytes {
        ..LEAST_COUNTED => 0,
        LEAST_COUNTED..SLICE_BYTES => bytes + bytes / 8,
        _ => (bytes + bytes / 8).next_multiple_of(SLICE_BYTES),
    }
}

#[inline]
fn counted(block: *mut u8, before: usize, after: usize) -> *mut u8 {
    let [before, after] = [before, after].map(footprint);
    if before != after && !block.is_null() {
        ALLOCATED.fetch_add(after.wrapping_sub(before), Ordering::Relaxed);
    }
    block
}

// SAFETY: every call goes to the inner allocator unchanged, and so does its result to the caller.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Metered<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the ones that the inner allocator asks for.
        counted(unsafe { self.inner.alloc(layout) }, 0, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        counted(unsafe { self.inner.alloc_zeroed(layout) }, 0, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`.
        counted(unsafe { self.inner.realloc(block, layout, size) }, layout.size(), size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as in `alloc`.
        unsafe { self.inner.dealloc(counted(block, layout.size(), 0), layout) };
        if layout.size() >= LEAST_COUNTED {
            let count = ALLOCATED.load(Ordering::Relaxed);
            if count < RELEASE_BELOW.load(Ordering::Relaxed) {
                release_a_step_below(count);
                (self.release)();
            }
        }
    }
}

/// How high the count may go while a query runs.
#[derive(Debug, Clone, Copy)]
pub struct Ceiling {
    /// The count when the query began.
    floor: usize,
    limit: usize,
    /// Whether the limit is for all that the process holds, as in a server, and not just for what the query adds.
    is_shared: bool,
}

impl Ceiling {
    pub(crate) fn new(limit: usize, is_shared: bool) -> Self {
        Self { floor: ALLOCATED.load(Ordering::Relaxed), limit, is_shared }
    }

    /// The ceiling of the query that this thread is working on.
    pub fn current() -> Option<Self> {
        CEILING.get()
    }

    /// Runs `work` under a ceiling, or none.
    pub fn over<T>(ceiling: Option<Self>, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Ceiling>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CEILING.set(self.0);
            }
        }
        let _outer = Restore(CEILING.replace(ceiling));
        work()
    }

    /// Refuses the query that this thread is working on, unless there is room for `more` bytes.
    #[inline]
    pub fn check(more: usize) -> Result<()> {
        let Some(Self { floor, limit, is_shared }) = CEILING.get() else { return Ok(()) };
        let total = ALLOCATED.load(Ordering::Relaxed).saturating_add(more);
        let (added, most) = (total.saturating_sub(floor), limit.saturating_add(WORKING_BYTES));
        match added {
            // A query that has added little is not the one to stop.
            _ if total <= most || added <= WORKING_BYTES / 2 => Ok(()),
            _ if added > most || (is_shared && added > limit) => Err(too_much("the query", limit)),
            _ if is_shared => Err(crowded(limit)),
            _ => Ok(()),
        }
    }
}

/// The refusal of work that is past the limit by itself.
pub(crate) fn too_much(what: &str, limit: usize) -> Error {
    release_a_step_below(ALLOCATED.load(Ordering::Relaxed));
    let limit = limit >> 20;
    Error::invalid(format!("{what} needs more than {limit} MB of memory; ask for less, or raise TICKLAKE_MEMORY"))
}

/// The refusal of work that is past it together with other work.
pub(crate) fn crowded(limit: usize) -> Error {
    release_a_step_below(ALLOCATED.load(Ordering::Relaxed));
    let (limit, advice) = (limit >> 20, "try again, or raise TICKLAKE_MEMORY");
    Error::new(ErrorKind::Unavailable, format!("the calls in progress need more than {limit} MB of memory; {advice}"))
}
