//! One input, opened: its columns, how they are to be read, and what is known of their values.

use std::collections::{BTreeMap, HashSet};
use std::sync::{OnceLock, PoisonError};

use ticklake_core::{Context, Error, MAX_COLUMNS, Result, Table, Type};

use crate::cell::{self, Evidence, Spelling};
use crate::file::InputFile;
use crate::find::{Found, Holder};
use crate::layout::TIME;
use crate::names::{find, is_like, no_column, select};
use crate::piece::Format;
use crate::preset::Recipe;
use crate::{IngestOptions, Scale, archive, arrow, csv, dbn, json, kdb};

/// The first bytes of what people try to ingest and no format here reads.
const OTHER_FORMATS: [(&[u8], &str); 6] = [
    (b"\xfd7zXZ\0", "compressed with xz; unpack it first"),
    (b"BZh9", "compressed with bzip2; unpack it first"),
    (b"7z\xbc\xaf", "a 7z archive; unpack it first"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save its sheet as CSV"),
    (b"\xff\x01", "one kdb+ object; give the folder of a splayed or partitioned table"),
    (b"\xfe\x20", "one kdb+ column; give the folder of its table"),
];

pub(crate) struct Source {
    /// What messages call it.
    pub(crate) name: String,
    /// What it is read from: nothing if it is in memory, and a file for each column of a kdb+ table.
    pub(crate) files: Vec<InputFile>,
    pub(crate) contents: Contents,
    /// The user's options, with what its preset and its path add.
    pub(crate) options: IngestOptions,
    /// The date of its times of day, if they share one.
    pub(crate) date: Option<i64>,
    /// The column that dates its times of day. It is not among the contents' columns, and is not stored.
    pub(crate) date_column: Option<SourceColumn>,
    /// The columns that the options leave out.
    pub(crate) dropped: Vec<String>,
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
    /// What the user should know of the lines above the rows.
    pub(crate) note: Option<String>,
    /// Whether the columns' evidence is that of the first rows only.
    pub(crate) is_sampled: bool,
}

#[derive(Default)]
pub(crate) struct SourceColumn {
    pub(crate) name: String,
    /// Its number among the columns that the format yields.
    pub(crate) place: usize,
    /// The type that the format gives, if it gives one.
    pub(crate) declared: Option<Type>,
    /// What it is, if that is something that cannot be read.
    pub(crate) unreadable: Option<String>,
    /// What its text cells look like, if it has such.
    pub(crate) evidence: Evidence,
    /// Whether its first rows are too varied to be symbols.
    pub(crate) is_varied: bool,
    /// The unit of its first epoch time, which all the others must share.
    pub(crate) epoch_unit: OnceLock<i64>,
    /// The type that a preset or a scale gives it, unless the user or the table gives another.
    pub(crate) preferred: Option<Type>,
    pub(crate) scale: Option<Scale>,
    /// Whether a fraction shows that the file is not in the units that the scale is for.
    pub(crate) scales_only_whole: bool,
    /// The value that stands for null.
    pub(crate) null: Option<String>,
}

impl SourceColumn {
    /// The type that the format gives, or else the one that the first rows suggest.
    fn own_type(&self) -> Option<Type> {
        self.declared.or_else(|| self.evidence.tally(Spelling::default()).guess())
    }
}

/// Whether a sample of text has more distinct values than a dictionary is good for.
pub(crate) fn is_varied<'a>(sample: impl ExactSizeIterator<Item = &'a [u8]>) -> bool {
    const FEW: usize = 1000;
    let rows = sample.len();
    rows > FEW && sample.collect::<foldhash::HashSet<_>>().len() > FEW.max(rows / 4 * 3)
}

/// What it takes to open an input.
#[derive(Clone, Copy)]
pub(crate) struct Opener<'a> {
    pub(crate) stored: Option<&'a Table>,
    /// Whether to look through all of a file for columns that its first rows lack.
    pub(crate) is_thorough: bool,
    pub(crate) context: &'a Context,
}

