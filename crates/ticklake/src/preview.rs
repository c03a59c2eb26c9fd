//! The first rows of a dry run.

use std::fmt::{self, Display};

use arrow_array::RecordBatch;
use ticklake_core::time::Zone;
use ticklake_core::{Batch, Error, Result};

use crate::output::lay_out;

/// The first rows of an ingest as they would be stored, in the order of their input. Times are UTC.
#[derive(Debug, Clone, PartialEq)]
pub struct Preview(pub(crate) Batch);

impl Preview {
    /// How many rows there are at most.
    pub const ROWS: usize = 10;

    /// The rows, as a query would give them.
    ///
    /// # Errors
    /// If Arrow cannot hold a value.
    pub fn to_arrow(&self) -> Result<RecordBatch> {
        let columns = self.0.schema().names().zip(self.0.columns());
        let columns = columns.map(|(name, column)| Ok((name, column.to_arrow(&Zone::UTC)?, true)));
        RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>>>()?).map_err(Error::internal)
    }
}

/// Aligned columns, for people.
impl Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows: Vec<Batch> = (0..self.0.rows()).map(|row| self.0.slice(row..row + 1)).collect();
        lay_out(self.0.schema(), &rows, &vec![Zone::UTC; self.0.schema().len()], None).fmt(f)
    }
}
