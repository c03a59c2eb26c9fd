//! Which back end answers for a table and date, for the length of one request.
//!
//! A back end that could not be opened is *absent*. That fails only what it might have answered for.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use ticklake_api::LOCAL;
use ticklake_core::plan::Plan;
use ticklake_core::time::{ALL_TIME, day_of, midnight, show_date};
use ticklake_core::{Batch, Catalog, Context, Error, Result, Segment, Table};

use crate::feed::conform;
use crate::layout::{Place, Span, blame, called, overlap};
use crate::{DateHeld, Fragment};

/// A gateway's own tables and those of its back ends, each as it stood at one moment.
pub struct Routes {
    /// The gateway's own first, and then in the order of the settings.
    places: Vec<Arc<Place>>,
    absent: Vec<Absent>,
    /// The only places that are asked, if not all.
    procs: Option<Vec<String>>,
    /// How many gateways the request has come through, this one included.
    pub(crate) gateways: usize,
    /// Finding a SQL table's dates is a query, which is not repeated.
    known: Mutex<HashMap<Question, Vec<Span>>>,
}

/// A table and a range of time.
type Question = (String, Range<i64>);

#[derive(Clone)]
pub(crate) struct Absent {
    pub(crate) name: String,
    pub(crate) limits: Range<i64>,
    pub(crate) error: Error,
}

impl Routes {
    pub(crate) fn new(places: Vec<Arc<Place>>, absent: Vec<Absent>, gateways: usize) -> Self {
        Self { places, absent, procs: None, gateways, known: Mutex::default() }
    }

    /// The same routes, with only the named places if there is a list.
    #[must_use]
    pub fn only(&self, procs: Option<Vec<String>>) -> Self {
        Self { procs, ..Self::new(self.places.clone(), self.absent.clone(), self.gateways) }
    }

    /// Fails if a back end is absent.
    pub fn check_all(&self) -> Result<()> {
        self.absent.first().map_or(Ok(()), |absent| Err(absent.error.clone()))
    }

    /// Whether bars have been generated for a table anywhere.
    pub fn has_bars(&self, table: &str) -> bool {
        self.places.iter().any(|place| place.site.has_bars(table))
    }

    /// What each back end holds of a table and answers for, by its name.
    pub fn holdings(&self, table: &str, context: &Context) -> Result<Vec<(&str, Vec<DateHeld>)>> {
        let is_reference = self.table(table)?.time.is_none();
        let holders = self.holders(table).take(if is_reference { 1 } else { usize::MAX });
        let holding = |(place, _): (&'_ Arc<Place>, _)| {
            let during = if is_reference { ALL_TIME } else { place.limits() };
            place.site.dates(table, during, context).map_err(|error| blame(&place.name, error))
        };
        holders.map(|holder| Ok((holder.0.name.as_str(), holding(holder)?))).collect()
    }

    /// Fails if a request for all of a table would: for an absent back end, another schema or an overlap.
    pub fn check(&self, table: &str, context: &Context) -> Result<()> {
        match self.table(table)?.time {
            Some(_) => self.spans(table, ALL_TIME, context).map(drop),
            None => self.check_all(),
        }
    }

    /// A reference table's rows: the gateway's own copy, if it has one. Otherwise every copy must be the same.
    pub fn reference(&self, name: &str, context: &Context) -> Result<Batch> {
        let table = self.table(name)?;
        let read = |(place, held): (&Arc<Place>, &Table)| {
            self.check_schema(place, held)?;
            let fragment = Fragment { query: Plan::Scan(name.to_owned()).into(), bars: Vec::new() };
            let batches = place
                .site
                .start(fragment, context)
                .and_then(|batches| batches.map(|batch| conform(&batch?, &table.schema)).collect::<Result<Vec<_>>>());
            Ok((place.name.clone(), Batch::concat(&table.schema, &batches.map_err(|error| blame(&place.name, error))?)))
        };
        let mut copies = self.holders(name).map(read);
        let (first, rows) = copies.next().unwrap_or_else(|| Err(Error::internal("a table has no holder")))?;
        if first == LOCAL {
            return Ok(rows);
        }
        self.check_all()?;
        for copy in copies {
            let (other, other_rows) = copy?;
            if other_rows != rows {
                return Err(Error::invalid(format!(
                    "back ends \"{first}\" and \"{other}\" have different rows in the reference table \"{name}\"; \
                     make them the same, or ingest it into the gateway, whose own copy then counts"
                )));
            }
        }
        Ok(rows)
    }

