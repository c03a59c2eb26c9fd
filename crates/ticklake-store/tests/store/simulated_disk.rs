//! A disk in memory that can fail any operation, and lose whatever was not synced.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use arrow_buffer::Buffer;
use ticklake_store::{Access, Disk, NewFile, OpenFile};

/// What reaches the platter whole or not at all. Real sectors are larger; small ones tear small files in more ways.
const SECTOR: usize = 32;

/// How an operation fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The process dies before it: it does nothing, and nor does any later one.
    Kill,
    /// The device fails it. A sync then takes its pages for clean, as Linux does.
    Eio { for_good: bool },
    /// The disk is full: a write stops halfway, and what frees space still works.
    Enospc { for_good: bool },
}

impl Fault {
    pub(crate) const ALL: [Self; 5] = [
        Self::Kill,
        Self::Eio { for_good: false },
        Self::Eio { for_good: true },
        Self::Enospc { for_good: false },
        Self::Enospc { for_good: true },
    ];
}

/// What a name stands for: a file's number, or a folder.
type Names = BTreeMap<PathBuf, Option<usize>>;

#[derive(Clone, Default)]
struct Contents {
    cached: Vec<u8>,
    durable: Vec<u8>,
    /// The sectors that the next sync writes.
    dirty: BTreeSet<usize>,
}

#[derive(Clone, Default)]
struct State {
    names: Names,
    synced_names: Names,
    files: Vec<Contents>,
    /// Alive while somebody shares the lock on a path.
    shares: BTreeMap<PathBuf, Weak<()>>,
    /// How many operations that change something have been tried.
    operations: usize,
    fault: Option<(usize, Fault)>,
    /// What each sync was of.
    syncs: Vec<PathBuf>,
    skipped_sync: Option<usize>,
}

#[derive(Clone, Default)]
pub(crate) struct SimulatedDisk(Arc<Mutex<State>>);

impl SimulatedDisk {
    fn of(state: State) -> Self {
        Self(Arc::new(Mutex::new(state)))
    }

    /// Makes the operation so many from now fail.
    pub(crate) fn fail_after(&self, operations: usize, fault: Fault) {
        let state = &mut *self.state();
        state.fault = Some((state.operations + operations, fault));
    }

    pub(crate) fn has_failed(&self) -> bool {
        let state = self.state();
        state.fault.is_some_and(|(at, _)| at < state.operations)
    }

    pub(crate) fn mend(&self) {
        self.state().fault = None;
    }

    /// Makes a sync, counting from 0, report success and do nothing: as if it had been left out of the code.
    pub(crate) fn skip_sync(&self, sync: Option<usize>) {
        self.state().skipped_sync = sync;
    }

    pub(crate) fn syncs(&self) -> Vec<PathBuf> {
        self.state().syncs.clone()
    }

    /// The paths of some files, as they are now.
    pub(crate) fn files(&self, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let state = self.state();
        state
            .names
            .iter()
            .filter(|(path, file)| file.is_some() && is_wanted(path))
            .map(|(path, _)| path.clone())
            .collect()
    }

    /// Removes a folder that has no files, as some ways of copying do.
    pub(crate) fn lose_if_empty(&self, folder: &Path) {
        if self.files(|path| path.starts_with(folder)).is_empty() {
            let state = &mut *self.state();
            for names in [&mut state.names, &mut state.synced_names] {
                names.retain(|path, _| !path.starts_with(folder));
            }
        }
    }

    /// A separate copy, on which no process is running. Its cache is as it was.
    pub(crate) fn after_restart(&self) -> Self {
        let State { names, synced_names, files, .. } = self.state().clone();
        Self::of(State { names, synced_names, files, ..State::default() })
    }

