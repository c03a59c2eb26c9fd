//! Adds files and Arrow data to a table.

use std::collections::{HashMap, HashSet};

use ticklake_core::time::show_date;
use ticklake_core::{Catalog, Error, Result, Table};
use ticklake_ingest::{IngestOptions, Input, Loader, Origin, Outcome};
use ticklake_store::{Committed, Load, Loaded, WriteMode};

use crate::Database;

/// What an ingest did.
#[derive(Debug, Clone, PartialEq, Eq)]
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
        let mut loader = Loader::open(table, snapshot.table(table).ok(), inputs, options, &self.context)?;
        let origins = loader.origins()?;
        let loaded = snapshot.loads(table)?;
        let (mode, (wanted, skipped)) = match options.replace {
            true => (WriteMode::Replace, leave_out_repeats(&origins, &HashMap::new())?),
            false => (WriteMode::Append, leave_out_repeats(&origins, &loaded)?),
        };
        let load = |origin: &Origin| Load { identity: origin.identity.clone(), options: origin.options.clone() };
        let loads: Vec<Option<Load>> = origins.iter().map(|origin| origin.as_ref().map(load)).collect();

        let mut added = Committed::default();
        let mut is_done = wanted.is_empty();
        while !is_done {
            let mut transaction = self.store.begin(loader.table().clone(), mode, &self.context)?;
            let append = |input: usize, batch| transaction.append(&batch, loads[input].as_ref());
            is_done = loader.read(&wanted, progress, append)? == Outcome::Done;
            if is_done {
                added = transaction.commit()?;
            }
        }
        let mut notes = loader.notes(&wanted);
        if options.replace && loader.table().time.is_some() {
            notes.extend(origins.iter().flatten().filter_map(|origin| left_behind(origin, &loaded, &added)));
        }
        Ok(IngestReport {
            table: loader.table().clone(),
            rows: added.rows,
            dates: added.dates.into_iter().map(show_date).collect(),
            skipped,
            notes,
        })
    }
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

/// Another time zone can move a file's ticks off a date, which is then not replaced.
fn left_behind(origin: &Origin, loaded: &HashMap<String, Loaded>, added: &Committed) -> Option<String> {
    let dates = loaded.get(&origin.identity)?.dates.iter().filter(|date| !added.dates.contains(date));
    let dates = dates.map(|date| show_date(*date)).reduce(|list, date| format!("{list}, {date}"))?;
    Some(format!("{}: rows of its earlier load remain on {dates}, which it no longer covers; delete them", origin.name))
}
