//! Arrow arrays as columns. Plain 64-bit values are shared, not copied.

use std::io::Write;
use std::sync::OnceLock;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    ArrowPrimitiveType, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, Float16Type, Float32Type,
    Float64Type,
};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{ArrowNativeType, NullBuffer, ScalarBuffer};
use arrow_schema::{DataType, TimeUnit};
use ticklake_core::time::{self, Moment, Zone};
use ticklake_core::{Column, Data, Error, NO_ROW, NULL, Text, TextBuilder, Type};

use crate::DecimalMark;
use crate::cell::{self, Basis, Clock, Fault, Misfit, Reading, Repeated, Spelling, Times};

/// The column type that holds an Arrow type's values.
pub fn counterpart(data_type: &DataType) -> Option<Type> {
    use DataType::*;
    Some(match data_type {
        Boolean => Type::Boolean,
        Int8 | Int16 | Int32 | UInt8 | UInt16 => Type::Int,
        Int64 | UInt32 | UInt64 => Type::Long,
        Float16 | Float32 | Float64 => Type::Float,
        Decimal32(_, 0) | Decimal64(_, 0) | Decimal128(_, 0) | Decimal256(_, 0) => Type::Long,
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => Type::Float,
        Utf8 | LargeUtf8 | Utf8View => Type::Symbol,
        Timestamp(..) => Type::Timestamp,
        Date32 | Date64 => Type::Date,
        Time32(_) | Time64(_) | Duration(_) => Type::Timespan,
        Dictionary(_, values) if **values == Null => Type::Symbol,
        Dictionary(_, values) => counterpart(values)?,
        _ => return None,
    })
}

/// Reads an array as a column of the reading's type.
pub(crate) fn read(array: &ArrayRef, reading: &Reading) -> Result<Column, Misfit> {
    let Some(own_type) = counterpart(array.data_type()).filter(|_| array.logical_null_count() < array.len()) else {
        return Ok(Column::nulls(reading.ty, array.len()));
    };
    let is_alike = own_type.is_text() && reading.ty.is_text() || (own_type, reading.ty) == (Type::Int, Type::Long);
    let column = convert(array, &Reading { ty: if is_alike { reading.ty } else { own_type }, ..*reading })?;
    if column.ty() == reading.ty { Ok(column) } else { cast(&column, reading) }
}

/// Reads an array as a column of a type, as an ingest with no options would.
///
/// # Errors
/// If a value does not fit the type.
pub fn read_array(array: &ArrayRef, ty: Type) -> Result<Column, Error> {
    let (zone, epoch_unit) = (&Zone::UTC, &OnceLock::new());
    let times = Times { zone, date: None, format: None, epoch_unit, is_tick_time: false, repeated: Repeated::Refuse };
    let spelling = Spelling::default();
    let reading = Reading { ty, basis: Basis::Fixed, is_sampled: false, spelling, times, is_positional: false };
    read(array, &reading).map_err(|misfit| Error::invalid(misfit.why))
}

/// The values of a text array that has no dictionary.
pub(super) fn texts(array: &dyn Array, ty: Type) -> Option<Text> {
    fn collect<'a>(values: impl Iterator<Item = Option<&'a str>>, ty: Type) -> Text {
        let values = values.map(Option::unwrap_or_default);
        if ty == Type::String {
            return Text::plain(values);
        }
        let mut builder = TextBuilder::default();
        values.for_each(|value| builder.push(value));
        builder.finish()
    }
    match array.data_type() {
        DataType::Utf8 => Some(collect(array.as_string::<i32>().iter(), ty)),
        DataType::LargeUtf8 => Some(collect(array.as_string::<i64>().iter(), ty)),
        DataType::Utf8View => Some(collect(array.as_string_view().iter(), ty)),
        _ => None,
    }
}

