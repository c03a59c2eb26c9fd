//! Gives each row of a morsel a slot, which it shares with the rows of its pane and keys.

use ticklake_core::order::label_rows;
use ticklake_core::{Column, Data, NO_ROW, Type, simd};

use super::panes::Cuts;
use crate::ranges::Ranges;

/// Keys with at most so many values are soon all seen, so the search for their examples can stop early.
const FEW: usize = 64;

/// The pane of each row of a morsel.
pub(super) enum RowPanes {
    Cut(Cuts),
    Each(Vec<i64>),
}

impl RowPanes {
    pub(super) fn of_row(&self, row: u32) -> i64 {
        match self {
            Self::Cut(cuts) => cuts.panes[cuts.bounds.partition_point(|&bound| bound <= row) - 1],
            Self::Each(panes) => panes[row as usize],
        }
    }
}

/// Slots ascend as panes and then keys do.
pub(super) struct Slots {
    pub(super) of_row: Vec<u32>,
    /// A row in each slot, or [`NO_ROW`].
    pub(super) examples: Vec<u32>,
}

impl Slots {
    pub(super) fn new(panes: &RowPanes, keys: &[Column], rows: usize) -> Self {
        Self::dense(panes, keys, rows).unwrap_or_else(|| {
            let panes = match panes {
                RowPanes::Cut(cuts) => Ranges::between(&cuts.bounds).repeat(|range| cuts.panes[range]),
                RowPanes::Each(panes) => panes.clone(),
            };
            let panes = Column::ints(Type::Long, panes);
            let (of_row, examples) = label_rows(&[&panes].into_iter().chain(keys).collect::<Vec<_>>(), rows);
            Self { of_row, examples }
        })
    }

    /// Slots by arithmetic on the keys themselves, if that makes not many more slots than there are rows.
    fn dense(panes: &RowPanes, keys: &[Column], rows: usize) -> Option<Self> {
        let (RowPanes::Cut(Cuts { panes: values, .. }) | RowPanes::Each(values)) = panes;
        let (first, pane_count) = spread(values)?;
        let (mut of_row, per_pane) = number_keys(keys, rows, rows.max(256) / pane_count)?;
        let first_slot = move |pane: i64| (pane - first) as u32 * per_pane as u32;
        let mut examples = vec![NO_ROW; pane_count * per_pane];
        match panes {
            RowPanes::Each(panes) => {
                of_row = simd::zip(&of_row, panes, move |slot, pane| first_slot(pane) + slot);
                (0..).zip(&of_row).for_each(|(row, &slot)| examples[slot as usize] = row);
            }
            RowPanes::Cut(cuts) => {
                for (rows, first) in
                    Ranges::between(&cuts.bounds).iter().zip(cuts.panes.iter().copied().map(first_slot))
                {
                    let (own, examples) = (&mut of_row[rows.clone()], &mut examples[first as usize..][..per_pane]);
                    for (start, block) in (rows.start as u32..).step_by(FEW).zip(own.chunks(FEW)) {
                        (start..).zip(block).for_each(|(row, &slot)| examples[slot as usize] = row);
                        if block.len() == FEW && per_pane <= FEW && !examples.contains(&NO_ROW) {
                            break;
                        }
                    }
                    own.iter_mut().for_each(|slot| *slot += first);
                }
            }
        }
        Some(Self { of_row, examples })
    }
}

/// A number for each row's keys and the limit of those numbers, unless that is above `most`.
fn number_keys(keys: &[Column], rows: usize, most: usize) -> Option<(Vec<u32>, usize)> {
    let (mut numbers, mut limit) = (vec![0], 1);
    for key in keys {
        let fits = |(_, count): &(i64, usize)| count.saturating_mul(limit) <= most;
        let count;
        (numbers, count) = match key.data() {
            Data::Text(text) => {
                let codes = text.sorted().codes().clone();
                let entries = Some((0, text.dictionary().len())).filter(|_| text.dictionary().is_sorted());
                let (least, count) =
                    entries.filter(|(_, count)| *count <= FEW).filter(fits).or_else(|| spread(&codes).filter(fits))?;
                (simd::zip(&numbers, &codes, move |number, code| number * count as u32 + (code - least as u32)), count)
            }
            Data::Ints(values) => {
                let (least, count) = spread(values).filter(fits)?;
                (
                    simd::zip(&numbers, values, move |number, value| number * count as u32 + (value - least) as u32),
                    count,
                )
            }
            Data::Floats(_) => return None,
        };
        limit *= count;
    }
    numbers.resize(rows, 0);
    (limit <= most).then_some((numbers, limit))
}

/// The least value, and the number of values from it to the greatest.
fn spread<T: Copy + Ord + Into<i64>>(values: &[T]) -> Option<(i64, usize)> {
    let (least, greatest) = simd::extremes(values)?;
    Some((least.into(), usize::try_from(greatest.into().checked_sub(least.into())?).ok()?.checked_add(1)?))
}
