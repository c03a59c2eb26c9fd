//! Reads a region as one batch, by id, then time, then arrival. A region that is one range of one segment is not copied.

use std::ops::Range;
use std::sync::Arc;

use ticklake_core::order::Grouping;
use ticklake_core::{BLOCK_ROWS, Batch, Blocks, Column, Dictionary, Error, Field, Result, Schema, Text, Type, simd};

use super::late::{self, Piece};
use super::open::Part;
use super::{Region, Scan};
use crate::operators::Step;
use crate::ranges::Ranges;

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
    /// The runs of pieces that lie end to end, with these ascending ids and these lengths.
    fn of_pieces(ids: &[u32], lengths: impl Iterator<Item = usize>) -> Result<Self> {
        let (mut bounds, mut runs, mut rows) = (vec![0; ids.len() + 1], 0, 0);
        for (piece, length) in lengths.enumerate() {
            runs += usize::from(piece == 0 || ids[piece] != ids[piece - 1]);
            rows += length;
            bounds[runs] = rows as u32;
        }
        u32::try_from(rows).map_err(|_| Error::invalid("too many ticks share one time"))?;
        bounds.truncate(runs + 1);
        let mut ids = ids.to_vec();
        ids.dedup();
        Ok(Self { ids, bounds })
    }

    pub(crate) fn ranges(&self) -> Ranges<'_> {
        Ranges::between(&self.bounds)
    }

    fn rows(&self) -> usize {
        self.bounds[self.ids.len()] as usize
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
        let (mut ids, mut bounds, mut run, mut place) = (Vec::new(), vec![0], 0, 0);
        while let Some(&row) = kept.get(place) {
            run += self.bounds[run + 1..].iter().take_while(|&&end| end <= row).count();
            let longest = (self.bounds[run + 1] - row) as usize;
            place += kept[place..kept.len().min(place + longest)].partition_point(|&row| row < self.bounds[run + 1]);
            ids.push(self.ids[run]);
            bounds.push(place as u32);
        }
        *self = Self { ids, bounds };
    }
}

/// A region's rows, of which columns are loaded as they are asked for.
struct Reader<'a> {
    scan: &'a Scan,
    /// What to read from each segment.
    sources: Vec<(&'a Part, Vec<Range<usize>>)>,
    /// If there are several, the rows by id: each a source, and a range of what is read from it.
    pieces: Vec<Piece>,
    /// The id of each piece, until they are merged.
    ids: Vec<u32>,
    loaded: Vec<(&'a str, Column)>,
    /// The loaded rows that count, in order, if that is not all of them as they stand.
    selection: Option<Vec<u32>>,
    runs: Runs,
}

impl Scan {
    /// A region's rows after the scan's steps.
    pub(crate) fn read(&self, region: &Region) -> Result<(Batch, Runs)> {
        self.finish(Reader::new(self, region, self.parts_in(&region.during))?.merged()?)
    }

    /// Like [`Scan::read`], for rows that will be sorted: an id's late ticks may follow its others.
    pub(super) fn read_unmerged(&self, region: &Region) -> Result<(Batch, Runs)> {
        let reader = Reader::new(self, region, self.parts_in(&region.during))?;
        self.finish(if self.is_corrected() { reader.merged()? } else { reader })
    }

    /// A region's rows for work that no order matters to. Segments that overlap are each read where they lie.
    pub(crate) fn read_apart(&self, region: &Region) -> Result<Vec<(Batch, Runs)>> {
        if self.is_corrected() || self.clusters_in(&region.during).iter().all(|cluster| cluster.parts.len() == 1) {
            return Ok(vec![self.read(region)?]);
        }
        self.parts_in(&region.during).map(|part| self.finish(Reader::new(self, region, [part])?)).collect()
    }

    /// A correction is for the first tick that matches it, which is found by search.
    fn is_corrected(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Correct(_)))
    }

    fn finish<'a>(&'a self, mut reader: Reader<'a>) -> Result<(Batch, Runs)> {
        for (condition, columns) in &self.filters {
            let batch = reader.batch(columns)?;
            reader.keep(condition.matching(&batch, &reader.runs.bounds)?);
        }
        if let Some(Step::Top(top)) = self.steps.first() {
            let first = reader.column(self.stored.field(&top.keys[0].column)?)?;
            reader.keep(top.candidates(&first));
        }
        let (mut batch, mut runs) = (reader.batch(&self.stored)?, reader.runs);
        for step in &self.steps {
            batch = step.apply(batch, Some((&mut runs, &self.ids)))?;
        }
        Ok((batch, runs))
    }
}

