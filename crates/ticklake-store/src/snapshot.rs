//! The database as one root describes it. Lists and segments are opened when first needed, and then kept.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use ticklake_core::time::{ALL_TIME, day_of, months_from_days};
use ticklake_core::{Batch, Catalog, Column, Field, Result, Segment, Table};

use crate::cold;
use crate::layout::{Folder, Share};
use crate::log::{LoggedDate, Tail};
use crate::manifest::{DateEntry, Month, Root, SegmentEntry};
use crate::segment::SegmentFile;

/// The tables as they stood at one moment. Later commits and appends do not change it, or remove its files.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) folder: Folder,
    pub(crate) root: Arc<Root>,
    /// By table, then by month.
    months: Arc<HashMap<String, BTreeMap<i64, Arc<OpenMonth>>>>,
    pub(crate) tail: Option<Arc<Tail>>,
    _pin: Option<Arc<Share>>,
}

/// A date's rows: those in segments, and then those in the log.
#[derive(Clone, Copy)]
pub(crate) struct DateRows<'a> {
    pub(crate) entry: &'a DateEntry,
    pub(crate) logged: Option<&'a LoggedDate>,
}

impl<'a> DateRows<'a> {
    /// Nothing can have been derived from rows that are still in the log, so a date that has some has no version.
    pub(crate) fn version(&self) -> Option<&'a str> {
        self.logged.is_none().then_some(&self.entry.version)
    }
}

/// An open segment of either tier.
pub(crate) trait Stored: Segment {
    /// The columns that it holds, other than the id, with the types that they had when it was written.
    fn fields(&self) -> Vec<&Field>;

    /// Fails if it is no longer safe to read, for a query that finds it open.
    fn check_whole(&self, _folder: &Folder, _entry: &SegmentEntry) -> Result<()> {
        Ok(())
    }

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
    segments: Mutex<foldhash::HashMap<String, Arc<dyn Stored>>>,
}

