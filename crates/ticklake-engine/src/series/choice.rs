//! Chooses ticks from frames.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ticklake_core::expr::{Aggregate, Typed, bind};
use ticklake_core::order::{float_order, label_rows, sort_rows};
use ticklake_core::plan::Chosen;
use ticklake_core::{Column, Error, Expr, NO_ROW, NULL, Result, Schema, Type};

use super::layout::Layout;
use crate::aggregate;
use crate::eval::Scope;
use crate::group::check_made_rows;
use crate::ranges::inverse;

/// A [`Chosen`], checked against its input.
pub(super) struct Chooser {
    chosen: Chosen,
    exprs: Vec<Typed>,
    or_nulls: bool,
}

/// The chosen ticks, frame by frame.
#[derive(Default)]
pub(super) struct Picks {
    pub(super) rows: Vec<u32>,
    /// The frame of each, unless every frame has exactly one.
    pub(super) frames: Option<Vec<u32>>,
    /// The quantile or the part of each, if they have those.
    pub(super) numbers: Vec<i64>,
}

impl Chooser {
    pub(super) fn new(chosen: &Chosen, or_nulls: bool, input: &Schema) -> Result<Self> {
        let mut exprs = chosen.exprs().into_iter().map(|expr| bind(expr, input)).collect::<Result<Vec<_>>>()?;
        match chosen {
            Chosen::Extreme { by, .. } => drop(bind(&Expr::call(Aggregate::Max, [by.clone()]), input)?),
            Chosen::Quantiles { count: 0, .. } | Chosen::Partition { count: 0, .. } => {
                return Err(Error::invalid("the number of quantiles or parts must be above 0"));
            }
            Chosen::Partition { weight, .. } => {
                bind(&Expr::call(Aggregate::Prd, [weight.clone()]), input)?;
                exprs[1] = exprs[1].clone().cast(Type::Float);
            }
            _ => {}
        }
        Ok(Self { chosen: chosen.clone(), exprs, or_nulls })
    }

    /// The name of the column that numbers the chosen ticks, if there is one.
    pub(super) fn numbered_as(&self) -> Option<&str> {
        if let Chosen::Quantiles { name, .. } | Chosen::Partition { name, .. } = &self.chosen {
            Some(name)
        } else {
            None
        }
    }

