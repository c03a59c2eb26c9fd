//! Turns a JSON list of objects into JSON Lines, which ingest reads. Line 3 is then the third row.
//!
//! This only finds where each object ends, and leaves all within it to that reader. A JSON parser would refuse the bare
//! `NaN` that Python writes.

use bytes::Bytes;
use ticklake_core::{Error, Result};

/// A list, or one object, as lines; or nothing for an empty list. Any other bytes are left alone.
pub(crate) fn as_lines(bytes: Bytes) -> Result<Option<Bytes>> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    let mut lines = Vec::new();
    match text.strip_prefix(b"[").map(<[u8]>::trim_ascii_start) {
        Some(b"]") => return Ok(None),
        // A CSV header may start as `[time]`.
        Some(rows) if !rows.first().is_some_and(u8::is_ascii_alphabetic) => copy_rows(rows, &mut lines)?,
        _ if text.starts_with(b"{") && copy_object(text, &mut lines) == Some(&[]) => {}
        _ => return Ok(Some(bytes)),
    }
    Ok(Some(lines.into()))
}

/// `rest` is a list without its opening bracket.
fn copy_rows(mut rest: &[u8], lines: &mut Vec<u8>) -> Result<()> {
    for row in 1.. {
        let refuse = |why| Error::invalid(format!("the rows: this is not a JSON list of objects: row {row} {why}"));
        if !rest.starts_with(b"{") {
            return Err(refuse("is not an object of columns and their values"));
        }
        match copy_object(rest, lines).ok_or_else(|| refuse("is cut short"))?.trim_ascii_start() {
            b"]" => break,
            [b',', later @ ..] => rest = later.trim_ascii_start(),
            _ => return Err(refuse("is followed by neither a comma nor the end of the list")),
        }
    }
    Ok(())
}

/// Copies the object at the start of `text` as one line, and returns what follows it.
fn copy_object<'a>(text: &'a [u8], lines: &mut Vec<u8>) -> Option<&'a [u8]> {
    let (mut depth, mut is_quoted, mut is_escaped) = (0_usize, false, false);
    for (place, &byte) in text.iter().enumerate() {
        lines.push(if !is_quoted && matches!(byte, b'\n' | b'\r') { b' ' } else { byte });
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            b'{' if !is_quoted => depth += 1,
            b'}' if !is_quoted && depth == 1 => {
                lines.push(b'\n');
                return Some(&text[place + 1..]);
            }
            b'}' if !is_quoted => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_object_becomes_a_line() {
        let cases = [
            (r#" [ {"a": NaN} ,{"b": {"c": "}\"\\"}} ] "#, Ok("{\"a\": NaN}\n{\"b\": {\"c\": \"}\\\"\\\\\"}}\n")),
            ("{\r\n\"a\": 1\n}\n", Ok("{  \"a\": 1 }\n")),
            ("{\"a\": 1}\n\n{\"a\": 2}", Ok("{\"a\": 1}\n\n{\"a\": 2}")),
            ("[time],[sym]\n", Ok("[time],[sym]\n")),
            ("[ ]", Ok("")),
            ("[{}, 7]", Err("row 2 is not an object")),
            ("[{},]", Err("row 2 is not an object")),
            ("[{}, {\"a\": \"}]", Err("row 2 is cut short")),
            ("[{}", Err("row 1 is followed by neither")),
            ("[{}] [{}]", Err("row 1 is followed by neither")),
        ];
        for (text, want) in cases {
            match (as_lines(text.into()), want) {
                (Err(error), Err(words)) => assert!(error.to_string().contains(words), "{text}: {error}"),
                (got, want) => {
                    assert_eq!(got.ok().map(Option::unwrap_or_default), want.ok().map(Bytes::from), "{text}")
                }
            }
        }
    }
}
