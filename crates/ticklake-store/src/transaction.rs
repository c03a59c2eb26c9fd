//! Adds rows to a table: all of them or none.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ticklake_core::order::Grouping;
use ticklake_core::time::{ALL_TIME, day_of, show_date};
use ticklake_core::{Batch, Catalog, Column, Context, Error, NULL, Result, Table, Type};

use crate::commit::{Commit, extended};
use crate::draft::Draft;
use crate::manifest::{LoadEntry, REFERENCE_DATE, SegmentEntry};
use crate::segment::write_segment;
use crate::{Loaded, Store};

/// What becomes of the rows that a table already has on the dates that are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteMode {
    /// They stay, and come first among ticks of the same time and id.
    Append,
    /// They go, as do the rows that the same files put on other dates before. A reference table is replaced whole.
    Replace,
}

/// The file that rows come from, so that it is never loaded twice.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Load {
    /// What makes two loads the same, such as a hash of the bytes.
    pub identity: String,
    /// How the file was read. The store only keeps this.
    pub options: String,
}

/// What a transaction added.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Committed {
    /// The number of rows.
    pub rows: u64,
    /// Their UTC dates, in days since 1970-01-01. A reference table has none.
    pub dates: Vec<i64>,
    /// The dates that went because they held only rows of an earlier load of the same files.
    pub vacated: Vec<i64>,
    /// How many earlier rows were removed.
    pub replaced: u64,
}

/// Rows on their way into a table. Nothing is visible until [`Transaction::commit`]; dropping it leaves no trace.
pub struct Transaction<'a> {
    store: &'a Store,
    table: Table,
    mode: WriteMode,
    context: Context,
    /// The files that the table had at the start.
    loaded: HashMap<String, Loaded>,
    /// By identity, each file's options and its rows on the dates that are new.
    loading: HashMap<String, (String, BTreeMap<i64, u64>)>,
    buffered: BTreeMap<i64, Vec<Batch>>,
    buffered_bytes: usize,
    written: Vec<(i64, SegmentEntry)>,
    /// Started by the first flush, so that a refusal leaves no new database behind.
    draft: Option<Draft<'a>>,
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(store: &'a Store, table: Table, mode: WriteMode, context: &Context) -> Result<Self> {
        let snapshot = store.snapshot()?;
        if let Ok(stored) = snapshot.table(&table.name) {
            extended(stored, &table)?;
        }
        Ok(Self {
            loaded: if mode == WriteMode::Append { snapshot.loads(&table.name)? } else { HashMap::new() },
            store,
            table,
            mode,
            context: context.clone(),
            loading: HashMap::new(),
            buffered: BTreeMap::new(),
            buffered_bytes: 0,
            written: Vec::new(),
            draft: None,
        })
    }

    /// Adds rows, in any order of time. The batch has the schema that the transaction began with.
    ///
    /// If they come from a file of which the table has some dates, only the rows of the other dates are added.
    pub fn append(&mut self, batch: &Batch, load: Option<&Load>) -> Result<()> {
        let mut latest = None;
        for (date, rows) in split_by_date(&self.table, batch)? {
            if let Some(Load { identity, options }) = load {
                if self.loaded.get(identity).is_some_and(|loaded| loaded.dates.contains(&date)) {
                    continue;
                }
                let (_, dates) =
                    self.loading.entry(identity.clone()).or_insert_with(|| (options.clone(), BTreeMap::new()));
                *dates.entry(date).or_default() += rows.rows() as u64;
            }
            self.buffered_bytes += rows.bytes();
            self.buffered.entry(date).or_default().push(rows);
            latest = Some(date);
        }
        if self.buffered_bytes > most_buffered_bytes(&self.context) {
            self.flush(latest)?;
        }
        Ok(())
    }

    /// The dates of the rows that have been added.
    pub fn dates(&self) -> BTreeSet<i64> {
        self.written.iter().map(|(date, _)| date).chain(self.buffered.keys()).copied().collect()
    }

    /// Writes a segment for each buffered date. The date `unfinished` waits for more rows, unless it fills the buffer.
    fn flush(&mut self, unfinished: Option<i64>) -> Result<()> {
        let draft = match &mut self.draft {
            Some(draft) => draft,
            none => none.insert(Commit::create_database(self.store).and_then(|()| Draft::new(&self.store.folder))?),
        };
        let bytes = |batches: &[Batch]| batches.iter().map(Batch::bytes).sum::<usize>();
        let waits =
            |date: &i64, batches: &[Batch]| Some(*date) == unfinished && bytes(batches) < self.buffered_bytes / 2;
        let dates = self.buffered.extract_if(.., |date, batches| !waits(date, batches));
        let dates: Vec<_> = dates.map(|(date, batches)| (date, draft.name("seg"), batches)).collect();
        self.buffered_bytes = self.buffered.values().map(|batches| bytes(batches)).sum();
        let written = self.context.map(dates, |(date, name, batches)| {
            Ok((date, write_segment(&self.store.folder, name, &self.table, &batches, &self.context)?))
        })?;
        self.written.extend(written);
        Ok(())
    }

    /// Makes the rows visible, to every process, and durable.
    ///
    /// # Errors
    /// If the disk fails, or another writer has meanwhile loaded one of the files or given a column another type.
    /// If a file that is replaced no longer covers a date on which its old rows lie among others.
    pub fn commit(mut self) -> Result<Committed> {
        self.flush(None)?;
        self.context.check()?;
        let (store, name) = (self.store, &self.table.name);
        let mut dates = self.dates();
        let rows = self.written.iter().map(|(_, segment)| segment.rows).sum();

        let mut commit = Commit::start_on(store, name)?;
        commit.define(&self.table)?;
        if self.table.time.is_none() {
            dates.insert(REFERENCE_DATE);
        }
        let vacated = if self.mode == WriteMode::Replace { self.vacated(&commit, &dates)? } else { Vec::new() };
        let mut replaced = 0;
        for date in dates.iter().chain(&vacated).filter(|_| self.mode == WriteMode::Replace) {
            replaced += commit.remove_date(name, *date)?.unwrap_or(0);
        }
        for (date, segment) in self.written.drain(..) {
            commit.date(name, date)?.add(segment);
        }
        for (identity, (options, new_dates)) in &self.loading {
            let dates = new_dates.len() + self.loaded.get(identity).map_or(0, |loaded| loaded.dates.len());
            for (date, &rows) in new_dates {
                let entry = LoadEntry { options: options.clone(), dates, rows };
                if commit.date(name, *date)?.loads.insert(identity.clone(), entry).is_some() {
                    return Err(Error::invalid(
                        "another process has just loaded one of these files; run the ingest again",
                    ));
                }
            }
        }
        commit.publish_with(self.draft)?;
        Ok(Committed {
            rows,
            dates: dates.into_iter().filter(|_| self.table.time.is_some()).collect(),
            vacated,
            replaced,
        })
    }

    /// Another time zone can move a file's ticks off a date. Its old rows must go too, or they would count twice.
    fn vacated(&self, commit: &Commit, written: &BTreeSet<i64>) -> Result<Vec<i64>> {
        let earlier = commit.dates_of(&self.table.name, |identity| self.loading.contains_key(identity))?;
        let vacate = |(date, is_alone): (i64, bool)| {
            is_alone.then_some(date).ok_or_else(|| {
                let date = show_date(date);
                Error::invalid(format!(
                    "--replace: an earlier load of these files put rows on {date}, among others, and they would now \
                     count twice; give all the files of that date together, or first delete it with --date {date}"
                ))
            })
        };
        earlier.into_iter().filter(|(date, _)| !written.contains(date)).map(vacate).collect()
    }
}

