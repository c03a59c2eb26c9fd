//! Chooses the kernel for a function of one row. An argument with one value is repeated.

use ticklake_core::expr::{Comparison, RowFunction};
use ticklake_core::{Column, Data, Dictionary, Error, NULL, Result, Text, Type, simd};

use super::compare::{TOLERANCE, booleans, compare, is_among};
use super::{arithmetic, cast, like, zoned};
use crate::aggregate::OfStates;

/// Applies a function to arguments of the types that its signature takes. The result is of type `gives`.
pub(super) fn apply(function: &RowFunction, arguments: &[Column], gives: Type) -> Result<Column> {
    use RowFunction::*;
    let x = &arguments[0];
    Ok(match (function, &arguments[1..]) {
        (Compare(comparison), [y]) => booleans(&compare(*comparison, x, y, TOLERANCE)),
        (In, items) => {
            let matches = items.iter().map(|item| booleans(&compare(Comparison::Equal, x, item, 0.0)));
            matches.reduce(|any, next| lesser_or_greater(&any, &next, true)).unwrap_or_else(|| is_among(x, &[]))
        }
        (Like, [pattern]) => {
            let pattern = like::Pattern::new(pattern.as_text().get(0))?;
            Column::ints(Type::Boolean, x.as_text().map(|text| i64::from(pattern.matches(text))))
        }
        (Lesser | Greater, [y]) => lesser_or_greater(x, y, *function == Greater),
        (IsNull, []) => booleans(&compare(Comparison::Equal, x, &Column::nulls(x.ty(), 1), 0.0)),
        (Coalesce, [y]) if x.len() == 1 && !y.has_nulls() => y.clone(),
        (Coalesce, [y]) => choose(&apply(&IsNull, &arguments[1..], Type::Boolean)?, x, y),
        (If, [then, otherwise]) => choose(x, then, otherwise),
        (Cast(to), []) => cast::cast(x, *to)?,
        (Part(part), []) => cast::part(x, *part),
        (Lookup(table), []) => {
            let text = x.as_text().sorted();
            let entries = text.dictionary().iter().map(|entry| table.get(entry).map_or(entry, String::as_str));
            let entries = Text::plain(entries);
            let dictionary = Dictionary::union([entries.dictionary()]);
            Column::text(gives, text.translated(&entries.dictionary().codes_in(&dictionary), &dictionary))
        }
        (Finish(state), _) => OfStates::new(*state, arguments.len())?.finish_each(arguments)?,
        (Wall(zone), []) => zoned::wall(x, zone)?,
        (Later { count, months, zone }, []) => zoned::later(x, *count, *months, zone)?,
        (Within | Not, _) => return Err(Error::internal("an expression was not checked")),
        (_, []) => arithmetic::unary(function, x)?,
        (_, [y, ..]) => arithmetic::binary(function, x, y, gives)?,
    })
}

/// Null is below everything, so it is the lesser of any pair.
fn lesser_or_greater(x: &Column, y: &Column, is_greater: bool) -> Column {
    match (x.data(), is_greater) {
        (Data::Floats(xs), true) => Column::floats(simd::zip(xs, y.as_floats(), f64::max)),
        (Data::Floats(xs), false) => {
            Column::floats(simd::zip(xs, y.as_floats(), |x, y| if x < y || x.is_nan() { x } else { y }))
        }
        (_, true) => Column::ints(x.ty(), simd::zip(x.as_ints(), y.as_ints(), i64::max)),
        (_, false) => Column::ints(x.ty(), simd::zip(x.as_ints(), y.as_ints(), i64::min)),
    }
}

/// `then` where the condition is true, and `otherwise` where it is false or null.
pub(super) fn choose(condition: &Column, then: &Column, otherwise: &Column) -> Column {
    fn choose<T: Copy>(condition: &[i64], then: &[T], otherwise: &[T]) -> Vec<T> {
        let pairs = simd::zip(then, otherwise, |then, otherwise| (then, otherwise));
        simd::zip(condition, &pairs, |condition, (then, otherwise)| if condition == 1 { then } else { otherwise })
    }
    let condition = condition.as_ints();
    match then.data() {
        Data::Ints(values) => Column::ints(then.ty(), choose(condition, values, otherwise.as_ints())),
        Data::Floats(values) => Column::floats(choose(condition, values, otherwise.as_floats())),
        Data::Text(text) => {
            let texts = Text::unify(&[text, otherwise.as_text()]);
            Column::text(then.ty(), texts[0].with_codes(choose(condition, texts[0].codes(), texts[1].codes())))
        }
    }
}

/// Applies a function that may overflow to each integer that is not null.
pub(super) fn checked(values: &[i64], what: &str, function: impl Fn(i64) -> Option<i64>) -> Result<Vec<i64>> {
    let mut overflowed = false;
    let results = values.iter().map(|&value| {
        let result = if value == NULL { NULL } else { function(value).unwrap_or(NULL) };
        overflowed |= result == NULL && value != NULL;
        result
    });
    let results = results.collect();
    if overflowed { Err(overflow(what)) } else { Ok(results) }
}

pub(super) fn overflow(what: &str) -> Error {
    Error::invalid(format!("overflow: the result of {what} is out of range"))
}
