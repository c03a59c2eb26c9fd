//! A filter's condition, which may read aggregates of all the rows that share some keys: `max bid`, `(max;bid) fby src`.
//!
//! Each aggregate is computed first, by a pass of its own. That is far cheaper than holding every row until it is known.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ticklake_core::expr::{Node, Typed};
use ticklake_core::order::label_rows;
use ticklake_core::{Batch, Column, Data, Dictionary, Expr, Field, NO_ROW, Result, Text};

use crate::Stream;
use crate::eval::{self, Scope};
use crate::ranges::Ranges;

pub(crate) struct Condition {
    /// As the request has it, for showing to people.
    pub(crate) written: Expr,
    /// A boolean over the input's columns and the aggregates'.
    pub(crate) expr: Typed,
    pub(crate) aggregates: Vec<Broadcast>,
}

impl Condition {
    pub(crate) fn new(written: &Expr, expr: Typed) -> Self {
        Self { written: written.clone(), expr, aggregates: Vec::new() }
    }

    /// All that is computed for each row: the aggregates' keys, and the condition itself.
    pub(crate) fn exprs(&self) -> impl Iterator<Item = &Typed> {
        self.aggregates.iter().flat_map(|aggregate| &aggregate.keys).chain([&self.expr])
    }

    /// The columns that are read.
    pub(crate) fn reads(&self) -> Vec<String> {
        eval::columns_of(self.exprs())
    }

    /// Computes the aggregates.
    pub(crate) fn load(&mut self) -> Result<()> {
        for aggregate in &mut self.aggregates {
            if let Some(source) = aggregate.source.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
                aggregate.groups = source.collect("an aggregate in a condition")?;
            }
        }
        Ok(())
    }

    /// The rows where the condition is true. Its other functions of many rows see the groups between `bounds`.
    pub(crate) fn matching(&self, batch: &Batch, bounds: &[u32]) -> Result<Vec<u32>> {
        if self.aggregates.is_empty() {
            return Scope::new(batch, bounds).matching(&self.expr);
        }
        let own = batch.schema().names().zip(batch.columns().iter().cloned()).map(Ok);
        let aggregates = self
            .aggregates
            .iter()
            .map(|aggregate| Ok((aggregate.field.name.as_str(), aggregate.per_row(batch, bounds)?)));
        Scope::new(&Batch::from_columns(own.chain(aggregates).collect::<Result<Vec<_>>>()?), bounds)
            .matching(&self.expr)
    }
}

/// An aggregate for each group, as a column of the rows.
pub(crate) struct Broadcast {
    pub(crate) field: Field,
    keys: Vec<Typed>,
    /// Whether those depend on the id alone.
    is_of_id: bool,
    /// The keys and the aggregate of each group, until they are loaded.
    source: Mutex<Option<Stream>>,
    groups: Batch,
    /// For a lone symbol key, the first dictionary that was met and the aggregate for each of its entries.
    by_code: OnceLock<(Arc<Dictionary>, Column)>,
}

impl Broadcast {
    pub(crate) fn new(keys: Vec<Typed>, is_of_id: bool, source: Stream) -> Self {
        let (field, groups) = (source.schema[keys.len()].clone(), Batch::empty(&source.schema));
        Self { field, keys, is_of_id, groups, source: Mutex::new(Some(source)), by_code: OnceLock::new() }
    }

    /// The aggregate for each of `ids`, if it has no key but the id.
    pub(crate) fn of_ids(&self, id: &str, ids: &Arc<Dictionary>) -> Option<Column> {
        let of_id = |key: &Typed| {
            matches!(&key.node, Node::Column(name) if name == id)
                .then(|| Column::text(key.ty, Text::entries_of(ids.clone())))
        };
        Some(self.look_up(&self.keys.iter().map(of_id).collect::<Option<Vec<_>>>()?, ids.len()))
    }

    /// Each row's aggregate, for ticks whose runs lie between `bounds`.
    fn per_row(&self, batch: &Batch, bounds: &[u32]) -> Result<Column> {
        if !self.is_of_id {
            return self.of_each(batch);
        }
        let runs = Ranges::between(bounds);
        Ok(runs.spread(&self.of_each(&batch.select(&eval::columns_of(&self.keys))?.take(runs.starts))?))
    }

    fn of_each(&self, batch: &Batch) -> Result<Column> {
        let keys = self.keys.iter().map(|key| eval::per_row(key, batch)).collect::<Result<Vec<_>>>()?;
        if let [key] = &keys[..]
            && let Data::Text(text) = key.data()
        {
            let entries = || Column::text(key.ty(), Text::entries_of(text.dictionary().clone()));
            let (dictionary, values) = self
                .by_code
                .get_or_init(|| (text.dictionary().clone(), self.look_up(&[entries()], text.dictionary().len())));
            if Arc::ptr_eq(dictionary, text.dictionary()) {
                return Ok(values.take(text.codes()));
            }
        }
        Ok(self.look_up(&keys, batch.rows()))
    }

    fn look_up(&self, keys: &[Column], rows: usize) -> Column {
        let (known, count) = (self.groups.columns(), self.groups.rows());
        let values = &known[keys.len()];
        if keys.is_empty() {
            return values.take(&vec![0; rows]);
        }
        let joint: Vec<Column> =
            known.iter().zip(keys).map(|(known, key)| Column::concat(key.ty(), &[known, key])).collect();
        let (labels, examples) = label_rows(&joint.iter().collect::<Vec<_>>(), count + rows);
        let mut groups = vec![NO_ROW; examples.len()];
        (0..).zip(&labels[..count]).for_each(|(group, &label)| groups[label as usize] = group);
        values.take_or_null(&labels[count..].iter().map(|&label| groups[label as usize]).collect::<Vec<_>>())
    }
}
