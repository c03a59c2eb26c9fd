//! Plain loops over slices, compiled for each instruction set and chosen at run time.

use arrow_buffer::BooleanBuffer;
use fearless_simd::{Level, dispatch};

/// Collects an iterator in a loop that is inlined, and so compiled for the caller's instruction set.
#[inline(always)]
pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut out = Vec::with_capacity(items.len());
    let mut written = 0;
    for (slot, item) in out.spare_capacity_mut().iter_mut().zip(items) {
        slot.write(item);
        written += 1;
    }
    // SAFETY: the first `written` slots were written just above.
    unsafe { out.set_len(written) };
    out
}

/// Applies a function to each value.
pub fn map<A: Copy, T>(values: &[A], function: impl Fn(A) -> T + Copy) -> Vec<T> {
    dispatch!(Level::new(), _ => collect(values.iter().map(move |&value| function(value))))
}

/// Applies a function to each pair of values. A side that has one value is repeated.
pub fn zip<A: Copy, B: Copy, T>(left: &[A], right: &[B], function: impl Fn(A, B) -> T + Copy) -> Vec<T> {
    match (left, right) {
        (_, &[b]) => map(left, move |a| function(a, b)),
        (&[a], _) => map(right, move |b| function(a, b)),
        _ => dispatch!(Level::new(), _ => collect(left.iter().zip(right).map(move |(&a, &b)| function(a, b)))),
    }
}

/// A bit for each value, which is set if it passes a test.
pub fn bits<A: Copy>(values: &[A], test: impl Fn(A) -> bool + Copy) -> BooleanBuffer {
    #[inline(always)]
    fn word<A: Copy>(values: &[A], test: impl Fn(A) -> bool) -> u64 {
        values.iter().enumerate().fold(0, |word, (bit, &value)| word | u64::from(test(value)) << bit)
    }
    let (whole, rest) = values.as_chunks::<64>();
    let mut words = Vec::with_capacity(whole.len() + 1);
    dispatch!(Level::new(), _ => {
        for values in whole {
            words.push(word(values, test));
        }
    });
    words.push(word(rest, test));
    BooleanBuffer::new(words.into(), 0, values.len())
}

/// The least and the greatest value.
pub fn extremes<T: Copy + Ord>(values: &[T]) -> Option<(T, T)> {
    let first = *values.first()?;
    Some(reduce(values, (first, first), |(least, greatest), value| (least.min(value), greatest.max(value))))
}

/// Folds the values with a function that the compiler may reorder, such as `|` or an integer's `max`.
pub fn reduce<A: Copy, T>(values: &[A], start: T, function: impl Fn(T, A) -> T + Copy) -> T {
    #[inline(always)]
    fn reduce<A: Copy, T>(values: &[A], mut state: T, function: impl Fn(T, A) -> T) -> T {
        for &value in values {
            state = function(state, value);
        }
        state
    }
    dispatch!(Level::new(), _ => reduce(values, start, function))
}

/// Asks for the memory at an address, which need not be valid, to be brought into cache.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and never faults, and every x86-64 has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}
