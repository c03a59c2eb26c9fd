//! A block of text, split into rows of equal width.

use ticklake_core::{Error, Result};

use super::blocks::Block;
use super::header::Shape;
use super::scan::{Malformed, fields, scan};
use crate::cell::{Evidence, bare, quoted};

pub(crate) struct Records {
    block: Block,
    shape: Shape,
    /// For each row, the start of each cell and of what follows the last.
    bounds: Vec<u32>,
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
                let shown = quoted(&text[start..bounds[row + count] as usize - 1]);
                let fields = if count == 1 { "field" } else { "fields" };
                return Err(Malformed {
                    offset: start,
                    why: format!("{shown} has {count} {fields}, but the header has {columns}"),
                });
            }
            Ok(())
        });
        split.map_err(|Malformed { offset, why }| {
            Error::invalid(format!("line {}: {why}", block.line_at(offset, shape)))
        })?;
        Ok(Self { block, shape, bounds })
    }

    pub(crate) fn len(&self) -> usize {
        self.bounds.len() / (self.shape.columns + 1)
    }

    /// The line of the file on which a row starts.
    pub(crate) fn line(&self, row: usize) -> usize {
        self.block.line_at(self.bounds[row * (self.shape.columns + 1)] as usize, self.shape)
    }

    /// A column's cells as they stand, with any quotes and blanks.
    pub(crate) fn cells(&self, column: usize) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        let text = &self.block.text[..];
        self.bounds
            .chunks_exact(self.shape.columns + 1)
            .map(move |row| &text[row[column] as usize..row[column + 1] as usize - 1])
    }

    /// What each column's cells look like.
    pub(crate) fn evidence(&self) -> Vec<Evidence> {
        (0..self.shape.columns).map(|column| Evidence::of(self.cells(column))).collect()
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
                let cell = |row, column| unquoted(records.cells(column).nth(row).unwrap()).unwrap().into_owned();
                got.extend(
                    (0..records.len()).map(|row| (records.line(row), [0, 1, 2].map(|column| cell(row, column)))),
                );
            }
            assert_eq!(got, want, "{text:?}");
        }
    }
}
