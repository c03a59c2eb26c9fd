//! The requests that only a server takes: to generate bars, and to read its log.

use serde_json::Value as Json;
use ticklake_core::Result;

use crate::arguments::{Arguments, names, positive, text};

pub(crate) const GENERATE_BARS: &[&[&str]] = &[&["table", "dt", "bars", "opts"]];
pub(crate) const LOG: &[&[&str]] = &[&["newest", "opts"]];

/// A request to `generateBars`, which KX calls `.fsi.bar.generateAllAggs`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BarsRequest<'a> {
    /// The table of ticks.
    pub table: &'a str,
    /// The dates as written, or none for all.
    pub dates: Vec<&'a str>,
    /// The minute columns to store, or none for all.
    pub only: Vec<&'a str>,
}

impl<'a> BarsRequest<'a> {
    /// Reads `table`, `dt` and `bars`.
    ///
    /// # Errors
    /// If an argument is unknown, missing or of the wrong shape.
    pub fn read(request: &'a Json) -> Result<Self> {
        let arguments = Arguments::new("generateBars", request, GENERATE_BARS)?;
        let list = |name| arguments.read(name, names).map(Option::unwrap_or_default);
        Ok(Self { table: arguments.require("table", text)?, dates: list("dt")?, only: list("bars")? })
    }
}

/// Reads a request for a server's log: how many of the `newest` rows are wanted, if not all.
///
/// # Errors
/// If an argument is unknown, or `newest` is not a count.
pub fn read_log_request(api: &str, request: &Json) -> Result<Option<usize>> {
    let newest = Arguments::new(api, request, LOG)?.read("newest", positive)?;
    Ok(newest.map(|count| usize::try_from(count).unwrap_or(usize::MAX)))
}
