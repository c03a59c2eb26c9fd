//! Moves the log's rows into segments.

use std::sync::{Arc, PoisonError};

use ticklake_core::{Catalog, Context, Error, Limits, Result};

use super::Tail;
use super::keys::{self, KeyFile};
use crate::commit::Commit;
use crate::draft::Draft;
use crate::manifest::SegmentEntry;
use crate::segment::write_segment;
use crate::{Snapshot, Store};

/// Replaying an entry takes about as long as replaying this many bytes.
const BYTES_PER_PIECE: u64 = 4 << 10;

/// A log of this weight takes a new process some ten milliseconds to read.
const DUE_BYTES: u64 = 16 << 20;

/// How much the log holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Backlog {
    /// There is no log.
    Empty,
    /// Too little to be worth a segment, unless no more is coming.
    Small,
    /// Enough to flush.
    Due,
    /// So much that nobody else can be flushing, or they cannot keep up: whoever appends should.
    Overdue,
}

/// What a flush moved.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Flushed {
    /// The number of rows.
    pub rows: u64,
    /// Each table and date that gained a segment.
    pub dates: Vec<(String, i64)>,
}

impl Backlog {
    fn of(bytes: u64, pieces: usize) -> Self {
        match (bytes + pieces as u64 * BYTES_PER_PIECE) / DUE_BYTES {
            0 => Self::Small,
            1 | 2 => Self::Due,
            _ => Self::Overdue,
        }
    }
}

impl Snapshot {
    /// How much the log holds.
    pub fn backlog(&self) -> Backlog {
        self.tail.as_ref().map_or(Backlog::Empty, |tail| Backlog::of(tail.end.offset, tail.pieces))
    }

    /// How many rows the log holds, of all tables.
    pub fn logged_rows(&self) -> u64 {
        self.tail.iter().flat_map(|tail| tail.tables.values()).flatten().map(|(_, logged)| logged.rows).sum()
    }

    /// Whether the log has rows or keys of a table.
    pub fn is_logged(&self, table: &str) -> bool {
        self.tail.as_ref().is_some_and(|tail| tail.tables.contains_key(table))
    }
}

impl Store {
    /// Writes the log's rows as segments, if its backlog is at least `least`.
    ///
    /// Appends go on meanwhile. On return, every row that was logged at the call is in a segment.
    pub fn flush(&self, least: Backlog) -> Result<Flushed> {
        let _alone = self.flushing.lock().unwrap_or_else(PoisonError::into_inner);
        let snapshot = self.snapshot()?;
        let Some(tail) = snapshot.tail.clone().filter(|_| snapshot.backlog() >= least) else {
            return Ok(Flushed::default());
        };
        let flush = Flush::write(self, &snapshot, tail)?;
        drop(snapshot);
        let commit = Commit::start(self)?;
        // Another process may have flushed this log meanwhile, but not all of it.
        let later = commit.base.tail.as_ref().filter(|tail| tail.name == flush.tail.name);
        match later.map(|later| later.payloads_after(&self.folder, Some(&flush.tail))).transpose()?.flatten() {
            Some(later) => flush.commit(commit, &later),
            None => commit.flush(),
        }
    }
}

impl Commit<'_> {
    /// Flushes the whole log, as this commit's only change.
    pub(crate) fn flush(self) -> Result<Flushed> {
        let Some(tail) = self.base.tail.clone() else { return Ok(Flushed::default()) };
        Flush::write(self.store, &self.base, tail)?.commit(self, &[])
    }
}

/// A tail's rows and keys, in files that are not listed yet.
struct Flush<'a> {
    tail: Arc<Tail>,
    draft: Draft<'a>,
    segments: Vec<(String, i64, SegmentEntry)>,
    keys: Vec<(String, Vec<KeyFile>)>,
}

impl<'a> Flush<'a> {
    fn write(store: &'a Store, snapshot: &Snapshot, tail: Arc<Tail>) -> Result<Self> {
        // A pool's thread that waited here could take on work that asks for the lock which it holds.
        let context = Context::new(Limits { threads: 1, memory: usize::MAX });
        let (mut draft, mut segments, mut keys) = (Draft::new(&store.folder)?, Vec::new(), Vec::new());
        for (name, dates) in &tail.tables {
            let table = snapshot.table(name).map_err(|error| Error::damaged(&tail.path, error))?;
            for (date, logged) in dates {
                let batches = logged.batches(table, &tail.path)?;
                let segment = write_segment(&store.folder, draft.name("seg"), table, &batches, &context)?;
                segments.push((name.clone(), *date, segment));
            }
            keys.push((name.clone(), keys::extended(&mut draft, &snapshot.root.tables[name].keys, tail.keys(name))?));
        }
        Ok(Self { tail, draft, segments, keys })
    }

    /// `later` is the payload of what has been logged since the tail, which starts the next log.
    fn commit(self, mut commit: Commit, later: &[u8]) -> Result<Flushed> {
        let rows = self.segments.iter().map(|(.., segment)| segment.rows).sum();
        let dates = self.segments.iter().map(|(table, date, _)| (table.clone(), *date)).collect();
        for (table, date, segment) in self.segments {
            commit.date(&table, date)?.add(segment);
        }
        for (table, keys) in self.keys {
            commit.set_keys(&table, keys);
        }
        commit.replace_log(later)?;
        commit.publish_with(self.draft).map(|()| Flushed { rows, dates })
    }
}
