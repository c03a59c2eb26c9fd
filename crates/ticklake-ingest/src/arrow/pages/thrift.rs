//! As much of Thrift's compact protocol as a page's header needs.

use std::collections::BTreeMap;
use std::io::{self, Read};

/// A header's numbers, each under the id of the struct that it is in and its own. The header itself is struct 0.
pub(super) type Numbers = BTreeMap<(i64, i64), i64>;

pub(super) fn malformed() -> io::Error {
    io::Error::other("a page's header is malformed")
}

/// Reads a struct. `within` is its id, if the reader does more than skip it.
pub(super) fn read_struct(
    file: &mut impl Read,
    within: Option<i64>,
    depth: usize,
    numbers: &mut Numbers,
) -> io::Result<()> {
    const BOOLEANS: [u8; 2] = [1, 2];
    const I32: u8 = 5;
    const I64: u8 = 6;
    const BINARY: u8 = 8;
    const STRUCT: u8 = 12;
    const DEEPEST: usize = 4;
    let mut id = 0_i64;
    loop {
        let (step, ty) = byte(file).map(|byte| (byte >> 4, byte & 0xf))?;
        if ty == 0 {
            return Ok(());
        }
        id = if step == 0 { zigzag(file)? } else { id + i64::from(step) };
        // The reader takes a field that it knows for what it should be, so under another type it would see other sizes.
        let known = match (within, id) {
            (Some(0 | 5), 1..=4) | (Some(7), 1..=2) | (Some(8), 1..=6) => Some(I32),
            (Some(0), 5..=8) => Some(STRUCT),
            _ => None,
        };
        match (ty, known) {
            _ if i16::try_from(id).is_err() || known.is_some_and(|known| known != ty) => return Err(malformed()),
            (I32, Some(_)) => _ = numbers.insert((within.unwrap_or_default(), id), zigzag(file)?),
            (I32 | I64, _) => _ = varint(file)?,
            (BINARY, _) => _ = varint(file).and_then(|bytes| io::copy(&mut file.take(bytes), &mut io::sink()))?,
            (STRUCT, _) if depth < DEEPEST => read_struct(file, known.map(|_| id), depth + 1, numbers)?,
            _ if BOOLEANS.contains(&ty) => {}
            _ => return Err(malformed()),
        }
    }
}

fn byte(file: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    file.read_exact(&mut byte).map(|()| byte[0])
}

pub(super) fn varint(file: &mut impl Read) -> io::Result<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = byte(file)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(malformed())
}

pub(super) fn zigzag(file: &mut impl Read) -> io::Result<i64> {
    varint(file).map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
}
