//! Ingest, from files to what the store holds.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, StringArray, TimestampMillisecondArray};
use tempfile::TempDir;
use ticklake::{Cancel, Database, ErrorKind, IngestOptions, IngestReport, Input, Limits, Result, Type};
use ticklake_core::time::ALL_TIME;
use ticklake_core::{Catalog, Value};
use ticklake_store::Store;

const TWO_DAYS: &str = "ts,sym,size\n2024-01-02T10:00,A,100\n2024-01-02T10:00,A,100\n2024-01-03T10:00,A,5\n";

struct Fixture {
    folder: TempDir,
    db: Database,
}

impl Fixture {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        // So little memory that a file of a megabyte takes several segments.
        let db = Database::open_with(folder.path().join("db"), Limits { threads: 2, memory: 2 << 20 }).unwrap();
        Self { folder, db }
    }

    fn file(&self, text: &str) -> PathBuf {
        let (_, path) = tempfile::NamedTempFile::new_in(&self.folder).unwrap().keep().unwrap();
        std::fs::write(&path, text).unwrap();
        path
    }

    fn ingest_with(&self, texts: &[&str], options: &IngestOptions) -> Result<IngestReport> {
        self.db.ingest("trade", texts.iter().map(|text| self.file(text).into()).collect(), options, &|_, _| {})
    }

    fn ingest(&self, text: &str) -> Result<IngestReport> {
        self.ingest_with(&[text], &IngestOptions::default())
    }

    /// A column's values, segment by segment.
    fn stored(&self, name: &str) -> Vec<Value> {
        let snapshot = Store::new(self.db.path()).snapshot().unwrap();
        let table = snapshot.table("trade").unwrap();
        let mut values = Vec::new();
        for segment in snapshot.segments("trade", ALL_TIME).unwrap() {
            for (id, run) in segment.ids().iter().zip(segment.bounds().windows(2)) {
                let rows = run[0] as usize..run[1] as usize;
                if table.id.as_deref() == Some(name) {
                    values.extend(rows.map(|_| Value::from(id)));
                } else {
                    let column = segment.read(table.field(name).unwrap(), &[rows]).unwrap();
                    values.extend((0..column.len()).map(|row| column.value(row)));
                }
            }
        }
        values
    }
}

fn longs<const N: usize>(values: [i64; N]) -> Vec<Value> {
    values.map(Value::from).into()
}

fn many_sizes(last: &str) -> String {
    format!("ts,sym,size\n{}2024-01-02T10:00,A,{last}\n", "2024-01-02T10:00,A,1\n".repeat(30_000))
}

#[test]
fn a_tick_before_1970_is_on_its_own_date() {
    let report = Fixture::new().ingest("ts,sym\n1969-12-31T23:59:59,A\n1970-01-01T00:00,A\n").unwrap();
    assert_eq!(report.dates, ["1969-12-31", "1970-01-01"]);
}

#[test]
fn nanoseconds_are_kept() {
    let fixture = Fixture::new();
    fixture.ingest("ts,sym\n2024-01-02T14:30:00.000000001,A\n1704205800000000001,A\n").unwrap();
    assert_eq!(fixture.stored("ts"), vec![Value::Int(Type::Timestamp, 1_704_205_800_000_000_001); 2]);
}

#[test]
fn tickers_that_look_like_values_or_paths_come_back_as_spelt() {
    let mut tickers = ["NA", "NAN", "NULL", "INF", "TRUE", "T", "F", "0700", "700", "1E5"].to_vec();
    tickers.extend(["BCPC", "BCpC", "CON", "PRN", "BRK/B", "BRK.B", ".."]);
    tickers.sort_unstable();
    for tickers in tickers.chunks(1).chain([&tickers[..]]) {
        let fixture = Fixture::new();
        fixture
            .ingest(&tickers.iter().fold("ts,sym\n".to_owned(), |file, id| file + "2024-01-02," + id + "\n"))
            .unwrap();
        assert_eq!(fixture.stored("sym"), tickers.iter().map(|id| Value::from(*id)).collect::<Vec<_>>());
    }
}

