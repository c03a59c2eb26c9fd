//! Buckets by id, from morsels that are cut at the buckets' edges.
//!
//! No group is then split, so a morsel's groups are finished where their ticks lie: no state is merged and no tick is
//! gathered. What is left is to turn the rows round, from by id to by bucket. Each morsel does that in cache, and the
//! morsels of a slab are then dealt together, a bucket at a time.

use std::ops::RangeInclusive;
use std::sync::Arc;

use ticklake_core::order::{Grouping, sort_rows};
use ticklake_core::time::{ALL_TIME, DAY, HOUR, clamped};
use ticklake_core::{Batch, Column, Context, Result, Type, simd};

use super::Grouper;
use super::panes::{Panes, Shape};
use super::waves::{ARRANGED_ENTRIES, WAVE_MORSELS, split};
use crate::MORSEL_ROWS;
use crate::eval::Scope;
use crate::ranges::Ranges;
use crate::scan::{Region, SLAB_ROWS, Scan};
use crate::stream::{Task, Tasks, flatten, run_all};

/// A slab's rows are held until it is done, and a tick may make this many, each in the window of another bucket.
const MOST_OVERLAP: i64 = 16;
/// Once morsels have this many rows in a bucket on average, copying them together beats picking each.
const SPLICED_ROWS: usize = 8;

pub(super) struct Whole {
    grouper: Arc<Grouper>,
    panes: Panes,
    scan: Arc<Scan>,
    context: Context,
}

/// Each group's bucket, and the keys and the outputs, by id and then bucket. Nothing means no groups.
type ById = Option<(Vec<i64>, Vec<Column>)>;

/// A morsel's finished groups, by bucket and then id.
struct Finished {
    /// The buckets that have groups, ascending.
    buckets: Vec<i64>,
    /// The bounds of each bucket's groups.
    bounds: Vec<u32>,
    /// The keys and the outputs.
    columns: Vec<Column>,
}

impl Whole {
    /// This way of grouping, if it applies and would not make morsels much larger than they need be.
    pub(super) fn new(grouper: &Arc<Grouper>, scan: &Arc<Scan>, context: &Context) -> Option<Arc<Self>> {
        let panes =
            grouper.panes.clone().filter(|panes| panes.shape().is_none_or(|shape| shape.overlap() <= MOST_OVERLAP))?;
        let applies = grouper.leads_with_id && grouper.keys_of_id.is_some() && !grouper.outputs.is_per_row();
        let is_short = || match grouper.outputs.folded() {
            Some(_) => panes.width() <= HOUR && scan.most_ticks_in(panes.width()) <= MORSEL_ROWS,
            None => panes.width() <= DAY && panes.shape().is_none(),
        };
        (applies && is_short())
            .then(|| Arc::new(Self { grouper: grouper.clone(), panes, scan: scan.clone(), context: context.clone() }))
    }

    pub(super) fn tasks(self: Arc<Self>) -> Tasks {
        let whole = self.clone();
        let mut slabs = self.scan.clone().cut_by_slab(SLAB_ROWS, move |time| whole.panes.edge_after(time));
        let mut wave = move || {
            let (mut tasks, mut counts) = (Vec::new(), Vec::new());
            while tasks.len() < WAVE_MORSELS
                && let Some(slab) = slabs.next().transpose()?
            {
                counts.push(slab.regions.len());
                tasks.extend(slab.regions.into_iter().map(|region| {
                    let whole = self.clone();
                    Task::new(region.weight, move || whole.finish(&region))
                }));
            }
            let finished = run_all(tasks, &self.context)?;
            let columns = finished.iter().flatten().flat_map(|morsel| &morsel.columns);
            self.context.check_memory(columns.map(Column::bytes).sum::<usize>() * 2, "grouping")?;
            let mut finished = finished.into_iter();
            let dealing = |&count: &usize| self.dealing(finished.by_ref().take(count).flatten().collect());
            Ok((!counts.is_empty()).then(|| counts.iter().flat_map(dealing).collect()))
        };
        flatten(std::iter::from_fn(move || wave().transpose()))
    }

    /// A region's groups, if it has any.
    fn finish(&self, region: &Region) -> Result<Option<Finished>> {
        let groups = self.panes.shape().map_or_else(|| self.buckets(region), |shape| self.windows(region, shape))?;
        let Some((mut buckets, mut columns)) = groups else { return Ok(None) };
        if region.ids.len() == 1 {
            return Ok(Some(Finished { bounds: (0..=buckets.len() as u32).collect(), buckets, columns }));
        }
        let by_bucket = by_bucket(&buckets);
        columns.iter_mut().for_each(|column| *column = column.take(&by_bucket.order));
        buckets = by_bucket.firsts().iter().map(|&group| buckets[group as usize]).collect();
        Ok(Some(Finished { buckets, bounds: by_bucket.bounds, columns }))
    }

