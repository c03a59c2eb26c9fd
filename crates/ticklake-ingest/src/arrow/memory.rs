//! Batches from the caller, which can be read only once.

use std::sync::{Mutex, PoisonError};

use arrow_array::RecordBatchReader;
use arrow_schema::ArrowError;
use ticklake_core::{Context, Error, Result};

use super::{contents, decoded, serial_pieces};
use crate::piece::{Format, Pieces};
use crate::source::Contents;

struct Memory(Mutex<Option<Pieces>>);

pub(crate) fn open_memory(mut reader: Box<dyn RecordBatchReader + Send>, context: &Context) -> Result<Contents> {
    let schema = reader.schema();
    let first = decoded(|| reader.next().transpose())?;
    let declared = schema.clone();
    let batches = first.clone().map(Ok).into_iter().chain(reader).map(move |batch| {
        let batch = batch?;
        let types = batch.columns().iter().map(|column| column.data_type());
        match types.eq(declared.fields().iter().map(|field| field.data_type())) {
            true => Ok((batch, 0)),
            false => Err(ArrowError::SchemaError("a batch does not have the columns of its reader".to_owned())),
        }
    });
    let sample = first.filter(|batch| batch.num_columns() == schema.fields().len());
    Ok(contents(Memory(Mutex::new(Some(serial_pieces(batches, 0, context)))), &schema, sample.as_ref()))
}

impl Format for Memory {
    fn pieces(&self, _: usize, _: &Context) -> Result<Pieces> {
        let pieces = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        pieces.ok_or_else(|| Error::internal("Arrow batches were read twice"))
    }
}
