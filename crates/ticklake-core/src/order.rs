//! Stable sorting and grouping of rows. Null equals null and is below every value; text compares by bytes.
//!
//! Every key becomes an unsigned rank, and neighbouring keys are packed into one word while they fit. The words are then
//! dealt into buckets, not compared: ids, buckets and times are dense enough for that to take a pass or two.

use std::hint::select_unpredictable;

use crate::{Column, Data, NO_ROW, NULL, simd};

/// Up to this many rows, insertion beats another pass of dealing.
const INSERTION_ROWS: usize = 24;
/// The counters of one pass stay in the second-level cache.
const MOST_BUCKET_BITS: u32 = 16;

/// A key's order, as a word for each row that is below `1 << bits`.
struct Ranks {
    words: Vec<u64>,
    bits: u32,
    /// How many of those bits belong to keys after the first.
    minor_bits: u32,
}

impl Ranks {
    fn of(column: &Column, descending: bool) -> Self {
        match column.data() {
            Data::Ints(values) => Self::spread(values, |value| (value ^ NULL) as u64, descending),
            Data::Floats(values) => Self::spread(values, |value| (float_order(value) ^ NULL) as u64, descending),
            Data::Text(text) => Self::spread(text.sorted().codes(), |code| u64::from(code) + 1, descending),
        }
    }

    /// `word` makes null 0. It is moved up to just below the least value, so that it does not stretch the range.
    fn spread<T: Copy>(values: &[T], word: impl Fn(T) -> u64 + Copy, descending: bool) -> Self {
        let (least, below, greatest) =
            simd::reduce(values, (u64::MAX, u64::MAX, 0), move |(least, below, most), value| {
                (least.min(word(value)), below.min(word(value).wrapping_sub(1)), most.max(word(value)))
            });
        let below = below.max(least);
        let bits = u64::BITS - greatest.saturating_sub(below).leading_zeros();
        let flip = if descending { u64::MAX.unbounded_shr(u64::BITS - bits) } else { 0 };
        Self { words: simd::map(values, move |value| word(value).saturating_sub(below) ^ flip), bits, minor_bits: 0 }
    }

    /// The keys' ranks in as few words as hold them, most significant first.
    fn packed<'a>(keys: impl Iterator<Item = (&'a Column, bool)>) -> Vec<Self> {
        let mut packed: Vec<Self> = Vec::new();
        for Self { words, bits, .. } in keys.map(|(column, descending)| Self::of(column, descending)) {
            match packed.last_mut() {
                Some(last) if last.bits + bits < u64::BITS => {
                    last.words = simd::zip(&last.words, &words, move |major, minor| major << bits | minor);
                    (last.bits, last.minor_bits) = (last.bits + bits, last.minor_bits + bits);
                }
                _ => packed.push(Self { words, bits, minor_bits: 0 }),
            }
        }
        packed
    }

    /// The order of the rows, and their words in that order.
    fn sort(self) -> (Vec<u32>, Vec<u64>) {
        let Self { words, bits, minor_bits } = self;
        let rows = 0..words.len() as u32;
        if words.is_sorted() {
            return (rows.collect(), words);
        }
        // The later keys are often in order already, as ids are within a bucket and times within an id.
        let by_first_key = (1..bits).contains(&minor_bits).then_some(minor_bits);
        for shift in by_first_key.into_iter().chain([0]) {
            if bits - shift <= MOST_BUCKET_BITS.min(words.len().ilog2() + 2) {
                let mut order = vec![0; words.len()];
                deal(rows.clone(), &mut order, 1 << (bits - shift), |&row| (words[row as usize] >> shift) as usize);
                let sorted: Vec<u64> = order.iter().map(|&row| words[row as usize]).collect();
                if sorted.is_sorted() {
                    return (order, sorted);
                }
            }
        }
        let row_bits = words.len().ilog2() + 1;
        if bits + row_bits <= u64::BITS {
            // Half the bytes to move, if a word has room for its row.
            let mut items = words;
            items.iter_mut().zip(0..).for_each(|(word, row)| *word = *word << row_bits | row);
            let mut scratch = vec![0; items.len()];
            sort_items(&mut items, &mut scratch, move |item| item >> row_bits);
            let order = simd::map(&items, move |item| (item & !(u64::MAX << row_bits)) as u32);
            items.iter_mut().for_each(|item| *item >>= row_bits);
            return (order, items);
        }
        let mut items: Vec<(u64, u32)> = words.into_iter().zip(rows).collect();
        let mut scratch = vec![(0, 0); items.len()];
        sort_items(&mut items, &mut scratch, |item| item.0);
        (items.iter().map(|item| item.1).collect(), items.iter().map(|item| item.0).collect())
    }
}

/// An integer that orders as a float does, with NaN as null and the two zeros alike.
#[inline(always)]
pub fn float_order(value: f64) -> i64 {
    if value.is_nan() { NULL } else { flip((value + 0.0).to_bits() as i64) }
}

