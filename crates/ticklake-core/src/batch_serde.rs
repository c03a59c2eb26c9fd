//! A batch within a serialised plan: `[{"name": "x", "type": "long", "values": [1, null]}]`.
//!
//! Temporal values are counts of their unit, and an infinity is the text `inf` or `-inf`.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Batch, Column, Field, NULL, Text, Type, Value};

#[derive(Serialize, Deserialize)]
struct Listed {
    #[serde(flatten)]
    field: Field,
    values: Vec<Option<Cell>>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Cell {
    Int(i64),
    Float(f64),
    Text(String),
}

impl Listed {
    fn column(&self) -> Option<Column> {
        fn read<'a, T: Copy>(values: &'a [Option<Cell>], null: T, read: fn(&'a Cell) -> Option<T>) -> Option<Vec<T>> {
            values.iter().map(|value| value.as_ref().map_or(Some(null), read)).collect()
        }
        let (ty, values) = (self.field.ty, &self.values);
        Some(match ty {
            Type::Float => Column::floats(read(values, f64::NAN, |cell| match cell {
                Cell::Int(value) => Some(*value as f64),
                Cell::Float(value) => Some(value + 0.0),
                Cell::Text(text) => text.parse().ok(),
            })?),
            Type::Symbol | Type::String => {
                let texts = read(values, "", |cell| if let Cell::Text(text) = cell { Some(text) } else { None })?;
                Column::text(ty, Text::plain(texts).sorted())
            }
            _ => Column::ints(
                ty,
                read(values, NULL, |cell| if let Cell::Int(value) = cell { Some(*value) } else { None })?,
            ),
        })
    }
}

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let cell = |value: Value| match value {
            _ if value.is_null() => None,
            Value::Int(_, value) => Some(Cell::Int(value)),
            Value::Float(value) if value.is_finite() => Some(Cell::Float(value)),
            Value::Float(value) => Some(Cell::Text(value.to_string())),
            Value::Text(text) => Some(Cell::Text(text)),
            Value::Null => None,
        };
        serializer.collect_seq(self.schema().iter().zip(self.columns()).map(|(field, column)| Listed {
            field: field.clone(),
            values: (0..column.len()).map(|row| cell(column.value(row))).collect(),
        }))
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let listed = Vec::<Listed>::deserialize(deserializer)?;
        let rows = listed.first().map_or(0, |first| first.values.len());
        let column = |listed: &Listed| {
            let Field { name, ty } = &listed.field;
            let column = listed.column().filter(|column| column.len() == rows && Type::STORED.contains(ty));
            Ok((
                name.clone(),
                column.ok_or_else(|| de::Error::custom(format!("\"{name}\" is not {rows} values of type {ty}")))?,
            ))
        };
        Ok(Self::from_columns(listed.iter().map(column).collect::<Result<Vec<_>, _>>()?))
    }
}
