//! Columns of values.
//!
//! As in q, a null is a value and not a bit beside one: the least `i64`, NaN, or empty text. So a kernel is one loop over
//! one slice, and "null equals null and is below everything" is plain comparison for all but floats.

mod arrow;
mod blocks;
mod combine;
mod dictionary;
mod text;

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, ScalarBuffer};
pub use blocks::{BLOCK_ROWS, Blocks};
pub use dictionary::Dictionary;
pub use text::{Text, TextBuilder};

use crate::{Type, Value, simd};

/// The null of every type that is held as `i64`.
pub const NULL: i64 = i64::MIN;

/// A row number that [`Column::take_or_null`] answers with null.
pub const NO_ROW: u32 = u32::MAX;

/// A column's values, in one of three representations.
#[derive(Debug, Clone)]
pub enum Data {
    /// Booleans, integers and temporal values.
    Ints(ScalarBuffer<i64>),
    /// Floats.
    Floats(ScalarBuffer<f64>),
    /// Symbols and strings.
    Text(Text),
}

/// Immutable values of one type. Cloning and slicing share the memory.
#[derive(Debug, Clone)]
pub struct Column {
    ty: Type,
    data: Data,
    null_free: bool,
    blocks: Option<Arc<Blocks>>,
}

impl Column {
    fn new(ty: Type, data: Data) -> Self {
        Self { ty, data, null_free: false, blocks: None }
    }

    /// A column of a type that is held as `i64`.
    pub fn ints(ty: Type, values: impl Into<ScalarBuffer<i64>>) -> Self {
        Self::new(ty, Data::Ints(values.into()))
    }

    /// A column of floats.
    pub fn floats(values: impl Into<ScalarBuffer<f64>>) -> Self {
        Self::new(Type::Float, Data::Floats(values.into()))
    }

    /// A column of symbols or strings.
    pub fn text(ty: Type, text: Text) -> Self {
        Self::new(ty, Data::Text(text))
    }

    /// A column of symbols.
    pub fn symbols<S: AsRef<str>>(values: impl IntoIterator<Item = S>) -> Self {
        Self::text(Type::Symbol, Text::plain(values).sorted())
    }

    /// One value, `rows` times.
    pub fn repeat(value: &Value, rows: usize) -> Self {
        match value {
            Value::Null => Self::nulls(value.ty(), rows),
            Value::Int(ty, value) => Self::ints(*ty, vec![*value; rows]),
            Value::Float(value) => Self::floats(vec![*value; rows]),
            Value::Text(text) => Self::text(Type::Symbol, Text::repeat(0, rows, Dictionary::sorted([text]))),
        }
    }

    /// `rows` nulls.
    pub fn nulls(ty: Type, rows: usize) -> Self {
        Self::repeat(&Value::null(ty), rows).with_type(ty)
    }

    /// The same values under another type of the same representation.
    #[must_use]
    pub fn with_type(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    /// The same numbers under a type that is at least as wide.
    #[must_use]
    pub fn widened(self, ty: Type) -> Self {
        match (&self.data, ty) {
            (Data::Ints(whole), Type::Float) => {
                Self::floats(simd::map(whole, |value| if value == NULL { f64::NAN } else { value as f64 }))
            }
            _ => self.with_type(ty),
        }
    }

    /// Records that the column is known to hold no null, which spares a search for them.
    #[must_use]
    pub fn null_free(self, null_free: bool) -> Self {
        Self { null_free, ..self }
    }

    /// Whether the column is known to hold no null.
    pub fn is_null_free(&self) -> bool {
        self.null_free
    }

    /// Records the extremes of the stored blocks that the rows lie in.
    #[must_use]
    pub fn with_blocks(self, blocks: Option<Blocks>) -> Self {
        Self { blocks: blocks.map(Arc::new), ..self }
    }

    /// The extremes of the rows' blocks, if the column is as it was stored.
    pub fn blocks(&self) -> Option<&Blocks> {
        self.blocks.as_deref()
    }

    /// What the values mean.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// The values.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match &self.data {
            Data::Ints(values) => values.len(),
            Data::Floats(values) => values.len(),
            Data::Text(text) => text.codes().len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// About how much memory the rows take.
    pub fn bytes(&self) -> usize {
        match &self.data {
            Data::Text(text) => text.bytes(),
            _ => self.len() * 8,
        }
    }

    /// The values of a column that is held as `i64`. Panics on any other, which type checking rules out.
    pub fn as_ints(&self) -> &ScalarBuffer<i64> {
        let Data::Ints(values) = &self.data else { panic!("a {} column is not held as integers", self.ty) };
        values
    }

    /// The values of a float column. Panics on any other, which type checking rules out.
    pub fn as_floats(&self) -> &ScalarBuffer<f64> {
        let Data::Floats(values) = &self.data else { panic!("a {} column is not held as floats", self.ty) };
        values
    }

    /// The values of a text column. Panics on any other, which type checking rules out.
    pub fn as_text(&self) -> &Text {
        let Data::Text(text) = &self.data else { panic!("a {} column is not held as text", self.ty) };
        text
    }

    /// The value in one row.
    pub fn value(&self, row: usize) -> Value {
        match &self.data {
            Data::Ints(values) => Value::Int(self.ty, values[row]),
            Data::Floats(values) => Value::Float(values[row]),
            Data::Text(text) => text.get(row).into(),
        }
    }

    /// Whether one row is null.
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        match &self.data {
            Data::Ints(values) => values[row] == NULL,
            Data::Floats(values) => values[row].is_nan(),
            Data::Text(text) => text.get(row).is_empty(),
        }
    }

    /// Whether any row is null.
    pub fn has_nulls(&self) -> bool {
        !self.null_free
            && match &self.data {
                Data::Ints(values) => simd::reduce(values, false, |found, value| found | (value == NULL)),
                Data::Floats(values) => simd::reduce(values, false, |found, value| found | value.is_nan()),
                Data::Text(text) => text.dictionary().has_null() && text.iter().any(str::is_empty),
            }
    }

    /// A range of rows, without copying.
    #[must_use]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let data = match &self.data {
            Data::Ints(values) => Data::Ints(values.slice(rows.start, rows.len())),
            Data::Floats(values) => Data::Floats(values.slice(rows.start, rows.len())),
            Data::Text(text) => Data::Text(text.with_codes(text.codes().slice(rows.start, rows.len()))),
        };
        Self::new(self.ty, data).null_free(self.null_free)
    }

    /// The listed rows.
    #[must_use]
    pub fn take(&self, rows: &[u32]) -> Self {
        fn take<T: ArrowNativeType>(values: &[T], rows: &[u32]) -> ScalarBuffer<T> {
            rows.iter().map(|&row| values[row as usize]).collect::<Vec<T>>().into()
        }
        let data = match &self.data {
            Data::Ints(values) => Data::Ints(take(values, rows)),
            Data::Floats(values) => Data::Floats(take(values, rows)),
            Data::Text(text) => Data::Text(text.with_codes(take(text.codes(), rows))),
        };
        Self::new(self.ty, data).null_free(self.null_free)
    }
}

/// Equal types and values, whatever the dictionaries.
impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        (self.ty, self.len()) == (other.ty, other.len())
            && (0..self.len()).all(|row| self.value(row) == other.value(row))
    }
}