impl Opener<'_> {
    /// Opens an input by the first recipe that suits it, of those that its path points to if it points to any.
    pub(crate) fn open(&self, found: &Found, recipes: &[Recipe]) -> Result<Source> {
        let is_named = |recipe: &&Recipe| recipe.told_by(&found.paths).is_some();
        let is_any_named = recipes.len() > 1 && recipes.iter().any(|recipe| is_named(&recipe));
        let mut tries = recipes.iter().filter(|recipe| !is_any_named || is_named(recipe));
        let first = self.by(found, tries.next().expect("there is a recipe"));
        let opened = first.or_else(|refusal| tries.find_map(|recipe| self.by(found, recipe).ok()).ok_or(refusal));
        opened.map_err(|error| error.about(&found.name))
    }

    fn by(&self, found: &Found, recipe: &Recipe) -> Result<Source> {
        let mut options = recipe.options_for(&found.paths)?;
        let (contents, files) = match &found.rows {
            Holder::File(file) => (self.open_file(file, recipe)?, vec![file.clone()]),
            Holder::Splay(folder, domains) => kdb::open(folder, domains, self.context)?,
            Holder::Arrow(reader) => {
                let reader = reader.lock().unwrap_or_else(PoisonError::into_inner).take();
                (
                    arrow::open_memory(
                        reader.ok_or_else(|| Error::internal("Arrow batches were read twice"))?,
                        self.context,
                    )?,
                    Vec::new(),
                )
            }
        };
        if contents.text.is_none() && !std::mem::take(&mut options.columns).is_empty() && !recipe.is_for_text {
            return Err(Error::invalid("it names its own columns, so leave out --columns"));
        }
        let date = options.date.as_deref().map(cell::given_date).transpose()?;
        let name = found.name.clone();
        let mut source = Source { name, files, contents, options, date, date_column: None, dropped: Vec::new() };
        source.name_columns(recipe)?;
        source.instruct_columns(recipe)?;
        if let Some(id) = source.options.id.as_ref().filter(|id| find(source.names(), id).is_none()) {
            return Err(no_column(id, source.names()).about("--id"));
        }
        if self.stored.map_or(!source.options.reference, |table| table.time.is_some()) {
            let partition = if let Holder::Splay(folder, _) = &found.rows { kdb::partition_date(folder) } else { None };
            source.date_times(self.stored.and_then(|table| table.time.as_deref()), partition)?;
        }
        Ok(source)
    }

    fn open_file(&self, file: &InputFile, recipe: &Recipe) -> Result<Contents> {
        let (file, context) = (file.decompressed(self.context)?, self.context);
        let start = file.start(8)?;
        if let Some((_, what)) = OTHER_FORMATS.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(Error::invalid(format!("this is {what}")));
        }
        match start[..] {
            [b'P', b'A', b'R', b'1', ..] => arrow::open_parquet(&file.seekable(context)?, context),
            [b'A', b'R', b'R', b'O', b'W', b'1', ..] => {
                arrow::open_ipc(&file.seekable(context)?, arrow::Framing::File, context)
            }
            [0xff, 0xff, 0xff, 0xff, ..] => arrow::open_ipc(&file.seekable(context)?, arrow::Framing::Stream, context),
            [b'D', b'B', b'N', 0..9, ..] => dbn::open(&file, context),
            _ if archive::is_zip(&start) => {
                Err(Error::invalid("this is an archive within another; unpack the outer one"))
            }
            _ => match csv::Sample::of(file)? {
                sample if json::is_json(&sample.text) => json::open(sample, recipe, self.is_thorough, context),
                sample => csv::open(sample, recipe, context),
            },
        }
    }
}

/// The value that stands for null in each of these columns.
pub(crate) fn nulls(names: &[String], recipe: &Recipe) -> Vec<Option<String>> {
    let mut nulls = vec![None; names.len()];
    for (given, null) in recipe.preset.nulls.iter().chain(&recipe.options.nulls) {
        select(names.iter().map(String::as_str), given).into_iter().for_each(|place| nulls[place] = Some(null.clone()));
    }
    nulls
}

