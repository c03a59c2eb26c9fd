//! The tables that a split plan scans. The engine says what it needs of one, and only that is asked for.

use std::ops::Range;
use std::sync::Arc;

use ticklake_api::Level;
use ticklake_core::plan::{Operator, Plan};
use ticklake_core::time::day_of;
use ticklake_core::{Batches, Catalog, Error, Need, Result, Schema, Segment, Table};

use super::Division;
use super::ask::AT_ONCE;
use crate::feed::{self, Feed, Task, ascending};
use crate::split::{Chain, Part, keep_wanted};

/// The catalog of a split plan.
pub(super) struct Parts {
    pub(super) division: Division,
    parts: Vec<(Table, Part)>,
}

impl Parts {
    pub(super) fn new(division: Division, parts: Vec<(String, Part)>) -> Result<Self> {
        let table = |(name, part): (String, Part)| {
            let (schema, time, id) = match &part {
                Part::Ticks(chain) => {
                    return Ok((Table { name, ..division.catalog.table(&chain.table)?.clone() }, part));
                }
                Part::Rows(feed) | Part::States(feed) => (division.schema(&feed.whole)?, None, None),
                Part::Series { feed, series, .. } => {
                    (division.schema(&feed.whole)?, Some(series.time.clone()), Some(series.id.clone()))
                }
            };
            Ok((Table { name, schema, time, id }, part))
        };
        Ok(Self { parts: parts.into_iter().map(table).collect::<Result<_>>()?, division })
    }

    /// The one part, if it is the rows of some tasks end to end.
    pub(super) fn only_feed(&self) -> Option<&Feed> {
        if let [(_, Part::Rows(feed @ Feed { order: None, .. }))] = &self.parts[..] { Some(feed) } else { None }
    }

    fn part(&self, name: &str) -> Option<&(Table, Part)> {
        self.parts.iter().find(|(table, _)| table.name == name)
    }
}

impl Catalog for Parts {
    fn tables(&self) -> Vec<&Table> {
        self.division.catalog.tables()
    }

    fn table(&self, name: &str) -> Result<&Table> {
        self.part(name).map_or_else(|| self.division.catalog.table(name), |(table, _)| Ok(table))
    }

    fn segments(&self, name: &str, during: Range<i64>) -> Result<Vec<Arc<dyn Segment>>> {
        let columns: Vec<&str> = self.table(name)?.schema.names().collect();
        self.segments_for(name, &Need { during, columns: &columns, ids: &[], is_read: true })
    }

    fn segments_for(&self, name: &str, need: &Need<'_>) -> Result<Vec<Arc<dyn Segment>>> {
        match self.part(name) {
            Some((_, Part::Ticks(chain))) => self.division.segments(chain, need),
            Some((table, Part::Series { feed, ids, .. })) => {
                let feed = ids.iter().try_fold(feed.clone(), |feed, ids| self.division.with_ids(feed, ids))?;
                self.division.held(feed, table, need)
            }
            _ => self.division.segments(&Chain::scan(name), need),
        }
    }

    fn feed(&self, name: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Option<(Schema, Batches)>> {
        let Some((table, part @ (Part::Rows(feed) | Part::States(feed)))) = self.part(name) else { return Ok(None) };
        let is_shown = |name: &String| wanted(name) && !feed.order.iter().flatten().any(|key| key == name);
        let schema: Schema = table.schema.iter().filter(|field| is_shown(&field.name)).cloned().collect();
        let (mut feed, mut all) = (feed.clone(), &table.schema);
        if let Part::States(_) = part {
            feed.rewrite(|plan| keep_wanted(plan, &schema));
            all = &schema;
        }
        Ok(Some((schema.clone(), self.division.read(feed, all, &schema)?)))
    }
}

impl Division {
    /// What a scan needs of the ticks that a chain of conditions picks.
    fn segments(&self, chain: &Chain, need: &Need<'_>) -> Result<Vec<Arc<dyn Segment>>> {
        let table = self.catalog.table(&chain.table)?;
        let (time, id) = table.time_and_id()?;
        let chain = chain.clone().during(time, need.during.clone());
        let chain = need.ids.iter().cloned().map(Operator::Filter).fold(chain, Chain::then);
        let mut tasks = Vec::new();
        for span in self.spans(&chain)? {
            for place in &span.places {
                tasks.push(match (self.chain_at(&chain, &span, place)?, Level::of(&chain.table)) {
                    (Some(chain), _) => {
                        // This is the stored order, so neither end has to sort.
                        let by_id = place.site.runs_any_plan().then(|| ascending([id, time]));
                        Task { place: Some(place.clone()), plan: by_id.into_iter().fold(chain.plan(), Plan::then) }
                    }
                    (None, Some((source, level))) => {
                        let dates = day_of(span.during.start)..=day_of(span.during.end - 1);
                        let (_, plan) = self
                            .catalog
                            .bars(source)?
                            .compute(level, dates, need.ids, |piece| is_needed(table, need, piece));
                        Task { place: None, plan }
                    }
                    (None, None) => return Err(Error::internal("ticks cannot be fetched as planned")),
                });
            }
            // Bars that are computed here are those of all the span's places.
            let first = tasks.len() - span.places.len();
            if let Some(computed) = tasks[first..].iter().find(|task| task.place.is_none()).cloned() {
                tasks.splice(first.., [computed]);
            }
        }
        self.held(Feed::of(&chain.plan(), tasks), table, need)
    }

    /// What a scan needs of a table, whose rows some tasks give in any order of time.
    fn held(&self, mut feed: Feed, table: &Table, need: &Need<'_>) -> Result<Vec<Arc<dyn Segment>>> {
        let schema: Schema = table.schema.iter().filter(|field| is_needed(table, need, &field.name)).cloned().collect();
        feed.stages = feed.stages.concat().chunks(AT_ONCE).map(<[_]>::to_vec).collect();
        let batches = self.read(feed, &table.schema, &schema)?;
        feed::hold(batches, &Table { schema, ..table.clone() }, &self.held, &self.context)
    }

    /// A feed of series, for the ids that a plan finds.
    fn with_ids(&self, mut feed: Feed, ids: &Plan) -> Result<Feed> {
        let (rest, parts) = self.clone().divide(ids)?;
        let ids = ticklake_engine::run(&rest, parts, &self.context)?.collect("the ids")?;
        let ids: Vec<String> = ids.columns()[0].as_text().iter().map(str::to_owned).collect();
        feed.rewrite(|mut plan| {
            plan.series_mut().into_iter().for_each(|series| series.ids = Some(ids.clone()));
            plan
        });
        Ok(feed)
    }
}

fn is_needed(table: &Table, need: &Need<'_>, column: &str) -> bool {
    need.columns.contains(&column) || [&table.time, &table.id].iter().any(|key| key.as_deref() == Some(column))
}
