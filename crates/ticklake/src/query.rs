//! Answering requests.

use std::io::ErrorKind;
use std::sync::{Arc, PoisonError};

use serde_json::Value as Json;
use ticklake_api::Settings;
use ticklake_core::plan::{Plan, Query};
use ticklake_core::{Batch, Catalog, Column, Context, Error, Result, Text, Type};
use ticklake_engine::Stream;
use ticklake_gateway::{Cluster, Division, Explanation, Layout, wire};
use ticklake_store::Snapshot;

use crate::bars::WithBars;
use crate::gateway::Own;
use crate::{Answer, Database};

impl Database {
    /// Checks a request to one of the [`APIS`](crate::APIS), and starts on it. Rows are computed as the answer is read.
    ///
    /// # Errors
    /// If the request or the settings are refused, or a file that the request needs is damaged.
    pub fn query(&self, api: &str, request: &Json) -> Result<Answer> {
        self.planned(|catalog| ticklake_api::plan(api, request, catalog, &catalog.settings), WithBars::answer)
    }

    /// Starts a plan, as the dialects make them and `ticklake.otp` does: a [`Query`] in JSON. That form is not stable.
    ///
    /// # Errors
    /// If the text is not a plan, or the plan does not fit the tables.
    pub fn run_plan(&self, json: &str) -> Result<Answer> {
        let query: Query = wire::read_plan(json.as_bytes())?;
        self.with_tables(self.store.snapshot()?, |_| Ok(query.clone()), WithBars::answer)
    }

    /// The rows of a reference table, in their order of arrival.
    ///
    /// # Errors
    /// If there is no such reference table.
    pub fn reference(&self, table: &str) -> Result<Answer> {
        self.planned(|catalog| Ok(Plan::Values(catalog.reference(table)?).into()), WithBars::answer)
    }

    /// Fails if the database is missing or damaged. No back end is asked.
    pub fn check_readable(&self) -> Result<()> {
        let snapshot = self.snapshot()?;
        snapshot.tables().iter().try_for_each(|table| snapshot.dates(&table.name).map(drop))
    }

    /// Rows that are at hand, as an answer, so that they can be written in any format.
    ///
    /// # Errors
    /// If the database is damaged.
    pub fn present(&self, rows: Batch) -> Result<Answer> {
        let catalog = WithBars::new(self.store.snapshot()?, Arc::default(), self.context.clone());
        catalog.answer(&Plan::Values(rows).into())
    }

    /// Checks a request, and describes what answering it would read and skip, and its steps.
    ///
    /// # Errors
    /// If the request or the settings are refused.
    pub fn explain(&self, api: &str, request: &Json) -> Result<String> {
        self.planned(|catalog| ticklake_api::plan(api, request, catalog, &catalog.settings), WithBars::explain)
    }

    /// Plans a query on the latest tables, and passes both to `next`.
    pub(crate) fn planned<T>(
        &self,
        plan: impl Fn(&WithBars) -> Result<Query>,
        next: impl Fn(WithBars, &Query) -> Result<T>,
    ) -> Result<T> {
        self.with_tables(self.snapshot()?, plan, next)
    }

    fn with_tables<T>(
        &self,
        snapshot: Arc<Snapshot>,
        plan: impl Fn(&WithBars) -> Result<Query>,
        next: impl Fn(WithBars, &Query) -> Result<T>,
    ) -> Result<T> {
        let mut own = self.catalog(snapshot)?;
        own.workers.clone_from(&self.workers);
        if !own.settings.backends().is_empty() {
            if self.workers.is_some() {
                return Err(Error::invalid(
                    "cluster: a gateway's work is done by its back ends; ask it with no cluster",
                ));
            }
            return self.as_gateway(&own, plan, next);
        }
        let query = plan(&own)?;
        next(own.within(&self.context_for(&query)), &query)
    }

    /// The context of a query that starts now.
    pub(crate) fn context_for(&self, query: &Query) -> Context {
        query.timeout.map_or_else(|| self.context.clone(), |timeout| self.context.with_timeout(timeout))
    }

    /// A snapshot's tables, and their bars as the settings define them now.
    pub(crate) fn catalog(&self, snapshot: Arc<Snapshot>) -> Result<WithBars> {
        Ok(WithBars::new(snapshot, self.settings()?, self.context.clone()))
    }

    /// The settings as the file has them now.
    pub(crate) fn settings(&self) -> Result<Arc<Settings>> {
        if let Some(settings) = self.published_settings() {
            return settings;
        }
        let path = self.path().join("ticklake.toml");
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                return Err(Error::invalid("it is not UTF-8 text").about(path.display()));
            }
            text => text.map_err(|error| Error::io(&path, error))?,
        };
        let mut latest = self.settings.lock().unwrap_or_else(PoisonError::into_inner);
        if latest.0 != text {
            *latest = (text.clone(), Arc::new(Settings::parse(&text, &path)?));
        }
        Ok(latest.1.clone())
    }
}

impl WithBars {
    pub(crate) fn answer(self, query: &Query) -> Result<Answer> {
        let context = self.context.clone();
        let mut answer = Answer::new(self.start(query)?, query, context);
        answer.keys = if query.describes { 0 } else { query.keys };
        Ok(answer)
    }

    /// A query's rows or, if it only describes its work, a row for each place that would do some.
    pub(crate) fn start(self, query: &Query) -> Result<Stream> {
        let context = self.context.clone();
        let asked = match self.division(query) {
            Some(division) if query.describes => division.explain(query)?.asked,
            Some(division) => return division.start(query),
            None if query.describes => vec![("hdb".to_owned(), self.explain(query)?)],
            None => return ticklake_engine::run(query, Arc::new(self), &context),
        };
        let (procs, texts): (Vec<_>, Vec<_>) = asked.into_iter().unzip();
        let texts = Column::text(Type::String, Text::plain(texts));
        let rows = Batch::from_columns([("proc", Column::symbols(procs)), ("query", texts)]);
        Ok(Stream::of(rows.schema().clone(), Box::new(std::iter::once(Ok(rows))), &context))
    }

    fn explain(self, query: &Query) -> Result<String> {
        let Some(division) = self.division(query).filter(|_| self.routes.is_some()) else {
            return ticklake_engine::explain(query, Arc::new(self.clone()), &self.context);
        };
        let Explanation { asked, rest } = division.explain(query)?;
        let block = |heading: &str, text: &str| format!("{heading}\n  {}", text.replace('\n', "\n  "));
        let asked = asked.iter().map(|(name, text)| block(&format!("ask {name} to"), text));
        Ok(asked.chain([block("and here", &rest.to_string())]).collect::<Vec<_>>().join("\n"))
    }

    /// How a query is divided, unless it all runs here.
    pub(crate) fn division(&self, query: &Query) -> Option<Division> {
        let layout = match self.workers.as_ref().filter(|_| !query.describes) {
            Some(workers) => Layout::Cluster(
                Cluster::new(Arc::new(Own(self.clone())), Arc::new(self.clone()), workers.count()).into(),
            ),
            None => Layout::Gateway(self.routes.as_ref()?.only(query.procs.clone()).into()),
        };
        Some(Division::new(Arc::new(self.clone()), layout, &self.context))
    }
}
