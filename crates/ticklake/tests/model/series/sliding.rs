//! Sliding windows.

use std::ops::Range;

use fastrand::Rng;
use serde_json::json;
use ticklake_core::time::DAY;

use super::Question;
use super::functions::Window;
use super::market::{Group, Market, Request, Tick, cells, seconds, stamped};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Length {
    All,
    Time(i64),
    Ticks(usize),
}

impl Length {
    pub(super) fn draw(request: &mut Request, market: &Market, rng: &mut Rng) -> Self {
        let units = request.choose(rng, "bucketUnits", &["seconds", "seconds", "ticks", "ticks", "days"]);
        let (interval, length) = match (units, market.length(rng)) {
            _ if rng.u8(..8) == 0 => (json!(0), Self::All),
            ("seconds", steps) => (seconds(steps * market.step), Self::Time(steps * market.step)),
            ("ticks", count) => (json!(count), Self::Ticks(count as usize)),
            _ => (json!(1), Self::Time(DAY)),
        };
        request.json["bucketInterval"] = interval;
        length
    }
}

/// A window's rows in its group, and its start and end.
type Extent = (Range<usize>, Range<i64>);

/// The windows of one group.
struct Slide<'a> {
    request: &'a Request<'a>,
    length: Length,
    group: &'a Group<'a>,
    /// The series, if all its ticks are counted and not only the group's.
    series: Option<&'a [&'a Tick]>,
}

impl Slide<'_> {
    /// The window of a number of counted ticks, from the `first` of them to the `last`, if that exists.
    fn counted(&self, first: usize, last: usize) -> Option<Extent> {
        let counted = self.series.unwrap_or(&self.group.ticks);
        let row = |number| if self.series.is_some() { self.group.before_place(number) } else { number };
        let start = counted[..first].last().map_or(self.request.start, |tick| tick.time);
        Some((row(first)..row(last + 1), start..counted.get(last)?.time))
    }

    fn number(&self, row: usize) -> usize {
        if self.series.is_some() { self.group.places[row] } else { row }
    }

    fn arrival(&self, row: usize) -> Option<Extent> {
        let time = self.group.ticks[row].time;
        match self.length {
            Length::All => Some((0..row + 1, self.request.start..time)),
            Length::Time(width) => Some((self.group.before(time - width + 1)..row + 1, time - width..time)),
            Length::Ticks(count) => self.counted((self.number(row) + 1).saturating_sub(count), self.number(row)),
        }
    }

    fn exit(&self, row: usize) -> Option<Extent> {
        let Length::Time(width) = self.length else { return None };
        let (group, time) = (self.group, self.group.ticks[row].time);
        let exit = time + width;
        let (is_first_of_its_time, is_at_an_arrival) =
            (group.before(time) == row, group.before(exit) < group.before(exit + 1));
        (is_first_of_its_time && !is_at_an_arrival && exit <= self.request.end)
            .then(|| (group.before(time + 1)..group.before(exit), time..exit))
    }

    fn departure(&self, row: usize) -> Option<Extent> {
        let time = self.group.ticks[row].time;
        match self.length {
            Length::Time(width) if time + width <= self.request.end => {
                Some((row..self.group.before(time + width), time..time + width))
            }
            Length::Ticks(count) => self.counted(self.number(row), self.number(row) + count - 1),
            _ => None,
        }
    }
}

pub(super) fn draw<'a>(market: &'a Market, rng: &mut Rng) -> Question<'a> {
    let mut request = market.request(rng);
    request.json["running"] = json!(true);
    let length = Length::draw(&mut request, market, rng);
    let per_group = request.choose(rng, "endConditionPerGroup", &[false, true]);
    let modes = &["false", "true", "when_ticks_exit_window"][..if length == Length::All { 2 } else { 3 }];
    let all_fields = request.choose(rng, "allFields", modes);
    let copied = request.copied(all_fields != "false");
    let shown = [&request.keys[..], &copied].concat();
    let all_series;
    (request.json["filter"], all_series) = request.series(rng, 0, 0);

    let mut rows = Vec::new();
    for (id, series) in all_series {
        for (key, group) in request.groups(&series) {
            let slide = Slide { request: &request, length, group: &group, series: (!per_group).then_some(&series) };
            for (row, tick) in group.ticks.iter().enumerate() {
                let own =
                    if all_fields == "when_ticks_exit_window" { slide.departure(row) } else { slide.arrival(row) };
                let exit = if all_fields == "false" { slide.exit(row) } else { None };
                for (extent, rank) in [(exit, 0), (own, 1 + group.places[row])] {
                    let Some((own, during)) = extent else { continue };
                    let (order, row) =
                        ((id, during.end, rank, key), stamped(during.end, id, cells(Some(tick), &shown)));
                    rows.push((order, row, Window { group: group.clone(), rows: own, during }));
                }
            }
        }
    }
    Question::summary(request, &copied, rows)
}
