//! Runs a [`Plan`](ticklake_core::plan::Plan).
//!
//! Ticks are stored by id and time, so a bucket or a window is a range of rows: found by search, not by hashing, and
//! folded by a vectorised loop. Work is cut into *morsels* by the data alone and merged in order, so one snapshot gives
//! the same bits on any number of threads.
//!
//! - `planner` turns a plan into a [`Stream`] of tasks, leaving a scan's order open until an operator needs one.
//! - `scan` cuts ticks into regions and reads them.
//! - `search` finds where edges fall among times, and `lanes` holds the explicit vectors.
//! - `eval` computes expressions, and `aggregate` defines each aggregate once.
//! - `group`, `series` and `operators` are the operators.

mod aggregate;
mod eval;
mod feed;
mod group;
mod lanes;
mod operators;
mod planner;
mod ranges;
mod scan;
mod search;
mod series;
mod stream;

use std::sync::{Arc, Mutex, PoisonError};

pub use eval::check_constants;
use planner::{Planner, Wanted};
use scan::Options;
pub use scan::hold;
pub use stream::{Results, Stream};
use ticklake_core::expr::{Shape, State, bind};
use ticklake_core::plan::Query;
use ticklake_core::{Catalog, Context, Error, Expr, Result, Schema, Value};

/// About how many rows one task works on: enough to outweigh its set-up, few enough to stay in cache.
const MORSEL_ROWS: usize = 1 << 16;

/// Starts a query. Every type error is found here, and rows are read as the stream is consumed.
///
/// # Errors
/// If the plan does not fit the tables.
pub fn run(query: &Query, catalog: Arc<dyn Catalog>, context: &Context) -> Result<Stream> {
    let options = Options { as_written: query.as_written, ..Options::default() };
    Planner { catalog, context: context.clone(), options }.stream(&query.plan, &Wanted::All)
}

/// Describes a query for people: what each of its scans would read, and then its steps. No tick is read.
///
/// # Errors
/// If the plan does not fit the tables, or an index that it needs is damaged.
pub fn explain(query: &Query, catalog: Arc<dyn Catalog>, context: &Context) -> Result<String> {
    let descriptions = Arc::new(Mutex::new(Vec::new()));
    let options = Options { as_written: query.as_written, descriptions: Some(descriptions.clone()), purpose: None };
    let stream = Planner { catalog, context: context.clone(), options }.stream(&query.plan, &Wanted::All)?;
    stream.deliver(|_| Ok(())).next().transpose()?;
    let scans: String =
        descriptions.lock().unwrap_or_else(PoisonError::into_inner).iter().map(|scan| format!("{scan}\n")).collect();
    Ok(format!("{scans}to carry out\n  {}", query.plan.to_string().replace('\n', "\n  ")))
}

/// The value of an expression that reads no column, such as `.z.d+09:30`.
///
/// # Errors
/// If it does read one, or has a type error or overflows.
pub fn constant(expr: &Expr) -> Result<Value> {
    match bind(expr, &Schema::default())? {
        typed if typed.shape == Shape::Constant => eval::constant(&typed),
        _ => Err(Error::invalid(format!("{expr} is not one value"))),
    }
}

/// The value that an expression which reduces rows of `schema` has over none.
///
/// # Errors
/// If it has a type error, or a value for each row.
pub fn of_nothing(expr: &Expr, schema: &Schema) -> Result<Value> {
    let typed = bind(expr, schema)?;
    match typed.ty.stored() {
        _ if typed.shape == Shape::Row => Err(Error::invalid(format!("{expr} is not one value"))),
        ty => eval::of_nothing(&typed.cast(ty), schema),
    }
}

/// How many long columns hold a state, or 0 if its aggregate has none of that kind.
pub fn words_of(state: State) -> usize {
    aggregate::mergeable(state.aggregate, &[state.input]).and_then(|aggregate| aggregate.words()).unwrap_or(0)
}
