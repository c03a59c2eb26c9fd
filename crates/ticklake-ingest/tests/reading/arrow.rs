//! Parquet and Arrow.

use std::sync::Arc;

use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::*;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use parquet::arrow::ArrowWriter;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use ticklake_core::{Batch, Column, Type};
use ticklake_ingest::{IngestOptions, Input};

use crate::{read, read_files, read_inputs, show, table_of};

const TIME: i64 = 1_704_205_800_000_000_001;

/// Ticks with a column `x`.
fn ticks(x: impl Array + 'static) -> RecordBatch {
    let time: ArrayRef = Arc::new(TimestampNanosecondArray::from(vec![TIME; x.len()]));
    let sym = Arc::new(StringArray::from(vec!["A"; x.len()]));
    RecordBatch::try_from_iter_with_nullable([("time", time, false), ("sym", sym, false), ("x", Arc::new(x), true)])
        .unwrap()
}

fn parquet(batch: &RecordBatch, group_rows: usize) -> Vec<u8> {
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// The batch as Parquet, an IPC file and an IPC stream.
fn files(batch: &RecordBatch) -> [Vec<u8>; 3] {
    let mut file = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    let mut stream = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    file.write(batch).and_then(|()| stream.write(batch)).unwrap();
    [parquet(batch, 40_000), file.into_inner().unwrap(), stream.into_inner().unwrap()]
}

fn read_memory(batch: &RecordBatch, options: &IngestOptions) -> Result<Batch, String> {
    let input = || vec![Input::Arrow(Box::new(RecordBatchIterator::new([Ok(batch.clone())], batch.schema())))];
    read_inputs(input, None, options).map_err(|error| error.to_string())
}

fn decimals(digits: Vec<i128>, scale: i8) -> Decimal128Array {
    Decimal128Array::from(digits).with_precision_and_scale(38, scale).unwrap()
}

#[test]
fn each_arrow_type_becomes_its_counterpart_in_every_format() {
    let cases = [
        (ticks(BooleanArray::from(vec![Some(true), None])), "boolean: 1b 0N"),
        (ticks(Int8Array::from(vec![Some(-128), None])), "int: -128 0N"),
        (ticks(Int32Array::from(vec![i32::MIN])), "int: -2147483648"),
        (ticks(UInt32Array::from(vec![u32::MAX])), "long: 4294967295"),
        (ticks(Int64Array::from(vec![Some(9_007_199_254_740_993), None])), "long: 9007199254740993 0N"),
        (ticks(Int64Array::from(vec![1, 2, 3]).slice(1, 2)), "long: 2 3"),
        (ticks(Float32Array::from(vec![Some(0.5), None])), "float: 0.5 0n"),
        (ticks(Float64Array::from(vec![-0.0, f64::INFINITY])), "float: 0.0 0w"),
        (ticks(decimals(vec![257_030_000_000_000_000_000, -1], 18)), "float: 257.03 -1e-18"),
        (ticks(decimals(vec![7], 0)), "long: 7"),
        (ticks(StringViewArray::from(vec![Some(" \"NA\""), None])), "symbol: \" \\\"NA\\\"\" `"),
        (ticks(LargeStringArray::from(vec!["0700"])), "symbol: `0700"),
        (ticks(DictionaryArray::<Int8Type>::from_iter([Some("b"), None, Some("a")])), "symbol: `b ` `a"),
        (ticks(DictionaryArray::<Int32Type>::from_iter([None::<&str>])), "symbol: `"),
        (ticks(Date32Array::from(vec![-1])), "date: 1969.12.31"),
        (ticks(Date64Array::from(vec![86_400_000])), "date: 1970.01.02"),
        (ticks(TimestampMillisecondArray::from(vec![Some(-1), None])), "timestamp: 1969.12.31D23:59:59.999000000 0Np"),
        (ticks(Time32MillisecondArray::from(vec![1])), "timespan: 0D00:00:00.001000000"),
        (ticks(DurationMicrosecondArray::from(vec![-1])), "timespan: -0D00:00:00.000001000"),
        (ticks(NullArray::new(1)), "symbol: `"),
        (ticks(Int32Array::from(Vec::<i32>::new())), "int:"),
    ];
    for (batch, want) in cases {
        for got in files(&batch).map(read).into_iter().chain([read_memory(&batch, &IngestOptions::default())]) {
            let got = got.unwrap();
            assert_eq!(show(&got, "x"), want);
            assert_eq!(got.columns()[0], Column::ints(Type::Timestamp, vec![TIME; batch.num_rows()]));
        }
    }
}

#[test]
fn what_no_column_holds_is_refused() {
    let late = (0..70_000).map(|row| if row == 69_000 { i64::MIN } else { row });
    let cases = [
        (ticks(BinaryArray::from_vec(vec![b"a"])), "column \"x\" is of type Binary"),
        (ticks(UInt64Array::from(vec![0, u64::MAX])), "row 2, column \"x\": \"18446744073709551615\" is out of range"),
        (
            ticks(Int64Array::from_iter_values(late)),
            "row 69001, column \"x\": \"-9223372036854775808\" is out of range",
        ),
        (ticks(TimestampMillisecondArray::from(vec![10_413_792_000_000])), "\"2300-01-01\" is outside the years"),
        (ticks(decimals(vec![1_234_567_890_123_456_789], 9)), "has more digits than a float holds"),
    ];
    for (batch, want) in cases {
        for got in files(&batch).map(read).into_iter().chain([read_memory(&batch, &IngestOptions::default())]) {
            let error = got.unwrap_err();
            assert!(error.contains(want), "{error}");
        }
    }
}

#[test]
fn values_take_the_type_of_their_column_only_if_they_fit() {
    let cases = [
        (ticks(Int32Array::from(vec![7])), Type::Long, Ok("long: 7")),
        (ticks(Int64Array::from(vec![Some(700), None])), Type::Symbol, Ok("symbol: `700 `")),
        (ticks(Float64Array::from(vec![12.0, f64::NAN])), Type::Long, Ok("long: 12 0N")),
        (ticks(Int64Array::from(vec![TIME])), Type::Timestamp, Ok("timestamp: 2024.01.02D14:30:00.000000001")),
        (ticks(StringArray::from(vec!["True", "False"])), Type::Boolean, Ok("boolean: 1b 0b")),
        (ticks(Date32Array::from(vec![0])), Type::Timestamp, Ok("timestamp: 1970.01.01D00:00:00.000000000")),
        (ticks(Float64Array::from(vec![0.4])), Type::Long, Err("\"0.4\" is not a whole number")),
        (ticks(Int64Array::from(vec![1 << 31])), Type::Int, Err("is out of range for an int")),
        (ticks(Int64Array::from(vec![9_007_199_254_740_993])), Type::Float, Err("more digits than a float holds")),
        (ticks(TimestampNanosecondArray::from(vec![TIME])), Type::Date, Err("is not a date")),
    ];
    for (batch, ty, want) in cases {
        let columns = [("time", Type::Timestamp), ("sym", Type::Symbol), ("x", ty)];
        let table = table_of(&Batch::from_columns(columns.map(|(name, ty)| (name, Column::nulls(ty, 0)))));
        match (read_files(&[&parquet(&batch, 10)], Some(&table), &IngestOptions::default()), want) {
            (Ok(got), Ok(want)) => assert_eq!(show(&got, "x"), want),
            (Err(error), Err(want)) => assert!(error.contains(want), "{error}"),
            (got, want) => panic!("{got:?} is not {want:?}"),
        }
    }
}

#[test]
fn a_zone_applies_only_to_timestamps_that_have_none() {
    let options = IngestOptions { tz: "America/New_York".parse().ok(), ..IngestOptions::default() };
    let zoned = TimestampNanosecondArray::from(vec![TIME]).with_timezone("Asia/Tokyo");
    let got = read_memory(&ticks(zoned), &options).unwrap();
    assert_eq!(show(&got, "time"), "timestamp: 2024.01.02D19:30:00.000000001");
    assert_eq!(show(&got, "x"), "timestamp: 2024.01.02D14:30:00.000000001");
}

#[test]
fn sparks_timestamps_keep_their_nanoseconds_and_never_wrap() {
    let read_day = |julian_day: u32| {
        let schema = parse_message_type("message ticks { required int96 time; }").unwrap();
        let mut writer = SerializedFileWriter::new(Vec::new(), schema.into(), Arc::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<Int96Type>().write_batch(&[Int96::from(vec![1, 0, julian_day])], None, None).unwrap();
        column.close().and_then(|()| group.close()).unwrap();
        let options = IngestOptions { id_value: Some("A".into()), ..IngestOptions::default() };
        read_files(&[&writer.into_inner().unwrap()], None, &options)
    };
    assert_eq!(show(&read_day(2_451_545).unwrap(), "time"), "timestamp: 2000.01.01D00:00:00.000000001");
    assert!(read_day(2_451_545 + 300 * 365).unwrap_err().contains("row 1, column \"time\": the time is outside"));
}

#[test]
fn rows_keep_their_order_across_row_groups() {
    let texts: Vec<String> = (0..5000).map(|row| format!("order-{row}")).collect();
    let got = read(parquet(&ticks(StringArray::from(texts.clone())), 100)).unwrap();
    assert_eq!(got.schema()[2].ty, Type::String);
    assert!(got.columns()[2].as_text().iter().eq(&texts));
}

#[test]
fn files_that_have_been_joined_are_refused_and_not_read_in_part() {
    let [first, second] = [[1, 2], [3, 4]].map(|values| files(&ticks(Int64Array::from(values.to_vec()))));
    for (first, second) in first.into_iter().zip(second) {
        assert!(read([first, second].concat()).unwrap_err().contains("several files end to end"));
    }
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    for file in files(&ticks(Int64Array::from(vec![1, 2]))) {
        for length in (8..file.len()).step_by(13).chain([file.len() - 8, file.len() - 1]) {
            assert!(read(&file[..length]).unwrap_err().contains("cut short"), "{length} of {} bytes", file.len());
        }
    }
}
