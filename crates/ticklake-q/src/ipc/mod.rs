//! kdb+'s IPC protocol, as a server needs it. Nothing here reads or writes a socket, and nothing is evaluated.
//!
//! ```text
//! bytes -> Header -> Body -> Object -> Call -> a JSON request, or Rows for a table
//! batches -> Encoded -> Writer -> buffers
//! ```
//!
//! An [`Object`] borrows its vectors from the message, and a reply shares the 64-bit columns of a result, so a value is
//! copied at most once in each direction.

mod call;
mod encode;
mod frame;
mod function;
mod object;
mod request;
mod rows;
mod vector;
mod write;

pub use arrow_buffer::Buffer;
pub use call::Call;
pub use encode::{Encoded, Table};
pub use frame::{Body, Greeting, Header, Mode};
pub use object::{MAX_NESTING, MAX_OBJECTS, Object};
pub use rows::{MAX_CELLS, Rows};
use ticklake_core::Error;
pub use vector::{Kind, Vector};
pub use write::Writer;

const LIST: u8 = 0;
const TABLE: u8 = 98;
const DICTIONARY: u8 = 99;
const UNARY: u8 = 101;
const ERROR: u8 = 128;

/// The refusal of bytes that no q process would send.
fn malformed(why: impl std::fmt::Display) -> Error {
    Error::invalid(format!("malformed message: {why}"))
}
