//! Gives each leading tick the latest tick of every other input.
//!
//! An input that does not lead is read date by date, where it lies, and only its partners' values are copied.

mod matches;
mod partners;

use matches::{Matches, select};
use ticklake_core::expr::{Node, Typed};
use ticklake_core::order::label_rows;
use ticklake_core::plan::{Plan, Policy, TimeJoin};
use ticklake_core::time::ALL_TIME;
use ticklake_core::{Batch, Column, Error, Expr, Field, Result, Schema, Type, simd};

use super::align::{Aligned, align, shared_keys};
use super::{Columns, Input, Picker, columns_in, open_together, stream_of};
use crate::Stream;
use crate::planner::{Planner, expect};
use crate::scan::{Reach, Region, Runs, Scan, cut_weighted};

/// A join at work.
struct Joiner {
    join: TimeJoin,
    schema: Schema,
    /// This list and the next two have an item for each input.
    times: Vec<String>,
    keys: Vec<Vec<Typed>>,
    columns: Vec<Vec<Typed>>,
    leaders: Vec<usize>,
}

/// Some of an input's ticks. Its parts follow one another in time, and only the last can lead.
struct Part {
    input: usize,
    rows: Aligned,
    times: Column,
    /// What orders its ticks among the other inputs'.
    clock: Column,
}

impl Part {
    /// What is compared to find partners.
    fn compared(&self, policy: Policy) -> &[i64] {
        if policy == Policy::ArrivalOrder { self.clock.as_ints() } else { self.times.as_ints() }
    }
}

pub(crate) fn join_by_time(planner: &Planner, input: &Plan, join: &TimeJoin) -> Result<Stream> {
    let leaders: Vec<usize> = (0..join.sides.len()).filter(|&side| join.sides[side].leads).collect();
    let is_row_wise = join.sides.iter().flat_map(|side| &side.columns).all(|column| column.expr.is_row_wise());
    if join.sides.len() != join.others.len() + 1 || leaders.is_empty() || !is_row_wise {
        return Err(Error::invalid(
            "a join by time needs a side for each input, row-wise columns, and a side that leads",
        ));
    }
    let reads = |side: usize| {
        columns_in(&join.sides[side].columns).chain(join.keys.iter().chain(&join.sequence).map(String::as_str))
    };
    let others = (1..).zip(&join.others).map(|(side, other)| Input::new(planner, other, reads(side)));
    let inputs =
        [Input::first(planner, input, &join.series, reads(0))].into_iter().chain(others).collect::<Result<Vec<_>>>()?;
    let schemas: Vec<&Schema> = inputs.iter().map(Input::schema).collect();
    for (sequence, schema) in
        join.sequence.iter().flat_map(|sequence| schemas.iter().map(move |schema| (sequence, schema)))
    {
        expect(&Expr::column(sequence), schema, Type::Long)?;
    }
    let keys = shared_keys(&join.keys, &schemas)?;
    let mut columns = Columns::new(&join.series);
    let exprs = join
        .sides
        .iter()
        .zip(&schemas)
        .map(|(side, schema)| columns.add(&side.columns, schema))
        .collect::<Result<Vec<_>>>()?;
    for (field, expr) in columns.0[2..].iter_mut().zip(exprs.iter().flatten()) {
        field.ty = key_of(join, expr).map_or(field.ty, |key| keys[0][key].ty);
    }
    let times = [&join.series.time].into_iter().chain(join.others.iter().map(|other| &other.time)).cloned().collect();
    let joiner = Joiner { join: join.clone(), schema: columns.schema()?, times, keys, columns: exprs, leaders };

    let schema = joiner.schema.clone();
    let open = move || {
        let scans = open_together(inputs, &joiner.join.series, |side| joiner.join.sides[side].leads)?;
        // A key's latest tick may lie any number of ticks back.
        let reach = joiner.join.keys.is_empty().then(Reach::default);
        let regions = cut_weighted(&Vec::from_iter(&scans), 0, |input| joiner.is_looked_up(input), reach)?;
        Ok(((joiner, scans), regions))
    };
    Ok(stream_of(schema, &planner.context, open, |(joiner, scans), region| joiner.join(scans, region)))
}

/// Which key an expression is, if it is one.
fn key_of(join: &TimeJoin, expr: &Typed) -> Option<usize> {
    join.keys.iter().position(|key| matches!(&expr.node, Node::Column(name) if name == key))
}

impl Joiner {
    /// Whether an input can be left where it lies: it does not lead, and no keys arrange it.
    fn is_looked_up(&self, input: usize) -> bool {
        !self.leaders.contains(&input) && self.join.keys.is_empty()
    }