/// The float that has this [`float_order`].
#[inline(always)]
pub fn float_of_order(order: i64) -> f64 {
    f64::from_bits(flip(order) as u64)
}

/// Reverses the order of the negative numbers. Null becomes a NaN's bits.
#[inline(always)]
fn flip(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// The row numbers in the order of `keys`, each a column and whether it descends. Ties keep their order.
pub fn sort_rows(keys: &[(&Column, bool)], rows: usize) -> Vec<u32> {
    order_of(Ranks::packed(keys.iter().copied()), rows).0
}

/// A number for each row's keys, from 0 and ascending as they do, and a row that has each number.
pub fn label_rows(keys: &[&Column], rows: usize) -> (Vec<u32>, Vec<u32>) {
    match &Ranks::packed(keys.iter().map(|key| (*key, false)))[..] {
        [Ranks { words, bits, .. }] if *bits <= rows.max(1).ilog2() + 2 => {
            let mut examples = vec![NO_ROW; 1 << bits];
            (0..).zip(words).for_each(|(row, &word)| examples[word as usize] = row);
            let mut used = 0;
            let mut number = |row: &u32| {
                used += u32::from(*row != NO_ROW);
                used.wrapping_sub(1)
            };
            let numbers: Vec<u32> = examples.iter().map(&mut number).collect();
            examples.retain(|&row| row != NO_ROW);
            (words.iter().map(|&word| numbers[word as usize]).collect(), examples)
        }
        _ => {
            let grouping = Grouping::by(keys, rows);
            (grouping.labels(), grouping.firsts())
        }
    }
}

/// Rows gathered by equal keys.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grouping {
    /// The row numbers, by ascending keys. Within a group they keep their order.
    pub order: Vec<u32>,
    /// Where each group starts in `order`, and then the number of rows.
    pub bounds: Vec<u32>,
}

impl Grouping {
    /// Groups `rows` rows by `keys`. With no keys they are one group, unless there are none.
    pub fn by(keys: &[&Column], rows: usize) -> Self {
        let ranks = Ranks::packed(keys.iter().map(|key| (*key, false)));
        let minor_keys: Vec<Vec<u64>> = ranks.iter().skip(1).map(|key| key.words.clone()).collect();
        let (order, words) = order_of(ranks, rows);
        let mut bounds = vec![0; rows + 1];
        let mut groups = usize::from(rows > 0);
        for place in 1..rows {
            let differs = |key: &Vec<u64>| key[order[place - 1] as usize] != key[order[place] as usize];
            bounds[groups] = place as u32;
            groups += usize::from((words[place - 1] != words[place]) | minor_keys.iter().any(differs));
        }
        bounds[groups] = rows as u32;
        bounds.truncate(groups + 1);
        Self { order, bounds }
    }

    /// Groups rows by labels that are all below `limit`.
    pub fn by_labels(labels: &[u32], limit: usize) -> Self {
        let mut order = vec![0; labels.len()];
        let ends = deal(0..labels.len() as u32, &mut order, limit, |&row| labels[row as usize] as usize);
        let mut bounds = [&[0], &ends[..]].concat();
        bounds.dedup();
        Self { order, bounds }
    }

    /// The number of groups.
    pub fn groups(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The rows of each group.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.bounds.windows(2).map(|group| &self.order[group[0] as usize..group[1] as usize])
    }

    /// The first row of each group.
    pub fn firsts(&self) -> Vec<u32> {
        self.iter().map(|rows| rows[0]).collect()
    }

    /// The number of each row's group.
    pub fn labels(&self) -> Vec<u32> {
        let mut labels = vec![0; self.order.len()];
        for (group, rows) in self.iter().enumerate() {
            rows.iter().for_each(|&row| labels[row as usize] = group as u32);
        }
        labels
    }
}

/// The order of the rows, and the most significant words in that order.
fn order_of(mut keys: Vec<Ranks>, rows: usize) -> (Vec<u32>, Vec<u64>) {
    let Some(least_significant) = keys.pop() else { return ((0..rows as u32).collect(), vec![0; rows]) };
    keys.into_iter().rfold(least_significant.sort(), |(order, _), key| {
        let (places, words) = Ranks { words: order.iter().map(|&row| key.words[row as usize]).collect(), ..key }.sort();
        (places.iter().map(|&place| order[place as usize]).collect(), words)
    })
}

