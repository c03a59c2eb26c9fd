//! What q calls each function, and how many arguments it takes.

use std::ops::RangeInclusive;

use super::{Aggregate, Comparison, Function, Part, RowFunction, State, Uniform};
use crate::Type;

/// Each name, its function and its number of arguments. A function's first name is the one that messages use.
const NAMES: &[(&str, Function, usize)] = {
    use self::Aggregate::*;
    use self::Uniform::*;
    use Comparison::*;
    use Function::{Aggregate, Row, Uniform};
    use RowFunction::*;
    &[
        ("+", Row(Add), 2),
        ("-", Row(Subtract), 2),
        ("*", Row(Multiply), 2),
        ("%", Row(Divide), 2),
        ("xexp", Row(Power), 2),
        ("div", Row(Div), 2),
        ("mod", Row(Mod), 2),
        ("=", Row(Compare(Equal)), 2),
        ("~", Row(Compare(Equal)), 2),
        ("<>", Row(Compare(NotEqual)), 2),
        ("<", Row(Compare(Less)), 2),
        ("<=", Row(Compare(AtMost)), 2),
        (">", Row(Compare(More)), 2),
        (">=", Row(Compare(AtLeast)), 2),
        ("within", Row(Within), 2),
        ("in", Row(In), 2),
        ("like", Row(Like), 2),
        ("&", Row(Lesser), 2),
        ("and", Row(Lesser), 2),
        ("|", Row(Greater), 2),
        ("or", Row(Greater), 2),
        ("not", Row(Not), 1),
        ("null", Row(IsNull), 1),
        ("^", Row(Coalesce), 2),
        ("?", Row(If), 3),
        ("neg", Row(Neg), 1),
        ("abs", Row(Abs), 1),
        ("sqrt", Row(Sqrt), 1),
        ("exp", Row(Exp), 1),
        ("log", Row(Log), 1),
        ("floor", Row(Floor), 1),
        ("ceiling", Row(Ceiling), 1),
        ("signum", Row(Signum), 1),
        ("xbar", Row(Xbar), 2),
        ("count", Aggregate(Count), 1),
        ("first", Aggregate(First), 1),
        ("last", Aggregate(Last), 1),
        ("min", Aggregate(Min), 1),
        ("max", Aggregate(Max), 1),
        ("sum", Aggregate(Sum), 1),
        ("prd", Aggregate(Prd), 1),
        ("avg", Aggregate(Avg), 1),
        ("med", Aggregate(Med), 1),
        ("var", Aggregate(Var), 1),
        ("dev", Aggregate(Dev), 1),
        ("svar", Aggregate(Svar), 1),
        ("sdev", Aggregate(Sdev), 1),
        ("wsum", Aggregate(Wsum), 2),
        ("wavg", Aggregate(Wavg), 2),
        ("cov", Aggregate(Cov), 2),
        ("scov", Aggregate(Scov), 2),
        ("cor", Aggregate(Cor), 2),
        ("prev", Uniform(Prev), 1),
        ("next", Uniform(Next), 1),
        ("xprev", Uniform(Xprev), 2),
        ("fills", Uniform(Fills), 1),
        ("deltas", Uniform(Deltas), 1),
        ("ratios", Uniform(Ratios), 1),
        ("differ", Uniform(Differ), 1),
        ("sums", Uniform(Running(Sum)), 1),
        ("prds", Uniform(Running(Prd)), 1),
        ("avgs", Uniform(Running(Avg)), 1),
        ("maxs", Uniform(Running(Max)), 1),
        ("mins", Uniform(Running(Min)), 1),
        ("msum", Uniform(Moving(Sum)), 2),
        ("mavg", Uniform(Moving(Avg)), 2),
        ("mdev", Uniform(Moving(Dev)), 2),
        ("mmax", Uniform(Moving(Max)), 2),
        ("mmin", Uniform(Moving(Min)), 2),
        ("mcount", Uniform(Moving(Count)), 2),
        ("ema", Uniform(Ema), 2),
        ("distinct", Function::Distinct, 1),
        ("fby", Function::By, 2),
    ]
};

const PARTS: [(&str, Part); 6] = [
    ("year", Part::Year),
    ("mm", Part::Month),
    ("dd", Part::Day),
    ("hh", Part::Hour),
    ("uu", Part::Minute),
    ("ss", Part::Second),
];

const CASTS: [Type; 11] = {
    use Type::*;
    [Long, Int, Float, Boolean, Timestamp, Date, Month, Minute, Second, Time, Timespan]
};

impl Function {
    /// The function that q calls `name`. Casts are apart: see [`Function::cast`].
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|entry| entry.0 == name).map(|entry| entry.1.clone())
    }

    /// Every name that [`Function::named`] knows.
    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMES.iter().map(|entry| entry.0)
    }

    /// The function of one argument that `` `name$x `` and `x.name` stand for.
    pub fn cast(name: &str) -> Option<Self> {
        let cast = CASTS.into_iter().find(|ty| ty.name() == name).map(RowFunction::Cast);
        cast.or_else(|| PARTS.iter().find(|part| part.0 == name).map(|part| RowFunction::Part(part.1))).map(Self::Row)
    }

    /// The name in messages.
    pub fn name(&self) -> &'static str {
        let name = match self {
            Self::Row(RowFunction::Cast(ty)) => Some(ty.name()),
            Self::Row(RowFunction::Part(part)) => PARTS.iter().find(|entry| entry.1 == *part).map(|entry| entry.0),
            Self::Row(RowFunction::Lookup(_)) => Some("lookup"),
            Self::Sampled { aggregate, .. }
            | Self::Word(State { aggregate, .. }, _)
            | Self::Merged(State { aggregate, .. }, _)
            | Self::Row(RowFunction::Finish(State { aggregate, .. })) => Some(Self::Aggregate(*aggregate).name()),
            Self::Row(RowFunction::Wall(_)) => Some("wall"),
            Self::Row(RowFunction::Later { .. }) => Some("later"),
            Self::Aggregate(aggregate) if let Some((name, _)) = aggregate.further() => Some(name),
            Self::Ahead(_) => Some("rank"),
            _ => self.entry().map(|entry| entry.0),
        };
        name.unwrap_or("function")
    }

    /// How many arguments the function takes.
    pub fn arity(&self) -> RangeInclusive<usize> {
        match (self, self.entry()) {
            (Self::Aggregate(Aggregate::Count), _) => 0..=1,
            (Self::Aggregate(aggregate), _) if let Some((_, arity)) = aggregate.further() => arity,
            (Self::Sampled { aggregate: Aggregate::First | Aggregate::Last, .. }, _) => 1..=2,
            (Self::Sampled { aggregate: Aggregate::Count, .. }, _) => 1..=1,
            (Self::Sampled { aggregate, .. } | Self::Word(State { aggregate, .. }, _), _) => {
                Self::Aggregate(*aggregate).arity()
            }
            (Self::Merged(..) | Self::Row(RowFunction::Finish(_)), _) => 1..=usize::MAX,
            (Self::Ahead(keys), _) => keys.len()..=keys.len(),
            (Self::By, _) => 2..=usize::MAX,
            (_, Some(entry)) => entry.2..=entry.2,
            (Self::Uniform(Uniform::Moving(_)), None) => 2..=2,
            (_, None) => 1..=1,
        }
    }

    fn entry(&self) -> Option<&'static (&'static str, Self, usize)> {
        NAMES.iter().find(|entry| entry.1 == *self)
    }
}
