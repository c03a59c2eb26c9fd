//! Gives each tick aggregates over a window of another input's ticks.

use ticklake_core::expr::Typed;
use ticklake_core::plan::{Grid, Length, Plan, WindowJoin};
use ticklake_core::time::{ALL_TIME, DAY, Zone, clamped};
use ticklake_core::{Batch, Context, Error, Result, Schema, simd};

use super::align::{Aligned, align, shared_keys};
use super::layout::Layout;
use super::{Columns, Input, columns_in, looks_behind, needs_frames, open_together, stream_of};
use crate::eval::Scope;
use crate::planner::Planner;
use crate::ranges::inverse;
use crate::scan::{Reach, Region, Scan, cut_series};
use crate::{Stream, search};

/// A join at work.
struct Joiner {
    join: WindowJoin,
    schema: Schema,
    /// The keys of the ticks that pass, and of the others.
    keys: Vec<Vec<Typed>>,
    outputs: Vec<Typed>,
    columns: Vec<Typed>,
    /// How far behind a window's end it looks, unless that has no bound.
    reach: Option<Reach>,
    context: Context,
}

pub(crate) fn join_windows(planner: &Planner, input: &Plan, join: &WindowJoin) -> Result<Stream> {
    let reach = match join.length {
        Length::Time(..=0) | Length::Ticks { count: ..=0, .. } | Length::Months { count: ..=0, .. } => {
            return Err(Error::invalid(format!("a window cannot be of {}", join.length)));
        }
        _ if looks_behind(&join.outputs, true) || !join.columns.iter().all(|column| column.expr.is_row_wise()) => None,
        Length::Time(time) => Some(Reach { time, ticks: 0 }),
        Length::Months { count, .. } => Some(Reach { time: count.saturating_mul(32 * DAY), ticks: 0 }),
        Length::Ticks { count, .. } if join.keys.is_empty() => Some(Reach { time: 0, ticks: count as usize }),
        Length::Ticks { .. } | Length::All => None,
    };
    let keys = || join.keys.iter().map(String::as_str);
    let pass = Input::first(planner, input, &join.series, columns_in(&join.columns).chain(keys()))?;
    let other = Input::new(planner, &join.other, columns_in(&join.outputs).chain(keys()))?;
    let mut columns = Columns::new(&join.series);
    let joiner = Joiner {
        keys: shared_keys(&join.keys, &[pass.schema(), other.schema()])?,
        outputs: columns.add_outputs(&join.outputs, other.schema(), true)?,
        columns: columns.add(&join.columns, pass.schema())?,
        schema: columns.schema()?,
        join: join.clone(),
        reach,
        context: planner.context.clone(),
    };
    let schema = joiner.schema.clone();
    let open = move || {
        let scans = open_together(vec![pass, other], &joiner.join.series, |input| input == 0)?;
        let regions = cut_series(&[&scans[0], &scans[1]], 0, reach)?;
        Ok(((joiner, scans), regions))
    };
    Ok(stream_of(schema, &planner.context, open, |(joiner, scans), region| joiner.join(&scans[0], &scans[1], region)))
}

impl Joiner {
    fn join(&self, pass: &Scan, other: &Scan, region: &Region) -> Result<Batch> {
        let WindowJoin { series, delay, .. } = &self.join;
        let (passing, runs) = pass.read(region)?;
        let times = passing.column(&series.time)?;
        let Some((first, last)) = simd::extremes(times.as_ints()) else { return Ok(Batch::empty(&self.schema)) };
        let end = last.saturating_sub(*delay).saturating_add(1);
        let (others, other_runs) = match self.reach.filter(|_| region.ids.len() == 1) {
            Some(reach) => other.read_behind(region, first.saturating_sub(*delay)..end, reach)?,
            None => other.read_behind(region, ALL_TIME.start..end, Reach::default())?,
        };
        let sides = vec![
            (
                passing.select(&[&series.time].into_iter().chain(&self.join.keys).collect::<Vec<_>>())?,
                &runs,
                &self.keys[0][..],
            ),
            (others, &other_runs, &self.keys[1][..]),
        ];
        let sides = align(sides, &region.ids)?;
        let other_times = sides[1].batch.column(&self.join.other.time)?.as_ints();
        let layout = self.layout(&sides[0], &sides[1], other_times)?;
        let mut values = layout.evaluate(&self.outputs, sides[1].scope(), &sides[1], other_times, &self.context)?;
        if let Some(places) = sides[0].origins.as_deref().map(inverse) {
            values.iter_mut().for_each(|values| *values = values.take(&places));
        }
        let scope = Scope::new(&passing, &runs.bounds);
        let columns = [times.clone(), runs.column(&pass.ids)].into_iter().chain(values).map(Ok);
        let columns = columns.chain(self.columns.iter().map(|column| scope.per_row(column))).collect::<Result<_>>()?;
        Ok(Batch::new(self.schema.clone(), columns, passing.rows()))
    }

    /// A window over the other ticks for each tick that passes.
    fn layout(&self, pass: &Aligned, other: &Aligned, other_times: &[i64]) -> Result<Layout> {
        let WindowJoin { series, delay, includes_end, length, .. } = &self.join;
        let delay = *delay;
        let times = pass.batch.column(&series.time)?.as_ints();
        let ends =
            if delay == 0 { times.clone() } else { simd::map(times, move |time| time.saturating_sub(delay)).into() };
        let has_edges = needs_frames(&self.join.outputs);
        let starts = match *length {
            Length::Time(width) if has_edges => simd::map(&ends, move |end| end.saturating_sub(width)),
            Length::Months { count, ref zone } => ends.iter().map(|&end| months_before(end, count, zone)).collect(),
            _ => Vec::new(),
        };
        let mut layout = Layout { bounds: pass.bounds.clone(), ..Layout::default() };
        let windows = &mut layout.windows;
        [&mut windows.starts, &mut windows.ends].into_iter().for_each(|list| list.reserve(times.len()));
        for (own, others) in pass.groups().iter().zip(other.groups().iter()) {
            search::positions(
                &ends[own.clone()],
                (*includes_end).into(),
                other_times,
                others.clone(),
                &mut windows.ends,
            );
            let floor = others.start as u32;
            match *length {
                Length::Time(width) => {
                    search::positions(&ends[own], 1 - width, other_times, others, &mut windows.starts)
                }
                // The last days of a month all step back to the same date, so these starts do not ascend.
                Length::Months { .. } => windows.starts.extend(
                    starts[own]
                        .iter()
                        .map(|start| floor + other_times[others.clone()].partition_point(|time| time <= start) as u32),
                ),
                Length::Ticks { count, .. } => {
                    let count = u32::try_from(count).unwrap_or(u32::MAX);
                    windows.starts.extend(windows.ends[own].iter().map(|end| end.saturating_sub(count).max(floor)));
                }
                Length::All => windows.starts.resize(own.end, floor),
            }
        }
        windows.starts = simd::zip(&windows.starts, &windows.ends, u32::min);
        if has_edges {
            let before =
                |(&row, floor): (&u32, u32)| if row > floor { other_times[row as usize - 1] } else { series.start };
            layout.starts = if starts.is_empty() {
                layout.windows.starts.iter().zip(layout.of_group(&other.bounds)).map(before).collect()
            } else {
                starts
            };
            layout.ends = ends.to_vec();
        }
        Ok(layout)
    }
}

fn months_before(time: i64, months: i64, zone: &Zone) -> i64 {
    Grid::Months { origin: clamped(zone.wall(time)), zone: zone.clone() }.edge(-i128::from(months))
}