    fn buckets(&self, region: &Region) -> Result<ById> {
        if self.grouper.outputs.folded().is_none() {
            self.grouper.check_group(self.scan.rows_in(region)?, &self.context)?;
        }
        let (batch, runs) = self.scan.read(region)?;
        let Some(keys) = self.grouper.keys_of(&runs.ids, &self.scan.ids).filter(|_| batch.rows() > 0) else {
            return Ok(None);
        };
        let cuts = self.panes.cut(batch.column(&self.panes.buckets.column)?.as_ints(), runs.ranges());
        let (outputs, _) = self.grouper.outputs.of_groups(Scope::new(&batch, &cuts.bounds))?;
        Ok(Some((cuts.panes, keys?.iter().map(|key| Ranges::between(&cuts.runs).spread(key)).chain(outputs).collect())))
    }

    /// The moving windows of a region's buckets, which reach back into the region before.
    fn windows(&self, region: &Region, shape: Shape) -> Result<ById> {
        let [first, last] = [region.during.start, region.during.end - 1].map(|time| self.panes.bucket_at(time));
        let during = self.panes.window_start(first).max(ALL_TIME.start)..region.during.end;
        let (batch, runs) = self.scan.read(&Region { during, ..region.clone() })?;
        let Some(folded) = self.grouper.outputs.folded().filter(|_| batch.rows() > 0) else { return Ok(None) };
        let partial = Arc::new(self.grouper.partial(&batch, Some((&runs, &self.scan.ids)))?);
        let among = clamped(first)..=clamped(last).min(i64::MAX - 1);
        let groups = self.grouper.arrange_windows(&[partial], &among, shape)?;
        if groups.buckets.is_empty() {
            return Ok(None);
        }
        let outputs = folded.finish(&groups.states(folded, &self.context)?, groups.buckets.len())?;
        Ok(Some((groups.buckets, groups.keys.into_iter().chain(outputs).collect())))
    }

    /// Tasks that give the rows of a slab's morsels, which are in order of id.
    fn dealing(self: &Arc<Self>, morsels: Arc<[Finished]>) -> Vec<Task> {
        let edges = morsels.iter().flat_map(|morsel| [morsel.buckets[0], morsel.buckets[morsel.buckets.len() - 1]]);
        let Some((first, last)) = edges.clone().min().zip(edges.max()) else { return Vec::new() };
        let rows: usize = morsels.iter().map(|morsel| morsel.columns[0].len()).sum();
        let pieces = if morsels.len() == 1 { 1 } else { rows.div_ceil(ARRANGED_ENTRIES) };
        let task = |buckets| {
            let (whole, morsels) = (self.clone(), morsels.clone());
            Task::new(rows / pieces * morsels.len().min(4), move || whole.deal(&morsels, &buckets))
        };
        split(first..=last, pieces).map(task).collect()
    }

    /// The rows of some buckets.
    fn deal(&self, morsels: &[Finished], among: &RangeInclusive<i64>) -> Result<Batch> {
        let (mut buckets, mut pieces) = (Vec::new(), Vec::new());
        for (place, Finished { buckets: own, bounds, .. }) in morsels.iter().enumerate() {
            let kept =
                own.partition_point(|bucket| bucket < among.start())..own.partition_point(|own| own <= among.end());
            buckets.extend_from_slice(&own[kept.clone()]);
            pieces.extend(kept.map(|bucket| (place, bounds[bucket] as usize..bounds[bucket + 1] as usize)));
        }
        let buckets = Column::ints(Type::Long, buckets);
        let rows = pieces.iter().map(|(_, rows)| rows.len()).sum();
        let (order, mut stamps, mut latest) =
            (sort_rows(&[(&buckets, false)], pieces.len()), Vec::with_capacity(rows), None);
        for &piece in &order {
            let bucket = buckets.as_ints()[piece as usize];
            let stamp = match latest {
                Some((known, stamp)) if known == bucket => stamp,
                _ => latest.insert((bucket, self.panes.stamp(bucket)?)).1,
            };
            stamps.resize(stamps.len() + pieces[piece as usize].1.len(), stamp);
        }
        let pieces: Vec<_> = order.iter().map(|&piece| pieces[piece as usize].clone()).collect();
        let cells = (rows < pieces.len() * SPLICED_ROWS && morsels.len() > 1).then(|| {
            let mut cells = Vec::with_capacity(rows);
            pieces.iter().for_each(|(morsel, rows)| cells.extend(rows.clone().map(|row| (*morsel as u32, row as u32))));
            cells
        });
        let column = |place: usize| {
            let columns: Vec<&Column> = morsels.iter().map(|morsel| &morsel.columns[place]).collect();
            match (&columns[..], &cells) {
                ([only], _) => (*only).clone(),
                (_, Some(cells)) => Column::gather(columns[0].ty(), &columns, cells),
                (_, None) => Column::splice(columns[0].ty(), &columns, &pieces),
            }
        };
        let stamps = Column::ints(Type::Timestamp, stamps).null_free(true);
        let columns = [stamps].into_iter().chain((0..morsels[0].columns.len()).map(column)).collect();
        Ok(Batch::new(self.grouper.schema.clone(), columns, rows))
    }
}

fn by_bucket(buckets: &[i64]) -> Grouping {
    match simd::extremes(buckets) {
        Some((first, last)) if last.abs_diff(first) < 4 * buckets.len() as u64 => {
            Grouping::by_labels(&simd::map(buckets, move |bucket| (bucket - first) as u32), (last - first) as usize + 1)
        }
        _ => Grouping::by(&[&Column::ints(Type::Long, buckets.to_vec())], buckets.len()),
    }
}
