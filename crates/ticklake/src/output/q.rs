//! An answer as a table of kdb+'s protocol.

use ticklake_core::Result;
use ticklake_q::ipc::{Encoded, Table};

use crate::Answer;

impl Answer {
    /// All the rows, encoded for q. The keys of `getdata` are the table's keys.
    ///
    /// # Errors
    /// If the query fails, q cannot hold a value, or the result is larger than the memory limit or than a q message.
    pub fn into_q(self) -> Result<Table> {
        let (context, zones) = (self.context.clone(), self.zones().clone());
        let mut table = Table::new(self.columns().clone(), self.keys);
        for batch in self.map(move |batch| Encoded::new(&batch, &zones)).eagerly() {
            table.push(batch?)?;
            context.check_memory(table.bytes(), "a result over q IPC")?;
        }
        Ok(table)
    }
}
