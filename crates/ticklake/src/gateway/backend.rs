//! Answers a gateway's calls. A call reaches nothing but the tables of a snapshot that this database has described.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use ticklake_core::{Catalog, Context, Error, ErrorKind, Result, Table};
use ticklake_gateway::Trail;
use ticklake_gateway::wire::{self, Call, Description, Holding};

use crate::bars::WithBars;
use crate::{Database, Pieces};

/// What a gateway asks of a server that is one of its back ends. Its form is not stable.
pub struct GatewayCall(Call);

impl GatewayCall {
    /// The path that calls are posted to.
    pub const ROUTE: &str = wire::ROUTE;

    /// What to send between the pieces of an answer, at least once a second, while there is no other.
    pub const HEARTBEAT: &[u8] = wire::HEARTBEAT;

    /// Reads a request's body.
    ///
    /// # Errors
    /// If it is not a call from this version.
    pub fn read(body: &[u8]) -> Result<Self> {
        wire::read_call(body).map(Self)
    }

    /// How long the request behind it may take, if that says.
    pub fn timeout(&self) -> Option<Duration> {
        if let Call::Run { fragment, .. } = &self.0 { fragment.query.timeout } else { None }
    }

    /// The piece that ends an answer which has failed.
    pub fn failure(error: &Error) -> Bytes {
        wire::write_failure(error)
    }
}

impl Database {
    /// Starts to answer a gateway.
    ///
    /// # Errors
    /// If the call does not fit the tables, or its snapshot is no longer kept.
    pub fn answer_gateway(&self, call: GatewayCall) -> Result<Pieces> {
        let pins = &self.gateway.pins;
        match call.0 {
            Call::Open { trail, known } => Ok(wire::write_message(&self.describe(&trail, known)?)),
            Call::Run { snapshot, fragment } => {
                let gone = "it no longer has the snapshot that the request began on, as after a restart; try again";
                let catalog = pins.get(snapshot).ok_or_else(|| Error::new(ErrorKind::Unavailable, gone))?;
                catalog.within(&self.context_for(&fragment.query)).run(*fragment).map(wire::write_rows)
            }
            Call::Release(snapshot) => Ok(wire::write_message(&pins.release(snapshot))),
        }
    }

    fn describe(&self, trail: &Trail, known: Option<u64>) -> Result<Description> {
        let (pins, catalog) = (&self.gateway.pins, self.with_backends(self.catalog(self.snapshot()?)?, trail)?);
        let is_current = |pinned: WithBars| {
            Arc::ptr_eq(&pinned.snapshot, &catalog.snapshot) && pinned.routes.is_none() && catalog.routes.is_none()
        };
        if let Some(snapshot) = known.filter(|known| pins.get(*known).is_some_and(is_current)) {
            return Ok(Description { snapshot, tables: Vec::new() });
        }
        let holding = |table: &Table| {
            catalog.routes.iter().try_for_each(|routes| routes.check(&table.name, &self.context))?;
            let dates = catalog.dates_held(&table.name)?.into_values().map(|(held, _)| held).collect();
            Ok(Holding { table: table.clone(), has_bars: catalog.has_generated(&table.name), dates })
        };
        let tables = catalog.tables().into_iter().map(holding).collect::<Result<_>>()?;
        // What is kept must not be stopped with this call, nor keep its share of the memory.
        Ok(Description { snapshot: pins.pin(catalog.within(&Context::new(self.limits()))), tables })
    }
}
