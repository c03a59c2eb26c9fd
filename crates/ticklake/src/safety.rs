//! Verifying, salvaging and backing up.

use std::io::ErrorKind;
use std::path::Path;

use ticklake_core::{Error, Result};
use ticklake_store::{Copied, Verified};

use crate::Database;

const SETTINGS: &str = "ticklake.toml";

impl Database {
    /// Reads every stored file and checks every checksum. It is safe beside any other work.
    ///
    /// `progress` is called on this thread, with the bytes that are done and the bytes that there are.
    ///
    /// # Errors
    /// If the database is missing, or its root is damaged. Other damage is in the result.
    pub fn verify(&self, progress: &dyn Fn(u64, u64)) -> Result<Verified> {
        self.check_exists()?;
        self.store.verify(&self.context, progress)
    }

    /// Gives up what cannot be read of the log, and any damaged file of idempotency keys, so that the rest can be used.
    /// Returns what was lost, in sentences.
    ///
    /// # Errors
    /// If the database is missing, or its root is damaged.
    pub fn salvage(&self) -> Result<Vec<String>> {
        self.check_exists()?;
        self.store.salvage()
    }

    /// Makes a folder a copy of the database as it is now, settings included. It is safe beside any other work.
    ///
    /// The copy is a database, so backing it up in turn restores it. If the folder holds an earlier backup, only what has
    /// changed is copied, and that backup stays whole until this one is. `progress` counts bytes.
    ///
    /// # Errors
    /// If the folder holds any other tables, a file is damaged, or the disk fails.
    pub fn back_up(&self, folder: impl AsRef<Path>, progress: &dyn Fn(u64, u64)) -> Result<Copied> {
        self.check_exists()?;
        let copy = Self::open_with(folder.as_ref(), self.limits())?;
        if copy.path().canonicalize().ok() == self.path().canonicalize().ok() {
            return Err(Error::invalid(format!("{} is the database itself", copy.path().display())));
        }
        let copied = self.store.back_up(&copy.store, &self.context, progress)?;
        let (from, to) = (self.path().join(SETTINGS), copy.path().join(SETTINGS));
        let settings = match std::fs::read(&from) {
            Err(error) if error.kind() == ErrorKind::NotFound && !to.exists() => return Ok(copied),
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            settings => settings.map_err(|error| Error::io(&from, error))?,
        };
        copy.store.replace_file(SETTINGS, &settings).map(|()| copied)
    }
}
