//! Who can be asked for which ticks.

use std::ops::Range;
use std::sync::Arc;

use ticklake_api::{LOCAL, Level};
use ticklake_core::time::ALL_TIME;
use ticklake_core::{Context, Error, ErrorKind, Result};

use crate::{Cluster, Routes, Site};

/// The sites among which a query is divided.
#[derive(Clone)]
pub enum Layout {
    /// Back ends, each of which has its own ticks.
    Gateway(Arc<Routes>),
    /// Workers, each of which can read all the ticks.
    Cluster(Arc<Cluster>),
}

/// A site, and its part in the whole.
pub(crate) struct Place {
    pub(crate) name: String,
    pub(crate) site: Arc<dyn Site>,
    /// The times that it answers for, if the settings say.
    pub(crate) window: Option<Range<i64>>,
    pub(crate) sharded: bool,
}

/// A range of time, and who has its ticks: one place, or several that have different ids.
#[derive(Clone)]
pub(crate) struct Span {
    pub(crate) during: Range<i64>,
    pub(crate) places: Vec<Arc<Place>>,
}

impl Layout {
    /// The spans that hold all of a table's ticks in `during`, in order of time.
    pub(crate) fn spans(&self, table: &str, during: Range<i64>, context: &Context) -> Result<Vec<Span>> {
        match self {
            _ if during.is_empty() => Ok(Vec::new()),
            Self::Gateway(routes) => routes.spans(source_of(table), during, context),
            Self::Cluster(cluster) => cluster.spans(table, during),
        }
    }

    pub(crate) fn cluster(&self) -> Option<&Cluster> {
        if let Self::Cluster(cluster) = self { Some(cluster) } else { None }
    }
}

impl Place {
    pub(crate) fn local(site: Arc<dyn Site>) -> Self {
        Self { name: LOCAL.to_owned(), site, window: None, sharded: false }
    }

    /// All the times that it may answer for.
    pub(crate) fn limits(&self) -> Range<i64> {
        self.window.clone().unwrap_or(ALL_TIME)
    }
}

/// Puts an error down to a back end.
pub(crate) fn blame(name: &str, error: Error) -> Error {
    if name == LOCAL || error.kind() == ErrorKind::Cancelled { error } else { error.about(called(name)) }
}

/// What messages call a place.
pub(crate) fn called(name: &str) -> String {
    if name == LOCAL { "the gateway's own database".to_owned() } else { format!("back end \"{name}\"") }
}

/// A table of bars lies wherever its ticks do.
pub(crate) fn source_of(table: &str) -> &str {
    Level::of(table).map_or(table, |(source, _)| source)
}

pub(crate) fn overlap(a: &Range<i64>, b: &Range<i64>) -> Range<i64> {
    a.start.max(b.start)..a.end.min(b.end)
}
