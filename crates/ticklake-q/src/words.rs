//! The names of functions, and why the rest of q is refused.

use ticklake_core::Error;
use ticklake_core::Result;
use ticklake_core::expr::Function;

use crate::further::{self, is_further};

/// Whether `name` is a function, and so reserved in q text.
pub(crate) fn is_function(name: &str) -> bool {
    matches!(name, "enlist" | "$") || Function::named(name).is_some()
}

/// Whether a parse tree may call `name`.
pub fn is_callable(name: &str) -> bool {
    is_function(name) || is_further(name)
}

/// The function called `name`.
pub(crate) fn function(name: &str) -> Result<Function> {
    Function::named(name).ok_or_else(|| not_a_function(name))
}

/// The cast to the type, or the part of a time, called `name`.
pub(crate) fn cast(name: &str) -> Result<Function> {
    Function::cast(name)
        .ok_or_else(|| Error::invalid(format!("there is no cast to \"{name}\", as there is to long or date")))
}

/// The kind of thing that `word` is in q, if it is a kind that is left out.
pub(crate) fn left_out(word: &str) -> Option<&'static str> {
    Some(match word {
        "{" | "}" => "lambdas",
        "'" | "/" | "\\" | "each" | "peach" | "over" | "scan" | "prior" => "iterators",
        ":" | "set" => "assignments",
        "," | "aj" | "ej" | "ij" | "lj" | "pj" | "uj" | "wj" => "joins",
        "system" | "value" | "eval" | "get" | "hopen" | "read0" | "read1" | "getenv" | "exit" => "system calls",
        "select" | "exec" | "update" | "delete" => "q-SQL statements",
        _ => return None,
    })
}

/// The refusal of a word that stands where a function should.
pub(crate) fn not_a_function(word: &str) -> Error {
    let respelling = match word {
        "/" => "; to divide, write %",
        "==" => "; write =",
        "!=" => "; write <>",
        "&&" => "; write &",
        "||" => "; write |",
        "**" => "; write xexp",
        "'" => "; text goes in double quotes",
        "mean" | "average" => "; write avg",
        "median" => "; write med",
        "std" | "stddev" => "; write dev or sdev",
        _ => "",
    };
    match left_out(word) {
        Some(kind) => Error::invalid(format!("\"{word}\" is refused: {kind} are not supported{respelling}")),
        None if is_further(word) => Error::invalid(format!("{word} takes its arguments in brackets, as in {word}[x]")),
        None if respelling.is_empty() && word.starts_with(char::is_alphabetic) => {
            Error::invalid(format!("\"{word}\" is not a function"))
                .suggest(word, Function::names().chain(further::names()))
        }
        None => Error::invalid(format!("\"{word}\" is not a function{respelling}")),
    }
}
