//! KX Insights' `getTicks`, `getStats` and `getBars`.
//!
//! Each begins with a [`Selection`] of ticks and ends with an [`Output`] that is sorted, cut and shown in a zone.

mod analytics;
mod bars;
mod buckets;
mod corrections;
mod reference;
mod selection;

use serde_json::Value as Json;
use ticklake_core::plan::{Aggregation, Fill, FillMethod, Operator, Plan, Query};
use ticklake_core::{Catalog, Error, Result};

pub(crate) use self::analytics::{BUILT_IN, OPERATIONS, check_defined, prefixed};
pub(crate) use self::bars::get_bars;
use self::selection::Selection;
use crate::Settings;
use crate::arguments::{Arguments, choice, names};
use crate::output::{self, Output};

pub(crate) const GET_TICKS: &[&[&str]] =
    &[selection::ARGUMENTS, &["applyCanCor", "columns", "fill"], output::ARGUMENTS];
pub(crate) const GET_STATS: &[&[&str]] =
    &[selection::ARGUMENTS, &["analytics", "agg", "groupBy", "fill"], buckets::ARGUMENTS, output::ARGUMENTS];
/// The arguments of `getStats` that `getBars` refuses.
pub(crate) const NOT_FOR_BARS: [&str; 4] = ["agg", "filter", "filterRule", "idMapping"];

pub(crate) fn get_ticks(request: &Json, catalog: &dyn Catalog, settings: &Settings) -> Result<Query> {
    let arguments = Arguments::new("getTicks", request, GET_TICKS)?;
    let selection = Selection::read("getTicks", arguments, catalog, settings)?;
    let (scope, time, id) = (&selection.scope, selection.time, selection.id);
    let is_other = |name: &&str| *name != time && *name != id;

    let mut output = Output::default();
    let mut add = |name| output.add(name, scope.column(name)?);
    let listed =
        |value| [time, id].into_iter().chain(names(value)?.into_iter().filter(is_other)).map(&mut add).collect();
    let columns: Vec<_> = match arguments.read("columns", listed)? {
        Some(columns) => columns,
        None => scope.table.schema.names().map(add).collect::<Result<_>>()?,
    };

    let stored = output.names().filter(|name| is_other(name) && scope.table.schema.has(name));
    let ticks = filled(selection.plan(), arguments, Some(time), [id], stored)?;
    output.deliver(ticks.then(Operator::Project(columns)), arguments)
}

pub(crate) fn get_stats(request: &Json, catalog: &dyn Catalog, settings: &Settings) -> Result<Query> {
    let arguments = Arguments::new("getStats", request, GET_STATS)?;
    let selection = Selection::read("getStats", arguments, catalog, settings)?;
    let scope = &selection.scope;

    let mut output = Output::default();
    let buckets = buckets::read(arguments, &selection, catalog)?;
    if buckets.is_some() {
        output.add(selection.time, scope.column(selection.time)?)?;
    }
    let group_by = match arguments.read("groupBy", names)? {
        Some(names) => names,
        None if arguments.written("groupBy").is_some_and(Json::is_array) => Vec::new(),
        None => vec![selection.id],
    };
    let keys = group_by.iter().map(|name| output.add(name, scope.column(name)?));
    let keys = keys.collect::<Result<_>>().map_err(|error| error.about("groupBy"))?;

    let outputs = analytics::read(arguments, scope, settings, &mut output)?;
    if outputs.is_empty() {
        return Err(Error::invalid("getStats needs analytics or agg"));
    }
    let aggregates = output.names().skip(usize::from(buckets.is_some()) + group_by.len());
    let aggregation = Aggregation { buckets, keys, outputs, group_of_nothing: false };
    let stats = filled(selection.plan().then(Operator::Aggregate(aggregation)), arguments, None, group_by, aggregates)?;
    output.deliver(stats, arguments)
}

/// Applies the argument `fill` to `columns`, within the groups `by`. A linear fill is measured `along` a time, or by rows.
fn filled<'a>(
    plan: Plan,
    arguments: Arguments<'_>,
    along: Option<&str>,
    by: impl IntoIterator<Item = &'a str>,
    columns: impl Iterator<Item = &'a str>,
) -> Result<Plan> {
    let method = |value| {
        let linear = FillMethod::Linear { along: along.map(str::to_owned) };
        let methods = [
            ("null", None),
            ("zero", Some(FillMethod::Zero)),
            ("forward", Some(FillMethod::Forward)),
            ("linear", Some(linear)),
        ];
        choice(value, &methods)
    };
    let Some(method) = arguments.read("fill", method)?.flatten() else { return Ok(plan) };
    let (by, columns) = (by.into_iter().map(str::to_owned).collect(), columns.map(str::to_owned).collect());
    Ok(plan.then(Operator::Fill(Fill { method, by, columns })))
}
