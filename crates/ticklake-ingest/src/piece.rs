//! What every format yields, and how it is worked through in parallel and in bounded memory.

use arrow_array::RecordBatch;
use ticklake_core::{Context, Result};

use crate::csv::Records;

/// A way to read one input.
pub(crate) trait Format: Send + Sync {
    /// The input from its start, in pieces of about `bytes` where the format lets it be cut so.
    fn pieces(&self, bytes: usize, context: &Context) -> Result<Pieces>;

    /// Whether later rows can have columns that the first lack.
    fn may_gain_columns(&self) -> bool {
        false
    }
}

pub(crate) type Pieces = Box<dyn Iterator<Item = Result<Piece>> + Send>;

/// Consecutive rows. Making a piece is serial, and so does as little as it can; the rest is left to `decode`.
pub(crate) struct Piece {
    /// How far into the file this piece ends.
    pub(crate) position: u64,
    /// About how much memory its rows take.
    pub(crate) bytes: usize,
    pub(crate) decode: Box<dyn FnOnce() -> Result<Vec<Rows>> + Send>,
}

/// Rows as their format holds them.
pub(crate) enum Rows {
    Text(Records),
    Arrow { batch: RecordBatch, rows_before: usize },
}

impl Rows {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Text(records) => records.len(),
            Self::Arrow { batch, .. } => batch.num_rows(),
        }
    }

    /// Where the user finds a row.
    pub(crate) fn place(&self, row: usize) -> String {
        match self {
            Self::Text(records) => format!("line {}", records.line(row)),
            Self::Arrow { rows_before, .. } => format!("row {}", rows_before + row + 1),
        }
    }
}

/// How much input is fetched at once. As much again is being worked on, and its columns take up to four times that.
pub(crate) fn round_bytes(context: &Context) -> usize {
    context.limits().memory / 32
}

/// Writers choose the size of the parts that must be unpacked at once, so the usual ones are read however low the limit.
pub(crate) const ALWAYS_READ: usize = 32 << 20;

/// Refuses such a part if it does not fit in memory.
pub(crate) fn check_fits(bytes: usize, what: &str, context: &Context) -> Result<()> {
    if bytes <= ALWAYS_READ { Ok(()) } else { context.check_memory(bytes, what) }
}

/// Runs `work` on each piece in parallel, and hands the results to `sink` in order, on this thread.
///
/// Each piece comes with the number of its input. The next round of pieces is fetched beside the work on this one, so
/// that decompressing overlaps with parsing.
pub(crate) fn in_parallel<U: Send>(
    context: &Context,
    mut pieces: impl Iterator<Item = Result<(usize, Piece)>> + Send,
    work: impl Fn(usize, Piece) -> Result<U> + Sync,
    mut sink: impl FnMut(U) -> Result<()>,
) -> Result<()> {
    enum Step<F, W> {
        Fetch(F),
        Work(W),
    }
    let mut round = fetch(&mut pieces, context);
    while !round.is_empty() {
        let steps = [Step::Fetch(&mut pieces)].into_iter().chain(round.drain(..).map(Step::Work)).collect();
        let done = context.map(steps, |step| match step {
            Step::Fetch(pieces) => Ok(Step::Fetch(fetch(pieces, context))),
            Step::Work(piece) => piece.and_then(|(input, piece)| work(input, piece)).map(Step::Work),
        })?;
        for step in done {
            match step {
                Step::Fetch(next) => round = next,
                Step::Work(result) => sink(result)?,
            }
        }
    }
    Ok(())
}

/// An error waits its turn, so that the earliest fault in the input is the one reported.
fn fetch(pieces: &mut impl Iterator<Item = Result<(usize, Piece)>>, context: &Context) -> Vec<Result<(usize, Piece)>> {
    let (mut round, mut bytes) = (Vec::new(), 0);
    for piece in pieces.take(context.limits().threads * 8) {
        bytes = piece.as_ref().map_or(usize::MAX, |(_, piece)| piece.bytes.saturating_add(bytes));
        round.push(piece);
        if bytes >= round_bytes(context) {
            break;
        }
    }
    round
}
