//! A made-up market. It is drawn from a seed with integer arithmetic alone, so every machine gets the same ticks.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, TimestampNanosecondArray};
use fastrand::Rng;
use ticklake::{Error, Result};

const SEED: u64 = 2024;
const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400 * SECOND;
/// 2024-01-02T14:30Z, which is 09:30 in New York.
const FIRST_OPEN: i64 = 1_704_205_800 * SECOND;
const SESSION: i64 = 390 * 60 * SECOND;
/// Tuesday to Friday, and Monday.
const TRADING_DAYS: [i64; 5] = [0, 1, 2, 3, 6];
const QUOTES_PER_TRADE: usize = 3;
/// Each symbol, its first price in cents, and its trades in a day.
const SYMBOLS: [(&str, i64, usize); 5] = [
    ("ACME", 18_500, 4_000),
    ("BRIK", 4_200, 3_000),
    ("CUBO", 31_000, 1_800),
    ("DYNQ", 7_600, 1_000),
    ("ELMX", 2_300, 200),
];
/// Each exchange, and its widest spread in cents.
const EXCHANGES: [(&str, i64); 3] = [("NYSE", 3), ("ARCA", 4), ("IEX", 6)];

/// One side of a quote, or a trade.
#[derive(Clone, Copy)]
struct Order {
    cents: i64,
    shares: i64,
}

struct Tick<const SIDES: usize> {
    time: i64,
    sym: &'static str,
    exchange: &'static str,
    sides: [Order; SIDES],
}

/// The tables `trade` and `quote`.
pub(super) fn generate() -> Result<[(&'static str, RecordBatch); 2]> {
    let mut rng = Rng::with_seed(SEED);
    let (mut trades, mut quotes) = (Vec::new(), Vec::new());
    for (sym, mut mid, daily_trades) in SYMBOLS {
        for day in TRADING_DAYS {
            let times = session_times(&mut rng, FIRST_OPEN + day * DAY, daily_trades * (QUOTES_PER_TRADE + 1));
            for times in times.chunks(QUOTES_PER_TRADE + 1) {
                mid += rng.i64(-2..=2);
                quotes.extend(times[..QUOTES_PER_TRADE].iter().map(|time| quote(&mut rng, *time, sym, mid)));
                trades.extend(quotes.last().map(|quote| trade(&mut rng, times[QUOTES_PER_TRADE], quote)));
            }
        }
    }
    Ok([
        ("trade", table(&trades, ["price"], ["volume"])?),
        ("quote", table(&quotes, ["bid", "ask"], ["bidSize", "askSize"])?),
    ])
}

/// Sorted times within a session, thickest at its open and its close.
fn session_times(rng: &mut Rng, open: i64, count: usize) -> Vec<i64> {
    let mut draw = || {
        let from_edge = rng.i64(0..SESSION / 2).min(rng.i64(0..SESSION * 2 / 3));
        open + if rng.bool() { from_edge } else { SESSION - 1 - from_edge }
    };
    let mut times: Vec<i64> = (0..count).map(|_| draw()).collect();
    times.sort_unstable();
    times
}

fn quote(rng: &mut Rng, time: i64, sym: &'static str, mid: i64) -> Tick<2> {
    let (exchange, widest) = EXCHANGES[usize::from(rng.u8(..EXCHANGES.len() as u8))];
    let spread = rng.i64(1..=widest);
    let bid = mid - spread / 2;
    Tick { time, sym, exchange, sides: [bid, bid + spread].map(|cents| Order { cents, shares: 100 * rng.i64(1..=20) }) }
}

/// A trade against one side of a quote: an odd lot, or some of the round lots on offer.
fn trade(rng: &mut Rng, time: i64, quote: &Tick<2>) -> Tick<1> {
    let offer = quote.sides[usize::from(rng.bool())];
    let shares = if rng.bool() { rng.i64(1..100) } else { 100 * rng.i64(1..=offer.shares / 100) };
    Tick { time, sym: quote.sym, exchange: quote.exchange, sides: [Order { shares, ..offer }] }
}

fn table<const SIDES: usize>(
    ticks: &[Tick<SIDES>],
    prices: [&str; SIDES],
    sizes: [&str; SIDES],
) -> Result<RecordBatch> {
    let mut columns: Vec<(&str, ArrayRef)> = vec![
        ("time", Arc::new(TimestampNanosecondArray::from_iter_values(ticks.iter().map(|tick| tick.time)))),
        ("sym", Arc::new(StringArray::from_iter_values(ticks.iter().map(|tick| tick.sym)))),
        ("exchange", Arc::new(StringArray::from_iter_values(ticks.iter().map(|tick| tick.exchange)))),
    ];
    for (side, name) in prices.into_iter().enumerate() {
        let dollars = ticks.iter().map(|tick| tick.sides[side].cents as f64 / 100.0);
        columns.push((name, Arc::new(Float64Array::from_iter_values(dollars))));
    }
    for (side, name) in sizes.into_iter().enumerate() {
        columns.push((name, Arc::new(Int64Array::from_iter_values(ticks.iter().map(|tick| tick.sides[side].shares)))));
    }
    RecordBatch::try_from_iter(columns).map_err(Error::internal)
}
