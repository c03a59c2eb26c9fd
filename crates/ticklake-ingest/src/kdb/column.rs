//! A column's file: its header, and where its values lie.
//!
//! A vector starts with 16 bytes: `fe 20`, its type, its attribute, four zeros and its count. Since kdb+ 3.6 a file may
//! instead start with a page, `fd 20`, that ends with those 16 bytes and names an enumeration's domain at byte 16.

use ticklake_core::Result;

use super::values::Values;
use super::{Symbols, zipped};
use crate::file::{InputFile, read_up_to, unreadable};

const HEADER_BYTES: usize = 16;
const PAGE_BYTES: usize = 4096;
const ENUMERATION: u8 = 20;

/// The greatest attribute that adds nothing to a file: the others put an index after the values.
const SORTED: u8 = 1;

pub(super) enum Stored {
    Readable(ColumnFile),
    /// An empty list of no type, which is what an empty partition has for a column of strings.
    Empty,
    /// What it is.
    Unreadable(String),
}

pub(super) struct ColumnFile {
    file: InputFile,
    /// Where the values start.
    start: usize,
    pub(super) values: Values,
    /// The number of values, if the file tells it.
    pub(super) rows: Option<u64>,
    /// How many values the file has room for.
    pub(super) room: u64,
}

impl Stored {
    pub(super) fn open(file: &InputFile, domain: impl Fn(&[u8]) -> Result<Symbols>) -> Result<Self> {
        let refuse = |what: &str| Ok(Self::Unreadable(format!("{what}, which Ticklake does not read")));
        let (bytes, length) = match zipped::open(file)? {
            Ok(opened) => opened,
            Err(what) => return Ok(Self::Unreadable(what)),
        };
        let page = read_up_to(bytes, PAGE_BYTES)?;
        let start = match page[..] {
            [0xfe, 0x20, ..] => HEADER_BYTES,
            [0xfd, 0x20, ..] => PAGE_BYTES,
            [0xff, 1, 0, 0, 0, 0, 0, 0] => return Ok(Self::Empty),
            [0xff, 1, ..] => return refuse("a kdb+ general list"),
            [0xfe, b'A'..=b'z', ..] => return refuse("an enumeration of kdb+ before 3.6"),
            [0xff, 0x20, ..] => return refuse("a vector of kdb+ before 3.0"),
            _ => return Err(unreadable("it does not start as a kdb+ column does")),
        };
        let header = page.get(..start).and_then(<[u8]>::last_chunk::<HEADER_BYTES>);
        let &[_, _, ty, attribute, _, _, _, _, count @ ..] =
            header.ok_or_else(|| unreadable("it ends within its header"))?;
        let values = match (ty, Values::of_type(ty)) {
            (_, Some(values)) => values,
            (ENUMERATION, _) if start == PAGE_BYTES => {
                Values::Symbols(domain(page[HEADER_BYTES..].split(|byte| *byte == 0).next().unwrap_or_default())?)
            }
            (77..=97, _) => return refuse(&format!("a kdb+ nested list, such as strings (type {ty})")),
            _ => return refuse(&format!("of kdb+ type {ty}")),
        };
        let (count, space, width) =
            (u64::from_le_bytes(count), length.saturating_sub(start as u64), values.width() as u64);
        let room = space / width;
        if count > room || (attribute <= SORTED && space % width != 0) {
            return Err(unreadable(format!("it has {space} bytes for {count} values of {width} bytes")));
        }
        // A compressed file has a count of zero, and one that was appended to may have its old count.
        let rows = if attribute <= SORTED { Some(room) } else { Some(count).filter(|count| *count > 0) };
        Ok(Self::Readable(ColumnFile { file: file.clone(), start, values, rows, room }))
    }
}

impl ColumnFile {
    /// A function that gives the bytes of the next so many values.
    pub(super) fn reader(&self) -> Result<impl FnMut(usize) -> Result<Vec<u8>> + Send + use<>> {
        let (mut bytes, width) = (zipped::open(&self.file)?.map_err(unreadable)?.0, self.values.width());
        read_up_to(&mut bytes, self.start)?;
        Ok(move |rows| match read_up_to(&mut bytes, rows * width)? {
            values if values.len() == rows * width => Ok(values),
            _ => Err(unreadable("it ends before its last row")),
        })
    }
}
