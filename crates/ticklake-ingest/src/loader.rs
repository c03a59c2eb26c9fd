//! Takes an ingest's inputs from opening to batches of the table's schema.

use ticklake_core::{Batch, Column, Context, Error, ErrorKind, Field, NULL, Result, Table, Type, Value};

use crate::cell::{Basis, Evidence, Misfit, Reading, Spelling};
use crate::layout::{Layout, list};
use crate::piece::{Piece, Pieces, Rows, in_parallel, round_bytes};
use crate::source::Source;
use crate::{IngestOptions, Input, arrow, cell, typing};

/// Small enough for a piece of text to stay in cache while its columns are read, one after another.
const PIECE_BYTES: usize = 1 << 20;

/// Reads inputs as rows of one table.
pub struct Loader<'a> {
    options: &'a IngestOptions,
    context: &'a Context,
    sources: Vec<Source>,
    layout: Layout,
    table: Table,
    /// Why each of the table's columns has its type.
    bases: Vec<Basis>,
    /// By input.
    spellings: Vec<Spelling>,
}

/// The file that an input is, for telling whether it has been loaded before.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    /// Its path, as given.
    pub name: String,
    /// The same for two files that have the same bytes and are given the same id.
    pub identity: String,
    /// The other options that decide what is read from it.
    pub options: String,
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
        let sources = context.map(inputs, |input| Source::open(input, context))?;
        let layout = Layout::new(stored, &sources, options)?;
        let [time, id] = [0, 1].map(|key| layout.keys.map(|keys| layout.slots[keys[key]].name.clone()));
        let table = Table { name: name.to_owned(), schema: Default::default(), time, id };
        let mut loader = Self { options, context, sources, layout, table, bases: Vec::new(), spellings: Vec::new() };
        loader.decide_types();
        Ok(loader)
    }

    /// The table with the columns that the inputs add to it.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Each input's origin, if it is a file. This reads all their bytes.
    ///
    /// # Errors
    /// If a file cannot be read.
    pub fn origins(&self) -> Result<Vec<Option<Origin>>> {
        self.context.map(self.sources.iter().enumerate().collect(), |(input, source)| {
            let Some(file) = &source.file else { return Ok(None) };
            let fingerprint = file.fingerprint(self.context).map_err(|error| error.about(&source.name))?;
            let identity = format!("{fingerprint:032x}{}", self.options.id_value.as_deref().unwrap_or_default());
            Ok(Some(Origin { name: source.name.clone(), identity, options: self.options_in_effect(input) }))
        })
    }

    /// Sentences that tell what was left out of the `inputs`, and what was filled in.
    pub fn notes(&self, inputs: &[usize]) -> Vec<String> {
        let mut notes = Vec::new();
        for &input in inputs {
            let (Source { name, contents, .. }, missing) = (&self.sources[input], self.layout.unfed(input));
            if let Some(line) = contents.text.as_ref().and_then(|text| text.line_below_title) {
                notes.push(format!("{name} has its header on line {line}: what is above it was left out"));
            }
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
        let outcome = self.pass(inputs, progress, Self::batch, |input, batch| {
            rows += batch.rows();
            sink(input, batch)
        });
        let may_retype = self.sources.iter().any(Source::is_sampled)
            && inputs.iter().all(|input| self.sources[*input].file.is_some());
        match outcome {
            Err(error) if error.kind() == ErrorKind::Invalid && may_retype => {
                self.survey(inputs, progress)?;
                Ok(Outcome::Retyped)
            }
            Err(error) => Err(error),
            Ok(()) => self.check_complete(inputs, rows).map(|()| Outcome::Done),
        }
    }

    fn options_in_effect(&self, input: usize) -> String {
        let IngestOptions { tz, decimal, date_order, .. } = self.options;
        let columns = &self.sources[input].contents.columns;
        let keys = ["--time", "--id"].into_iter().zip(self.layout.keys.into_iter().flatten());
        let keys = keys
            .filter_map(|(option, slot)| Some(format!("{option} {}", columns[self.layout.feed(input, slot)?].name)));
        let others = [
            Some(format!("--tz {tz}")),
            decimal.map(|mark| format!("--decimal {}", ["point", "comma"][mark as usize])),
            date_order.map(|order| format!("--date-order {}", ["dmy", "mdy"][order as usize])),
        ];
        keys.chain(others.into_iter().flatten()).collect::<Vec<_>>().join(" ")
    }

    fn decide_types(&mut self) {
        self.spellings = self.sources.iter().map(|source| typing::spelling(source, self.options)).collect();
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
        let mut totals: Vec<Vec<Evidence>> = vec![Vec::new(); self.sources.len()];
        let look =
            |_: &Self, _, rows: &Rows| Ok(if let Rows::Text(records) = rows { records.evidence() } else { Vec::new() });
        self.pass(&inputs, progress, look, |input, columns| {
            totals[input].resize(columns.len(), Evidence::default());
            totals[input].iter_mut().zip(columns).for_each(|(total, evidence)| *total += evidence);
            Ok(())
        })?;
        for (source, totals) in self.sources.iter_mut().zip(totals) {
            source.contents.columns.iter_mut().zip(totals).for_each(|(column, total)| column.evidence = total);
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
        work: impl Fn(&Self, usize, &Rows) -> Result<U> + Sync,
        mut sink: impl FnMut(usize, U) -> Result<()>,
    ) -> Result<()> {
        let blame = |input: usize, error: Error| match error.kind() {
            ErrorKind::Invalid => error.about(&self.sources[input].name),
            _ => error,
        };
        let piece_bytes = PIECE_BYTES.min(round_bytes(self.context) / self.context.limits().threads).max(1 << 12);
        let pieces = inputs.iter().flat_map(|&input| {
            let pieces = self.sources[input].contents.format.pieces(piece_bytes, self.context);
            let pieces = pieces.unwrap_or_else(|error| Box::new([Err(error)].into_iter()) as Pieces);
            pieces.map(move |piece| piece.map(|piece| (input, piece)).map_err(|error| blame(input, error)))
        });
        let decode = |input, piece: Piece| {
            let results =
                (piece.decode)().and_then(|all| all.into_iter().map(|rows| work(self, input, &rows)).collect());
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

    fn batch(&self, input: usize, rows: &Rows) -> Result<Batch> {
        let columns = self.table.schema.iter().enumerate().map(|(slot, field)| {
            let Some(column) = self.layout.feed(input, slot) else {
                return Ok(match self.options.id_value.as_deref().filter(|_| self.layout.is_id(slot)) {
                    Some(id) => Column::repeat(&Value::from(id), rows.len()),
                    None => Column::nulls(field.ty, rows.len()),
                });
            };
            self.column(input, rows, column, slot).map_err(|Misfit { row, why }| {
                let name = &self.sources[input].contents.columns[column].name;
                let is_guess = matches!((self.bases[slot], rows), (Basis::Inferred | Basis::NoValues, Rows::Text(_)));
                let advice = if is_guess {
                    format!("; to keep the column as text, give --type {name}=symbol")
                } else {
                    String::new()
                };
                Error::invalid(format!("{}, column \"{name}\": {why}{advice}", rows.place(row)))
            })
        });
        Ok(Batch::new(self.table.schema.clone(), columns.collect::<Result<_>>()?, rows.len()))
    }

    fn column(&self, input: usize, rows: &Rows, column: usize, slot: usize) -> Result<Column, Misfit> {
        let (source, field) = (&self.sources[input], &self.table.schema[slot]);
        let reading = Reading {
            ty: field.ty,
            basis: self.bases[slot],
            is_sampled: source.is_sampled(),
            spelling: self.spellings[input],
            zone: &self.options.tz,
            is_positional: source.contents.text.as_ref().is_some_and(|text| !text.is_padded)
                && field.name.to_lowercase().contains("cond"),
        };
        let values = match rows {
            Rows::Text(records) => cell::read(records.cells(column), &reading)?,
            Rows::Arrow { batch, .. } => arrow::read(batch.column(column), &reading)?,
        };
        if field.ty == Type::Timestamp && self.table.time.as_ref() == Some(&field.name) {
            if let Some(row) =
                values.has_nulls().then(|| values.as_ints().iter().position(|time| *time == NULL)).flatten()
            {
                return Err(Misfit { row, why: "there is no time, and every tick needs one".to_owned() });
            }
            return Ok(values.null_free(true));
        }
        Ok(values)
    }

    fn check_complete(&self, inputs: &[usize], rows: usize) -> Result<()> {
        for source in inputs.iter().map(|input| &self.sources[*input]) {
            source
                .file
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
