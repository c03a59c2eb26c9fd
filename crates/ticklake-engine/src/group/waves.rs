//! Feeds an aggregation wave by wave, giving out each bucket once no later tick can fall in it.

use std::convert::identity;
use std::ops::RangeInclusive;
use std::sync::Arc;

use ticklake_core::expr::{Node, Typed};
use ticklake_core::{Batch, Context, Result, Schema};

use super::Grouper;
use super::panes::{Panes, Shape};
use super::partial::{Body, Partial};
use crate::MORSEL_ROWS;
use crate::scan::{Region, Runs, SLAB_ROWS, Scan};
use crate::stream::{Task, Tasks, flatten, run_all};

/// The fewest morsels in a wave, so that threads seldom wait for the last of them.
pub(super) const WAVE_MORSELS: usize = 24;
/// The morsels in a wave that leaves little to hold. A date of more is fed in pieces of so many.
const LONG_WAVE_MORSELS: usize = 4 * WAVE_MORSELS;
/// Beside this much memory, a wave's partials are small even if each tick is a group of its own.
const AMPLE_BYTES: usize = 4 << 30;
/// Entries are arranged in pieces of about this many, which stay in cache.
pub(super) const ARRANGED_ENTRIES: usize = 1 << 15;
/// Each piece looks through all the entries for its own, so there are never more pieces than this.
const MOST_PIECES: usize = 16;
/// Past this many entries that cannot be given out yet, those of one group are merged.
const WAITING_ENTRIES: usize = 1 << 19;

/// Some morsels' partials, and the time before which no later morsel has a tick.
type Feed = Box<dyn Iterator<Item = Result<(Vec<Task<Vec<Arc<Partial>>>>, Option<i64>)>> + Send>;

struct Waves {
    grouper: Arc<Grouper>,
    context: Context,
    feed: Option<Feed>,
    waiting: Vec<Arc<Partial>>,
    shape: Option<Shape>,
    /// The first bucket that has not been given out.
    next_bucket: i64,
    merge_above: usize,
    /// The input's columns, while a group of nothing is still owed.
    nothing: Option<Schema>,
}

/// The result's tasks, from a stream. `nothing` has its columns if even no rows are a group.
pub(super) fn of_stream(grouper: Arc<Grouper>, input: Tasks, nothing: Option<Schema>, context: Context) -> Tasks {
    let partial = grouper.clone();
    let partials = input.map(move |task| {
        let grouper = partial.clone();
        Ok((vec![task?.then(move |batch| Ok(vec![Arc::new(grouper.partial(&batch, None)?)]))], None))
    });
    run(grouper, Box::new(partials), nothing, context)
}

/// The result's tasks, from ticks.
pub(super) fn of_scan(grouper: Arc<Grouper>, scan: Arc<Scan>, nothing: Option<Schema>, context: Context) -> Tasks {
    let (partial, sees_order, for_tasks) = (grouper.clone(), grouper.outputs.sees_order(), context.clone());
    // Cutting a date in time lets its early groups go, but has every small id searched and copied.
    let rows = if grouper.has_few_groups(&scan) { usize::MAX } else { SLAB_ROWS };
    let slabs = scan.clone().cut_by_slab(rows, identity).flat_map(move |slab| {
        let task = |region: &Region| {
            let (grouper, scan, context, region) = (partial.clone(), scan.clone(), for_tasks.clone(), region.clone());
            Task::new(region.weight, move || {
                let read = if sees_order { vec![scan.read(&region)?] } else { scan.read_apart(&region)? };
                grouper.partials(&read, &scan, &context)
            })
        };
        match slab {
            Ok(slab) => {
                let mut waves =
                    slab.regions.chunks(LONG_WAVE_MORSELS).map(|regions| regions.iter().map(task).collect());
                let last = (waves.next_back().unwrap_or_default(), Some(slab.end));
                waves.map(|tasks| (tasks, None)).chain([last]).map(Ok).collect()
            }
            Err(error) => vec![Err(error)],
        }
    });
    run(grouper, Box::new(slabs), nothing, context)
}

