//! Runs a query that is divided among sites: the engine runs what is left here, over tables that stand for their answers.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ticklake_api::{BarCatalog, Level};
use ticklake_core::plan::{Named, Operator, Plan, Query};
use ticklake_core::time::day_of;
use ticklake_core::{Batch, Batches, Catalog, Context, Error, Field, Need, Result, Schema, Segment, Table, Type};
use ticklake_engine::Stream;

use crate::feed::{self, Feed, Task, ascending, conform, in_background, in_sequence, in_tick_order, in_turn};
use crate::layout::{Place, blame};
use crate::split::{Chain, Part, keep_wanted, split};
use crate::{Fragment, Layout};

/// How many of a gateway's stages, or of the tasks that fill a table, run at once.
const AT_ONCE: usize = 16;

/// The tables of one request, and the sites that have their ticks.
#[derive(Clone)]
pub struct Division {
    pub(crate) catalog: Arc<dyn BarCatalog>,
    pub(crate) layout: Layout,
    pub(crate) context: Context,
    as_written: bool,
    timeout: Option<Duration>,
    /// The bytes of ticks that have arrived and are in memory.
    held: Arc<AtomicUsize>,
    /// If given, fragments are put here and not run.
    noted: Option<Arc<Noted>>,
}

type Noted = Mutex<Vec<(Arc<Place>, Fragment)>>;

/// How a query would be answered.
#[derive(Debug, Clone)]
pub struct Explanation {
    /// Each site that would be asked, and what it would do.
    pub asked: Vec<(String, String)>,
    /// What is left to do here.
    pub rest: Plan,
}

impl Division {
    /// Tables whose ticks are read only through a layout's sites.
    pub fn new(catalog: Arc<dyn BarCatalog>, layout: Layout, context: &Context) -> Self {
        let context = context.clone();
        Self { catalog, layout, context, as_written: false, timeout: None, held: Arc::default(), noted: None }
    }

    /// Checks and routes a query. The sites are asked once its rows are wanted.
    ///
    /// # Errors
    /// If the plan does not fit the tables, or cannot be routed.
    pub fn start(&self, query: &Query) -> Result<Stream> {
        let (rest, parts) = self.following(query).divide(&query.plan)?;
        ticklake_engine::run(&rest, parts, &self.context)
    }

    /// Checks and routes a query, and has each site describe its part. No tick is read.
    ///
    /// # Errors
    /// As [`Division::start`], or if a site fails.
    pub fn explain(&self, query: &Query) -> Result<Explanation> {
        let noted = Arc::default();
        let rest = Self { noted: Some(Arc::clone(&noted)), ..self.following(query) }.note(&query.plan)?;
        let mut asked: Vec<(String, String)> = Vec::new();
        for (place, mut fragment) in std::mem::take(&mut *noted.lock().unwrap_or_else(PoisonError::into_inner)) {
            fragment.query.describes = true;
            let schema = [Field::new("query", Type::String)].into_iter().collect();
            let lines = self.ask(&place, fragment, &schema)?.collect::<Result<Vec<_>>>()?;
            let text = Batch::concat(&schema, &lines).columns()[0].as_text().iter().collect::<Vec<_>>().join("\n");
            match asked.iter_mut().find(|(name, _)| *name == place.name) {
                Some((_, earlier)) => *earlier += &format!("\n{text}"),
                None => asked.push((place.name.clone(), text)),
            }
        }
        Ok(Explanation { asked, rest })
    }

    /// The fragments whose rows, end to end, are a query's, unless something is left to do here.
    ///
    /// # Errors
    /// As [`Division::start`].
    pub fn fragments(&self, query: &Query) -> Result<Option<Vec<Fragment>>> {
        let (rest, parts) = self.following(query).divide(&query.plan)?;
        match (&rest.plan, &parts.parts[..]) {
            (Plan::Scan(_), [(_, Part::Rows(feed))]) if feed.order.is_none() => {
                feed.stages.iter().flatten().map(|task| parts.division.fragment(task.plan.clone()).map(Some)).collect()
            }
            _ => Ok(None),
        }
    }

    fn following(&self, query: &Query) -> Self {
        Self { as_written: query.as_written, timeout: query.timeout, ..self.clone() }
    }

    pub(crate) fn schema(&self, plan: &Plan) -> Result<Schema> {
        Ok(ticklake_engine::run(&plan.clone().into(), self.catalog.clone(), &self.context)?.schema().clone())
    }

    fn divide(self, plan: &Plan) -> Result<(Query, Arc<Parts>)> {
        self.schema(plan)?;
        let (rest, parts) = split(plan, &self)?;
        let table = |(name, part): (String, Part)| {
            let table = match &part {
                Part::Ticks(chain) => Table { name, ..self.catalog.table(&chain.table)?.clone() },
                Part::Rows(feed) | Part::States(feed) => {
                    Table { name, schema: self.schema(&feed.whole)?, time: None, id: None }
                }
            };
            Ok((table, part))
        };
        let parts = parts.into_iter().map(table).collect::<Result<_>>()?;
        Ok((Query { as_written: self.as_written, ..rest.into() }, Arc::new(Parts { division: self, parts })))
    }

