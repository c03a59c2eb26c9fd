//! `first` and `last`. A state is a row's time and its value, of any type, null or not.

use ticklake_core::{Column, NO_ROW, Result, Type, simd};

use super::fold::merge_cells;
use super::{Cell, Merge, Mergeable, Partition, States};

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
        let column = |place: usize| states.iter().filter_map(|states| states.get(place)).collect::<Vec<_>>();
        let (values, times) = (column(0), column(1));
        let lists: Vec<&[i64]> = times.iter().map(|times| &times.as_ints()[..]).collect();
        let time = |(list, place): Cell| lists.get(list as usize).map_or(0, |times| times[place as usize]);
        const NONE: Cell = (NO_ROW, NO_ROW);
        let cells = &merge_cells(
            merge,
            |cell| cell,
            NONE,
            |held, later| match (held, later) {
                (NONE, _) => later,
                _ if later != NONE && Self::displaces(time(later), time(held)) => later,
                _ => held,
            },
        );
        let times = (!times.is_empty()).then(|| Column::gather(Type::Timestamp, &times, cells));
        std::iter::once(Column::gather(self.0, &values, cells)).chain(times).collect()
    }

    fn finish(&self, mut states: States) -> Result<Column> {
        Ok(states.swap_remove(0))
    }
}
