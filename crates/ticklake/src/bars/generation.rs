//! Computes and stores a date's bars.

use std::ops::Range;
use std::sync::Arc;

use ticklake_api::{Bars, Level};
use ticklake_core::{Batch, Catalog, Context, Error, ErrorKind, Result, Segment, Table};
use ticklake_store::Snapshot;

use super::DATES_AT_ONCE;
use crate::cluster::{Work, messages};
use crate::{Database, Workers};

/// How many bars of each level a date has, unless it changed while they were being computed.
pub(crate) type Written = Option<[u64; 2]>;

pub(crate) struct Generation<'a> {
    pub(crate) database: &'a Database,
    pub(crate) snapshot: &'a Arc<Snapshot>,
    pub(crate) table: &'a str,
    pub(crate) bars: &'a Bars,
    pub(crate) wanted: &'a (dyn Fn(&str) -> bool + Sync),
    pub(crate) context: &'a Context,
}

impl Generation<'_> {
    /// Has workers write each of some dates' bars.
    pub(super) fn on(&self, workers: &dyn Workers, dates: &[i64]) -> impl Iterator<Item = Result<Written>> {
        let names = Level::ALL.into_iter().flat_map(|level| self.bars.table(level).stored.schema.names());
        let wanted: Vec<String> = names.filter(|piece| (self.wanted)(piece)).map(str::to_owned).collect();
        let tasks =
            dates.iter().map(move |&date| Work::Bars { pieces: self.bars.pieces(), wanted: wanted.clone(), date });
        messages(workers, self.snapshot, tasks, self.context)
    }

    /// Writes one date's bars.
    pub(crate) fn date(&self, date: i64) -> Result<Written> {
        let mut derivation = self.database.store.derive(self.snapshot, self.table, date)?;
        let (mut input, mut counts): (Arc<dyn Catalog>, _) = (self.snapshot.clone(), [0; 2]);
        for (level, count) in Level::ALL.into_iter().zip(&mut counts) {
            let (table, plan) = self.bars.compute(level, date..=date, &[], self.wanted);
            let (mut batches, mut bytes) = (Vec::new(), 0);
            for batch in ticklake_engine::run(&plan.into(), input, self.context)?.deliver(Ok).eagerly() {
                let batch: Batch = batch?;
                (*count, bytes) = (*count + batch.rows() as u64, bytes + batch.bytes());
                self.context.check_memory(bytes * (DATES_AT_ONCE + 1), "a date's bars")?;
                batches.push(batch);
            }
            let segment = derivation.write(level.name(), &table, &batches, self.context)?;
            input = Arc::new(JustWritten { table, segment });
        }
        Ok(derivation.commit()?.then_some(counts))
    }

    /// Puts a refusal down to the first minute column that is refused in the same way by itself, if one is.
    pub(super) fn blame(&self, date: i64, error: Error) -> Error {
        let compute = |column: &str| {
            let pieces = self.bars.pieces_for(&[column.to_owned()])?;
            let (_, plan) = self.bars.compute(Level::Minute, date..=date, &[], |piece| pieces.contains(&piece));
            ticklake_engine::run(&plan.into(), self.snapshot.clone(), self.context)?
                .deliver(|_| Ok(()))
                .collect::<Result<()>>()
        };
        let columns = self.bars.table(Level::Minute).visible.schema.names().skip(2);
        match columns
            .filter(|_| error.kind() == ErrorKind::Invalid)
            .find(|column| compute(column).as_ref() == Err(&error))
        {
            Some(column) => Error::invalid(format!("{column}: {error}; `only` can leave it out")),
            None => error,
        }
    }
}

/// A date's minute bars before they are committed, for its day bars to be computed from.
struct JustWritten {
    table: Table,
    segment: Arc<dyn Segment>,
}

impl Catalog for JustWritten {
    fn tables(&self) -> Vec<&Table> {
        vec![&self.table]
    }

    fn segments(&self, _: &str, _: Range<i64>) -> Result<Vec<Arc<dyn Segment>>> {
        Ok(vec![self.segment.clone()])
    }
}
