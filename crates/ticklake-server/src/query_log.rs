//! The newest calls, kept in memory and read as a table.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use ticklake::{Batch, Column, Text, Type};
use uuid::Uuid;

use crate::access::Peer;

const MOST_ENTRIES: usize = 10_000;
/// How much is kept of any text that a client wrote.
const MOST_BYTES: usize = 4096;

/// A call that has ended.
pub(crate) struct Entry {
    pub(crate) api: &'static str,
    pub(crate) corr: Uuid,
    pub(crate) user: String,
    pub(crate) peer: Peer,
    pub(crate) start: i64,
    pub(crate) end: i64,
    pub(crate) request: String,
    pub(crate) outcome: &'static str,
    pub(crate) error: Option<String>,
}

/// Calls in the order in which they ended, numbered from 1.
#[derive(Default)]
pub(crate) struct QueryLog(Mutex<VecDeque<(i64, Arc<Entry>)>>);

impl QueryLog {
    pub(crate) fn add(&self, entry: Arc<Entry>) {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let number = entries.back().map_or(1, |(last, _)| last + 1);
        if entries.len() == MOST_ENTRIES {
            entries.pop_front();
        }
        entries.push_back((number, entry));
    }

    /// The `newest` calls, or all, with the columns of `.dataaccess.stats`.
    pub(crate) fn as_torq_has_it(&self, newest: Option<usize>) -> Batch {
        const TORQ_COLUMNS: usize = 8;
        Batch::from_columns(self.columns(newest).into_iter().take(TORQ_COLUMNS))
    }

    /// The `newest` calls, or all, with every column.
    pub(crate) fn in_full(&self, newest: Option<usize>) -> Batch {
        Batch::from_columns(self.columns(newest))
    }

    fn columns(&self, newest: Option<usize>) -> [(&'static str, Column); 13] {
        let (numbers, entries): (Vec<i64>, Vec<Arc<Entry>>) = {
            let entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            entries.range(entries.len().saturating_sub(newest.unwrap_or(MOST_ENTRIES))..).cloned().unzip()
        };
        let ints =
            |ty, of: fn(&Entry) -> i64| Column::ints(ty, entries.iter().map(|entry| of(entry)).collect::<Vec<_>>());
        let symbols = |of: fn(&Entry) -> &str| Column::symbols(entries.iter().map(|entry| of(entry)));
        let text =
            |of: fn(&Entry) -> String| Column::text(Type::String, Text::plain(entries.iter().map(|entry| of(entry))));
        [
            ("querynumber", Column::ints(Type::Long, numbers)),
            ("user", symbols(|entry| &entry.user)),
            ("starttime", ints(Type::Timestamp, |entry| entry.start)),
            ("endtime", ints(Type::Timestamp, |entry| entry.end)),
            ("handle", ints(Type::Long, |entry| entry.peer.handle)),
            ("request", text(|entry| entry.request.clone())),
            ("success", ints(Type::Boolean, |entry| entry.error.is_none().into())),
            ("error", text(|entry| entry.error.clone().unwrap_or_default())),
            ("api", symbols(|entry| entry.api)),
            ("outcome", symbols(|entry| entry.outcome)),
            ("protocol", symbols(|entry| entry.peer.protocol)),
            ("address", text(|entry| entry.peer.address.to_string())),
            ("corr", text(|entry| entry.corr.to_string())),
        ]
    }
}

/// As much of a text as a log keeps.
pub(crate) fn excerpt(text: &str) -> String {
    match text.len() <= MOST_BYTES {
        true => text.to_owned(),
        false => format!("{}...", &text[..text.floor_char_boundary(MOST_BYTES)]),
    }
}
