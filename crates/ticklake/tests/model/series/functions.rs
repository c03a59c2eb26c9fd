//! The functions of a window, each beside a plain way to work it out.

use std::collections::BTreeSet;
use std::f64::consts::LN_2;
use std::ops::Range;
use std::rc::Rc;

use fastrand::Rng;
use serde_json::{Value as Json, json};
use ticklake_core::Value;

use super::market::{Group, Tick, cells};
use crate::aggregates::{known, mean, middle, timestamp};
use crate::draw::pick;

/// A bucket or a sliding window.
pub(super) struct Window<'a> {
    pub(super) group: Rc<Group<'a>>,
    pub(super) rows: Range<usize>,
    pub(super) during: Range<i64>,
}

impl<'a> Window<'a> {
    pub(super) fn ticks(&self) -> &[&'a Tick] {
        &self.group.ticks[self.rows.clone()]
    }

    /// The ticks that are kept and, with state, the last such one before them unless the first is at the very start.
    fn kept(&self, state: bool, keeps: impl Fn(&Tick) -> bool) -> Vec<&'a Tick> {
        let mut ticks: Vec<&Tick> = self.ticks().iter().copied().filter(|tick| keeps(tick)).collect();
        if state && ticks.first().is_none_or(|first| first.time != self.during.start) {
            ticks.splice(..0, self.group.ticks[..self.rows.start].iter().copied().rfind(|tick| keeps(tick)));
        }
        ticks
    }

    fn timed_prices(&self, state: bool) -> Vec<(i64, f64)> {
        self.kept(state, |tick| tick.price.is_some()).iter().map(|tick| (tick.time, tick.price.unwrap())).collect()
    }

    fn prices(&self, state: bool) -> Vec<f64> {
        self.timed_prices(state).into_iter().map(|(_, price)| price).collect()
    }

    /// Prices and sizes.
    fn pairs(&self) -> Vec<(f64, f64)> {
        self.ticks().iter().filter_map(|tick| Some((tick.price?, tick.size? as f64))).collect()
    }

    /// The mean price over time. `weight` is given the seconds for which a price stood, and those since.
    fn time_weighted(&self, state: bool, weight: impl Fn(f64, f64) -> f64) -> Option<f64> {
        let prices = self.timed_prices(state);
        let seconds = |from: i64, until: i64| (until - from.max(self.during.start)) as f64 / 1e9;
        let untils = prices.iter().skip(1).map(|next| next.0).chain([self.during.end]);
        let weighted = prices
            .iter()
            .zip(untils)
            .map(|(&(time, price), until)| (price, weight(seconds(time, until), seconds(until, self.during.end))));
        weighted_mean(weighted).or(prices.last().map(|last| last.1))
    }
}

pub(super) struct Function {
    pub(super) json: Json,
    pub(super) value: Box<dyn Fn(&Window) -> Value>,
}

fn function(json: Json, value: impl Fn(&Window) -> Value + 'static) -> Function {
    Function { json, value: Box::new(value) }
}

fn float(json: Json, value: impl Fn(&Window) -> Option<f64> + 'static) -> Function {
    function(json, move |window| known(value(window)))
}

/// Any function, with any options. `step` is the usual time between ticks.
pub(super) fn draw(rng: &mut Rng, step: i64) -> Function {
    let mut functions = of_values(rng);
    functions.extend(of_spread(rng));
    functions.extend(of_single_ticks(rng));
    functions.extend(of_ages(rng, step));
    functions.swap_remove(rng.usize(..functions.len()))
}

/// Options with a `timeSeriesType` or without, and whether that means state.
fn with_state(rng: &mut Rng, default: bool, mut options: Json) -> (Json, bool) {
    let state = pick(rng, &[None, Some(false), Some(true)]);
    if let Some(state) = state {
        options["timeSeriesType"] = json!(if state { "state_ts" } else { "event_ts" });
    }
    (options, state.unwrap_or(default))
}

