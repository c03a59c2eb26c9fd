//! Reads q expressions, written as text or as JSON parse trees, and speaks kdb+'s protocol in [`ipc`].
//!
//! Only syntax is checked here: names and types are for [`ticklake_core::expr::bind`]. Every expression that comes out is
//! within the limits of [`check_size`], so it can be walked by recursion.
//!
//! ```
//! let text = ticklake_q::parse("abs price wavg abs volume", 0)?;
//! let tree = ticklake_q::from_tree(&serde_json::json!(["abs", ["wavg", "price", ["abs", "volume"]]]))?;
//! assert_eq!(text, tree);
//! # Ok::<(), ticklake_core::Error>(())
//! ```

mod clause;
mod further;
pub mod ipc;
mod lexer;
mod literal;
mod number;
mod parser;
mod size;
mod tree;
mod words;

pub use clause::{parse_columns, parse_conditions};
pub use further::{TICK_TIME, with_options};
pub use literal::parse_data;
pub use parser::parse;
pub use size::{MAX_LENGTH, MAX_TERMS, balanced, check_size, too_deep};
pub use tree::{abridged, call_from_trees, from_tree};
pub use words::is_callable;
