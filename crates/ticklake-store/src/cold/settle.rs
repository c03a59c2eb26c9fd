//! Keeps the tables' folders to the files that are listed, whatever was interrupted.
//!
//! Before a cold file is written or left unlisted, a *note* of it is made durable. Settling looks each noted file up in the
//! root: one that is listed stays, and any other goes. Only files that this database noted are ever removed, so several
//! databases may share a bucket. The local `.aside/` is never synced, and is emptied once no note is left.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ticklake_core::time::{months_from_days, parse_date};
use ticklake_core::{Error, Result};

use super::Tier;
use super::place::{ASIDE, Place};
use super::s3::S3Url;
use crate::Store;
use crate::commit::Commit;
use crate::layout::{At, Folder, new_name};
use crate::manifest::{self, DateEntry, Month, Root};

fn aside(folder: &Folder) -> PathBuf {
    folder.path.join(Tier::Cold.to_string()).join(ASIDE)
}

fn notes(folder: &Folder) -> PathBuf {
    folder.path.join("unsettled")
}

/// Records, durably, cold files that are about to be written or left unlisted.
pub(crate) fn note(folder: &Folder, files: &[String]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let note = notes(folder).join(new_name("note"));
    folder.create(&notes(folder))?;
    folder.write_synced(&note, &manifest::encode(&files)?)?;
    folder.sync_way_to(&note)
}

/// Removes the unlisted cold files, or puts them aside if a snapshot still lists them. The commit lock must not be held.
pub(crate) fn settle(store: &Store) -> Result<()> {
    let folder = &store.folder;
    if names(folder, &notes(folder))?.is_empty() && names(folder, &aside(folder))?.is_empty() {
        return Ok(());
    }
    let sole = Sole::wait(store)?;
    sole.settle(true)?;
    if names(folder, &notes(folder))?.is_empty() {
        for path in names(folder, &aside(folder))?.iter().map(|name| aside(folder).join(name)) {
            folder.disk.remove(&path).at(&path)?;
        }
    }
    Ok(())
}

/// The names in a folder that need not exist.
fn names(folder: &Folder, path: &Path) -> Result<Vec<String>> {
    match folder.disk.list(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        names => names.at(path),
    }
}

/// The sole right to write and remove cold files. It is taken before the commit lock.
pub(super) struct Sole<'a> {
    store: &'a Store,
    _lock: Box<dyn Send>,
}

impl<'a> Sole<'a> {
    pub(super) fn wait(store: &'a Store) -> Result<Self> {
        let path = store.folder.path.join("cold.lock");
        Ok(Self { store, _lock: store.folder.disk.lock(&path).at(&path)? })
    }

    /// Settles all that it can, and gives the first fault. Its note stays for the next time.
    ///
    /// Notes whose files are aside already are looked at only with `all`, since there may be many.
    pub(super) fn settle(&self, all: bool) -> Result<()> {
        let folder = &self.store.folder;
        // Under the lock, no commit is between its note and its root.
        let commit = Commit::start(self.store)?;
        let names: Vec<String> =
            names(folder, &notes(folder))?.into_iter().filter(|name| all || !name.ends_with(ASIDE)).collect();
        if names.is_empty() {
            return Ok(());
        }
        // Until this root is durable, a power cut can bring back the one before it.
        self.store.rely_on(commit.base.root.generation)?;
        let (mut current, mut held) =
            (Listings::of([Root::clone(&commit.base.root)]), held(folder, &commit.base.root)?);
        let mut notes = Vec::new();
        for path in names.iter().map(|name| self::notes(folder).join(name)) {
            // A torn note was never synced, so nothing came of it.
            let files: Vec<String> = manifest::decode(&path, &folder.disk.read(&path).at(&path)?).unwrap_or_default();
            let mut unlisted = Vec::new();
            for file in files {
                if !current.has(folder, &file)? {
                    unlisted.push((held.has(folder, &file)?, file));
                }
            }
            notes.push((path, unlisted));
        }
        drop(commit);
        let outcomes: Vec<_> = notes.iter().map(|(path, unlisted)| self.clear(path, unlisted)).collect();
        outcomes.into_iter().collect()
    }

    /// Clears away a note's unlisted files, each given with whether a snapshot still lists it.
    fn clear(&self, note: &Path, unlisted: &[(bool, String)]) -> Result<()> {
        let (folder, aside) = (&self.store.folder, note.with_extension(&ASIDE[1..]));
        // What another folder put on S3 may still be listed there: this one is a copy or a backup of it.
        let mark = super::mark(folder);
        for (is_held, file) in unlisted.iter().filter(|(_, file)| !S3Url::is_meant(file) || file.ends_with(&mark)) {
            match (is_held, Place::of(folder, file)?) {
                (false, place) => place.remove()?,
                (true, place) if note != aside => place.put_aside()?,
                _ => {}
            }
        }
        match unlisted.iter().any(|(is_held, _)| *is_held) {
            true if note == aside => Ok(()),
            true => folder.disk.rename(note, &aside).at(note),
            false => folder.disk.remove(note).at(note),
        }
    }
}

/// The earlier roots that somebody still reads.
fn held(folder: &Folder, current: &Root) -> Result<Listings> {
    let (disk, mut roots) = (&folder.disk, Vec::new());
    for generation in disk.list(&folder.pins()).at(&folder.pins())?.iter().filter_map(|name| name.parse().ok()) {
        let (pin, copy) = (folder.pin(generation), folder.old_root(generation));
        if generation != current.generation && disk.try_lock(&pin).at(&pin)?.is_none() {
            roots.push(manifest::decode(&copy, &disk.read(&copy).at(&copy)?)?);
        }
    }
    Ok(Listings::of(roots))
}

/// Some roots, and the files of those of their months that have been read.
struct Listings {
    roots: Vec<Root>,
    months: HashSet<i64>,
    files: HashSet<String>,
}

impl Listings {
    fn of(roots: impl Into<Vec<Root>>) -> Self {
        Self { roots: roots.into(), months: HashSet::new(), files: HashSet::new() }
    }

    /// A cold file's name starts with its date, so only that month need be read.
    fn has(&mut self, folder: &Folder, file: &str) -> Result<bool> {
        let date = file.rsplit('/').next().and_then(|name| parse_date(name.split('_').next()?.as_bytes()));
        let month = months_from_days(date.ok_or_else(|| Error::internal(format!("{file} is not named by a date")))?);
        if self.months.insert(month) {
            let lists =
                self.roots.iter().flat_map(|root| root.tables.values()).filter_map(|table| table.months.get(&month));
            for list in lists {
                self.files.extend(folder.read_manifest::<Month>(list)?.values().flat_map(DateEntry::files).cloned());
            }
        }
        Ok(self.files.contains(file))
    }
}
