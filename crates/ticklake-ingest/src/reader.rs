//! Makes a batch of the table's schema from some rows of one input.

use std::ops::Range;

use ticklake_core::time::{DAY, Zone, show_date, show_timestamp};
use ticklake_core::{Batch, Column, Error, NO_ROW, NULL, Result, Table, Type, Value};

use crate::arrow;
use crate::cell::{self, Basis, Misfit, Reading, Repeated, Spelling, Times};
use crate::layout::Layout;
use crate::piece::Rows;
use crate::source::{Source, SourceColumn};

/// How long after the midnight of its date a tick may be: a session can run into the next day.
const LONGEST_DATE: i128 = 2 * DAY as i128;

pub(crate) struct Reader<'a> {
    pub(crate) input: usize,
    pub(crate) source: &'a Source,
    pub(crate) spelling: Spelling,
    pub(crate) layout: &'a Layout,
    pub(crate) table: &'a Table,
    /// Why each of the table's columns has its type.
    pub(crate) bases: &'a [Basis],
}

/// A batch, and the later times that its ticks may have if the clocks repeated some.
pub(crate) struct Read {
    pub(crate) batch: Batch,
    pub(crate) later_times: Option<Column>,
}

impl<'a> Reader<'a> {
    pub(crate) fn read(&self, rows: &Rows) -> Result<Read> {
        let mut later_times = None;
        let columns = self.table.schema.iter().enumerate().map(|(slot, field)| {
            let Some(column) = self.layout.feed(self.input, slot).map(|at| &self.source.contents.columns[at]) else {
                return Ok(match self.source.options.id_value.as_deref().filter(|_| self.layout.is_id(slot)) {
                    Some(id) => Column::repeat(&Value::from(id), rows.len()),
                    None => Column::nulls(field.ty, rows.len()),
                });
            };
            let is_time = self.layout.keys.is_some_and(|[time, _]| time == slot);
            let reading = self.reading(column, field.ty, self.bases[slot], is_time);
            if !is_time {
                return self
                    .values(rows, column, &reading)
                    .map_err(|misfit| self.refusal(rows, column, &reading, misfit));
            }
            let times =
                |repeated| self.times(rows, column, &Reading { times: Times { repeated, ..reading.times }, ..reading });
            times(Repeated::Refuse).or_else(|_| {
                later_times = Some(times(Repeated::Later)?);
                times(Repeated::Earlier)
            })
        });
        let batch = Batch::new(self.table.schema.clone(), columns.collect::<Result<_>>()?, rows.len());
        Ok(Read { batch, later_times })
    }

