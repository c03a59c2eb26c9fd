//! The values that a text column's codes stand for.

use std::cmp::Ordering;
use std::sync::{Arc, OnceLock};

use arrow_array::{Array, ArrayRef, LargeStringArray, StringArray};

/// A list of texts, addressed by code.
///
/// A *sorted* dictionary holds distinct texts in byte order, so its codes compare as its texts do, and the empty text,
/// which is null, can only be code 0.
#[derive(Debug)]
pub struct Dictionary {
    entries: LargeStringArray,
    is_sorted: bool,
    /// Each entry's [`head`], once two dictionaries have been compared.
    heads: OnceLock<Vec<u64>>,
    arrow: OnceLock<ArrayRef>,
}

impl Dictionary {
    /// A dictionary of these entries, in their order.
    pub fn new(entries: LargeStringArray) -> Arc<Self> {
        let is_sorted = (1..entries.len()).all(|code| entries.value(code - 1) < entries.value(code));
        Arc::new(Self { entries, is_sorted, heads: OnceLock::new(), arrow: OnceLock::new() })
    }

    /// The sorted dictionary of the distinct `texts`.
    pub fn sorted<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> Arc<Self> {
        let mut texts: Vec<S> = texts.into_iter().collect();
        // The stable sort merges runs, which is what a union of sorted dictionaries is made of.
        texts.sort_by(|a, b| a.as_ref().cmp(b.as_ref()));
        texts.dedup_by(|a, b| a.as_ref() == b.as_ref());
        Self::new(LargeStringArray::from_iter_values(texts))
    }

