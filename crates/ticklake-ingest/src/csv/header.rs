//! Finds the separator and the header, below any title.

use std::cmp::Reverse;

use memchr::{memchr_iter, memchr2};
use ticklake_core::{Error, Result, Type};

use super::scan::{Malformed, fields, is_line_end, scan};
use crate::cell::{Evidence, Spelling, bare, quoted, unquoted};
use crate::names::find;

const SEPARATORS: [u8; 4] = *b",;\t|";

const NOT_TEXT: &str = "this is neither text nor Parquet, Arrow or DBN";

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
    /// Whether the options name the columns.
    pub(super) is_given: bool,
}

pub(super) struct Header {
    pub(super) names: Vec<String>,
    pub(super) shape: Shape,
    /// Whether there are blanks around the names.
    pub(super) is_padded: bool,
    /// What was left out above the rows.
    pub(super) note: Option<String>,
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

    fn is_padded(&self) -> bool {
        self.cells.iter().any(|cell| cell.trim_ascii().len() < cell.len())
    }

    /// Whether no cell is a number, a time or a boolean.
    fn is_all_text(&self) -> bool {
        let is_text = |cell| Evidence::of([cell]).tally(Spelling::default()).guess().is_none_or(Type::is_text);
        self.words() == self.filled().count() && self.filled().all(is_text)
    }
}

/// The start of a file's text, ending with a line end if that is all of it.
struct Top {
    text: Vec<u8>,
    line_end: u8,
}

impl Top {
    fn new(start: &[u8], is_all: bool) -> Result<Self> {
        if start.trim_ascii().is_empty() {
            return Err(Error::invalid("the file is empty"));
        }
        let is_bare_return = |at: usize| start[at] == b'\r' && start.get(at + 1) != Some(&b'\n');
        let line_end = if memchr2(b'\n', b'\r', start).is_some_and(is_bare_return) { b'\r' } else { b'\n' };
        Ok(Self { text: [start, if is_all { b"\n" } else { b"" }].concat(), line_end })
    }

    fn line_at(&self, offset: usize) -> usize {
        1 + memchr_iter(self.line_end, &self.text[..offset]).count()
    }

    fn refusal(&self, row: &Row, why: &str) -> Error {
        match row.cells.iter().any(|cell| cell.contains(&0)) {
            true => Error::invalid(NOT_TEXT),
            false => Error::invalid(format!("line {}: {why}", self.line_at(row.start))),
        }
    }
}

impl Header {
    /// The header for columns that the options name. A first row of nothing but text is the file's own, unless the
    /// table may have such rows.
    pub(super) fn given(names: &[String], start: &[u8], is_all: bool, may_be_all_text: bool) -> Result<Self> {
        let columns = names.len();
        if start.trim_ascii().is_empty() {
            // Vendors deliver such a file for a day with no trades.
            let shape = Shape { separator: b',', line_end: b'\n', columns, most_fields: columns, is_given: true };
            let note = Some("is empty".to_owned());
            return Ok(Self { names: names.to_vec(), shape, is_padded: false, note, end: 0, line_at_end: 1 });
        }
        let top = Top::new(start, is_all)?;
        let fits = |row: &Row| match row.cells.split_at_checked(columns) {
            Some((_, [last])) => bare(last).is_empty(),
            rest => rest.is_some_and(|(_, rest)| rest.is_empty()),
        };
        let is_title = |row: &Row| !fits(row) && (row.filled().count(), row.words()) == (1, 1);
        let first_row = |separator| rows(&top.text, separator, ROWS_SEEN).into_iter().find(|row| !is_title(row));
        // The comma is the last choice, as it may be a decimal mark.
        let firsts = SEPARATORS.into_iter().filter_map(|separator| Some((separator, first_row(separator)?)));
        let (separator, first) = firsts
            .max_by_key(|(separator, row)| (fits(row), row.cells.len() > 1 && *separator != b',', row.cells.len()))
            .ok_or_else(|| Error::invalid(format!("none of its first lines has {columns} fields")))?;
        if !fits(&first) {
            let row = &top.text[first.start..first.end - 1];
            return Err(top.refusal(&first, &ragged(row, first.cells.len(), "the columns given are", columns)));
        }
        let own: Vec<String> =
            first.cells.iter().map(|cell| String::from_utf8_lossy(bare(cell)).into_owned()).collect();
        let is_same = own.iter().zip(names).all(|(own, name)| own.eq_ignore_ascii_case(name));
        let is_header = is_same || (!may_be_all_text && first.is_all_text());
        let is_moved = |(place, own): &(usize, &String)| {
            find(names.iter().map(String::as_str), own).is_some_and(|at| at != *place)
        };
        if let Some((_, name)) = own.iter().enumerate().find(is_moved).filter(|_| is_header) {
            return Err(top.refusal(
                &first,
                &format!("the file has a header, with \"{name}\" in another place than --columns has it"),
            ));
        }
        let end = if is_header { first.end } else { first.start };
        let is_cut = (is_header && !is_same) || top.text[..first.start].iter().any(u8::is_ascii_alphanumeric);
        Ok(Self {
            names: names.to_vec(),
            shape: Shape { separator, line_end: top.line_end, columns, most_fields: first.cells.len(), is_given: true },
            is_padded: is_header && first.is_padded(),
            note: is_cut.then(|| {
                format!(
                    "has its first row on line {}: what is above it was left out",
                    top.line_at(first.start) + usize::from(is_header)
                )
            }),
            end,
            line_at_end: top.line_at(end),
        })
    }

