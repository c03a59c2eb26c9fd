//! Expressions, each beside a plain way to work it out.

use std::collections::HashSet;

use ticklake_core::{Type, Value};

use crate::draw::{PRICE, SEEN, TIME, VENUE, VOLUME};
use crate::support::{Row, float, int, text};

/// q text, and its value for a group's rows.
pub(crate) type Aggregate = (&'static str, fn(&[&Row]) -> Value);

pub(crate) const AGGREGATES: &[Aggregate] = &[
    ("count i", |rows| (rows.len() as i64).into()),
    ("first price", |rows| rows.first().map_or(Value::Null, |row| row[PRICE].clone())),
    ("last volume", |rows| rows.last().map_or(Value::Null, |row| row[VOLUME].clone())),
    ("last tradedExchange", |rows| rows.last().map_or(Value::Null, |row| row[VENUE].clone())),
    ("first ts", |rows| rows.first().map_or(Value::Null, |row| row[TIME].clone())),
    ("min price", |rows| known(prices(rows).reduce(f64::min))),
    ("max volume", |rows| ints(rows, VOLUME).max().map_or(Value::Null, Value::from)),
    ("max seen", |rows| timestamp(ints(rows, SEEN).max())),
    ("sum price", |rows| prices(rows).sum::<f64>().into()),
    ("sum volume", |rows| ints(rows, VOLUME).sum::<i64>().into()),
    ("avg price", |rows| known(mean(prices(rows)))),
    ("avg seen", |rows| timestamp(mean_time(&ints(rows, SEEN).collect::<Vec<_>>()))),
    ("med price", |rows| known(mean(middle(prices(rows).collect()).into_iter()))),
    ("med volume", |rows| known(mean(middle(ints(rows, VOLUME).collect()).into_iter().map(|int| int as f64)))),
    ("med ts", |rows| timestamp(mean_time(&middle(ints(rows, TIME).collect())))),
    ("var price", |rows| {
        known(mean(prices(rows)).and_then(|avg| mean(prices(rows).map(|price| (price - avg).powi(2)))))
    }),
    ("sum price*volume", |rows| trades(rows).map(|(price, volume)| price * volume).sum::<f64>().into()),
    ("volume wavg price", |rows| {
        let (value, volume) =
            trades(rows).fold((0.0, 0.0), |sums, trade| (sums.0 + trade.0 * trade.1, sums.1 + trade.1));
        known((volume != 0.0).then(|| value / volume))
    }),
    ("(max price)-min price", |rows| {
        known(prices(rows).reduce(f64::max).zip(prices(rows).reduce(f64::min)).map(|(high, low)| high - low))
    }),
    ("count distinct tradedExchange", |rows| {
        (rows.iter().map(|row| text(&row[VENUE])).collect::<HashSet<_>>().len() as i64).into()
    }),
    ("max maxs[price]-price", |rows| {
        let drawdowns = prices(rows).scan(f64::MIN, |peak, price| {
            *peak = peak.max(price);
            Some(*peak - price)
        });
        known(drawdowns.reduce(f64::max))
    }),
    ("sum price>avg price", |rows| {
        (mean(prices(rows)).map_or(0, |avg| prices(rows).filter(|price| *price > avg).count()) as i64).into()
    }),
    ("sum abs price-prev price", |rows| {
        let moves = rows.windows(2).filter_map(|pair| Some(float(&pair[1][PRICE])? - float(&pair[0][PRICE])?));
        moves.map(f64::abs).sum::<f64>().into()
    }),
];

pub(crate) fn timestamp(time: Option<i64>) -> Value {
    time.map_or(Value::Null, |time| Value::Int(Type::Timestamp, time))
}

pub(crate) fn known(float: Option<f64>) -> Value {
    float.map_or(Value::Null, Value::Float)
}

fn ints(rows: &[&Row], column: usize) -> impl Iterator<Item = i64> {
    rows.iter().filter_map(move |row| int(&row[column]))
}

fn prices(rows: &[&Row]) -> impl Iterator<Item = f64> {
    rows.iter().filter_map(|row| float(&row[PRICE]))
}

fn trades(rows: &[&Row]) -> impl Iterator<Item = (f64, f64)> {
    rows.iter().filter_map(|row| float(&row[PRICE]).zip(float(&row[VOLUME])))
}

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, total) = values.fold((0.0, 0.0), |(count, total), value| (count + 1.0, total + value));
    (count > 0.0).then(|| total / count)
}

fn mean_time(times: &[i64]) -> Option<i64> {
    times
        .iter()
        .map(|time| i128::from(*time))
        .sum::<i128>()
        .checked_div_euclid(times.len() as i128)
        .map(|time| time as i64)
}

/// The middle value, or the middle two.
pub(crate) fn middle<T: Copy + PartialOrd>(mut values: Vec<T>) -> Vec<T> {
    values.sort_by(|a, b| a.partial_cmp(b).unwrap());
    values.get(values.len().saturating_sub(1) / 2..=values.len() / 2).unwrap_or_default().to_vec()
}
