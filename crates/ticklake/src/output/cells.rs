//! Values as text, as every text format spells them.

use std::marker::PhantomData;

use ticklake_core::time::{self, Zone};
use ticklake_core::{Column, Data, NULL, Type};

use super::numbers::{write_float, write_int};

/// What differs between the text formats.
pub(super) trait Spelling {
    /// A null of any type but text.
    const NULL: &str;
    /// What goes around a time or an infinity.
    const QUOTE: &str;

    /// Appends text, which is empty if null.
    fn text(out: &mut Vec<u8>, text: &str);
}

/// Text that is appended many times. Copying a fixed length and cutting it back takes no call and no branch.
pub(super) struct Snippet {
    padded: Vec<u8>,
    len: usize,
}

impl Snippet {
    const SHORT: usize = 32;

    pub(super) fn new(mut text: Vec<u8>) -> Self {
        let len = text.len();
        text.resize(len.max(Self::SHORT), 0);
        Self { padded: text, len }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let end = out.len() + self.len;
        match self.padded.as_array::<{ Self::SHORT }>() {
            Some(short) => out.extend_from_slice(short),
            None => out.extend_from_slice(&self.padded),
        }
        out.truncate(end);
    }
}

/// A column's values, as they are written one by one. What rows have in common is spelt once.
pub(super) struct Cells<'a, S> {
    column: &'a Column,
    zone: &'a Zone,
    /// Each entry of a text column's dictionary, if those are few beside the rows.
    entries: Vec<Snippet>,
    /// The second of the last timestamp, and its text up to the point.
    second: (i64, [u8; 20]),
    spelling: PhantomData<S>,
}

impl<'a, S: Spelling> Cells<'a, S> {
    pub(super) fn new(column: &'a Column, zone: &'a Zone) -> Self {
        let spelt = |entry| {
            let mut text = Vec::new();
            S::text(&mut text, entry);
            Snippet::new(text)
        };
        let entries = match column.data() {
            Data::Text(text) if text.dictionary().len() * 8 <= column.len() => {
                text.dictionary().iter().map(spelt).collect()
            }
            _ => Vec::new(),
        };
        Self { column, zone, entries, second: (NULL, [0; 20]), spelling: PhantomData }
    }

    /// Appends one row's value. A number reads back as the same bits.
    #[inline(always)]
    pub(super) fn write(&mut self, out: &mut Vec<u8>, row: usize) {
        match self.column.data() {
            Data::Text(text) => match self.entries.get(text.codes()[row] as usize) {
                Some(entry) => entry.write(out),
                None => S::text(out, text.get(row)),
            },
            Data::Floats(values) => match values[row] {
                value if value.is_finite() => write_float(out, value),
                f64::INFINITY => quoted::<S>(out, |out| out.extend_from_slice(b"Infinity")),
                f64::NEG_INFINITY => quoted::<S>(out, |out| out.extend_from_slice(b"-Infinity")),
                _ => out.extend_from_slice(S::NULL.as_bytes()),
            },
            Data::Ints(values) => match (self.column.ty(), values[row]) {
                (_, NULL) => out.extend_from_slice(S::NULL.as_bytes()),
                (Type::Boolean, value) => out.extend_from_slice(if value == 0 { b"false" } else { b"true" }),
                (Type::Timestamp, at) => quoted::<S>(out, |out| self.write_timestamp(out, at)),
                (Type::Date, days) => quoted::<S>(out, |out| time::write_date(out, days)),
                (Type::Timespan, span) => quoted::<S>(out, |out| time::write_timespan(out, span)),
                (_, value) => write_int(out, value),
            },
        }
    }

    /// Zones differ by whole seconds, so only the fraction changes within one.
    #[inline(always)]
    fn write_timestamp(&mut self, out: &mut Vec<u8>, at: i64) {
        let (second, text) = &mut self.second;
        if at.div_euclid(time::SECOND) == *second {
            out.extend_from_slice(text);
            return time::write_fraction(out, at);
        }
        let start = out.len();
        write_wall_clock(out, self.zone.wall(at));
        *second = at.div_euclid(time::SECOND);
        text.copy_from_slice(&out[start..start + 20]);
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
