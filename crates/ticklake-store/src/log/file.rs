//! A log's file.
//!
//! ```text
//! heading  "TICKLLOG", the format's version (u32), 0 (u32)
//! mark     the end of the last frame that is known to be synced (u64), its checksum (u32), a CRC-32 of those two
//! frames   the payload's length (u32), a checksum (u32), the payload, which is a multiple of 8 bytes
//! ```
//!
//! A frame's checksum is a CRC-32 that runs on from the one before, and starts from the file's name. So a frame is valid
//! only in its own place, and one [`Position`] vouches for all that comes before it.
//!
//! The mark tells damage from a write that was cut short: frames must reach it, and may stop anywhere after it. It is
//! written after each sync and never synced for its own sake, so only a power cut makes it lag.

use std::io;
use std::path::PathBuf;

use arrow_buffer::{Buffer, MutableBuffer};
use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use ticklake_core::{Error, Result};

use crate::layout::{At, Folder};
use crate::{Access, FORMAT_VERSION, OpenFile};

const MAGIC: [u8; 8] = *b"TICKLLOG";
const MARK_AT: usize = 16;
const FRAMES_AT: usize = MARK_AT + size_of::<Mark>();

/// The end of a frame, or the start of the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) offset: u64,
    checksum: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Mark {
    offset: u64,
    checksum: u32,
    own_checksum: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct FrameHeading {
    length: u32,
    checksum: u32,
}

impl Position {
    pub(super) fn start(name: &str) -> Self {
        Self { offset: FRAMES_AT as u64, checksum: crc32fast::hash(name.as_bytes()) }
    }

    /// The end of a frame that starts here.
    fn after(self, payload: &[u8]) -> Self {
        let mut checksum = crc32fast::Hasher::new_with_initial(self.checksum);
        checksum.update(&(payload.len() as u32).to_le_bytes());
        checksum.update(payload);
        let offset = self.offset + (size_of::<FrameHeading>() + payload.len()) as u64;
        Self { offset, checksum: checksum.finalize() }
    }

    /// The heading of a frame that starts here, and its end.
    fn frame(self, payload: &[u8]) -> (FrameHeading, Self) {
        let end = self.after(payload);
        (FrameHeading { length: payload.len() as u32, checksum: end.checksum }, end)
    }

    fn mark(self) -> Mark {
        let mark = Mark { offset: self.offset, checksum: self.checksum, own_checksum: 0 };
        Mark { own_checksum: crc32fast::hash(&bytes_of(&mark)[..12]), ..mark }
    }
}

fn heading() -> Vec<u8> {
    [&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &[0; 4]].concat()
}

/// Writes and syncs a log that has one frame.
pub(crate) fn create(folder: &Folder, name: &str, payload: &[u8]) -> Result<()> {
    let (frame, end) = Position::start(name).frame(payload);
    folder.write_synced(&folder.file(name), &[&heading(), bytes_of(&end.mark()), bytes_of(&frame), payload].concat())
}

/// The payloads of a damaged log's frames, up to the first that fails its checksum. Its heading is not looked at.
pub(crate) fn sound_payloads(folder: &Folder, name: &str) -> Result<Vec<u8>> {
    let path = folder.file(name);
    let file = match folder.disk.open(&path, Access::Read) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        file => file.at(&path)?,
    };
    let mut file = LogFile { length: file.length().at(&path)?, file, path, mark: None };
    Ok(joined(&file.frames_after(Position::start(name))?))
}

/// Several frames' payloads as one.
pub(super) fn joined(frames: &[(Buffer, Position)]) -> Vec<u8> {
    frames.iter().map(|(payload, _)| &payload[..]).collect::<Vec<_>>().concat()
}

/// An open log.
pub(super) struct LogFile {
    file: Box<dyn OpenFile>,
    pub(super) path: PathBuf,
    /// Absent if it fails its checksum, as it can while it is being written. The frames then speak for themselves.
    pub(super) mark: Option<Position>,
    pub(super) length: u64,
}

impl LogFile {
    pub(super) fn open(folder: &Folder, name: &str, access: Access) -> Result<Self> {
        let path = folder.file(name);
        let mut file = folder.disk.open(&path, access).stored_at(&path)?;
        let mut start = [0; FRAMES_AT];
        if file.read_at(0, &mut start).at(&path)? < FRAMES_AT || start[..MARK_AT] != heading() {
            return Err(Error::damaged(&path, "it does not start as a log does"));
        }
        let stored: Mark = pod_read_unaligned(&start[MARK_AT..]);
        let mark = Position { offset: stored.offset, checksum: stored.checksum };
        let mark = (mark.mark().own_checksum == stored.own_checksum).then_some(mark);
        // Asked after the mark, which a writer moves only once the file is that long.
        let length = file.length().at(&path)?;
        Ok(Self { file, path, mark, length })
    }

    /// The payloads of the whole frames that follow a position, each with its end.
    pub(super) fn frames_after(&mut self, mut position: Position) -> Result<Vec<(Buffer, Position)>> {
        let (bytes, mut frames) = (self.bytes_from(position.offset)?, Vec::new());
        let mut place = 0;
        while let Some((heading, rest)) = bytes[place..].split_first_chunk::<{ size_of::<FrameHeading>() }>() {
            let FrameHeading { length, checksum } = pod_read_unaligned(heading);
            let Some(payload) = rest.get(..length as usize).filter(|_| length > 0 && length.is_multiple_of(8)) else {
                break;
            };
            position = position.after(payload);
            if position.checksum != checksum {
                break;
            }
            frames.push((bytes.slice_with_length(place + heading.len(), payload.len()), position));
            place += heading.len() + payload.len();
        }
        Ok(frames)
    }

    fn bytes_from(&mut self, offset: u64) -> Result<Buffer> {
        let mut bytes = MutableBuffer::from_len_zeroed(self.length.saturating_sub(offset) as usize);
        let read = self.file.read_at(offset, &mut bytes).at(&self.path)?;
        bytes.truncate(read);
        Ok(bytes.into())
    }

    /// Makes the frames up to `end` durable, with one more unless `payload` is empty, and cuts off what followed them.
    pub(super) fn append(&mut self, end: Position, payload: &[u8]) -> Result<()> {
        // Whoever wrote frames beyond the mark may have seen their sync fail, and Linux then takes the pages for clean.
        let synced = self.mark.map_or(FRAMES_AT as u64, |mark| mark.offset);
        if synced < end.offset {
            let unsynced = self.bytes_from(synced)?;
            let length = unsynced.len().min((end.offset - synced) as usize);
            self.file.write_at(synced, &unsynced[..length]).at(&self.path)?;
        } else if payload.is_empty() {
            return Ok(());
        }
        match self.write_synced(end, payload) {
            // The rows are durable with or without the mark.
            Ok(end) => _ = self.file.write_at(MARK_AT as u64, bytes_of(&end.mark())),
            Err(error) => {
                _ = self.file.truncate(end.offset);
                return Err(Error::io(&self.path, error));
            }
        }
        Ok(())
    }

    fn write_synced(&mut self, mut end: Position, payload: &[u8]) -> io::Result<Position> {
        if self.length > end.offset {
            self.file.truncate(end.offset)?;
        }
        if !payload.is_empty() {
            let (heading, next) = end.frame(payload);
            self.file.write_at(end.offset, &[bytes_of(&heading), payload].concat())?;
            end = next;
        }
        self.file.sync().map(|()| end)
    }
}
