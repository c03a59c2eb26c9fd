//! Checks an expression against a schema.

use super::signatures::{self, Signature};
use super::{Aggregate, Comparison, Expr, Function, RowFunction, Uniform};
use crate::time::parse_temporal;
use crate::{Error, Result, Schema, Type, Value};

/// How many values an expression has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    /// One, whatever the rows.
    Constant,
    /// One for each group.
    Group,
    /// One for each row.
    Row,
}

/// A checked expression. The arguments of each call have the types that its kernel takes.
#[derive(Debug, Clone, PartialEq)]
pub struct Typed {
    /// What is computed.
    pub node: Node,
    /// The type of the values.
    pub ty: Type,
    /// How many values there are.
    pub shape: Shape,
}

/// A node of a [`Typed`] tree.
///
/// `within`, `not` and `null` have become comparisons, and the list of an `in` has become its further arguments.
#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    /// A column, by name.
    Column(String),
    /// One value.
    Literal(Value),
    /// A function of its arguments.
    Call(Function, Vec<Typed>),
}

impl Typed {
    /// A column of a known type.
    pub fn column(name: impl Into<String>, ty: Type) -> Self {
        Self { node: Node::Column(name.into()), ty, shape: Shape::Row }
    }

    fn literal(value: Value) -> Self {
        Self { ty: value.ty(), node: Node::Literal(value), shape: Shape::Constant }
    }

    /// The same values in another type.
    #[must_use]
    pub fn cast(self, ty: Type) -> Self {
        match self.node {
            Node::Literal(Value::Null) => Self { ty, ..Self::literal(Value::null(ty)) },
            _ if self.ty == ty => self,
            _ => Self { ty, shape: self.shape, node: Node::Call(RowFunction::Cast(ty).into(), vec![self]) },
        }
    }

    /// The arguments of a call.
    pub fn arguments(&self) -> &[Self] {
        if let Node::Call(_, arguments) = &self.node { arguments } else { &[] }
    }

    /// The condition that this one is `not` of, if exactly one of the two is true in every row.
    pub fn negated(&self) -> Option<&Self> {
        match (&self.node, self.arguments()) {
            (Node::Call(Function::Row(RowFunction::Compare(Comparison::Equal)), _), [condition, no]) => {
                (no.node == Node::Literal(false.into()) && condition.is_never_null()).then_some(condition)
            }
            _ => None,
        }
    }

    fn is_never_null(&self) -> bool {
        use RowFunction::{Compare, Greater, In, Lesser, Like};
        match &self.node {
            Node::Call(Function::Row(Lesser | Greater), parts) => parts.iter().all(Self::is_never_null),
            node => matches!(node, Node::Call(Function::Row(Compare(_) | In | Like), _)),
        }
    }
}

/// Checks `expr` against the columns of `schema`.
///
/// # Errors
/// If a column is unknown, or a function is given arguments that it does not take.
pub fn bind(expr: &Expr, schema: &Schema) -> Result<Typed> {
    match expr {
        Expr::Column(name) => Ok(Typed::column(name, schema.field(name)?.ty)),
        Expr::Literal(value) => Ok(Typed::literal(value.clone())),
        Expr::List(_) => Err(Error::invalid(format!("the list {expr} can only follow in or within"))),
        Expr::Call(function, arguments) => {
            check_arity(function, arguments.len())?;
            bind_call(function, arguments, schema)
        }
    }
}

fn check_arity(function: &Function, given: usize) -> Result<()> {
    let arity = function.arity();
    if arity.contains(&given) {
        return Ok(());
    }
    let wanted = given.clamp(*arity.start(), *arity.end());
    let plural = if wanted == 1 { "" } else { "s" };
    Err(Error::invalid(format!("{} takes {wanted} argument{plural}, not {given}", function.name())))
}

fn bind_call(function: &Function, arguments: &[Expr], schema: &Schema) -> Result<Typed> {
    let call = |function: Function, arguments: &[&Expr]| apply(&function, function.name(), arguments, schema);
    let named = |kernel: Comparison, arguments: &[&Expr]| apply(&kernel.into(), function.name(), arguments, schema);
    match (function, arguments) {
        (Function::Row(RowFunction::Not), [value]) => named(Comparison::Equal, &[value, &Expr::literal(false)]),
        (Function::Row(RowFunction::IsNull), [value]) => {
            named(Comparison::Equal, &[value, &Expr::Literal(Value::Null)])
        }
        (Function::Row(RowFunction::Within), [value, range]) => {
            let (Expr::List(_), [low, high]) = (range, range.children()) else {
                return Err(Error::invalid(format!("within takes a list of two values, not {range}")));
            };
            let ends = vec![named(Comparison::AtLeast, &[value, low])?, named(Comparison::AtMost, &[value, high])?];
            let shape = ends[0].shape.max(ends[1].shape);
            Ok(Typed { node: Node::Call(RowFunction::Lesser.into(), ends), ty: Type::Boolean, shape })
        }
        (Function::Row(RowFunction::In), [value, Expr::List(items)]) => {
            call(function.clone(), &std::iter::once(value).chain(items).collect::<Vec<_>>())
        }
        (Function::Uniform(Uniform::Moving(Aggregate::Count)), [rows, value]) => {
            let known = Expr::call(Comparison::NotEqual, [value.clone(), Expr::Literal(Value::Null)]);
            call(Uniform::Moving(Aggregate::Sum).into(), &[rows, &known])
        }
        (Function::By, [inner, ..])
            if !matches!(
                inner,
                Expr::Call(
                    Function::Aggregate(_) | Function::Sampled { .. } | Function::Uniform(_) | Function::Ahead(_),
                    _
                )
            ) =>
        {
            Err(Error::invalid(format!("fby takes an aggregate or a uniform function, as in (max;price), not {inner}")))
        }
        _ => call(function.clone(), &arguments.iter().collect::<Vec<_>>()),
    }
}

