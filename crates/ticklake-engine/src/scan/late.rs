//! Merges an id's ticks from segments that overlap in time. Ticks of one time keep their order of arrival.

use std::ops::Range;

use ticklake_core::Column;
use ticklake_core::order::sort_rows;

use crate::ranges::Ranges;

/// With fewer than one late tick in so many, copying the stretches between them beats moving each tick.
const FEW: usize = 16;
/// A run shorter than this sorts quickest by comparison.
const COMPARED_ROWS: usize = 256;

/// A source, and a range of its rows in order of time.
pub(super) type Piece = (usize, Range<usize>);

/// The pieces in order of time within each id, if few ticks lie outside each id's longest piece.
///
/// `pieces` come by id and then arrival, and `ids` has each one's. `times` has each source's.
pub(super) fn fit_in(pieces: &[Piece], ids: &[u32], times: &[Column]) -> Option<Vec<Piece>> {
    let rows = |pieces: &[Piece]| pieces.iter().map(|(_, rows)| rows.len()).sum::<usize>();
    let longest = |pieces: &[Piece]| (0..pieces.len()).max_by_key(|&piece| pieces[piece].1.len()).unwrap_or(0);
    let mut rest = pieces;
    let of_id = ids.chunk_by(u32::eq).filter_map(|ids| rest.split_off(..ids.len()));
    let of_id: Vec<(&[Piece], usize)> = of_id.map(|pieces| (pieces, longest(pieces))).collect();
    if of_id.iter().map(|(pieces, main)| rows(pieces) - pieces[*main].1.len()).sum::<usize>() * FEW > rows(pieces) {
        return None;
    }

    let (mut merged, mut late) = (Vec::new(), Vec::new());
    for (pieces, main) in of_id {
        for (place, (source, rows)) in pieces.iter().enumerate().filter(|(place, _)| *place != main) {
            late.extend(rows.clone().map(|row| (times[*source].as_ints()[row], place, row)));
        }
        late.sort();
        let (source, mut rest) = pieces[main].clone();
        for (time, place, row) in late.drain(..) {
            let before = times[source].as_ints()[rest.clone()].partition_point(|&own| (own, main) < (time, place));
            merged.extend([(source, rest.start..rest.start + before), (pieces[place].0, row..row + 1)]);
            rest.start += before;
        }
        merged.push((source, rest));
    }
    Some(merged)
}

/// The rows in order of time within each run, unless they are in it already.
pub(super) fn order(times: &Column, runs: Ranges) -> Option<Vec<u32>> {
    let (mut order, values) = (None, times.as_ints());
    for run in runs.iter().filter(|run| !values[run.clone()].is_sorted()) {
        let own = &mut order.get_or_insert_with(|| (0..values.len() as u32).collect::<Vec<_>>())[run.clone()];
        if run.len() < COMPARED_ROWS {
            own.sort_by_key(|&row| values[row as usize]);
        } else {
            let places = sort_rows(&[(&times.slice(run.clone()), false)], run.len());
            own.iter_mut().zip(places).for_each(|(row, place)| *row = run.start as u32 + place);
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use ticklake_core::Type;

    use super::*;

    #[test]
    fn both_ways_merge_as_a_stable_sort_does() {
        let mut random = fastrand::Rng::with_seed(10);
        for _ in 0..200 {
            // For each source its times, and numbers that tell its ticks apart.
            let (mut times, mut numbers) = (vec![Vec::new(); 3], vec![Vec::new(); 3]);
            let (mut pieces, mut ids, mut bounds, mut want) = (Vec::new(), Vec::new(), vec![0], Vec::new());
            for id in 0..3 {
                let main = random.usize(0..3);
                for source in 0..3 {
                    let (start, rows) = (times[source].len(), if source == main { 150..400 } else { 0..4 });
                    times[source].extend((0..random.usize(rows)).map(|_| random.i64(0..50)));
                    times[source][start..].sort_unstable();
                    for &time in &times[source][start..] {
                        numbers[source].push(want.len() as i64);
                        want.push((id, time, want.len() as i64));
                    }
                    pieces.push((source, start..times[source].len()));
                    ids.push(id);
                }
                bounds.push(want.len() as u32);
            }
            want.sort_unstable();
            let want: Vec<i64> = want.iter().map(|(.., number)| *number).collect();

            let columns = |lists: Vec<Vec<i64>>| lists.into_iter().map(|list| Column::ints(Type::Long, list)).collect();
            let (times, numbers): (Vec<Column>, Vec<Column>) = (columns(times), columns(numbers));
            let splice = |of: &[Column], pieces: &[Piece]| Column::splice(Type::Long, &Vec::from_iter(of), pieces);
            assert_eq!(splice(&numbers, &fit_in(&pieces, &ids, &times).unwrap()).as_ints()[..], want);
            let order = order(&splice(&times, &pieces), Ranges::between(&bounds)).unwrap();
            assert_eq!(splice(&numbers, &pieces).take(&order).as_ints()[..], want);
        }
    }
}