    fn join(&self, scans: &[Scan], region: &Region) -> Result<Batch> {
        let parts = self.read(scans, region)?;
        let of_input = |input| parts.iter().filter(|part| part.input == input).collect();
        let inputs: Vec<Vec<&Part>> = (0..scans.len()).map(of_input).collect();
        let leading = self.leaders.iter().filter_map(|&leader| inputs[leader].last());
        let matches: Vec<Matches> = leading.map(|leading| Matches::new(&self.join, leading, &inputs)).collect();
        let batches =
            matches.iter().map(|matches| self.rows(matches, &inputs, &scans[0])).collect::<Result<Vec<_>>>()?;
        let all = Batch::concat(&self.schema, &batches);
        let Some(places) = select(&self.join, &matches) else { return Ok(all) };
        let picker = Picker::new(&places);
        Ok(Batch::new(
            self.schema.clone(),
            all.columns().iter().map(|column| picker.pick(column)).collect(),
            places.len(),
        ))
    }

    /// Each input's ticks in the region and, if another leads, its last ones before that.
    fn read(&self, scans: &[Scan], region: &Region) -> Result<Vec<Part>> {
        let mut read: Vec<(usize, (Batch, Runs))> = Vec::new();
        for (input, scan) in scans.iter().enumerate() {
            if region.during.start > ALL_TIME.start && self.leaders != [input] {
                read.push((input, scan.read_tail(&region.ids, region.during.start, 1)?));
            }
            for piece in if self.is_looked_up(input) { scan.cut_by_date(region) } else { vec![region.clone()] } {
                read.push((input, scan.read(&piece)?));
            }
        }
        let keyed = read.iter().map(|(input, (batch, runs))| (batch.clone(), runs, &self.keys[*input][..]));
        let part = |(&(input, _), rows): (&(usize, _), Aligned)| {
            let times = rows.batch.column(&self.times[input])?.clone();
            Ok(Part { input, rows, clock: times.clone(), times })
        };
        let mut parts = read.iter().zip(align(keyed.collect(), &region.ids)?).map(part).collect::<Result<Vec<_>>>()?;
        self.join.sequence.iter().try_for_each(|sequence| set_clocks(&mut parts, sequence))?;
        Ok(parts)
    }

    /// A row for each match.
    fn rows(&self, matches: &Matches, inputs: &[Vec<&Part>], scan: &Scan) -> Result<Batch> {
        let Part { rows: leading, times, .. } = matches.leading;
        let column = |((input, expr), field): ((usize, &Typed), &Field)| {
            let is_sequence = matches!(&expr.node, Node::Column(name) if self.join.sequence.as_ref() == Some(name));
            Ok(match (key_of(&self.join, expr), &matches.partners[input]) {
                (Some(key), _) => matches.own(&leading.keys[key]),
                (_, Some(partners)) if !is_sequence => {
                    let of_part = |part: &&Part| part.rows.scope().per_row(expr);
                    partners.pick(field.ty, &inputs[input].iter().map(of_part).collect::<Result<Vec<_>>>()?)
                }
                _ => matches.own(&leading.scope().per_row(expr)?),
            })
        };
        let ids = Runs { ids: leading.ids.clone(), bounds: matches.bounds.clone() }.column(&scan.ids);
        let exprs =
            self.columns.iter().enumerate().flat_map(|(input, exprs)| exprs.iter().map(move |expr| (input, expr)));
        let columns = [matches.own(times), ids].into_iter().map(Ok).chain(exprs.zip(&self.schema[2..]).map(column));
        Ok(Batch::new(self.schema.clone(), columns.collect::<Result<_>>()?, matches.len()))
    }
}

/// Numbers the ticks of all the parts by time and then sequence. A merge keeps each input's own order, so a tick counts as
/// late as any before it.
fn set_clocks(parts: &mut [Part], sequence: &str) -> Result<()> {
    let mut latest = Vec::new();
    for Part { rows, times, .. } in &*parts {
        let (numbers, times) = (rows.batch.column(sequence)?.as_ints(), times.as_ints());
        for group in rows.groups().iter() {
            let mut held = (i64::MIN, 0);
            latest.extend(group.map(|row| {
                held = held.max((times[row], numbers[row]));
                held.1
            }));
        }
    }
    let times = Column::concat(Type::Timestamp, &parts.iter().map(|part| &part.times).collect::<Vec<_>>());
    let (ranks, _) = label_rows(&[&times, &Column::ints(Type::Long, latest)], times.len());
    let (ranks, mut end) = (Column::ints(Type::Long, simd::map(&ranks, i64::from)), 0);
    for part in parts {
        end += part.times.len();
        part.clock = ranks.slice(end - part.times.len()..end);
    }
    Ok(())
}
