//! What passes between a gateway and a server, or a cluster's driver and a worker.
//!
//! A *call* is a line that names the version, and then JSON. An *answer* is frames, each a letter, a length of four bytes
//! and that many bytes: a message, any rows, and then the end or a failure. So an answer that is cut short never passes
//! for a whole one. Between frames there may be heartbeats.

mod reader;
mod rows;

use bytes::Bytes;
pub use reader::{Reader, read_rows};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ticklake_core::{Error, ErrorKind, Result, Table};
use ticklake_engine::Stream;

use crate::{DateHeld, Fragment, Trail};

/// Plans and states are not stable, so both ends must be of one version.
const VERSION: &str = concat!("Ticklake ", env!("CARGO_PKG_VERSION"));

/// The path of the route that takes calls.
pub const ROUTE: &str = "/fragments";

/// What a server sends while it has nothing else to, so that it is not taken for dead.
pub const HEARTBEAT: &[u8] = b"\n";

const MESSAGE: u8 = b'M';
const ROWS: u8 = b'R';
const FAILURE: u8 = b'F';
const END: u8 = b'E';

/// A batch is cut into frames of about this size.
const FRAME_BYTES: usize = 4 << 20;

/// The kinds of error that keep their meaning at the other end. Any other makes the back end unavailable.
const KINDS: [ErrorKind; 4] = [ErrorKind::Invalid, ErrorKind::Damaged, ErrorKind::Io, ErrorKind::TimedOut];

/// What a gateway asks of a server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Call {
    /// Keep the tables as they stand now, and answer with a [`Description`].
    Open {
        /// The gateways that are asking.
        trail: Trail,
        /// The snapshot that was described last.
        known: Option<u64>,
    },
    /// Answer with a fragment's rows.
    Run {
        /// The snapshot to read.
        snapshot: u64,
        /// The work.
        fragment: Box<Fragment>,
    },
    /// Let go of a snapshot.
    Release(u64),
}

/// A snapshot that a server keeps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// Its number.
    pub snapshot: u64,
    /// Its tables, unless it is the one that was known.
    pub tables: Vec<Holding>,
}

/// What a server holds of a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    /// The name and columns.
    pub table: Table,
    /// Whether bars have been generated for it.
    pub has_bars: bool,
    /// Its dates, ascending.
    pub dates: Vec<DateHeld>,
}

/// An answer's frames, computed as they are asked for. After an error, send [`write_failure`] and no more.
pub type Frames = Box<dyn Iterator<Item = Result<Bytes>> + Send>;

/// The bytes of a call.
pub fn write_call(call: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = format!("{VERSION}\n").into_bytes();
    serde_json::to_writer(&mut bytes, call).map_err(Error::internal)?;
    Ok(bytes)
}

/// Reads a call.
///
/// # Errors
/// If it is of another version, or not a call.
pub fn read_call<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let json = bytes.strip_prefix(VERSION.as_bytes()).and_then(|rest| rest.strip_prefix(b"\n"));
    let refusal = || Error::invalid(format!("it runs {VERSION}, and takes no call from another version"));
    read_plan(json.ok_or_else(refusal)?)
}

/// Reads JSON that holds a plan, each step of which nests two levels deeper: serde_json's own limit allows some fifty.
///
/// # Errors
/// If it nests too deeply, or is not of the right shape.
pub fn read_plan<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    const MOST_LEVELS: usize = 600;
    let (mut depth, mut is_quoted, mut bytes) = (0_usize, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => drop(bytes.next()),
            b'[' | b'{' if !is_quoted => depth += 1,
            b']' | b'}' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MOST_LEVELS {
            return Err(Error::invalid(format!(
                "the plan has too many steps: it nests deeper than {MOST_LEVELS} levels"
            )));
        }
    }
    let mut reader = serde_json::Deserializer::from_slice(json);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader).map_err(|cause| Error::invalid(format!("the plan: {cause}")))
}

fn frame(kind: u8, frames: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
    frames.extend([kind, 0, 0, 0, 0]);
    let start = frames.len();
    write(frames);
    let length = u32::try_from(frames.len() - start).map_err(|_| Error::invalid("a row holds over 4 GB"))?;
    frames[start - 4..start].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

fn json_frame(kind: u8, message: &impl Serialize) -> Result<Vec<u8>> {
    let (json, mut bytes) = (serde_json::to_vec(message).map_err(Error::internal)?, Vec::new());
    frame(kind, &mut bytes, |bytes| bytes.extend(json)).map(|()| bytes)
}

fn answer(frames: impl Iterator<Item = Result<Vec<u8>>> + Send + 'static) -> Frames {
    Box::new(frames.chain([json_frame(END, &())]).map(|frame| frame.map(Bytes::from)))
}

/// The frame that ends an answer which has failed. Every version reads it.
pub fn write_failure(error: &Error) -> Bytes {
    let kind = KINDS.iter().position(|kind| *kind == error.kind());
    json_frame(FAILURE, &(kind, error.to_string())).unwrap_or_default().into()
}

/// The answer that is one message.
pub fn write_message(message: &impl Serialize) -> Frames {
    answer(std::iter::once(json_frame(MESSAGE, message)))
}

/// The answer that is rows.
pub fn write_rows(stream: Stream) -> Frames {
    let schema = json_frame(MESSAGE, stream.schema());
    answer(std::iter::once(schema).chain(stream.deliver(|batch| {
        let step = batch.rows().div_ceil(batch.bytes().div_ceil(FRAME_BYTES).max(1));
        let mut frames = Vec::with_capacity(batch.bytes() + 1024);
        for start in (0..batch.rows()).step_by(step) {
            frame(ROWS, &mut frames, |bytes| rows::write(&batch.slice(start..batch.rows().min(start + step)), bytes))?;
        }
        Ok(frames)
    })))
}
