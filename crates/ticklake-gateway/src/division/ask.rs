//! Runs a feed's tasks.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError};

use ticklake_api::Level;
use ticklake_core::plan::{Named, Operator, Plan, Query};
use ticklake_core::{Batches, Context, Result, Schema};

use super::Division;
use crate::Fragment;
use crate::feed::{Feed, Task, conform, in_background, in_sequence, in_tick_order, in_turn};
use crate::layout::{Place, blame};

/// How many of a gateway's stages, or of the tasks that fill a table, run at once.
pub(super) const AT_ONCE: usize = 16;

impl Division {
    pub(super) fn fragment(&self, plan: Plan) -> Result<Fragment> {
        let sources: BTreeSet<&str> = plan.scans().into_iter().filter_map(|table| Some(Level::of(table)?.0)).collect();
        let bars = sources.into_iter().map(|source| Ok(self.catalog.bars(source)?.pieces())).collect::<Result<_>>()?;
        Ok(Fragment { query: Query { as_written: self.as_written, timeout: self.timeout, ..plan.into() }, bars })
    }

    /// Starts a fragment, without waiting for it.
    pub(super) fn ask(&self, place: &Arc<Place>, fragment: Fragment, schema: &Schema) -> Result<Batches> {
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
    pub(super) fn read(&self, feed: Feed, all: &Schema, wanted: &Schema) -> Result<Batches> {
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
}
