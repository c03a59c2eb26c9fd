//! Describes a scan for people.

use std::collections::BTreeSet;
use std::fmt::Write;

use ticklake_core::time::{ALL_TIME, day_of, show_date};
use ticklake_core::{Dictionary, Expr, Result};

use super::{Region, Scan};
use crate::operators::Step;

impl Scan {
    /// What is read of a table, in what order, and how much of its dates is left out.
    pub(super) fn describe(&self, table: &str, id_conditions: &[Expr]) -> Result<String> {
        let segments: Vec<_> =
            self.clusters.iter().flat_map(|cluster| &cluster.parts).map(|part| &part.segment).collect();
        let dates: BTreeSet<i64> = segments.iter().map(|segment| day_of(segment.during().start)).collect();
        let mut text = match (dates.first(), dates.last(), dates.len()) {
            (Some(&only), _, 1) => format!("read {table} on {}", show_date(only)),
            (Some(&first), Some(&last), count) => {
                format!("read {table} on {count} dates from {} to {}", show_date(first), show_date(last))
            }
            _ => return Ok(format!("read nothing of {table}: it has no ticks then")),
        };
        let mut line = |line: String| _ = write!(text, "\n  {line}");
        let held = Dictionary::union(segments.iter().map(|segment| segment.ids()));
        let conditions: String =
            id_conditions.iter().map(|condition| format!(", where {}", shown(condition))).collect();
        line(format!("look up {} of {} ids{conditions}", self.ids.shared_with(&held).len(), held.len()));

        let stored: usize =
            segments.iter().filter_map(|segment| segment.bounds().last()).map(|&rows| rows as usize).sum();
        let visited = self.rows_in(&Region { ids: 0..self.ids.len() as u32, during: ALL_TIME, weight: 0 })?;
        let bounded: BTreeSet<&str> = self.allowed.iter().map(|(field, _)| field.name.as_str()).collect();
        let skipping = Some(Vec::from_iter(bounded).join(", ")).filter(|names| !names.is_empty());
        let skipping = skipping.map_or(String::new(), |names| format!(", skipping blocks by {names}"));
        line(format!("visit {visited} of {stored} ticks{skipping}"));
        self.filters.iter().for_each(|(condition, _)| line(format!("test {}", shown(&condition.written))));
        let survivors = if self.filters.is_empty() { "" } else { " of the ticks that pass" };
        if !self.stored.is_empty() {
            line(format!("take {}{survivors}", self.stored.names().collect::<Vec<_>>().join(", ")));
        }
        for step in &self.steps {
            match step {
                Step::During { column, period } => line(format!("test {column} is {period}")),
                Step::Filter(condition) => line(format!("test {}", shown(&condition.written))),
                Step::Top(top) => {
                    line(format!("hold only the best {} by {}", top.limit.unsigned_abs(), top.keys[0].column))
                }
                Step::Project(..) | Step::Correct(_) => {}
            }
        }
        Ok(text)
    }
}

/// A condition, without the end of a long list.
fn shown(condition: &Expr) -> String {
    format!("{:.200}", condition.to_string())
}
