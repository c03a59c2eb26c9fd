//! What the user can say about the inputs.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;
use ticklake_core::time::Zone;
use ticklake_core::{Error, Result, Type};

use crate::{Scale, TimeFormat};

/// How to read the inputs of an ingest. The default suits a file with a header and UTC times.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IngestOptions {
    /// A vendor's name or the path of a TOML file, which gives the options that are not given here.
    pub preset: Option<String>,
    /// The names of the columns, for text that has no header.
    pub columns: Vec<String>,
    /// The time column, or `DATE,TIME` for two. By default it is the table's, or else `time`, `timestamp`, `datetime`,
    /// `ts`, `ts_recv` or `ts_event`, in any case.
    pub time: Option<String>,
    /// How the times are written, if not in one of the usual ways.
    pub time_format: Option<TimeFormat>,
    /// The date, for inputs that have only the time of day.
    pub date: Option<String>,
    /// The id column. By default it is the table's, or else `sym`, `symbol` or `ticker`, in any case.
    pub id: Option<String>,
    /// The id of every row, for inputs that have no id column. A new table gets it as `sym`.
    pub id_value: Option<String>,
    /// Patterns such as `{sym}/{date}.csv`, of which the first to match the end of a file's path gives its id and date.
    pub path: Vec<String>,
    /// The zone of the times that name none. By default it is UTC.
    pub tz: Option<Zone>,
    /// Types for columns, in place of the inferred ones.
    #[serde(alias = "type")]
    pub types: BTreeMap<String, Type>,
    /// Factors to multiply columns by.
    #[serde(alias = "scale")]
    pub scales: BTreeMap<String, Scale>,
    /// For columns, the value that stands for a missing one.
    #[serde(alias = "null")]
    pub nulls: BTreeMap<String, String>,
    /// Columns to leave out.
    pub drop: Vec<String>,
    /// Names of files to leave out of folders and zip archives, where `*` stands for any text.
    pub ignore: Vec<String>,
    /// The first field of a closing row that is not data.
    pub trailer: Option<String>,
    /// The decimal mark, for a file whose numbers leave it open.
    pub decimal: Option<DecimalMark>,
    /// The order of day and month, for a file whose dates leave it open.
    pub date_order: Option<DateOrder>,
    /// Makes a reference table: one with no time and no id.
    pub reference: bool,
    /// Replaces the dates that the inputs cover, or the whole of a reference table.
    pub replace: bool,
    /// Reads everything and stores nothing.
    pub dry_run: bool,
}

/// What stands between a number's whole part and its fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum DecimalMark {
    /// `1,234.5`, written `point` or `.`.
    Point,
    /// `1.234,5`, written `comma` or `,`.
    Comma,
}

/// How to read a date that ends with its year.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum DateOrder {
    /// `31/01/2024`, written `dmy`.
    DayFirst,
    /// `01/31/2024`, written `mdy`.
    MonthFirst,
}

impl FromStr for DecimalMark {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err(Error::invalid(format!("\"{text}\" is not a decimal mark: give point or comma"))),
        }
    }
}

impl FromStr for DateOrder {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            _ => Err(Error::invalid(format!("\"{text}\" is not an order of day and month: give dmy or mdy"))),
        }
    }
}

impl TryFrom<String> for DecimalMark {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl TryFrom<String> for DateOrder {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
