//! Cancellations and corrections.
//!
//! An amendment acts only on ticks of its own id and time, and no region splits those, so each region is amended alone.

use std::collections::HashMap;

use ticklake_core::expr::{Typed, bind};
use ticklake_core::plan::{Corrections, Named, Period};
use ticklake_core::{Batch, Column, Dictionary, Error, Result, Type, Value};

use crate::eval;
use crate::planner::{Wanted, expect};
use crate::scan::{Runs, Ticks};

pub(crate) struct Amendments {
    /// The name of the ticks' time column.
    time: String,
    cancels: Typed,
    corrects: Typed,
    originals: Vec<(String, Typed)>,
    replacements: Vec<(String, Typed)>,
    /// The `replacements` before they take their columns' types.
    written: Vec<(String, Typed)>,
    /// The table of amendments, until it is loaded.
    source: Option<Ticks>,
    /// In order, for each id.
    by_id: HashMap<String, Vec<Amendment>>,
    /// A column for each of `replacements`.
    new_values: Vec<Column>,
}

struct Amendment {
    time: i64,
    is_cancellation: bool,
    /// A value for each of `originals`.
    originals: Vec<Value>,
    /// Its row in `new_values`.
    row: usize,
}

impl Amendments {
    pub(crate) fn new(corrections: &Corrections, ticks: &Ticks, source: Ticks) -> Result<Self> {
        let counterpart = |named: &Named| {
            let (ty, value) = (ticks.schema().field(&named.name)?.ty, bind(&named.expr, source.schema())?);
            let clash = || Error::invalid(format!("{} is a {}, but {} is a {ty}", named.expr, value.ty, named.name));
            ty.widen(value.ty).ok_or_else(clash)?;
            Ok((named.name.clone(), value, ty))
        };
        let original = |named| counterpart(named).map(|(name, value, _)| (name, value));
        let replacement = |named| counterpart(named).map(|(name, value, ty)| (name, value.cast(ty)));
        Ok(Self {
            time: ticks.time().to_owned(),
            cancels: expect(&corrections.cancels, source.schema(), Type::Boolean)?,
            corrects: expect(&corrections.corrects, source.schema(), Type::Boolean)?,
            originals: corrections.originals.iter().map(original).collect::<Result<_>>()?,
            replacements: corrections.replacements.iter().map(replacement).collect::<Result<_>>()?,
            written: corrections.replacements.iter().map(original).collect::<Result<_>>()?,
            source: Some(source),
            by_id: HashMap::new(),
            new_values: Vec::new(),
        })
    }

    /// The tick columns that are needed to match amendments.
    pub(super) fn reads(&self) -> impl Iterator<Item = &str> {
        self.originals.iter().map(|(name, _)| name.as_str()).chain([self.time.as_str()])
    }

    /// Reads the amendments that lie in the ticks' periods.
    pub(super) fn load(&mut self, periods: &[Period]) -> Result<()> {
        let Some(source) = self.source.take() else { return Ok(()) };
        let (time, id) = (source.time().to_owned(), source.id().to_owned());
        let rows = source.during_periods(periods).in_tick_order(&Wanted::All).collect("the table of corrections")?;
        let evaluate = |columns: &[(String, Typed)]| -> Result<Vec<Column>> {
            columns.iter().map(|(_, value)| eval::per_row(value, &rows)).collect()
        };
        let originals = evaluate(&self.originals)?;
        self.new_values = evaluate(&self.replacements)?;
        for ((name, _), (written, new)) in
            self.written.iter().zip(evaluate(&self.written)?.iter().zip(&self.new_values))
        {
            let is_rounded = |row: &usize| !written.is_null(*row) && !same(&written.value(*row), &new.value(*row));
            if let Some(row) = (0..rows.rows()).find(is_rounded) {
                let (value, ty) = (written.value(row), new.ty());
                return Err(Error::invalid(format!("a correction writes {value} to {name}, whose type is {ty}")));
            }
        }
        let (cancels, corrects) = (eval::per_row(&self.cancels, &rows)?, eval::per_row(&self.corrects, &rows)?);
        let (times, ids) = (rows.column(&time)?.as_ints(), rows.column(&id)?.as_text());
        for row in (0..rows.rows()).filter(|&row| cancels.as_ints()[row] == 1 || corrects.as_ints()[row] == 1) {
            self.by_id.entry(ids.get(row).to_owned()).or_default().push(Amendment {
                time: times[row],
                is_cancellation: cancels.as_ints()[row] == 1,
                originals: originals.iter().map(|column| column.value(row)).collect(),
                row,
            });
        }
        Ok(())
    }

