//! A stable sort in parallel: rows are dealt into ranges of the first key, and each range is then sorted in cache.

use std::ops::Range;
use std::sync::Arc;

use ticklake_core::order::{Grouping, float_order, sort_rows};
use ticklake_core::plan::SortKey;
use ticklake_core::{Batch, Column, Data, Result, simd};

use crate::ranges::Ranges;
use crate::stream::{Task, in_order};
use crate::{MORSEL_ROWS, Stream, search};

/// About how many rows a range has, so that it sorts within the second-level cache.
const RANGE_ROWS: usize = MORSEL_ROWS / 4;
/// More ranges would each take too few rows of a batch.
const MOST_RANGES: usize = 1024;
const SAMPLES_PER_RANGE: usize = 16;

/// Each key's place among the columns, and whether it descends.
type Keys = Arc<[(usize, bool)]>;

pub(crate) fn sort(input: Stream, keys: &[SortKey]) -> Result<Stream> {
    let keys: Keys =
        keys.iter().map(|key| Ok((input.schema.index(&key.column)?, key.descending))).collect::<Result<_>>()?;
    let schema = input.schema.clone();
    Ok(input.defer(schema.clone(), move |input| {
        let context = input.context.clone();
        let batches = input.hold("a sort")?;
        let rows: usize = batches.iter().map(Batch::rows).sum();
        let Some(&(first, descends)) = keys.first().filter(|_| rows > MORSEL_ROWS) else {
            let batch = Batch::concat(&schema, &batches);
            return Ok(in_order(&batch, &order(&batch, &keys)));
        };
        let edges = edges(&batches, first, rows);
        let dealt = context.map(batches, |batch| {
            let labels = range_of_each(&batch.columns()[first], &edges);
            let grouping = Grouping::by_labels(&labels, edges.len() + 1);
            let ranges = grouping.firsts().into_iter().map(|row| labels[row as usize] as usize);
            let pieces: Vec<_> = ranges.zip(Ranges::between(&grouping.bounds).iter()).collect();
            Ok((if pieces.len() > 1 { batch.take(&grouping.order) } else { batch }, pieces))
        })?;
        let mut ranges = vec![Vec::new(); edges.len() + 1];
        for (batch, (_, pieces)) in dealt.iter().enumerate() {
            pieces.iter().for_each(|(range, rows)| ranges[*range].push((batch, rows.clone())));
        }
        if descends {
            ranges.reverse();
        }
        let batches: Arc<[Batch]> = dealt.into_iter().map(|(batch, _)| batch).collect();
        let task = |pieces: Vec<(usize, Range<usize>)>| {
            let (batches, keys) = (batches.clone(), keys.clone());
            Task::new(pieces.iter().map(|(_, rows)| rows.len()).sum(), move || {
                let batch = Batch::splice(batches[0].schema(), &batches.iter().collect::<Vec<_>>(), &pieces);
                Ok(batch.take(&order(&batch, &keys)))
            })
        };
        Ok(ranges.into_iter().filter(|pieces| !pieces.is_empty()).map(task).collect())
    }))
}

fn order(batch: &Batch, keys: &Keys) -> Vec<u32> {
    let keys: Vec<_> = keys.iter().map(|&(place, descending)| (&batch.columns()[place], descending)).collect();
    sort_rows(&keys, batch.rows())
}

/// Ascending values of a column that part its rows about evenly, from a sample.
fn edges(batches: &[Batch], place: usize, rows: usize) -> Column {
    let stride = (rows / (rows / RANGE_ROWS).min(MOST_RANGES) / SAMPLES_PER_RANGE) | 1;
    let sample =
        |batch: &Batch| batch.columns()[place].take(&(0..batch.rows() as u32).step_by(stride).collect::<Vec<_>>());
    let samples: Vec<Column> = batches.iter().map(sample).collect();
    let sample = Column::concat(samples[0].ty(), &samples.iter().collect::<Vec<_>>());
    let order = sort_rows(&[(&sample, false)], sample.len());
    let step = SAMPLES_PER_RANGE.max(order.len() / MOST_RANGES);
    sample.take(&order.into_iter().step_by(step).skip(1).collect::<Vec<_>>())
}

/// How many of the edges are below each value.
fn range_of_each(values: &Column, edges: &Column) -> Vec<u32> {
    let orders = |column: &Column| match column.data() {
        Data::Floats(values) => simd::map(values, float_order).into(),
        _ => column.as_ints().clone(),
    };
    if let Data::Text(text) = values.data() {
        let edges: Vec<&str> = edges.as_text().iter().collect();
        return text.map(|value| edges.partition_point(|edge| *edge < value) as u32);
    }
    let (values, edges, mut ranges) = (orders(values), orders(edges), Vec::with_capacity(values.len()));
    // A batch of one id often spans few of the edges.
    let (least, greatest) = simd::extremes(&values).unwrap_or_default();
    let among = edges.partition_point(|&edge| edge < least)..edges.partition_point(|&edge| edge < greatest);
    search::bisect(&values, 0, &edges, among, &mut ranges);
    ranges
}

#[cfg(test)]
mod tests {
    use ticklake_core::{Context, Limits, Text, Type};

    use super::*;
    use crate::stream::in_morsels;

    #[test]
    fn many_rows_sort_as_a_comparison_sort_does() {
        let mut random = fastrand::Rng::with_seed(7);
        let rows = MORSEL_ROWS + 5000;
        for (round, spread) in [3, 1000, 1 << 40].repeat(2).into_iter().enumerate() {
            let values: Vec<i64> = (0..rows).map(|_| random.i64(0..spread)).collect();
            let key = match round / 2 {
                0 => Column::text(Type::String, Text::plain(values.iter().map(|value| format!("{value:020}")))),
                1 => Column::ints(Type::Long, values.clone()),
                _ => Column::floats(
                    values.iter().map(|&value| if value == 0 { f64::NAN } else { value as f64 }).collect::<Vec<_>>(),
                ),
            };
            let batch = Batch::from_columns([
                ("key", key),
                ("row", Column::ints(Type::Long, (0..rows as i64).collect::<Vec<_>>())),
            ]);
            let context = Context::new(Limits { threads: 2, memory: 1 << 30 });
            let input = Stream {
                schema: batch.schema().clone(),
                tasks: Box::new(in_morsels(&batch).into_iter().map(Ok)),
                context,
            };
            let descending = round % 2 == 1;
            let sorted = sort(input, &[SortKey { column: "key".into(), descending }]).unwrap().collect("").unwrap();
            let mut want: Vec<i64> = (0..rows as i64).collect();
            want.sort_by_key(|&row| if descending { -values[row as usize] } else { values[row as usize] });
            assert_eq!(sorted.columns()[1].as_ints()[..], want);
        }
    }
}
