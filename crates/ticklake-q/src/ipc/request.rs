//! q values as JSON requests.
//!
//! Symbols and strings are text, a function is its name, and a time is its q literal.

use serde_json::{Map, Value as Json, json};
use ticklake_core::{Error, Result, Value};

use super::{Kind, Object};
use crate::MAX_TERMS;
use crate::literal::{insert, scalar};

/// The arguments that hold parse trees, in which bare text names a column.
const TREES: [&str; 2] = ["agg", "bucketEndCondition"];

/// The one argument for which the null symbol is a value: every exchange.
const TAKES_NULL_SYMBOL: &str = "applyHolidayCalendar";

/// Text counts as one more value for each so many bytes, which is about what a value takes in memory.
const BYTES_OF_A_VALUE: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Request,
    Data,
    /// A parse tree, or a dictionary of them.
    Trees,
    Tree,
}

impl Object<'_> {
    /// The value as the arguments of an API. `::`, `()` and the null symbol are no arguments.
    ///
    /// # Errors
    /// If it holds a function that is not one of q's own, a dictionary whose keys are not distinct names, or more than
    /// [`MAX_TERMS`] values. The refusal names the key.
    pub fn into_request(self) -> Result<Json> {
        match self {
            _ if self.is_nothing() || self.text() == Some("") => Ok(json!({})),
            _ => Converter { room: MAX_TERMS }.value(self, Place::Request),
        }
    }
}

struct Converter {
    /// How many more values there may be.
    room: usize,
}

impl Converter {
    fn spend(&mut self, values: usize) -> Result<()> {
        let too_many = || Error::invalid(format!("a request may hold at most {MAX_TERMS} values"));
        self.room = self.room.checked_sub(values).ok_or_else(too_many)?;
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<String> {
        self.spend(text.len() / BYTES_OF_A_VALUE).map(|()| text.to_owned())
    }

    /// The items of a vector or a list, or a table's rows: q makes a table of any list of dictionaries with the same keys.
    fn items<'a>(&mut self, object: Object<'a>) -> Result<Vec<Object<'a>>> {
        let count = object.count().ok_or_else(|| Error::invalid("a dictionary's keys and values must be lists"))?;
        self.spend(count)?;
        let Object::Table(table) = object else { return Ok(object.into_items().collect()) };
        let [names, columns] = *table;
        let columns = columns.into_items().map(|column| Ok(self.items(column)?.into_iter()));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        let row = |_| {
            let cells = Object::List(columns.iter_mut().filter_map(Iterator::next).collect());
            Object::Dictionary(Box::new([names.clone(), cells]))
        };
        Ok((0..count).map(row).collect())
    }

    fn value(&mut self, object: Object<'_>, place: Place) -> Result<Json> {
        let is_tree = matches!(place, Place::Tree | Place::Trees);
        Ok(match object {
            Object::Null => Json::Null,
            Object::Function(Some(name)) => name.into(),
            Object::Function(None) => {
                return Err(Error::invalid(
                    "a q lambda or projection is refused: Ticklake runs no q code; name a function by a symbol",
                ));
            }
            Object::Vector(chars) if chars.kind == Kind::Char => self.text(chars.utf8()?)?.into(),
            Object::Atom(atom) => match atom.first()? {
                Value::Text(text) => self.text(&text)?.into(),
                Value::Float(value) if is_tree && value.is_infinite() => json!(["%", value.signum(), 0]),
                time if is_tree && time.ty().is_temporal() && !time.is_null() => json!([scalar(&time)]),
                value => scalar(&value),
            },
            Object::Vector(times) if is_tree && times.kind.ty().is_temporal() => {
                json!([self.list(Object::Vector(times), Place::Data)?])
            }
            Object::Dictionary(entries) => self.dictionary(*entries, place)?,
            list if is_tree => self.list(list, Place::Tree)?.into(),
            list => {
                // Clients differ on whether one thing is a list. Wherever one is wanted, a bare item will do.
                let mut items = self.list(list, Place::Data)?;
                let is_bare =
                    |item: &mut Json| !(item.is_null() || item.is_object() || *item == "" || *item == json!([]));
                match items.len() {
                    1 => items.pop_if(is_bare).unwrap_or_else(|| items.into()),
                    _ => items.into(),
                }
            }
        })
    }

    fn list(&mut self, list: Object<'_>, place: Place) -> Result<Vec<Json>> {
        self.items(list)?.into_iter().map(|item| self.value(item, place)).collect()
    }

    fn dictionary(&mut self, [keys, values]: [Object<'_>; 2], place: Place) -> Result<Json> {
        let (keys, values) = (self.items(keys)?, self.items(values)?);
        if keys.len() != values.len() {
            return Err(Error::invalid(format!("a dictionary has {} keys and {} values", keys.len(), values.len())));
        }
        let mut entries = Map::new();
        for (key, value) in keys.into_iter().zip(values) {
            let key = key.text().ok_or_else(|| Error::invalid("a dictionary's keys must be symbols or strings"))?;
            let is_null_symbol = matches!(value, Object::Atom(_)) && value.text() == Some("");
            let value = match place {
                Place::Request if is_null_symbol && key != TAKES_NULL_SYMBOL => Ok(Json::Null),
                Place::Request if TREES.contains(&key) => self.value(value, Place::Trees),
                Place::Trees => self.value(value, Place::Tree),
                _ => self.value(value, Place::Data),
            };
            insert(&mut entries, self.text(key)?, value.map_err(|error| error.about(format_args!("{key:.100}")))?)?;
        }
        Ok(entries.into())
    }
}
