//! A snapshot, named so that another process can read the same one.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ticklake_core::{Error, Result};

use crate::log::Tail;
use crate::{Snapshot, Store};

/// A root, and how much of its log counts. It names files, so it must come from a process that is trusted; and those
/// stay only for as long as that process keeps its snapshot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    root: String,
    log_bytes: u64,
}

impl Snapshot {
    /// What [`Store::snapshot_at`] needs to find this snapshot.
    pub fn mark(&self) -> Result<Mark> {
        let root = serde_json::to_string(&*self.root).map_err(Error::internal)?;
        Ok(Mark { root, log_bytes: self.tail.as_ref().map_or(0, |tail| tail.end.offset) })
    }
}

impl Store {
    /// Whether anything has ever been committed here.
    pub fn exists(&self) -> Result<bool> {
        Ok(self.read_root()?.is_some())
    }

    /// The snapshot that a mark names. Files that an `earlier` one has open are not opened again.
    ///
    /// # Errors
    /// If its log is missing or damaged.
    pub fn snapshot_at(&self, mark: &Mark, earlier: Option<&Snapshot>) -> Result<Arc<Snapshot>> {
        let root = serde_json::from_str(&mark.root).map_err(Error::internal)?;
        let mut snapshot = Snapshot::new(self.folder.clone(), root, None, earlier);
        let read = |name: &String| Tail::read_up_to(&self.folder, name, mark.log_bytes);
        snapshot.tail = snapshot.root.log.as_ref().map(read).transpose()?;
        Ok(Arc::new(snapshot))
    }
}
