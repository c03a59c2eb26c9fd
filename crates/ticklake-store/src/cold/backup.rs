//! The cold tier's part in a backup. Even files on S3 are copied into its folder, since the original may delete them.

use ticklake_core::{Error, Result};

use super::file::read_whole;
use super::place::Place;
use super::settle::{Sole, note};
use super::{Tier, is_cold, is_published};
use crate::Store;
use crate::manifest::SegmentEntry;

/// Once this is dropped, the copy has just the cold files that it lists, whether or not the backup was committed.
pub(crate) struct Backup<'a> {
    source: &'a Store,
    copy: &'a Store,
    sole: Sole<'a>,
}

impl<'a> Backup<'a> {
    /// `touched` is the segments that the copy lists now, and those that will be copied.
    pub(crate) fn start(source: &'a Store, copy: &'a Store, touched: &[&SegmentEntry]) -> Result<Self> {
        if is_published(&source.folder) {
            return Err(Error::invalid("a published database cannot be backed up; back up its folder"));
        }
        let sole = Sole::wait(copy)?;
        let files = touched.iter().filter(|segment| is_cold(&segment.file));
        note(&copy.folder, &files.map(|segment| Self::name_of(&segment.file)).collect::<Vec<_>>())?;
        Ok(Self { source, copy, sole })
    }

    /// The name that a listed file, of any tier, has in a backup.
    pub(crate) fn name_of(file: &str) -> String {
        match file.rsplitn(3, '/').collect::<Vec<_>>()[..] {
            [name, table, _] => format!("{}/{table}/{name}", Tier::Cold),
            _ => file.to_owned(),
        }
    }

    /// Checks a cold file as it copies it.
    pub(crate) fn copy(&self, segment: &SegmentEntry) -> Result<()> {
        let name = Self::name_of(&segment.file);
        let contents = read_whole(&Place::of(&self.source.folder, &segment.file)?, segment.bytes)?;
        Place::of(&self.copy.folder, &name)?.write(contents.into())
    }
}

impl Drop for Backup<'_> {
    fn drop(&mut self) {
        _ = self.sole.settle(true);
    }
}
