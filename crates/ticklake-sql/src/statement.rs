//! SQL whose values are kept apart from its text.

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use ticklake_core::time::{MICROSECOND, show_timestamp};
use ticklake_core::{Error, Result};

use crate::dialect::Dialect;

/// Marks a value's place in the text of a [`Sql`]. No name can hold it, since drivers take SQL as a C string.
pub(crate) const SLOT: &str = "\0";

/// A value to bind.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Bound {
    Long(i64),
    Float(f64),
    Text(String),
    /// A whole number of microseconds, in nanoseconds. It has no zone, since PostgreSQL's driver would end the
    /// transaction to bind one that has.
    Timestamp(i64),
}

/// Some SQL, and a value for each [`SLOT`] in it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sql {
    pub(crate) text: String,
    pub(crate) values: Vec<Bound>,
}

impl Sql {
    pub(crate) fn new(text: impl Into<String>, values: impl IntoIterator<Item = Bound>) -> Self {
        Self { text: text.into(), values: values.into_iter().collect() }
    }

    pub(crate) fn join(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let (texts, values): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.text, part.values)).unzip();
        Self { text: texts.join(separator), values: values.concat() }
    }

    pub(crate) fn between(self, before: &str, after: &str) -> Self {
        Self { text: format!("{before}{}{after}", self.text), ..self }
    }

    pub(crate) fn finish(self, dialect: Dialect) -> Statement {
        let mut pieces = self.text.split(SLOT);
        let start = pieces.next().unwrap_or_default().to_owned();
        let text = pieces.zip(1..).fold(start, |text, (piece, number)| text + &dialect.placeholder(number) + piece);
        Statement { text, values: self.values }
    }
}

/// The rows that a condition may keep, or with `None` all of them.
pub(crate) type Test = Option<Sql>;

pub(crate) fn all(tests: impl IntoIterator<Item = Test>) -> Test {
    let tests: Vec<Sql> = tests.into_iter().flatten().collect();
    (!tests.is_empty()).then(|| Sql::join(tests, " AND "))
}

pub(crate) fn any(tests: impl IntoIterator<Item = Test>) -> Test {
    let mut tests = tests.into_iter().collect::<Option<Vec<Sql>>>()?;
    match tests.len() {
        0 | 1 => Some(tests.pop().unwrap_or_else(|| Sql::new("FALSE", []))),
        _ => Some(Sql::join(tests, " OR ").between("(", ")")),
    }
}

/// SQL as a driver takes it.
#[derive(Debug, Clone)]
pub(crate) struct Statement {
    pub(crate) text: String,
    values: Vec<Bound>,
}

impl Statement {
    pub(crate) fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), values: Vec::new() }
    }

    pub(crate) fn after(&self, opening: &str) -> Self {
        Self { text: format!("{opening}{}", self.text), values: self.values.clone() }
    }

    /// The values as one row, if there are any.
    pub(crate) fn row(&self) -> Result<Option<RecordBatch>> {
        let column = |value: &Bound| -> ArrayRef {
            match value {
                Bound::Long(long) => Arc::new(Int64Array::from(vec![*long])),
                Bound::Float(float) => Arc::new(Float64Array::from(vec![*float])),
                Bound::Text(text) => Arc::new(StringArray::from(vec![text.as_str()])),
                Bound::Timestamp(time) => Arc::new(TimestampMicrosecondArray::from(vec![time / MICROSECOND])),
            }
        };
        let columns = self.values.iter().zip(1..).map(|(value, number): (_, u32)| (number.to_string(), column(value)));
        (!self.values.is_empty()).then(|| RecordBatch::try_from_iter(columns).map_err(Error::internal)).transpose()
    }
}

/// The text, and then a comment for each value.
impl Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        self.values.iter().zip(1..).try_for_each(|(value, number): (_, u32)| match value {
            Bound::Long(long) => write!(f, "\n-- {number}: {long}"),
            Bound::Float(float) => write!(f, "\n-- {number}: {float:?}"),
            Bound::Text(text) => write!(f, "\n-- {number}: '{}'", text.escape_debug()),
            Bound::Timestamp(time) => write!(f, "\n-- {number}: {}", show_timestamp(*time)),
        })
    }
}
