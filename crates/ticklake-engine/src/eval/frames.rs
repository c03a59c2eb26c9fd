//! Aggregates over the frames of a series, which may overlap, have edges in time, and see the tick before them.

use ticklake_core::expr::{Aggregate, Comparison};
use ticklake_core::{Column, Context, Error, Result};

use super::{cast, compare};
use crate::ranges::{Ranges, Windows, places_among};
use crate::{MORSEL_ROWS, aggregate, lanes};

/// Frames over a batch's rows. `starts`, `ends` and `floors` may be empty unless an aggregate needs frames.
#[derive(Clone, Copy)]
pub(crate) struct Frames<'a> {
    pub(crate) windows: Ranges<'a>,
    /// Each row's time.
    pub(crate) times: &'a [i64],
    /// When each frame starts.
    pub(crate) starts: &'a [i64],
    /// When each frame ends.
    pub(crate) ends: &'a [i64],
    /// The first row of each frame's series.
    pub(crate) floors: &'a [u32],
    pub(crate) context: &'a Context,
}

/// An aggregate over each frame. The frames of a long series are shared among threads, if they are short beside it.
pub(super) fn over(aggregate: Aggregate, arguments: &[Column], windows: Ranges, context: &Context) -> Result<Column> {
    let rows = arguments.iter().map(Column::len).fold(windows.len(), usize::max);
    let pieces = if rows < 4 * MORSEL_ROWS { 1 } else { rows / MORSEL_ROWS.max(4 * windows.longest() as usize) };
    if pieces <= 1 {
        return aggregate::over(aggregate, arguments, windows);
    }
    let length = windows.len().div_ceil(pieces);
    let pieces =
        windows.starts.chunks(length).zip(windows.ends.chunks(length)).map(|(starts, ends)| Ranges { starts, ends });
    let values = context.map(pieces.collect(), |windows| {
        let span = windows.span();
        let arguments: Vec<Column> = arguments.iter().map(|argument| argument.slice(span.clone())).collect();
        let windows: Windows = windows.iter().map(|rows| rows.start - span.start..rows.end - span.start).collect();
        aggregate::over(aggregate, &arguments, windows.ranges())
    })?;
    Ok(Column::concat(values[0].ty(), &values.iter().collect::<Vec<_>>()))
}

/// An aggregate over the rows that it does not drop, perhaps with the last such row before each frame.
pub(super) fn sampled(
    aggregate: Aggregate,
    state: bool,
    arguments: &[Column],
    windows: Ranges,
    frames: Option<&Frames>,
) -> Result<Column> {
    let differs =
        |values: &Column, other: &Column| lanes::true_rows(&compare::compare(Comparison::NotEqual, values, other, 0.0));
    let (kept, arguments) = match (aggregate, arguments) {
        (Aggregate::First | Aggregate::Last, [values, skipped]) => {
            (differs(&cast::cast(values, skipped.ty())?, skipped), &arguments[..1])
        }
        (Aggregate::First | Aggregate::Last, _) => ((0..arguments[0].len() as u32).collect(), arguments),
        _ => (differs(&arguments[0], &Column::nulls(arguments[0].ty(), 1)), arguments),
    };
    let places = places_among(&kept, arguments[0].len());
    let arguments: Vec<Column> = arguments.iter().map(|argument| argument.take(&kept)).collect();
    let mut windows = windows.moved(&places);

    let Some(frames) = frames else {
        if state || matches!(aggregate, Aggregate::TimeWeighted { .. }) {
            return Err(Error::invalid("an aggregate that uses state or a window's edges cannot stand here"));
        }
        return aggregate::over(aggregate, &arguments, windows.ranges());
    };
    let times: Vec<i64> = kept.iter().map(|&row| frames.times[row as usize]).collect();
    for (frame, (start, end)) in windows.starts.iter_mut().zip(&windows.ends).enumerate().filter(|_| state) {
        let starts_with_a_tick = *start < *end && times[*start as usize] == frames.starts[frame];
        *start -= u32::from(*start > places[frames.floors[frame] as usize] && !starts_with_a_tick);
    }
    if let Aggregate::TimeWeighted { decay } = aggregate {
        let edges = frames.starts.iter().copied().zip(frames.ends.iter().copied());
        return Ok(aggregate::over_time(&arguments[0], &times, windows.ranges(), edges, decay));
    }
    over(aggregate, &arguments, windows.ranges(), frames.context)
}

#[cfg(test)]
mod tests {
    use ticklake_core::{Limits, Type};

    use super::*;

    #[test]
    fn the_windows_of_a_long_series_are_shared_among_threads() {
        let mut random = fastrand::Rng::with_seed(3);
        let values: Vec<i64> = (0..5 * MORSEL_ROWS).map(|_| random.i64(0..1000)).collect();
        let windows: Windows = (0..values.len()).map(|row| row.saturating_sub(random.usize(0..4))..row).collect();
        let context = Context::new(Limits { threads: 4, memory: 1 << 30 });
        let sums =
            over(Aggregate::Sum, &[Column::ints(Type::Long, values.clone())], windows.ranges(), &context).unwrap();
        assert!(
            windows.ranges().iter().map(|rows| values[rows].iter().sum::<i64>()).eq(sums.as_ints().iter().copied())
        );
    }
}
