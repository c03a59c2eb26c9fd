//! One atomic change of the root, made under the database's lock.
//!
//! The order is what makes it durable: sync the new lists, sync their folder (which also names the new segments), sync
//! the new root under another name, rename it, sync its folder.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::Write;
use std::sync::Arc;

use ticklake_core::time::{self, MINUTE, months_from_days};
use ticklake_core::{Error, Field, Result, Table};

use crate::layout::{At, Folder, named_at, new_name};
use crate::manifest::{self, DateEntry, Month, Root, TableEntry};
use crate::{Snapshot, Store, cold};

/// How long an unused file is kept. A query opens its files just after reading the root, and once open they survive removal.
const GRACE: i64 = 10 * MINUTE;

/// Changes to the latest snapshot, which no other writer can overtake.
pub(crate) struct Commit<'a> {
    store: &'a Store,
    folder: &'a Folder,
    base: Arc<Snapshot>,
    root: Root,
    /// The changed lists, by table and month.
    months: BTreeMap<(String, i64), Month>,
    unused: Vec<String>,
    _lock: Box<dyn Send>,
}

impl<'a> Commit<'a> {
    /// Waits for the lock. The database must exist.
    pub(crate) fn start(store: &'a Store) -> Result<Self> {
        let folder = &store.folder;
        let lock = folder.disk.lock(&folder.lock()).at(&folder.lock())?;
        let base = store.snapshot()?;
        let root = base.root.clone();
        Ok(Self { store, folder, root, base, months: BTreeMap::new(), unused: Vec::new(), _lock: lock })
    }

    /// Gives a new database its folders and an empty root, so that segments without a root always mean damage.
    pub(crate) fn create_database(store: &'a Store) -> Result<()> {
        let folder = &store.folder;
        if store.read_root()?.is_none() {
            [&folder.path, &folder.segments(), &folder.retired()]
                .into_iter()
                .try_for_each(|path| folder.create(path))?;
            Self::start(store)?.publish()?;
        }
        Ok(())
    }

    /// Creates a table, or adds the columns that it lacks and widens those that are narrower.
    pub(crate) fn define(&mut self, table: &Table) -> Result<()> {
        let new = || TableEntry { table: table.clone(), months: BTreeMap::new(), has_derived: false };
        let entry = self.root.entry(table.name.clone()).or_insert_with(new);
        let new = extended(&entry.table, table)?;
        let is_widened = entry.table.schema.iter().zip(new.schema.iter()).any(|(old, new)| old.ty != new.ty);
        entry.table = new;
        // What was derived under the old types is stale.
        if is_widened && entry.has_derived {
            for summary in self.base.dates(&table.name)? {
                self.date(&table.name, summary.date)?.derived.values_mut().for_each(|derived| derived.source.clear());
            }
        }
        Ok(())
    }

    /// A date of a table that has been defined, to be changed.
    pub(crate) fn date(&mut self, table: &str, date: i64) -> Result<&mut DateEntry> {
        Ok(self.month(table, date)?.entry(date).or_default())
    }

    pub(crate) fn mark_derived(&mut self, table: &str) {
        self.root.get_mut(table).into_iter().for_each(|entry| entry.has_derived = true);
    }

    /// Notes files that are no longer listed.
    pub(crate) fn discard(&mut self, files: impl Iterator<Item = String>) {
        self.unused.extend(files);
    }

    /// Removes a date, and says how many rows it held if it was there.
    pub(crate) fn remove_date(&mut self, table: &str, date: i64) -> Result<Option<u64>> {
        let Some(entry) = self.month(table, date)?.remove(&date) else { return Ok(None) };
        self.discard(entry.files().cloned());
        Ok(Some(entry.segments.iter().map(|segment| segment.rows).sum()))
    }

    /// The dates on which a table had rows of these files, each with whether it had no others.
    pub(crate) fn dates_of(&self, table: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<(i64, bool)>> {
        let of_files = |(date, entry): (&i64, &DateEntry)| {
            let loads = entry.loads.iter().filter(|(identity, _)| is_wanted(identity));
            let rows = loads.map(|(_, load)| load.rows).reduce(|sum, rows| sum + rows)?;
            Some((*date, rows == entry.segments.iter().map(|segment| segment.rows).sum::<u64>()))
        };
        Ok(self.base.entries(table)?.into_iter().filter_map(of_files).collect())
    }

    /// Removes a table, and says how many rows it held.
    pub(crate) fn remove_table(&mut self, table: &str) -> Result<u64> {
        let mut rows = 0;
        for summary in self.base.dates(table)? {
            rows += self.remove_date(table, summary.date)?.unwrap_or(0);
        }
        self.months.retain(|(name, _), _| name != table);
        self.unused.extend(self.root.remove(table).into_iter().flat_map(|entry| entry.months.into_values()));
        Ok(rows)
    }

    fn month(&mut self, table: &str, date: i64) -> Result<&mut Month> {
        let month = months_from_days(date);
        Ok(match self.months.entry((table.to_owned(), month)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.base.month(table, month)?.cloned().unwrap_or_default()),
        })
    }

