//! Plans a filter. A condition on other rows is met with as little held in memory as its kind allows.

use ticklake_core::expr::{Function, RowFunction, bind};
use ticklake_core::plan::{Aggregation, Named, Plan};
use ticklake_core::{Expr, Result, Schema, Type};

use super::{Planner, Source, Wanted, expect, step};
use crate::operators::{Broadcast, Condition, Step, bind_column};
use crate::scan::Ticks;

/// Each aggregate in a condition reads the input again, with the conditions before it, so their number is bounded.
const MOST_BROADCASTS: usize = 4;

impl Planner {
    pub(super) fn filter(&self, input: &Plan, condition: &Expr, wanted: &Wanted) -> Result<Source> {
        let source = self.source(input, wanted)?;
        let of_all_rows = Step::Filter(Condition::new(condition, expect(condition, source.schema(), Type::Boolean)?));
        let ticks = match source {
            _ if condition.is_row_wise() => return row_wise(source, condition, wanted),
            Source::Ticks(ticks) => *ticks,
            stream => return step(stream, of_all_rows, wanted),
        };
        let (rest, aggregates) = split_off_aggregates(condition, ticks.schema());
        if rest.is_row_wise() && ticks.broadcasts() + aggregates.len() <= MOST_BROADCASTS {
            return self.with_aggregates(ticks, input, condition, &rest, aggregates);
        }
        match ticks.within_each_id(condition).zip(ticks.id_column().map(str::to_owned)) {
            Some((within, id)) => {
                let step = Step::Filter(Condition::new(condition, bind(&within, ticks.schema())?));
                Ok(ticks.then_whole(step, &id, wanted)?.into())
            }
            None => step(ticks.into(), of_all_rows, wanted),
        }
    }

    /// Filters on a condition that reads the aggregates as columns, each of which a pass of its own computes.
    fn with_aggregates(
        &self,
        ticks: Ticks,
        input: &Plan,
        written: &Expr,
        condition: &Expr,
        aggregates: Vec<Aggregation>,
    ) -> Result<Source> {
        let broadcast = |aggregation: &Aggregation| {
            let keys =
                aggregation.keys.iter().map(|key| Ok(bind_column(key, ticks.schema())?.1)).collect::<Result<_>>()?;
            let mut pass = self.clone();
            pass.options.purpose = Some(aggregation.outputs[0].name.trim_start().to_owned());
            let is_of_id = aggregation.keys.iter().all(|key| ticks.in_terms_of_id(&key.expr).is_some());
            Ok(Broadcast::new(keys, is_of_id, pass.aggregate(input, aggregation)?))
        };
        let aggregates = aggregates.iter().map(broadcast).collect::<Result<Vec<_>>>()?;
        let schema =
            ticks.schema().iter().chain(aggregates.iter().map(|aggregate| &aggregate.field)).cloned().collect();
        Ok(ticks
            .then(Step::Filter(Condition { aggregates, ..Condition::new(written, bind(condition, &schema)?) }))
            .into())
    }
}

fn row_wise(mut source: Source, condition: &Expr, wanted: &Wanted) -> Result<Source> {
    for conjunct in conjuncts(condition) {
        if let Source::Ticks(ticks) = &mut source
            && ticks.narrow_ids(conjunct)
        {
            continue;
        }
        let typed = bind(conjunct, source.schema())?;
        source = step(source, Step::Filter(Condition::new(conjunct, typed)), wanted)?;
    }
    Ok(source)
}

/// The conditions that must all hold for a boolean to be true.
fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    match condition {
        Expr::Call(Function::Row(RowFunction::Lesser), both) => both.iter().flat_map(conjuncts).collect(),
        _ => vec![condition],
    }
}

/// A condition with a column in place of each outermost aggregate, and the aggregations that give those columns.
fn split_off_aggregates(condition: &Expr, schema: &Schema) -> (Expr, Vec<Aggregation>) {
    let mut aggregations: Vec<Aggregation> = Vec::new();
    let rest = condition.rewrite(&mut |part| {
        let (call, keys) = match part {
            Expr::Call(Function::By, arguments) => (&arguments[0], &arguments[1..]),
            _ => (part, &[][..]),
        };
        match call {
            Expr::Call(function, _) if function.aggregate().is_some() && keys.iter().all(Expr::is_row_wise) => {
                // Named as it is written, which explains it. No column of a table has such a space in its name.
                let name = format!(" {part}");
                let keys =
                    keys.iter().enumerate().map(|(place, key)| Named::new(place.to_string(), key.clone())).collect();
                aggregations.push(Aggregation {
                    buckets: None,
                    keys,
                    outputs: vec![Named::new(&name, call.clone())],
                    group_of_nothing: true,
                });
                // A column holds a minute as a timespan and a month as a date, which count in other units.
                let narrower = bind(call, schema).ok().map(|typed| typed.ty).filter(|ty| *ty != ty.stored());
                Some(
                    narrower.into_iter().fold(Expr::column(name), |wide, ty| Expr::call(RowFunction::Cast(ty), [wide])),
                )
            }
            Expr::Call(Function::Row(_), _) | Expr::List(_) => None,
            _ => Some(part.clone()),
        }
    });
    (rest, aggregations)
}
