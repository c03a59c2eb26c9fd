//! Runs a [`Plan`].
//!
//! Ticks are stored by id and time, so a bucket or a window is a range of rows: found by search, not by hashing, and
//! folded by a vectorised loop. Work is cut into *morsels* by the data alone and merged in order, so one snapshot gives
//! the same bits on any number of threads.
//!
//! - `planner` turns a plan into a [`Stream`] of tasks, leaving a scan's order open until an operator needs one.
//! - `scan` cuts ticks into regions and reads them.
//! - `eval` computes expressions, and `aggregate` defines each aggregate once.
//! - `group`, `series` and `operators` are the operators.

mod aggregate;
mod eval;
mod group;
mod lanes;
mod operators;
mod planner;
mod ranges;
mod scan;
mod series;
mod stream;

use std::sync::Arc;

pub use stream::{Results, Stream};
use ticklake_core::plan::Plan;
use ticklake_core::{Catalog, Context, Result};

/// About how many rows one task works on: enough to outweigh its set-up, few enough to stay in cache.
const MORSEL_ROWS: usize = 1 << 16;

/// Starts a plan. Every type error is found here, and rows are read as the stream is consumed.
///
/// # Errors
/// If the plan does not fit the tables, or a file that it needs is damaged.
pub fn run(plan: &Plan, catalog: Arc<dyn Catalog>, context: &Context) -> Result<Stream> {
    planner::Planner { catalog, context: context.clone() }.stream(plan, &planner::Wanted::All)
}
