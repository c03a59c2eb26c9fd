//! Takes an ingest's inputs from opening to batches of the table's schema.

use ticklake_core::time::Zone;
use ticklake_core::{Batch, Column, Context, Error, ErrorKind, Field, Result, Table, Type};

use crate::cell::{Basis, Evidence, Spelling};
use crate::find::{Finder, Found};
use crate::layout::Layout;
use crate::names::list;
use crate::piece::{Piece, Pieces, Rows, in_parallel, round_bytes};
use crate::preset::{Recipe, recipes};
use crate::reader::{Read, Reader};
use crate::repeated::RowOrder;
use crate::source::{Opener, Source};
use crate::{IngestOptions, Input, Origin, typing};

/// Small enough for a piece of text to stay in cache while its columns are read, one after another.
const PIECE_BYTES: usize = 1 << 20;

/// Reads inputs as rows of one table.
///
/// A folder, a glob or an archive stands for its files, and each of those is an input with a number of its own.
pub struct Loader<'a> {
    options: &'a IngestOptions,
    context: &'a Context,
    stored: Option<Table>,
    recipes: Vec<Recipe>,
    found: Vec<Found>,
    sources: Vec<Source>,
    layout: Layout,
    table: Table,
    /// Why each of the table's columns has its type.
    bases: Vec<Basis>,
    /// By input.
    spellings: Vec<Spelling>,
}

/// How [`Loader::read`] ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    /// Every row has been handed over.
    Done,
    /// A row belied what the first rows suggested. Discard the batches, and read again with the new [`Loader::table`].
    /// This happens at most once.
    Retyped,
}

impl<'a> Loader<'a> {
    /// Opens the inputs for the table `name`, which is `stored` if it exists.
    ///
    /// # Errors
    /// If an input cannot be read, or its columns do not suit the table or the options.
    pub fn open(
        name: &str,
        stored: Option<&Table>,
        inputs: Vec<Input>,
        options: &'a IngestOptions,
        context: &'a Context,
    ) -> Result<Self> {
        if inputs.is_empty() {
            return Err(Error::invalid("there is nothing to ingest: give at least one file"));
        }
        let recipes = recipes(options)?;
        let ignored = recipes.iter().flat_map(|recipe| &recipe.options.ignore).map(String::as_str).collect();
        let finder = Finder { table: name, ignored, domains: Default::default(), context };
        let found: Vec<Found> = context.map(inputs, |input| finder.find(input))?.into_iter().flatten().collect();
        let opener = Opener { stored, is_thorough: false, context };
        let sources = context.map(found.iter().collect(), |found| opener.open(found, &recipes))?;
        let layout = Layout::new(stored, &sources, options)?;
        let [time, id] = [0, 1].map(|key| layout.keys.map(|keys| layout.slots[keys[key]].name.clone()));
        let table = Table { name: name.to_owned(), schema: Default::default(), time, id };
        let (stored, bases, spellings) = (stored.cloned(), Vec::new(), Vec::new());
        let mut loader = Self { options, context, stored, recipes, found, sources, layout, table, bases, spellings };
        loader.decide_types();
        Ok(loader)
    }

    /// The table with the columns that the inputs add to it.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// How many inputs there are.
    pub fn inputs(&self) -> usize {
        self.sources.len()
    }

    /// Each input's origin, if it is a file. This reads all their bytes.
    ///
    /// # Errors
    /// If a file cannot be read.
    pub fn origins(&self) -> Result<Vec<Option<Origin>>> {
        self.context.map(self.sources.iter().enumerate().collect(), |(input, source)| {
            let key = |key: usize| {
                Some(source.contents.columns[self.layout.feed(input, self.layout.keys?[key])?].name.as_str())
            };
            Origin::of(source, [key(0), key(1)], self.context).map_err(|error| error.about(&source.name))
        })
    }

    /// Sentences that tell what was left out of the `inputs`, and what was filled in.
    pub fn notes(&self, inputs: &[usize]) -> Vec<String> {
        let mut notes = Vec::new();
        for &input in inputs {
            let (Source { name, contents, .. }, missing) = (&self.sources[input], self.layout.unfed(input));
            notes.extend(contents.text.iter().filter_map(|text| Some(format!("{name} {}", text.note.as_ref()?))));
            if !missing.is_empty() {
                notes.push(format!("{name} lacks {}: its rows have nulls there", list(missing)));
            }
        }
        notes
    }

