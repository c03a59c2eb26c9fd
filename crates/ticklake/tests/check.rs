//! What `check` finds, in tables with planted faults.

use ticklake::{CheckOptions, Database, IngestOptions, Input, Result};

/// Each finding, on one line.
fn check(csv: String, options: &CheckOptions) -> Result<Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    let db = Database::open(folder.path())?;
    let input = Input::Bytes("ticks".to_owned(), Box::new(std::io::Cursor::new(csv)));
    db.ingest("t", vec![input], &IngestOptions::default(), &|_, _| {})?;
    let findings = db.check("t", options)?.into_iter();
    Ok(findings
        .map(|f| format!("{} {:?} {}: {}", f.check, f.columns, f.count, f.example).replace(":00.000000000", ""))
        .collect())
}

/// A quote a minute from 10:00, for each of these bids and asks.
fn quotes(date: &str, id: &str, sides: &[&str]) -> String {
    sides.iter().zip(0..).map(|(sides, minute)| format!("{date}T10:{minute:02},{id},{sides}\n")).collect()
}

const HEADER: &str = "time,sym,Bid_Price,Offer_Price\n";

#[test]
fn sound_ticks_have_no_findings() {
    // A jump that lasts, a locked quote, a side that is missing, and an id that ticks by the hour.
    let busy = quotes("2024-01-05", "A", &["10,10.1", "10,10", "20,20.1", "20,", ",20.1", "20,20.1"]);
    let slow: String = (10..16).map(|hour| format!("2024-01-08T{hour}:00,B,500,501\n")).collect();
    assert_eq!(check(format!("{HEADER}{busy}{slow}"), &CheckOptions::default()).unwrap(), [""; 0]);
}

#[test]
fn each_fault_has_its_count_and_its_earliest_example() {
    let ticks = [
        quotes("2024-01-02", "A", &["10,11", "10,11", "10,11", "0,11", "10,11"]),
        quotes("2024-01-02", "B", &["10,11", "-1,11", "10,11", "10,", "10,30", "10,11"]),
        quotes("2024-01-03", "A", &["10.5,10.4", "10,10.4", "5,10.4", "10,10.4"]),
        "2024-01-03T12:00,A,10,10.4\n".to_owned(),
    ];
    let want = [
        r#"gaps ["time"] 1: A at 2024-01-03T12:00: no tick since 2024-01-03T10:03"#,
        r#"zero or negative prices ["Bid_Price"] 2: B at 2024-01-02T10:01: price -1.0"#,
        r#"crossed quotes ["Bid_Price", "Offer_Price"] 1: A at 2024-01-03T10:00: bid 10.5 above ask 10.4"#,
        r#"spikes ["Bid_Price"] 1: A at 2024-01-03T10:02: price 5.0 after 10.0 and before 10.0"#,
        r#"spikes ["Offer_Price"] 1: B at 2024-01-02T10:04: price 30.0 after 11.0 and before 11.0"#,
    ];
    let csv = HEADER.to_owned() + &ticks.concat();
    assert_eq!(check(csv.clone(), &CheckOptions::default()).unwrap(), want);
    assert_eq!(check(csv, &CheckOptions { gap: Some("02:00".into()), spike: 200.0 }).unwrap(), want[1..3]);
}

#[test]
fn dates_are_compared_with_their_like() {
    // The 7th is a Sunday, and the 4th a Thursday.
    let days = [("02", 20), ("03", 5), ("05", 21), ("07", 1), ("08", 22)];
    let ticks = days.map(|(day, rows)| quotes(&format!("2024-01-{day}"), "A", &vec!["10,11"; rows])).concat();
    let want = [
        "missing weekdays [] 1: 2024-01-04 has no ticks",
        "days of unusual size [] 1: 2024-01-03 has 5 ticks, where 21 is usual",
    ];
    assert_eq!(check(HEADER.to_owned() + &ticks, &CheckOptions::default()).unwrap(), want);
}

#[test]
fn bad_options_are_refused() {
    let refusal = |gap: &str, spike| {
        let csv = HEADER.to_owned() + &quotes("2024-01-02", "A", &["1,2"]);
        check(csv, &CheckOptions { gap: Some(gap.into()), spike }).unwrap_err().to_string()
    };
    assert!(refusal("5", 1.0).starts_with("gap: \"5\" is not a length of time"));
    assert!(refusal("00:05", -1.0).starts_with("spike: -1 is not a percentage"));
}
