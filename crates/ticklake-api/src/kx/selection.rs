//! Which ticks a request is about.

use ticklake_core::expr::RowFunction;
use ticklake_core::plan::{Named, Operator, Period, Plan, SortKey};
use ticklake_core::time::Zone;
use ticklake_core::{Catalog, Expr, Result, Table, Type};
use ticklake_q::balanced;

use super::corrections;
use super::reference::{column_of_kind, id_mapping};
use crate::arguments::{Arguments, boolean, is_given, object, text, zone};
use crate::condition::Conditions;
use crate::scope::Scope;
use crate::{Settings, period};

pub(super) const ARGUMENTS: &[&str] = &[
    "table",
    "idMapping",
    "timeCol",
    "inputTZ",
    "startTS",
    "endTS",
    "temporality",
    "slice",
    "idCol",
    "idList",
    "labels",
    "filter",
    "filterRule",
];

/// A table's ticks, corrected, renamed and filtered.
pub(super) struct Selection<'a> {
    pub(super) scope: Scope<'a>,
    /// The column that the request treats as the time.
    pub(super) time: &'a str,
    /// The column that the request treats as the id.
    pub(super) id: &'a str,
    /// The zone of the request's times and dates.
    pub(super) zone: Zone,
    pub(super) period: Period,
    /// The ticks of the period and ids, which are the rows that `i` numbers.
    ticks: Plan,
    /// The condition of `idList`.
    is_listed: Option<Expr>,
    /// Conditions, each on the rows that the one before it leaves.
    filters: Vec<Expr>,
}

impl<'a> Selection<'a> {
    pub(super) fn read(
        api: &str,
        arguments: Arguments<'a>,
        catalog: &'a dyn Catalog,
        settings: &Settings,
    ) -> Result<Self> {
        arguments.need(api, &["table", "startTS", "endTS"])?;
        let table = arguments.require("table", |name| catalog.table(text(name)?))?;
        let (stored_time, stored_id) = table.time_and_id().map_err(|error| error.about("table"))?;
        let is_timestamp = |ty| ty == Type::Timestamp;
        let time = arguments.read("timeCol", |name| column_of_kind(table, text(name)?, "timestamps", is_timestamp))?;
        let id = arguments.read("idCol", |name| column_of_kind(table, text(name)?, "text", Type::is_text))?;
        let (time, id) = (time.unwrap_or(stored_time), id.unwrap_or(stored_id));
        let zone = arguments.read("inputTZ", zone)?.unwrap_or_default();
        let period = period::read(arguments, &zone)?;
        let scope = Scope::new(table);
        let conditions = Conditions { scope: &scope, zone: &zone };

        let mut ticks = Plan::Scan(table.name.clone());
        if arguments.read("applyCanCor", boolean)? == Some(true) {
            let corrections = corrections::of(table, catalog).map_err(|error| error.about("applyCanCor"))?;
            ticks = ticks.then(Operator::Correct(corrections));
        }
        if let Some(lookup) = arguments.read("idMapping", |name| id_mapping(catalog, stored_id, text(name)?))? {
            ticks = ticks.then(replacing(table, stored_id, &lookup));
        }
        ticks = ticks.then(Operator::During { column: time.to_owned(), period: period.clone() });
        if time != stored_time {
            ticks = ticks.then(Operator::Sort(vec![SortKey { column: time.to_owned(), descending: false }]));
        }
        let is_listed = arguments.read("idList", |ids| conditions.one_of(id, ids))?;
        let ticks = is_listed.iter().cloned().map(Operator::Filter).fold(ticks, Plan::then);
        let filters = filters(arguments, conditions, settings)?;
        Ok(Self { scope, time, id, zone, period, ticks, is_listed, filters })
    }

    /// The selected ticks. Call this after the request's expressions are checked, as they may need the rows numbered.
    pub(super) fn plan(&self) -> Plan {
        self.filters.iter().cloned().map(Operator::Filter).fold(self.scope.numbered(self.ticks.clone()), Plan::then)
    }

    /// The same period and ids of a table that has the same time and id, when nothing else was selected by.
    pub(super) fn plan_on(&self, table: &str) -> Plan {
        let rows = Plan::Scan(table.to_owned())
            .then(Operator::During { column: self.time.to_owned(), period: self.period.clone() });
        self.is_listed.iter().chain(&self.filters).cloned().map(Operator::Filter).fold(rows, Plan::then)
    }
}

/// Every column of a table, with `function` applied to one of them.
fn replacing(table: &Table, column: &str, function: &RowFunction) -> Operator {
    let replaced = || Named::new(column, Expr::call(function.clone(), [Expr::column(column)]));
    Operator::Project(
        table.schema.names().map(|name| if name == column { replaced() } else { Named::column(name) }).collect(),
    )
}

/// Reads `labels`, `filter` and `filterRule`.
fn filters(arguments: Arguments<'_>, conditions: Conditions<'_>, settings: &Settings) -> Result<Vec<Expr>> {
    let scope = conditions.scope;
    for rule in settings.filters(&scope.table.name) {
        rule.read(scope.now, |expr| scope.scratch().condition(expr))?;
    }
    let labels = |labels| {
        let columns = object(labels)?.iter().filter(|(name, values)| scope.table.schema.has(name) && is_given(values));
        let tests = columns.map(|(column, values)| conditions.one_of(column, values)).collect::<Result<_>>()?;
        Ok(balanced(&RowFunction::Lesser, tests))
    };
    let filters = [
        arguments.read("labels", labels)?.flatten(),
        arguments.read("filter", |filter| conditions.written_or_rule(filter, settings))?,
        arguments.read("filterRule", |name| conditions.rule(text(name)?, settings))?,
    ];
    Ok(filters.into_iter().flatten().collect())
}
