//! `ordering`, `renamecolumn` and `sublist`.

use serde_json::Value as Json;
use ticklake_core::plan::{Named, Operator, Plan, SortKey};
use ticklake_core::{Error, Result};
use ticklake_q::parse_data;

use super::Request;
use super::select::Select;
use crate::arguments::{choice, expected, integer, items, names, text};
use crate::output::check_columns;

impl Request<'_> {
    pub(super) fn arrange(&self, plan: Plan, select: &Select) -> Result<Plan> {
        let sort = self.data("ordering", |ordering| sort_keys(ordering, select))?.map(Operator::Sort);
        let limit = self.data("sublist", integer)?.map(Operator::Limit);
        let spelling = if self.arguments.has("renamecoloumn") { "renamecoloumn" } else { "renamecolumn" };
        let rename = self.arguments.read(spelling, |value| match value.as_str() {
            Some(text) if text.trim_start().starts_with(['`', '(']) => {
                renamed(&parse_data(text, self.scope.now)?, select)
            }
            _ => renamed(value, select),
        })?;
        // Cutting before renaming gives the same rows, and lets the sort keep only those.
        Ok(sort.into_iter().chain(limit).chain(rename.map(Operator::Project)).fold(plan, Plan::then))
    }
}

fn not_in_result(name: &str, select: &Select) -> Error {
    let names = select.columns.iter().map(|selected| &selected.column.name);
    Error::invalid(format!("the result has no column \"{name}\"")).suggest(name, names)
}

fn sort_keys(ordering: &Json, select: &Select) -> Result<Vec<SortKey>> {
    let key = |pair: &Json| {
        let [direction, name] = items(pair) else {
            return Err(expected("a direction and a column, such as [\"desc\", \"bid\"]", pair));
        };
        let (descending, name) = (choice(direction, &[("asc", false), ("desc", true)])?, text(name)?);
        let named = select.columns.iter().find(|selected| selected.column.name == name);
        let mut aggregates = select.columns.iter().filter(|selected| selected.aggregates.as_deref() == Some(name));
        match (named, aggregates.next(), aggregates.next()) {
            (Some(only), ..) | (None, Some(only), None) => Ok(SortKey { column: only.column.name.clone(), descending }),
            (None, Some(one), Some(other)) => {
                Err(Error::invalid(format!("\"{name}\" could mean {} or {}", one.column.name, other.column.name)))
            }
            (None, None, _) => Err(not_in_result(name, select)),
        }
    };
    check_columns(items(ordering).len())?;
    let is_list = ordering.as_array().is_some_and(|pairs| pairs.first().is_none_or(Json::is_array));
    if is_list { items(ordering) } else { std::slice::from_ref(ordering) }.iter().map(key).collect()
}

/// The result's columns under their new names, which are given by old name or for the leading columns.
fn renamed(given: &Json, select: &Select) -> Result<Vec<Named>> {
    let mut columns: Vec<Named> = select.columns.iter().map(|selected| Named::column(&selected.column.name)).collect();
    let changes: Vec<(usize, &str)> = match given.as_object() {
        Some(changes) => {
            let place = |old: &String| {
                columns.iter().position(|column| column.name == *old).ok_or_else(|| not_in_result(old, select))
            };
            changes.iter().map(|(old, new)| Ok((place(old)?, text(new)?))).collect::<Result<_>>()?
        }
        None => names(given)?.into_iter().enumerate().collect(),
    };
    let count = columns.len();
    for (place, name) in changes {
        let too_many = || Error::invalid(format!("there is no column to call \"{name}\": the result has {count}"));
        name.clone_into(&mut columns.get_mut(place).ok_or_else(too_many)?.name);
    }
    match columns
        .iter()
        .enumerate()
        .find(|(place, column)| columns[..*place].iter().any(|earlier| earlier.name == column.name))
    {
        Some((_, column)) => {
            Err(Error::invalid(format!("the result would have two columns called \"{}\"", column.name)))
        }
        None => Ok(columns),
    }
}
