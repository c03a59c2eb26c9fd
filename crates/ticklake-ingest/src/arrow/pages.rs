//! What a Parquet row group will take once it is unpacked.
//!
//! The reader allocates what each page's header declares, whatever the footer says, and shows those headers to nobody.
//! So they are read here first, which takes one small read for each page.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use parquet::basic::Compression;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use ticklake_core::{Context, Result};

use super::{BATCH_ROWS, decoded};
use crate::file::{InputFile, unreadable};
use crate::piece::check_fits;

/// Enough for a header, unless it has long statistics.
const HEADER_BYTES: usize = 256;
/// How many times its size a text can unpack to in gzip. LZ4 cannot reach that, and Brotli has no bound.
const MOST_GROWTH: u64 = 1032;

/// The bytes of a row group, unpacked and decoded.
#[derive(Clone, Copy, Default)]
pub(super) struct Sizes {
    pub(super) whole: usize,
    /// The most that are held at once if it is read a batch at a time.
    pub(super) batch: usize,
}

/// Refuses a row group of which even a batch would not fit in memory.
pub(super) fn measure(file: &InputFile, group: &RowGroupMetaData, context: &Context) -> Result<Sizes> {
    let (mut file, mut sizes) = (BufReader::with_capacity(HEADER_BYTES, file.open_at(0)?), Sizes::default());
    for column in group.columns() {
        let Sizes { whole, batch } = measure_column(&mut file, column, context)?;
        sizes = Sizes { whole: sizes.whole.saturating_add(whole), batch: sizes.batch.saturating_add(batch) };
    }
    check_fits(sizes.batch, "a batch's pages, unpacked,", context).map(|()| sizes)
}

fn measure_column(file: &mut BufReader<File>, column: &ColumnChunkMetaData, context: &Context) -> Result<Sizes> {
    let (start, length) = decoded(|| io::Result::Ok(column.byte_range()))?;
    let width = column.column_descr().type_length().max(8) as usize;
    // The values of a list do not tell its rows, so one batch may have them all.
    let batch_values = if column.column_descr().max_rep_level() == 0 { BATCH_ROWS } else { usize::MAX };
    let (mut at, mut values, mut dictionary, mut sizes) = (start, 0, 0_usize, Sizes::default());
    let mut batch = (0, 0_usize);
    while at < start + length {
        context.check()?;
        let page = Page::read(file, at).map_err(unreadable)?;
        at = page.start + page.packed;
        check_fits(page.unpacked, "a page, unpacked,", context)?;
        page.check_declared_size(file, column.compression(), context)?;
        let bytes = |values: usize| page.unpacked.max(values.saturating_mul(width));
        sizes.whole = sizes.whole.saturating_add(bytes(page.values.max(page.entries)));
        if page.entries > 0 {
            dictionary = dictionary.saturating_add(bytes(page.entries));
        } else {
            let earlier = if batch.0 == values / batch_values { batch.1 } else { 0 };
            batch = (values / batch_values, earlier.saturating_add(bytes(page.values.min(batch_values))));
            sizes.batch = sizes.batch.max(batch.1);
        }
        values += page.values;
    }
    Ok(Sizes { batch: sizes.batch.saturating_add(dictionary), ..sizes })
}

/// What a page's header declares.
struct Page {
    /// Where the header ends.
    start: u64,
    packed: u64,
    unpacked: usize,
    /// The bytes at its start that are never packed.
    levels: u64,
    /// Of a data page.
    values: usize,
    /// Of a dictionary.
    entries: usize,
}

/// A header's numbers, each under the id of the struct that it is in and its own. The header itself is struct 0.
type Numbers = BTreeMap<(i64, i64), i64>;

