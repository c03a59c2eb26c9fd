//! What the engine takes for granted of a plan, since no dialect makes one otherwise. A plan that was read from text may
//! be anything, so it is checked first. Whether it fits the tables is for the engine to find.

use super::{Chosen, Cut, Frames, Named, Operator, Period, Plan, Summary};
use crate::expr::{Aggregate, Function, MOST_DEGREES, RowFunction, State, Uniform, bind};
use crate::time::DAY;
use crate::{Error, Expr, NULL, Result, Schema, Type, Value};

fn require(holds: bool, what: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(format!("the plan is malformed: {what}"))) }
}

impl Plan {
    /// Refuses a plan that is malformed.
    ///
    /// # Errors
    /// If a number in it is out of its range, or a call has the wrong number of arguments.
    pub fn check(&self) -> Result<()> {
        self.inputs().into_iter().try_for_each(Self::check)?;
        let Some((_, operator)) = self.last_step() else { return Ok(()) };
        match operator {
            Operator::During { period, .. } => period.check()?,
            Operator::Aggregate(aggregation) => aggregation.buckets.iter().try_for_each(|each| each.period.check())?,
            _ => {}
        }
        let has_ends = operator.series().is_none_or(|series| series.start != NULL && series.end != NULL);
        require(has_ends, "a series has a null start or end")?;
        operator.exprs().into_iter().try_for_each(Expr::check)
    }
}

impl Period {
    fn check(&self) -> Result<()> {
        require(self.end != NULL, "a period has a null end")?;
        let is_of_day = |time: i64| (0..=DAY).contains(&time);
        require(
            self.slice.iter().all(|slice| is_of_day(slice.from) && is_of_day(slice.to)),
            "a slice is not within a day",
        )
    }
}

fn exprs_of<'a>(lists: impl IntoIterator<Item = &'a Vec<Named>>) -> Vec<&'a Expr> {
    lists.into_iter().flatten().map(|named| &named.expr).collect()
}

impl Operator {
    fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Filter(condition) => vec![condition],
            Self::Project(columns) => exprs_of([columns]),
            Self::Correct(each) => {
                [vec![&each.cancels, &each.corrects], exprs_of([&each.originals, &each.replacements])].concat()
            }
            Self::Aggregate(aggregation) => exprs_of([&aggregation.keys, &aggregation.outputs]),
            Self::Summarise(summary) => summary.exprs(),
            Self::JoinWindows(join) => exprs_of([&join.outputs, &join.columns]),
            Self::JoinByTime(join) => exprs_of(join.sides.iter().map(|side| &side.columns)),
            Self::During { .. }
            | Self::Number(_)
            | Self::Fill(_)
            | Self::Sort(_)
            | Self::Limit(_)
            | Self::Append(_)
            | Self::Beside(_) => Vec::new(),
        }
    }
}

impl Summary {
    fn exprs(&self) -> Vec<&Expr> {
        let fields = self.choice.iter().map(|choice| &choice.fields);
        let mut exprs = exprs_of([&self.keys, &self.outputs].into_iter().chain(fields));
        if let Frames::Buckets { cut: Cut::Condition { condition, .. }, .. } = &self.frames {
            exprs.push(condition);
        }
        exprs.extend(self.choice.iter().flat_map(|choice| choice.ticks.exprs()));
        exprs
    }
}

impl Chosen {
    /// The expressions by which ticks are chosen.
    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Own | Self::First(_) | Self::Last(_) => Vec::new(),
            Self::Extreme { by, .. } => vec![by],
            Self::Distinct { keys, .. } => keys.iter().collect(),
            Self::Quantiles { by, .. } => by.iter().map(|(key, _)| key).collect(),
            Self::Partition { key, weight, .. } => vec![key, weight],
        }
    }
}

impl Expr {
    /// Like [`Plan::check`].
    ///
    /// # Errors
    /// As that has.
    pub fn check(&self) -> Result<()> {
        self.children().iter().try_for_each(Self::check)?;
        let (function, arguments) = match self {
            Self::Call(function, arguments) => (function, arguments),
            Self::Literal(Value::Int(ty, value)) => {
                let is_boolean = matches!(*value, 0 | 1 | NULL);
                let fits = !ty.is_text() && *ty != Type::Float && (*ty != Type::Boolean || is_boolean);
                return require(fits, "a literal is not of its type");
            }
            _ => return Ok(()),
        };
        require(function.arity().contains(&arguments.len()), "a call has the wrong number of arguments")?;
        match *function {
            Function::Word(state, _) | Function::Merged(state, _) | Function::Row(RowFunction::Finish(state)) => {
                state.check()
            }
            Function::Uniform(Uniform::Running(aggregate) | Uniform::Moving(aggregate)) => {
                require(!Function::from(aggregate).needs_frames(), "a running aggregate has no frame")?;
                aggregate.check()
            }
            _ => function.aggregate().map_or(Ok(()), Aggregate::check),
        }
    }
}

impl State {
    fn check(self) -> Result<()> {
        let count = *Function::Aggregate(self.aggregate).arity().start();
        let arguments = [self.input, Type::Float].into_iter().take(count).map(|ty| Expr::Literal(Value::null(ty)));
        let typed = bind(&Expr::call(self.aggregate, arguments), &Schema::default())?;
        require(typed.arguments().first().is_none_or(|first| first.ty == self.input), "a state is of another type")?;
        self.aggregate.check()
    }
}

impl Aggregate {
    fn check(self) -> Result<()> {
        let fits = match self {
            Self::Moment(degree) => (1..=MOST_DEGREES).contains(&degree),
            Self::Percentile { percent, .. } => (0.0..=100.0).contains(&percent),
            _ => true,
        };
        require(fits, "an aggregate's parameter is out of range")
    }
}
