//! kdb+ tables on disk: splayed, and partitioned into a folder for each date.
//!
//! KX does not publish the format, and plain files have no checksum. So every length is checked against every other, and
//! whatever is not known for sure is refused by name.

mod column;
mod values;
mod zipped;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::{ArrayRef, NullArray, RecordBatch};
use ticklake_core::time::parse_date;
use ticklake_core::{Context, Error, Result};

use self::column::{ColumnFile, Stored};
use crate::arrow::contents;
use crate::file::{InputFile, inaccessible, read_up_to, unreadable};
use crate::find::entries;
use crate::names::list;
use crate::piece::{Format, Piece, Pieces, Rows, check_fits};
use crate::source::Contents;

/// The file that lists a splayed table's columns.
const COLUMN_LIST: &str = ".d";

/// A list of symbols, as their bytes.
type Symbols = Arc<[Vec<u8>]>;

/// The files of symbols that columns point into, read once for all partitions.
#[derive(Default)]
pub(crate) struct Domains {
    read: Mutex<HashMap<PathBuf, Symbols>>,
    /// For each segment of a database that has them, the folder that holds its symbols.
    roots: Mutex<Vec<(PathBuf, PathBuf)>>,
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn is_splay(folder: &Path) -> bool {
    folder.join(COLUMN_LIST).is_file()
}

/// The folders of a table, if this folder is a table, a partition or a database of kdb+.
pub(crate) fn splays(folder: &Path, table: &str, domains: &Domains) -> Result<Option<Vec<PathBuf>>> {
    if is_splay(folder) {
        return Ok(Some(vec![folder.into()]));
    }
    let mut inner = entries(folder)?;
    if let Ok(segments) = std::fs::read_to_string(folder.join("par.txt")) {
        for segment in segments.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| folder.join(line)) {
            inner.extend(entries(&segment).map_err(|error| error.about(segment.display()).about("par.txt"))?);
            domains.roots.lock().unwrap_or_else(PoisonError::into_inner).push((segment, folder.into()));
        }
    }
    let is_partition =
        |path: &&PathBuf| name_of(path).bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') && path.is_dir();
    let partitioned = inner.iter().filter(is_partition).map(|path| entries(path)).collect::<Result<Vec<_>>>()?;
    let mut splays: Vec<PathBuf> =
        partitioned.into_iter().flatten().chain(inner).filter(|path| is_splay(path)).collect();
    let tables: BTreeSet<&str> = splays.iter().map(|splay| name_of(splay)).collect();
    match tables.len() {
        0 => return Ok(None),
        1 => {}
        _ if tables.contains(table) => splays.retain(|splay| name_of(splay) == table),
        _ => {
            let (known, example) = (list(tables.iter().copied()), folder.join("*").join(name_of(&splays[0])));
            let advice = format!("to load one under another name, give '{}'", example.display());
            let why = format!("this kdb+ database has no table \"{table}\" among {known}; {advice}");
            return Err(Error::invalid(why).suggest(table, tables));
        }
    }
    Ok(Some(splays))
}

/// The date that names the folder above a table's.
pub(crate) fn partition_date(splay: &Path) -> Option<i64> {
    parse_date(name_of(splay.canonicalize().ok()?.parent()?).as_bytes())
}

fn symbols(file: &InputFile, context: &Context) -> Result<Symbols> {
    let (bytes, length) = zipped::open(file)?.map_err(Error::invalid)?;
    let check = |bytes| check_fits(bytes, "its list of symbols", context);
    let bytes = check(length as usize).and_then(|()| read_up_to(bytes, length as usize))?;
    check(2 * bytes.len() + 2 * size_of::<Vec<u8>>() * memchr::memchr_iter(0, &bytes).count())?;
    // The count in the header is not kept up as symbols are appended.
    match bytes.split_first_chunk::<8>() {
        Some(([0xff, 1, 11, ..], [])) => Ok(Arc::new([])),
        Some(([0xff, 1, 11, ..], [names @ .., 0])) => Ok(names.split(|byte| *byte == 0).map(<[u8]>::to_vec).collect()),
        _ => Err(unreadable("it is not a kdb+ list of symbols")),
    }
}

/// A name from a file must not lead out of its folder.
fn plain_name(name: &[u8]) -> Result<&str> {
    let plain = str::from_utf8(name).ok().filter(|name| Path::new(name).file_name() == Some(name.as_ref()));
    plain.ok_or_else(|| unreadable(format!("{} is not a name", crate::cell::quoted(name))))
}

impl Domains {
    /// The symbols of this name: beside the table, beside its partition, or at the root above its segment.
    fn get(&self, splay: &Path, name: &str, context: &Context) -> Result<Symbols> {
        let roots = self.roots.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let root = roots.iter().find(|(segment, _)| splay.starts_with(segment)).map(|(_, root)| root.as_path());
        // A partition may be a link to another disk, and a path may end in `..`.
        let [given, real] = [std::path::absolute(splay), splay.canonicalize()].map(|path| path.map_err(inaccessible));
        let (given, real) = (given?, real?);
        let above = [&given, &real].into_iter().flat_map(|path| path.ancestors().skip(1).take(2));
        let path = root.into_iter().chain(above).map(|folder| folder.join(name)).find(|path| path.is_file());
        let path = path.ok_or_else(|| {
            Error::invalid(format!("its symbols are in a file \"{name}\", which is in neither folder above"))
        })?;
        let mut read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        if !read.contains_key(&path) {
            let symbols = InputFile::new(path.clone()).and_then(|file| symbols(&file, context));
            read.insert(path.clone(), symbols.map_err(|error| error.about(path.display()))?);
        }
        Ok(read[&path].clone())
    }
}

