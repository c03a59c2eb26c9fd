//! Checks every byte that the root lists, and gets a database past a damaged log.

use std::sync::Arc;

use ticklake_core::{Context, Error, ErrorKind, Result};

use crate::commit::Commit;
use crate::layout::Folder;
use crate::log::{self, Tail};
use crate::manifest::{Month, SegmentEntry};
use crate::segment::SegmentFile;
use crate::{Snapshot, Store, cold};

/// Enough to keep the threads busy between two reports of progress.
const FILES_AT_ONCE: usize = 16;

/// What a verification found.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Verified {
    /// How many files were checked.
    pub files: usize,
    /// The size of the segments and the log among them.
    pub bytes: u64,
    /// For each file that is damaged or cannot be read, what it holds and what is wrong.
    pub faults: Vec<Error>,
    /// What is not damage but is worth knowing, in sentences.
    pub notes: Vec<String>,
}

impl Store {
    /// Reads every file of the latest commit afresh, and checks all its checksums. `progress` counts bytes.
    ///
    /// # Errors
    /// If the root is damaged, so that nothing else can be found.
    pub fn verify(&self, context: &Context, progress: &dyn Fn(u64, u64)) -> Result<Verified> {
        let (snapshot, folder) = (self.snapshot_without_log()?, &self.folder);
        let (mut verified, mut segments) = (Verified { files: 1, ..Verified::default() }, Vec::new());
        for (table, entry) in &snapshot.root.tables {
            let whose = format!("table \"{table}\"");
            entry.keys.iter().for_each(|keys| _ = verified.count(keys.read(folder), &whose));
            let months =
                entry.months.values().filter_map(|list| verified.count(folder.read_manifest::<Month>(list), &whose));
            for (date, listed) in months.flatten() {
                let date = entry.table.time.as_ref().map(|_| format!(", {}", ticklake_core::time::show_date(date)));
                let whose = format!("{whose}{}", date.unwrap_or_default());
                segments.extend(listed.segments.into_iter().map(|segment| (whose.clone(), segment)));
                let of_kind = |kind| format!("{whose}, {kind} bars");
                segments.extend(listed.derived.into_iter().map(|(kind, derived)| (of_kind(kind), derived.segment)));
            }
        }
        let total = segments.iter().map(|(_, segment)| segment.bytes).sum();
        for some in segments.chunks(FILES_AT_ONCE) {
            progress(verified.bytes, total);
            let outcomes = context.map(some.iter().collect(), |(_, segment)| Ok(verify_segment(folder, segment)))?;
            for ((whose, segment), outcome) in some.iter().zip(outcomes) {
                verified.count(outcome, whose);
                verified.bytes += segment.bytes;
            }
        }
        progress(total, total);
        if snapshot.root.tables.is_empty() {
            verified.notes.push("there are no tables; if this is a backup, it was never finished".to_owned());
        }
        if snapshot.root.log.is_some()
            && let Some(tail) = verified.count(self.verify_log(&snapshot), "live appends")
        {
            verified.bytes += tail.end.offset;
            verified.notes.extend(tail.oddity());
        }
        Ok(verified)
    }

    fn verify_log(&self, snapshot: &Arc<Snapshot>) -> Result<Arc<Tail>> {
        // So that an append which is under way is not reported. A read-only disk has no lock to give, and no append.
        let lock = self.folder.disk.lock(&self.folder.lock());
        let logged = snapshot.with_log(None)?;
        drop(lock);
        let tail = logged.tail.clone().ok_or_else(|| Error::internal("the log was not read"))?;
        tail.check_rows(&logged).map(|()| tail)
    }

    /// Gives up the part of a damaged log that cannot be read, and any damaged file of idempotency keys, since either
    /// stands in the way of all else. Returns what was given up, in sentences.
    pub fn salvage(&self) -> Result<Vec<String>> {
        let (mut commit, folder, mut losses) = (Commit::start_without_log(self)?, &self.folder, Vec::new());
        let (base, is_damage) = (commit.base.clone(), |error: &Error| error.kind() == ErrorKind::Damaged);
        if let Some((name, error)) = base.root.log.as_ref().zip(base.with_log(None).err().filter(is_damage)) {
            commit.replace_log(&log::sound_payloads(folder, name)?)?;
            losses.push(format!("{error}; the batches from the damage on are lost"));
        }
        for (table, entry) in &base.root.tables {
            let mut keys = entry.keys.clone();
            keys.retain(|file| {
                let loss = file.read(folder).err().filter(is_damage);
                losses.extend(
                    loss.iter().map(|error| format!("{error}; \"{table}\" has forgotten those idempotency keys")),
                );
                loss.is_none()
            });
            commit.set_keys(table, keys);
        }
        drop(base);
        if losses.is_empty() { Ok(losses) } else { commit.publish().map(|()| losses) }
    }
}

impl Verified {
    fn count<T>(&mut self, outcome: Result<T>, whose: &str) -> Option<T> {
        self.files += 1;
        outcome.map_err(|error| self.faults.push(error.about(whose))).ok()
    }
}

pub(crate) fn verify_segment(folder: &Folder, segment: &SegmentEntry) -> Result<()> {
    if cold::is_cold(&segment.file) {
        cold::verify(folder, segment)
    } else {
        SegmentFile::open(folder, segment)?.verify()
    }
}
