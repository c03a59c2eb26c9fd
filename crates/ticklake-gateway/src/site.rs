//! What a gateway asks of a back end.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ticklake_api::BarPieces;
use ticklake_core::plan::Query;
use ticklake_core::{Batches, Context, Error, Result, Table};

/// A back end. It lives for as long as the settings stay the same, so it may keep connections.
///
/// Each request opens it once, on a thread of its own. No error need name the back end, which the gateway does; none may
/// hold a credential.
pub trait Backend: Send + Sync {
    /// Its tables as they stand now. `trail` is for a back end that may itself be a gateway.
    fn open(&self, trail: &Trail, context: &Context) -> Result<Arc<dyn Site>>;
}

/// Tables as they stood at one moment, and a way to compute on them.
///
/// A back end that can only select ticks implements [`TickSource`](crate::TickSource) instead.
pub trait Site: Send + Sync {
    /// Every table.
    fn tables(&self) -> Vec<&Table>;

    /// The UTC dates that meet `during` on which one of the tables has rows, ascending.
    fn dates(&self, table: &str, during: Range<i64>, context: &Context) -> Result<Vec<DateHeld>>;

    /// The same dates without their sizes, which is all that routing needs.
    fn bare_dates(&self, table: &str, during: Range<i64>, context: &Context) -> Result<Vec<i64>> {
        Ok(self.dates(table, during, context)?.iter().map(|held| held.date).collect())
    }

    /// Whether bars have been generated for a table.
    fn has_bars(&self, table: &str) -> bool;

    /// Whether it runs any plan. Otherwise it is given only those that read one table's ticks once, in their order.
    fn runs_any_plan(&self) -> bool {
        true
    }

    /// Starts a fragment. One that only describes its work gives the lines of that in a column `query`.
    fn start(&self, fragment: Fragment, context: &Context) -> Result<Batches>;
}

/// How much a table holds on one date.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct DateHeld {
    /// The UTC date, in days since 1970-01-01. It is 0 for a reference table.
    pub date: i64,
    /// The number of rows.
    pub rows: u64,
    /// Their size in storage, or 0 if that is not known.
    pub bytes: u64,
}

/// A site's share of a query.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fragment {
    /// The plan. A bare scan of a reference table stands for its rows.
    pub query: Query,
    /// What the tables of bars that it scans are.
    pub bars: Vec<BarPieces>,
}

/// The gateways that a request has come through, by which a cycle is found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trail(Vec<u64>);

impl Trail {
    const MOST_GATEWAYS: usize = 8;

    /// A number that no other gateway or snapshot has.
    pub fn new_identity() -> u64 {
        RandomState::new().hash_one((std::process::id(), ticklake_core::time::now()))
    }

    /// The trail after one more gateway.
    ///
    /// # Errors
    /// If the request has been there before, or through too many.
    pub fn through(&self, gateway: u64) -> Result<Self> {
        if self.0.contains(&gateway) {
            return Err(Error::invalid("a gateway lists itself as a back end, directly or through a cycle of others"));
        }
        if self.0.len() >= Self::MOST_GATEWAYS {
            return Err(Error::invalid(format!("a request may pass through at most {} gateways", Self::MOST_GATEWAYS)));
        }
        Ok(Self([&self.0[..], &[gateway]].concat()))
    }

    pub(crate) fn gateways(&self) -> usize {
        self.0.len()
    }
}
