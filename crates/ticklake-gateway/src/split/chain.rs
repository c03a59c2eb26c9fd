//! A *chain* is a scan and the steps after it that any part of the table's time can take by itself.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ticklake_core::expr::{Function, RowFunction};
use ticklake_core::plan::{Corrections, Named, Operator, Period, Plan};
use ticklake_core::time::ALL_TIME;
use ticklake_core::{Catalog, Context, Expr, Need, Result, Segment, Table};

#[derive(Clone)]
pub(crate) struct Chain {
    pub(crate) table: String,
    pub(crate) corrections: Option<Corrections>,
    /// Row-wise, and after the corrections.
    pub(crate) steps: Vec<Operator>,
}

/// The most of a table that a chain can give.
#[derive(Clone)]
pub(crate) struct Reach {
    pub(crate) during: Range<i64>,
    /// Conditions on the id alone.
    pub(crate) ids: Vec<Expr>,
}

impl Chain {
    pub(crate) fn scan(table: &str) -> Self {
        Self { table: table.to_owned(), corrections: None, steps: Vec::new() }
    }

    /// The plan as a chain, if it is one.
    pub(crate) fn of(plan: &Plan) -> Option<Self> {
        match (plan, plan.last_step()) {
            (Plan::Scan(table), _) => Some(Self::scan(table)),
            (_, Some((Plan::Scan(table), Operator::Correct(corrections)))) => {
                Some(Self { corrections: Some(corrections.clone()), ..Self::scan(table) })
            }
            (_, Some((input, step))) if step.is_row_wise() => Some(Self::of(input)?.then(step.clone())),
            _ => None,
        }
    }

    /// The longest chain from each of a plan's scans.
    pub(crate) fn all_in(plan: &Plan) -> Vec<Self> {
        Self::of(plan).map_or_else(|| plan.inputs().into_iter().flat_map(Self::all_in).collect(), |chain| vec![chain])
    }

    pub(crate) fn then(mut self, step: Operator) -> Self {
        self.steps.push(step);
        self
    }

    /// The same chain, for the ticks of a range of time.
    pub(crate) fn during(mut self, time: &str, range: Range<i64>) -> Self {
        self.steps.insert(0, during(time, range));
        self
    }

    pub(crate) fn plan(&self) -> Plan {
        let steps = self.corrections.iter().cloned().map(Operator::Correct).chain(self.steps.iter().cloned());
        steps.fold(Plan::Scan(self.table.clone()), Plan::then)
    }

    /// What one of the table's columns is called at the end, if it is still there.
    pub(crate) fn name_of<'a>(&'a self, column: &'a str) -> Option<&'a str> {
        self.steps.iter().try_fold(column, name_after)
    }

    /// The first steps, which pick rows and leave the table's columns as they are.
    pub(crate) fn conditions(&self) -> impl Iterator<Item = &Operator> {
        self.steps.iter().take_while(|step| !matches!(step, Operator::Project(_)))
    }

    /// The chain up to its last condition, and the steps after that.
    pub(crate) fn divide(mut self) -> (Self, Vec<Operator>) {
        let rest = self.steps.split_off(self.conditions().count());
        (self, rest)
    }

    /// Asks the engine what it would read, so that routing understands every condition that a scan does.
    pub(crate) fn reach(&self, table: &Table, context: &Context) -> Result<Reach> {
        // A correction may change what a condition tests, but never a time or an id.
        let plan = self.conditions().cloned().fold(Plan::Scan(table.name.clone()), Plan::then);
        let probe = Arc::new(Probe { table: table.clone(), reach: OnceLock::new() });
        ticklake_engine::run(&plan.into(), probe.clone(), context)?.deliver(|_| Ok(())).next().transpose()?;
        Ok(probe.reach.get().cloned().unwrap_or(Reach { during: ALL_TIME, ids: Vec::new() }))
    }
}

pub(crate) fn during(time: &str, range: Range<i64>) -> Operator {
    Operator::During { column: time.to_owned(), period: Period::of(range) }
}

/// What a column is called after a row-wise step, if it is still there.
pub(super) fn name_after<'a>(name: &'a str, step: &'a Operator) -> Option<&'a str> {
    let Operator::Project(columns) = step else { return Some(name) };
    let copies = || columns.iter().filter(|column| matches!(&column.expr, Expr::Column(source) if source == name));
    copies().find(|column| column.name == name).or(copies().next()).map(|column| column.name.as_str())
}

/// A table with no ticks, which notes what is needed of it.
struct Probe {
    table: Table,
    reach: OnceLock<Reach>,
}

impl Catalog for Probe {
    fn tables(&self) -> Vec<&Table> {
        vec![&self.table]
    }

    fn segments(&self, _: &str, _: Range<i64>) -> Result<Vec<Arc<dyn Segment>>> {
        Ok(Vec::new())
    }

    fn segments_for(&self, _: &str, need: &Need<'_>) -> Result<Vec<Arc<dyn Segment>>> {
        self.reach.get_or_init(|| Reach { during: need.during.clone(), ids: need.ids.to_vec() });
        Ok(Vec::new())
    }
}

/// The same rows, with views written out and each row-wise condition as near to its scan as it can go.
pub(crate) fn normalised(plan: &Plan, catalog: &dyn Catalog) -> Result<Plan> {
    match (plan, plan.last_step()) {
        (Plan::Scan(table), _) => Ok(catalog.view(table)?.unwrap_or_else(|| plan.clone())),
        (_, Some((input, step @ (Operator::During { .. } | Operator::Filter(_))))) if step.is_row_wise() => {
            Ok(with_condition(normalised(input, catalog)?, step.clone()))
        }
        _ => plan.with_inputs(&mut |input| normalised(input, catalog)),
    }
}

fn with_condition(plan: Plan, condition: Operator) -> Plan {
    let Plan::Apply(input, step) = plan else { return plan.then(condition) };
    let earlier = match &*step {
        Operator::Sort(_) => Some(condition.clone()),
        Operator::Project(columns) if step.is_row_wise() => before(columns, &condition),
        // An earlier filter may guard a later one against overflow, but a period cannot fail.
        Operator::Filter(_) if step.is_row_wise() && matches!(condition, Operator::During { .. }) => {
            Some(condition.clone())
        }
        _ => None,
    };
    match earlier {
        Some(earlier) => Plan::Apply(Box::new(with_condition(*input, earlier)), step),
        None => Plan::Apply(input, step).then(condition),
    }
}

/// A condition on a projection's input, if it reads only columns that are passed on or whose text is replaced.
fn before(columns: &[Named], condition: &Operator) -> Option<Operator> {
    let source = |name: &str| {
        let expr = &columns.iter().find(|column| column.name == name)?.expr;
        let is_simple = match expr {
            Expr::Call(Function::Row(RowFunction::Lookup(_)), arguments) => matches!(arguments[..], [Expr::Column(_)]),
            expr => matches!(expr, Expr::Column(_)),
        };
        is_simple.then(|| expr.clone())
    };
    match condition {
        Operator::During { column, period } if let Some(Expr::Column(column)) = source(column) => {
            Some(Operator::During { column, period: period.clone() })
        }
        Operator::Filter(test) if test.columns().into_iter().all(|name| source(name).is_some()) => Some(
            Operator::Filter(test.rewrite(&mut |part| if let Expr::Column(name) = part { source(name) } else { None })),
        ),
        _ => None,
    }
}