#[test]
fn a_late_fraction_makes_a_new_column_float_and_is_refused_by_a_long_one() {
    let fixture = Fixture::new();
    fixture.ingest(&many_sizes("0.4")).unwrap();
    assert_eq!(fixture.stored("size"), [vec![Value::Float(1.0); 30_000], vec![Value::Float(0.4)]].concat());

    let fixture = Fixture::new();
    fixture.ingest(TWO_DAYS).unwrap();
    let error = fixture.ingest(&many_sizes("0.4")).unwrap_err().to_string();
    assert!(error.contains("line 30002, column \"size\": \"0.4\""), "{error}");
    assert_eq!(fixture.stored("size"), longs([100, 100, 5]));
}

#[test]
fn one_bad_file_stores_none_of_them() {
    for bad_row in ["2024-01-04,A", "2024-01-04,A,1,2", ",A,1", "2300-01-01,A,1"] {
        let fixture = Fixture::new();
        let files = [TWO_DAYS, &format!("ts,sym,size\n{bad_row}\n")];
        let error = fixture.ingest_with(&files, &IngestOptions::default()).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains("line 2"), "{error}");
        assert!(!fixture.db.path().exists());
    }
}

#[test]
fn columns_may_move_come_and_go() {
    let fixture = Fixture::new();
    fixture.ingest("ts,sym,size\n2024-01-02,A,1\n").unwrap();
    fixture.ingest("seq,size,sym,ts\n7,2,A,2024-01-03\n").unwrap();
    let report = fixture.ingest("ts,sym,size\n2024-01-04,A,3\n").unwrap();
    assert!(report.notes[0].ends_with("lacks \"seq\": its rows have nulls there"));
    assert_eq!(fixture.stored("size"), longs([1, 2, 3]));
    assert_eq!(fixture.stored("seq"), [Value::null(Type::Long), 7.into(), Value::null(Type::Long)]);
}

#[test]
fn a_title_is_not_left_out_in_silence() {
    let report = Fixture::new().ingest(&format!("Trades\r\n\r\n{TWO_DAYS}")).unwrap();
    assert!(report.rows == 3 && report.notes[0].contains("has its header on line 3"), "{report:?}");
}

#[test]
fn a_file_is_loaded_once() {
    let fixture = Fixture::new();
    let first = fixture.ingest_with(&[TWO_DAYS, TWO_DAYS], &IngestOptions::default()).unwrap();
    let spelt_out = IngestOptions { time: Some("ts".into()), ..IngestOptions::default() };
    let again = fixture.ingest_with(&[TWO_DAYS], &spelt_out).unwrap();
    assert_eq!([(first.rows, first.skipped.len()), (again.rows, again.skipped.len())], [(3, 1), (0, 1)]);
    assert_eq!(fixture.stored("size"), longs([100, 100, 5]));
}

#[test]
fn the_same_bytes_for_another_id_are_another_file() {
    let fixture = Fixture::new();
    for id in ["A", "B", "A"] {
        let options = IngestOptions { id_value: Some(id.into()), ..IngestOptions::default() };
        fixture.ingest_with(&["ts,size\n2024-01-02,1\n"], &options).unwrap();
    }
    assert_eq!(fixture.stored("sym"), ["A".into(), "B".into()]);
}

#[test]
fn other_options_need_replace() {
    let fixture = Fixture::new();
    fixture.ingest(TWO_DAYS).unwrap();
    let options = IngestOptions { tz: "Europe/Paris".parse().ok(), ..IngestOptions::default() };
    assert!(fixture.ingest_with(&[TWO_DAYS], &options).unwrap_err().to_string().ends_with("give --replace"));
    let report = fixture.ingest_with(&[TWO_DAYS], &IngestOptions { replace: true, ..options }).unwrap();
    assert_eq!(report.notes, ["the 3 rows that those UTC dates had are gone"]);
    assert_eq!(fixture.stored("size"), longs([100, 100, 5]));
    assert_eq!(fixture.stored("ts")[0].to_string(), "2024.01.02D09:00:00.000000000");
}

