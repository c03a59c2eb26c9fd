//! Rows of values, into a database and out of an answer.

use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, DurationNanosecondType, Float64Type, Int32Type, Int64Type, TimestampNanosecondType,
};
use arrow_array::{Array, RecordBatch, RecordBatchIterator};
use serde_json::Value as Json;
use ticklake::{Answer, Database, IngestOptions, Input, Limits, Result, Schema, Table, TierOptions, Type};
use ticklake_core::time::Zone;
use ticklake_core::{Batch, Column, NULL, Text, Value};

pub(crate) type Row = Vec<Value>;

/// Opens a database that works on so many threads.
pub(crate) fn open(folder: &Path, threads: usize) -> Database {
    Database::open_with(folder, Limits { threads, memory: 1 << 30 }).unwrap()
}

/// Moves every date to Parquet.
#[allow(dead_code)]
pub(crate) fn make_cold(database: &Database) {
    database.tier(&TierOptions::default(), &|_, _| ()).unwrap();
}

/// Adds rows to a table, in one ingest.
pub(crate) fn ingest(database: &Database, table: &Table, rows: &[Row]) {
    write(database, table, rows, false);
}

/// Adds rows to a table, perhaps in place of those that it has on their dates.
pub(crate) fn write(database: &Database, table: &Table, rows: &[Row], replace: bool) {
    write_batch(database, table, &batch(table, rows), replace).unwrap();
}

pub(crate) fn batch(table: &Table, rows: &[Row]) -> Batch {
    let columns =
        table.schema.iter().enumerate().map(|(place, field)| column(field.ty, rows.iter().map(|row| &row[place])));
    Batch::new(table.schema.clone(), columns.collect(), rows.len())
}

pub(crate) fn to_arrow(batch: &Batch) -> RecordBatch {
    let arrays = batch.columns().iter().map(|column| column.to_arrow(&Zone::UTC).unwrap());
    RecordBatch::try_from_iter(batch.schema().names().zip(arrays)).unwrap()
}

/// How many rounds to run: few, unless `TICKLAKE_LONG` is set.
#[allow(dead_code)]
pub(crate) fn scaled(quick: usize, long: usize) -> usize {
    if std::env::var_os("TICKLAKE_LONG").is_some() { long } else { quick }
}

pub(crate) fn write_batch(database: &Database, table: &Table, batch: &Batch, replace: bool) -> Result<()> {
    let batch = to_arrow(batch);
    let options = IngestOptions {
        time: table.time.clone(),
        id: table.id.clone(),
        reference: table.time.is_none(),
        types: table.schema.iter().map(|field| (field.name.clone(), field.ty)).collect(),
        replace,
        ..IngestOptions::default()
    };
    let input = Input::Arrow(Box::new(RecordBatchIterator::new([Ok(batch.clone())], batch.schema())));
    database.ingest(&table.name, vec![input], &options, &|_, _| ()).map(drop)
}

fn column<'a>(ty: Type, values: impl Iterator<Item = &'a Value>) -> Column {
    match ty {
        Type::Float => Column::floats(values.map(|value| float(value).unwrap_or(f64::NAN)).collect::<Vec<_>>()),
        Type::Symbol | Type::String => Column::text(ty, Text::plain(values.map(text))),
        _ => Column::ints(ty, values.map(|value| int(value).unwrap_or(NULL)).collect::<Vec<_>>()),
    }
}

/// The text of a value, which for null is empty.
pub(crate) fn text(value: &Value) -> &str {
    if let Value::Text(text) = value { text } else { "" }
}

/// The value of an integer or a time that is not null.
pub(crate) fn int(value: &Value) -> Option<i64> {
    if let Value::Int(_, int) = value { Some(*int) } else { None }
}

/// The value of a number that is not null.
pub(crate) fn float(value: &Value) -> Option<f64> {
    match *value {
        Value::Float(float) => Some(float),
        Value::Int(ty, int) if ty.is_number() => Some(int as f64),
        _ => None,
    }
}

/// The columns and rows that answer a request, as read from Arrow. Timestamps are what their zone's clocks show.
pub(crate) fn ask(database: &Database, api: &str, request: &Json) -> Result<(Schema, Vec<Row>)> {
    let answer = database.query(api, request)?;
    Ok((answer.columns().clone(), rows_of(answer)?))
}

/// An answer's rows.
pub(crate) fn rows_of(answer: Answer) -> Result<Vec<Row>> {
    let schema = answer.columns().clone();
    let mut rows = Vec::new();
    for batch in answer.collect()? {
        let mut new_rows = vec![Row::new(); batch.num_rows()];
        for (array, field) in batch.columns().iter().zip(schema.iter()) {
            for (row, value) in new_rows.iter_mut().enumerate() {
                value.push(cell(array, field.ty, row));
            }
        }
        rows.extend(new_rows);
    }
    Ok(rows)
}

fn cell(array: &dyn Array, ty: Type, row: usize) -> Value {
    match ty {
        _ if array.is_null(row) => Value::Null,
        Type::Boolean => array.as_boolean().value(row).into(),
        Type::Int => Value::Int(ty, array.as_primitive::<Int32Type>().value(row).into()),
        Type::Long => array.as_primitive::<Int64Type>().value(row).into(),
        Type::Float => array.as_primitive::<Float64Type>().value(row).into(),
        Type::String => array.as_string::<i32>().value(row).into(),
        Type::Symbol => {
            let symbols = array.as_dictionary::<Int32Type>();
            cell(symbols.values(), Type::String, symbols.key(row).unwrap())
        }
        Type::Date => Value::Int(ty, array.as_primitive::<Date32Type>().value(row).into()),
        Type::Timestamp => {
            let times = array.as_primitive::<TimestampNanosecondType>();
            let wall = match times.timezone().unwrap() {
                "UTC" => times.value(row),
                zone => zone.parse::<Zone>().unwrap().wall(times.value(row)).try_into().unwrap(),
            };
            Value::Int(ty, wall)
        }
        _ => Value::Int(ty, array.as_primitive::<DurationNanosecondType>().value(row)),
    }
}

/// Where two lists of rows first differ. Floats may differ by rounding, but a zero must be exact.
pub(crate) fn difference(got: &[Row], want: &[Row]) -> Option<String> {
    let is_same = |(got, want): (&Value, &Value)| match (got, want) {
        (Value::Float(got), Value::Float(want)) if want.is_normal() => (got - want).abs() <= 1e-9 * want.abs() + 1e-12,
        _ => got == want,
    };
    let show = |row: Option<&Row>| {
        row.map_or("missing".to_owned(), |row| row.iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
    };
    let differs = |place: &usize| match (got.get(*place), want.get(*place)) {
        (Some(got), Some(want)) => got.len() != want.len() || !got.iter().zip(want).all(is_same),
        _ => true,
    };
    let place = (0..got.len().max(want.len())).find(differs)?;
    Some(format!(
        "row {place} of {} is\n  {}\nbut should be\n  {}",
        got.len(),
        show(got.get(place)),
        show(want.get(place))
    ))
}
