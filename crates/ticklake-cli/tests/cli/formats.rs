use std::fs::File;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampNanosecondType};
use arrow_ipc::reader::StreamReader;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use serde_json::{Value, json};

use crate::{Home, TRADES, assert_mentions};

const EVERY_TYPE: &str = "\
time,sym,note,price,size,flag,day,wait,seen
1969-12-31T23:59:59.000000001,A,\"say \"\"hi\"\", twice\",1.5777777777770001,9007199254740993,true,2024-02-29,-1D02:00,2024-07-01T00:00
2024-01-02T14:30:00,B,,,,,,,
2024-01-02T14:30:01,B,é,-inf,-1,false,1999-12-31,0D00:00:01.5,2024-01-01T00:00
";

/// A home whose `trade` has `size` counting from 0, a minute apart.
fn counting(rows: usize) -> Home {
    let row = |n| format!("{},{},{n}\n", 1_704_205_800 + 60 * n, ["A", "B", "C"][n % 3]);
    Home::with_trades(&format!("time,sym,size\n{}", (0..rows).map(row).collect::<String>()))
}

fn sizes(batches: impl Iterator<Item = RecordBatch>) -> Vec<i64> {
    batches.flat_map(|batch| batch["size"].as_primitive::<Int64Type>().values().to_vec()).collect()
}

#[test]
fn csv_spells_every_type() {
    let want = "\
time,sym,note,price,size,flag,day,wait,seen
1969-12-31T23:59:59.000000001,A,\"say \"\"hi\"\", twice\",1.5777777777770001,9007199254740993,true,2024-02-29,-1D02:00:00.000000000,2024-07-01T00:00:00.000000000
2024-01-02T14:30:00.000000000,B,,,,,,,
2024-01-02T14:30:01.000000000,B,é,-Infinity,-1,false,1999-12-31,0D00:00:01.500000000,2024-01-01T00:00:00.000000000
";
    assert_eq!(Home::with_trades(EVERY_TYPE).get_ticks("", &["--format", "csv"]).result(), want);
}

#[test]
fn json_spells_every_type_in_each_columns_zone() {
    let zone = r#", "outputTZ": "America/New_York", "outputTZCols": "seen""#;
    let text = Home::with_trades(EVERY_TYPE).get_ticks(zone, &["--format", "json"]).result();
    let want = json!([
        {"time": "1969-12-31T23:59:59.000000001", "sym": "A", "note": "say \"hi\", twice", "price": 1.5777777777770001,
         "size": 9007199254740993_i64, "flag": true, "day": "2024-02-29", "wait": "-1D02:00:00.000000000",
         "seen": "2024-06-30T20:00:00.000000000"},
        {"time": "2024-01-02T14:30:00.000000000", "sym": "B", "note": "", "price": null,
         "size": null, "flag": null, "day": null, "wait": null, "seen": null},
        {"time": "2024-01-02T14:30:01.000000000", "sym": "B", "note": "é", "price": "-Infinity",
         "size": -1, "flag": false, "day": "1999-12-31", "wait": "0D00:00:01.500000000",
         "seen": "2023-12-31T19:00:00.000000000"},
    ]);
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), want);
}

#[test]
fn csv_keeps_formulas_as_text() {
    let notes = [("=1+1", "\"'=1+1\""), ("+A1", "\"'+A1\""), ("-A1", "\"'-A1\""), ("@SUM(A1)", "\"'@SUM(A1)\"")];
    let notes = [&notes[..], &[("@", "@"), ("a=b", "a=b"), ("a;=b", "\"a;=b\"")]].concat();
    let file = |header: &str, cells: Vec<&str>| {
        cells.iter().fold(header.to_owned(), |csv, cell| format!("{csv}2024-01-02T00:00:00.000000000,A,{cell}\n"))
    };
    let (given, written) = notes.into_iter().unzip();
    let home = Home::with_trades(&file("time,sym,=note\n", given));
    assert_eq!(home.get_ticks("", &["--format", "csv"]).result(), file("time,sym,\"'=note\"\n", written));
}

