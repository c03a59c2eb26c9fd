//! Finds a region's rows in the segments, leaving out the times and the blocks that cannot be wanted.

use std::borrow::Cow;
use std::ops::Range;

use ticklake_core::{BLOCK_ROWS, Result};

use super::open::{Cluster, Part, Run};
use super::{Region, Scan};

impl Scan {
    pub(super) fn clusters_in(&self, during: &Range<i64>) -> &[Cluster] {
        let clusters = &self.clusters[self.clusters.partition_point(|cluster| cluster.during.end <= during.start)..];
        &clusters[..clusters.partition_point(|cluster| cluster.during.start < during.end)]
    }

    /// The segments that may have ticks in a range of time, in order of time and arrival.
    pub(super) fn parts_in(&self, during: &Range<i64>) -> impl Iterator<Item = &Part> {
        self.clusters_in(during).iter().flat_map(|cluster| &cluster.parts)
    }

    /// How many stored ticks reading a region would look at.
    pub(crate) fn rows_in(&self, region: &Region) -> Result<usize> {
        Ok(self.pieces(region)?.iter().map(|(_, rows)| rows.len()).sum())
    }

    /// A region's rows, segment by segment and within each as stored. A piece is of one id.
    pub(super) fn pieces(&self, region: &Region) -> Result<Vec<(&Part, Range<usize>)>> {
        let mut pieces = Vec::new();
        for part in self.parts_in(&region.during) {
            pieces.extend(self.locate(part, &region.ids, &region.during, 0)?.iter().map(|run| (part, run.range())));
        }
        Ok(pieces)
    }

    /// The rows that some ids have in a segment during a range of time. An id may have several ranges of them, none empty.
    /// A run shorter than `unsearched` is given whole.
    pub(super) fn locate<'a>(
        &self,
        part: &'a Part,
        ids: &Range<u32>,
        during: &Range<i64>,
        unsearched: usize,
    ) -> Result<Cow<'a, [Run]>> {
        let (segment, held) = (&part.segment, part.segment.during());
        let intervals = self.intervals(held.start.max(during.start)..held.end.min(during.end));
        if intervals.is_empty() {
            return Ok(Cow::default());
        }
        let bounds = self.allowed.iter().filter_map(|(field, values)| {
            Some(segment.extremes(field).transpose()?.map(|extremes| (extremes, values)))
        });
        let (bounds, runs) = (bounds.collect::<Result<Vec<_>>>()?, part.runs(self, ids));
        if bounds.is_empty() && intervals[0] == held {
            return Ok(runs.into());
        }

        let mut found = Vec::with_capacity(runs.len());
        for run in runs {
            let may_match = |block: usize| {
                bounds.iter().all(|(extremes, values)| {
                    let values = values.get(run.id as usize).unwrap_or(&values[0]);
                    extremes[block][0] <= *values.end() && *values.start() <= extremes[block][1]
                })
            };
            let mut add = |rows: Range<usize>| found.push(Run { id: run.id, rows: rows.start as u32..rows.end as u32 });
            let mut rest = run.range();
            if rest.len() < unsearched {
                without_blocks(rest, may_match, add);
                continue;
            }
            for interval in &intervals {
                if interval.start > held.start {
                    rest.start = segment.search(rest.clone(), interval.start)?;
                }
                let end = if interval.end < held.end { segment.search(rest.clone(), interval.end)? } else { rest.end };
                without_blocks(rest.start..end, may_match, &mut add);
                rest.start = end;
            }
        }
        Ok(found.into())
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
