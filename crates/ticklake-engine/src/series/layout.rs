//! Frames, as found in a region's aligned rows.

use std::ops::Range;

use ticklake_core::expr::Typed;
use ticklake_core::{Column, Context, Result};

use super::align::Aligned;
use crate::eval::{Frames, Scope};
use crate::ranges::{Ranges, Windows};

/// Frames by group, and within each in order. A list that nothing will read may be left empty.
pub(super) struct Layout {
    pub(super) windows: Windows,
    /// Where each group's frames start, and then their number. The last groups may be left out if they have none.
    pub(super) bounds: Vec<u32>,
    /// When each frame starts.
    pub(super) starts: Vec<i64>,
    /// When each frame ends, unless that is at the time of its own row.
    pub(super) ends: Vec<i64>,
    /// What orders frames of one id and stamp before their keys do.
    pub(super) ties: Vec<i64>,
    /// The row that each frame is for.
    pub(super) own: Vec<u32>,
}

impl Default for Layout {
    fn default() -> Self {
        let (starts, ends, ties, own) = Default::default();
        Self { windows: Windows::default(), bounds: vec![0], starts, ends, ties, own }
    }
}

impl Layout {
    #[inline]
    pub(super) fn push(&mut self, group: usize, rows: Range<usize>, during: Range<i64>, tie: i64) {
        self.bounds.resize(group + 2, self.len() as u32);
        self.bounds[group + 1] += 1;
        self.windows.push(rows);
        self.starts.push(during.start);
        self.ends.push(during.end);
        self.ties.push(tie);
    }

    pub(super) fn len(&self) -> usize {
        self.windows.ends.len()
    }

    /// For each frame, its group's item of `values`.
    pub(super) fn of_group(&self, values: &[u32]) -> Vec<u32> {
        Ranges::between(&self.bounds).repeat(|group| values[group])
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
        let floors = if self.starts.is_empty() { Vec::new() } else { self.of_group(&rows.bounds) };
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
