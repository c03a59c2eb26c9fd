//! `first` and `last`. A state is a row's time and its value, of any type, null or not.

use ticklake_core::{Column, NO_ROW, Result, Type, simd};

use super::fold::merge_entries;
use super::{Merge, Mergeable, Partition, States};

pub(super) struct Pick<const LAST: bool>(pub(super) Type);

impl<const LAST: bool> Pick<LAST> {
    /// Whether a row displaces the one held, which came before it. Ties in time go by that order.
    #[inline(always)]
    fn displaces(time: i64, held: i64) -> bool {
        if LAST { time >= held } else { time < held }
    }
}

impl<const LAST: bool> Mergeable for Pick<LAST> {
    fn states(&self, arguments: &[Column], times: Option<&[i64]>, partition: Partition) -> States {
        let time = |row: u32| times.map_or(0, |times| times[row as usize]);
        let rows = match partition {
            Partition::Ranges(ranges) => simd::zip(ranges.starts, ranges.ends, |start, end| match start < end {
                true if LAST => end - 1,
                true => start,
                false => NO_ROW,
            }),
            Partition::Slots { of_row, slots, used } => {
                let mut held = vec![(if LAST { i64::MIN } else { i64::MAX }, NO_ROW); slots];
                for (row, &slot) in (0..).zip(of_row) {
                    let held = &mut held[slot as usize];
                    *held = if Self::displaces(time(row), held.0) { (time(row), row) } else { *held };
                }
                used.iter().map(|&slot| held[slot as usize].1).collect()
            }
        };
        let times = times.map(|_| Column::ints(Type::Timestamp, rows.iter().map(|&row| time(row)).collect::<Vec<_>>()));
        std::iter::once(arguments[0].take_or_null(&rows)).chain(times).collect()
    }

    fn merge(&self, states: &[&States], merge: Merge) -> States {
        let column = |place: usize, ty| {
            let lists: Vec<&Column> = states.iter().filter_map(|states| states.get(place)).collect();
            (!lists.is_empty() || place == 0).then(|| Column::gather(ty, &lists, merge.cells))
        };
        let (values, times) = (column(0, self.0), column(1, Type::Timestamp));
        let entry = |entry: usize| entry as u32;
        let picked = match times.as_ref().map(Column::as_ints) {
            None if LAST => merge_entries(merge.into, entry, 0, u32::max),
            None => merge_entries(merge.into, entry, NO_ROW, u32::min),
            Some(times) => merge_entries(merge.into, entry, NO_ROW, |held, later| {
                match (times.get(held as usize), times.get(later as usize)) {
                    (Some(&held_time), Some(&time)) if !Self::displaces(time, held_time) => held,
                    (_, None) => held,
                    _ => later,
                }
            }),
        };
        values.into_iter().chain(times).map(|column| column.take(&picked)).collect()
    }

    fn finish(&self, mut states: States) -> Result<Column> {
        Ok(states.swap_remove(0))
    }
}
