//! `getTicks` and `getStats`, the slow and obvious way.

use std::cmp::Ordering;

use jiff::civil::{Date, date};
use jiff::{Timestamp, ToSpan};
use serde_json::Value as Json;
use ticklake::Type;
use ticklake_core::Value;
use ticklake_core::time::{HOUR, MINUTE, SECOND};

use crate::aggregates::{known, timestamp};
use crate::draw::{Buckets, ID, Market, PRICE, Request, TIME, VENUE, VOLUME};
use crate::support::{Row, float, int, text};

/// Null is below everything.
pub(crate) fn compare(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Int(_, a), Value::Int(_, b)) => a.cmp(b),
        (Value::Float(a), Value::Float(b)) => a.total_cmp(b),
        (Value::Text(a), Value::Text(b)) => a.cmp(b),
        _ => b.is_null().cmp(&a.is_null()),
    }
}

fn compare_by(columns: &[usize], a: &Row, b: &Row) -> Ordering {
    columns
        .iter()
        .map(|column| compare(&a[*column], &b[*column]))
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}

/// The rows that answer a request, before they are sorted or cut.
pub(crate) fn answer(request: &Request, market: &Market) -> Vec<Row> {
    let intervals = request.intervals();
    let is_in_period = |time| intervals.iter().any(|(from, to)| (*from..*to).contains(&time));
    let mut ticks: Vec<&Row> = market.ticks.iter().collect();
    ticks.retain(|tick| {
        int(&tick[request.time]).is_some_and(is_in_period) && request.conditions.iter().all(|holds| holds(tick))
    });
    ticks.sort_by(|a, b| compare_by(&[request.time, TIME, ID], a, b));
    if request.aggregates.is_empty() { get_ticks(request, &ticks) } else { get_stats(request, ticks, market) }
}

fn get_ticks(request: &Request, ticks: &[&Row]) -> Vec<Row> {
    let mut rows: Vec<Row> =
        ticks.iter().map(|tick| request.listed.iter().map(|column| tick[*column].clone()).collect()).collect();
    let mut by_id: Vec<&mut Row> = rows.iter_mut().collect();
    by_id.sort_by(|a, b| compare(&a[1], &b[1]));
    for group in by_id.chunk_by_mut(|a, b| a[1] == b[1]) {
        let times: Vec<i64> = group.iter().filter_map(|row| int(&row[0])).collect();
        for (place, column) in request.listed.iter().enumerate() {
            let zero = [(PRICE, 0.0.into()), (VOLUME, 0.into())].into_iter().find(|zero| zero.0 == *column);
            fill(request.fill, group.iter_mut().map(|row| &mut row[place]).collect(), zero.map(|zero| zero.1), &times);
        }
    }
    rows
}

fn get_stats(request: &Request, mut ticks: Vec<&Row>, market: &Market) -> Vec<Row> {
    let keys = &request.listed;
    let key_columns: Vec<usize> = (0..request.columns.len() - request.aggregates.len()).collect();
    let mut rows = Vec::new();
    ticks.sort_by(|a, b| compare_by(keys, a, b));
    for group in ticks.chunk_by(|a, b| compare_by(keys, a, b).is_eq()) {
        let row = |(stamp, ticks): (Option<i64>, &[&Row])| -> Row {
            let stamp = stamp.map(|stamp| timestamp(Some(stamp))).into_iter();
            let aggregates = request.aggregates.iter().map(|(_, aggregate)| aggregate(ticks));
            stamp.chain(keys.iter().map(|key| group[0][*key].clone())).chain(aggregates).collect()
        };
        let buckets =
            request.buckets.as_ref().map_or(vec![(None, group)], |buckets| request.divide(buckets, group, market));
        let mut stats: Vec<Row> = buckets.into_iter().map(row).collect();
        let places: Vec<i64> = (0..stats.len() as i64).collect();
        for (place, (_, aggregate)) in (key_columns.len()..).zip(&request.aggregates) {
            let whole_tick = vec![timestamp(Some(0)), "A".into(), "X".into(), 1.0.into(), 1.into(), timestamp(Some(0))];
            let zero = match aggregate(&[&whole_tick]).ty() {
                Type::Float => Some(0.0.into()),
                ty => ty.is_number().then(|| 0.into()),
            };
            fill(request.fill, stats.iter_mut().map(|row| &mut row[place]).collect(), zero, &places);
        }
        rows.extend(stats);
    }
    rows.sort_by(|a, b| compare_by(&key_columns, a, b));
    rows
}

