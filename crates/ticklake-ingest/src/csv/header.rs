//! Finds the separator and the header, below any title.

use std::cmp::Reverse;

use memchr::{memchr_iter, memchr2};
use ticklake_core::{Error, Result};

use super::scan::{Malformed, fields, is_line_end, scan};
use crate::cell::{bare, quoted, unquoted};

const SEPARATORS: [u8; 4] = *b",;\t|";

/// How many rows are compared to find the header.
const ROWS_SEEN: usize = 100;

/// What it takes to split the rows.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shape {
    pub(super) separator: u8,
    /// The byte by which lines are counted.
    pub(super) line_end: u8,
    pub(super) columns: usize,
    /// More than `columns` in a file whose rows end with a separator.
    pub(super) most_fields: usize,
}

pub(super) struct Header {
    pub(super) names: Vec<String>,
    pub(super) shape: Shape,
    /// Whether there are blanks around the names.
    pub(super) is_padded: bool,
    /// Its line, if it has a title above it.
    pub(super) line_below_title: Option<usize>,
    /// The offset at which the rows start, and its line.
    pub(super) end: usize,
    pub(super) line_at_end: usize,
}

/// A row near the top, under one separator.
struct Row<'a> {
    cells: Vec<&'a [u8]>,
    start: usize,
    end: usize,
}

impl Row<'_> {
    fn filled(&self) -> impl Iterator<Item = &[u8]> {
        self.cells.iter().map(|cell| bare(cell)).filter(|cell| !cell.is_empty())
    }

    /// How many cells could be names and not numbers or times.
    fn words(&self) -> usize {
        self.filled().filter(|cell| !matches!(cell[0], b'0'..=b'9' | b'-' | b'+' | b'.')).count()
    }
}

impl Header {
    /// Reads the start of a file's text, or all of it.
    pub(super) fn find(start: &[u8], is_all: bool) -> Result<Self> {
        match start.trim_ascii() {
            [] => return Err(Error::invalid("the file is empty")),
            [b'{', b'"' | b' ' | b'\n', ..] | [b'[', b'{' | b'[' | b'\n', ..] => {
                return Err(Error::invalid("this is JSON; give CSV (plain or gzip), Parquet or Arrow"));
            }
            _ => {}
        }
        let text = [start, if is_all { b"\n" } else { b"" }].concat();
        let candidates =
            SEPARATORS.into_iter().filter_map(|separator| Some((separator, header_and_next(&text, separator)?)));
        let (separator, (row, next)) = candidates
            .min_by_key(|(_, (row, _))| (Reverse(row.words()), Reverse(row.cells.len().min(2)), row.end))
            .ok_or_else(|| Error::invalid("there is no header: the first row is too long, or has a stray quote"))?;
        if row.cells.iter().any(|cell| cell.contains(&0)) {
            return Err(Error::invalid("this is not text; give CSV (plain or gzip), Parquet or Arrow"));
        }

        let is_bare_return = |at: usize| text[at] == b'\r' && start.get(at + 1) != Some(&b'\n');
        let line_end = if memchr2(b'\n', b'\r', &text).is_some_and(is_bare_return) { b'\r' } else { b'\n' };
        let line_at = |offset: usize| 1 + memchr_iter(line_end, &text[..offset]).count();
        let refuse = |why: String| Error::invalid(format!("line {}: {why}", line_at(row.start)));
        if row.words() * 2 <= row.filled().count() && row.words() < 2 {
            let first = quoted(bare(row.cells[0]));
            return Err(refuse(format!("the file needs a header that names its columns, but starts with {first}")));
        }
        let columns = row.cells.iter().rposition(|cell| !bare(cell).is_empty()).map_or(0, |last| last + 1);
        let name = |cell: &&[u8]| match unquoted(cell) {
            Some(name) => Ok(name.trim().to_owned()),
            None => Err(refuse(format!("{} is not UTF-8; save the file as UTF-8", quoted(cell)))),
        };
        let mut names = row.cells[..columns].iter().map(name).collect::<Result<Vec<_>>>()?;
        // Some vendors mark their header as a comment.
        if let Some(name) = names[0].strip_prefix('#').map(str::trim).filter(|name| !name.is_empty()) {
            names[0] = name.to_owned();
        }
        let most_fields = row.cells.len().max(next.map_or(0, |next| next.cells.len()));
        Ok(Self {
            names,
            shape: Shape { separator, line_end, columns, most_fields },
            is_padded: row.cells.iter().any(|cell| cell.trim_ascii().len() < cell.len()),
            line_below_title: text[..row.start].iter().any(u8::is_ascii_alphanumeric).then(|| line_at(row.start)),
            end: row.end,
            line_at_end: line_at(row.end),
        })
    }
}

/// The first row that fills over half as many cells as the table's rows do, and the row after it.
fn header_and_next(text: &[u8], separator: u8) -> Option<(Row<'_>, Option<Row<'_>>)> {
    let whole_lines = &text[..=text.iter().rposition(|byte| is_line_end(*byte))?];
    let mut rows = Vec::new();
    // The rows before a fault are enough to go by. If the fault is real, splitting the file reports it.
    _ = scan(whole_lines, separator, &mut Vec::new(), |bounds, first| {
        let (cells, end) = (fields(text, &bounds[first..]).collect(), bounds[bounds.len() - 1] as usize);
        let row = Row { cells, start: bounds[first] as usize, end };
        if row.filled().next().is_some() {
            rows.push(row);
        }
        if rows.len() < ROWS_SEEN { Ok(()) } else { Err(Malformed { offset: 0, why: String::new() }) }
    });
    let mut widths: Vec<usize> = rows.iter().map(|row| row.filled().count()).collect();
    widths.sort_unstable_by_key(|width| Reverse(*width));
    // The second widest, so that one ragged row does not make the header look like a title.
    let width = *widths.get(1).or(widths.first())?;
    let mut rows = rows.into_iter().skip_while(|row| row.filled().count() * 2 <= width);
    Some((rows.next()?, rows.next()))
}
