//! Decides what a scan reads: which segments, ids and columns.

use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, OnceLock, PoisonError};

use ticklake_core::expr::{Comparison, Function, RowFunction, bind};
use ticklake_core::order::float_order;
use ticklake_core::plan::Period;
use ticklake_core::time::ALL_TIME;
use ticklake_core::{
    BLOCK_ROWS, Batch, Column, Dictionary, Expr, Field, Need, Result, Schema, Segment, Text, Type, Value,
};

use super::Ticks;
use super::conditions::{Allowed, allowed, allowed_by_id, can_fail, cost_of_dropping};
use super::reach::Tails;
use crate::eval;
use crate::operators::{Condition, Step};
use crate::planner::Wanted;

/// Ticks that are ready to be read.
pub(crate) struct Scan {
    /// The ids that pass the conditions. A region's ids, and those of the rows that are read, are codes of this.
    pub(crate) ids: Arc<Dictionary>,
    /// Which of those pass, if the list has been widened.
    is_read: Option<Vec<bool>>,
    pub(super) time: Field,
    pub(super) id: Field,
    pub(super) periods: Vec<Period>,
    /// Ranges of values outside which no row is wanted, so that blocks can be skipped by their extremes. A column has one
    /// range or, if it is compared with an id's own aggregate, one for each id.
    pub(super) allowed: Vec<(Field, Vec<RangeInclusive<i64>>)>,
    /// By time.
    pub(super) clusters: Vec<Cluster>,
    /// The conditions that come before any other step. Other columns are read only for the rows that pass them.
    pub(super) filters: Vec<(Condition, Schema)>,
    /// The columns that are read for the steps.
    pub(super) stored: Schema,
    pub(super) steps: Vec<Step>,
    /// One dictionary for each symbol column that is read, so that codes mean the same in every batch.
    pub(super) symbols: Vec<(Field, Arc<Dictionary>)>,
    pub(super) tails: Tails,
    /// Whether columns come with the extremes of their stored blocks.
    pub(super) gives_extremes: bool,
}

/// Segments that overlap in time, in order of arrival. Usually there is one.
pub(super) struct Cluster {
    pub(super) during: Range<i64>,
    pub(super) parts: Vec<Part>,
}

/// A segment, and what the scan has worked out about it.
pub(super) struct Part {
    pub(super) segment: Arc<dyn Segment>,
    runs: OnceLock<Vec<Run>>,
    /// For each of the scan's symbol columns, the scan's code for each of this segment's.
    pub(super) new_codes: Vec<OnceLock<Vec<u32>>>,
}

/// Where an id's ticks lie in a segment.
#[derive(Clone)]
pub(super) struct Run {
    pub(super) id: u32,
    pub(super) rows: Range<u32>,
}

impl Run {
    pub(super) fn range(&self) -> Range<usize> {
        self.rows.start as usize..self.rows.end as usize
    }
}

impl Part {
    /// The runs of a range of the scan's ids.
    pub(super) fn runs(&self, scan: &Scan, among: &Range<u32>) -> &[Run] {
        let runs = self.runs.get_or_init(|| {
            let bounds = self.segment.bounds();
            let mut runs = Vec::with_capacity(scan.ids.len().min(bounds.len()));
            scan.ids.visit_shared(self.segment.ids(), |id, code| {
                runs.push(Run { id: id as u32, rows: bounds[code]..bounds[code + 1] })
            });
            if let Some(is_read) = &scan.is_read {
                runs.retain(|run| is_read[run.id as usize]);
            }
            runs
        });
        &runs[runs.partition_point(|run| run.id < among.start)..runs.partition_point(|run| run.id < among.end)]
    }
}

impl Scan {
    /// The most values that a stored column can have, if it is the id or a symbol that is read.
    pub(crate) fn most_values(&self, column: &str) -> Option<usize> {
        let mut symbols = self.symbols.iter().map(|(field, values)| (field, values)).chain([(&self.id, &self.ids)]);
        symbols.find(|(field, _)| field.name == column).map(|(_, values)| values.len())
    }

