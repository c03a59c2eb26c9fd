//! Comma-separated values, quoted as in RFC 4180.

use std::io::Write;

use ticklake_core::Result;

use super::cells::{RowLayout, Spelling};
use super::{started, unwritten};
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

pub(super) fn write(answer: Answer, out: &mut dyn Write) -> Result<()> {
    let mut header = Vec::new();
    let mut layout = RowLayout { cells: Vec::new(), end: "\n" };
    for (name, zone) in answer.columns().names().zip(answer.zones().iter()) {
        let before = if layout.cells.is_empty() { vec![] } else { vec![b','] };
        header.extend_from_slice(&before);
        Csv::<false>::text(&mut header, name);
        layout.cells.push((before, zone.clone()));
    }
    header.push(b'\n');

    let render = if layout.cells.len() == 1 { RowLayout::render::<Csv<true>> } else { RowLayout::render::<Csv<false>> };
    let mut pieces = started(answer.map(move |batch| Ok(render(&layout, &batch))))?;
    out.write_all(&header).map_err(unwritten)?;
    pieces.try_for_each(|piece| out.write_all(&piece?).map_err(unwritten))
}
