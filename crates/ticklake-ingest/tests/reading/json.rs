//! JSON Lines.

use crate::{assert_refused, gzip, read, rows, show};

const TICK: &str = "{\"time\": 1704205800000000001, \"sym\": \"0700\", \"size\": 1}\n";

#[test]
fn values_keep_their_digits_and_their_spelling() {
    let file = r#"{"time":1704205800000000001,"sym":"0700","px":"1.5777777777770001","hd":{"ok":true},"c":[12, "a"]}

        {"sym":"a\"b\u00e9,\n","c":null,"time":"2024-01-02","n":9007199254740993}"#;
    let want = [
        r#"time=2024.01.02D14:30:00.000000001 sym=`0700 px=1.5777777777770001 hd.ok=1b c="[12, \"a\"]" n=0N"#,
        "time=2024.01.02D00:00:00 sym=\"a\\\"bé,\n\" px=0n hd.ok=0N c=` n=9007199254740993",
    ];
    for file in [file.as_bytes().to_vec(), format!("\u{feff}{}", file.replace('\n', "\r\n")).into(), gzip(file)] {
        assert_eq!(rows(&read(file).unwrap()), want);
    }
}

#[test]
fn numbers_as_python_writes_them_are_read() {
    let line = |size| TICK.replace("1}", size).replace("0700", r#"\"NaN"#);
    let batch = read(["1.5}", "NaN}", "-Infinity}"].map(line).concat()).unwrap();
    assert_eq!(show(&batch, "size"), "float: 1.5 0n -0w");
    assert_eq!(batch.column("sym").unwrap().as_text().get(0), "\"NaN");
}

#[test]
fn a_late_key_or_fraction_is_kept() {
    let batch = read(TICK.repeat(6000) + &TICK.replace("1}", "0.4, \"late\": 7}")).unwrap().slice(5999..6001);
    assert_eq!([show(&batch, "size"), show(&batch, "late")], ["float: 1.0 0.4", "long: 0N 7"]);
}

#[test]
fn bad_lines_are_refused_with_their_place() {
    let deep = format!("{}1{}", "{\"a\":".repeat(100), "}".repeat(100));
    let cases = [
        (&TICK[..30], "line 3: \"{\\\"time\\\": 1704205800000000001,\" is not one JSON object"),
        ("[1]", "line 3: \"[1]\" is not one JSON object"),
        (r#"{"time": 1704205800000000001, "sym": "A", "sym": "B"}"#, "line 3: the key \"sym\" comes twice"),
        (r#"{"sym": "A"}"#, "line 3, column \"time\": there is no time"),
        (r#"{"time": "2024-01-02", "sym": "A", "size": "lots"}"#, "line 3, column \"size\": \"lots\" is not a number"),
        (&deep, "line 3: objects are nested more than 16 deep"),
    ];
    cases.into_iter().for_each(|(line, want)| assert_refused(read(format!("{TICK}\n{line}")), want));
    assert_refused(read(format!("[{TICK}]")), "this is a JSON list");
}
