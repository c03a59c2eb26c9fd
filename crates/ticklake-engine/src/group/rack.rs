//! Gives each group its empty buckets.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use ticklake_core::order::label_rows;
use ticklake_core::plan::{Holidays, Rack};
use ticklake_core::time::DAY;
use ticklake_core::{Batch, Column, Result, Text, Type};

use super::panes::Panes;
use super::{Grouper, check_made_rows};
use crate::stream::{Task, in_morsels};
use crate::{MORSEL_ROWS, Stream};

/// `exchanges` has a row for each group and exchange, if `input` does not tell enough: the keys, then the exchange.
pub(super) fn rack(grouper: Arc<Grouper>, input: Stream, nothing: Vec<Column>, exchanges: Option<Stream>) -> Stream {
    let schema = input.schema.clone();
    input.defer(schema, move |input| {
        let context = input.context.clone();
        let filled = input.collect("a fill")?;
        let Some((panes, rack)) = grouper.panes.as_ref().and_then(|panes| Some((panes, panes.buckets.rack.as_ref()?)))
        else {
            return Ok(in_morsels(&filled));
        };
        let keys = 1..1 + grouper.keys.len();
        let exchanges = exchanges.map(|exchanges| exchanges.collect("a fill")).transpose()?;
        let key = |(place, key): (usize, &Column)| {
            let more = exchanges.as_ref().map(|exchanges| &exchanges.columns()[place]);
            Column::concat(key.ty(), &[key].into_iter().chain(more).collect::<Vec<_>>())
        };
        // Over the result's rows, followed by those of the exchanges.
        let keys: Vec<Column> = filled.columns()[keys].iter().enumerate().map(key).collect();
        let rows = filled.rows() + exchanges.as_ref().map_or(0, Batch::rows);
        let (labels, examples) = label_rows(&keys.iter().collect::<Vec<_>>(), rows);

        let buckets = buckets_in_period(panes);
        let made = buckets.iter().map(|run| run.end - run.start).sum::<i128>() * examples.len() as i128;
        check_made_rows(made, "fill")?;
        let buckets = buckets.into_iter().filter(|_| made > 0).flatten();
        context.check_memory(buckets.clone().count() * size_of::<Stamp>(), "a fill")?;
        let names = exchanges.as_ref().map(|exchanges| exchanges.columns()[keys.len()].as_text());
        let holidays = holidays(rack, names, &labels[filled.rows()..], examples.len());
        let date = |time: i64| rack.zone.wall(time).div_euclid(DAY.into()) as i64;
        let stamp = |bucket: i128| {
            let dates = |span: Range<i64>| date(span.start)..date(span.end - 1) + 1;
            let dates = if holidays.is_empty() { 0..0 } else { dates(panes.span(bucket)) };
            Ok(Stamp { time: panes.stamp(bucket as i64)?, dates: Some(dates) })
        };
        let mut stamps = buckets.map(stamp).collect::<Result<Vec<_>>>()?;
        let held = filled.columns()[0].as_ints().chunk_by(|a, b| a == b);
        stamps.extend(held.map(|same| Stamp { time: same[0], dates: None }));
        stamps.sort_by_key(|stamp| stamp.time);
        stamps.dedup_by_key(|stamp| stamp.time);

        let keys = keys.iter().map(|key| key.take(&examples)).collect();
        let racker = Arc::new(Racker { filled, labels, groups: examples.len(), keys, holidays, nothing });
        let task = |stamps: &[Stamp]| {
            let (racker, stamps) = (racker.clone(), stamps.to_vec());
            Task::new(stamps.len() * racker.groups, move || Ok(racker.rows(&stamps)))
        };
        Ok(stamps.chunks(MORSEL_ROWS.div_ceil(racker.groups.max(1))).map(task).collect())
    })
}

