//! Reads a region as one batch, by id, then time, then arrival. A region that is one range of one segment is not copied.

use std::ops::Range;
use std::sync::Arc;

use ticklake_core::{Batch, Column, Dictionary, Field, Result, Schema, Text, Type};

use super::open::Part;
use super::{Region, Scan};
use crate::ranges::{Ranges, bounds_after};

/// When fewer than one row in so many is left, reading just those beats reading all and picking them out.
const SPARSE: usize = 32;

/// The ids of a batch's rows.
#[derive(Debug, Clone, Default)]
pub(crate) struct Runs {
    /// Each run's id, as a code of the scan's ids.
    pub(crate) ids: Vec<u32>,
    /// Where each run starts, and then the number of rows. No run is empty.
    pub(crate) bounds: Vec<u32>,
}

impl Runs {
    pub(crate) fn ranges(&self) -> Ranges<'_> {
        Ranges::between(&self.bounds)
    }

    /// Each row's id.
    pub(crate) fn column(&self, ids: &Arc<Dictionary>) -> Column {
        let text = match self.ids[..] {
            [only] => Text::repeat(only, self.bounds[1] as usize, ids.clone()),
            _ => Text::new(self.ranges().repeat(|run| self.ids[run]), ids.clone()),
        };
        Column::text(Type::Symbol, text)
    }

    /// The runs once only the ascending rows `kept` remain.
    pub(crate) fn keep(&mut self, kept: &[u32]) {
        let bounds = bounds_after(kept, &self.bounds);
        let mut has_rows = bounds.windows(2).map(|run| run[0] < run[1]);
        self.ids.retain(|_| has_rows.next() == Some(true));
        self.bounds = bounds;
        self.bounds.dedup();
    }
}

