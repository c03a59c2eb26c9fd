//! A window's values as counts by rank, which a tick enters and leaves exactly.
//!
//! A cursor stays on the rank that was last asked for. The next window's median is at most a step away for each tick
//! that came or went, and a tree of bits makes a step over absent ranks logarithmic.

/// A distinct value within a window.
#[derive(Clone, Copy, Default)]
pub(super) struct Ranked {
    pub(super) rank: usize,
    /// How many values are less.
    pub(super) below: usize,
    /// How many are the same.
    pub(super) equal: usize,
}

pub(super) struct Counts {
    of_rank: Vec<u32>,
    /// A bit for each rank that is present, then one for each word of those that has any, and so on.
    present: Vec<Vec<u64>>,
    rank: usize,
    below: usize,
}

impl Counts {
    pub(super) fn new(ranks: usize) -> Self {
        let words = std::iter::successors(Some(ranks.div_ceil(64)), |&words| (words > 1).then(|| words.div_ceil(64)));
        Self { of_rank: vec![0; ranks], present: words.map(|words| vec![0; words]).collect(), rank: 0, below: 0 }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, rank: usize, change: i32) {
        let count = &mut self.of_rank[rank];
        *count = count.wrapping_add_signed(change);
        self.below = self.below.wrapping_add_signed(change as isize * isize::from(rank < self.rank));
        let (mut bit, mut is_set) = (rank, *count > 0);
        for words in &mut self.present {
            let word = &mut words[bit / 64];
            *word = *word & !(1 << (bit % 64)) | u64::from(is_set) << (bit % 64);
            (bit, is_set) = (bit / 64, *word != 0);
        }
    }

    /// The value at a place in sorted order, which must be below the number of values.
    #[inline(always)]
    pub(super) fn at(&mut self, place: usize) -> Ranked {
        while self.below > place {
            self.rank = self.neighbour::<false>();
            self.below -= self.of_rank[self.rank] as usize;
        }
        while self.below + self.of_rank[self.rank] as usize <= place {
            self.below += self.of_rank[self.rank] as usize;
            self.rank = self.neighbour::<true>();
        }
        Ranked { rank: self.rank, below: self.below, equal: self.of_rank[self.rank] as usize }
    }

    /// The nearest rank that is present above or below the cursor's. There must be one.
    #[inline(always)]
    fn neighbour<const ABOVE: bool>(&self) -> usize {
        let beyond = |bit: usize| if ABOVE { !1 << (bit % 64) } else { !(u64::MAX << (bit % 64)) };
        let nearest = |word: u64| if ABOVE { word.trailing_zeros() } else { word.ilog2() } as usize;
        let (mut level, mut bit) = (0, self.rank);
        while self.present[level][bit / 64] & beyond(bit) == 0 {
            (level, bit) = (level + 1, bit / 64);
        }
        let found = bit / 64 * 64 + nearest(self.present[level][bit / 64] & beyond(bit));
        self.present[..level].iter().rfold(found, |word, words| word * 64 + nearest(words[word]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_those_of_a_sorted_list() {
        let mut random = fastrand::Rng::with_seed(8);
        for ranks in [1, 64, 65, 5000, 300_000] {
            let (mut counts, mut held) = (Counts::new(ranks), Vec::new());
            for _ in 0..2000 {
                if held.len() > random.usize(1..40) {
                    counts.add(held.remove(random.usize(0..held.len())), -1);
                } else {
                    held.push(random.usize(0..ranks));
                    counts.add(held[held.len() - 1], 1);
                    held.sort_unstable();
                }
                let place = random.usize(0..held.len());
                let Ranked { rank, below, equal } = counts.at(place);
                let count =
                    |test: fn(&usize, &usize) -> bool| held.iter().filter(|each| test(each, &held[place])).count();
                assert_eq!((rank, below, equal), (held[place], count(usize::lt), count(usize::eq)));
            }
        }
    }
}
