//! `getBars`: the buckets of `getStats`, read from bars wherever those give the same answer, and refused where they cannot.

use serde_json::Value as Json;
use ticklake_core::expr::{Aggregate, Comparison, RowFunction};
use ticklake_core::plan::{Aggregation, Buckets, Grid, Named, Operator, Query};
use ticklake_core::time::{ALL_TIME, DAY, MINUTE};
use ticklake_core::{Error, Expr, Result};

use super::analytics::{self, OPERATIONS, prefixed};
use super::selection::Selection;
use super::{GET_STATS, NOT_FOR_BARS, buckets, filled};
use crate::Settings;
use crate::arguments::{Arguments, boolean, is_given, names};
use crate::bars::{BarCatalog, BarColumn, Bars, Level, substitute};
use crate::output::Output;

/// An analytic, as it is read from one level of bars.
struct Reading {
    level: Level,
    expr: Expr,
    /// Its value over ticks, if it is exactly that. It can then be read from either level.
    of_ticks: Option<Expr>,
}

/// What a request's buckets allow.
struct Reader<'a> {
    bars: &'a Bars,
    settings: &'a Settings,
    selection: &'a Selection<'a>,
    buckets: Option<&'a Buckets>,
}

fn needs_ticks(why: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{why}; getStats answers this from the ticks"))
}

pub(crate) fn get_bars(request: &Json, catalog: &dyn BarCatalog, settings: &Settings) -> Result<Query> {
    let arguments = Arguments::new("getBars", request, GET_STATS)?;
    if let Some(name) = NOT_FOR_BARS.into_iter().find(|name| arguments.has(name)) {
        return Err(needs_ticks(format_args!("{name}: getBars does not take it")));
    }
    arguments.need("getBars", &["table", "startTS", "endTS", "analytics"])?;
    let mut selection = Selection::read("getBars", arguments, catalog, settings)?;
    check_answerable(arguments, &mut selection)?;
    let (table, time, id) = (selection.scope.table, selection.time, selection.id);
    let (bars, buckets) = (catalog.bars(&table.name)?, buckets::read(arguments, &selection, catalog)?);
    let reader = Reader { bars, settings, selection: &selection, buckets: buckets.as_ref() };

    let mut output = Output::default();
    for key in buckets.iter().map(|_| time).chain([id]) {
        output.add(key, selection.scope.column(key)?)?;
    }
    let keys = output.names().count();
    let readings = arguments.require("analytics", |list| {
        let read = |name| {
            let reading = reader.analytic(name)?;
            output.add_typed(
                name,
                ticklake_core::expr::bind(&reading.expr, &bars.table(reading.level).stored.schema)?.ty,
            )?;
            Ok((name, reading))
        };
        names(list)?.into_iter().map(read).collect::<Result<Vec<_>>>()
    })?;

    let aggregate = |table: &str, outputs: Vec<Named>| {
        let aggregation =
            Aggregation { buckets: buckets.clone(), keys: vec![Named::column(id)], outputs, group_of_nothing: false };
        selection.plan_on(table).then(Operator::Aggregate(aggregation))
    };
    let of_level = |level: Level| {
        let outputs = readings
            .iter()
            .filter(|(_, reading)| reading.level == level)
            .map(|(name, reading)| Named::new(*name, reading.expr.clone()));
        Some(outputs.collect::<Vec<_>>())
            .filter(|outputs| !outputs.is_empty())
            .map(|outputs| aggregate(&level.stored_name(&table.name), outputs))
    };
    let of_ticks = readings
        .iter()
        .map(|(name, reading)| Some(Named::new(*name, reading.of_ticks.clone()?)))
        .collect::<Option<_>>();
    let plan = match (of_ticks, Level::ALL.map(of_level)) {
        // Bars that would all have to be computed first are only a detour.
        (Some(outputs), _) if !catalog.has_stored_bars(&table.name, selection.period.range())? => {
            aggregate(&table.name, outputs)
        }
        (_, [Some(minutes), Some(days)]) => {
            minutes.then(Operator::Beside(days)).then(Operator::Project(output.names().map(Named::column).collect()))
        }
        (_, [minutes, days]) => minutes.or(days).ok_or_else(|| Error::invalid("analytics is required"))?,
    };
    output.deliver(filled(plan, arguments, None, [id], output.names().skip(keys))?, arguments)
}

