//! Appends batches to the log. Those that arrive while one is being synced share the next sync.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, PoisonError};

use ticklake_core::{Batch, Catalog, Context, Error, Result, Table};

use super::entry::Payload;
use super::file::LogFile;
use super::keys::{self, Key, KnownKeys};
use crate::commit::{Commit, extended};
use crate::transaction::split_by_date;
use crate::{Access, Snapshot, Store};

/// Well within what the lengths in a frame can say.
const MOST_APPENDED_BYTES: usize = 512 << 20;

/// The most that one sync covers, unless it is one batch.
const MOST_GROUPED_BYTES: usize = 16 << 20;

/// The threads of this process that are appending. One of them at a time writes for all who wait.
#[derive(Default)]
pub(crate) struct Appenders {
    queue: Mutex<Queue>,
    has_written: Condvar,
}

struct Queue {
    tickets: u64,
    waiting: Vec<(u64, Request)>,
    outcomes: HashMap<u64, Result<bool>>,
    /// Taken by the thread that writes.
    writer: Option<Writer>,
}

impl Default for Queue {
    fn default() -> Self {
        Self { tickets: 0, waiting: Vec::new(), outcomes: HashMap::new(), writer: Some(Writer::default()) }
    }
}

struct Request {
    table: Table,
    dates: Vec<(i64, Batch)>,
    bytes: usize,
    key: Option<Key>,
}

impl Store {
    /// Refuses to append so many bytes of rows at once.
    pub fn check_append_size(bytes: usize, context: &Context) -> Result<()> {
        if bytes > MOST_APPENDED_BYTES {
            return Err(Error::invalid("one append holds at most 512 MB of rows; send several, or ingest a file"));
        }
        // They are held as batches, as a frame, as the log's rows, and sorted.
        context.check_memory(bytes * 4, "the append")
    }

    /// Adds ticks to a table, which is created, or gains the columns that it lacks. The batches have its schema.
    ///
    /// On return the rows are durable, and visible to every process. If the table has been given this `key` before,
    /// nothing is added and the result is false. The caller should then see to an overdue [`Backlog`](crate::Backlog).
    ///
    /// # Errors
    /// If the table is at odds with the stored one, a row has no time, or the disk fails.
    pub fn append(&self, table: &Table, batches: &[Batch], key: Option<&str>, context: &Context) -> Result<bool> {
        table.time_and_id()?;
        let bytes = batches.iter().map(Batch::bytes).sum();
        Self::check_append_size(bytes, context)?;
        let dates = batches.iter().map(|batch| split_by_date(table, batch)).collect::<Result<Vec<_>>>()?;
        let request = Request { table: table.clone(), dates: dates.concat(), bytes, key: key.map(keys::hash) };

        let Appenders { queue: shared, has_written } = &self.appenders;
        let mut queue = shared.lock().unwrap_or_else(PoisonError::into_inner);
        queue.tickets += 1;
        let ticket = queue.tickets;
        queue.waiting.push((ticket, request));
        loop {
            if let Some(outcome) = queue.outcomes.remove(&ticket) {
                return outcome;
            }
            let Some(mut writer) = queue.writer.take() else {
                queue = has_written.wait(queue).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            let (tickets, group) = queue.next_group();
            drop(queue);
            let outcomes = catch_unwind(AssertUnwindSafe(|| writer.write(self, &group)))
                .unwrap_or_else(|_| Err(Error::internal("an append panicked")))
                .unwrap_or_else(|error| vec![Err(error); group.len()]);
            queue = shared.lock().unwrap_or_else(PoisonError::into_inner);
            queue.outcomes.extend(tickets.into_iter().zip(outcomes));
            queue.writer = Some(writer);
            has_written.notify_all();
        }
    }
}

impl Queue {
    fn next_group(&mut self) -> (Vec<u64>, Vec<Request>) {
        let mut bytes = 0;
        let fitting = self.waiting.iter().take_while(|(_, request)| {
            bytes += request.bytes;
            bytes <= MOST_GROUPED_BYTES
        });
        let count = fitting.count().max(1);
        self.waiting.drain(..count).unzip()
    }
}

#[derive(Default)]
struct Writer {
    keys: KnownKeys,
}

impl Writer {
    /// Writes a group as one frame. For each request, says whether it was added, or why it was refused.
    fn write(&mut self, store: &Store, group: &[Request]) -> Result<Vec<Result<bool>>> {
        Commit::create_database(store)?;
        let mut commit = Commit::start(store)?;
        let mut frame = Frame::default();
        let outcomes = group.iter().map(|request| frame.admit(request, &commit.base, &mut self.keys)).collect();
        let (redefined, payload) = (frame.redefined(&commit.base), frame.payload());
        // A backup must stop being one, or the next would overwrite these rows.
        let needs_new_log = commit.base.tail.is_none() || commit.base.root.backup_of.is_some();
        if !redefined.is_empty() || (needs_new_log && !payload.is_empty()) {
            commit = commit.after_flush()?;
            redefined.into_iter().try_for_each(|table| commit.define(table))?;
            commit.replace_log(&payload)?;
            return commit.publish().map(|()| outcomes);
        }
        // The log is only as durable as the root that names it.
        store.rely_on(commit.base.root.generation)?;
        if let Some(tail) = &commit.base.tail {
            LogFile::open(&store.folder, &tail.name, Access::Write)?.append(tail.end, &payload)?;
        }
        Ok(outcomes)
    }
}

/// The requests of a group that have been admitted, by table.
#[derive(Default)]
struct Frame<'a>(BTreeMap<&'a str, Additions<'a>>);

struct Additions<'a> {
    /// As it will stand.
    table: Table,
    dates: BTreeMap<i64, Vec<&'a Batch>>,
    keys: HashSet<Key>,
}

impl<'a> Frame<'a> {
    fn admit(&mut self, request: &'a Request, base: &Snapshot, known: &mut KnownKeys) -> Result<bool> {
        let name = request.table.name.as_str();
        let earlier = self.0.get(name);
        if let Some(key) = request.key
            && (earlier.is_some_and(|earlier| earlier.keys.contains(&key)) || known.has(base, name, key)?)
        {
            return Ok(false);
        }
        let stored = earlier.map(|earlier| &earlier.table).or(base.root.tables.get(name).map(|entry| &entry.table));
        let table = extended(stored.unwrap_or(&request.table), &request.table)?;
        let new = || Additions { table: table.clone(), dates: BTreeMap::new(), keys: HashSet::new() };
        let additions = self.0.entry(name).or_insert_with(new);
        additions.table = table;
        additions.keys.extend(request.key);
        request.dates.iter().for_each(|(date, batch)| additions.dates.entry(*date).or_default().push(batch));
        Ok(true)
    }

    /// The tables that are new, or have other columns than before.
    fn redefined(&self, base: &Snapshot) -> Vec<&Table> {
        let tables = self.0.values().map(|additions| &additions.table);
        tables.filter(|table| base.table(&table.name).ok() != Some(table)).collect()
    }

    fn payload(&self) -> Vec<u8> {
        let mut payload = Payload::default();
        for Additions { table: Table { name, schema, .. }, dates, keys } in self.0.values() {
            keys.iter().for_each(|key| payload.key(name, *key));
            for (date, batches) in dates {
                let batches: Vec<Batch> = batches.iter().map(|batch| batch.widened(schema)).collect();
                payload.rows(name, *date, &Batch::concat(schema, &batches));
            }
        }
        payload.0
    }
}
