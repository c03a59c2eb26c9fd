//! Text columns: a code for each row, and a dictionary.

use std::cell::RefCell;
use std::sync::Arc;

use arrow_array::LargeStringArray;
use arrow_buffer::ScalarBuffer;
use foldhash::HashMap;

use super::Dictionary;

/// The values of a symbol or string column.
///
/// Symbols share a small sorted dictionary, so work on them is work on integers. Strings are usually *plain*: one
/// entry for each row.
#[derive(Debug, Clone)]
pub struct Text {
    codes: ScalarBuffer<u32>,
    dictionary: Arc<Dictionary>,
}

impl Text {
    /// Text from codes, each of which must be an entry of `dictionary`.
    pub fn new(codes: impl Into<ScalarBuffer<u32>>, dictionary: Arc<Dictionary>) -> Self {
        Self { codes: codes.into(), dictionary }
    }

    /// Text with an entry for each row.
    pub fn plain<S: AsRef<str>>(values: impl IntoIterator<Item = S>) -> Self {
        Self::entries_of(Dictionary::new(LargeStringArray::from_iter_values(values.into_iter().collect::<Vec<_>>())))
    }

    /// One entry of a dictionary, `rows` times. The batches of a large id share their codes.
    pub fn repeat(code: u32, rows: usize, dictionary: Arc<Dictionary>) -> Self {
        const MOST_KEPT: usize = 1 << 18;
        thread_local!(static LATEST: RefCell<ScalarBuffer<u32>> = RefCell::new(Vec::new().into()));
        let codes = LATEST.with_borrow_mut(|latest| match rows {
            _ if latest.first() == Some(&code) && rows <= latest.len() => latest.slice(0, rows),
            2..=MOST_KEPT => {
                *latest = vec![code; rows + rows / 8].into();
                latest.slice(0, rows)
            }
            _ => vec![code; rows].into(),
        });
        Self::new(codes, dictionary)
    }

    /// A row for each entry of a dictionary.
    pub fn entries_of(dictionary: Arc<Dictionary>) -> Self {
        Self::new((0..dictionary.len() as u32).collect::<Vec<_>>(), dictionary)
    }

    /// Other rows over the same dictionary.
    pub fn with_codes(&self, codes: impl Into<ScalarBuffer<u32>>) -> Self {
        Self::new(codes, self.dictionary.clone())
    }

    /// Each row's code.
    pub fn codes(&self) -> &ScalarBuffer<u32> {
        &self.codes
    }

    /// What the codes stand for.
    pub fn dictionary(&self) -> &Arc<Dictionary> {
        &self.dictionary
    }

    /// The text in one row.
    #[inline]
    pub fn get(&self, row: usize) -> &str {
        self.dictionary.get(self.codes[row] as usize)
    }

    /// The text in each row.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.codes.iter().map(|&code| self.dictionary.get(code as usize))
    }

    pub(super) fn bytes(&self) -> usize {
        let entry = 8 + self.dictionary.entries().value_data().len() / self.dictionary.len().max(1);
        self.codes.len() * 4 + self.codes.len().min(self.dictionary.len()) * entry
    }

    /// Applies a function to each row's text, calling it once for each entry if those are fewer.
    pub fn map<T: Copy>(&self, function: impl Fn(&str) -> T) -> Vec<T> {
        if self.codes.len() < self.dictionary.len() {
            return self.iter().map(function).collect();
        }
        let by_code: Vec<T> = self.dictionary.iter().map(function).collect();
        self.codes.iter().map(|&code| by_code[code as usize]).collect()
    }

    /// The same text over a sorted dictionary.
    pub fn sorted(&self) -> Self {
        if self.dictionary.is_sorted() { self.clone() } else { self.compacted() }
    }

    /// The same text over a sorted dictionary of just the entries that are used.
    pub fn compacted(&self) -> Self {
        let mut used = vec![false; self.dictionary.len()];
        self.codes.iter().for_each(|&code| used[code as usize] = true);
        let mut distinct = TextBuilder::default();
        let entries = self.dictionary.iter().zip(used);
        let first_seen: Vec<u32> = entries.map(|(text, used)| if used { distinct.code(text) } else { 0 }).collect();
        distinct.codes = self.codes.iter().map(|&code| first_seen[code as usize]).collect();
        distinct.finish()
    }

    /// The same text over the sorted dictionary `wider`, which must hold every entry.
    pub fn recoded(&self, wider: &Arc<Dictionary>) -> Self {
        if self.dictionary.same_as(wider) {
            return Self::new(self.codes.clone(), wider.clone());
        }
        self.translated(&self.dictionary.codes_in(wider), wider)
    }

    /// Text over another dictionary, in which each code `c` has become `new_codes[c]`.
    pub fn translated(&self, new_codes: &[u32], dictionary: &Arc<Dictionary>) -> Self {
        Self::new(self.codes.iter().map(|&code| new_codes[code as usize]).collect::<Vec<_>>(), dictionary.clone())
    }

    /// The same texts over one sorted dictionary, so that their codes compare.
    pub fn unify(texts: &[&Self]) -> Vec<Self> {
        let dictionary = Dictionary::union(texts.iter().map(|text| &text.dictionary));
        texts.iter().map(|text| text.recoded(&dictionary)).collect()
    }

    /// The same texts over one dictionary, unless that would cost more than copying them row by row.
    pub(super) fn over_one_dictionary(texts: &[&Self]) -> Option<Vec<Self>> {
        let first = texts.first()?;
        if texts.iter().all(|text| Arc::ptr_eq(&text.dictionary, &first.dictionary)) {
            return Some(texts.iter().map(|text| (*text).clone()).collect());
        }
        texts.iter().all(|text| text.dictionary.is_sorted()).then(|| Self::unify(texts))
    }
}

/// Collects repetitive text, row by row, into a [`Text`] with a sorted dictionary.
#[derive(Debug, Default)]
pub struct TextBuilder<'a> {
    seen: HashMap<&'a str, u32>,
    codes: Vec<u32>,
}

impl<'a> TextBuilder<'a> {
    /// Adds a row.
    #[inline]
    pub fn push(&mut self, text: &'a str) {
        let code = self.code(text);
        self.codes.push(code);
    }

    #[inline]
    fn code(&mut self, text: &'a str) -> u32 {
        let next = self.seen.len() as u32;
        *self.seen.entry(text).or_insert(next)
    }

    /// The rows that were added.
    pub fn finish(mut self) -> Text {
        let mut entries: Vec<(&str, u32)> = self.seen.into_iter().collect();
        entries.sort_unstable();
        let mut sorted_codes = vec![0; entries.len()];
        for (sorted, (_, first_seen)) in entries.iter().enumerate() {
            sorted_codes[*first_seen as usize] = sorted as u32;
        }
        self.codes.iter_mut().for_each(|code| *code = sorted_codes[*code as usize]);
        Text::new(self.codes, Dictionary::new(LargeStringArray::from_iter_values(entries.iter().map(|entry| entry.0))))
    }
}
