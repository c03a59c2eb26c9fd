//! The operators that concern rows' places: appending, numbering and limiting.

use std::collections::VecDeque;

use ticklake_core::{Batch, Column, Error, Field, Result, Schema, Type};

use crate::Stream;
use crate::stream::{Task, in_morsels};

/// One stream's rows and then another's, whose columns are matched by name.
pub(crate) fn append(first: Stream, next: Stream) -> Result<Stream> {
    let schema = first.schema.clone();
    for field in schema.iter() {
        let ty = next.schema.field(&field.name)?.ty;
        if ty != field.ty && !(ty.is_text() && field.ty.is_text()) {
            return Err(Error::invalid(format!("{} is both a {} and a {ty}", field.name, field.ty)));
        }
    }
    let next = next.map(schema.clone(), move |batch| {
        let columns = schema.iter().map(|field| Ok(batch.column(&field.name)?.clone().with_type(field.ty)));
        Ok(Batch::new(schema.clone(), columns.collect::<Result<_>>()?, batch.rows()))
    });
    Ok(Stream { tasks: Box::new(first.tasks.chain(next.tasks)), ..first })
}

/// One stream's columns, and those of another of as many rows that it lacks.
pub(crate) fn beside(first: Stream, other: Stream) -> Stream {
    let added: Vec<String> = other.schema.names().filter(|name| !first.schema.has(name)).map(str::to_owned).collect();
    let schema: Schema =
        first.schema.iter().chain(other.schema.iter().filter(|field| added.contains(&field.name))).cloned().collect();
    first.defer(schema.clone(), move |first| {
        let (first, other) =
            (first.collect("joining two results")?, other.collect("joining two results")?.select(&added)?);
        if first.rows() != other.rows() {
            return Err(Error::invalid("two results cannot stand side by side: their rows differ in number"));
        }
        Ok(in_morsels(&Batch::new(schema, [first.columns(), other.columns()].concat(), first.rows())))
    })
}

pub(crate) fn number(input: Stream, name: &str) -> Stream {
    let schema: Schema = input.schema.iter().cloned().chain([Field::new(name, Type::Long)]).collect();
    let (context, numbered, mut next) = (input.context.clone(), schema.clone(), 0);
    let tasks = input.deliver(Ok).map(move |batch| {
        let (batch, schema) = (batch?, numbered.clone());
        let (rows, first) = (batch.rows(), next);
        next += rows as i64;
        Ok(Task::new(rows, move || {
            let mut columns = batch.into_columns();
            columns.push(Column::ints(Type::Long, (first..first + rows as i64).collect::<Vec<_>>()).null_free(true));
            Ok(Batch::new(schema, columns, rows))
        }))
    });
    Stream { schema, tasks: Box::new(tasks), context }
}

/// Runs no more of the input than it must: from the front, or for a negative limit from the back.
pub(crate) fn limit(input: Stream, rows: i64) -> Stream {
    let (schema, context) = (input.schema.clone(), input.context.clone());
    let count = usize::try_from(rows.unsigned_abs()).unwrap_or(usize::MAX);
    if rows >= 0 {
        let tasks = first_rows(input, count, |batch, rows| batch.slice(0..rows)).map(|batch| batch.map(Task::ready));
        return Stream { schema, tasks: Box::new(tasks), context };
    }
    input.defer(schema, move |input| {
        let tasks = input.tasks.collect::<Result<Vec<_>>>()?;
        let backwards = Stream { tasks: Box::new(tasks.into_iter().rev().map(Ok)), ..input };
        let (mut kept, mut bytes) = (VecDeque::new(), 0);
        for batch in first_rows(backwards, count, |batch, rows| batch.slice(batch.rows() - rows..batch.rows())) {
            let batch = batch?;
            bytes += batch.bytes();
            context.check_memory(bytes, "a negative limit")?;
            kept.push_front(Task::ready(batch));
        }
        Ok(kept.into())
    })
}

/// The batches up to `count` rows, of which `cut` takes so many from the last.
fn first_rows(input: Stream, mut count: usize, cut: fn(&Batch, usize) -> Batch) -> impl Iterator<Item = Result<Batch>> {
    let mut batches = input.deliver(Ok);
    std::iter::from_fn(move || {
        let batch = (count > 0).then(|| batches.next())??;
        Some(batch.map(|batch| {
            let rows = batch.rows().min(count);
            count -= rows;
            cut(&batch, rows)
        }))
    })
}
