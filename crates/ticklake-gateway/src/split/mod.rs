//! Decides what each site is asked. The earlier of these that is exact is used:
//!
//! 1. all of a plan, if one site has all its ticks;
//! 2. finished rows, for buckets that lie at one site, or on a cluster for ranges of ids;
//! 3. aggregates' states, which are merged here;
//! 4. filtered ticks, in their order or, for an operator that reads them by id or twice, as a table.

mod buckets;
mod chain;
mod ids;
mod states;

use std::sync::Arc;

pub(crate) use chain::Chain;
use chain::{during, normalised};
pub(crate) use states::keep_wanted;
use ticklake_api::Level;
use ticklake_core::plan::{Aggregation, Named, Operator, Plan, Series};
use ticklake_core::time::ALL_TIME;
use ticklake_core::{Expr, Result};

use crate::feed::{Feed, Task};
use crate::layout::{Place, Span, overlap, source_of};
use crate::{Division, Layout};

/// What a table that the split plan scans stands for.
pub(crate) enum Part {
    /// Rows in their order.
    Rows(Feed),
    /// Aggregates' states.
    States(Feed),
    /// The ticks that a chain of conditions picks.
    Ticks(Chain),
    /// Series that arrive by ranges of time. Their `ids` are found first, if there is a plan for that.
    Series { feed: Feed, series: Series, ids: Option<Plan> },
}

/// Where a plan's rows are computed.
enum Piece {
    Here(Plan),
    Away(Feed),
}

pub(crate) struct Splitter<'a> {
    division: &'a Division,
    parts: Vec<(String, Part)>,
}

/// The plan to run here, and the tables that it scans beside the catalog's.
pub(crate) fn split(plan: &Plan, division: &Division) -> Result<(Plan, Vec<(String, Part)>)> {
    let mut splitter = Splitter { division, parts: Vec::new() };
    let plan = splitter.rows(&normalised(plan, &*division.catalog)?)?;
    Ok((plan, splitter.parts))
}

