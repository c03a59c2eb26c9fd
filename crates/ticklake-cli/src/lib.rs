//! The `ticklake` command as a library, so that the binary and the Python package run the same code.
//!
//! Results go to standard output, and progress and messages to standard error.

mod bars;
mod check;
mod console;
mod delete;
mod demo;
mod ingest;
mod query;
mod serve;
mod tables;
mod tier;
mod upkeep;

use std::ffi::OsString;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use console::Output;
use ticklake::{ErrorKind, Result};

const DONE: u8 = 0;
const FAILED: u8 = 1;
const REFUSED: u8 = 2;

/// Exact, fast analytics on tick data
#[derive(Parser)]
#[command(name = "ticklake", bin_name = "ticklake", version, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Examples:
  ticklake demo market
  ticklake ingest db trade trades.csv.gz
  ticklake query db getStats request.json
  ticklake bars db trade
  ticklake serve db

Environment:
  TICKLAKE_THREADS  How many threads work at once [default: every core]
  TICKLAKE_MEMORY   How much memory a command may hold, such as 2GB [default: three quarters of it]

Exit status: 0 done, 2 input or request refused, 1 anything else.";

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Ingest(Box<ingest::Ingest>),
    Query(query::Query),
    Tables(tables::Tables),
    Bars(bars::Bars),
    Check(check::Check),
    Delete(delete::Delete),
    Compact(upkeep::Compact),
    Verify(upkeep::Verify),
    Backup(upkeep::Backup),
    Tier(tier::Tier),
    Publish(tier::Publish),
    Serve(serve::Serve),
    /// Print a script that completes commands and options in a shell
    #[command(after_help = "Examples:\n  source <(ticklake completions bash)\n  ticklake completions fish | source")]
    Completions {
        /// The shell
        shell: Shell,
    },
}

impl Command {
    fn run(self, out: &mut Output) -> Result<()> {
        match self {
            Self::Demo(demo) => demo.run(out),
            Self::Ingest(ingest) => ingest.run(out),
            Self::Query(query) => query.run(out),
            Self::Tables(tables) => tables.run(out),
            Self::Bars(bars) => bars.run(),
            Self::Check(check) => check.run(out),
            Self::Delete(delete) => delete.run(),
            Self::Compact(compact) => compact.run(),
            Self::Verify(verify) => verify.run(out),
            Self::Backup(backup) => backup.run(),
            Self::Tier(tier) => tier.run(),
            Self::Publish(publish) => publish.run(),
            Self::Serve(serve) => serve.run(out),
            Self::Completions { shell } => {
                // The generator panics on a failed write, so it is not given the pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "ticklake", &mut script);
                out.print(String::from_utf8_lossy(&script))
            }
        }
    }
}

/// Runs a command line, whose first item is the program's name, and returns the exit status.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let arguments = match Arguments::try_parse_from(args) {
        Ok(arguments) => arguments,
        Err(usage) => {
            usage.print().ok();
            return if usage.use_stderr() { REFUSED } else { DONE };
        }
    };
    let mut out = Output::default();
    match arguments.command.run(&mut out) {
        Err(error) if !out.is_closed() => {
            console::say(format_args!("error: {error}"));
            if error.kind() == ErrorKind::Invalid { REFUSED } else { FAILED }
        }
        _ => DONE,
    }
}
