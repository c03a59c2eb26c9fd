//! Aggregates over each series' buckets or sliding windows.

use std::sync::OnceLock;

use ticklake_core::expr::Typed;
use ticklake_core::order::sort_rows;
use ticklake_core::plan::{Chosen, Cut, Frames, Grid, Length, Named, Period, Plan, SlidingRows, Summary};
use ticklake_core::time::ALL_TIME;
use ticklake_core::{Batch, Column, Context, Error, Field, Result, Schema, Text, Type, simd};

use super::align::{Aligned, align};
use super::buckets::{Bucketing, Edges};
use super::choice::{Chooser, Picks};
use super::layout::Layout;
use super::sliding::Sliding;
use super::{
    Columns, Input, Picker, check_whole_series, columns_in, looks_behind, needs_frames, open_together, stream_of,
};
use crate::eval::Scope;
use crate::group::check_made_rows;
use crate::planner::{Planner, expect};
use crate::scan::{Reach, Region, Runs, Scan, cut_series};
use crate::{MORSEL_ROWS, Stream};

/// A summary, checked against its input.
struct Summariser {
    summary: Summary,
    schema: Schema,
    keys: Vec<Typed>,
    condition: Option<Typed>,
    choice: Option<(Chooser, Vec<Typed>)>,
    outputs: Vec<Typed>,
    context: Context,
}

/// A summary at work.
struct Open {
    summariser: Summariser,
    scan: Scan,
    regions: Vec<Region>,
    /// For each id, whether any tick passes the filters. It is asked only by a region that found none itself.
    has_ticks: Vec<OnceLock<Result<bool>>>,
}

pub(crate) fn summarise(planner: &Planner, input: &Plan, summary: &Summary) -> Result<Stream> {
    check_frames(summary)?;
    let Summary { series, frames, keys, choice, outputs } = summary;
    let condition =
        if let Frames::Buckets { cut: Cut::Condition { condition, .. }, .. } = frames { Some(condition) } else { None };
    let named = columns_in(keys.iter().chain(outputs).chain(choice.iter().flat_map(|choice| &choice.fields)));
    let others = choice.iter().flat_map(|choice| choice.ticks.exprs()).chain(condition).flat_map(|expr| expr.columns());
    let mut input = Input::first(planner, input, series, named.chain(others))?;
    input.ticks = input.ticks.during_periods(&[Period::of(series.start..series.end.saturating_add(1))]);

    let (stored, mut columns) = (input.schema(), Columns::new(series));
    let keys = columns.add(keys, stored)?;
    let choice = choice.as_ref().map(|choice| {
        let (chooser, fields) =
            (Chooser::new(&choice.ticks, choice.or_nulls, stored)?, columns.add(&choice.fields, stored)?);
        columns.0.extend(chooser.numbered_as().map(|name| Field::new(name, Type::Long)));
        Ok((chooser, fields))
    });
    let summariser = Summariser {
        keys,
        choice: choice.transpose()?,
        condition: condition.map(|condition| expect(condition, stored, Type::Boolean)).transpose()?,
        outputs: columns.add_outputs(outputs, stored, matches!(frames, Frames::Sliding { .. }))?,
        schema: columns.schema()?,
        summary: summary.clone(),
        context: planner.context.clone(),
    };
    let schema = summariser.schema.clone();
    let open = move || {
        let scan = open_together(vec![input], &summariser.summary.series, |_| true)?.swap_remove(0);
        let regions = summariser.regions(&scan)?;
        Ok((
            Open { has_ticks: vec![OnceLock::new(); scan.ids.len()], regions: regions.clone(), summariser, scan },
            regions,
        ))
    };
    Ok(stream_of(schema, &planner.context, open, Open::summarise))
}

