//! Gives each group its empty buckets.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use ticklake_core::order::{Grouping, sort_rows};
use ticklake_core::plan::{Holidays, Rack};
use ticklake_core::time::DAY;
use ticklake_core::{Batch, Column, Result, Type};

use super::panes::Panes;
use super::{Grouper, check_made_rows};
use crate::Stream;
use crate::stream::in_order;

/// `exchanges` has a row for each group and exchange, if `input` does not tell enough: the keys, then the exchange.
pub(super) fn rack(grouper: Arc<Grouper>, input: Stream, nothing: Vec<Column>, exchanges: Option<Stream>) -> Stream {
    let schema = input.schema.clone();
    input.defer(schema, move |input| {
        let context = input.context.clone();
        let filled = input.collect("a fill")?;
        let Some((panes, rack)) = grouper.panes.as_ref().and_then(|panes| Some((panes, panes.buckets.rack.as_ref()?)))
        else {
            return Ok(crate::stream::in_morsels(&filled));
        };
        let keys = 1..1 + grouper.keys.len();
        let exchanges = exchanges.map(|exchanges| exchanges.collect("a fill")).transpose()?;
        let groups = Groups::new(&filled, keys.clone(), exchanges.as_ref());

        let buckets = buckets_in_period(panes);
        let rows = buckets.iter().map(|run| run.end - run.start).sum::<i128>() * groups.grouping.groups() as i128;
        check_made_rows(rows, "fill")?;
        context.check_memory(rows as usize * 8 * (2 * filled.columns().len() + 4), "a fill")?;
        let buckets: Vec<i64> =
            buckets.into_iter().filter(|_| rows > 0).flatten().map(|bucket| bucket as i64).collect();
        let stamps = buckets.iter().map(|&bucket| panes.stamp(bucket)).collect::<Result<Vec<_>>>()?;

        let (mut new_stamps, mut examples, mut dates) = (Vec::new(), Vec::new(), None);
        let filled_stamps = filled.columns()[0].as_ints();
        for members in groups.grouping.iter() {
            context.check()?;
            let (rows, exchange_rows) =
                members.split_at(members.partition_point(|&row| (row as usize) < filled.rows()));
            let holidays = groups.holidays(rack, exchange_rows);
            let dates =
                (!holidays.is_empty()).then(|| &*dates.get_or_insert_with(|| local_dates(panes, rack, &buckets)));
            let mut present = rows.iter().map(|&row| filled_stamps[row as usize]).peekable();
            for (place, &stamp) in stamps.iter().enumerate() {
                while present.next_if(|&earlier| earlier < stamp).is_some() {}
                let is_holiday =
                    || dates.is_some_and(|dates| dates[place].clone().all(|date| holidays.contains(&date)));
                if present.peek() != Some(&stamp) && !is_holiday() {
                    new_stamps.push(stamp);
                    examples.push(members[0]);
                }
            }
        }

        let count = new_stamps.len();
        let new_keys = groups.keys.iter().map(|key| key.take(&examples));
        let new_outputs = nothing.iter().map(|output| output.take(&vec![0; count]));
        let columns =
            [Column::ints(Type::Timestamp, new_stamps)].into_iter().chain(new_keys).chain(new_outputs).collect();
        let all =
            Batch::concat(filled.schema(), &[filled.clone(), Batch::new(filled.schema().clone(), columns, count)]);
        let order: Vec<_> = all.columns()[..keys.end].iter().map(|column| (column, false)).collect();
        Ok(in_order(&all, &sort_rows(&order, all.rows())))
    })
}

/// The groups, over the result's rows followed by those of the exchanges.
struct Groups<'a> {
    keys: Vec<Column>,
    grouping: Grouping,
    exchanges: Option<(&'a Column, usize)>,
}

impl<'a> Groups<'a> {
    fn new(filled: &Batch, keys: Range<usize>, exchanges: Option<&'a Batch>) -> Self {
        let key = |(place, key): (usize, &Column)| {
            let more = exchanges.map(|exchanges| &exchanges.columns()[place]);
            Column::concat(key.ty(), &[key].into_iter().chain(more).collect::<Vec<_>>())
        };
        let keys: Vec<Column> = filled.columns()[keys].iter().enumerate().map(key).collect();
        let grouping = Grouping::by(&keys.iter().collect::<Vec<_>>(), filled.rows() + exchanges.map_or(0, Batch::rows));
        Self { exchanges: exchanges.map(|exchanges| (&exchanges.columns()[keys.len()], filled.rows())), keys, grouping }
    }

    fn holidays(&self, rack: &Rack, exchange_rows: &[u32]) -> BTreeSet<i64> {
        match (&rack.holidays, self.exchanges) {
            (Holidays::Dates(dates), _) => dates.clone(),
            (Holidays::ByExchange { calendar, .. }, Some((names, offset))) => {
                let names = exchange_rows.iter().map(|&row| names.as_text().get(row as usize - offset));
                let closed =
                    names.filter(|name| !name.is_empty()).map(|name| calendar.get(name).cloned().unwrap_or_default());
                closed.reduce(|all, next| &all & &next).unwrap_or_default()
            }
            (Holidays::ByExchange { .. }, None) => BTreeSet::new(),
        }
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

/// The local dates that each bucket touches.
fn local_dates(panes: &Panes, rack: &Rack, buckets: &[i64]) -> Vec<Range<i64>> {
    let date = |time: i64| rack.zone.wall(time).div_euclid(DAY.into()) as i64;
    buckets
        .iter()
        .map(|&bucket| panes.span(bucket.into()))
        .map(|span| date(span.start)..date(span.end - 1) + 1)
        .collect()
}
