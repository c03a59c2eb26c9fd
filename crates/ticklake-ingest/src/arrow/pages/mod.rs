//! What a Parquet row group will take once it is unpacked.
//!
//! The reader allocates what each page's header declares, whatever the footer says, and shows those headers to nobody.
//! So they are read here first, which takes one small read for each page.

mod delta;
mod thrift;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use parquet::basic::Compression;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use ticklake_core::{Context, Result};

use self::delta::Copied;
use self::thrift::{Numbers, malformed, read_struct};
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
        let header = std::mem::replace(&mut at, page.start + page.packed);
        check_fits(page.unpacked, "a page, unpacked,", context)?;
        page.check_declared_size(file, column.compression(), context)?;
        let mut copied = Copied::default();
        if page.is_delta_text {
            check_fits(page.values * width, "a page's lengths", context)?;
            copied = delta::measure(file.get_ref(), column, header, at)?;
        }
        let bytes = |values: usize| {
            let copied = copied.all.min(copied.longest.saturating_mul(values));
            page.unpacked.max(values.saturating_mul(width)).saturating_add(copied)
        };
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
    is_delta_text: bool,
}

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
            is_delta_text: [size((5, 2))?, size((8, 4))?].iter().any(|encoding| delta::ENCODINGS.contains(encoding)),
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
