//! Adds files and Arrow data to a table.

use std::collections::{BTreeSet, HashMap, HashSet};

use ticklake_core::time::{day_of, show_date};
use ticklake_core::{Batch, Catalog, Error, Result, Table};
use ticklake_ingest::{IngestOptions, Input, Loader, Origin, Outcome};
use ticklake_store::{Committed, Load, Loaded, WriteMode};

use crate::{Database, Preview};

/// What an ingest did or, in a dry run, would do.
#[derive(Debug, Clone, PartialEq)]
pub struct IngestReport {
    /// The table as it now stands.
    pub table: Table,
    /// How many rows were added.
    pub rows: u64,
    /// Their UTC dates, such as `2024-01-02`, in order.
    pub dates: Vec<String>,
    /// The files that were already in, and so were left out.
    pub skipped: Vec<String>,
    /// What else the user should be told, in sentences.
    pub notes: Vec<String>,
    /// The first rows, in a dry run.
    pub preview: Option<Preview>,
}

impl Database {
    /// Adds the inputs to a table, which is created if need be: all of them or none.
    ///
    /// A file whose bytes the table already holds is left out. `progress` is called on this thread, with the bytes that
    /// have been read and the bytes that there are; it starts over if a late row changes a guessed type.
    ///
    /// ```
    /// use ticklake::{Database, IngestOptions};
    ///
    /// let folder = tempfile::tempdir()?;
    /// let file = folder.path().join("trades.csv");
    /// std::fs::write(&file, "time,sym,price\n2024-01-02T14:30:00,IBM,161.5\n")?;
    /// let db = Database::open(folder.path().join("db"))?;
    /// let report = db.ingest("trade", vec![file.into()], &IngestOptions::default(), &|_, _| {})?;
    /// assert_eq!((report.rows, report.dates), (1, vec!["2024-01-02".to_owned()]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If an input is malformed or does not suit the table, or the disk fails. The table is then as it was.
    pub fn ingest(
        &self,
        table: &str,
        inputs: Vec<Input>,
        options: &IngestOptions,
        progress: &dyn Fn(u64, u64),
    ) -> Result<IngestReport> {
        crate::bars::refuse_bar_table(table)?;
        let snapshot = self.store.snapshot()?;
        let stored = snapshot.table(table).ok().cloned();
        let stored = stored.as_ref();
        let mut loader = Loader::open(table, stored, inputs, options, &self.context)?;
        let origins = loader.origins()?;
        let (mode, loaded) = match options.replace {
            true => (WriteMode::Replace, HashMap::new()),
            false => (WriteMode::Append, snapshot.loads(table)?),
        };
        // It would keep the files that a replacement leaves unused.
        drop(snapshot);
        let (wanted, skipped) = leave_out_repeats(&origins, &loaded)?;
        if let Some(change) = widenings(stored, loader.table()).next().filter(|_| wanted.is_empty()) {
            return Err(Error::invalid(format!("the files are already in; to widen {change}, give --replace")));
        }

        let (added, preview) = if options.dry_run {
            let known = |input: usize| Some(&loaded.get(&origins[input].as_ref()?.identity)?.dates);
            rehearse(&mut loader, &wanted, progress, known).map(|(added, preview)| (added, Some(preview)))?
        } else {
            (self.store_rows(&mut loader, &wanted, &origins, mode, progress)?, None)
        };
        let mut notes = loader.notes(&wanted);
        let verb = if options.dry_run { "would widen" } else { "widened" };
        notes.extend(widenings(stored, loader.table()).map(|change| format!("{verb} {change}")));
        let vacated =
            |date: &i64| format!("{} went too: it held only an earlier load of these files", show_date(*date));
        notes.extend(added.vacated.iter().map(vacated));
        if added.replaced > 0 && loader.table().time.is_some() {
            notes.push(match added.replaced {
                1 => "the one row that those UTC dates had is gone".to_owned(),
                rows => format!("the {rows} rows that those UTC dates had are gone"),
            });
        }
        let dates = added.dates.into_iter().map(show_date).collect();
        Ok(IngestReport { table: loader.table().clone(), rows: added.rows, dates, skipped, notes, preview })
    }

