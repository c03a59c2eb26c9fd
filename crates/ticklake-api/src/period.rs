//! The times that a request asks about.

use serde_json::Value as Json;
use ticklake_core::plan::{Period, Slice};
use ticklake_core::time::{DAY, Moment, Zone, checked, clamped, parse_span, show_timestamp};
use ticklake_core::{Error, Result};

use crate::arguments::{Arguments, choice, expected, items, moment};

/// Reads `startTS`, `endTS`, `temporality` and `slice`, which are local to `zone`.
pub(crate) fn read(arguments: Arguments<'_>, zone: &Zone) -> Result<Period> {
    let start = arguments.require("startTS", |value| {
        checked(moment(value)?.instant(zone)).ok_or_else(|| expected("a time in the years 1678 to 2261", value))
    })?;
    // No tick lies beyond the last timestamp, so a later end selects the same ticks.
    let written_end = arguments.require("endTS", moment)?;
    let end = clamped(written_end.instant(zone));
    if start >= end {
        let (start, end) = (show_timestamp(start), show_timestamp(end));
        return Err(Error::invalid(format!("startTS >= endTS: there is no time from {start}Z until {end}Z")));
    }

    let is_sliced = |value| choice(value, &[("snapshot", false), ("continuous", false), ("slice", true)]);
    let hours = match (arguments.read("temporality", is_sliced)?.unwrap_or(false), arguments.read("slice", hours)?) {
        (false, None) => return Ok(Period::of(start..end)),
        (false, Some(_)) => return Err(Error::invalid("slice needs temporality to be \"slice\"")),
        (true, Some(hours)) => hours,
        (true, None) => hours_of_range(start, written_end, zone)?,
    };
    Ok(Period { start, end, slice: Some(Slice { zone: zone.clone(), from: hours.0, to: hours.1 }) })
}

fn hours(slice: &Json) -> Result<(i64, i64)> {
    let time_of_day = |value: &Json, latest| {
        let time = value.as_str().and_then(|text| parse_span(text.trim().as_bytes())).map(|(_, time)| time);
        time.filter(|time| (0..=latest).contains(time))
            .ok_or_else(|| expected("a time of day such as \"09:30\"", value))
    };
    let [from, to] = items(slice) else {
        return Err(expected("two times of day, such as [\"09:30\", \"16:00\"]", slice));
    };
    let (from, to) = (time_of_day(from, DAY - 1)?, time_of_day(to, DAY)?);
    if from == to { Err(expected("two different times", slice)) } else { Ok((from, to)) }
}

fn hours_of_range(start: i64, end: Moment, zone: &Zone) -> Result<(i64, i64)> {
    let end = checked(end.instant(zone)).map_or(end.wall, |end| zone.wall(end));
    let [from, to] = [zone.wall(start), end].map(|wall| wall.rem_euclid(DAY.into()) as i64);
    if from == to {
        return Err(Error::invalid("temporality: startTS and endTS have the same time of day, so slice is needed"));
    }
    Ok((from, to))
}
