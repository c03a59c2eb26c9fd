//! The memory tier: one date's logged rows, as a few sorted segments.
//!
//! Pieces join as the digits of a binary counter do, so there are some ten segments however many batches came, and a
//! row is sorted some ten times. Which pieces join depends on the log alone, so every process adds floats in one order.
//! Nothing is sorted until a query asks.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use ticklake_core::time::day_of;
use ticklake_core::{Batch, Error, MemorySegment, Result, Segment, Table, simd};

use super::entry::Piece;

/// A query may have to wait for a join, and one of this many rows takes a few milliseconds.
const MOST_JOINED_ROWS: usize = 1 << 17;

/// The logged rows of one table and date, in order of arrival. Clones share the rows and the sorting.
#[derive(Clone, Default)]
pub(crate) struct LoggedDate {
    stretches: Vec<Arc<Stretch>>,
    pub(crate) rows: u64,
    pub(crate) bytes: u64,
}

/// Consecutive pieces that make one segment.
struct Stretch {
    rows: usize,
    parts: Vec<Part>,
    sorted: OnceLock<Result<Arc<MemorySegment>>>,
}

#[derive(Clone)]
enum Part {
    Logged(Piece),
    Sorted(Arc<MemorySegment>),
}

impl LoggedDate {
    pub(super) fn push(&mut self, piece: Piece) {
        (self.rows, self.bytes) = (self.rows + piece.rows as u64, self.bytes + piece.body.len() as u64);
        let (mut rows, mut parts) = (piece.rows, vec![Part::Logged(piece)]);
        while let Some(last) =
            self.stretches.pop_if(|last| last.rows < 2 * rows && last.rows + rows <= MOST_JOINED_ROWS)
        {
            rows += last.rows;
            parts.splice(..0, last.parts());
        }
        self.stretches.push(Arc::new(Stretch { rows, parts, sorted: OnceLock::new() }));
    }

    pub(crate) fn segments(&self, table: &Table, log: &Path) -> Result<Vec<Arc<dyn Segment>>> {
        self.stretches.iter().map(|stretch| Ok(stretch.segment(table, log)? as _)).collect()
    }

    /// The rows, as batches that keep the order of arrival among ticks of one id and time.
    pub(super) fn batches(&self, table: &Table, log: &Path) -> Result<Vec<Batch>> {
        self.stretches.iter().flat_map(|stretch| stretch.parts()).map(|part| part.batch(table, log)).collect()
    }
}

impl Stretch {
    fn parts(&self) -> Vec<Part> {
        match self.sorted.get() {
            Some(Ok(segment)) => vec![Part::Sorted(segment.clone())],
            _ => self.parts.clone(),
        }
    }

    fn segment(&self, table: &Table, log: &Path) -> Result<Arc<MemorySegment>> {
        let sort = || {
            let batches = self.parts.iter().map(|part| part.batch(table, log)).collect::<Result<Vec<_>>>()?;
            let segment = MemorySegment::new(&Batch::concat(&table.schema, &batches), table);
            segment.map(Arc::new).map_err(|error| Error::damaged(log, error))
        };
        self.sorted.get_or_init(sort).clone()
    }
}

impl Part {
    fn batch(&self, table: &Table, log: &Path) -> Result<Batch> {
        let piece = match self {
            Self::Sorted(segment) => return Ok(segment.batch().clone()),
            Self::Logged(piece) => piece,
        };
        let damaged = |why| Error::damaged(log, format!("some rows of \"{}\" {why}", table.name));
        let batch = piece.decode(&table.schema).ok_or_else(|| damaged("do not have its columns"))?;
        let extremes = simd::extremes(batch.column(table.time_and_id()?.0)?.as_ints());
        let is_on_date = extremes.is_some_and(|(first, last)| [first, last].map(day_of) == [piece.date; 2]);
        if is_on_date { Ok(batch) } else { Err(damaged("are not on their date")) }
    }
}

#[cfg(test)]
mod tests {
    use arrow_buffer::Buffer;
    use ticklake_core::time::DAY;
    use ticklake_core::{Column, ErrorKind, Type};

    use super::super::entry::{Entry, Payload, entries};
    use super::*;

    /// Found by fuzzing, which can put a frame's checksum right. The engine sizes its buckets by the date.
    #[test]
    fn rows_are_refused_unless_they_are_on_their_date() {
        for (times, expected) in [
            ([DAY, 2 * DAY - 1], Ok(1)),
            ([DAY - 1, DAY], Err(ErrorKind::Damaged)),
            ([DAY, i64::MAX - 1], Err(ErrorKind::Damaged)),
        ] {
            let times = Column::ints(Type::Timestamp, times.to_vec());
            let batch = Batch::from_columns([("time", times), ("sym", Column::symbols(["A", "B"]))]);
            let (schema, time, id) = (batch.schema().clone(), Some("time".into()), Some("sym".into()));
            let (mut payload, mut logged) = (Payload::default(), LoggedDate::default());
            payload.rows("trade", 1, &batch);
            let Some((name, Entry::Rows(piece))) = entries(Buffer::from_slice_ref(&payload.0)).unwrap().pop() else {
                panic!("the payload has no rows");
            };
            logged.push(piece);
            let segments = logged.segments(&Table { name, schema, time, id }, Path::new("log"));
            assert_eq!(segments.map(|segments| segments.len()).map_err(|error| error.kind()), expected);
        }
    }
}
