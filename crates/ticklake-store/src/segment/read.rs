//! Reads a mapped segment. Each block is checked when this process first uses it, and no unchecked byte is served.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use arrow_array::LargeStringArray;
use arrow_buffer::{ArrowNativeType, Buffer, OffsetBuffer, ScalarBuffer};
use ticklake_core::{Column, Dictionary, Error, Field, NULL, Result, Segment, Text, simd};

use super::{BLOCK_BYTES, Extent, Footer, MAGIC, Texts, Trailer, Values};
use crate::FORMAT_VERSION;
use crate::layout::{At, Folder};
use crate::manifest::SegmentEntry;
use crate::snapshot::Stored;

/// An open segment.
pub(crate) struct SegmentFile {
    body: Body,
    footer: Footer,
    during: Range<i64>,
    ids: Arc<Dictionary>,
    bounds: ScalarBuffer<u32>,
    times: Extent,
    /// For each column of the footer, its dictionary once read.
    dictionaries: Vec<OnceLock<Result<Arc<Dictionary>>>>,
}

impl SegmentFile {
    pub(crate) fn open(folder: &Folder, entry: &SegmentEntry) -> Result<Self> {
        let path = folder.file(&entry.file);
        let file = folder.disk.map(&path).stored_at(&path)?;
        check_length(&path, file.len() as u64, entry)?;
        let (body, footer) = Body::open(path, file)?;
        let (ids, bounds, times) = match &footer.runs {
            None => (Dictionary::sorted::<&str>([]), vec![entry.rows as u32].into(), 0..0),
            Some(runs) => {
                let time = footer.columns.iter().find(|column| column.field.name == runs.time);
                let Some(Values::I64(times)) = time.map(|time| &time.values) else {
                    return Err(Error::damaged(&body.path, "it has no time column"));
                };
                (body.dictionary(&runs.ids)?, body.array(&runs.bounds)?, times.clone())
            }
        };
        let dictionaries = footer.columns.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { body, footer, during: entry.first..entry.last + 1, ids, bounds, times, dictionaries })
    }

    /// Checks every block.
    pub(crate) fn verify(&self) -> Result<()> {
        (0..self.body.checked.len()).try_for_each(|block| self.body.check(block))
    }

    fn position(&self, field: &Field) -> Option<usize> {
        self.footer.columns.iter().position(|column| column.field.name == field.name)
    }
}

impl Stored for SegmentFile {
    fn fields(&self) -> Vec<&Field> {
        self.footer.columns.iter().map(|column| &column.field).collect()
    }

    /// The pages of a file that has been cut short read as zeros, or kill the process. One that has gone reads as it was.
    fn check_whole(&self, folder: &Folder, entry: &SegmentEntry) -> Result<()> {
        folder.disk.size(&self.body.path).map_or(Ok(()), |bytes| check_length(&self.body.path, bytes, entry))
    }
}

impl Segment for SegmentFile {
    fn ids(&self) -> &Arc<Dictionary> {
        &self.ids
    }

    fn bounds(&self) -> &[u32] {
        &self.bounds
    }

    fn during(&self) -> Range<i64> {
        self.during.clone()
    }

    fn time_at(&self, row: usize) -> Result<i64> {
        Ok(self.body.slice(&self.times, &(row..row + 1))?[0])
    }

    fn search(&self, rows: Range<usize>, time: i64) -> Result<usize> {
        let times: &[i64] = bytemuck::cast_slice(&self.body.bytes[self.times.clone()]);
        let found = rows.start + times[rows.clone()].partition_point(|&tick| tick < time);
        // The search ends between two values that it compared. If those are sound it is right, whatever else it read.
        self.body.slice::<i64>(&self.times, &(found.saturating_sub(1).max(rows.start)..rows.end.min(found + 1)))?;
        Ok(found)
    }

    fn dictionary(&self, field: &Field) -> Result<Arc<Dictionary>> {
        match self.position(field).map(|place| (place, &self.footer.columns[place].values)) {
            Some((place, Values::Symbols(_, texts))) => {
                self.dictionaries[place].get_or_init(|| self.body.dictionary(texts)).clone()
            }
            _ => Ok(Dictionary::sorted([""])),
        }
    }

    fn read(&self, field: &Field, ranges: &[Range<usize>]) -> Result<Column> {
        let Some(stored) = self.position(field).map(|place| &self.footer.columns[place]) else {
            return Ok(Column::nulls(field.ty, ranges.iter().map(Range::len).sum()));
        };
        let body = &self.body;
        let column = match &stored.values {
            Values::I8(values) => Column::ints(field.ty, widen(&body.rows(values, ranges)?, i8::MIN)),
            Values::I32(values) => Column::ints(field.ty, widen(&body.rows(values, ranges)?, i32::MIN)),
            Values::I64(values) => Column::ints(field.ty, body.rows(values, ranges)?),
            Values::F64(values) => Column::floats(body.rows(values, ranges)?),
            Values::Symbols(codes, _) => {
                Column::text(field.ty, Text::new(body.rows(codes, ranges)?, self.dictionary(field)?))
            }
            Values::Strings(texts) => Column::text(field.ty, Text::entries_of(body.texts(texts, ranges)?)),
        };
        // The table's column may have been widened since this segment was written.
        Ok(column.widened(field.ty).null_free(stored.null_free))
    }