/// An array as its counterpart, which is the reading's type.
fn convert(array: &dyn Array, reading: &Reading) -> Result<Column, Misfit> {
    use DataType::*;
    let nanoseconds = |unit: &TimeUnit| match unit {
        TimeUnit::Second => time::SECOND,
        TimeUnit::Millisecond => time::MILLISECOND,
        TimeUnit::Microsecond => time::MICROSECOND,
        TimeUnit::Nanosecond => 1,
    };
    let ints = match array.data_type() {
        Utf8 | LargeUtf8 | Utf8View => {
            return Ok(Column::text(reading.ty, texts(array, reading.ty).expect("the array is text")));
        }
        Dictionary(..) => return look_up(array, reading),
        Float16 => return Ok(floats::<Float16Type>(array, |value| value.to_f64())),
        Float32 => return Ok(floats::<Float32Type>(array, f64::from)),
        Float64 => return Ok(floats::<Float64Type>(array, |value| value)),
        Decimal32(_, scale) => return decimals::<Decimal32Type>(array, reading, *scale, |digits| Some(digits.into())),
        Decimal64(_, scale) => return decimals::<Decimal64Type>(array, reading, *scale, |digits| Some(digits.into())),
        Decimal128(_, scale) => return decimals::<Decimal128Type>(array, reading, *scale, Some),
        Decimal256(_, scale) => return decimals::<Decimal256Type>(array, reading, *scale, |digits| digits.to_i128()),
        Boolean => array.as_boolean().iter().map(|value| value.map_or(NULL, i64::from)).collect(),
        Int8 => scaled::<i8>(array, reading, 1)?,
        Int16 => scaled::<i16>(array, reading, 1)?,
        Int32 | Date32 => scaled::<i32>(array, reading, 1)?,
        UInt8 => scaled::<u8>(array, reading, 1)?,
        UInt16 => scaled::<u16>(array, reading, 1)?,
        UInt32 => scaled::<u32>(array, reading, 1)?,
        UInt64 => scaled::<u64>(array, reading, 1)?,
        Int64 => longs(array, reading, 1)?,
        Time32(unit) => scaled::<i32>(array, reading, nanoseconds(unit))?,
        Time64(unit) | Duration(unit) => longs(array, reading, nanoseconds(unit))?,
        Date64 => each(&native::<i64>(array), array.nulls(), NULL, reading, |ms| {
            Ok(ms.div_euclid(time::DAY / time::MILLISECOND))
        })?,
        Timestamp(unit, zone) => timestamps(array, reading, nanoseconds(unit), zone.is_some())?,
        other => unreachable!("{other} has no counterpart"),
    };
    Ok(Column::ints(reading.ty, ints))
}

fn native<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// Converts each value that is not null.
fn each<T: ArrowNativeType, U: ArrowNativeType>(
    values: &[T],
    nulls: Option<&NullBuffer>,
    null: U,
    reading: &Reading,
    convert: impl Fn(T) -> Result<U, Fault>,
) -> Result<ScalarBuffer<U>, Misfit> {
    let mut converted = Vec::with_capacity(values.len());
    for (row, &value) in values.iter().enumerate() {
        let value = if nulls.is_some_and(|nulls| nulls.is_null(row)) { Ok(null) } else { convert(value) };
        converted.push(value.map_err(|fault| reading.misfit(row, format!("{:?}", values[row]).as_bytes(), fault))?);
    }
    Ok(converted.into())
}

fn scaled<T: ArrowNativeType + TryInto<i64>>(
    array: &dyn Array,
    reading: &Reading,
    factor: i64,
) -> Result<ScalarBuffer<i64>, Misfit> {
    each(&native::<T>(array), array.nulls(), NULL, reading, |value| {
        let value = value.try_into().ok().and_then(|value| value.checked_mul(factor));
        value.filter(|value| *value != NULL).ok_or(Fault::OutOfRange)
    })
}

/// The array's own memory, if it has no null and every value is `allowed`.
fn shared(array: &dyn Array, allowed: impl Fn(i64) -> bool) -> Option<ScalarBuffer<i64>> {
    // Folding without an early exit vectorises.
    Some(native(array))
        .filter(|values| array.null_count() == 0 && values.iter().fold(true, |all, value| all & allowed(*value)))
}

fn longs(array: &dyn Array, reading: &Reading, factor: i64) -> Result<ScalarBuffer<i64>, Misfit> {
    let unchanged = (factor == 1).then(|| shared(array, |value| value != NULL)).flatten();
    unchanged.map_or_else(|| scaled::<i64>(array, reading, factor), Ok)
}

/// Timestamps with a zone are instants already. Those without are read in the zone of the options.
fn timestamps(array: &dyn Array, reading: &Reading, unit: i64, has_zone: bool) -> Result<ScalarBuffer<i64>, Misfit> {
    let is_utc = has_zone || reading.times.zone.name() == "UTC";
    if let Some(values) = (is_utc && unit == 1).then(|| shared(array, |time| time::ALL_TIME.contains(&time))).flatten()
    {
        return Ok(values);
    }
    let (clock, values) = (Clock::new(reading.times), native::<i64>(array));
    let moment = |count: i64| Moment { wall: i128::from(count) * i128::from(unit), offset: is_utc.then_some(0) };
    each(&values, array.nulls(), NULL, reading, |count| clock.instant(moment(count))).map_err(
        |Misfit { row, .. }| {
            let Moment { wall, .. } = moment(values[row]);
            let shown = time::checked(wall)
                .map_or_else(|| time::show_date(wall.div_euclid(time::DAY.into()) as i64), time::show_timestamp);
            reading.misfit(row, shown.as_bytes(), clock.instant(moment(values[row])).err().unwrap_or(Fault::OutOfRange))
        },
    )
}

