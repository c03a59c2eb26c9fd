//! Places the ticks of the hour that a zone's clocks repeat, by the order of their rows.
//!
//! Consecutive rows in that hour are a *stretch*. Its ticks are of the first pass until the clock steps back, and then of
//! the second. The order shows this only if the clock steps back exactly once, some id has ticks on both sides of the
//! step, and the rows around the stretch do not run backwards. Anything else is refused.

use std::collections::HashSet;

use ticklake_core::time::{MINUTE, Zone, checked, show_timestamp};
use ticklake_core::{Error, Result, Text};

/// A smaller step back is taken for ticks that are a little out of order.
const LEAST_STEP: i64 = MINUTE;

/// Follows the rows of one input, in order.
#[derive(Default)]
pub(crate) struct RowOrder {
    stretch: Option<Stretch>,
    /// The time and id of the last row that was followed.
    previous: Option<(i64, String)>,
}

struct Stretch {
    /// Where it starts, and its first time.
    place: String,
    first: i64,
    /// How long the repeated time lasts.
    length: i64,
    /// The latest row's time, if it were of the first pass.
    latest: i64,
    steps_back: usize,
    ids_before_step: HashSet<String>,
    is_witnessed: bool,
    runs_backwards: bool,
}

impl RowOrder {
    /// Follows rows of which none has a repeated time.
    pub(crate) fn pass(&mut self, times: &[i64], ids: &Text, zone: &Zone) -> Result<()> {
        let Some(last) = times.len().checked_sub(1) else { return Ok(()) };
        self.end(Some((times[0], ids.get(0))), zone)?;
        self.previous = Some((times[last], ids.get(last).to_owned()));
        Ok(())
    }

    /// Chooses each row's time from the earlier and the later that it can mean.
    pub(crate) fn choose(
        &mut self,
        [earlier, later]: [&[i64]; 2],
        ids: &Text,
        zone: &Zone,
        place: impl Fn(usize) -> String,
    ) -> Result<Vec<i64>> {
        let mut times = Vec::with_capacity(earlier.len());
        for (row, ((&time, &later), id)) in earlier.iter().zip(later).zip(ids.iter()).enumerate() {
            if time == later
                || self.stretch.as_ref().is_some_and(|stretch| time.abs_diff(stretch.first) > stretch.length as u64)
            {
                self.end(Some((time, id)), zone)?;
            }
            if time == later {
                times.push(time);
                continue;
            }
            let stretch = self.stretch.get_or_insert_with(|| {
                let previous = times.last().map(|time| (*time, ids.get(row - 1)));
                let previous = previous.or(self.previous.as_ref().map(|(time, id)| (*time, id.as_str())));
                Stretch {
                    place: place(row),
                    first: time,
                    length: later - time,
                    latest: time,
                    steps_back: 0,
                    ids_before_step: HashSet::new(),
                    is_witnessed: false,
                    runs_backwards: previous.is_some_and(|(before, its_id)| its_id == id && before > later),
                }
            });
            times.push(if stretch.is_second_pass(time, id) { later } else { time });
        }
        self.previous = times.last().map(|time| (*time, ids.get(times.len() - 1).to_owned())).or(self.previous.take());
        Ok(times)
    }

    /// Ends any stretch, before the `next` row or at the end of the input.
    pub(crate) fn end(&mut self, next: Option<(i64, &str)>, zone: &Zone) -> Result<()> {
        let Some(stretch) = self.stretch.take() else { return Ok(()) };
        let goes_back = next.is_some_and(|(time, id)| time < stretch.first && stretch.ids_before_step.contains(id));
        if stretch.steps_back == 1 && stretch.is_witnessed && !stretch.runs_backwards && !goes_back {
            return Ok(());
        }
        let (place, wall) = (stretch.place, checked(zone.wall(stretch.first)).map(show_timestamp).unwrap_or_default());
        Err(Error::invalid(format!(
            "{place}: \"{}\" came twice in {zone}, as the clocks went back, and the order of the rows does not show \
             which is meant; give times with an offset, or a fixed zone such as --tz Etc/GMT+5",
            wall.trim_end_matches(".000000000")
        )))
    }
}

impl Stretch {
    fn is_second_pass(&mut self, time: i64, id: &str) -> bool {
        self.steps_back += usize::from(std::mem::replace(&mut self.latest, time) - time >= LEAST_STEP);
        match (self.steps_back, self.ids_before_step.contains(id)) {
            (0, false) => drop(self.ids_before_step.insert(id.to_owned())),
            (1.., true) => self.is_witnessed = true,
            _ => {}
        }
        self.steps_back > 0
    }
}
