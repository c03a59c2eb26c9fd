//! Requests to plans.
//!
//! Each vendor's dialect is a module that checks a request and builds a [`Query`]. It reads no tick, so every refusal
//! comes before any work, and names the argument as the caller spelt it. The dialects share the reading of arguments,
//! conditions and expressions.

mod agg;
mod arguments;
mod bars;
mod condition;
mod json;
mod kx;
mod onetick;
mod output;
mod period;
mod scope;
mod settings;
mod torq;
mod upkeep;

pub use arguments::is_given;
pub use bars::{BarCatalog, BarPieces, BarTable, Bars, Level};
pub use json::{MAX_REQUEST_BYTES, parse_request};
pub use output::read_timeout;
use serde_json::Value as Json;
pub use settings::{BackendKind, BackendSettings, LOCAL, Settings, SqlSettings, SqlTable};
use ticklake_core::plan::Query;
use ticklake_core::{Error, Result};
pub use upkeep::{BarsRequest, read_log_request};

/// The APIs that [`plan`] knows.
pub const APIS: &[&str] = &[
    "getTicks",
    "getStats",
    "getBars",
    "getdata",
    "buildquery",
    "aggregate",
    "joinWithAggregatedWindow",
    "joinByTime",
];

/// The names of the arguments of one of the [`APIS`], or of a server's own.
pub fn arguments_of(api: &str) -> Vec<&'static str> {
    let lists = match api {
        "getTicks" => kx::GET_TICKS,
        "getStats" | "getBars" => kx::GET_STATS,
        "getdata" | "buildquery" => &[torq::PARAMETERS],
        "aggregate" => onetick::AGGREGATE,
        "joinWithAggregatedWindow" => onetick::JOIN_WITH_WINDOW,
        "joinByTime" => onetick::JOIN_BY_TIME,
        "generateBars" => upkeep::GENERATE_BARS,
        "stats" | "log" => upkeep::LOG,
        _ => &[],
    };
    lists.concat().into_iter().filter(|name| api != "getBars" || !kx::NOT_FOR_BARS.contains(name)).collect()
}

/// Checks a request to the API called `api`, and plans it.
///
/// # Errors
/// If the request is refused, or a reference table that it needs cannot be read.
pub fn plan(api: &str, request: &Json, catalog: &dyn BarCatalog, settings: &Settings) -> Result<Query> {
    match api {
        "getTicks" => kx::get_ticks(request, catalog, settings),
        "getStats" => kx::get_stats(request, catalog, settings),
        "getBars" => kx::get_bars(request, catalog, settings),
        "getdata" | "buildquery" => torq::getdata(api, request, catalog, settings),
        "aggregate" => onetick::aggregate(request, catalog, settings),
        "joinWithAggregatedWindow" => onetick::join_with_aggregated_window(request, catalog, settings),
        "joinByTime" => onetick::join_by_time(request, catalog, settings),
        _ => Err(Error::invalid(format!("\"{api}\" is not one of the APIs {}", APIS.join(", "))).suggest(api, APIS)),
    }
}
