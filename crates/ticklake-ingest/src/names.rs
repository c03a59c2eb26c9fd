//! Finding columns and files by name.

use glob::{MatchOptions, Pattern};
use ticklake_core::Error;

use crate::cell::quoted;

/// Where a name is: as spelt, or else in another letter case.
pub(crate) fn find<'a>(mut names: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    names.clone().position(|each| each == name).or_else(|| names.position(|each| each.eq_ignore_ascii_case(name)))
}

/// Whether a name is the one given, in any letter case, where `*` stands for any text.
pub(crate) fn is_like(name: &str, given: &str) -> bool {
    let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
    let pattern = || given.split('*').map(Pattern::escape).collect::<Vec<_>>().join("*");
    match given.contains('*') {
        true => Pattern::new(&pattern()).is_ok_and(|pattern| pattern.matches_with(name, options)),
        false => name.eq_ignore_ascii_case(given),
    }
}

/// The columns that an option names: one, or with `*` any number.
pub(crate) fn select<'a>(names: impl Iterator<Item = &'a str> + Clone, given: &str) -> Vec<usize> {
    match find(names.clone(), given) {
        Some(place) => vec![place],
        None => names.enumerate().filter(|(_, name)| is_like(name, given)).map(|(place, _)| place).collect(),
    }
}

pub(crate) fn no_column<'a>(name: &str, names: impl Iterator<Item = &'a str> + Clone) -> Error {
    Error::invalid(format!("there is no column \"{name}\" among {}", list(names.clone()))).suggest(name, names)
}

/// Names, quoted, for a message.
pub(crate) fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 20;
    let show = |(place, name): (usize, &str)| if place < MOST { quoted(name.as_bytes()) } else { "...".to_owned() };
    names.into_iter().take(MOST + 1).enumerate().map(show).collect::<Vec<_>>().join(", ")
}
