//! What `getStats` computes: analytics, which are asked for by name, and the expressions of `agg`.

use ticklake_core::expr::Aggregate;
use ticklake_core::plan::Named;
use ticklake_core::{Error, Expr, Field, Result, Table, Type};
use ticklake_q::parse;

use crate::arguments::{Arguments, names};
use crate::output::Output;
use crate::scope::{Checked, Scope};
use crate::settings::Definition;
use crate::{Settings, agg};

/// With a column's name, each of these makes an analytic: `avgPrice`.
pub(crate) const OPERATIONS: [(&str, Aggregate); 7] = [
    ("first", Aggregate::First),
    ("last", Aggregate::Last),
    ("min", Aggregate::Min),
    ("max", Aggregate::Max),
    ("avg", Aggregate::Avg),
    ("sum", Aggregate::Sum),
    ("med", Aggregate::Med),
];

/// The analytics of a table with `price` and `volume`. `TWAP` is KX's formula, which does not weight by time.
pub(crate) const BUILT_IN: [(&str, &str); 3] = [
    ("VWAP", "volume wavg price"),
    ("turnover", "sum price*volume"),
    ("TWAP", "((first price)+(max price)+(min price)+last price)%4"),
];

/// Reads `analytics` and then `agg`, and adds their columns to `output`.
pub(super) fn read(
    arguments: Arguments<'_>,
    scope: &Scope<'_>,
    settings: &Settings,
    output: &mut Output,
) -> Result<Vec<Named>> {
    let defined = settings.analytics(&scope.table.name);
    check_defined(scope, defined)?;
    let analytics =
        |list| names(list)?.into_iter().map(|name| output.add(name, analytic(name, scope, defined)?)).collect();
    let mut columns: Vec<Named> = arguments.read("analytics", analytics)?.unwrap_or_default();
    columns.extend(arguments.read("agg", |agg| agg::read(agg, scope, output))?.into_iter().flatten());
    Ok(columns)
}

/// Finds any fault in a table's configured analytics.
pub(crate) fn check_defined(scope: &Scope<'_>, defined: &[Definition]) -> Result<()> {
    for definition in defined {
        definition.read(scope.now, |expr| match generated(&definition.name, scope.table)? {
            Some(meaning) => Err(Error::invalid(format!("this name already means {meaning}"))),
            None => scope.scratch().reduction(expr),
        })?;
    }
    Ok(())
}

pub(super) fn analytic(name: &str, scope: &Scope<'_>, defined: &[Definition]) -> Result<Checked> {
    let table = scope.table;
    if let Some(definition) = defined.iter().find(|definition| definition.name == name) {
        return definition.read(scope.now, |expr| scope.reduction(expr));
    }
    if let Some((_, text)) = BUILT_IN.iter().find(|built_in| built_in.0 == name) {
        let advice = "write it over this table's columns in agg, or define it in ticklake.toml";
        let refuse = |error| Error::invalid(format!("{name} is {text}: {error}; {advice}"));
        return scope.reduction(&parse(text, scope.now)?).map_err(refuse);
    }
    let expr = generated(name, table)?.ok_or_else(|| {
        let generated = table.schema.iter().flat_map(|field| {
            OPERATIONS
                .iter()
                .filter(|(_, operation)| suits(*operation, field.ty))
                .map(|(word, _)| prefixed(word, &field.name))
        });
        let others = defined.iter().map(|definition| definition.name.clone());
        Error::invalid(format!("table \"{}\" has no analytic \"{name}\"", table.name))
            .suggest(name, generated.chain(others).chain(BUILT_IN.map(|built_in| built_in.0.to_owned())))
    })?;
    scope.reduction(&expr)
}

/// What `name` means, if it is an operation and a column that suits it.
fn generated(name: &str, table: &Table) -> Result<Option<Expr>> {
    let Some((word, operation)) = OPERATIONS.into_iter().find(|(word, _)| name.starts_with(word)) else {
        return Ok(None);
    };
    let field = column_after(word, name, table)?.filter(|field| suits(operation, field.ty));
    Ok(field.map(|field| Expr::call(operation, [Expr::column(&field.name)])))
}

fn suits(operation: Aggregate, ty: Type) -> bool {
    match operation {
        Aggregate::First | Aggregate::Last => true,
        Aggregate::Sum => ty.is_number(),
        _ => ty.is_number() || ty == Type::Timestamp,
    }
}

fn capitalised(column: &str) -> impl Iterator<Item = char> {
    column.chars().take(1).flat_map(char::to_uppercase).chain(column.chars().skip(1))
}

/// `avg` and `price` make `avgPrice`.
pub(crate) fn prefixed(prefix: &str, column: &str) -> String {
    prefix.chars().chain(capitalised(column)).collect()
}

/// The column that makes `name` when it is [`prefixed`], if there is one.
pub(super) fn column_after<'a>(prefix: &str, name: &str, table: &'a Table) -> Result<Option<&'a Field>> {
    let Some(rest) = name.strip_prefix(prefix) else { return Ok(None) };
    let mut fields = table.schema.iter().filter(|field| capitalised(&field.name).eq(rest.chars()));
    match (fields.next(), fields.next()) {
        (Some(one), Some(other)) => {
            Err(Error::invalid(format!("\"{name}\" could mean the column \"{}\" or \"{}\"", one.name, other.name)))
        }
        (only, _) => Ok(only),
    }
}
