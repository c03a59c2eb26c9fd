//! The names that a request's expressions may use.
//!
//! Besides a table's columns they are `date`, the UTC date of a tick's time; `i`, the row's number; and casts such as
//! `time.minute`. A stored column hides any of them.

use std::cell::Cell;

use ticklake_core::expr::{Aggregate, Function, RowFunction, Shape, bind};
use ticklake_core::plan::{Operator, Plan};
use ticklake_core::{Error, Expr, Field, Result, Schema, Table, Type, time};
use ticklake_q::TICK_TIME;

const ROW_NUMBER: &str = "i";

/// One table, as one request sees it.
pub(crate) struct Scope<'a> {
    pub(crate) table: &'a Table,
    /// The time that `.z.p` stands for throughout the request.
    pub(crate) now: i64,
    /// Whether outputs are computed over frames, which have edges and a tick before them.
    has_frames: bool,
    reads_row_number: Cell<bool>,
}

/// An expression that the engine will accept.
pub(crate) struct Checked {
    pub(crate) expr: Expr,
    pub(crate) ty: Type,
    pub(crate) shape: Shape,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(table: &'a Table) -> Self {
        Self { table, now: time::now(), has_frames: false, reads_row_number: Cell::new(false) }
    }

    pub(crate) fn of_windows(table: &'a Table) -> Self {
        Self { has_frames: true, ..Self::new(table) }
    }

    /// A scope for expressions that are checked but not run.
    pub(crate) fn scratch(&self) -> Self {
        Self { reads_row_number: Cell::new(false), ..*self }
    }

    /// Whether `name` is a stored or virtual column.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.table.schema.has(name) || name == ROW_NUMBER || self.computed(name).is_some()
    }

    /// Checks the stored or virtual column called `name`.
    pub(crate) fn column(&self, name: &str) -> Result<Checked> {
        self.check(&Expr::column(name))
    }

    /// Checks an expression that picks rows.
    pub(crate) fn condition(&self, written: &Expr) -> Result<Expr> {
        refuse_frames(written)?;
        if matches!(written, Expr::Call(Function::Distinct, _)) {
            return Err(Error::invalid(format!("{written} cannot be a condition")));
        }
        match self.check(written)? {
            Checked { expr, ty: Type::Boolean, .. } => Ok(expr),
            Checked { ty, .. } => Err(Error::invalid(format!("{written} is a {ty}, not true or false"))),
        }
    }

    /// Checks an expression that makes one value from a group's rows.
    pub(crate) fn reduction(&self, written: &Expr) -> Result<Checked> {
        Some(self.check(written)?).filter(|checked| checked.shape != Shape::Row).ok_or_else(|| {
            Error::invalid(format!(
                "{written} does not reduce to one value; put an aggregate such as last or sum before it"
            ))
        })
    }

    /// Gives a plan's rows the column `i`, if an expression checked so far reads it.
    pub(crate) fn numbered(&self, plan: Plan) -> Plan {
        if self.reads_row_number.get() { plan.then(Operator::Number(ROW_NUMBER.to_owned())) } else { plan }
    }

    /// Checks any expression.
    pub(crate) fn check(&self, written: &Expr) -> Result<Checked> {
        if !self.has_frames {
            refuse_frames(written)?;
        }
        let is_row_number = |expr: &Expr| matches!(expr, Expr::Column(name) if name == ROW_NUMBER);
        let expr = written.rewrite(&mut |expr| match expr {
            Expr::Column(name) => self.computed(name),
            // Counting needs no numbers, and numbering would force the ticks into time order.
            Expr::Call(Function::Aggregate(Aggregate::Count), arguments) => {
                matches!(&arguments[..], [only] if is_row_number(only)).then(|| Expr::call(Aggregate::Count, []))
            }
            _ => None,
        });
        let mut schema = self.table.schema.clone();
        for name in expr.columns() {
            if name == ROW_NUMBER && !schema.has(name) {
                self.reads_row_number.set(true);
                schema = schema.iter().cloned().chain([Field::new(name, Type::Long)]).collect::<Schema>();
            } else if name != ROW_NUMBER {
                self.table.field(name)?;
            }
        }
        let typed = bind(&expr, &schema)?;
        ticklake_engine::check_constants(&typed)?;
        Ok(Checked { expr, ty: typed.ty, shape: typed.shape })
    }

    /// What a virtual column other than `i` stands for.
    fn computed(&self, name: &str) -> Option<Expr> {
        let date = || Some(Expr::call(RowFunction::Cast(Type::Date), [Expr::column(self.table.time.as_ref()?)]));
        let is_stored = |name| self.table.schema.has(name);
        match name.rsplit_once('.') {
            _ if is_stored(name) => None,
            _ if name == TICK_TIME => self.table.time.as_ref().map(Expr::column),
            None if name == "date" => date(),
            Some((column, cast)) if is_stored(column) => {
                Some(Expr::call(Function::cast(cast)?, [Expr::column(column)]))
            }
            Some(("date", cast)) => Some(Expr::call(Function::cast(cast)?, [date()?])),
            _ => None,
        }
    }
}

fn refuse_frames(expr: &Expr) -> Result<()> {
    match expr {
        Expr::Call(function, _) if function.needs_frames() => Err(Error::invalid(format!(
            "{} uses a window's edges or the tick before it, so it can only be in the agg of aggregate or of \
             joinWithAggregatedWindow",
            function.name()
        ))),
        _ => expr.children().iter().try_for_each(refuse_frames),
    }
}