/// Refuses what bars cannot tell, and rounds up an end that is one nanosecond short of a minute.
fn check_answerable(arguments: Arguments<'_>, selection: &mut Selection<'_>) -> Result<()> {
    let table = selection.scope.table;
    let (time, id) = table.time_and_id()?;
    let round_up = |end: &mut i64| *end += i64::from(end.rem_euclid(MINUTE) == MINUTE - 1);
    round_up(&mut selection.period.end);
    if let Some(slice) = selection.period.slice.as_mut().filter(|_| !arguments.has("slice")) {
        round_up(&mut slice.to);
    }
    // Rounded up to where it opens, a slice takes in the whole day.
    selection.period.slice.take_if(|slice| slice.from == slice.to);
    let period = &selection.period;
    let is_off = |time: i64| time % MINUTE != 0 && time != ALL_TIME.end;
    let labels = arguments.written("labels").and_then(Json::as_object).into_iter().flatten();
    let group_by = arguments.written("groupBy").filter(|list| list.is_array() || is_given(list));
    let faults = [
        (selection.time != time, "timeCol", "bars are cut by the table's own time"),
        (selection.id != id, "idCol", "bars are kept by the table's own id"),
        (group_by.is_some_and(|list| names(list) != Ok(vec![id])), "groupBy", "bars are kept by the id alone"),
        (
            labels.filter(|(name, values)| table.schema.has(name) && is_given(values)).any(|(name, _)| name != id),
            "labels",
            "bars can be picked only by id",
        ),
        (
            arguments.written("applyHolidayCalendar").is_some_and(|value| boolean(value) == Ok(true)),
            "applyHolidayCalendar",
            "bars do not know a group's exchanges, so name one in place of true",
        ),
        (
            arguments.written("granularityUnit").is_some_and(|unit| unit == "second"),
            "granularityUnit",
            "bars are a minute long, not a second",
        ),
        (is_off(period.start), "startTS", "bars begin on whole minutes"),
        (is_off(period.end), "endTS", "bars end on whole minutes"),
        (
            period.slice.as_ref().is_some_and(|slice| is_off(slice.from) || is_off(slice.to)),
            "slice",
            "bars begin and end on whole minutes",
        ),
    ];
    faults.iter().find(|fault| fault.0).map_or(Ok(()), |(_, name, why)| Err(needs_ticks(format_args!("{name}: {why}"))))
}

