//! DBN, as Databento's crate writes it.

use dbn::encode::{CsvEncoder, DbnEncodable, DbnEncoder, EncodeRecord, EncodeRecordTextExt};
use dbn::{
    BboMsg, CbboMsg, Cmbp1Msg, MboMsg, Mbp1Msg, Mbp10Msg, Metadata, OhlcvMsg, RecordHeader, SType, Schema,
    SymbolMappingMsg, SystemMsg, TradeMsg, rtype,
};

use crate::{assert_refused, read, read_with, rows, show};

const TIME: u64 = 1_704_205_800_000_000_001;

fn encoder(schema: Option<Schema>) -> DbnEncoder<Vec<u8>> {
    let metadata =
        Metadata::builder().dataset("TEST").schema(schema).start(0).stype_in(None).stype_out(SType::InstrumentId);
    DbnEncoder::new(Vec::new(), &metadata.build()).unwrap()
}

fn trade(instrument: u32) -> TradeMsg {
    let hd = RecordHeader::new::<TradeMsg>(rtype::MBP_0, 1, instrument, TIME);
    TradeMsg { hd, ts_recv: TIME, price: 5_528_750_000_000, ..TradeMsg::default() }
}

/// Checks a record against Databento's own CSV of it.
fn agrees_with_csv<R: DbnEncodable>(schema: Schema, record: R) {
    let mut csv = CsvEncoder::builder(Vec::new()).schema(Some(schema)).with_symbol(true).build().unwrap();
    csv.encode_record_with_sym(&record, Some("7")).unwrap();
    let mut binary = encoder(Some(schema));
    binary.encode_record(&record).unwrap();
    let want = read_with(csv.into_inner().unwrap(), "preset = 'databento'").unwrap();
    assert_eq!(read(zstd::encode_all(&binary.get_ref()[..], 1).unwrap()).unwrap(), want, "{schema}");
}

#[test]
fn each_schema_has_the_columns_and_values_of_its_csv() {
    // Gives the fields values that all differ.
    macro_rules! check {
        ($schema:ident, $record:expr, $($time:ident)?; $($field:ident $([$level:literal].$part:ident)?),*) => {
            let (mut record, mut values) = ($record, 65_u8..);
            (record.hd.ts_event, record.hd.instrument_id) = (TIME, 7);
            $(record.$time = TIME + 1;)?
            $(record.$field$([$level].$part)? = values.next().unwrap() as _;)*
            agrees_with_csv(Schema::$schema, record);
        };
    }
    check!(Trades, TradeMsg::default(), ts_recv; action, side, depth, price, size, ts_in_delta, sequence);
    check!(Mbo, MboMsg::default(), ts_recv; action, side, price, size, channel_id, order_id, ts_in_delta, sequence);
    check!(Mbp1, Mbp1Msg::default(), ts_recv; levels[0].bid_px, levels[0].ask_sz, levels[0].bid_ct);
    check!(Mbp10, Mbp10Msg::default(), ts_recv; levels[0].bid_px, levels[3].bid_sz, levels[9].ask_px);
    check!(Bbo1S, BboMsg::default_for_schema(Schema::Bbo1S), ts_recv; price, sequence, levels[0].ask_ct);
    check!(Cmbp1, Cmbp1Msg::default_for_schema(Schema::Cmbp1), ts_recv; size, levels[0].bid_pb);
    check!(Cbbo1M, CbboMsg::default_for_schema(Schema::Cbbo1M), ts_recv; price, levels[0].ask_pb);
    check!(Ohlcv1M, OhlcvMsg::default_for_schema(Schema::Ohlcv1M), ; open, high, low, close, volume);
}

#[test]
fn a_live_stream_names_its_instruments_as_it_goes() {
    let mut stream = encoder(None);
    stream.encode_record(&SystemMsg::heartbeat(TIME)).unwrap();
    let mapping = SymbolMappingMsg::new(7, TIME, SType::RawSymbol, "ESH4", SType::RawSymbol, "ESH4", 0, TIME * 2);
    stream.encode_record(&mapping.unwrap()).unwrap();
    stream.encode_records(&[trade(7), trade(8)]).unwrap();
    assert_eq!(show(&read(stream.get_ref()).unwrap(), "symbol"), "symbol: `ESH4 `8");
    stream.encode_record(&MboMsg::default()).unwrap();
    assert_refused(read(stream.get_ref()), "row 3 is not of the schema trades");
    assert_refused(read(encoder(Some(Schema::Status)).get_ref()), "schema status is not read");
}

#[test]
fn a_file_that_is_cut_within_a_record_is_refused_and_damage_never_panics() {
    let mut file = encoder(Some(Schema::Trades));
    let header = file.get_ref().len();
    file.encode_records(&[trade(7), trade(7)]).unwrap();
    let whole = file.get_ref();
    assert!(rows(&read(whole).unwrap())[1].contains("price=5528.75"));
    for at in 0..whole.len() {
        let is_between_records = at >= header && (at - header).is_multiple_of(size_of::<TradeMsg>());
        assert_eq!(read(&whole[..at]).is_ok(), is_between_records, "{at} bytes");
        let mut damaged = whole.clone();
        damaged[at] ^= 0x15;
        assert!(read(damaged).ok().is_none_or(|batch| batch.rows() <= 2), "byte {at}");
    }
}
