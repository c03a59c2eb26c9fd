//! Delimited text.

use ticklake_core::{Batch, Column, NULL, Type};
use ticklake_ingest::{DateOrder, DecimalMark, IngestOptions};

use crate::{assert_refused, gzip, read, read_files, read_with, rows, show, table_of, zip};

const CLEAN: &str = "time,sym,price,size\n2024-01-31T14:30:00,IBM,1257.5,1200\n2024-02-01T09:05:00,BRK B,-0.25,3\n";

/// Enough rows to outlast the sample that types are guessed from.
const MANY: usize = 30_000;

/// A file with a column `x` of these cells.
fn with_cells<'a>(cells: impl IntoIterator<Item = &'a str>) -> String {
    cells.into_iter().fold("time,sym,x\n".to_owned(), |file, cell| file + "2024-01-02T14:30:00,A," + cell + "\n")
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let want = Batch::from_columns([
        ("time", Column::ints(Type::Timestamp, vec![1_706_711_400_000_000_000, 1_706_778_300_000_000_000])),
        ("sym", Column::symbols(["IBM", "BRK B"])),
        ("price", Column::floats(vec![1257.5, -0.25])),
        ("size", Column::ints(Type::Long, vec![1200, 3])),
    ]);
    let times = |first, second| CLEAN.replace("2024-01-31T14:30:00", first).replace("2024-02-01T09:05:00", second);
    let semicolons = CLEAN.replace(',', ";");
    let texts = [
        ("clean", CLEAN.to_owned()),
        ("a byte-order mark", format!("\u{feff}{CLEAN}")),
        ("CRLF", CLEAN.replace('\n', "\r\n")),
        ("CR", CLEAN.replace('\n', "\r")),
        ("no last line end", CLEAN.trim_end().to_owned()),
        ("tabs", CLEAN.replace(',', "\t")),
        ("pipes", CLEAN.replace(',', "|")),
        ("padding", CLEAN.replace(',', " , ")),
        ("blank rows", CLEAN.replace('\n', "\n\n  \n,,,\n")),
        ("a title", format!("Trades, January\n\n{CLEAN}")),
        ("a padded title", format!("Trades,,,\n,,,\n{CLEAN}")),
        ("captions", format!("Trades\nExported,2024-02-02 17:00,by me,\nDesk:,Equities,London,\n{CLEAN}")),
        ("Excel's hint", format!("sep=;\n{semicolons}")),
        ("a marked header", format!("#{CLEAN}")),
        ("trailing separators", CLEAN.replace('\n', ",\n")),
        ("quotes", format!("\"{}\"", CLEAN.trim_end().replace(',', "\",\"").replace('\n', "\"\n\""))),
        ("quoted thousands", CLEAN.replace("1257.5,1200", "\"1,257.5\",\"1,200\"")),
        ("decimal commas", semicolons.replace('.', ",")),
        ("points between thousands", semicolons.replace('.', ",").replace(";12", ";1.2")),
        ("kdb+ times", times("2024.01.31D14:30:00.000000000", "2024.02.01D09:05")),
        ("offsets", times("2024-01-31 09:30:00-05:00", "2024-02-01T09:05Z")),
        ("day first", times("31/01/2024 14:30", "01/02/2024 09:05")),
        ("month first", times("1/31/2024 2:30 PM", "2/1/2024 9:05 AM")),
        ("epoch milliseconds", times("1706711400000", "1706778300000")),
    ];
    let (top, bottom) = CLEAN.split_at(30);
    let binaries = [
        ("gzip", gzip(CLEAN)),
        ("gzip in two members", [gzip(top), gzip(bottom)].concat()),
        ("zstd", zstd::encode_all(CLEAN.as_bytes(), 1).unwrap()),
        ("zip", zip(&[("a.csv", CLEAN)])),
        ("gzip in a zip", zip(&[("a.csv.gz", gzip(CLEAN))])),
        ("UTF-16", format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ];
    for (why, file) in texts.map(|(why, text)| (why, text.into_bytes())).into_iter().chain(binaries) {
        assert_eq!(read(file), Ok(want.clone()), "{why}");
    }
}

#[test]
fn types_follow_from_the_cells() {
    let cases: [(&[&str], &str); 13] = [
        (&["9007199254740993", "", "NA"], "long: 9007199254740993 0N 0N"),
        (&["1", "-0.0", "NaN", "inf", "1e3"], "float: 1.0 0.0 0n 0w 1000.0"),
        (&["1.5777777777770001"], "float: 1.5777777777770001"),
        (&["True", "FALSE"], "boolean: 1b 0b"),
        (&["T", "F"], "symbol: `T `F"),
        (&["NA"], "symbol: `NA"),
        (&["0700", "700"], "symbol: `0700 `700"),
        (&["18446744073709551615", "1"], "symbol: `18446744073709551615 `1"),
        (&["\"12,37\"", "12"], "symbol: \"12,37\" `12"),
        (&["1D", "2D"], "symbol: `1D `2D"),
        (&["9999-12-31", "31 Jan 2024"], "date: 9999.12.31 2024.01.31"),
        (&["09:30:00.5", "-1D02:00"], "timespan: 0D09:30:00.500000000 -1D02:00:00.000000000"),
        (&["1969-12-31T23:59:59.000000001"], "timestamp: 1969.12.31D23:59:59.000000001"),
    ];
    for (cells, want) in cases {
        assert_eq!(show(&read(with_cells(cells.iter().copied())).unwrap(), "x"), want);
    }
    let distinct: Vec<String> = (0..2000).map(|number| format!("order-{number}")).collect();
    assert_eq!(read(with_cells(distinct.iter().map(String::as_str))).unwrap().schema()[2].ty, Type::String);
}

#[test]
fn a_late_row_widens_a_guess() {
    let cases = [
        ("1", "0.4", "float: 1.0 0.4"),
        ("1", "0700", "symbol: `1 `0700"),
        ("1", "4F", "symbol: `1 `4F"),
        ("true", "1", "symbol: `true `1"),
        ("", "5", "long: 0N 5"),
        ("2024-01-02", "2024-01-02T01:00", "timestamp: 2024.01.02D00:00:00.000000000 2024.01.02D01:00:00.000000000"),
        ("03/04/2024", "13/04/2024", "date: 2024.04.03 2024.04.13"),
    ];
    for (early, late, want) in cases {
        let batch = read(with_cells(std::iter::repeat_n(early, MANY).chain([late]))).unwrap();
        assert_eq!(show(&batch.slice(MANY - 1..batch.rows()), "x"), want);
    }
}

#[test]
fn a_late_row_is_never_rounded_to_a_guess() {
    let file = with_cells(std::iter::repeat_n("0.5", MANY).chain(["9007199254740993"]));
    let error = read(file).unwrap_err();
    assert!(error.starts_with("0: line 30002, column \"x\": \"9007199254740993\" has more digits"), "{error}");
}

#[test]
fn bad_files_are_refused_with_their_place() {
    let cases = [
        (CLEAN.replace(",3\n", "\n"), "line 3: \"2024-02-01T09:05:00,BRK B,-0.25\" has 3 fields, but the header has 4"),
        (CLEAN.replace("1200", "1200,7"), "has 5 fields, but the header has 4"),
        (CLEAN.replace("2024-02-01T09:05:00", ""), "line 3, column \"time\": there is no time"),
        (CLEAN.replace("2024-02", "2300-02"), "line 3, column \"time\": \"2300-02-01T09:05:00\" is outside the years"),
        (CLEAN.replace("-0.25", "#DIV/0!"), "line 3, column \"price\": \"#DIV/0!\" is not a number"),
        (CLEAN.replace(",3\n", ",-9223372036854775808\n"), "is out of range for a long"),
        (CLEAN.replace("IBM", "\"IBM").replace("BRK", "\"BRK"), "line 2: a field opens with a quote and does not"),
        (CLEAN.replace("size", "price"), "two columns are named \"price\""),
        (CLEAN.replace("time", "when"), "no time column was found among \"when\", \"sym\", \"price\", \"size\""),
        (CLEAN.replace("sym", "name"), "name it with --id"),
        (CLEAN[20..].to_owned(), "line 1: the file has no header"),
        (CLEAN[..20].to_owned(), "there are no rows to tell the type of \"price\" from"),
        (with_cells(["03/04/2024"]), "give --date-order dmy or mdy"),
        ("time;sym;price\n2024-01-02;A;1.234\n".to_owned(), "give --decimal point or comma"),
        ("\n".to_owned(), "the file is empty"),
    ];
    for (file, want) in cases {
        let error = read(&file).unwrap_err();
        assert!(error.starts_with("0: ") && error.contains(want), "{error}");
    }
    assert!(
        read(b"time,sym\n2024-01-02,caf\xe9\n")
            .unwrap_err()
            .contains("line 2, column \"sym\": \"caf\u{fffd}\" is not UTF-8")
    );
    let whole = gzip(CLEAN);
    for length in 2..whole.len() {
        assert!(read(&whole[..length]).unwrap_err().contains("cut short"), "{length} bytes");
    }
}

#[test]
fn options_settle_what_a_file_leaves_open() {
    let options = IngestOptions {
        time: Some("AT".into()),
        id_value: Some("0700".into()),
        tz: "America/New_York".parse().ok(),
        types: [("n".into(), Type::Int), ("seen".into(), Type::Timestamp), ("code".into(), Type::String)].into(),
        decimal: Some(DecimalMark::Comma),
        date_order: Some(DateOrder::DayFirst),
        ..IngestOptions::default()
    };
    let batch =
        read_files(&[b"at;n;seen;code\n03/04/2024 09:30;1.234;1704205800000000001;7\n"], None, &options).unwrap();
    let columns: Vec<String> = batch.schema().names().map(|name| format!("{name} {}", show(&batch, name))).collect();
    let want = [
        "at timestamp: 2024.04.03D13:30:00.000000000",
        "sym symbol: `0700",
        "n int: 1234",
        "seen timestamp: 2024.01.02D14:30:00.000000001",
        "code string: `7",
    ];
    assert_eq!(columns, want);
}

#[test]
fn columns_may_be_named_for_a_file_with_no_header() {
    let (given, body) = (r#"columns = ["time", "sym", "price", "size"]"#, &CLEAN[20..]);
    let semicolons = body.replace(',', ";").replace('.', ",");
    for file in [
        body,
        &semicolons,
        &format!("sep=;\nTrades\n\n{semicolons}"),
        &body.replace('\n', ",\r\n"),
        CLEAN,
        &format!("at,what,px,n\n{body}"),
    ] {
        assert_eq!(read_with(file, given), read(CLEAN), "{file}");
    }
    assert_refused(
        read_with(body.replace(",1200", ""), given),
        "line 1: \"2024-01-31T14:30:00,IBM,1257.5\" has 3 fields",
    );
    assert_refused(read_with(body.replace(",3\n", "\n"), given), "has 3 fields, but the columns given are 4");
    assert_refused(read_with(CLEAN.replace("price,size", "size,price"), given), "with \"size\" in another place");
    let names = read_with("A,Alpha\nB,Beta\n", "columns = ['sym', 'name']\nreference = true").unwrap();
    assert_eq!(rows(&names), ["sym=`A name=`Alpha", "sym=`B name=`Beta"]);
}

#[test]
fn columns_are_scaled_blanked_and_dropped() {
    let file = "time,sym,price,lots,n,junk\n2024-01-02,A,1815200,1.5,-,x\n2024-01-02,A,0.0,2,7,y\nEND,2\n";
    let given = "scales = { price = 1e-4, lots = 100 }\ntypes = { lots = 'long' }\nnulls = { price = '0', n = '-' }
        drop = ['junk']\ntrailer = 'END'";
    let batch = read_with(file, given).unwrap();
    assert!(batch.schema().names().eq(["time", "sym", "price", "lots", "n"]));
    assert_eq!(
        ["price", "lots", "n"].map(|name| show(&batch, name)),
        ["float: 181.52 0n", "long: 150 200", "long: 0N 7"]
    );
    let cases = [
        ("scales = { prise = 2 }", "--scale: there is no column \"prise\""),
        ("scales = { time = 2 }", "give --time-format"),
        (
            "scales = { size = 0.5 }\ntypes = { size = 'long' }",
            "line 3, column \"size\": \"1.5\" is not a whole number",
        ),
        ("drop = ['sise']", "did you mean \"size\"?"),
    ];
    cases.into_iter().for_each(|(given, want)| assert_refused(read_with(CLEAN, given), want));
}

#[test]
fn whole_prices_are_floats_unless_a_float_would_change_one() {
    let prices = |last| {
        let file = with_cells(std::iter::repeat_n("12", MANY).chain([last])).replace('x', "bid_px_00");
        show(&read(file).unwrap().slice(MANY - 1..MANY + 1), "bid_px_00")
    };
    assert_eq!([prices("13"), prices("9007199254740993")], ["float: 12.0 13.0", "long: 12 9007199254740993"]);
}

#[test]
fn the_blanks_in_a_sale_condition_are_kept() {
    let batch = read("Time|Symbol|Sale Condition\n2024-01-02|A| F I\n2024-01-02|A   |@   \n").unwrap();
    assert_eq!(
        [show(&batch, "Symbol"), show(&batch, "Sale Condition")],
        ["symbol: `A `A", "symbol: \" F I\" \"@   \""]
    );
}

#[test]
fn later_files_are_matched_by_name() {
    let table = table_of(&read(CLEAN).unwrap());
    let later = |file: &str| read_files(&[file.as_bytes()], Some(&table), &IngestOptions::default());

    let moved = later("SIZE,Symbol,Price,Timestamp,venue\n12.0,A,7,2024-01-02,N\n").unwrap();
    assert!(moved.schema().names().eq(["time", "sym", "price", "size", "venue"]));
    assert_eq!([show(&moved, "price"), show(&moved, "size")], ["float: 7.0", "long: 12"]);
    assert_eq!(later("time,sym,price\n2024-01-02,A,7\n").unwrap().column("size").unwrap().as_ints()[..], [NULL]);

    let slip = "0: it has a column \"prize\" that the table lacks, and lacks \"price\"; did you mean \"price\"?";
    assert_eq!(later(&CLEAN.replace("price", "prize")).unwrap_err(), slip);
    let fraction = "0: line 2, column \"size\": \"0.4\" is not a whole number, and the column is a long; \
        to widen the table's column, give --type size=float";
    assert_eq!(later(&CLEAN.replace("1200", "0.4")).unwrap_err(), fraction);
}

#[test]
fn a_new_table_gets_the_type_that_holds_all_its_files() {
    let files = [with_cells(["1"]), with_cells(["2,5"]).replacen(',', ";", 4)];
    let batch = read_files(&[files[0].as_bytes(), files[1].as_bytes()], None, &IngestOptions::default()).unwrap();
    assert_eq!(show(&batch, "x"), "float: 1.0 2.5");
}

#[test]
fn mangled_files_never_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..300 {
        let mut file = CLEAN.as_bytes().to_vec();
        for _ in 0..random.usize(1..5) {
            let at = random.usize(..file.len());
            file[at] = *random.choice(b"\",;\t\r\n .-:09e\0\xff").unwrap();
        }
        refused += usize::from(read(&file[..random.usize(file.len() / 2..=file.len())]).is_err());
    }
    assert!((1..300).contains(&refused));
}

#[test]
fn a_decimal_point_is_not_assumed_beside_a_file_with_decimal_commas() {
    let [comma, open] = ["12,5", "1.250"].map(|price| format!("time\tsym\tprice\n2024-01-02\tA\t{price}\n"));
    let prices = |given| read_files(&[comma.as_bytes(), open.as_bytes()], None, &crate::options(given));
    assert!(prices("").unwrap_err().contains("give --decimal point or comma"));
    assert_eq!(prices("decimal = 'comma'").unwrap().column("price").unwrap().as_floats()[..], [12.5, 1250.0]);
    assert_eq!(read(&open).unwrap().column("price").unwrap().as_floats()[..], [1.25]);
}

#[test]
fn a_refusal_offers_the_option_that_would_help() {
    let cases = [
        ("02-Jan-24 09:30,A,1.5,1", "give --time-format"),
        ("Total,,1.5,1", "give --trailer"),
        ("2024-01-02,A,\"12,5\",1", "give --decimal comma"),
        ("2024-01-02,A,\"$1,234.50\",1", "is not a number; to keep"),
    ];
    for (row, advice) in cases {
        let message = read(format!("{CLEAN}{row}\n")).unwrap_err();
        assert!(message.contains(advice), "{message}");
    }
}
