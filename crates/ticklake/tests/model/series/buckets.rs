//! Buckets.

use std::ops::Range;

use fastrand::Rng;
use jiff::ToSpan;
use serde_json::json;

use super::Question;
use super::functions::Window;
use super::market::{Market, Request, Tick, cells, seconds, stamped};
use crate::draw::pick;

/// q text, and whether it holds for a tick after the one before it.
type Condition = (&'static str, fn(Option<&Tick>, &Tick) -> bool);
const CONDITIONS: [Condition; 3] = [
    ("size>6", |_, tick| tick.size > Some(6)),
    ("price<prev price", |before, tick| tick.price < before.and_then(|before| before.price)),
    ("venue<>prev venue", |before, tick| tick.venue != before.map_or("", |before| before.venue)),
];

enum Cut {
    /// At these times, the last being the end.
    At(Vec<i64>),
    Every(usize),
    /// With whether the closing tick is in the bucket that it closes.
    When(Condition, bool),
}

struct Bucket {
    rows: Range<usize>,
    during: Range<i64>,
    closed_by: Option<usize>,
}

impl Cut {
    fn draw(request: &mut Request, market: &Market, rng: &mut Rng) -> Self {
        let units = request.choose(rng, "bucketUnits", &["seconds", "seconds", "ticks", "days", "months", "flexible"]);
        if units == "flexible" {
            let condition = pick(rng, &CONDITIONS);
            request.json["bucketEndCondition"] = json!(condition.0);
            return Self::When(
                condition,
                request.choose(rng, "boundaryTickBucket", &["new", "previous"]) == "previous",
            );
        }
        if rng.u8(..8) == 0 {
            return Self::At(vec![request.end]);
        }
        let count = if matches!(units, "days" | "months") { rng.i64(1..=2) } else { market.length(rng) };
        request.json["bucketInterval"] = if units == "seconds" { seconds(count * market.step) } else { json!(count) };
        if units == "ticks" {
            return Self::Every(count as usize);
        }
        let edges = (1..).map(|bucket: i64| match units {
            "seconds" => request.start + bucket * count * market.step,
            "days" => request.on_calendar(request.start, (bucket * count).days()),
            _ => request.on_calendar(request.start, (bucket * count).months()),
        });
        Self::At(edges.take_while(|edge| *edge < request.end).chain([request.end]).collect())
    }

    fn buckets(&self, ticks: &[&Tick], request: &Request) -> Vec<Bucket> {
        let mut buckets: Vec<Bucket> = Vec::new();
        let mut close = |row, time, closed_by| {
            let (first, start) = buckets.last().map_or((0, request.start), |last| (last.rows.end, last.during.end));
            buckets.push(Bucket { rows: first..row, during: start..time, closed_by });
        };
        match self {
            Self::At(edges) => {
                edges.iter().for_each(|&edge| close(ticks.partition_point(|tick| tick.time < edge), edge, None));
            }
            Self::Every(count) => {
                for row in (0..ticks.len()).filter(|row| (row + 1) % count == 0) {
                    close(row + 1, ticks[row].time, Some(row));
                }
                if !ticks.len().is_multiple_of(*count) {
                    close(ticks.len(), request.end, None);
                }
            }
            Self::When((_, holds), is_inside) => {
                for row in (0..ticks.len()).filter(|&row| holds(ticks[..row].last().copied(), ticks[row])) {
                    close(row + usize::from(*is_inside), ticks[row].time, Some(row));
                }
                close(ticks.len(), request.end, None);
            }
        }
        buckets
    }
}

/// The tick whose fields are copied.
fn chosen<'a>(all_fields: &str, ticks: &[&'a Tick]) -> Option<&'a Tick> {
    let sized = ticks.iter().filter(|tick| tick.size.is_some());
    match all_fields {
        "last" => ticks.last(),
        "high" => sized.min_by_key(|tick| std::cmp::Reverse(tick.size)),
        "low" => sized.min_by_key(|tick| tick.size),
        _ => ticks.first(),
    }
    .copied()
}

pub(super) fn draw<'a>(market: &'a Market, rng: &mut Rng) -> Question<'a> {
    let mut request = market.request(rng);
    let cut = Cut::draw(&mut request, market, rng);
    let per_group = request.choose(rng, "endConditionPerGroup", &[false, true]);
    let at_start = request.choose(rng, "bucketTime", &["end", "start"]) == "start";
    let shows_idle = request.choose(rng, "groupsToDisplay", &["all", "event_in_last_bucket"]) == "all";
    let all_fields = request.choose(rng, "allFields", &["false", "false", "true", "first", "last", "high", "low"]);
    request.json["allFieldsColumn"] = json!(matches!(all_fields, "high" | "low").then_some("size"));
    let copied = request.copied(all_fields != "false");
    let all_series;
    (request.json["filter"], all_series) = request.series(rng, 0, 0);

    let mut rows = Vec::new();
    for (id, series) in all_series {
        for (key, group) in request.groups(&series) {
            for Bucket { rows: mut own, during, mut closed_by } in
                cut.buckets(if per_group { &group.ticks } else { &series }, &request)
            {
                if per_group {
                    closed_by = closed_by.map(|row| group.places[row]);
                } else {
                    own = group.before_place(own.start)..group.before_place(own.end);
                }
                if request.keys.is_empty() || !own.is_empty() || (shows_idle && own.end > 0) {
                    let stamp = if at_start { during.start } else { during.end };
                    let window = Window { group: group.clone(), rows: own, during };
                    let mut row = stamped(stamp, id, cells(group.ticks.first().copied(), &request.keys));
                    row.extend(cells(chosen(all_fields, window.ticks()), &copied));
                    rows.push(((id, stamp, closed_by.unwrap_or(usize::MAX), key), row, window));
                }
            }
        }
    }
    Question::summary(request, &copied, rows)
}
