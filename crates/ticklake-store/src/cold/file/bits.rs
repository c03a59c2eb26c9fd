//! Parquet's two packed encodings: runs mixed with bit-packed groups, and bit-packed differences.
//!
//! The decoders read what the encoders here write, straight into a column, and give `None` for anything else.

/// A value must come this many times in a row to be worth interrupting the packed groups for.
const LEAST_RUN: usize = 32;
/// Differences are packed in blocks that share their least value, made of miniblocks that each have a width.
const BLOCK: usize = 128;
const MINIBLOCK: usize = 32;

/// The bits that hold values up to `greatest`. A wider value than 56 bits could straddle nine bytes, unless it has all 64.
pub(super) fn width_of(greatest: u64) -> usize {
    match (u64::BITS - greatest.leading_zeros()) as usize {
        57.. => 64,
        width => width,
    }
}

/// Packs values of `width` bits, and pads them with zeros to a multiple of `group` values.
pub(super) fn pack(values: impl ExactSizeIterator<Item = u64>, width: usize, group: usize, out: &mut Vec<u8>) {
    let end = out.len() + values.len().next_multiple_of(group) * width / 8;
    let (mut pending, mut bits) = (0_u128, 0);
    for value in values {
        pending |= u128::from(value) << bits;
        bits += width;
        if bits >= 64 {
            out.extend_from_slice(&(pending as u64).to_le_bytes());
            (pending, bits) = (pending >> 64, bits - 64);
        }
    }
    out.extend_from_slice(&(pending as u64).to_le_bytes());
    out.resize(end, 0);
}

/// Appends `value(bits)` for each of `count` packed values.
#[inline(always)]
pub(super) fn unpack<T>(
    bytes: &[u8],
    width: usize,
    count: usize,
    out: &mut Vec<T>,
    mut value: impl FnMut(u64) -> T,
) -> Option<()> {
    if width > 64 || bytes.len() < (count * width).div_ceil(8) {
        return None;
    }
    let padded;
    let bytes = if bytes.len() < count.div_ceil(8) * width + 8 {
        padded = [bytes, &[0; 72]].concat();
        &padded
    } else {
        bytes
    };
    let mask = u64::MAX.checked_shr(64 - width as u32).unwrap_or(0);
    let bits = |group: usize, place: usize| {
        // SAFETY: a value starts within its group's `width` bytes, and eight bytes follow the last group.
        let word = unsafe { bytes.as_ptr().add(group * width + place * width / 8).cast::<u64>().read_unaligned() };
        (word >> (place * width % 8)) & mask
    };
    out.reserve(count);
    let (whole, rest) = out.spare_capacity_mut()[..count].as_chunks_mut::<8>();
    for (group, slots) in whole.iter_mut().enumerate() {
        for (place, slot) in slots.iter_mut().enumerate() {
            slot.write(value(bits(group, place)));
        }
    }
    for (place, slot) in rest.iter_mut().enumerate() {
        slot.write(value(bits(count / 8, place)));
    }
    // SAFETY: the `count` slots after the end were written just above.
    unsafe { out.set_len(out.len() + count) };
    Some(())
}

fn put_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline(always)]
fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn put_signed(value: i64, out: &mut Vec<u8>) {
    put_varint(((value << 1) ^ (value >> 63)) as u64, out);
}