    /// Reads the inputs of these numbers, and gives `sink` each batch with its input's number, in order.
    ///
    /// `progress` is told the bytes that have been read and the bytes that there are.
    ///
    /// # Errors
    /// If a row is malformed or a value does not fit its column; the message gives the file, line and column.
    pub fn read(
        &mut self,
        inputs: &[usize],
        progress: &dyn Fn(u64, u64),
        mut sink: impl FnMut(usize, Batch) -> Result<()>,
    ) -> Result<Outcome> {
        let mut rows = 0;
        let outcome = self.batches(inputs, progress, |input, batch| {
            rows += batch.rows();
            sink(input, batch)
        });
        let may_retype = self.sources.iter().any(Source::is_sampled)
            && inputs.iter().all(|input| !self.sources[*input].files.is_empty());
        match outcome {
            Err(error) if error.kind() == ErrorKind::Invalid && may_retype => {
                self.survey(inputs, progress)?;
                Ok(Outcome::Retyped)
            }
            Err(error) => Err(error),
            Ok(()) => self.check_complete(inputs, rows).map(|()| Outcome::Done),
        }
    }

    /// Makes the batches in parallel, and settles their repeated local times in order.
    fn batches(
        &self,
        inputs: &[usize],
        progress: &dyn Fn(u64, u64),
        mut sink: impl FnMut(usize, Batch) -> Result<()>,
    ) -> Result<()> {
        let read = |input: usize, rows: Rows| {
            let (source, spelling) = (&self.sources[input], self.spellings[input]);
            let reader =
                Reader { input, source, spelling, layout: &self.layout, table: &self.table, bases: &self.bases };
            let Read { batch, later_times } = reader.read(&rows)?;
            Ok((batch, later_times.map(|times| (times, rows))))
        };
        let zone = |input: usize| self.sources[input].options.tz.clone().unwrap_or(Zone::UTC);
        let end = |(input, mut order): (usize, RowOrder)| {
            order.end(None, &zone(input)).map_err(|error| self.blame(input, error))
        };
        let mut following: Option<(usize, RowOrder)> = None;
        self.pass(inputs, progress, read, |input, (batch, repeats)| {
            let Some([time, id]) = self.layout.keys else { return sink(input, batch) };
            following.take_if(|(followed, _)| *followed != input).map(end).transpose()?;
            let (_, order) = following.get_or_insert_with(|| (input, RowOrder::default()));
            let (schema, rows, mut columns) = (batch.schema().clone(), batch.rows(), batch.into_columns());
            let (times, ids) = (columns[time].as_ints(), columns[id].as_text());
            if let Some((later, rows)) = repeats {
                let place = |row| format!("{}, column \"{}\"", rows.place(row), schema[time].name);
                let chosen = order.choose([times, later.as_ints()], ids, &zone(input), place);
                columns[time] =
                    Column::ints(Type::Timestamp, chosen.map_err(|error| self.blame(input, error))?).null_free(true);
            } else {
                order.pass(times, ids, &zone(input)).map_err(|error| self.blame(input, error))?;
            }
            sink(input, Batch::new(schema, columns, rows))
        })?;
        following.map_or(Ok(()), end)
    }

    fn blame(&self, input: usize, error: Error) -> Error {
        if error.kind() == ErrorKind::Invalid { error.about(&self.sources[input].name) } else { error }
    }

    fn decide_types(&mut self) {
        self.spellings = typing::spellings(&self.sources);
        let decide = |(place, slot)| {
            let feeds = (0..self.sources.len()).filter_map(|input| {
                Some((&self.sources[input].contents.columns[self.layout.feed(input, place)?], self.spellings[input]))
            });
            let (ty, basis) = typing::slot_type(slot, &feeds.collect::<Vec<_>>(), self.layout.keys.is_some());
            (Field::new(&slot.name, ty), basis)
        };
        let (fields, bases): (Vec<_>, _) = self.layout.slots.iter().enumerate().map(decide).unzip();
        (self.table.schema, self.bases) = (fields.into_iter().collect(), bases);
    }

