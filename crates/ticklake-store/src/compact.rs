//! Merges a date's small segments. Only neighbours merge, so ticks of one id and time keep their order of arrival.

use std::ops::Range;

use ticklake_core::{Batch, Catalog, Column, Context, Field, Result, Segment, Table, Text, Type};

use crate::commit::Commit;
use crate::draft::Draft;
use crate::manifest::SegmentEntry;
use crate::segment::write_segment;
use crate::snapshot::open_segment;
use crate::transaction::most_buffered_bytes;
use crate::{Store, cold};

/// How many segments are worth merging while their date still grows.
const CROWD: usize = 8;

/// Which segments are merged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// A crowd of them, if that at least quadruples the largest. However a date grows, a row is then rewritten only a
    /// few times.
    Tiered,
    /// As many as memory allows.
    Full,
}

/// What a compaction did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Merged {
    /// How many segments went.
    pub before: usize,
    /// How many took their place.
    pub after: usize,
}

impl Store {
    /// Merges some of a date's segments, a commit for each new one. No answer changes, and what was derived stays current.
    pub fn compact(&self, table: &str, date: i64, effort: Effort, context: &Context) -> Result<Merged> {
        let mut merged = Merged::default();
        loop {
            let snapshot = self.snapshot()?;
            let Some(entry) = snapshot.date(table, date)? else { return Ok(merged) };
            let Some(chosen) = choose(&entry.segments, effort, most_buffered_bytes(context) as u64) else {
                return Ok(merged);
            };
            let (chosen, stored) = (entry.segments[chosen].to_vec(), snapshot.table(table)?);
            let read = |entry| all_rows(&*open_segment(&self.folder, entry)?, stored);
            let batches = context.map(chosen.iter().collect(), read)?;
            let mut draft = Draft::new(&self.folder)?;
            let segment = write_segment(&self.folder, draft.name("seg"), stored, &batches, context)?;
            drop((batches, snapshot));

            let mut commit = Commit::start(self)?;
            let is_chosen = |some: &[SegmentEntry]| some.iter().zip(&chosen).all(|(a, b)| a.file == b.file);
            let listed = commit.base.date(table, date)?;
            // Otherwise another writer has merged, moved or deleted some of them.
            if let Some(first) = listed.and_then(|entry| entry.segments.windows(chosen.len()).position(is_chosen)) {
                commit.date(table, date)?.segments.splice(first..first + chosen.len(), [segment]);
                commit.publish_with(draft)?;
                merged = Merged { before: merged.before + chosen.len(), after: merged.after + 1 };
            }
        }
    }
}

/// The first neighbours that are worth merging.
fn choose(segments: &[SegmentEntry], effort: Effort, most_bytes: u64) -> Option<Range<usize>> {
    (0..segments.len()).find_map(|first| {
        let (mut count, mut bytes, mut largest) = (0, 0, 0);
        for segment in segments[first..].iter().take_while(|segment| !cold::is_cold(&segment.file)) {
            if bytes + segment.bytes > most_bytes {
                break;
            }
            (count, bytes, largest) = (count + 1, bytes + segment.bytes, largest.max(segment.bytes));
        }
        let is_worth = if effort == Effort::Full { count > 1 } else { count >= CROWD && largest * 4 <= bytes };
        is_worth.then_some(first..first + count)
    })
}

/// A segment's rows, with the columns that its table has now.
pub(crate) fn all_rows(segment: &dyn Segment, table: &Table) -> Result<Batch> {
    let rows = 0..segment.bounds().last().map_or(0, |rows| *rows as usize);
    let columns = table.schema.iter().map(|field| read_column(segment, table, field, rows.clone()));
    Ok(Batch::new(table.schema.clone(), columns.collect::<Result<_>>()?, rows.len()))
}

/// Some rows of any column, even the id, which a segment holds as runs.
pub(crate) fn read_column(segment: &dyn Segment, table: &Table, field: &Field, rows: Range<usize>) -> Result<Column> {
    if Some(&field.name) != table.id.as_ref() {
        return segment.read(field, &[rows]);
    }
    let mut codes = Vec::with_capacity(rows.len());
    for (code, &end) in (0..).zip(&segment.bounds()[1..]) {
        codes.resize((end as usize).clamp(rows.start, rows.end) - rows.start, code);
    }
    Ok(Column::text(Type::Symbol, Text::new(codes, segment.ids().clone())))
}