    /// Reads the start of a file's text, or all of it.
    pub(super) fn find(start: &[u8], is_all: bool) -> Result<Self> {
        let top = Top::new(start, is_all)?;
        let (text, line_end) = (&top.text, top.line_end);
        let candidates =
            SEPARATORS.into_iter().filter_map(|separator| Some((separator, header_and_next(text, separator)?)));
        let (separator, (row, next)) = candidates
            .min_by_key(|(_, (row, _))| (Reverse(row.words()), Reverse(row.cells.len().min(2)), row.end))
            .ok_or_else(|| Error::invalid("there is no header: the first row is too long, or has a stray quote"))?;
        if row.cells.iter().any(|cell| cell.contains(&0)) {
            return Err(Error::invalid(NOT_TEXT));
        }
        let refuse = |why: String| top.refusal(&row, &why);
        // Vendors' headerless rows have a few letters too, for a venue, a side or a flag.
        let is_data = row.filled().any(|cell| {
            cell.len() > 4 && cell.contains(&b'.') && cell.iter().all(|byte| b"0123456789.".contains(byte))
        });
        if row.words() * 2 <= row.filled().count() && (row.words() < 2 || is_data) {
            let first = quoted(bare(row.cells[0]));
            return Err(refuse(format!(
                "the file has no header, as it starts with {first}; name its columns with --columns, or give --preset"
            )));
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
            shape: Shape { separator, line_end, columns, most_fields, is_given: false },
            is_padded: row.is_padded(),
            note: text[..row.start]
                .iter()
                .any(u8::is_ascii_alphanumeric)
                .then(|| format!("has its header on line {}: what is above it was left out", top.line_at(row.start))),
            end: row.end,
            line_at_end: top.line_at(row.end),
        })
    }
}

/// Says that a row has another number of fields than it should.
pub(super) fn ragged(row: &[u8], count: usize, expectation: &str, columns: usize) -> String {
    format!("{} has {count} field{}, but {expectation} {columns}", quoted(row), if count == 1 { "" } else { "s" })
}

/// The first rows that are not blank.
fn rows(text: &[u8], separator: u8, most: usize) -> Vec<Row<'_>> {
    let whole_lines = &text[..text.iter().rposition(|byte| is_line_end(*byte)).map_or(0, |end| end + 1)];
    let mut rows = Vec::new();
    // The rows before a fault are enough to go by. If the fault is real, splitting the file reports it.
    _ = scan(whole_lines, separator, &mut Vec::new(), |bounds, first| {
        let (cells, end) = (fields(text, &bounds[first..]).collect(), bounds[bounds.len() - 1] as usize);
        let row = Row { cells, start: bounds[first] as usize, end };
        if row.filled().next().is_some() {
            rows.push(row);
        }
        if rows.len() < most { Ok(()) } else { Err(Malformed { offset: 0, why: String::new() }) }
    });
    rows
}

/// The first row that fills over half as many cells as the table's rows do and is no caption, and the row after it.
fn header_and_next(text: &[u8], separator: u8) -> Option<(Row<'_>, Option<Row<'_>>)> {
    let rows = rows(text, separator, ROWS_SEEN);
    let mut widths: Vec<usize> = rows.iter().map(|row| row.filled().count()).collect();
    widths.sort_unstable_by_key(|width| Reverse(*width));
    // The second widest, so that one ragged row does not make the header look like a title.
    let width = *widths.get(1).or(widths.first())?;
    let is_narrow = |row: &Row| row.filled().count() * 2 <= width;
    // Such as `Exported:,2024-01-02`. A header may lack a name too, so it takes a full row of text below to tell.
    let is_caption = |row: &Row| {
        row.filled().count() < width && (!row.is_all_text() || row.filled().any(|cell| cell.ends_with(b":")))
    };
    let below_captions = rows.iter().position(|row| !is_narrow(row) && !is_caption(row));
    let titles = below_captions.filter(|&row| rows[row].filled().count() >= width && rows[row].is_all_text());
    let mut rows = rows.into_iter().skip(titles.unwrap_or(0)).skip_while(is_narrow);
    Some((rows.next()?, rows.next()))
}
