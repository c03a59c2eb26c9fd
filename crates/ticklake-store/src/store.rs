//! A database's folder, open for reading and writing.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use ticklake_core::time::show_date;
use ticklake_core::{Catalog, Context, Error, Result, Table};

use crate::commit::Commit;
use crate::layout::{At, Folder};
use crate::manifest::{self, Root};
use crate::{Disk, LocalDisk, Snapshot, Transaction, WriteMode};

/// A database's files. Any number of threads and processes may use one folder at once.
pub struct Store {
    pub(crate) folder: Folder,
    /// The root as last read, and its snapshot.
    latest: Mutex<Option<(Vec<u8>, Arc<Snapshot>)>>,
}

impl Store {
    /// The store in a folder, which its first write creates. Nothing is read yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self::on_disk(path, Arc::new(LocalDisk))
    }

    /// Like [`Store::new`], on another file system.
    pub fn on_disk(path: impl Into<PathBuf>, disk: Arc<dyn Disk>) -> Self {
        Self { folder: Folder { disk, path: path.into() }, latest: Mutex::default() }
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.folder.path
    }

    /// The tables as of the latest commit, by any process.
    ///
    /// # Errors
    /// If the root is damaged, or missing beside segments.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let Some(contents) = self.read_root()? else {
            return Ok(Arc::new(Snapshot::new(self.folder.clone(), Root::new(), None)));
        };
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, snapshot)) = latest.as_ref().filter(|(known, _)| *known == contents) {
            return Ok(snapshot.clone());
        }
        let root = manifest::decode(&self.folder.root(), &contents)?;
        let snapshot = Arc::new(Snapshot::new(self.folder.clone(), root, latest.as_ref().map(|latest| &*latest.1)));
        *latest = Some((contents, snapshot.clone()));
        Ok(snapshot)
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
        let mut commit = Commit::start(self)?;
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
        let mut commit = Commit::start(self)?;
        let rows = commit.remove_table(table)?;
        commit.publish().map(|()| rows)
    }
}
