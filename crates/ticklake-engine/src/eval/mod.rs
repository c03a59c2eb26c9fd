//! Computes checked expressions over a batch whose rows lie in groups.

mod arithmetic;
mod cast;
mod compare;
mod frames;
mod like;
mod row;
mod uniform;
mod zoned;

pub(crate) use compare::TOLERANCE;
pub(crate) use frames::Frames;
use ticklake_core::expr::{Function, Node, RowFunction, Shape, Typed};
use ticklake_core::order::{Grouping, label_rows, sort_rows};
use ticklake_core::simd::{self, Bits};
use ticklake_core::{Batch, Column, Result, Schema, Type, Value};

use crate::aggregate;
use crate::lanes::true_rows;
use crate::ranges::{Ranges, bounds_after, inverse};

/// A value for each row of a batch that is all one group.
pub(crate) fn per_row(expr: &Typed, batch: &Batch) -> Result<Column> {
    Scope::new(batch, &[0, batch.rows() as u32]).per_row(expr)
}

/// The value of an expression that reads no row.
pub(crate) fn constant(expr: &Typed) -> Result<Value> {
    of_nothing(expr, &Schema::default())
}

/// The value of an expression that is not per row, over no rows.
pub(crate) fn of_nothing(expr: &Typed, schema: &Schema) -> Result<Value> {
    Scope::new(&Batch::empty(schema), &[0, 0]).constant(expr)
}

/// Finds the faults that need no row to show: a malformed pattern, a width that is not positive, a constant that
/// overflows.
///
/// # Errors
/// If the expression has one.
pub fn check_constants(expr: &Typed) -> Result<()> {
    let Node::Call(function, arguments) = &expr.node else { return Ok(()) };
    if expr.shape == Shape::Constant {
        return constant(expr).map(drop);
    }
    if matches!(function, Function::Row(RowFunction::Like | RowFunction::Xbar) | Function::Uniform(_)) {
        let without_rows = |argument: &Typed| match argument.shape {
            Shape::Constant => argument.clone(),
            _ => Typed { node: Node::Literal(Value::null(argument.ty)), ty: argument.ty, shape: Shape::Constant },
        };
        let call = Typed { node: Node::Call(function.clone(), arguments.iter().map(without_rows).collect()), ..*expr };
        per_row(&call, &Batch::empty(&Schema::default()))?;
    }
    arguments.iter().try_for_each(check_constants)
}

/// The rows of a batch where a condition is true.
pub(crate) fn matching(condition: &Typed, batch: &Batch) -> Result<Vec<u32>> {
    Scope::new(batch, &[0, batch.rows() as u32]).matching(condition)
}

/// The columns that some expressions read, each once.
pub(crate) fn columns_of<'a>(exprs: impl IntoIterator<Item = &'a Typed>) -> Vec<String> {
    let (mut columns, mut pending): (Vec<String>, Vec<&Typed>) = (Vec::new(), exprs.into_iter().collect());
    while let Some(expr) = pending.pop() {
        match &expr.node {
            Node::Column(name) if !columns.contains(name) => columns.push(name.clone()),
            _ => pending.extend(expr.arguments()),
        }
    }
    columns
}

