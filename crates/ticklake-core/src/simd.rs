//! Plain loops over slices, compiled for each instruction set and chosen at run time.

use fearless_simd::{Level, dispatch};

/// A bit for each row.
pub type Bits = arrow_buffer::BooleanBuffer;

/// Appends items in a loop that is inlined, and so compiled for the caller's instruction set.
#[inline(always)]
pub fn extend<T>(out: &mut Vec<T>, items: impl ExactSizeIterator<Item = T>) {
    out.reserve(items.len());
    let mut written = 0;
    for (slot, item) in out.spare_capacity_mut().iter_mut().zip(items) {
        slot.write(item);
        written += 1;
    }
    // SAFETY: so many slots after the old length were written just above.
    unsafe { out.set_len(out.len() + written) };
}

/// Collects items as [`extend`] appends them.
#[inline(always)]
pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut out = Vec::with_capacity(items.len());
    extend(&mut out, items);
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
pub fn bits<A: Copy>(values: &[A], test: impl Fn(A) -> bool + Copy) -> Bits {
    bits_of_pairs(values, values, move |value, _| test(value))
}

/// A bit for each pair of values, which is set if they pass a test. A side that has one value is repeated.
pub fn zip_bits<A: Copy, B: Copy>(left: &[A], right: &[B], test: impl Fn(A, B) -> bool + Copy) -> Bits {
    match (left, right) {
        (_, &[b]) => bits(left, move |a| test(a, b)),
        (&[a], _) => bits(right, move |b| test(a, b)),
        _ => bits_of_pairs(left, right, test),
    }
}

fn bits_of_pairs<A: Copy, B: Copy>(left: &[A], right: &[B], test: impl Fn(A, B) -> bool + Copy) -> Bits {
    #[inline(always)]
    fn word<A: Copy, B: Copy>(left: &[A], right: &[B], test: impl Fn(A, B) -> bool) -> u64 {
        let mut word = 0;
        for (bit, (&a, &b)) in left.iter().zip(right).enumerate() {
            word |= u64::from(test(a, b)) << bit;
        }
        word
    }
    let ((lefts, left_rest), (rights, right_rest)) = (left.as_chunks::<64>(), right.as_chunks::<64>());
    let mut words = Vec::with_capacity(lefts.len() + 1);
    dispatch!(Level::new(), _ => {
        for (left, right) in lefts.iter().zip(rights) {
            words.push(word(left, right, test));
        }
    });
    words.push(word(left_rest, right_rest, test));
    Bits::new(words.into(), 0, left.len())
}

/// Each bit as 0 or 1.
pub fn unpack(bits: &Bits) -> Vec<i64> {
    let mut values = Vec::with_capacity(bits.len() + 64);
    dispatch!(Level::new(), _ => {
        for word in bits.bit_chunks().iter_padded() {
            values.extend(std::array::from_fn::<_, 64, _>(|bit| (word >> bit & 1) as i64));
        }
    });
    values.truncate(bits.len());
    values
}

/// Slices, end to end.
pub fn concat<'a, T: Copy + 'a>(slices: impl Iterator<Item = &'a [T]> + Clone) -> Vec<T> {
    let mut values = Vec::with_capacity(slices.clone().map(<[T]>::len).sum());
    // Short slices from all over memory would each wait for it in turn.
    let mut ahead = slices.clone().skip(8);
    for slice in slices {
        ahead.next().unwrap_or_default().chunks(64 / size_of::<T>()).take(16).for_each(|line| prefetch(line.as_ptr()));
        match slice {
            [only] => values.push(*only),
            _ => values.extend_from_slice(slice),
        }
    }
    values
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
