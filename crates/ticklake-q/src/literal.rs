//! q's literal data as JSON: `` `max`min!(`ask`bid;`ask) `` is `{"max": ["ask", "bid"], "min": "ask"}`.
//!
//! Nothing is evaluated. A function is its name, and a time is its text.

use serde_json::{Map, Value as Json};
use ticklake_core::expr::MAX_DEPTH;
use ticklake_core::{Error, Expr, Result, Type, Value};

use crate::lexer::{Kind, Token, data_tokens, locate};
use crate::too_deep;

/// Reads literals, lists `(a;b)`, `enlist`, dictionaries `keys!values`, and operators as values.
///
/// # Errors
/// If the text is anything else, or is too large. The refusal gives the place.
pub fn parse_data(text: &str, now: i64) -> Result<Json> {
    read(text, now, &[])
}

/// Like [`parse_data`], for the argument of a call in q text. TorQ's two times may be expressions, which stay text.
pub(crate) fn parse_argument(text: &str, now: i64) -> Result<Json> {
    read(text, now, &["starttime", "endtime"])
}

fn read(text: &str, now: i64, computed: &[&str]) -> Result<Json> {
    let tokens = data_tokens(text, now)?;
    let mut reader = Reader { text, rest: &tokens, computed };
    let data = reader.value(1).and_then(|data| reader.expect("", "the end").map(|()| data));
    data.map_err(|error| locate(error, text, reader.rest[0].start))
}

/// The tokens that are still to be read, which always include the end.
struct Reader<'a> {
    text: &'a str,
    rest: &'a [Token<'a>],
    /// The keys of the outermost dictionary whose values may be expressions.
    computed: &'a [&'a str],
}

impl Reader<'_> {
    fn skip(&mut self, text: &str) -> bool {
        let is_next = self.rest[0].text == text;
        self.rest = &self.rest[usize::from(is_next && self.rest.len() > 1)..];
        is_next
    }

    fn expect(&mut self, text: &str, wanted: &str) -> Result<()> {
        self.skip(text).then_some(()).ok_or_else(|| self.unexpected(wanted))
    }

    fn unexpected(&self, wanted: &str) -> Error {
        Error::invalid(match self.rest[0].text {
            "" => format!("expected {wanted}, but the text ends"),
            found => format!("expected {wanted}, not \"{found:.40}\""),
        })
    }

    fn value(&mut self, depth: usize) -> Result<Json> {
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        if self.rest[0].text == "enlist" && self.rest[1].text != "[" {
            self.skip("enlist");
            return Ok(Json::Array(vec![self.value(depth + 1)?]));
        }
        // `$ makes symbols of strings, and both are text.
        if self.rest[0].text == "`" && self.rest[1].text == "$" {
            self.rest = &self.rest[2..];
            return self.value(depth + 1);
        }
        let term = self.term(depth)?;
        if !self.skip("!") {
            return Ok(term);
        }
        let keys = term.as_array().map_or(&[][..], Vec::as_slice);
        let is_computed: Vec<bool> = keys.iter().map(|key| self.computed.iter().any(|name| key == name)).collect();
        self.computed = &[];
        let values = if is_computed.contains(&true) && self.skip("(") {
            self.items(")", depth, &is_computed)?.into()
        } else {
            self.value(depth + 1)?
        };
        dictionary(term, values)
    }

    /// Takes the text of a list's item, if that is more than one token.
    fn expression(&mut self) -> Option<Json> {
        let mut open = 0;
        let end = self.rest.iter().position(|token| {
            open += i32::from(matches!(token.text, "(" | "[")) - i32::from(matches!(token.text, ")" | "]"));
            open < 0 || (open == 0 && token.text == ";")
        });
        let end = end.filter(|end| *end > 1)?;
        let text = &self.text[self.rest[0].start..self.rest[end].start];
        self.rest = &self.rest[end..];
        Some(text.into())
    }

    fn term(&mut self, depth: usize) -> Result<Json> {
        if self.skip("enlist") && self.skip("[") {
            return self.items("]", depth, &[]).map(Json::Array);
        }
        if self.skip("(") {
            let mut items = self.items(")", depth, &[])?;
            return Ok(if items.len() == 1 { items.remove(0) } else { items.into() });
        }
        let term = match &self.rest[0] {
            Token { kind: Kind::Constant(constant), .. } => json(constant),
            Token { kind: Kind::Function, text, .. } => if *text == "~:" { "not" } else { text }.into(),
            _ => return Err(self.unexpected("a q literal, such as `price or 5")),
        };
        self.rest = &self.rest[1..];
        Ok(term)
    }

    /// Reads values separated by `;`, and the bracket that closes them.
    fn items(&mut self, close: &str, depth: usize, is_computed: &[bool]) -> Result<Vec<Json>> {
        let mut items = Vec::new();
        while if items.is_empty() { self.rest[0].text != close } else { self.skip(";") } {
            let expression = (is_computed.get(items.len()) == Some(&true)).then(|| self.expression()).flatten();
            items.push(expression.map_or_else(|| self.value(depth + 1), Ok)?);
        }
        self.expect(close, &format!("\";\" or \"{close}\"")).map(|()| items)
    }
}

