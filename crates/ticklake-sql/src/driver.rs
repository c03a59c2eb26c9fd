//! Finding a driver, and connecting with it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::OnceLock;

use adbc_core::options::{AdbcVersion, OptionDatabase};
use adbc_core::{Driver, LOAD_FLAG_DEFAULT};
use adbc_driver_manager::{ManagedDatabase, ManagedDriver};
use percent_encoding::percent_decode_str;
use ticklake_core::{Error, ErrorKind, Result};

use crate::dialect::Dialect;

static PYTHON_FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Says where this process's Python has its packages, among which drivers are then looked for.
pub fn find_drivers_in(folders: Vec<PathBuf>) {
    PYTHON_FOLDERS.get_or_init(|| folders);
}

/// The libraries in the makers' Python packages: those of this process, or else of the active environment.
fn in_python_packages(dialect: Dialect) -> Vec<PathBuf> {
    let escaped = |folder: &PathBuf| glob::Pattern::escape(&folder.to_string_lossy());
    let folders: Vec<String> = match PYTHON_FOLDERS.get() {
        Some(folders) => folders.iter().filter(|folder| folder.is_absolute()).map(escaped).collect(),
        // DuckDB's is a Python module, which loads only into Python.
        None if dialect == Dialect::DuckDb => Vec::new(),
        None => {
            let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os);
            environments.map(|root| format!("{}/lib/python3*/site-packages", escaped(&root.into()))).collect()
        }
    };
    let file = match dialect {
        Dialect::DuckDb => "_duckdb.*so".to_owned(),
        _ => format!("adbc_driver_{0}/libadbc_driver_{0}.so", dialect.name()),
    };
    folders.iter().filter_map(|folder| glob::glob(&format!("{folder}/{file}")).ok()).flatten().flatten().collect()
}

/// Loads a driver by its path, or by its name from a Python package, an ADBC manifest or the system's libraries.
fn load(dialect: Dialect, driver: &str) -> Result<ManagedDriver> {
    let (package, entry) = match dialect {
        Dialect::DuckDb => ("duckdb".to_owned(), "duckdb_adbc_init"),
        _ => (format!("adbc-driver-{}", dialect.name()), "AdbcDriverInit"),
    };
    let load = |name: PathBuf| {
        ManagedDriver::load_from_name(name, Some(entry.as_bytes()), AdbcVersion::V110, LOAD_FLAG_DEFAULT, None)
    };
    let named = match in_python_packages(dialect).into_iter().next().filter(|_| driver == dialect.name()) {
        Some(library) => load(library),
        None if driver != dialect.name() => load(driver.into()),
        None => {
            let found = load(driver.into()).or_else(|_| load(package.replace('-', "_").into()));
            return found.map_err(|_| {
                let command = if dialect == Dialect::DuckDb { ", and run the ticklake that pip installs" } else { "" };
                Error::invalid(format!(
                    "driver: {driver} is not installed; give its path, or pip install {package}{command}"
                ))
            });
        }
    };
    named.map_err(|cause| Error::invalid(format!("driver: {}", one_line(&cause.message))))
}

/// Where a database is, and who may read it. This is never shown.
pub(crate) struct Uri {
    variable: String,
    text: String,
}

impl Uri {
    pub(crate) fn from_env(variable: &str) -> Result<Self> {
        let text = std::env::var(variable).ok().filter(|text| !text.is_empty());
        let text = text.ok_or_else(|| Error::invalid(format!("uri_env: the variable {variable} is not set")))?;
        Ok(Self { variable: variable.to_owned(), text })
    }

    pub(crate) fn open(&self, dialect: Dialect, driver: &str) -> Result<ManagedDatabase> {
        let other = |key: &str| OptionDatabase::Other(key.to_owned());
        let project = self.text.strip_prefix("bigquery:///").filter(|project| !project.contains('?'));
        let options = match (dialect, project) {
            (Dialect::DuckDb, _) => vec![(other("path"), &*self.text), (other("access_mode"), "read_only")],
            // The driver on PyPI takes no URI.
            (Dialect::BigQuery, Some(project)) => vec![(other("adbc.bigquery.sql.project_id"), project)],
            _ => vec![(OptionDatabase::Uri, &*self.text)],
        };
        let options = options.into_iter().map(|(key, value)| (key, value.into()));
        load(dialect, driver)?.new_database_with_opts(options).map_err(|cause| self.unreachable(&cause.message))
    }

    /// A driver's failure to connect. Drivers quote the URI, and one that is malformed may have its password taken for a
    /// host or a port, so every word of it is masked.
    pub(crate) fn unreachable(&self, message: &str) -> Error {
        const KEYS: [&str; 4] = ["host", "port", "user", "password"];
        let is_gap = |character: char| !character.is_alphanumeric();
        let both = format!("{} {}", self.text, percent_decode_str(&self.text).decode_utf8_lossy()).to_lowercase();
        let secrets: HashSet<&str> =
            both.split(is_gap).filter(|word| !word.is_empty() && !KEYS.contains(word)).collect();
        let mask = |piece: &str| {
            let word = piece.trim_end_matches(is_gap);
            format!("{}{}", if secrets.contains(&*word.to_lowercase()) { "*" } else { word }, &piece[word.len()..])
        };
        let masked: String = one_line(message).split_inclusive(is_gap).map(mask).collect();
        Error::new(ErrorKind::Unavailable, format!("cannot connect to {}: {masked}", self.variable))
    }
}

/// A driver's message, without the query that some repeat after it.
pub(crate) fn one_line(message: &str) -> String {
    let lines = message.lines().map(str::trim);
    let lines = lines.take_while(|line| !line.starts_with("LINE ") && !line.starts_with("Query was"));
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}
