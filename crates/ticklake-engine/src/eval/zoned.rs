//! Timestamps on a zone's clock and calendar.

use std::cell::Cell;

use ticklake_core::plan::Grid;
use ticklake_core::time::{DAY, Zone};
use ticklake_core::{Column, NULL, Result, Type, simd};

use super::row::checked;

/// What the zone's clocks read at each time. Its rules are searched only where the times cross a change.
pub(super) fn wall(times: &Column, zone: &Zone) -> Result<Column> {
    if *zone == Zone::UTC {
        return Ok(times.clone());
    }
    let offset_at = |time: i64| (zone.wall(time) - i128::from(time)) as i64;
    if let Some((first, last)) = simd::extremes(times.as_ints())
        && first > NULL + DAY
        && last < i64::MAX - DAY
        && zone.steady_around(first).contains(&last.into())
    {
        let offset = offset_at(first);
        return Ok(Column::ints(Type::Timestamp, simd::map(times.as_ints(), move |time| time + offset)).null_free(true));
    }
    let steady = Cell::new((0, 0, 0));
    let readings = checked(times.as_ints(), "reading a zone's clock", |time| {
        let (start, end, _) = steady.get();
        if !(start..end).contains(&i128::from(time)) {
            let around = zone.steady_around(time);
            steady.set((around.start, around.end, offset_at(time)));
        }
        time.checked_add(steady.get().2)
    })?;
    Ok(Column::ints(Type::Timestamp, readings))
}

/// Each time, so many days or months later on the zone's calendar.
pub(super) fn later(times: &Column, count: i64, months: bool, zone: &Zone) -> Result<Column> {
    let moved = checked(wall(times, zone)?.as_ints(), "adding days or months", |origin| {
        let zone = zone.clone();
        let grid = if months { Grid::Months { origin, zone } } else { Grid::Days { origin, zone } };
        grid.exact_edge(count.into()).try_into().ok()
    })?;
    Ok(Column::ints(Type::Timestamp, moved))
}

#[cfg(test)]
mod tests {
    use ticklake_core::time::HOUR;

    use super::*;

    #[test]
    fn readings_are_those_of_each_time_by_itself() {
        let mut random = fastrand::Rng::with_seed(3);
        for name in ["America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"] {
            let zone: Zone = name.parse().unwrap();
            for _ in 0..40 {
                // Clocks change on the half hour, so these fall on each change and a nanosecond to either side.
                let start = random.i64(-20_000..30_000) * DAY;
                let near = |step: i64| [0, -1, 1].map(|by| start + step * HOUR / 2 + by);
                let times: Vec<i64> = (0..5000).flat_map(near).collect();
                let want: Vec<i64> = times.iter().map(|&time| zone.wall(time) as i64).collect();
                assert_eq!(wall(&Column::ints(Type::Timestamp, times), &zone).unwrap().as_ints()[..], want, "{name}");
            }
        }
    }
}