    fn holders<'a>(&'a self, name: &str) -> impl Iterator<Item = (&'a Arc<Place>, &'a Table)> {
        let held = move |place: &'a Arc<Place>| place.site.tables().into_iter().find(|table| table.name == name);
        self.places.iter().filter_map(move |place| Some((place, held(place)?)))
    }

    fn is_asked(&self, name: &str) -> bool {
        self.procs.as_ref().is_none_or(|procs| procs.iter().any(|asked| asked == name))
    }

    /// Whether a place has a table, with the columns that the gateway gives it.
    pub(crate) fn fits(&self, place: &Place, table: &str) -> bool {
        self.holders(table).any(|(holder, held)| holder.name == place.name && self.check_schema(place, held).is_ok())
    }

    fn check_schema(&self, place: &Place, held: &Table) -> Result<()> {
        let Some((first, table)) = self.holders(&held.name).next() else { return Ok(()) };
        difference(held, table).map_or(Ok(()), |difference| {
            let (name, first) = (&table.name, called(&first.name));
            let refusal = format!("its table \"{name}\" has another schema than in {first}: {difference}");
            Err(Error::invalid(refusal).about(called(&place.name)))
        })
    }

    pub(crate) fn spans(&self, table: &str, during: Range<i64>, context: &Context) -> Result<Vec<Span>> {
        let key = (table.to_owned(), during.clone());
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(spans) = known().get(&key) {
            return Ok(spans.clone());
        }
        let is_needed = |absent: &&Absent| self.is_asked(&absent.name) && !overlap(&absent.limits, &during).is_empty();
        self.absent.iter().find(is_needed).map_or(Ok(()), |absent| Err(absent.error.clone()))?;

        let mut claims = Vec::new();
        for (place, held) in self.holders(table).filter(|(place, _)| self.is_asked(&place.name)) {
            let mut ranges = match &place.window {
                Some(window) => vec![window.clone()],
                None if held.time.is_none() => vec![ALL_TIME],
                None => {
                    let dates = place.site.bare_dates(table, during.clone(), context);
                    let range = |&date: &i64| midnight(date)..midnight(date.saturating_add(1));
                    dates.map_err(|error| blame(&place.name, error))?.iter().map(range).collect()
                }
            };
            ranges = ranges.iter().map(|range| overlap(range, &during)).filter(|range| !range.is_empty()).collect();
            if !ranges.is_empty() {
                self.check_schema(place, held)?;
                claims.push((place.clone(), ranges));
            }
        }
        let spans = spans_of(&claims, table)?;
        known().insert(key, spans.clone());
        Ok(spans)
    }
}

/// The spans that some places' claims make. Times that nobody claims do not part a span.
fn spans_of(claims: &[(Arc<Place>, Vec<Range<i64>>)], table: &str) -> Result<Vec<Span>> {
    let mut changes: BTreeMap<i64, Vec<(usize, i64)>> = BTreeMap::new();
    for (claimant, (_, ranges)) in claims.iter().enumerate() {
        for range in ranges {
            changes.entry(range.start).or_default().push((claimant, 1));
            changes.entry(range.end).or_default().push((claimant, -1));
        }
    }
    let (mut spans, mut open) = (Vec::<Span>::new(), vec![0; claims.len()]);
    for ((&start, changed), &end) in changes.iter().zip(changes.keys().skip(1)) {
        changed.iter().for_each(|&(claimant, change)| open[claimant] += change);
        let places = claims.iter().zip(&open).filter(|(_, open)| **open > 0).map(|((place, _), _)| place.clone());
        let places: Vec<Arc<Place>> = places.collect();
        if let Some([one, other]) = places.array_windows().find(|[one, other]| !(one.sharded && other.sharded)) {
            let (one, other, date) = (called(&one.name), called(&other.name), show_date(day_of(start)));
            let date = if start == ALL_TIME.start { "the earliest dates" } else { &date };
            return Err(Error::invalid(format!(
                "both {one} and {other} would answer for table \"{table}\" on {date}; \
                 part them with from and until, or say sharded = true if back ends hold different ids"
            )));
        }
        match spans.last_mut() {
            _ if places.is_empty() => {}
            Some(last) if last.places.iter().map(Arc::as_ptr).eq(places.iter().map(Arc::as_ptr)) => {
                last.during.end = end
            }
            _ => spans.push(Span { during: start..end, places }),
        }
    }
    Ok(spans)
}

/// How a table differs from the one that it should be like. Symbols and strings are one type, and order does not count.
fn difference(held: &Table, like: &Table) -> Option<String> {
    let keys = |table: &Table| match table.time_and_id() {
        Ok((time, id)) => format!("the time \"{time}\" and the id \"{id}\""),
        Err(_) => "no time".to_owned(),
    };
    if keys(held) != keys(like) {
        return Some(format!("it has {}, not {}", keys(held), keys(like)));
    }
    let of_field = |name: &str| match (held.field(name), like.field(name)) {
        (Err(_), _) => Some(format!("it lacks the column \"{name}\"")),
        (_, Err(_)) => Some(format!("it has a further column \"{name}\"")),
        (Ok(held), Ok(like)) if held.ty == like.ty || (held.ty.is_text() && like.ty.is_text()) => None,
        (Ok(held), Ok(like)) => Some(format!("\"{name}\" is a {}, not a {}", held.ty, like.ty)),
    };
    like.schema.names().chain(held.schema.names()).find_map(of_field)
}

/// Each table has the columns that the first place to hold it gives it.
impl Catalog for Routes {
    fn tables(&self) -> Vec<&Table> {
        let mut tables: Vec<&Table> = self.places.iter().flat_map(|place| place.site.tables()).collect();
        tables.sort_by_key(|table| &table.name);
        tables.dedup_by_key(|table| table.name.as_str());
        tables
    }

    fn segments(&self, table: &str, _: Range<i64>) -> Result<Vec<Arc<dyn Segment>>> {
        Err(Error::internal(format!("\"{table}\" was read without being routed")))
    }
}
