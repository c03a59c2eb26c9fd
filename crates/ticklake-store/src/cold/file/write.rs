//! Encodes a segment as a cold file.

use std::ops::Range;

use ticklake_core::{Context, Error, Field, Result, Segment, Table, Type};

use super::bits::encode_texts;
use super::chunk::{compress, encode_chunk};
use super::footer::{Footer, statistics};
use super::{Extent, GROUP_ROWS, Index, MAGIC, PAGE_ROWS, Page, StoredColumn, Trailer};
use crate::FORMAT_VERSION;
use crate::compact::read_column;

/// What has been written of a column.
#[derive(Default, Clone)]
struct Written {
    pages: Vec<Page>,
    dictionaries: Vec<Page>,
    has_nulls: bool,
}

/// The file's bytes, with the columns that `table` has. The same segment always gives the same bytes.
pub(in crate::cold) fn encode(segment: &dyn Segment, table: &Table, context: &Context) -> Result<Vec<u8>> {
    let rows = segment.bounds().last().map_or(0, |rows| *rows as usize);
    let (mut file, mut footer) = (b"PAR1".to_vec(), Footer::new(table).map_err(Error::internal)?);
    let mut written = vec![Written::default(); table.schema.len()];
    let groups = (0..rows).step_by(GROUP_ROWS).map(|start| start..rows.min(start + GROUP_ROWS));
    let chunks = groups.flat_map(|rows| (0..table.schema.len()).map(move |place| (place, rows.clone())));
    let chunks = context.map(chunks.collect(), |(place, rows)| {
        let field = &table.schema[place];
        let column = read_column(segment, table, field, rows)?;
        let chunk = encode_chunk(&column).map_err(|error| error.about(&field.name))?;
        Ok((place, chunk, statistics(&column)))
    })?;
    for (place, chunk, statistics) in chunks {
        written[place].has_nulls |= chunk.pages.iter().any(|page| page.nulls > 0);
        let (pages, dictionary) = footer.add(chunk, statistics, &mut file).map_err(Error::internal)?;
        written[place].pages.extend(pages);
        written[place].dictionaries.push(dictionary);
    }

    let mut arrays = Arrays::default();
    let runs: Vec<u32> = match table.time {
        Some(_) => segment.bounds().windows(2).map(|run| run[1] - run[0]).collect(),
        None => Vec::new(),
    };
    let (ids, runs) = (arrays.texts(segment.ids().iter()), arrays.numbers(&runs));
    let describe = |(field, mut written): (&Field, Written)| {
        for (place, page) in written.pages.iter_mut().enumerate().filter(|_| Some(&field.name) == table.time.as_ref()) {
            page.first = segment.time_at(place * PAGE_ROWS)?;
        }
        let extremes = segment.extremes(field)?.map(|extremes| append(bytemuck::cast_slice(extremes), &mut file));
        Ok(StoredColumn {
            field: field.clone(),
            null_free: !written.has_nulls,
            pages: arrays.numbers(&[written.pages, written.dictionaries].concat()),
            symbols: if field.ty == Type::Symbol { arrays.texts(segment.dictionary(field)?.iter()) } else { 0..0 },
            extremes: extremes.transpose()?,
        })
    };
    let columns = table.schema.iter().zip(written).filter(|(field, _)| Some(&field.name) != table.id.as_ref());
    let columns = columns.map(describe).collect::<Result<_>>()?;
    let index = Index { rows, time: table.time.clone(), ids, runs, columns };
    let index = [serde_json::to_vec(&index).map_err(Error::internal)?, arrays.0].join(&b'\n');
    let index = append(&index, &mut file)?;

    let footer = footer.finish().map_err(Error::internal)?;
    let checksum = super::source::checksum_around(&file, &footer);
    file.extend_from_slice(bytemuck::bytes_of(&Trailer { index, checksum, version: FORMAT_VERSION, magic: MAGIC }));
    file.extend(footer);
    Ok(file)
}

fn append(bytes: &[u8], file: &mut Vec<u8>) -> Result<Extent> {
    let compressed = compress(bytes)?;
    let extent = Extent::of(file.len(), &compressed);
    file.extend(compressed);
    Ok(extent)
}

/// The arrays of an index.
#[derive(Default)]
struct Arrays(Vec<u8>);

impl Arrays {
    fn numbers(&mut self, values: &[impl bytemuck::Pod]) -> Range<usize> {
        let start = self.0.len();
        self.0.extend_from_slice(bytemuck::cast_slice(values));
        start..self.0.len()
    }

    fn texts<'a>(&mut self, texts: impl Iterator<Item = &'a str>) -> Range<usize> {
        let start = self.0.len();
        encode_texts(texts, &mut self.0);
        start..self.0.len()
    }
}
