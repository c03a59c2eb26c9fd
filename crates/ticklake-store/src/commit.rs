//! One atomic change of the root, made under the database's lock.
//!
//! The order is what makes it durable: sync the new lists, sync their folder (which also names the new segments), sync
//! the new root under another name, rename it, sync its folder.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;
use std::sync::Arc;

use ticklake_core::time::months_from_days;
use ticklake_core::{Error, Field, Result, Table};

use crate::draft::Draft;
use crate::layout::{At, new_name};
use crate::log::{self, KeyFile};
use crate::manifest::{self, DateEntry, Month, Root, TableEntry};
use crate::{Snapshot, Store, cold, reclaim};

/// Changes to the latest snapshot, which no other writer can overtake.
pub(crate) struct Commit<'a> {
    pub(crate) store: &'a Store,
    pub(crate) base: Arc<Snapshot>,
    root: Root,
    /// The changed lists, by table and month.
    months: BTreeMap<(String, i64), Month>,
    /// The lists and the log that have been written, to be removed again unless the root is switched.
    written: Vec<String>,
    /// The cold files that are no longer listed. Others are found by comparing roots.
    unused: Vec<String>,
    lock: Lock,
}

type Lock = Rc<Box<dyn Send>>;

fn wait_for_lock(store: &Store) -> Result<Lock> {
    let path = store.folder.lock();
    store.folder.disk.lock(&path).at(&path).map(Rc::new)
}

impl<'a> Commit<'a> {
    /// Waits for the lock. The database must exist.
    pub(crate) fn start(store: &'a Store) -> Result<Self> {
        let lock = wait_for_lock(store)?;
        Ok(Self::under(store, lock, store.exact_snapshot()?))
    }

    /// Like [`Commit::start`], where the log may be damaged.
    pub(crate) fn start_without_log(store: &'a Store) -> Result<Self> {
        let lock = wait_for_lock(store)?;
        Ok(Self::under(store, lock, store.snapshot_without_log()?))
    }

    /// Like [`Commit::start`], to add or remove a table's rows or change its columns: none of its rows is in the log.
    pub(crate) fn start_on(store: &'a Store, table: &str) -> Result<Self> {
        let commit = Self::start(store)?;
        if commit.base.is_logged(table) { commit.after_flush() } else { Ok(commit) }
    }

    /// Flushes the log, and starts again without letting go of the lock.
    pub(crate) fn after_flush(self) -> Result<Self> {
        let (store, lock) = (self.store, self.lock.clone());
        self.flush()?;
        Ok(Self::under(store, lock, store.exact_snapshot()?))
    }

    fn under(store: &'a Store, lock: Lock, base: Arc<Snapshot>) -> Self {
        let identity = base.root.identity.or_else(|| Some(fastrand::u32(..)));
        let root = Root { identity, backup_of: None, ..Root::clone(&base.root) };
        Self { store, root, base, months: BTreeMap::new(), written: Vec::new(), unused: Vec::new(), lock }
    }

    /// Gives a new database its folders and an empty root, so that segments without a root always mean damage.
    pub(crate) fn create_database(store: &'a Store) -> Result<()> {
        if store.read_root()?.is_none() {
            store.folder.create_database()?;
            let commit = Self::start(store)?;
            // Unless another process has just done so.
            if commit.base.root.generation == 0 {
                commit.publish()?;
            }
        }
        Ok(())
    }

    /// Creates a table, or adds the columns that it lacks and widens those that are narrower.
    pub(crate) fn define(&mut self, table: &Table) -> Result<()> {
        let new = || TableEntry { table: table.clone(), months: BTreeMap::new(), has_derived: false, keys: Vec::new() };
        let entry = self.root.tables.entry(table.name.clone()).or_insert_with(new);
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
        self.root.tables.get_mut(table).into_iter().for_each(|entry| entry.has_derived = true);
    }

    /// Takes another store's tables in place of these. Their files must have been copied.
    pub(crate) fn become_backup(&mut self, of: &Snapshot, source: String) -> Result<()> {
        (self.root.tables, self.root.backup_of) = (of.root.tables.clone(), Some(source));
        self.root.identity = of.root.identity;
        for (table, month, _) in of.root.lists() {
            let mut list = of.month(table, month)?.cloned().unwrap_or_default();
            for DateEntry { segments, derived, .. } in list.values_mut() {
                let all = segments.iter_mut().chain(derived.values_mut().map(|derived| &mut derived.segment));
                all.for_each(|segment| segment.file = cold::Backup::name_of(&segment.file));
            }
            self.months.insert((table.to_owned(), month), list);
        }
        Ok(())
    }

    pub(crate) fn set_keys(&mut self, table: &str, keys: Vec<KeyFile>) {
        if let Some(entry) = self.root.tables.get_mut(table) {
            entry.keys = keys;
        }
    }

    /// Drops the log, and starts another with this payload unless it is empty.
    pub(crate) fn replace_log(&mut self, payload: &[u8]) -> Result<()> {
        self.root.log = (!payload.is_empty()).then(|| new_name("log"));
        self.written.extend(self.root.log.clone());
        self.root.log.iter().try_for_each(|name| log::create(&self.store.folder, name, payload))
    }

    /// Notes files that are no longer listed.
    pub(crate) fn discard(&mut self, files: impl Iterator<Item = String>) {
        self.unused.extend(files.filter(|file| cold::is_cold(file)));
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
        self.root.tables.remove(table);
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
        self.publish_with(None)
    }

    /// Like [`Commit::publish`], with the files that it lists. They go on a failure that has surely left the old root.
    pub(crate) fn publish_with(mut self, draft: impl Into<Option<Draft<'a>>>) -> Result<()> {
        let (store, folder, draft) = (self.store, &self.store.folder, draft.into());
        cold::note(folder, &self.unused)?;
        self.write_manifests(draft.is_some())?;
        self.written.clear();
        draft.into_iter().for_each(Draft::keep);
        folder.disk.rename(&folder.next_root(), &folder.root()).at(&folder.root())?;
        store.sync_generation(self.root.generation)?;

        // The commit stands whatever happens now: at worst an unused file stays. First this lets go of the old root.
        let has_cold = !self.unused.is_empty();
        let released = store.snapshot().map(|snapshot| {
            self.base = snapshot;
            reclaim::released(folder, &self.root)
        });
        drop(self);
        reclaim::remove(folder, released.unwrap_or_default());
        if has_cold {
            _ = cold::settle(store);
        }
        Ok(())
    }

    fn write_manifests(&mut self, has_draft: bool) -> Result<()> {
        let folder = &self.store.folder;
        for ((table, month), list) in &self.months {
            let Some(entry) = self.root.tables.get_mut(table) else { continue };
            entry.months.remove(month);
            if !list.is_empty() {
                let name = new_name("list");
                self.written.push(name.clone());
                folder.write_synced(&folder.file(&name), &manifest::encode(list)?)?;
                entry.months.insert(*month, name);
            }
        }
        if has_draft || !self.written.is_empty() {
            folder.disk.sync_folder(&folder.segments()).at(&folder.segments())?;
        }
        self.root.generation += 1;
        reclaim::prepare(folder, &self.base.root)?;
        folder.write_synced(&folder.next_root(), &manifest::encode(&self.root)?)
    }
}

impl Drop for Commit<'_> {
    fn drop(&mut self) {
        self.store.folder.abandon(&self.written);
    }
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
