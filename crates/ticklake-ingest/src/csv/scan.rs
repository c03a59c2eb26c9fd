//! Finds where fields start and end.
//!
//! A quote opens a field only at its start, so `5" disk` needs no escaping. A quoted field may hold separators, line
//! ends and doubled quotes.

use memchr::memchr;

/// Text that cannot be split: where, and why.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Malformed {
    pub(super) offset: usize,
    pub(super) why: String,
}

pub(super) fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Whether the nearest of these bytes that is not padding bounds a field.
fn at_edge<'a>(mut bytes: impl Iterator<Item = &'a u8>, separator: u8) -> bool {
    let nearest = bytes.find(|byte| **byte == separator || !matches!(byte, b' ' | b'\t'));
    nearest.is_none_or(|byte| *byte == separator || is_line_end(*byte))
}

pub(super) fn opens_field(text: &[u8], quote: usize, separator: u8) -> bool {
    at_edge(text[..quote].iter().rev(), separator)
}

/// The quote that closes the field opened at `open`.
pub(super) fn closing_quote(text: &[u8], open: usize) -> Option<usize> {
    let mut from = open + 1;
    loop {
        let quote = from + memchr(b'"', &text[from..])?;
        if text.get(quote + 1) != Some(&b'"') {
            return Some(quote);
        }
        from = quote + 2;
    }
}

/// A bit for each byte that is the separator, a line end or a quote.
#[inline]
fn special_bytes(chunk: &[u8; 64], separator: u8) -> u64 {
    // The comparisons vectorise, and the multiplication gathers eight bytes' low bits into the top byte.
    let found: [u8; 64] = std::array::from_fn(|at| {
        u8::from((chunk[at] == separator) | (chunk[at] == b'\n') | (chunk[at] == b'\r') | (chunk[at] == b'"'))
    });
    let eights = found
        .as_chunks::<8>()
        .0
        .iter()
        .map(|eight| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56);
    eights.enumerate().fold(0, |bits, (place, eight)| bits | eight << (8 * place))
}

/// Splits text that ends with a line end into rows.
///
/// For each row, `bounds` gains the start of each field and then the offset after the row's end. `on_row` is then told
/// where in `bounds` the row starts, and may drop or shorten it. The two bytes of a CRLF leave no row between them.
#[inline]
pub(super) fn scan(
    text: &[u8],
    separator: u8,
    bounds: &mut Vec<u32>,
    mut on_row: impl FnMut(&mut Vec<u32>, usize) -> Result<(), Malformed>,
) -> Result<(), Malformed> {
    let (mut row, mut offset) = (bounds.len(), 0);
    bounds.push(0);
    'chunks: while offset < text.len() {
        let mut bits = match text[offset..].first_chunk() {
            Some(chunk) => special_bytes(chunk, separator),
            None => special_bytes(&std::array::from_fn(|at| text.get(offset + at).copied().unwrap_or(0)), separator),
        };
        while bits != 0 {
            let at = offset + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            let after = at as u32 + 1;
            if text[at] == separator {
                bounds.push(after);
            } else if text[at] != b'"' {
                if bounds[row] == at as u32 {
                    bounds[row] = after;
                    continue;
                }
                bounds.push(after);
                on_row(bounds, row)?;
                row = bounds.len();
                bounds.push(after);
            } else if opens_field(text, at, separator) {
                let end = quoted_field_end(text, at, separator)?;
                if end - offset >= 64 {
                    offset = end;
                    continue 'chunks;
                }
                bits &= u64::MAX << (end - offset);
            }
        }
        offset += 64;
    }
    bounds.pop();
    Ok(())
}

fn quoted_field_end(text: &[u8], open: usize, separator: u8) -> Result<usize, Malformed> {
    // Without the second check, two stray quotes would swallow the rows between them.
    let end = closing_quote(text, open).map(|quote| quote + 1).filter(|end| at_edge(text[*end..].iter(), separator));
    end.ok_or_else(|| Malformed {
        offset: open,
        why: "a field opens with a quote and does not end with one".to_owned(),
    })
}

/// The fields of the row with these bounds.
pub(super) fn fields<'a>(text: &'a [u8], bounds: &[u32]) -> impl Iterator<Item = &'a [u8]> {
    bounds.windows(2).map(|field| &text[field[0] as usize..field[1] as usize - 1])
}
