//! What inputs become, from their bytes to a table's rows.

mod arrow;
mod dbn;
mod files;
mod json;
mod kdb;
mod presets;
mod text;
mod times;

use std::io::Write;
use std::path::Path;

use ticklake_core::{Batch, Context, Limits, Result, Table};
use ticklake_ingest::{IngestOptions, Input, Loader, Outcome};

/// Reads inputs with one thread and little memory, and with several and plenty. Both must give the same.
fn read_inputs(inputs: impl Fn() -> Vec<Input>, stored: Option<&Table>, options: &IngestOptions) -> Result<Batch> {
    let [small, large] =
        [Limits { threads: 1, memory: 1 << 20 }, Limits { threads: 3, memory: 1 << 30 }].map(|limits| {
            let context = Context::new(limits);
            let mut loader = Loader::open("trade", stored, inputs(), options, &context)?;
            let all: Vec<usize> = (0..loader.origins()?.len()).collect();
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

/// Options, as a preset would give them.
fn options(toml: &str) -> IngestOptions {
    toml::from_str(toml).unwrap()
}

fn read_with(file: impl AsRef<[u8]>, given: &str) -> Result<Batch, String> {
    read_files(&[file.as_ref()], None, &options(given))
}

/// Files under their own names.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with<B: AsRef<[u8]>>(files: impl IntoIterator<Item = (impl AsRef<Path>, B)>) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.into_iter().for_each(|(name, bytes)| folder.write(name, bytes));
        folder
    }

    fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    /// Reads a path or a glob in the folder.
    fn read(&self, name: &str, given: &str) -> Result<Batch, String> {
        let prefix = self.0.path().join("").display().to_string();
        read_inputs(|| vec![self.0.path().join(name).into()], None, &options(given))
            .map_err(|error| error.to_string().replace(&prefix, ""))
    }
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn zip<B: AsRef<[u8]>>(members: &[(&str, B)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes.as_ref()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Each row as `name=value` for each column, with values as q writes them.
fn rows(batch: &Batch) -> Vec<String> {
    let cell = |row, (name, column): (&str, &ticklake_core::Column)| format!("{name}={}", column.value(row));
    let cells = |row| batch.schema().names().zip(batch.columns()).map(|column| cell(row, column)).collect::<Vec<_>>();
    (0..batch.rows()).map(|row| cells(row).join(" ").replace(".000000000", "")).collect()
}

#[track_caller]
fn assert_refused(read: Result<Batch, String>, words: &str) {
    let error = read.unwrap_err();
    assert!(error.contains(words), "{words:?} is not in: {error}");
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