impl Source {
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.contents.columns.iter().map(|column| column.name.as_str())
    }

    /// The columns that are read, whether or not they are stored.
    pub(crate) fn columns_read(&mut self) -> impl Iterator<Item = &mut SourceColumn> {
        self.contents.columns.iter_mut().chain(&mut self.date_column)
    }

    pub(crate) fn is_sampled(&self) -> bool {
        self.contents.text.as_ref().is_some_and(|text| text.is_sampled)
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    /// Names the columns that have no name, such as a dataframe's index, and refuses two of one name.
    fn name_columns(&mut self, recipe: &Recipe) -> Result<()> {
        let columns = &mut self.contents.columns;
        if !(1..=MAX_COLUMNS).contains(&columns.len()) {
            return Err(Error::invalid(format!("there are {} columns; a table has 1 to {MAX_COLUMNS}", columns.len())));
        }
        let mut seen = HashSet::new();
        for (place, column) in columns.iter_mut().enumerate() {
            column.place = place;
            if column.name.is_empty() {
                column.name = format!("column{}", place + 1);
            }
            if let Some((word, name)) = column.name.split_once(' ')
                && let Some((_, ty)) = recipe.header_types.iter().find(|(known, _)| is_like(word, known))
            {
                (column.name, column.preferred) = (name.trim().to_owned(), Some(*ty));
            }
            if !seen.insert(column.name.clone()) {
                return Err(Error::invalid(format!("two columns are named \"{}\"", column.name)));
            }
        }
        Ok(())
    }

    /// Gives each column what the options say of it, and leaves out those that they drop.
    fn instruct_columns(&mut self, recipe: &Recipe) -> Result<()> {
        let names: Vec<String> = self.names().map(str::to_owned).collect();
        let named = |given: &String| select(names.iter().map(String::as_str), given);
        let (columns, Recipe { preset, options, .. }) = (&mut self.contents.columns, recipe);
        columns.iter_mut().zip(nulls(&names, recipe)).for_each(|(column, null)| column.null = null);
        for (given, ty) in &preset.types {
            named(given).into_iter().for_each(|place| columns[place].preferred = Some(*ty));
        }
        let scaled = |scales: &BTreeMap<String, Scale>| -> Vec<(usize, Scale)> {
            scales.iter().flat_map(|(given, scale)| named(given).into_iter().map(|place| (place, *scale))).collect()
        };
        let has_fractions =
            |column: &SourceColumn| column.declared == Some(Type::Float) || column.evidence.has_decimal_points();
        let is_in_units =
            !recipe.scale_decimals && scaled(&preset.scales).iter().any(|(place, _)| has_fractions(&columns[*place]));
        for (scales, is_own) in [(&preset.scales, false), (&options.scales, true)] {
            for (place, scale) in scaled(scales) {
                let column = &mut columns[place];
                column.preferred = column.preferred.or(Some(Type::Float));
                column.scale = (is_own || !is_in_units).then_some(scale);
                column.scales_only_whole = !is_own && !recipe.scale_decimals;
            }
        }
        let dropped: HashSet<usize> = preset.drop.iter().chain(&options.drop).flat_map(named).collect();
        self.dropped =
            columns.extract_if(.., |column| dropped.contains(&column.place)).map(|column| column.name).collect();
        match columns.iter().find_map(|column| Some((&column.name, column.unreadable.as_ref()?))) {
            Some((name, what)) => {
                Err(Error::invalid(format!("column \"{name}\" is {what}; to leave it out, give --drop {name}")))
            }
            None if columns.is_empty() => Err(Error::invalid("--drop leaves no column")),
            None => Ok(()),
        }
    }

    /// Settles where times of day get their date: from a column that `--time` names, from `--date`, from a column
    /// called `date`, or from the partition of a kdb+ table.
    fn date_times(&mut self, of_table: Option<&str>, partition: Option<i64>) -> Result<()> {
        let given = self.options.time.clone();
        let pair =
            given.as_ref().filter(|given| find(self.names(), given).is_none()).and_then(|given| given.split_once(','));
        let date_column = if let Some((date, time)) = pair {
            self.options.time = Some(time.trim().to_owned());
            Some(TIME.find(self, Some(date.trim()), None)?)
        } else {
            let time = &self.contents.columns[TIME.find(self, given.as_deref(), of_table)?];
            let is_time_of_day = match &self.options.time_format {
                Some(format) => format.is_time_of_day(),
                None => time.own_type().is_none_or(|ty| ty == Type::Timespan),
            };
            if is_time_of_day {
                self.date = self.date.or(partition);
            }
            find(self.names(), "date").filter(|_| is_time_of_day && self.date.is_none())
        };
        self.date_column = date_column.map(|place| self.contents.columns.remove(place));
        Ok(())
    }
}