    pub(super) fn choose(&self, layout: &Layout, scope: Scope) -> Result<Picks> {
        let values = self.exprs.iter().map(|expr| scope.per_row(expr)).collect::<Result<Vec<_>>>()?;
        let (windows, count) = (layout.windows.ranges(), scope.batch.rows());
        let is_known = |row: &u32| values.iter().all(|values| !values.is_null(*row as usize));
        let labels = |keys: &[Column]| label_rows(&keys.iter().collect::<Vec<_>>(), count).0;
        match &self.chosen {
            Chosen::Own => Ok(Picks { rows: layout.own.clone(), ..Picks::default() }),
            Chosen::First(most) => self.each(layout, |_, rows, picks| picks.rows.extend(rows.take(*most))),
            Chosen::Last(most) => self
                .each(layout, |_, rows, picks| picks.rows.extend(rows.clone().skip(rows.len().saturating_sub(*most)))),
            &Chosen::Extreme { highest, latest, count: 1, .. } => {
                let numbers = Column::ints(Type::Long, (0..count as i64).collect::<Vec<_>>());
                let best =
                    aggregate::over(Aggregate::AtExtreme { highest, latest }, &[values[0].clone(), numbers], windows)?;
                self.each(layout, |frame, _, picks| picks.rows.extend(u32::try_from(best.as_ints()[frame])))
            }
            &Chosen::Extreme { highest, latest, count: most, .. } => {
                let ranks = labels(&values);
                let flip = |number: u32, is_flipped: bool| if is_flipped { !number } else { number };
                self.each(layout, |_, rows, picks| {
                    let mut rows: Vec<u32> = rows.filter(is_known).collect();
                    if most < rows.len() {
                        rows.select_nth_unstable_by_key(most, |&row| {
                            (flip(ranks[row as usize], highest), flip(row, latest))
                        });
                        rows.truncate(most);
                        rows.sort_unstable();
                    }
                    picks.rows.extend(rows);
                })
            }
            Chosen::Distinct { latest, .. } => {
                let (labels, mut seen) = (labels(&values), Seen::new(count));
                self.each(layout, |frame, rows, picks| {
                    for row in rows {
                        match seen.place(labels[row as usize], frame, picks.rows.len()) {
                            place if place == picks.rows.len() => picks.rows.push(row),
                            place if *latest => picks.rows[place] = row,
                            _ => {}
                        }
                    }
                })
            }
            Chosen::Quantiles { by, count: quantiles, .. } => {
                check_made_rows(*quantiles as i128 * layout.len() as i128, "the quantiles")?;
                let keys: Vec<(&Column, bool)> =
                    values.iter().zip(by).map(|(values, (_, descends))| (values, *descends)).collect();
                let places = inverse(&sort_rows(&keys, count));
                self.each(layout, |_, rows, picks| {
                    let mut rows: Vec<u32> = rows.filter(is_known).collect();
                    rows.sort_unstable_by_key(|&row| places[row as usize]);
                    for quantile in (1..*quantiles).filter(|_| !rows.is_empty()) {
                        picks.rows.push(rows[quantile * rows.len() / quantiles]);
                        picks.numbers.push(quantile as i64);
                    }
                })
            }
            Chosen::Partition { count: parts, .. } => {
                let (labels, weights, mut seen) = (labels(&values[..1]), values[1].as_floats(), Seen::new(count));
                self.each(layout, |frame, rows, picks| {
                    let mut keys: Vec<(u32, f64)> = Vec::new();
                    for row in rows.filter(|&row| !weights[row as usize].is_nan()) {
                        let place = seen.place(labels[row as usize], frame, keys.len());
                        keys.extend((place == keys.len()).then_some((row, 0.0)));
                        keys[place].1 += weights[row as usize];
                    }
                    keys.sort_by(|a, b| b.1.total_cmp(&a.1));
                    picks.rows.extend(keys.iter().map(|key| key.0));
                    picks.numbers.extend(deal_evenly(&keys, *parts));
                })
            }
        }
    }

    /// Calls `choose` with each frame's number and rows.
    fn each(&self, layout: &Layout, mut choose: impl FnMut(usize, std::ops::Range<u32>, &mut Picks)) -> Result<Picks> {
        let (mut picks, mut frames) = (Picks::default(), Vec::new());
        for (frame, rows) in layout.windows.ranges().iter().enumerate() {
            choose(frame, rows.start as u32..rows.end as u32, &mut picks);
            if self.or_nulls && picks.rows.len() == frames.len() {
                picks.rows.push(NO_ROW);
                picks.numbers.extend(self.numbered_as().map(|_| NULL));
            }
            frames.resize(picks.rows.len(), frame as u32);
            check_made_rows(frames.len().saturating_sub(rows.end) as i128, "choosing ticks from each window")?;
        }
        Ok(Picks { frames: Some(frames), ..picks })
    }
}

/// For each label, the latest frame that had it and the place that it was given there.
struct Seen(Vec<(usize, usize)>);

impl Seen {
    fn new(labels: usize) -> Self {
        Self(vec![(usize::MAX, 0); labels])
    }

    /// A label's place in a frame, which is `next` if it is new there.
    fn place(&mut self, label: u32, frame: usize, next: usize) -> usize {
        let seen = &mut self.0[label as usize];
        *seen = if seen.0 == frame { *seen } else { (frame, next) };
        seen.1
    }
}

/// Gives each weight in turn to the part that is lightest, and then lowest.
fn deal_evenly(weights: &[(u32, f64)], parts: usize) -> impl Iterator<Item = i64> {
    let entry = |load: f64, part: i64| Reverse((float_order(load), part, load.to_bits()));
    let mut loads: BinaryHeap<_> = (0..parts.min(weights.len()) as i64).map(|part| entry(0.0, part)).collect();
    weights.iter().filter_map(move |(_, weight)| {
        let Reverse((_, part, load)) = loads.pop()?;
        loads.push(entry(f64::from_bits(load) + weight, part));
        Some(part)
    })
}