fn run(grouper: Arc<Grouper>, feed: Feed, nothing: Option<Schema>, context: Context) -> Tasks {
    let (waiting, next_bucket, merge_above) = (Vec::new(), i64::MIN, WAITING_ENTRIES);
    let shape = grouper.panes.as_ref().and_then(Panes::shape);
    let mut waves = Waves { grouper, context, feed: Some(feed), waiting, shape, next_bucket, merge_above, nothing };
    flatten(std::iter::from_fn(move || waves.next_tasks().transpose()))
}

impl Waves {
    /// Runs a wave of the input, and returns the tasks for whatever that completes. Nothing means the end.
    fn next_tasks(&mut self) -> Result<Option<Vec<Task>>> {
        let Some(mut feed) = self.feed.take() else { return Ok(None) };
        let (mut tasks, mut complete_before, mut is_last) = (Vec::new(), None, false);
        let wanted = self.wave_morsels();
        while tasks.len() < wanted && !is_last {
            match feed.next().transpose()? {
                Some((more, end)) => (_, complete_before) = (tasks.extend(more), end),
                None => is_last = true,
            }
        }
        let partials = run_all(tasks, &self.context)?;
        self.waiting.extend(partials.into_iter().flatten().filter(|partial| !partial.panes.is_empty()));
        self.context.check_memory(self.waiting.iter().map(|partial| partial.bytes() * 2).sum(), "grouping")?;
        if is_last {
            return self.last_tasks().map(Some);
        }

        let panes = self.grouper.panes.as_ref().filter(|_| self.grouper.is_bucketed_by_time);
        let open_pane = panes.zip(complete_before).map(|(panes, time)| panes.locate(time).0);
        let tasks = match open_pane {
            Some(open_pane) if self.entries() >= ARRANGED_ENTRIES => self.give_out(Some(open_pane))?,
            _ => Vec::new(),
        };
        self.merge_if_crowded()?;
        self.feed = Some(feed);
        Ok(Some(tasks))
    }

    /// If the last wave left little to hold and there is room to be wrong, a longer one has threads wait less often.
    fn wave_morsels(&self) -> usize {
        let is_light = self.grouper.outputs.folded().is_some() && (1..ARRANGED_ENTRIES / 4).contains(&self.entries());
        if is_light && self.context.limits().memory >= AMPLE_BYTES { LONG_WAVE_MORSELS } else { WAVE_MORSELS }
    }

    /// The first pane that a bucket which has not been given out may need.
    fn first_pane(&self) -> i64 {
        *self.shape.unwrap_or(Shape::PLAIN).panes_of(self.next_bucket).start()
    }

    fn entries(&self) -> usize {
        self.waiting.iter().map(|partial| partial.panes.len()).sum()
    }

    fn last_tasks(&mut self) -> Result<Vec<Task>> {
        let grouper = self.grouper.clone();
        if let Some(input) = self.nothing.as_ref().filter(|_| self.waiting.is_empty()) {
            let columns = grouper.outputs.of_nothing(input)?;
            let rows = columns.first().map_or(1, |column| column.len());
            return Ok(vec![Task::ready(Batch::new(grouper.schema.clone(), columns, rows))]);
        }
        self.give_out(None)
    }

