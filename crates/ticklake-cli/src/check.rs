//! `ticklake check`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use indicatif::HumanCount;
use ticklake::Align::{Left, Right};
use ticklake::{CheckOptions, Database, Result, TextTable};

use crate::console::Output;

/// Report what looks wrong in a table's ticks
///
/// It looks for gaps, zero or negative prices, crossed quotes, spikes, and dates that are missing or of unusual size.
#[derive(Args)]
#[command(after_help = "Examples:\n  ticklake check market trade\n  ticklake check market quote --gap 00:01 --spike 2")]
pub(crate) struct Check {
    /// The database's folder
    #[arg(value_hint = ValueHint::DirPath)]
    db: PathBuf,
    /// The table
    table: String,
    /// How long an id may go without a tick [default: 5 minutes, or longer for an id that seldom ticks]
    #[arg(long, value_name = "HH:MM[:SS]")]
    gap: Option<String>,
    /// How far a price may stand out from both its neighbours
    #[arg(long, value_name = "PERCENT", default_value_t = CheckOptions::default().spike)]
    spike: f64,
}

impl Check {
    pub(crate) fn run(self, out: &mut Output) -> Result<()> {
        let Self { db, table, gap, spike } = self;
        let findings = Database::open(db)?.check(&table, &CheckOptions { gap, spike })?;
        if findings.is_empty() {
            return out.print(format_args!("nothing looks wrong in {table}\n"));
        }
        let report = TextTable::default()
            .column("check", Left, findings.iter().map(|finding| finding.check))
            .column("columns", Left, findings.iter().map(|finding| finding.columns.join(", ")))
            .column("count", Right, findings.iter().map(|finding| HumanCount(finding.count)))
            .column("example", Left, findings.iter().map(|finding| &finding.example));
        out.print(report)
    }
}
