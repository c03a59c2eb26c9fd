//! A database's own tables as a site: for itself as a gateway, for other gateways, and for a cluster's driver.

use std::ops::Range;

use ticklake_core::plan::Plan;
use ticklake_core::time::day_of;
use ticklake_core::{Batches, Catalog, Context, Result, Table};
use ticklake_engine::Stream;
use ticklake_gateway::{DateHeld, Fragment, Site, wire};

use crate::bars::WithBars;
use crate::cluster::{Work, send};

pub(crate) struct Own(pub(crate) WithBars);

impl Site for Own {
    fn tables(&self) -> Vec<&Table> {
        self.0.tables()
    }

    fn dates(&self, table: &str, during: Range<i64>, _: &Context) -> Result<Vec<DateHeld>> {
        let wanted = day_of(during.start)..=day_of(during.end - 1);
        let dates = self.0.snapshot.dates(table)?.into_iter().filter(|on| wanted.contains(&on.date));
        Ok(dates.map(|on| DateHeld { date: on.date, rows: on.rows, bytes: on.bytes }).collect())
    }

    fn has_bars(&self, table: &str) -> bool {
        self.0.has_generated(table)
    }

    fn start(&self, fragment: Fragment, context: &Context) -> Result<Batches> {
        Ok(match &self.0.workers {
            Some(workers) => wire::read_rows(send(&**workers, &self.0.snapshot, Work::Rows(fragment))?, context),
            None => Box::new(self.0.clone().within(context).run(fragment)?.deliver(Ok)),
        })
    }
}

impl WithBars {
    /// Starts a fragment on these tables.
    pub(crate) fn run(self, Fragment { mut query, bars }: Fragment) -> Result<Stream> {
        query.plan.check()?;
        let catalog = self.with_pieces(&bars)?;
        if let Plan::Scan(table) = &query.plan
            && catalog.table(table)?.time.is_none()
        {
            query.plan = Plan::Values(catalog.reference(table)?);
        }
        catalog.start(&query)
    }
}
