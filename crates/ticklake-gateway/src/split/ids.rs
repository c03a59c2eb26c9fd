//! On a cluster, whatever is computed for each id by itself is divided by ranges of ids, and finished by the workers.

use std::ops::{Bound, RangeBounds};

use ticklake_core::expr::Comparison;
use ticklake_core::plan::{Aggregation, Operator, Plan};
use ticklake_core::{Expr, Result};

use super::chain::name_after;
use super::{Chain, Piece, Splitter};
use crate::feed::{Feed, ascending};

type Ids<'a> = (Bound<&'a str>, Bound<&'a str>);

impl Splitter<'_> {
    /// The rows of an operator on series, which come by id.
    pub(super) fn by_ids(&self, plan: &Plan) -> Result<Option<Feed>> {
        let is_of_series = plan.last_step().is_some_and(|(_, operator)| operator.series().is_some());
        if is_of_series && self.id_of(plan).is_some() { self.for_ranges_of_ids(plan) } else { Ok(None) }
    }

    /// The rows of an aggregation that has the id among its keys.
    pub(super) fn groups_by_ids(
        &mut self,
        plan: &Plan,
        input: &Plan,
        aggregation: &Aggregation,
    ) -> Result<Option<Piece>> {
        let id = self.id_of(input).map(Expr::column);
        let Some(place) = aggregation.keys.iter().position(|key| Some(&key.expr) == id.as_ref()) else {
            return Ok(None);
        };
        let Some(feed) = self.for_ranges_of_ids(plan)? else { return Ok(None) };
        let stamp = aggregation.buckets.iter().map(|buckets| &buckets.name);
        let earlier: Vec<&String> = stamp.chain(aggregation.keys[..place].iter().map(|key| &key.name)).collect();
        Ok(Some(match earlier[..] {
            [] => Piece::Away(feed),
            _ => Piece::Here(self.fetch(Piece::Away(feed)).then(ascending(earlier))),
        }))
    }

    fn for_ranges_of_ids(&self, plan: &Plan) -> Result<Option<Feed>> {
        let Some(cluster) = self.division.layout.cluster() else { return Ok(None) };
        let cuts = cluster.cut_ids(&Chain::all_in(plan), &self.division.context)?;
        let starts = [Bound::Unbounded].into_iter().chain(cuts.iter().map(|id| Bound::Included(id.as_str())));
        let ends = cuts.iter().map(|id| Bound::Excluded(id.as_str())).chain([Bound::Unbounded]);
        let tasks = starts.zip(ends).map(|ids| Ok(cluster.task(self.restricted(plan, ids)?)));
        Ok(Some(Feed::of(plan, tasks.collect::<Result<Vec<_>>>()?)))
    }

    /// The column that holds the scanned ids, if no row of a plan depends on another id's ticks.
    fn id_of<'a>(&'a self, plan: &'a Plan) -> Option<&'a str> {
        let Some((input, operator)) = plan.last_step() else {
            return self.division.catalog.table(plan.scans().first()?).ok()?.id.as_deref();
        };
        let id = self.id_of(input)?;
        let others = match operator {
            Operator::Correct(_) | Operator::Sort(_) => return Some(id),
            _ if operator.is_row_wise() => return name_after(id, operator),
            Operator::JoinWindows(join) => std::slice::from_ref(&join.other),
            Operator::JoinByTime(join) => &join.others,
            _ => &[],
        };
        let is_apart =
            operator.series()?.id == id && others.iter().all(|other| self.id_of(&other.plan) == Some(&other.id));
        is_apart.then_some(id)
    }

    fn restricted(&self, plan: &Plan, ids: Ids<'_>) -> Result<Plan> {
        if let Plan::Scan(table) = plan {
            let (_, id) = self.division.catalog.table(table)?.time_and_id()?;
            let test = |(comparison, bound): (Comparison, Bound<&str>)| {
                let (Bound::Included(edge) | Bound::Excluded(edge)) = bound else { return None };
                Some(Operator::Filter(Expr::call(comparison, [Expr::column(id), Expr::literal(edge)])))
            };
            let tests = [(Comparison::AtLeast, ids.0), (Comparison::Less, ids.1)].into_iter().filter_map(test);
            return Ok(tests.fold(plan.clone(), Plan::then));
        }
        let mut plan = plan.with_inputs(&mut |input| self.restricted(input, ids))?;
        if let Some(listed) = plan.series_mut().and_then(|series| series.ids.as_mut()) {
            listed.retain(|id| RangeBounds::<str>::contains(&ids, id.as_str()));
        }
        Ok(plan)
    }
}
