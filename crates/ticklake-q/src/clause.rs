//! Clauses: phrases separated by commas.

use std::collections::{HashMap, HashSet};

use ticklake_core::expr::{Function, RowFunction};
use ticklake_core::plan::Named;
use ticklake_core::{Error, Expr, Result};

use crate::parser::Parser;

/// Reads a where clause, whose phrases have no names.
///
/// # Errors
/// As [`parse`](crate::parse).
pub fn parse_conditions(text: &str, now: i64) -> Result<Vec<Expr>> {
    phrases(text, now, Parser::phrase)
}

/// Reads a select or by clause, whose phrases are `name:expr` or get the name that q would give them.
///
/// # Errors
/// As [`parse`](crate::parse), and if a phrase is given a name that an earlier one has.
pub fn parse_columns(text: &str, now: i64) -> Result<Vec<Named>> {
    let mut taken = HashSet::new();
    let mut suffixes: HashMap<String, usize> = HashMap::new();
    phrases(text, now, |parser| {
        let (label, expr) = (parser.label()?, parser.phrase()?);
        let stem = label.unwrap_or_else(|| default_name(&expr));
        let mut name = stem.to_owned();
        while !taken.insert(name.clone()) {
            if label.is_some() {
                return Err(Error::invalid(format!("the name \"{name}\" is used twice")));
            }
            let suffix = suffixes.entry(stem.to_owned()).or_default();
            *suffix += 1;
            name = format!("{stem}{suffix}");
        }
        Ok(Named { name, expr })
    })
}

fn phrases<'a, T>(text: &'a str, now: i64, mut read: impl FnMut(&mut Parser<'a>) -> Result<T>) -> Result<Vec<T>> {
    let mut parser = Parser::new(text, now)?;
    let mut phrases = vec![read(&mut parser)?];
    while parser.skip(",") {
        phrases.push(read(&mut parser)?);
    }
    parser.expect("")?;
    Ok(phrases)
}

fn default_name(expr: &Expr) -> &str {
    use RowFunction::{Add, Divide, Greater, Lesser, Multiply, Subtract};
    let namesake = match expr {
        Expr::Column(name) if name != "i" => return name.rsplit('.').next().unwrap_or(name),
        Expr::Call(Function::Row(Add | Subtract | Multiply | Divide | Lesser | Greater), arguments) => {
            arguments.first()
        }
        Expr::Call(_, arguments) => arguments.last(),
        _ => None,
    };
    namesake.map_or("x", default_name)
}
