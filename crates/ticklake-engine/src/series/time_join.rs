//! Gives each leading tick the latest tick of every other input.

use std::ops::Range;

use ticklake_core::expr::{Node, Typed};
use ticklake_core::order::{Grouping, sort_rows};
use ticklake_core::plan::{Plan, Policy, TimeJoin};
use ticklake_core::time::{ALL_TIME, DAY};
use ticklake_core::{Batch, Column, Error, Expr, NO_ROW, Result, Schema, Text, Type, simd};

use super::align::{Aligned, align, shared_keys};
use super::{Columns, Input, Picker, columns_in, open_together, stream_of};
use crate::planner::{Planner, expect};
use crate::scan::{Reach, Region, Runs, Scan, cut_series};
use crate::{Stream, lanes};

/// A join at work. Each list has an item for each input.
struct Joiner {
    join: TimeJoin,
    schema: Schema,
    times: Vec<String>,
    keys: Vec<Vec<Typed>>,
    columns: Vec<Vec<Typed>>,
    leaders: Vec<usize>,
}

/// The rows of the result.
struct Matches {
    /// Which of the leaders leads each.
    leaders: Vec<u32>,
    groups: Vec<u32>,
    /// For each input, its row in each.
    rows: Vec<Vec<u32>>,
}

/// Consecutive rows of one input.
struct Stretch<'a> {
    side: usize,
    rows: Range<usize>,
    /// The times of all the input's rows.
    times: &'a [i64],
    /// What orders those rows among the other inputs'.
    clock: &'a [i64],
}

pub(crate) fn join_by_time(planner: &Planner, input: &Plan, join: &TimeJoin) -> Result<Stream> {
    let leaders: Vec<usize> = (0..join.sides.len()).filter(|&side| join.sides[side].leads).collect();
    let is_row_wise = join.sides.iter().flat_map(|side| &side.columns).all(|column| column.expr.is_row_wise());
    if join.sides.len() != join.others.len() + 1 || leaders.is_empty() || !is_row_wise {
        return Err(Error::invalid(
            "a join by time needs a side for each input, row-wise columns, and a side that leads",
        ));
    }
    let reads = |side: usize| {
        columns_in(&join.sides[side].columns).chain(join.keys.iter().chain(&join.sequence).map(String::as_str))
    };
    let others = (1..).zip(&join.others).map(|(side, other)| Input::new(planner, other, reads(side)));
    let inputs =
        [Input::first(planner, input, &join.series, reads(0))].into_iter().chain(others).collect::<Result<Vec<_>>>()?;
    let schemas: Vec<&Schema> = inputs.iter().map(Input::schema).collect();
    for (sequence, schema) in
        join.sequence.iter().flat_map(|sequence| schemas.iter().map(move |schema| (sequence, schema)))
    {
        expect(&Expr::column(sequence), schema, Type::Long)?;
    }
    let keys = shared_keys(&join.keys, &schemas)?;
    let mut columns = Columns::new(&join.series);
    let exprs = join
        .sides
        .iter()
        .zip(&schemas)
        .map(|(side, schema)| columns.add(&side.columns, schema))
        .collect::<Result<Vec<_>>>()?;
    for (field, expr) in columns.0[2..].iter_mut().zip(exprs.iter().flatten()) {
        field.ty = key_of(join, expr).map_or(field.ty, |key| keys[0][key].ty);
    }
    let times = [&join.series.time].into_iter().chain(join.others.iter().map(|other| &other.time)).cloned().collect();
    let joiner = Joiner { join: join.clone(), schema: columns.schema()?, times, keys, columns: exprs, leaders };

    let schema = joiner.schema.clone();
    let open = move || {
        let scans = open_together(inputs, &joiner.join.series, |side| joiner.join.sides[side].leads)?;
        // A key's latest tick may lie any number of ticks back.
        let regions =
            cut_series(&scans.iter().collect::<Vec<_>>(), 0, joiner.join.keys.is_empty().then(Reach::default))?;
        let regions = regions.into_iter().map(|region| with_head_apart(region, &scans, &joiner.leaders));
        let regions = regions.collect::<Result<Vec<_>>>()?.concat();
        Ok(((joiner, scans), regions))
    };
    Ok(stream_of(schema, &planner.context, open, |(joiner, scans), region| joiner.join(scans, region)))
}