    /// The tasks for the buckets that end before a pane which is still open, or for all. What only they need is let go.
    fn give_out(&mut self, open_pane: Option<i64>) -> Result<Vec<Task>> {
        let (shape, extents) = (self.shape.unwrap_or(Shape::PLAIN), self.waiting.iter().map(|partial| &partial.extent));
        let Some(first) = extents.clone().map(|extent| *extent.start()).min() else { return Ok(Vec::new()) };
        let last = *shape.buckets_of(extents.map(|extent| *extent.end()).fold(first, i64::max)).end();
        let last = open_pane.map_or(last, |pane| last.min(shape.buckets_of(pane).start() - 1));
        let buckets = self.next_bucket.max(*shape.buckets_of(first).start())..=last;
        // Each piece arranges the window behind it again, so it must be long beside that.
        let most = usize::try_from(last.saturating_sub(*buckets.start()).saturating_add(1) / shape.overlap().max(1))
            .unwrap_or(0);
        if most == 0 && open_pane.is_some() {
            return Ok(Vec::new());
        }
        let entries = self.entries();
        let pieces =
            entries.div_ceil(ARRANGED_ENTRIES).next_multiple_of(if entries > ARRANGED_ENTRIES / 4 { 2 } else { 1 });
        let pieces = pieces.min(most).clamp(1, MOST_PIECES);
        let waiting: Arc<[Arc<Partial>]> = self.waiting.clone().into();
        let arrange = |buckets: RangeInclusive<i64>| {
            let (grouper, waiting, context, shape) =
                (self.grouper.clone(), waiting.clone(), self.context.clone(), self.shape);
            Task::new(if pieces > 1 { MORSEL_ROWS } else { 0 }, move || match shape {
                Some(shape) => grouper.finishing(grouper.arrange_windows(&waiting, &buckets, shape)?, &context),
                None => grouper.finishing(grouper.arrange(&waiting, &buckets), &context),
            })
        };
        let tasks = run_all(split(buckets, pieces).map(arrange).collect(), &self.context)?;
        self.next_bucket = last.saturating_add(1);
        let first_pane = self.first_pane();
        self.waiting.retain(|partial| *partial.extent.end() >= first_pane);
        Ok(tasks.into_iter().flatten().collect())
    }

    /// Without this, a long range with few buckets would hold an entry for each id and date.
    fn merge_if_crowded(&mut self) -> Result<()> {
        if self.entries() > self.merge_above
            && let Some(merged) = self.grouper.merged(&self.waiting, self.first_pane(), &self.context)?
        {
            self.merge_above = WAITING_ENTRIES.max(merged.panes.len() * 3);
            self.waiting = (!merged.panes.is_empty()).then(|| Arc::new(merged)).into_iter().collect();
        }
        Ok(())
    }
}

impl Grouper {
    /// Whether the states of all a date's groups are sure to take little room.
    fn has_few_groups(&self, scan: &Scan) -> bool {
        let with_key = |groups: usize, key: &Typed| match &key.node {
            Node::Column(name) => groups.checked_mul(scan.most_values(name)?),
            _ => None,
        };
        let groups = self.keys.iter().try_fold(self.panes.as_ref().map_or(1, Panes::in_a_day), with_key);
        self.outputs.folded().is_some() && groups.is_some_and(|groups| groups <= WAITING_ENTRIES)
    }

    /// One partial with an entry for each group of several, from a pane on, if they hold states.
    fn merged(&self, partials: &[Arc<Partial>], first_pane: i64, context: &Context) -> Result<Option<Partial>> {
        let Some(folded) = self.outputs.folded() else { return Ok(None) };
        let groups = self.arrange(partials, &(first_pane..=i64::MAX));
        let body = Body::States(if groups.buckets.is_empty() { Vec::new() } else { groups.states(folded, context)? });
        Ok(Some(Partial::new(groups.buckets, groups.keys, body)))
    }

    /// A region's partials. If its segments were read apart, their states are merged at once, so as to take no more room.
    fn partials(&self, read: &[(Batch, Runs)], scan: &Scan, context: &Context) -> Result<Vec<Arc<Partial>>> {
        let partial = |(batch, runs): &(Batch, Runs)| Ok(Arc::new(self.partial(batch, Some((runs, &scan.ids)))?));
        let partials = read.iter().map(partial).collect::<Result<Vec<_>>>()?;
        let merged = if partials.len() > 1 { self.merged(&partials, i64::MIN, context)? } else { None };
        Ok(merged.map_or(partials, |merged| vec![Arc::new(merged)]))
    }
}

/// Cuts a range into at most so many pieces of equal length.
pub(super) fn split(range: RangeInclusive<i64>, pieces: usize) -> impl Iterator<Item = RangeInclusive<i64>> {
    let (first, length) = (i128::from(*range.start()), i128::from(*range.end()) + 1 - i128::from(*range.start()));
    let edge = move |piece: usize| first + length.max(0) * piece as i128 / pieces as i128;
    (0..pieces)
        .filter(move |&piece| edge(piece) < edge(piece + 1))
        .map(move |piece| edge(piece) as i64..=(edge(piece + 1) - 1) as i64)
}
