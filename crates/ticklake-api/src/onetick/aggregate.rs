//! `aggregate`: buckets and sliding windows.

use serde_json::Value as Json;
use ticklake_core::expr::Aggregate;
use ticklake_core::plan::{Choice, Chosen, Cut, Frames, Grid, Length, Operator, Query, SlidingRows, Summary};
use ticklake_core::time::{ALL_TIME, clamped};
use ticklake_core::{Catalog, Error, Expr, Result};

use super::interval::{Interval, Unit};
use super::{Request, Source};
use crate::arguments::{Arguments, boolean, choice, text};
use crate::{Settings, agg};

pub(crate) const AGGREGATE: &[&[&str]] = &[super::ARGUMENTS, ARGUMENTS];
const ARGUMENTS: &[&str] = &[
    "agg",
    "bucketInterval",
    "bucketUnits",
    "bucketTime",
    "bucketEndCondition",
    "boundaryTickBucket",
    "endConditionPerGroup",
    "running",
    "allFields",
    "allFieldsColumn",
    "groupsToDisplay",
];

/// Which tick's fields are copied.
#[derive(Clone, Copy, PartialEq)]
enum Fields {
    None,
    /// `true`: a window's own tick, or a bucket's first.
    Usual,
    First,
    Last,
    Extreme {
        highest: bool,
    },
    Leaving,
}

const FIELDS: [(&str, Fields); 5] = [
    ("first", Fields::First),
    ("last", Fields::Last),
    ("high", Fields::Extreme { highest: true }),
    ("low", Fields::Extreme { highest: false }),
    ("when_ticks_exit_window", Fields::Leaving),
];

pub(crate) fn aggregate(request: &Json, catalog: &dyn Catalog, settings: &Settings) -> Result<Query> {
    let arguments = Arguments::new("aggregate", request, AGGREGATE)?;
    arguments.need("aggregate", &["table", "startTS", "endTS", "agg"])?;
    let (mut request, source) = Request::read("aggregate", arguments, catalog, settings)?;
    let running = arguments.read("running", boolean)?.unwrap_or(false);
    let fields = arguments.read("allFields", |value| match boolean(value) {
        Ok(all) => Ok(if all { Fields::Usual } else { Fields::None }),
        Err(_) => choice(value, &FIELDS),
    })?;
    let fields = fields.unwrap_or(Fields::None);
    let frames = frames(&request, &source, running, fields)?;

    let group_by = request.group_by(&source)?;
    let keys = request.columns(&source, group_by.iter().copied(), "").map_err(|error| error.about("groupBy"))?;
    let choice = chosen(arguments, &source, running, fields)?.map(|ticks| {
        let others = source.fields().filter(|name| !group_by.contains(name));
        Ok(Choice { ticks, fields: request.columns(&source, others, "")?, or_nulls: true })
    });
    let (choice, outputs) = (choice.transpose()?, request.outputs(&source, running)?);
    let summary = Summary { series: request.series(&source), frames, keys, choice, outputs };
    request.output.deliver(source.plan().then(Operator::Summarise(summary)), arguments)
}

fn frames(request: &Request<'_>, source: &Source<'_>, running: bool, fields: Fields) -> Result<Frames> {
    let (arguments, zone) = (request.arguments, &request.zone);
    let second_of = |name, words: [&str; 2]| -> Result<bool> {
        Ok(arguments.read(name, |value| choice(value, &[(words[0], false), (words[1], true)]))?.unwrap_or(false))
    };
    let interval = Interval::read(arguments, true)?;
    let per_group = arguments.read("endConditionPerGroup", boolean)?.unwrap_or(false);
    let stamped_at_start = second_of("bucketTime", ["end", "start"])?;
    let is_last = second_of("boundaryTickBucket", ["new", "previous"])?;
    let idle_groups = !second_of("groupsToDisplay", ["all", "event_in_last_bucket"])?;
    let condition = arguments
        .read("bucketEndCondition", |value| source.scope.condition(&agg::expression(value, &source.scope)?))?;

    let has_exits = matches!(interval.length(per_group, zone), Length::Time(_)) && fields != Fields::Usual;
    let clashes = [
        (interval.unit == Unit::Flexible && condition.is_none(), "bucketUnits \"flexible\" needs bucketEndCondition"),
        (
            interval.unit != Unit::Flexible && condition.is_some(),
            "bucketEndCondition needs bucketUnits to be \"flexible\"",
        ),
        (running && stamped_at_start, "running windows are stamped with their end, so bucketTime cannot be \"start\""),
        (running && interval.unit == Unit::Months, "running windows cannot have bucketUnits \"months\""),
        (
            running && condition.is_some(),
            "running windows cannot have bucketUnits \"flexible\" or a bucketEndCondition",
        ),
        (
            running && !matches!(fields, Fields::None | Fields::Usual | Fields::Leaving),
            "with running, allFields must be true, false or \"when_ticks_exit_window\", not first, last, high or low",
        ),
        (
            fields == Fields::Leaving && !(running && interval.count > 0),
            "allFields \"when_ticks_exit_window\" needs running, and a bucketInterval above 0",
        ),
        (
            request.period.end == ALL_TIME.end && (!running || has_exits),
            "endTS must be before April 2262, where timestamps end, since a row may be stamped with it",
        ),
    ];
    if let Some((_, why)) = clashes.iter().find(|(clashes, _)| *clashes) {
        return Err(Error::invalid(*why));
    }

    if running {
        let rows = match fields {
            Fields::None => SlidingRows::ArrivalsAndExits,
            Fields::Leaving => SlidingRows::Departures,
            _ => SlidingRows::Arrivals,
        };
        return Ok(Frames::Sliding { length: interval.length(per_group, zone), rows });
    }
    let (start, zone) = (request.period.start, zone.clone());
    let origin = clamped(zone.wall(start));
    let cut = match (condition, interval.unit, interval.count) {
        (Some(condition), ..) => Cut::Condition { condition, is_last, per_group },
        (_, Unit::Flexible, _) | (.., 0) => Cut::Never,
        (_, Unit::Seconds, unit) => Cut::Time { grid: Grid::Elapsed { origin: start, unit }, size: 1 },
        (_, Unit::Days, size) => Cut::Time { grid: Grid::Days { origin, zone }, size },
        (_, Unit::Months, size) => Cut::Time { grid: Grid::Months { origin, zone }, size },
        (_, Unit::Ticks, count) => Cut::Ticks { count, per_group },
    };
    Ok(Frames::Buckets { cut, stamped_at_start, idle_groups })
}

fn chosen(arguments: Arguments<'_>, source: &Source<'_>, running: bool, fields: Fields) -> Result<Option<Chosen>> {
    let by = arguments.read("allFieldsColumn", |name| {
        let column = source.scope.column(text(name)?)?.expr;
        source.scope.reduction(&Expr::call(Aggregate::Max, [column.clone()])).map(|_| column)
    })?;
    Ok(match (fields, by) {
        (Fields::Extreme { highest }, Some(by)) => Some(Chosen::Extreme { by, highest, count: 1, latest: false }),
        (Fields::Extreme { .. }, None) => {
            return Err(Error::invalid("allFields \"high\" or \"low\" needs allFieldsColumn"));
        }
        (_, Some(_)) => return Err(Error::invalid("allFieldsColumn needs allFields to be \"high\" or \"low\"")),
        (Fields::None, _) => None,
        _ if running => Some(Chosen::Own),
        (Fields::Last, _) => Some(Chosen::Last(1)),
        _ => Some(Chosen::First(1)),
    })
}
