//! Files that are being written for a commit.

use ticklake_core::Result;

use crate::layout::{Folder, Share, new_name};

/// New files in `segments/`, which are removed again unless a commit lists them.
///
/// While any process has a draft, no sweep takes an unlisted file for an orphan.
pub(crate) struct Draft<'a> {
    pub(crate) folder: &'a Folder,
    names: Vec<String>,
    _share: Share,
}

impl<'a> Draft<'a> {
    /// The database must exist.
    pub(crate) fn new(folder: &'a Folder) -> Result<Self> {
        Ok(Self { folder, names: Vec::new(), _share: folder.share(&folder.drafts())? })
    }

    /// The name for one more file.
    pub(crate) fn name(&mut self, extension: &str) -> String {
        self.names.push_mut(new_name(extension)).clone()
    }

    /// Takes on a file that is about to be written under a given name.
    pub(crate) fn adopt(&mut self, name: &str) {
        self.names.push(name.to_owned());
    }

    /// Leaves the files where they are.
    pub(crate) fn keep(mut self) {
        self.names.clear();
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        self.folder.abandon(&self.names);
    }
}
