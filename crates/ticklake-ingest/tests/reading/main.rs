//! What inputs become, from their bytes to a table's rows.

mod arrow;
mod text;

use ticklake_core::{Batch, Context, Limits, Result, Table};
use ticklake_ingest::{IngestOptions, Input, Loader, Outcome};

/// Reads inputs with one thread and little memory, and with several and plenty. Both must give the same.
fn read_inputs(inputs: impl Fn() -> Vec<Input>, stored: Option<&Table>, options: &IngestOptions) -> Result<Batch> {
    let [small, large] =
        [Limits { threads: 1, memory: 1 << 20 }, Limits { threads: 3, memory: 1 << 30 }].map(|limits| {
            let (context, inputs) = (Context::new(limits), inputs());
            let all: Vec<usize> = (0..inputs.len()).collect();
            let mut loader = Loader::open("trade", stored, inputs, options, &context)?;
            loop {
                let mut batches = Vec::new();
                let keep = |_, batch| {
                    batches.push(batch);
                    Ok(())
                };
                if loader.read(&all, &|_, _| {}, keep)? == Outcome::Done {
                    return Ok(Batch::concat(&loader.table().schema, &batches));
                }
            }
        });
    assert_eq!(small, large);
    large
}

/// Reads files, which messages call `0`, `1` and so on.
fn read_files(files: &[&[u8]], stored: Option<&Table>, options: &IngestOptions) -> Result<Batch, String> {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = (0..files.len()).map(|number| folder.path().join(number.to_string())).collect();
    paths.iter().zip(files).for_each(|(path, bytes)| std::fs::write(path, bytes).unwrap());
    let prefix = folder.path().join("").display().to_string();
    read_inputs(|| paths.iter().cloned().map(Input::Path).collect(), stored, options)
        .map_err(|error| error.to_string().replace(&prefix, ""))
}

fn read(file: impl AsRef<[u8]>) -> Result<Batch, String> {
    read_files(&[file.as_ref()], None, &IngestOptions::default())
}

/// The table that a batch with the columns `time` and `sym` would make.
fn table_of(batch: &Batch) -> Table {
    Table { name: "trade".into(), schema: batch.schema().clone(), time: Some("time".into()), id: Some("sym".into()) }
}

/// A column's type, and its values as q writes them.
fn show(batch: &Batch, name: &str) -> String {
    let column = batch.column(name).unwrap();
    (0..column.len()).fold(format!("{}:", column.ty()), |text, row| format!("{text} {}", column.value(row)))
}
