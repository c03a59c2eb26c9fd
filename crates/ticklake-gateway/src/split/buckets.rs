//! Buckets that lie at one place are finished there, whatever their aggregates. Those between places are divided again.

use std::ops::Range;

use ticklake_core::Result;
use ticklake_core::plan::{Aggregation, Buckets, Operator, Plan};
use ticklake_core::time::ALL_TIME;

use super::{Chain, Splitter};
use crate::feed::{Feed, Task};
use crate::layout::{Span, overlap};

/// Where the bucket that holds a time begins.
fn floor(Buckets { grid, size, .. }: &Buckets, time: i64) -> i64 {
    grid.edge(grid.locate(time).div_euclid((*size).into()) * i128::from(*size))
}

/// The first edge of a bucket at or after a time.
fn ceiling(Buckets { grid, size, .. }: &Buckets, time: i64) -> i64 {
    grid.edge((grid.locate(time - 1).div_euclid((*size).into()) + 1) * i128::from(*size))
}

impl Splitter<'_> {
    /// An aggregation's rows, range by range of its buckets, if some range lies at one place.
    pub(super) fn whole_buckets(&self, plan: &Plan, chain: &Chain, aggregation: &Aggregation) -> Result<Option<Feed>> {
        let division = self.division;
        let (time, _) = division.catalog.table(&chain.table)?.time_and_id()?;
        // A moving window reaches into other buckets, and a rack needs the groups of them all.
        let is_alone = |buckets: &&Buckets| buckets.window.is_none() && buckets.rack.is_none();
        let buckets = aggregation.buckets.as_ref().filter(is_alone);
        let Some(buckets) = buckets.filter(|buckets| chain.name_of(time) == Some(&buckets.column)) else {
            return Ok(None);
        };
        let aggregated = |chain: Chain| chain.plan().then(Operator::Aggregate(aggregation.clone()));
        let of_range = |range: Range<i64>| aggregated(chain.clone().during(time, range));
        let spans = division.spans(chain)?;

        if let Some(cluster) = division.layout.cluster() {
            let inner = spans.iter().skip(1).map(|span| floor(buckets, span.during.start));
            let first = spans.first().map_or(ALL_TIME.end, |span| span.during.start);
            let mut edges: Vec<i64> =
                [ALL_TIME.start].into_iter().chain(inner.filter(|edge| *edge > first)).chain([ALL_TIME.end]).collect();
            edges.dedup();
            let tasks = edges.array_windows().map(|&[start, end]| cluster.task(of_range(start..end)));
            return Ok(Some(Feed::of(plan, tasks)));
        }

        let (mut tasks, mut done) = (Vec::new(), ALL_TIME.start);
        for (place, span) in spans.iter().enumerate() {
            let start =
                place.checked_sub(1).map_or(ALL_TIME.start, |before| ceiling(buckets, spans[before].during.end));
            let end = spans.get(place + 1).map_or(ALL_TIME.end, |after| floor(buckets, after.during.start));
            let inner = Span { during: overlap(&span.during, &(start..end)), places: Vec::new() };
            if let [place] = &span.places[..]
                && place.site.runs_any_plan()
                && !inner.during.is_empty()
                && let Some(chain) = division.chain_at(chain, &inner, place)?
            {
                tasks.extend((done < start).then(|| Task { place: None, plan: of_range(done..start) }));
                tasks.push(Task { place: Some(place.clone()), plan: aggregated(chain) });
                done = end;
            }
        }
        if tasks.is_empty() {
            return Ok(None);
        }
        tasks.extend((done < ALL_TIME.end).then(|| Task { place: None, plan: of_range(done..ALL_TIME.end) }));
        Ok(Some(Feed::of(plan, tasks)))
    }
}