impl Page {
    fn read(file: &mut BufReader<File>, at: u64) -> io::Result<Self> {
        let mut numbers = Numbers::new();
        file.seek(SeekFrom::Start(at))?;
        read_struct(file, Some(0), 0, &mut numbers)?;
        let size = |key| numbers.get(&key).map_or(Ok(0), |number| u32::try_from(*number).map_err(|_| malformed()));
        Ok(Self {
            start: file.stream_position()?,
            packed: size((0, 3))?.into(),
            unpacked: size((0, 2))? as usize,
            levels: u64::from(size((8, 5))?) + u64::from(size((8, 6))?),
            values: size((5, 1))?.max(size((8, 1))?) as usize,
            entries: size((7, 1))? as usize,
        })
    }

    /// The reader unpacks three codecs to their end before it compares the size. So they are tried, unless the worst would fit.
    fn check_declared_size(&self, file: &mut BufReader<File>, codec: Compression, context: &Context) -> Result<()> {
        let limits = context.limits();
        let is_harmless = self.packed * MOST_GROWTH <= (limits.memory / limits.threads) as u64;
        let unpack: for<'a> fn(Box<dyn Read + 'a>) -> Box<dyn Read + 'a> = match codec {
            Compression::GZIP(_) if !is_harmless => |packed| Box::new(flate2::read::MultiGzDecoder::new(packed)),
            Compression::LZ4 if !is_harmless => |packed| Box::new(lz4_flex::frame::FrameDecoder::new(packed)),
            Compression::BROTLI(_) => |packed| Box::new(brotli::Decompressor::new(packed, 1 << 16)),
            _ => return Ok(()),
        };
        file.seek(SeekFrom::Start(self.start + self.levels)).map_err(unreadable)?;
        let packed = Box::new(file.take(self.packed.saturating_sub(self.levels)));
        // A failure is left to the reader, which knows when such a page is not packed, or is packed in another way.
        match io::copy(&mut unpack(packed).take(self.unpacked as u64 + 1), &mut io::sink()) {
            Ok(bytes) if bytes > self.unpacked as u64 => Err(unreadable("a page is larger than it declares")),
            _ => Ok(()),
        }
    }
}

fn malformed() -> io::Error {
    io::Error::other("a page's header is malformed")
}

/// Reads a struct in Thrift's compact protocol. `within` is its id, if the reader does more than skip it.
fn read_struct(file: &mut impl Read, within: Option<i64>, depth: usize, numbers: &mut Numbers) -> io::Result<()> {
    const BOOLEANS: [u8; 2] = [1, 2];
    const I32: u8 = 5;
    const I64: u8 = 6;
    const BINARY: u8 = 8;
    const STRUCT: u8 = 12;
    const DEEPEST: usize = 4;
    let mut id = 0_i64;
    loop {
        let (step, ty) = byte(file).map(|byte| (byte >> 4, byte & 0xf))?;
        if ty == 0 {
            return Ok(());
        }
        id = if step == 0 { zigzag(file)? } else { id + i64::from(step) };
        // The reader takes a field that it knows for what it should be, so under another type it would see other sizes.
        let known = match (within, id) {
            (Some(0 | 5), 1..=4) | (Some(7), 1..=2) | (Some(8), 1..=6) => Some(I32),
            (Some(0), 5..=8) => Some(STRUCT),
            _ => None,
        };
        match (ty, known) {
            _ if i16::try_from(id).is_err() || known.is_some_and(|known| known != ty) => return Err(malformed()),
            (I32, Some(_)) => _ = numbers.insert((within.unwrap_or_default(), id), zigzag(file)?),
            (I32 | I64, _) => _ = varint(file)?,
            (BINARY, _) => _ = varint(file).and_then(|bytes| io::copy(&mut file.take(bytes), &mut io::sink()))?,
            (STRUCT, _) if depth < DEEPEST => read_struct(file, known.map(|_| id), depth + 1, numbers)?,
            _ if BOOLEANS.contains(&ty) => {}
            _ => return Err(malformed()),
        }
    }
}

fn byte(file: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    file.read_exact(&mut byte).map(|()| byte[0])
}

fn varint(file: &mut impl Read) -> io::Result<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = byte(file)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(malformed())
}

fn zigzag(file: &mut impl Read) -> io::Result<i64> {
    varint(file).map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
}
