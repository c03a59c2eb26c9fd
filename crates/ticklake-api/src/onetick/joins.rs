//! `joinWithAggregatedWindow` and `joinByTime`.

use serde_json::Value as Json;
use ticklake_core::plan::{Named, Operator, Policy, Query, Side, TimeJoin, WindowJoin};
use ticklake_core::time::MILLISECOND;
use ticklake_core::{Catalog, Error, Result};

use super::interval::{Interval, seconds};
use super::{Request, Source};
use crate::Settings;
use crate::arguments::{Arguments, boolean, choice, expected, integer, items, names, text};

pub(crate) const JOIN_WITH_WINDOW: &[&[&str]] = &[super::ARGUMENTS, WINDOW_ARGUMENTS];
pub(crate) const JOIN_BY_TIME: &[&[&str]] = &[super::ARGUMENTS, TIME_ARGUMENTS];
const WINDOW_ARGUMENTS: &[&str] = &[
    "aggTable",
    "aggFilter",
    "agg",
    "columns",
    "boundaryAggrTick",
    "passSrcDelayMsec",
    "bucketInterval",
    "bucketUnits",
];
const TIME_ARGUMENTS: &[&str] = &["columns", "join", "how", "policy", "matchIfIdenticalTimes", "leading"];
const SOURCE_ARGUMENTS: &[&str] = &["table", "filter", "columns", "prefix", "lookback"];

/// Each leading source keeps a row number in every other, so the work grows with the square of this.
const MOST_SOURCES: usize = 64;

const POLICIES: [(&str, Policy); 4] = [
    ("arrival_order", Policy::ArrivalOrder),
    ("each_for_leader_with_latest", Policy::Latest),
    ("each_for_leader_with_first", Policy::FirstOfLatest),
    ("latest_ticks", Policy::LatestTicks),
];

pub(crate) fn join_with_aggregated_window(request: &Json, catalog: &dyn Catalog, settings: &Settings) -> Result<Query> {
    const API: &str = "joinWithAggregatedWindow";
    let arguments = Arguments::new(API, request, JOIN_WITH_WINDOW)?;
    arguments.need(API, &["table", "startTS", "endTS", "agg"])?;
    let (mut request, pass) = Request::read(API, arguments, catalog, settings)?;
    let other =
        request.source(arguments, if arguments.has("aggTable") { "aggTable" } else { "table" }, "aggFilter", 0)?;
    let includes_end =
        arguments.read("boundaryAggrTick", |value| choice(value, &[("next", false), ("previous", true)]))?;
    let delay = |value| integer(value)?.checked_mul(MILLISECOND).ok_or_else(|| expected("a shorter delay", value));
    let join = WindowJoin {
        series: request.series(&pass),
        keys: keys(&request, &pass, std::slice::from_ref(&other))?,
        delay: arguments.read("passSrcDelayMsec", delay)?.unwrap_or(0),
        includes_end: includes_end.unwrap_or(false),
        length: Interval::read(arguments, false)?.length(true, &request.zone),
        outputs: request.outputs(&other, true)?,
        columns: columns(&mut request, arguments, &pass, |name| name != pass.time && name != pass.id)?,
        other: other.joined(),
    };
    request.output.deliver(pass.plan().then(Operator::JoinWindows(join)), arguments)
}

pub(crate) fn join_by_time(request: &Json, catalog: &dyn Catalog, settings: &Settings) -> Result<Query> {
    const API: &str = "joinByTime";
    let arguments = Arguments::new(API, request, JOIN_BY_TIME)?;
    arguments.need(API, &["table", "startTS", "endTS", "join"])?;
    let (mut request, first) = Request::read(API, arguments, catalog, settings)?;
    let group_by = request.group_by(&first)?;
    let mut sides = vec![columns(&mut request, arguments, &first, |name| name != first.time && name != first.id)?];
    let mut others = Vec::new();
    arguments.require("join", |list| {
        if items(list).len() >= MOST_SOURCES {
            return Err(Error::invalid(format!("at most {MOST_SOURCES} sources can be joined")));
        }
        items(list).iter().try_for_each(|entry| {
            let entry = Arguments::new("a joined source", entry, &[SOURCE_ARGUMENTS])?;
            let source = request.source(entry, "table", "filter", entry.read("lookback", seconds)?.unwrap_or(0))?;
            let columns = columns(&mut request, entry, &source, |name| !group_by.contains(&name));
            sides.push(columns?);
            others.push(source);
            Ok(())
        })
    })?;

    let leaders = arguments.read("leading", |leading| leaders(leading, sides.len()))?.unwrap_or(vec![0]);
    let same_time = arguments.read("matchIfIdenticalTimes", boolean)?.unwrap_or(false);
    let default_policy = if same_time { Policy::LatestTicks } else { Policy::ArrivalOrder };
    let join = TimeJoin {
        series: request.series(&first),
        keys: keys(&request, &first, &others)?,
        others: others.iter().map(Source::joined).collect(),
        sides: sides
            .into_iter()
            .enumerate()
            .map(|(place, columns)| Side { leads: leaders.contains(&place), columns })
            .collect(),
        sequence: None,
        policy: arguments.read("policy", |policy| choice(policy, &POLICIES))?.unwrap_or(default_policy),
        same_time,
        is_inner: arguments.read("how", |how| choice(how, &[("outer", false), ("inner", true)]))?.unwrap_or(false),
    };
    request.output.deliver(first.plan().then(Operator::JoinByTime(join)), arguments)
}

/// Adds the `columns` of a source that are `wanted` to the result, after its `prefix`. By default they are its fields.
fn columns(
    request: &mut Request<'_>,
    arguments: Arguments<'_>,
    source: &Source<'_>,
    wanted: impl Fn(&str) -> bool,
) -> Result<Vec<Named>> {
    let prefix = arguments.read("prefix", text)?.unwrap_or("");
    let listed = match arguments.read("columns", names)? {
        None if arguments.written("columns").is_some_and(Json::is_array) => Vec::new(),
        listed => listed.unwrap_or_else(|| source.fields().collect()),
    };
    request
        .columns(source, listed.into_iter().filter(|name| wanted(name)), prefix)
        .map_err(|error| error.about("columns"))
}

/// `groupBy`, whose columns every source must have, with types that compare.
fn keys(request: &Request<'_>, first: &Source<'_>, others: &[Source<'_>]) -> Result<Vec<String>> {
    let key = |name: &str| {
        let ty = first.scope.table.field(name)?.ty;
        for table in others.iter().map(|other| other.scope.table) {
            let other = table.field(name)?.ty;
            let first = &first.scope.table.name;
            let clash =
                || Error::invalid(format!("\"{name}\" is a {ty} in \"{first}\" and a {other} in \"{}\"", table.name));
            ty.widen(other).ok_or_else(clash)?;
        }
        Ok(name.to_owned())
    };
    request.group_by(first)?.into_iter().map(key).collect::<Result<_>>().map_err(|error| error.about("groupBy"))
}

fn leaders(leading: &Json, sources: usize) -> Result<Vec<usize>> {
    if leading == "all" {
        return Ok((0..sources).collect());
    }
    let place =
        |value| integer(value).ok().and_then(|place| usize::try_from(place).ok()).filter(|place| *place < sources);
    let places = items(leading).iter().map(place).collect::<Option<_>>();
    places.ok_or_else(|| expected(&format!("\"all\", or the numbers of sources from 0 to {}", sources - 1), leading))
}
