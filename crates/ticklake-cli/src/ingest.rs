//! `ticklake ingest`.

use std::path::PathBuf;
use std::str::FromStr;

use clap::{Args, ValueHint};
use ticklake::{
    Database, DateOrder, DecimalMark, Error, IngestOptions, IngestReport, Input, Result, Scale, TimeFormat, Type, Zone,
    preset_names,
};

use crate::console::{BYTES, Output, date_range, rows, say, with_progress};
use crate::tables::columns;

/// Add files to a table: all of them or none
///
/// The database and the table are created if need be. A file that is already in is reported and skipped.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Ingest {
    /// The database's folder
    #[arg(value_hint = ValueHint::DirPath)]
    db: PathBuf,
    /// The table
    table: String,
    /// Files, folders or globs of CSV, JSON Lines, Parquet, Arrow or DBN, plain or in zip, gzip or zstd; a kdb+ database;
    /// or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[arg(long, value_name = "VENDOR")]
    #[arg(help = format!("The options for a vendor's files: a .toml file, or {}", preset_names().collect::<Vec<_>>().join(", ")))]
    preset: Option<String>,
    /// Make a reference table: one with no time and no id
    #[arg(long)]
    reference: bool,
    /// Replace the dates that the files cover, or the whole of a reference table
    #[arg(long)]
    replace: bool,
    /// Read everything, store nothing, and show the columns and the first rows
    #[arg(long)]
    dry_run: bool,

    /// The time column, or a date column and a time column [default: the table's, or else time, timestamp, datetime or ts]
    #[arg(long, value_name = "COL[,COL]", help_heading = KEYS)]
    time: Option<String>,
    /// The unit of the times, s, ms, us or ns; or their pattern, such as '%Y%m%d %H%M%S%3f'
    #[arg(long, value_name = "FORMAT", help_heading = KEYS)]
    time_format: Option<TimeFormat>,
    /// The date, for files that have only the time of day
    #[arg(long, help_heading = KEYS)]
    date: Option<String>,
    /// The order of day and month, if the dates leave it open: dmy or mdy
    #[arg(long, value_name = "ORDER", help_heading = KEYS)]
    date_order: Option<DateOrder>,
    /// The IANA zone of the times that name none [default: UTC]
    #[arg(long, value_name = "ZONE", help_heading = KEYS)]
    tz: Option<Zone>,
    /// The id column [default: the table's, or else sym, symbol or ticker]
    #[arg(long, value_name = "COL", help_heading = KEYS)]
    id: Option<String>,
    /// The id of every row, for files that have no id column
    #[arg(long, value_name = "SYMBOL", help_heading = KEYS)]
    id_value: Option<String>,
    /// Take each file's id or date from the end of its path, as in '{sym}/{date}.csv'
    #[arg(long, value_name = "PATTERN", help_heading = KEYS)]
    path: Vec<String>,

    /// The names of the columns, for files that have no header
    #[arg(long, value_name = "A,B,C", value_delimiter = ',', help_heading = VALUES)]
    columns: Vec<String>,
    #[arg(long = "type", value_name = "COL=TYPE", value_parser = for_column::<Type>, help_heading = VALUES)]
    #[arg(help = format!("A column's type, in place of the inferred one: {}", Type::STORED.map(Type::name).join(", ")))]
    types: Vec<(String, Type)>,
    /// Multiply a column by a factor, such as 0.0001
    #[arg(long = "scale", value_name = "COL=FACTOR", value_parser = for_column::<Scale>, help_heading = VALUES)]
    scales: Vec<(String, Scale)>,
    /// Read a value of a column as missing
    #[arg(long = "null", value_name = "COL=VALUE", value_parser = for_column::<String>, help_heading = VALUES)]
    nulls: Vec<(String, String)>,
    /// The decimal mark, if the numbers leave it open: point or comma
    #[arg(long, value_name = "MARK", help_heading = VALUES)]
    decimal: Option<DecimalMark>,

    /// Leave out these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = LEAVING_OUT)]
    drop: Vec<String>,
    /// Leave out the files of a folder or a zip that have this name, such as '*.txt'
    #[arg(long, value_name = "NAME", help_heading = LEAVING_OUT)]
    ignore: Vec<String>,
    /// Leave out a row whose first field is this, such as END
    #[arg(long, value_name = "TEXT", help_heading = LEAVING_OUT)]
    trailer: Option<String>,
}

const KEYS: &str = "Time and id";
const VALUES: &str = "Columns";
const LEAVING_OUT: &str = "Leaving out";

const EXAMPLES: &str = "\
Examples:
  ticklake ingest market trade trades-*.csv.gz
  ticklake ingest market trade EQY_US_ALL_TRADE_20240102.gz --preset taq --dry-run
  ticklake ingest market quote /data/hdb
  ticklake ingest market trade ibm.csv --id-value IBM --tz America/New_York --type cond=symbol
  ticklake ingest market trade ticks --path '{sym}/{date}.csv' --columns time,price,size --time-format ms
  ticklake ingest market trade corrected.csv --replace
  ticklake ingest market ExchangeHolidayCal holidays.csv --reference";

fn for_column<T: FromStr<Err: ToString>>(text: &str) -> Result<(String, T)> {
    let (column, value) =
        text.rsplit_once('=').ok_or_else(|| Error::invalid("write a column, = and a value, as in size=float"))?;
    Ok((column.to_owned(), value.parse().map_err(|error: T::Err| Error::invalid(error.to_string()))?))
}

fn input(path: PathBuf) -> Input {
    match path.to_str() {
        Some("-") => Input::Bytes("standard input".to_owned(), Box::new(std::io::stdin())),
        _ => Input::Path(path),
    }
}

impl Ingest {
    pub(crate) fn run(self, out: &mut Output) -> Result<()> {
        let options = IngestOptions {
            preset: self.preset,
            columns: self.columns.iter().map(|name| name.trim().to_owned()).collect(),
            time: self.time,
            time_format: self.time_format,
            date: self.date,
            id: self.id,
            id_value: self.id_value,
            path: self.path,
            tz: self.tz,
            types: self.types.into_iter().collect(),
            scales: self.scales.into_iter().collect(),
            nulls: self.nulls.into_iter().collect(),
            drop: self.drop,
            ignore: self.ignore,
            trailer: self.trailer,
            decimal: self.decimal,
            date_order: self.date_order,
            reference: self.reference,
            replace: self.replace,
            dry_run: self.dry_run,
        };
        let (database, inputs) = (Database::open(self.db)?, self.files.into_iter().map(input).collect());
        tell(&with_progress(BYTES, |progress| database.ingest(&self.table, inputs, &options, progress))?, out)
    }
}

fn tell(report: &IngestReport, out: &mut Output) -> Result<()> {
    let table = &report.table.name;
    if let Some(preview) = &report.preview {
        out.print(format_args!("{}\n{preview}", columns(&report.table)))?;
    }
    report.skipped.iter().for_each(|file| say(format_args!("skipped {file}: it is already in {table}")));
    report.notes.iter().for_each(|note| say(format_args!("note: {note}")));
    if report.rows > 0 || report.skipped.is_empty() {
        let dates = date_range(report.dates.iter()).map_or_else(String::new, |dates| format!(" ({dates})"));
        let verb = if report.preview.is_some() { "would add" } else { "added" };
        say(format_args!("{verb} {} to {table}{dates}", rows(report.rows)));
    }
    Ok(())
}