    /// Replaces the evidence of the first rows with that of all rows.
    fn survey(&mut self, inputs: &[usize], progress: &dyn Fn(u64, u64)) -> Result<()> {
        let inputs: Vec<usize> = inputs.iter().copied().filter(|input| self.sources[*input].is_sampled()).collect();
        let open_ended = inputs.iter().filter(|input| self.sources[**input].contents.format.may_gain_columns());
        let opener = Opener { stored: self.stored.as_ref(), is_thorough: true, context: self.context };
        let reopen = |&input: &usize| Ok((input, opener.open(&self.found[input], &self.recipes)?));
        for (input, source) in self.context.map(open_ended.collect(), reopen)? {
            self.sources[input] = source;
        }
        self.layout = Layout::new(self.stored.as_ref(), &self.sources, self.options)?;

        let mut totals: Vec<Vec<Evidence>> = vec![Vec::new(); self.sources.len()];
        let look = |_, rows: Rows| Ok(if let Rows::Text(records) = rows { records.evidence() } else { Vec::new() });
        self.pass(&inputs, progress, look, |input, columns| {
            totals[input].resize(columns.len(), Evidence::default());
            totals[input].iter_mut().zip(columns).for_each(|(total, evidence)| *total += evidence);
            Ok(())
        })?;
        for (source, totals) in self.sources.iter_mut().zip(totals) {
            source
                .columns_read()
                .for_each(|column| column.evidence = totals.get(column.place).copied().unwrap_or(column.evidence));
            source.contents.text.iter_mut().for_each(|text| text.is_sampled = false);
        }
        self.decide_types();
        Ok(())
    }

    /// Applies `work` to all the inputs' rows in parallel, and `sink` to the results in order.
    fn pass<U: Send>(
        &self,
        inputs: &[usize],
        progress: &dyn Fn(u64, u64),
        work: impl Fn(usize, Rows) -> Result<U> + Sync,
        mut sink: impl FnMut(usize, U) -> Result<()>,
    ) -> Result<()> {
        let blame = |input, error| self.blame(input, error);
        let piece_bytes = PIECE_BYTES.min(round_bytes(self.context) / self.context.limits().threads).max(1 << 12);
        let pieces = inputs.iter().flat_map(|&input| {
            let pieces = self.sources[input].contents.format.pieces(piece_bytes, self.context);
            let pieces = pieces.unwrap_or_else(|error| Box::new([Err(error)].into_iter()) as Pieces);
            pieces.map(move |piece| piece.map(|piece| (input, piece)).map_err(|error| blame(input, error)))
        });
        let decode = |input, piece: Piece| {
            let results = (piece.decode)().and_then(|all| all.into_iter().map(|rows| work(input, rows)).collect());
            Ok((input, piece.position, results.map_err(|error| blame(input, error))?))
        };
        let (mut starts, mut total) = (vec![0; self.sources.len()], 0);
        for &input in inputs {
            starts[input] = total;
            total += self.sources[input].bytes();
        }
        progress(0, total);
        in_parallel(self.context, pieces, decode, |(input, position, results): (usize, u64, Vec<U>)| {
            results.into_iter().try_for_each(|result| sink(input, result))?;
            progress(total.min(starts[input] + position), total);
            Ok(())
        })?;
        progress(total, total);
        Ok(())
    }

    fn check_complete(&self, inputs: &[usize], rows: usize) -> Result<()> {
        for source in inputs.iter().map(|input| &self.sources[*input]) {
            source
                .files
                .iter()
                .try_for_each(|file| file.check_unchanged())
                .map_err(|error| error.about(&source.name))?;
        }
        // A type is for good, so none is made up for a table that nothing is known of.
        let untyped = self.bases.iter().position(|basis| *basis == Basis::NoValues).filter(|_| rows == 0);
        match inputs.first().zip(untyped) {
            Some((input, slot)) => {
                let (file, name) = (&self.sources[*input].name, &self.table.schema[slot].name);
                Err(Error::invalid(format!(
                    "{file}: there are no rows to tell the type of \"{name}\" from; give --type"
                )))
            }
            None => Ok(()),
        }
    }
}
