//! Numbers as text. Sizes and prices are short, and writing those a word at a time halves the cost of a row.

/// Eight digits fill a word.
const SHORT: u32 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// Appends an integer.
#[inline(always)]
pub(super) fn write_int(out: &mut Vec<u8>, value: i64) {
    match u32::try_from(value) {
        Ok(short @ ..SHORT) => write_short(out, short),
        _ => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
    }
}

/// Appends the fewest digits that read back as a finite float.
#[inline(always)]
pub(super) fn write_float(out: &mut Vec<u8>, value: f64) {
    // No two decimals of under 16 digits read as one float, so one that reads back is the shortest.
    let millionths = (value * 1e6 + 0.5) as i64;
    if !((0.001..f64::from(SHORT)).contains(&value) && millionths as f64 / 1e6 == value) {
        return out.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
    }
    write_short(out, (millionths / 1_000_000) as u32);
    out.push(b'.');
    let fraction = digits((millionths % 1_000_000) as u32 * 100);
    write_first(out, fraction, 8 - (fraction | 1).leading_zeros() / 8);
}

#[inline(always)]
fn write_short(out: &mut Vec<u8>, value: u32) {
    let digits = digits(value);
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    write_first(out, digits >> (8 * zeros), 8 - zeros);
}

#[inline(always)]
fn write_first(out: &mut Vec<u8>, digits: u64, count: u32) {
    let end = out.len() + count as usize;
    out.extend_from_slice(&(digits | ZEROS).to_le_bytes());
    out.truncate(end);
}

/// A byte for each of eight digits, the first lowest. Each step divides all the parts of the word at once, by multiplying.
#[inline(always)]
fn digits(value: u32) -> u64 {
    let fours = u64::from(value / 10_000) | u64::from(value % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (pairs - tens * 10) << 8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_spelt_as_the_standard_library_spells_them() {
        let mut random = fastrand::Rng::with_seed(11);
        let drawn: Vec<i64> = (0..50_000).map(|_| random.i64(..) >> random.u32(20..64)).collect();
        for whole in (0..10_001).chain([99_999_999, 100_000_000]).chain(drawn) {
            let mut text = Vec::new();
            write_int(&mut text, whole);
            assert_eq!(text, whole.to_string().as_bytes());

            let float = whole as f64 / 10_f64.powi(random.i32(0..8));
            if float == 0.0 || float.abs() >= 1e-4 {
                text.clear();
                write_float(&mut text, float);
                assert_eq!(String::from_utf8(text).unwrap(), format!("{float:?}"));
            }
        }
    }
}