fn floats<T: ArrowPrimitiveType>(array: &dyn Array, widen: impl Fn(T::Native) -> f64) -> Column {
    let is_plain = |bits: i64| bits != (-0.0_f64).to_bits() as i64 && !f64::from_bits(bits as u64).is_nan();
    if T::DATA_TYPE == DataType::Float64 && shared(array, is_plain).is_some() {
        return Column::floats(native::<f64>(array));
    }
    // Adding zero turns -0 into 0.
    let values = array.as_primitive::<T>().iter().map(|value| value.map(&widen).filter(|value| !value.is_nan()));
    Column::floats(values.map(|value| value.map_or(f64::NAN, |value| value + 0.0)).collect::<Vec<_>>())
}

/// A decimal becomes the float that prints as it, which every one of up to 15 digits has.
fn decimals<T: ArrowPrimitiveType>(
    array: &dyn Array,
    reading: &Reading,
    scale: i8,
    widen: impl Fn(T::Native) -> Option<i128>,
) -> Result<Column, Misfit> {
    const SHORT: u128 = 10_u128.pow(15);
    let values = array.as_primitive::<T>().values();
    if scale == 0 {
        let long = |digits| i64::try_from(widen(digits)?).ok().filter(|value| *value != NULL);
        return Ok(Column::ints(
            Type::Long,
            each(values, array.nulls(), NULL, reading, |digits| long(digits).ok_or(Fault::OutOfRange))?,
        ));
    }
    let float = |digits| {
        let (mut digits, mut scale) = (widen(digits).ok_or(Fault::OutOfRange)?, i32::from(scale));
        while digits.unsigned_abs() >= SHORT && digits % 10 == 0 {
            (digits, scale) = (digits / 10, scale - 1);
        }
        match (digits.unsigned_abs() < SHORT, scale) {
            // Both are exact, so their quotient is the nearest float.
            (true, 0..=18) => Ok(digits as i64 as f64 / 10_i64.pow(scale as u32) as f64),
            (false, _) if reading.basis != Basis::Asked => Err(Fault::Inexact),
            _ => format!("{digits}e{}", -scale).parse().map_err(|_| Fault::OutOfRange),
        }
    };
    each(values, array.nulls(), f64::NAN, reading, float).map(Column::floats)
}

fn look_up(array: &dyn Array, reading: &Reading) -> Result<Column, Misfit> {
    let dictionary = array.as_any_dictionary();
    let mut keys: Vec<u32> = match array.as_dictionary_opt::<arrow_array::types::Int32Type>() {
        Some(usual) => usual.keys().values().iter().map(|key| *key as u32).collect(),
        None => dictionary.normalized_keys().into_iter().map(|key| key as u32).collect(),
    };
    if let Some(nulls) = dictionary.keys().nulls() {
        keys.iter_mut().zip(nulls).filter(|(_, is_valid)| !is_valid).for_each(|(key, _)| *key = NO_ROW);
    }
    let entries = convert(dictionary.values(), reading).map_err(|misfit| Misfit {
        row: keys.iter().position(|key| *key as usize == misfit.row).unwrap_or(0),
        ..misfit
    })?;
    Ok(entries.take_or_null(&keys))
}

/// Changes a column's type by way of text, so that what fits a column is the same in every format.
pub(crate) fn cast(column: &Column, reading: &Reading) -> Result<Column, Misfit> {
    // The times of a kdb+ table usually take this way. If one is refused, the way by text says why.
    if (column.ty(), reading.ty) == (Type::Timespan, Type::Timestamp) && !column.has_nulls() {
        let clock = Clock::new(reading.times);
        let times = column.as_ints().iter().map(|span| clock.on_date(Moment { wall: (*span).into(), offset: None }));
        if let Ok(times) = times.collect::<Result<Vec<_>, _>>() {
            return Ok(Column::ints(reading.ty, times));
        }
    }
    if let Data::Text(text) = column.data() {
        return cell::read((0..column.len()).map(|row| text.get(row).as_bytes()), reading);
    }
    let (mut text, mut bounds) = (Vec::new(), vec![0]);
    for row in 0..column.len() {
        if !column.is_null(row) {
            write_value(&mut text, column, row, reading.ty);
        }
        bounds.push(text.len());
    }
    let spelling = Spelling { decimal: Some(DecimalMark::Point), date_order: None };
    cell::read(bounds.windows(2).map(|cell| &text[cell[0]..cell[1]]), &Reading { spelling, ..*reading })
}

fn write_value(out: &mut Vec<u8>, column: &Column, row: usize, target: Type) {
    let int = || column.as_ints()[row];
    match column.ty() {
        Type::Timestamp => time::write_timestamp(out, int()),
        Type::Date => time::write_date(out, int()),
        Type::Timespan => time::write_timespan(out, int()),
        Type::Boolean if target.is_text() => out.extend_from_slice(if int() == 1 { b"true" } else { b"false" }),
        Type::Float => write!(out, "{}", column.as_floats()[row]).expect("a Vec takes any write"),
        _ => out.extend_from_slice(itoa::Buffer::new().format(int()).as_bytes()),
    }
}
