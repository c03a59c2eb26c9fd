//! Random quotes. Every value is an integer that sorts as it does, with null the least, so the model needs no types.

use fastrand::Rng;
use ticklake::{Database, Field, Table, Type};
use ticklake_core::time::{DAY, HOUR, MINUTE, SECOND};
use ticklake_core::{NULL, Value};

use crate::support;

/// 2024-01-02.
const FIRST_DAY: i64 = 19_724 * DAY;
pub(crate) const NAMES: [&str; 4] = ["AA", "AB", "BA", "BB"];

#[derive(Clone, Copy)]
pub(crate) struct Tick {
    pub(crate) time: i64,
    pub(crate) sym: i64,
    src: i64,
    /// In quarters. It drifts from a level of its id's own.
    bid: i64,
    size: i64,
    /// Rises with the time.
    seq: i64,
    /// Up to three hours before the time.
    extime: i64,
    /// The place in order of arrival.
    row: i64,
    i: i64,
}

impl Tick {
    pub(crate) fn numbered(self, i: i64) -> Self {
        Self { i, ..self }
    }
}

/// A stored or virtual column.
#[derive(Clone, Copy)]
pub(crate) struct Term {
    pub(crate) name: &'static str,
    pub(crate) ty: Type,
    pub(crate) of: fn(&Tick) -> i64,
}

const fn term(name: &'static str, ty: Type, of: fn(&Tick) -> i64) -> Term {
    Term { name, ty, of }
}

pub(crate) const TIME: Term = term("time", Type::Timestamp, |tick| tick.time);
pub(crate) const SYM: Term = term("sym", Type::Symbol, |tick| tick.sym);
pub(crate) const SRC: Term = term("src", Type::Symbol, |tick| tick.src);
pub(crate) const BID: Term = term("bid", Type::Float, |tick| tick.bid);
pub(crate) const SIZE: Term = term("size", Type::Int, |tick| tick.size);
pub(crate) const SEQ: Term = term("seq", Type::Long, |tick| tick.seq);
pub(crate) const EXTIME: Term = term("extime", Type::Timestamp, |tick| tick.extime);
pub(crate) const ROW: Term = term("row", Type::Long, |tick| tick.row);
pub(crate) const DATE: Term = term("date", Type::Date, |tick| tick.time / DAY);
pub(crate) const CLOCK: Term = term("time.minute", Type::Minute, |tick| tick.time % DAY / MINUTE);
pub(crate) const I: Term = term("i", Type::Long, |tick| tick.i);
const STORED: [Term; 8] = [TIME, SYM, SRC, BID, SIZE, SEQ, EXTIME, ROW];

/// The value of a type that an integer stands for.
pub(crate) fn value(ty: Type, int: i64) -> Value {
    match ty {
        _ if int == NULL => Value::Null,
        Type::Symbol => NAMES[int as usize].into(),
        Type::Float => (int as f64 / 4.0).into(),
        _ => Value::Int(ty, int),
    }
}

/// Loads three days of quotes, of which some arrive late, and returns them in row order.
pub(crate) fn load(database: &Database, rng: &mut Rng, count: i64) -> Vec<Tick> {
    let mut pieces: [Vec<Tick>; 3] = Default::default();
    for seq in 0..count {
        // Times are coarse, so that many ticks share one.
        let time = FIRST_DAY + 3 * DAY / count * seq / (30 * SECOND) * 30 * SECOND;
        let sym = [0, 0, 0, 0, 0, 1, 1, 1, 2, 3][rng.usize(..10)];
        let bid = 100 * sym + 90 * seq / count + rng.i64(0..4);
        let values = [rng.i64(0..3), bid, rng.i64(-2..20), seq, time - rng.i64(0..=3) * HOUR];
        // Nulls come in spells, so that some blocks have none.
        let has_nulls = seq * 10 / count % 4 == 1;
        let [src, bid, size, seq, extime] =
            values.map(|value| if has_nulls && rng.u8(..8) == 0 { NULL } else { value });
        // The last day has no late ticks.
        let piece = if time < FIRST_DAY + 2 * DAY && rng.u8(..10) == 0 { rng.usize(1..3) } else { 0 };
        pieces[piece].push(Tick { time, sym, src, bid, size, seq, extime, row: 0, i: 0 });
    }
    pieces.iter_mut().flatten().zip(0..).for_each(|(tick, row)| tick.row = row);
    pieces.iter().for_each(|piece| ingest(database, piece));
    let mut ticks = pieces.concat();
    ticks.sort_by_key(|tick| (tick.time, tick.sym));
    ticks
}

/// Loads one tick a second, whose bid, size and seq all have the given value.
pub(crate) fn load_values(database: &Database, values: &[i64]) {
    let tick = |(&value, row): (&i64, i64)| {
        let (time, bid) = (FIRST_DAY + row * SECOND, if value == NULL { NULL } else { 4 * value });
        Tick { time, sym: 0, src: 0, bid, size: value, seq: value, extime: time, row, i: 0 }
    };
    ingest(database, &values.iter().zip(0..).map(tick).collect::<Vec<_>>());
}

fn ingest(database: &Database, ticks: &[Tick]) {
    let schema = STORED.iter().map(|term| Field::new(term.name, term.ty)).collect();
    let table = Table { name: "quote".into(), schema, time: Some("time".into()), id: Some("sym".into()) };
    let row = |tick| STORED.iter().map(|term| value(term.ty, (term.of)(tick))).collect();
    support::ingest(database, &table, &ticks.iter().map(row).collect::<Vec<_>>());
}
