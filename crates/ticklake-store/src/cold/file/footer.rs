//! What other readers need: the schema, the pages' headers, and each row group's statistics.

use std::sync::Arc;

use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowSchemaConverter, encode_arrow_schema};
use parquet::basic::{self, Compression, ZstdLevel};
use parquet::column::page::{self, CompressedPage, PageWriter};
use parquet::errors::Result;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
    SortingColumn,
};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::SchemaDescPtr;
use ticklake_core::time::Zone;
use ticklake_core::{Column, Data, Field, NULL, Table, Type};

use super::chunk::{Chunk, NewPage, is_narrow};
use super::{Encoding, Extent, Page};

/// Lays out row groups, and describes them.
pub(super) struct Footer {
    schema: SchemaDescPtr,
    /// Tells Arrow's readers of timespans, for which Parquet has no type.
    arrow_schema: String,
    sorted_by: Option<Vec<SortingColumn>>,
    groups: Vec<RowGroupMetaData>,
    /// Those of the row group that is being written.
    chunks: Vec<ColumnChunkMetaData>,
}

impl Footer {
    pub(super) fn new(table: &Table) -> Result<Self> {
        let field = |field: &Field| {
            let ty = if field.ty == Type::Symbol { Type::String } else { field.ty };
            arrow_schema::Field::new(&field.name, ty.to_arrow(&Zone::UTC), true)
        };
        let arrow = arrow_schema::Schema::new(table.schema.iter().map(field).collect::<Vec<_>>());
        let key = |name: &Option<String>| {
            let column_idx = table.schema.position(name.as_ref()?)? as i32;
            Some(SortingColumn { column_idx, descending: false, nulls_first: true })
        };
        Ok(Self {
            schema: Arc::new(ArrowSchemaConverter::new().convert(&arrow)?),
            arrow_schema: encode_arrow_schema(&arrow),
            sorted_by: [&table.id, &table.time].into_iter().map(key).collect(),
            groups: Vec::new(),
            chunks: Vec::new(),
        })
    }

    /// Writes the next column of the row group. Returns its data pages and its dictionary's.
    pub(super) fn add(
        &mut self,
        chunk: Chunk,
        statistics: Statistics,
        file: &mut Vec<u8>,
    ) -> Result<(Vec<Page>, Page)> {
        let (start, rows) = (file.len(), chunk.pages.iter().map(|page| page.count as i64).sum());
        let encoding = match chunk.encoding {
            Encoding::Plain => basic::Encoding::PLAIN,
            Encoding::Deltas => basic::Encoding::DELTA_BINARY_PACKED,
            Encoding::Indices => basic::Encoding::RLE_DICTIONARY,
        };
        let mut inflated = 0;
        let mut write = |new: NewPage, encoding: Option<basic::Encoding>, file: &mut Vec<u8>| -> Result<Page> {
            let (buf, num_values) = (bytes::Bytes::from([&new.levels[..], &new.values].concat()), new.count as u32);
            let page = match encoding {
                None => {
                    let (buf, encoding) = (buf.clone(), basic::Encoding::PLAIN);
                    page::Page::DictionaryPage { buf, num_values, encoding, is_sorted: false }
                }
                Some(encoding) => page::Page::DataPageV2 {
                    buf: buf.clone(),
                    num_values,
                    encoding,
                    num_nulls: new.nulls as u32,
                    num_rows: num_values,
                    def_levels_byte_len: new.levels.len() as u32,
                    rep_levels_byte_len: 0,
                    is_compressed: new.inflated.is_some(),
                    statistics: None,
                },
            };
            let page = CompressedPage::new(page, new.levels.len() + new.inflated.unwrap_or(new.values.len()));
            let mut sink = TrackedWrite::new(&mut *file);
            inflated += SerializedPageWriter::new(&mut sink).write_page(page)?.uncompressed_size as i64;
            sink.into_inner()?;
            Ok(Page {
                extent: Extent::of(file.len() - buf.len(), &buf),
                first: 0,
                inflated: new.inflated.unwrap_or(0) as u32,
                levels: new.levels.len() as u16,
                encoding: chunk.encoding as u16,
            })
        };
        let dictionary = chunk.dictionary.map(|page| write(page, None, file)).transpose()?;
        let data = file.len();
        let pages = chunk.pages.into_iter().map(|page| write(page, Some(encoding), file)).collect::<Result<_>>()?;
        let encodings = [basic::Encoding::RLE, encoding].into_iter().chain(dictionary.map(|_| basic::Encoding::PLAIN));
        let described = ColumnChunkMetaData::builder(self.schema.column(self.chunks.len()))
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_encodings(encodings.collect())
            .set_num_values(rows)
            .set_total_compressed_size((file.len() - start) as i64)
            .set_total_uncompressed_size(inflated)
            .set_dictionary_page_offset(dictionary.map(|_| start as i64))
            .set_data_page_offset(data as i64)
            .set_statistics(statistics);
        self.chunks.push(described.build()?);
        if self.chunks.len() == self.schema.num_columns() {
            let group = RowGroupMetaData::builder(self.schema.clone())
                .set_num_rows(rows)
                .set_sorting_columns(self.sorted_by.clone())
                .set_total_byte_size(self.chunks.iter().map(ColumnChunkMetaData::uncompressed_size).sum())
                .set_column_metadata(std::mem::take(&mut self.chunks));
            self.groups.push(group.build()?);
        }
        Ok((pages, dictionary.unwrap_or_default()))
    }

