//! Rows as text, rendered in parallel.
//!
//! Text is several times the size of the values, so it is made a little at a time, and not for all the batches that the
//! engine has ready: that bounds what a slow reader costs, and keeps the text in cache until it is written.

use ticklake_core::time::Zone;
use ticklake_core::{Batch, Data, Result};

use super::cells::{Cells, Snippet, Spelling};
use crate::Answer;

/// About how much text one thread makes at a time.
const PIECE_BYTES: usize = 512 << 10;
const PIECES_PER_THREAD: usize = 8;

/// How a row is put together: what goes before each cell, and after the last.
pub(super) struct RowLayout {
    pub(super) cells: Vec<(Snippet, Zone)>,
    pub(super) end: u8,
}

/// The bytes of each column's longest text, together.
fn longest_texts(batch: &Batch) -> usize {
    let longest = |column: &ticklake_core::Column| match column.data() {
        Data::Text(text) if text.dictionary().len() < column.len() => text.dictionary().iter().map(str::len).max(),
        Data::Text(text) => text.iter().map(str::len).max(),
        _ => None,
    };
    batch.columns().iter().filter_map(longest).sum()
}

impl RowLayout {
    /// A function that gives the text of the next rows, in order, and nothing once they are all done.
    pub(super) fn renderer<S: Spelling>(self, answer: Answer) -> impl FnMut() -> Result<Vec<Vec<u8>>> + Send + use<S> {
        let (context, holder) = (answer.context.clone(), answer.context.clone());
        let row_bytes = self.row_bytes().max(1);
        let held = answer.map(move |batch| Ok((holder.hold(batch.bytes())?, longest_texts(&batch), batch)));
        let mut slices = held.flat_map(move |held| match held {
            Ok((_, text_bytes, batch)) => {
                let piece_rows = PIECE_BYTES.div_ceil(row_bytes.max(text_bytes));
                let slice = |start: usize| Ok(batch.slice(start..batch.rows().min(start + piece_rows)));
                (0..batch.rows()).step_by(piece_rows).map(slice).collect()
            }
            Err(error) => vec![Err(error)],
        });
        move || {
            let slices = slices.by_ref().take(context.limits().threads * PIECES_PER_THREAD);
            let slices = slices.collect::<Result<Vec<_>>>()?;
            match slices.iter().map(Batch::rows).sum::<usize>() <= PIECE_BYTES / row_bytes {
                true => Ok(slices.iter().map(|rows| self.render::<S>(rows)).collect()),
                false => context.map(slices, |rows| Ok(self.render::<S>(&rows))),
            }
        }
    }

    fn row_bytes(&self) -> usize {
        const TYPICAL_CELL: usize = 16;
        self.cells.iter().map(|(before, _)| before.len() + TYPICAL_CELL).sum()
    }

    fn render<S: Spelling>(&self, batch: &Batch) -> Vec<u8> {
        let mut out = Vec::with_capacity(batch.rows() * self.row_bytes());
        let columns = batch.columns().iter().zip(&self.cells);
        let mut columns: Vec<_> =
            columns.map(|(column, (before, zone))| (before, Cells::<S>::new(column, zone))).collect();
        for row in 0..batch.rows() {
            for (before, cells) in &mut columns {
                before.write(&mut out);
                cells.write(&mut out, row);
            }
            out.push(self.end);
        }
        out
    }
}
