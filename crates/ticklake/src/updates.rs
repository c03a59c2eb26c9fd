//! Appends what a kdb+ feed handler sends with `.u.upd`.

use std::time::Duration;

use arrow_array::{RecordBatch, RecordBatchIterator};
use ticklake_core::time::{self, Zone};
use ticklake_core::{Batch, Catalog, Column, Error, ErrorKind, Result, Table, Type, Value};
use ticklake_ingest::{IngestOptions, Input};
use ticklake_q::ipc::Rows;

use crate::Database;
use crate::bars::refuse_bar_table;

const RETRY_AFTER: Duration = Duration::from_millis(10);

/// Updates that suit their table, and are not yet stored.
struct Ready {
    table: Table,
    batches: Vec<Batch>,
    updates: usize,
}

impl Database {
    /// Appends updates to a table in their order, each whole or not at all, and with one sync for them all.
    ///
    /// One that is refused does not hold up the others. Returns the failures, each with the number of updates that it
    /// stopped. A list of columns is in the table's order, and may leave out the time, which is then now.
    pub fn append_updates(&self, table: &str, updates: &[Rows<'_>]) -> Vec<(usize, Error)> {
        let (mut failures, mut ready) = (Vec::new(), None::<Ready>);
        let mut runs: Vec<&[Rows<'_>]> = updates.chunk_by(Rows::is_like).rev().collect();
        while let Some(run) = runs.pop() {
            let stored = self.store.snapshot().map(|snapshot| snapshot.table(table).ok().cloned());
            // The first update makes the table, so that its types do not depend on how many arrived together.
            if run.len() > 1 && matches!(stored, Ok(None)) {
                runs.extend([&run[1..], &run[..1]]);
                continue;
            }
            match stored.and_then(|stored| Ok((self.read_updates(table, stored.as_ref(), run)?, stored))) {
                Ok((read, stored)) if stored.as_ref() != Some(&read.table) => {
                    failures.extend([ready.take(), Some(read)].into_iter().filter_map(|rows| self.commit(rows?)));
                }
                Ok((read, _)) => match &mut ready {
                    Some(ready) if ready.table == read.table => {
                        ready.batches.extend(read.batches);
                        ready.updates += read.updates;
                    }
                    _ => failures.extend(ready.replace(read).and_then(|rows| self.commit(rows))),
                },
                Err(error) if error.kind() == ErrorKind::Invalid && run.len() > 1 => {
                    let (earlier, later) = run.split_at(run.len() / 2);
                    runs.extend([later, earlier]);
                }
                Err(error) if error.kind() == ErrorKind::Unavailable && self.context.check().is_ok() => {
                    std::thread::sleep(RETRY_AFTER);
                    runs.push(run);
                }
                Err(error) => failures.push((run.len(), error)),
            }
        }
        failures.extend(ready.and_then(|rows| self.commit(rows)));
        failures
    }

    fn read_updates(&self, name: &str, stored: Option<&Table>, updates: &[Rows<'_>]) -> Result<Ready> {
        self.context.check().and_then(|()| refuse_bar_table(name))?;
        let batch = match (updates[0].names(), stored) {
            (Some(names), _) => Rows::batch(updates, names)?,
            (None, Some(table)) => by_position(table, updates)?,
            (None, None) => {
                let why = format!("there is no table \"{name}\"; to make it, send a table, which names its columns");
                return Err(Error::invalid(why).suggest(name, self.store.snapshot()?.tables().iter().map(|t| &t.name)));
            }
        };
        let time = stored.and_then(|table| table.time.as_deref()).unwrap_or("time");
        if batch.column(time).is_ok_and(|times| times.ty() == Type::Timespan) {
            return Err(Error::invalid(format!("\"{time}\" holds times of day; send timestamps, such as .z.d+{time}")));
        }
        let arrays = batch.schema().names().zip(batch.columns());
        let arrays =
            arrays.map(|(name, column)| Ok((name, column.to_arrow(&Zone::UTC)?))).collect::<Result<Vec<_>>>()?;
        let rows = RecordBatch::try_from_iter(arrays).map_err(|_| Error::invalid("the data has no columns"))?;
        let input = Input::Arrow(Box::new(RecordBatchIterator::new([Ok(rows.clone())], rows.schema())));
        let (table, batches) = self.read_rows(name, input, &IngestOptions::default(), &self.alone())?;
        Ok(Ready { table, batches, updates: updates.len() })
    }

    fn commit(&self, Ready { table, batches, updates }: Ready) -> Option<(usize, Error)> {
        self.log_rows(&table, &batches, None, &self.alone()).err().map(|error| (updates, error))
    }
}

/// Names a list's columns as a tickerplant does, and as it does, stamps rows that come without their time.
fn by_position(table: &Table, updates: &[Rows<'_>]) -> Result<Batch> {
    let (mut names, width): (Vec<&str>, _) = (table.schema.names().collect(), updates[0].width());
    if width == names.len() {
        return Rows::batch(updates, &names);
    }
    let refusal =
        format!("the data has {width} columns, but \"{}\" has {}: {}", table.name, names.len(), names.join(", "));
    let place = table.schema.index(table.time_and_id()?.0)?;
    let time = names.remove(place);
    let batch = (width == names.len()).then(|| Rows::batch(updates, &names)).transpose()?;
    // With a time in the time's place, it is some other column that is missing.
    let is_untimed = |batch: &Batch| batch.columns().get(place).is_none_or(|column| !column.ty().is_temporal());
    let batch = batch.filter(is_untimed).ok_or_else(|| Error::invalid(refusal))?;
    let now = Column::repeat(&Value::Int(Type::Timestamp, time::now()), batch.rows());
    Ok(Batch::from_columns(names.into_iter().zip(batch.into_columns()).chain([(time, now)])))
}