fn check_frames(summary: &Summary) -> Result<()> {
    let is_own = summary.choice.as_ref().is_some_and(|choice| choice.ticks == Chosen::Own);
    let is_sound = match &summary.frames {
        Frames::Buckets { cut: Cut::Time { grid: Grid::Elapsed { unit: ..=0, .. }, .. }, .. }
        | Frames::Buckets { cut: Cut::Time { size: ..=0, .. } | Cut::Ticks { count: ..=0, .. }, .. }
        | Frames::Sliding {
            length: Length::Time(..=0) | Length::Ticks { count: ..=0, .. } | Length::Months { .. },
            ..
        }
        | Frames::Sliding { length: Length::All, rows: SlidingRows::Departures } => false,
        Frames::Buckets { .. } | Frames::Sliding { length: Length::Time(_), rows: SlidingRows::ArrivalsAndExits } => {
            !is_own
        }
        Frames::Sliding { .. } => true,
    };
    let refusal = || Error::invalid(format!("a series cannot be summarised over {}", summary.frames));
    (is_sound && summary.series.start < summary.series.end).then_some(()).ok_or_else(refusal)
}

impl Summariser {
    /// How far behind a region its frames look, unless that has no bound.
    fn reach(&self) -> Option<Reach> {
        let Summary { frames, keys, choice, outputs, .. } = &self.summary;
        let slides = matches!(frames, Frames::Sliding { .. });
        let fields = choice.as_ref().map_or(&[][..], |choice| &choice.fields);
        let is_local = |column: &Named| column.expr.is_row_wise();
        if looks_behind(outputs, slides) || !keys.iter().all(is_local) || (slides && !fields.iter().all(is_local)) {
            return None;
        }
        match *frames {
            Frames::Buckets { cut: Cut::Time { .. }, idle_groups, .. } if keys.is_empty() || !idle_groups => {
                Some(Reach::default())
            }
            Frames::Sliding { length: Length::Time(time), .. } => Some(Reach { time, ticks: 0 }),
            Frames::Sliding { length: Length::Ticks { count, per_group }, .. } if keys.is_empty() || !per_group => {
                Some(Reach { time: 0, ticks: count as usize })
            }
            _ => None,
        }
    }

    fn regions(&self, scan: &Scan) -> Result<Vec<Region>> {
        let Frames::Buckets { cut: Cut::Time { grid, size }, idle_groups, .. } = &self.summary.frames else {
            return cut_series(&[scan], 0, self.reach());
        };
        let edges = Edges { series: &self.summary.series, grid, size: *size };
        let buckets = edges.first_from(ALL_TIME.end);
        let series = if self.keys.is_empty() || *idle_groups { scan.ids.len() } else { 1 };
        check_made_rows(buckets * series as i128, "bucketInterval")?;
        let regions = cut_series(&[scan], buckets as usize, self.reach())?;
        if self.reach().is_none() {
            return Ok(regions);
        }
        // Each region is moved to the edges of buckets, and cut again if it has very many of them.
        let whole_buckets = |region: Region| {
            let (first, last) = (edges.first_from(region.during.start), edges.first_from(region.during.end));
            let step = if region.ids.len() == 1 { MORSEL_ROWS } else { usize::MAX };
            let time = |edge| if edge >= buckets { ALL_TIME.end } else { edges.time(edge) };
            let weight = region.weight / ((last - first) as usize).div_ceil(step).max(1);
            let piece = |edge| Region {
                ids: region.ids.clone(),
                during: time(edge)..time(last.min(edge + step as i128)),
                weight,
            };
            (first..last).step_by(step).map(piece).collect::<Vec<_>>()
        };
        Ok(regions.into_iter().flat_map(whole_buckets).collect())
    }
}

impl Open {
    fn summarise(&self, region: &Region) -> Result<Batch> {
        let Summariser { summary, keys, choice, outputs, context, .. } = &self.summariser;
        let (stored, runs) =
            self.scan.read_behind(region, region.during.clone(), self.summariser.reach().unwrap_or_default())?;
        let rows = align(vec![(stored.clone(), &runs, keys)], &region.ids)?.swap_remove(0);
        let layout = self.layout((&stored, &runs), &rows, region)?;
        // A function of neighbouring rows sees a bucket, but all of a group through which windows slide.
        let bounds = match summary.frames {
            Frames::Buckets { .. } => [&[0], &layout.windows.ends[..]].concat(),
            Frames::Sliding { .. } => rows.bounds.clone(),
        };
        let scope = Scope::new(&rows.batch, &bounds);
        let values =
            layout.evaluate(outputs, scope, &rows, rows.batch.column(&summary.series.time)?.as_ints(), context)?;
        let (mut picks, mut fields) = (Picks::default(), Vec::new());
        if let Some((chooser, exprs)) = choice {
            picks = chooser.choose(&layout, scope)?;
            let picker = Picker::new(&picks.rows);
            fields = exprs.iter().map(|field| Ok(picker.pick(&scope.per_row(field)?))).collect::<Result<_>>()?;
            fields.extend(chooser.numbered_as().map(|_| Column::ints(Type::Long, picks.numbers)));
        }
        self.assemble(layout, &rows, picks.frames.as_deref(), fields, values)
    }

