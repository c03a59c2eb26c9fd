//! Derives a table's bars from its columns and the settings, and finds every fault in those before any work.

use ticklake_core::expr::{Aggregate, RowFunction, bind};
use ticklake_core::plan::Named;
use ticklake_core::{Error, Expr, Field, Result, Table, Type};

use super::pieces::{Piece, Pieces};
use super::{BarColumn, BarTable, Bars, Level};
use crate::Settings;
use crate::kx::{BUILT_IN, OPERATIONS, check_defined, prefixed};
use crate::scope::Scope;
use crate::settings::Definition;

/// The operations whose columns the day bars have too.
const OF_DAY: [Aggregate; 5] = [Aggregate::First, Aggregate::Last, Aggregate::Min, Aggregate::Max, Aggregate::Sum];

impl Bars {
    /// The bars of a table.
    ///
    /// # Errors
    /// If it is a reference table, or its settings do not fit it. The refusal then names the file, the line and the key.
    pub fn of(source: &Table, settings: &Settings) -> Result<Self> {
        let (time, id) = source.time_and_id()?;
        let configured = settings.bars(&source.name);
        let now = ticklake_core::time::now();
        let mut pieces = Pieces { ticks: &source.schema, id, list: Vec::new() };
        let (mut columns, mut daily) = (Vec::new(), Vec::new());
        for (Named { name, expr }, is_daily) in kept(minute_columns(source, settings)?, source, settings)? {
            columns.push(pieces.add(&name, expr)?);
            daily.extend(is_daily.then(|| columns.len() - 1));
        }
        let shown = |column: &BarColumn| Named::new(&column.name, column.of_bar.clone());
        let minute = table(source, Level::Minute, &pieces.list, columns.iter().map(shown).collect())?;

        let merged =
            |piece: &Piece| Some(Piece { field: piece.field.clone(), expr: piece.merged.clone()?, merged: None });
        let mut day_pieces: Vec<Piece> = pieces.list.iter().filter_map(merged).collect();
        let mut day_shown: Vec<Named> = daily.iter().map(|&place| shown(&columns[place])).collect();
        let mut day_functions = Vec::new();
        for definition in configured.iter().flat_map(|bars| &bars.day) {
            let name = &definition.name;
            let piece = definition.read(now, |expr| {
                refuse_if(
                    day_shown.iter().any(|column| column.name == *name) || [time, id].contains(&&**name),
                    "the day bars already have a column of this name",
                )?;
                Piece::of(substitute(expr, &minute)?, &minute.stored.schema)
            })?;
            day_shown.push(Named::new(name, Expr::column(&piece.field.name)));
            day_functions.push(Named::new(name, piece.expr.clone()));
            day_pieces.extend(day_pieces.iter().all(|kept| kept.field != piece.field).then_some(piece));
        }
        let day = table(source, Level::Day, &day_pieces, day_shown)?;

        let query = |definition: &Definition| {
            let is_of_days = |expr: &Expr| {
                expr.columns().iter().any(|column| day_functions.iter().any(|function| function.name == *column))
            };
            definition.read(now, |expr| match substitute(expr, &minute) {
                Err(_) if is_of_days(expr) => {
                    substitute(expr, &day).map(|_| Named::new(&definition.name, expr.clone()))
                }
                checked => checked.map(|_| Named::new(&definition.name, expr.clone())),
            })
        };
        let queries = configured.iter().flat_map(|bars| &bars.queries).map(query).collect::<Result<_>>()?;
        let (time, id, source) = (time.to_owned(), id.to_owned(), source.name.clone());
        Ok(Self { time, id, source, minute, day, columns, day_functions, queries, foreign: Vec::new() })
    }
}

fn refuse_if(is_refused: bool, why: &str) -> Result<()> {
    if is_refused { Err(Error::invalid(why)) } else { Ok(()) }
}