/// Rows, and the bounds of their groups.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) batch: &'a Batch,
    pub(crate) bounds: &'a [u32],
    /// What the outermost aggregates range over, if that is not the groups.
    frames: Option<&'a Frames<'a>>,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(batch: &'a Batch, bounds: &'a [u32]) -> Self {
        Self { batch, bounds, frames: None }
    }

    /// The same rows, for expressions that have a value for each frame.
    pub(crate) fn over(self, frames: &'a Frames<'a>) -> Self {
        Self { frames: Some(frames), ..self }
    }

    /// The rows where a condition is true.
    pub(crate) fn matching(&self, condition: &Typed) -> Result<Vec<u32>> {
        Ok(true_rows(&Self::new(self.batch, self.bounds).truths(condition)?))
    }

    /// Whether a condition is true in each row. Comparisons and their combinations never become columns.
    fn truths(&self, condition: &Typed) -> Result<Bits> {
        let function = match &condition.node {
            Node::Call(Function::Row(function), _) if condition.shape == Shape::Row => Some(function),
            _ => None,
        };
        Ok(match (function, condition.arguments()) {
            _ if let Some(negated) = condition.negated() => !&self.truths(negated)?,
            (Some(RowFunction::Lesser), [one, other]) => &self.truths(one)? & &self.truths(other)?,
            (Some(RowFunction::Greater), [one, other]) => &self.truths(one)? | &self.truths(other)?,
            (Some(RowFunction::Compare(comparison)), [x, y]) => {
                compare::compare(*comparison, &self.operand(x, Shape::Row)?, &self.operand(y, Shape::Row)?, TOLERANCE)
            }
            _ => simd::bits(self.per_row(condition)?.as_ints(), |value| value == 1),
        })
    }

    /// An argument of a function of one row whose result has a `shape`. A kernel repeats a lone value itself.
    fn operand(&self, argument: &Typed, shape: Shape) -> Result<Column> {
        match (argument.shape, shape) {
            (Shape::Group, Shape::Row) if self.groups().len() != 1 => self.per_row(argument),
            _ => self.evaluate(argument),
        }
    }

    fn windows(&self) -> Ranges<'_> {
        self.frames.map_or_else(|| self.groups(), |frames| frames.windows)
    }

    fn groups(&self) -> Ranges<'_> {
        Ranges::between(self.bounds)
    }

    /// A value for each row. Single values are repeated.
    pub(crate) fn per_row(&self, expr: &Typed) -> Result<Column> {
        let values = Self::new(self.batch, self.bounds).evaluate(expr)?;
        Ok(match expr.shape {
            Shape::Constant => values.take(&vec![0; self.batch.rows()]),
            Shape::Group => self.groups().spread(&values),
            Shape::Row => values,
        })
    }

    /// A value for each group, of an expression that is not per row.
    pub(crate) fn per_group(&self, expr: &Typed) -> Result<Column> {
        let values = self.evaluate(expr)?;
        Ok(if expr.shape == Shape::Constant { values.take(&vec![0; self.windows().len()]) } else { values })
    }

    /// Each group's values at their first appearance, and the bounds of the groups among those.
    fn distinct(&self, expr: &Typed) -> Result<(Column, Vec<u32>)> {
        let values = self.per_row(expr)?;
        let mut firsts = self.regroup(std::slice::from_ref(&values)).firsts();
        firsts.sort_unstable();
        Ok((values.take(&firsts), bounds_after(&firsts, self.bounds)))
    }

    fn constant(&self, expr: &Typed) -> Result<Value> {
        match &expr.node {
            Node::Literal(value) => Ok(value.clone()),
            _ => Ok(self.evaluate(expr)?.value(0)),
        }
    }

    /// As many values as the expression's shape has.
    fn evaluate(&self, expr: &Typed) -> Result<Column> {
        ticklake_core::Ceiling::check(0)?;
        let (function, arguments) = match &expr.node {
            Node::Column(name) => return self.batch.column(name).cloned(),
            Node::Literal(value) => return Ok(Column::repeat(value, 1).with_type(expr.ty)),
            Node::Call(function, arguments) => (function, &arguments[..]),
        };
        let per_row = |arguments: &[Typed]| arguments.iter().map(|each| self.per_row(each)).collect::<Result<Vec<_>>>();
        let values = match (function, arguments) {
            (Function::Row(RowFunction::In), [value, items @ ..])
                if items.iter().all(|item| item.shape == Shape::Constant) =>
            {
                let items = items.iter().map(|item| self.constant(item)).collect::<Result<Vec<_>>>()?;
                compare::is_among(&self.evaluate(value)?, &items)
            }
            (Function::Row(function), _) => {
                let operands = arguments.iter().map(|argument| self.operand(argument, expr.shape));
                row::apply(function, &operands.collect::<Result<Vec<_>>>()?, expr.ty)?
            }
            (Function::Aggregate(aggregate), [argument]) if holds_distinct(argument) => {
                let (values, bounds) = self.under_distinct(argument)?;
                aggregate::over(*aggregate, &[values], Ranges::between(&bounds))?
            }
            (&Function::Aggregate(aggregate), _) if !function.needs_frames() => match self.frames {
                Some(frames) => frames::over(aggregate, &per_row(arguments)?, frames.windows, frames.context)?,
                None => aggregate::over(aggregate, &per_row(arguments)?, self.groups())?,
            },
            (&(Function::Aggregate(aggregate) | Function::Sampled { aggregate, .. }), _) => {
                let state = matches!(function, Function::Sampled { state: true, .. });
                frames::sampled(aggregate, state, &per_row(arguments)?, self.windows(), self.frames)?
            }
            (Function::Ahead(descending), _) => self.ahead(&per_row(arguments)?, descending),
            (Function::Uniform(function), [parameter, values]) => {
                uniform::apply(*function, self.constant(parameter)?, &self.per_row(values)?, self.groups(), expr.ty)?
            }
            (Function::Uniform(function), _) => {
                uniform::apply(*function, Value::Null, &self.per_row(&arguments[0])?, self.groups(), expr.ty)?
            }
            (Function::By, _) => self.by(&arguments[0], &per_row(&arguments[1..])?)?,
            (Function::Word(..) | Function::Merged(..), _) => {
                return Err(ticklake_core::Error::invalid("a state can only be an aggregation's output"));
            }
            (Function::Distinct, _) => {
                return Err(ticklake_core::Error::invalid(
                    "distinct can only stand under an aggregate or as the only output",
                ));
            }
        };
        Ok(values.with_type(expr.ty))
    }

    /// The values of `distinct x`, converted as the aggregate above it wants them.
    pub(crate) fn under_distinct(&self, argument: &Typed) -> Result<(Column, Vec<u32>)> {
        let inner = &argument.arguments()[0];
        if matches!(argument.node, Node::Call(Function::Distinct, _)) {
            return self.distinct(inner);
        }
        let (values, bounds) = self.under_distinct(inner)?;
        Ok((cast::cast(&values, argument.ty)?, bounds))
    }

    /// Splits each group further by `keys`.
    fn regroup(&self, keys: &[Column]) -> Grouping {
        let labels =
            (self.groups().len() > 1).then(|| Column::ints(Type::Long, self.groups().repeat(|group| group as i64)));
        Grouping::by(&labels.iter().chain(keys).collect::<Vec<_>>(), self.batch.rows())
    }

    /// `fby`: computes `call` within the rows of equal keys, and gives each row its value.
    fn by(&self, call: &Typed, keys: &[Column]) -> Result<Column> {
        let grouping = self.regroup(keys);
        let batch = self.batch.select(&columns_of([call]))?.take(&grouping.order);
        let values = Scope::new(&batch, &grouping.bounds).evaluate(call)?;
        if call.shape == Shape::Group {
            return Ok(values.take(&grouping.labels()));
        }
        Ok(values.take(&inverse(&grouping.order)))
    }

    /// For each row, how many of its group sort strictly before it.
    fn ahead(&self, keys: &[Column], descending: &[bool]) -> Column {
        let labels = Column::ints(Type::Long, self.groups().repeat(|group| group as i64));
        let (ties, _) = label_rows(&[&labels].into_iter().chain(keys).collect::<Vec<_>>(), labels.len());
        let keys: Vec<_> = [(&labels, false)].into_iter().chain(keys.iter().zip(descending.iter().copied())).collect();
        let (mut ahead, mut place) = (vec![0; ties.len()], 0);
        for tied in sort_rows(&keys, ties.len()).chunk_by(|&a, &b| ties[a as usize] == ties[b as usize]) {
            let before = place - i64::from(self.bounds[labels.as_ints()[tied[0] as usize] as usize]);
            tied.iter().for_each(|&row| ahead[row as usize] = before);
            place += tied.len() as i64;
        }
        Column::ints(Type::Long, ahead)
    }
}

/// Whether an expression is `distinct x`, perhaps converted.
pub(crate) fn holds_distinct(expr: &Typed) -> bool {
    match &expr.node {
        Node::Call(Function::Row(RowFunction::Cast(_)), arguments) => holds_distinct(&arguments[0]),
        node => matches!(node, Node::Call(Function::Distinct, _)),
    }
}
