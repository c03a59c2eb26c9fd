//! Plans sorts and limits. Ticks are not sorted into an order that they can be read in, nor beyond a limit.

use ticklake_core::plan::{Named, Operator, Plan, SortKey};
use ticklake_core::{Expr, Result};

use super::{Planner, Source, Wanted};
use crate::operators::{self, Step, Top};
use crate::scan::Reach;
use crate::{MORSEL_ROWS, Stream};

impl Planner {
    /// Sorts, where only the rows within `limit` will be looked at if there is one.
    pub(super) fn sort(&self, input: &Plan, keys: &[SortKey], limit: Option<i64>, wanted: &Wanted) -> Result<Stream> {
        let wanted = wanted.and(keys.iter().map(|key| key.column.as_str()));
        let ascend_by = |columns: [Option<&str>; 2]| {
            keys.len() <= 2
                && keys.iter().zip(columns).all(|(key, column)| !key.descending && Some(&*key.column) == column)
        };
        let limit = limit.filter(|rows| rows.unsigned_abs() < MORSEL_ROWS as u64 / 2 && !keys.is_empty());
        match (self.source(input, &wanted)?, limit) {
            (Source::Ticks(ticks), _) if ascend_by([Some(ticks.time()), ticks.id_column()]) => {
                Ok(ticks.in_tick_order(&wanted))
            }
            (Source::Ticks(ticks), _) if ascend_by([ticks.id_column(), Some(ticks.time())]) => {
                Ok(ticks.in_series_order(&wanted, Some(Reach::default())))
            }
            (Source::Ticks(mut ticks), limit) => {
                // Stored order puts ticks of one time in tick order, so the time is all that ties still need.
                let keys = [keys, &[SortKey { column: ticks.time().to_owned(), descending: false }]].concat();
                let stream_wanted = wanted.and([ticks.time()]);
                keys.iter().try_for_each(|key| ticks.schema().index(&key.column).map(drop))?;
                if let Some(limit) = limit {
                    *ticks = ticks.with_extremes().then(Step::Top(Top::new(keys.clone(), limit)));
                }
                operators::sort(ticks.in_stored_order(&stream_wanted), &keys)
            }
            (Source::Stream(stream), Some(limit)) => {
                operators::sort(Step::Top(Top::new(keys.to_vec(), limit)).over(stream), keys)
            }
            (Source::Stream(stream), None) => operators::sort(stream, keys),
        }
    }

    pub(super) fn limit(&self, input: &Plan, rows: i64, wanted: &Wanted) -> Result<Stream> {
        let Some((unsorted, Operator::Sort(keys))) = input.last_step() else {
            return Ok(operators::limit(self.stream(input, wanted)?, rows));
        };
        if let Some((source, Operator::Project(columns))) = unsorted.last_step()
            && let Some(keys) = keys_before(columns, keys)
        {
            let top = source.clone().then(Operator::Sort(keys)).then(Operator::Limit(rows));
            return self.stream(&top.then(Operator::Project(columns.clone())), wanted);
        }
        Ok(operators::limit(self.sort(unsorted, keys, Some(rows), wanted)?, rows))
    }
}

/// The keys as columns of a projection's input, if it could as well be computed after the sort.
fn keys_before(columns: &[Named], keys: &[SortKey]) -> Option<Vec<SortKey>> {
    let before = |key: &SortKey| match &columns.iter().find(|column| column.name == key.column)?.expr {
        Expr::Column(column) => Some(SortKey { column: column.clone(), ..*key }),
        _ => None,
    };
    columns.iter().all(|column| column.expr.is_row_wise()).then(|| keys.iter().map(before).collect())?
}