#[derive(Clone)]
struct Splay {
    /// A column that cannot be read is none.
    columns: Arc<[(String, Option<ColumnFile>)]>,
    rows: u64,
    bytes: u64,
}

/// Opens a table's folder, and lists the files that hold it.
pub(crate) fn open(folder: &Path, domains: &Domains, context: &Context) -> Result<(Contents, Vec<InputFile>)> {
    let mut files = vec![InputFile::new(folder.join(COLUMN_LIST))?];
    let (mut columns, mut refusals) = (Vec::new(), Vec::new());
    for name in symbols(&files[0], context).map_err(|error| error.about(COLUMN_LIST))?.iter() {
        let name = plain_name(name)?;
        let file = InputFile::new(folder.join(name)).map_err(|error| blame(name, error))?;
        let stored = Stored::open(&file, |domain| domains.get(folder, plain_name(domain)?, context));
        let (column, refusal) = match stored.map_err(|error| blame(name, error))? {
            Stored::Readable(column) => (Some(column), None),
            Stored::Empty => (None, None),
            Stored::Unreadable(what) => (None, Some(what)),
        };
        columns.push((name.to_owned(), column));
        refusals.push(refusal);
        files.push(file);
    }
    let rows = count_rows(&columns)?;
    for ((_, column), refusal) in columns.iter().zip(&mut refusals) {
        if column.is_none() && rows > 0 {
            refusal.get_or_insert_with(|| "empty, though other columns have rows".to_owned());
        }
    }
    let splay = Splay { columns: columns.into(), rows, bytes: files.iter().map(|file| file.bytes).sum() };
    let schema = splay.batch(&vec![Vec::new(); splay.columns.len()], 0)?.schema();
    let mut contents = contents(splay, &schema, None);
    contents.columns.iter_mut().zip(refusals).for_each(|(column, refusal)| column.unreadable = refusal);
    Ok((contents, files))
}

fn blame(column: &str, error: Error) -> Error {
    error.about(format!("column \"{column}\""))
}

fn count_rows(columns: &[(String, Option<ColumnFile>)]) -> Result<u64> {
    let readable = || columns.iter().filter_map(|(name, column)| Some((name, column.as_ref()?)));
    let Some((first, rows)) = readable().find_map(|(name, column)| Some((name, column.rows?))) else {
        return if readable().next().is_none() { Ok(0) } else { Err(unreadable("no column tells the number of rows")) };
    };
    match readable().find(|(_, column)| column.rows.map_or(column.room < rows, |own| own != rows)) {
        Some((name, column)) => {
            let own = column.rows.unwrap_or(column.room);
            Err(unreadable(format!("column \"{name}\" has {own} rows, but \"{first}\" has {rows}")))
        }
        None => Ok(rows),
    }
}

impl Splay {
    fn batch(&self, values: &[Vec<u8>], rows: usize) -> Result<RecordBatch> {
        let array = |((name, column), bytes): (&(String, Option<ColumnFile>), &Vec<u8>)| {
            let array = match column {
                Some(column) => column.values.decode(bytes).map_err(|error| blame(name, error))?,
                None => Arc::new(NullArray::new(rows)) as ArrayRef,
            };
            Ok((name.clone(), array, true))
        };
        let arrays = self.columns.iter().zip(values).map(array).collect::<Result<Vec<_>>>()?;
        RecordBatch::try_from_iter_with_nullable(arrays).map_err(unreadable)
    }
}

impl Format for Splay {
    fn pieces(&self, bytes: usize, _: &Context) -> Result<Pieces> {
        let readers = self.columns.iter().map(|(_, column)| column.as_ref().map(ColumnFile::reader).transpose());
        let (mut readers, splay) = (readers.collect::<Result<Vec<_>>>()?, self.clone());
        let (total, row_bytes) = (self.rows as usize, 8 * self.columns.len());
        let step = (4 * bytes / row_bytes).max(1);
        Ok(Box::new((0..total).step_by(step).map(move |rows_before| {
            let rows = step.min(total - rows_before);
            let values = readers.iter_mut().zip(&*splay.columns).map(|(reader, (name, _))| {
                reader.as_mut().map_or(Ok(Vec::new()), |reader| reader(rows)).map_err(|error| blame(name, error))
            });
            let (values, splay) = (values.collect::<Result<Vec<_>>>()?, splay.clone());
            Ok(Piece {
                position: (splay.bytes as f64 * (rows_before + rows) as f64 / total as f64) as u64,
                bytes: rows * row_bytes,
                decode: Box::new(move || Ok(vec![Rows::Arrow { batch: splay.batch(&values, rows)?, rows_before }])),
            })
        })))
    }
}
