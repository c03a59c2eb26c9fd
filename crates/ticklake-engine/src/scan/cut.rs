//! Cuts a scan into regions of about a morsel each. The cuts depend on the data alone, never on the number of threads.

use std::ops::Range;
use std::sync::Arc;

use ticklake_core::{BLOCK_ROWS, Result};

use super::open::{Cluster, Part};
use super::{Region, Scan};
use crate::MORSEL_ROWS;
use crate::operators::Step;

/// A date with more ticks than this is aggregated in several slabs of time, which bounds the partial results held.
const SLAB_ROWS: usize = 1 << 22;
/// A slice of time across all ids searches each id's run, so it should hold this many ticks of each on average.
const TICKS_PER_SEARCH: usize = 64;
/// A run shorter than this is weighed whole: searching it would cost more than the estimate is worth.
const SHORT_RUN: usize = 256;

/// Regions that together hold all the ticks of a range of time.
pub(crate) struct Slab {
    pub(crate) regions: Vec<Region>,
    /// No later slab has a tick before this.
    pub(crate) end: i64,
}

/// Some rows of one id in one segment.
pub(super) struct Piece<'a> {
    pub(super) id: u32,
    pub(super) part: &'a Part,
    pub(super) rows: Range<usize>,
}

/// Gathers neighbouring ids into regions of about `target`. An id that weighs `large` stands alone, and is given to `cut`.
pub(super) fn gather_ids(
    weights: impl Iterator<Item = usize>,
    during: &Range<i64>,
    target: usize,
    large: usize,
    cut: impl Fn(Region) -> Result<Vec<Region>>,
) -> Result<Vec<Region>> {
    let (mut regions, mut is_open) = (Vec::<Region>::new(), false);
    for (id, weight) in (0..).zip(weights) {
        let region = Region { ids: id..id + 1, during: during.clone(), weight };
        match regions.last_mut() {
            _ if weight >= large => regions.extend(cut(region)?),
            Some(last) if is_open && last.weight + weight <= target => {
                (last.ids.end, last.weight) = (id + 1, last.weight + weight)
            }
            _ => regions.push(region),
        }
        is_open = weight < large;
    }
    Ok(regions)
}

impl Scan {
    /// Slabs in order of time, each cut by id. This follows the stored order, so it copies least.
    pub(crate) fn cut_by_slab(self: Arc<Self>) -> impl Iterator<Item = Result<Slab>> + Send {
        (0..self.clusters.len()).flat_map(move |cluster| {
            let slab = |slab: Region| Ok(Slab { end: slab.during.end, regions: self.cut_by_id(&slab.during)? });
            match self.cut_in_time(self.whole(&self.clusters[cluster]), SLAB_ROWS) {
                Ok(slabs) => slabs.into_iter().map(slab).collect(),
                Err(error) => vec![Err(error)],
            }
        })
    }

    /// Regions of all ids, in order of time.
    pub(super) fn cut_by_time(self: Arc<Self>) -> impl Iterator<Item = Result<Vec<Region>>> + Send {
        // Only the ticks that pass the filters are sorted, so with those a slice can be longer and still sort in cache.
        let per_id = if self.filters.is_empty() { TICKS_PER_SEARCH } else { 8 * TICKS_PER_SEARCH };
        let target = MORSEL_ROWS.max(self.ids.len() * per_id).min(SLAB_ROWS);
        (0..self.clusters.len()).map(move |cluster| self.cut_in_time(self.whole(&self.clusters[cluster]), target))
    }

    /// Regions in order of id and then time: many small ids together, or part of a large one.
    pub(crate) fn cut_by_id(&self, during: &Range<i64>) -> Result<Vec<Region>> {
        gather_ids(self.weights(during)?.into_iter(), during, MORSEL_ROWS, MORSEL_ROWS, |region| {
            self.cut_in_time(region, MORSEL_ROWS)
        })
    }

    /// About how many ticks each id has in a range of time.
    pub(super) fn weights(&self, during: &Range<i64>) -> Result<Vec<usize>> {
        let mut weights = vec![0; self.ids.len()];
        self.visit(&(0..self.ids.len() as u32), during, SHORT_RUN, |piece| {
            weights[piece.id as usize] += piece.rows.len()
        })?;
        Ok(weights)
    }

    /// What reading a region costs, in rows. Ticks of one id that pass straight through are not even copied.
    pub(super) fn cost(&self, region: &Region) -> usize {
        if region.ids.len() == 1 && self.filters.is_empty() && self.steps.iter().all(Step::is_free) {
            region.weight / 16
        } else {
            region.weight
        }
    }

    fn whole(&self, cluster: &Cluster) -> Region {
        let ids = 0..self.ids.len() as u32;
        let runs = cluster.parts.iter().flat_map(|part| part.runs(self, &ids));
        Region { weight: runs.map(|run| run.rows.len()).sum(), ids: ids.clone(), during: cluster.during.clone() }
    }

