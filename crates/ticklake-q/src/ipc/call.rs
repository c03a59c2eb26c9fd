//! What a message asks for.

use serde_json::Value as Json;
use ticklake_core::{Error, Result, time};

use super::Object;
use crate::literal::parse_argument;

/// The most arguments that q passes to a function.
const MOST_ARGUMENTS: usize = 8;

/// A function's name and its arguments.
#[derive(Debug)]
pub struct Call<'a> {
    /// The name. It is empty in the message by which a client waits for its earlier ones.
    pub name: &'a str,
    arguments: std::vec::IntoIter<Object<'a>>,
    /// The one argument, if the call is q text.
    source: &'a str,
}

impl<'a> Call<'a> {
    /// Reads a list that starts with a name, or q text: a name, and perhaps one literal.
    ///
    /// # Errors
    /// If the object is neither.
    pub fn read(object: Object<'a>) -> Result<Self> {
        let refusal = || {
            Error::invalid(
                "Ticklake runs no q code: send a function's name and its arguments, such as (`getStats;args)",
            )
        };
        if let Some(text) = object.text().or((object == Object::Null).then_some("")) {
            let text = text.trim().trim_end_matches(';').trim_start_matches("::");
            let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c)).unwrap_or(text.len());
            let (name, source) = (&text[..end], text[end..].trim());
            if !text.is_empty() && !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '.') {
                return Err(refusal());
            }
            return Ok(Self { name, arguments: Vec::new().into_iter(), source });
        }
        if object.count().is_some_and(|count| count > 1 + MOST_ARGUMENTS) {
            return Err(refusal());
        }
        let mut items = match object {
            Object::List(items) => items.into_iter(),
            other => other.into_items().collect::<Vec<_>>().into_iter(),
        };
        let name = items.next().and_then(|name| name.text()).filter(|name| !name.is_empty()).ok_or_else(refusal)?;
        Ok(Self { name, arguments: items, source: "" })
    }

    /// The arguments that have not been taken.
    pub fn arguments(&self) -> &[Object<'a>] {
        self.arguments.as_slice()
    }

    /// Takes the next argument. Trailing ones may be left out, and are then `::`.
    pub fn argument(&mut self) -> Object<'a> {
        self.arguments.next().unwrap_or(Object::Null)
    }

    /// Takes the next argument as a request.
    ///
    /// # Errors
    /// As [`Object::into_request`], or if the call is text that is no literal.
    pub fn request(&mut self) -> Result<Json> {
        let source = std::mem::take(&mut self.source);
        match source.strip_prefix('[').and_then(|source| source.strip_suffix(']')).unwrap_or(source).trim() {
            "" | "`" | "::" => self.argument().into_request(),
            source => parse_argument(source, time::now()),
        }
    }
}
