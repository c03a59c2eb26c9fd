//! `bucketInterval` and `bucketUnits`.

use serde_json::Value as Json;
use ticklake_core::Result;
use ticklake_core::plan::Length;
use ticklake_core::time::{DAY, MILLISECOND, SECOND, Zone};

use crate::arguments::{Arguments, choice, expected, integer};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Seconds,
    Ticks,
    Days,
    Months,
    Flexible,
}

const UNITS: [(&str, Unit); 5] = [
    ("seconds", Unit::Seconds),
    ("ticks", Unit::Ticks),
    ("days", Unit::Days),
    ("months", Unit::Months),
    ("flexible", Unit::Flexible),
];

#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub(super) unit: Unit,
    /// The number of units or, for seconds, of nanoseconds.
    pub(super) count: i64,
}

impl Interval {
    pub(super) fn read(arguments: Arguments<'_>, takes_flexible: bool) -> Result<Self> {
        let units = &UNITS[..UNITS.len() - usize::from(!takes_flexible)];
        let default = if arguments.has("bucketEndCondition") { Unit::Flexible } else { Unit::Seconds };
        let unit = arguments.read("bucketUnits", |unit| choice(unit, units))?.unwrap_or(default);
        let count = arguments.read("bucketInterval", |value| match unit {
            Unit::Seconds => {
                let nanoseconds = seconds(value).ok().filter(|count| *count >= MILLISECOND || integer(value) == Ok(0));
                nanoseconds.ok_or_else(|| expected("0, or a number of seconds from 0.001 up", value))
            }
            Unit::Flexible => integer(value)
                .ok()
                .filter(|count| *count == 0)
                .ok_or_else(|| expected("0 with a bucketEndCondition", value)),
            _ => integer(value)
                .ok()
                .filter(|count| *count >= 0)
                .ok_or_else(|| expected("a whole number from 0 up", value)),
        })?;
        Ok(Self { unit, count: count.unwrap_or(0) })
    }

    /// The interval as the length of a window, in which a day is always 24 hours.
    pub(super) fn length(self, per_group: bool, zone: &Zone) -> Length {
        match (self.unit, self.count) {
            (Unit::Flexible, _) | (_, 0) => Length::All,
            (Unit::Seconds, nanoseconds) => Length::Time(nanoseconds),
            (Unit::Days, days) => Length::Time(days.saturating_mul(DAY)),
            (Unit::Ticks, count) => Length::Ticks { count, per_group },
            (Unit::Months, count) => Length::Months { count, zone: zone.clone() },
        }
    }
}

/// A number of seconds, as the nearest nanoseconds. One longer than any range is cut to the longest.
pub(super) fn seconds(value: &Json) -> Result<i64> {
    let seconds =
        value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|seconds: &f64| *seconds >= 0.0);
    let seconds = seconds.ok_or_else(|| expected("a number of seconds from 0 up", value))?;
    // The fraction is read from the digits as written: arithmetic on the float would make 1.001 s into 1000999999 ns.
    let fraction = seconds.to_string().split_once('.').and_then(|(_, digits)| format!("0.{digits}e9").parse().ok());
    Ok((seconds as i64).saturating_mul(SECOND).saturating_add(fraction.map_or(0.0, f64::round) as i64))
}
