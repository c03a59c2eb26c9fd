//! An aggregation's outputs, split into mergeable aggregates and what is computed from those.

use ticklake_core::expr::{Aggregate, Function, Node, Shape, Typed};
use ticklake_core::{Batch, Column, Context, Error, Field, Result, Schema, Type};

use crate::aggregate::{self, Mergeable, OfStates, Partition, States};
use crate::eval::{self, Scope};
use crate::operators::is_row_wise;
use crate::ranges::Ranges;

pub(super) struct Outputs {
    exprs: Vec<Typed>,
    /// The input's columns that they read.
    pub(super) reads: Schema,
    folded: Folded,
}

/// The outputs that are row-wise functions of mergeable aggregates of row-wise expressions.
pub(super) struct Folded {
    /// The distinct aggregates, each with its call.
    pub(super) aggregates: Vec<(Box<dyn Mergeable>, Typed)>,
    /// What is taken from them: each an aggregate's place, and one word of its state or else its value.
    values: Vec<(usize, Option<usize>)>,
    /// For each output that is of this kind, its expression over columns that are named by the places of the values.
    results: Vec<Option<Typed>>,
    /// Checked between outputs: with thousands of them, even one morsel takes seconds.
    context: Context,
}

impl Outputs {
    pub(super) fn new(exprs: Vec<Typed>, input: &Schema, context: Context) -> Result<Self> {
        if exprs.len() > 1 && exprs.iter().any(eval::holds_distinct) {
            return Err(Error::invalid("distinct must be the only output"));
        }
        let mut folded = Folded { aggregates: Vec::new(), values: Vec::new(), results: Vec::new(), context };
        exprs.iter().for_each(|expr| folded.add(expr));
        let others = exprs.iter().zip(&folded.results).filter(|(_, result)| result.is_none()).map(|(expr, _)| expr);
        let reads = eval::columns_of(folded.aggregates.iter().map(|(_, call)| call).chain(others));
        let reads = input.iter().filter(|field| reads.contains(&field.name)).cloned().collect();
        Ok(Self { exprs, reads, folded })
    }

    /// The outputs as mergeable aggregates, unless one of them needs a group's rows all at once.
    pub(super) fn folded(&self) -> Option<&Folded> {
        self.folded.results.iter().all(Option::is_some).then_some(&self.folded)
    }

    /// Whether the order of a group's rows can change an output.
    pub(super) fn sees_order(&self) -> bool {
        fn sees_order(expr: &Typed) -> bool {
            use Aggregate::{AtExtreme, Decayed, First, Last, ReturnRatio};
            let is_ordered =
                |aggregate| matches!(aggregate, First | Last | AtExtreme { .. } | Decayed { .. } | ReturnRatio);
            let Node::Call(function, arguments) = &expr.node else { return false };
            matches!(function, Function::Uniform(_))
                || function.aggregate().is_some_and(is_ordered)
                || arguments.iter().any(sees_order)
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
            exprs => {
                let groups = Ranges::between(scope.bounds);
                let states = self.folded.states(scope.batch, None, Partition::Ranges(groups))?;
                let mut folded = self.folded.finish(&states, groups.len())?.into_iter();
                let output = |(expr, result): (_, &Option<_>)| {
                    self.folded.context.check()?;
                    result.as_ref().and_then(|_| folded.next()).map_or_else(|| scope.per_group(expr), Ok)
                };
                Ok((exprs.iter().zip(&self.folded.results).map(output).collect::<Result<_>>()?, None))
            }
        }
    }

    /// The outputs of a group with no rows.
    pub(super) fn of_nothing(&self, input: &Schema) -> Result<Vec<Column>> {
        Ok(self.of_groups(Scope::new(&Batch::empty(input), &[0, 0]))?.0)
    }
}

impl Folded {
    fn add(&mut self, output: &Typed) {
        let (aggregates, values) = (self.aggregates.len(), self.values.len());
        let result = self.extract(output);
        if result.is_none() {
            self.aggregates.truncate(aggregates);
            self.values.truncate(values);
        }
        self.results.push(result);
    }

    /// `expr` with each aggregate replaced by a column, or nothing if one cannot be merged or a row's value is needed.
    fn extract(&mut self, expr: &Typed) -> Option<Typed> {
        let (function, arguments) = match &expr.node {
            _ if expr.shape == Shape::Constant => return Some(expr.clone()),
            Node::Call(function, arguments) if expr.shape == Shape::Group => (function, &arguments[..]),
            _ => return None,
        };
        let (function, arguments, word) = match *function {
            Function::Row(_) => {
                let arguments = arguments.iter().map(|argument| self.extract(argument)).collect::<Option<_>>()?;
                return Some(Typed { node: Node::Call(function.clone(), arguments), ty: expr.ty, shape: Shape::Row });
            }
            _ if !arguments.iter().all(is_row_wise) => return None,
            Function::Aggregate(Aggregate::Count) => (function.clone(), &[][..], None),
            Function::Word(state, word) => (state.aggregate.into(), arguments, Some(word)),
            Function::Merged(state, word) => (Function::Merged(state, None), arguments, word),
            _ => (function.clone(), arguments, None),
        };
        let types: Vec<Type> = arguments.iter().map(|argument| argument.ty).collect();
        let aggregate = match function {
            Function::Aggregate(aggregate) => aggregate::mergeable(aggregate, &types)?,
            Function::Merged(state, _) => Box::new(OfStates::new(state, types.len()).ok()?),
            _ => return None,
        };
        word.is_none_or(|word| Some(word) < aggregate.words()).then_some(())?;
        let node = Node::Call(function, arguments.to_vec());
        let known = self.aggregates.iter().position(|(_, known)| known.node == node);
        self.values.push((known.unwrap_or(self.aggregates.len()), word));
        self.aggregates.extend(known.is_none().then_some((aggregate, Typed { node, ..*expr })));
        Some(Typed::column((self.values.len() - 1).to_string(), expr.ty))
    }

    /// Each aggregate's states for the groups of a batch.
    pub(super) fn states(&self, batch: &Batch, times: Option<&[i64]>, partition: Partition) -> Result<Vec<States>> {
        let states = self.aggregates.iter().map(|(aggregate, call)| {
            self.context.check()?;
            let arguments =
                call.arguments().iter().map(|argument| eval::per_row(argument, batch)).collect::<Result<Vec<_>>>()?;
            Ok(aggregate.states(&arguments, times, partition))
        });
        states.collect()
    }

    /// The outputs of this kind, from each aggregate's states for so many groups.
    pub(super) fn finish(&self, states: &[States], groups: usize) -> Result<Vec<Column>> {
        let value = |&(place, word): &(usize, Option<usize>)| match (&self.aggregates[place].0, &states[place]) {
            (aggregate, states) if let Some((word, words)) = word.zip(aggregate.words()) => {
                Ok(aggregate::word_of(states, word, words))
            }
            (aggregate, states) => aggregate.finish(states.clone()),
        };
        let values = self.values.iter().map(value).collect::<Result<Vec<_>>>()?;
        let fields = values.iter().enumerate().map(|(place, values)| Field::new(place.to_string(), values.ty()));
        let batch = Batch::new(fields.collect(), values, groups);
        self.results.iter().flatten().map(|result| eval::per_row(result, &batch)).collect()
    }
}