    /// Makes the changes visible and durable.
    pub(crate) fn publish(self) -> Result<()> {
        self.publish_or(|| ())
    }

    /// Like [`Commit::publish`], calling `abandon` on a failure that has surely left the old root in place.
    pub(crate) fn publish_or(mut self, abandon: impl FnOnce()) -> Result<()> {
        let (folder, mut written) = (self.folder, Vec::new());
        let cold: Vec<String> = self.unused.extract_if(.., |file| cold::is_cold(file)).collect();
        if let Err(error) = cold::note(folder, &cold).and_then(|()| self.write_manifests(&mut written)) {
            folder.abandon(&written);
            abandon();
            return Err(error);
        }
        folder.disk.rename(&folder.next_root(), &folder.root()).at(&folder.root())?;
        folder.disk.sync_folder(&folder.path).at(&folder.path)?;
        // The commit stands whatever happens now: at worst an unused file stays.
        _ = self.retire();
        if !cold.is_empty() {
            drop(self._lock);
            _ = cold::settle(self.store);
        }
        Ok(())
    }

    fn write_manifests(&mut self, written: &mut Vec<String>) -> Result<()> {
        let folder = self.folder;
        for ((table, month), list) in &self.months {
            let Some(entry) = self.root.get_mut(table) else { continue };
            self.unused.extend(entry.months.remove(month));
            if !list.is_empty() {
                let name = new_name("list");
                written.push(name.clone());
                folder.write_synced(&folder.file(&name), &manifest::encode(list)?)?;
                entry.months.insert(*month, name);
            }
        }
        folder.disk.sync_folder(&folder.segments()).at(&folder.segments())?;
        folder.write_synced(&folder.next_root(), &manifest::encode(&self.root)?)
    }

    /// Notes the files that this commit left unused, and removes those whose grace has run out.
    fn retire(&self) -> std::io::Result<()> {
        let (disk, notes) = (&self.folder.disk, self.folder.retired());
        if !self.unused.is_empty() {
            let mut note = disk.create(&notes.join(new_name("txt")))?;
            note.write_all(self.unused.join("\n").as_bytes())?;
            note.flush()?;
        }
        for name in disk.list(&notes)? {
            if named_at(&name).is_some_and(|retired| retired < time::now() - GRACE) {
                let note = notes.join(name);
                let files = disk.read(&note)?;
                let files = String::from_utf8_lossy(&files);
                files
                    .lines()
                    .filter(|file| is_plain_name(file))
                    .for_each(|file| _ = disk.remove(&self.folder.file(file)));
                disk.remove(&note)?;
            }
        }
        Ok(())
    }
}

/// Notes have no checksum, so a line must not be able to reach outside the folder.
fn is_plain_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
}

/// `stored` with the further columns of `new` and the wider of their types of number, unless they disagree.
pub(crate) fn extended(stored: &Table, new: &Table) -> Result<Table> {
    let refuse = |why: String| Err(Error::invalid(format!("table \"{}\" {why}", stored.name)));
    if (&stored.time, &stored.id) != (&new.time, &new.id) {
        return match stored.time_and_id() {
            Ok((time, id)) => refuse(format!("has the time column \"{time}\" and the id column \"{id}\"")),
            Err(_) => refuse("is a reference table".to_owned()),
        };
    }
    for (field, old) in new.schema.iter().filter_map(|field| Some((field, stored.field(&field.name).ok()?))) {
        if old.ty != field.ty && !(old.ty.is_number() && field.ty.is_number()) {
            return refuse(format!("holds \"{}\" as {}, not {}", field.name, old.ty, field.ty));
        }
    }
    let added = new.schema.iter().filter(|field| !stored.schema.has(&field.name));
    let wider = |old: &Field| new.field(&old.name).ok().filter(|field| field.ty > old.ty).unwrap_or(old).clone();
    Ok(Table { schema: stored.schema.iter().map(wider).chain(added.cloned()).collect(), ..stored.clone() })
}
