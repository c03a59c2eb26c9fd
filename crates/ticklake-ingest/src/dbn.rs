//! Databento Binary Encoding, with the columns of Databento's own CSV.
//!
//! The `dbn` crate decodes the stream and knows where each field lies. Its state machine is used in place of its reader,
//! which takes a file that is cut short for a whole one.

use std::io::Read;
use std::mem::offset_of;
use std::sync::Arc;

use arrow_array::builder::StringDictionaryBuilder;
use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray,
    TimestampNanosecondArray, UInt64Array,
};
use dbn::decode::dbn::fsm::{DbnFsm, ProcessResult};
use dbn::{
    BboMsg, BidAskPair, CbboMsg, Cmbp1Msg, ConsolidatedBidAskPair, ErrorMsg, MboMsg, Mbp1Msg, Mbp10Msg, Metadata,
    OhlcvMsg, RType, RecordHeader, RecordRef, Schema, SymbolMappingMsg, SystemMsg, TradeMsg, TsSymbolMap, UNDEF_PRICE,
    UNDEF_TIMESTAMP,
};
use ticklake_core::{Context, Error, Result};

use crate::arrow::{contents, decoded};
use crate::file::{Bytes, InputFile, unreadable};
use crate::piece::{Format, Piece, Pieces, Rows, check_fits};
use crate::source::Contents;

#[derive(Clone, Copy)]
enum Kind {
    Time,
    Price,
    Char,
    U8,
    U16,
    U32,
    I32,
    U64,
}

struct Field {
    name: String,
    offset: usize,
    kind: Kind,
}

/// Fields of a struct that starts a record.
macro_rules! fields {
    ($record:ty: $($name:ident $kind:ident),*) => {
        vec![$(Field { name: stringify!($name).to_owned(), offset: offset_of!($record, $name), kind: Kind::$kind }),*]
    };
}

/// A record's size, and its fields: its time of receipt, those of its header, its own, and those of each level of its book.
macro_rules! record {
    ($record:ty: $($name:ident $kind:ident),* $(; $count:literal $level:ty: $($part:ident $part_kind:ident),*)?) => {{
        #[allow(unused_mut)]
        let mut fields = vec![fields!($record: ts_recv Time), header(), fields!($record: $($name $kind),*)];
        $(fields.extend((0..$count).map(|level| {
            let start = offset_of!($record, levels) + level * size_of::<$level>();
            let at_level = |Field { name, offset, kind }| Field { name: format!("{name}_{level:02}"), offset: start + offset, kind };
            fields!($level: $($part $part_kind),*).into_iter().map(at_level).collect()
        }));)?
        (size_of::<$record>(), fields)
    }};
}

fn header() -> Vec<Field> {
    fields!(RecordHeader: ts_event Time, rtype U8, publisher_id U16, instrument_id U32)
}

/// What the records of one schema hold.
struct Shape {
    schema: Schema,
    size: usize,
    /// The first is the time by which symbols are looked up.
    fields: Vec<Field>,
}

impl Shape {
    fn of(schema: Schema) -> Result<Self> {
        use Schema::*;
        let (size, fields) = match schema {
            Trades => record!(TradeMsg: action Char, side Char, depth U8, price Price, size U32, flags U8,
                ts_in_delta I32, sequence U32),
            Mbo => record!(MboMsg: action Char, side Char, price Price, size U32, channel_id U8, order_id U64,
                flags U8, ts_in_delta I32, sequence U32),
            Mbp1 | Tbbo => record!(Mbp1Msg: action Char, side Char, depth U8, price Price, size U32, flags U8,
                ts_in_delta I32, sequence U32;
                1 BidAskPair: bid_px Price, ask_px Price, bid_sz U32, ask_sz U32, bid_ct U32, ask_ct U32),
            Mbp10 => record!(Mbp10Msg: action Char, side Char, depth U8, price Price, size U32, flags U8,
                ts_in_delta I32, sequence U32;
                10 BidAskPair: bid_px Price, ask_px Price, bid_sz U32, ask_sz U32, bid_ct U32, ask_ct U32),
            Bbo1S | Bbo1M => record!(BboMsg: side Char, price Price, size U32, flags U8, sequence U32;
                1 BidAskPair: bid_px Price, ask_px Price, bid_sz U32, ask_sz U32, bid_ct U32, ask_ct U32),
            Cmbp1 | Tcbbo => {
                record!(Cmbp1Msg: action Char, side Char, price Price, size U32, flags U8, ts_in_delta I32;
                1 ConsolidatedBidAskPair: bid_px Price, ask_px Price, bid_sz U32, ask_sz U32, bid_pb U16, ask_pb U16)
            }
            Cbbo1S | Cbbo1M => record!(CbboMsg: side Char, price Price, size U32, flags U8;
                1 ConsolidatedBidAskPair: bid_px Price, ask_px Price, bid_sz U32, ask_sz U32, bid_pb U16, ask_pb U16),
            Ohlcv1S | Ohlcv1M | Ohlcv1H | Ohlcv1D | OhlcvEod => {
                let bar = fields!(OhlcvMsg: open Price, high Price, low Price, close Price, volume U64);
                (size_of::<OhlcvMsg>(), vec![header(), bar])
            }
            other => {
                let advice = "convert it to CSV with Databento's dbn, and give --preset databento";
                return Err(Error::invalid(format!("DBN's schema {other} is not read; {advice}")));
            }
        };
        Ok(Self { schema, size, fields: fields.into_iter().flatten().collect() })
    }

