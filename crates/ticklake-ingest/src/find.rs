//! The files that an input stands for: those of a glob, a folder, a zip archive or a kdb+ database.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatchReader;
use glob::MatchOptions;
use ticklake_core::{Context, Error, Result};

use crate::file::{InputFile, inaccessible};
use crate::names::is_like;
use crate::{Input, archive, kdb};

/// Deeper than this, folders are taken for a loop of links.
const DEEPEST: usize = 32;

/// What has one set of columns.
pub(crate) struct Found {
    /// What messages call it.
    pub(crate) name: String,
    /// The paths that may tell its date and id: its own, and its archive's.
    pub(crate) paths: Vec<String>,
    pub(crate) rows: Holder,
}

pub(crate) enum Holder {
    File(InputFile),
    Splay(PathBuf, Arc<kdb::Domains>),
    Arrow(Mutex<Option<Box<dyn RecordBatchReader + Send>>>),
}

pub(crate) struct Finder<'a> {
    /// The table to take from a kdb+ database.
    pub(crate) table: &'a str,
    pub(crate) ignored: Vec<&'a str>,
    pub(crate) domains: Arc<kdb::Domains>,
    pub(crate) context: &'a Context,
}

impl Finder<'_> {
    pub(crate) fn find(&self, input: Input) -> Result<Vec<Found>> {
        let (name, found) = match input {
            Input::Arrow(reader) => {
                let rows = Holder::Arrow(Mutex::new(Some(reader)));
                return Ok(vec![Found { name: "the data".to_owned(), paths: Vec::new(), rows }]);
            }
            Input::Bytes(name, bytes) => {
                let found = InputFile::spool(bytes, self.context).and_then(|file| self.in_file(&name, None, file));
                (name.clone(), found.map_err(|error| error.about(name))?)
            }
            Input::Path(path) => {
                let found = self.context.map(matches(&path)?, |path| self.at(&path, 0))?;
                (path.display().to_string(), found.into_iter().flatten().collect())
            }
        };
        match found.is_empty() {
            true => Err(Error::invalid("it holds no file to ingest").about(name)),
            false => Ok(found),
        }
    }

    fn at(&self, path: &Path, depth: usize) -> Result<Vec<Found>> {
        let name = path.display().to_string();
        let blame = |error: Error| error.about(&name);
        let metadata = path.metadata().map_err(inaccessible).map_err(blame)?;
        if !metadata.is_dir() {
            let file = match metadata.is_file() {
                true => InputFile::new(path.into()),
                false if depth > 0 => Err(Error::invalid("this is a pipe or a device, in a folder of files")),
                false => File::open(path).map_err(inaccessible).and_then(|pipe| InputFile::spool(pipe, self.context)),
            };
            return file.and_then(|file| self.in_file(&name, Some(in_full(path)), file)).map_err(blame);
        }
        if let Some(splays) = kdb::splays(path, self.table, &self.domains).map_err(blame)? {
            let found = |splay: PathBuf| Found {
                name: splay.display().to_string(),
                paths: vec![in_full(&splay)],
                rows: Holder::Splay(splay, self.domains.clone()),
            };
            return Ok(splays.into_iter().map(found).collect());
        }
        if depth == DEEPEST {
            return Err(blame(Error::invalid(format!("folders are nested more than {DEEPEST} deep"))));
        }
        let mut entries = entries(path).map_err(blame)?;
        entries.retain(|entry| entry.file_name().is_some_and(|name| self.is_wanted(&name.to_string_lossy())));
        Ok(self.context.map(entries, |entry| self.at(&entry, depth + 1))?.into_iter().flatten().collect())
    }

    fn in_file(&self, name: &str, path: Option<String>, file: InputFile) -> Result<Vec<Found>> {
        if !archive::is_zip(&file.start(4)?) {
            return Ok(vec![Found { name: name.to_owned(), paths: Vec::from_iter(path), rows: Holder::File(file) }]);
        }
        let found = |(member, file): (String, InputFile)| Found {
            name: format!("{name}/{}", member.escape_debug()),
            paths: [member].into_iter().chain(path.clone()).collect(),
            rows: Holder::File(file),
        };
        let is_wanted = |member: &str| member.split('/').all(|part| matches!(part, "" | ".") || self.is_wanted(part));
        Ok(archive::members(&file, is_wanted)?.into_iter().map(found).collect())
    }

    /// Names such as `.DS_Store`, `__MACOSX` and Spark's `_SUCCESS` are not data.
    fn is_wanted(&self, name: &str) -> bool {
        let is_hidden =
            name.starts_with('.') || ["__MACOSX", "_SUCCESS", "_metadata", "_common_metadata"].contains(&name);
        !is_hidden && !self.ignored.iter().any(|ignored| is_like(name, ignored))
    }
}

/// What is in a folder, by name.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().map_err(inaccessible)?.map(|entry| entry.map(|entry| entry.path()));
    let mut entries = entries.collect::<Result<Vec<_>, _>>().map_err(inaccessible)?;
    entries.sort_unstable();
    Ok(entries)
}

/// The path itself, or the matches of a glob, by name.
fn matches(path: &Path) -> Result<Vec<PathBuf>> {
    let Some(pattern) = path.to_str().filter(|text| text.contains(['*', '?', '[']) && !path.exists()) else {
        return Ok(vec![path.into()]);
    };
    let refuse = |why: String| Error::invalid(why).about(pattern);
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let paths = glob::glob_with(pattern, options).map_err(|error| refuse(error.to_string()))?;
    match paths.collect::<Result<Vec<_>, _>>().map_err(|error| refuse(error.to_string()))? {
        paths if paths.is_empty() => Err(refuse("no file matches".to_owned())),
        paths => Ok(paths),
    }
}

/// A path from the root, so that what it tells does not depend on the working folder.
fn in_full(path: &Path) -> String {
    let full = std::path::absolute(path).unwrap_or_else(|_| path.into());
    full.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
