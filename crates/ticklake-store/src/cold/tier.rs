//! Moves segments between tiers, a date to a commit. A segment keeps its rows and its place among its date's.

use std::fmt::{self, Display};

use bytes::Bytes;
use ticklake_core::time::show_date;
use ticklake_core::{Catalog, Context, Result, Table};

use super::file::{encode, read_whole};
use super::place::{Place, folder_name};
use super::s3::S3Url;
use super::settle::{Sole, note};
use super::{is_cold, mark, origin};
use crate::commit::Commit;
use crate::compact::all_rows;
use crate::draft::Draft;
use crate::layout::Folder;
use crate::manifest::SegmentEntry;
use crate::segment::write_segment;
use crate::snapshot::open_segment;
use crate::{Effort, Snapshot, Store};

/// Where ticks are kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tier {
    /// In the database's folder, uncompressed.
    Hot,
    /// In the database's folder, as Parquet.
    Cold,
    /// Under a prefix on S3, as Parquet.
    S3(S3Url),
}

impl Tier {
    /// Reads `hot`, `cold` or `s3://bucket/prefix`.
    ///
    /// # Errors
    /// If it is none of those.
    pub fn parse(text: &str) -> Result<Self> {
        match text {
            "hot" => Ok(Self::Hot),
            "cold" => Ok(Self::Cold),
            _ if S3Url::is_meant(text) => S3Url::parse(text).map(Self::S3),
            _ => Err(ticklake_core::Error::invalid("a tier is hot, cold or s3://BUCKET/PREFIX")),
        }
    }

    fn of(file: &str) -> Self {
        match file.rsplitn(3, '/').nth(2).and_then(|prefix| S3Url::parse(prefix).ok()) {
            Some(prefix) => Self::S3(prefix),
            None if is_cold(file) => Self::Cold,
            None => Self::Hot,
        }
    }
}

impl Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hot => f.write_str("hot"),
            Self::Cold => f.write_str("cold"),
            Self::S3(prefix) => prefix.fmt(f),
        }
    }
}

/// What was moved.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Moved {
    /// The number of rows.
    pub rows: u64,
    /// Their size before.
    pub bytes_before: u64,
    /// Their size now.
    pub bytes_after: u64,
}

impl Snapshot {
    /// The tiers that hold a date's ticks, in order of arrival. Late ticks come to the hot tier.
    pub fn tiers(&self, table: &str, date: i64) -> Result<Vec<Tier>> {
        let mut tiers = Vec::new();
        let listed = self.date(table, date)?.into_iter().flat_map(|entry| &entry.segments);
        let logged = self.version(table, date)?.is_none().then_some(Tier::Hot);
        for tier in listed.map(|segment| Tier::of(&segment.file)).chain(logged) {
            if !tiers.contains(&tier) {
                tiers.push(tier);
            }
        }
        Ok(tiers)
    }
}

impl Store {
    /// Moves those of a date's segments whose tier `leaves` accepts to another, durably and all at once.
    ///
    /// No answer changes, and what was derived from the date stays current. Rows that are still in the log do not move.
    pub fn move_date(
        &self,
        table: &str,
        date: i64,
        leaves: &dyn Fn(&Tier) -> bool,
        to: &Tier,
        context: &Context,
    ) -> Result<Moved> {
        if let Tier::S3(prefix) = to {
            prefix.check_environment()?;
        }
        if *to != Tier::Hot {
            self.compact(table, date, Effort::Full, context)?;
        }
        let sole = Sole::wait(self)?;
        // A file that an interrupted move left would stand beside its new copy. If it cannot go now, it stays noted.
        _ = sole.settle(false);
        let moved = loop {
            match self.try_move(table, date, leaves, to, context).transpose() {
                Some(moved) => break moved,
                None => _ = sole.settle(false),
            }
        };
        _ = sole.settle(false);
        moved
    }

    /// Removes the cold files that are no longer listed, here and on S3. Moves and commits do so too, but tell of no fault.
    pub fn settle(&self) -> Result<()> {
        super::settle(self)
    }

    /// Gives nothing if another writer has meanwhile merged or deleted one of the segments.
    fn try_move(
        &self,
        table: &str,
        date: i64,
        leaves: &dyn Fn(&Tier) -> bool,
        to: &Tier,
        context: &Context,
    ) -> Result<Option<Moved>> {
        let (folder, snapshot) = (&self.folder, self.snapshot()?);
        let listed = snapshot.date(table, date)?.into_iter().flat_map(|entry| &entry.segments);
        let old: Vec<SegmentEntry> = listed.filter(|segment| leaves(&Tier::of(&segment.file))).cloned().collect();
        if old.is_empty() {
            return Ok(Some(Moved::default()));
        }
        let (stored, mut draft, mut new) = (snapshot.table(table)?, Draft::new(folder)?, Vec::new());
        note(folder, &old.iter().map(|old| old.file.clone()).filter(|file| is_cold(file)).collect::<Vec<_>>())?;
        for old in &old {
            context.check()?;
            new.push(if *to == Tier::Hot {
                let rows = all_rows(&*open_segment(folder, old)?, stored)?;
                write_segment(folder, draft.name("seg"), stored, &[rows], context)?
            } else {
                let name =
                    format!("{}_{}_{:08x}{}", show_date(date), origin(&old.file), fastrand::u32(..), mark(folder));
                let (file, contents) =
                    (format!("{to}/{}/{name}", folder_name(table)), as_parquet(folder, old, stored, context)?);
                let bytes = contents.len() as u64;
                note(folder, std::slice::from_ref(&file))?;
                Place::of(folder, &file)?.write(contents)?;
                SegmentEntry { file, bytes, ..*old }
            });
        }
        drop(snapshot);

        let mut commit = Commit::start(self)?;
        let (listed, mut moved) = (&mut commit.date(table, date)?.segments, Moved::default());
        for (old, new) in old.iter().zip(new) {
            let Some(segment) = listed.iter_mut().find(|segment| segment.file == old.file) else { return Ok(None) };
            moved = moved + Moved { rows: new.rows, bytes_before: old.bytes, bytes_after: new.bytes };
            *segment = new;
        }
        commit.publish_with(draft).map(|()| Some(moved))
    }
}

impl std::ops::Add for Moved {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            bytes_before: self.bytes_before + other.bytes_before,
            bytes_after: self.bytes_after + other.bytes_after,
        }
    }
}

/// A segment of either tier as a cold file's bytes, all of which have been checked.
pub(super) fn as_parquet(folder: &Folder, entry: &SegmentEntry, table: &Table, context: &Context) -> Result<Bytes> {
    match is_cold(&entry.file) {
        true => Ok(read_whole(&Place::of(folder, &entry.file)?, entry.bytes)?.into()),
        false => Ok(encode(&*open_segment(folder, entry)?, table, context)?.into()),
    }
}
