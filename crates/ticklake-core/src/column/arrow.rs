//! Columns as Arrow arrays. The 64-bit types and symbol codes are shared, not copied.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, DictionaryArray, DurationNanosecondArray, Float64Array, Int32Array,
    Int64Array, StringArray, TimestampNanosecondArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, TimeUnit};

use super::{Column, Data, NULL, Text};
use crate::time::Zone;
use crate::{Ceiling, Error, Result, Type, simd};

impl Type {
    /// The Arrow type of a result column. A timestamp carries `zone`.
    pub fn to_arrow(self, zone: &Zone) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int => DataType::Int32,
            Self::Long => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Symbol => DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()),
            Self::String => DataType::Utf8,
            Self::Month | Self::Date => DataType::Date32,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Nanosecond, Some(zone.name().into())),
            Self::Minute | Self::Second | Self::Time | Self::Timespan => DataType::Duration(TimeUnit::Nanosecond),
        }
    }
}

impl Column {
    /// The column as an array of type [`Type::to_arrow`].
    ///
    /// # Errors
    /// If a date or the amount of text is more than Arrow holds, or the type is not a stored one.
    pub fn to_arrow(&self, zone: &Zone) -> Result<ArrayRef> {
        let nulls = self.has_nulls().then(|| NullBuffer::new(self.validity()));
        Ok(match self.ty {
            Type::Float => Arc::new(Float64Array::new(self.as_floats().clone(), nulls)),
            Type::Long => Arc::new(Int64Array::new(self.as_ints().clone(), nulls)),
            Type::Timespan => Arc::new(DurationNanosecondArray::new(self.as_ints().clone(), nulls)),
            Type::Timestamp => {
                Arc::new(TimestampNanosecondArray::new(self.as_ints().clone(), nulls).with_timezone(zone.name()))
            }
            Type::Int => Arc::new(Int32Array::new(self.narrowed()?, nulls)),
            Type::Date => Arc::new(Date32Array::new(self.narrowed()?, nulls)),
            Type::Boolean => Arc::new(BooleanArray::new(simd::bits(self.as_ints(), |value| value == 1), nulls)),
            Type::Symbol => symbols(&self.as_text().sorted(), nulls),
            Type::String => strings(self.as_text(), nulls)?,
            other => return Err(Error::internal(format!("a result has a column of type {other}"))),
        })
    }

    fn validity(&self) -> BooleanBuffer {
        match &self.data {
            Data::Ints(values) => simd::bits(values, |value| value != NULL),
            Data::Floats(values) => simd::bits(values, |value| !value.is_nan()),
            Data::Text(text) => BooleanBuffer::collect_bool(self.len(), |row| !text.get(row).is_empty()),
        }
    }

    fn narrowed(&self) -> Result<ScalarBuffer<i32>> {
        let values = self.as_ints();
        let is_too_wide = |value: i64| (value != NULL) & (value != i64::from(value as i32));
        match simd::bits(values, is_too_wide).set_indices().next().map(|row| values[row]) {
            Some(value) => Err(Error::invalid(format!("overflow: {value} is out of range for a {}", self.ty))),
            None => Ok(simd::map(values, |value| value as i32).into()),
        }
    }
}

fn symbols(text: &Text, nulls: Option<NullBuffer>) -> ArrayRef {
    // The null entry is dropped, so that no dataframe shows it as a category.
    let keys = match text.dictionary().has_null() {
        true => text.codes().iter().map(|code| code.saturating_sub(1) as i32).collect(),
        false => ScalarBuffer::from(text.codes().inner().clone()),
    };
    // SAFETY: every code of a `Text` is an entry of its dictionary, and so every key that is not null is one of the
    // values. Stored codes have passed their checksum.
    Arc::new(unsafe { DictionaryArray::new_unchecked(Int32Array::new(keys, nulls), text.dictionary().arrow_values()) })
}

fn strings(text: &Text, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let entries = text.dictionary().entries();
    let span = |code: &u32| {
        entries.value_offsets()[*code as usize] as usize..entries.value_offsets()[*code as usize + 1] as usize
    };
    let lengths = text.codes().iter().map(|code| span(code).len());
    let bytes = lengths.clone().sum();
    Ceiling::check(bytes)?;
    if i32::try_from(bytes).is_err() {
        return Err(Error::invalid("a batch of the result holds over 2 GB of text in one column"));
    }
    let utf8 = match text.codes().first() {
        Some(first) if text.codes().array_windows().all(|[code, next]| code + 1 == *next) => {
            entries.values().slice_with_length(span(first).start, bytes)
        }
        _ => simd::concat(text.codes().iter().map(|code| &entries.value_data()[span(code)])).into(),
    };
    Ok(Arc::new(StringArray::try_new(OffsetBuffer::from_lengths(lengths), utf8, nulls).map_err(Error::internal)?))
}