impl Splitter<'_> {
    fn split(&mut self, plan: &Plan) -> Result<Piece> {
        if let Some(feed) = self.at_one_place(plan)? {
            return Ok(Piece::Away(feed));
        }
        if let Some(chain) = Chain::of(plan) {
            return Ok(self.division.ticks(&chain)?.map_or_else(|| Piece::Here(plan.clone()), Piece::Away));
        }
        let Some((input, operator)) = plan.last_step() else { return Ok(Piece::Here(plan.clone())) };
        Ok(match operator {
            _ if operator.is_row_wise() => match self.split(input)? {
                Piece::Away(feed) => Piece::Away(feed.then(operator)),
                Piece::Here(plan) => Piece::Here(plan.then(operator.clone())),
            },
            Operator::Limit(_) => self.limit(input, operator)?,
            Operator::Aggregate(aggregation) if let Some(piece) = self.aggregate(plan, input, aggregation)? => piece,
            Operator::Number(_) | Operator::Fill(_) | Operator::Append(_) | Operator::Beside(_) => {
                Piece::Here(plan.with_inputs(&mut |input| self.rows(input))?)
            }
            _ if let Some(feed) = self.by_ids(plan)? => Piece::Away(feed),
            _ => match self.division.layout.cluster() {
                // One worker does better than to send its ticks here.
                Some(cluster) if plan.inputs().into_iter().any(|input| Chain::of(input).is_some()) => {
                    Piece::Away(Feed::of(plan, [cluster.task(plan.clone())]))
                }
                None if let Operator::Summarise(summary) = operator
                    && let Some(sorted) = self.whole_frames(plan, input, summary)? =>
                {
                    Piece::Here(sorted)
                }
                _ => Piece::Here(plan.with_inputs(&mut |input| self.table(input))?),
            },
        })
    }

    /// A plan for here that gives the same rows.
    fn rows(&mut self, plan: &Plan) -> Result<Plan> {
        let piece = self.split(plan)?;
        Ok(self.fetch(piece))
    }

    /// Like [`Splitter::rows`], for an operator that does best on stored ticks.
    fn table(&mut self, plan: &Plan) -> Result<Plan> {
        match (Chain::of(plan), plan.last_step()) {
            (Some(chain), _) if self.division.ticks(&chain)?.is_some() => {
                let (conditions, rest) = chain.divide();
                Ok(rest.into_iter().fold(self.add(Part::Ticks(conditions)), Plan::then))
            }
            _ => self.rows(plan),
        }
    }

    fn fetch(&mut self, piece: Piece) -> Plan {
        match piece {
            Piece::Here(plan) => plan,
            Piece::Away(feed) => self.add(Part::Rows(feed)),
        }
    }

    fn add(&mut self, part: Part) -> Plan {
        let what = match &part {
            Part::Rows(_) => "the rows".to_owned(),
            Part::States(_) => "the states".to_owned(),
            Part::Series { .. } => "the buckets".to_owned(),
            Part::Ticks(chain) => format!("the ticks of {}", chain.table),
        };
        let name = format!("{what} that arrive (#{})", self.parts.len() + 1);
        self.parts.push((name.clone(), part));
        Plan::Scan(name)
    }

    /// Each task gives only the rows that could be within the limit.
    fn limit(&mut self, input: &Plan, limit: &Operator) -> Result<Piece> {
        let (input, sort) = match input.last_step() {
            Some((unsorted, sort @ Operator::Sort(_))) => (unsorted, Some(sort)),
            _ => (input, None),
        };
        let piece = match (self.split(input)?, sort) {
            (Piece::Away(feed), Some(sort)) => Piece::Away(feed.then(sort).then(limit).reordered()),
            (Piece::Away(feed), None) => Piece::Away(feed.then(limit)),
            (here, _) => here,
        };
        Ok(Piece::Here(sort.into_iter().chain([limit]).cloned().fold(self.fetch(piece), Plan::then)))
    }

    fn aggregate(&mut self, plan: &Plan, input: &Plan, aggregation: &Aggregation) -> Result<Option<Piece>> {
        let Some(chain) = Chain::of(input).filter(|_| aggregation.keys.iter().all(|key| key.expr.is_row_wise())) else {
            return Ok(None);
        };
        let buckets = self.whole_buckets(plan, &chain, aggregation)?;
        // A cluster would stand idle if the buckets were much fewer than its tasks.
        let least = match self.division.layout.cluster() {
            Some(_) => self.division.spans(&chain)?.len() / 2,
            None => 0,
        };
        if buckets.as_ref().is_some_and(|feed| feed.stages.len() > least) {
            return Ok(buckets.map(Piece::Away));
        }
        if let Some(merge) = self.states(&chain, aggregation)? {
            return Ok(Some(Piece::Here(merge)));
        }
        Ok(self.groups_by_ids(plan, input, aggregation)?.or(buckets.map(Piece::Away)))
    }

    /// All of a plan as one task, if a single back end answers for everything that it reads.
    fn at_one_place(&self, plan: &Plan) -> Result<Option<Feed>> {
        let Layout::Gateway(routes) = &self.division.layout else { return Ok(None) };
        let (mut places, mut tables) = (Vec::<Arc<Place>>::new(), Vec::new());
        for chain in Chain::all_in(plan) {
            let range = self.division.reach(&chain)?;
            for table in [chain.table].into_iter().chain(chain.corrections.map(|corrections| corrections.table)) {
                let spans = self.division.layout.spans(&table, range.clone(), &self.division.context)?;
                places.extend(spans.into_iter().flat_map(|span| span.places));
                tables.push(table);
            }
        }
        places.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let [place] = &places[..] else { return Ok(None) };
        let is_known = !has_late_corrections(plan) && tables.iter().all(|table| routes.fits(place, source_of(table)));
        if !(is_known && place.site.runs_any_plan()) {
            return Ok(None);
        }
        Ok(Some(Feed::of(plan, [Task { plan: self.clipped(plan, place)?, place: Some(place.clone()) }])))
    }

    /// A plan that reads only what a place answers for.
    fn clipped(&self, plan: &Plan, place: &Place) -> Result<Plan> {
        match (Chain::of(plan), &place.window) {
            (_, None) => Ok(plan.clone()),
            (Some(chain), Some(window)) => {
                let (time, _) = self.division.catalog.table(&chain.table)?.time_and_id()?;
                Ok(chain.during(time, window.clone()).plan())
            }
            (None, _) => plan.with_inputs(&mut |input| self.clipped(input, place)),
        }
    }
}