#[test]
fn replacing_leaves_no_row_on_a_date_that_the_file_has_moved_off() {
    let (late, other) = ("ts,sym,size\n2024-01-02T23:00,A,1\n", "ts,sym,size\n2024-01-02T10:00,B,2\n");
    let options = IngestOptions { tz: "America/New_York".parse().ok(), replace: true, ..IngestOptions::default() };
    let fixture = Fixture::new();
    fixture.ingest(late).unwrap();
    assert!(fixture.ingest_with(&[late], &options).unwrap().notes[0].starts_with("2024-01-02 went too"));
    assert_eq!(fixture.stored("ts")[..], [Value::Int(Type::Timestamp, 1_704_254_400_000_000_000)]);

    let fixture = Fixture::new();
    fixture.ingest_with(&[late, other], &IngestOptions::default()).unwrap();
    assert!(
        fixture.ingest_with(&[late], &options).unwrap_err().to_string().contains("rows on 2024-01-02, among others")
    );
    assert_eq!(fixture.stored("size"), longs([1, 2]));
    fixture.ingest_with(&[late, other], &options).unwrap();
    assert_eq!(fixture.stored("size"), longs([2, 1]));
}

#[test]
fn replacing_spares_rows_that_came_from_no_file() {
    let (fixture, late) = (Fixture::new(), "ts,sym\n2024-01-02T23:00,A\n");
    fixture.ingest(late).unwrap();
    let text = |text| Arc::new(StringArray::from(vec![text])) as ArrayRef;
    let batch = RecordBatch::try_from_iter([("ts", text("2024-01-02")), ("sym", text("B"))]).unwrap();
    let input = Input::Arrow(Box::new(RecordBatchIterator::new([Ok(batch.clone())], batch.schema())));
    fixture.db.ingest("trade", vec![input], &IngestOptions::default(), &|_, _| {}).unwrap();
    let options = IngestOptions { tz: "America/New_York".parse().ok(), replace: true, ..IngestOptions::default() };
    assert!(fixture.ingest_with(&[late], &options).unwrap_err().to_string().contains("among others"));
}

#[test]
fn the_same_bytes_for_another_date_are_another_file() {
    let fixture = Fixture::new();
    let rows = ["2024-01-02", "2024-01-03", "2024.01.02"].map(|date| {
        let options = IngestOptions { date: Some(date.into()), ..IngestOptions::default() };
        fixture.ingest_with(&["ts,sym\n09:30:00,A\n"], &options).unwrap().rows
    });
    assert_eq!(rows, [1, 1, 0]);
}

#[test]
fn a_column_of_whole_numbers_is_widened_on_request() {
    let (fixture, fraction) = (Fixture::new(), "ts,sym,size\n2024-01-03,A,0.4\n");
    fixture.ingest("ts,sym,size\n2024-01-02,A,7\n2024-01-02,A,\n").unwrap();
    assert!(fixture.ingest(fraction).unwrap_err().to_string().ends_with("give --type size=float"));
    let asking = |ty| IngestOptions { types: [("size".into(), ty)].into(), ..IngestOptions::default() };
    assert_eq!(
        fixture.ingest_with(&[fraction], &asking(Type::Float)).unwrap().notes,
        ["widened \"size\" from long to float"]
    );
    assert_eq!(fixture.stored("size"), [7.0, f64::NAN, 0.4].map(Value::Float));
    assert!(
        fixture
            .ingest_with(&[TWO_DAYS], &asking(Type::Long))
            .unwrap_err()
            .to_string()
            .contains("holds \"size\" as float")
    );
}

#[test]
fn a_dry_run_tells_what_an_ingest_would_and_stores_nothing() {
    let (fixture, dry) = (Fixture::new(), IngestOptions { dry_run: true, ..IngestOptions::default() });
    let report = fixture.ingest_with(&[&many_sizes("0.4")], &dry).unwrap();
    assert_eq!((report.rows, report.table.schema[2].ty), (30_001, Type::Float));
    assert_eq!(report.preview.unwrap().to_arrow().unwrap().num_rows(), 10);
    assert!(!fixture.db.path().exists());

    fixture.ingest(TWO_DAYS).unwrap();
    fixture.db.delete_dates("trade", &["2024-01-02"]).unwrap();
    let report = fixture.ingest_with(&[TWO_DAYS], &dry).unwrap();
    assert_eq!((report.rows, report.dates), (2, vec!["2024-01-02".to_owned()]));
    assert_eq!(fixture.stored("size"), longs([5]));
}

