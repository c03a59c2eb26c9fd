//! The database as one root describes it. Lists and segments are opened when first needed, and then kept.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ticklake_core::time::{day_of, months_from_days};
use ticklake_core::{Batch, Catalog, Column, Field, Result, Segment, Table};

use crate::cold;
use crate::layout::{At, Folder};
use crate::manifest::{self, DateEntry, Month, Root, SegmentEntry};
use crate::segment::SegmentFile;

/// The tables as they stood at one commit. Later commits do not change it.
pub struct Snapshot {
    folder: Folder,
    pub(crate) root: Root,
    /// By table, then by month.
    months: HashMap<String, BTreeMap<i64, Arc<OpenMonth>>>,
}

/// An open segment of either tier.
pub(crate) trait Stored: Segment {
    /// The columns that it holds, other than the id, with the types that they had when it was written.
    fn fields(&self) -> Vec<&Field>;

    fn has(&self, column: &str) -> bool {
        self.fields().iter().any(|field| field.name == column)
    }
}

pub(crate) fn open_segment(folder: &Folder, entry: &SegmentEntry) -> Result<Arc<dyn Stored>> {
    if cold::is_cold(&entry.file) { cold::open(folder, entry) } else { Ok(Arc::new(SegmentFile::open(folder, entry)?)) }
}

/// Opens a segment.
pub(crate) type Open<'a> = &'a dyn Fn(&SegmentEntry) -> Result<Arc<dyn Stored>>;

struct OpenMonth {
    file: String,
    list: OnceLock<Month>,
    /// Passed on to the month's next list, so that a commit does not make readers map and check everything again.
    segments: Mutex<HashMap<String, Arc<dyn Stored>>>,
}

/// How much a table holds on one date.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DateSummary {
    /// The UTC date, in days since 1970-01-01. It is 0 for a reference table.
    pub date: i64,
    /// The number of rows.
    pub rows: u64,
    /// The size of the segments.
    pub bytes: u64,
    /// The number of segments.
    pub segments: usize,
}

/// What a table holds of a file that was ingested.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Loaded {
    /// The [`Load::options`](crate::Load::options) that it was read with.
    pub options: String,
    /// The dates whose rows are in.
    pub dates: BTreeSet<i64>,
    /// Whether those are all of its dates: none has since been deleted or replaced.
    pub is_whole: bool,
}

impl Snapshot {
    pub(crate) fn new(folder: Folder, root: Root, previous: Option<&Self>) -> Self {
        let open = |table: &String, month: &i64, file: &String| match previous
            .and_then(|previous| previous.months.get(table)?.get(month))
        {
            Some(old) if old.file == *file => old.clone(),
            old => {
                let segments = old.map(|old| old.segments.lock().unwrap_or_else(PoisonError::into_inner).clone());
                let segments = Mutex::new(segments.unwrap_or_default());
                Arc::new(OpenMonth { file: file.clone(), list: OnceLock::new(), segments })
            }
        };
        let months = root.iter().map(|(table, entry)| {
            (table.clone(), entry.months.iter().map(|(month, file)| (*month, open(table, month, file))).collect())
        });
        Self { months: months.collect(), folder, root }
    }

    /// A table's dates, ascending.
    pub fn dates(&self, table: &str) -> Result<Vec<DateSummary>> {
        let summarise = |(&date, entry): (&i64, &DateEntry)| DateSummary {
            date,
            rows: entry.segments.iter().map(|segment| segment.rows).sum(),
            bytes: entry.segments.iter().map(|segment| segment.bytes).sum(),
            segments: entry.segments.len(),
        };
        Ok(self.entries(table)?.into_iter().map(summarise).collect())
    }

    /// The files of which a table holds rows, by [`Load::identity`](crate::Load::identity). A missing table has none.
    pub fn loads(&self, table: &str) -> Result<HashMap<String, Loaded>> {
        let mut loads: HashMap<String, Loaded> = HashMap::new();
        for (date, entry) in self.entries(table)? {
            for (identity, load) in &entry.loads {
                let loaded = loads.entry(identity.clone()).or_default();
                loaded.options.clone_from(&load.options);
                loaded.dates.insert(*date);
                loaded.is_whole = loaded.dates.len() == load.dates;
            }
        }
        Ok(loads)
    }

