//! A folder of immutable files, and one small file that says which of them count.
//!
//! A table's ticks are kept by UTC date, in segments sorted by id and time. The *root* names a list for each table and
//! month, and each list names its dates' segments. A commit writes and syncs new files, and then replaces the root, so
//! a reader sees all of it or none. Live appends go to a log that the root names. Readers never wait for writers.

mod backup;
mod cold;
mod commit;
mod compact;
mod derived;
mod disk;
mod draft;
mod layout;
mod log;
mod manifest;
mod mark;
mod reclaim;
mod segment;
mod snapshot;
mod store;
mod transaction;
mod verify;

pub use backup::Copied;
pub use cold::{Moved, Published, S3Url, Tier};
pub use compact::{Effort, Merged};
pub use derived::{Derivation, Derived};
pub use disk::{Access, Disk, LocalDisk, NewFile, OpenFile};
pub use log::{Backlog, Flushed};
pub use mark::Mark;
pub use reclaim::Swept;
pub use snapshot::{DateSummary, Loaded, Snapshot};
pub use store::Store;
pub use transaction::{Committed, Load, Transaction, WriteMode};
pub use verify::Verified;

/// The version of the storage format that this build reads and writes.
const FORMAT_VERSION: u32 = 1;
