//! Cuts and reads for windows, which need the ticks behind them.
//!
//! A large id is cut in time, and each of its regions reads the ticks behind it again. Regions are made long beside that
//! reach, so the cost for each tick does not grow with the window.

use std::ops::Range;

use ticklake_core::time::{ALL_TIME, DAY, day_of};
use ticklake_core::{Batch, Result};

use super::{Region, Runs, Scan};
use crate::MORSEL_ROWS;

/// With this many ticks on a date, an id's columns are better handed over as they lie than copied to join other dates.
const UNCOPIED_ROWS: usize = 12_000;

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
    let weights = scans.iter().map(|scan| scan.weights(&ALL_TIME)).collect::<Result<Vec<_>>>()?;
    let totals = (0..scans[0].ids.len()).map(|id| extra + weights.iter().map(|weights| weights[id]).sum::<usize>());
    let dates = scans.iter().map(|scan| scan.clusters.len()).max().unwrap_or(0);
    let large = if reach.is_some() { MORSEL_ROWS.min(dates.max(1) * UNCOPIED_ROWS) * scans.len() } else { MORSEL_ROWS };
    super::cut::gather_ids(totals, &ALL_TIME, large, |region| {
        let id = region.ids.start as usize;
        let heaviest = (0..scans.len()).max_by_key(|&scan| weights[scan][id]).unwrap_or(0);
        match reach {
            Some(reach) => scans[heaviest].cut_one_id(&region, weights[heaviest][id], reach),
            None => Ok(vec![region]),
        }
    })
}

impl Scan {
    /// Cuts one id's region between dates and within them. `own` is this scan's share of its weight.
    fn cut_one_id(&self, whole: &Region, own: usize, reach: Reach) -> Result<Vec<Region>> {
        let mut regions: Vec<Region> = Vec::new();
        // The times that the last region's ticks span, and their number.
        let (mut span, mut ticks) = (0..0, 0);
        for cluster in &self.clusters {
            let weight =
                cluster.parts.iter().flat_map(|part| part.runs(self, &whole.ids)).map(|run| run.rows.len()).sum();
            let region = Region { ids: whole.ids.clone(), during: cluster.during.clone(), weight };
            for slice in self.cut_in_time(region, MORSEL_ROWS)?.into_iter().filter(|slice| slice.weight > 0) {
                let is_long = i128::from(span.end) - i128::from(span.start) >= 2 * i128::from(reach.time);
                if regions.is_empty() || (is_long && ticks >= UNCOPIED_ROWS.max(reach.ticks.saturating_mul(2))) {
                    // Midnight, if that lies between the two, divides other tables' ticks as it does these.
                    let midnight = day_of(slice.during.start).saturating_mul(DAY);
                    let edge = regions.last_mut().map_or(ALL_TIME.start, |last| {
                        last.during.end = midnight.max(span.end);
                        last.during.end
                    });
                    regions.push(Region { ids: whole.ids.clone(), during: edge..ALL_TIME.end, weight: 0 });
                    (span.start, ticks) = (slice.during.start, 0);
                }
                (span.end, ticks) = (slice.during.end, ticks + slice.weight);
                regions
                    .last_mut()
                    .into_iter()
                    .for_each(|last| last.weight = (ticks as f64 / own as f64 * whole.weight as f64) as usize);
            }
        }
        Ok(if regions.is_empty() { vec![whole.clone()] } else { regions })
    }

    /// Reads `during` of a region's ids, and what lies within `reach` before it. Unless the region is whole, it has one id.
    pub(crate) fn read_behind(&self, region: &Region, during: Range<i64>, reach: Reach) -> Result<(Batch, Runs)> {
        let start = during.start.saturating_sub(reach.time).max(ALL_TIME.start);
        // Filters may drop some of the ticks that were stepped over.
        let mut stored = reach.ticks;
        loop {
            let from = if stored == 0 || start == ALL_TIME.start {
                start
            } else {
                self.step_back(&region.ids, start, stored)?
            };
            let (batch, runs) = self.read(&Region { during: from..during.end, ..region.clone() })?;
            if from == ALL_TIME.start
                || batch.column(&self.time.name)?.as_ints().partition_point(|&time| time < start) >= reach.ticks
            {
                return Ok((batch, runs));
            }
            stored = stored.saturating_mul(8);
        }
    }

    /// A time from which one id has at least so many stored ticks before `time`, or the start of all time.
    fn step_back(&self, id: &Range<u32>, time: i64, mut ticks: usize) -> Result<i64> {
        for cluster in self.clusters.iter().rev().filter(|cluster| cluster.during.start < time) {
            let during = cluster.during.start..cluster.during.end.min(time);
            let pieces = self.pieces(&Region { ids: id.clone(), during, weight: 0 })?;
            if let Some(piece) = pieces.iter().rev().find(|piece| piece.rows.len() >= ticks) {
                return piece.part.segment.time_at(piece.rows.end - ticks);
            }
            ticks = ticks.saturating_sub(pieces.iter().map(|piece| piece.rows.len()).sum());
            if ticks == 0 {
                return Ok(cluster.during.start);
            }
        }
        Ok(ALL_TIME.start)
    }
}
