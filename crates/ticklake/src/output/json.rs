//! A JSON list of objects, one row to a line.

use std::io::Write;

use ticklake_core::Result;

use super::cells::{RowLayout, Spelling};
use super::unwritten;
use crate::Answer;

struct Json;

impl Spelling for Json {
    const NULL: &str = "null";
    const QUOTE: &str = "\"";

    #[inline]
    fn text(out: &mut Vec<u8>, text: &str) {
        serde_json::to_writer(out, text).expect("a Vec takes any write");
    }
}

pub(super) fn write(answer: Answer, out: &mut dyn Write) -> Result<()> {
    let mut layout = RowLayout { cells: Vec::new(), end: "}" };
    for (name, zone) in answer.columns().names().zip(answer.zones().iter()) {
        let mut before = Vec::from(if layout.cells.is_empty() { ",\n{" } else { "," });
        Json::text(&mut before, name);
        before.push(b':');
        layout.cells.push((before, zone.clone()));
    }

    let mut is_open = false;
    for piece in answer.map(move |batch| Ok(layout.render::<Json>(&batch))) {
        let mut piece = piece?;
        // No worker knows which row is the first, so each starts with a comma, and the first is made a bracket here.
        if let Some(comma) = piece.first_mut().filter(|_| !is_open) {
            (*comma, is_open) = (b'[', true);
        }
        out.write_all(&piece).map_err(unwritten)?;
    }
    out.write_all(if is_open { b"\n]\n" } else { b"[]\n" }).map_err(unwritten)
}
