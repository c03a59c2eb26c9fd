//! How `getStats` divides time.

use serde_json::Value as Json;
use ticklake_core::plan::{Buckets, Grid, Holidays, Rack};
use ticklake_core::time::{DAY, HOUR, MINUTE, SECOND, Zone, days_from_months, months_from_days};
use ticklake_core::{Catalog, Error, Result, Table, Type};

use super::reference::{column_of_kind, holiday_calendar};
use super::selection::Selection;
use crate::arguments::{Arguments, boolean, choice, expected, positive};

pub(super) const ARGUMENTS: &[&str] = &["granularityUnit", "granularity", "movingWindowSize", "applyHolidayCalendar"];

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Elapsed(i64),
    Day,
    Week,
    Month,
}

const UNITS: [(&str, Unit); 6] = [
    ("second", Unit::Elapsed(SECOND)),
    ("minute", Unit::Elapsed(MINUTE)),
    ("hour", Unit::Elapsed(HOUR)),
    ("day", Unit::Day),
    ("week", Unit::Week),
    ("month", Unit::Month),
];

/// Reads the buckets, unless the request makes one of its whole period.
pub(super) fn read(
    arguments: Arguments<'_>,
    selection: &Selection<'_>,
    catalog: &dyn Catalog,
) -> Result<Option<Buckets>> {
    let calendar = arguments.written("applyHolidayCalendar");
    let calendar = calendar.filter(|value| *value == "" || arguments.has("applyHolidayCalendar"));
    let calendar = calendar.filter(|value| boolean(value) != Ok(false));
    if calendar.is_some() {
        arguments.need("applyHolidayCalendar", &["fill", "granularityUnit"])?;
    }
    for name in ["granularity", "movingWindowSize"].into_iter().filter(|name| arguments.has(name)) {
        arguments.need(name, &["granularityUnit"])?;
    }
    let Some(unit) = arguments.read("granularityUnit", |unit| choice(unit, &UNITS))? else { return Ok(None) };

    let steps = if unit == Unit::Week { 7 } else { 1 };
    let length = |units| positive(units)?.checked_mul(steps).ok_or_else(|| expected("fewer weeks", units));
    let holidays = calendar.map(|value| holidays(value, selection.scope.table, catalog)).transpose();
    let holidays = holidays.map_err(|error| error.about("applyHolidayCalendar"))?;
    let rack = |zone: &Zone| Rack { holidays: holidays.unwrap_or(Holidays::Dates([].into())), zone: zone.clone() };
    Ok(Some(Buckets {
        column: selection.time.to_owned(),
        name: selection.time.to_owned(),
        grid: grid(unit, selection.period.start, &selection.zone)?,
        size: arguments.read("granularity", length)?.unwrap_or(steps),
        period: selection.period.clone(),
        window: arguments.read("movingWindowSize", length)?,
        rack: arguments.has("fill").then(|| rack(&selection.zone)),
    }))
}

/// Elapsed units count from `start`, and calendar units from the local midnight that begins the one which holds it.
fn grid(unit: Unit, start: i64, zone: &Zone) -> Result<Grid> {
    const THURSDAY: i64 = 3;
    let date = || zone.wall(start).div_euclid(DAY.into()) as i64;
    let midnight = |date: i64| {
        date.checked_mul(DAY)
            .ok_or_else(|| Error::invalid("startTS: its bucket would begin before the first timestamp"))
    };
    Ok(match unit {
        Unit::Elapsed(unit) => Grid::Elapsed { origin: start, unit },
        Unit::Day => Grid::Days { origin: midnight(date())?, zone: zone.clone() },
        // Weeks begin on Monday, and day 0 was a Thursday.
        Unit::Week => Grid::Days { origin: midnight(date() - (date() + THURSDAY).rem_euclid(7))?, zone: zone.clone() },
        Unit::Month => {
            Grid::Months { origin: midnight(days_from_months(months_from_days(date())))?, zone: zone.clone() }
        }
    })
}

/// Reads true, an exchange's name, or empty text for every exchange.
fn holidays(value: &Json, table: &Table, catalog: &dyn Catalog) -> Result<Holidays> {
    let mut calendar = holiday_calendar(catalog)?;
    match value.as_str() {
        _ if boolean(value).is_ok() => {
            let column = column_of_kind(table, "tradedExchange", "text", Type::is_text)?.to_owned();
            calendar.remove("");
            Ok(Holidays::ByExchange { column, calendar })
        }
        Some("") => Ok(Holidays::Dates(calendar.into_values().flatten().collect())),
        Some(exchange) => calendar.remove(exchange).map(Holidays::Dates).ok_or_else(|| {
            Error::invalid(format!("ExchangeHolidayCal has no exchange \"{exchange}\""))
                .suggest(exchange, calendar.keys())
        }),
        None => Err(expected("true, false or an exchange", value)),
    }
}