    /// Writes the corrections into a batch, and returns the rows that are not cancelled.
    pub(super) fn apply(&self, batch: &mut Batch, runs: &Runs, ids: &Dictionary) -> Result<Vec<u32>> {
        let times = batch.column(&self.time)?.as_ints();
        let mut is_cancelled = vec![false; batch.rows()];
        // For each replaced column, the corrected ticks and the rows of their new values.
        let mut edits: Vec<HashMap<usize, usize>> = vec![HashMap::new(); self.replacements.len()];
        let replaced = |name: &str| self.replacements.iter().position(|(replaced, _)| replaced == name);
        let originals = self.originals.iter().map(|(name, _)| Ok((batch.column(name)?, replaced(name))));
        let originals = originals.collect::<Result<Vec<_>>>()?;

        for (&id, run) in runs.ids.iter().zip(runs.ranges().iter()) {
            let Some(amendments) = self.by_id.get(ids.get(id as usize)) else { continue };
            let amendments = &amendments[amendments.partition_point(|amendment| amendment.time < times[run.start])..];
            for amendment in amendments.iter().take_while(|amendment| amendment.time <= times[run.end - 1]) {
                let holds = |tick: usize, ((column, replaced), wanted): (&(&Column, Option<usize>), &Value)| {
                    let edited =
                        replaced.and_then(|place| Some(self.new_values[place].value(*edits[place].get(&tick)?)));
                    wanted.is_null() || same(wanted, &edited.unwrap_or_else(|| column.value(tick)))
                };
                let first = run.start + times[run.clone()].partition_point(|&time| time < amendment.time);
                let mut ticks = (first..run.end).take_while(|&tick| times[tick] == amendment.time);
                let matches = |&tick: &usize| {
                    !is_cancelled[tick]
                        && originals.iter().zip(&amendment.originals).all(|original| holds(tick, original))
                };
                let Some(tick) = ticks.find(matches) else { continue };
                is_cancelled[tick] = amendment.is_cancellation;
                for (edits, _) in edits.iter_mut().zip(&self.new_values).filter(|(_, new)| !new.is_null(amendment.row))
                {
                    edits.insert(tick, amendment.row);
                }
            }
        }

        let mut columns = batch.columns().to_vec();
        for (((name, _), new_values), edits) in self.replacements.iter().zip(&self.new_values).zip(edits) {
            let Some(place) = batch.schema().position(name).filter(|_| !edits.is_empty()) else { continue };
            let mut cells: Vec<(u32, u32)> = (0..batch.rows() as u32).map(|tick| (0, tick)).collect();
            edits.into_iter().for_each(|(tick, row)| cells[tick] = (1, row as u32));
            columns[place] = Column::gather(columns[place].ty(), &[&columns[place], new_values], &cells);
        }
        *batch = Batch::new(batch.schema().clone(), columns, batch.rows());
        Ok((0..).zip(is_cancelled).filter(|(_, is_cancelled)| !is_cancelled).map(|(row, _)| row).collect())
    }
}

/// Equality across the numeric types: a file of corrections may well hold a whole price as a long.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Int(_, a), Value::Int(_, b)) => a == b,
        (Value::Int(_, whole), Value::Float(float)) | (Value::Float(float), Value::Int(_, whole)) => {
            *whole as f64 == *float
        }
        _ => a == b,
    }
}
