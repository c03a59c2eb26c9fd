//! Arranges the rows of one or more inputs so that each id and key is a range of each.

use std::ops::Range;

use ticklake_core::expr::Typed;
use ticklake_core::order::Grouping;
use ticklake_core::{Batch, Column, Error, Result, Schema, Type};

use crate::eval::{self, Scope};
use crate::ranges::Ranges;
use crate::scan::Runs;

/// An input's rows by id, then keys, then time. An id and its keys are a *group*, and every input has the same groups.
pub(super) struct Aligned {
    pub(super) batch: Batch,
    /// Where each group starts, and then the number of rows. A group may have no rows.
    pub(super) bounds: Vec<u32>,
    /// Each group's id.
    pub(super) ids: Vec<u32>,
    /// Each row's place before it was arranged, if there are keys.
    pub(super) origins: Option<Vec<u32>>,
    /// Each row's keys.
    pub(super) keys: Vec<Column>,
}

impl Aligned {
    pub(super) fn groups(&self) -> Ranges<'_> {
        Ranges::between(&self.bounds)
    }

    pub(super) fn rows_of(&self, group: usize) -> Range<usize> {
        self.bounds[group] as usize..self.bounds[group + 1] as usize
    }

    pub(super) fn scope(&self) -> Scope<'_> {
        Scope::new(&self.batch, &self.bounds)
    }

    pub(super) fn origin(&self, row: usize) -> usize {
        self.origins.as_ref().map_or(row, |origins| origins[row] as usize)
    }
}

/// Aligns inputs, each with its keys, which are of the same types in all. With no keys, each of `ids` is a group.
pub(super) fn align(inputs: Vec<(Batch, &Runs, &[Typed])>, ids: &Range<u32>) -> Result<Vec<Aligned>> {
    if inputs[0].2.is_empty() {
        let aligned = |(batch, runs, _): (Batch, &Runs, _)| {
            let bounds = (ids.start..=ids.end)
                .map(|id| runs.bounds[runs.ids.partition_point(|&earlier| earlier < id)])
                .collect();
            Aligned { batch, bounds, ids: ids.clone().collect(), origins: None, keys: Vec::new() }
        };
        return Ok(inputs.into_iter().map(aligned).collect());
    }
    let keys_of = |(batch, runs, keys): &(Batch, &Runs, &[Typed])| {
        let ids = Column::ints(Type::Long, runs.ranges().repeat(|run| i64::from(runs.ids[run])));
        [Ok(ids)].into_iter().chain(keys.iter().map(|key| eval::per_row(key, batch))).collect::<Result<Vec<_>>>()
    };
    let keys = inputs.iter().map(keys_of).collect::<Result<Vec<_>>>()?;
    let joint = |key: usize| Column::concat(keys[0][key].ty(), &keys.iter().map(|keys| &keys[key]).collect::<Vec<_>>());
    let joint: Vec<Column> = (0..keys[0].len()).map(joint).collect();
    let grouping = Grouping::by(&joint.iter().collect::<Vec<_>>(), joint[0].len());
    let ids: Vec<u32> = grouping.firsts().iter().map(|&row| joint[0].as_ints()[row as usize] as u32).collect();

    let mut offset = 0;
    let aligned = |((batch, ..), keys): ((Batch, &Runs, &[Typed]), &Vec<Column>)| {
        let own = offset..offset + batch.rows() as u32;
        offset = own.end;
        let (mut origins, mut bounds) = (Vec::with_capacity(batch.rows()), vec![0]);
        for rows in grouping.iter() {
            origins.extend(rows.iter().filter(|row| own.contains(row)).map(|row| row - own.start));
            bounds.push(origins.len() as u32);
        }
        let keys = keys[1..].iter().map(|key| key.take(&origins)).collect();
        Aligned { batch: batch.take(&origins), bounds, ids: ids.clone(), origins: Some(origins), keys }
    };
    Ok(inputs.into_iter().zip(&keys).map(aligned).collect())
}

/// Each input's key columns, converted to the types that hold them all.
pub(super) fn shared_keys(names: &[String], inputs: &[&Schema]) -> Result<Vec<Vec<Typed>>> {
    let widest = |name: &String| {
        inputs.iter().try_fold(inputs[0].field(name)?.ty, |widest, input| {
            let ty = input.field(name)?.ty;
            widest.widen(ty).ok_or_else(|| Error::invalid(format!("the key {name} is both a {widest} and a {ty}")))
        })
    };
    let types = names.iter().map(widest).collect::<Result<Vec<_>>>()?;
    let keys = |input: &&Schema| {
        names.iter().zip(&types).map(|(name, ty)| Ok(Typed::column(name, input.field(name)?.ty).cast(*ty))).collect()
    };
    inputs.iter().map(keys).collect()
}