    /// A copy after a power cut. `survives` picks the unsynced names, lengths and sectors that last.
    pub(crate) fn after_power_cut(&self, mut survives: impl FnMut() -> bool) -> Self {
        let state = self.state();
        let paths: BTreeSet<&PathBuf> = state.names.keys().chain(state.synced_names.keys()).collect();
        let mut names = Names::new();
        for path in paths {
            let has_folder = path.parent().is_some_and(|folder| folder == Path::new("/") || names.contains_key(folder));
            let entry = if survives() { &state.names } else { &state.synced_names }.get(path);
            names.extend(entry.filter(|_| has_folder).map(|entry| (path.clone(), *entry)));
        }
        let tear = |file: &Contents| {
            let mut file = file.clone();
            file.dirty.retain(|_| survives());
            let length = if survives() { file.cached.len() } else { file.durable.len() };
            file.write_back();
            file.durable.resize(length, 0);
            Contents { cached: file.durable.clone(), ..file }
        };
        let files = state.files.iter().map(tear).collect();
        Self::of(State { synced_names: names.clone(), names, files, ..State::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Counts an operation, and says how it fails if it does.
    fn attempt(&self, needs_space: bool) -> (MutexGuard<'_, State>, Option<Fault>) {
        let mut state = self.state();
        let this = state.operations;
        state.operations += 1;
        let fails = |(at, fault): &(usize, Fault)| match *fault {
            Fault::Enospc { .. } if !needs_space => false,
            Fault::Eio { for_good: false } | Fault::Enospc { for_good: false } => this == *at,
            _ => this >= *at,
        };
        let fault = state.fault.filter(fails).map(|(_, fault)| fault);
        (state, fault)
    }

    fn change(&self, needs_space: bool) -> io::Result<MutexGuard<'_, State>> {
        let (state, fault) = self.attempt(needs_space);
        outcome(fault).map(|()| state)
    }

    fn add(&self, path: &Path, is_folder: bool) -> io::Result<usize> {
        let mut state = self.change(true)?;
        if path.parent().is_none_or(|folder| folder != Path::new("/") && !state.names.contains_key(folder)) {
            return Err(ErrorKind::NotFound.into());
        }
        let file = state.files.len();
        state.files.push(Contents::default());
        state.names.insert(path.to_owned(), (!is_folder).then_some(file));
        Ok(file)
    }

    fn find(&self, path: &Path) -> io::Result<File> {
        let number = self.state().names.get(path).copied().flatten().ok_or(ErrorKind::NotFound)?;
        Ok(File { disk: self.clone(), path: path.to_owned(), number })
    }

    fn touch(&self, path: &Path) -> io::Result<()> {
        self.find(path).map(drop).or_else(|_| self.add(path, false).map(drop))
    }
}

fn outcome(fault: Option<Fault>) -> io::Result<()> {
    match fault {
        None => Ok(()),
        Some(Fault::Enospc { .. }) => Err(ErrorKind::StorageFull.into()),
        Some(_) => Err(io::Error::other("input/output error")),
    }
}

impl State {
    /// Counts a sync, and says whether it is to be done.
    fn should_sync(&mut self, path: &Path) -> bool {
        self.syncs.push(path.to_owned());
        self.skipped_sync != Some(self.syncs.len() - 1)
    }
}

impl Contents {
    fn write_back(&mut self) {
        let length = self.cached.len();
        self.durable.resize(length.max(self.durable.len()), 0);
        for start in std::mem::take(&mut self.dirty).iter().map(|sector| sector * SECTOR).filter(|at| *at < length) {
            let sector = start..length.min(start + SECTOR);
            self.durable[sector.clone()].copy_from_slice(&self.cached[sector]);
        }
    }
}

impl Disk for SimulatedDisk {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let number = self.find(path)?.number;
        Ok(self.state().files[number].cached.clone())
    }

    fn map(&self, path: &Path) -> io::Result<Buffer> {
        Ok(Buffer::from(&self.read(path)?[..]))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn NewFile>> {
        self.add(path, false)?;
        Ok(Box::new(self.find(path)?))
    }

    fn open(&self, path: &Path, _: Access) -> io::Result<Box<dyn OpenFile>> {
        Ok(Box::new(self.find(path)?))
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        self.find(path)?.length()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.change(true)?;
        let file = state.names.remove(from).ok_or(ErrorKind::NotFound)?;
        state.names.insert(to.to_owned(), file);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.change(false)?.names.remove(path).map(drop).ok_or(ErrorKind::NotFound.into())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let state = self.state();
        state.names.get(folder).ok_or(ErrorKind::NotFound)?;
        let inside = state.names.keys().filter(|path| path.parent() == Some(folder));
        Ok(inside.map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()).collect())
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        if self.state().names.contains_key(folder) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.add(folder, true).map(drop)
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let state = &mut *self.change(true)?;
        if state.should_sync(folder) {
            state.synced_names.retain(|path, _| path.parent() != Some(folder));
            let inside = state.names.iter().filter(|(path, _)| path.parent() == Some(folder));
            state.synced_names.extend(inside.map(|(path, entry)| (path.clone(), *entry)));
        }
        Ok(())
    }

    /// The tests that use this disk have one thread, so nobody need wait.
    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send>> {
        self.touch(path)?;
        self.change(false).map(|_| Box::new(()) as _)
    }

    fn try_lock(&self, path: &Path) -> io::Result<Option<Box<dyn Send>>> {
        let lock = self.lock(path)?;
        Ok(self.state().shares.get(path).and_then(Weak::upgrade).is_none().then_some(lock))
    }

    fn share(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        self.touch(path)?;
        let mut state = self.state();
        let share = state.shares.get(path).and_then(Weak::upgrade).unwrap_or_default();
        state.shares.insert(path.to_owned(), Arc::downgrade(&share));
        Ok(Box::new(share))
    }
}

struct File {
    disk: SimulatedDisk,
    path: PathBuf,
    number: usize,
}

impl OpenFile for File {
    fn length(&self) -> io::Result<u64> {
        Ok(self.disk.state().files[self.number].cached.len() as u64)
    }

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<usize> {
        let state = self.disk.state();
        io::Read::read(&mut state.files[self.number].cached.get(offset as usize..).unwrap_or_default(), bytes)
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (offset, grows) = (offset as usize, offset + bytes.len() as u64 > self.length()?);
        let (mut state, fault) = self.disk.attempt(grows);
        let bytes = match fault {
            None => bytes,
            Some(Fault::Enospc { .. }) => &bytes[..bytes.len() / 2],
            Some(_) => return outcome(fault),
        };
        let (file, end) = (&mut state.files[self.number], offset + bytes.len());
        file.cached.resize(file.cached.len().max(end), 0);
        file.cached[offset..end].copy_from_slice(bytes);
        file.dirty.extend(offset / SECTOR..end.div_ceil(SECTOR));
        outcome(fault)
    }

    fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.disk.change(false)?.files[self.number].cached.truncate(length as usize);
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        let (mut state, fault) = self.disk.attempt(true);
        if fault.is_none() && state.should_sync(&self.path) {
            let file = &mut state.files[self.number];
            file.write_back();
            file.durable.truncate(file.cached.len());
        } else if fault.is_some_and(|fault| fault != Fault::Kill) {
            state.files[self.number].dirty.clear();
        }
        outcome(fault)
    }
}

impl Write for File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_at(self.length()?, bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for File {
    fn sync(mut self: Box<Self>) -> io::Result<()> {
        OpenFile::sync(&mut *self)
    }
}
