//! q's `like`: `*` for any run, `?` for one character, and `[a-c]` or `[^a]` for one of a set.

use std::ops::RangeInclusive;

use ticklake_core::{Error, Result};

enum Item {
    AnyRun,
    /// One character that is in one of the ranges or, if `excluded`, in none.
    One {
        ranges: Vec<RangeInclusive<char>>,
        excluded: bool,
    },
}

pub(super) struct Pattern(Vec<Item>);

impl Pattern {
    pub(super) fn new(pattern: &str) -> Result<Self> {
        let (mut items, mut rest) = (Vec::new(), pattern.chars());
        while let Some(next) = rest.next() {
            items.push(match next {
                '*' => Item::AnyRun,
                '?' => Item::One { ranges: Vec::new(), excluded: true },
                '[' => {
                    let set = rest.as_str().strip_prefix('^').unwrap_or(rest.as_str());
                    let excluded = set.len() < rest.as_str().len();
                    // A bracket that comes first is a member.
                    let Some((end, _)) = set.char_indices().skip(1).find(|(_, member)| *member == ']') else {
                        return Err(Error::invalid(format!("like: the pattern \"{pattern}\" has a [ with no ]")));
                    };
                    rest = set[end + 1..].chars();
                    Item::One { ranges: ranges(&set[..end].chars().collect::<Vec<_>>()), excluded }
                }
                literal => Item::One { ranges: vec![literal..=literal], excluded: false },
            });
        }
        Ok(Self(items))
    }

    /// Only the latest `*` is ever retried, so the cost is at worst the product of the two lengths.
    pub(super) fn matches(&self, text: &str) -> bool {
        let (mut item, mut rest) = (0, text.chars());
        let mut retry = None;
        loop {
            match self.0.get(item) {
                Some(Item::AnyRun) => retry = Some((item, rest.clone())),
                Some(Item::One { ranges, excluded })
                    if rest
                        .next()
                        .is_some_and(|next| ranges.iter().any(|range| range.contains(&next)) != *excluded) => {}
                None if rest.as_str().is_empty() => return true,
                _ => {
                    let Some((run, after_run)) = &mut retry else { return false };
                    if after_run.next().is_none() {
                        return false;
                    }
                    (item, rest) = (*run, after_run.clone());
                }
            }
            item += 1;
        }
    }
}

fn ranges(mut members: &[char]) -> Vec<RangeInclusive<char>> {
    let mut ranges = Vec::new();
    while let [first, '-', last, rest @ ..] | [first @ last, rest @ ..] = members {
        ranges.push(*first..=*last);
        members = rest;
    }
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_the_whole_text() {
        let cases = [
            ("*OW", "DOW", true),
            ("*OW", "DOWN", false),
            ("a*b*c", "abxbc", true),
            ("*", "", true),
            ("?", "", false),
            ("?", "é", true),
            ("ibm", "IBM", false),
            ("[^D]?[A-M]", "IBM", true),
            ("[^I]*", "IBM", false),
            ("[*]", "*", true),
            ("[]a-]", "-", true),
        ];
        for (pattern, text, want) in cases {
            assert_eq!(Pattern::new(pattern).unwrap().matches(text), want, "{text} like {pattern}");
        }
        assert!(Pattern::new("[ab").is_err());
    }
}
