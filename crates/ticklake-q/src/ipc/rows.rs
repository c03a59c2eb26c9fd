//! The data of `.u.upd` as a batch.
//!
//! A feed sends a row or a few in each message, so the rows of many messages are gathered into one batch, column by
//! column, with nothing built for each message.

use ticklake_core::{Batch, Column, Error, MAX_COLUMNS, Result, Type};

use super::vector::Values;
use super::{Kind, Object};

/// The most values, rows times columns, in a message's table.
pub const MAX_CELLS: usize = 1 << 24;

/// A table, a keyed table, a list of columns, or one row as a list or a dictionary.
#[derive(Debug)]
pub struct Rows<'a> {
    names: Option<Vec<&'a str>>,
    columns: Vec<Object<'a>>,
    /// Whether this is one row, in which a vector of chars is one string and not a column of letters.
    is_row: bool,
}

impl<'a> Rows<'a> {
    /// Finds the columns.
    ///
    /// # Errors
    /// If the object is none of those things, or has more than [`MAX_CELLS`] values.
    pub fn read(data: Object<'a>) -> Result<Self> {
        let (names, columns) = match data {
            Object::Table(parts) | Object::Dictionary(parts) => match *parts {
                [Object::Table(keys), Object::Table(values)] => {
                    let ([key_names, keys], [value_names, values]) = (*keys, *values);
                    (Some([names(key_names)?, names(value_names)?].concat()), [items(keys)?, items(values)?].concat())
                }
                [keys, values] => (Some(names(keys)?), items(values)?),
            },
            list => (None, items(list)?),
        };
        let is_row = columns.iter().any(|column| matches!(column, Object::Atom(_) | Object::Null));
        let length = |column: &Object<'_>| match column {
            Object::Vector(chars) if is_row && chars.kind == Kind::Char => 1,
            _ => column.count().unwrap_or(1),
        };
        let count = columns.first().map_or(0, length);
        if let Some(other) = columns.iter().map(length).find(|length| *length != count) {
            return Err(Error::invalid(format!("the columns differ in length: {count} and {other}")));
        } else if names.as_ref().is_some_and(|names| names.len() != columns.len()) {
            return Err(Error::invalid("the data has not as many names as columns"));
        } else if count.saturating_mul(columns.len()) > MAX_CELLS {
            return Err(Error::invalid(format!("a message may hold at most {MAX_CELLS} values, rows times columns")));
        }
        Ok(Self { names, columns, is_row })
    }

    /// The columns' names, unless the data was a list.
    pub fn names(&self) -> Option<&[&'a str]> {
        self.names.as_deref()
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// Whether both have the same columns, by name or by number.
    pub fn is_like(&self, other: &Self) -> bool {
        self.width() == other.width() && self.names == other.names
    }

    /// The rows of several messages, end to end. Each must have a column for each name, in that order.
    ///
    /// # Errors
    /// If a column holds anything but atoms and strings of one type. Narrower numbers may be among wider ones.
    pub fn batch(messages: &[Self], names: &[&str]) -> Result<Batch> {
        let column = |(place, name): (usize, &&str)| {
            let column = gather(messages, place).map_err(|error| error.about(format_args!("column \"{name}\"")))?;
            Ok(((*name).to_owned(), column))
        };
        Ok(Batch::from_columns(names.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?))
    }

    /// The parts of a column, and whether each is one cell.
    fn parts(&self, place: usize) -> impl Iterator<Item = (&Object<'a>, bool)> {
        let (parts, is_cell) = match &self.columns[place] {
            Object::List(cells) => (&cells[..], true),
            column => (std::slice::from_ref(column), self.is_row),
        };
        parts.iter().map(move |part| (part, is_cell))
    }
}

fn items(list: Object<'_>) -> Result<Vec<Object<'_>>> {
    if list.count() > Some(MAX_COLUMNS) {
        return Err(Error::invalid(format!("a table may have at most {MAX_COLUMNS} columns")));
    }
    match list {
        Object::List(items) => Ok(items),
        Object::Vector(_) => Ok(list.into_items().collect()),
        _ => Err(Error::invalid("expected a table, a list of columns, or one row")),
    }
}

fn names(names: Object<'_>) -> Result<Vec<&str>> {
    let texts: Option<Vec<&str>> = items(names)?.iter().map(Object::text).collect();
    texts.ok_or_else(|| Error::invalid("the columns' names must be symbols"))
}

fn gather(messages: &[Rows<'_>], place: usize) -> Result<Column> {
    let parts = || messages.iter().flat_map(|rows| rows.parts(place));
    let mut widest: Option<Type> = None;
    for part in parts() {
        let ty = match part {
            (Object::Null, _) => continue,
            (Object::Vector(chars), true) if chars.kind == Kind::Char => Type::String,
            (Object::Atom(vector), _) => vector.kind.ty().stored(),
            (Object::Vector(vector), is_cell) if !is_cell || vector.len == 1 => vector.kind.ty().stored(),
            _ => return Err(Error::invalid("a cell must be an atom or a string")),
        };
        widest = Some(match widest.unwrap_or(ty) {
            same if same == ty => ty,
            other if (other.is_number() && ty.is_number()) || (other.is_text() && ty.is_text()) => other.max(ty),
            other => return Err(Error::invalid(format!("it holds both {other}s and {ty}s"))),
        });
    }
    // A column of no type, such as `()`, is how q declares one of strings.
    let mut values = Values::new(widest.unwrap_or(Type::String));
    for part in parts() {
        match part {
            (Object::Vector(chars), true) if chars.kind == Kind::Char => values.push(chars.utf8()?),
            (Object::Atom(vector) | Object::Vector(vector), _) => values.extend(*vector)?,
            _ => values.push(""),
        }
    }
    Ok(values.finish())
}
