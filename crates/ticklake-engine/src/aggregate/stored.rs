//! States as a table holds them: a long column for each word. Bars keep these, so that they roll up exactly.

use ticklake_core::expr::State;
use ticklake_core::{Column, Error, Result, Type};

use super::{Merge, Mergeable, Partition, States, mergeable};

/// An aggregate whose arguments are the words of its own states.
pub(crate) struct OfStates(Box<dyn Mergeable>);

impl OfStates {
    /// Checks that a state has so many words.
    pub(crate) fn new(state: State, words: usize) -> Result<Self> {
        let aggregate = mergeable(state.aggregate, &[state.input]).filter(|aggregate| aggregate.words() == Some(words));
        aggregate
            .map(Self)
            .ok_or_else(|| Error::invalid(format!("the state of {:?} is not {words} words", state.aggregate)))
    }

    /// The value of each row's state.
    pub(crate) fn finish_each(&self, words: &[Column]) -> Result<Column> {
        self.0.finish(interleave(words))
    }
}

impl Mergeable for OfStates {
    fn states(&self, words: &[Column], _times: Option<&[i64]>, partition: Partition) -> States {
        self.0.regroup(&interleave(words), partition)
    }

    fn merge(&self, states: &[&States], merge: Merge) -> States {
        self.0.merge(states, merge)
    }

    fn finish(&self, states: States) -> Result<Column> {
        self.0.finish(states)
    }

    fn words(&self) -> Option<usize> {
        self.0.words()
    }
}

fn interleave(words: &[Column]) -> States {
    if let [only] = words {
        return vec![only.clone()];
    }
    let mut states = vec![0; words.iter().map(Column::len).sum()];
    for (place, word) in words.iter().enumerate() {
        states.chunks_exact_mut(words.len()).zip(word.as_ints().iter()).for_each(|(state, word)| state[place] = *word);
    }
    vec![Column::ints(Type::Long, states)]
}

/// One word of each state of an aggregate whose states have `words`.
pub(crate) fn word_of(states: &States, word: usize, words: usize) -> Column {
    Column::ints(Type::Long, states[0].as_ints().chunks_exact(words).map(|state| state[word]).collect::<Vec<_>>())
}