    fn store_rows(
        &self,
        loader: &mut Loader,
        wanted: &[usize],
        origins: &[Option<Origin>],
        mode: WriteMode,
        progress: &dyn Fn(u64, u64),
    ) -> Result<Committed> {
        if wanted.is_empty() {
            return self.store.sync_root().map(|()| Committed::default());
        }
        let load = |origin: &Origin| Load { identity: origin.identity.clone(), options: origin.options.clone() };
        let loads: Vec<Option<Load>> = origins.iter().map(|origin| origin.as_ref().map(load)).collect();
        loop {
            let mut transaction = self.store.begin(loader.table().clone(), mode, &self.context)?;
            let append = |input: usize, batch| transaction.append(&batch, loads[input].as_ref());
            if loader.read(wanted, progress, append)? == Outcome::Done {
                if mode == WriteMode::Append {
                    // Before the commit, so that an ingest that is stopped meanwhile has added nothing. Old segments that
                    // cannot be merged are no reason to refuse new rows.
                    let dates = transaction.dates().into_iter().map(|date| (loader.table().name.clone(), date));
                    _ = self.compact_crowded(&dates.collect::<Vec<_>>());
                }
                return transaction.commit();
            }
        }
    }
}

/// Reads every row and keeps only the first. `known` gives the dates of an input that the table has already.
fn rehearse<'a>(
    loader: &mut Loader,
    wanted: &[usize],
    progress: &dyn Fn(u64, u64),
    known: impl Fn(usize) -> Option<&'a BTreeSet<i64>>,
) -> Result<(Committed, Preview)> {
    loop {
        let Table { schema, time, .. } = loader.table().clone();
        let (mut rows, mut dates, mut first) = (0, BTreeSet::new(), Batch::empty(&schema));
        let count = |input, batch: Batch| {
            let mut new: Vec<u32> = (0..batch.rows() as u32).collect();
            if let Some(time) = &time {
                let (times, known) = (batch.column(time)?.as_ints(), known(input));
                let date = |row: &u32| day_of(times[*row as usize]);
                new.retain(|row| known.is_none_or(|known| !known.contains(&date(row))));
                dates.extend(new.chunk_by(|a, b| date(a) == date(b)).map(|run| date(&run[0])));
            }
            rows += new.len() as u64;
            new.truncate(Preview::ROWS - first.rows());
            if !new.is_empty() {
                first = Batch::concat(&schema, &[first.clone(), batch.take(&new)]);
            }
            Ok(())
        };
        if loader.read(wanted, progress, count)? == Outcome::Done {
            return Ok((
                Committed { rows, dates: dates.into_iter().collect(), ..Committed::default() },
                Preview(first),
            ));
        }
    }
}

/// The columns whose type an ingest changes, in words.
fn widenings(stored: Option<&Table>, table: &Table) -> impl Iterator<Item = String> {
    let fields = stored.into_iter().flat_map(|stored| stored.schema.iter()).zip(table.schema.iter());
    fields
        .filter(|(old, new)| old.ty != new.ty)
        .map(|(old, new)| format!("\"{}\" from {} to {}", old.name, old.ty, new.ty))
}

/// The numbers of the inputs to read, and the names of those that the table or an earlier input already has.
fn leave_out_repeats(
    origins: &[Option<Origin>],
    loaded: &HashMap<String, Loaded>,
) -> Result<(Vec<usize>, Vec<String>)> {
    let (mut wanted, mut skipped, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for (input, origin) in origins.iter().enumerate() {
        let Some(Origin { name, identity, options }) = origin else {
            wanted.push(input);
            continue;
        };
        match loaded.get(identity) {
            Some(Loaded { options: before, .. }) if before != options => {
                let why = format!("it is already in, read with {before}; to read it with {options}, give --replace");
                return Err(Error::invalid(why).about(name));
            }
            Some(Loaded { is_whole: true, .. }) => skipped.push(name.clone()),
            _ if !seen.insert(identity) => skipped.push(name.clone()),
            _ => wanted.push(input),
        }
    }
    Ok((wanted, skipped))
}