/// Parts a date's first leading ticks, whose partners lie in another segment, from the rest, which then need no copying.
fn with_head_apart(region: Region, scans: &[Scan], leaders: &[usize]) -> Result<Vec<Region>> {
    if region.during.start % DAY != 0 {
        return Ok(vec![region]);
    }
    let firsts = scans.iter().map(|scan| scan.first_time(&region)).collect::<Result<Vec<_>>>()?;
    let leads_before = |edge: &i64| leaders.iter().filter_map(|&leader| firsts[leader]).any(|(first, _)| first < *edge);
    let edge = firsts.iter().flatten().filter(|(_, is_together)| *is_together).map(|(first, _)| *first).max();
    Ok(match edge.filter(leads_before) {
        Some(edge) => [region.during.start..edge, edge..region.during.end]
            .map(|during| Region { during, ..region.clone() })
            .into(),
        None => vec![region],
    })
}

/// Which key an expression is, if it is one.
fn key_of(join: &TimeJoin, expr: &Typed) -> Option<usize> {
    join.keys.iter().position(|key| matches!(&expr.node, Node::Column(name) if name == key))
}

impl Joiner {
    fn join(&self, scans: &[Scan], region: &Region) -> Result<Batch> {
        let read = self.read(scans, region)?;
        let sides = align(
            read.iter().zip(&self.keys).map(|((batch, runs), keys)| (batch.clone(), runs, &keys[..])).collect(),
            &region.ids,
        )?;
        let times = sides
            .iter()
            .zip(&self.times)
            .map(|(side, time)| side.batch.column(time).cloned())
            .collect::<Result<Vec<_>>>()?;
        let clocks = self
            .join
            .sequence
            .as_ref()
            .map_or_else(|| Ok(times.clone()), |sequence| sequenced(&sides, &times, sequence))?;
        let mut matches = self.matches(&sides, &times, &clocks, region.during.start.max(self.join.series.start));
        self.select(&mut matches, &sides, &times, &clocks);

        let pickers: Vec<Picker> = matches.rows.iter().map(|rows| Picker::new(rows)).collect();
        let ids = match sides[0].ids[..] {
            [only] => Text::repeat(only, matches.groups.len(), scans[0].ids.clone()),
            ref ids => Text::new(
                matches.groups.iter().map(|&group| ids[group as usize]).collect::<Vec<_>>(),
                scans[0].ids.clone(),
            ),
        };
        let time = match self.leaders[..] {
            [only] => pickers[only].pick(&times[only]),
            _ => self.of_leader(&matches, &times),
        };
        let mut columns = vec![time, Column::text(Type::Symbol, ids)];
        for (side, expr) in
            self.columns.iter().enumerate().flat_map(|(side, exprs)| exprs.iter().map(move |expr| (side, expr)))
        {
            let of_each =
                |column: &dyn Fn(&Aligned) -> Result<Column>| sides.iter().map(column).collect::<Result<Vec<_>>>();
            columns.push(match (&expr.node, key_of(&self.join, expr)) {
                (_, Some(key)) => self.of_leader(&matches, &of_each(&|side| Ok(side.keys[key].clone()))?),
                (Node::Column(name), _) if self.join.sequence.as_ref() == Some(name) => {
                    self.of_leader(&matches, &of_each(&|side| side.batch.column(name).cloned())?)
                }
                _ => pickers[side].pick(&sides[side].scope().per_row(expr)?),
            });
        }
        Ok(Batch::new(self.schema.clone(), columns, matches.groups.len()))
    }

