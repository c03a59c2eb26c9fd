//! Cuts and reads for windows, which need the ticks behind them.
//!
//! A large id is cut in time, and each of its regions reads the ticks behind it again. Regions are made long beside that
//! reach, so the cost for each tick does not grow with the window.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use ticklake_core::time::{ALL_TIME, day_of, midnight};
use ticklake_core::{Batch, Result};

use super::cut::{UNCOPIED_ROWS, gather_ids};
use super::{Region, Runs, Scan};
use crate::MORSEL_ROWS;

/// A region's ticks of each input: under a morsel, since frames are held beside them. Tuned on window-join.
const SERIES_ROWS: usize = MORSEL_ROWS / 4 * 3;

/// So many ticks that are looked up where they lie cost about as much as one that gives a row. Tuned on asof-join.
const LOOKUPS_PER_TICK: usize = 4;

/// A longer tail is not kept, so that those of a scan stay small beside its ticks.
const MOST_TAIL_ROWS: usize = 1024;

/// For an id and a time, the last ticks before it that pass the filters. If those pass few, each region would otherwise
/// search all the ticks before it. A scan is read with one [`Reach`] throughout.
#[derive(Default)]
pub(super) struct Tails(Mutex<BTreeMap<(u32, i64), Batch>>);

/// How far before a region its windows can look: so many nanoseconds, and then so many ticks.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Reach {
    pub(crate) time: i64,
    pub(crate) ticks: usize,
}

/// Regions over all time, in order of id and then time, for scans of the same ids.
///
/// `extra` is the work for an id beside its ticks. With no `reach`, an id is never cut.
pub(crate) fn cut_series(scans: &[&Scan], extra: usize, reach: Option<Reach>) -> Result<Vec<Region>> {
    cut_weighted(scans, extra, |_| false, reach)
}

/// Like [`cut_series`], where the ticks of some scans are only looked up, and so count for less.
pub(crate) fn cut_weighted(
    scans: &[&Scan],
    extra: usize,
    is_looked_up: impl Fn(usize) -> bool,
    reach: Option<Reach>,
) -> Result<Vec<Region>> {
    let weights = scans.iter().map(|scan| scan.weights(&ALL_TIME)).collect::<Result<Vec<_>>>()?;
    let total = |weight: &dyn Fn(usize) -> usize| {
        (0..scans.len())
            .map(|scan| if is_looked_up(scan) { weight(scan) / LOOKUPS_PER_TICK } else { weight(scan) })
            .sum::<usize>()
    };
    let totals = (0..scans[0].ids.len()).map(|id| extra + total(&|scan| weights[scan][id]));
    let dates = scans.iter().map(|scan| scan.clusters.len()).max().unwrap_or(0);
    let large = if reach.is_some() { total(&|_| MORSEL_ROWS.min(dates.max(1) * UNCOPIED_ROWS)) } else { MORSEL_ROWS };
    // A join reads a morsel of each input: every batch of a result has a price, which one thread pays.
    let target = SERIES_ROWS * scans.len();
    gather_ids(totals, &ALL_TIME, target, large, |region| {
        let id = region.ids.start as usize;
        let heaviest = (0..scans.len()).max_by_key(|&scan| weights[scan][id]).unwrap_or(0);
        match reach {
            Some(reach) => scans[heaviest].cut_one_id(&region, weights[heaviest][id], target, reach),
            None => Ok(vec![region]),
        }
    })
}

impl Scan {
    /// Cuts one id's region between dates and within them. `own` is this scan's share of its weight.
    fn cut_one_id(&self, whole: &Region, own: usize, target: usize, reach: Reach) -> Result<Vec<Region>> {
        let mut regions: Vec<Region> = Vec::new();
        // The times that the last region's ticks span, and their number.
        let (mut span, mut ticks) = (0..0, 0);
        for cluster in &self.clusters {
            let weight =
                cluster.parts.iter().flat_map(|part| part.runs(self, &whole.ids)).map(|run| run.rows.len()).sum();
            let region = Region { ids: whole.ids.clone(), during: cluster.during.clone(), weight };
            for slice in self.cut_in_time(region, target)?.into_iter().filter(|slice| slice.weight > 0) {
                let is_long = i128::from(span.end) - i128::from(span.start) >= 2 * i128::from(reach.time);
                // Dates with few ticks are copied in any case, so they may as well fill a region.
                let enough = if slice.weight >= UNCOPIED_ROWS { UNCOPIED_ROWS } else { target / 2 };
                if regions.is_empty() || (is_long && ticks >= enough.max(reach.ticks.saturating_mul(2))) {
                    // Midnight, if that lies between the two, divides other tables' ticks as it does these.
                    let edge = regions.last_mut().map_or(ALL_TIME.start, |last| {
                        last.during.end = midnight(day_of(slice.during.start)).max(span.end);
                        last.during.end
                    });
                    regions.push(Region { ids: whole.ids.clone(), during: edge..ALL_TIME.end, weight: 0 });
                    (span.start, ticks) = (slice.during.start, 0);
                }
                (span.end, ticks) = (slice.during.end, ticks + slice.weight);
                let last = regions.len() - 1;
                regions[last].weight = (ticks as f64 / own as f64 * whole.weight as f64) as usize;
            }
        }
        Ok(if regions.is_empty() { vec![whole.clone()] } else { regions })
    }

