//! The root and the monthly lists: JSON, after a line that gives the format's version and a checksum.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ticklake_core::{Error, Result, Table};

use crate::FORMAT_VERSION;
use crate::log::KeyFile;

/// The date under which a reference table's rows are kept.
pub(crate) const REFERENCE_DATE: i64 = 0;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Root {
    /// A random number that tells this database, with its backups and publications, from another that is made at the same path.
    pub(crate) identity: Option<u32>,
    /// How many commits there have been.
    pub(crate) generation: u64,
    /// The log's file, if some rows are not in segments yet.
    pub(crate) log: Option<String>,
    /// The folder that this one is a backup of, until anything else is committed here.
    pub(crate) backup_of: Option<String>,
    /// By name.
    pub(crate) tables: BTreeMap<String, TableEntry>,
    /// In a published database, its settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) published: Option<String>,
}

impl Root {
    /// Each list, with its table and month.
    pub(crate) fn lists(&self) -> impl Iterator<Item = (&str, i64, &String)> {
        self.tables
            .iter()
            .flat_map(|(name, entry)| entry.months.iter().map(|(month, list)| (name.as_str(), *month, list)))
    }
}

/// A month's dates, as days since 1970-01-01.
pub(crate) type Month = BTreeMap<i64, DateEntry>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TableEntry {
    pub(crate) table: Table,
    /// The file that lists each month, by months since 1970-01.
    pub(crate) months: BTreeMap<i64, String>,
    /// Whether segments have ever been derived from it.
    pub(crate) has_derived: bool,
    /// The idempotency keys that have left the log, oldest first.
    pub(crate) keys: Vec<KeyFile>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct DateEntry {
    /// What tells this state of the date's ticks from every other. Merging or moving segments leaves it as it is.
    pub(crate) version: String,
    /// In order of arrival.
    pub(crate) segments: Vec<SegmentEntry>,
    /// The files whose rows of this date are in, by their identity.
    pub(crate) loads: BTreeMap<String, LoadEntry>,
    /// By kind.
    pub(crate) derived: BTreeMap<String, DerivedEntry>,
}

impl DateEntry {
    /// Adds rows that arrived after all the others.
    pub(crate) fn add(&mut self, segment: SegmentEntry) {
        self.version.clone_from(&segment.file);
        self.segments.push(segment);
    }

    /// Every segment, derived ones included.
    pub(crate) fn all_segments(&self) -> impl Iterator<Item = &SegmentEntry> {
        self.segments.iter().chain(self.derived.values().map(|derived| &derived.segment))
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &String> {
        self.all_segments().map(|segment| &segment.file)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct DerivedEntry {
    /// The version of the date that it came from.
    pub(crate) source: String,
    pub(crate) segment: SegmentEntry,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SegmentEntry {
    /// A name in `segments/`, or where a [cold](crate::cold::is_cold) file lies.
    pub(crate) file: String,
    pub(crate) rows: u64,
    pub(crate) bytes: u64,
    /// The earliest tick's time.
    pub(crate) first: i64,
    /// The latest tick's time.
    pub(crate) last: i64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LoadEntry {
    pub(crate) options: String,
    /// How many dates the whole file has.
    pub(crate) dates: usize,
    /// How many of this date's rows are the file's.
    pub(crate) rows: u64,
}

fn heading(json: &[u8]) -> String {
    format!("ticklake {FORMAT_VERSION} {:08x}\n", crc32fast::hash(json))
}

pub(crate) fn encode(manifest: &impl Serialize) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(manifest).map_err(Error::internal)?;
    Ok([heading(&json).as_bytes(), &json].concat())
}

pub(crate) fn decode<T: DeserializeOwned>(path: &Path, contents: &[u8]) -> Result<T> {
    let (line, json) = contents.split_at(contents.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1));
    let line = String::from_utf8_lossy(line);
    let version = line.strip_prefix("ticklake ").and_then(|rest| rest.split(' ').next()?.parse::<u32>().ok());
    if let Some(version) = version.filter(|version| *version > FORMAT_VERSION) {
        let path = path.display();
        return Err(Error::invalid(format!(
            "{path} is in storage format {version}, and this Ticklake reads format {FORMAT_VERSION}: upgrade Ticklake"
        )));
    }
    if line != heading(json) {
        return Err(Error::damaged(path, "it fails its checksum"));
    }
    serde_json::from_slice(json).map_err(|error| Error::damaged(path, error))
}
