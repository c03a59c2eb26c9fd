//! The IPC codec, against bytes that real clients sent and a plain encoder written from the protocol.

mod frames;
mod plain;
mod requests;
mod tables;

use ticklake_core::Result;
use ticklake_q::ipc::{Header, Object};

const LIMIT: usize = 16 << 20;

fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

/// Reads a whole message, and gives its object to `then`.
fn read<T>(message: &[u8], then: impl FnOnce(Object<'_>) -> Result<T>) -> Result<T> {
    let (header, body) = message.split_first_chunk().unwrap();
    let header = Header::read(*header, LIMIT)?;
    then(header.body(body.to_vec().into(), LIMIT)?.object()?)
}
