//! OneTick's `aggregate`, `joinWithAggregatedWindow` and `joinByTime`.
//!
//! The keys are onetick-py's parameters in camelCase. Each id's ticks are a series of their own.

mod aggregate;
mod interval;
mod joins;

pub(crate) use aggregate::{AGGREGATE, aggregate};
pub(crate) use joins::{JOIN_BY_TIME, JOIN_WITH_WINDOW, join_by_time, join_with_aggregated_window};
use serde_json::Value as Json;
use ticklake_core::plan::{Joined, Named, Operator, Period, Plan, Series};
use ticklake_core::time::Zone;
use ticklake_core::{Catalog, Expr, Result};

use crate::arguments::{Arguments, names, text, zone};
use crate::condition::Conditions;
use crate::output::Output;
use crate::scope::Scope;
use crate::{Settings, agg, period};

const ARGUMENTS: &[&str] = &["table", "startTS", "endTS", "idList", "filter", "groupBy", "inputTZ", "outputTZ", "opts"];

/// What the three APIs have in common.
struct Request<'a> {
    arguments: Arguments<'a>,
    catalog: &'a dyn Catalog,
    settings: &'a Settings,
    zone: Zone,
    period: Period,
    ids: Option<Vec<&'a str>>,
    output: Output,
}

/// A table's ticks that pass a filter.
struct Source<'a> {
    scope: Scope<'a>,
    time: &'a str,
    id: &'a str,
    ticks: Plan,
    filter: Option<Expr>,
}

impl<'a> Request<'a> {
    /// Reads the common arguments, and begins the result with the time and the id of `table`.
    fn read(
        api: &str,
        arguments: Arguments<'a>,
        catalog: &'a dyn Catalog,
        settings: &'a Settings,
    ) -> Result<(Self, Source<'a>)> {
        arguments.need(api, &["table", "startTS", "endTS"])?;
        let zone = arguments.read("inputTZ", zone)?.unwrap_or_default();
        let (period, ids) = (period::read(arguments, &zone)?, arguments.read("idList", names)?);
        let mut request = Self { arguments, catalog, settings, zone, period, ids, output: Output::default() };
        let source = request.source(arguments, "table", "filter", 0)?;
        request.columns(&source, [source.time, source.id], "")?;
        Ok((request, source))
    }

    /// The source that two of `arguments` give, read from `lookback` nanoseconds before the start.
    fn source(&self, arguments: Arguments<'a>, table: &str, filter: &str, lookback: i64) -> Result<Source<'a>> {
        let (table, (time, id)) = arguments.require(table, |name| {
            let table = self.catalog.table(text(name)?)?;
            Ok((table, table.time_and_id()?))
        })?;
        let scope = Scope::of_windows(table);
        let conditions = Conditions { scope: &scope, zone: &self.zone };
        let period = Period::of(self.period.start.saturating_sub(lookback)..self.period.end);
        let during = Operator::During { column: time.to_owned(), period };
        let listed = self.arguments.read("idList", |ids| conditions.one_of(id, ids))?.map(Operator::Filter);
        let ticks = listed.into_iter().fold(Plan::Scan(table.name.clone()).then(during), Plan::then);
        let filter = arguments.read(filter, |filter| conditions.written_or_rule(filter, self.settings))?;
        Ok(Source { scope, time, id, ticks, filter })
    }

    fn series(&self, source: &Source<'_>) -> Series {
        Series {
            time: source.time.to_owned(),
            id: source.id.to_owned(),
            start: self.period.start,
            end: self.period.end,
            ids: self.ids.as_ref().map(|ids| ids.iter().copied().map(str::to_owned).collect()),
        }
    }

    /// `groupBy`, without the id: each id is a series of its own in any case.
    fn group_by(&self, source: &Source<'_>) -> Result<Vec<&'a str>> {
        Ok(self.arguments.read("groupBy", names)?.into_iter().flatten().filter(|name| *name != source.id).collect())
    }

    /// Adds columns of a source to the result.
    fn columns<'n>(
        &mut self,
        source: &Source<'_>,
        names: impl IntoIterator<Item = &'n str>,
        prefix: &str,
    ) -> Result<Vec<Named>> {
        names.into_iter().map(|name| self.output.add(&format!("{prefix}{name}"), source.scope.column(name)?)).collect()
    }

    /// Adds `agg` to the result.
    fn outputs(&mut self, source: &Source<'_>, slides: bool) -> Result<Vec<Named>> {
        self.arguments.require("agg", |agg: &Json| {
            let outputs = agg::read(agg, &source.scope, &mut self.output)?;
            let check = |output: &Named| output.expr.check_sliding().map_err(|error| error.about(&output.name));
            outputs.iter().filter(|_| slides).try_for_each(check).map(|()| outputs.clone())
        })
    }
}

impl<'a> Source<'a> {
    /// The columns other than the time and the id.
    fn fields(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let (time, id) = (self.time, self.id);
        self.scope.table.schema.names().filter(move |name| *name != time && *name != id)
    }

    /// Call this after the request's expressions are checked, as they may need the rows numbered.
    fn plan(&self) -> Plan {
        self.filter.iter().cloned().map(Operator::Filter).fold(self.scope.numbered(self.ticks.clone()), Plan::then)
    }

    fn joined(&self) -> Joined {
        Joined { plan: self.plan(), time: self.time.to_owned(), id: self.id.to_owned() }
    }
}