#[derive(Clone)]
struct Stamp {
    time: i64,
    /// The local dates that its bucket touches, unless that is outside the period: a moving window may still have rows.
    dates: Option<Range<i64>>,
}

struct Racker {
    /// The rows that have ticks, by stamp and keys.
    filled: Batch,
    /// The group of each of those.
    labels: Vec<u32>,
    groups: usize,
    /// Each group's keys.
    keys: Vec<Column>,
    /// Each group's holidays, unless none has any.
    holidays: Vec<Arc<BTreeSet<i64>>>,
    /// The outputs of an empty bucket.
    nothing: Vec<Column>,
}

impl Racker {
    /// The rows of some consecutive stamps.
    fn rows(&self, stamps: &[Stamp]) -> Batch {
        let held = self.filled.columns()[0].as_ints();
        let first = held.partition_point(|&time| time < stamps[0].time);
        let own = first..held.partition_point(|&time| time <= stamps[stamps.len() - 1].time);
        let (mut times, mut groups, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        let (mut row, empty) = (first, own.len() as u32);
        for Stamp { time, dates } in stamps {
            let start = sources.len();
            sources.resize(start + self.groups, empty);
            while row < own.end && held[row] == *time {
                sources[start + self.labels[row] as usize] = (row - first) as u32;
                row += 1;
            }
            groups.extend(0..self.groups as u32);
            if dates.is_none() || !self.holidays.is_empty() {
                let is_open = |group: usize| {
                    dates.clone().is_some_and(|mut dates| !dates.all(|date| self.holidays[group].contains(&date)))
                };
                let kept = (0..).zip(sources.split_off(start));
                groups.truncate(start);
                for (group, source) in kept.filter(|&(group, source)| source != empty || is_open(group as usize)) {
                    groups.push(group);
                    sources.push(source);
                }
            }
            times.resize(sources.len(), *time);
        }
        let outputs = self.filled.columns()[1 + self.keys.len()..].iter().zip(&self.nothing);
        let outputs = outputs.map(|(output, nothing)| {
            Column::concat(output.ty(), &[&output.slice(own.clone()), nothing]).take(&sources)
        });
        let keys = self.keys.iter().map(|key| key.take(&groups));
        let columns = [Column::ints(Type::Timestamp, times)].into_iter().chain(keys).chain(outputs).collect();
        Batch::new(self.filled.schema().clone(), columns, sources.len())
    }
}

/// Each group's holidays, or no list if there are none. Each row of `exchanges` belongs to the group of its label.
fn holidays(rack: &Rack, exchanges: Option<&Text>, labels: &[u32], groups: usize) -> Vec<Arc<BTreeSet<i64>>> {
    match (&rack.holidays, exchanges) {
        (Holidays::Dates(dates), _) if !dates.is_empty() => {
            std::iter::repeat_n(Arc::new(dates.clone()), groups).collect()
        }
        (Holidays::ByExchange { calendar, .. }, Some(exchanges)) => {
            let mut closed: Vec<Option<BTreeSet<i64>>> = vec![None; groups];
            for (name, &label) in exchanges.iter().zip(labels).filter(|(name, _)| !name.is_empty()) {
                let (all, own) = (&mut closed[label as usize], calendar.get(name).cloned().unwrap_or_default());
                *all = Some(all.as_ref().map_or_else(|| own.clone(), |all| all & &own));
            }
            closed.into_iter().map(|dates| Arc::new(dates.unwrap_or_default())).collect()
        }
        _ => Vec::new(),
    }
}

/// The buckets whose own spans overlap the period, as ascending runs.
fn buckets_in_period(panes: &Panes) -> Vec<Range<i128>> {
    let period = &panes.buckets.period;
    let mut next = i128::MIN;
    let runs = period.intervals(period.range()).into_iter().map(|interval| {
        let run = next.max(panes.bucket_at(interval.start))..panes.bucket_at(interval.end - 1) + 1;
        next = run.end;
        run
    });
    runs.collect()
}