    /// A month's list, if the table has rows then.
    pub(crate) fn month(&self, table: &str, month: i64) -> Result<Option<&Month>> {
        self.months.get(table).and_then(|months| months.get(&month)).map(|month| self.list(month)).transpose()
    }

    /// Applies a function to each of a table's dates that meets `during`. It is given a way to open the date's segments.
    pub(crate) fn map_dates<T>(
        &self,
        table: &str,
        during: Range<i64>,
        function: impl Fn(&DateEntry, Open<'_>) -> Result<T>,
    ) -> Result<Vec<(i64, T)>> {
        let mut results = Vec::new();
        let Some(months) = self.months.get(table).filter(|_| !during.is_empty()) else { return Ok(results) };
        let (first, last) = (day_of(during.start), day_of(during.end - 1));
        for (_, month) in months.range(months_from_days(first)..=months_from_days(last)) {
            for (date, entry) in self.list(month)?.range(first..=last) {
                results.push((*date, function(entry, &|segment| self.open(month, segment))?));
            }
        }
        Ok(results)
    }

    pub(crate) fn entries(&self, table: &str) -> Result<Vec<(&i64, &DateEntry)>> {
        let lists = self.months.get(table).into_iter().flat_map(BTreeMap::values).map(|month| self.list(month));
        Ok(lists.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn list<'a>(&self, month: &'a OpenMonth) -> Result<&'a Month> {
        if let Some(list) = month.list.get() {
            return Ok(list);
        }
        let path = self.folder.file(&month.file);
        let list: Month = manifest::decode(&path, &self.folder.disk.read(&path).stored_at(&path)?)?;
        let current: BTreeSet<&String> = list.values().flat_map(DateEntry::files).collect();
        month.segments.lock().unwrap_or_else(PoisonError::into_inner).retain(|file, _| current.contains(file));
        Ok(month.list.get_or_init(|| list))
    }

    fn open(&self, month: &OpenMonth, entry: &SegmentEntry) -> Result<Arc<dyn Stored>> {
        let mut open = month.segments.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(segment) = open.get(&entry.file) {
            return Ok(segment.clone());
        }
        let segment = open_segment(&self.folder, entry)?;
        open.insert(entry.file.clone(), segment.clone());
        Ok(segment)
    }
}

impl Catalog for Snapshot {
    fn tables(&self) -> Vec<&Table> {
        self.root.values().map(|entry| &entry.table).collect()
    }

    fn segments(&self, table: &str, during: Range<i64>) -> Result<Vec<Arc<dyn Segment>>> {
        let dates = self.map_dates(table, during.clone(), |date, open| {
            let meeting = date.segments.iter().filter(|entry| entry.first < during.end && during.start <= entry.last);
            meeting.map(|entry| Ok(open(entry)? as _)).collect::<Result<Vec<_>>>()
        })?;
        Ok(dates.into_iter().flat_map(|(_, segments)| segments).collect())
    }

    fn reference(&self, table: &str) -> Result<Batch> {
        let Table { schema, time: None, .. } = self.table(table)? else {
            let advice = "it has a time column; ingest it with --reference";
            return Err(ticklake_core::Error::invalid(format!("\"{table}\" is not a reference table: {advice}")));
        };
        let read = |segment: &Arc<dyn Segment>| {
            let rows = 0..segment.bounds()[0] as usize;
            let columns = schema.iter().map(|field| segment.read(field, std::slice::from_ref(&rows)));
            Ok(Batch::new(schema.clone(), columns.collect::<Result<Vec<Column>>>()?, rows.len()))
        };
        let batches = self.segments(table, 0..1)?.iter().map(read).collect::<Result<Vec<_>>>()?;
        Ok(Batch::concat(schema, &batches))
    }
}