    /// The sorted dictionary of every entry of several. If they are all alike, it is the first of them.
    pub fn union<'a>(dictionaries: impl IntoIterator<Item = &'a Arc<Self>>) -> Arc<Self> {
        let mut dictionaries: Vec<&Arc<Self>> = dictionaries.into_iter().collect();
        dictionaries.dedup_by(|a, b| a.same_as(b));
        match dictionaries[..] {
            [only] if only.is_sorted => only.clone(),
            [_, _, ..] if dictionaries.iter().all(|each| each.is_sorted) => {
                let (left, right) = dictionaries.split_at(dictionaries.len() / 2);
                Self::union(left.iter().copied()).merged(Self::union(right.iter().copied()))
            }
            _ => {
                let distinct: foldhash::HashSet<&str> = dictionaries.iter().flat_map(|each| each.iter()).collect();
                Self::sorted(distinct)
            }
        }
    }

    /// The union of two sorted dictionaries. Neighbouring days share most of their symbols, so it is often one of them.
    fn merged(self: Arc<Self>, other: Arc<Self>) -> Arc<Self> {
        let mut shared = 0;
        self.walk(&other, |_, _, order| shared += usize::from(order.is_eq()));
        if let Some(wider) = [&self, &other].into_iter().find(|each| self.len() + other.len() - shared == each.len()) {
            return wider.clone();
        }
        let mut entries = Vec::with_capacity(self.len() + other.len() - shared);
        let (own, others) = self.walk(&other, |own, others, order| {
            entries.push(if order.is_le() { (&self, own) } else { (&other, others) })
        });
        entries.extend(
            (own..self.len()).map(|code| (&self, code)).chain((others..other.len()).map(|code| (&other, code))),
        );
        let heads: Vec<u64> = entries.iter().map(|(from, code)| from.heads()[*code]).collect();
        let entries = LargeStringArray::from_iter_values(entries.iter().map(|(from, code)| from.get(*code)));
        Arc::new(Self { entries, is_sorted: true, heads: heads.into(), arrow: OnceLock::new() })
    }

    /// Walks two sorted dictionaries together until one ends, showing `visit` the codes at hand and how their entries
    /// compare. Returns the codes at which it stopped.
    fn walk(&self, other: &Self, mut visit: impl FnMut(usize, usize, Ordering)) -> (usize, usize) {
        let (heads, other_heads, mut own, mut others) = (self.heads(), other.heads(), 0, 0);
        while let Some((head, other_head)) = heads.get(own).zip(other_heads.get(others)) {
            // Most entries are in both, and that is the branch to predict.
            if head == other_head && (*head as u8 != LONG || self.get(own) == other.get(others)) {
                visit(own, others, Ordering::Equal);
                (own, others) = (own + 1, others + 1);
            } else {
                let order = head.cmp(other_head).then_with(|| self.get(own).cmp(other.get(others)));
                visit(own, others, order);
                (own, others) = (own + usize::from(order.is_lt()), others + usize::from(order.is_gt()));
            }
        }
        (own, others)
    }

    fn heads(&self) -> &[u64] {
        self.heads.get_or_init(|| self.iter().map(head).collect())
    }

    /// Whether both have the same entries in the same order.
    pub fn same_as(&self, other: &Self) -> bool {
        let (a, b) = (&self.entries, &other.entries);
        std::ptr::eq(self, other) || (a.value_offsets() == b.value_offsets() && a.value_data() == b.value_data())
    }

    /// For each entry, its code in the sorted dictionary `wider`, or the code that it would have there.
    pub fn codes_in(&self, wider: &Self) -> Vec<u32> {
        let mut next = 0;
        let find = |text| {
            // Neighbouring days share most of their symbols, so the next entry is usually the one.
            let code = if next < wider.len() && wider.get(next) == text { next } else { wider.rank(text) };
            next = code + 1;
            code as u32
        };
        self.iter().map(find).collect()
    }

    /// The entries that two sorted dictionaries have in common, as pairs of their codes here and in `other`.
    pub fn shared_with(&self, other: &Self) -> Vec<(usize, usize)> {
        let mut shared = Vec::new();
        self.visit_shared(other, |own, others| shared.push((own, others)));
        shared
    }

    /// Shows `visit` each pair of [`Dictionary::shared_with`] in turn.
    #[inline]
    pub fn visit_shared(&self, other: &Self, mut visit: impl FnMut(usize, usize)) {
        if self.same_as(other) {
            (0..self.len()).for_each(|code| visit(code, code));
        } else if self.len() > other.len() / 16 {
            self.walk(other, |own, others, order| {
                if order.is_eq() {
                    visit(own, others);
                }
            });
        } else {
            // Searching is quicker for a few among many.
            let found = self.iter().enumerate().filter_map(|(own, text)| Some((own, other.find(text)?)));
            found.for_each(|(own, others)| visit(own, others));
        }
    }

    /// The code of a text in a sorted dictionary.
    pub fn find(&self, text: &str) -> Option<usize> {
        Some(self.rank(text)).filter(|&code| code < self.len() && self.get(code) == text)
    }

    /// How many entries of a sorted dictionary are below `text`.
    fn rank(&self, text: &str) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.get(middle) < text { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// The text for a code.
    #[inline]
    pub fn get(&self, code: usize) -> &str {
        self.entries.value(code)
    }

    /// The entries, by code.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len()).map(|code| self.get(code))
    }

    /// The entries, as Arrow holds them.
    pub fn entries(&self) -> &LargeStringArray {
        &self.entries
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether the entries are distinct and in byte order.
    pub fn is_sorted(&self) -> bool {
        self.is_sorted
    }

    /// Whether an entry is the empty text.
    pub fn has_null(&self) -> bool {
        self.entries.offsets().lengths().take(if self.is_sorted { 1 } else { usize::MAX }).any(|length| length == 0)
    }

    /// The entries other than null. Every batch of a result gets this same array, so it is sent once.
    pub(super) fn arrow_values(&self) -> ArrayRef {
        let build = || Arc::new(StringArray::from_iter_values(self.iter().skip(self.has_null().into()))) as ArrayRef;
        self.arrow.get_or_init(build).clone()
    }
}

/// The last byte of the [`head`] of a text that it does not hold whole.
const LONG: u8 = 8;

/// A text's first seven bytes and then its length, up to [`LONG`]. Heads that differ order as their texts do.
fn head(text: &str) -> u64 {
    let bytes =
        text.bytes().take(7).zip((1..8).rev()).fold(0, |head, (byte, place)| head | u64::from(byte) << (8 * place));
    bytes | text.len().min(LONG.into()) as u64
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn unions_and_intersections_are_those_of_sets() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..300 {
            let mut set = |_| -> BTreeSet<String> {
                let (stem, count) = ("a".repeat(random.usize(0..3) * 3), random.usize(0..80));
                let mut text = |_| {
                    (0..random.usize(0..4)).fold(stem.clone(), |text, _| text + ["\0", "a", "é"][random.usize(0..3)])
                };
                (0..count).map(&mut text).collect()
            };
            let sets: Vec<BTreeSet<String>> = (0..5).map(&mut set).collect();
            let dictionaries: Vec<_> = sets.iter().map(Dictionary::sorted).collect();
            assert!(Dictionary::union(&dictionaries).iter().eq(sets.iter().flatten().collect::<BTreeSet<_>>()));
            let [first, second, ..] = &dictionaries[..] else { unreachable!() };
            let shared = first.shared_with(second).into_iter().map(|(own, other)| (first.get(own), second.get(other)));
            assert!(shared.eq(sets[0].intersection(&sets[1]).map(|text| (&**text, &**text))));
        }
    }
}