/// Fills one group's values of a column. Only a numeric column has a `zero`. A line is measured by `places`.
fn fill(method: Option<&str>, mut values: Vec<&mut Value>, zero: Option<Value>, places: &[i64]) {
    let before: Vec<Value> = values.iter().map(|value| (**value).clone()).collect();
    for (row, value) in values.iter_mut().enumerate() {
        let previous = || (0..=row).rev().find(|row| !before[*row].is_null());
        let line = |(from, to): (usize, usize)| {
            let share = (places[row] - places[from]) as f64 / (places[to] - places[from]).max(1) as f64;
            Some(float(&before[from])? * (1.0 - share) + float(&before[to])? * share)
        };
        **value = match (method, &zero) {
            (Some("zero"), Some(zero)) if value.is_null() => zero.clone(),
            (Some("forward"), _) => previous().map_or(Value::Null, |row| before[row].clone()),
            (Some("linear"), Some(_)) => {
                known(previous().zip((row..before.len()).find(|row| !before[*row].is_null())).and_then(line))
            }
            _ => continue,
        };
    }
}

impl Request {
    fn local_date(&self, time: i64) -> Date {
        self.zone.to_datetime(Timestamp::from_nanosecond(time.into()).unwrap()).date()
    }

    fn instant(&self, date: Date, minutes: i64) -> i64 {
        self.zone.to_timestamp(date.at(0, 0, 0, 0) + minutes.minutes()).unwrap().as_nanosecond() as i64
    }

    /// The parts of the range that are in the slice.
    fn intervals(&self) -> Vec<(i64, i64)> {
        let Some((from, to)) = self.slice else { return vec![self.range] };
        let to = if to < from { to + 24 * 60 } else { to };
        let dates = (self.local_date(self.range.0) - 1.day()).series(1.day());
        let dates = dates.take_while(|date| *date <= self.local_date(self.range.1));
        dates
            .map(|date| (self.instant(date, from).max(self.range.0), self.instant(date, to).min(self.range.1)))
            .collect()
    }

    fn edge(&self, unit: &str, number: i64) -> i64 {
        let date = self.local_date(self.range.0);
        match unit {
            "second" => self.range.0 + number * SECOND,
            "minute" => self.range.0 + number * MINUTE,
            "hour" => self.range.0 + number * HOUR,
            "day" => self.instant(date + number.days(), 0),
            "week" => self.instant(date - date.weekday().to_monday_zero_offset().days() + number.weeks(), 0),
            _ => self.instant(date.first_of_month() + number.months(), 0),
        }
    }

    /// The stamp and the ticks of each bucket that gives a group a row.
    fn divide<'a>(
        &self,
        buckets: &Buckets,
        group: &'a [&'a Row],
        market: &Market,
    ) -> Vec<(Option<i64>, &'a [&'a Row])> {
        let edge = |number| self.edge(buckets.unit, number);
        let first_from = |time| group.partition_point(|tick| int(&tick[self.time]) < Some(time));
        let intervals = self.intervals();
        let holidays = buckets.calendar.as_ref().map_or(Vec::new(), |calendar| holidays(calendar, group, market));
        let mut divided = Vec::new();
        for number in (0..).map(|bucket| bucket * buckets.size).take_while(|number| edge(*number) < self.range.1) {
            let (start, end) = (edge(number).max(self.range.0), edge(number + buckets.size));
            let from = buckets.window.map_or(start, |window| edge(number + buckets.size - window));
            let ticks = &group[first_from(from)..first_from(end)];
            let last_date = self.local_date(end.min(self.range.1) - 1);
            let mut dates = self.local_date(start).series(1.day()).take_while(|date| *date <= last_date);
            let is_racked = self.fill.is_some()
                && intervals.iter().any(|(from, to)| start.max(*from) < end.min(*to))
                && dates.any(|date| !holidays.contains(&date));
            if is_racked || !ticks.is_empty() {
                divided.push((Some(if buckets.window.is_some() { end } else { start }), ticks));
            }
        }
        divided
    }
}

/// A group's holidays, for a value of `applyHolidayCalendar`.
fn holidays(calendar: &Json, group: &[&Row], market: &Market) -> Vec<Date> {
    let mut venues: Vec<&str> = group.iter().map(|tick| text(&tick[VENUE])).filter(|venue| !venue.is_empty()).collect();
    venues.sort_unstable();
    venues.dedup();
    let is_closed = |venue: &str, day: &Value| market.holidays.contains(&vec![venue.into(), day.clone()]);
    let days = market.holidays.iter().map(|row| &row[1]).filter(|day| match calendar.as_str() {
        Some(venue) => venue.is_empty() || is_closed(venue, day),
        None => !venues.is_empty() && venues.iter().all(|venue| is_closed(venue, day)),
    });
    days.map(|day| date(1970, 1, 1) + int(day).unwrap().days()).collect()
}
