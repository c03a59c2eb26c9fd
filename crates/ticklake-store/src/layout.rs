//! Where each file of a database lies. No name comes from a user's table or symbol.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ticklake_core::{Error, Result, time};

use crate::Disk;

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

    /// Holds the segments and the monthly lists.
    pub(crate) fn segments(&self) -> PathBuf {
        self.path.join("segments")
    }

    /// Holds a note for each commit of the files that it left unused.
    pub(crate) fn retired(&self) -> PathBuf {
        self.path.join("retired")
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.segments().join(name)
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

    /// Makes a folder and any missing parents, durably.
    pub(crate) fn create(&self, folder: &Path) -> Result<()> {
        let parent = folder.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        match self.disk.create_folder(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound && parent != folder => {
                self.create(parent)?;
                self.create(folder)
            }
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(Error::io(folder, error)),
            // Even if it was there: whoever made it may have died before syncing.
            _ => self.disk.sync_folder(parent).at(parent),
        }
    }
}

/// A file name that no process has used. It starts with the time, so that the age of a stray file shows.
pub(crate) fn new_name(extension: &str) -> String {
    // The process id tells apart forked children, whose generators start alike.
    format!("{}-{:x}-{:016x}.{extension}", time::now() / time::SECOND, std::process::id(), fastrand::u64(..))
}

/// When a file was named by [`new_name`].
pub(crate) fn named_at(name: &str) -> Option<i64> {
    name.split_once('-')?.0.parse::<i64>().ok()?.checked_mul(time::SECOND)
}

/// Names the file in the error of a file operation.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;

    /// For a file that the root says is there.
    fn stored_at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::io(path, error))
    }

    fn stored_at(self, path: &Path) -> Result<T> {
        match self {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::damaged(path, "it is missing")),
            other => other.at(path),
        }
    }
}