/// Whether corrections are applied other than at the start of a chain, where routing does not look for them.
fn has_late_corrections(plan: &Plan) -> bool {
    matches!(plan.last_step(), Some((Plan::Apply(..), Operator::Correct(_))))
        || plan.inputs().into_iter().any(has_late_corrections)
}

impl Division {
    fn reach(&self, chain: &Chain) -> Result<std::ops::Range<i64>> {
        Ok(chain.reach(self.catalog.table(&chain.table)?, &self.context)?.during)
    }

    pub(crate) fn spans(&self, chain: &Chain) -> Result<Vec<Span>> {
        self.layout.spans(&chain.table, self.reach(chain)?, &self.context)
    }

    /// The chain that a place runs for a span, unless it lacks the span's corrections or cannot compute its bars.
    pub(crate) fn chain_at(&self, chain: &Chain, span: &Span, place: &Arc<Place>) -> Result<Option<Chain>> {
        let mut chain = chain.clone();
        if let Some(corrections) = &chain.corrections {
            let spans = self.layout.spans(&corrections.table, span.during.clone(), &self.context)?;
            if spans.iter().flat_map(|span| &span.places).any(|other| !Arc::ptr_eq(other, place)) {
                return Ok(None);
            }
            // What it holds outside its window amends no tick inside.
            chain.corrections.take_if(|_| spans.is_empty());
        }
        let is_plain = chain.corrections.is_none() && Level::of(&chain.table).is_none();
        let (time, _) = self.catalog.table(&chain.table)?.time_and_id()?;
        chain.steps.splice(..0, (span.during != ALL_TIME).then(|| during(time, span.during.clone())));
        Ok((is_plain || place.site.runs_any_plan()).then_some(chain))
    }

    /// A chain's rows, if each place can compute its own.
    fn ticks(&self, chain: &Chain) -> Result<Option<Feed>> {
        let (conditions, rest) = chain.clone().divide();
        let mut feed = Feed { whole: conditions.plan(), stages: Vec::new(), order: None };
        let spans = self.spans(chain)?;
        if let (Some(corrections), Layout::Gateway(_)) = (&chain.corrections, &self.layout) {
            // Each correction must be checked somewhere, even one of a date that has no ticks.
            let covers = |span: &Span, other: &Span| overlap(&span.during, &other.during) == other.during;
            let others = self.layout.spans(&corrections.table, self.reach(chain)?, &self.context)?;
            if !others.iter().all(|other| spans.iter().any(|span| covers(span, other))) {
                return Ok(None);
            }
        }
        for span in spans {
            let task = |place: &Arc<Place>| {
                let chain = self.chain_at(&conditions, &span, place)?;
                Ok(chain.map(|chain| Task { place: Some(place.clone()), plan: chain.plan() }))
            };
            let Some(stage) = span.places.iter().map(task).collect::<Result<Option<_>>>()? else { return Ok(None) };
            feed.stages.push(stage);
        }
        if let Layout::Gateway(routes) = &self.layout
            && feed.stages.iter().any(|stage| stage.len() > 1)
        {
            // No column's name starts with a space, and those of an outer gateway start with fewer.
            let table = self.catalog.table(&chain.table)?;
            let keys: [&str; 2] = table.time_and_id()?.into();
            let order = keys.map(|key| " ".repeat(routes.gateways) + key);
            let copies = order.iter().zip(keys).map(|(copy, key)| Named::new(copy, Expr::column(key)));
            feed = feed.then(&Operator::Project(table.schema.names().map(Named::column).chain(copies).collect()));
            feed.order = Some(order);
        }
        Ok(Some(rest.iter().fold(feed, Feed::then)))
    }
}
