//! Runs a query that is divided among sites: the engine runs what is left here, over tables that stand for their answers.

mod ask;
mod parts;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use parts::Parts;
use ticklake_api::BarCatalog;
use ticklake_core::plan::{Operator, Plan, Query};
use ticklake_core::{Batch, Context, Field, Result, Schema, Type};
use ticklake_engine::Stream;

use crate::layout::Place;
use crate::split::split;
use crate::{Fragment, Layout};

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
        let tasks = parts.only_feed().filter(|_| matches!(rest.plan, Plan::Scan(_))).map(|feed| feed.stages.concat());
        tasks.map(|tasks| tasks.into_iter().map(|task| parts.division.fragment(task.plan)).collect()).transpose()
    }

    fn following(&self, query: &Query) -> Self {
        Self { as_written: query.as_written, timeout: query.timeout, ..self.clone() }
    }

    pub(crate) fn schema(&self, plan: &Plan) -> Result<Schema> {
        Ok(ticklake_engine::run(&plan.clone().into(), self.catalog.clone(), &self.context)?.schema().clone())
    }

    fn divide(self, plan: &Plan) -> Result<(Query, Arc<Parts>)> {
        self.schema(plan)?;
        if self.layout.cluster().is_some() && has_summary(plan) {
            // No task would see that all of them together make too many buckets.
            ticklake_engine::explain(&plan.clone().into(), self.catalog.clone(), &self.context)?;
        }
        let (rest, parts) = split(plan, &self)?;
        Ok((Query { as_written: self.as_written, ..rest.into() }, Arc::new(Parts::new(self, parts)?)))
    }

    /// Notes the fragments of a plan, and returns what is left of it.
    fn note(&self, plan: &Plan) -> Result<Plan> {
        let (rest, parts) = self.clone().divide(plan)?;
        ticklake_engine::explain(&rest, parts, &self.context).map(|_| rest.plan)
    }
}

fn has_summary(plan: &Plan) -> bool {
    matches!(plan.last_step(), Some((_, Operator::Summarise(_)))) || plan.inputs().into_iter().any(has_summary)
}
