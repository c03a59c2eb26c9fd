//! What the databases spell differently.

use std::path::Path;

use ticklake_core::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    PostgreSql,
    DuckDb,
    BigQuery,
}

impl Dialect {
    const ALL: [Self; 3] = [Self::PostgreSql, Self::DuckDb, Self::BigQuery];

    /// The dialect that a driver's name, or the name of its file, mentions.
    pub(crate) fn of(driver: &str) -> Result<Self> {
        let file = Path::new(driver).file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        Self::ALL.into_iter().find(|dialect| file.contains(dialect.name())).ok_or_else(|| {
            let names = Self::ALL.map(Self::name);
            Error::invalid(format!("driver: expected one of {}, or a file that is named after one", names.join(", ")))
                .suggest(driver, names)
        })
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::PostgreSql => "postgresql",
            Self::DuckDb => "duckdb",
            Self::BigQuery => "bigquery",
        }
    }

    /// A name, whatever characters it has.
    pub(crate) fn quote(self, name: &str) -> String {
        match self {
            Self::BigQuery => format!("`{}`", name.replace('\\', r"\\").replace('`', r"\`").replace('\n', r"\n")),
            _ => format!("\"{}\"", name.replace('"', "\"\"")),
        }
    }

    /// A table's name, in which dots part the catalog and the schema from it.
    pub(crate) fn quote_table(self, name: &str) -> String {
        name.split('.').map(|part| self.quote(part)).collect::<Vec<_>>().join(".")
    }

    /// What stands for a statement's value of this number, from 1.
    pub(crate) fn placeholder(self, number: usize) -> String {
        if self == Self::BigQuery { "?".to_owned() } else { format!("${number}") }
    }

    pub(crate) fn to_float(self, number: &str) -> String {
        format!("CAST({number} AS {})", if self == Self::BigQuery { "FLOAT64" } else { "DOUBLE PRECISION" })
    }

    pub(crate) fn to_long(self, number: &str) -> String {
        format!("CAST({number} AS {})", if self == Self::BigQuery { "INT64" } else { "BIGINT" })
    }

    pub(crate) fn to_text(self, value: &str) -> String {
        if self == Self::BigQuery { format!("TO_JSON_STRING({value})") } else { format!("CAST({value} AS TEXT)") }
    }

    /// Text as UTF-8, which compares byte by byte as q's does, whatever the column's collation.
    pub(crate) fn to_bytes(self, text: &str) -> String {
        match self {
            Self::PostgreSql => format!("convert_to({text}, 'UTF8')"),
            Self::DuckDb => format!("encode({text})"),
            Self::BigQuery => format!("CAST({text} AS BYTES)"),
        }
    }

    pub(crate) fn is_nan(self, float: &str) -> String {
        match self {
            Self::PostgreSql => format!("{float} = 'NaN'"),
            Self::DuckDb => format!("isnan({float})"),
            Self::BigQuery => format!("IS_NAN({float})"),
        }
    }

    /// The type of timestamps that are instants, or else of readings of a clock.
    pub(crate) fn timestamp(self, is_instant: bool) -> &'static str {
        match (self, is_instant) {
            (Self::BigQuery, false) => "DATETIME",
            (Self::BigQuery, true) | (_, false) => "TIMESTAMP",
            (_, true) => "TIMESTAMPTZ",
        }
    }

    /// A timestamp's UTC date, whatever the session's zone.
    pub(crate) fn utc_date(self, timestamp: &str, is_instant: bool) -> String {
        match self {
            Self::PostgreSql if is_instant => format!("CAST({timestamp} AT TIME ZONE 'UTC' AS DATE)"),
            Self::DuckDb if is_instant => format!("CAST(make_timestamp(epoch_us({timestamp})) AS DATE)"),
            Self::BigQuery => format!("DATE({timestamp})"),
            _ => format!("CAST({timestamp} AS DATE)"),
        }
    }

    /// An integer divided by a positive one, rounded down. SQL's own division rounds towards zero.
    pub(crate) fn floor_divide(self, integer: &str, by: i64) -> String {
        let divide = |integer: &str| match self {
            Self::PostgreSql => format!("{integer} / {by}"),
            Self::DuckDb => format!("{integer} // {by}"),
            Self::BigQuery => format!("DIV({integer}, {by})"),
        };
        format!("CASE WHEN {integer} < 0 THEN {} - 1 ELSE {} END", divide(&format!("({integer} + 1)")), divide(integer))
    }
}
