//! Reads an answer, none of which is taken on trust.

use std::io::Read;

use serde::de::DeserializeOwned;
use ticklake_core::{Batch, Batches, Context, Error, ErrorKind, Result, Schema};

use super::{END, FAILURE, HEARTBEAT, KINDS, MESSAGE, ROWS, rows};
use crate::feed::until_error;

/// An answer that is being read. A failure of its source may carry an [`Error`].
pub struct Reader<R> {
    source: R,
    context: Context,
    /// How many frames have been read, and their checksum.
    read: (u64, crc32fast::Hasher),
}

struct Frame {
    kind: u8,
    /// Its bytes, as words so that columns can lie in them.
    words: Vec<i64>,
    length: usize,
}

impl Frame {
    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.length]
    }

    fn parse<T: DeserializeOwned>(&self, kind: u8) -> Result<T> {
        serde_json::from_slice(self.bytes()).ok().filter(|_| self.kind == kind).ok_or_else(garbled)
    }
}

impl<R: Read> Reader<R> {
    /// A reader that has read nothing yet.
    pub fn new(source: R, context: &Context) -> Self {
        Self { source, context: context.clone(), read: (0, crc32fast::Hasher::new()) }
    }

    /// Reads an answer that is one message.
    pub fn only_message<T: DeserializeOwned>(mut self) -> Result<T> {
        let message = self.message()?;
        self.batch(&Schema::default())?.map_or(Ok(message), |_| Err(garbled()))
    }

    pub(crate) fn message<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.frame()?.parse(MESSAGE)
    }

    /// The next rows, or nothing at the end.
    pub(crate) fn batch(&mut self, schema: &Schema) -> Result<Option<Batch>> {
        match self.frame()? {
            Frame { kind: ROWS, words, .. } => rows::read(words, schema).ok_or_else(garbled).map(Some),
            // A connection can be used again only once it has been read to its end.
            Frame { kind: END, .. } => self.source.read(&mut [0; 64]).map(|_| None).map_err(failure),
            _ => Err(garbled()),
        }
    }

    /// Goes on from the same place in another answer, if that is the same so far.
    pub(crate) fn resume(&mut self, source: R) -> Result<bool> {
        let (frames, checksum) = std::mem::replace(self, Self::new(source, &self.context.clone())).read;
        (0..frames).try_for_each(|_| self.frame().map(drop))?;
        Ok(self.read.1.clone().finalize() == checksum.finalize())
    }

    fn frame(&mut self) -> Result<Frame> {
        let (mut kind, mut length) = ([HEARTBEAT[0]], [0; 4]);
        while kind == HEARTBEAT {
            self.context.check()?;
            self.source.read_exact(&mut kind).map_err(failure)?;
        }
        let kind = Some(kind[0]).filter(|kind| [MESSAGE, ROWS, FAILURE, END].contains(kind)).ok_or_else(garbled)?;
        self.source.read_exact(&mut length).map_err(failure)?;
        let length = u32::from_le_bytes(length) as usize;
        self.context.check_memory(length, "a part of its answer")?;
        let mut frame = Frame { kind, words: vec![0; length.div_ceil(8)], length };
        self.source.read_exact(&mut bytemuck::cast_slice_mut(&mut frame.words)[..length]).map_err(failure)?;
        if kind == FAILURE {
            let (kind, message): (Option<usize>, String) = frame.parse(FAILURE)?;
            let kind = kind.and_then(|kind| KINDS.get(kind).copied());
            return Err(Error::new(kind.unwrap_or(ErrorKind::Unavailable), message));
        }
        self.read.0 += 1;
        self.read.1.update(frame.bytes());
        Ok(frame)
    }
}

fn garbled() -> Error {
    Error::new(ErrorKind::Unavailable, "its answer is not one of Ticklake's")
}

fn failure(cause: std::io::Error) -> Error {
    cause.downcast().unwrap_or_else(|_| Error::new(ErrorKind::Unavailable, "its answer was cut short"))
}

/// The rows of an answer, of which nothing is read until they are wanted.
pub fn read_rows(source: impl Read + Send + 'static, context: &Context) -> Batches {
    let (mut reader, mut known) = (Reader::new(source, context), None);
    until_error(move || {
        let schema = known.take().map_or_else(|| reader.message(), Ok)?;
        reader.batch(known.insert(schema))
    })
}
