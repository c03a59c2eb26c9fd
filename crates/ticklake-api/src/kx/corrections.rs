//! `applyCanCor`: what the columns of the table `CanCor` mean for a table of ticks.

use ticklake_core::expr::Comparison;
use ticklake_core::plan::{Corrections, Named};
use ticklake_core::{Catalog, Error, Expr, Field, Result, Table, Type};

use super::analytics::{column_after, prefixed};
use super::reference::column_of_kind;

/// The amendments to the ticks of `table`.
pub(super) fn of(table: &Table, catalog: &dyn Catalog) -> Result<Corrections> {
    let amendments = catalog.table("CanCor")?;
    let (time, id) = amendments.time_and_id()?;
    let kind = column_of_kind(amendments, "canCorType", "text", Type::is_text)?;
    let (mut originals, mut replacements) = (Vec::new(), Vec::new());
    for field in amendments.schema.iter().filter(|field| ![time, id, kind].contains(&field.name.as_str())) {
        match (column_after("orig", &field.name, table)?, column_after("new", &field.name, table)?) {
            (Some(column), _) => originals.push(amending(column, field)?),
            (_, Some(Field { name, .. })) if [&table.time, &table.id].iter().any(|key| key.as_ref() == Some(name)) => {
                return Err(Error::invalid(format!("CanCor's \"{}\" would change a tick's time or id", field.name)));
            }
            (_, Some(column)) => replacements.push(amending(column, field)?),
            // A column that both tables have, such as a sequence number, amends nothing.
            _ if table.schema.has(&field.name) => {}
            _ => {
                let known = table.schema.names().flat_map(|name| [prefixed("orig", name), prefixed("new", name)]);
                let refusal = format!("CanCor's \"{}\" has no counterpart in table \"{}\"", field.name, table.name);
                return Err(Error::invalid(refusal).suggest(&field.name, known));
            }
        }
    }
    let is = |word: &str| Expr::call(Comparison::Equal, [Expr::column(kind), Expr::literal(word)]);
    let (cancels, corrects) = (is("Cancellation"), is("Correction"));
    Ok(Corrections { table: amendments.name.clone(), cancels, corrects, originals, replacements })
}

/// A column of ticks, with the column of `CanCor` that holds values for it.
fn amending(column: &Field, values: &Field) -> Result<Named> {
    // Files often hold whole prices, and dataframes hold integers with gaps as floats.
    let are_both = |kind: fn(Type) -> bool| kind(column.ty) && kind(values.ty);
    if !(column.ty == values.ty || are_both(Type::is_number) || are_both(Type::is_text)) {
        let (name, ty) = (&values.name, values.ty);
        return Err(Error::invalid(format!(
            "CanCor's \"{name}\" is a {ty}, but \"{}\" is a {}",
            column.name, column.ty
        )));
    }
    Ok(Named::new(&column.name, Expr::column(&values.name)))
}
