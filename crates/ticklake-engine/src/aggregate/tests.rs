//! Holds every aggregate, through every driver, against its definition.

use fastrand::Rng;
use ticklake_core::expr::Aggregate::{self, *};
use ticklake_core::order::float_order;
use ticklake_core::{BLOCK_ROWS, Blocks, Column, Data, NULL, Type};

use super::{Merge, Partition, Targets, mergeable, over, running};
use crate::ranges::{Ranges, Windows};

const ALL: [Aggregate; 18] =
    [Count, First, Last, Min, Max, Sum, Prd, Avg, Med, Var, Dev, Svar, Sdev, Wsum, Wavg, Cov, Scov, Cor];

fn naive(aggregate: Aggregate, xs: &[f64], ys: &[f64]) -> f64 {
    let is_paired = matches!(aggregate, Wsum | Wavg | Cov | Scov | Cor);
    let pairs = xs.iter().zip(if is_paired { ys } else { xs }).filter(|(x, y)| !x.is_nan() && !y.is_nan());
    let (mut known, others): (Vec<f64>, Vec<f64>) = pairs.unzip();
    let (n, sum) = (known.len() as f64, known.iter().sum::<f64>());
    let mean = |values: &[f64]| values.iter().sum::<f64>() / n;
    let products = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(x, y)| (x - mean(a)) * (y - mean(b))).sum::<f64>();
    let dot = known.iter().zip(&others).map(|(x, y)| x * y).sum::<f64>();
    let divide = |a: f64, b: f64| if b.abs() < 1e-9 || n == 0.0 { f64::NAN } else { a / b };
    match aggregate {
        Count => xs.len() as f64,
        First => xs.first().copied().unwrap_or(f64::NAN),
        Last => xs.last().copied().unwrap_or(f64::NAN),
        Min => known.into_iter().fold(f64::NAN, f64::min),
        Max => known.into_iter().fold(f64::NAN, f64::max),
        Sum => sum,
        Prd => known.iter().product(),
        Avg => sum / n,
        Med if known.is_empty() => f64::NAN,
        Med => {
            known.sort_by(f64::total_cmp);
            (known[(known.len() - 1) / 2] + known[known.len() / 2]) / 2.0
        }
        Var | Cov => divide(products(&known, &others), n),
        Svar | Scov => divide(products(&known, &others), n - 1.0),
        Dev => naive(Var, xs, ys).sqrt(),
        Sdev => naive(Svar, xs, ys).sqrt(),
        Wsum => dot,
        Wavg => divide(dot, sum),
        _ => divide(products(&known, &others), (products(&known, &known) * products(&others, &others)).sqrt()),
    }
}

/// Random values for an aggregate, and the same as its arguments.
fn sample(random: &mut Rng, aggregate: Aggregate) -> (Vec<f64>, Vec<f64>, Vec<Column>) {
    let rows = random.usize(1..70);
    sample_of(random, aggregate, rows)
}

fn sample_of(random: &mut Rng, aggregate: Aggregate, rows: usize) -> (Vec<f64>, Vec<f64>, Vec<Column>) {
    let nulls = random.f64().powi(3);
    let spread = if aggregate == Prd { 1 } else { [1, 5, 1000][random.usize(0..3)] };
    let mut values = || -> Vec<f64> {
        (0..rows).map(|_| if random.f64() < nulls { f64::NAN } else { random.i32(-spread..=spread).into() }).collect()
    };
    let (xs, ys) = (values(), values());
    let first = if matches!(aggregate, First | Last | Min | Max | Sum | Prd | Avg | Med | Wsum | Wavg) && random.bool()
    {
        Column::ints(Type::Long, xs.iter().map(|x| if x.is_nan() { NULL } else { *x as i64 }).collect::<Vec<_>>())
    } else {
        Column::floats(xs.clone())
    };
    let arguments = vec![first, Column::floats(ys.clone())];
    (xs, ys, arguments)
}

