//! Brings together the entries of many partials that belong to one group.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use ticklake_core::order::{Grouping, label_rows};
use ticklake_core::{Ceiling, Column, Result, Type, simd};

use super::panes::Shape;
use super::partial::Partial;
use super::{Grouper, check_made_rows};
use crate::aggregate::Cell;
use crate::lanes::true_rows;
use crate::ranges::{Ranges, Windows};

/// Groups, each a range of entries.
pub(super) struct Groups {
    pub(super) partials: Vec<Arc<Partial>>,
    /// The entries, each a partial and a place in it.
    pub(super) cells: Vec<Cell>,
    /// Each entry's group, unless they are moving windows. Those come by keys and then bucket, so that they can slide. Other
    /// groups come by bucket.
    pub(super) labels: Option<Vec<u32>>,
    /// The entries by group, and within each in order of time. States that have labels need no order.
    pub(super) order: Vec<u32>,
    /// Each group's range of `order`.
    pub(super) ranges: Windows,
    /// Each group's bucket, or pane if it is not finished yet.
    pub(super) buckets: Vec<i64>,
    pub(super) keys: Vec<Column>,
}

/// The entries in a range of panes, in the order of their morsels.
struct Entries {
    partials: Vec<Arc<Partial>>,
    cells: Vec<Cell>,
    panes: Column,
    keys: Vec<Column>,
}

impl Grouper {
    /// A group for each pane and keys, in that order.
    pub(super) fn arrange(&self, partials: &[Arc<Partial>], panes: &RangeInclusive<i64>) -> Groups {
        let Entries { partials, cells, panes, keys } = self.entries(partials, panes);
        let by = (self.panes.is_some() || keys.is_empty()).then_some(&panes);
        let (labels, examples) = label_rows(&by.into_iter().chain(&keys).collect::<Vec<_>>(), cells.len());
        let listed = if self.outputs.folded().is_some() { &[][..] } else { &labels };
        let Grouping { order, bounds } = Grouping::by_labels(listed, examples.len().min(listed.len()));
        Groups {
            ranges: Ranges::between(&bounds).iter().collect(),
            buckets: examples.iter().map(|&entry| panes.as_ints()[entry as usize]).collect(),
            keys: keys.iter().map(|key| key.take(&examples)).collect(),
            labels: Some(labels),
            order,
            partials,
            cells,
        }
    }

    /// A group for each keys and each of some buckets whose moving window has entries, in that order.
    pub(super) fn arrange_windows(
        &self,
        partials: &[Arc<Partial>],
        among: &RangeInclusive<i64>,
        shape: Shape,
    ) -> Result<Groups> {
        let panes = *shape.panes_of(*among.start()).start()..=*shape.panes_of(*among.end()).end();
        let Entries { partials, cells, panes, keys } = self.entries(partials, &panes);
        let Grouping { mut order, bounds } = Grouping::by(&keys.iter().collect::<Vec<_>>(), cells.len());
        let (panes, each_series) = (panes.as_ints(), Ranges::between(&bounds).iter());
        // Entries of equal keys come slab by slab, and so nearly in order of pane.
        each_series.clone().for_each(|entries| order[entries].sort_by_key(|&entry| panes[entry as usize]));
        let panes: Vec<i64> = order.iter().map(|&entry| panes[entry as usize]).collect();

        // The buckets whose windows first take in each entry.
        let reached = |entries: Range<usize>| {
            let mut next = *among.start();
            panes[entries].iter().map(move |&pane| {
                let buckets = shape.buckets_of(pane);
                let buckets = next.max(*buckets.start())..among.end().min(buckets.end()) + 1;
                next = next.max(buckets.end);
                buckets
            })
        };
        let length = |buckets: Range<i64>| (i128::from(buckets.end) - i128::from(buckets.start)).max(0);
        let check = |rows| check_made_rows(rows, "moving windows").and_then(|()| Ceiling::check(rows as usize * 64));
        if check(length(*among.start()..among.end() + 1) * each_series.len() as i128).is_err() {
            check(each_series.clone().flat_map(reached).map(length).sum())?;
        }

        let (mut ranges, mut buckets, mut examples) = (Windows::default(), Vec::new(), Vec::new());
        for entries in each_series {
            let (mut start, mut end) = (entries.start, entries.start);
            for bucket in reached(entries.clone()).flatten() {
                let window = shape.panes_of(bucket);
                end = pass(&panes[..entries.end], end, *window.end());
                start = pass(&panes[..end], start, window.start().saturating_sub(1));
                ranges.push(start..end);
                buckets.push(bucket);
                examples.push(order[start]);
            }
        }
        let keys = keys.iter().map(|key| key.take(&examples)).collect();
        Ok(Groups { partials, cells, labels: None, order, ranges, buckets, keys })
    }

    fn entries(&self, partials: &[Arc<Partial>], among: &RangeInclusive<i64>) -> Entries {
        let meets =
            |partial: &&Arc<Partial>| partial.extent.start() <= among.end() && among.start() <= partial.extent.end();
        let partials: Vec<Arc<Partial>> = partials.iter().filter(meets).cloned().collect();
        let (mut cells, mut panes, first, last) = (Vec::new(), Vec::new(), *among.start(), *among.end());
        for (list, partial) in (0..).zip(&partials) {
            let places = true_rows(&simd::bits(&partial.panes, move |pane| (first <= pane) & (pane <= last)));
            cells.extend(places.iter().map(|&place| (list, place)));
            panes.extend(places.iter().map(|&place| partial.panes[place as usize]));
        }
        let key = |(place, key): (usize, &ticklake_core::expr::Typed)| {
            Column::gather(key.ty, &partials.iter().map(|partial| &partial.keys[place]).collect::<Vec<_>>(), &cells)
        };
        let keys = self.keys.iter().enumerate().map(key).collect();
        Entries { partials, cells, panes: Column::ints(Type::Long, panes), keys }
    }
}

/// The first place from `start` whose pane is after `last`. That is nearly always this or the next, which takes no branch.
#[inline(always)]
fn pass(panes: &[i64], start: usize, last: i64) -> usize {
    let is_passed = |place: usize| panes.get(place).is_some_and(|&pane| pane <= last);
    let mut place = start + usize::from(is_passed(start));
    while is_passed(place) {
        place += 1;
    }
    place
}
