//! Where each file of a database lies. No name comes from a user's table or symbol.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use ticklake_core::{Error, Result, time};

use crate::{Disk, manifest};

/// A shared lock, held until it is dropped.
pub(crate) type Share = Box<dyn Send + Sync>;

/// A database's folder on a disk.
#[derive(Clone)]
pub(crate) struct Folder {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) path: PathBuf,
}

impl Folder {
    pub(crate) fn root(&self) -> PathBuf {
        self.path.join("root")
    }

    pub(crate) fn next_root(&self) -> PathBuf {
        self.path.join("root.next")
    }

    pub(crate) fn lock(&self) -> PathBuf {
        self.path.join("lock")
    }

    /// Holds the segments, the monthly lists, the log and the files of keys.
    pub(crate) fn segments(&self) -> PathBuf {
        self.path.join("segments")
    }

    /// Holds what tells which files are in use. Nothing in it need outlast the processes that are running.
    pub(crate) fn pins(&self) -> PathBuf {
        self.path.join("pins")
    }

    /// Locked by whoever reads the root of a generation.
    pub(crate) fn pin(&self, generation: u64) -> PathBuf {
        self.pins().join(generation.to_string())
    }

    /// A copy of the root of an earlier generation.
    pub(crate) fn old_root(&self, generation: u64) -> PathBuf {
        self.pins().join(format!("{generation}.root"))
    }

    /// Locked by whoever is writing files that are not listed yet.
    pub(crate) fn drafts(&self) -> PathBuf {
        self.pins().join("drafts")
    }

    /// Shares the lock on a file in `pins/`. Some ways of copying a database leave that folder out.
    pub(crate) fn share(&self, path: &Path) -> Result<Share> {
        let again = |_| {
            _ = self.disk.create_folder(&self.pins());
            self.disk.share(path)
        };
        self.disk.share(path).or_else(again).at(path)
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.segments().join(name)
    }

    pub(crate) fn read_manifest<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let path = self.file(name);
        manifest::decode(&path, &self.disk.read(&path).stored_at(&path)?)
    }

    pub(crate) fn write_synced(&self, path: &Path, contents: &[u8]) -> Result<()> {
        let write = || {
            let mut file = self.disk.create(path)?;
            file.write_all(contents)?;
            file.sync()
        };
        write().at(path)
    }

    /// Removes files that no commit has listed. If that fails, they only take space.
    pub(crate) fn abandon(&self, names: &[String]) {
        names.iter().for_each(|name| _ = self.disk.remove(&self.file(name)));
    }

    /// Makes the database's folders and any missing parents, durably.
    pub(crate) fn create_database(&self) -> Result<()> {
        self.create(&self.pins())?;
        self.create(&self.segments())?;
        self.disk.sync_folder(&self.path).at(&self.path)?;
        for folder in self.path.ancestors().skip(1) {
            let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
            match self.disk.sync_folder(folder) {
                // This is another user's folder, or one on a disk that is never written.
                Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput) => break,
                synced => synced.at(folder)?,
            }
        }
        Ok(())
    }

    /// Makes durable the names that lead to a file within the database. Whoever made them may have died before syncing.
    pub(crate) fn sync_way_to(&self, file: &Path) -> Result<()> {
        let mut folders = file.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.path));
        folders.try_for_each(|folder| self.disk.sync_folder(folder).at(folder))
    }

    /// Makes a folder and any missing parents, not yet durably.
    pub(crate) fn create(&self, folder: &Path) -> Result<()> {
        match (self.disk.create_folder(folder), folder.parent()) {
            (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound && !parent.as_os_str().is_empty() => {
                self.create(parent)?;
                self.disk.create_folder(folder).or_else(exists).at(folder)
            }
            (created, _) => created.or_else(exists).at(folder),
        }
    }
}

fn exists(error: io::Error) -> io::Result<()> {
    if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) }
}

/// A file name that no process has used. It starts with the time, so that the age of a stray file shows.
pub(crate) fn new_name(extension: &str) -> String {
    // The process id tells apart forked children, whose generators start alike.
    format!("{}-{:x}-{:016x}.{extension}", time::now() / time::SECOND, std::process::id(), fastrand::u64(..))
}

/// Names the file in the error of a file operation.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;

    /// For a file that the root says is there.
    fn stored_at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        // A published database's disk words its own errors.
        self.map_err(|error| error.downcast().unwrap_or_else(|error| Error::io(path, error)))
    }

    fn stored_at(self, path: &Path) -> Result<T> {
        match self {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::damaged(path, "it is missing")),
            other => other.at(path),
        }
    }
}