/// A counting sort. Returns where each bucket ends.
fn deal<T>(
    items: impl Iterator<Item = T> + Clone,
    out: &mut [T],
    buckets: usize,
    bucket: impl Fn(&T) -> usize,
) -> Vec<u32> {
    let mut next = vec![0_u32; buckets];
    items.clone().for_each(|item| next[bucket(&item)] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for item in items {
        let place = &mut next[bucket(&item)];
        out[*place as usize] = item;
        *place += 1;
    }
    next
}

/// Deals by the leading bits of the range, again within each crowded bucket, and finishes by insertion.
fn sort_items<T: Copy>(items: &mut [T], scratch: &mut [T], key: impl Fn(T) -> u64 + Copy) {
    if items.len() > INSERTION_ROWS {
        let (least, greatest) =
            simd::reduce(items, (u64::MAX, 0), move |(least, most), item| (least.min(key(item)), most.max(key(item))));
        if least == greatest {
            return;
        }
        // Beyond the cache, few buckets keep the writes sequential.
        let bucket_bits =
            if items.len() >> MOST_BUCKET_BITS > 1 { 8 } else { MOST_BUCKET_BITS.min(items.len().ilog2() + 1) };
        let shift = ((greatest - least).ilog2() + 1).saturating_sub(bucket_bits);
        let ends =
            deal(items.iter().copied(), scratch, 1 << bucket_bits, |&item| ((key(item) - least) >> shift) as usize);
        items.copy_from_slice(scratch);
        ends.iter().fold(0, |start, &end| {
            let bucket = start..end as usize;
            if bucket.len() > INSERTION_ROWS {
                sort_items(&mut items[bucket.clone()], &mut scratch[bucket.clone()], key);
            }
            bucket.end
        });
        // Most buckets have an item or two. Passes that take no branch leave insertion little to mispredict.
        for _ in 0..2 {
            let mut carried = items[0];
            for place in 1..items.len() {
                let next = items[place];
                let is_less = key(next) < key(carried);
                items[place - 1] = select_unpredictable(is_less, next, carried);
                carried = select_unpredictable(is_less, carried, next);
            }
            items[items.len() - 1] = carried;
        }
    }
    for unsorted in 1..items.len() {
        let (item, mut place) = (items[unsorted], unsorted);
        while place > 0 && key(items[place - 1]) > key(item) {
            items[place] = items[place - 1];
            place -= 1;
        }
        items[place] = item;
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering;

    use super::*;
    use crate::{Text, Type, Value};

    fn random_key(random: &mut fastrand::Rng, rows: usize) -> Column {
        let spread = 1_i64 << random.u32(1..63);
        match random.u8(0..3) {
            0 => {
                let value = |_| if random.u8(0..9) == 0 { NULL } else { random.i64(-spread..spread) };
                Column::ints(Type::Long, (0..rows).map(value).collect::<Vec<_>>())
            }
            1 => {
                let special = [f64::NAN, 0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY];
                let value =
                    |_| special.get(random.usize(0..20)).copied().unwrap_or(random.i64(-spread..spread) as f64 / 4.0);
                Column::floats((0..rows).map(value).collect::<Vec<_>>())
            }
            _ => Column::text(Type::String, Text::plain((0..rows).map(|_| ["", "a", "B", "ab"][random.usize(0..4)]))),
        }
    }

    fn compare(a: &Value, b: &Value) -> Ordering {
        match (a, b) {
            _ if a.is_null() || b.is_null() => b.is_null().cmp(&a.is_null()),
            (Value::Int(_, a), Value::Int(_, b)) => a.cmp(b),
            (Value::Float(a), Value::Float(b)) => a.partial_cmp(b).unwrap(),
            (Value::Text(a), Value::Text(b)) => a.cmp(b),
            _ => unreachable!(),
        }
    }

    #[test]
    fn sorts_and_groups_as_a_comparison_sort_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..300 {
            let rows = if round == 0 { 140_000 } else { random.usize(0..400) };
            let columns: Vec<Column> = (0..random.usize(1..4)).map(|_| random_key(&mut random, rows)).collect();
            let keys: Vec<(&Column, bool)> =
                columns.iter().map(|column| (column, round % 2 == 1 && random.bool())).collect();
            let by_keys = |a: &u32, b: &u32| {
                let orders = keys.iter().map(|(column, descending)| {
                    let order = compare(&column.value(*a as usize), &column.value(*b as usize));
                    if *descending { order.reverse() } else { order }
                });
                orders.fold(Ordering::Equal, Ordering::then)
            };
            let mut want: Vec<u32> = (0..rows as u32).collect();
            want.sort_by(by_keys);
            assert_eq!(sort_rows(&keys, rows), want);
            if round % 2 == 0 {
                let grouping = Grouping::by(&columns.iter().collect::<Vec<_>>(), rows);
                let (labels, examples) = label_rows(&columns.iter().collect::<Vec<_>>(), rows);
                assert_eq!(labels, grouping.labels());
                assert!(examples.iter().map(|&row| labels[row as usize]).eq(0..grouping.groups() as u32));
                assert!(grouping.iter().eq(want.chunk_by(|a, b| by_keys(a, b).is_eq())));
            }
        }
    }
}
