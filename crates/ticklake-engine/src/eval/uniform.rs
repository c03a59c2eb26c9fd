//! Functions that give each row a value from its neighbours in its group.

use ticklake_core::expr::{Comparison, Function, RowFunction, Uniform};
use ticklake_core::{Column, Error, NO_ROW, NULL, Result, Type, Value};

use super::row::{self, choose};
use crate::aggregate;
use crate::ranges::Ranges;

/// `parameter` is the left argument, of the functions that have one.
pub(super) fn apply(
    function: Uniform,
    parameter: Value,
    values: &Column,
    groups: Ranges,
    gives: Type,
) -> Result<Column> {
    let with_previous = |operator: RowFunction, at_first: Column| {
        let changes = row::apply(&operator, &[values.clone(), shift(values, groups, 1)], gives)?;
        let mut is_first = vec![0; values.len()];
        groups.iter().filter(|rows| !rows.is_empty()).for_each(|rows| is_first[rows.start] = 1);
        Ok(choose(&Column::ints(Type::Boolean, is_first), &at_first, &changes))
    };
    let arguments = std::slice::from_ref(values);
    match (function, parameter) {
        (Uniform::Prev, _) => Ok(shift(values, groups, 1)),
        (Uniform::Next, _) => Ok(shift(values, groups, -1)),
        (Uniform::Xprev, Value::Int(_, rows)) if rows != NULL => Ok(shift(values, groups, rows)),
        (Uniform::Fills, _) => Ok(fills(values, groups)),
        (Uniform::Deltas, _) if values.ty().is_point() => with_previous(RowFunction::Subtract, Column::nulls(gives, 1)),
        (Uniform::Deltas, _) => with_previous(RowFunction::Subtract, values.clone()),
        (Uniform::Ratios, _) => with_previous(RowFunction::Divide, values.clone()),
        (Uniform::Differ, _) => {
            with_previous(RowFunction::Compare(Comparison::NotEqual), Column::repeat(&true.into(), 1))
        }
        (Uniform::Running(aggregate), _) => aggregate::running(aggregate, arguments, groups),
        (Uniform::Moving(aggregate), Value::Int(_, rows @ 1..)) => {
            aggregate::over(aggregate, arguments, groups.trailing(rows as usize).ranges())
        }
        (Uniform::Ema, Value::Float(weight)) if !weight.is_nan() => Ok(ema(weight, values.as_floats(), groups)),
        (_, parameter) => {
            Err(Error::invalid(format!("{} cannot take {parameter}", Function::Uniform(function).name())))
        }
    }
}

/// Each row's value from `back` rows before it, or null beyond the group.
fn shift(values: &Column, groups: Ranges, back: i64) -> Column {
    let mut sources = Vec::with_capacity(values.len());
    for group in groups.iter() {
        let source = |row: usize| row.wrapping_sub(back as usize);
        sources.extend(group.clone().map(source).map(|row| if group.contains(&row) { row as u32 } else { NO_ROW }));
    }
    values.take_or_null(&sources)
}

fn fills(values: &Column, groups: Ranges) -> Column {
    let mut sources = Vec::with_capacity(values.len());
    for group in groups.iter() {
        let mut latest = group.start;
        sources.extend(group.map(|row| {
            latest = if values.is_null(row) { latest } else { row };
            latest as u32
        }));
    }
    values.take(&sources)
}

fn ema(weight: f64, values: &[f64], groups: Ranges) -> Column {
    let mut averages = Vec::with_capacity(values.len());
    for group in groups.iter() {
        let mut average = None;
        averages.extend(values[group].iter().map(|&value| {
            if !value.is_nan() {
                average = Some(average.map_or(value, |previous| weight * value + (1.0 - weight) * previous));
            }
            average.unwrap_or(f64::NAN)
        }));
    }
    Column::floats(averages)
}
