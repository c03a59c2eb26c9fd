//! Opening a database.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ticklake_api::Settings;
use ticklake_core::{Cancel, Catalog, Claim, Context, Error, Limits, Result};
use ticklake_store::{S3Url, Snapshot, Store};

/// A database: a folder of tables, and its settings in `ticklake.toml`.
///
/// Each call sees the latest commit of any process, and only that one. Clones are cheap, and share their threads and
/// open files.
#[derive(Clone)]
pub struct Database {
    pub(crate) store: Arc<Store>,
    pub(crate) context: Context,
    /// The text of the settings as last read, and what it says.
    pub(crate) settings: Arc<Mutex<(String, Arc<Settings>)>>,
    /// Held while crowded segments are merged.
    pub(crate) compacting: Arc<Mutex<()>>,
    pub(crate) gateway: Arc<crate::gateway::Gateway>,
    /// Who does its work, if not this process.
    pub(crate) workers: Option<Arc<dyn crate::Workers>>,
}

impl Database {
    /// Opens the database in a folder, within the limits of `TICKLAKE_THREADS` and `TICKLAKE_MEMORY`.
    ///
    /// The folder need not exist: the first ingest creates it. `s3://bucket/prefix` opens a [published](Database::publish)
    /// database, which is read-only.
    ///
    /// # Errors
    /// If the path is a file, or a limit is badly written.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self> {
        Self::open_with(path, Limits::from_env()?)
    }

    /// Opens the database in a folder, within the given limits.
    ///
    /// # Errors
    /// If the path is a file.
    pub fn open_with(path: impl Into<PathBuf>, limits: Limits) -> Result<Self> {
        let path = path.into();
        if path.is_file() {
            return Err(Error::invalid(format!("{} is a file, but a database is a folder", path.display())));
        }
        let unfit = |error| Error::invalid(format!("database folder: {error}"));
        let store = match path.to_str().filter(|path| S3Url::is_meant(path)) {
            Some(url) => Store::published(&S3Url::parse(url)?)?,
            None => Store::new(std::path::absolute(&path).map_err(unfit)?),
        };
        let (store, context) = (Arc::new(store), Context::new(limits));
        Ok(Self {
            store,
            context,
            settings: Arc::default(),
            compacting: Arc::default(),
            gateway: Arc::default(),
            workers: None,
        })
    }

    /// The same database, sharing no lock with this one. A forked child needs that if another thread was in a call at the fork.
    ///
    /// # Errors
    /// As for [`Database::open_with`].
    pub fn reopened(&self) -> Result<Self> {
        Ok(Self {
            context: self.context.clone(),
            workers: self.workers.clone(),
            ..Self::open_with(self.path(), self.limits())?
        })
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        self.store.path()
    }

    /// The same database, for calls that `cancel` stops from another thread.
    #[must_use]
    pub fn with_cancel(&self, cancel: Cancel) -> Self {
        Self { context: self.context.with_cancel(cancel), ..self.clone() }
    }

    /// The same database, for a call that stops once `should_stop` says so. It is asked every 50 ms, on the caller's thread.
    #[must_use]
    pub fn with_watcher(&self, should_stop: fn() -> bool) -> Self {
        Self { context: self.context.with_watcher(should_stop), ..self.clone() }
    }

    /// The same database, for one call that shares its memory with others: see [`Budget`](crate::Budget).
    #[must_use]
    pub fn with_claim(&self, claim: Claim) -> Self {
        Self { context: self.context.with_claim(claim), ..self.clone() }
    }

    /// The threads and memory that it may use.
    pub fn limits(&self) -> Limits {
        self.context.limits()
    }

    /// The latest commit, for reading. A mistyped path is refused, not taken for an empty database.
    pub(crate) fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let snapshot = self.store.snapshot()?;
        if snapshot.tables().is_empty() {
            self.check_exists()?;
        }
        Ok(snapshot)
    }

    pub(crate) fn check_exists(&self) -> Result<()> {
        match self.path().exists() {
            true => Ok(()),
            false => Err(Error::invalid(format!("there is no database at {}", self.path().display()))),
        }
    }
}
