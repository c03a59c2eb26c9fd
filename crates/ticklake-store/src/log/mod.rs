//! Live appends: a log on disk, and its rows in memory.
//!
//! The root names at most one log, for all tables. An append adds a *frame* to it under the commit lock, and syncs it.
//! Every process, the writer included, sees those rows by reading the frames that it has not read yet. A *flush* writes
//! the rows as segments, and one commit lists those and drops the log, so no snapshot has a row in both or in neither.
//!
//! A commit that changes a table's rows or columns first flushes what the log has of it. So logged rows always have
//! their table's columns, and always arrived after its segments.

mod append;
mod entry;
mod file;
mod flush;
mod keys;
mod memory;
mod tail;

pub(crate) use append::Appenders;
pub(crate) use file::{create, sound_payloads};
pub use flush::{Backlog, Flushed};
pub(crate) use keys::KeyFile;
pub(crate) use memory::LoggedDate;
pub(crate) use tail::Tail;