    /// Reads `during` of a region's ids, and what lies within `reach` before it. Unless the region is whole, it has one id.
    pub(crate) fn read_behind(&self, region: &Region, during: Range<i64>, reach: Reach) -> Result<(Batch, Runs)> {
        let start = during.start.saturating_sub(reach.time).max(ALL_TIME.start);
        let from = if reach.ticks == 0 { start } else { self.step_back(&region.ids, start, reach.ticks)? };
        let (batch, runs) = self.read(&Region { during: from..during.end, ..region.clone() })?;
        if from == ALL_TIME.start || self.times(&batch)?.partition_point(|&time| time < start) >= reach.ticks {
            return Ok((batch, runs));
        }
        // Filters dropped some of the ticks that were stepped over.
        let (tail, _) = self.read_tail(&region.ids, from, reach.ticks)?;
        Ok(of_one_id(&region.ids, Batch::concat(&batch.schema().clone(), &[tail, batch])))
    }

    /// The last so many of one id's ticks before `time` that pass the filters, and any others of their times.
    pub(crate) fn read_tail(&self, id: &Range<u32>, time: i64, ticks: usize) -> Result<(Batch, Runs)> {
        let schema = &self.steps.iter().fold(self.stored.clone(), |schema, step| step.schema_after(&schema));
        let tails = || self.tails.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = tails()
            .range((id.start, ALL_TIME.start)..=(id.start, time))
            .next_back()
            .map(|(key, tail)| (key.1, tail.clone()));
        let (floor, earlier) = known.unwrap_or_else(|| (ALL_TIME.start, Batch::empty(schema)));
        let (mut found, mut count, mut end, mut stride) = (Vec::new(), 0, time, ticks);
        while count < ticks && end > floor {
            stride = stride.saturating_mul(8).min(MORSEL_ROWS);
            let from = self.step_back(id, end, stride)?.max(floor);
            let (batch, _) = self.read(&Region { ids: id.clone(), during: from..end, weight: stride })?;
            (count, end) = (count + batch.rows(), from);
            found.push(batch);
        }
        found.extend((count < ticks).then_some(earlier));
        found.reverse();

        // Cut to size, a tail is the same whichever others were known, and so are the bits of what is computed from it.
        let found = Batch::concat(schema, &found);
        let times = self.times(&found)?;
        let first = times.len().checked_sub(ticks).map_or(0, |row| times.partition_point(|&time| time < times[row]));
        let tail = found.take(&(first as u32..times.len() as u32).collect::<Vec<_>>());
        if tail.rows() <= MOST_TAIL_ROWS {
            tails().insert((id.start, time), tail.clone());
        }
        Ok(of_one_id(id, tail))
    }

    fn times<'a>(&self, batch: &'a Batch) -> Result<&'a [i64]> {
        Ok(batch.column(&self.time.name)?.as_ints())
    }

    /// A time from which one id has at least so many stored ticks before `time`, or the start of all time.
    fn step_back(&self, id: &Range<u32>, time: i64, mut ticks: usize) -> Result<i64> {
        for cluster in self.clusters.iter().rev().filter(|cluster| cluster.during.start < time) {
            let during = cluster.during.start..cluster.during.end.min(time);
            let pieces = self.pieces(&Region { ids: id.clone(), during, weight: 0 })?;
            if let Some((part, rows)) = pieces.iter().rev().find(|(_, rows)| rows.len() >= ticks) {
                return part.segment.time_at(rows.end - ticks);
            }
            ticks = ticks.saturating_sub(pieces.iter().map(|(_, rows)| rows.len()).sum());
            if ticks == 0 {
                return Ok(cluster.during.start);
            }
        }
        Ok(ALL_TIME.start)
    }
}

fn of_one_id(id: &Range<u32>, batch: Batch) -> (Batch, Runs) {
    let runs = match batch.rows() {
        0 => Runs { ids: Vec::new(), bounds: vec![0] },
        rows => Runs { ids: vec![id.start], bounds: vec![0, rows as u32] },
    };
    (batch, runs)
}
