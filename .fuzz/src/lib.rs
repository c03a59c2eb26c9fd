//! What the targets share: a small database, and what counts as a fault.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value as Json;
use ticklake::{Database, ErrorKind, IngestOptions, Input, Limits, Result};

/// A column of each type, with nulls, extremes, ties and two dates.
pub const TICKS: &str = "\
ts,sym,price,volume,size,v,bid,ask,src,note,lag,settles,extime,firm
2024-01-02T09:30:00,A,10.5,100,1,9223372036854775807,10,11,N,x y,0D00:00:01,2024-01-04,2024-01-02T09:29:59,true
2024-01-02T09:30:00,B,,0,2,-9223372036854775807,-1e308,1e308,,,,,,
2024-01-02T09:30:00,A,inf,-5,,1,0,0,P,é,-1D00:00:00,1969-12-31,1677-09-22T00:00:00,false
2024-01-02T23:59:59.999999999,A,12,300,2147483647,,,12.5,N,z,0D09:30:00,2024-02-29,2262-04-11T00:00:00,true
2024-01-03T00:00:01,B,50,200,3,0,49,51,P,x y,0D00:00:00,2024-01-05,2024-01-03T00:00:00,false
";

/// Opens a database whose limits are far below the fuzzer's own.
pub fn open(folder: &Path) -> Database {
    Database::open_with(folder, Limits { threads: 1, memory: 16 << 20 }).unwrap()
}

/// A folder that lasts as long as the process.
pub fn folder() -> PathBuf {
    tempfile::tempdir().unwrap().keep()
}

/// Text as a file to ingest.
pub fn file(text: impl Into<Vec<u8>>) -> Vec<Input> {
    vec![Input::Bytes("file".to_owned(), Box::new(std::io::Cursor::new(text.into())))]
}

/// The tables `trade` and `quote`, which both hold [`TICKS`], and a calendar.
pub static MARKET: LazyLock<Database> = LazyLock::new(|| {
    let database = open(&folder());
    let types = [("size", "int"), ("note", "string"), ("lag", "timespan"), ("price", "float")];
    let types = types.into_iter().map(|(name, ty)| (name.to_owned(), ty.parse().unwrap())).collect();
    let ticks = IngestOptions { types, ..IngestOptions::default() };
    let reference = IngestOptions { reference: true, ..IngestOptions::default() };
    let calendar = "exchangeID,date\nN,2024-01-03\n";
    for (table, text, options) in
        [("trade", TICKS, &ticks), ("quote", TICKS, &ticks), ("ExchangeHolidayCal", calendar, &reference)]
    {
        database.ingest(table, file(text), options, &|_, _| ()).unwrap();
    }
    database
});

/// Bad input may be refused, and no more: an internal error is a fault, as a panic is.
pub fn or_refused<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Internal, "{error}")).ok()
}

/// Answers a request, and reads the first of its rows.
pub fn ask(database: &Database, api: &str, request: &Json) {
    let pieces = or_refused(database.query(api, request).and_then(|answer| answer.encode(ticklake::Format::Json)));
    pieces.into_iter().flatten().take(3).for_each(|piece| drop(or_refused(piece)));
}
