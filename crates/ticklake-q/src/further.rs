//! OneTick's further aggregates, and the options that it gives to some of q's. Their names are not reserved.

use std::f64::consts::LN_2;

use serde_json::{Map, Value as Json};
use ticklake_core::expr::{Aggregate, Function, MOST_DEGREES};
use ticklake_core::{Error, Expr, Result, Value};

use crate::abridged;

/// The name by which `firstTime` and its kin read the time column, whatever a table calls it.
pub const TICK_TIME: &str = ".time";

const STATE: &str = "timeSeriesType";
const DECAY: &[&str] = &["decay", "decayValueType", STATE];

/// Each aggregate's name, its number of arguments if that is fixed, and its options.
const FURTHER: &[(&str, Option<usize>, &[&str])] = &[
    ("min", Some(1), &[STATE]),
    ("max", Some(1), &[STATE]),
    ("first", Some(1), &[STATE, "skipTickIf"]),
    ("last", Some(1), &[STATE, "skipTickIf"]),
    ("firstTime", Some(0), &[STATE]),
    ("lastTime", Some(0), &[STATE]),
    ("highTime", Some(1), &[STATE, "selection"]),
    ("lowTime", Some(1), &[STATE, "selection"]),
    ("vwap", Some(2), &[]),
    ("slope", Some(2), &[]),
    ("intercept", Some(2), &[]),
    ("numDistinct", None, &[]),
    ("standardizedMoment", Some(1), &["degree"]),
    ("valueForPercentile", Some(1), &["percentile", "showPercentileAs"]),
    ("twAvg", Some(1), &[STATE]),
    ("expTwAvg", Some(1), DECAY.split_at(2).0),
    ("expWAvg", Some(1), DECAY),
    ("returnRatio", Some(1), &[]),
];

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FURTHER.iter().map(|entry| entry.0)
}

/// Whether `name` is an aggregate that q lacks.
pub(crate) fn is_further(name: &str) -> bool {
    names().any(|known| known == name) && Function::named(name).is_none()
}

/// A call of OneTick's aggregate `name`.
///
/// # Errors
/// If there is no such aggregate, or it does not take these arguments or options.
pub fn with_options(name: &str, mut arguments: Vec<Expr>, options: &Map<String, Json>) -> Result<Expr> {
    use Aggregate::*;
    let &(_, count, known) = FURTHER.iter().find(|entry| entry.0 == name).unwrap_or(&("", None, &[]));
    if let Some(unknown) = options.keys().find(|key| !known.contains(&key.as_str())) {
        return Err(Error::invalid(format!("{name} has no option \"{unknown}\"")).suggest(unknown, known));
    }
    if let Some(count) = count.filter(|count| *count != arguments.len()) {
        let plural = if count == 1 { "" } else { "s" };
        return Err(Error::invalid(format!("{name} takes {count} argument{plural}, not {}", arguments.len())));
    }
    let options = Options { name, options };
    let aggregate = match name {
        "firstTime" | "lastTime" => {
            arguments.push(Expr::column(TICK_TIME));
            if name == "firstTime" { First } else { Last }
        }
        "highTime" | "lowTime" => {
            arguments.push(Expr::column(TICK_TIME));
            AtExtreme { highest: name == "highTime", latest: options.word("selection", &["first", "last"])? == 1 }
        }
        "vwap" => {
            arguments.reverse();
            Wavg
        }
        "slope" => Slope,
        "intercept" => Intercept,
        "numDistinct" => NumDistinct,
        "standardizedMoment" => {
            let is_fit = |degree: f64| degree.fract() == 0.0 && (1.0..=MOST_DEGREES.into()).contains(&degree);
            Moment(
                options.number("degree", Some(3.0), &format!("a whole number from 1 to {MOST_DEGREES}"), is_fit)? as u8
            )
        }
        "valueForPercentile" => Percentile {
            percent: options
                .number("percentile", None, "a number from 0 to 100", |percent| (0.0..=100.0).contains(&percent))?,
            interpolates: options
                .word("showPercentileAs", &["interpolated_value", "first_value_with_ge_percentile"])?
                == 0,
        },
        "twAvg" => TimeWeighted { decay: 0.0 },
        "expTwAvg" => match (options.decay(0.0)?, options.word("decayValueType", &["half_life_seconds", "lambda"])?) {
            (half_life, 0) => TimeWeighted { decay: LN_2 / half_life },
            (decay, _) => TimeWeighted { decay },
        },
        "expWAvg" => match options.word("decayValueType", &["lambda", "half_life_index", "num_lookback_periods"])? {
            0 => Decayed { keeps: (-options.decay(0.0)?).exp(), is_seeded: false },
            1 => Decayed { keeps: (-LN_2 / options.decay(0.0)?).exp(), is_seeded: false },
            _ => Decayed { keeps: 1.0 - 2.0 / (options.decay(1.0)? + 1.0), is_seeded: true },
        },
        "returnRatio" => ReturnRatio,
        _ => match crate::words::function(name)? {
            Function::Aggregate(aggregate) if !known.is_empty() => aggregate,
            function => return Ok(Expr::Call(function, arguments)),
        },
    };
    let defaults_to_state = matches!(aggregate, TimeWeighted { .. } | Decayed { .. } | ReturnRatio);
    let kinds = if defaults_to_state { ["state_ts", "event_ts"] } else { ["event_ts", "state_ts"] };
    let state = kinds[options.word(STATE, &kinds)?] == "state_ts";
    let skipped = options.skipped()?;
    let function = if state || skipped.is_some() { Function::Sampled { aggregate, state } } else { aggregate.into() };
    Ok(Expr::call(function, arguments.into_iter().chain(skipped.map(Expr::Literal))))
}

struct Options<'a> {
    name: &'a str,
    options: &'a Map<String, Json>,
}

impl Options<'_> {
    fn refuse(&self, option: &str, wanted: &str) -> Error {
        Error::invalid(match self.options.get(option) {
            Some(value) => format!("{}: {option} must be {wanted}, not {}", self.name, abridged(value)),
            None => format!("{} needs the option {option}: {wanted}", self.name),
        })
    }

    /// The place of an option's word. The first is the default.
    fn word(&self, option: &str, words: &[&str]) -> Result<usize> {
        let Some(value) = self.options.get(option) else { return Ok(0) };
        words.iter().position(|word| value == word).ok_or_else(|| self.refuse(option, &words.join(" or ")))
    }

    fn number(&self, option: &str, default: Option<f64>, wanted: &str, is_fit: impl Fn(f64) -> bool) -> Result<f64> {
        let number = self.options.get(option).map_or(default, Json::as_f64);
        number.filter(|number| is_fit(*number)).ok_or_else(|| self.refuse(option, wanted))
    }

    fn decay(&self, least: f64) -> Result<f64> {
        let wanted = if least > 0.0 { "a number from 1 up" } else { "a number above 0" };
        self.number("decay", None, wanted, |decay| decay >= least.max(f64::MIN_POSITIVE))
    }

    fn skipped(&self) -> Result<Option<Value>> {
        let Some(value) = self.options.get("skipTickIf") else { return Ok(None) };
        match value.as_str().map_or_else(|| crate::from_tree(value), |text| Ok(Expr::literal(text))) {
            Ok(Expr::Literal(value)) => Ok(Some(value)),
            _ => Err(self.refuse("skipTickIf", "one value")),
        }
    }
}
