//! SQL databases as a gateway's back ends, through ADBC drivers that are loaded when they are first needed.
//!
//! SQL's nulls, floats, text and times are not q's, so the database computes nothing. It only narrows which ticks are
//! fetched, by conditions that keep at least the rows that q would. The engine then tests them again, and does the rest.
//!
//! - `table` says what a SQL table's columns are here, and `select`, `condition` and `subject` write queries in a `dialect`.
//! - `driver` finds a driver, `pool` keeps its connections, and `session` runs one request's queries, under a `watch`.

mod backend;
mod condition;
mod dialect;
mod driver;
mod pool;
mod select;
mod session;
mod statement;
mod subject;
mod table;
#[cfg(test)]
mod tests;
mod times;
mod watch;

pub use backend::SqlDatabase;
pub use driver::find_drivers_in;
