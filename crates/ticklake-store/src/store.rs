//! A database's folder, open for reading and writing.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use ticklake_core::time::show_date;
use ticklake_core::{Catalog, Context, Error, Result, Table};

use crate::commit::Commit;
use crate::layout::{At, Folder};
use crate::log::Appenders;
use crate::manifest::{self, Root};
use crate::{Disk, LocalDisk, Snapshot, Transaction, WriteMode};

/// A database's files. Any number of threads and processes may use one folder at once.
pub struct Store {
    pub(crate) folder: Folder,
    /// The root as last read, and its snapshot.
    pub(crate) latest: Mutex<Option<(Vec<u8>, Arc<Snapshot>)>>,
    pub(crate) appenders: Appenders,
    /// Held during a flush.
    pub(crate) flushing: Mutex<()>,
    /// The generation of the last root that this store has made durable.
    synced: AtomicU64,
}

impl Store {
    /// The store in a folder, which its first write creates. Nothing is read yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self::on_disk(path, Arc::new(LocalDisk))
    }

    /// Like [`Store::new`], on another file system.
    pub fn on_disk(path: impl Into<PathBuf>, disk: Arc<dyn Disk>) -> Self {
        let folder = Folder { disk, path: path.into() };
        let (latest, appenders, flushing, synced) = Default::default();
        Self { folder, latest, appenders, flushing, synced }
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.folder.path
    }

    /// The tables as of the latest commit or append, by any process. Its files stay for as long as it does.
    ///
    /// # Errors
    /// If the root or the log is damaged, or missing beside segments.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        loop {
            let Some(contents) = self.read_root()? else {
                return Ok(Arc::new(Snapshot::new(self.folder.clone(), Root::default(), None, None)));
            };
            let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
            let snapshot = match latest.as_ref() {
                Some((known, snapshot)) if *known == contents => snapshot.clone(),
                previous => match self.pinned(&contents, previous.map(|previous| &*previous.1))? {
                    Some(snapshot) => snapshot,
                    None => continue,
                },
            };
            let snapshot = snapshot.with_log(snapshot.tail.as_ref())?;
            let _stale = latest.replace((contents, snapshot.clone()));
            // Unmapping the old snapshot's files need not hold up other readers.
            drop(latest);
            return Ok(snapshot);
        }
    }

    /// The latest root alone, sharing nothing that has been read before.
    pub(crate) fn snapshot_without_log(&self) -> Result<Arc<Snapshot>> {
        loop {
            let Some(contents) = self.read_root()? else { return self.snapshot() };
            if let Some(snapshot) = self.pinned(&contents, None)? {
                return Ok(snapshot);
            }
        }
    }

    /// The snapshot of a root, unless that was superseded before its files could be pinned.
    fn pinned(&self, contents: &[u8], previous: Option<&Snapshot>) -> Result<Option<Arc<Snapshot>>> {
        let root: Root = manifest::decode(&self.folder.root(), contents)?;
        // Where there can be no pin, as on a read-only disk, there is likely no writer either.
        let pin = self.folder.share(&self.folder.pin(root.generation)).ok();
        let is_current = self.read_root()?.is_some_and(|now| now == contents);
        Ok(is_current.then(|| Arc::new(Snapshot::new(self.folder.clone(), root, pin, previous))))
    }

    /// Like [`Store::snapshot`], for a writer who holds the lock and must have the log exactly as the file has it.
    pub(crate) fn exact_snapshot(&self) -> Result<Arc<Snapshot>> {
        let snapshot = self.snapshot()?;
        if snapshot.tail.as_ref().is_none_or(|tail| tail.is_marked()) { Ok(snapshot) } else { snapshot.with_log(None) }
    }

    /// The root's bytes, or nothing if there has been no write yet.
    pub(crate) fn read_root(&self) -> Result<Option<Vec<u8>>> {
        let (disk, root) = (&self.folder.disk, self.folder.root());
        match disk.read(&root) {
            Err(error) if error.kind() == ErrorKind::NotFound => match disk.list(&self.folder.segments()) {
                // A root is written before any segment, so either it has just appeared or it is lost.
                Ok(files) if !files.is_empty() => disk.read(&root).stored_at(&root).map(Some),
                _ => Ok(None),
            },
            contents => contents.at(&root).map(Some),
        }
    }

    /// Makes sure that the latest commit is durable, before it is relied on: its writer may have died just before that.
    pub fn sync_root(&self) -> Result<()> {
        self.folder.disk.sync_folder(self.path()).at(self.path())
    }

    /// Like [`Store::sync_root`], for one who holds the lock and has read a generation that may be durable already.
    pub(crate) fn rely_on(&self, generation: u64) -> Result<()> {
        if self.synced.load(Ordering::Relaxed) == generation { Ok(()) } else { self.sync_generation(generation) }
    }

    pub(crate) fn sync_generation(&self, generation: u64) -> Result<()> {
        self.sync_root().map(|()| self.synced.store(generation, Ordering::Relaxed))
    }

    /// Replaces a file of the user's in the folder, such as the settings, atomically and durably.
    pub fn replace_file(&self, name: &str, contents: &[u8]) -> Result<()> {
        let (folder, path, next) = (&self.folder, self.path().join(name), self.path().join(format!("{name}.next")));
        folder.write_synced(&next, contents)?;
        folder.disk.rename(&next, &path).and_then(|()| folder.disk.sync_folder(&folder.path)).at(&path)
    }

    /// Starts adding rows to a table, which is created, or gains the columns that it lacks, on commit.
    pub fn begin(&self, table: Table, mode: WriteMode, context: &Context) -> Result<Transaction<'_>> {
        Transaction::new(self, table, mode, context)
    }

    /// Removes some UTC dates of a table, durably and all at once. Returns how many rows they held.
    ///
    /// # Errors
    /// If there is no such table, or it has no rows on one of the dates.
    pub fn delete_dates(&self, table: &str, dates: &[i64]) -> Result<u64> {
        self.snapshot()?.table(table)?.time_and_id()?;
        let mut commit = Commit::start_on(self, table)?;
        let mut rows = 0;
        for &date in dates.iter().collect::<std::collections::BTreeSet<_>>() {
            let missing = || Error::invalid(format!("table \"{table}\" has no rows on {}", show_date(date)));
            rows += commit.remove_date(table, date)?.ok_or_else(missing)?;
        }
        commit.publish().map(|()| rows)
    }

    /// Removes a table, durably. Returns how many rows it held.
    pub fn delete_table(&self, table: &str) -> Result<u64> {
        self.snapshot()?.table(table)?;
        let mut commit = Commit::start_on(self, table)?;
        let rows = commit.remove_table(table)?;
        commit.publish().map(|()| rows)
    }
}
