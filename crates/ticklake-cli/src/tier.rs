//! `ticklake tier` and `ticklake publish`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueHint};
use indicatif::{DecimalBytes, HumanCount};
use ticklake::{Database, Moved, Result, TierOptions};

use crate::console::{DATES, FILES, date_range, rows, say, with_progress};

/// Move dates to compressed Parquet, in the folder or on S3, or back
#[derive(Args)]
#[command(after_help = [TIER_EXAMPLES, ENVIRONMENT].concat(), group = ArgGroup::new("dates").required(true).multiple(true))]
pub(crate) struct Tier {
    /// The database's folder
    #[arg(value_hint = ValueHint::DirPath)]
    db: PathBuf,
    /// Move the UTC dates before this one
    #[arg(long, value_name = "DATE", group = "dates")]
    before: Option<String>,
    /// Move this UTC date and later ones
    #[arg(long, value_name = "DATE", group = "dates")]
    since: Option<String>,
    /// Where to: hot, cold or s3://BUCKET/PREFIX [default: cold, but what is on S3 stays there]
    #[arg(long, value_name = "TIER")]
    to: Option<String>,
    /// Move only this table; repeat it for more
    #[arg(long = "table", value_name = "TABLE")]
    tables: Vec<String>,
}

/// Put a read-only copy of a database on S3, or bring one up to date
#[derive(Args)]
#[command(after_help = [PUBLISH_EXAMPLES, ENVIRONMENT].concat())]
pub(crate) struct Publish {
    /// The database's folder
    #[arg(value_hint = ValueHint::DirPath)]
    db: PathBuf,
    /// s3://BUCKET/PREFIX, which other commands then take in place of a folder
    url: String,
}

const TIER_EXAMPLES: &str = "\
Examples:
  ticklake tier market --before 2024-06-01
  ticklake tier market --before 2024-01-01 --to s3://ticks/archive
  ticklake tier market --since 2023-12-01 --table trade --to hot";

const PUBLISH_EXAMPLES: &str = "\
Examples:
  ticklake publish market s3://ticks/market
  ticklake query s3://ticks/market getStats request.json";

const ENVIRONMENT: &str = "

Environment, for S3:
  AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, AWS_REGION
  AWS_ENDPOINT_URL                  Another service than Amazon's
  AWS_SKIP_SIGNATURE                true, to read a public bucket without keys
  TICKLAKE_S3_INSTANCE_CREDENTIALS  true, to use this machine's role in place of keys
  TICKLAKE_S3_TIMEOUT               The seconds that one request may take [default: 30]";

impl Tier {
    pub(crate) fn run(self) -> Result<()> {
        let Self { db, before, since, to, tables } = self;
        let (database, options) = (Database::open(db)?, TierOptions { since, before, tables, to });
        let report = with_progress(DATES, |progress| database.tier(&options, progress))?;
        let Moved { rows: count, bytes_before, bytes_after } = report.moved;
        say(match date_range(report.dates.iter()) {
            Some(dates) => {
                let (to, [before, after]) = (options.to.as_deref(), [bytes_before, bytes_after].map(DecimalBytes));
                format!("moved {} of {dates} to {}: {before} became {after}", rows(count), to.unwrap_or("cold"))
            }
            None => "there is nothing to move".to_owned(),
        });
        report.fault.inspect(|fault| say(format_args!("warning: a file that is no longer used is left: {fault}")));
        Ok(())
    }
}

impl Publish {
    pub(crate) fn run(self) -> Result<()> {
        let database = Database::open(self.db)?;
        let report = with_progress(FILES, |progress| database.publish(&self.url, progress))?;
        let [sent, files] = [report.files_sent, report.files].map(|count| HumanCount(count as u64));
        say(format_args!(
            "published {}: sent {sent} of its {files} files, {}",
            self.url,
            DecimalBytes(report.bytes_sent)
        ));
        Ok(())
    }
}
