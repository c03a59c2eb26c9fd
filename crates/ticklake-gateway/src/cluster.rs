//! Cuts ticks that every worker can read into tasks of about equal weight: by time, or by id.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ticklake_api::Level;
use ticklake_core::plan::{Operator, Plan};
use ticklake_core::time::{day_of, midnight};
use ticklake_core::{Batch, Catalog, Column, Context, Result};

use crate::Site;
use crate::feed::Task;
use crate::layout::{Place, Span, overlap, source_of};
use crate::split::Chain;

/// Tasks for each worker, so that one slow task does not leave the others idle for long.
const TASKS_PER_WORKER: usize = 4;
/// More tasks are made rather than larger ones than this: it bounds a result, and the work that a retry repeats.
const MOST_TASK_ROWS: u64 = 1 << 24;

/// Workers that share a database's storage.
pub struct Cluster {
    place: Arc<Place>,
    ticks: Arc<dyn Catalog>,
    workers: usize,
}

impl Cluster {
    /// So many workers, on which `site` runs fragments over `ticks`. It must start one without waiting for it.
    pub fn new(site: Arc<dyn Site>, ticks: Arc<dyn Catalog>, workers: usize) -> Self {
        Self { place: Arc::new(Place::local(site)), ticks, workers: workers.max(1) }
    }

    /// How many tasks are kept running or queued for so many workers.
    pub fn ahead_of(workers: usize) -> usize {
        workers.max(1).saturating_mul(3)
    }

    pub(crate) fn ahead(&self) -> usize {
        Self::ahead_of(self.workers)
    }

    pub(crate) fn task(&self, plan: Plan) -> Task {
        Task { place: Some(self.place.clone()), plan }
    }

    fn task_rows(&self, total: u64) -> u64 {
        total.div_ceil(self.workers.saturating_mul(TASKS_PER_WORKER) as u64).clamp(1, MOST_TASK_ROWS)
    }

    /// Slices of `during`: several small dates, or part of a large one. Bars are not cut within a date.
    pub(crate) fn spans(&self, table: &str, during: Range<i64>) -> Result<Vec<Span>> {
        let mut dates: BTreeMap<i64, (Range<i64>, u64)> = BTreeMap::new();
        for segment in self.ticks.segments(source_of(table), whole_dates(&during))? {
            let (held, rows) = (segment.during(), segment.bounds().last().copied().unwrap_or(0));
            let part = if Level::of(table).is_some() { held.clone() } else { overlap(&held, &during) };
            if !part.is_empty() {
                let share = part.end.abs_diff(part.start) as f64 / held.end.abs_diff(held.start) as f64;
                let (extent, total) = dates.entry(day_of(held.start)).or_insert((part.clone(), 0));
                *extent = extent.start.min(part.start)..extent.end.max(part.end);
                *total += (f64::from(rows) * share).ceil() as u64;
            }
        }
        let target = self.task_rows(dates.values().map(|(_, rows)| rows).sum());
        let (mut edges, mut gathered) = (vec![during.start], 0);
        for (date, (extent, rows)) in &dates {
            if gathered > 0 && gathered + rows / 2 > target {
                edges.push(midnight(*date));
                gathered = 0;
            }
            gathered += rows;
            let slices = if Level::of(table).is_some() { 1 } else { (rows + target / 2) / target } as i128;
            let length = i128::from(extent.end) - i128::from(extent.start);
            edges.extend((1..slices).map(|slice| (i128::from(extent.start) + length * slice / slices) as i64));
        }
        edges.push(during.end);
        edges.dedup();
        let span = |&[start, end]: &[i64; 2]| Span { during: start..end, places: vec![self.place.clone()] };
        Ok(edges.array_windows().map(span).collect())
    }

    /// The ascending ids at which tasks other than the first begin.
    pub(crate) fn cut_ids(&self, chains: &[Chain], context: &Context) -> Result<Vec<String>> {
        let mut weights: BTreeMap<String, u64> = BTreeMap::new();
        for chain in chains {
            let table = self.ticks.table(&chain.table)?;
            let reach = chain.reach(table, context)?;
            let segments = self.ticks.segments(source_of(&chain.table), whole_dates(&reach.during))?;
            let mut rows: BTreeMap<&str, u64> = BTreeMap::new();
            for segment in &segments {
                for (id, run) in segment.ids().iter().zip(segment.bounds().windows(2)) {
                    *rows.entry(id).or_default() += u64::from(run[1] - run[0]);
                }
            }
            let all = Plan::Values(Batch::from_columns([(table.time_and_id()?.1, Column::symbols(rows.keys()))]));
            let passing = reach.ids.into_iter().map(Operator::Filter).fold(all, Plan::then);
            let passing = ticklake_engine::run(&passing.into(), self.ticks.clone(), context)?.collect("the ids")?;
            for id in passing.columns()[0].as_text().iter() {
                *weights.entry(id.to_owned()).or_default() += rows[id];
            }
        }
        let target = self.task_rows(weights.values().sum());
        let (mut cuts, mut gathered) = (Vec::new(), 0);
        for (id, rows) in weights {
            if gathered > 0 && gathered + rows / 2 > target {
                cuts.push(id);
                gathered = 0;
            }
            gathered += rows;
        }
        Ok(cuts)
    }
}

/// A bar is stamped earlier than its ticks, but on their date.
fn whole_dates(during: &Range<i64>) -> Range<i64> {
    match during.is_empty() {
        true => 0..0,
        false => midnight(day_of(during.start))..midnight(day_of(during.end - 1) + 1),
    }
}
