//! A log as far as this process has read it.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_buffer::Buffer;
use ticklake_core::{Catalog, Error, Result};

use super::entry::{Entry, entries};
use super::file::{LogFile, Position, joined};
use super::keys::Key;
use super::memory::LoggedDate;
use crate::layout::Folder;
use crate::{Access, Snapshot};

/// The rows and keys of a log, up to the end of one frame. Reading on makes a new tail, which shares this one's rows.
#[derive(Clone)]
pub(crate) struct Tail {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    pub(crate) end: Position,
    /// How many bytes followed `end`: a write that is under way, or was cut short.
    torn_bytes: u64,
    /// How many entries hold rows.
    pub(super) pieces: usize,
    /// By table, then by date. A table of which there are only keys has no dates.
    pub(crate) tables: BTreeMap<String, BTreeMap<i64, LoggedDate>>,
    /// By table, each key and where its frame ends. Later tails add to it.
    keys: Arc<Mutex<HashMap<String, HashMap<Key, u64>>>>,
    /// Whether the mark has ever been seen at `end`, so that no writer will take the last frame back.
    is_marked: bool,
}

fn cut_short(file: &LogFile) -> Error {
    Error::damaged(&file.path, "it is cut short or fails a checksum; see `ticklake verify --help`")
}

impl Tail {
    /// The whole of a log as it is now. `known` is what was read before, of this log or another.
    ///
    /// # Errors
    /// If the file is missing, or its frames do not reach its mark.
    pub(crate) fn read(folder: &Folder, name: &str, known: Option<&Arc<Self>>) -> Result<Arc<Self>> {
        let mut file = LogFile::open(folder, name, Access::Read)?;
        if let Some(known) = known.filter(|known| known.name == name && known.end.offset <= file.length) {
            let is_marked = file.mark == Some(known.end);
            if known.end.offset == file.length
                && known.torn_bytes == 0
                && is_marked == known.is_marked
                && known.fits(&file)
            {
                return Ok(known.clone());
            }
            // A frame whose sync fails is taken back, so what was read beyond the mark may be gone.
            if let Some(tail) = Self::clone(known).read_on(&mut file)? {
                return Ok(Arc::new(tail));
            }
        }
        Self::empty(name, &file).read_on(&mut file)?.map(Arc::new).ok_or_else(|| cut_short(&file))
    }

    /// A log as it was when it had so many bytes.
    pub(crate) fn read_up_to(folder: &Folder, name: &str, bytes: u64) -> Result<Arc<Self>> {
        let mut file = LogFile::open(folder, name, Access::Read)?;
        let mut tail = Self::empty(name, &file);
        let frames = file.frames_after(tail.end)?;
        tail.add_frames(frames.into_iter().filter(|(_, end)| end.offset <= bytes))?;
        if tail.end.offset == bytes { Ok(Arc::new(tail)) } else { Err(cut_short(&file)) }
    }

    fn empty(name: &str, file: &LogFile) -> Self {
        let (name, path, end) = (name.to_owned(), file.path.clone(), Position::start(name));
        let (tables, keys) = Default::default();
        Self { name, path, end, torn_bytes: 0, pieces: 0, tables, keys, is_marked: false }
    }

    /// Whether the mark is at the end, or before it.
    fn fits(&self, file: &LogFile) -> bool {
        file.mark.is_none_or(|mark| mark == self.end || mark.offset < self.end.offset)
    }

    /// Adds the frames that follow, unless they do not lead to the mark.
    fn read_on(mut self, file: &mut LogFile) -> Result<Option<Self>> {
        let frames = file.frames_after(self.end)?;
        if !self.fits(file) && frames.iter().all(|(_, end)| Some(*end) != file.mark) {
            return Ok(None);
        }
        self.add_frames(frames)?;
        (self.torn_bytes, self.is_marked) = (file.length.saturating_sub(self.end.offset), file.mark == Some(self.end));
        Ok(Some(self))
    }

    fn add_frames(&mut self, frames: impl IntoIterator<Item = (Buffer, Position)>) -> Result<()> {
        for (payload, end) in frames {
            for (table, entry) in entries(payload).ok_or_else(|| Error::damaged(&self.path, "a frame is malformed"))? {
                self.add(table, entry, end);
            }
            self.end = end;
        }
        Ok(())
    }

    fn add(&mut self, table: String, entry: Entry, end: Position) {
        match entry {
            Entry::Rows(piece) => {
                self.pieces += 1;
                self.tables.entry(table).or_default().entry(piece.date).or_default().push(piece);
            }
            Entry::Key(key) => {
                self.tables.entry(table.clone()).or_default();
                self.keys
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .entry(table)
                    .or_default()
                    .insert(key, end.offset);
            }
        }
    }

    /// Whether a writer has vouched for every frame.
    pub(crate) fn is_marked(&self) -> bool {
        self.is_marked
    }

    /// What shows that a writer died or the power failed. No writer may have been at work when this was read.
    pub(crate) fn oddity(&self) -> Option<String> {
        let path = self.path.display();
        match self.torn_bytes {
            0 if self.is_marked => None,
            0 => Some(format!("{path} is whole, but does not record its end, as after a crash; the next append will")),
            bytes => Some(format!("{path} ends in {bytes} bytes of a batch that was cut short, which are left out")),
        }
    }

    /// Decodes every row.
    pub(crate) fn check_rows(&self, snapshot: &Snapshot) -> Result<()> {
        self.tables.iter().try_for_each(|(name, dates)| {
            let table = snapshot.table(name).map_err(|error| Error::damaged(&self.path, error))?;
            dates.values().try_for_each(|logged| logged.batches(table, &self.path).map(drop))
        })
    }

    pub(super) fn has_key(&self, table: &str, key: Key) -> bool {
        let keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        keys.get(table).and_then(|keys| keys.get(&key)).is_some_and(|end| *end <= self.end.offset)
    }

    pub(super) fn keys(&self, table: &str) -> Vec<Key> {
        let keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        keys.get(table).into_iter().flatten().filter(|(_, end)| **end <= self.end.offset).map(|(key, _)| *key).collect()
    }

    /// The payloads of the frames between an earlier tail of this log and this one, unless it has been taken back.
    pub(crate) fn payloads_after(&self, folder: &Folder, earlier: Option<&Self>) -> Result<Option<Vec<u8>>> {
        let start = earlier.map_or(Position::start(&self.name), |earlier| earlier.end);
        let mut frames = LogFile::open(folder, &self.name, Access::Read)?.frames_after(start)?;
        frames.retain(|(_, end)| end.offset <= self.end.offset);
        Ok((frames.last().map_or(start, |(_, end)| *end) == self.end).then(|| joined(&frames)))
    }
}
