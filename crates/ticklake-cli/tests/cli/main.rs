//! Runs the real binary, as a user would.

mod bars;
mod commands;
mod formats;
mod upkeep;

use std::fs;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

/// Two symbols on two dates.
const TRADES: &str = "\
time,sym,price,size
2024-01-02T14:30:00.000000001,A,10.5,100
2024-01-02T14:31:00,B,20.25,5
2024-01-03T14:30:00,A,11,300
";

/// A getTicks request for every tick of `trade`, with further arguments.
fn ticks(arguments: &str) -> String {
    format!(r#"{{"table": "trade", "startTS": "1960-01-01", "endTS": "2030-01-01"{arguments}}}"#)
}

/// A folder in which commands run.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A folder whose database `db` has this CSV text as its table `trade`.
    fn with_trades(csv: &str) -> Self {
        let home = Self::new();
        home.write("trades.csv", csv);
        home.run(&["ingest", "db", "trade", "trades.csv"]).message();
        home
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ticklake"));
        command.args(args).current_dir(&self.0).env("TMPDIR", self.0.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, args: &[&str]) -> Ran {
        Ran(self.command(args).output().unwrap())
    }

    fn get_ticks(&self, arguments: &str, options: &[&str]) -> Ran {
        self.run(&[&["query", "db", "getTicks", &ticks(arguments)], options].concat())
    }
}

/// A finished command. Each method checks its status, and that it wrote to one stream only.
struct Ran(Output);

impl Ran {
    #[track_caller]
    fn bytes(self) -> Vec<u8> {
        assert_eq!((self.0.status.code(), &*String::from_utf8_lossy(&self.0.stderr)), (Some(0), ""));
        self.0.stdout
    }

    #[track_caller]
    fn result(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    #[track_caller]
    fn message(self) -> String {
        self.stderr(0)
    }

    #[track_caller]
    fn refusal(self) -> String {
        self.stderr(2)
    }

    #[track_caller]
    fn stderr(self, status: i32) -> String {
        let stderr = String::from_utf8(self.0.stderr).unwrap();
        assert_eq!((self.0.status.code(), &*String::from_utf8_lossy(&self.0.stdout)), (Some(status), ""), "{stderr}");
        stderr
    }
}

#[track_caller]
fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}
