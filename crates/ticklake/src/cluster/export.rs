//! A result as a folder of Parquet files, which a cluster's workers write themselves where they can.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;
use ticklake_core::plan::Query;
use ticklake_core::{Error, Result};
use ticklake_gateway::Fragment;

use super::{Work, messages};
use crate::bars::WithBars;
use crate::{Database, Format};

impl Database {
    /// Writes the answer to a request as a new folder of Parquet files, and returns those in the order of their rows.
    ///
    /// The folder appears whole or not at all. [On a cluster](Database::on) its parent must be shared with the workers.
    ///
    /// # Errors
    /// If the request is refused, the folder is there and not empty, or a write fails.
    pub fn export(&self, api: &str, request: &Json, folder: &Path) -> Result<Vec<PathBuf>> {
        let failed = |cause| Error::io(folder, cause);
        let folder = std::path::absolute(folder).map_err(failed)?;
        if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            return Err(Error::invalid(format!("{} is there already; an export makes a new folder", folder.display())));
        }
        let Some(parent) = folder.parent().filter(|parent| parent.is_dir()) else {
            return Err(Error::invalid(format!("{}: its parent folder does not exist", folder.display())));
        };
        // A worker that dies leaves a file of its own in the draft, so the finished ones move to a folder within it.
        let draft =
            tempfile::Builder::new().prefix("ticklake-").suffix(".partial").tempdir_in(parent).map_err(failed)?;
        let plan = |catalog: &WithBars| ticklake_api::plan(api, request, catalog, &catalog.settings);
        let parts = self.planned(plan, |catalog, query| catalog.write_parts(query, draft.path()))?;
        let (whole, names) = (draft.path().join("whole"), (0..parts).map(part_name));
        fs::create_dir(&whole).map_err(failed)?;
        names.clone().try_for_each(|name| fs::rename(draft.path().join(&name), whole.join(&name))).map_err(failed)?;
        fs::rename(whole, &folder).map_err(failed)?;
        Ok(names.map(|name| folder.join(name)).collect())
    }
}

fn part_name(number: usize) -> String {
    format!("part-{number:06}.parquet")
}

impl WithBars {
    /// Returns how many files there are.
    fn write_parts(self, query: &Query, folder: &Path) -> Result<usize> {
        let division = self.workers.as_ref().zip(self.division(query));
        if let Some((workers, division)) = division
            && let Some(fragments) = division.fragments(query)?.filter(|fragments| !fragments.is_empty())
        {
            let write = |(number, Fragment { query: part, bars }): (usize, Fragment)| {
                let query = Query { plan: part.plan, ..query.clone() };
                Work::File(Fragment { query, bars }, folder.join(part_name(number)))
            };
            let tasks = fragments.into_iter().enumerate().map(write);
            return Ok(messages(&**workers, &self.snapshot, tasks, &self.context).collect::<Result<Vec<()>>>()?.len());
        }
        self.answer(query)?.save(Format::Parquet, folder.join(part_name(0))).map(|()| 1)
    }
}
