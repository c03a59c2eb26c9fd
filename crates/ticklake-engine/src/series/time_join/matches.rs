//! The ticks of the inputs that lead, with their partners, and which of them give rows in what order.

use std::ops::Range;

use ticklake_core::order::sort_rows;
use ticklake_core::plan::{Policy, TimeJoin};
use ticklake_core::{Column, NO_ROW, Type, simd};

use super::Part;
use super::partners::Partners;
use crate::ranges::{Ranges, Windows};

/// One input's leading ticks, by group.
pub(super) struct Matches<'a> {
    pub(super) leading: &'a Part,
    /// Where each group's matches start, and then their number.
    pub(super) bounds: Vec<u32>,
    /// Their rows of `leading`, as pieces to be spliced.
    own: Vec<(usize, Range<usize>)>,
    /// For each input, unless it is the one that leads.
    pub(super) partners: Vec<Option<Partners>>,
}

impl<'a> Matches<'a> {
    /// A match for each tick of `leading` from the start of the series on. Each of `inputs` is a list of its parts.
    pub(super) fn new(join: &TimeJoin, leading: &'a Part, inputs: &[Vec<&Part>]) -> Self {
        let times = leading.times.as_ints();
        let from_start = |rows: Range<usize>| {
            rows.start + times[rows.clone()].partition_point(|&time| time < join.series.start)..rows.end
        };
        let groups: Windows = leading.rows.groups().iter().map(from_start).collect();
        let (mut bounds, mut own) = (vec![0], Vec::<(usize, Range<usize>)>::new());
        for rows in groups.ranges().iter() {
            bounds.push(bounds[bounds.len() - 1] + rows.len() as u32);
            let start = own.pop_if(|(_, last)| last.end == rows.start).map_or(rows.start, |(_, last)| last.start);
            own.push((0, start..rows.end));
        }
        let partners = inputs.iter().enumerate().map(|(input, parts)| {
            (input != leading.input).then(|| Partners::find(join, leading, groups.ranges(), parts))
        });
        Self { leading, bounds, own, partners: partners.collect() }
    }

    pub(super) fn len(&self) -> usize {
        self.bounds[self.bounds.len() - 1] as usize
    }

    /// Each match's value of a column of the leading ticks.
    pub(super) fn own(&self, column: &Column) -> Column {
        match &self.own[..] {
            [(_, only)] => column.slice(only.clone()),
            pieces => Column::splice(column.ty(), &[column], pieces),
        }
    }

    fn of_group(&self, value: impl Fn(usize) -> usize) -> Column {
        Column::ints(Type::Long, Ranges::between(&self.bounds).repeat(|group| value(group) as i64))
    }

    fn partners(&self) -> impl Iterator<Item = &[u32]> {
        self.partners.iter().flatten().map(|partners| &partners.rows[..])
    }
}

/// Among the matches of all leaders, end to end, those that give a row, in the order in which the inputs merge. Nothing
/// means all, as they stand.
pub(super) fn select(join: &TimeJoin, all: &[Matches]) -> Option<Vec<u32>> {
    let of_each = |column: &dyn Fn(&Matches) -> Column| {
        let columns: Vec<Column> = all.iter().map(column).collect();
        Column::concat(columns[0].ty(), &columns.iter().collect::<Vec<_>>())
    };
    let (groups, clocks) =
        (|| of_each(&|each| each.of_group(|group| group)), || of_each(&|each| each.own(&each.leading.clock)));
    let everything = || (0..all.iter().map(Matches::len).sum::<usize>() as u32).collect::<Vec<_>>();
    let sorted = |places: Vec<u32>, keys: &[Column]| {
        let keys: Vec<Column> = keys.iter().map(|key| key.take(&places)).collect();
        let order = sort_rows(&keys.iter().map(|key| (key, false)).collect::<Vec<_>>(), places.len());
        order.iter().map(|&place| places[place as usize]).collect::<Vec<_>>()
    };

    let mut places = (all.len() > 1).then(|| sorted(everything(), &[groups(), clocks()]));
    if join.policy == Policy::LatestTicks {
        let (groups, times) = (groups(), of_each(&|each| each.own(&each.leading.times)));
        let at = |place: &u32| (groups.as_ints()[*place as usize], times.as_ints()[*place as usize]);
        let ties = places.unwrap_or_else(everything);
        places = Some(ties.chunk_by(|a, b| at(a) == at(b)).map(|tied| tied[tied.len() - 1]).collect());
    }
    if join.is_inner && all.iter().flat_map(Matches::partners).any(|rows| rows.contains(&NO_ROW)) {
        let are_whole = all.iter().flat_map(|each| {
            each.partners().fold(vec![true; each.len()], |whole, rows| {
                simd::zip(&whole, rows, |whole, row| whole & (row != NO_ROW))
            })
        });
        let are_whole: Vec<bool> = are_whole.collect();
        places.get_or_insert_with(everything).retain(|&place| are_whole[place as usize]);
    }
    if !join.keys.is_empty() {
        let ids = of_each(&|each| each.of_group(|group| each.leading.rows.ids[group] as usize));
        let origins = of_each(&|each| {
            let origins = each.leading.rows.origins.as_deref().unwrap_or_default();
            each.own(&Column::ints(Type::Long, simd::map(origins, i64::from)))
        });
        let leaders = of_each(&|each| each.of_group(|_| each.leading.input));
        places = Some(sorted(places.unwrap_or_else(everything), &[ids, clocks(), leaders, origins]));
    }
    places
}