    fn extremes(&self, field: &Field) -> Result<Option<&[[i64; 2]]>> {
        // Those of a column that has since been widened are in another order than a float's.
        let stored = self.position(field).map(|place| &self.footer.columns[place]);
        let extent = stored.filter(|stored| stored.field.ty == field.ty).and_then(|stored| stored.extremes.as_ref());
        extent.map(|extent| self.body.slice(extent, &(0..extent.len() / size_of::<[i64; 2]>()))).transpose()
    }
}

fn check_length(path: &Path, bytes: u64, entry: &SegmentEntry) -> Result<()> {
    if bytes == entry.bytes {
        Ok(())
    } else {
        Err(Error::damaged(path, format!("it has {bytes} bytes, not {}", entry.bytes)))
    }
}

fn widen<T: Copy + Into<i64> + PartialEq>(values: &[T], null: T) -> Vec<i64> {
    values.iter().map(|&value| if value == null { NULL } else { value.into() }).collect()
}

/// The mapped body, and which of its blocks have passed their checksums.
struct Body {
    path: PathBuf,
    bytes: Buffer,
    checksums: ScalarBuffer<u32>,
    checked: Vec<AtomicBool>,
}

impl Body {
    fn open(path: PathBuf, file: Buffer) -> Result<(Self, Footer)> {
        let parse = || {
            let (rest, trailer) = file.split_last_chunk::<{ size_of::<Trailer>() }>()?;
            let trailer: Trailer = bytemuck::pod_read_unaligned(trailer);
            let (body, tail) = rest.split_at_checked(trailer.body_bytes.try_into().ok()?)?;
            let is_sound =
                (trailer.magic, trailer.version, trailer.checksum) == (MAGIC, FORMAT_VERSION, crc32fast::hash(tail));
            let blocks = is_sound.then_some(body.len().div_ceil(BLOCK_BYTES))?;
            Some((body.len(), blocks, serde_json::from_slice(tail.get(blocks * 4..)?).ok()?))
        };
        let (length, blocks, footer) = parse().ok_or_else(|| Error::damaged(&path, "its footer fails its checksum"))?;
        let checksums = file.slice_with_length(length, blocks * 4).into();
        let checked = (0..blocks).map(|_| AtomicBool::new(false)).collect();
        Ok((Self { path, bytes: file.slice_with_length(0, length), checksums, checked }, footer))
    }

    /// Checks some items of an array, and says where they lie.
    #[inline]
    fn locate<T>(&self, array: &Extent, items: &Range<usize>) -> Result<Extent> {
        let extent = array.start + items.start * size_of::<T>()..array.start + items.end * size_of::<T>();
        let blocks = extent.start / BLOCK_BYTES..extent.end.div_ceil(BLOCK_BYTES);
        blocks.filter(|&block| !self.checked[block].load(Ordering::Relaxed)).try_for_each(|block| self.check(block))?;
        Ok(extent)
    }

    #[cold]
    fn check(&self, block: usize) -> Result<()> {
        let bytes = &self.bytes[block * BLOCK_BYTES..self.bytes.len().min((block + 1) * BLOCK_BYTES)];
        if crc32fast::hash(bytes) != self.checksums[block] {
            return Err(Error::damaged(&self.path, format!("block {block} fails its checksum")));
        }
        self.checked[block].store(true, Ordering::Relaxed);
        Ok(())
    }

    fn slice<T: bytemuck::Pod>(&self, array: &Extent, items: &Range<usize>) -> Result<&[T]> {
        Ok(bytemuck::cast_slice(&self.bytes[self.locate::<T>(array, items)?]))
    }

    /// Ranges of an array's items, end to end. One range is not copied.
    fn rows<T: ArrowNativeType + bytemuck::Pod>(
        &self,
        array: &Extent,
        ranges: &[Range<usize>],
    ) -> Result<ScalarBuffer<T>> {
        if let [only] = ranges {
            let extent = self.locate::<T>(array, only)?;
            return Ok(self.bytes.slice_with_length(extent.start, extent.len()).into());
        }
        ranges.iter().try_for_each(|range| self.locate::<T>(array, range).map(drop))?;
        let values: &[T] = bytemuck::cast_slice(&self.bytes[array.clone()]);
        Ok(simd::concat(ranges.iter().map(|range| &values[range.clone()])).into())
    }

    fn array<T: ArrowNativeType + bytemuck::Pod>(&self, array: &Extent) -> Result<ScalarBuffer<T>> {
        self.rows(array, std::slice::from_ref(&(0..array.len() / size_of::<T>())))
    }

    fn dictionary(&self, texts: &Texts) -> Result<Arc<Dictionary>> {
        self.texts(texts, std::slice::from_ref(&(0..texts.offsets.len() / size_of::<i64>() - 1)))
    }

    /// Ranges of a list of texts, end to end.
    fn texts(&self, texts: &Texts, ranges: &[Range<usize>]) -> Result<Arc<Dictionary>> {
        let (mut offsets, mut spans) =
            (Vec::with_capacity(ranges.iter().map(Range::len).sum::<usize>() + 1), Vec::new());
        offsets.push(0);
        for items in ranges {
            let stored: &[i64] = self.slice(&texts.offsets, &(items.start..items.end + 1))?;
            let shift = offsets[offsets.len() - 1] - stored[0];
            offsets.extend(stored[1..].iter().map(|offset| offset + shift));
            spans.push(stored[0] as usize..stored[items.len()] as usize);
        }
        let (offsets, utf8) = (OffsetBuffer::new(offsets.into()), self.rows::<u8>(&texts.utf8, &spans)?.into_inner());
        LargeStringArray::try_new(offsets, utf8, None)
            .map(Dictionary::new)
            .map_err(|error| Error::damaged(&self.path, error))
    }
}
