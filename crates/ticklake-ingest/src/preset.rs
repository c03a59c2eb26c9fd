//! Presets: the options for a vendor's files, as TOML.
//!
//! The keys at the top hold for all the vendor's files. Each `[[layout]]` adds those of one kind of file.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::DeserializeOwned;
use ticklake_core::{Error, Result, Type};

use crate::IngestOptions;
use crate::path::{PathPattern, Told};

const BUILT_IN: [(&str, &str); 9] = [
    ("binance", include_str!("../presets/binance.toml")),
    ("databento", include_str!("../presets/databento.toml")),
    ("histdata", include_str!("../presets/histdata.toml")),
    ("kraken", include_str!("../presets/kraken.toml")),
    ("lean", include_str!("../presets/lean.toml")),
    ("lobster", include_str!("../presets/lobster.toml")),
    ("onetick", include_str!("../presets/onetick.toml")),
    ("taq", include_str!("../presets/taq.toml")),
    ("tardis", include_str!("../presets/tardis.toml")),
];

/// The presets that come with Ticklake.
pub fn preset_names() -> impl Iterator<Item = &'static str> + Clone {
    BUILT_IN.iter().map(|(name, _)| *name)
}

/// One way to read a file: a preset's layout, with the user's options over it.
pub(crate) struct Recipe {
    /// The types, scales and nulls in these are the user's alone.
    pub(crate) options: IngestOptions,
    /// The preset's own options. Its types, scales and nulls may name columns that a file lacks.
    pub(crate) preset: IngestOptions,
    /// The types that a header gives by a word before a column's name.
    pub(crate) header_types: BTreeMap<String, Type>,
    /// Whether the preset's scales hold for a file that is written with fractions.
    pub(crate) scale_decimals: bool,
    /// Whether the names in `options.columns` are the preset's, and so are for text only.
    pub(crate) is_for_text: bool,
    patterns: Vec<PathPattern>,
}

/// The ways to read the files of an ingest, best first. Without a preset there is one.
pub(crate) fn recipes(options: &IngestOptions) -> Result<Vec<Recipe>> {
    let Some(name) = &options.preset else { return Ok(vec![Recipe::new(toml::Table::new(), options)?]) };
    let read = || {
        let mut shared: toml::Table =
            text(name)?.parse().map_err(|error| Error::invalid(format!("{name}: {error}")))?;
        let layouts: Vec<toml::Table> = take(&mut shared, "layout")?.unwrap_or_else(|| vec![toml::Table::new()]);
        layouts.into_iter().map(|layout| Recipe::new(merged(shared.clone(), layout), options)).collect()
    };
    let recipes: Result<Vec<Recipe>> = read();
    match recipes.map_err(|error| error.about("--preset"))? {
        recipes if recipes.is_empty() => Err(Error::invalid("--preset: its list of layouts is empty")),
        recipes => Ok(recipes),
    }
}

fn text(name: &str) -> Result<String> {
    if Path::new(name).extension().is_some_and(|extension| extension == "toml") {
        return std::fs::read_to_string(name).map_err(|error| Error::invalid(format!("{name}: {error}")));
    }
    let found = BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|(_, text)| (*text).to_owned()).ok_or_else(|| {
        let known = preset_names().collect::<Vec<_>>().join(", ");
        Error::invalid(format!("\"{name}\" is neither a .toml file nor one of {known}")).suggest(name, preset_names())
    })
}

fn merged(mut shared: toml::Table, layout: toml::Table) -> toml::Table {
    for (key, value) in layout {
        match (shared.get_mut(&key), value) {
            (Some(toml::Value::Table(known)), toml::Value::Table(more)) => known.extend(more),
            (_, value) => drop(shared.insert(key, value)),
        }
    }
    shared
}

fn take<T: DeserializeOwned>(table: &mut toml::Table, key: &str) -> Result<Option<T>> {
    table.remove(key).map(toml::Value::try_into).transpose().map_err(|error| refusal(&error).about(key))
}

fn refusal(error: &toml::de::Error) -> Error {
    Error::invalid(error.to_string().trim_end().replace('\n', " "))
}

impl Recipe {
    fn new(mut layout: toml::Table, given: &IngestOptions) -> Result<Self> {
        let header_types = take(&mut layout, "header_types")?.unwrap_or_default();
        let scale_decimals = take(&mut layout, "scale_decimals")?.unwrap_or(true);
        if let Some(key) = ["preset", "reference", "replace", "dry_run"].iter().find(|key| layout.contains_key(**key)) {
            return Err(Error::invalid(format!("a preset says how files are read, and cannot set {key}")));
        }
        let preset: IngestOptions = layout.try_into().map_err(|error| refusal(&error))?;
        let (own, usual) = (given.clone(), preset.clone());
        let either = |own: Vec<String>, usual| if own.is_empty() { usual } else { own };
        let (id, id_value) = match (own.id, own.id_value) {
            (None, None) => (usual.id, usual.id_value),
            keys => keys,
        };
        let options = IngestOptions {
            columns: either(own.columns, usual.columns),
            time: own.time.or(usual.time),
            time_format: own.time_format.or(usual.time_format),
            date: own.date.or(usual.date),
            id,
            id_value,
            path: either(own.path, usual.path),
            tz: own.tz.or(usual.tz),
            ignore: [own.ignore, usual.ignore].concat(),
            trailer: own.trailer.or(usual.trailer),
            decimal: own.decimal.or(usual.decimal),
            date_order: own.date_order.or(usual.date_order),
            ..own
        };
        let patterns = options.path.iter().map(|text| PathPattern::new(text)).collect::<Result<_>>()?;
        Ok(Self { options, preset, header_types, scale_decimals, is_for_text: given.columns.is_empty(), patterns })
    }

    /// What the first pattern to match one of a file's paths reads from it.
    pub(crate) fn told_by(&self, paths: &[String]) -> Option<Told> {
        self.patterns.iter().find_map(|pattern| paths.iter().find_map(|path| pattern.read(path)))
    }

    /// The options for a file, with the date and the id that its path gives.
    pub(crate) fn options_for(&self, paths: &[String]) -> Result<IngestOptions> {
        let mut options = self.options.clone();
        match (self.told_by(paths), self.patterns.first()) {
            (Some(Told { date, id }), _) => {
                options.date = options.date.or(date);
                options.id_value = options.id_value.or(id.filter(|_| options.id.is_none()));
            }
            (None, Some(PathPattern { text, .. })) if options.path != self.preset.path => {
                return Err(Error::invalid(format!("its path does not end as --path {text} does")));
            }
            (None, Some(PathPattern { text, .. })) if text.contains("{date}") && options.date.is_none() => {
                return Err(Error::invalid(format!("its path is not like {text}, so give its date with --date")));
            }
            _ => {}
        }
        Ok(options)
    }
}
