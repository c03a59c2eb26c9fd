//! A published database, as a disk that can only be read.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, PoisonError};

use arrow_buffer::Buffer;
use ticklake_core::{Error, Result};

use super::place::aside;
use super::s3::S3Url;
use crate::{Access, Disk, NewFile, OpenFile, Store};

struct PublishedDisk(S3Url);

impl Store {
    /// The database that [`Store::publish`] put at a URL. Nothing is read yet, and every write is refused.
    ///
    /// # Errors
    /// If the environment gives no way to reach S3.
    pub fn published(url: &S3Url) -> Result<Self> {
        url.check_environment()?;
        Ok(Self::on_disk(url.path(), Arc::new(PublishedDisk(url.clone()))))
    }

    /// Whether this is a published database.
    pub fn is_published(&self) -> bool {
        super::is_published(&self.folder)
    }

    /// If this is a published database, the settings that came with its latest snapshot.
    pub fn published_settings(&self) -> Result<Option<String>> {
        if !self.is_published() {
            return Ok(None);
        }
        let known = self.latest.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map(|(_, known)| known.clone());
        Ok(Some(known.map_or_else(|| self.snapshot(), Ok)?.root.published.clone().unwrap_or_default()))
    }
}

impl PublishedDisk {
    fn refuse<T>(&self) -> io::Result<T> {
        let why =
            format!("{} is a published database, which is read-only; change its folder and publish again", self.0);
        Err(io::Error::other(Error::invalid(why)))
    }
}

impl Disk for PublishedDisk {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let url = path.to_string_lossy().replace('\\', "/");
        // The root is never aside, and its folder may be a whole bucket.
        let names = [Some(url.clone()), url.ends_with(".list").then(|| aside(&url))];
        let found = names.iter().flatten().find_map(|url| S3Url::parse(url).and_then(|url| url.get()).transpose());
        Ok(found.ok_or(ErrorKind::NotFound)?.map_err(io::Error::other)?.into())
    }

    /// Its lists are read by name, and it has no other folder.
    fn list(&self, _: &Path) -> io::Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        self.read(path).map(|contents| contents.len() as u64)
    }

    fn map(&self, _: &Path) -> io::Result<Buffer> {
        Err(io::Error::other("only a database that `ticklake publish` wrote can be read on S3"))
    }

    fn create(&self, _: &Path) -> io::Result<Box<dyn NewFile>> {
        self.refuse()
    }

    fn open(&self, _: &Path, _: Access) -> io::Result<Box<dyn OpenFile>> {
        self.refuse()
    }

    fn rename(&self, _: &Path, _: &Path) -> io::Result<()> {
        self.refuse()
    }

    fn remove(&self, _: &Path) -> io::Result<()> {
        self.refuse()
    }

    fn create_folder(&self, _: &Path) -> io::Result<()> {
        self.refuse()
    }

    fn sync_folder(&self, _: &Path) -> io::Result<()> {
        self.refuse()
    }

    fn lock(&self, _: &Path) -> io::Result<Box<dyn Send>> {
        self.refuse()
    }

    fn try_lock(&self, _: &Path) -> io::Result<Option<Box<dyn Send>>> {
        self.refuse()
    }

    fn share(&self, _: &Path) -> io::Result<Box<dyn Send + Sync>> {
        self.refuse()
    }
}
