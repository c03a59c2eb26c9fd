//! A request's arguments, and readers of their values.
//!
//! A reader is any function of a JSON value. Its refusal names the value, and [`Arguments`] adds the argument's name.

use serde_json::{Map, Value as Json};
use ticklake_core::time::{ALL_TIME, Moment, Zone};
use ticklake_core::{Error, Result};
use ticklake_q::abridged;

/// A request whose arguments are all known to its API.
#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a>(&'a Map<String, Json>);

impl<'a> Arguments<'a> {
    /// Refuses a request with arguments that are in none of the lists `known`, and names them all.
    pub(crate) fn new(api: &str, request: &'a Json, known: &[&[&str]]) -> Result<Self> {
        let request = object(request).map_err(|error| error.about("the request"))?;
        let known = known.iter().copied().flatten();
        let unknown: Vec<&String> = request.keys().filter(|key| !known.clone().any(|name| name == key)).collect();
        let Some(first) = unknown.first() else { return Ok(Self(request)) };
        let names: Vec<String> = unknown.iter().map(|name| format!("\"{name}\"")).collect();
        Err(Error::invalid(format!("{api} has no argument {}", names.join(" or "))).suggest(first, known))
    }

    /// An argument as it was written, even if that is empty.
    pub(crate) fn written(self, name: &str) -> Option<&'a Json> {
        self.0.get(name)
    }

    /// Whether an argument is there and not empty.
    pub(crate) fn has(self, name: &str) -> bool {
        self.written(name).is_some_and(is_given)
    }

    /// Reads an argument, unless it is absent or empty.
    pub(crate) fn read<T>(self, name: &str, reader: impl FnOnce(&'a Json) -> Result<T>) -> Result<Option<T>> {
        self.written(name).filter(|value| is_given(value)).map(reader).transpose().map_err(|error| error.about(name))
    }

    /// Reads an argument that must be given.
    pub(crate) fn require<T>(self, name: &str, reader: impl FnOnce(&'a Json) -> Result<T>) -> Result<T> {
        self.read(name, reader)?.ok_or_else(|| Error::invalid(format!("{name} is required")))
    }

    /// Refuses `subject` unless all the arguments `names` are given, and names each that is not.
    pub(crate) fn need(self, subject: &str, names: &[&str]) -> Result<()> {
        let missing: Vec<&str> = names.iter().copied().filter(|name| !self.has(name)).collect();
        missing
            .is_empty()
            .then_some(())
            .ok_or_else(|| Error::invalid(format!("{subject} needs {}", missing.join(" and "))))
    }
}

/// Whether a value is anything but `null`, `""` or `[]`.
pub fn is_given(value: &Json) -> bool {
    !(value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty))
}

/// The refusal of a value that is not what was wanted.
pub(crate) fn expected(wanted: &str, value: &Json) -> Error {
    Error::invalid(format!("expected {wanted}, not {}", abridged(value)))
}

pub(crate) fn object(value: &Json) -> Result<&Map<String, Json>> {
    value.as_object().ok_or_else(|| expected("an object", value))
}

pub(crate) fn text(value: &Json) -> Result<&str> {
    value.as_str().ok_or_else(|| expected("text", value))
}

/// The items of a list, or the one value that stands for a list of itself.
pub(crate) fn items(value: &Json) -> &[Json] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A list of names, or one bare name.
pub(crate) fn names(value: &Json) -> Result<Vec<&str>> {
    items(value).iter().map(text).collect()
}

/// A whole number, perhaps written as text or with a fraction of zero.
pub(crate) fn integer(value: &Json) -> Result<i64> {
    const EXACT_UP_TO: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let whole = || value.as_f64().filter(|float| float.fract() == 0.0 && float.abs() <= EXACT_UP_TO);
    let integer = value.as_i64().or_else(|| whole().map(|float| float as i64));
    integer.or_else(|| value.as_str()?.trim().parse().ok()).ok_or_else(|| expected("an integer", value))
}

pub(crate) fn positive(value: &Json) -> Result<i64> {
    integer(value).ok().filter(|integer| *integer > 0).ok_or_else(|| expected("an integer above 0", value))
}

/// A boolean, perhaps written as text in JSON's or q's spelling.
pub(crate) fn boolean(value: &Json) -> Result<bool> {
    match value.as_str() {
        Some("1b" | "true") => Ok(true),
        Some("0b" | "false") => Ok(false),
        _ => value.as_bool().ok_or_else(|| expected("true or false", value)),
    }
}

/// What one of a few words stands for.
pub(crate) fn choice<T: Clone>(value: &Json, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|choice| value == choice.0).map(|choice| choice.1.clone()).ok_or_else(|| {
        let words: Vec<&str> = choices.iter().map(|choice| choice.0).collect();
        expected(&format!("one of {}", words.join(", ")), value).suggest(value.as_str().unwrap_or_default(), words)
    })
}

pub(crate) fn moment(value: &Json) -> Result<Moment> {
    match value.as_str().ok_or_else(|| expected("a timestamp such as \"2023-07-21T09:30\"", value))? {
        "0Wp" => Ok(Moment { wall: ALL_TIME.end.into(), offset: Some(0) }),
        "-0Wp" => Ok(Moment { wall: ALL_TIME.start.into(), offset: Some(0) }),
        text => Moment::read(text),
    }
}

pub(crate) fn zone(value: &Json) -> Result<Zone> {
    text(value)?.parse()
}