fn of_values(rng: &mut Rng) -> Vec<Function> {
    let (percent, interpolates) = (pick(rng, &[0.0, 10.0, 25.0, 37.5, 50.0, 90.0, 100.0]), rng.bool());
    let shown_as = if interpolates { "interpolated_value" } else { "first_value_with_ge_percentile" };
    let sizes = |window: &Window| window.ticks().iter().filter_map(|tick| tick.size).collect::<Vec<_>>();
    vec![
        function(json!("count price"), |window| (window.rows.len() as i64).into()),
        function(json!("sum size"), move |window| sizes(window).iter().sum::<i64>().into()),
        float(json!("sum price*size"), |window| Some(window.pairs().iter().map(|(price, size)| price * size).sum())),
        float(json!("avg price"), |window| mean(window.prices(false).into_iter())),
        float(json!("med price"), |window| mean(middle(window.prices(false)).into_iter())),
        float(json!("med size"), move |window| mean(middle(sizes(window)).into_iter().map(|size| size as f64))),
        float(json!("vwap[price;size]"), |window| weighted_mean(window.pairs().into_iter())),
        float(json!("1+size wavg price"), |window| Some(1.0 + weighted_mean(window.pairs().into_iter())?)),
        function(json!(["numDistinct", "venue", "size"]), |window| {
            (window.ticks().iter().map(|tick| (tick.venue, tick.size)).collect::<BTreeSet<_>>().len() as i64).into()
        }),
        float(
            json!(["valueForPercentile", "price", {"percentile": percent, "showPercentileAs": shown_as}]),
            move |window| percentile(window.prices(false), percent, interpolates),
        ),
    ]
}

fn of_spread(rng: &mut Rng) -> Vec<Function> {
    let (name, lost, power) = pick(rng, &[("var", 0, 1.0), ("dev", 0, 0.5), ("svar", 1, 1.0), ("sdev", 1, 0.5)]);
    let degree = pick(rng, &[1, 2, 3, 4, 7]);
    vec![
        float(json!([name, "price"]), move |window| {
            let prices = deviations(window.prices(false));
            Some(ratio(dot(&prices, &prices), prices.len().saturating_sub(lost) as f64)?.powf(power))
        }),
        float(json!(["standardizedMoment", "price", {"degree": degree}]), move |window| {
            let prices = deviations(window.prices(false));
            let moment = |degree| mean(prices.iter().map(|price| price.powi(degree)));
            ratio(moment(degree)?, moment(2)?.sqrt().powi(degree))
        }),
        float(json!("price cor size"), |window| {
            let (prices, sizes) = paired_deviations(window);
            ratio(dot(&prices, &sizes), (dot(&prices, &prices) * dot(&sizes, &sizes)).sqrt())
        }),
        float(json!(["slope", "price", "size"]), slope),
        float(json!(["intercept", "price", "size"]), |window| {
            let slope = slope(window)?;
            mean(window.pairs().into_iter().map(|(price, size)| price - slope * size))
        }),
    ]
}

fn of_single_ticks(rng: &mut Rng) -> Vec<Function> {
    let (high, last) = (rng.bool(), rng.bool());
    let [end, extreme] = [["first", "last"][usize::from(last)], ["min", "max"][usize::from(high)]];
    let at_end =
        move |ticks: Vec<&Tick>, column| cells(if last { ticks.last() } else { ticks.first() }.copied(), &[column]);
    let extremes = move |window: &Window<'_>, state| {
        let mut prices = window.timed_prices(state);
        let best = prices.iter().map(|tick| tick.1).reduce(if high { f64::max } else { f64::min });
        prices.retain(|tick| Some(tick.1) == best);
        if last { prices.last() } else { prices.first() }.copied()
    };
    let (column, skipped, value) = pick(
        rng,
        &[
            ("price", Json::Null, Value::Null),
            ("price", json!(1), Value::Float(1.0)),
            ("size", json!(0), 0_i64.into()),
            ("venue", Json::Null, Value::Null),
            ("venue", json!("X"), "X".into()),
        ],
    );
    let (options, state) = with_state(rng, false, json!({}));
    let with = |name: &str, value: Json| {
        let mut options = options.clone();
        options[name] = value;
        options
    };
    vec![
        function(json!([end, column, options]), move |window| at_end(window.kept(state, |_| true), column).remove(0)),
        function(json!([end, column, with("skipTickIf", skipped)]), move |window| {
            at_end(window.kept(state, |tick| tick.get(column) != value), column).remove(0)
        }),
        function(json!([format!("{end}Time"), options]), move |window| {
            at_end(window.kept(state, |_| true), "ts").remove(0)
        }),
        float(json!([extreme, "price", options]), move |window| Some(extremes(window, state)?.1)),
        function(
            json!([if high { "highTime" } else { "lowTime" }, "price", with("selection", json!(end))]),
            move |window| timestamp(extremes(window, state).map(|tick| tick.0)),
        ),
        float(json!("returnRatio[price]"), |window| {
            let prices = window.prices(true);
            ratio(*prices.last()?, prices[0])
        }),
    ]
}

