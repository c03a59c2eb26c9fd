//! Finds each leading tick's partner in another input.

use std::ops::Range;

use ticklake_core::plan::{Policy, TimeJoin};
use ticklake_core::{Column, NO_ROW, Type};

use super::Part;
use crate::ranges::Ranges;
use crate::{lanes, search};

/// A row of one input for each leading tick, or [`NO_ROW`].
pub(super) struct Partners {
    pub(super) rows: Vec<u32>,
    /// Which of the input's parts those rows are of: each a part, and where its stretch of `rows` ends.
    stretches: Vec<(usize, usize)>,
}

impl Partners {
    /// The partners among an input's `parts` of the ticks of `leading` that lie in `own`, a range for each group.
    pub(super) fn find(join: &TimeJoin, leading: &Part, own: Ranges, parts: &[&Part]) -> Self {
        let rows = Vec::with_capacity(own.iter().map(|own| own.len()).sum::<usize>() + lanes::LANES);
        let (mut partners, clock) = (Self { rows, stretches: Vec::new() }, leading.compared(join.policy));
        for (group, own) in own.iter().enumerate().filter(|(_, own)| !own.is_empty()) {
            // A part serves from the first tick that has a partner in it, until the next part does.
            let first_served = |(_, part): &(usize, &&Part)| {
                let first = part.compared(join.policy)[part.rows.rows_of(group).start];
                let last_unserved = first - i64::from(sees_ties(join, leading, part));
                own.start + clock[own.clone()].partition_point(|&tick| tick <= last_unserved)
            };
            let mut serving =
                parts.iter().enumerate().filter(|(_, part)| !part.rows.rows_of(group).is_empty()).peekable();
            let mut start = serving.peek().map_or(own.end, first_served);
            partners.rows.resize(partners.rows.len() + start - own.start, NO_ROW);
            while let Some((place, part)) = serving.next() {
                let end = serving.peek().map_or(own.end, first_served);
                partners.add(join, (leading, start..end), (part, part.rows.rows_of(group)));
                partners.stretches.pop_if(|(last, _)| *last == place);
                partners.stretches.push((place, partners.rows.len()));
                start = end;
            }
        }
        partners.stretches.push((0, partners.rows.len()));
        partners
    }

    /// Adds the partners of leading ticks that all see the first of the `others`.
    fn add(&mut self, join: &TimeJoin, (leading, own): (&Part, Range<usize>), (part, others): (&Part, Range<usize>)) {
        let (found, shift) = (self.rows.len(), sees_ties(join, leading, part).into());
        // The partner is the first row whose next is too late. The last row has no next, and is what the search ends on.
        let (ticks, next) = (&leading.compared(join.policy)[own.clone()], &part.compared(join.policy)[1..]);
        search::positions(ticks, shift, next, others.start..others.end - 1, &mut self.rows);

        let (partners, times) = (&mut self.rows[found..], part.times.as_ints());
        if join.policy == Policy::FirstOfLatest {
            let mut firsts = Vec::new();
            search::positions(&times[others.clone()], 0, times, others.clone(), &mut firsts);
            partners.iter_mut().for_each(|row| *row = firsts[*row as usize - others.start]);
        }
        if join.same_time {
            for (row, time) in partners.iter_mut().zip(&leading.times.as_ints()[own]) {
                *row = if times[*row as usize] == *time { *row } else { NO_ROW };
            }
        }
    }

    /// Each partner's value, from a column of each part.
    pub(super) fn pick(&self, ty: Type, columns: &[Column]) -> Column {
        let mut start = 0;
        let list = |&(part, end): &(usize, usize)| (part, &self.rows[std::mem::replace(&mut start, end)..end]);
        Column::pick(ty, &columns.iter().collect::<Vec<_>>(), &self.stretches.iter().map(list).collect::<Vec<_>>())
    }
}

/// Whether a tick of `other` can be the partner of a leading tick that it ties with.
fn sees_ties(join: &TimeJoin, leading: &Part, other: &Part) -> bool {
    join.policy != Policy::ArrivalOrder || other.input < leading.input
}
