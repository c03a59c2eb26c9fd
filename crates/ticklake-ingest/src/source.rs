//! One input, opened: its columns, and what is known of their values.

use std::collections::HashSet;

use ticklake_core::{Context, Error, Result, Type};

use crate::cell::Evidence;
use crate::file::InputFile;
use crate::piece::Format;
use crate::{Input, arrow, csv};

const MOST_COLUMNS: usize = 10_000;

/// The first bytes of what people try to ingest and no format here reads.
const OTHER_FORMATS: [(&[u8], &str); 5] = [
    (b"PK\x03\x04", "a zip archive or an Excel workbook"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    (b"\xfd7zXZ\0", "compressed with xz"),
    (b"BZh9", "compressed with bzip2"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook"),
];

pub(crate) struct Source {
    /// What messages call it.
    pub(crate) name: String,
    pub(crate) file: Option<InputFile>,
    pub(crate) contents: Contents,
}

/// What a format learns from the start of an input.
pub(crate) struct Contents {
    pub(crate) format: Box<dyn Format>,
    pub(crate) columns: Vec<SourceColumn>,
    /// For text cells, how they are laid out.
    pub(crate) text: Option<TextFile>,
}

pub(crate) struct TextFile {
    pub(crate) separator: u8,
    /// Whether even the header has blanks around its cells.
    pub(crate) is_padded: bool,
    /// The header's line, if it has a title above it.
    pub(crate) line_below_title: Option<usize>,
    /// Whether the columns' evidence is that of the first rows only.
    pub(crate) is_sampled: bool,
}

#[derive(Default)]
pub(crate) struct SourceColumn {
    pub(crate) name: String,
    /// The type that the format gives, if it gives one.
    pub(crate) declared: Option<Type>,
    /// What its text cells look like, if it has such.
    pub(crate) evidence: Evidence,
    /// Whether its first rows are too varied to be symbols.
    pub(crate) is_varied: bool,
}

/// Whether a sample of text has more distinct values than a dictionary is good for.
pub(crate) fn is_varied<'a>(sample: impl ExactSizeIterator<Item = &'a [u8]>) -> bool {
    const FEW: usize = 1000;
    let rows = sample.len();
    rows > FEW && sample.collect::<foldhash::HashSet<_>>().len() > FEW.max(rows / 4 * 3)
}

impl Source {
    pub(crate) fn open(input: Input, context: &Context) -> Result<Self> {
        let (name, opened) = match input {
            Input::Path(path) => {
                let name = path.display().to_string();
                (name, InputFile::new(path).and_then(|file| Ok((open_file(&file, context)?, Some(file)))))
            }
            Input::Arrow(reader) => {
                ("the data".to_owned(), arrow::open_memory(reader).map(|contents| (contents, None)))
            }
        };
        let checked =
            opened.and_then(|(mut contents, file)| name_columns(&mut contents.columns).map(|()| (contents, file)));
        let (contents, file) = checked.map_err(|error| error.about(&name))?;
        Ok(Self { name, file, contents })
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.contents.columns.iter().map(|column| column.name.as_str())
    }

    pub(crate) fn is_sampled(&self) -> bool {
        self.contents.text.as_ref().is_some_and(|text| text.is_sampled)
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.file.as_ref().map_or(0, |file| file.bytes)
    }
}

fn open_file(file: &InputFile, context: &Context) -> Result<Contents> {
    let start = file.read_at(0, 8)?;
    if let Some((_, what)) = OTHER_FORMATS.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(Error::invalid(format!("this is {what}; give CSV (plain or gzip), Parquet or Arrow")));
    }
    match start[..] {
        [b'P', b'A', b'R', b'1', ..] => arrow::open_parquet(file, context),
        [b'A', b'R', b'R', b'O', b'W', b'1', ..] => arrow::open_ipc(file, arrow::Framing::File),
        [0xff, 0xff, 0xff, 0xff, ..] => arrow::open_ipc(file, arrow::Framing::Stream),
        [0x1f, 0x8b, ..] => csv::open(file, csv::Compression::Gzip, context),
        _ => csv::open(file, csv::Compression::None, context),
    }
}

/// Names the columns that have no name, such as a dataframe's index, and refuses two of one name.
fn name_columns(columns: &mut [SourceColumn]) -> Result<()> {
    if !(1..=MOST_COLUMNS).contains(&columns.len()) {
        return Err(Error::invalid(format!("there are {} columns; a table has 1 to {MOST_COLUMNS}", columns.len())));
    }
    let mut seen = HashSet::new();
    for (place, column) in columns.iter_mut().enumerate() {
        if column.name.is_empty() {
            column.name = format!("column{}", place + 1);
        }
        if !seen.insert(column.name.clone()) {
            return Err(Error::invalid(format!("two columns are named \"{}\"", column.name)));
        }
    }
    Ok(())
}
