//! A snapshot's tables and their bar tables. A date whose stored bars will not do is computed for the scan that asks.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ticklake_api::{BarCatalog, Bars, Level, Settings};
use ticklake_core::plan::Plan;
use ticklake_core::{Batch, Catalog, Context, Error, Need, Result, Segment, Table};
use ticklake_store::{Derived, Snapshot};

use super::refuse_bar_table;

/// The tables that always have bars, as in KX's accelerators.
const WITH_BARS: [&str; 2] = ["Trade", "Quote"];

#[derive(Clone)]
pub(crate) struct WithBars {
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) settings: Arc<Settings>,
    context: Context,
    /// For each of the snapshot's tables, its bars once they have been asked for.
    bars: Arc<[OnceLock<Box<Result<Bars>>>]>,
}

impl WithBars {
    pub(crate) fn new(snapshot: Arc<Snapshot>, settings: Arc<Settings>, context: Context) -> Self {
        Self { bars: snapshot.tables().iter().map(|_| OnceLock::new()).collect(), snapshot, settings, context }
    }

    /// The same tables, whose bars are computed within another context.
    pub(crate) fn within(self, context: &Context) -> Self {
        Self { context: context.clone(), ..self }
    }

    /// Whether a table of ticks is one that has bars.
    pub(crate) fn has_bars(&self, table: &Table) -> bool {
        let name = table.name.as_str();
        table.time.is_some()
            && (WITH_BARS.contains(&name) || self.settings.has_bars(name) || self.snapshot.has_derived(name))
    }

    /// The source, the bars and the level that a name stands for, if it is that of a table of bars.
    fn bar_table<'a>(&self, name: &'a str) -> Result<Option<(&'a str, &Bars, Level)>> {
        let bars = |(source, level)| Ok((source, self.bars(source).map_err(|error| error.about(name))?, level));
        Level::of(name).map(bars).transpose()
    }
}

impl BarCatalog for WithBars {
    fn bars(&self, name: &str) -> Result<&Bars> {
        refuse_bar_table(name)?;
        let table = self.snapshot.table(name)?;
        if !self.has_bars(table) {
            table.time_and_id()?;
            return Err(Error::invalid(format!(
                "table \"{name}\" has no bars: run `ticklake bars` on it, or add [bars.{name}] to ticklake.toml; \
                 getStats needs neither"
            )));
        }
        let place = self.tables().iter().take_while(|other| other.name != name).count();
        (**self.bars[place].get_or_init(|| Bars::of(table, &self.settings).into())).as_ref().map_err(Clone::clone)
    }

    fn has_stored_bars(&self, table: &str, during: Range<i64>) -> Result<bool> {
        let dates = self.snapshot.derived(table, Level::Day.name(), during, &[])?;
        Ok(dates.iter().any(|(_, derived)| matches!(derived, Derived::Current(_))))
    }
}

impl Catalog for WithBars {
    fn tables(&self) -> Vec<&Table> {
        self.snapshot.tables()
    }

    fn table(&self, name: &str) -> Result<&Table> {
        match self.bar_table(name)?.map(|(_, bars, level)| bars.table(level)) {
            Some(bars) => Ok(if bars.visible.name == name { &bars.visible } else { &bars.stored }),
            None => self.snapshot.table(name).map_err(|_| {
                let sources = self.tables().into_iter().filter(|table| self.has_bars(table));
                let of_bars = sources.flat_map(|table| Level::ALL.map(|level| level.visible_name(&table.name)));
                let names = self.tables().into_iter().map(|table| table.name.clone()).chain(of_bars);
                Error::invalid(format!("there is no table \"{name}\"")).suggest(name, names)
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
        self.snapshot.segments(table, during)
    }

    fn segments_for(&self, table: &str, need: &Need<'_>) -> Result<Vec<Arc<dyn Segment>>> {
        let Some((source, bars, level)) = self.bar_table(table)? else {
            return self.segments(table, need.during.clone());
        };
        let (mut segments, mut due) = (Vec::new(), Vec::new());
        for (date, derived) in self.snapshot.derived(source, level.name(), need.during.clone(), need.columns)? {
            match derived {
                Derived::Current(segment) => segments.push(segment),
                _ => due.push(date),
            }
        }
        let mut held = 0;
        for &date in due.iter().filter(|_| need.is_read) {
            let (table, plan) = bars.compute(level, date, need.ids, |piece| need.columns.contains(&piece));
            let stream = ticklake_engine::run(&plan.into(), Arc::new(self.clone()), &self.context)?;
            let purpose = "computing the bars that `ticklake bars` has not stored";
            segments.extend(ticklake_engine::hold(stream, &table, &mut held, purpose)?);
        }
        Ok(segments)
    }

    fn reference(&self, table: &str) -> Result<Batch> {
        self.snapshot.reference(table)
    }
}
