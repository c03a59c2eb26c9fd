//! Copies one snapshot into another folder, as one commit there.
//!
//! A copy by other means is unsafe beside a writer, which may remove a file before the copy reaches it.

use std::collections::BTreeSet;
use std::path::Path;

use ticklake_core::{Context, Error, ErrorKind, Result};

use crate::commit::Commit;
use crate::draft::Draft;
use crate::layout::At;
use crate::log::KeyFile;
use crate::manifest::{Root, SegmentEntry};
use crate::snapshot::open_segment;
use crate::verify::verify_segment;
use crate::{Snapshot, Store, cold};

/// What a backup copied.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Copied {
    /// How many segments were copied.
    pub segments: usize,
    /// Their size, and that of the log.
    pub bytes: u64,
    /// How many the last backup had already.
    pub unchanged: usize,
}

impl Store {
    /// Makes `copy` what this store is now: whole and durable, or else as it was. Only what it lacks or cannot open is
    /// copied, and that is checked first. `progress` counts bytes.
    ///
    /// # Errors
    /// If `copy` has tables, unless it is an untouched backup of this store and that has been written to; or if a file is
    /// damaged.
    pub fn back_up(&self, copy: &Self, context: &Context, progress: &dyn Fn(u64, u64)) -> Result<Copied> {
        let source = self.path().to_string_lossy().into_owned();
        check_replaceable(&copy.snapshot()?.root, &source, copy.path())?;
        Commit::create_database(copy)?;
        // Two backups at once would write, and on failure remove, files of the same names.
        let lock = copy.path().join("backup.lock");
        let _alone = copy.folder.disk.lock(&lock).at(&lock)?;
        let (snapshot, last) = (self.snapshot()?, copy.snapshot()?);
        check_replaceable(&last.root, &source, copy.path())?;
        if !last.root.tables.is_empty() {
            self.check_may_replace(copy.path().display())?;
            if last.root.identity.is_some_and(|identity| snapshot.root.identity != Some(identity)) {
                return Err(overwriting(copy.path(), &format!("it is a backup of an earlier database at {source}")));
            }
        }
        let (generation, had) = (last.root.generation, listed(&last)?);
        let (mut copied, mut wanted) = (Copied::default(), Vec::new());
        for segment in segments(&snapshot)? {
            let there = SegmentEntry { file: cold::Backup::name_of(&segment.file), ..segment.clone() };
            match had.contains(&there.file).then(|| open_segment(&copy.folder, &there)) {
                Some(Ok(_)) => copied.unchanged += 1,
                Some(Err(error)) if error.kind() != ErrorKind::Damaged => return Err(error),
                _ => wanted.push(segment),
            }
        }
        let cold_files = cold::Backup::start(self, copy, &[segments(&last)?, wanted.clone()].concat())?;
        let mut draft = Draft::new(&copy.folder)?;
        drop(last);

        copied.segments = wanted.len();
        let total = wanted.iter().map(|segment| segment.bytes).sum();
        for segment in wanted {
            progress(copied.bytes, total);
            context.check()?;
            match cold::is_cold(&segment.file) {
                true => cold_files.copy(segment)?,
                false => {
                    verify_segment(&self.folder, segment).and_then(|()| self.copy_file(&segment.file, &mut draft))?
                }
            }
            copied.bytes += segment.bytes;
        }
        progress(total, total);
        for keys in key_files(&snapshot).filter(|keys| !had.contains(&keys.file)) {
            keys.read(&self.folder).and_then(|_| self.copy_file(&keys.file, &mut draft))?;
        }
        let logged = snapshot.tail.as_ref().map(|tail| tail.payloads_after(&self.folder, None)).transpose()?;
        let taken_back = || Error::io(self.path(), "an append failed during the backup; run it again");
        let logged = logged.unwrap_or(Some(Vec::new())).ok_or_else(taken_back)?;
        copied.bytes += logged.len() as u64;

        let mut commit = Commit::start(copy)?;
        if commit.base.root.generation != generation {
            return Err(Error::invalid(format!("{} was written to during the backup", copy.path().display())));
        }
        commit.become_backup(&snapshot, source)?;
        commit.replace_log(&logged)?;
        commit.publish_with(draft).map(|()| copied)
    }

    /// Refuses to replace a copy that has data by a folder that has never had any, such as a disk that is not mounted.
    pub(crate) fn check_may_replace(&self, copy: impl std::fmt::Display) -> Result<()> {
        let why = || format!("{} holds no database, and copying it would empty {copy}", self.path().display());
        if self.exists()? { Ok(()) } else { Err(Error::invalid(why())) }
    }

    fn copy_file(&self, name: &str, draft: &mut Draft) -> Result<()> {
        let (path, to) = (self.folder.file(name), draft.folder);
        draft.adopt(name);
        to.write_synced(&to.file(name), &self.folder.disk.map(&path).stored_at(&path)?)
    }
}

fn check_replaceable(root: &Root, source: &str, path: &Path) -> Result<()> {
    let why = match &root.backup_of {
        _ if root.tables.is_empty() => return Ok(()),
        Some(other) if other == source => return Ok(()),
        Some(other) => format!("it is a backup of {other}"),
        None => "it is a database that has been written to".to_owned(),
    };
    Err(overwriting(path, &why))
}

fn overwriting(path: &Path, why: &str) -> Error {
    Error::invalid(format!("{} would be overwritten, but {why}; give another folder", path.display()))
}

/// The names that a snapshot's segments and files of keys have in a backup.
fn listed(snapshot: &Snapshot) -> Result<BTreeSet<String>> {
    let segments = segments(snapshot)?.into_iter().map(|segment| cold::Backup::name_of(&segment.file));
    Ok(segments.chain(key_files(snapshot).map(|keys| keys.file.clone())).collect())
}

fn key_files(snapshot: &Snapshot) -> impl Iterator<Item = &KeyFile> {
    snapshot.root.tables.values().flat_map(|entry| &entry.keys)
}

/// Every segment, derived ones included.
fn segments(snapshot: &Snapshot) -> Result<Vec<&SegmentEntry>> {
    let dates = snapshot.root.tables.keys().map(|table| snapshot.entries(table)).collect::<Result<Vec<_>>>()?;
    Ok(dates.into_iter().flatten().flat_map(|(_, entry)| entry.all_segments()).collect())
}
