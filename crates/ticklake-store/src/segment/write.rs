//! Sorts rows and writes them as a segment.

use std::io::{self, Write};

use arrow_array::LargeStringArray;
use bytemuck::Pod;
use ticklake_core::order::{float_order, sort_rows};
use ticklake_core::{BLOCK_ROWS, Batch, Column, Context, Data, Error, Field, NULL, Result, Table, Text, Type, simd};

use super::{ALIGNMENT, BLOCK_BYTES, Extent, Footer, MAGIC, Runs, StoredColumn, Texts, Trailer, Values};
use crate::layout::{At, Folder};
use crate::manifest::SegmentEntry;
use crate::{FORMAT_VERSION, NewFile};

/// Writes and syncs the segment `name`, from batches of one date in order of arrival. They hold at least one row.
pub(crate) fn write_segment(
    folder: &Folder,
    name: String,
    table: &Table,
    batches: &[Batch],
    context: &Context,
) -> Result<SegmentEntry> {
    let path = folder.file(&name);
    let whole = |name: &str| {
        let place = table.schema.index(name)?;
        let pieces: Vec<&Column> = batches.iter().map(|batch| &batch.columns()[place]).collect();
        Ok(Column::concat(table.schema[place].ty, &pieces))
    };
    let rows = batches.iter().map(Batch::rows).sum();
    let mut body = Body::new(folder.disk.create(&path).at(&path)?);
    let mut footer = Footer { runs: None, columns: Vec::new() };
    let (mut order, mut first, mut last) = (None, 0, 0);

    if let Ok((time, id)) = table.time_and_id() {
        let (times, ids) = (whole(time)?, Column::text(Type::Symbol, whole(id)?.as_text().compacted()));
        (first, last) = times.as_ints().iter().fold((i64::MAX, NULL), |(first, last), &t| (first.min(t), last.max(t)));
        // Most files come in time order, and then only need dealing out by id.
        let keys = [(&ids, false), (&times, false)];
        order = Some(sort_rows(&keys[..if times.as_ints().is_sorted() { 1 } else { 2 }], rows));
        footer.runs = Some(body.runs(time, ids.as_text()).at(&path)?);
    }

    let fields: Vec<&Field> = table.schema.iter().filter(|field| Some(&field.name) != table.id.as_ref()).collect();
    for fields in fields.chunks(context.limits().threads) {
        let sorted = |field: &&Field| {
            let column = whole(&field.name)?;
            Ok(order.as_ref().map_or_else(|| column.clone(), |order| column.take(order)))
        };
        for (field, column) in fields.iter().zip(context.map(fields.iter().collect(), sorted)?) {
            let values = body.column(&column).at(&path)?;
            let extremes = extremes(&column).map(|extremes| body.array(&extremes)).transpose().at(&path)?;
            footer.columns.push(StoredColumn {
                field: (*field).clone(),
                null_free: !column.has_nulls(),
                values,
                extremes,
            });
        }
    }
    let bytes = body.finish(&serde_json::to_vec(&footer).map_err(Error::internal)?).at(&path)?;
    Ok(SegmentEntry { file: name, rows: rows as u64, bytes: bytes as u64, first, last })
}

fn extremes(column: &Column) -> Option<Vec<[i64; 2]>> {
    let of_block = |values: &[i64]| simd::extremes(values).map(<[i64; 2]>::from);
    match column.data() {
        Data::Ints(values) => values.chunks(BLOCK_ROWS).map(of_block).collect(),
        Data::Floats(values) => {
            values.chunks(BLOCK_ROWS).map(|block| of_block(&simd::map(block, float_order))).collect()
        }
        Data::Text(_) => None,
    }
}

/// A file's body, checksummed as it is written.
struct Body {
    file: Box<dyn NewFile>,
    bytes: usize,
    block: crc32fast::Hasher,
    checksums: Vec<u32>,
}

impl Body {
    fn new(file: Box<dyn NewFile>) -> Self {
        Self { file, bytes: 0, block: crc32fast::Hasher::new(), checksums: Vec::new() }
    }

    fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)?;
        while !bytes.is_empty() {
            let (in_block, rest) = bytes.split_at(bytes.len().min(BLOCK_BYTES - self.bytes % BLOCK_BYTES));
            self.block.update(in_block);
            self.bytes += in_block.len();
            if self.bytes.is_multiple_of(BLOCK_BYTES) {
                self.checksums.push(std::mem::take(&mut self.block).finalize());
            }
            bytes = rest;
        }
        Ok(())
    }

    fn array<T: Pod>(&mut self, values: &[T]) -> io::Result<Extent> {
        let extent = self.bytes..self.bytes + size_of_val(values);
        self.write(bytemuck::cast_slice(values))?;
        self.write(&[0; ALIGNMENT][..self.bytes.next_multiple_of(ALIGNMENT) - self.bytes])?;
        Ok(extent)
    }

    fn texts<'a>(&mut self, texts: impl Iterator<Item = &'a str>) -> io::Result<Texts> {
        let texts = LargeStringArray::from_iter_values(texts);
        Ok(Texts { offsets: self.array(texts.value_offsets())?, utf8: self.array(texts.value_data())? })
    }

    fn runs(&mut self, time: &str, ids: &Text) -> io::Result<Runs> {
        let mut bounds = vec![0_u32; ids.dictionary().len() + 1];
        ids.codes().iter().for_each(|&code| bounds[code as usize + 1] += 1);
        (1..bounds.len()).for_each(|run| bounds[run] += bounds[run - 1]);
        Ok(Runs { time: time.to_owned(), ids: self.texts(ids.dictionary().iter())?, bounds: self.array(&bounds)? })
    }

    fn column(&mut self, column: &Column) -> io::Result<Values> {
        fn narrow<T: TryFrom<i64> + Copy>(column: &Column, null: T) -> Vec<T> {
            column.as_ints().iter().map(|&value| T::try_from(value).unwrap_or(null)).collect()
        }
        Ok(match column.ty() {
            Type::Boolean => Values::I8(self.array(&narrow(column, i8::MIN))?),
            // An int that is the least of its width would read back as null, so its column stays wide.
            Type::Int | Type::Date if column.as_ints().iter().all(|&v| v == NULL || v.abs() <= i32::MAX.into()) => {
                Values::I32(self.array(&narrow(column, i32::MIN))?)
            }
            Type::Float => Values::F64(self.array(column.as_floats())?),
            Type::String => Values::Strings(self.texts(column.as_text().iter())?),
            Type::Symbol => {
                let text = column.as_text().compacted();
                Values::Symbols(self.array(text.codes())?, self.texts(text.dictionary().iter())?)
            }
            _ => Values::I64(self.array(column.as_ints())?),
        })
    }

    /// Ends the file and syncs it. Returns its length.
    fn finish(mut self, footer: &[u8]) -> io::Result<usize> {
        if !self.bytes.is_multiple_of(BLOCK_BYTES) {
            self.checksums.push(self.block.finalize());
        }
        let mut tail = [bytemuck::cast_slice(&self.checksums), footer].concat();
        let checksum = crc32fast::hash(&tail);
        let trailer = Trailer { body_bytes: self.bytes as u64, checksum, version: FORMAT_VERSION, magic: MAGIC };
        tail.extend_from_slice(bytemuck::bytes_of(&trailer));
        self.file.write_all(&tail)?;
        self.file.sync()?;
        Ok(self.bytes + tail.len())
    }
}
