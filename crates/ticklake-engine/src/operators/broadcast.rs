//! Gives each row an aggregate of all the rows that share its keys, as `max bid` or `(max;bid) fby src` in a condition do.
//!
//! The aggregate is computed first, by a pass of its own. That is far cheaper than holding every row until it is known.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use ticklake_core::expr::Typed;
use ticklake_core::order::Grouping;
use ticklake_core::{Batch, Column, Data, Field, NO_ROW, Result};

use crate::{Stream, eval};

pub(crate) struct Broadcast {
    /// The column that is added.
    pub(crate) field: Field,
    pub(super) keys: Vec<Typed>,
    /// The keys and the aggregate of each group, until they are loaded.
    source: Mutex<Option<Stream>>,
    groups: Batch,
}

impl Broadcast {
    pub(crate) fn new(name: &str, keys: Vec<Typed>, source: Stream) -> Self {
        let field = Field::new(name, source.schema[keys.len()].ty);
        Self { field, keys, groups: Batch::empty(&source.schema), source: Mutex::new(Some(source)) }
    }

    pub(super) fn load(&mut self) -> Result<()> {
        if let Some(source) = self.source.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            self.groups = source.collect("an aggregate for each row")?;
        }
        Ok(())
    }

    /// The batch with the column added.
    pub(super) fn apply(&self, batch: &Batch) -> Result<Batch> {
        let keys = self.keys.iter().map(|key| eval::per_row(key, batch)).collect::<Result<Vec<_>>>()?;
        let (known, values) = self.groups.columns().split_at(keys.len());
        let count = self.groups.rows() as u32;
        let groups = match (&keys[..], keys.first().map(Column::data)) {
            ([], _) => vec![if count > 0 { 0 } else { NO_ROW }; batch.rows()],
            ([_], Some(Data::Text(text))) if (count as usize) < batch.rows() => {
                let groups: HashMap<&str, u32> = known[0].as_text().iter().zip(0..).collect();
                text.map(|key| groups.get(key).copied().unwrap_or(NO_ROW))
            }
            _ => {
                // A known group comes before the rows that have its keys.
                let joint: Vec<Column> =
                    known.iter().zip(&keys).map(|(known, key)| Column::concat(key.ty(), &[known, key])).collect();
                let grouping = Grouping::by(&joint.iter().collect::<Vec<_>>(), joint[0].len());
                let firsts = grouping.firsts();
                grouping.labels()[count as usize..]
                    .iter()
                    .map(|&label| Some(firsts[label as usize]).filter(|first| *first < count).unwrap_or(NO_ROW))
                    .collect()
            }
        };
        let columns = batch.schema().names().zip(batch.columns().iter().cloned());
        Ok(Batch::from_columns(columns.chain([(self.field.name.as_str(), values[0].take_or_null(&groups))])))
    }
}
