//! Cuts a scan into regions of about a morsel each. The cuts depend on the data alone, never on the number of threads.

use std::ops::Range;
use std::sync::Arc;

use ticklake_core::Result;
use ticklake_core::time::ALL_TIME;

use super::open::{Cluster, Part};
use super::{Region, Scan};
use crate::MORSEL_ROWS;
use crate::operators::Step;

/// A date with more ticks than this is worked on in several slabs of time, which bounds the results held.
pub(crate) const SLAB_ROWS: usize = 1 << 22;
/// A slice of time across all ids searches each id's run, so it should hold this many ticks of each on average.
const TICKS_PER_SEARCH: usize = 64;
/// A run shorter than this is weighed whole: searching it would cost more than the estimate is worth.
const SHORT_RUN: usize = 256;

/// With this many ticks on a date, an id's columns are better handed over as they lie than copied to join others.
pub(super) const UNCOPIED_ROWS: usize = 12_000;

/// Reading a date by itself costs about as much as copying so many ticks. Tuned on asof-join.
const SEPARATE_ROWS: usize = 2048;
/// For so few dates, that hardly matters.
const FEW_DATES: usize = 8;

/// Copying fewer ticks than this to join other dates' costs less than a task and a batch of their own.
const SMALL_DATE: usize = 2048;

/// With more ids than this, that copy is in too many pieces. Tuned on daily getBars.
const FEW_IDS: usize = 16;

/// Regions that together hold all the ticks of a range of time.
pub(crate) struct Slab {
    pub(crate) regions: Vec<Region>,
    /// No later slab has a tick before this.
    pub(crate) end: i64,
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
    /// Slabs of about so many `rows`, in order of time, each cut by id. This follows the stored order, so it copies least.
    ///
    /// Every cut in time is moved on to where `snap` says.
    pub(crate) fn cut_by_slab(
        self: Arc<Self>,
        rows: usize,
        snap: impl Fn(i64) -> i64 + Send,
    ) -> impl Iterator<Item = Result<Slab>> + Send {
        let mut start = ALL_TIME.start;
        self.clone().spans().flat_map(move |span| {
            let slab = |slab: Region| {
                let during = start..snap(slab.during.end).max(start);
                start = during.end;
                let mut regions = self.cut_by_id(&during)?;
                for Region { during: own, .. } in regions.iter_mut().filter(|region| region.during != during) {
                    let moved = |time: i64| if time == during.start { time } else { snap(time).min(during.end) };
                    *own = moved(own.start)..moved(own.end);
                }
                regions.retain(|region| !region.during.is_empty());
                Ok(Slab { end: during.end, regions })
            };
            match self.cut_in_time(span, rows) {
                Ok(slabs) => slabs.into_iter().map(slab).collect(),
                Err(error) => vec![Err(error)],
            }
        })
    }

    /// About the most ticks that an id has in so many nanoseconds, if each date's are spread evenly.
    pub(crate) fn most_ticks_in(&self, width: i64) -> usize {
        let most = |cluster: &Cluster| {
            let longest = |part: &Part| part.runs(self, &(0..u32::MAX)).iter().map(|run| run.rows.len()).max();
            let share = width as f64 / cluster.during.end.abs_diff(cluster.during.start) as f64;
            (cluster.parts.iter().filter_map(longest).sum::<usize>() as f64 * share.min(1.0)) as usize
        };
        self.clusters.iter().map(most).max().unwrap_or(0)
    }

    /// Regions of all ids, in order of time.
    pub(super) fn cut_by_time(self: Arc<Self>) -> impl Iterator<Item = Result<Vec<Region>>> + Send {
        // Only the ticks that pass the filters are sorted, so with those a slice can be longer and still sort in cache.
        let per_id = if self.filters.is_empty() { TICKS_PER_SEARCH } else { 8 * TICKS_PER_SEARCH };
        let target = MORSEL_ROWS.max(self.ids.len() * per_id).min(SLAB_ROWS);
        self.clone().spans().map(move |span| self.cut_in_time(span, target))
    }

