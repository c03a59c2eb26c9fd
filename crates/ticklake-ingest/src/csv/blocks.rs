//! Cuts a stream of text into blocks of whole rows, for threads to split.

use std::io::{self, Read};

use memchr::{memchr, memchr_iter, memchr2, memmem, memrchr, memrchr2};
use ticklake_core::{Error, Result};

use super::header::Header;
use super::scan::{closing_quote, is_line_end, opens_field};
use crate::file::unreadable;

const MOST_ROW_BYTES: usize = 16 << 20;

/// Whole rows, each with its line end.
pub(crate) struct Block {
    pub(crate) text: Vec<u8>,
    pub(crate) first_line: usize,
    /// The byte by which lines are counted.
    line_end: u8,
}

impl Block {
    /// The line of the file that holds a byte of this block.
    pub(super) fn line_at(&self, offset: usize) -> usize {
        self.first_line + memchr_iter(self.line_end, &self.text[..offset]).count()
    }

    /// Blanks the lines whose first field is `field`.
    pub(super) fn blank_rows_of(&mut self, field: &[u8], separator: u8) {
        let text = &mut self.text;
        let is_field = |start: &usize| {
            text[..*start].last().is_none_or(|byte| is_line_end(*byte))
                && text.get(start + field.len()).is_some_and(|byte| *byte == separator || is_line_end(*byte))
        };
        for start in memmem::find_iter(text, field).filter(is_field).collect::<Vec<_>>() {
            let length = memchr2(b'\n', b'\r', &text[start..]).unwrap_or(0);
            text[start..start + length].fill(b' ');
        }
    }
}

pub(crate) struct Blocks<R> {
    /// None once the text has ended or failed.
    reader: Option<R>,
    /// None if quotes cannot hold a line end.
    separator: Option<u8>,
    line_end: u8,
    bytes: usize,
    /// The start of the row that the last block had no room for.
    rest: Vec<u8>,
    line: usize,
}

impl<R: Read> Blocks<R> {
    /// The rows below the header, in blocks of about `bytes`.
    pub(super) fn new(mut reader: R, header: &Header, bytes: usize) -> Result<Self> {
        io::copy(&mut reader.by_ref().take(header.end as u64), &mut io::sink()).map_err(unreadable)?;
        let (separator, line_end) = (Some(header.shape.separator), header.shape.line_end);
        Ok(Self { separator, line_end, line: header.line_at_end, ..Self::lines(reader, bytes) })
    }

    /// All the lines, in blocks of about `bytes`.
    pub(crate) fn lines(reader: R, bytes: usize) -> Self {
        Self { reader: Some(reader), separator: None, line_end: b'\n', bytes, rest: Vec::new(), line: 1 }
    }

    fn read(&mut self, mut reader: R) -> Result<Block> {
        let mut text = std::mem::take(&mut self.rest);
        loop {
            // Doubling keeps the search for the end of a long row linear.
            let wanted = self.bytes.max(text.len());
            text.reserve(wanted + 1);
            if reader.by_ref().take(wanted as u64).read_to_end(&mut text).map_err(unreadable)? < wanted {
                text.push(b'\n');
                break;
            }
            let end = match self.separator {
                Some(separator) => last_row_end(&text, separator),
                None => memrchr(b'\n', &text).map(|end| end + 1),
            };
            if let Some(end) = end {
                self.rest = text.split_off(end);
                self.reader = Some(reader);
                break;
            }
            if text.len() > MOST_ROW_BYTES {
                let (line, most) = (self.line, MOST_ROW_BYTES >> 20);
                return Err(Error::invalid(format!(
                    "line {line}: the row is over {most} MB long, or a quote is never closed"
                )));
            }
        }
        let block = Block { text, first_line: self.line, line_end: self.line_end };
        self.line = block.line_at(block.text.len());
        Ok(block)
    }
}

impl<R: Read> Iterator for Blocks<R> {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Result<Block>> {
        self.reader.take().map(|reader| self.read(reader))
    }
}

/// Just after the last line end that is not within quotes.
fn last_row_end(text: &[u8], separator: u8) -> Option<usize> {
    let mut end = memrchr2(b'\n', b'\r', text)?;
    let (mut from, mut unquoted_end) = (0, None);
    while let Some(quote) = memchr(b'"', &text[from..end]).map(|found| from + found) {
        let close = if opens_field(text, quote, separator) { closing_quote(&text[..end], quote) } else { Some(quote) };
        unquoted_end = text[from..quote]
            .iter()
            .rposition(|byte| matches!(byte, b'\n' | b'\r'))
            .map(|found| from + found)
            .or(unquoted_end);
        let Some(close) = close else {
            end = unquoted_end?;
            break;
        };
        from = close + 1;
    }
    Some(end + 1)
}
