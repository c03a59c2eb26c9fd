//! Cells as symbols and strings.

use std::borrow::Cow;

use foldhash::HashMap;
use ticklake_core::{Column, Text, Type};

use super::{Fault, Misfit, Reading};

fn inside_quotes(cell: &[u8]) -> Option<&[u8]> {
    cell.trim_ascii().strip_prefix(b"\"")?.strip_suffix(b"\"")
}

/// A cell without its quotes and blanks.
pub(crate) fn bare(cell: &[u8]) -> &[u8] {
    inside_quotes(cell).unwrap_or(cell).trim_ascii()
}

/// A cell's text, if it is UTF-8. Blanks within quotes are part of it, and those around it are not.
pub(crate) fn unquoted(cell: &[u8]) -> Option<Cow<'_, str>> {
    let Some(inside) = inside_quotes(cell) else { return str::from_utf8(cell.trim_ascii()).ok().map(Cow::from) };
    let text = str::from_utf8(inside).ok()?;
    Some(if text.contains('"') { text.replace("\"\"", "\"").into() } else { text.into() })
}

/// The start of a user's text, in quotes and with nothing that a terminal would act on.
pub(crate) fn quoted(text: &[u8]) -> String {
    const MOST_CHARACTERS: usize = 60;
    let text = String::from_utf8_lossy(text);
    let shown: String = text.chars().take(MOST_CHARACTERS).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}

pub(super) fn read<'a>(cells: impl ExactSizeIterator<Item = &'a [u8]>, reading: &Reading) -> Result<Column, Misfit> {
    let text = |row, cell: &'a [u8]| {
        let is_positional = reading.is_positional && cell.len() == 4 && !cell.contains(&b'"') && cell != b"    ";
        let text = if is_positional { str::from_utf8(cell).ok().map(Cow::from) } else { unquoted(cell) };
        text.ok_or_else(|| reading.misfit(row, cell, Fault::NotUtf8))
    };
    if reading.ty == Type::String {
        let texts = cells.enumerate().map(|(row, cell)| text(row, cell)).collect::<Result<Vec<_>, _>>()?;
        return Ok(Column::text(Type::String, Text::plain(texts)));
    }
    // Each distinct cell is cleaned and checked once. Short ones are looked up as integers, which need no `memcmp`.
    let (mut short, mut long) = (HashMap::<u64, u32>::default(), HashMap::<&[u8], u32>::default());
    let (mut entries, mut codes) = (Vec::new(), Vec::with_capacity(cells.len()));
    for cell in cells {
        let next = entries.len() as u32;
        let code = match cell.len() {
            0..8 => *short.entry(cell.iter().fold(1, |key, byte| key << 8 | u64::from(*byte))).or_insert(next),
            _ => *long.entry(cell).or_insert(next),
        };
        if code == next {
            entries.push(text(codes.len(), cell)?);
        }
        codes.push(code);
    }
    let by_first_sight = Text::plain(entries).sorted();
    codes.iter_mut().for_each(|code| *code = by_first_sight.codes()[*code as usize]);
    Ok(Column::text(Type::Symbol, by_first_sight.with_codes(codes)))
}