    /// Cuts a region into slices of time of about `target` ticks each, at the quantiles of a sample.
    pub(super) fn cut_in_time(&self, region: Region, target: usize) -> Result<Vec<Region>> {
        let is_small = |weight: usize| weight <= target + target / 2;
        if is_small(region.weight) {
            return Ok(vec![region]);
        }
        let pieces = self.pieces(&region)?;
        let weight: usize = pieces.iter().map(|piece| piece.rows.len()).sum();
        if is_small(weight) {
            return Ok(vec![Region { weight, ..region }]);
        }
        let slices = weight.div_ceil(target);
        // One run is its own order. An odd stride avoids meeting runs of equal length always at the same place.
        let per_slice = if pieces.len() == 1 { 1 } else { 32 };
        let stride = (weight / slices / per_slice) | 1;
        let (mut sample, mut skip) = (Vec::new(), 0);
        for Piece { part, rows, .. } in &pieces {
            for row in rows.clone().skip(skip).step_by(stride) {
                sample.push(part.segment.time_at(row)?);
            }
            skip = (skip + stride - rows.len() % stride) % stride;
        }
        sample.sort_unstable();
        let inner = (1..slices).map(|slice| sample[slice * sample.len() / slices]);
        let mut edges: Vec<i64> = [region.during.start].into_iter().chain(inner).chain([region.during.end]).collect();
        edges.dedup();
        let weight = weight / (edges.len() - 1);
        Ok(edges
            .windows(2)
            .map(|edges| Region { ids: region.ids.clone(), during: edges[0]..edges[1], weight })
            .collect())
    }

    /// A region's rows, segment by segment in order of time and arrival, and within each as stored.
    pub(super) fn pieces(&self, region: &Region) -> Result<Vec<Piece<'_>>> {
        let mut pieces = Vec::new();
        self.visit(&region.ids, &region.during, 0, |piece| pieces.push(piece))?;
        Ok(pieces)
    }

    /// Visits the pieces of a region that have rows. Runs shorter than `unsearched` are visited whole.
    fn visit<'a>(
        &'a self,
        ids: &Range<u32>,
        during: &Range<i64>,
        unsearched: usize,
        mut visit: impl FnMut(Piece<'a>),
    ) -> Result<()> {
        let clusters = &self.clusters[self.clusters.partition_point(|cluster| cluster.during.end <= during.start)..];
        for part in
            clusters.iter().take_while(|cluster| cluster.during.start < during.end).flat_map(|cluster| &cluster.parts)
        {
            let held = part.segment.during();
            let intervals = self.intervals(held.start.max(during.start)..held.end.min(during.end));
            let bounds = self.allowed.iter().filter_map(|(field, values)| {
                Some(part.segment.extremes(field).transpose()?.map(|extremes| (extremes, values)))
            });
            let bounds = bounds.collect::<Result<Vec<_>>>()?;
            let may_match = |block: usize| {
                bounds.iter().all(|(extremes, values)| {
                    extremes[block][0] <= *values.end() && *values.start() <= extremes[block][1]
                })
            };
            let mut visit = |id: u32, rows: Range<usize>| match bounds[..] {
                [] => visit(Piece { id, part, rows }),
                _ => without_blocks(rows, may_match, |rows| visit(Piece { id, part, rows })),
            };
            for run in part.runs(self, ids).iter().filter(|_| !intervals.is_empty()) {
                let mut rest = run.rows.start as usize..run.rows.end as usize;
                if rest.len() < unsearched {
                    visit(run.id, rest);
                    continue;
                }
                for interval in &intervals {
                    if interval.start > held.start {
                        rest.start = part.segment.search(rest.clone(), interval.start)?;
                    }
                    let end = if interval.end < held.end {
                        part.segment.search(rest.clone(), interval.end)?
                    } else {
                        rest.end
                    };
                    if rest.start < end {
                        visit(run.id, rest.start..end);
                    }
                    rest.start = end;
                }
            }
        }
        Ok(())
    }

    /// The parts of a range that lie in all the scan's periods.
    fn intervals(&self, within: Range<i64>) -> Vec<Range<i64>> {
        let whole = (!within.is_empty()).then_some(within).into_iter().collect();
        self.periods.iter().fold(whole, |intervals: Vec<_>, period| {
            intervals.into_iter().flat_map(|interval| period.intervals(interval)).collect()
        })
    }
}

/// Visits the stretches of `rows` that are left when the blocks that cannot match are skipped.
fn without_blocks(rows: Range<usize>, may_match: impl Fn(usize) -> bool, mut visit: impl FnMut(Range<usize>)) {
    let mut start = rows.start;
    for block in (rows.start / BLOCK_ROWS..rows.end.div_ceil(BLOCK_ROWS)).filter(|&block| !may_match(block)) {
        if start < block * BLOCK_ROWS {
            visit(start..block * BLOCK_ROWS);
        }
        start = (block + 1) * BLOCK_ROWS;
    }
    if start < rows.end {
        visit(start..rows.end);
    }
}
