//! Descriptions of the database, for clients.

use serde_json::{Value as Json, json};
use ticklake::{Database, Field, Result, TableInfo, Type};

use crate::api::Api;

/// The payload of KX's `getMeta`.
pub(crate) fn get_meta(database: &Database) -> Result<Json> {
    let column = |field: &Field| json!({"column": field.name, "typ": q_type(field.ty)});
    let schema = |TableInfo { table, .. }: TableInfo| {
        let columns: Json = table.schema.iter().map(column).collect();
        json!({"table": table.name, "prtnCol": table.time.unwrap_or_default(), "columns": columns})
    };
    Ok(json!({
        "rc": [], "dap": [], "agg": [], "assembly": [],
        "api": Api::all().map(|api| json!({"api": api.vendor_name, "params": api.arguments()})).collect::<Json>(),
        "schema": with_bars(database)?.into_iter().map(schema).collect::<Json>(),
    }))
}

/// The number that q gives to a vector of a stored type.
fn q_type(ty: Type) -> i16 {
    match ty.stored() {
        Type::Boolean => 1,
        Type::Int => 6,
        Type::Long => 7,
        Type::Float => 9,
        Type::String => 10,
        Type::Symbol => 11,
        Type::Timestamp => 12,
        Type::Date => 14,
        _ => 16,
    }
}

/// Every table, with its columns and dates.
pub(crate) fn tables(database: &Database) -> Result<Json> {
    let describe = |info: TableInfo| {
        let dates = info.dates.iter().map(|on| {
            json!({
                "date": on.date, "rows": on.rows, "bytes": on.bytes, "bars": on.bars.map(|state| state.name()),
                "tiers": on.tiers.iter().map(ToString::to_string).collect::<Json>(), "backends": on.backends,
            })
        });
        json!({
            "name": info.table.name, "time": info.table.time, "id": info.table.id, "rows": info.rows, "bytes": info.bytes,
            "columns": columns(&info.table.schema), "barTables": info.bar_tables, "source": info.source,
            "fault": info.fault.as_ref().map(ToString::to_string), "dates": dates.collect::<Json>(),
        })
    };
    Ok(with_bars(database)?.into_iter().map(describe).collect())
}

/// Each column's name and type.
pub(crate) fn columns(fields: &[Field]) -> Json {
    fields.iter().map(|field| json!({"name": field.name, "type": field.ty.name()})).collect()
}

/// The tables, and after them the tables of bars that the settings define.
fn with_bars(database: &Database) -> Result<Vec<TableInfo>> {
    let mut tables = database.tables()?;
    let names = tables.iter().filter(|info| info.fault.is_none()).flat_map(|info| &info.bar_tables);
    let bars = names.map(|name| database.table(name)).collect::<Result<Vec<_>>>()?;
    tables.extend(bars);
    Ok(tables)
}
