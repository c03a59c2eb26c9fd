//! Replaces nulls within groups.

use ticklake_core::expr::{RowFunction, Typed};
use ticklake_core::order::{Grouping, label_rows};
use ticklake_core::plan::{Fill, FillMethod, Named};
use ticklake_core::{Batch, Column, Expr, Field, NO_ROW, Result, Schema, Type};

use super::Step;
use crate::planner::expect;
use crate::stream::in_morsels;
use crate::{Stream, eval};

/// The columns that a fill needs beside those that it fills.
pub(crate) fn fill_reads(fill: &Fill) -> impl Iterator<Item = &str> {
    let along = if let FillMethod::Linear { along } = &fill.method { along.as_deref() } else { None };
    fill.by.iter().map(String::as_str).chain(along)
}

pub(crate) fn fill(input: Stream, fill: &Fill) -> Result<Stream> {
    let suits = |field: &Field| {
        fill.columns.contains(&field.name) && (field.ty.is_number() || fill.method == FillMethod::Forward)
    };
    let is_filled: Vec<bool> = input.schema.iter().map(suits).collect();
    let gives = |(field, is_filled): (&Field, &bool)| match fill.method {
        FillMethod::Linear { .. } if *is_filled => Field::new(&field.name, Type::Float),
        _ => field.clone(),
    };
    let schema: Schema = input.schema.iter().zip(&is_filled).map(gives).collect();
    match &fill.method {
        FillMethod::Zero => return zero(input, &is_filled),
        FillMethod::Linear { along: Some(along) } => {
            drop(expect(&Expr::column(along), &input.schema, Type::Timestamp)?)
        }
        _ => {}
    }
    let fill = fill.clone();
    Ok(input.defer(schema.clone(), move |input| {
        let context = input.context.clone();
        let batch = input.collect("a fill")?;
        let keys = batch.select(&fill.by)?;
        let (labels, examples) = label_rows(&keys.columns().iter().collect::<Vec<_>>(), batch.rows());
        let columns = context.map((0..schema.len()).collect(), |place| {
            let (field, column) = (&batch.schema()[place], &batch.columns()[place]);
            match &fill.method {
                FillMethod::Linear { along } if is_filled[place] => {
                    let floats = eval::per_row(&Typed::column(&field.name, field.ty).cast(Type::Float), &batch)?;
                    let times = along.as_ref().map(|along| batch.column(along)).transpose()?;
                    Ok(linear(
                        floats,
                        &Grouping::by_labels(&labels, examples.len()),
                        times.map(|times| &times.as_ints()[..]),
                    ))
                }
                _ if is_filled[place] && column.has_nulls() => Ok(forward(column, &labels, examples.len())),
                _ => Ok(column.clone()),
            }
        })?;
        Ok(in_morsels(&Batch::new(schema, columns, batch.rows())))
    }))
}

fn zero(input: Stream, is_filled: &[bool]) -> Result<Stream> {
    let column = |(field, is_filled): (&Field, &bool)| match is_filled {
        true => {
            Named::new(&field.name, Expr::call(RowFunction::Coalesce, [Expr::literal(0), Expr::column(&field.name)]))
        }
        false => Named::column(&field.name),
    };
    let columns: Vec<Named> = input.schema.iter().zip(is_filled).map(column).collect();
    Ok(Step::project(&columns, &input.schema)?.over(input))
}

fn forward(column: &Column, labels: &[u32], groups: usize) -> Column {
    let mut latest = vec![NO_ROW; groups];
    let source = |(row, &label): (usize, &u32)| {
        let latest = &mut latest[label as usize];
        *latest = std::hint::select_unpredictable(column.is_null(row), *latest, row as u32);
        (*latest).min(row as u32)
    };
    column.take(&labels.iter().enumerate().map(source).collect::<Vec<_>>())
}

fn linear(column: Column, groups: &Grouping, times: Option<&[i64]>) -> Column {
    if !column.has_nulls() {
        return column;
    }
    let known = column.as_floats();
    let mut values = known.to_vec();
    for rows in groups.iter() {
        let value = |place: usize| known[rows[place] as usize];
        let position = |place: usize| times.map_or(place as i128, |times| times[rows[place] as usize].into());
        let mut before = None;
        for after in (0..rows.len()).filter(|&place| !value(place).is_nan()) {
            let Some(before) = before.replace(after) else { continue };
            let length = (position(after) - position(before)) as f64;
            for place in before + 1..after {
                let share = (position(place) - position(before)) as f64 / length;
                let rise = if share > 0.0 && value(after) != value(before) {
                    (value(after) - value(before)) * share
                } else {
                    0.0
                };
                values[rows[place] as usize] = value(before) + rise;
            }
        }
    }
    Column::floats(values)
}
