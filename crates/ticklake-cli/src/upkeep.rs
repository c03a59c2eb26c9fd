//! `ticklake compact`, `ticklake verify` and `ticklake backup`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use indicatif::DecimalBytes;
use ticklake::{CompactReport, Copied, Database, Error, ErrorKind, Result, Verified};

use crate::console::{BYTES, DATES, Output, counted, rows, say, with_progress};

/// Flush the log, merge small segments and remove unused files
///
/// No answer changes, and queries and writers in other processes go on meanwhile. A server does all this by itself.
#[derive(Args)]
#[command(after_help = "Examples:\n  ticklake compact market")]
pub(crate) struct Compact {
    /// The database's folder
    #[arg(value_hint = ValueHint::DirPath)]
    db: PathBuf,
}

impl Compact {
    pub(crate) fn run(self) -> Result<()> {
        let database = Database::open(self.db)?;
        let report = with_progress(DATES, |progress| database.compact(progress))?;
        let CompactReport { flushed_rows, merged_segments, new_segments, removed_files, removed_bytes } = report;
        let done = [
            (flushed_rows > 0).then(|| format!("flushed {}", rows(flushed_rows))),
            (merged_segments > 0)
                .then(|| format!("merged {} into {new_segments}", counted(merged_segments, "segment"))),
            (removed_files > 0).then(|| {
                format!("removed {} ({})", counted(removed_files, "unused file"), DecimalBytes(removed_bytes))
            }),
        ];
        let done: Vec<String> = done.into_iter().flatten().collect();
        say(if done.is_empty() { "there is nothing to compact".to_owned() } else { done.join(", ") });
        Ok(())
    }
}

/// Read every stored file and check every checksum
///
/// Each damaged file is named, with the table and date that it holds, and the exit status is then 1.
#[derive(Args)]
#[command(after_help = "Examples:\n  ticklake verify market\n  ticklake verify market --salvage")]
pub(crate) struct Verify {
    /// The database's folder
    #[arg(value_hint = ValueHint::DirPath)]
    db: PathBuf,
    /// First give up what cannot be read of the log of live appends, and of its idempotency keys
    #[arg(long)]
    salvage: bool,
}

impl Verify {
    pub(crate) fn run(self, out: &mut Output) -> Result<()> {
        let database = Database::open(self.db)?;
        if self.salvage {
            database.salvage()?.iter().for_each(say);
        }
        let Verified { files, bytes, faults, notes } = with_progress(BYTES, |progress| database.verify(progress))?;
        notes.iter().for_each(say);
        if faults.is_empty() {
            return out.print(format_args!("no damage in {} ({})\n", counted(files, "file"), DecimalBytes(bytes)));
        }
        // On standard error, since a closed pipe must not turn this into a success.
        faults.iter().for_each(say);
        Err(Error::new(ErrorKind::Damaged, format!("{} of {} failed", faults.len(), counted(files, "file"))))
    }
}

/// Copy a database as it is at one moment, while it is in use
///
/// The copy is itself a database: to restore it, back it up into an empty folder. If FOLDER holds an earlier backup,
/// only what has changed is copied, and that backup stays whole until the new one is.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ticklake backup market /mnt/safe/market\n  ticklake backup /mnt/safe/market restored"
)]
pub(crate) struct Backup {
    /// The database's folder
    #[arg(value_hint = ValueHint::DirPath)]
    db: PathBuf,
    /// Where the copy goes: a new folder, or the last backup of this database
    #[arg(value_hint = ValueHint::DirPath)]
    folder: PathBuf,
}

impl Backup {
    pub(crate) fn run(self) -> Result<()> {
        let (database, folder) = (Database::open(self.db)?, self.folder);
        let Copied { segments, bytes, unchanged } =
            with_progress(BYTES, |progress| database.back_up(&folder, progress))?;
        let had = if unchanged > 0 { format!(", which had the other {unchanged}") } else { String::new() };
        say(format_args!(
            "copied {} ({}) to {}{had}",
            counted(segments, "segment"),
            DecimalBytes(bytes),
            folder.display()
        ));
        Ok(())
    }
}
