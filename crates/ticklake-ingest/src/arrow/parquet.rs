//! Parquet, a row group to a thread.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampSecondType;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type::INT96;
use ticklake_core::time::SECOND;
use ticklake_core::{Context, Error, Result};

use super::pages::{self, Sizes};
use super::{BATCH_ROWS, SAMPLE_ROWS, check_not_joined, contents, decoded, serial_pieces, sizes};
use crate::file::{InputFile, unreadable};
use crate::piece::{ALWAYS_READ, Format, Piece, Pieces, Rows, round_bytes};
use crate::source::Contents;

const LAST_SECOND: u64 = (i64::MAX / SECOND) as u64;

#[derive(Clone)]
struct Parquet {
    file: InputFile,
    metadata: ArrowReaderMetadata,
    groups: Arc<[Sizes]>,
}

pub(crate) fn open_parquet(file: &InputFile, context: &Context) -> Result<Contents> {
    let opened = file.open_at(0)?;
    let metadata = decoded(|| ArrowReaderMetadata::load(&opened, ArrowReaderOptions::new()))?;
    let groups = metadata.metadata().row_groups().iter().collect();
    let groups = context.map(groups, |group| pages::measure(file, group, context))?.into();
    let chunks = metadata.metadata().row_groups().iter().flat_map(|group| group.columns());
    let end = chunks.map(|chunk| chunk.byte_range()).map(|(start, length)| start + length).max();
    check_not_joined(file, end.unwrap_or(0), b"PAR1")?;
    let declared = Parquet { file: file.clone(), metadata, groups };
    // As views, a long text that many rows repeat is not copied before its size has been checked.
    let declared = declared.retyped(|_, own| own.is_string(), &DataType::Utf8View)?;
    let mut first_rows = declared.reader(declared.sampled_groups(), SAMPLE_ROWS)?;
    let sample = decoded(|| first_rows.next().transpose())?;
    sample.iter().try_for_each(|sample| sizes::check_views(sample, context))?;
    let mut contents = contents(declared.clone(), declared.metadata.schema(), sample.as_ref());
    declared.check_int96(context)?;

    // Parquet keeps repeated text in a dictionary. Asking for that spares a copy and a hash of each row's text.
    let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    let is_symbol = |column: usize, own: &DataType| own.is_string() && !contents.columns[column].is_varied;
    contents.format = Box::new(declared.retyped(is_symbol, &dictionary)?);
    Ok(contents)
}

impl Parquet {
    /// The first row groups, as far as one batch may span them: it holds the pages of them all.
    fn sampled_groups(&self) -> Vec<usize> {
        let mut held = 0_usize;
        let fits = |group: &usize| {
            held = held.saturating_add(self.groups[*group].batch);
            *group == 0 || held <= ALWAYS_READ
        };
        (0..self.groups.len()).take_while(fits).collect()
    }

    /// The same file, with the `chosen` columns decoded as another type.
    fn retyped(&self, chosen: impl Fn(usize, &DataType) -> bool, data_type: &DataType) -> Result<Self> {
        let fields = self.metadata.schema().fields().iter().enumerate().map(|(column, field)| {
            let data_type = if chosen(column, field.data_type()) { data_type } else { field.data_type() };
            Field::clone(field).with_data_type(data_type.clone())
        });
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
        let metadata = decoded(|| ArrowReaderMetadata::try_new(self.metadata.metadata().clone(), options))?;
        Ok(Self { metadata, ..self.clone() })
    }

    /// Spark's INT96 timestamps wrap when they are decoded as nanoseconds, so they are first read as seconds.
    fn check_int96(&self, context: &Context) -> Result<()> {
        let stored = self.metadata.parquet_schema();
        for (column, about) in stored.columns().iter().enumerate().filter(|(_, about)| about.physical_type() == INT96) {
            let seconds = self.retyped(|each, _| each == column, &DataType::Timestamp(TimeUnit::Second, None))?;
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.open_at(0)?, seconds.metadata);
            let builder = builder.with_projection(ProjectionMask::leaves(stored, [column])).with_batch_size(BATCH_ROWS);
            let (mut reader, mut rows_before) = (decoded(|| builder.build())?, 0);
            while let Some(batch) = decoded(|| reader.next().transpose())? {
                context.check()?;
                let mut times = batch.column(0).as_primitive::<TimestampSecondType>().iter();
                if let Some(row) = times.position(|time| time.is_some_and(|time| time.unsigned_abs() >= LAST_SECOND)) {
                    let (row, name) = (rows_before + row + 1, about.name());
                    let why = format!("row {row}, column \"{name}\": the time is outside the years 1677 to 2262");
                    return Err(Error::invalid(why));
                }
                rows_before += batch.num_rows();
            }
        }
        Ok(())
    }

    /// Each reader has the file to itself, as handles that are cloned share their position.
    fn reader(&self, groups: Vec<usize>, batch_rows: usize) -> Result<ParquetRecordBatchReader> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.open_at(0)?, self.metadata.clone());
        decoded(|| builder.with_row_groups(groups).with_batch_size(batch_rows).build())
    }

    fn decode(&self, group: usize, mut rows_before: usize, rows: usize, context: &Context) -> Result<Vec<Rows>> {
        let reader = self.reader(vec![group], BATCH_ROWS)?;
        let batches = decoded(|| reader.collect::<Result<Vec<_>, _>>())?;
        if batches.iter().map(|batch| batch.num_rows()).sum::<usize>() != rows {
            return Err(unreadable(format!("a row group does not have the {rows} rows that it declares")));
        }
        batches.iter().try_for_each(|batch| sizes::check_views(batch, context))?;
        let numbered = batches.into_iter().map(|batch| {
            let after = rows_before + batch.num_rows();
            Rows::Arrow { batch, rows_before: std::mem::replace(&mut rows_before, after) }
        });
        Ok(numbered.collect())
    }
}

impl Format for Parquet {
    fn pieces(&self, _: usize, context: &Context) -> Result<Pieces> {
        let (parquet, most_bytes) = (Arc::new(self.clone()), round_bytes(context));
        let (mut position, mut rows_so_far) = (0_u64, 0_usize);
        let context = context.clone();
        Ok(Box::new((0..self.groups.len()).flat_map(move |group| -> Pieces {
            let (parquet, context) = (parquet.clone(), context.clone());
            let about = parquet.metadata.metadata().row_group(group);
            let (rows, rows_before) = (about.num_rows() as usize, rows_so_far);
            let bytes = parquet.groups[group].whole;
            rows_so_far = rows_so_far.saturating_add(rows);
            position = position.saturating_add(about.compressed_size() as u64);
            if bytes <= most_bytes {
                let decode = Box::new(move || parquet.decode(group, rows_before, rows, &context));
                return Box::new([Ok(Piece { position, bytes, decode })].into_iter());
            }
            // A row group too large to hold is streamed.
            let bytes = parquet.groups[group].batch;
            match parquet.reader(vec![group], BATCH_ROWS) {
                Ok(reader) => {
                    let pieces = serial_pieces(reader.map(move |batch| Ok((batch?, position))), rows_before, &context);
                    Box::new(pieces.map(move |piece| Ok(Piece { bytes, ..piece? })))
                }
                Err(error) => Box::new([Err(error)].into_iter()),
            }
        })))
    }
}
