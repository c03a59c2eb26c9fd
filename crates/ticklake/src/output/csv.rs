//! Comma-separated values, quoted as in RFC 4180.

use bytes::Bytes;

use super::cells::{Snippet, Spelling};
use super::rows::RowLayout;
use super::{Pieces, in_steps};
use crate::Answer;

/// If `LONE`, the row has one cell. Its null is then `""`, since readers skip an empty line.
struct Csv<const LONE: bool>;

impl<const LONE: bool> Spelling for Csv<LONE> {
    const NULL: &str = if LONE { "\"\"" } else { "" };
    const QUOTE: &str = "";

    #[inline]
    fn text(out: &mut Vec<u8>, text: &str) {
        // One character alone, such as the sale condition `@`, is no formula.
        let is_formula = matches!(text.trim_ascii_start().as_bytes(), [b'=' | b'+' | b'-' | b'@', _, ..]);
        // Some spreadsheets also split at a semicolon or a tab.
        let needs_quotes = text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r' | b';' | b'\t'));
        if is_formula || needs_quotes || (LONE && text.is_empty()) {
            out.extend_from_slice(if is_formula { b"\"'" } else { b"\"" });
            out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
            out.push(b'"');
        } else {
            out.extend_from_slice(text.as_bytes());
        }
    }
}

pub(super) fn encode(answer: Answer) -> Pieces {
    let mut header = Vec::new();
    let mut layout = RowLayout { cells: Vec::new(), end: b'\n' };
    for (name, zone) in answer.columns().names().zip(answer.zones().iter()) {
        let before = if layout.cells.is_empty() { vec![] } else { vec![b','] };
        header.extend_from_slice(&before);
        Csv::<false>::text(&mut header, name);
        layout.cells.push((Snippet::new(before), zone.clone()));
    }
    header.push(b'\n');

    let with_rows = if layout.cells.len() == 1 { with_rows::<true> } else { with_rows::<false> };
    with_rows(header, layout, answer)
}

fn with_rows<const LONE: bool>(header: Vec<u8>, layout: RowLayout, answer: Answer) -> Pieces {
    let mut render = layout.renderer::<Csv<LONE>>(answer);
    in_steps(Some(header), move |header| {
        let rows = render()?;
        let rest = (!rows.is_empty()).then_some(None);
        Ok((header.into_iter().chain(rows).map(Bytes::from).collect(), rest))
    })
}
