//! Random `getdata` requests, each worked out a row at a time as its parameters are drawn.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value as Json, json};
use ticklake::Type;
use ticklake_core::time::{DAY, HOUR};
use ticklake_core::{NULL, Value};

use crate::market::*;
use crate::phrases::{self, Phrase, aggregate, for_each_row, pick};
use crate::support::Row;

/// A result's columns and rows.
type Table = (Vec<Term>, Vec<Vec<i64>>);

/// A request, and its answer.
pub(crate) fn draw(rng: &mut Rng, ticks: &[Tick]) -> (Json, Vec<Row>) {
    let mut request = json!({"tablename": "quote"});
    let rows = numbered_rows(rng, ticks, &mut request);
    let rows = passing_rows(rng, rows, &mut request);
    let mut table = if rng.bool() { columns(rng, &rows, &mut request) } else { groups(rng, &rows, &mut request) };
    arrange(rng, &mut table, &mut request);
    let (columns, rows) = table;
    (
        request,
        rows.iter().map(|row| row.iter().zip(&columns).map(|(int, term)| value(term.ty, *int)).collect()).collect(),
    )
}

fn numbered_rows(rng: &mut Rng, ticks: &[Tick], request: &mut Json) -> Vec<Tick> {
    let column = pick(rng, &[TIME, TIME, TIME, EXTIME, DATE]);
    let (early, late) = ticks.split_at(ticks.len() / 2);
    let (start, end) = (pick(rng, early).time, pick(rng, late).time);
    request["starttime"] = Value::Int(Type::Timestamp, start).to_string().into();
    request["endtime"] = Value::Int(Type::Timestamp, end).to_string().into();
    request["timecolumn"] = column.name.into();
    let ids = if rng.u8(..4) == 0 { vec![rng.i64(0..4), rng.i64(0..4)] } else { Vec::new() };
    if !ids.is_empty() {
        request["instruments"] = ids.iter().map(|&id| NAMES[id as usize]).collect();
    }
    let unit = if column.ty == Type::Date { DAY } else { 1 };
    let is_kept = |tick: &&Tick| {
        (start..=end).contains(&((column.of)(tick) * unit)) && (ids.is_empty() || ids.contains(&tick.sym))
    };
    ticks.iter().filter(is_kept).zip(0..).map(|(tick, i)| tick.numbered(i)).collect()
}

fn passing_rows(rng: &mut Rng, mut rows: Vec<Tick>, request: &mut Json) -> Vec<Tick> {
    let keep = |rows: &mut Vec<Tick>, phrase: &Phrase| {
        let mut verdicts = phrase.verdicts.iter();
        rows.retain(|_| verdicts.next() == Some(&true));
    };
    if rng.bool() && !rows.is_empty() {
        let (column, condition, phrase) = phrases::filter(rng, &rows);
        request["filters"] = json!({column: condition});
        keep(&mut rows, &phrase);
    }
    let mut texts = Vec::new();
    for _ in 0..rng.u8(..4) {
        if !rows.is_empty() {
            let phrase = phrases::phrase(rng, &rows);
            keep(&mut rows, &phrase);
            texts.push(phrase.text);
        }
    }
    request["freeformwhere"] = texts.join(", ").into();
    rows
}

fn columns(rng: &mut Rng, rows: &[Tick], request: &mut Json) -> Table {
    let terms: &[Term] =
        pick(rng, &[&[ROW, TIME, SYM][..], &[ROW, SIZE, SRC], &[ROW, BID, TIME], &[ROW, DATE, EXTIME], &[ROW, I]]);
    request["columns"] = terms.iter().map(|term| term.name).collect();
    let rows = rows.iter().map(|tick| terms.iter().map(|term| (term.of)(tick)).collect());
    (terms.to_vec(), rows.collect())
}

fn groups(rng: &mut Rng, rows: &[Tick], request: &mut Json) -> Table {
    // Each key has the width of its bars. They are in the result's order, which is not the request's.
    let bars = (pick(rng, &[TIME, EXTIME]), pick(rng, &[1, 6]) * HOUR);
    let keys: Vec<_> = [(DATE, 1), (SYM, 1), bars, (SRC, 1)].into_iter().filter(|_| rng.u8(..3) == 0).collect();
    request["grouping"] = keys.iter().rev().filter(|(_, width)| *width == 1).map(|(key, _)| key.name).collect();
    if keys.iter().any(|(_, width)| *width > 1) {
        request["timebar"] = json!([bars.1 / HOUR, "hour", bars.0.name]);
    }
    let is_per_row = rng.u8(..4) == 0;
    let outputs = [
        (pick(rng, &["max", "min", "sum"]), pick(rng, &[BID, SEQ])),
        (pick(rng, if is_per_row { &["prev", "maxs"] } else { &["first", "last"] }), ROW),
    ];
    request["freeformcolumn"] = outputs.map(|(function, term)| format!("{function} {}", term.name)).join(",").into();

    let mut groups: BTreeMap<Vec<i64>, Vec<&Tick>> = keys.is_empty().then(Default::default).into_iter().collect();
    for tick in rows {
        let round = |value: i64, width: i64| if value == NULL { NULL } else { value - value % width };
        groups.entry(keys.iter().map(|(key, width)| round((key.of)(tick), *width)).collect()).or_default().push(tick);
    }
    let mut rows = Vec::new();
    for (key, ticks) in groups {
        let [single, other] = outputs.map(|(_, term)| ticks.iter().map(|tick| (term.of)(tick)).collect::<Vec<_>>());
        let others =
            if is_per_row { for_each_row(outputs[1].0, &other) } else { vec![aggregate(outputs[1].0, &other)] };
        let single = aggregate(outputs[0].0, &single);
        rows.extend(others.into_iter().map(|other| [&key[..], &[single, other]].concat()));
    }
    let terms = keys.iter().map(|(key, _)| key).chain(outputs.iter().map(|(_, term)| term));
    (terms.copied().collect(), rows)
}

fn arrange(rng: &mut Rng, (columns, rows): &mut Table, request: &mut Json) {
    let keys: Vec<(usize, bool)> = (0..rng.u8(..3)).map(|_| (rng.usize(..columns.len()), rng.bool())).collect();
    let pair = |&(place, descends): &(usize, bool)| json!([if descends { "desc" } else { "asc" }, columns[place].name]);
    request["ordering"] = keys.iter().map(pair).collect();
    for &(place, descends) in keys.iter().rev() {
        rows.sort_by_key(|row| if descends { !row[place] } else { row[place] });
    }
    if rng.u8(..3) > 0 {
        let count = pick(rng, &[0, 1, 2, 7, 100, 3000]);
        let is_from_the_end = rng.bool();
        request["sublist"] = (if is_from_the_end { -(count as i64) } else { count as i64 }).into();
        let dropped = rows.len().saturating_sub(count);
        rows.drain(if is_from_the_end { 0..dropped } else { rows.len() - dropped..rows.len() });
    }
}