    /// Notes the fragments of a plan, and returns what is left of it.
    fn note(&self, plan: &Plan) -> Result<Plan> {
        let (rest, parts) = self.clone().divide(plan)?;
        ticklake_engine::explain(&rest, parts, &self.context).map(|_| rest.plan)
    }

    fn fragment(&self, plan: Plan) -> Result<Fragment> {
        let sources: BTreeSet<&str> = plan.scans().into_iter().filter_map(|table| Some(Level::of(table)?.0)).collect();
        let bars = sources.into_iter().map(|source| Ok(self.catalog.bars(source)?.pieces())).collect::<Result<_>>()?;
        Ok(Fragment { query: Query { as_written: self.as_written, timeout: self.timeout, ..plan.into() }, bars })
    }

    /// Starts a fragment, without waiting for it.
    fn ask(&self, place: &Arc<Place>, fragment: Fragment, schema: &Schema) -> Result<Batches> {
        let (site, name, schema) = (place.site.clone(), place.name.clone(), schema.clone());
        let start = move |context: &Context| -> Result<Batches> {
            Ok(Box::new(site.start(fragment, context)?.map(move |batch| conform(&batch?, &schema))))
        };
        let batches =
            if self.layout.cluster().is_some() { start(&self.context) } else { in_background(&self.context, start) };
        Ok(Box::new(batches?.map(move |batch| batch.map_err(|error| blame(&name, error)))))
    }

    fn run(&self, task: Task, schema: &Schema) -> Result<Batches> {
        if let Some(place) = &task.place {
            return self.ask(place, self.fragment(task.plan)?, schema);
        }
        let division = self.clone();
        in_background(&self.context, move |context| {
            let (rest, parts) = Self { context: context.clone(), ..division }.divide(&task.plan)?;
            Ok(Box::new(ticklake_engine::run(&rest, parts, context)?.deliver(Ok)))
        })
    }

    /// Some columns of a feed's rows.
    fn read(&self, feed: Feed, all: &Schema, wanted: &Schema) -> Result<Batches> {
        let is_order = |name: &&String| feed.order.iter().flatten().any(|key| key == *name);
        let order_fields = all.iter().filter(|field| is_order(&&field.name));
        let schema: Schema = wanted.iter().chain(order_fields).cloned().collect();
        let is_pruned = schema.len() < all.len();
        let projection = Operator::Project(wanted.names().map(Named::column).collect());
        let Feed { stages, order, .. } = if is_pruned { feed.then(&projection) } else { feed };
        if let Some(noted) = &self.noted {
            for Task { place, plan } in stages.into_iter().flatten() {
                let Some(place) = place else {
                    self.note(&plan)?;
                    continue;
                };
                let fragment = self.fragment(plan)?;
                noted.lock().unwrap_or_else(PoisonError::into_inner).push((place, fragment));
            }
            return Ok(Box::new(std::iter::empty()));
        }
        let (division, wanted) = (self.clone(), wanted.clone());
        let batches =
            in_sequence(stages, self.layout.cluster().map_or(AT_ONCE, |cluster| cluster.ahead()), move |stage| {
                let inputs = stage.into_iter().map(|task| division.run(task, &schema)).collect::<Result<Vec<_>>>()?;
                Ok(match order.clone().filter(|_| inputs.len() > 1) {
                    Some(keys) => in_tick_order(inputs, schema.clone(), keys, &division.context),
                    None => in_turn(inputs),
                })
            });
        Ok(Box::new(batches.map(move |batch| conform(&batch?, &wanted))))
    }

    /// What a scan needs of the ticks that a chain of conditions picks.
    fn segments(&self, chain: &Chain, need: &Need<'_>) -> Result<Vec<Arc<dyn Segment>>> {
        let table = self.catalog.table(&chain.table)?;
        let (time, id) = table.time_and_id()?;
        let is_needed = |name: &str| [time, id].contains(&name) || need.columns.contains(&name);
        let schema: Schema = table.schema.iter().filter(|field| is_needed(&field.name)).cloned().collect();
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
                        let (_, plan) = self.catalog.bars(source)?.compute(level, dates, need.ids, is_needed);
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
        let feed =
            Feed { whole: chain.plan(), stages: tasks.chunks(AT_ONCE).map(<[_]>::to_vec).collect(), order: None };
        let batches = self.read(feed, &table.schema, &schema)?;
        feed::hold(batches, &Table { schema, ..table.clone() }, &self.held, &self.context)
    }
}

/// The catalog of a split plan.
struct Parts {
    division: Division,
    parts: Vec<(Table, Part)>,
}

impl Parts {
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