fn assert_close(aggregate: Aggregate, got: &Column, want: impl Iterator<Item = f64>) {
    let got: Vec<f64> = match got.data() {
        Data::Floats(values) => values.to_vec(),
        _ => got.as_ints().iter().map(|&value| if value == NULL { f64::NAN } else { value as f64 }).collect(),
    };
    let want: Vec<f64> = want.collect();
    let close = |(a, b): (&f64, &f64)| (a.is_nan() && b.is_nan()) || (a - b).abs() <= 1e-9 * b.abs().max(1.0);
    assert!(got.len() == want.len() && got.iter().zip(&want).all(close), "{aggregate:?}: {got:?}, not {want:?}");
}

fn ascending(random: &mut Rng, count: usize, most: usize) -> Vec<usize> {
    let mut places: Vec<usize> = (0..count).map(|_| random.usize(0..=most)).collect();
    places.sort_unstable();
    places
}

#[test]
fn buckets_and_sliding_windows() {
    let mut random = Rng::with_seed(3);
    for aggregate in ALL.repeat(60) {
        let (xs, ys, arguments) = sample(&mut random, aggregate);
        let (starts, ends) = (ascending(&mut random, 9, xs.len()), ascending(&mut random, 9, xs.len()));
        let buckets: Windows = starts.windows(2).map(|pair| pair[0]..pair[1]).collect();
        let sliding: Windows = starts.iter().zip(&ends).map(|(start, end)| *start.min(end)..*end).collect();
        for windows in [buckets, sliding] {
            let want = windows.ranges().iter().map(|rows| naive(aggregate, &xs[rows.clone()], &ys[rows]));
            assert_close(aggregate, &over(aggregate, &arguments, windows.ranges()).unwrap(), want);
        }
    }
}

#[test]
fn many_ranges_of_each_length() {
    let mut random = Rng::with_seed(5);
    for (aggregate, (step, width)) in [Count, Min, Max, Sum, Avg, Med, Wavg]
        .into_iter()
        .flat_map(|aggregate| [(2, 0), (6, 0), (30, 0), (2, 5), (2, 100), (1, 300)].map(|lengths| (aggregate, lengths)))
    {
        let mut ends = vec![0];
        (0..700).for_each(|place| ends.push(ends[place] + random.usize(0..=step)));
        let (xs, ys, arguments) = sample_of(&mut random, aggregate, ends[700]);
        let windows: Windows = ends.windows(2).map(|pair| pair[0].saturating_sub(width)..pair[1]).collect();
        let want = windows.ranges().iter().map(|rows| naive(aggregate, &xs[rows.clone()], &ys[rows]));
        assert_close(aggregate, &over(aggregate, &arguments, windows.ranges()).unwrap(), want);
    }
}

#[test]
fn running_values_start_afresh_in_each_group() {
    let mut random = Rng::with_seed(8);
    for aggregate in [First, Min, Max, Sum, Prd, Avg, Med].repeat(3) {
        let (xs, ys, arguments) = sample_of(&mut random, aggregate, 1200);
        let inner = ascending(&mut random, 3, xs.len()).into_iter();
        let bounds: Vec<u32> = [0, 0].into_iter().chain(inner).chain([xs.len()]).map(|bound| bound as u32).collect();
        let groups = Ranges::between(&bounds);
        let windows = groups.iter().flat_map(|group| group.clone().map(move |row| group.start..row + 1));
        let want = windows.map(|rows| naive(aggregate, &xs[rows], &ys));
        assert_close(aggregate, &running(aggregate, &arguments[..1], groups).unwrap(), want);
    }
}

