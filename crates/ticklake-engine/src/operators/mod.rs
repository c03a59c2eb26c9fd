//! The operators that need no grouping of their own.

mod condition;
mod correct;
mod fill;
mod order;
mod sort;
mod step;
mod top;

pub(crate) use condition::{Broadcast, Condition};
pub(crate) use correct::Amendments;
pub(crate) use fill::{fill, fill_reads};
pub(crate) use order::{append, beside, limit, number};
pub(crate) use sort::sort;
pub(crate) use step::{Step, bind_column, is_row_wise};
pub(crate) use top::Top;