    /// The frames that are a region's to give.
    fn layout(&self, stored: (&Batch, &Runs), rows: &Aligned, region: &Region) -> Result<Layout> {
        let Summariser { summary: Summary { series, frames, outputs, .. }, condition, schema, context, .. } =
            &self.summariser;
        match frames {
            Frames::Buckets { cut, idle_groups, .. } => {
                let has_series = series.ids.is_some() || (stored.0.rows() == 0 && self.has_ticks_elsewhere(region)?);
                let check_rows = &|rows: usize| {
                    check_made_rows(rows as i128, "bucketInterval")?;
                    check_whole_series(rows, schema, context)
                };
                let bucketing =
                    Bucketing { series, cut, condition: condition.as_ref(), idle_groups: *idle_groups, check_rows };
                bucketing.layout(stored, rows, &region.during, has_series)
            }
            Frames::Sliding { length, rows: kind } => {
                let sliding = Sliding { series, length, rows: *kind, with_starts: needs_frames(outputs) };
                sliding.layout(
                    stored,
                    rows,
                    &(region.during.start..region.during.end.min(series.end.saturating_add(1))),
                )
            }
        }
    }

    /// The result's rows, in order. There are `values` for each frame, and `fields` for each row. A row is of its item of
    /// `frames`, unless each frame has exactly one.
    fn assemble(
        &self,
        layout: Layout,
        rows: &Aligned,
        frames: Option<&[u32]>,
        fields: Vec<Column>,
        values: Vec<Column>,
    ) -> Result<Batch> {
        let Summariser { summary, schema, keys, .. } = &self.summariser;
        let ids = match rows.ids[..] {
            [only] => Text::repeat(only, layout.len(), self.scan.ids.clone()),
            _ => Text::new(layout.of_group(&rows.ids), self.scan.ids.clone()),
        };
        let examples = if keys.is_empty() { Vec::new() } else { layout.of_group(&rows.bounds) };
        let Layout { starts, ends, ties, own, .. } = layout;
        let per_row = |column: Column| frames.map_or_else(|| column.clone(), |frames| column.take(frames));

        let at_start = matches!(summary.frames, Frames::Buckets { stamped_at_start: true, .. });
        let stamps = match if at_start { starts } else { ends } {
            stamps if stamps.is_empty() => Picker::new(&own).pick(rows.batch.column(&summary.series.time)?),
            stamps => Column::ints(Type::Timestamp, stamps),
        };
        // Frames come by group, which with keys is not the order of their stamps.
        let order = (!keys.is_empty())
            .then(|| [simd::map(ids.codes(), i64::from), ties].map(|values| per_row(Column::ints(Type::Long, values))));
        let leading = [stamps.null_free(true), Column::text(Type::Symbol, ids)]
            .into_iter()
            .chain(rows.keys.iter().map(|key| key.take(&examples)));
        let columns: Vec<Column> = leading.map(per_row).chain(fields).chain(values.into_iter().map(per_row)).collect();
        let count = columns[0].len();
        let batch = Batch::new(schema.clone(), columns, count);
        let Some([ids, ties]) = order else { return Ok(batch) };
        Ok(batch.take(&sort_rows(&[(&ids, false), (&batch.columns()[0], false), (&ties, false)], count)))
    }

    /// Whether the region is part of one id's series, another part of which has ticks.
    fn has_ticks_elsewhere(&self, region: &Region) -> Result<bool> {
        let search = || {
            let parts = &self.regions[self.regions.partition_point(|other| other.ids.start < region.ids.start)..];
            for part in
                parts.iter().take_while(|other| other.ids == region.ids).filter(|other| other.during != region.during)
            {
                if self.scan.read(part)?.0.rows() > 0 {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        self.has_ticks[region.ids.start as usize].get_or_init(search).clone()
    }
}
