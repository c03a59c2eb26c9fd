//! `ticklake ingest`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use indicatif::{ProgressBar, ProgressStyle};
use ticklake::{Database, DateOrder, DecimalMark, Error, IngestOptions, IngestReport, Input, Result, Type, Zone};

use crate::console::{date_range, rows, say};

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
    /// Files of CSV (plain or gzip), Parquet or Arrow
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The time column [default: the table's, or else time, timestamp, datetime or ts]
    #[arg(long, value_name = "COL")]
    time: Option<String>,
    /// The id column [default: the table's, or else sym, symbol or ticker]
    #[arg(long, value_name = "COL")]
    id: Option<String>,
    /// The id of every row, for files that have no id column
    #[arg(long, value_name = "SYMBOL")]
    id_value: Option<String>,
    /// The IANA zone of the times that name none
    #[arg(long, value_name = "ZONE", default_value_t)]
    tz: Zone,
    #[arg(long = "type", value_name = "COL=TYPE", value_parser = typed_column)]
    #[arg(help = format!("A column's type, in place of the inferred one: {}", Type::STORED.map(Type::name).join(", ")))]
    types: Vec<(String, Type)>,
    /// The decimal mark, if the numbers leave it open: point or comma
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// The order of day and month, if the dates leave it open: dmy or mdy
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// Make a reference table: one with no time and no id
    #[arg(long)]
    reference: bool,
    /// Replace the dates that the files cover, or the whole of a reference table
    #[arg(long)]
    replace: bool,
}

const EXAMPLES: &str = "\
Examples:
  ticklake ingest market trade trades-*.csv.gz
  ticklake ingest market quote quotes.parquet --time ts_event --id instrument
  ticklake ingest market trade ibm.csv --id-value IBM --tz America/New_York --type cond=symbol
  ticklake ingest market trade corrected.csv --replace
  ticklake ingest market ExchangeHolidayCal holidays.csv --reference";

fn typed_column(text: &str) -> Result<(String, Type)> {
    let (column, ty) = text.rsplit_once('=').ok_or_else(|| Error::invalid("write COL=TYPE, as in size=float"))?;
    Ok((column.to_owned(), ty.parse()?))
}

impl Ingest {
    pub(crate) fn run(self) -> Result<()> {
        let Self { db, table, files, time, id, id_value, tz, types, decimal, date_order, reference, replace } = self;
        let types = types.into_iter().collect();
        let options = IngestOptions { time, id, id_value, tz, types, decimal, date_order, reference, replace };
        let database = Database::open(db)?;

        // It draws itself only if standard error is a terminal.
        let bar = ProgressBar::no_length().with_style(
            ProgressStyle::with_template("{wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left")
                .map_err(Error::internal)?,
        );
        let progress = |read, total| {
            bar.set_length(total);
            bar.set_position(read);
        };
        let file_count = files.len();
        let report = database.ingest(&table, files.into_iter().map(Input::Path).collect(), &options, &progress);
        bar.finish_and_clear();
        tell(&report?, file_count);
        Ok(())
    }
}

fn tell(report: &IngestReport, file_count: usize) {
    let table = &report.table.name;
    report.skipped.iter().for_each(|file| say(format_args!("skipped {file}: it is already in {table}")));
    report.notes.iter().for_each(|note| say(format_args!("note: {note}")));
    if report.skipped.len() < file_count {
        let dates = date_range(report.dates.iter()).map_or_else(String::new, |dates| format!(" ({dates})"));
        say(format_args!("added {} to {table}{dates}", rows(report.rows)));
    }
}
