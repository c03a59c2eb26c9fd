use std::fs::{self, File};

use crate::{Home, Ran, TRADES, assert_mentions, ticks};

#[test]
fn a_demo_without_a_folder_leaves_nothing_behind() {
    let home = Home::new();
    assert_mentions(
        &home.run(&["demo"]).result(),
        &["getTicks", "getStats", "getBars", "VWAP", "(6 rows)", "demo market"],
    );
    assert_eq!(home.files(), [""; 0]);
}

#[test]
fn a_demo_can_be_repeated_and_adds_nothing() {
    let home = Home::new();
    let first = home.run(&["demo", "my market"]).result();
    assert_mentions(&first, &["ticklake query 'my market' getTicks", "50,000", "150,000"]);
    assert_eq!(home.run(&["demo", "my market"]).result(), first);
}

#[test]
fn a_demo_keeps_out_of_other_data() {
    let home = Home::with_trades(TRADES);
    let before = home.run(&["tables", "db"]).result();
    assert_mentions(&home.run(&["demo", "db"]).refusal(), &["other data", "\"trade\""]);
    assert_eq!(home.run(&["tables", "db"]).result(), before);
}

#[test]
fn ingest_says_what_it_added_and_what_it_skipped() {
    let home = Home::new();
    home.write("a.csv", TRADES);
    let ingest = || home.run(&["ingest", "db", "trade", "a.csv"]).message();
    assert_eq!(ingest(), "added 3 rows to trade (2024-01-02 to 2024-01-03)\n");
    assert_eq!(ingest(), "skipped a.csv: it is already in trade\n");
}

