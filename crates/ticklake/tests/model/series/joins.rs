//! Both joins.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use jiff::ToSpan;
use serde_json::json;
use ticklake_core::time::MILLISECOND;

use super::Question;
use super::functions::Window;
use super::market::{FIELDS, Group, Market, TABLES, Tick, cells, named, seconds, stamped};
use super::sliding::Length;
use crate::draw::{pick, rarely, some};

pub(super) fn draw_window_join<'a>(market: &'a Market, rng: &mut Rng) -> Question<'a> {
    let mut request = market.request(rng);
    let length = Length::draw(&mut request, market, rng);
    let in_months = rng.u8(..if market.is_large() { 30 } else { 6 }) == 0;
    if in_months {
        (request.json["bucketUnits"], request.json["bucketInterval"]) = (json!("months"), json!(1));
    }
    let includes_end = request.choose(rng, "boundaryAggrTick", &["next", "previous"]) == "previous";
    let delay = market.length(rng) * market.step / MILLISECOND;
    let delay = request.choose(rng, "passSrcDelayMsec", &[0, delay, -delay]) * MILLISECOND;
    let listed = rarely(rng, 2, |rng| some(rng, &FIELDS, 0..=2));
    let other = pick(rng, &[0, 1, 1, 2]);
    (request.json["columns"], request.json["aggTable"]) =
        (json!(listed), json!((other > 0).then_some(TABLES[other][0])));
    let columns = listed.unwrap_or(FIELDS.to_vec());
    let (passing, aggregated);
    (request.json["filter"], passing) = request.series(rng, 0, 0);
    (request.json["aggFilter"], aggregated) = request.series(rng, other, 0);

    let mut rows = Vec::new();
    for (id, series) in passing {
        let groups = request.groups(aggregated.get(id).map_or(&[], Vec::as_slice));
        for tick in series {
            let (group, end) = (groups.get(&request.key(tick)).cloned().unwrap_or_default(), tick.time - delay);
            let candidates = group.before(end + i64::from(includes_end));
            let later_than = |start: i64| (group.before(start + 1), start);
            let (first, start) = match length {
                _ if in_months => later_than(request.on_calendar(end, (-1).months())),
                Length::Time(width) => later_than(end - width),
                Length::Ticks(count) if count < candidates => {
                    (candidates - count, group.ticks[candidates - count - 1].time)
                }
                _ => (0, request.start),
            };
            let window = Window { group, rows: first..candidates, during: start..end };
            rows.push((stamped(tick.time, id, cells(Some(tick), &columns)), Some(window)));
        }
    }
    Question {
        api: "joinWithAggregatedWindow",
        json: request.json,
        columns: named(&[&columns]),
        aggregates_at: 2,
        rows,
    }
}

/// One of the sources of a join by time.
struct Source<'a> {
    series: BTreeMap<&'static str, Vec<&'a Tick>>,
    columns: Vec<&'static str>,
}

/// A leading tick's partner among the ticks of a source, which is listed before the leader's or after it.
fn partner<'a>(group: &Group<'a>, time: i64, policy: &str, is_listed_before: bool) -> Option<&'a Tick> {
    let sees_ties = policy != "arrival_order" || is_listed_before;
    let latest = *group.ticks[..group.before(time + i64::from(sees_ties))].last()?;
    Some(if policy == "each_for_leader_with_first" { group.ticks[group.before(latest.time)] } else { latest })
}

pub(super) fn draw_time_join<'a>(market: &'a Market, rng: &mut Rng) -> Question<'a> {
    let mut request = market.request(rng);
    let is_inner = request.choose(rng, "how", &["outer", "inner"]) == "inner";
    let same_time = request.choose(rng, "matchIfIdenticalTimes", &[false, false, true]);
    let mut policies = ["arrival_order", "latest_ticks", "each_for_leader_with_latest", "each_for_leader_with_first"];
    policies.swap(0, same_time.into());
    let policy = request.choose(rng, "policy", &policies);

    let listed = rarely(rng, 2, |rng| some(rng, &FIELDS, 0..=3));
    let series;
    (request.json["filter"], series) = request.series(rng, 0, 0);
    request.json["columns"] = json!(listed);
    let mut sources = vec![Source { series, columns: listed.unwrap_or(FIELDS.to_vec()) }];
    let (mut names, mut joined) = (named(&[&sources[0].columns]), Vec::new());
    for prefix in &["a_", "b_"][..rng.usize(1..=2)] {
        let (table, lookback) = (pick(rng, &[0, 1, 1, 1, 2]), pick(rng, &[0, 1]) * market.length(rng) * market.step);
        let (filter, series) = request.series(rng, table, lookback);
        let listed = rarely(rng, 2, |rng| [some(rng, &FIELDS, 0..=2), vec![TABLES[table][1]]].concat());
        joined.push(json!({"table": TABLES[table][0], "filter": filter, "columns": listed, "prefix": prefix,
            "lookback": seconds(lookback)}));
        let mut columns = listed.unwrap_or(FIELDS.to_vec());
        columns.retain(|column| !request.keys.contains(column));
        names.extend(columns.iter().map(|column| format!("{prefix}{column}")));
        sources.push(Source { series, columns });
    }
    let all: Vec<usize> = (0..sources.len()).collect();
    let listed = rarely(rng, 2, |rng| some(rng, &all, 1..=all.len()));
    request.json["leading"] = if listed.as_ref() == Some(&all) { json!("all") } else { json!(listed) };
    request.json["join"] = json!(joined);
    let leaders = listed.unwrap_or(vec![0]);

    let mut rows = Vec::new();
    for id in sources.iter().flat_map(|source| source.series.keys()).collect::<BTreeSet<_>>() {
        let series = |source: usize| sources[source].series.get(id).map_or(&[][..], Vec::as_slice);
        let groups: Vec<_> = all.iter().map(|&source| request.groups(series(source))).collect();
        let mut merged: Vec<(usize, &Tick)> =
            leaders.iter().flat_map(|&leader| series(leader).iter().map(move |tick| (leader, *tick))).collect();
        merged.sort_by_key(|(leader, tick)| (tick.time, *leader));
        for (place, &(leader, tick)) in merged.iter().enumerate().filter(|(_, (_, tick))| tick.time >= request.start) {
            let key = request.key(tick);
            let mut ties = merged[place + 1..].iter().take_while(|(_, later)| later.time == tick.time);
            let is_superseded = policy == "latest_ticks" && ties.any(|(_, later)| request.key(later) == key);
            let tick_of = |&source: &usize| match source == leader {
                true => Some(tick),
                false => partner(groups[source].get(&key)?, tick.time, policy, source < leader)
                    .filter(|partner| !same_time || partner.time == tick.time),
            };
            let ticks: Vec<Option<&Tick>> = all.iter().map(tick_of).collect();
            if is_superseded || (is_inner && ticks.iter().any(Option::is_none)) {
                continue;
            }
            let mut row = stamped(tick.time, id, []);
            for (source, partner) in sources.iter().zip(ticks) {
                for column in &source.columns {
                    row.extend(cells(if request.keys.contains(column) { Some(tick) } else { partner }, &[column]));
                }
            }
            rows.push((row, None));
        }
    }
    Question { api: "joinByTime", json: request.json, columns: names, aggregates_at: 0, rows }
}