/// A batch's rows by UTC date.
pub(crate) fn split_by_date(table: &Table, batch: &Batch) -> Result<Vec<(i64, Batch)>> {
    if *batch.schema() != table.schema {
        return Err(Error::internal("a batch does not have its table's columns"));
    }
    let Some(time) = table.time.as_ref().filter(|_| batch.rows() > 0) else {
        return Ok((batch.rows() > 0).then(|| (REFERENCE_DATE, batch.clone())).into_iter().collect());
    };
    let times = batch.column(time)?.as_ints();
    let (first, last) = times.iter().fold((i64::MAX, NULL), |(first, last), &time| (first.min(time), last.max(time)));
    if !ALL_TIME.contains(&first) || !ALL_TIME.contains(&last) {
        return Err(Error::invalid(format!("a row has no time in \"{time}\"")));
    }
    if day_of(first) == day_of(last) {
        return Ok(vec![(day_of(first), batch.clone())]);
    }
    let dates = Column::ints(Type::Date, times.iter().map(|&time| day_of(time)).collect::<Vec<_>>());
    let grouping = Grouping::by(&[&dates], batch.rows());
    Ok(grouping.iter().map(|rows| (dates.as_ints()[rows[0] as usize], batch.take(rows))).collect())
}

/// The most that is held before it is written. Sorting and writing it takes as much again.
pub(crate) fn most_buffered_bytes(context: &Context) -> usize {
    (context.limits().memory / 6).min(384 << 20)
}
