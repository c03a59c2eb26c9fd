//! Random ticks, settings and requests. Prices are multiples of a quarter, so their sums are exact in any order.

use fastrand::Rng;
use serde_json::{Value as Json, json};
use ticklake::{Field, Table, Type};
use ticklake_core::Value;
use ticklake_core::time::{DAY, HOUR, MINUTE, SECOND, show_timestamp};

use crate::support::Row;

/// From 2024-02-28, around the end of a month, a week's end and New York's change of clocks.
pub(crate) const DATES: [i64; 6] = [19781, 19782, 19783, 19791, 19792, 19793];

const COLUMNS: [(&str, Type); 11] = [
    ("ts", Type::Timestamp),
    ("sym", Type::Symbol),
    ("price", Type::Float),
    ("volume", Type::Long),
    ("lots", Type::Int),
    ("venue", Type::Symbol),
    ("note", Type::String),
    ("odd", Type::Boolean),
    ("delay", Type::Timespan),
    ("settles", Type::Date),
    ("fee", Type::Float),
];

/// Expressions that roll up. Each has an aggregate that no other has, nor any default column.
pub(crate) const EXACT: [&str; 14] = [
    "(max price*volume)-min price",
    "count i",
    "sum price>10",
    "avg ts",
    "sum delay",
    "lots wsum price",
    "price wavg volume",
    "max ts.minute",
    "?[(last price+1)>first price;first venue;last venue]",
    "max odd",
    "avg delay",
    "(min settles)+1",
    "(sum volume*venue=`X)%sum volume",
    "last null note",
];

/// Expressions that do not.
pub(crate) const INEXACT: [&str; 4] = ["dev price", "count distinct venue", "sum price>avg price", "last sums volume"];

pub(crate) fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

/// The table, before or after it gains its last column.
pub(crate) fn table(has_fee: bool) -> Table {
    let columns = COLUMNS.iter().take(COLUMNS.len() - usize::from(!has_fee));
    let schema = columns.map(|(name, ty)| Field::new(*name, *ty)).collect();
    Table { name: "Trade".into(), schema, time: Some("ts".into()), id: Some("sym".into()) }
}

/// A tick, in one of so few minutes that bars have several and times repeat.
pub(crate) fn tick(rng: &mut Rng, table: &Table, date: i64) -> Row {
    let minute = pick(rng, &[0, 1, 270, 300, 870, 871, 874, 930, 1439]);
    let time = date * DAY + minute * MINUTE + pick(rng, &[0, 0, 20 * SECOND, MINUTE - 1]);
    let value = |field: &Field| match field.ty {
        Type::Timestamp => Value::Int(field.ty, time),
        Type::Symbol if field.name == "sym" => pick(rng, &["A", "A", "B", "C"]).into(),
        Type::Boolean => rng.bool().into(),
        _ if rng.u8(..6) == 0 => Value::Null,
        Type::Float => (f64::from(rng.u8(..80)) / 4.0).into(),
        Type::Symbol | Type::String => pick(rng, &["X", "Y", "Z"]).into(),
        ty => Value::Int(ty, rng.i64(0..9)),
    };
    table.schema.iter().map(value).collect()
}

/// The default minute columns, each with whether the day bars have it and whether it rolls up.
pub(crate) fn default_columns(table: &Table) -> Vec<(String, bool, bool)> {
    let mut columns = Vec::new();
    for field in table.schema.iter() {
        let operations = ["first", "last", "min", "max", "avg", "sum", "med"];
        for operation in operations.into_iter().take(if field.ty.is_number() { 7 } else { 2 }) {
            let name = format!("{operation}{}{}", field.name[..1].to_uppercase(), &field.name[1..]);
            columns.push((name, !["avg", "med"].contains(&operation), operation != "med"));
        }
    }
    columns.extend(["VWAP", "turnover", "TWAP"].map(|name| (name.to_owned(), false, true)));
    columns
}

/// A request that `getBars` and `getStats` both answer, of the `exact` analytics or, for single minutes, of `all`.
pub(crate) fn request(rng: &mut Rng, exact: &[&str], all: &[&str]) -> Json {
    let unit = pick(rng, &["", "minute", "hour", "hour", "day", "day", "week", "month"]);
    let is_of_whole_dates = rng.bool() && unit != "minute";
    let offset = |rng: &mut Rng| if is_of_whole_dates { 0 } else { pick(rng, &[0, 1, 271, 300, 871, 900]) * MINUTE };
    let start = pick(rng, &DATES) * DAY + offset(rng);
    let days = if unit == "minute" { 0 } else { rng.i64(0..13) };
    let end = start + days * DAY + if is_of_whole_dates { DAY } else { offset(rng) + HOUR };
    let zones = ["UTC", "America/New_York", "Asia/Kolkata"];
    let mut request = json!({
        "table": "Trade",
        "startTS": show_timestamp(start),
        "endTS": show_timestamp(end),
        "inputTZ": if is_of_whole_dates && rng.u8(..4) > 0 { "UTC" } else { pick(rng, &zones) },
        "outputTZ": pick(rng, &zones),
        "idList": pick(rng, &["", "", "A", "C"]),
        "fill": pick(rng, &["", "", "null", "zero", "forward", "linear"]),
        "granularityUnit": unit,
    });
    let mut length = 0;
    if !unit.is_empty() {
        let lengths: &[i64] = if unit == "hour" { &[1, 5, 24, 48] } else { &[1, 1, 2, 3] };
        for argument in ["granularity", "movingWindowSize"].into_iter().take(rng.usize(1..=2)) {
            length = pick(rng, lengths);
            request[argument] = length.into();
        }
    }
    if rng.u8(..4) == 0 {
        request["temporality"] = "slice".into();
        request["slice"] = json!(pick(rng, &[["09:30", "14:32"], ["23:00", "04:31"], ["00:00", "24:00"]]));
    }
    let mut analytics = if unit == "minute" && length == 1 { all } else { exact }.to_vec();
    rng.shuffle(&mut analytics);
    analytics.sort_by_key(|name| !name.starts_with("own"));
    analytics.truncate(rng.usize(1..12));
    request["analytics"] = json!(analytics);
    request
}