    fn values<const N: usize>(&self, records: &[u8], offset: usize) -> impl ExactSizeIterator<Item = [u8; N]> {
        records
            .chunks_exact(self.size)
            .map(move |record| *record[offset..].first_chunk().expect("a field is in its record"))
    }

    fn column(&self, records: &[u8], &Field { offset, kind, .. }: &Field) -> ArrayRef {
        fn longs<T: Into<i64>>(values: impl Iterator<Item = T>) -> ArrayRef {
            Arc::new(Int64Array::from_iter_values(values.map(Into::into)))
        }
        let words = || self.values(records, offset).map(i64::from_le_bytes);
        match kind {
            Kind::Time => {
                let times = words().map(|time| (time as u64 != UNDEF_TIMESTAMP).then_some(time));
                Arc::new(TimestampNanosecondArray::from_iter(times).with_timezone("UTC"))
            }
            Kind::Price => {
                let price = |price| if price == UNDEF_PRICE { f64::NAN } else { dbn::pretty::px_to_f64(price) };
                Arc::new(Float64Array::from_iter_values(words().map(price)))
            }
            Kind::Char => {
                let letters = (0..=u8::MAX).map(|byte| (byte != 0).then(|| char::from(byte).to_string()));
                let codes = Int32Array::from_iter_values(self.values(records, offset).map(|[byte]| byte.into()));
                Arc::new(DictionaryArray::new(codes, Arc::new(StringArray::from_iter(letters))))
            }
            Kind::U8 => longs(self.values(records, offset).map(u8::from_le_bytes)),
            Kind::U16 => longs(self.values(records, offset).map(u16::from_le_bytes)),
            Kind::U32 => longs(self.values(records, offset).map(u32::from_le_bytes)),
            Kind::I32 => longs(self.values(records, offset).map(i32::from_le_bytes)),
            Kind::U64 => Arc::new(UInt64Array::from_iter_values(words().map(|word| word as u64))),
        }
    }

    /// An instrument that has no symbol goes by its number.
    fn batch(&self, records: &[u8], symbols: &TsSymbolMap) -> Result<RecordBatch> {
        let times = self.values(records, self.fields[0].offset).map(u64::from_le_bytes);
        let instruments = self.values(records, offset_of!(RecordHeader, instrument_id)).map(u32::from_le_bytes);
        let (mut names, mut number) = (StringDictionaryBuilder::<Int32Type>::new(), itoa::Buffer::new());
        for (time, instrument) in times.zip(instruments) {
            names.append_value(
                symbols.get_for_ts(time, instrument).map_or_else(|| number.format(instrument), String::as_str),
            );
        }
        let columns = self.fields.iter().map(|field| (field.name.as_str(), self.column(records, field)));
        RecordBatch::try_from_iter(columns.chain([("symbol", Arc::new(names.finish()) as ArrayRef)]))
            .map_err(Error::internal)
    }
}

struct Decoder {
    bytes: Bytes,
    machine: DbnFsm,
}

