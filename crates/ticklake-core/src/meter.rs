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
/// The morsels that are being worked on may take this much beyond the limit.
const WORKING_BYTES: usize = 64 << 20;

static ALLOCATED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static CEILING: Cell<Option<Ceiling>> = const { Cell::new(None) };
}

/// A global allocator that counts. In a program without it, only what operators foresee is refused.
pub struct Metered<A>(pub A);

#[inline]
fn counted(block: *mut u8, before: usize, after: usize) -> *mut u8 {
    let [before, after] = [before, after].map(|bytes| if bytes < LEAST_COUNTED { 0 } else { bytes });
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
        counted(unsafe { self.0.alloc(layout) }, 0, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        counted(unsafe { self.0.alloc_zeroed(layout) }, 0, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`.
        counted(unsafe { self.0.realloc(block, layout, size) }, layout.size(), size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as in `alloc`.
        unsafe { self.0.dealloc(counted(block, layout.size(), 0), layout) }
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
    let limit = limit >> 20;
    Error::invalid(format!("{what} needs more than {limit} MB of memory; ask for less, or raise TICKLAKE_MEMORY"))
}

/// The refusal of work that is past it together with other work.
pub(crate) fn crowded(limit: usize) -> Error {
    let (limit, advice) = (limit >> 20, "try again, or raise TICKLAKE_MEMORY");
    Error::new(ErrorKind::Unavailable, format!("the calls in progress need more than {limit} MB of memory; {advice}"))
}