#[test]
fn ingest_passes_on_its_options() {
    let home = Home::new();
    home.write("a.csv", "when;price;code\n03/01/2024 09:30:00;1,500;007\n");
    let options = "--time when --id-value A --tz America/New_York --type code=symbol --decimal comma --date-order dmy";
    home.run(&[vec!["ingest", "db", "trade", "a.csv"], options.split(' ').collect()].concat()).message();
    let csv = home.get_ticks(r#", "columns": ["price", "code"]"#, &["-f", "csv"]).result();
    assert_eq!(csv, "when,sym,price,code\n2024-01-03T14:30:00.000000000,A,1.5,007\n");
}

#[test]
fn tables_describes_columns_and_dates() {
    let home = Home::with_trades(TRADES);
    assert_mentions(&home.run(&["tables", "db"]).result(), &["2024-01-02 to 2024-01-03  time, sym, price, size"]);
    let lines = ["trade: 3 rows", "time    timestamp  time", "sym     symbol     id", "2024-01-02     2"];
    assert_mentions(&home.run(&["tables", "db", "trade"]).result(), &lines);
}

#[test]
fn delete_takes_dates_or_the_table() {
    let home = Home::with_trades(TRADES);
    assert_eq!(home.run(&["delete", "db", "trade", "--date", "2024-01-02"]).message(), "deleted 2 rows from trade\n");
    assert_eq!(home.run(&["delete", "db", "trade", "--all"]).message(), "deleted trade and its 1 row\n");
    assert_mentions(&home.run(&["tables", "db"]).message(), &["no tables"]);
}

#[test]
fn a_request_is_text_a_file_or_standard_input() {
    let home = Home::with_trades(TRADES);
    home.write("request.json", &ticks(""));
    let from_text = home.get_ticks("", &[]).result();
    assert_mentions(&from_text, &["(3 rows)"]);
    assert_eq!(home.run(&["query", "db", "getTicks", "request.json"]).result(), from_text);
    let stdin = File::open(home.0.path().join("request.json")).unwrap();
    assert_eq!(Ran(home.command(&["query", "db", "getTicks", "-"]).stdin(stdin).output().unwrap()).result(), from_text);
}

#[test]
fn explain_prints_a_plan_and_no_rows() {
    let plan = Home::with_trades(TRADES).get_ticks(r#", "filter": [">", "price", 15]"#, &["--explain"]).result();
    assert_mentions(&plan, &["trade", "price"]);
    assert!(!plan.contains("20.25"), "{plan}");
}

#[test]
fn a_refusal_exits_2_names_its_cause_and_changes_nothing() {
    let home = Home::with_trades(TRADES);
    home.write("cut.json", "{\"table\":\n");
    let (all, misspelt) = (ticks(""), ticks(r#", "columns": "prise""#));
    let cases: [(&[&str], &[&str]); 16] = [
        (&["qeury"], &["qeury", "query"]),
        (&["query", "bd", "getTicks", &all], &["no database", "bd"]),
        (&["query", "db", "getTick", &all], &["getTick", "\"getTicks\""]),
        (&["query", "db", "getTicks", &misspelt, "-o", "out.csv"], &["columns", "prise", "\"price\""]),
        (&["query", "db", "getTicks", "{table: 1}"], &["not valid JSON", "line 1 column 2"]),
        (&["query", "db", "getTicks", "cut.json"], &["cut.json", "line 2"]),
        (&["query", "db", "getTicks", "gone.json"], &["gone.json", "neither"]),
        (&["query", "db", "getTicks", &all, "--format", "parqet"], &["parqet", "parquet"]),
        (&["query", "db", "getTicks", &all, "--output", "out.xlsx"], &["out.xlsx", "--format"]),
        (&["query", "db", "getTicks", &all, "--output", "gone/out.csv"], &["gone/out.csv", "folder"]),
        (&["ingest", "db", "trade", "gone.csv"], &["gone.csv"]),
        (&["ingest", "db", "trade", "trades.csv", "--type", "size=flaot"], &["--type", "flaot", "\"float\""]),
        (&["ingest", "db", "trade", "trades.csv", "--tz", "Europe/Lundon"], &["--tz", "\"Europe/London\""]),
        (&["tables", "db", "trades"], &["trades", "\"trade\""]),
        (&["delete", "db", "trade"], &["--date", "--all"]),
        (&["delete", "db", "trade", "--date", "2024-01-02,2024-13-01"], &["2024-13-01"]),
    ];
    let before = (home.files(), home.run(&["tables", "db"]).result());
    for (args, words) in cases {
        assert_mentions(&home.run(args).refusal(), words);
    }
    assert_eq!((home.files(), home.run(&["tables", "db"]).result()), before);
}

#[test]
fn damage_exits_1_and_names_the_file() {
    let home = Home::with_trades(TRADES);
    fs::remove_dir_all(home.0.path().join("db/segments")).unwrap();
    assert_mentions(&home.get_ticks("", &["--format", "csv"]).stderr(1), &["segments", "damaged"]);
}

#[test]
fn a_closed_pipe_is_silent() {
    let (home, request) = (Home::with_trades(TRADES), ticks(""));
    let queries = ticklake::Format::ALL.map(|format| vec!["query", "db", "getTicks", &request, "-f", format.name()]);
    for args in queries.into_iter().chain([vec!["tables", "db"], vec!["completions", "bash"], vec!["--help"]]) {
        let (_, unread) = std::io::pipe().unwrap();
        assert_eq!(Ran(home.command(&args).stdout(unread).output().unwrap()).message(), "", "{args:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure() {
    let home = Home::with_trades(TRADES);
    for format in ticklake::Format::ALL {
        let mut command = home.command(&["query", "db", "getTicks", &ticks(""), "-f", format.name()]);
        let full = File::options().write(true).open("/dev/full").unwrap();
        assert_mentions(&Ran(command.stdout(full).output().unwrap()).stderr(1), &["No space left"]);
    }
}

#[test]
fn every_command_has_examples_and_completions() {
    let home = Home::new();
    let completions = home.run(&["completions", "zsh"]).result();
    for command in ["demo", "ingest", "query", "tables", "bars", "delete", "completions"] {
        assert_mentions(&home.run(&[command, "--help"]).result(), &["Examples:", &format!("ticklake {command} ")]);
        assert_mentions(&completions, &[command]);
    }
}