#[test]
fn a_reload_restores_only_the_dates_that_went() {
    let fixture = Fixture::new();
    fixture.ingest(TWO_DAYS).unwrap();
    fixture.db.delete_dates("trade", &["2024-01-03"]).unwrap();
    assert_eq!(fixture.ingest(TWO_DAYS).unwrap().dates, ["2024-01-03"]);
    assert_eq!(fixture.stored("size"), longs([100, 100, 5]));
    assert_eq!(fixture.ingest(TWO_DAYS).unwrap().skipped.len(), 1);
}

#[test]
fn a_reference_table_is_appended_to_or_replaced_whole() {
    let fixture = Fixture::new();
    let rows = || Store::new(fixture.db.path()).snapshot().unwrap().reference("trade").unwrap().rows();
    let options = IngestOptions { reference: true, ..IngestOptions::default() };
    let report = fixture.ingest_with(&["sym,lot\n700,100\n5,400\n"], &options).unwrap();
    assert_eq!((report.table.schema[0].ty, report.table.time), (Type::Symbol, None));
    fixture.ingest("sym,lot\nA,1\n").unwrap();
    assert_eq!(rows(), 3);
    fixture.ingest_with(&["sym,lot\nB,1\n"], &IngestOptions { replace: true, ..options }).unwrap();
    assert_eq!(rows(), 1);
}

#[test]
fn arrow_data_is_always_added_and_may_have_no_rows() {
    let fixture = Fixture::new();
    let time: ArrayRef = Arc::new(TimestampMillisecondArray::from(vec![1_704_205_800_001]));
    let columns =
        [("ts", time), ("sym", Arc::new(StringArray::from(vec!["A"]))), ("size", Arc::new(Int64Array::from(vec![1])))];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    for (rows, total) in [(0, 0), (1, 1), (1, 2)] {
        let input = Input::Arrow(Box::new(RecordBatchIterator::new([Ok(batch.slice(0, rows))], batch.schema())));
        fixture.db.ingest("trade", vec![input], &IngestOptions::default(), &|_, _| {}).unwrap();
        assert_eq!(fixture.stored("ts"), vec![Value::Int(Type::Timestamp, 1_704_205_800_001_000_000); total]);
    }
}

#[test]
fn progress_climbs_to_the_size_of_the_files() {
    let (fixture, text, seen) = (Fixture::new(), many_sizes("1"), RefCell::new(Vec::new()));
    let progress = |done, total| seen.borrow_mut().push((done, total));
    fixture.db.ingest("trade", vec![fixture.file(&text).into()], &IngestOptions::default(), &progress).unwrap();
    let (seen, bytes) = (seen.take(), text.len() as u64);
    assert!(seen.len() > 3 && seen.is_sorted());
    assert_eq!((seen[0], seen[seen.len() - 1]), ((0, bytes), (bytes, bytes)));
}

#[test]
fn a_cancelled_ingest_stores_nothing() {
    let (fixture, cancel) = (Fixture::new(), Cancel::default());
    fixture.ingest(TWO_DAYS).unwrap();
    let stop_midway = |done, total| {
        if done > total / 2 {
            cancel.cancel();
        }
    };
    let inputs = vec![fixture.file(&many_sizes("1")).into()];
    let stopped =
        fixture.db.with_cancel(cancel.clone()).ingest("trade", inputs, &IngestOptions::default(), &stop_midway);
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(fixture.stored("size"), longs([100, 100, 5]));
}

#[test]
fn small_files_do_not_pile_up_and_ties_keep_their_order() {
    let fixture = Fixture::new();
    for size in 0..100 {
        fixture.ingest(&format!("ts,sym,size\n2024-01-02T10:00,A,{size}\n")).unwrap();
    }
    let dates = Store::new(fixture.db.path()).snapshot().unwrap().dates("trade").unwrap();
    assert!(dates[0].segments <= 16, "{dates:?}");
    assert_eq!(fixture.stored("size"), (0..100_i64).map(Value::from).collect::<Vec<_>>());
    assert_eq!(fixture.ingest("ts,sym,size\n2024-01-02T10:00,A,0\n").unwrap().skipped.len(), 1);
}
