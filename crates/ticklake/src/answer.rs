//! A query's result, computed as it is read.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Schema, SchemaRef};
use ticklake_core::plan::Query;
use ticklake_core::time::Zone;
use ticklake_core::{Batch, Context, Error, Result};
use ticklake_engine::{Results, Stream};

/// The rows that answer a request. They come from the one snapshot on which the query started, however late they are read.
pub struct Answer {
    stream: Stream,
    /// The zone in which each column's timestamps are shown.
    zones: Arc<[Zone]>,
    schema: SchemaRef,
    /// How many of the first columns are keys.
    pub(crate) keys: usize,
    pub(crate) context: Context,
}

impl Answer {
    pub(crate) fn new(stream: Stream, query: &Query, context: Context) -> Self {
        let is_zoned =
            |name: &str| query.zoned_columns.as_ref().is_none_or(|zoned| zoned.iter().any(|column| column == name));
        let zones: Arc<[Zone]> =
            stream.schema().names().map(|name| if is_zoned(name) { query.zone.clone() } else { Zone::UTC }).collect();
        let fields = stream
            .schema()
            .iter()
            .zip(&*zones)
            .map(|(field, zone)| Field::new(&field.name, field.ty.to_arrow(zone), true));
        Self { schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())), stream, zones, keys: query.keys, context }
    }

    /// The columns, as Arrow types.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The columns, as Ticklake's types.
    pub fn columns(&self) -> &ticklake_core::Schema {
        self.stream.schema()
    }

    /// The zone in which each column's timestamps are shown.
    pub fn zones(&self) -> &Arc<[Zone]> {
        &self.zones
    }

    /// The rows in batches, none of them empty. Only a few are held at a time.
    pub fn batches(self) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        let context = self.context.clone();
        self.in_arrow(move |batch, bytes| Ok((batch, context.hold(bytes)?))).given_away().map(|held| Ok(held?.0))
    }

    /// All the rows.
    ///
    /// # Errors
    /// If the query fails, or its result is larger than the memory limit.
    pub fn collect(self) -> Result<Vec<RecordBatch>> {
        let (context, mut held) = (self.context.clone(), 0);
        let hold = |batch: Result<(RecordBatch, usize)>| {
            let (batch, bytes) = batch?;
            held += bytes;
            context.check_memory(held, "a result that is not streamed").map(|()| batch)
        };
        self.in_arrow(|batch, bytes| Ok((batch, bytes))).eagerly().map(hold).collect()
    }

    /// Streams `convert` of each batch that has rows, in order. It runs in parallel, on the workers.
    pub(crate) fn map<T: Send + 'static>(
        self,
        convert: impl Fn(Batch) -> Result<T> + Send + Sync + 'static,
    ) -> Results<T> {
        self.stream.deliver(convert)
    }

    fn in_arrow<T: Send + 'static>(
        self,
        with_bytes: impl Fn(RecordBatch, usize) -> Result<T> + Send + Sync + 'static,
    ) -> Results<T> {
        let (schema, zones) = (self.schema(), self.zones.clone());
        self.map(move |batch| {
            let arrays = batch
                .columns()
                .iter()
                .zip(&*zones)
                .map(|(column, zone)| column.to_arrow(zone))
                .collect::<Result<_>>()?;
            let options = RecordBatchOptions::new().with_row_count(Some(batch.rows()));
            let arrow = RecordBatch::try_new_with_options(schema.clone(), arrays, &options).map_err(Error::internal)?;
            with_bytes(arrow, batch.bytes())
        })
    }
}
