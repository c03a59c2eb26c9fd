//! Makes one sequence of the rows of tasks that run at once.

use std::collections::VecDeque;

use ticklake_core::order::sort_rows;
use ticklake_core::{Batch, Batches, Context, Result, Schema};

use super::until_error;

/// A batch from each input in turn, so that none is kept waiting.
pub(crate) fn in_turn(inputs: Vec<Batches>) -> Batches {
    let mut inputs = VecDeque::from(inputs);
    until_error(move || {
        while let Some(mut input) = inputs.pop_front() {
            if let Some(batch) = input.next().transpose()? {
                inputs.push_back(input);
                return Ok(Some(batch));
            }
        }
        Ok(None)
    })
}

/// Merges inputs that ascend in time, by time and then id. An id's ticks of one time keep their order.
pub(crate) fn in_tick_order(inputs: Vec<Batches>, schema: Schema, keys: [String; 2], context: &Context) -> Batches {
    let inputs = inputs.into_iter().map(|rest| Input { held: Vec::new(), latest: i64::MIN, rest: Some(rest) });
    let mut merge = Merge { inputs: inputs.collect(), schema, keys, context: context.clone() };
    until_error(move || merge.next())
}

struct Merge {
    inputs: Vec<Input>,
    schema: Schema,
    keys: [String; 2],
    context: Context,
}

struct Input {
    held: Vec<Batch>,
    /// The time of the last tick that has come.
    latest: i64,
    rest: Option<Batches>,
}

impl Merge {
    /// The input that has not ended and is furthest behind. All the ticks before its latest have come.
    fn laggard(&mut self) -> Option<&mut Input> {
        self.inputs.iter_mut().filter(|input| input.rest.is_some()).min_by_key(|input| input.latest)
    }

    fn next(&mut self) -> Result<Option<Batch>> {
        let [time, id] = self.keys.clone();
        while let Some(input) = self.laggard() {
            match input.rest.as_mut().and_then(Iterator::next).transpose()? {
                Some(batch) => {
                    input.latest = batch.column(&time)?.as_ints().last().copied().unwrap_or(input.latest);
                    input.held.push(batch);
                }
                None => input.rest = None,
            }
            let (end, mut complete) = (self.laggard().map_or(i64::MAX, |input| input.latest), Vec::new());
            for held in self.inputs.iter_mut().map(|input| &mut input.held) {
                for batch in held.iter_mut() {
                    let rows = batch.column(&time)?.as_ints().partition_point(|&time| time < end);
                    complete.extend((rows > 0).then(|| batch.slice(0..rows)));
                    *batch = batch.slice(rows..batch.rows());
                }
                held.retain(|batch| batch.rows() > 0);
            }
            if !complete.is_empty() {
                let ticks = Batch::concat(&self.schema, &complete);
                let order = sort_rows(&[(ticks.column(&time)?, false), (ticks.column(&id)?, false)], ticks.rows());
                return Ok(Some(ticks.take(&order)));
            }
            let held = self.inputs.iter().flat_map(|input| &input.held).map(Batch::bytes).sum();
            self.context.check_memory(held, "merging the ticks of one time")?;
        }
        Ok(None)
    }
}
