//! Appends live ticks to a table.

use std::io::Cursor;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use bytes::Bytes;
use ticklake_core::{Batch, Catalog, Context, Error, Limits, Result, Table};
use ticklake_ingest::{IngestOptions, Input, Loader, Outcome};
use ticklake_store::{Backlog, Store};

use crate::bars::refuse_bar_table;
use crate::{Database, json_rows};

/// Below this, waking other threads to read the rows takes longer than reading them.
const PARALLEL_BYTES: usize = 2 << 20;

const LONGEST_KEY: usize = 1024;

/// Rows to append.
pub enum Rows {
    /// A JSON list of objects, or the bytes of any file that an ingest reads: JSON Lines, CSV or an Arrow stream, say.
    Bytes(Bytes),
    /// Arrow batches.
    Arrow(Box<dyn RecordBatchReader + Send>),
}

impl From<RecordBatch> for Rows {
    fn from(batch: RecordBatch) -> Self {
        let schema = batch.schema();
        Self::Arrow(Box::new(RecordBatchIterator::new([Ok(batch)], schema)))
    }
}

impl From<&str> for Rows {
    fn from(text: &str) -> Self {
        Self::Bytes(text.to_owned().into())
    }
}

/// How to append.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AppendOptions {
    /// Names the batch, so that sending it again adds nothing. A table remembers at least its latest million keys.
    pub key: Option<String>,
    /// How to read the rows, as for an ingest.
    pub reading: IngestOptions,
}

/// What an append did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Appended {
    /// How many rows were added.
    pub rows: u64,
    /// Whether the table had been given the key before, so that nothing was added.
    pub is_repeat: bool,
}

impl Database {
    /// Adds ticks to a table, which is created if need be: all of them or none.
    ///
    /// On return they are durable, and visible to every process. Calls from several threads share their syncs.
    ///
    /// ```
    /// use ticklake::{AppendOptions, Database};
    ///
    /// let folder = tempfile::tempdir()?;
    /// let db = Database::open(folder.path())?;
    /// let rows = r#"[{"time": "2024-01-02T14:30:00", "sym": "IBM", "price": 161.5}]"#;
    /// let options = AppendOptions { key: Some("feed-1".to_owned()), ..AppendOptions::default() };
    /// assert_eq!(db.append("trade", rows.into(), &options)?.rows, 1);
    /// assert!(db.append("trade", rows.into(), &options)?.is_repeat);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the rows are malformed or do not suit the table, which is then as it was. If the disk fails, the batch is
    /// whole or absent, and sending it again with its key settles which.
    pub fn append(&self, table: &str, rows: Rows, options: &AppendOptions) -> Result<Appended> {
        refuse_bar_table(table)?;
        options.check()?;
        let (input, threads) = match rows {
            Rows::Arrow(reader) => (Input::Arrow(reader), 1),
            Rows::Bytes(bytes) => {
                let threads = if bytes.len() < PARALLEL_BYTES { 1 } else { self.context.limits().threads };
                let Some(bytes) = json_rows::as_lines(bytes)? else { return Ok(Appended::default()) };
                (Input::Bytes("the rows".to_owned(), Box::new(Cursor::new(bytes))), threads)
            }
        };
        let alone = self.alone();
        let context = if threads == 1 { &alone } else { &self.context };
        let (table, batches) = self.read_rows(table, input, &options.reading, context)?;
        let is_added = self.log_rows(&table, &batches, options.key.as_deref(), context)?;
        let rows = batches.iter().filter(|_| is_added).map(|batch| batch.rows() as u64).sum();
        Ok(Appended { rows, is_repeat: !is_added })
    }

    /// Stores rows that have been read, unless their key is known, and says whether it did.
    pub(crate) fn log_rows(&self, table: &Table, rows: &[Batch], key: Option<&str>, context: &Context) -> Result<bool> {
        // Before, so that a log which cannot be flushed stops growing. After, the rows are in whatever happens.
        self.relieve_log()?;
        let is_added = self.store.append(table, rows, key, context)?;
        _ = self.relieve_log();
        Ok(is_added)
    }

    /// A context that wakes no other thread.
    pub(crate) fn alone(&self) -> Context {
        Context::new(Limits { threads: 1, ..self.context.limits() })
    }

    pub(crate) fn read_rows(
        &self,
        name: &str,
        input: Input,
        options: &IngestOptions,
        context: &Context,
    ) -> Result<(Table, Vec<Batch>)> {
        let stored = self.store.snapshot()?.table(name).ok().cloned();
        stored.as_ref().map(Table::time_and_id).transpose()?;
        let mut loader = Loader::open(name, stored.as_ref(), vec![input], options, context)?;
        let inputs: Vec<usize> = (0..loader.inputs()).collect();
        loop {
            let (mut batches, mut bytes) = (Vec::new(), 0);
            let hold = |_, batch: Batch| {
                bytes += batch.bytes();
                batches.push(batch);
                Store::check_append_size(bytes, &self.context).and_then(|()| self.context.check())
            };
            if loader.read(&inputs, &|_, _| (), hold)? == Outcome::Done {
                return Ok((loader.table().clone(), batches));
            }
        }
    }

    /// Keeps the log and the number of segments bounded where no [`Upkeep`](crate::Upkeep) does.
    fn relieve_log(&self) -> Result<()> {
        if self.store.snapshot()?.backlog() < Backlog::Overdue {
            return Ok(());
        }
        let flushed = self.store.flush(Backlog::Overdue)?;
        self.compact_crowded(&flushed.dates)
    }
}

impl AppendOptions {
    fn check(&self) -> Result<()> {
        let IngestOptions { reference, replace, dry_run, .. } = self.reading;
        let of_ingest = [("reference", reference), ("replace", replace), ("dry_run", dry_run)];
        if let Some((name, _)) = of_ingest.iter().find(|(_, is_given)| *is_given) {
            return Err(Error::invalid(format!("{name}: an append only adds ticks; use an ingest")));
        }
        match &self.key {
            Some(key) if !(1..=LONGEST_KEY).contains(&key.len()) => {
                Err(Error::invalid(format!("an idempotency key has 1 to {LONGEST_KEY} bytes, not {}", key.len())))
            }
            _ => Ok(()),
        }
    }
}
