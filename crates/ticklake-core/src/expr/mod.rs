//! Expressions: q's functions, whichever dialect spelt them.
//!
//! An [`Expr`] is what the user wrote. [`bind`] checks it against a schema and gives a [`Typed`] tree, in which every
//! conversion is explicit, so type errors are found before any row is read and kernels never mix types.

mod bind;
mod function;
mod names;
mod signatures;

use std::fmt::{self, Display};

pub use bind::{Node, Shape, Typed, bind};
pub use function::{Aggregate, Comparison, Function, MOST_DEGREES, Part, RowFunction, State, Uniform};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Value};

/// How deeply an expression may nest. Parsers refuse more, so that no walk of a tree overflows the stack.
pub const MAX_DEPTH: usize = 100;

/// A computation on columns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Expr {
    /// A column, by name.
    Column(String),
    /// One value.
    Literal(Value),
    /// The right side of `in` or `within`.
    List(Vec<Expr>),
    /// A function of its arguments, from left to right.
    Call(Function, Vec<Expr>),
}

impl Expr {
    /// A column.
    pub fn column(name: impl Into<String>) -> Self {
        Self::Column(name.into())
    }

    /// A literal.
    pub fn literal(value: impl Into<Value>) -> Self {
        Self::Literal(value.into())
    }

    /// A call.
    pub fn call(function: impl Into<Function>, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::Call(function.into(), arguments.into_iter().collect())
    }

    /// The items of a list, or the arguments of a call.
    pub fn children(&self) -> &[Self] {
        match self {
            Self::List(children) | Self::Call(_, children) => children,
            Self::Column(_) | Self::Literal(_) => &[],
        }
    }

    /// Whether this expression or any within it passes `test`.
    pub fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.contains(test))
    }

    /// The columns that are read, perhaps more than once.
    pub fn columns(&self) -> Vec<&str> {
        match self {
            Self::Column(name) => vec![name],
            _ => self.children().iter().flat_map(Self::columns).collect(),
        }
    }

    /// Whether each row's value depends on that row alone.
    pub fn is_row_wise(&self) -> bool {
        !self.contains(&|expr| matches!(expr, Self::Call(function, _) if !matches!(function, Function::Row(_))))
    }

    /// Refuses what sliding windows cannot compute at a constant cost for each tick.
    ///
    /// # Errors
    /// If an aggregate holds another, or a uniform function other than `prev`.
    pub fn check_sliding(&self) -> Result<()> {
        let is_refused = |expr: &Self| matches!(expr, Self::Call(function, _) if !matches!(function, Function::Row(_) | Function::Uniform(Uniform::Prev)));
        match self {
            Self::Call(function, arguments) if function.aggregate().is_some() => {
                let refusal =
                    |inner| format!("{inner} cannot stand inside an aggregate of a sliding window; only prev can");
                arguments
                    .iter()
                    .find(|inner| inner.contains(&is_refused))
                    .map_or(Ok(()), |inner| Err(Error::invalid(refusal(inner))))
            }
            _ => self.children().iter().try_for_each(Self::check_sliding),
        }
    }

    /// A copy in which each outermost expression that `replace` answers for is replaced by the answer.
    #[must_use]
    pub fn rewrite(&self, replace: &mut impl FnMut(&Self) -> Option<Self>) -> Self {
        replace(self).unwrap_or_else(|| {
            let children = self.children().iter().map(|child| child.rewrite(replace)).collect();
            match self {
                Self::List(_) => Self::List(children),
                Self::Call(function, _) => Self::Call(function.clone(), children),
                leaf => leaf.clone(),
            }
        })
    }
}

/// Writes q text.
impl Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |items: &[Self]| items.iter().map(Self::to_string).collect::<Vec<_>>().join(";");
        let (function, arguments) = match self {
            Self::Column(name) => return f.write_str(name),
            Self::Literal(value) => return value.fmt(f),
            Self::List(items) if items.len() == 1 => return write!(f, "enlist {}", items[0]),
            Self::List(items) => return write!(f, "({})", list(items)),
            Self::Call(function, arguments) => (function, &arguments[..]),
        };
        let name = function.name();
        match (function, arguments) {
            (Function::By, [Self::Call(inner, values), keys @ ..]) => {
                let values = if values.is_empty() { "i".to_owned() } else { list(values) };
                match keys {
                    [key] => write!(f, "({};{values}) fby {key}", inner.name()),
                    _ => write!(f, "({};{values}) fby ([]{})", inner.name(), list(keys)),
                }
            }
            (Function::Aggregate(Aggregate::Count), []) => f.write_str("count i"),
            (Function::Row(RowFunction::Cast(_) | RowFunction::Part(_)), [value]) => write!(f, "`{name}${value}"),
            (_, [value]) => write!(f, "{name} {value}"),
            (_, [left, right]) => {
                let space = if name.starts_with(char::is_alphabetic) { " " } else { "" };
                match left {
                    Self::Call(..) => write!(f, "({left}){space}{name}{space}{right}"),
                    _ => write!(f, "{left}{space}{name}{space}{right}"),
                }
            }
            _ => write!(f, "{name}[{}]", list(arguments)),
        }
    }
}
