//! The reference tables that KX's arguments read, and the columns that they rely on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ticklake_core::expr::RowFunction;
use ticklake_core::{Batch, Catalog, Error, NULL, Result, Table, Type};

/// The name of a table's column, if its type is of the kind that is wanted.
pub(super) fn column_of_kind<'a>(
    table: &'a Table,
    name: &str,
    kind: &str,
    fits: impl Fn(Type) -> bool,
) -> Result<&'a str> {
    let field = table.field(name)?;
    fits(field.ty).then_some(field.name.as_str()).ok_or_else(|| {
        Error::invalid(format!(
            "column \"{name}\" of table \"{}\" must hold {kind}, but its type is {}",
            table.name, field.ty
        ))
    })
}

fn reference<'a>(catalog: &'a dyn Catalog, name: &str) -> Result<(&'a Table, Batch)> {
    let table = catalog.table(name)?;
    if table.time.is_some() {
        return Err(Error::invalid(format!(
            "\"{name}\" must be a reference table, but it was loaded with a time column"
        )));
    }
    Ok((table, catalog.reference(name)?))
}

/// The function that replaces each `id` by the value of `column` in its last row of `Instrument`.
pub(super) fn id_mapping(catalog: &dyn Catalog, id: &str, column: &str) -> Result<RowFunction> {
    let (table, rows) = reference(catalog, "Instrument").map_err(|error| error.about(column))?;
    let texts = |name| Ok(rows.column(column_of_kind(table, name, "text", Type::is_text)?)?.as_text().iter());
    let pairs = texts(id)?.zip(texts(column)?);
    let mut mapping = BTreeMap::new();
    mapping.extend(pairs.map(|(id, replacement): (&str, &str)| (id.to_owned(), replacement.to_owned())));
    mapping.retain(|_, replacement| !replacement.is_empty());
    Ok(RowFunction::Lookup(Arc::new(mapping)))
}

/// Each exchange's dates in `ExchangeHolidayCal`.
pub(super) fn holiday_calendar(catalog: &dyn Catalog) -> Result<BTreeMap<String, BTreeSet<i64>>> {
    let (table, rows) = reference(catalog, "ExchangeHolidayCal")?;
    let exchanges = rows.column(column_of_kind(table, "exchangeID", "text", Type::is_text)?)?.as_text();
    let dates = rows.column(column_of_kind(table, "date", "dates", |ty| ty == Type::Date)?)?.as_ints();
    let mut calendar: BTreeMap<String, BTreeSet<i64>> = BTreeMap::new();
    for (exchange, date) in exchanges.iter().zip(dates.iter()) {
        calendar.entry(exchange.to_owned()).or_default().extend(Some(*date).filter(|date| *date != NULL));
    }
    Ok(calendar)
}
