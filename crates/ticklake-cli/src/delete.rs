//! `ticklake delete`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueHint};
use ticklake::{Database, Result};

use crate::console::{rows, say};

/// Delete some dates of a table, or the table
#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("what").required(true))]
pub(crate) struct Delete {
    /// The database's folder
    #[arg(value_hint = ValueHint::DirPath)]
    db: PathBuf,
    /// The table
    table: String,
    /// Delete the ticks of this UTC date; repeat it, or separate dates by commas
    #[arg(long = "date", value_name = "DATE", value_delimiter = ',', group = "what")]
    dates: Vec<String>,
    /// Delete the whole table
    #[arg(long, group = "what")]
    all: bool,
}

const EXAMPLES: &str = "\
Examples:
  ticklake delete market trade --date 2024-01-02
  ticklake delete market quote --all";

impl Delete {
    pub(crate) fn run(self) -> Result<()> {
        let (database, table) = (Database::open(self.db)?, &self.table);
        say(match self.all {
            true => format!("deleted {table} and its {}", rows(database.delete_table(table)?)),
            false => format!("deleted {} from {table}", rows(database.delete_dates(table, &self.dates)?)),
        });
        Ok(())
    }
}