    /// Regions in order of id and then time: many small ids together, or part of a large one.
    pub(crate) fn cut_by_id(&self, during: &Range<i64>) -> Result<Vec<Region>> {
        let weights = self.weights(during)?;
        // Neighbouring ids are one range of rows only if a lone segment is read whole.
        let lie_together = match self.clusters_in(during) {
            [Cluster { parts, .. }] if let [Part { segment, .. }] = &parts[..] => {
                segment.bounds().last().is_some_and(|&rows| weights.iter().sum::<usize>() == rows as usize)
            }
            _ => false,
        };
        let large = if lie_together { MORSEL_ROWS } else { UNCOPIED_ROWS };
        gather_ids(weights.into_iter(), during, MORSEL_ROWS, large, |region| self.cut_in_time(region, MORSEL_ROWS))
    }

    /// A region's dates, each of which can be read where it lies, or the region itself if they are too many for its ticks.
    pub(crate) fn cut_by_date(&self, region: &Region) -> Vec<Region> {
        let clusters = self.clusters_in(&region.during);
        let of_cluster = |Cluster { during, .. }: &Cluster| Region {
            ids: region.ids.clone(),
            during: during.start.max(region.during.start)..during.end.min(region.during.end),
            weight: region.weight / clusters.len(),
        };
        if clusters.len() <= FEW_DATES.max(region.weight / SEPARATE_ROWS) {
            clusters.iter().map(of_cluster).collect()
        } else {
            vec![region.clone()]
        }
    }

    /// About how many ticks each id has in a range of time.
    pub(super) fn weights(&self, during: &Range<i64>) -> Result<Vec<usize>> {
        let mut weights = vec![0; self.ids.len()];
        for part in self.parts_in(during) {
            let runs = self.locate(part, &(0..self.ids.len() as u32), during, SHORT_RUN)?;
            runs.iter().for_each(|run| weights[run.id as usize] += run.rows.len());
        }
        Ok(weights)
    }

    /// What reading a region costs, in rows. Ticks of one id and date that pass straight through are not even copied.
    pub(super) fn cost(&self, region: &Region) -> usize {
        let mut parts = self.parts_in(&region.during);
        let lies_together = region.ids.len() == 1
            && parts.next().is_none_or(|part| !part.segment.is_encoded())
            && parts.next().is_none();
        let passes_through = self.filters.is_empty() && self.steps.iter().all(Step::is_free);
        if lies_together && passes_through { region.weight / 16 } else { region.weight }
    }

    /// A region of all ids for each date, or for several dates that each have few ticks.
    fn spans(self: Arc<Self>) -> impl Iterator<Item = Region> + Send {
        let has_few_ids = self.ids.len() <= FEW_IDS;
        let mut dates = (0..self.clusters.len()).map(move |cluster| self.whole(&self.clusters[cluster])).peekable();
        std::iter::from_fn(move || {
            let mut span = dates.next()?;
            let is_small = span.weight < SMALL_DATE && has_few_ids;
            while let Some(next) =
                dates.next_if(|next| is_small && next.weight < SMALL_DATE && span.weight < MORSEL_ROWS / 4)
            {
                (span.during.end, span.weight) = (next.during.end, span.weight + next.weight);
            }
            Some(span)
        })
    }

    fn whole(&self, cluster: &Cluster) -> Region {
        let ids = 0..self.ids.len() as u32;
        let runs = cluster.parts.iter().flat_map(|part| part.runs(self, &ids));
        Region { weight: runs.map(|run| run.rows.len()).sum(), ids: ids.clone(), during: cluster.during.clone() }
    }

    /// Cuts a region into slices of time of about `target` ticks each, at the quantiles of a sample.
    pub(super) fn cut_in_time(&self, region: Region, target: usize) -> Result<Vec<Region>> {
        let is_small = |weight: usize| weight <= target.saturating_add(target / 2);
        if is_small(region.weight) {
            return Ok(vec![region]);
        }
        let pieces = self.pieces(&region)?;
        let weight: usize = pieces.iter().map(|(_, rows)| rows.len()).sum();
        if is_small(weight) {
            return Ok(vec![Region { weight, ..region }]);
        }
        let slices = weight.div_ceil(target);
        // One run is its own order. An odd stride avoids meeting runs of equal length always at the same place.
        let per_slice = if pieces.len() == 1 { 1 } else { 32 };
        let stride = (weight / slices / per_slice) | 1;
        let (mut sample, mut skip) = (Vec::new(), 0);
        for (part, rows) in &pieces {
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
}
