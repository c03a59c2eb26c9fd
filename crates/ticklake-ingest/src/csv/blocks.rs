//! Cuts a stream of text into blocks of whole rows, for threads to split.

use std::io::{self, Read};

use memchr::{memchr, memchr_iter, memrchr2};
use ticklake_core::{Error, Result};

use super::header::{Header, Shape};
use super::scan::{closing_quote, opens_field};
use crate::file::unreadable;

const MOST_ROW_BYTES: usize = 16 << 20;

/// Whole rows, each with its line end.
pub(super) struct Block {
    pub(super) text: Vec<u8>,
    pub(super) first_line: usize,
}

impl Block {
    /// The line of the file that holds a byte of this block.
    pub(super) fn line_at(&self, offset: usize, shape: Shape) -> usize {
        self.first_line + memchr_iter(shape.line_end, &self.text[..offset]).count()
    }
}

pub(super) struct Blocks<R> {
    /// None once the text has ended or failed.
    reader: Option<R>,
    shape: Shape,
    bytes: usize,
    /// The start of the row that the last block had no room for.
    rest: Vec<u8>,
    line: usize,
}

impl<R: Read> Blocks<R> {
    /// The rows below the header, in blocks of about `bytes`.
    pub(super) fn new(mut reader: R, header: &Header, bytes: usize) -> Result<Self> {
        io::copy(&mut reader.by_ref().take(header.end as u64), &mut io::sink()).map_err(unreadable)?;
        Ok(Self { reader: Some(reader), shape: header.shape, bytes, rest: Vec::new(), line: header.line_at_end })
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
            if let Some(end) = last_row_end(&text, self.shape.separator) {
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
        let block = Block { text, first_line: self.line };
        self.line = block.line_at(block.text.len(), self.shape);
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
