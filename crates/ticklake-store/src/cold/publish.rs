//! Publishes a snapshot whole to S3, where it can be read without the folder.
//!
//! ```text
//! root                     the tables, their lists' names, and the settings
//! segments/*.list          a month's dates
//! tables/TABLE/*.parquet   ticks, or a reference table's rows
//! bars/TABLE/*.parquet     what has been derived from them
//! .aside/                  files of earlier publications
//! ```
//!
//! An object's name follows from what it holds, so only new ones are sent. The root goes last, in one request: a reader
//! sees the old database or the new one.

use std::collections::{BTreeMap, BTreeSet};

use ticklake_core::time::{self, HOUR, show_date};
use ticklake_core::{Context, Error, Field, Result, Table};

use super::origin;
use super::place::{ASIDE, Place, folder_name};
use super::s3::{Listed, S3Url};
use super::tier::as_parquet;
use crate::layout::At;
use crate::manifest::{self, Month, Root, SegmentEntry, TableEntry};
use crate::snapshot::open_segment;
use crate::{Backlog, Snapshot, Store};

/// How long a file of an earlier publication is kept, for the queries that began on it.
const GRACE: i64 = HOUR;

/// What a publication holds, and what it took.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Published {
    /// The number of Parquet files.
    pub files: usize,
    /// How many of them were sent, since they were not there yet.
    pub files_sent: usize,
    /// The size of those.
    pub bytes_sent: u64,
}

impl Store {
    /// Makes `to` a read-only copy of the database as it is now, with these settings.
    ///
    /// `progress` is told how many files have been sent, and how many are due.
    ///
    /// # Errors
    /// If S3 fails, or something else than a publication of this database is there. Readers then see the earlier publication.
    pub fn publish(
        &self,
        to: &S3Url,
        settings: &str,
        context: &Context,
        progress: &dyn Fn(u64, u64),
    ) -> Result<Published> {
        let lock = self.folder.path.join("publish.lock");
        let _alone = self.folder.disk.lock(&lock).at(&lock)?;
        let (there, owner) = claim(to)?;
        if there.keys().any(|name| is_published_file(name)) {
            self.check_may_replace(to)?;
            if owner.is_some() && owner != self.snapshot()?.root.identity {
                let advice = "give another prefix, or empty this one";
                return Err(Error::invalid(format!("{to} was published from another database; {advice}")));
            }
        }
        self.flush(Backlog::Small)?;
        let snapshot = self.snapshot()?;
        let mut lists = lists(&snapshot)?;
        let place = |name: &str| Place::of(&self.folder, &format!("{to}/{name}"));

        let mut files = Vec::new();
        for ((table, _), month) in &mut lists {
            let table = &snapshot.root.tables[*table].table;
            for (date, entry) in month {
                let date = if table.time.is_some() { show_date(*date) } else { "reference".to_owned() };
                let bars = entry.derived.values_mut().map(|derived| ("bars", &mut derived.segment));
                for (kind, segment) in entry.segments.iter_mut().map(|segment| ("tables", segment)).chain(bars) {
                    let name = format!("{kind}/{}/{date}_{}.parquet", folder_name(&table.name), origin(&segment.file));
                    files.push((name, table, segment));
                }
            }
        }
        // The old files leave before the new ones come, so that a glob never has a row twice.
        let mut wanted: BTreeSet<String> = files.iter().map(|(name, ..)| name.clone()).collect();
        let put_aside = |wanted: &BTreeSet<String>, is_due: fn(&str) -> bool| {
            let mut unwanted = there.keys().filter(|name| is_due(name) && !wanted.contains(*name));
            unwanted.try_for_each(|name| place(name)?.put_aside())
        };
        put_aside(&wanted, is_published_file)?;

        let mut published = Published { files: files.len(), ..Published::default() };
        let due = files.iter().filter(|(name, ..)| !there.contains_key(name)).count() as u64;
        for (name, table, segment) in files {
            context.check()?;
            let bytes = match there.get(&name) {
                Some(listed) => listed.bytes,
                None => {
                    progress(published.files_sent as u64, due);
                    let table = if name.starts_with("bars/") { &self.columns_of(segment, table)? } else { table };
                    let contents = as_parquet(&self.folder, segment, table, context)?;
                    let bytes = contents.len() as u64;
                    place(&name)?.write(contents)?;
                    (published.files_sent, published.bytes_sent) =
                        (published.files_sent + 1, published.bytes_sent + bytes);
                    bytes
                }
            };
            (segment.file, segment.bytes) = (name, bytes);
        }

        let bare = |entry: &TableEntry| TableEntry { months: BTreeMap::new(), keys: Vec::new(), ..entry.clone() };
        let tables = snapshot.root.tables.iter().map(|(name, entry)| (name.clone(), bare(entry))).collect();
        let identity = snapshot.root.identity;
        let mut root = Root { identity, tables, published: Some(settings.to_owned()), ..Root::default() };
        for ((table, month), list) in lists {
            let contents = manifest::encode(&list)?;
            let name = format!("{:032x}.list", xxhash_rust::xxh3::xxh3_128(&contents));
            let key = format!("segments/{name}");
            if !there.contains_key(&key) {
                place(&key)?.write(contents.into())?;
            }
            wanted.insert(key);
            root.tables.entry(table.to_owned()).and_modify(|entry| drop(entry.months.insert(month, name)));
        }
        to.join("root")?.put(manifest::encode(&root)?.into())?;

        put_aside(&wanted, |name| name.starts_with("segments/") && name.ends_with(".list"))?;
        let is_expired =
            |(name, listed): &(&String, &Listed)| name.ends_with(ASIDE) && listed.written < time::now() - GRACE;
        there.iter().filter(is_expired).try_for_each(|(name, _)| to.join(name)?.delete())?;
        Ok(published)
    }