/// A region's rows, of which columns are loaded as they are asked for.
struct Reader<'a> {
    scan: &'a Scan,
    /// What to read from each segment.
    sources: Vec<(&'a Part, Vec<Range<usize>>)>,
    /// The rows by id: each a source, and a range of what is read from it.
    pieces: Vec<(usize, Range<usize>)>,
    loaded: Vec<(&'a str, Column)>,
    /// The loaded rows that count, in order, if that is not all of them as they stand.
    selection: Option<Vec<u32>>,
    runs: Runs,
}

impl Scan {
    /// A region's rows after the scan's steps.
    pub(crate) fn read(&self, region: &Region) -> Result<(Batch, Runs)> {
        let mut reader = Reader::new(self, region)?;
        for (condition, columns) in &self.filters {
            let batch = reader.batch(columns)?;
            let kept = condition.matching(&batch, &reader.runs.bounds)?;
            if kept.len() < batch.rows() {
                reader.keep(kept);
            }
        }
        let (mut batch, mut runs) = (reader.batch(&self.stored)?, reader.runs);
        for step in &self.steps {
            batch = step.apply(batch, Some((&mut runs, &self.ids)))?;
        }
        Ok((batch, runs))
    }
}

impl<'a> Reader<'a> {
    fn new(scan: &'a Scan, region: &Region) -> Result<Self> {
        let (mut sources, mut pieces) = (Vec::<(&Part, Vec<Range<usize>>)>::new(), Vec::new());
        let mut offset = 0;
        for piece in scan.pieces(region)? {
            if !sources.last().is_some_and(|(part, _)| std::ptr::eq(*part, piece.part)) {
                sources.push((piece.part, Vec::new()));
                offset = 0;
            }
            let source = sources.len() - 1;
            pieces.push((piece.id, source, offset..offset + piece.rows.len()));
            offset += piece.rows.len();
            match sources[source].1.last_mut() {
                Some(last) if last.end == piece.rows.start => last.end = piece.rows.end,
                _ => sources[source].1.push(piece.rows),
            }
        }
        pieces.sort_by_key(|(id, ..)| *id);
        let mut runs = Runs { ids: Vec::new(), bounds: vec![0] };
        for run in pieces.chunk_by(|a, b| a.0 == b.0) {
            let end = runs.bounds[runs.ids.len()] as usize + run.iter().map(|(.., rows)| rows.len()).sum::<usize>();
            runs.bounds
                .push(end.try_into().map_err(|_| ticklake_core::Error::invalid("too many ticks share one time"))?);
            runs.ids.push(run[0].0);
        }
        let overlap = sources.windows(2).any(|pair| pair[1].0.segment.during().start < pair[0].0.segment.during().end);
        let pieces = pieces.into_iter().map(|(_, source, rows)| (source, rows)).collect();
        let mut reader = Self { scan, sources, pieces, loaded: Vec::new(), selection: None, runs };
        if overlap {
            reader.merge_late_ticks()?;
        }
        Ok(reader)
    }

    /// Where segments overlap in time, an id's pieces come in order of arrival. A stable sort merges them.
    fn merge_late_ticks(&mut self) -> Result<()> {
        let times = self.load(&self.scan.time)?;
        let times = times.as_ints();
        for run in self.runs.ranges().iter().filter(|run| !times[run.clone()].is_sorted()) {
            let order = self.selection.get_or_insert_with(|| (0..times.len() as u32).collect());
            order[run].sort_by_key(|&row| times[row as usize]);
        }
        Ok(())
    }

    fn keep(&mut self, mut kept: Vec<u32>) {
        self.runs.keep(&kept);
        if let Some(selection) = &self.selection {
            kept.iter_mut().for_each(|row| *row = selection[*row as usize]);
        }
        match &mut self.sources[..] {
            [(_, ranges)] if kept.len() * SPARSE < ranges.iter().map(Range::len).sum() => {
                *ranges = rows_at(ranges, &kept);
                (self.loaded, self.selection) = (Vec::new(), None);
            }
            _ => self.selection = Some(kept),
        }
    }

    fn batch(&mut self, schema: &'a Schema) -> Result<Batch> {
        let rows = self.runs.bounds[self.runs.ids.len()] as usize;
        if rows == 0 {
            return Ok(Batch::empty(schema));
        }
        let mut column = |field: &'a Field| {
            if *field == self.scan.id {
                return Ok(self.runs.column(&self.scan.ids));
            }
            let column = self.load(field)?;
            Ok(self.selection.as_ref().map_or_else(|| column.clone(), |selection| column.take(selection)))
        };
        Ok(Batch::new(schema.clone(), schema.iter().map(&mut column).collect::<Result<_>>()?, rows))
    }

    fn load(&mut self, field: &'a Field) -> Result<Column> {
        if let Some((_, column)) = self.loaded.iter().find(|(name, _)| *name == field.name) {
            return Ok(column.clone());
        }
        let symbols = self.scan.symbols.iter().position(|(symbol, _)| symbol == field);
        let read = |(part, ranges): &(&Part, Vec<Range<usize>>)| {
            let column = part.segment.read(field, ranges)?;
            let Some(place) = symbols else { return Ok(column) };
            let (text, dictionary) = (column.as_text(), &self.scan.symbols[place].1);
            // The scan's dictionary holds every segment's, so one of the same length is the same.
            let text = if text.dictionary().len() == dictionary.len() {
                Text::new(text.codes().clone(), dictionary.clone())
            } else {
                text.translated(
                    part.new_codes[place].get_or_init(|| text.dictionary().codes_in(dictionary)),
                    dictionary,
                )
            };
            Ok(Column::text(field.ty, text).null_free(column.is_null_free()))
        };
        let columns = self.sources.iter().map(read).collect::<Result<Vec<_>>>()?;
        let column = match &columns[..] {
            [only] => only.clone(),
            _ => Column::splice(field.ty, &columns.iter().collect::<Vec<_>>(), &self.pieces),
        };
        self.loaded.push((&field.name, column.clone()));
        Ok(column)
    }
}

/// The rows at some ascending places among `ranges`, each as a range of its own.
fn rows_at(ranges: &[Range<usize>], mut places: &[u32]) -> Vec<Range<usize>> {
    let (mut rows, mut before) = (Vec::with_capacity(places.len()), 0);
    for range in ranges {
        let (inside, later) =
            places.split_at(places.iter().take_while(|&&place| (place as usize) < before + range.len()).count());
        rows.extend(inside.iter().map(|&place| range.start + place as usize - before).map(|row| row..row + 1));
        (places, before) = (later, before + range.len());
    }
    rows
}
