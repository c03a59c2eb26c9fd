//! An aggregation's outputs, split into mergeable aggregates and what is computed from those.

use ticklake_core::expr::{Aggregate, Function, Node, Shape, Typed};
use ticklake_core::{Batch, Column, Error, Result, Schema, Type};

use crate::aggregate::{self, Mergeable};
use crate::eval::{self, Scope};
use crate::operators::is_row_wise;

pub(super) struct Outputs {
    exprs: Vec<Typed>,
    /// The input's columns that they read.
    pub(super) reads: Schema,
    /// Absent if some output needs a group's rows all at once.
    pub(super) folded: Option<Folded>,
}

/// Outputs that are row-wise functions of mergeable aggregates of row-wise expressions.
pub(super) struct Folded {
    /// The distinct aggregates, each with its call.
    pub(super) aggregates: Vec<(Box<dyn Mergeable>, Typed)>,
    /// The outputs, over columns that are named by the aggregates' places.
    results: Vec<Typed>,
}

impl Outputs {
    pub(super) fn new(exprs: Vec<Typed>, input: &Schema) -> Result<Self> {
        if exprs.len() > 1 && exprs.iter().any(eval::holds_distinct) {
            return Err(Error::invalid("distinct must be the only output"));
        }
        let mut folded = Folded { aggregates: Vec::new(), results: Vec::new() };
        let results = exprs.iter().map(|expr| folded.extract(expr)).collect::<Option<Vec<_>>>();
        let folded = results.map(|results| Folded { results, ..folded });
        let reads = match &folded {
            Some(folded) => eval::columns_of(folded.aggregates.iter().map(|(_, call)| call)),
            None => eval::columns_of(&exprs),
        };
        let reads = input.iter().filter(|field| reads.contains(&field.name)).cloned().collect();
        Ok(Self { exprs, reads, folded })
    }

    /// Whether the order of a group's rows can change an output.
    pub(super) fn sees_order(&self) -> bool {
        fn sees_order(expr: &Typed) -> bool {
            use Aggregate::{AtExtreme, Decayed, First, Last, ReturnRatio};
            let is_ordered =
                |aggregate| matches!(aggregate, First | Last | AtExtreme { .. } | Decayed { .. } | ReturnRatio);
            matches!(&expr.node, Node::Call(function, _) if matches!(function, Function::Uniform(_)) || function.aggregate().is_some_and(is_ordered))
                || expr.arguments().iter().any(sees_order)
        }
        self.is_per_row() || self.exprs.iter().any(sees_order)
    }

    /// Whether a group may give several rows.
    pub(super) fn is_per_row(&self) -> bool {
        self.exprs.iter().any(|expr| expr.shape == Shape::Row)
    }

    /// The outputs of whole groups and, if a group may give several rows, the bounds of each one's rows.
    pub(super) fn of_groups(&self, scope: Scope) -> Result<(Vec<Column>, Option<Vec<u32>>)> {
        match &self.exprs[..] {
            [only] if eval::holds_distinct(only) => {
                scope.under_distinct(only).map(|(values, bounds)| (vec![values], Some(bounds)))
            }
            exprs if self.is_per_row() => {
                Ok((exprs.iter().map(|expr| scope.per_row(expr)).collect::<Result<_>>()?, Some(scope.bounds.to_vec())))
            }
            exprs => Ok((exprs.iter().map(|expr| scope.per_group(expr)).collect::<Result<_>>()?, None)),
        }
    }

    /// The outputs of a group with no rows.
    pub(super) fn of_nothing(&self, input: &Schema) -> Result<Vec<Column>> {
        Ok(self.of_groups(Scope::new(&Batch::empty(input), &[0, 0]))?.0)
    }
}

impl Folded {
    /// `expr` with each aggregate replaced by a column, or nothing if one cannot be merged or a row's value is needed.
    fn extract(&mut self, expr: &Typed) -> Option<Typed> {
        match &expr.node {
            _ if expr.shape == Shape::Constant => Some(expr.clone()),
            Node::Call(function @ Function::Row(_), arguments) if expr.shape == Shape::Group => {
                let arguments = arguments.iter().map(|argument| self.extract(argument)).collect::<Option<_>>()?;
                Some(Typed { node: Node::Call(function.clone(), arguments), ty: expr.ty, shape: Shape::Row })
            }
            Node::Call(Function::Aggregate(function), arguments) if arguments.iter().all(is_row_wise) => {
                // A count needs no column.
                let arguments = if *function == Aggregate::Count { &[] } else { &arguments[..] };
                let call = Typed { node: Node::Call((*function).into(), arguments.to_vec()), ..*expr };
                let place =
                    self.aggregates.iter().position(|(_, known)| *known == call).unwrap_or(self.aggregates.len());
                if place == self.aggregates.len() {
                    let types: Vec<Type> = arguments.iter().map(|argument| argument.ty).collect();
                    self.aggregates.push((aggregate::mergeable(*function, &types)?, call));
                }
                Some(Typed::column(place.to_string(), expr.ty))
            }
            _ => None,
        }
    }

    /// The outputs, from the value of each aggregate for each of `groups` groups.
    pub(super) fn results(&self, values: Vec<Column>, groups: usize) -> Result<Vec<Column>> {
        let fields =
            values.iter().enumerate().map(|(place, values)| ticklake_core::Field::new(place.to_string(), values.ty()));
        let batch = Batch::new(fields.collect(), values, groups);
        self.results.iter().map(|result| eval::per_row(result, &batch)).collect()
    }
}