    /// The table that a derived segment holds. It has its source's id, and its time comes first.
    fn columns_of(&self, derived: &SegmentEntry, source: &Table) -> Result<Table> {
        let (segment, id) = (open_segment(&self.folder, derived)?, source.field(source.time_and_id()?.1)?);
        let fields: Vec<&Field> = segment.fields();
        let time = fields.first().map(|time| time.name.clone());
        Ok(Table { schema: [id].into_iter().chain(fields).cloned().collect(), time, ..source.clone() })
    }
}

/// What is under a prefix, and the identity of the database that was published there. If it has nothing yet, it gets an empty root.
fn claim(to: &S3Url) -> Result<(BTreeMap<String, Listed>, Option<u32>)> {
    let (there, root) = (to.list()?, to.join("root")?);
    if there.keys().all(String::is_empty) {
        root.put(manifest::encode(&Root { published: Some(String::new()), ..Root::default() })?.into())?;
        return Ok((there, None));
    }
    match root.get()?.and_then(|bytes| manifest::decode::<Root>(&root.path(), &bytes).ok()) {
        Some(Root { published: Some(_), identity, .. }) => Ok((there, identity)),
        _ => Err(Error::invalid(format!("{to} holds other things than a published database; give an empty prefix"))),
    }
}

/// Each table's months, without what only a writer needs.
fn lists(snapshot: &Snapshot) -> Result<BTreeMap<(&str, i64), Month>> {
    let mut lists = BTreeMap::new();
    for (table, month, _) in snapshot.root.lists() {
        let mut list = snapshot.month(table, month)?.cloned().unwrap_or_default();
        for entry in list.values_mut() {
            entry.loads.clear();
            entry.derived.retain(|_, derived| derived.source == entry.version);
        }
        lists.insert((table, month), list);
    }
    Ok(lists)
}

/// A file that was moved here as to a tier has a third part to its name, and is the only copy of its rows.
fn is_published_file(name: &str) -> bool {
    let parts: Vec<&str> = name.split('/').collect();
    matches!(parts[..], ["tables" | "bars", _, file] if file.ends_with(".parquet") && file.split('_').count() == 2)
}