/// How much a table holds on one date.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DateSummary {
    /// The UTC date, in days since 1970-01-01. It is 0 for a reference table.
    pub date: i64,
    /// The number of rows.
    pub rows: u64,
    /// How many of them are still in the log.
    pub logged_rows: u64,
    /// The size of the segments, and of the rows in the log.
    pub bytes: u64,
    /// The number of segments.
    pub segments: usize,
    /// Whether something has been derived from these very rows.
    pub is_derived: bool,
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
    pub(crate) fn new(folder: Folder, root: Root, pin: Option<Share>, previous: Option<&Self>) -> Self {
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
        let months = root.tables.iter().map(|(table, entry)| {
            (table.clone(), entry.months.iter().map(|(month, file)| (*month, open(table, month, file))).collect())
        });
        let (months, tail) = (Arc::new(months.collect()), previous.and_then(|previous| previous.tail.clone()));
        Self { months, folder, root: root.into(), tail, _pin: pin.map(Arc::new) }
    }

    /// The same root, with its log as that is now. `known` need not be read again.
    pub(crate) fn with_log(self: &Arc<Self>, known: Option<&Arc<Tail>>) -> Result<Arc<Self>> {
        let tail = self.root.log.as_ref().map(|name| Tail::read(&self.folder, name, known)).transpose()?;
        let is_same = tail.as_ref().map(Arc::as_ptr) == self.tail.as_ref().map(Arc::as_ptr);
        Ok(if is_same { self.clone() } else { Arc::new(Self { tail, ..Self::clone(self) }) })
    }

    /// A table's dates, ascending.
    pub fn dates(&self, table: &str) -> Result<Vec<DateSummary>> {
        let summarise = |rows: DateRows, _: Open| {
            let DateRows { entry: DateEntry { segments, derived, .. }, logged } = rows;
            let (logged_rows, logged_bytes) = logged.map_or((0, 0), |logged| (logged.rows, logged.bytes));
            Ok(DateSummary {
                date: 0,
                rows: segments.iter().map(|segment| segment.rows).sum::<u64>() + logged_rows,
                logged_rows,
                bytes: segments.iter().map(|segment| segment.bytes).sum::<u64>() + logged_bytes,
                segments: segments.len(),
                is_derived: derived.values().any(|derived| Some(&*derived.source) == rows.version()),
            })
        };
        let dates = self.map_dates(table, ALL_TIME, summarise)?;
        Ok(dates.into_iter().map(|(date, summary)| DateSummary { date, ..summary }).collect())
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

    /// What is listed of a date, which leaves out its logged rows.
    pub(crate) fn date(&self, table: &str, date: i64) -> Result<Option<&DateEntry>> {
        Ok(self.month(table, months_from_days(date))?.and_then(|month| month.get(&date)))
    }

    /// A date's [version](DateRows::version), if it has rows.
    pub(crate) fn version(&self, table: &str, date: i64) -> Result<Option<String>> {
        let logged = self.logged(table).and_then(|dates| dates.get(&date));
        Ok(self.date(table, date)?.and_then(|entry| DateRows { entry, logged }.version()).map(str::to_owned))
    }

    fn logged(&self, table: &str) -> Option<&BTreeMap<i64, LoggedDate>> {
        self.tail.as_ref()?.tables.get(table)
    }

    /// Applies a function to each of a table's dates that meets `during`. It is given a way to open the date's segments.
    pub(crate) fn map_dates<T>(
        &self,
        table: &str,
        during: Range<i64>,
        function: impl Fn(DateRows<'_>, Open<'_>) -> Result<T>,
    ) -> Result<Vec<(i64, T)>> {
        static UNLISTED: LazyLock<DateEntry> = LazyLock::new(DateEntry::default);
        let mut results = Vec::new();
        let Some(months) = self.months.get(table).filter(|_| !during.is_empty()) else { return Ok(results) };
        let (first, last, logged) = (day_of(during.start), day_of(during.end - 1), self.logged(table));
        for (_, month) in months.range(months_from_days(first)..=months_from_days(last)) {
            for (date, entry) in self.list(month)?.range(first..=last) {
                let rows = DateRows { entry, logged: logged.and_then(|logged| logged.get(date)) };
                results.push((*date, function(rows, &|segment| self.open(month, segment))?));
            }
        }
        for (date, logged) in logged.into_iter().flat_map(|logged| logged.range(first..=last)) {
            if let Err(place) = results.binary_search_by_key(date, |(date, _)| *date) {
                let rows = DateRows { entry: &UNLISTED, logged: Some(logged) };
                results.insert(place, (*date, function(rows, &|segment| open_segment(&self.folder, segment))?));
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
        let list: Month = self.folder.read_manifest(&month.file)?;
        let current: BTreeSet<&String> = list.values().flat_map(DateEntry::files).collect();
        month.segments.lock().unwrap_or_else(PoisonError::into_inner).retain(|file, _| current.contains(file));
        Ok(month.list.get_or_init(|| list))
    }

    fn open_remote(&self, table: &str, during: &Range<i64>) -> Result<()> {
        let Some(months) = self.months.get(table).filter(|_| !during.is_empty()) else { return Ok(()) };
        let (first, last) = (day_of(during.start), day_of(during.end - 1));
        for (_, month) in months.range(months_from_days(first)..=months_from_days(last)) {
            let open = || month.segments.lock().unwrap_or_else(PoisonError::into_inner);
            let entries = self.list(month)?.range(first..=last).flat_map(|(_, date)| &date.segments);
            let entries = entries.filter(|entry| entry.first < during.end && during.start <= entry.last);
            let entries = entries.filter(|entry| cold::is_cold(&entry.file) && !open().contains_key(&entry.file));
            for (file, segment) in cold::open_together(&self.folder, entries)? {
                open().insert(file, segment);
            }
        }
        Ok(())
    }

    fn open(&self, month: &OpenMonth, entry: &SegmentEntry) -> Result<Arc<dyn Stored>> {
        let mut open = month.segments.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(segment) = open.get(&entry.file).cloned() {
            drop(open);
            return segment.check_whole(&self.folder, entry).map(|()| segment);
        }
        let segment = open_segment(&self.folder, entry)?;
        open.insert(entry.file.clone(), segment.clone());
        Ok(segment)
    }
}

impl Catalog for Snapshot {
    fn tables(&self) -> Vec<&Table> {
        self.root.tables.values().map(|entry| &entry.table).collect()
    }

    fn segments(&self, table: &str, during: Range<i64>) -> Result<Vec<Arc<dyn Segment>>> {
        self.open_remote(table, &during)?;
        let dates = self.map_dates(table, during.clone(), |DateRows { entry, logged }, open| {
            let meeting = entry.segments.iter().filter(|entry| entry.first < during.end && during.start <= entry.last);
            let mut segments = meeting.map(|entry| Ok(open(entry)? as _)).collect::<Result<Vec<_>>>()?;
            if let Some((logged, tail)) = logged.zip(self.tail.as_ref()) {
                segments.extend(logged.segments(self.table(table)?, &tail.path)?);
            }
            Ok(segments)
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
