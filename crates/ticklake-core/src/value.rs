//! Single values.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::{NULL, Type, time};

/// One value: a literal, or a cell of a column.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Value {
    /// A null that takes the type of whatever it meets.
    Null,
    /// A boolean, an integer or a temporal value. [`NULL`] is that type's null.
    Int(Type, i64),
    /// A float. NaN is null.
    Float(#[serde(with = "float_as_text")] f64),
    /// Text. Empty text is null.
    Text(String),
}

impl Value {
    /// The null of a type.
    pub fn null(ty: Type) -> Self {
        match ty {
            Type::Float => Self::Float(f64::NAN),
            Type::Symbol | Type::String => Self::Text(String::new()),
            _ => Self::Int(ty, NULL),
        }
    }

    /// The value's type. An untyped null that meets nothing is a long.
    pub fn ty(&self) -> Type {
        match self {
            Self::Null => Type::Long,
            Self::Int(ty, _) => *ty,
            Self::Float(_) => Type::Float,
            Self::Text(_) => Type::Symbol,
        }
    }

    /// Whether this is a null of any type.
    pub fn is_null(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Int(_, value) => *value == NULL,
            Self::Float(value) => value.is_nan(),
            Self::Text(text) => text.is_empty(),
        }
    }
}

/// Null equals null, as everywhere in Ticklake.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Int(a_type, a), Self::Int(b_type, b)) => (a_type, a) == (b_type, b),
            (Self::Float(a), Self::Float(b)) => a == b || (a.is_nan() && b.is_nan()),
            (Self::Text(a), Self::Text(b)) => a == b,
            _ => false,
        }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Int(Type::Boolean, value.into())
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Int(Type::Long, value)
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

impl From<&str> for Value {
    fn from(value: &str) -> Self {
        Self::Text(value.to_owned())
    }
}

/// Writes a q literal.
impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => f.write_str("0N"),
            Self::Int(ty, NULL) => f.write_str(match ty {
                Type::Timestamp => "0Np",
                Type::Date => "0Nd",
                Type::Timespan => "0Nn",
                _ => "0N",
            }),
            Self::Int(Type::Boolean, value) => write!(f, "{value}b"),
            Self::Int(ty, value) if ty.is_temporal() => f.write_str(&time::q_literal(ty, value)),
            Self::Int(_, value) => write!(f, "{value}"),
            Self::Float(value) if value.is_nan() => f.write_str("0n"),
            Self::Float(value) if value.is_infinite() => f.write_str(if value > 0.0 { "0w" } else { "-0w" }),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(ref text) if text.chars().all(|c| c.is_ascii_alphanumeric()) => write!(f, "`{text}"),
            Self::Text(ref text) => write!(f, "\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        }
    }
}

/// JSON has no NaN or infinity, so a serialised plan spells its floats.
mod float_as_text {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub(super) fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{value:?}"))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}
