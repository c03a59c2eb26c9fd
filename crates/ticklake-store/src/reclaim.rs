//! Removes the files that nobody can read any more.
//!
//! Each root has a *generation*, and a snapshot holds a shared lock on the file of that number in `pins/`. The commit that
//! supersedes a root copies it beside that file. Once nobody holds the lock, whatever only that root lists can go. The
//! system releases a dead process's locks, so there is no grace period to guess, and no stale pin.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;
use std::path::PathBuf;

use ticklake_core::Result;

use crate::commit::Commit;
use crate::layout::{At, Folder};
use crate::manifest::{self, DateEntry, Month, Root};
use crate::{Store, cold};

/// What [`Store::sweep`] removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Swept {
    /// The number of files.
    pub files: usize,
    /// Their size.
    pub bytes: u64,
}

impl Store {
    /// Removes every file that no snapshot in any process lists, those of killed writers included.
    ///
    /// A commit removes what it can tell is unused without looking at every file. This looks at every file. While another
    /// writer is at work, killed writers' files are left for the next time.
    pub fn sweep(&self) -> Result<Swept> {
        if self.read_root()?.is_none() {
            return Ok(Swept::default());
        }
        let (commit, folder) = (Commit::start(self)?, &self.folder);
        // Until this root is durable, a power cut can bring back the one before it.
        self.sync_root()?;
        let roots = Roots::survey(folder, &commit.base.root)?;
        let mut unused = roots.only_in_released(folder);
        if let Some(_no_drafts) = folder.disk.try_lock(&folder.drafts()).at(&folder.drafts())? {
            let listed = files(folder, &roots.held, |_, _| true)?;
            let stored = folder.disk.list(&folder.segments()).at(&folder.segments())?;
            unused.extend(stored.into_iter().filter(|file| is_own(file) && !listed.contains(file)));
        }
        drop(commit);
        Ok(remove(folder, unused))
    }
}

/// Readies `pins/` for a root to be superseded. The next pin is made here since a reader may have no right to.
pub(crate) fn prepare(folder: &Folder, old: &Root) -> Result<()> {
    folder.share(&folder.pin(old.generation + 1))?;
    let (path, contents) = (folder.old_root(old.generation), manifest::encode(old)?);
    folder.disk.create(&path).and_then(|mut copy| copy.write_all(&contents).and_then(|()| copy.flush())).at(&path)
}

/// The files that only released roots list. The caller holds the commit lock, and `current` is durable.
pub(crate) fn released(folder: &Folder, current: &Root) -> BTreeSet<String> {
    // What cannot be told now is left for a sweep.
    Roots::survey(folder, current).map(|roots| roots.only_in_released(folder)).unwrap_or_default()
}

pub(crate) fn remove(folder: &Folder, files: BTreeSet<String>) -> Swept {
    let remove = |path: PathBuf| folder.disk.size(&path).and_then(|bytes| folder.disk.remove(&path).map(|()| bytes));
    let sizes = files.iter().filter_map(|file| remove(folder.file(file)).ok());
    sizes.fold(Swept::default(), |swept, bytes| Swept { files: swept.files + 1, bytes: swept.bytes + bytes })
}

/// Whether a file is of a kind that the store puts in `segments/`.
fn is_own(file: &str) -> bool {
    file.rsplit_once('.').is_some_and(|(_, extension)| ["seg", "list", "log", "keys"].contains(&extension))
}

struct Roots {
    /// The current root, and the earlier ones that somebody still reads.
    held: Vec<Root>,
    released: Vec<Root>,
}

impl Roots {
    /// Removes the pins that nobody holds. A reader who comes later finds that the root has changed, and starts again.
    fn survey(folder: &Folder, current: &Root) -> Result<Self> {
        let (disk, mut roots) = (&folder.disk, Self { held: vec![current.clone()], released: Vec::new() });
        let names = disk.list(&folder.pins()).at(&folder.pins())?;
        let generations: BTreeSet<u64> = names.iter().filter_map(|name| name.split('.').next()?.parse().ok()).collect();
        for generation in generations.into_iter().filter(|generation| *generation != current.generation) {
            let (pin, copy) = (folder.pin(generation), folder.old_root(generation));
            let root = disk.read(&copy).at(&copy).and_then(|contents| manifest::decode(&copy, &contents));
            match disk.try_lock(&pin).at(&pin)? {
                Some(_lock) => {
                    // A copy is not synced, so after a power cut it may be torn or missing.
                    roots.released.extend(root.ok());
                    _ = disk.remove(&copy);
                    _ = disk.remove(&pin);
                }
                None => roots.held.push(root?),
            }
        }
        Ok(roots)
    }

    /// Reads only the months that have changed.
    fn only_in_released(&self, folder: &Folder) -> BTreeSet<String> {
        let held: HashSet<&String> = self.held.iter().flat_map(Root::lists).map(|(.., list)| list).collect();
        let changed = self.released.iter().flat_map(Root::lists).filter(|(.., list)| !held.contains(list));
        let changed: HashSet<(&str, i64)> = changed.map(|(table, month, _)| (table, month)).collect();
        let of = |roots| files(folder, roots, |table, month| changed.contains(&(table, month)));
        of(&self.released).and_then(|released| Ok(&released - &of(&self.held)?)).unwrap_or_default()
    }
}

/// The files in `segments/` that some roots list, but for those of the months that are not wanted.
fn files(folder: &Folder, roots: &[Root], is_wanted: impl Fn(&str, i64) -> bool) -> Result<BTreeSet<String>> {
    let mut files = BTreeSet::new();
    for root in roots {
        files.extend(root.log.clone());
        files.extend(root.tables.values().flat_map(|entry| &entry.keys).map(|keys| keys.file.clone()));
        for (.., list) in root.lists().filter(|(table, month, _)| is_wanted(table, *month)) {
            if files.insert(list.clone()) {
                let month: Month = folder.read_manifest(list)?;
                files.extend(month.values().flat_map(DateEntry::files).filter(|file| !cold::is_cold(file)).cloned());
            }
        }
    }
    Ok(files)
}
