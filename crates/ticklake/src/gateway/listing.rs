//! A gateway's tables, for people and for other gateways.

use std::collections::BTreeMap;

use ticklake_api::LOCAL;
use ticklake_core::Result;
use ticklake_core::time::{ALL_TIME, show_date};
use ticklake_gateway::{DateHeld, Site};

use super::Own;
use crate::bars::WithBars;
use crate::{DateInfo, TableInfo};

impl WithBars {
    /// Each of a table's dates, with the names of the back ends that answer for it.
    pub(super) fn dates_held(&self, table: &str) -> Result<BTreeMap<i64, (DateHeld, Vec<&str>)>> {
        let holdings = match &self.routes {
            Some(routes) => routes.holdings(table, &self.context)?,
            None => vec![(LOCAL, Own(self.clone()).dates(table, ALL_TIME, &self.context)?)],
        };
        let mut dates = BTreeMap::new();
        for (name, held) in holdings.iter().flat_map(|(name, dates)| dates.iter().map(move |held| (*name, held))) {
            let (total, names) =
                dates.entry(held.date).or_insert((DateHeld { rows: 0, bytes: 0, ..*held }, Vec::new()));
            (total.rows, total.bytes) = (total.rows.saturating_add(held.rows), total.bytes.saturating_add(held.bytes));
            names.push(name);
        }
        Ok(dates)
    }

    /// Adds what any back ends hold of a table of ticks or a reference table to what the database itself does.
    pub(crate) fn with_holdings(&self, mut info: TableInfo) -> Result<TableInfo> {
        let Some(routes) = self.routes.as_ref().filter(|_| info.source.is_none()) else { return Ok(info) };
        let (held, own) = (self.dates_held(&info.table.name)?, std::mem::take(&mut info.dates));
        info.fault = info.fault.or(routes.check(&info.table.name, &self.context).err());
        (info.rows, info.bytes) = (0, 0);
        for (DateHeld { date, rows, bytes }, names) in held.into_values() {
            (info.rows, info.bytes) = (info.rows.saturating_add(rows), info.bytes.saturating_add(bytes));
            let (date, backends) = (show_date(date), names.into_iter().map(str::to_owned).collect());
            let own = own.binary_search_by(|on| on.date.cmp(&date)).map(|place| own[place].clone()).unwrap_or_default();
            info.dates.extend(info.table.time.is_some().then_some(DateInfo { date, rows, bytes, backends, ..own }));
        }
        Ok(info)
    }
}