/// Every minute column as an expression over ticks, with whether the day bars have it too.
fn minute_columns(source: &Table, settings: &Settings) -> Result<Vec<(Named, bool)>> {
    let scope = Scope::new(source);
    let of_bars = settings.bars(&source.name).map_or(&[][..], |bars| &bars.analytics);
    let definitions = [settings.analytics(&source.name), of_bars];
    definitions.iter().try_for_each(|definitions| check_defined(&scope, definitions))?;
    let mut columns: Vec<(Named, bool)> = Vec::new();
    for field in source.schema.iter() {
        for (word, operation) in OPERATIONS.iter().take(if field.ty.is_number() { OPERATIONS.len() } else { 2 }) {
            let name = prefixed(word, &field.name);
            if columns.iter().any(|(column, _)| column.name == name) {
                return Err(Error::invalid(format!(
                    "two columns of \"{}\" would both give its bars a column {name}",
                    source.name
                )));
            }
            columns.push((
                Named::new(name, Expr::call(*operation, [Expr::column(&field.name)])),
                OF_DAY.contains(operation),
            ));
        }
    }
    if ["price", "volume"].iter().all(|name| source.field(name).is_ok_and(|field| field.ty.is_number())) {
        for (name, text) in BUILT_IN {
            columns.push((Named::new(name, ticklake_q::parse(text, scope.now)?), false));
        }
    }
    let mut defined: Vec<&str> = Vec::new();
    for definition in definitions.into_iter().flatten() {
        let name = definition.name.as_str();
        let place = columns.iter().position(|(column, _)| column.name == name);
        let expr = definition.read(scope.now, |expr| {
            let is_key = [&source.time, &source.id].iter().any(|key| key.as_deref() == Some(name));
            refuse_if(defined.contains(&name) || is_key, "the bars already have a column of this name")?;
            let expr = scope.reduction(expr)?.expr;
            refuse_if(
                !expr.columns().iter().all(|column| source.schema.has(column)),
                "bars cannot use the row number i",
            )?;
            Ok(expr)
        })?;
        defined.push(name);
        match place {
            Some(place) => columns[place].0.expr = expr,
            None => columns.push((Named::new(name, expr), false)),
        }
    }
    Ok(columns)
}

/// The columns that `only` lists, if it is given.
fn kept(mut columns: Vec<(Named, bool)>, source: &Table, settings: &Settings) -> Result<Vec<(Named, bool)>> {
    let Some((only, place)) = settings.bars(&source.name).and_then(|bars| bars.only.as_ref()) else {
        return Ok(columns);
    };
    let names = || columns.iter().map(|(column, _)| &column.name);
    let keys = source.time.iter().chain(&source.id);
    if let Some(unknown) = only.iter().find(|name| !names().chain(keys.clone()).any(|known| known == *name)) {
        return Err(not_a_column(unknown, &source.name, names()).about(place));
    }
    columns.retain(|(column, _)| only.contains(&column.name));
    Ok(columns)
}

fn not_a_column<'a>(name: &str, source: &str, known: impl Iterator<Item = &'a String>) -> Error {
    Error::invalid(format!("the minute bars of \"{source}\" have no column \"{name}\"")).suggest(name, known)
}

pub(super) fn find<'a>(columns: &'a [BarColumn], name: &str, source: &str) -> Result<&'a BarColumn> {
    columns
        .iter()
        .find(|column| column.name == name)
        .ok_or_else(|| not_a_column(name, source, columns.iter().map(|column| &column.name)))
}

fn table(source: &Table, level: Level, pieces: &[Piece], columns: Vec<Named>) -> Result<BarTable> {
    let (time, id) = source.time_and_id()?;
    let keys = [Field::new(time, Type::Timestamp), Field::new(id, Type::Symbol)];
    let schema = keys.into_iter().chain(pieces.iter().map(|piece| piece.field.clone())).collect();
    let stored = Table { name: level.stored_name(&source.name), schema, ..source.clone() };
    let shown: Vec<Named> = [time, id].into_iter().map(Named::column).chain(columns).collect();
    let field = |column: &Named| Ok(Field::new(&column.name, bind(&column.expr, &stored.schema)?.ty.stored()));
    let visible = Table {
        name: level.visible_name(&source.name),
        schema: shown.iter().map(field).collect::<Result<_>>()?,
        ..source.clone()
    };
    Ok(BarTable { visible, stored, shown, pieces: pieces.iter().map(Piece::named).collect() })
}

/// Checks an expression that reduces a table's visible columns, and gives it over the stored ones.
pub(crate) fn substitute(expr: &Expr, table: &BarTable) -> Result<Expr> {
    let expr = Scope::new(&table.visible).reduction(expr)?.expr;
    let stored = expr.rewrite(&mut |part| {
        let Expr::Column(name) = part else { return None };
        let place = table.visible.schema.position(name)?;
        // As a column, a minute or a month is a timespan or a date.
        let (values, ty) = (table.shown[place].expr.clone(), table.visible.schema[place].ty);
        Some(if matches!(ty, Type::Timespan | Type::Date) {
            Expr::call(RowFunction::Cast(ty), [values])
        } else {
            values
        })
    });
    bind(&stored, &table.stored.schema).map(|_| stored)
}