#[test]
fn a_csv_row_of_one_null_is_not_an_empty_line() {
    let request = crate::ticks(r#", "idList": "B", "groupBy": [], "analytics": "firstPrice""#);
    let csv = Home::with_trades(EVERY_TYPE).run(&["query", "db", "getStats", &request, "-f", "csv"]).result();
    assert_eq!(csv, "firstPrice\n\"\"\n");
}

#[test]
fn a_table_is_aligned() {
    let want = "\
time                           sym  price  size
-----------------------------  ---  -----  ----
2024-01-02T23:30:00.000000001  A    10.50   100
2024-01-02T23:31:00.000000000  B    20.25     5
2024-01-03T23:30:00.000000000  A    11.00   300
(3 rows)
";
    assert_eq!(Home::with_trades(TRADES).get_ticks(r#", "outputTZ": "Asia/Tokyo""#, &[]).result(), want);
}

#[test]
fn a_long_table_shows_its_ends_and_its_total() {
    let home = counting(5000);
    for total in [300, 301, 571, 5000] {
        let table = home.get_ticks(&format!(r#", "limit": {total}"#), &[]).result();
        let shown: Vec<usize> = table.lines().filter_map(|line| line.rsplit(' ').next()?.parse().ok()).collect();
        let want: Vec<usize> = (0..total).filter(|row| total <= 300 || *row < 10 || *row >= total - 10).collect();
        assert_eq!(shown, want);
        assert_mentions(&table, &[&format!("({total} rows")]);
        assert_eq!(table.contains("--format csv"), total > 300);
    }
}

#[test]
fn no_rows_keep_their_columns() {
    let home = Home::with_trades(TRADES);
    let none = |format| home.get_ticks(r#", "idList": "Z""#, &["--format", format]);
    assert_eq!(none("csv").result(), "time,sym,price,size\n");
    assert_eq!(none("json").result(), "[]\n");
    assert_eq!(none("table").result(), "time  sym  price  size\n----  ---  -----  ----\n(0 rows)\n");
    assert_eq!(StreamReader::try_new(&none("arrow").bytes()[..], None).unwrap().schema().fields().len(), 4);
}

#[test]
fn an_output_file_has_every_row_in_the_format_of_its_extension() {
    const ROWS: usize = 70_000;
    let (home, want) = (counting(ROWS), Vec::from_iter(0..ROWS as i64));
    for name in ["a.CSV", "a.arrow", "a.json", "a.parquet"] {
        assert_eq!(home.get_ticks("", &["--output", name]).result(), "");
    }
    assert_eq!(home.files(), ["a.CSV", "a.arrow", "a.json", "a.parquet", "db", "trades.csv"]);

    let csv = String::from_utf8(home.read("a.CSV")).unwrap();
    assert!(csv.lines().skip(1).map(|line| line.rsplit(',').next().unwrap().parse::<i64>().unwrap()).eq(want.clone()));
    let json: Vec<Value> = serde_json::from_slice(&home.read("a.json")).unwrap();
    assert!(json.iter().map(|row| row["size"].as_i64().unwrap()).eq(want.clone()));
    assert_eq!(sizes(StreamReader::try_new(&home.read("a.arrow")[..], None).unwrap().map(Result::unwrap)), want);
    let parquet =
        ParquetRecordBatchReaderBuilder::try_new(File::open(home.0.path().join("a.parquet")).unwrap()).unwrap();
    assert!(matches!(parquet.metadata().row_group(0).column(0).compression(), Compression::ZSTD(_)));
    assert_eq!(sizes(parquet.build().unwrap().map(Result::unwrap)), want);
}

#[test]
fn arrow_keeps_the_instant_and_carries_the_zone() {
    let stream = Home::with_trades(TRADES).get_ticks(r#", "outputTZ": "Asia/Tokyo""#, &["--format", "arrow"]).bytes();
    let batch = StreamReader::try_new(&stream[..], None).unwrap().next().unwrap().unwrap();
    let time = batch["time"].as_primitive::<TimestampNanosecondType>();
    assert_eq!((time.value(0), time.timezone()), (1_704_205_800_000_000_001, Some("Asia/Tokyo")));
}

#[test]
fn a_query_that_fails_as_it_runs_writes_nothing() {
    let home = Home::with_trades("time,sym,size\n2024-01-02,A,5000000000000000000\n2024-01-03,A,5000000000000000000\n");
    home.write("old.csv", "old");
    let request = crate::ticks(r#", "analytics": "sumSize""#);
    let formats = ticklake::Format::ALL.map(|format| ["--format", format.name()]);
    for [option, value] in formats.into_iter().chain([["--output", "old.csv"], ["--output", "new.csv"]]) {
        assert_mentions(&home.run(&["query", "db", "getStats", &request, option, value]).refusal(), &["overflow"]);
    }
    assert_eq!(home.files(), ["db", "old.csv", "trades.csv"]);
    assert_eq!(home.read("old.csv"), b"old");
}
