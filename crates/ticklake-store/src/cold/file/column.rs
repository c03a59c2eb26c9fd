//! Reads one column of a cold file.
//!
//! A long range is decoded straight into the answer and not kept, since filling fresh memory costs about as much as
//! decoding again. Pages that are searched, or of which a read wants little, go through the cache.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_buffer::Buffer;
use ticklake_core::{Column, Dictionary, Result};

use super::page::{Encoded, decode, decode_dictionary, decompressed, texts};
use super::source::Source;
use super::{Encoding, GROUP_PAGES, PAGE_ROWS, Page, StoredColumn, pages_of};
use crate::cold::cache::Shelf;

/// Is told which pages of a column are about to be fetched, and may fetch others along with them.
pub(super) type Ahead<'a> = &'a dyn Fn(&Range<usize>) -> Result<()>;

pub(super) struct OpenColumn {
    source: Arc<Source>,
    rows: usize,
    null_free: bool,
    ty: ticklake_core::Type,
    /// Those with data, and then each row group's dictionary. The shelves have a place for each.
    pub(super) pages: Vec<Page>,
    pub(super) symbols: Arc<Dictionary>,
    decoded: Arc<Shelf<Column>>,
    /// Pages as they came from S3.
    pub(super) fetched: Arc<Shelf<Buffer>>,
    extremes: OnceLock<Vec<[i64; 2]>>,
}

impl OpenColumn {
    pub(super) fn new(source: &Arc<Source>, stored: &StoredColumn, arrays: &[u8], rows: usize) -> Option<Self> {
        let pages: Vec<Page> = bytemuck::pod_collect_to_vec(arrays.get(stored.pages.clone())?);
        let count = rows.div_ceil(PAGE_ROWS);
        (pages.len() == count + count.div_ceil(GROUP_PAGES)).then_some(Self {
            source: source.clone(),
            rows,
            null_free: stored.null_free,
            ty: stored.field.ty,
            symbols: texts(arrays.get(stored.symbols.clone())?)?,
            decoded: Shelf::new(pages.len()),
            fetched: Shelf::new(if source.is_remote() { pages.len() } else { 0 }),
            pages,
            extremes: OnceLock::new(),
        })
    }

    /// Ranges of rows, end to end.
    pub(super) fn read(&self, ranges: &[Range<usize>], ahead: Ahead<'_>) -> Result<Column> {
        let (mut columns, mut pieces, mut held) = (Vec::new(), Vec::with_capacity(ranges.len()), 0..0);
        for range in ranges {
            let mut rest = range.clone();
            let is_long = rest.len() * 4 >= self.rows_of(&pages_of(&rest)).len().max(PAGE_ROWS) * 3;
            while !rest.is_empty() {
                if is_long || !held.contains(&rest.start) {
                    let pages = pages_of(&(rest.start..if is_long { rest.end } else { rest.start + 1 }));
                    held = self.rows_of(&pages);
                    columns.push(if is_long { self.decode(pages, ahead)? } else { self.page(pages.start, ahead)? });
                }
                let end = rest.end.min(held.end);
                pieces.push((columns.len() - 1, rest.start - held.start..end - held.start));
                rest.start = end;
            }
        }
        Ok(match &pieces[..] {
            [(_, rows)] => columns[0].slice(rows.clone()),
            [] => self.decode(0..0, ahead)?,
            _ => Column::splice(self.ty, &columns.iter().collect::<Vec<_>>(), &pieces),
        })
    }

    /// One page, through the cache.
    pub(super) fn page(&self, page: usize, ahead: Ahead<'_>) -> Result<Column> {
        self.decoded.get_or_make(page, Column::bytes, || self.decode(page..page + 1, ahead))
    }

    /// The page in which the ticks of one run reach `time`, or just before.
    pub(super) fn page_at(&self, rows: &Range<usize>, time: i64) -> usize {
        let pages = pages_of(rows);
        pages.start + self.pages[pages.start + 1..pages.end].partition_point(|page| page.first < time)
    }

    /// Where the dictionary that a page uses lies among the pages.
    pub(super) fn dictionary_of(&self, page: usize) -> Option<usize> {
        let is_indexed = self.pages[page].encoding() == Some(Encoding::Indices);
        is_indexed.then(|| self.rows.div_ceil(PAGE_ROWS) + page / GROUP_PAGES)
    }

    pub(super) fn extremes(&self, stored: &StoredColumn) -> Result<Option<&[[i64; 2]]>> {
        let Some(extent) = stored.extremes else { return Ok(None) };
        if let Some(known) = self.extremes.get() {
            return Ok(Some(known));
        }
        let read = decompressed(&self.source.read(&[extent])?[0], |bytes| Some(bytemuck::pod_collect_to_vec(bytes)));
        let read = read.ok_or_else(|| self.source.damaged("its extremes cannot be read"))?;
        Ok(Some(self.extremes.get_or_init(|| read)))
    }

    fn rows_of(&self, pages: &Range<usize>) -> Range<usize> {
        pages.start * PAGE_ROWS..self.rows.min(pages.end * PAGE_ROWS)
    }

    fn decode(&self, pages: Range<usize>, ahead: Ahead<'_>) -> Result<Column> {
        let undecodable = || self.source.damaged("a page cannot be decoded");
        ahead(&pages)?;
        let dictionary = |place: usize| {
            self.decoded.get_or_make(place, Column::bytes, || {
                let bytes = self.bytes(place..place + 1)?;
                decode_dictionary(self.ty, &self.pages[place], &bytes[0], &self.symbols).ok_or_else(undecodable)
            })
        };
        let mut dictionaries: Vec<Option<Column>> = Vec::with_capacity(pages.len());
        for page in pages.clone() {
            let same = dictionaries.last().filter(|_| !page.is_multiple_of(GROUP_PAGES)).cloned();
            dictionaries.push(same.map_or_else(|| self.dictionary_of(page).map(dictionary).transpose(), Ok)?);
        }
        let bytes = self.bytes(pages.clone())?;
        let encoded = pages.zip(&bytes).zip(&dictionaries).map(|((page, bytes), dictionary)| Encoded {
            page: &self.pages[page],
            bytes,
            rows: self.rows_of(&(page..page + 1)).len(),
            dictionary: dictionary.as_ref(),
        });
        decode(self.ty, &encoded.collect::<Vec<_>>(), self.null_free, &self.symbols).ok_or_else(undecodable)
    }

    fn bytes(&self, pages: Range<usize>) -> Result<Vec<Buffer>> {
        if !self.source.is_remote() {
            return self.source.read(&self.pages[pages].iter().map(|page| page.extent).collect::<Vec<_>>());
        }
        fetch(&self.source, &pages.map(|page| (self, page)).collect::<Vec<_>>())
    }
}

/// Pages of any columns of a file on S3, through the cache. Those that are missing are fetched together.
pub(super) fn fetch(source: &Source, pages: &[(&OpenColumn, usize)]) -> Result<Vec<Buffer>> {
    let mut held: Vec<Option<Buffer>> = pages.iter().map(|(column, page)| column.fetched.get(*page)).collect();
    let missing: Vec<_> = pages.iter().zip(&mut held).filter(|(_, held)| held.is_none()).collect();
    let extents: Vec<_> = missing.iter().map(|((column, page), _)| column.pages[*page].extent).collect();
    for (((column, page), held), bytes) in missing.into_iter().zip(source.read(&extents)?) {
        column.fetched.put(*page, bytes.clone(), bytes.len());
        *held = Some(bytes);
    }
    Ok(held.into_iter().flatten().collect())
}