    /// The end of the file.
    pub(super) fn finish(self) -> Result<Vec<u8>> {
        let rows = self.groups.iter().map(RowGroupMetaData::num_rows).sum();
        let writer = Some(concat!("ticklake version ", env!("CARGO_PKG_VERSION")).to_owned());
        let arrow = Some(vec![KeyValue::new(ARROW_SCHEMA_META_KEY.to_owned(), self.arrow_schema)]);
        let metadata = ParquetMetaData::new(FileMetaData::new(2, rows, writer, arrow, self.schema, None), self.groups);
        let mut bytes = Vec::new();
        ParquetMetaDataWriter::new(&mut bytes, &metadata).finish()?;
        Ok(bytes)
    }
}

pub(super) fn statistics(column: &Column) -> Statistics {
    /// Longer bounds would swell the footer.
    const LONGEST_TEXT: usize = 256;
    let nulls = Some((0..column.len()).filter(|&row| column.is_null(row)).count() as u64);
    match column.data() {
        Data::Ints(values) => {
            let present = || values.iter().copied().filter(|value| *value != NULL);
            let bounds = [present().min(), present().max()];
            match column.ty() {
                Type::Boolean => {
                    let [least, greatest] = bounds.map(|bound| bound.map(|value| value == 1));
                    Statistics::boolean(least, greatest, None, nulls, false)
                }
                ty if is_narrow(ty) => {
                    let [least, greatest] = bounds.map(|bound| bound.map(|value| value as i32));
                    Statistics::int32(least, greatest, None, nulls, false)
                }
                _ => Statistics::int64(bounds[0], bounds[1], None, nulls, false),
            }
        }
        Data::Floats(values) => {
            let present = || values.iter().copied().filter(|value| !value.is_nan());
            // The format asks that a bound of zero take in both zeros.
            let least = present().reduce(f64::min).map(|least| if least == 0.0 { -0.0 } else { least });
            Statistics::double(least, present().reduce(f64::max).map(|greatest| greatest + 0.0), None, nulls, false)
        }
        Data::Text(text) => {
            let present = || text.iter().filter(|text| !text.is_empty());
            let bounds = present().min().zip(present().max()).filter(|(a, b)| a.len().max(b.len()) <= LONGEST_TEXT);
            let (least, greatest) = bounds.map(|(least, greatest)| (least.into(), greatest.into())).unzip();
            Statistics::byte_array(least, greatest, None, nulls, false)
        }
    }
}
