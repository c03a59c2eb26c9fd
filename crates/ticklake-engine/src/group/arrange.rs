//! Brings together the entries of many partials that belong to one group.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use ticklake_core::order::Grouping;
use ticklake_core::time::clamped;
use ticklake_core::{Column, NULL, Result, Type, simd};

use super::panes::Panes;
use super::partial::Partial;
use super::{Grouper, check_made_rows};
use crate::aggregate::Cell;
use crate::lanes::true_rows;
use crate::ranges::{Ranges, Windows};

/// Groups in order, each a range of entries.
pub(super) struct Groups {
    pub(super) partials: Vec<Arc<Partial>>,
    /// The entries, each a partial and a place in it.
    pub(super) cells: Vec<Cell>,
    /// Each group's range of `cells`.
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
        let grouping = Grouping::by(&[&panes].into_iter().chain(&keys).collect::<Vec<_>>(), cells.len());
        let (firsts, ranges) = (grouping.firsts(), Ranges::between(&grouping.bounds));
        let panes = panes.as_ints();
        Groups {
            partials,
            cells: grouping.order.iter().map(|&entry| cells[entry as usize]).collect(),
            ranges: Windows { starts: ranges.starts.to_vec(), ends: ranges.ends.to_vec() },
            buckets: firsts.iter().map(|&entry| panes[entry as usize]).collect(),
            keys: keys.iter().map(|key| key.take(&firsts)).collect(),
        }
    }

    /// A group for each keys and moving window that has entries, in that order.
    pub(super) fn arrange_windows(&self, partials: &[Arc<Partial>], layout: &Panes) -> Result<Groups> {
        let Entries { partials, cells, panes, keys } = self.entries(partials, &(NULL + 1..=i64::MAX));
        // Entries of equal keys come slab by slab, and so nearly in order of pane.
        let mut series = Grouping::by(&keys.iter().collect::<Vec<_>>(), cells.len());
        let panes = panes.as_ints();
        for entries in Ranges::between(&series.bounds).iter() {
            series.order[entries].sort_by_key(|&entry| panes[entry as usize]);
        }
        let panes: Vec<i64> = series.order.iter().map(|&entry| panes[entry as usize]).collect();

        let (per_bucket, per_window) = layout.per_bucket_and_window();
        let end = clamped(layout.bucket_at(layout.buckets.period.end - 1) + 1);
        // The buckets whose windows first take in each entry.
        let reached = |entries: Range<usize>| {
            let mut next = i64::MIN;
            panes[entries].iter().map(move |pane| {
                let buckets = next.max(pane.div_euclid(per_bucket))
                    ..pane.saturating_add(per_window).div_euclid(per_bucket).min(end);
                next = next.max(buckets.end);
                buckets
            })
        };
        let each_series = Ranges::between(&series.bounds).iter();
        check_made_rows(
            each_series
                .clone()
                .flat_map(reached)
                .map(|buckets| (i128::from(buckets.end) - i128::from(buckets.start)).max(0))
                .sum(),
            "moving windows",
        )?;

        let (mut ranges, mut buckets, mut examples) = (Windows::default(), Vec::new(), Vec::new());
        for entries in each_series {
            let (mut start, mut end) = (entries.start, entries.start);
            for bucket in reached(entries.clone()).flatten() {
                let window_end = (bucket + 1).saturating_mul(per_bucket);
                end += panes[end..entries.end].iter().take_while(|&&pane| pane < window_end).count();
                start +=
                    panes[start..end].iter().take_while(|&&pane| pane < window_end.saturating_sub(per_window)).count();
                ranges.push(start..end);
                buckets.push(bucket);
                examples.push(series.order[start]);
            }
        }
        let cells = series.order.iter().map(|&entry| cells[entry as usize]).collect();
        Ok(Groups { partials, cells, ranges, buckets, keys: keys.iter().map(|key| key.take(&examples)).collect() })
    }

    fn entries(&self, partials: &[Arc<Partial>], among: &RangeInclusive<i64>) -> Entries {
        let meets =
            |partial: &&Arc<Partial>| partial.extent.start() <= among.end() && among.start() <= partial.extent.end();
        let partials: Vec<Arc<Partial>> = partials.iter().filter(meets).cloned().collect();
        let (mut cells, mut panes, first, last) = (Vec::new(), Vec::new(), *among.start(), *among.end());
        for (list, partial) in (0..).zip(&partials) {
            let places = true_rows(&simd::map(&partial.panes, move |pane| i64::from((first..=last).contains(&pane))));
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