/// Binds a call of `function`, which the user spelt `name`.
fn apply(function: &Function, name: &str, written: &[&Expr], schema: &Schema) -> Result<Typed> {
    let is_distinct = |expr: &&Expr| matches!(expr, Expr::Call(Function::Distinct, _));
    if written.iter().any(is_distinct) && !matches!((function, written), (Function::Aggregate(_), [_])) {
        return Err(Error::invalid(format!("distinct can only stand alone or under an aggregate, not under {name}")));
    }
    let mut arguments = written.iter().map(|argument| bind(argument, schema)).collect::<Result<Vec<_>>>()?;
    if let Function::Row(function) = function {
        settle_literals(function, &mut arguments);
    } else if let Function::Sampled { aggregate: Aggregate::First | Aggregate::Last, .. } = function {
        settle_literals(&RowFunction::In, &mut arguments);
    }
    let types: Vec<Type> = arguments.iter().map(|argument| argument.ty).collect();
    let Some(Signature { takes, gives }) = signatures::of(function, &types) else {
        let described = written.iter().zip(&types).take(4).map(|(argument, ty)| format!("{argument} ({ty})"));
        return Err(Error::invalid(format!("{name} cannot take {}", described.collect::<Vec<_>>().join(" and "))));
    };
    check_parameter(function, &arguments, written)?;
    let shape = match function {
        Function::Row(_) => arguments.iter().map(|argument| argument.shape).max().unwrap_or(Shape::Constant),
        Function::Aggregate(_) | Function::Sampled { .. } | Function::Word(..) | Function::Merged(..) => Shape::Group,
        Function::Uniform(_) | Function::Distinct | Function::By | Function::Ahead(_) => Shape::Row,
    };
    let arguments = arguments.into_iter().zip(takes).map(|(argument, ty)| argument.cast(ty)).collect();
    Ok(Typed { node: Node::Call(function.clone(), arguments), ty: gives, shape })
}

/// Gives an untyped null the type of what it meets, and reads text that meets a temporal value as one.
fn settle_literals(function: &RowFunction, arguments: &mut [Typed]) {
    let peers = if *function == RowFunction::If { &mut arguments[1..] } else { arguments };
    let meets_temporal = peers.iter().any(|peer| peer.ty.is_temporal());
    for peer in peers.iter_mut().filter(|_| meets_temporal) {
        if let Node::Literal(Value::Text(text)) = &peer.node
            && let Some(value) = if text.is_empty() { Some(Value::Null) } else { parse_temporal(text) }
        {
            *peer = Typed::literal(value);
        }
    }
    let is_untyped = |peer: &Typed| peer.node == Node::Literal(Value::Null);
    let is_arithmetic = matches!(function, RowFunction::Add | RowFunction::Subtract | RowFunction::Multiply);
    if let Some(ty) = peers.iter().find(|peer| !is_untyped(peer) && !is_arithmetic).map(|peer| peer.ty) {
        peers.iter_mut().filter(|peer| is_untyped(peer)).for_each(|peer| *peer = peer.clone().cast(ty));
    }
}

/// Checks the argument that must be one value: a pattern, a width or a number of rows.
fn check_parameter(function: &Function, arguments: &[Typed], written: &[&Expr]) -> Result<()> {
    let (place, is_positive) = match function {
        Function::Row(RowFunction::Like) => (1, false),
        Function::Sampled { aggregate: Aggregate::First | Aggregate::Last, .. } if arguments.len() == 2 => (1, false),
        Function::Row(RowFunction::Xbar) | Function::Uniform(Uniform::Moving(_)) => (0, true),
        Function::Uniform(Uniform::Xprev | Uniform::Ema) => (0, false),
        _ => return Ok(()),
    };
    let is_fit = match &arguments[place].node {
        Node::Literal(Value::Int(_, value)) if is_positive => *value > 0,
        Node::Literal(Value::Float(value)) if is_positive => *value > 0.0,
        _ => arguments[place].shape == Shape::Constant,
    };
    let kind = if is_positive { "one positive value" } else { "one value" };
    let refusal = || Error::invalid(format!("{} takes {kind}, not {}", function.name(), written[place]));
    is_fit.then_some(()).ok_or_else(refusal)
}
