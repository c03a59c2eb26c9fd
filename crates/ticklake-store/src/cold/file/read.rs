//! A cold file as a segment.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ticklake_core::{Column, Dictionary, Field, Need, Result, Segment};

use super::column::{Ahead, OpenColumn};
use super::page::{decompressed, texts};
use super::source::Source;
use super::window::Windows;
use super::{Index, PAGE_ROWS};
use crate::cold::place::Place;
use crate::manifest::SegmentEntry;
use crate::snapshot::Stored;

/// An open cold file, as one scan reads it or as any may.
pub(in crate::cold) struct ColdFile {
    contents: Arc<Contents>,
    windows: Option<Windows>,
}

pub(super) struct Contents {
    pub(super) source: Arc<Source>,
    index: Index,
    arrays: Vec<u8>,
    during: Range<i64>,
    ids: Arc<Dictionary>,
    bounds: Vec<u32>,
    /// The place of the time among the columns.
    time: usize,
    columns: Vec<OnceLock<Option<OpenColumn>>>,
}

impl ColdFile {
    pub(in crate::cold) fn open(place: &Place, entry: &SegmentEntry) -> Result<Self> {
        let (source, index) = Source::open(place, entry.bytes)?;
        let source = Arc::new(source);
        let contents = decompressed(&index, |index| Contents::parse(&source, index, entry));
        let contents = contents.ok_or_else(|| source.damaged("it does not hold the rows that are listed"))?;
        Ok(Self { contents: Arc::new(contents), windows: None })
    }

    /// Runs a read of one column. With `others`, the scan's other columns are fetched along with it.
    fn reading<T>(
        &self,
        place: usize,
        others: bool,
        read: impl FnOnce(&OpenColumn, Ahead<'_>) -> Result<T>,
    ) -> Result<T> {
        let ahead = |pages: &Range<usize>| match &self.windows {
            Some(windows) => windows.fetch(&self.contents, place, others, pages),
            None => Ok(()),
        };
        read(self.contents.column(place)?, &ahead)
    }
}

impl Contents {
    fn parse(source: &Arc<Source>, index: &[u8], entry: &SegmentEntry) -> Option<Self> {
        let (json, arrays) = index.split_at(index.iter().position(|byte| *byte == b'\n')? + 1);
        let index: Index = serde_json::from_slice(json).ok()?;
        let runs: Vec<u32> = bytemuck::pod_collect_to_vec(arrays.get(index.runs.clone())?);
        let ids = texts(arrays.get(index.ids.clone())?)?;
        let (mut bounds, mut time) = (vec![index.rows.try_into().ok()?], 0);
        if let Some(name) = &index.time {
            time = index.columns.iter().position(|column| column.field.name == *name)?;
            bounds[0] = 0_u32;
            for run in &runs {
                bounds.push(bounds[bounds.len() - 1].checked_add(*run)?);
            }
        }
        let rows = [u64::from(bounds[bounds.len() - 1]), index.rows as u64];
        (rows == [entry.rows; 2] && runs.len() == ids.len()).then(|| Self {
            source: source.clone(),
            arrays: arrays.to_vec(),
            during: entry.first..entry.last + 1,
            ids,
            bounds,
            time,
            columns: index.columns.iter().map(|_| OnceLock::new()).collect(),
            index,
        })
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.index.columns.iter().position(|column| column.field.name == name)
    }

    pub(super) fn column(&self, place: usize) -> Result<&OpenColumn> {
        let open = || OpenColumn::new(&self.source, &self.index.columns[place], &self.arrays, self.index.rows);
        self.columns[place].get_or_init(open).as_ref().ok_or_else(|| self.source.damaged("its index cannot be read"))
    }
}

impl Stored for ColdFile {
    fn fields(&self) -> Vec<&Field> {
        self.contents.index.columns.iter().map(|column| &column.field).collect()
    }
}

impl Segment for ColdFile {
    fn is_encoded(&self) -> bool {
        true
    }

    fn ids(&self) -> &Arc<Dictionary> {
        &self.contents.ids
    }

    fn bounds(&self) -> &[u32] {
        &self.contents.bounds
    }

    fn during(&self) -> Range<i64> {
        self.contents.during.clone()
    }

    fn time_at(&self, row: usize) -> Result<i64> {
        self.reading(self.contents.time, false, |times, ahead| {
            Ok(times.page(row / PAGE_ROWS, ahead)?.as_ints()[row % PAGE_ROWS])
        })
    }

    fn search(&self, rows: Range<usize>, time: i64) -> Result<usize> {
        if rows.is_empty() {
            return Ok(rows.start);
        }
        self.reading(self.contents.time, false, |times, ahead| {
            let page = times.page_at(&rows, time);
            let (first, times) = (page * PAGE_ROWS, times.page(page, ahead)?);
            let (start, end) = (rows.start.max(first), rows.end.min(first + PAGE_ROWS));
            Ok(start + times.as_ints()[start - first..end - first].partition_point(|&tick| tick < time))
        })
    }

    fn dictionary(&self, field: &Field) -> Result<Arc<Dictionary>> {
        match self.contents.position(&field.name) {
            Some(place) => Ok(self.contents.column(place)?.symbols.clone()),
            None => Ok(Dictionary::sorted([""])),
        }
    }

    fn read(&self, field: &Field, ranges: &[Range<usize>]) -> Result<Column> {
        let Some(place) = self.contents.position(&field.name) else {
            return Ok(Column::nulls(field.ty, ranges.iter().map(Range::len).sum()));
        };
        let column = self.reading(place, true, |column, ahead| column.read(ranges, ahead))?;
        // The table's column may have been widened since this file was written.
        Ok(column.widened(field.ty).null_free(self.contents.index.columns[place].null_free))
    }

    fn extremes(&self, field: &Field) -> Result<Option<&[[i64; 2]]>> {
        let columns = &self.contents.index.columns;
        match columns.iter().position(|column| column.field == *field) {
            Some(place) => self.contents.column(place)?.extremes(&columns[place]),
            None => Ok(None),
        }
    }

    fn for_scan(&self, need: &Need<'_>, ids: &Dictionary) -> Result<Option<Arc<dyn Segment>>> {
        let contents = &self.contents;
        if !contents.source.is_remote() {
            return Ok(None);
        }
        let (times, bounds) = (contents.column(contents.time)?, &contents.bounds);
        let pages = ids.shared_with(&contents.ids).into_iter().flat_map(|(_, id)| {
            let run = bounds[id] as usize..bounds[id + 1] as usize;
            times.page_at(&run, need.during.start)..=times.page_at(&run, need.during.end)
        });
        let columns = need.columns.iter().filter_map(|name| contents.position(name)).collect();
        Ok(Some(Arc::new(Self { contents: contents.clone(), windows: Some(Windows::new(pages.collect(), columns)) })))
    }
}
