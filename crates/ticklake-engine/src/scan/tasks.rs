//! Turns a scan's regions into tasks that give its rows.

use std::convert::identity;
use std::ops::Range;
use std::sync::Arc;

use ticklake_core::order::sort_rows;
use ticklake_core::{Batch, Context, Result};

use super::conditions::passing_share;
use super::cut::Slab;
use super::{Region, SLAB_ROWS, Scan};
use crate::MORSEL_ROWS;
use crate::ranges::chunks_of_weight;
use crate::stream::{Task, Tasks, flatten, in_order, run_all};

type Read = fn(&Scan, &Region) -> Result<Batch>;

/// Conditions keep few ticks if they are expected to keep at most this share.
const FEW: f64 = 0.05;
/// So many ticks are filtered before any is given, and then ever more: a consumer who stops early has not paid for much.
const FIRST_SIFTED_ROWS: usize = 8 * MORSEL_ROWS;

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

    /// The rows in tick order: slabs are filtered as they are stored, and what is left of them is sorted at once.
    pub(super) fn sifted_then_sorted(self: Arc<Self>, context: Context) -> Tasks {
        // The conditions may keep far more than was expected, and a wave is held whole.
        let most = (context.limits().memory / 64 / self.stored.len()).clamp(1, SLAB_ROWS);
        let (mut slabs, mut wanted) = (self.clone().cut_by_slab(SLAB_ROWS, identity), most.min(FIRST_SIFTED_ROWS));
        let mut wave = move || {
            let (mut tasks, mut counts, mut rows) = (Vec::new(), Vec::new(), 0);
            while rows < wanted
                && let Some(Slab { regions, .. }) = slabs.next().transpose()?
            {
                rows += regions.iter().map(|region| region.weight).sum::<usize>();
                counts.push(regions.len());
                tasks.extend(self.reading(regions, Self::read_unmerged_rows));
            }
            wanted = most.min(wanted * 2);
            let mut kept = run_all(tasks, &context)?.into_iter();
            let kept: Vec<Vec<Batch>> = counts.iter().map(|&count| kept.by_ref().take(count).collect()).collect();
            (!kept.is_empty()).then(|| self.sorting(&kept, &context)).transpose()
        };
        flatten(std::iter::from_fn(move || wave().transpose()))
    }

    /// Tasks that give what is kept of some slabs in tick order. Those of which little is kept share a batch.
    fn sorting(self: &Arc<Self>, slabs: &[Vec<Batch>], context: &Context) -> Result<Vec<Task>> {
        let rows: Vec<usize> = slabs.iter().map(|kept| kept.iter().map(Batch::rows).sum()).collect();
        let sort = |chunk: Range<usize>| {
            let kept: Vec<Batch> =
                slabs[chunk.clone()].iter().flatten().filter(|kept| kept.rows() > 0).cloned().collect();
            let scan = self.clone();
            Task::new(rows[chunk].iter().sum(), move || {
                let Some(first) = kept.first() else { return Ok(Vec::new()) };
                let kept = Batch::concat(first.schema(), &kept);
                Ok(in_order(&kept, &scan.tick_order(&kept)?))
            })
        };
        let tasks = chunks_of_weight(rows.iter().copied(), MORSEL_ROWS / 4).into_iter().map(sort).collect();
        Ok(run_all(tasks, context)?.into_iter().flatten().collect())
    }
}