    /// Takes on another scan's list of ids, before anything is read, so that their regions and codes agree.
    pub(crate) fn widen_ids(&mut self, ids: &Arc<Dictionary>) {
        let mut is_read = vec![false; ids.len()];
        ids.visit_shared(&self.ids, |id, _| is_read[id] = true);
        (self.ids, self.is_read) = (ids.clone(), Some(is_read));
        self.allowed.retain(|(_, values)| values.len() == 1);
    }
}

impl Ticks {
    /// Opens the segments, to read the `wanted` columns.
    pub(crate) fn open(mut self, wanted: &Wanted) -> Result<Scan> {
        let allowed = if self.options.as_written { Vec::new() } else { self.optimise() };
        let during =
            self.periods.iter().fold(ALL_TIME, |all, period| all.start.max(period.start)..all.end.min(period.end));
        let leading = self.steps.iter().take_while(|step| matches!(step, Step::Filter(_))).count();
        let mut steps = self.steps.split_off(leading);
        let mut needed = wanted.clone();
        for step in steps.iter_mut().rev() {
            needed = step.prepare(&needed, &self.periods)?;
        }
        let fields =
            |wanted: &Wanted| self.table.schema.iter().filter(|field| wanted.has(&field.name)).cloned().collect();
        let mut filters = Vec::new();
        for step in self.steps.drain(..) {
            if let Step::Filter(mut condition) = step {
                condition.load()?;
                let reads: Schema = fields(&Wanted::Only(condition.reads()));
                filters.push((condition, reads));
            }
        }
        let stored: Schema = fields(&needed);

        let is_read =
            |field: &&Field| stored.has(&field.name) || filters.iter().any(|(_, reads)| reads.has(&field.name));
        let is_key = |name: &&str| *name == self.time || *name == self.id;
        let columns: Vec<&str> =
            self.table.schema.iter().filter(is_read).map(|field| &*field.name).filter(|name| !is_key(name)).collect();
        let need =
            Need { during, columns: &columns, ids: &self.id_conditions, is_read: self.options.descriptions.is_none() };
        let segments = self.catalog.segments_for(&self.table.name, &need)?;
        let ids = self.select_ids(&segments)?;
        let for_scan = |segment: Arc<dyn Segment>| Ok(segment.for_scan(&need, &ids)?.unwrap_or(segment));
        let segments = segments.into_iter().map(for_scan).collect::<Result<Vec<_>>>()?;
        let symbols =
            self.table.schema.iter().filter(|field| field.ty == Type::Symbol && field.name != self.id).filter(is_read);
        let symbols = symbols.map(|field| {
            let dictionaries = segments.iter().map(|segment| segment.dictionary(field)).collect::<Result<Vec<_>>>()?;
            Ok((field.clone(), Dictionary::union(&dictionaries)))
        });
        let symbols = symbols.collect::<Result<Vec<_>>>()?;
        // Where a block holds many ids, its extremes say little of any.
        let has_long_runs = |segment: &Arc<dyn Segment>| {
            segment.bounds().last().is_some_and(|&rows| rows as usize >= segment.ids().len() * BLOCK_ROWS / 2)
        };
        let by_id = filters
            .iter()
            .filter(|_| !self.options.as_written && segments.iter().any(has_long_runs))
            .filter_map(|(condition, _)| {
                let (column, values) = allowed_by_id(condition, &self.id, &ids)?;
                Some((self.table.field(&column).ok()?.clone(), values))
            });
        let mut scan = Scan {
            allowed: allowed.into_iter().map(|(field, values)| (field, vec![values])).chain(by_id).collect(),
            ids,
            is_read: None,
            tails: Tails::default(),
            gives_extremes: self.gives_extremes,
            time: Field::new(self.time, Type::Timestamp),
            id: Field::new(self.id, Type::Symbol),
            periods: self.periods,
            clusters: cluster(segments, symbols.len()),
            filters,
            stored,
            steps,
            symbols,
        };
        if let Some(descriptions) = self.options.descriptions {
            let purpose = self.options.purpose.map_or(String::new(), |aggregate| format!("to find {aggregate:.200}, "));
            let description = purpose + &scan.describe(&self.table.name, &self.id_conditions)?;
            descriptions.lock().unwrap_or_else(PoisonError::into_inner).push(description);
            scan.clusters.clear();
        }
        Ok(scan)
    }

