//! Buckets that lie at one place are finished there, whatever their aggregates. Those between places are divided again.

use std::ops::Range;

use ticklake_core::expr::Function;
use ticklake_core::plan::{Aggregation, Buckets, Cut, Frames, Grid, Named, Operator, Plan, Series, Summary};
use ticklake_core::time::{ALL_TIME, DAY};
use ticklake_core::{Expr, Result};

use super::{Chain, Part, Splitter};
use crate::feed::{Feed, Task, ascending};
use crate::layout::{Span, overlap};

/// The edges of buckets: every `size`th of a grid, up to a time at which there are no more.
struct Edges<'a> {
    grid: &'a Grid,
    size: i64,
    until: i64,
}

impl Edges<'_> {
    /// The number on the grid of the last edge at or before a time.
    fn number(&self, time: i64) -> i128 {
        self.grid.locate(time.min(self.until - 1)).div_euclid(self.size.into()) * i128::from(self.size)
    }

    fn floor(&self, time: i64) -> i64 {
        self.grid.edge(self.number(time))
    }

    fn ceiling(&self, time: i64) -> i64 {
        let edge = self.grid.edge(self.number(time - 1) + i128::from(self.size));
        if edge < self.until { edge } else { ALL_TIME.end }
    }
}

impl Splitter<'_> {
    /// An aggregation's rows, range by range of its buckets, if some range lies at one place.
    pub(super) fn whole_buckets(&self, plan: &Plan, chain: &Chain, aggregation: &Aggregation) -> Result<Option<Feed>> {
        let (time, _) = self.division.catalog.table(&chain.table)?.time_and_id()?;
        // A moving window reaches into other buckets, and a rack needs the groups of them all.
        let Some(Buckets { column, grid, size, window: None, rack: None, .. }) = &aggregation.buckets else {
            return Ok(None);
        };
        let (edges, step) =
            (Edges { grid, size: *size, until: ALL_TIME.end }, Operator::Aggregate(aggregation.clone()));
        match self.division.layout.cluster() {
            _ if chain.name_of(time) != Some(column) => Ok(None),
            None => self.by_ranges(plan, chain, &edges, |_| step.clone()),
            Some(cluster) => {
                let spans = self.division.spans(chain)?;
                let mut cuts: Vec<i64> = spans.iter().map(|span| edges.floor(span.during.start)).collect();
                cuts.dedup();
                cuts.splice(..cuts.len().min(1), [ALL_TIME.start]);
                cuts.push(ALL_TIME.end);
                let plans = cuts.array_windows().map(|&[start, end]| chain.clone().during(time, start..end).plan());
                Ok(Some(Feed::of(plan, plans.map(|ticks| cluster.task(ticks.then(step.clone()))))))
            }
        }
    }

    /// The same for each series' buckets of time, if none depends on the ticks before it.
    pub(super) fn whole_frames(&mut self, plan: &Plan, input: &Plan, summary: &Summary) -> Result<Option<Plan>> {
        let Summary { series, frames, keys, choice, outputs } = summary;
        let (Some(chain), Frames::Buckets { cut: Cut::Time { grid, size }, idle_groups, .. }) =
            (Chain::of(input), frames)
        else {
            return Ok(None);
        };
        let (time, _) = self.division.catalog.table(&chain.table)?.time_and_id()?;
        let looks_behind = |expr: &Expr| matches!(expr, Expr::Call(Function::Sampled { state: true, .. }, _));
        let mut columns = outputs.iter().chain(choice.iter().flat_map(|choice| &choice.fields));
        let is_alone = !columns.any(|column| column.expr.contains(&looks_behind))
            && keys.iter().all(|key| key.expr.is_row_wise() && !idle_groups);
        // Months cannot be counted from a later edge: one that is the 28th may stand for the 31st.
        let can_restart = !matches!(grid, Grid::Months { .. }) && grid.edge(0) == series.start;
        if !(is_alone && can_restart && chain.name_of(time) == Some(&series.time)) {
            return Ok(None);
        }

        let chain = chain.during(time, series.start..series.end.saturating_add(1));
        let edges = Edges { grid, size: *size, until: series.end };
        let step = |range: &Range<i64>| {
            let Range { start, end } = overlap(range, &(series.start..series.end));
            let mut summary = Summary { series: Series { start, end, ..series.clone() }, ..summary.clone() };
            match &mut summary.frames {
                Frames::Buckets { cut: Cut::Time { grid: Grid::Elapsed { origin, .. }, .. }, .. } => *origin = start,
                Frames::Buckets { cut: Cut::Time { grid: Grid::Days { origin, .. }, .. }, .. } => {
                    *origin = origin.saturating_add((edges.number(start) as i64).saturating_mul(DAY));
                }
                _ => {}
            }
            Operator::Summarise(summary)
        };
        let Some(feed) = self.by_ranges(plan, &chain, &edges, step)? else { return Ok(None) };
        // An id that has a tick anywhere has empty buckets everywhere.
        let ids = (series.ids.is_none() && keys.is_empty()).then(|| {
            let (keys, outputs) = (vec![Named::column(&series.id)], Vec::new());
            chain.plan().then(Operator::Aggregate(Aggregation {
                buckets: None,
                keys,
                outputs,
                group_of_nothing: false,
            }))
        });
        let arrived = self.add(Part::Series { feed, series: series.clone(), ids });
        Ok(Some(arrived.then(ascending([&series.id, &series.time]))))
    }

    /// Tasks for ranges of time that adjoin at edges, each of which applies its `step` to its own ticks.
    fn by_ranges(
        &self,
        plan: &Plan,
        chain: &Chain,
        edges: &Edges<'_>,
        step: impl Fn(&Range<i64>) -> Operator,
    ) -> Result<Option<Feed>> {
        let (time, _) = self.division.catalog.table(&chain.table)?.time_and_id()?;
        let here = |range: Range<i64>| {
            let plan = || chain.clone().during(time, range.clone()).plan().then(step(&range));
            (!range.is_empty()).then(|| Task { place: None, plan: plan() })
        };
        let (spans, mut tasks, mut done) = (self.division.spans(chain)?, Vec::new(), ALL_TIME.start);
        for (place, span) in spans.iter().enumerate() {
            let start = place.checked_sub(1).map_or(done, |before| edges.ceiling(spans[before].during.end).max(done));
            let end = spans.get(place + 1).map_or(ALL_TIME.end, |after| edges.floor(after.during.start));
            let inner = Span { during: overlap(&span.during, &(start..end)), places: Vec::new() };
            if let [place] = &span.places[..]
                && place.site.runs_any_plan()
                && !inner.during.is_empty()
                && let Some(chain) = self.division.chain_at(chain, &inner, place)?
            {
                tasks.extend(here(done..start));
                tasks.push(Task { place: Some(place.clone()), plan: chain.plan().then(step(&(start..end))) });
                done = end;
            }
        }
        Ok((!tasks.is_empty()).then(|| Feed::of(plan, tasks.into_iter().chain(here(done..ALL_TIME.end)))))
    }
}
