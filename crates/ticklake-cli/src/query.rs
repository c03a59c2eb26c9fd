//! `ticklake query`.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use ticklake::{APIS, Database, Error, Format, Result};

use crate::console::Output;

/// Answer a request
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Query {
    /// The database's folder
    #[arg(value_hint = ValueHint::DirPath)]
    db: PathBuf,
    #[arg(help = format!("The API: {}", APIS.join(", ")))]
    api: String,
    /// The request: JSON text, a file of it, or - for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    request: String,
    /// How to write the result [default: table, or as the extension of --output says]
    #[arg(short, long, ignore_case = true, value_parser = formats())]
    format: Option<Format>,
    /// Write the result to this file, which appears only when it is complete
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Check the request and print what it would read, test and skip, without running it
    #[arg(long, conflicts_with = "output")]
    explain: bool,
}

const EXAMPLES: &str = r#"Examples:
  ticklake query market getTicks '{"table": "trade", "startTS": "2024-01-02", "endTS": "2024-01-03", "limit": 5}'
  ticklake query market getStats '{"table": "trade", "startTS": "2024-01-02", "endTS": "2024-01-03",
      "analytics": ["lastPrice", "VWAP"], "granularity": 5, "granularityUnit": "minute"}'
  ticklake query market aggregate '{"table": "trade", "startTS": "2024-01-02", "endTS": "2024-01-03",
      "running": true, "bucketInterval": 60, "allFields": true, "agg": {"vwap": "volume wavg price"}}'
  ticklake query market joinByTime '{"table": "trade", "startTS": "2024-01-02", "endTS": "2024-01-03",
      "join": [{"table": "quote", "columns": ["bid", "ask"]}]}'
  ticklake query market getdata '{"tablename": "quote", "starttime": "2024.01.02", "endtime": "2024.01.03",
      "grouping": "sym", "freeformcolumn": "mid:avg 0.5*bid+ask"}'
  ticklake query market getStats request.json --output bars.parquet
  ticklake query market getTicks - --format csv < request.json"#;

fn formats() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.map(Format::name)).try_map(|name| name.parse())
}

impl Query {
    pub(crate) fn run(self, out: &mut Output) -> Result<()> {
        let database = Database::open(&self.db)?;
        let request = read_request(&self.request)?;
        if self.explain {
            return out.print(format_args!("{}\n", database.explain(&self.api, &request)?.trim_end()));
        }
        let format = self.format()?;
        let answer = database.query(&self.api, &request)?;
        match &self.output {
            Some(path) => answer.save(format, path),
            None => answer.write(format, out),
        }
    }

    fn format(&self) -> Result<Format> {
        match (self.format, &self.output) {
            (None, None) => Ok(Format::Table),
            (None, Some(path)) => Format::of_path(path).ok_or_else(|| {
                let path = path.display();
                Error::invalid(format!(
                    "--output: {path} does not end in .csv, .json, .arrow or .parquet; give --format"
                ))
            }),
            (Some(format), None) if !format.is_text() && io::stdout().is_terminal() => {
                Err(Error::invalid(format!("--format: {format} is not for a terminal; give --output, or pipe it")))
            }
            (Some(format), _) => Ok(format),
        }
    }
}

fn read_request(argument: &str) -> Result<serde_json::Value> {
    let read = |text: &mut dyn Read| io::read_to_string(text.take(ticklake::MAX_REQUEST_BYTES as u64 + 1));
    let (source, text) = match argument {
        "-" => ("standard input", read(&mut io::stdin())),
        json if json.trim_start().starts_with(['{', '[']) && !Path::new(json).is_file() => {
            return ticklake::parse_request(json);
        }
        path => (path, std::fs::File::open(path).and_then(|mut file| read(&mut file))),
    };
    let text = text.map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => {
            Error::invalid(format!("the request \"{source}\" is neither a JSON object nor a file"))
        }
        _ => Error::invalid(format!("{source}: the request cannot be read: {cause}")),
    })?;
    ticklake::parse_request(&text).map_err(|error| error.about(source))
}
