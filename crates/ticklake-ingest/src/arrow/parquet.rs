//! Parquet, a row group to a thread.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use ticklake_core::{Context, Result};

use super::{BATCH_ROWS, SAMPLE_ROWS, contents, decoded, serial_pieces};
use crate::file::{InputFile, unreadable};
use crate::piece::{Format, Piece, Pieces, Rows, round_bytes};
use crate::source::Contents;

#[derive(Clone)]
struct Parquet {
    file: InputFile,
    metadata: ArrowReaderMetadata,
}

pub(crate) fn open_parquet(file: &InputFile) -> Result<Contents> {
    let opened = file.open_at(0)?;
    let metadata = decoded(|| ArrowReaderMetadata::load(&opened, ArrowReaderOptions::new()))?;
    let declared = Parquet { file: file.clone(), metadata };
    let mut first_rows = declared.reader((0..declared.metadata.metadata().num_row_groups()).collect(), SAMPLE_ROWS)?;
    let sample = decoded(|| first_rows.next().transpose())?;
    let mut contents = contents(declared.clone(), declared.metadata.schema(), sample.as_ref())?;

    // Parquet keeps repeated text in a dictionary. Asking for that spares a copy and a hash of each row's text.
    let fields = declared.metadata.schema().fields().iter().zip(&contents.columns).map(|(field, column)| {
        let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
        let is_symbol = field.data_type().is_string() && !column.is_varied;
        if is_symbol { Field::clone(field).with_data_type(dictionary) } else { Field::clone(field) }
    });
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
    let metadata = decoded(|| ArrowReaderMetadata::try_new(declared.metadata.metadata().clone(), options))?;
    contents.format = Box::new(Parquet { metadata, ..declared });
    Ok(contents)
}

impl Parquet {
    /// Each reader has the file to itself, as handles that are cloned share their position.
    fn reader(&self, groups: Vec<usize>, batch_rows: usize) -> Result<ParquetRecordBatchReader> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.open_at(0)?, self.metadata.clone());
        decoded(|| builder.with_row_groups(groups).with_batch_size(batch_rows).build())
    }

    fn decode(&self, group: usize, mut rows_before: usize, rows: usize) -> Result<Vec<Rows>> {
        let reader = self.reader(vec![group], BATCH_ROWS)?;
        let batches = decoded(|| reader.collect::<Result<Vec<_>, _>>())?;
        if batches.iter().map(|batch| batch.num_rows()).sum::<usize>() != rows {
            return Err(unreadable(format!("a row group does not have the {rows} rows that it declares")));
        }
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
        Ok(Box::new((0..self.metadata.metadata().num_row_groups()).flat_map(move |group| -> Pieces {
            let parquet = parquet.clone();
            let about = parquet.metadata.metadata().row_group(group);
            let (rows, rows_before) = (about.num_rows() as usize, rows_so_far);
            let bytes = rows.saturating_mul(about.num_columns() * 8).max(about.total_byte_size() as usize);
            rows_so_far = rows_so_far.saturating_add(rows);
            position = position.saturating_add(about.compressed_size() as u64);
            if bytes <= most_bytes {
                let decode = Box::new(move || parquet.decode(group, rows_before, rows));
                return Box::new([Ok(Piece { position, bytes, decode })].into_iter());
            }
            // A row group too large to hold is streamed.
            match parquet.reader(vec![group], BATCH_ROWS) {
                Ok(reader) => serial_pieces(reader.map(move |batch| Ok((batch?, position))), rows_before),
                Err(error) => Box::new([Err(error)].into_iter()),
            }
        })))
    }
}