#[inline(always)]
fn take_signed(bytes: &mut &[u8]) -> Option<i64> {
    take_varint(bytes).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

/// Parquet's `RLE`, which holds definition levels and dictionary indices.
pub(super) fn encode_runs(mut values: &[u32], width: usize, out: &mut Vec<u8>) {
    let run = |values: &[u32]| values.iter().take_while(|value| **value == values[0]).count();
    while !values.is_empty() {
        let starts_run = |start: &usize| run(&values[*start..values.len().min(start + LEAST_RUN)]) == LEAST_RUN;
        let packed;
        (packed, values) = values.split_at((0..values.len()).step_by(8).find(starts_run).unwrap_or(values.len()));
        if !packed.is_empty() {
            put_varint((packed.len().div_ceil(8) as u64) << 1 | 1, out);
            pack(packed.iter().map(|&value| value.into()), width, 8, out);
        }
        if let Some(value) = values.first() {
            let length = run(values);
            put_varint((length as u64) << 1, out);
            out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
            values = &values[length..];
        }
    }
}

#[inline(always)]
pub(super) fn decode_runs<T: Copy>(
    mut bytes: &[u8],
    width: usize,
    count: usize,
    out: &mut Vec<T>,
    value: impl Fn(u64) -> T + Copy,
) -> Option<()> {
    let end = out.len() + count;
    while out.len() < end {
        let header = u32::try_from(take_varint(&mut bytes)?).ok()? as usize;
        if header & 1 == 1 {
            unpack(bytes, width, (header / 2 * 8).min(end - out.len()), out, value)?;
            bytes = bytes.get(header / 2 * width..)?;
        } else {
            let repeated = bytes.split_off(..width.div_ceil(8))?;
            let repeated = repeated.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            out.resize(end.min(out.len() + header / 2), value(repeated));
        }
    }
    Some(())
}

/// Parquet's `DELTA_BINARY_PACKED`.
pub(super) fn encode_deltas(values: &[i64], out: &mut Vec<u8>) {
    [BLOCK, BLOCK / MINIBLOCK, values.len()].into_iter().for_each(|count| put_varint(count as u64, out));
    put_signed(values.first().copied().unwrap_or(0), out);
    let deltas: Vec<i64> = values.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])).collect();
    for block in deltas.chunks(BLOCK) {
        let least = block.iter().copied().min().unwrap_or(0);
        put_signed(least, out);
        let widths = out.len();
        out.resize(widths + BLOCK / MINIBLOCK, 0);
        for (place, miniblock) in block.chunks(MINIBLOCK).enumerate() {
            let excess = miniblock.iter().map(|delta| delta.wrapping_sub(least) as u64);
            let width = width_of(excess.clone().fold(0, |all, bits| all | bits));
            out[widths + place] = width as u8;
            pack(excess, width, MINIBLOCK, out);
        }
    }
}

#[inline(always)]
pub(super) fn decode_deltas(mut bytes: &[u8], count: usize, out: &mut Vec<i64>) -> Option<()> {
    for expected in [BLOCK, BLOCK / MINIBLOCK, count] {
        take_varint(&mut bytes).filter(|found| *found == expected as u64)?;
    }
    let (end, mut last) = (out.len() + count, take_signed(&mut bytes)?);
    out.extend((count > 0).then_some(last));
    while out.len() < end {
        let least = take_signed(&mut bytes)?;
        for &width in bytes.split_off(..BLOCK / MINIBLOCK)? {
            unpack(bytes, width.into(), MINIBLOCK.min(end - out.len()), out, |excess| {
                last = last.wrapping_add(least.wrapping_add(excess as i64));
                last
            })?;
            bytes = bytes.get(MINIBLOCK / 8 * usize::from(width)..)?;
        }
    }
    Some(())
}

/// Parquet's `PLAIN` for text: each after its length.
pub(super) fn encode_texts<'a>(texts: impl Iterator<Item = &'a str>, out: &mut Vec<u8>) {
    for text in texts {
        out.extend_from_slice(&(text.len() as u32).to_le_bytes());
        out.extend_from_slice(text.as_bytes());
    }
}

pub(super) fn decode_texts<'a>(mut bytes: &'a [u8], out: &mut Vec<&'a str>) -> Option<()> {
    while let Some((length, rest)) = bytes.split_first_chunk() {
        let text;
        (text, bytes) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        out.push(str::from_utf8(text).ok()?);
    }
    Some(())
}
