//! TorQ's `getdata` and `buildquery`.
//!
//! A request picks rows, groups them by keys, computes outputs, and then orders, renames and cuts the result.

mod arrange;
mod outputs;
mod rows;
mod select;

use std::time::Duration;

use serde_json::Value as Json;
use ticklake_core::plan::Query;
use ticklake_core::time::parse_span;
use ticklake_core::{Catalog, Error, Result};
use ticklake_q::parse_data;

use crate::arguments::{Arguments, boolean, choice, expected, items, names, text};
use crate::scope::Scope;
use crate::{LOCAL, Settings};

pub(crate) const PARAMETERS: &[&str] = &[
    "tablename",
    "starttime",
    "endtime",
    "timecolumn",
    "instruments",
    "instrumentcolumn",
    "columns",
    "grouping",
    "aggregations",
    "timebar",
    "filters",
    "freeformwhere",
    "freeformby",
    "freeformcolumn",
    "ordering",
    "renamecolumn",
    "renamecoloumn",
    "sublist",
    "optimisation",
    "queryoptimisation",
    "getquery",
    "dryrun",
    "procs",
    "timeout",
];

const LAMBDA: &str = "it is a q lambda, and Ticklake never runs those";
const BIG_QUERY: &str = "it is only for TorQ's BigQuery back end";
const REFUSED: [(&str, &str); 5] = [
    ("postprocessing", LAMBDA),
    ("join", LAMBDA),
    ("postback", LAMBDA),
    ("sqlquery", BIG_QUERY),
    ("firstlastsort", BIG_QUERY),
];

const CLASHES: [[&str; 2]; 3] =
    [["aggregations", "columns"], ["aggregations", "freeformcolumn"], ["renamecolumn", "renamecoloumn"]];

/// A request, and the table that it is about.
struct Request<'a> {
    arguments: Arguments<'a>,
    scope: Scope<'a>,
    time: &'a str,
    id: &'a str,
}

/// Plans `getdata` or `buildquery`.
pub(crate) fn getdata(api: &str, request: &Json, catalog: &dyn Catalog, settings: &Settings) -> Result<Query> {
    let arguments = Arguments::new(api, request, &[PARAMETERS, &REFUSED.map(|(name, _)| name)])?;
    arguments.need(api, &PARAMETERS[..3])?;
    if let Some((name, why)) = REFUSED.iter().find(|(name, _)| arguments.has(name)) {
        return Err(Error::invalid(format!("{name} is refused: {why}")));
    }
    if let Some([one, other]) = CLASHES.iter().find(|clash| clash.iter().all(|name| arguments.has(name))) {
        return Err(Error::invalid(format!("{one} and {other} cannot both be given")));
    }
    let (table, (time, id)) = arguments.require("tablename", |name| {
        let table = catalog.table(symbol(name)?)?;
        Ok((table, table.time_and_id()?))
    })?;
    let request = Request { arguments, scope: Scope::new(table), time, id };

    let rows = request.rows()?;
    let select = request.select()?;
    let plan = request.arrange(select.apply(rows.plan(&request.scope)), &select)?;
    let procs = request.names("procs", |name| back_end(name, settings))?;
    let flag = |name| request.data(name, boolean);
    Ok(Query {
        timeout: arguments.read("timeout", timeout)?,
        as_written: [flag("optimisation")?, flag("queryoptimisation")?].contains(&Some(false)),
        describes: (api == "buildquery") | [flag("getquery")?, flag("dryrun")?].contains(&Some(true)),
        keys: select.keys,
        procs,
        ..plan.into()
    })
}

impl Request<'_> {
    /// Reads a parameter that is JSON, or text in q's literal form.
    fn data<T>(&self, name: &str, reader: impl FnOnce(&Json) -> Result<T>) -> Result<Option<T>> {
        self.arguments.read(name, |value| match value.as_str() {
            Some("true" | "false") | None => reader(value),
            Some(text) => reader(&parse_data(text, self.scope.now)?),
        })
    }

    /// Reads each of a parameter's names, which in text are q's symbols if they start with a backtick.
    fn names<T>(&self, name: &str, reader: impl Fn(&str) -> Result<T>) -> Result<Option<Vec<T>>> {
        self.arguments.read(name, |value| names(&self.symbols(value)?)?.into_iter().map(reader).collect())
    }

    fn symbols(&self, value: &Json) -> Result<Json> {
        let symbols = value.as_str().filter(|text| text.trim_start().starts_with('`'));
        symbols.map_or_else(|| Ok(value.clone()), |text| parse_data(text, self.scope.now))
    }

    /// Refuses a list of names if any is not a column, and names them all.
    fn known<'n>(&self, list: Vec<&'n str>) -> Result<Vec<&'n str>> {
        let unknown: Vec<&str> = list.iter().copied().filter(|name| !self.scope.has(name)).collect();
        let Some(first) = unknown.first() else { return Ok(list) };
        let (table, unknown) = (self.scope.table, unknown.join("\" or \""));
        Err(Error::invalid(format!("table \"{}\" has no column \"{unknown}\"", table.name))
            .suggest(first, table.schema.names()))
    }
}

/// One name, perhaps with q's backtick before it.
fn symbol(value: &Json) -> Result<&str> {
    match items(value) {
        [name] => text(name).map(|name| name.strip_prefix('`').unwrap_or(name)),
        _ => Err(expected("one name", value)),
    }
}

fn back_end(name: &str, settings: &Settings) -> Result<String> {
    let known = match settings.backends() {
        // A database that has no back ends is both of TorQ's.
        [] => vec![("hdb", ()), ("rdb", ())],
        backends => {
            backends.iter().map(|backend| backend.name.as_str()).chain([LOCAL]).map(|name| (name, ())).collect()
        }
    };
    choice(&name.into(), &known).map(|()| name.to_owned())
}

fn timeout(value: &Json) -> Result<Duration> {
    let span = value.as_str().and_then(|text| parse_span(text.trim().as_bytes())).filter(|(_, span)| *span > 0);
    span.map(|(_, span)| Duration::from_nanos(span.unsigned_abs()))
        .ok_or_else(|| expected("a timespan such as \"00:00:03\"", value))
}