    /// Puts the first row-wise conditions in their quickest order, narrows the periods by them, and returns what else they allow.
    fn optimise(&mut self) -> Vec<(Field, RangeInclusive<i64>)> {
        let is_condition = |step: &&Step| matches!(step, Step::Filter(_) | Step::During { .. }) && step.is_row_wise();
        let count = self.steps.iter().take_while(is_condition).count();
        let mut ranges = Vec::new();
        for step in &self.steps[..count] {
            match step {
                Step::During { column, period } => {
                    ranges
                        .push(Allowed { column: column.clone(), values: period.start..=period.end.saturating_sub(1) });
                }
                Step::Filter(condition) => ranges.extend(allowed(&condition.expr)),
                _ => {}
            }
        }
        self.steps[..count].sort_by_cached_key(|step| match step {
            Step::Filter(condition) if !condition.exprs().any(can_fail) => {
                float_order(cost_of_dropping(&condition.expr))
            }
            Step::Filter(_) => i64::MAX,
            _ => i64::MAX - 1,
        });
        for Allowed { values, .. } in ranges.extract_if(.., |range| range.column == self.time) {
            self.periods.push(Period::of(*values.start()..values.end().saturating_add(1)));
        }
        ranges
            .into_iter()
            .filter_map(|range| Some((self.table.field(&range.column).ok()?.clone(), range.values)))
            .collect()
    }

    /// The ids that pass the conditions. If one of them lists ids, no others are looked at.
    fn select_ids(&self, segments: &[Arc<dyn Segment>]) -> Result<Arc<Dictionary>> {
        let listed =
            self.id_conditions.iter().enumerate().find_map(|(place, condition)| Some((place, listed_ids(condition)?)));
        let mut ids = match &listed {
            Some((_, ids)) => Dictionary::sorted(ids),
            None => Dictionary::union(segments.iter().map(|segment| segment.ids())),
        };
        for (place, condition) in self.id_conditions.iter().enumerate() {
            if listed.as_ref().is_none_or(|(listing, _)| *listing != place) {
                let batch =
                    Batch::from_columns([(&self.id, Column::text(Type::Symbol, Text::entries_of(ids.clone())))]);
                let kept = eval::matching(&bind(condition, batch.schema())?, &batch)?;
                ids = Dictionary::sorted(kept.iter().map(|&code| ids.get(code as usize)));
            }
        }
        Ok(ids)
    }
}

/// The ids of `id in list` or `id=text`.
fn listed_ids(condition: &Expr) -> Option<Vec<&str>> {
    let Expr::Call(Function::Row(RowFunction::In | RowFunction::Compare(Comparison::Equal)), arguments) = condition
    else {
        return None;
    };
    let items = match &arguments[..] {
        [Expr::Column(_), Expr::List(items)] => &items[..],
        [Expr::Column(_), item] => std::slice::from_ref(item),
        _ => return None,
    };
    items.iter().map(|item| if let Expr::Literal(Value::Text(id)) = item { Some(id.as_str()) } else { None }).collect()
}

fn cluster(segments: Vec<Arc<dyn Segment>>, symbol_columns: usize) -> Vec<Cluster> {
    let mut ranges: Vec<Range<i64>> = segments.iter().map(|segment| segment.during()).collect();
    ranges.sort_by_key(|range| range.start);
    let mut clusters: Vec<Cluster> = Vec::new();
    for during in ranges {
        match clusters.last_mut() {
            Some(last) if during.start < last.during.end => last.during.end = last.during.end.max(during.end),
            _ => clusters.push(Cluster { during, parts: Vec::new() }),
        }
    }
    for segment in segments {
        let place = clusters.partition_point(|cluster| cluster.during.end <= segment.during().start);
        clusters[place].parts.push(Part {
            segment,
            runs: OnceLock::new(),
            new_codes: vec![OnceLock::new(); symbol_columns],
        });
    }
    clusters
}
