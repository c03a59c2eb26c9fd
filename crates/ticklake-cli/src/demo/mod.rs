//! `ticklake demo`.

mod market;

use std::path::{Path, PathBuf};

use arrow_array::{RecordBatch, RecordBatchIterator};
use clap::{Args, ValueHint};
use ticklake::{BarOptions, Database, Error, Format, IngestOptions, Input, Result, TableInfo};
use ticklake_server::{Options, Tokens};
use tracing::level_filters::LevelFilter;

use crate::console::Output;
use crate::{serve, tables};

/// Make a small synthetic market, and show requests on it with their answers
#[derive(Args)]
#[command(after_help = "Examples:\n  ticklake demo\n  ticklake demo market\n  ticklake demo --serve")]
pub(crate) struct Demo {
    /// A new folder in which to keep the market [default: a temporary one]
    #[arg(value_hint = ValueHint::DirPath)]
    db: Option<PathBuf>,
    /// Serve the market, to explore it in the console, and show no requests
    #[arg(long)]
    serve: bool,
    /// Where to listen: HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDR", default_value = Options::HTTP, requires = "serve")]
    http: String,
}

/// What each request shows, its API, and the request.
const TOUR: [(&str, &str, &str); 5] = [
    (
        "The first trades of a day",
        "getTicks",
        r#"{"table": "trade", "startTS": "2024-01-02", "endTS": "2024-01-03", "limit": 5}"#,
    ),
    (
        "Five-minute bars of one symbol, in New York time",
        "getStats",
        r#"{"table": "trade", "idList": "ACME",
    "startTS": "2024-01-02T09:30", "endTS": "2024-01-02T10:00",
    "inputTZ": "America/New_York", "outputTZ": "America/New_York",
    "granularity": 5, "granularityUnit": "minute",
    "analytics": ["firstPrice", "maxPrice", "minPrice", "lastPrice", "sumVolume", "VWAP"]}"#,
    ),
    (
        "Each exchange's average spread in basis points, as a q expression",
        "getStats",
        r#"{"table": "quote", "startTS": "2024-01-02", "endTS": "2024-01-09",
    "groupBy": "exchange", "agg": {"quotes": "count bid", "spread": "avg 20000*(ask-bid)%ask+bid"}}"#,
    ),
    (
        "Daily closes and volumes, with the close carried over the weekend",
        "getStats",
        r#"{"table": "trade", "idList": "BRIK", "startTS": "2024-01-04", "endTS": "2024-01-09",
    "granularityUnit": "day", "fill": "forward", "analytics": ["lastPrice", "sumVolume"]}"#,
    ),
    (
        "Weekly figures and each week's busiest minute, from the bars that `ticklake bars` has stored",
        "getBars",
        r#"{"table": "trade", "idList": ["ACME", "BRIK"], "startTS": "2024-01-01", "endTS": "2024-01-15",
    "granularityUnit": "week", "analytics": ["maxPrice", "minPrice", "VWAP", "maxSumVolume"]}"#,
    ),
];

impl Demo {
    pub(crate) fn run(self, out: &mut Output) -> Result<()> {
        if let Some(folder) = &self.db {
            return self.show(folder, &folder.to_string_lossy(), out);
        }
        let folder = tempfile::tempdir().map_err(|error| Error::io(&std::env::temp_dir(), error))?;
        self.show(folder.path(), "market", out)?;
        out.print("\nThis market was temporary. To keep one and try the requests yourself: ticklake demo market\n")
    }

    fn show(&self, folder: &Path, shown_as: &str, out: &mut Output) -> Result<()> {
        let database = Database::open(folder)?;
        fill(&database)?;
        if !self.serve {
            return tour(&database, shown_as, out);
        }
        let options = Options { http: self.http.clone(), tokens: Tokens::from_env()?, ..Options::default() };
        out.print("Serving a synthetic market until Ctrl-C. Open this address in a browser.\n")?;
        serve::serve(database, options, LevelFilter::ERROR, out)
    }
}

fn tour(database: &Database, shown_as: &str, out: &mut Output) -> Result<()> {
    let db = shell_word(shown_as);
    out.print(format_args!(
        "# A synthetic market\n$ ticklake tables {db}\n\n{}",
        tables::overview(&database.tables()?)
    ))?;
    for (about, api, request) in TOUR {
        out.print(format_args!("\n# {about}\n$ ticklake query {db} {api} '{request}'\n\n"))?;
        database.query(api, &ticklake::parse_request(request)?)?.write(Format::Table, &mut *out)?;
    }
    Ok(())
}

/// Adds the market's tables and the bars of its trades, unless an earlier demo did. A database that holds anything else is refused.
fn fill(database: &Database) -> Result<()> {
    let market = market::generate()?;
    let present = if database.path().exists() { database.tables()? } else { Vec::new() };
    if let Some(other) = present.iter().find(|info| !market.iter().any(|(name, ticks)| holds(info, name, ticks))) {
        let (folder, table) = (database.path().display(), &other.table.name);
        return Err(Error::invalid(format!(
            "{folder} has other data, in table \"{table}\"; give the demo a new folder"
        )));
    }
    for (name, ticks) in market {
        if present.iter().all(|info| info.table.name != name) {
            let schema = ticks.schema();
            let input = Input::Arrow(Box::new(RecordBatchIterator::new([Ok(ticks)], schema)));
            database.ingest(name, vec![input], &IngestOptions::default(), &|_, _| ())?;
        }
    }
    database.generate_bars("trade", &BarOptions::default(), &|_, _| ()).map(drop)
}

fn holds(info: &TableInfo, name: &str, ticks: &RecordBatch) -> bool {
    (info.table.name.as_str(), info.rows) == (name, ticks.num_rows() as u64)
        && info.table.schema.names().eq(ticks.schema().fields().iter().map(|field| field.name()))
}

/// Text as one word of a command that may be pasted into a shell.
fn shell_word(text: &str) -> String {
    match text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