    /// Each input's ticks in the region and, where a leading tick may come before them all, the last one before it.
    fn read(&self, scans: &[Scan], region: &Region) -> Result<Vec<(Batch, Runs)>> {
        let is_whole = region.during.start == ALL_TIME.start;
        let first = |scan: &Scan| Ok(if is_whole { None } else { scan.first_time(region)?.map(|(first, _)| first) });
        let firsts = scans.iter().map(first).collect::<Result<Vec<_>>>()?;
        let read = |(side, scan): (usize, &Scan)| {
            let own = firsts[side].filter(|_| scan.keeps_all()).unwrap_or(i64::MAX);
            if self.leaders.iter().any(|&leader| leader != side && firsts[leader].is_some_and(|first| first <= own)) {
                return scan.read_behind(region, region.during.clone(), Reach { time: 0, ticks: 1 });
            }
            scan.read(region)
        };
        scans.iter().enumerate().map(read).collect()
    }

    /// A match for each leading tick from `start` on: by leader, and within each as aligned.
    fn matches(&self, sides: &[Aligned], times: &[Column], clocks: &[Column], start: i64) -> Matches {
        let mut matches = Matches { leaders: Vec::new(), groups: Vec::new(), rows: vec![Vec::new(); sides.len()] };
        let most = self.leaders.iter().map(|&leader| times[leader].len()).sum();
        matches.rows.iter_mut().chain([&mut matches.groups]).for_each(|list| list.reserve(most));
        let clocks = if self.join.policy == Policy::ArrivalOrder { clocks } else { times };
        let stretch =
            |side: usize, rows| Stretch { side, rows, times: times[side].as_ints(), clock: clocks[side].as_ints() };
        for (place, &leader) in self.leaders.iter().enumerate() {
            for (group, mut own) in sides[leader].groups().iter().enumerate() {
                own.start += times[leader].as_ints()[own.clone()].partition_point(|&time| time < start);
                let leading = stretch(leader, own.clone());
                for (side, rows) in matches.rows.iter_mut().enumerate() {
                    if side == leader {
                        rows.extend(own.start as u32..own.end as u32);
                    } else {
                        self.add_partners(&leading, &stretch(side, sides[side].rows_of(group)), rows);
                    }
                }
                matches.groups.resize(matches.rows[leader].len(), group as u32);
            }
            matches.leaders.resize(if self.leaders.len() > 1 { matches.groups.len() } else { 0 }, place as u32);
        }
        matches
    }

    /// Adds each leading tick's partner among the others to `partners`, or [`NO_ROW`].
    fn add_partners(&self, leading: &Stretch, others: &Stretch, partners: &mut Vec<u32>) {
        let TimeJoin { policy, same_time, .. } = self.join;
        let (floor, found) = (others.rows.start as u32, partners.len());
        let sees_ties = policy != Policy::ArrivalOrder || others.side < leading.side;
        lanes::positions(
            &leading.clock[leading.rows.clone()],
            sees_ties.into(),
            others.clock,
            others.rows.clone(),
            partners,
        );
        let partners = &mut partners[found..];
        partners.iter_mut().for_each(|row| *row = if *row > floor { *row - 1 } else { NO_ROW });
        if same_time {
            for (row, time) in partners.iter_mut().zip(&leading.times[leading.rows.clone()]) {
                *row = if others.times.get(*row as usize) == Some(time) { *row } else { NO_ROW };
            }
        }
        if policy == Policy::FirstOfLatest {
            let mut firsts = Vec::new();
            lanes::positions(&others.times[others.rows.clone()], 0, others.times, others.rows.clone(), &mut firsts);
            partners.iter_mut().filter(|row| **row != NO_ROW).for_each(|row| *row = firsts[(*row - floor) as usize]);
        }
    }

