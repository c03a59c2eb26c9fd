//! Parse trees in JSON: `["wavg", "volume", ["abs", "price"]]`.
//!
//! A string is a column, so that a misspelt one is refused and never taken as text. Text is enlisted, as in q: `["IBM"]`.

use serde_json::{Map, Value as Json};
use ticklake_core::expr::MAX_DEPTH;
use ticklake_core::{Error, Expr, Result, Value};

use crate::further::is_further;
use crate::{check_size, too_deep, with_options, words};

/// Reads a parse tree.
///
/// # Errors
/// If a function is unknown, or the tree is malformed or too large.
pub fn from_tree(tree: &Json) -> Result<Expr> {
    check_size(node(tree, 1)?)
}

/// Reads a call whose function is given apart from the trees of its arguments.
///
/// # Errors
/// As [`from_tree`].
pub fn call_from_trees(function: &str, arguments: &[Json]) -> Result<Expr> {
    check_size(call(function, arguments, 1)?)
}

/// JSON text for a message, cut short if it is long.
pub fn abridged(json: &Json) -> String {
    const LONGEST: usize = 100;
    let text = json.to_string();
    if text.len() > LONGEST { format!("{}…", &text[..text.floor_char_boundary(LONGEST)]) } else { text }
}

fn node(tree: &Json, depth: usize) -> Result<Expr> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    Ok(match tree {
        Json::Null => Expr::Literal(Value::Null),
        Json::Bool(value) => Expr::literal(*value),
        Json::Number(number) => match number.as_i64() {
            Some(long) => Expr::literal(long),
            None => Expr::literal(number.as_f64().unwrap_or(f64::NAN)),
        },
        Json::String(name) => Expr::column(name),
        Json::Array(items) => match &items[..] {
            [Json::String(text)] if !matches!(text.as_str(), "count" | "firstTime" | "lastTime") => {
                Expr::literal(text.as_str())
            }
            [Json::String(function), arguments @ ..] => call(function, arguments, depth)?,
            [Json::Array(items)] => list(items, depth)?,
            items => list(items, depth)?,
        },
        Json::Object(_) => {
            return Err(Error::invalid(format!("expected a column, a value or a call, not {}", abridged(tree))));
        }
    })
}

/// Reads a tree in a place where a string is text.
fn text_or_node(tree: &Json, depth: usize) -> Result<Expr> {
    tree.as_str().map_or_else(|| node(tree, depth), |text| Ok(Expr::literal(text)))
}

fn list(items: &[Json], depth: usize) -> Result<Expr> {
    items.iter().map(|item| text_or_node(item, depth + 1)).collect::<Result<_>>().map(Expr::List)
}

fn call(name: &str, arguments: &[Json], depth: usize) -> Result<Expr> {
    let argument = |tree| node(tree, depth + 1);
    let text = |tree| text_or_node(tree, depth + 1);
    let malformed_cast = || Error::invalid("$ takes a type and a value, as in [\"$\", \"long\", \"price\"]");
    match (name, arguments) {
        ("enlist", [item]) => text(item),
        ("enlist", items) => list(items, depth),
        ("like", [value, pattern]) => Ok(Expr::call(words::function(name)?, [argument(value)?, text(pattern)?])),
        ("$", [ty, value]) => match text(ty)? {
            Expr::Literal(Value::Text(ty)) => Ok(Expr::call(words::cast(&ty)?, [argument(value)?])),
            _ => Err(malformed_cast()),
        },
        ("$", _) => Err(malformed_cast()),
        (_, [arguments @ .., Json::Object(options)]) => {
            with_options(name, arguments.iter().map(argument).collect::<Result<_>>()?, options)
        }
        _ if is_further(name) => {
            with_options(name, arguments.iter().map(argument).collect::<Result<_>>()?, &Map::new())
        }
        _ => Ok(Expr::Call(words::function(name)?, arguments.iter().map(argument).collect::<Result<_>>()?)),
    }
}
