//! All file access, behind one trait so that tests can fail it and lose what was not synced.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_buffer::Buffer;

/// A file system. Nothing is durable until it, and the folder that names it, have been synced.
pub trait Disk: Send + Sync {
    /// The whole of a small file.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// The whole of a file that never changes, aligned for any number.
    fn map(&self, path: &Path) -> io::Result<Buffer>;

    /// Starts a file, replacing any of that name.
    fn create(&self, path: &Path) -> io::Result<Box<dyn NewFile>>;

    /// Opens a file that grows.
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn OpenFile>>;

    /// The length of a file.
    fn size(&self, path: &Path) -> io::Result<u64>;

    /// Gives a file another name, atomically replacing any of that name.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// The names in a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;

    /// Makes a folder, whose parent must exist.
    fn create_folder(&self, folder: &Path) -> io::Result<()>;

    /// Makes the names in a folder durable.
    fn sync_folder(&self, folder: &Path) -> io::Result<()>;

    /// Waits for the sole right to `path`, which lasts until the guard is dropped or the process dies.
    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send>>;

    /// Like [`Disk::lock`], unless somebody has a right to `path`.
    fn try_lock(&self, path: &Path) -> io::Result<Option<Box<dyn Send>>>;

    /// Waits for a right to `path` that others may share. A forked child shares it too.
    fn share(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>>;
}

/// What a file is opened for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Reading.
    Read,
    /// Reading and writing.
    Write,
}

/// A file that is read and written in place.
pub trait OpenFile {
    /// Its length.
    fn length(&self) -> io::Result<u64>;

    /// Fills `bytes` unless the file ends first, and says how many were read.
    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<usize>;

    /// Writes all of `bytes`.
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Cuts it short.
    fn truncate(&mut self, length: u64) -> io::Result<()>;

    /// Makes the contents durable. After a failure, a later sync covers only what has been written again.
    fn sync(&mut self) -> io::Result<()>;
}

/// A file that is being written.
pub trait NewFile: Write + Send {
    /// Makes the contents durable. A failure is final: the system may already have dropped the pages.
    fn sync(self: Box<Self>) -> io::Result<()>;
}

/// The machine's own file system.
#[derive(Debug, Clone, Copy)]
pub struct LocalDisk;

impl Disk for LocalDisk {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path)
    }

    fn map(&self, path: &Path) -> io::Result<Buffer> {
        // SAFETY: the store never writes to a file once it has been synced, and removing one leaves its mapping whole.
        let map = unsafe { memmap2::Mmap::map(&File::open(path)?)? };
        let start = NonNull::from(&map[..]).cast();
        // SAFETY: `start` points to `map.len()` bytes, which stay where they are for as long as the buffer holds `map`.
        Ok(unsafe { Buffer::from_custom_allocation(start, map.len(), Arc::new(map)) })
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(BufWriter::new(File::create(path)?)))
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn OpenFile>> {
        Ok(Box::new(File::options().read(true).write(access == Access::Write).open(path)?))
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        Ok(fs::metadata(path)?.len())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir(folder)
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        // Windows cannot open a folder, and journals its names.
        if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send>> {
        let file = lock_file(path)?;
        file.lock()?;
        Ok(Box::new(Lock(file)))
    }

    fn try_lock(&self, path: &Path) -> io::Result<Option<Box<dyn Send>>> {
        let file = lock_file(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(Lock(file)))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn share(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        // A reader may have no right to write.
        let file = File::open(path).or_else(|_| lock_file(path))?;
        file.lock_shared()?;
        Ok(Box::new(file))
    }
}

fn lock_file(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).read(true).open(path)
}

impl OpenFile for File {
    fn length(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<usize> {
        self.seek(SeekFrom::Start(offset))?;
        let mut filled = 0;
        while filled < bytes.len() {
            match self.read(&mut bytes[filled..]) {
                Ok(0) => break,
                Ok(read) => filled += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.seek(SeekFrom::Start(offset))?;
        self.write_all(bytes)
    }

    fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }
}

/// Unlocks outright: merely closing would leave the lock with any child forked meanwhile.
struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}

impl NewFile for BufWriter<File> {
    fn sync(self: Box<Self>) -> io::Result<()> {
        self.into_inner()?.sync_all()
    }
}