    /// Drops the matches that give no row, and puts the rest in the order in which the inputs merge.
    fn select(&self, matches: &mut Matches, sides: &[Aligned], times: &[Column], clocks: &[Column]) {
        let long = |values: &[u32]| Column::ints(Type::Long, simd::map(values, i64::from));
        let sort = |matches: &mut Matches, keys: &[Column]| {
            matches.keep(&sort_rows(&keys.iter().map(|key| (key, false)).collect::<Vec<_>>(), matches.groups.len()));
        };
        if self.leaders.len() > 1 {
            sort(matches, &[long(&matches.groups), self.of_leader(matches, clocks)]);
        }
        if self.join.policy == Policy::LatestTicks {
            let times = self.of_leader(matches, times);
            let at = |place: u32| Some((matches.groups.get(place as usize)?, times.as_ints()[place as usize]));
            matches.keep(&(0..times.len() as u32).filter(|&place| at(place) != at(place + 1)).collect::<Vec<_>>());
        }
        if self.join.is_inner && matches.rows.iter().any(|rows| rows.contains(&NO_ROW)) {
            let is_whole = |place: &u32| matches.rows.iter().all(|rows| rows[*place as usize] != NO_ROW);
            matches.keep(&(0..matches.groups.len() as u32).filter(is_whole).collect::<Vec<_>>());
        }
        if let Some(origins) = sides.iter().map(|side| side.origins.as_deref().map(long)).collect::<Option<Vec<_>>>() {
            let ids: Vec<u32> = matches.groups.iter().map(|&group| sides[0].ids[group as usize]).collect();
            let leaders = (self.leaders.len() > 1).then(|| long(&matches.leaders));
            let keys = [long(&ids), self.of_leader(matches, clocks)]
                .into_iter()
                .chain(leaders)
                .chain([self.of_leader(matches, &origins)]);
            sort(matches, &keys.collect::<Vec<_>>());
        }
    }

    /// The leading tick's value in each match, from a column of each input.
    fn of_leader(&self, matches: &Matches, columns: &[Column]) -> Column {
        if let [only] = self.leaders[..] {
            return Picker::new(&matches.rows[only]).pick(&columns[only]);
        }
        let cell = |(place, &leader): (usize, &u32)| {
            (self.leaders[leader as usize] as u32, matches.rows[self.leaders[leader as usize]][place])
        };
        let cells: Vec<(u32, u32)> = matches.leaders.iter().enumerate().map(cell).collect();
        Column::gather(columns[0].ty(), &columns.iter().collect::<Vec<_>>(), &cells)
    }
}

impl Matches {
    fn keep(&mut self, places: &[u32]) {
        for list in self.rows.iter_mut().chain([&mut self.leaders, &mut self.groups]).filter(|list| !list.is_empty()) {
            *list = places.iter().map(|&place| list[place as usize]).collect();
        }
    }
}

/// For each input, numbers that order its ticks among all the inputs' by time and then sequence. A merge keeps each input's
/// own order, so a tick counts as late as any before it.
fn sequenced(sides: &[Aligned], times: &[Column], sequence: &str) -> Result<Vec<Column>> {
    let mut latest = Vec::new();
    for (side, times) in sides.iter().zip(times) {
        let (numbers, times) = (side.batch.column(sequence)?.as_ints(), times.as_ints());
        for group in side.groups().iter() {
            let mut held = (i64::MIN, 0);
            latest.extend(group.map(|row| {
                held = held.max((times[row], numbers[row]));
                held.1
            }));
        }
    }
    let joint = [Column::concat(Type::Timestamp, &times.iter().collect::<Vec<_>>()), Column::ints(Type::Long, latest)];
    let ranks =
        Column::ints(Type::Long, simd::map(&Grouping::by(&[&joint[0], &joint[1]], joint[0].len()).labels(), i64::from));
    let mut end = 0;
    let own = |times: &Column| {
        end += times.len();
        ranks.slice(end - times.len()..end)
    };
    Ok(times.iter().map(own).collect())
}
