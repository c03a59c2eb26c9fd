//! Means whose weights depend on a value's age, in time or in ticks. No value is null here.
//!
//! A stretch of rows is its weighted total, its total weight, and the factor by which it ages whatever came before. Those
//! merge, so these means slide like any other; only the first and last rows of a window are weighed specially.

use std::ops::Range;

use ticklake_core::time::SECOND;

use super::ranges::slide;
use crate::ranges::{Ranges, Windows};

#[derive(Clone, Copy)]
struct Stretch {
    total: f64,
    weight: f64,
    keeps: f64,
}

impl Stretch {
    const EMPTY: Self = Self { total: 0.0, weight: 0.0, keeps: 1.0 };

    fn of(value: f64, weight: f64, keeps: f64) -> Self {
        Self { total: if weight == 0.0 { 0.0 } else { value * weight }, weight, keeps }
    }

    fn then(self, later: Self) -> Self {
        let total = if later.keeps == 0.0 { later.total } else { self.total * later.keeps + later.total };
        Self { total, weight: self.weight * later.keeps + later.weight, keeps: self.keeps * later.keeps }
    }
}

/// Each window without its first row and, if `trimmed` is 1, without its last.
fn inner(windows: Ranges, trimmed: usize, of_row: impl Fn(usize) -> Stretch) -> Vec<Stretch> {
    let inner = windows.iter().map(|rows| {
        let start = (rows.start + 1).min(rows.end);
        start..start + rows.len().saturating_sub(1 + trimmed)
    });
    slide(inner.collect::<Windows>().ranges(), of_row, Stretch::EMPTY, Stretch::then)
}

/// Each value weighs `keeps` times the next. If `is_seeded`, the first also takes the weight of all before it.
pub(super) fn by_ticks(values: &[f64], windows: Ranges, keeps: f64, is_seeded: bool) -> Vec<f64> {
    let weight = if is_seeded { 1.0 - keeps } else { 1.0 };
    let rest = inner(windows, 0, |row| Stretch::of(values[row], weight, keeps));
    let mean = |(rows, rest): (Range<usize>, Stretch)| {
        let all = values[rows].first().map(|first| Stretch::of(*first, 1.0, keeps).then(rest));
        all.map_or(f64::NAN, |all| all.total / all.weight)
    };
    windows.iter().zip(rest).map(mean).collect()
}

/// Each value stands from its time, or from its window's start if it is earlier, until the next or the window's end.
pub(super) fn by_time(
    values: &[f64],
    times: &[i64],
    windows: Ranges,
    edges: impl Iterator<Item = (i64, i64)>,
    decay: f64,
) -> Vec<f64> {
    let standing = |row: usize, from: i64, until: i64| {
        let seconds = until.saturating_sub(from).max(0) as f64 / SECOND as f64;
        if decay == 0.0 {
            return Stretch::of(values[row], seconds, 1.0);
        }
        Stretch::of(values[row], -(-decay * seconds).exp_m1(), (-decay * seconds).exp())
    };
    let middles = inner(windows, 1, |row| standing(row, times[row], times[row + 1]));
    let mean = |((rows, middle), (start, end)): ((Range<usize>, Stretch), (i64, i64))| {
        let (first, Some(last)) = (rows.start, rows.last()) else { return f64::NAN };
        let before_last =
            if first < last { standing(first, times[first].max(start), times[first + 1]).then(middle) } else { middle };
        let all = before_last.then(standing(last, times[last].max(start), end));
        if all.weight == 0.0 { values[last] } else { all.total / all.weight }
    };
    windows.iter().zip(middles).zip(edges).map(mean).collect()
}
