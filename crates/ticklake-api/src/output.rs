//! A result's columns, and the arguments that arrange its rows and show its times.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Map, Value as Json};
use ticklake_core::plan::{Named, Operator, Plan, Query, SortKey};
use ticklake_core::{Error, Field, MAX_COLUMNS, Result, Type};

use crate::arguments::{Arguments, expected, integer, is_given, items, names, object, positive, zone};
use crate::scope::Checked;

/// `scope` routes a request within a KX installation, and means nothing here.
pub(crate) const ARGUMENTS: &[&str] = &["sortCols", "limit", "outputTZ", "outputTZCols", "scope", "opts"];

/// The columns of a result.
#[derive(Default)]
pub(crate) struct Output {
    fields: Vec<Field>,
    taken: HashSet<String>,
}

/// Refuses more columns, or keys to sort by, than a result may have.
pub(crate) fn check_columns(count: usize) -> Result<()> {
    let too_many = || Error::invalid(format!("a result may have at most {MAX_COLUMNS} columns"));
    (count <= MAX_COLUMNS).then_some(()).ok_or_else(too_many)
}

impl Output {
    /// Adds a column, unless its name is taken.
    pub(crate) fn add(&mut self, name: &str, values: Checked) -> Result<Named> {
        self.add_typed(name, values.ty).map(|()| Named::new(name, values.expr))
    }

    /// Adds a column that is computed elsewhere, unless its name is taken.
    pub(crate) fn add_typed(&mut self, name: &str, ty: Type) -> Result<()> {
        check_columns(self.fields.len() + 1)?;
        if !self.taken.insert(name.to_owned()) {
            return Err(Error::invalid(format!("the result would have two columns called \"{name}\"")));
        }
        self.fields.push(Field::new(name, ty));
        Ok(())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str())
    }

    /// Finishes a plan that makes these columns.
    pub(crate) fn deliver(&self, plan: Plan, arguments: Arguments<'_>) -> Result<Query> {
        let sort = arguments.read("sortCols", |list| self.sort_keys(list))?.map(Operator::Sort);
        let limit = arguments.read("limit", limit)?.map(Operator::Limit);
        Ok(Query {
            zone: arguments.read("outputTZ", zone)?.unwrap_or_default(),
            zoned_columns: arguments.read("outputTZCols", |list| self.timestamps(list))?,
            timeout: arguments.read("opts", |options| read_timeout(object(options)?))?.flatten(),
            ..sort.into_iter().chain(limit).fold(plan, Plan::then).into()
        })
    }

    fn field(&self, name: &str) -> Result<&Field> {
        self.fields
            .iter()
            .find(|field| field.name == name)
            .ok_or_else(|| Error::invalid(format!("the result has no column \"{name}\"")).suggest(name, self.names()))
    }

    /// Reads names, each perhaps followed by its direction.
    fn sort_keys(&self, list: &Json) -> Result<Vec<SortKey>> {
        let mut words = names(list)?.into_iter().peekable();
        let mut keys = Vec::new();
        while let Some(name) = words.next() {
            check_columns(keys.len() + 1)?;
            let direction = words.next_if(|word| matches!(*word, "asc" | "desc"));
            keys.push(SortKey { column: self.field(name)?.name.clone(), descending: direction == Some("desc") });
        }
        Ok(keys)
    }

    fn timestamps(&self, list: &Json) -> Result<Vec<String>> {
        let timestamp = |name| match self.field(name)?.ty {
            Type::Timestamp => Ok(name.to_owned()),
            ty => Err(Error::invalid(format!("\"{name}\" is a {ty}, not a timestamp"))),
        };
        names(list)?.into_iter().map(timestamp).collect()
    }
}

fn limit(value: &Json) -> Result<i64> {
    match items(value) {
        [rows] => integer(rows),
        _ => Err(expected("one integer", value)),
    }
}

/// Reads `timeout` from KX's `opts`, in milliseconds. The other options are about a server's reply.
///
/// # Errors
/// If it is not a whole number above 0.
pub fn read_timeout(options: &Map<String, Json>) -> Result<Option<Duration>> {
    let milliseconds = options.get("timeout").filter(|value| is_given(value)).map(positive).transpose();
    Ok(milliseconds.map_err(|error| error.about("timeout"))?.map(|count| Duration::from_millis(count.unsigned_abs())))
}
