//! The handshake, a message's header, and compression.

use std::borrow::Cow;

use bytes::Bytes;
use ticklake_core::{Error, Result};

use super::{Object, malformed};

/// What a client says first: `user:password`, a capability byte and a NUL.
pub struct Greeting<'a> {
    /// The text before the first colon.
    pub user: Cow<'a, str>,
    /// The bytes after it.
    pub password: &'a [u8],
    /// The byte that accepts the client: the version of the protocol that both sides speak.
    pub capability: u8,
    /// How many bytes it took.
    pub length: usize,
}

impl<'a> Greeting<'a> {
    /// The version that has compression, timestamps and GUIDs, and no message over 2 GB.
    const CAPABILITY: u8 = 3;

    /// The most bytes in the credentials.
    pub const LONGEST: usize = 16 << 10;

    /// Reads the first bytes of a connection, if they are a whole greeting. The oldest clients send no capability.
    ///
    /// # Errors
    /// If they cannot begin one. Credentials hold no control character, and all that a web page can make a browser send
    /// has one before any byte that the page chooses: a line break in HTTP, and the first byte in TLS.
    pub fn read(bytes: &'a [u8]) -> Result<Option<Self>> {
        let (credentials, rest) = bytes.split_at(bytes.iter().take_while(|byte| **byte >= b' ').count());
        let (capability, ending) = match rest {
            _ if credentials.len() > Self::LONGEST => return Err(Error::invalid("the handshake is too long")),
            [capability, 0, ..] => (*capability, 2),
            [0, ..] => (0, 1),
            [] | [_] => return Ok(None),
            _ => return Err(Error::invalid("the client does not speak kdb+ IPC")),
        };
        let mut parts = credentials.splitn(2, |byte| *byte == b':');
        let user = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let (password, length) = (parts.next().unwrap_or_default(), credentials.len() + ending);
        Ok(Some(Self { user, password, capability: capability.min(Self::CAPABILITY), length }))
    }
}

/// What a message is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// It gets no response.
    Async,
    /// It gets one response.
    Sync,
    /// It answers a sync message.
    Response,
}

/// The first bytes of a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    /// What the message is for.
    pub mode: Mode,
    /// The bytes of the message as sent, with these.
    pub length: usize,
    is_big_endian: bool,
    is_compressed: bool,
}

impl Header {
    /// The size of a header.
    pub const BYTES: usize = 8;

    /// Reads a header.
    ///
    /// # Errors
    /// If it is none, or its message is longer than `limit` bytes.
    pub fn read(bytes: [u8; Self::BYTES], limit: usize) -> Result<Self> {
        let [order @ (0 | 1), mode @ 0..=2, compression @ 0..=2, extension, length @ ..] = bytes else {
            return Err(malformed("it does not start with a header"));
        };
        let is_big_endian = order == 0;
        let length = if extension > 0 || compression == 2 { usize::MAX } else { count(length, is_big_endian) };
        let mode = [Mode::Async, Mode::Sync, Mode::Response][usize::from(mode)];
        Ok(Self { mode, length: within(length, limit)?, is_big_endian, is_compressed: compression == 1 })
    }

    /// The bytes that a body has once it is decompressed.
    ///
    /// # Errors
    /// If that makes a message of more than `limit` bytes.
    pub fn plain_length(self, body: &[u8], limit: usize) -> Result<usize> {
        if !self.is_compressed {
            return Ok(body.len());
        }
        let length = body.first_chunk().ok_or_else(ends_early)?;
        Ok(within(count(*length, self.is_big_endian), limit)? - Self::BYTES)
    }

    /// The bytes after the header, decompressed if need be.
    ///
    /// # Errors
    /// If they are compressed and damaged, or would make a message of more than `limit` bytes.
    pub fn body(self, body: Bytes, limit: usize) -> Result<Body> {
        let length = self.plain_length(&body, limit)?;
        let bytes = if self.is_compressed { decompress(&body[4..], length)?.into() } else { body };
        Ok(Body { bytes, is_big_endian: self.is_big_endian })
    }
}

/// The plain bytes of a message's one object.
#[derive(Debug, Clone)]
pub struct Body {
    bytes: Bytes,
    is_big_endian: bool,
}

impl Body {
    /// The number of bytes.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The name at the head of a list. The rest of the list is not read.
    pub fn callee(&self) -> Option<&str> {
        Object::head(&self.bytes, self.is_big_endian)?.text()
    }

    /// The object, which borrows its vectors from here.
    ///
    /// # Errors
    /// If the bytes are not one object, or it is past [`MAX_NESTING`](super::MAX_NESTING) or
    /// [`MAX_OBJECTS`](super::MAX_OBJECTS).
    pub fn object(&self) -> Result<Object<'_>> {
        Object::read(&self.bytes, self.is_big_endian)
    }
}

pub(super) fn count(bytes: [u8; 4], is_big_endian: bool) -> usize {
    (if is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }) as usize
}

pub(super) fn ends_early() -> Error {
    malformed("it ends within a value")
}

fn within(length: usize, limit: usize) -> Result<usize> {
    match length {
        ..=Header::BYTES => Err(malformed(format!("its length is {length}"))),
        _ if length > limit => Err(Error::invalid(format!("a message may have at most {limit} bytes, uncompressed"))),
        _ => Ok(length),
    }
}

/// Each flag bit says whether a byte follows, or a copy from the latest place where two bytes had a given XOR.
fn decompress(compressed: &[u8], length: usize) -> Result<Vec<u8>> {
    const LONGEST_COPY: usize = 257;
    if length > compressed.len().saturating_mul(LONGEST_COPY) / 2 {
        return Err(ends_early());
    }
    let mut input = compressed.iter().copied();
    let mut next = || input.next().ok_or_else(ends_early);
    let (mut out, mut places, mut indexed) = (Vec::with_capacity(length), [0; 256], 0);
    let mut flags = 1_u16;
    while out.len() < length {
        if flags == 1 {
            flags = 0x100 | u16::from(next()?);
        }
        let (start, is_copy) = (out.len(), flags & 1 == 1);
        if is_copy {
            let (from, count) = (places[usize::from(next()?)], usize::from(next()?) + 2);
            if from >= start || start + count > length {
                return Err(malformed("its compressed bytes point outside it"));
            }
            // The source may run into the bytes that are being added.
            (from..from + count).for_each(|place| out.push(out[place]));
        } else {
            out.push(next()?);
        }
        for place in indexed..start + usize::from(is_copy) {
            places[usize::from(out[place] ^ out[place + 1])] = place;
        }
        indexed = if is_copy { out.len() } else { start };
        flags >>= 1;
    }
    Ok(out)
}
