//! Cells as numbers.

use ticklake_core::NULL;

use super::Fault;
use crate::DecimalMark;

/// Floats hold every whole number up to here.
pub(super) const EXACT_UP_TO: f64 = (1_u64 << 53) as f64;

/// What may stand between thousands, whatever the decimal mark: spaces of three widths, and the Swiss apostrophe.
const GROUP_MARKS: [&str; 4] = [" ", "\u{a0}", "\u{202f}", "'"];

/// Up to 19 digits.
#[inline]
pub(super) fn digits(text: &[u8]) -> Option<u64> {
    if !(1..=19).contains(&text.len()) {
        return None;
    }
    text.iter().try_fold(0, |value, byte| byte.is_ascii_digit().then(|| value * 10 + u64::from(byte - b'0')))
}

/// A long with nothing but a minus before its digits. With a leading zero it could be a code, and is not plain.
#[inline]
pub(super) fn plain_long(cell: &[u8]) -> Option<i64> {
    let (sign, size) = cell.strip_prefix(b"-").map_or((1, cell), |size| (-1, size));
    if let [b'0', _, ..] = size {
        return None;
    }
    Some(sign * i64::try_from(digits(size)?).ok()?)
}

/// A float with a decimal point or none, and too small to be a whole number that would be rounded.
#[inline]
pub(super) fn plain_float(cell: &[u8]) -> Option<f64> {
    // Adding zero turns -0 into 0.
    fast_float2::parse::<f64, _>(cell).ok().filter(|value| value.abs() < EXACT_UP_TO).map(|value| value + 0.0)
}

/// A number, respelt with a decimal point and no marks between its thousands.
pub(super) struct Numeral {
    text: [u8; 80],
    length: usize,
    /// Where the fraction or the exponent starts.
    whole_end: usize,
}

impl Numeral {
    pub(super) fn read(cell: &[u8], mark: DecimalMark) -> Option<Self> {
        let (decimal, group) = match mark {
            DecimalMark::Point => (b'.', ","),
            DecimalMark::Comma => (b',', "."),
        };
        let mut numeral = Self { text: [0; 80], length: 0, whole_end: 0 };
        let negative = ["-", "\u{2212}"].iter().find_map(|minus| cell.strip_prefix(minus.as_bytes()));
        numeral.push(if negative.is_some() { b"-" } else { b"" })?;
        let (first, mut rest) = split_digits(negative.or(cell.strip_prefix(b"+")).unwrap_or(cell));
        numeral.push(first)?;
        while let Some(after) = GROUP_MARKS.iter().chain([&group]).find_map(|mark| rest.strip_prefix(mark.as_bytes())) {
            let (thousands, after) = split_digits(after);
            if !matches!(first, [b'1'..=b'9'] | [b'1'..=b'9', _] | [b'1'..=b'9', _, _]) || thousands.len() != 3 {
                return None;
            }
            numeral.push(thousands)?;
            rest = after;
        }
        numeral.whole_end = numeral.length;
        match rest {
            [mark, fraction @ ..] if *mark == decimal => numeral.push(b".").and_then(|()| numeral.push(fraction))?,
            [b'.', ..] => return None,
            _ => numeral.push(rest)?,
        }
        let is_whole = numeral.is_whole() && !first.is_empty();
        (is_whole || numeral.to_float().is_some()).then_some(numeral)
    }

    fn push(&mut self, bytes: &[u8]) -> Option<()> {
        self.text.get_mut(self.length..self.length + bytes.len())?.copy_from_slice(bytes);
        self.length += bytes.len();
        Some(())
    }

    pub(super) fn is_whole(&self) -> bool {
        self.whole_end == self.length
    }

    pub(super) fn has_fraction(&self) -> bool {
        self.text[self.whole_end..self.length].starts_with(b".")
    }

    /// The part before the fraction, if a 64-bit integer holds it.
    pub(super) fn whole_part(&self) -> Option<i64> {
        str::from_utf8(&self.text[..self.whole_end]).ok()?.parse().ok()
    }

    fn to_float(&self) -> Option<f64> {
        fast_float2::parse(&self.text[..self.length]).ok()
    }

