//! A snapshot's tables and their bar tables. A date whose stored bars will not do is computed for the scan that asks.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ticklake_api::{Bars, Level, Settings};
use ticklake_core::plan::Plan;
use ticklake_core::{Batch, Catalog, Context, Coverage, Need, Result, Segment, Table};
use ticklake_store::{Derived, Snapshot};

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

    fn has_bars(&self, table: &str) -> bool {
        WITH_BARS.contains(&table) || self.settings.has_bars(table) || self.snapshot.has_derived(table)
    }

    /// The bars of a table, if it has any.
    pub(crate) fn bars_of(&self, source: &str) -> Result<Option<&Bars>> {
        let tables = self.snapshot.tables();
        let place = tables.iter().position(|table| table.name == source && table.time.is_some());
        let Some(place) = place.filter(|_| self.has_bars(source)) else { return Ok(None) };
        (**self.bars[place].get_or_init(|| Bars::of(tables[place], &self.settings).into()))
            .as_ref()
            .map(Some)
            .map_err(Clone::clone)
    }

    /// The source, the bars and the level that a name stands for, unless it is a stored table's own.
    pub(crate) fn bar_table<'a>(&self, name: &'a str) -> Result<Option<(&'a str, &Bars, Level)>> {
        let Some((source, level)) = Level::of(name).filter(|_| self.snapshot.table(name).is_err()) else {
            return Ok(None);
        };
        Ok(self.bars_of(source)?.map(|bars| (source, bars, level)))
    }
}

impl Catalog for WithBars {
    fn tables(&self) -> Vec<&Table> {
        self.snapshot.tables()
    }

    fn table(&self, name: &str) -> Result<&Table> {
        match self.bar_table(name)?.map(|(_, bars, level)| bars.table(level)) {
            Some(bars) => Ok(if bars.visible.name == name { &bars.visible } else { &bars.stored }),
            None => self.snapshot.table(name),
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

    fn bars(&self, table: &str, during: Range<i64>) -> Result<Coverage> {
        if !self.has_bars(table) {
            return Ok(Coverage::NoBars);
        }
        let dates = self.snapshot.derived(table, Level::Day.name(), during, &[])?;
        Ok(if dates.iter().any(|(_, derived)| matches!(derived, Derived::Current(_))) {
            Coverage::SomeCurrent
        } else {
            Coverage::NoneCurrent
        })
    }
}
