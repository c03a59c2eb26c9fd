//! Frames, as found in a region's aligned rows.

use std::ops::Range;

use ticklake_core::expr::Typed;
use ticklake_core::{Column, Context, Result};

use super::align::Aligned;
use crate::eval::{Frames, Scope};
use crate::ranges::Windows;

/// Frames by group, and within each in order. A list that nothing will read may be left empty.
#[derive(Default)]
pub(super) struct Layout {
    pub(super) windows: Windows,
    pub(super) groups: Vec<u32>,
    /// When each frame starts.
    pub(super) starts: Vec<i64>,
    /// When each frame ends.
    pub(super) ends: Vec<i64>,
    /// What orders frames of one id and stamp before their keys do.
    pub(super) ties: Vec<i64>,
    /// The row that each frame is for.
    pub(super) own: Vec<u32>,
}

impl Layout {
    #[inline]
    pub(super) fn push(&mut self, group: usize, rows: Range<usize>, during: Range<i64>, tie: i64) {
        self.windows.push(rows);
        self.groups.push(group as u32);
        self.starts.push(during.start);
        self.ends.push(during.end);
        self.ties.push(tie);
    }

    pub(super) fn len(&self) -> usize {
        self.groups.len()
    }

    /// Keeps only the frames that end in a range of time.
    pub(super) fn keep_ending_in(&mut self, during: &Range<i64>) {
        fn keep<T: Copy>(values: &mut Vec<T>, kept: &[u32]) {
            match (kept.first(), kept.last()) {
                _ if values.is_empty() => {}
                (Some(&first), Some(&last)) if (last - first) as usize + 1 == kept.len() => {
                    values.truncate(last as usize + 1);
                    values.drain(..first as usize);
                }
                _ => *values = kept.iter().map(|&frame| values[frame as usize]).collect(),
            }
        }
        let Range { start, end } = *during;
        let kept = crate::lanes::true_rows(&ticklake_core::simd::map(&self.ends, move |time| {
            i64::from(start <= time && time < end)
        }));
        if kept.len() < self.len() {
            [&mut self.windows.starts, &mut self.windows.ends, &mut self.groups, &mut self.own]
                .into_iter()
                .for_each(|list| keep(list, &kept));
            [&mut self.starts, &mut self.ends, &mut self.ties].into_iter().for_each(|list| keep(list, &kept));
        }
    }

    /// Each output's value for each frame. Functions inside aggregates see the groups of `scope`.
    pub(super) fn evaluate(
        &self,
        outputs: &[Typed],
        scope: Scope,
        rows: &Aligned,
        times: &[i64],
        context: &Context,
    ) -> Result<Vec<Column>> {
        let groups = if self.starts.is_empty() { &[] } else { &self.groups[..] };
        let floors: Vec<u32> = groups.iter().map(|&group| rows.bounds[group as usize]).collect();
        let frames = Frames {
            windows: self.windows.ranges(),
            times,
            starts: &self.starts,
            ends: &self.ends,
            floors: &floors,
            context,
        };
        let evaluate = |output| scope.over(&frames).per_group(output);
        if times.len() < 4 * crate::MORSEL_ROWS {
            return outputs.iter().map(evaluate).collect();
        }
        context.map(outputs.iter().collect(), evaluate)
    }
}
