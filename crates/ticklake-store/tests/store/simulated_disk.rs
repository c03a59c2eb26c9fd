//! A disk in memory that can fail any operation, and lose whatever was not synced.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use arrow_buffer::Buffer;
use ticklake_store::{Disk, NewFile};

/// What a name stands for: a file's number, or a folder.
type Names = BTreeMap<PathBuf, Option<usize>>;

#[derive(Clone, Default)]
struct State {
    names: Names,
    synced_names: Names,
    /// Each file's contents, and how much of them is synced.
    files: Vec<(Vec<u8>, usize)>,
    /// How many operations that change something have been tried.
    operations: usize,
    failing: BTreeSet<usize>,
    dead_from: Option<usize>,
}

#[derive(Clone, Default)]
pub(crate) struct SimulatedDisk(Arc<Mutex<State>>);

impl SimulatedDisk {
    /// Makes the operation so many from now fail, and if `for_good` every later one too.
    pub(crate) fn fail_after(&self, operations: usize, for_good: bool) {
        let mut state = self.state();
        let at = state.operations + operations;
        state.failing.insert(at);
        state.dead_from = for_good.then_some(at);
    }

    pub(crate) fn has_failed(&self) -> bool {
        let state = self.state();
        state.failing.iter().any(|at| *at < state.operations)
    }

    /// The disk after a power cut. Unsynced data is torn, and `survives` picks the unsynced changes of names that last.
    pub(crate) fn after_power_cut(&self, mut survives: impl FnMut() -> bool) -> Self {
        let state = self.state();
        let paths: BTreeSet<&PathBuf> = state.names.keys().chain(state.synced_names.keys()).collect();
        let mut names = Names::new();
        for path in paths {
            let has_folder = path.parent().is_some_and(|folder| folder == Path::new("/") || names.contains_key(folder));
            let entry = if survives() { &state.names } else { &state.synced_names }.get(path);
            names.extend(entry.filter(|_| has_folder).map(|entry| (path.clone(), *entry)));
        }
        let torn =
            |(contents, synced): &(Vec<u8>, usize)| (contents[..synced.midpoint(contents.len())].to_vec(), *synced);
        let files = state.files.iter().map(torn).collect();
        Self(Arc::new(Mutex::new(State { synced_names: names.clone(), names, files, ..State::default() })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn change(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        let this = state.operations;
        state.operations += 1;
        let fails = state.failing.contains(&this) || state.dead_from.is_some_and(|from| this >= from);
        if fails { Err(ErrorKind::StorageFull.into()) } else { Ok(state) }
    }

    fn add(&self, path: &Path, is_folder: bool) -> io::Result<usize> {
        let mut state = self.change()?;
        if path.parent().is_none_or(|folder| folder != Path::new("/") && !state.names.contains_key(folder)) {
            return Err(ErrorKind::NotFound.into());
        }
        let file = state.files.len();
        state.files.push((Vec::new(), 0));
        state.names.insert(path.to_owned(), (!is_folder).then_some(file));
        Ok(file)
    }
}

impl Disk for SimulatedDisk {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let state = self.state();
        Ok(state.files[state.names.get(path).copied().flatten().ok_or(ErrorKind::NotFound)?].0.clone())
    }

    fn map(&self, path: &Path) -> io::Result<Buffer> {
        Ok(Buffer::from(&self.read(path)?[..]))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(File(self.clone(), self.add(path, false)?)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.change()?;
        let file = state.names.remove(from).ok_or(ErrorKind::NotFound)?;
        state.names.insert(to.to_owned(), file);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.change()?.names.remove(path).map(drop).ok_or(ErrorKind::NotFound.into())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let state = self.state();
        let inside = state.names.keys().filter(|path| path.parent() == Some(folder));
        Ok(inside.map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()).collect())
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        self.add(folder, true).map(drop)
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let state = &mut *self.change()?;
        state.synced_names.retain(|path, _| path.parent() != Some(folder));
        let inside = state.names.iter().filter(|(path, _)| path.parent() == Some(folder));
        state.synced_names.extend(inside.map(|(path, entry)| (path.clone(), *entry)));
        Ok(())
    }

    fn lock(&self, _: &Path) -> io::Result<Box<dyn Send>> {
        self.change().map(|_| Box::new(()) as _)
    }
}

struct File(SimulatedDisk, usize);

impl Write for File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.change()?.files[self.1].0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for File {
    fn sync(self: Box<Self>) -> io::Result<()> {
        let (contents, synced) = &mut self.0.change()?.files[self.1];
        *synced = contents.len();
        Ok(())
    }
}