impl<'a> Reader<'a> {
    fn new(scan: &'a Scan, region: &Region, parts: impl IntoIterator<Item = &'a Part>) -> Result<Self> {
        let (mut sources, mut ids, mut pieces) = (Vec::new(), Vec::new(), Vec::new());
        for part in parts {
            let (runs, source, mut end) = (scan.locate(part, &region.ids, &region.during, 0)?, sources.len(), 0);
            ids.extend(runs.iter().map(|run| run.id));
            pieces.extend(runs.iter().map(|run| {
                end += run.rows.len();
                (source, end - run.rows.len()..end)
            }));
            let adjoining = runs.chunk_by(|run, next| run.rows.end == next.rows.start);
            let ranges: Vec<_> =
                adjoining.map(|runs| runs[0].range().start..runs[runs.len() - 1].range().end).collect();
            sources.extend((!ranges.is_empty()).then_some((part, ranges)));
        }
        if !ids.is_sorted() {
            let order = Grouping::by_labels(&simd::map(&ids, |id| id - region.ids.start), region.ids.len()).order;
            (ids, pieces) = order.iter().map(|&piece| (ids[piece as usize], pieces[piece as usize].clone())).unzip();
        }
        let runs = Runs::of_pieces(&ids, pieces.iter().map(|(_, piece)| piece.len()))?;
        Ok(Self { scan, sources, pieces, ids, loaded: Vec::new(), selection: None, runs })
    }

    /// Puts each id's ticks in order of time. Where segments overlap, they have so far come in order of arrival.
    fn merged(mut self) -> Result<Self> {
        if self.sources.windows(2).any(|pair| pair[1].0.segment.during().start < pair[0].0.segment.during().end) {
            let times = self.sources.iter().map(|(part, ranges)| part.segment.read(&self.scan.time, ranges));
            let times = times.collect::<Result<Vec<_>>>()?;
            if let Some(pieces) = late::fit_in(&self.pieces, &self.ids, &times) {
                self.pieces = pieces;
            } else {
                let times = Column::splice(Type::Timestamp, &Vec::from_iter(&times), &self.pieces);
                self.selection = late::order(&times, self.runs.ranges());
                self.loaded.push((&self.scan.time.name, times));
            }
        }
        Ok(self)
    }

    fn keep(&mut self, mut kept: Vec<u32>) {
        if kept.len() == self.runs.rows() {
            return;
        }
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
        let columns = schema.iter().map(|field| self.column(field)).collect::<Result<_>>()?;
        Ok(Batch::new(schema.clone(), columns, self.runs.rows()))
    }

    fn column(&mut self, field: &'a Field) -> Result<Column> {
        if self.runs.rows() == 0 {
            return Ok(Column::concat(field.ty, &[]));
        }
        if *field == self.scan.id {
            return Ok(self.runs.column(&self.scan.ids));
        }
        let column = self.load(field)?;
        Ok(if let Some(selection) = &self.selection { column.take(selection) } else { column })
    }

    fn load(&mut self, field: &'a Field) -> Result<Column> {
        if let Some((_, column)) = self.loaded.iter().find(|(name, _)| *name == field.name) {
            return Ok(column.clone());
        }
        let symbols = self.scan.symbols.iter().position(|(symbol, _)| symbol == field);
        let read = |(part, ranges): &(&Part, Vec<Range<usize>>)| {
            let column = part.segment.read(field, ranges)?;
            let Some(place) = symbols else {
                return Ok(match &ranges[..] {
                    [rows] if self.scan.gives_extremes && self.sources.len() == 1 && rows.len() >= BLOCK_ROWS => {
                        column.with_blocks(part.segment.extremes(field)?.map(|extremes| Blocks::new(extremes, rows)))
                    }
                    _ => column,
                });
            };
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