impl Decoder {
    fn open(bytes: Bytes) -> Result<(Self, Metadata)> {
        let mut decoder = Self { bytes, machine: DbnFsm::builder().build().map_err(unreadable)? };
        match decoded(|| Ok::<_, Error>(decoder.step()))?? {
            Some(ProcessResult::Metadata(metadata)) => Ok((decoder, metadata)),
            _ => Err(unreadable("it has no metadata")),
        }
    }

    /// The metadata or a record, or nothing at the end.
    fn step(&mut self) -> Result<Option<ProcessResult<()>>> {
        loop {
            match self.machine.process() {
                ProcessResult::ReadMore(_) => match self.bytes.read(self.machine.space()).map_err(unreadable)? {
                    0 if self.machine.data().is_empty() => return Ok(None),
                    0 => return Err(unreadable("it ends within a record")),
                    read => self.machine.fill(read),
                },
                ProcessResult::Err(error) => return Err(unreadable(error)),
                found => return Ok(Some(found)),
            }
        }
    }

    /// The next record that is market data. A live stream's messages to its client are not, and may name instruments.
    fn record(&mut self, symbols: &mut Arc<TsSymbolMap>) -> Result<Option<RecordRef<'_>>> {
        while self.step()?.is_some() {
            let record = self.machine.last_record().ok_or_else(|| unreadable("it has metadata twice"))?;
            if record.has::<SymbolMappingMsg>() {
                Arc::make_mut(symbols).on_record(record).map_err(unreadable)?;
            } else if !record.has::<SystemMsg>() && !record.has::<ErrorMsg>() {
                return Ok(self.machine.last_record());
            }
        }
        Ok(None)
    }
}

struct Dbn {
    file: InputFile,
    shape: Arc<Shape>,
}

fn schema_of(record: RecordRef) -> Option<Schema> {
    RType::try_into_schema(record.header().rtype.into())
}

pub(crate) fn open(file: &InputFile, context: &Context) -> Result<Contents> {
    // The decoder makes room for as much metadata as the file's second word declares.
    let declared = file.start(8)?.last_chunk().map_or(0, |word| u32::from_le_bytes(*word));
    let found = std::io::copy(&mut file.open()?.0.take(declared.into()), &mut std::io::sink()).map_err(unreadable)?;
    if found < u64::from(declared) {
        return Err(unreadable("it ends within its metadata"));
    }
    check_fits(declared as usize * 2, "its metadata", context)?;
    let (mut decoder, metadata) = Decoder::open(file.open()?.0)?;
    let schema = match metadata.schema {
        Some(schema) => Some(schema),
        None => decoder.record(&mut Arc::default())?.and_then(schema_of),
    };
    let shape = Shape::of(schema.ok_or_else(|| Error::invalid("it has no market data"))?)?;
    let columns = shape.batch(&[], &TsSymbolMap::new())?.schema();
    Ok(contents(Dbn { file: file.clone(), shape: shape.into() }, &columns, None))
}

impl Format for Dbn {
    fn pieces(&self, bytes: usize, _: &Context) -> Result<Pieces> {
        let (stream, mut position) = self.file.open()?;
        let (mut decoder, metadata) = Decoder::open(stream)?;
        let symbols =
            if metadata.mappings.is_empty() { Ok(TsSymbolMap::new()) } else { decoded(|| metadata.symbol_map()) };
        let (shape, mut symbols, mut rows) = (self.shape.clone(), Arc::new(symbols?), 0);
        let wanted = RType::from(shape.schema) as u8;
        let mut next = move || {
            let (mut records, rows_before) = (Vec::with_capacity(bytes + shape.size), rows);
            while records.len() < bytes
                && let Some(record) = decoder.record(&mut symbols)?
            {
                rows += 1;
                let fields = record.as_ref().get(..shape.size).filter(|_| record.header().rtype == wanted);
                records.extend_from_slice(fields.ok_or_else(|| {
                    Error::invalid(format!("row {rows} is not of the schema {}, and a table holds one", shape.schema))
                })?);
            }
            let (shape, symbols, bytes) = (shape.clone(), symbols.clone(), records.len());
            let decode =
                Box::new(move || Ok(vec![Rows::Arrow { batch: shape.batch(&records, &symbols)?, rows_before }]));
            Ok((bytes > 0).then_some(Piece { position: position.get().map_err(unreadable)?, bytes, decode }))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }
}
