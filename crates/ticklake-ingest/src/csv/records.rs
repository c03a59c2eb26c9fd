//! A block of text, split into rows of equal width.

use std::ops::Range;

use ticklake_core::{Error, Result};

use super::blocks::Block;
use super::header::{Shape, ragged};
use super::scan::{Malformed, fields, scan};
use crate::cell::{Evidence, bare};

pub(crate) struct Records {
    text: Vec<u8>,
    columns: usize,
    /// For each row, the start of each cell and of what follows the last. A byte parts each cell from the next.
    bounds: Vec<u32>,
    lines: Lines,
}

/// How to find a row's line in its file.
enum Lines {
    /// By counting this byte in the text, from this line on.
    Counted(u8, usize),
    Listed(Vec<usize>),
}

impl Records {
    /// Leaves out blank rows, and refuses any other row that does not have the header's fields.
    pub(super) fn split(block: Block, shape: Shape) -> Result<Self> {
        let (text, Shape { separator, columns, most_fields, .. }) = (&block.text[..], shape);
        let mut bounds = Vec::with_capacity(text.len() / 6);
        let split = scan(text, separator, &mut bounds, |bounds, row| {
            let (start, count) = (bounds[row] as usize, bounds.len() - row - 1);
            if count == columns && text[start].is_ascii_alphanumeric() {
                return Ok(());
            }
            let is_blank_from = |field: usize| fields(text, &bounds[row + field..]).all(|cell| bare(cell).is_empty());
            if is_blank_from(0) {
                bounds.truncate(row);
            } else if (columns..=most_fields).contains(&count) && is_blank_from(columns) {
                bounds.truncate(row + columns + 1);
            } else {
                let expectation = if shape.is_given { "the columns given are" } else { "the header has" };
                let why = ragged(&text[start..bounds[row + count] as usize - 1], count, expectation, columns);
                return Err(Malformed { offset: start, why });
            }
            Ok(())
        });
        split.map_err(|Malformed { offset, why }| Error::invalid(format!("line {}: {why}", block.line_at(offset))))?;
        Ok(Self { lines: Lines::Counted(shape.line_end, block.first_line), text: block.text, columns, bounds })
    }

    /// Cells that were made from another format's `lines`.
    pub(crate) fn from_cells(text: Vec<u8>, bounds: Vec<u32>, columns: usize, lines: Vec<usize>) -> Self {
        Self { text, columns, bounds, lines: Lines::Listed(lines) }
    }

    /// Blanks the cells that are their column's null, so that they count for nothing in its type.
    pub(super) fn without(mut self, nulls: &[Option<String>]) -> Self {
        for (column, null) in nulls.iter().enumerate().filter_map(|(column, null)| Some((column, null.as_ref()?))) {
            for row in self.bounds.chunks_exact(self.columns + 1) {
                let cell = &mut self.text[row[column] as usize..row[column + 1] as usize - 1];
                if bare(cell) == null.as_bytes() {
                    cell.fill(b' ');
                }
            }
        }
        self
    }

    pub(crate) fn len(&self) -> usize {
        self.bounds.len() / (self.columns + 1)
    }

    /// The line of the file on which a row starts.
    pub(crate) fn line(&self, row: usize) -> usize {
        let before = &self.text[..self.bounds[row * (self.columns + 1)] as usize];
        match &self.lines {
            Lines::Counted(line_end, first) => first + memchr::memchr_iter(*line_end, before).count(),
            Lines::Listed(lines) => lines[row],
        }
    }

    /// Some of a column's cells as they stand, with any quotes and blanks.
    pub(crate) fn cells(&self, column: usize, rows: Range<usize>) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        let (text, width) = (&self.text[..], self.columns + 1);
        self.bounds[rows.start * width..rows.end * width]
            .chunks_exact(width)
            .map(move |row| &text[row[column] as usize..row[column + 1] as usize - 1])
    }

    /// What each column's cells look like.
    pub(crate) fn evidence(&self) -> Vec<Evidence> {
        (0..self.columns).map(|column| Evidence::of(self.cells(column, 0..self.len()))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::blocks::Blocks;
    use super::super::header::Header;
    use super::*;
    use crate::cell::unquoted;

    #[test]
    fn written_rows_come_back_from_blocks_of_any_size() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let line_end = random.choice(["\n", "\r\n", "\r"]).unwrap();
            let mut text = format!("a,b,c{line_end}");
            let header = Header::find(text.as_bytes(), true).unwrap();
            let mut want = Vec::new();
            for _ in 0..random.usize(1..20) {
                let line = 1 + text.matches(line_end).count();
                let row = ["k", "", ""].map(|start| {
                    let length = if random.u8(..10) == 0 { 90 } else { random.usize(..4) };
                    (0..length).fold(start.to_owned(), |cell, _| {
                        cell + random.choice(["x", "é", "x", ",", "\"", line_end]).unwrap()
                    })
                });
                let written = row.clone().map(|cell| {
                    match cell.starts_with('"') || cell.contains([',', '\n', '\r']) || random.bool() {
                        true => format!("\"{}\"", cell.replace('"', "\"\"")),
                        false => cell,
                    }
                });
                text += &(written.join(",") + &line_end.repeat(random.usize(1..3)));
                want.push((line, row));
            }
            let mut got = Vec::new();
            for block in Blocks::new(text.trim_end().as_bytes(), &header, random.usize(1..200)).unwrap() {
                let records = Records::split(block.unwrap(), header.shape).unwrap();
                let cell =
                    |row, column| unquoted(records.cells(column, row..row + 1).next().unwrap()).unwrap().into_owned();
                got.extend(
                    (0..records.len()).map(|row| (records.line(row), [0, 1, 2].map(|column| cell(row, column)))),
                );
            }
            assert_eq!(got, want, "{text:?}");
        }
    }
}
