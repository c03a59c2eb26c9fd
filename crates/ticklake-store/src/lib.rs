//! A folder of immutable files, and one small file that says which of them count.
//!
//! A table's ticks are kept by UTC date, in segments sorted by id and time. The *root* names a list for each table and
//! month, and each list names its dates' segments. A commit writes and syncs new files, and then replaces the root, so
//! a reader sees all of it or none. Readers take no lock.

mod cold;
mod commit;
mod derived;
mod disk;
mod layout;
mod manifest;
mod segment;
mod snapshot;
mod store;
mod transaction;

pub use derived::{Derivation, Derived};
pub use disk::{Disk, LocalDisk, NewFile};
pub use snapshot::{DateSummary, Loaded, Snapshot};
pub use store::Store;
pub use transaction::{Committed, Load, Transaction, WriteMode};

/// The version of the storage format that this build reads and writes.
pub const FORMAT_VERSION: u32 = 1;
