//! Values as text, as every text format spells them.

use ticklake_core::time::{self, Zone};
use ticklake_core::{Column, Data, NULL, Type};

/// What differs between the text formats.
pub(super) trait Spelling {
    /// A null of any type but text.
    const NULL: &str;
    /// What goes around a time or an infinity.
    const QUOTE: &str;

    /// Appends text, which is empty if null.
    fn text(out: &mut Vec<u8>, text: &str);
}

/// Appends one row's value of a column. A number reads back as the same bits.
#[inline]
pub(super) fn write_cell<S: Spelling>(out: &mut Vec<u8>, column: &Column, zone: &Zone, row: usize) {
    match column.data() {
        Data::Text(text) => S::text(out, text.get(row)),
        Data::Floats(values) => match values[row] {
            value if value.is_finite() => out.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes()),
            f64::INFINITY => quoted::<S>(out, |out| out.extend_from_slice(b"Infinity")),
            f64::NEG_INFINITY => quoted::<S>(out, |out| out.extend_from_slice(b"-Infinity")),
            _ => out.extend_from_slice(S::NULL.as_bytes()),
        },
        Data::Ints(values) => match (column.ty(), values[row]) {
            (_, NULL) => out.extend_from_slice(S::NULL.as_bytes()),
            (Type::Boolean, value) => out.extend_from_slice(if value == 0 { b"false" } else { b"true" }),
            (Type::Timestamp, at) => quoted::<S>(out, |out| write_wall_clock(out, zone.wall(at))),
            (Type::Date, days) => quoted::<S>(out, |out| time::write_date(out, days)),
            (Type::Timespan, span) => quoted::<S>(out, |out| time::write_timespan(out, span)),
            (_, value) => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
        },
    }
}

#[inline]
fn write_wall_clock(out: &mut Vec<u8>, wall: i128) {
    if let Ok(wall) = i64::try_from(wall) {
        return time::write_timestamp(out, wall);
    }
    // At either end of time, a zone's clocks read what no timestamp can hold.
    let (date, clock) = (wall.div_euclid(time::DAY.into()), wall.rem_euclid(time::DAY.into()));
    time::write_date(out, date as i64);
    out.extend_from_slice(time::show_timestamp(clock as i64).trim_start_matches("1970-01-01").as_bytes());
}

#[inline]
fn quoted<S: Spelling>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(S::QUOTE.as_bytes());
    write(out);
    out.extend_from_slice(S::QUOTE.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wall_clock_may_pass_the_last_timestamp() {
        let mut text = Vec::new();
        write_wall_clock(&mut text, "Etc/GMT-9".parse::<Zone>().unwrap().wall(i64::MAX - 1));
        assert_eq!(text, b"2262-04-12T08:47:16.854775806");
    }
}
