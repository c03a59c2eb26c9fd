//! The types of columns and expressions.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::time::{DAY, MILLISECOND, MINUTE, SECOND};
use crate::{Error, Result};

/// What a column's values mean.
///
/// Everything but floats and text is held as `i64`. *Points* in time count from 1970-01-01, and *spans* from zero.
/// Within each family the variants ascend from narrow to wide.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    /// 0 or 1.
    Boolean,
    /// A 32-bit integer.
    Int,
    /// A 64-bit integer.
    Long,
    /// A 64-bit float.
    Float,
    /// Text with few distinct values.
    Symbol,
    /// Any text.
    String,
    /// A point, in months. Only in expressions.
    Month,
    /// A point, in days.
    Date,
    /// A point, in nanoseconds.
    Timestamp,
    /// A span, in minutes. Only in expressions.
    Minute,
    /// A span, in seconds. Only in expressions.
    Second,
    /// A span, in milliseconds. Only in expressions.
    Time,
    /// A span, in nanoseconds.
    Timespan,
}

impl Type {
    /// The types that a table or a result can have.
    pub const STORED: [Self; 9] = {
        use Type::*;
        [Timestamp, Date, Timespan, Symbol, String, Float, Long, Int, Boolean]
    };

    /// Whether this is `int`, `long` or `float`.
    pub fn is_number(self) -> bool {
        matches!(self, Self::Int | Self::Long | Self::Float)
    }

    /// Whether this is `boolean`, `int` or `long`.
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Boolean | Self::Int | Self::Long)
    }

    /// Whether this is `symbol` or `string`.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Symbol | Self::String)
    }

    /// Whether this is a point in time.
    pub fn is_point(self) -> bool {
        matches!(self, Self::Month | Self::Date | Self::Timestamp)
    }

    /// Whether this is a span of time.
    pub fn is_span(self) -> bool {
        matches!(self, Self::Minute | Self::Second | Self::Time | Self::Timespan)
    }

    /// Whether this is a point or a span.
    pub fn is_temporal(self) -> bool {
        self.is_point() || self.is_span()
    }

    /// Whether arithmetic reads this as a number: booleans count as 0 and 1.
    pub fn is_arithmetic(self) -> bool {
        self.is_number() || self == Self::Boolean
    }

    /// The narrowest type that holds both, if they are of one family.
    pub fn widen(self, other: Self) -> Option<Self> {
        let families = [Self::is_arithmetic, Self::is_text, Self::is_point, Self::is_span];
        families.iter().any(|family| family(self) && family(other)).then(|| self.max(other))
    }

    /// Nanoseconds in one unit of a temporal type. Months have no fixed length.
    pub fn nanoseconds(self) -> Option<i64> {
        match self {
            Self::Timestamp | Self::Timespan => Some(1),
            Self::Time => Some(MILLISECOND),
            Self::Second => Some(SECOND),
            Self::Minute => Some(MINUTE),
            Self::Date => Some(DAY),
            _ => None,
        }
    }

    /// This type's value at 2000-01-01, from which q counts points. It is 0 for other types.
    pub fn q_epoch(self) -> i64 {
        match self {
            Self::Month => 30 * 12,
            Self::Date => 10_957,
            Self::Timestamp => 10_957 * DAY,
            _ => 0,
        }
    }

    /// The type in a result: a month becomes a date, and every span a timespan.
    pub fn stored(self) -> Self {
        match self {
            Self::Month => Self::Date,
            span if span.is_span() => Self::Timespan,
            other => other,
        }
    }

    /// The name that users write.
    pub fn name(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Symbol => "symbol",
            Self::String => "string",
            Self::Month => "month",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::Minute => "minute",
            Self::Second => "second",
            Self::Time => "time",
            Self::Timespan => "timespan",
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Reads the name of a stored type.
impl FromStr for Type {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::STORED.into_iter().find(|ty| ty.name() == name).ok_or_else(|| {
            let names = Self::STORED.map(Self::name);
            Error::invalid(format!("\"{name}\" is not one of the types {}", names.join(", "))).suggest(name, names)
        })
    }
}