    fn reading(&self, column: &'a SourceColumn, ty: Type, basis: Basis, is_tick_time: bool) -> Reading<'a> {
        static UTC: Zone = Zone::UTC;
        let Source { options, contents, date, .. } = self.source;
        Reading {
            ty,
            basis,
            is_sampled: self.source.is_sampled(),
            spelling: self.spelling,
            times: Times {
                zone: options.tz.as_ref().unwrap_or(&UTC),
                date: *date,
                format: options.time_format.as_ref(),
                epoch_unit: &column.epoch_unit,
                is_tick_time,
                repeated: Repeated::Refuse,
            },
            is_positional: contents.text.as_ref().is_some_and(|text| !text.is_padded)
                && column.name.to_lowercase().contains("cond"),
        }
    }

    fn refusal(&self, rows: &Rows, column: &SourceColumn, reading: &Reading, Misfit { row, why }: Misfit) -> Error {
        let name = &column.name;
        let advice = match (reading.basis, rows) {
            (Basis::Inferred | Basis::NoValues, Rows::Text(_)) => {
                format!("; to keep the column as text, give --type {name}=symbol")
            }
            (Basis::Fixed, _) if matches!(reading.ty, Type::Int | Type::Long) => {
                let fits = |ty| self.values(rows, column, &Reading { ty, ..*reading }).is_ok();
                let wider = [Type::Long, Type::Float].into_iter().find(|ty| fits(*ty));
                wider.map(|ty| format!("; to widen the table's column, give --type {name}={ty}")).unwrap_or_default()
            }
            _ => String::new(),
        };
        Error::invalid(format!("{}, column \"{name}\": {why}{advice}", rows.place(row)))
    }

    /// A column other than the tick's time.
    fn values(&self, rows: &Rows, column: &SourceColumn, reading: &Reading) -> Result<Column, Misfit> {
        let Some(scale) = column.scale else { return unscaled(rows, 0..rows.len(), column, reading) };
        let as_floats = Reading { ty: Type::Float, basis: Basis::Asked, ..*reading };
        let floats = unscaled(rows, 0..rows.len(), column, &as_floats)?;
        let fraction = || floats.as_floats().iter().position(|value| value.fract().abs() > 0.0);
        if let Some(row) = column.scales_only_whole.then(fraction).flatten() {
            let why = format!("{} has a fraction, but the first rows do not; leave out --preset", floats.value(row));
            return Err(Misfit { row, why });
        }
        let scaled = scale.apply(&floats);
        if reading.ty == Type::Float { Ok(scaled) } else { arrow::cast(&scaled, reading) }
    }

    /// The ticks' times, from one column or two.
    fn times(&self, rows: &Rows, column: &SourceColumn, reading: &Reading) -> Result<Column> {
        let refuse = |misfit| self.refusal(rows, column, reading, misfit);
        let Some(date_column) = &self.source.date_column else {
            return times_on_date(rows, 0..rows.len(), column, reading).map_err(refuse);
        };
        let [date_format, format] = reading.times.format.map(|format| format.halves()).unwrap_or_default();
        let mut of_dates = self.reading(date_column, Type::Date, Basis::Fixed, true);
        of_dates.times.format = date_format.as_ref();
        let dates = unscaled(rows, 0..rows.len(), date_column, &of_dates)
            .and_then(|dates| required(dates, "date"))
            .map_err(|misfit| self.refusal(rows, date_column, &of_dates, misfit))?;
        let (mut times, mut start) = (Vec::with_capacity(rows.len()), 0);
        for run in dates.as_ints().chunk_by(|a, b| a == b) {
            let on_date =
                Reading { times: Times { date: Some(run[0]), format: format.as_ref(), ..reading.times }, ..*reading };
            let read = times_on_date(rows, start..start + run.len(), column, &on_date);
            times.extend_from_slice(
                read.map_err(|Misfit { row, why }| refuse(Misfit { row: start + row, why }))?.as_ints(),
            );
            start += run.len();
        }
        Ok(Column::ints(Type::Timestamp, times).null_free(true))
    }
}

fn unscaled(rows: &Rows, range: Range<usize>, column: &SourceColumn, reading: &Reading) -> Result<Column, Misfit> {
    let values = match rows {
        Rows::Text(records) => cell::read(records.cells(column.place, range), reading)?,
        Rows::Arrow { batch, .. } => arrow::read(&batch.column(column.place).slice(range.start, range.len()), reading)?,
    };
    // Text that is spelt as the null is gone already. This finds `0.0` for `0`, and the nulls of other formats.
    let null = column.null.as_ref().and_then(|null| cell::read([null.as_bytes()].into_iter(), reading).ok());
    let Some(null) = null.map(|null| null.value(0)) else { return Ok(values) };
    let kept = (0..values.len()).map(|row| if values.value(row) == null { NO_ROW } else { row as u32 });
    Ok(values.take_or_null(&kept.collect::<Vec<_>>()))
}

fn required(values: Column, what: &str) -> Result<Column, Misfit> {
    match values.has_nulls().then(|| values.as_ints().iter().position(|value| *value == NULL)).flatten() {
        Some(row) => Err(Misfit { row, why: format!("there is no {what}, and every tick needs one") }),
        None => Ok(values.null_free(true)),
    }
}

/// Ticks' times, which must be of the reading's date if it has one.
fn times_on_date(rows: &Rows, range: Range<usize>, column: &SourceColumn, reading: &Reading) -> Result<Column, Misfit> {
    let times = required(unscaled(rows, range, column, reading)?, "time")?;
    let Some(date) = reading.times.date else { return Ok(times) };
    let midnight = reading.times.zone.instant(i128::from(date) * i128::from(DAY));
    match times.as_ints().iter().position(|time| !(0..LONGEST_DATE).contains(&(i128::from(*time) - midnight))) {
        Some(row) => {
            let (time, date) = (show_timestamp(times.as_ints()[row]), show_date(date));
            Err(Misfit { row, why: format!("{time} UTC is not of {date}, the date that is given for it") })
        }
        None => Ok(times),
    }
}
