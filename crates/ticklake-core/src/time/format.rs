//! Times as text.

use std::io::Write;

use super::{DAY, HOUR, SECOND, civil_from_days, day_of, days_from_months};
use crate::Type;

#[inline(always)]
fn write_digits<const N: usize>(out: &mut Vec<u8>, value: u32) {
    let digit = |place: usize| b'0' + (value / 10_u32.pow((N - 1 - place) as u32) % 10) as u8;
    out.extend_from_slice(&std::array::from_fn::<u8, N, _>(digit));
}

fn write_clock(out: &mut Vec<u8>, since_midnight: i64) {
    let seconds = (since_midnight / SECOND) as u32;
    for (part, separator) in [(seconds / 3600, b':'), (seconds / 60 % 60, b':'), (seconds % 60, b'.')] {
        write_digits::<2>(out, part);
        out.push(separator);
    }
    write_fraction(out, since_midnight);
}

/// Appends the nine digits of a time's nanoseconds within its second.
#[inline]
pub fn write_fraction(out: &mut Vec<u8>, time: i64) {
    let fraction = time.rem_euclid(SECOND) as u32;
    for group in [fraction / 1_000_000, fraction / 1000 % 1000, fraction % 1000] {
        write_digits::<3>(out, group);
    }
}

/// Appends `2023-07-21`.
pub fn write_date(out: &mut Vec<u8>, days: i64) {
    let (year, month, day) = civil_from_days(days);
    match year {
        0..=9999 => write_digits::<4>(out, year as u32),
        _ => out.extend_from_slice(year.to_string().as_bytes()),
    }
    for part in [month, day] {
        out.push(b'-');
        write_digits::<2>(out, part as u32);
    }
}

/// Appends `2023-07-21T09:30:00.000000000`.
pub fn write_timestamp(out: &mut Vec<u8>, time: i64) {
    write_date(out, day_of(time));
    out.push(b'T');
    write_clock(out, time.rem_euclid(DAY));
}

/// Appends `0D09:30:00.000000000`.
pub fn write_timespan(out: &mut Vec<u8>, span: i64) {
    let sign = if span < 0 { "-" } else { "" };
    write!(out, "{sign}{}D", (span / DAY).abs()).expect("a Vec takes any write");
    write_clock(out, (span % DAY).abs());
}

fn show(write: fn(&mut Vec<u8>, i64), value: i64) -> String {
    let mut out = Vec::new();
    write(&mut out, value);
    out.into_iter().map(char::from).collect()
}

/// `2023-07-21`.
pub fn show_date(days: i64) -> String {
    show(write_date, days)
}

/// `2023-07-21T09:30:00.000000000`.
pub fn show_timestamp(time: i64) -> String {
    show(write_timestamp, time)
}

/// A temporal value that is not null, as q writes it.
pub(crate) fn q_literal(ty: Type, value: i64) -> String {
    let clock = |unwanted: &str| {
        let span = value.saturating_mul(ty.nanoseconds().unwrap_or(1));
        let sign = if span < 0 { "-" } else { "" };
        let rest = show(write_clock, (span % HOUR).abs());
        format!("{sign}{:02}{}", (span / HOUR).abs(), &rest[2..rest.len() - unwanted.len()])
    };
    match ty {
        Type::Timestamp if value.abs() == i64::MAX => if value > 0 { "0Wp" } else { "-0Wp" }.to_owned(),
        Type::Timestamp => show_timestamp(value).replace('-', ".").replace('T', "D"),
        Type::Date => show_date(value).replace('-', "."),
        Type::Month => {
            let (year, month, _) = civil_from_days(days_from_months(value));
            format!("{year}.{month:02}m")
        }
        Type::Minute => clock(":00.000000000"),
        Type::Second => clock(".000000000"),
        Type::Time => clock("000000"),
        _ => show(write_timespan, value),
    }
}
