//! Answering requests.

use std::io::ErrorKind;
use std::sync::{Arc, PoisonError};

use serde_json::Value as Json;
use ticklake_api::Settings;
use ticklake_core::plan::{Plan, Query};
use ticklake_core::{Batch, Column, Error, Result, Text, Type};
use ticklake_store::Snapshot;

use crate::bars::WithBars;
use crate::{Answer, Database};

impl Database {
    /// Checks a request to one of the [`APIS`](crate::APIS), and starts on it. Rows are computed as the answer is read.
    ///
    /// # Errors
    /// If the request or the settings are refused, or a file that the request needs is damaged.
    pub fn query(&self, api: &str, request: &Json) -> Result<Answer> {
        let (query, catalog) = self.plan(api, request)?;
        self.start(&query, catalog)
    }

    /// Starts a plan, as the dialects make them and `ticklake.otp` does: a [`Query`] in JSON. That form is not stable.
    ///
    /// # Errors
    /// If the text is not a plan, or the plan does not fit the tables.
    pub fn run_plan(&self, json: &str) -> Result<Answer> {
        let mut reader = serde_json::Deserializer::from_str(check_nesting(json)?);
        reader.disable_recursion_limit();
        let query = serde::Deserialize::deserialize(&mut reader)
            .map_err(|cause| Error::invalid(format!("the plan: {cause}")))?;
        self.start(&query, self.catalog(self.store.snapshot()?)?)
    }

    /// Rows that are at hand, as an answer, so that they can be written in any format.
    ///
    /// # Errors
    /// If the database is damaged.
    pub fn present(&self, rows: Batch) -> Result<Answer> {
        let catalog = WithBars::new(self.store.snapshot()?, Arc::default(), self.context.clone());
        self.start(&Plan::Values(rows).into(), catalog)
    }

    fn start(&self, query: &Query, catalog: WithBars) -> Result<Answer> {
        let context = query.timeout.map_or_else(|| self.context.clone(), |timeout| self.context.with_timeout(timeout));
        let catalog = catalog.within(&context);
        if query.describes {
            let text = Column::text(
                Type::String,
                Text::plain([ticklake_engine::explain(query, Arc::new(catalog.clone()), &context)?]),
            );
            let description = Batch::from_columns([("proc", Column::symbols(["hdb"])), ("query", text)]);
            return self.start(&Plan::Values(description).into(), catalog);
        }
        Ok(Answer::new(ticklake_engine::run(query, Arc::new(catalog), &context)?, query, context))
    }

    /// Checks a request, and describes what answering it would read and skip, and its steps.
    ///
    /// # Errors
    /// If the request or the settings are refused.
    pub fn explain(&self, api: &str, request: &Json) -> Result<String> {
        let (query, catalog) = self.plan(api, request)?;
        ticklake_engine::explain(&query, Arc::new(catalog), &self.context)
    }

    fn plan(&self, api: &str, request: &Json) -> Result<(Query, WithBars)> {
        let catalog = self.catalog(self.snapshot()?)?;
        Ok((ticklake_api::plan(api, request, &catalog, &catalog.settings)?, catalog))
    }

    /// A snapshot's tables, and their bars as the settings define them now.
    pub(crate) fn catalog(&self, snapshot: Arc<Snapshot>) -> Result<WithBars> {
        Ok(WithBars::new(snapshot, self.settings()?, self.context.clone()))
    }

    /// The settings as the file has them now.
    pub(crate) fn settings(&self) -> Result<Arc<Settings>> {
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

/// Each step of a plan nests two levels deeper, so serde_json's own limit would allow only some fifty steps.
fn check_nesting(json: &str) -> Result<&str> {
    const MOST_LEVELS: usize = 600;
    let (mut depth, mut is_quoted, mut bytes) = (0_usize, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => drop(bytes.next()),
            b'[' | b'{' if !is_quoted => depth += 1,
            b']' | b'}' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MOST_LEVELS {
            return Err(Error::invalid(format!(
                "the plan has too many steps: it nests deeper than {MOST_LEVELS} levels"
            )));
        }
    }
    Ok(json)
}