fn of_ages(rng: &mut Rng, step: i64) -> Vec<Function> {
    let half_life = pick(rng, &[1.0, 2.5, 30.0]);
    let seconds = half_life * step as f64 / 1e9;
    let (kind, decay) = pick(rng, &[("half_life_seconds", seconds), ("lambda", LN_2 / seconds)]);
    let by_time = json!({"decay": decay, "decayValueType": kind});
    let (kind, decay) =
        pick(rng, &[("half_life_index", half_life), ("lambda", LN_2 / half_life), ("num_lookback_periods", half_life)]);
    let (by_ticks, ticks_state) = with_state(rng, true, json!({"decay": decay, "decayValueType": kind}));
    let (options, state) = with_state(rng, true, json!({}));
    vec![
        float(json!(["twAvg", "price", options]), move |window| window.time_weighted(state, |stood, _| stood)),
        float(json!(["expTwAvg", "price", by_time]), move |window| {
            // The integral of the weight, in a form that is accurate even for a price that stood a nanosecond.
            window.time_weighted(true, |stood, since| (-since / seconds).exp2() * -(-stood * LN_2 / seconds).exp_m1())
        }),
        float(json!(["expWAvg", "price", by_ticks]), move |window| {
            let prices = window.prices(ticks_state).into_iter();
            if kind == "num_lookback_periods" {
                return prices.reduce(|mean, price| mean + 2.0 * (price - mean) / (decay + 1.0));
            }
            weighted_mean(prices.rev().zip((0..).map(|age| (-f64::from(age) / half_life).exp2())))
        }),
    ]
}

fn ratio(above: f64, below: f64) -> Option<f64> {
    (below != 0.0).then(|| above / below)
}

fn weighted_mean(pairs: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let (total, weight) = pairs.fold((0.0, 0.0), |sums, (value, weight)| (sums.0 + value * weight, sums.1 + weight));
    ratio(total, weight)
}

fn dot(xs: &[f64], ys: &[f64]) -> f64 {
    xs.iter().zip(ys).map(|(x, y)| x * y).sum()
}

fn deviations(values: Vec<f64>) -> Vec<f64> {
    let mean = mean(values.iter().copied()).unwrap_or_default();
    values.into_iter().map(|value| value - mean).collect()
}

fn paired_deviations(window: &Window) -> (Vec<f64>, Vec<f64>) {
    let (prices, sizes) = window.pairs().into_iter().unzip();
    (deviations(prices), deviations(sizes))
}

fn slope(window: &Window) -> Option<f64> {
    let (prices, sizes) = paired_deviations(window);
    ratio(dot(&prices, &sizes), dot(&sizes, &sizes))
}

fn percentile(mut values: Vec<f64>, percent: f64, interpolates: bool) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let ranked = values.chunk_by(|a, b| a == b).map(|equal| {
        let below = values.partition_point(|value| *value < equal[0]);
        (100.0 * (below as f64 + equal.len() as f64 / 2.0) / values.len() as f64, equal[0])
    });
    let (under, over): (Vec<_>, Vec<_>) = ranked.partition(|(rank, _)| *rank < percent);
    match (under.last(), over.first()) {
        (Some(low), Some(high)) if interpolates => {
            Some(low.1 + (high.1 - low.1) * (percent - low.0) / (high.0 - low.0))
        }
        (low, high) => high.or(low).map(|ranked| ranked.1),
    }
}
