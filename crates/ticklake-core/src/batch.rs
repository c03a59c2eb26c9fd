//! Named columns of equal length.

use std::ops::{Deref, Range};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Column, Error, Result, Type};

/// The most columns in a table or a result.
pub const MAX_COLUMNS: usize = 10_000;

/// A column's name and type.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// The name, in which letter case matters.
    pub name: String,
    /// The type.
    #[serde(rename = "type")]
    pub ty: Type,
}

impl Field {
    /// A field.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty }
    }
}

/// The fields of a table or a batch, in order. Cheap to clone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema(Arc<[Field]>);

impl Schema {
    /// Where the column of this name is.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.iter().position(|field| field.name == name)
    }

    /// Whether there is a column of this name.
    pub fn has(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    /// Where the column of this name is, or a refusal that offers the nearest name.
    pub fn index(&self, name: &str) -> Result<usize> {
        self.position(name)
            .ok_or_else(|| Error::invalid(format!("there is no column \"{name}\"")).suggest(name, self.names()))
    }

    /// The field of this name, or a refusal that offers the nearest name.
    pub fn field(&self, name: &str) -> Result<&Field> {
        Ok(&self[self.index(name)?])
    }

    /// The columns' names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|field| field.name.as_str())
    }
}

impl Deref for Schema {
    type Target = [Field];

    fn deref(&self) -> &[Field] {
        &self.0
    }
}

impl FromIterator<Field> for Schema {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        Self(fields.into_iter().collect())
    }
}

/// Some rows of a table.
#[derive(Debug, Clone, PartialEq)]
pub struct Batch {
    schema: Schema,
    columns: Vec<Column>,
    rows: usize,
}

impl Batch {
    /// A batch of `rows` rows, with a column for each field. It may have rows and no column.
    pub fn new(schema: Schema, columns: Vec<Column>, rows: usize) -> Self {
        debug_assert!(columns.iter().map(|column| (column.ty(), column.len())).eq(schema.iter().map(|f| (f.ty, rows))));
        Self { schema, columns, rows }
    }

    /// A batch of named columns of equal length.
    pub fn from_columns<S: Into<String>>(columns: impl IntoIterator<Item = (S, Column)>) -> Self {
        let (fields, columns): (Vec<_>, Vec<_>) =
            columns.into_iter().map(|(name, column)| (Field::new(name, column.ty()), column)).unzip();
        let rows = columns.first().map_or(0, Column::len);
        Self::new(fields.into_iter().collect(), columns, rows)
    }

    /// A batch with no rows.
    pub fn empty(schema: &Schema) -> Self {
        Self::concat(schema, &[])
    }

    /// Batches of one schema, end to end.
    pub fn concat(schema: &Schema, batches: &[Self]) -> Self {
        let column = |(index, field): (usize, &Field)| {
            Column::concat(field.ty, &batches.iter().map(|batch| &batch.columns[index]).collect::<Vec<_>>())
        };
        Self::new(schema.clone(), schema.iter().enumerate().map(column).collect(), batches.iter().map(Self::rows).sum())
    }

    /// Ranges of rows from batches of one schema, end to end. A piece is an index into `batches` and a range.
    pub fn splice(schema: &Schema, batches: &[&Self], pieces: &[(usize, Range<usize>)]) -> Self {
        let column = |(index, field): (usize, &Field)| {
            Column::splice(field.ty, &batches.iter().map(|batch| &batch.columns[index]).collect::<Vec<_>>(), pieces)
        };
        let rows = pieces.iter().map(|(_, rows)| rows.len()).sum();
        Self::new(schema.clone(), schema.iter().enumerate().map(column).collect(), rows)
    }

    /// The names and types.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The columns, in the schema's order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The columns, in the schema's order.
    pub fn into_columns(self) -> Vec<Column> {
        self.columns
    }

    /// The column of this name, or a refusal that offers the nearest name.
    pub fn column(&self, name: &str) -> Result<&Column> {
        Ok(&self.columns[self.schema.index(name)?])
    }

    /// The named columns, in that order.
    pub fn select(&self, names: &[impl AsRef<str>]) -> Result<Self> {
        if self.schema.names().eq(names.iter().map(AsRef::as_ref)) {
            return Ok(self.clone());
        }
        let places = names.iter().map(|name| self.schema.index(name.as_ref())).collect::<Result<Vec<_>>>()?;
        let schema = places.iter().map(|&place| self.schema[place].clone()).collect();
        Ok(Self::new(schema, places.iter().map(|&place| self.columns[place].clone()).collect(), self.rows))
    }

    /// The same rows once their table has gained columns, which are null, or had its numbers widened.
    #[must_use]
    pub fn widened(&self, schema: &Schema) -> Self {
        if self.schema == *schema {
            return self.clone();
        }
        let column = |field: &Field| match self.schema.position(&field.name) {
            Some(place) => self.columns[place].clone().widened(field.ty),
            None => Column::nulls(field.ty, self.rows),
        };
        Self::new(schema.clone(), schema.iter().map(column).collect(), self.rows)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// About how much memory the rows take.
    pub fn bytes(&self) -> usize {
        self.columns.iter().map(Column::bytes).sum()
    }

    /// A range of rows, without copying.
    #[must_use]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self::new(
            self.schema.clone(),
            self.columns.iter().map(|column| column.slice(rows.clone())).collect(),
            rows.len(),
        )
    }

    /// The listed rows.
    #[must_use]
    pub fn take(&self, rows: &[u32]) -> Self {
        Self::new(self.schema.clone(), self.columns.iter().map(|column| column.take(rows)).collect(), rows.len())
    }
}
