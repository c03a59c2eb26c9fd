//! Literals that start with a digit: booleans, numbers and times.

use ticklake_core::time::parse_temporal;
use ticklake_core::{Type, Value};

/// How many bytes of `text` are one literal. The text starts with a digit, a point or a sign.
pub(crate) fn length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let belongs = |place: usize| match bytes[place] {
        b'+' | b'-' => bytes[place - 1] == b'e' && bytes.get(place + 1).is_some_and(u8::is_ascii_digit),
        byte => byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b':' | b'_'),
    };
    (1..bytes.len()).find(|place| !belongs(*place)).unwrap_or(bytes.len())
}

/// The value that `word` spells, if it spells one.
pub(crate) fn read(word: &str) -> Option<Value> {
    let (sign, magnitude) = word.strip_prefix('-').map_or((1, word), |magnitude| (-1, magnitude));
    let digits = magnitude.strip_suffix(['j', 'i', 'h']).unwrap_or(magnitude);
    Some(match magnitude {
        "0b" | "1b" if sign > 0 => (magnitude == "1b").into(),
        "0n" | "0Nf" => Value::null(Type::Float),
        "0Nd" => Value::null(Type::Date),
        "0Np" => Value::null(Type::Timestamp),
        "0Nn" => Value::null(Type::Timespan),
        "0w" | "0Wf" => (f64::INFINITY * sign as f64).into(),
        "0Wp" | "0wp" => Value::Int(Type::Timestamp, i64::MAX * sign),
        _ if digits == "0N" => Value::null(Type::Long),
        "0W" | "0Wj" => (i64::MAX * sign).into(),
        _ if digits.bytes().all(|byte| byte.is_ascii_digit()) => (digits.parse::<i64>().ok()? * sign).into(),
        _ => {
            return word
                .strip_suffix('f')
                .unwrap_or(word)
                .parse()
                .ok()
                .map(Value::Float)
                .or_else(|| parse_temporal(word));
        }
    })
}