    /// The cell under a decimal mark, or under either if that makes no difference.
    fn read_in(cell: &[u8], mark: Option<DecimalMark>) -> Result<Self, Fault> {
        if let Some(mark) = mark {
            return Self::read(cell, mark).ok_or(Fault::Unreadable);
        }
        match [DecimalMark::Point, DecimalMark::Comma].map(|mark| Self::read(cell, mark)) {
            [Some(point), Some(comma)] if point.text == comma.text => Ok(point),
            [None, None] => Err(Fault::Unreadable),
            _ => Err(Fault::UnknownDecimalMark),
        }
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// A whole number, which may be spelt `12.0` or `1.2e1`.
pub(super) fn long(cell: &[u8], mark: Option<DecimalMark>) -> Result<i64, Fault> {
    let numeral = Numeral::read_in(cell, mark)?;
    let after_whole = &numeral.text[numeral.whole_end..numeral.length];
    if after_whole.iter().all(|byte| matches!(byte, b'.' | b'0')) {
        let whole = numeral.whole_part().or((numeral.to_float() == Some(0.0)).then_some(0));
        return whole.filter(|value| *value != NULL).ok_or(Fault::OutOfRange);
    }
    // With at most 15 digits before its exponent, a number is whole exactly if its float is.
    let is_short = numeral.text.iter().position(|byte| matches!(byte, b'e' | b'E')).is_some_and(|length| length <= 16);
    let value = numeral.to_float().filter(|value| is_short && value.fract() == 0.0 && value.abs() < EXACT_UP_TO);
    value.map(|value| value as i64).ok_or(Fault::Unreadable)
}

/// The nearest float. A whole number that it would change, which may be an order's number, needs `may_round`.
pub(super) fn float(cell: &[u8], mark: Option<DecimalMark>, may_round: bool) -> Result<f64, Fault> {
    let numeral = Numeral::read_in(cell, mark)?;
    let value = numeral.to_float().ok_or(Fault::Unreadable)?;
    if value.is_infinite() && cell.iter().any(u8::is_ascii_digit) {
        return Err(Fault::OutOfRange);
    }
    let whole = numeral.whole_part().filter(|_| numeral.is_whole() && !may_round);
    match whole.is_some_and(|whole| i128::from(whole) != value as i128) {
        true => Err(Fault::Inexact),
        false => Ok(if value.is_nan() { f64::NAN } else { value + 0.0 }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quick_and_general_readings_agree_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let text: String =
                (0..random.usize(0..21)).map(|_| *random.choice(b"01234567890123456789-.e").unwrap() as char).collect();
            let (cell, point) = (text.as_bytes(), Some(DecimalMark::Point));
            let want = text.parse::<f64>().ok().filter(|value| value.is_finite());
            assert_eq!(float(cell, point, true).ok(), want, "{text}");
            assert_eq!(float(text.replace('.', ",").as_bytes(), Some(DecimalMark::Comma), true).ok(), want, "{text}");
            assert!(plain_float(cell).is_none_or(|value| Some(value) == want), "{text}");
            assert!(plain_long(cell).is_none_or(|value| Ok(value) == text.parse()), "{text}");
            assert!(text.parse::<i64>().ok().is_none_or(|want| long(cell, point) == Ok(want)), "{text}");
        }
    }

    #[test]
    fn marks_between_thousands_must_stand_between_thousands() {
        let cases = [
            ("1,234,567.5", DecimalMark::Point, Some(1_234_567.5)),
            ("-1.234,5", DecimalMark::Comma, Some(-1234.5)),
            ("1\u{a0}234,5", DecimalMark::Comma, Some(1234.5)),
            ("12,37", DecimalMark::Point, None),
            ("0,123", DecimalMark::Point, None),
            ("1234,567", DecimalMark::Point, None),
            ("1.5", DecimalMark::Comma, None),
            (".5", DecimalMark::Comma, None),
        ];
        for (text, mark, want) in cases {
            assert_eq!(float(text.as_bytes(), Some(mark), false).ok(), want, "{text}");
        }
    }
}
