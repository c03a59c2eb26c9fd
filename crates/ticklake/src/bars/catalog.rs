//! A snapshot's tables and their bar tables. A date whose stored bars will not do is computed for the scan that asks.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ticklake_api::{BarCatalog, BarPieces, Bars, Level, Settings};
use ticklake_core::plan::Plan;
use ticklake_core::{Batch, Catalog, Context, Error, Need, Result, Segment, Table};
use ticklake_gateway::Routes;
use ticklake_store::{Derived, Snapshot};

use super::refuse_bar_table;
use crate::Workers;

/// The tables that always have bars, as in KX's accelerators.
const WITH_BARS: [&str; 2] = ["Trade", "Quote"];

#[derive(Clone)]
pub(crate) struct WithBars {
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) settings: Arc<Settings>,
    /// In a gateway, the tables of the snapshot and of the back ends. Those are read only through a `Division`.
    pub(crate) routes: Option<Arc<Routes>>,
    /// On a cluster, who reads the ticks.
    pub(crate) workers: Option<Arc<dyn Workers>>,
    pub(crate) context: Context,
    /// For each of the tables, its bars once they have been asked for.
    bars: Arc<[OnceLock<Box<Result<Bars>>>]>,
}

impl WithBars {
    pub(crate) fn new(snapshot: Arc<Snapshot>, settings: Arc<Settings>, context: Context) -> Self {
        Self { bars: unknown_bars(&*snapshot), snapshot, settings, routes: None, workers: None, context }
    }

    /// The tables of a gateway whose own these are.
    pub(crate) fn routed(&self, routes: Routes) -> Self {
        Self { bars: unknown_bars(&routes), routes: Some(routes.into()), ..self.clone() }
    }

    /// The same tables, with the bars that a fragment brings in place of those of the settings.
    pub(crate) fn with_pieces(self, pieces: &[BarPieces]) -> Result<Self> {
        let bars = unknown_bars(self.ticks());
        for pieces in pieces {
            let of_pieces = Bars::of_pieces(self.ticks().table(&pieces.source)?, pieces)?;
            bars[self.place(&pieces.source)].get_or_init(|| Ok(of_pieces).into());
        }
        Ok(Self { bars, ..self })
    }

    /// The tables other than those of bars.
    fn ticks(&self) -> &dyn Catalog {
        self.routes.as_deref().map_or(&*self.snapshot, |routes| routes)
    }

    fn place(&self, table: &str) -> usize {
        self.tables().iter().take_while(|other| other.name != table).count()
    }

    /// Whether bars have ever been generated for a table.
    pub(crate) fn has_generated(&self, table: &str) -> bool {
        self.routes.as_ref().map_or_else(|| self.snapshot.has_derived(table), |routes| routes.has_bars(table))
    }

    /// A back end that is absent may be the one that has what is missing.
    fn check_present(&self) -> Result<()> {
        self.routes.as_ref().map_or(Ok(()), |routes| routes.check_all())
    }

    /// The same tables, whose bars are computed within another context.
    pub(crate) fn within(self, context: &Context) -> Self {
        Self { context: context.clone(), ..self }
    }

    /// Whether a table of ticks is one that has bars.
    pub(crate) fn has_bars(&self, table: &Table) -> bool {
        let name = table.name.as_str();
        table.time.is_some() && (WITH_BARS.contains(&name) || self.settings.has_bars(name) || self.has_generated(name))
    }

    /// The source, the bars and the level that a name stands for, if it is that of a table of bars.
    fn bar_table<'a>(&self, name: &'a str) -> Result<Option<(&'a str, &Bars, Level)>> {
        let bars = |(source, level)| Ok((source, self.bars(source).map_err(|error| error.about(name))?, level));
        Level::of(name).map(bars).transpose()
    }
}

fn unknown_bars(catalog: &dyn Catalog) -> Arc<[OnceLock<Box<Result<Bars>>>]> {
    catalog.tables().iter().map(|_| OnceLock::new()).collect()
}

impl BarCatalog for WithBars {
    fn bars(&self, name: &str) -> Result<&Bars> {
        refuse_bar_table(name)?;
        let table = self.table(name)?;
        let bars = &self.bars[self.place(name)];
        if bars.get().is_none() && !self.has_bars(table) {
            self.check_present()?;
            table.time_and_id()?;
            return Err(Error::invalid(format!(
                "table \"{name}\" has no bars: run `ticklake bars` on it, or add [bars.{name}] to ticklake.toml; \
                 getStats needs neither"
            )));
        }
        (**bars.get_or_init(|| Bars::of(table, &self.settings).into())).as_ref().map_err(Clone::clone)
    }

    fn has_stored_bars(&self, table: &str, during: Range<i64>) -> Result<bool> {
        if self.routes.is_some() {
            return Ok(self.has_generated(table));
        }
        let dates = self.snapshot.derived(table, Level::Day.name(), during, &[])?;
        Ok(dates.iter().any(|(_, derived)| matches!(derived, Derived::Current(_))))
    }
}

impl Catalog for WithBars {
    fn tables(&self) -> Vec<&Table> {
        self.ticks().tables()
    }

    fn table(&self, name: &str) -> Result<&Table> {
        match self.bar_table(name)?.map(|(_, bars, level)| bars.table(level)) {
            Some(bars) => Ok(if bars.visible.name == name { &bars.visible } else { &bars.stored }),
            None => self.ticks().table(name).or_else(|_| {
                self.check_present()?;
                let sources = self.tables().into_iter().filter(|table| self.has_bars(table));
                let of_bars = sources.flat_map(|table| Level::ALL.map(|level| level.visible_name(&table.name)));
                let names = self.tables().into_iter().map(|table| table.name.clone()).chain(of_bars);
                Err(Error::invalid(format!("there is no table \"{name}\"")).suggest(name, names))
            }),
        }
    }

    fn view(&self, name: &str) -> Result<Option<Plan>> {
        Ok(self
            .bar_table(name)?
            .filter(|(_, bars, level)| bars.table(*level).visible.name == name)
            .map(|(_, bars, level)| bars.view(level)))
    }

    fn segments(&self, table: &str, during: Range<i64>) -> Result<Vec<Arc<dyn Segment>>> {
        self.ticks().segments(table, during)
    }

    fn segments_for(&self, table: &str, need: &Need<'_>) -> Result<Vec<Arc<dyn Segment>>> {
        let Some((source, bars, level)) = self.bar_table(table)? else {
            return self.segments(table, need.during.clone());
        };
        let (mut segments, mut due) = (Vec::new(), Vec::new());
        for (date, derived) in self.snapshot.derived(source, level.name(), need.during.clone(), need.columns)? {
            match derived {
                Derived::Current(segment) if bars.may_be_stored(need.columns) => segments.push(segment),
                _ => due.push(date),
            }
        }
        let mut held = 0;
        for &date in due.iter().filter(|_| need.is_read) {
            let (table, plan) = bars.compute(level, date..=date, need.ids, |piece| need.columns.contains(&piece));
            let stream = ticklake_engine::run(&plan.into(), Arc::new(self.clone()), &self.context)?;
            let purpose = "computing the bars that `ticklake bars` has not stored";
            segments.extend(ticklake_engine::hold(stream, &table, &mut held, purpose)?);
        }
        Ok(segments)
    }

    fn reference(&self, table: &str) -> Result<Batch> {
        self.routes
            .as_ref()
            .map_or_else(|| self.snapshot.reference(table), |routes| routes.reference(table, &self.context))
    }
}
