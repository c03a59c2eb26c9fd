//! Segments that are computed from one date of a table, as bars are.
//!
//! They are listed with that date, and so go when it is deleted or replaced. They also record which of its versions they
//! came from, and so are never served once a late tick has arrived, even one that arrived while they were being computed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ticklake_core::time::ALL_TIME;
use ticklake_core::{Batch, Context, Result, Segment, Table};

use crate::commit::Commit;
use crate::draft::Draft;
use crate::manifest::DerivedEntry;
use crate::segment::{SegmentFile, write_segment};
use crate::{DateSummary, Snapshot, Store};

/// What has been derived from a date.
#[derive(Clone)]
pub enum Derived {
    /// Nothing.
    Missing,
    /// Something that lacks a column, or came from other ticks than the date has now.
    Stale,
    /// A segment that has the columns and came from these very ticks.
    Current(Arc<dyn Segment>),
}

impl Snapshot {
    /// Each of a table's dates that meets `during`, with its derived segment of one kind, which should have `columns`.
    pub fn derived(
        &self,
        table: &str,
        kind: &str,
        during: Range<i64>,
        columns: &[&str],
    ) -> Result<Vec<(i64, Derived)>> {
        self.map_dates(table, during, |date, open| {
            Ok(match date.entry.derived.get(kind) {
                None => Derived::Missing,
                Some(derived) if Some(&*derived.source) != date.version() => Derived::Stale,
                Some(derived) => match open(&derived.segment)? {
                    segment if columns.iter().all(|column| segment.has(column)) => Derived::Current(segment),
                    _ => Derived::Stale,
                },
            })
        })
    }

    /// How much is stored of one kind, current or not, for each of a table's dates.
    pub fn derived_dates(&self, table: &str, kind: &str) -> Result<Vec<DateSummary>> {
        let size = |derived: &DerivedEntry| (derived.segment.rows, derived.segment.bytes, 1);
        let sizes =
            self.map_dates(table, ALL_TIME, |date, _| Ok(date.entry.derived.get(kind).map_or((0, 0, 0), size)))?;
        Ok(sizes
            .into_iter()
            .map(|(date, (rows, bytes, segments))| DateSummary {
                date,
                rows,
                bytes,
                segments,
                ..DateSummary::default()
            })
            .collect())
    }

    /// Whether anything has ever been derived from a table.
    pub fn has_derived(&self, table: &str) -> bool {
        self.root.tables.get(table).is_some_and(|entry| entry.has_derived)
    }
}

/// Derived segments on their way to a date. Nothing is visible until [`Derivation::commit`].
pub struct Derivation<'a> {
    store: &'a Store,
    table: &'a str,
    date: i64,
    /// The version of the date that is being read. It has none while some of its rows are in the log.
    source: Option<String>,
    written: BTreeMap<String, DerivedEntry>,
    draft: Draft<'a>,
}

impl Store {
    /// Starts deriving from one date of a table, as `snapshot` has it.
    pub fn derive<'a>(&'a self, snapshot: &Snapshot, table: &'a str, date: i64) -> Result<Derivation<'a>> {
        let (source, draft) = (snapshot.version(table, date)?, Draft::new(&self.folder)?);
        Ok(Derivation { store: self, table, date, source, written: BTreeMap::new(), draft })
    }

    /// Records that a table has derived segments, even if it has no date to derive them from yet.
    pub fn mark_derived(&self, table: &str) -> Result<()> {
        if self.snapshot()?.has_derived(table) {
            return Ok(());
        }
        let mut commit = Commit::start(self)?;
        commit.mark_derived(table);
        commit.publish()
    }
}

impl Derivation<'_> {
    /// Writes the segment of one kind, from batches of `table` that hold at least one row.
    pub fn write(
        &mut self,
        kind: &str,
        table: &Table,
        batches: &[Batch],
        context: &Context,
    ) -> Result<Arc<dyn Segment>> {
        let segment = write_segment(&self.store.folder, self.draft.name("seg"), table, batches, context)?;
        let open = SegmentFile::open(&self.store.folder, &segment)?;
        self.written.insert(kind.to_owned(), DerivedEntry { source: self.source.clone().unwrap_or_default(), segment });
        Ok(Arc::new(open))
    }

    /// Makes the segments visible together, in place of any earlier ones. If the date has changed meanwhile they are
    /// dropped, and this returns false.
    pub fn commit(mut self) -> Result<bool> {
        let mut commit = Commit::start(self.store)?;
        if self.source.is_none() || commit.base.version(self.table, self.date)? != self.source {
            return Ok(false);
        }
        let earlier =
            std::mem::replace(&mut commit.date(self.table, self.date)?.derived, std::mem::take(&mut self.written));
        commit.discard(earlier.into_values().map(|derived| derived.segment.file));
        commit.publish_with(self.draft).map(|()| true)
    }
}