fn json(constant: &Expr) -> Json {
    match constant {
        Expr::Literal(value) => scalar(value),
        list => list.children().iter().map(json).collect(),
    }
}

pub(crate) fn scalar(value: &Value) -> Json {
    match value {
        Value::Text(text) => text.as_str().into(),
        _ if value.is_null() => Json::Null,
        Value::Int(Type::Boolean, value) => (*value == 1).into(),
        Value::Int(ty, value) if ty.is_whole() => (*value).into(),
        Value::Float(value) if value.is_finite() => (*value).into(),
        Value::Float(value) => value.to_string().into(),
        temporal => temporal.to_string().into(),
    }
}

/// Adds an entry, unless its key is taken.
pub(crate) fn insert(entries: &mut Map<String, Json>, key: String, value: Json) -> Result<()> {
    if entries.contains_key(&key) {
        return Err(Error::invalid(format!("the key \"{key}\" is repeated")));
    }
    entries.insert(key, value);
    Ok(())
}

fn dictionary(keys: Json, values: Json) -> Result<Json> {
    let (keys, values) = match (keys, values) {
        (Json::Array(keys), Json::Array(values)) if keys.len() == values.len() => (keys, values),
        (key @ Json::String(_), value) => (vec![key], vec![value]),
        _ => return Err(Error::invalid("! takes as many values as keys; for one of either, write enlist")),
    };
    let mut entries = Map::new();
    for (key, value) in keys.into_iter().zip(values) {
        let Json::String(key) = key else { return Err(Error::invalid(format!("the key {key} is not a symbol"))) };
        insert(&mut entries, key, value)?;
    }
    Ok(entries.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn data_reads_as_json() {
        let cases = [
            (" `max`min!(`ask`bid;`ask)", json!({"max": ["ask", "bid"], "min": "ask"})),
            ("(enlist`wavg)!enlist enlist`asize`ask", json!({"wavg": [["asize", "ask"]]})),
            (
                "(enlist(like;'*M*');(~:;within;5 43);(<;-1.5))",
                json!([[["like", "*M*"]], ["not", "within", [5, 43]], ["<", -1.5]]),
            ),
            ("enlist[`in]!enlist[`$(\"BRK-B\";\"A\")]", json!({"in": ["BRK-B", "A"]})),
            ("(1b;0N;2021.01.20;09:30;())", json!([true, null, "2021.01.20", "09:30", []])),
        ];
        for (text, want) in cases {
            assert_eq!(parse_data(text, 0), Ok(want), "{text}");
        }
    }

    #[test]
    fn nothing_else_is_read() {
        let deep = "(".repeat(5000);
        let cases = [
            ("{x+1}", "lambdas"),
            ("1+2", "character 2"),
            ("`a`b!1 2 3", "as many"),
            ("`a`a!1 2", "repeated"),
            (&deep, "deep"),
        ];
        for (text, why) in cases {
            assert!(parse_data(text, 0).unwrap_err().to_string().contains(why), "{text}");
        }
    }
}