#[test]
fn extremes_of_stored_blocks() {
    let mut random = Rng::with_seed(7);
    for aggregate in [Min, Max].repeat(30) {
        let (mut xs, ys, _) = sample_of(&mut random, aggregate, 6 * BLOCK_ROWS);
        // Blocks then differ in their extremes, and some have no null or nothing else.
        for stretch in xs.chunks_mut(random.usize(1..3 * BLOCK_ROWS)) {
            let (level, filler) =
                ([f64::NAN, 0.0, 900.0, -900.0][random.usize(0..4)], [f64::NAN, 0.0][random.usize(0..2)]);
            stretch.iter_mut().for_each(|x| *x = level + if x.is_nan() { filler } else { *x });
        }
        let is_whole = random.bool();
        let order = |x: &f64| if is_whole && !x.is_nan() { *x as i64 } else { float_order(*x) };
        let orders: Vec<i64> = xs.iter().map(order).collect();
        let extremes = |block: &[i64]| [*block.iter().min().unwrap(), *block.iter().max().unwrap()];
        let extremes: Vec<_> = orders.chunks(BLOCK_ROWS).map(extremes).collect();
        let read = random.usize(0..2 * BLOCK_ROWS)..xs.len() - random.usize(0..BLOCK_ROWS);
        let stored = if is_whole { Column::ints(Type::Long, orders) } else { Column::floats(xs.clone()) };
        let column = stored.slice(read.clone()).with_blocks(Some(Blocks::new(&extremes, &read)));

        let buckets: Windows = ascending(&mut random, 3, read.len()).windows(2).map(|pair| pair[0]..pair[1]).collect();
        let want = buckets.ranges().iter().map(|rows| naive(aggregate, &xs[read.clone()][rows], &ys));
        assert_close(aggregate, &over(aggregate, &[column], buckets.ranges()).unwrap(), want);
    }
}

#[test]
fn medians_of_large_groups() {
    let mut random = Rng::with_seed(6);
    for _ in 0..10 {
        let rows = random.usize(17_000..20_000);
        let (xs, ys, arguments) = sample_of(&mut random, Med, rows);
        let got = over(Med, &arguments, Ranges::between(&[0, rows as u32])).unwrap();
        assert_close(Med, &got, [naive(Med, &xs, &ys)].into_iter());
    }
}

#[test]
fn scattered_rows_merge_to_the_whole() {
    let mut random = Rng::with_seed(4);
    for aggregate in ALL.repeat(60) {
        let (xs, ys, arguments) = sample(&mut random, aggregate);
        let Some(folded) = mergeable(aggregate, &[arguments[0].ty()]) else { continue };
        let of_row: Vec<u32> = xs.iter().map(|_| random.u32(0..5)).collect();
        let used: Vec<u32> = (0..5).filter(|slot| of_row.contains(slot)).collect();
        let times: Vec<i64> = (0..xs.len() as i64).collect();
        let states =
            folded.states(&arguments, Some(&times), Partition::Slots { of_row: &of_row, slots: 5, used: &used });
        let cells: Vec<_> = (0..used.len() as u32).map(|place| (0, place)).collect();
        let merged = folded.merge(
            &[&states],
            Merge { cells: &cells, into: Targets::Groups { labels: &vec![0; cells.len()], count: 1 } },
        );
        assert_close(aggregate, &folded.finish(merged).unwrap(), [naive(aggregate, &xs, &ys)].into_iter());
    }
}

#[test]
fn a_value_that_has_left_a_window_leaves_no_trace() {
    const INF: f64 = f64::INFINITY;
    let cases = [
        // why, aggregate, rows in a window, values, results
        ("a spike", Sum, 2, vec![1e17, 0.25, 0.5, 0., 0.], vec![1e17, 1e17, 0.75, 0.5, 0.]),
        (
            "infinity is a value, NaN is none",
            Sum,
            2,
            vec![1., INF, 2., f64::NAN, 4., 8.],
            vec![1., INF, INF, 2., 4., 12.],
        ),
        ("the least infinity is a value", Max, 1, vec![-INF, 1.], vec![-INF, 1.]),
        ("equal values do not vary", Var, 2, vec![1e9, 1e9, 1e9 + 2., 1e9 + 2.], vec![0., 0., 1., 0.]),
    ];
    for (why, aggregate, width, values, want) in cases {
        let windows: Windows = (1..=values.len()).map(|end| end.saturating_sub(width)..end).collect();
        let got = over(aggregate, &[Column::floats(values)], windows.ranges()).unwrap();
        assert_eq!(&got.as_floats()[..], want, "{why}");
    }
}
