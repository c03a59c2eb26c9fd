//! A JSON list of objects, one row to a line.

use bytes::Bytes;

use super::cells::{Snippet, Spelling};
use super::rows::RowLayout;
use super::{Pieces, in_steps};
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

pub(super) fn encode(answer: Answer) -> Pieces {
    let mut layout = RowLayout { cells: Vec::new(), end: b'}' };
    for (name, zone) in answer.columns().names().zip(answer.zones().iter()) {
        let mut before = Vec::from(if layout.cells.is_empty() { ",\n{" } else { "," });
        Json::text(&mut before, name);
        before.push(b':');
        layout.cells.push((Snippet::new(before), zone.clone()));
    }

    let mut render = layout.renderer::<Json>(answer);
    in_steps(false, move |is_open| {
        let mut rows = render()?;
        match rows.first_mut() {
            None => return Ok((vec![Bytes::from(if is_open { "\n]\n" } else { "[]\n" })], None)),
            // No worker knows which row is the first, so each starts with a comma, and the first is made a bracket here.
            Some(first) if !is_open => first[0] = b'[',
            Some(_) => {}
        }
        Ok((rows.into_iter().map(Bytes::from).collect(), Some(true)))
    })
}
