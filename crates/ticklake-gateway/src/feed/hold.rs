//! Keeps ticks that have arrived as segments, for the operators that read ticks by id or more than once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ticklake_core::time::ALL_TIME;
use ticklake_core::{Batches, Catalog, Context, Error, Result, Segment, Table};
use ticklake_engine::Stream;
use ticklake_store::{Store, WriteMode};

/// The segments of a table's ticks. They are in memory while `held`, which a query's scans share, is within a quarter of
/// the limit. Otherwise they are temporary files, which have no name once they are mapped.
pub(crate) fn hold(
    mut batches: Batches,
    table: &Table,
    held: &AtomicUsize,
    context: &Context,
) -> Result<Vec<Arc<dyn Segment>>> {
    let (mut first, mut bytes) = (Vec::new(), 0);
    while held.load(Ordering::Relaxed) + bytes <= context.limits().memory / 4 {
        let Some(batch) = batches.next().transpose()? else {
            held.fetch_add(bytes, Ordering::Relaxed);
            let stream = Stream::of(table.schema.clone(), Box::new(first.into_iter().map(Ok)), context);
            return ticklake_engine::hold(stream, table, &mut 0, "the ticks of the back ends");
        };
        bytes += batch.bytes();
        first.push(batch);
    }
    let folder = tempfile::tempdir().map_err(|cause| Error::io(&std::env::temp_dir(), cause))?;
    let (store, table) = (Store::new(folder.path()), Table { name: "ticks".to_owned(), ..table.clone() });
    let mut transaction = store.begin(table.clone(), WriteMode::Append, context)?;
    first.into_iter().map(Ok).chain(batches).try_for_each(|batch| transaction.append(&batch?, None))?;
    transaction.commit()?;
    store.snapshot()?.segments(&table.name, ALL_TIME)
}
