//! Turns a scan's regions into tasks that give its rows.

use std::convert::identity;
use std::sync::Arc;

use ticklake_core::order::sort_rows;
use ticklake_core::{Batch, Context, Result};

use super::conditions::passing_share;
use super::cut::Slab;
use super::{Region, SLAB_ROWS, Scan};
use crate::stream::{Task, Tasks, flatten, in_order, run_all};

type Read = fn(&Scan, &Region) -> Result<Batch>;

/// Conditions keep few ticks if they are expected to keep at most this share.
const FEW: f64 = 0.05;

impl Scan {
    /// A task for each region.
    pub(super) fn tasks(
        self: Arc<Self>,
        cuts: impl Iterator<Item = Result<Vec<Region>>> + Send + 'static,
        read: Read,
    ) -> Tasks {
        flatten(cuts.map(move |regions| Ok(self.reading(regions?, read))))
    }

    fn reading(self: &Arc<Self>, regions: Vec<Region>, read: Read) -> Vec<Task> {
        let task = |region: Region| {
            let scan = self.clone();
            Task::new(scan.cost(&region), move || read(&scan, &region))
        };
        regions.into_iter().map(task).collect()
    }

    pub(super) fn read_rows(&self, region: &Region) -> Result<Batch> {
        Ok(self.read(region)?.0)
    }

    pub(super) fn read_unmerged_rows(&self, region: &Region) -> Result<Batch> {
        Ok(self.read_unmerged(region)?.0)
    }

    pub(super) fn read_in_tick_order(&self, region: &Region) -> Result<Batch> {
        if region.ids.len() == 1 {
            return self.read_rows(region);
        }
        let batch = self.read_unmerged_rows(region)?;
        Ok(batch.take(&self.tick_order(&batch)?))
    }

    /// Ticks of one time are read by id and then arrival, so a stable sort by time alone gives tick order.
    fn tick_order(&self, batch: &Batch) -> Result<Vec<u32>> {
        Ok(sort_rows(&[(batch.column(&self.time.name)?, false)], batch.rows()))
    }

    /// Whether searching each id for each slice of time would cost more than sorting what the conditions keep.
    pub(super) fn keeps_few(&self) -> bool {
        let shares = self.filters.iter().map(|(condition, _)| passing_share(&condition.expr));
        self.ids.len() > 1 && shares.product::<f64>() <= FEW
    }

    /// The rows in tick order: each slab is filtered as it is stored, and what is left of it is sorted at once.
    pub(super) fn sifted_then_sorted(self: Arc<Self>, context: Context) -> Tasks {
        let scan = self.clone();
        let sift = move |slab: Result<Slab>| {
            let regions = slab?.regions;
            if regions.len() == 1 {
                return Ok(scan.reading(regions, Self::read_in_tick_order));
            }
            let mut kept = run_all(scan.reading(regions, Self::read_unmerged_rows), &context)?;
            kept.retain(|batch| batch.rows() > 0);
            let Some(first) = kept.first() else { return Ok(Vec::new()) };
            let kept = Batch::concat(first.schema(), &kept);
            Ok(in_order(&kept, &scan.tick_order(&kept)?))
        };
        flatten(self.cut_by_slab(SLAB_ROWS, identity).map(sift))
    }
}
