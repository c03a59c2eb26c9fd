//! Random conditions, each as a request writes it and as a function of the rows that remain.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Value as Json, json};
use ticklake::Type;
use ticklake_core::{NULL, Value};

use crate::market::*;

const COLUMNS: [Term; 10] = [TIME, SYM, SRC, BID, BID, SIZE, SEQ, EXTIME, DATE, I];
const TERMS: [Term; 10] = [TIME, SYM, SRC, BID, BID, SIZE, SEQ, EXTIME, DATE, CLOCK];

type Test = fn(&i64, &i64) -> bool;
pub(crate) const COMPARISONS: [(&str, Test); 6] =
    [("=", i64::eq), ("<>", i64::ne), ("<", i64::lt), ("<=", i64::le), (">", i64::gt), (">=", i64::ge)];

pub(crate) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A condition in q, and its verdict on each row.
pub(crate) struct Phrase {
    pub(crate) text: String,
    pub(crate) verdicts: Vec<bool>,
}

/// A condition on one column with constants, which `filters` can say too.
pub(crate) fn filter(rng: &mut Rng, rows: &[Tick]) -> (&'static str, Json, Phrase) {
    let term = pick(rng, &COLUMNS);
    let (condition, phrase) = against_constants(rng, rows, term);
    (term.name, condition, phrase)
}

pub(crate) fn phrase(rng: &mut Rng, rows: &[Tick]) -> Phrase {
    let term = if rng.u8(..20) == 0 { I } else { pick(rng, &TERMS) };
    match rng.u8(..12) {
        0..5 => against_constants(rng, rows, term).1,
        5..9 => against_other_rows(rng, rows, term),
        9 => {
            let (term, letter) = (pick(rng, &[SYM, SRC]), pick(rng, &['A', 'B']));
            let matches = |tick| NAMES.get((term.of)(tick) as usize).is_some_and(|name| name.ends_with(letter));
            Phrase { text: format!("{} like \"*{letter}\"", term.name), verdicts: rows.iter().map(matches).collect() }
        }
        _ => {
            let (left, right, is_and) = (phrase(rng, rows), phrase(rng, rows), rng.bool());
            let both = left.verdicts.iter().zip(&right.verdicts);
            Phrase {
                text: format!("({}){}{}", left.text, if is_and { "&" } else { "|" }, right.text),
                verdicts: both.map(|(left, right)| if is_and { left & right } else { left | right }).collect(),
            }
        }
    }
}

fn against_constants(rng: &mut Rng, rows: &[Tick], term: Term) -> (Json, Phrase) {
    let mut constants = [(); 2].map(|()| if rng.u8(..15) == 0 { NULL } else { (term.of)(&pick(rng, rows)) });
    constants.sort_unstable();
    let [(low, low_json), (high, high_json)] = constants.map(|constant| spell(term.ty, constant));
    let (name, (operator, test), negates) = (term.name, pick(rng, &COMPARISONS), rng.u8(..4) == 0);
    let verdicts = |test: &dyn Fn(i64) -> bool| rows.iter().map(|tick| test((term.of)(tick))).collect();
    let listed = |operator: &str, test: &dyn Fn(i64) -> bool| {
        let values = json!([low_json, high_json]);
        let text = format!("{}{name} {operator} ({low};{high})", if negates { "not " } else { "" });
        let condition = if negates { json!(["not", operator, values]) } else { json!([operator, values]) };
        (condition, Phrase { text, verdicts: verdicts(&|value| test(value) != negates) })
    };
    match rng.u8(..5) {
        0 => listed("in", &|value| constants.contains(&value)),
        1 => listed("within", &|value| (constants[0]..=constants[1]).contains(&value)),
        _ => {
            let mirrored: String = operator
                .chars()
                .map(|c| {
                    if c == '<' {
                        '>'
                    } else if c == '>' {
                        '<'
                    } else {
                        c
                    }
                })
                .collect();
            let is_mirrored = rng.bool() && operator != "<>";
            let text = if is_mirrored { format!("{low}{mirrored}{name}") } else { format!("{name}{operator}{low}") };
            (json!([operator, low_json]), Phrase { text, verdicts: verdicts(&|value| test(&value, &constants[0])) })
        }
    }
}

/// A value in q and in JSON.
fn spell(ty: Type, int: i64) -> (String, Json) {
    let value = value(ty, int);
    match value {
        Value::Null if ty == Type::Minute => ("(`minute$0Np)".into(), Json::Null),
        Value::Null => (Value::null(ty).to_string(), Json::Null),
        Value::Text(ref text) => (value.to_string(), json!(text)),
        Value::Float(float) => (value.to_string(), json!(float)),
        _ => (value.to_string(), if ty.is_temporal() { json!(value.to_string()) } else { json!(int) }),
    }
}

/// A comparison with an aggregate or a uniform function, of all the rows or of those with equal keys.
fn against_other_rows(rng: &mut Rng, rows: &[Tick], term: Term) -> Phrase {
    let functions = ["first", "last", "prev", "max", "min", "maxs"];
    let function = pick(rng, &functions[..if term.ty.is_text() { 3 } else { 6 }]);
    let keys: &[Term] = pick(rng, &[&[][..], &[], &[SYM], &[SRC], &[SIZE], &[SYM, DATE], &[SRC, DATE]]);
    let (name, (operator, test)) = (term.name, pick(rng, &COMPARISONS));
    let key_names: Vec<&str> = keys.iter().map(|key| key.name).collect();
    let call = match key_names[..] {
        [] => format!("{function} {name}"),
        [key] => format!("({function};{name}) fby {key}"),
        _ => format!("({function};{name}) fby ([]{})", key_names.join(";")),
    };
    // An integer moves a value by its type's own unit.
    let less = if term.ty.is_text() || term.ty == Type::Float { 0 } else { rng.i64(0..3) };
    let text = if less == 0 { format!("{name}{operator}{call}") } else { format!("{name}{operator}({call})-{less}") };

    let mut groups: HashMap<i64, Vec<usize>> = HashMap::new();
    for (row, tick) in rows.iter().enumerate() {
        let key = keys.iter().fold(0, |key, term| key * 100_000 + (term.of)(tick).max(-9));
        groups.entry(key).or_default().push(row);
    }
    let mut verdicts = vec![false; rows.len()];
    for group in groups.values() {
        let values: Vec<i64> = group.iter().map(|&row| (term.of)(&rows[row])).collect();
        for ((&row, value), other) in group.iter().zip(&values).zip(for_each_row(function, &values)) {
            verdicts[row] = test(value, &other.saturating_sub(less));
        }
    }
    Phrase { text, verdicts }
}

/// A function of a group's values, as each of its rows sees it.
pub(crate) fn for_each_row(function: &str, values: &[i64]) -> Vec<i64> {
    let greatest_so_far = |greatest: &mut i64, &value: &i64| {
        *greatest = value.max(*greatest);
        Some(*greatest)
    };
    match function {
        "prev" => [NULL].iter().chain(values).take(values.len()).copied().collect(),
        "maxs" => values.iter().scan(NULL, greatest_so_far).collect(),
        _ => vec![aggregate(function, values); values.len()],
    }
}

pub(crate) fn aggregate(function: &str, values: &[i64]) -> i64 {
    let known = values.iter().copied().filter(|value| *value != NULL);
    let result = match function {
        "first" => values.first().copied(),
        "last" => values.last().copied(),
        "max" => known.max(),
        "min" => known.min(),
        _ => Some(known.sum()),
    };
    result.unwrap_or(NULL)
}
