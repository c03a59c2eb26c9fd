//! Requests to plans.

mod json;
mod settings;

pub use json::parse_request;
pub use settings::Settings;
use ticklake_core::plan::Query;
use ticklake_core::{Catalog, Error, Result};

/// The APIs that [`plan`] knows.
pub const APIS: &[&str] = &[];

/// Checks a request to the API called `api`, and plans it.
///
/// # Errors
/// If the request is refused.
pub fn plan(api: &str, _request: &serde_json::Value, _catalog: &dyn Catalog, _settings: &Settings) -> Result<Query> {
    Err(Error::invalid(format!("there is no API \"{api}\"")).suggest(api, APIS))
}