impl Reader<'_> {
    /// Reads an analytic by the first rule that fits its name.
    fn analytic(&self, name: &str) -> Result<Reading> {
        let Bars { queries, day_functions, columns, .. } = self.bars;
        if let Some(query) = queries.iter().find(|query| query.name == name) {
            return self.over_bars(name, &query.expr);
        }
        if self.is_by_calendar() && self.is_day_function(name) {
            if !self.buckets.is_some_and(|buckets| matches!(buckets.grid, Grid::Days { .. }) && length(buckets) == 1) {
                return Err(needs_ticks(format_args!(
                    "{name} is a day function, so its buckets must be 1 day long, unless an operation such as max comes before it"
                )));
            }
            return self.over_bars(name, &Expr::call(Aggregate::Last, [Expr::column(name)]));
        }
        if let Some(column) = columns.iter().find(|column| column.name == name) {
            return self.exactly(name, column);
        }
        let operands =
            || day_functions.iter().map(|function| &function.name).chain(columns.iter().map(|column| &column.name));
        for (word, operation) in OPERATIONS.into_iter().filter(|(word, _)| name.starts_with(word)) {
            let Some(operand) = operands().find(|operand| prefixed(word, operand) == name) else { continue };
            let column = columns
                .iter()
                .find(|column| column.name == *operand && !(self.is_by_calendar() && self.is_day_function(operand)));
            return match (operation, column.and_then(|column| Some((column, column.outermost()?)))) {
                (Aggregate::Avg, Some((column, Aggregate::Avg | Aggregate::Wavg)))
                | (Aggregate::Med, Some((column, Aggregate::Med))) => self.exactly(name, column),
                _ => self.over_bars(name, &Expr::call(operation, [Expr::column(operand)])),
            };
        }
        if self.is_day_function(name) {
            return self.over_bars(name, &Expr::column(name));
        }
        let scope = self.selection.scope.scratch();
        let table = &scope.table.name;
        if analytics::analytic(name, &scope, self.settings.analytics(table)).is_ok() {
            return Err(needs_ticks(format_args!("the bars of \"{table}\" do not keep {name}")));
        }
        let combined = operands().flat_map(|operand| OPERATIONS.map(|(word, _)| prefixed(word, operand)));
        let known = operands().chain(queries.iter().map(|query| &query.name)).cloned().chain(combined);
        Err(Error::invalid(format!("the bars of \"{table}\" have no analytic \"{name}\"")).suggest(name, known))
    }

    /// What a minute column's expression gives over a bucket's ticks.
    fn exactly(&self, name: &str, column: &BarColumn) -> Result<Reading> {
        let of_ticks = Some(column.of_ticks.clone());
        if let Some(expr) = column.of_bars.clone() {
            return Ok(Reading {
                level: if self.is_of_whole_dates() { Level::Day } else { Level::Minute },
                expr,
                of_ticks,
            });
        }
        let is_one_minute =
            |buckets: &Buckets| matches!(buckets.grid, Grid::Elapsed { unit: MINUTE, .. }) && length(buckets) == 1;
        if !self.buckets.is_some_and(is_one_minute) {
            return Err(needs_ticks(format_args!(
                "{name} is {}, which cannot be made exactly from shorter bars",
                column.of_ticks
            )));
        }
        let mut expr = Expr::call(Aggregate::Last, [column.of_bar.clone()]);
        let nothing = ticklake_engine::of_nothing(&column.of_ticks, &self.selection.scope.table.schema)?;
        if !nothing.is_null() {
            let is_empty = Expr::call(Comparison::Equal, [Expr::call(Aggregate::Count, []), Expr::literal(0)]);
            expr = Expr::call(RowFunction::If, [is_empty, Expr::Literal(nothing), expr]);
        }
        Ok(Reading { level: Level::Minute, expr, of_ticks })
    }

    /// An expression of visible columns, as it is written, over a bucket's bars.
    fn over_bars(&self, name: &str, expr: &Expr) -> Result<Reading> {
        let minutes = &self.bars.table(Level::Minute).visible.schema;
        let mut day_functions = expr.columns().into_iter().filter(|column| self.is_day_function(column));
        let level =
            if self.is_by_calendar() && day_functions.clone().next().is_some() { Level::Day } else { Level::Minute };
        if level == Level::Minute
            && let Some(function) = day_functions.find(|function| !minutes.has(function))
        {
            return Err(needs_ticks(format_args!(
                "{name} needs granularityUnit day, week or month, as {function} is a day function"
            )));
        }
        if level == Level::Day && !self.is_of_whole_dates() {
            return Err(needs_ticks(format_args!(
                "{name} reads day bars, which need inputTZ UTC, a startTS and an endTS on whole dates, and no slice"
            )));
        }
        Ok(Reading {
            level,
            expr: substitute(expr, self.bars.table(level)).map_err(|error| error.about(name))?,
            of_ticks: None,
        })
    }

    fn is_day_function(&self, name: &str) -> bool {
        self.bars.day_functions.iter().any(|function| function.name == name)
    }

    fn is_by_calendar(&self) -> bool {
        self.buckets.is_some_and(|buckets| !matches!(buckets.grid, Grid::Elapsed { .. }))
    }

    /// Whether every bucket is made of whole UTC dates.
    fn is_of_whole_dates(&self) -> bool {
        let period = &self.selection.period;
        let is_aligned = |buckets: &Buckets| match &buckets.grid {
            Grid::Elapsed { unit, .. } => [buckets.size, length(buckets)].iter().all(|units| units % (DAY / unit) == 0),
            Grid::Days { zone, .. } | Grid::Months { zone, .. } => matches!(zone.name(), "UTC" | "Etc/UTC"),
        };
        period.slice.is_none()
            && period.start % DAY == 0
            && (period.end % DAY == 0 || period.end == ALL_TIME.end)
            && self.buckets.is_none_or(is_aligned)
    }
}

/// The units that a bucket aggregates.
fn length(buckets: &Buckets) -> i64 {
    buckets.window.unwrap_or(buckets.size)
}
