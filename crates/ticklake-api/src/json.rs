//! Requests from JSON text.

use std::collections::HashSet;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;
use ticklake_core::{Error, Result};

/// The most bytes in the text of a request, which is room for a million ids.
pub const MAX_REQUEST_BYTES: usize = 16 << 20;

/// Reads the text of a request.
///
/// # Errors
/// If the text is too long or not JSON, or an object repeats a key, of which JSON would keep only the last. The refusal gives the
/// line and column.
pub fn parse_request(text: &str) -> Result<Json> {
    if text.len() > MAX_REQUEST_BYTES {
        return Err(Error::invalid(format!("a request may be at most {} MiB long", MAX_REQUEST_BYTES >> 20)));
    }
    let refuse = |cause| Error::invalid(format!("the request is not valid JSON: {cause}"));
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str::<UniqueKeys>(text).and_then(|_| serde_json::from_str(text)).map_err(refuse)
}

/// Any JSON in which no object repeats a key.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("\"{key}\" is repeated")));
            }
            entries.next_value::<Self>()?;
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_gives_the_place() {
        let cases = [
            (r#"{"agg": [{"a": 1, "b": null, "a": 2}]}"#, "\"a\" is repeated at line 1 column 32"),
            ("{\"table\": \"trade\"\n \"limit\": 1}", "expected `,` or `}` at line 2 column 2"),
            (&"[".repeat(1000), "recursion limit exceeded at line 1 column 128"),
        ];
        for (text, want) in cases {
            assert_eq!(parse_request(text).unwrap_err().to_string(), format!("the request is not valid JSON: {want}"));
        }
    }

    #[test]
    fn keys_keep_their_order_and_may_recur_in_other_objects() {
        let text = r#"{"b":{"b":-1,"a":[true,1.5]},"a":"x"}"#;
        assert_eq!(parse_request(text).unwrap().to_string(), text);
    }
}
