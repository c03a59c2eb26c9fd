//! What makes two loads the same.

use ticklake_core::time::{Zone, show_date};
use ticklake_core::{Context, Result};
use xxhash_rust::xxh3::xxh3_128;

use crate::IngestOptions;
use crate::source::Source;

/// The file that an input is, for telling whether it has been loaded before.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    /// Its path, as given.
    pub name: String,
    /// The same for two files that have the same bytes and are given the same id and date.
    pub identity: String,
    /// The other options that decide what is read from it.
    pub options: String,
}

impl Origin {
    /// Reads all a source's bytes. `keys` are its time and id columns.
    pub(crate) fn of(source: &Source, keys: [Option<&str>; 2], context: &Context) -> Result<Option<Self>> {
        if source.files.is_empty() {
            return Ok(None);
        }
        let hashes = context.map(source.files.iter().collect(), |file| Ok(file.fingerprint(context)?.to_le_bytes()))?;
        let date = source.date.map(show_date).unwrap_or_default();
        let id = source.options.id_value.as_deref().unwrap_or_default();
        let identity = format!("{:032x} {date} {id}", xxh3_128(hashes.as_flattened()));
        Ok(Some(Self { name: source.name.clone(), identity, options: options_in_effect(source, keys) }))
    }
}

/// The options that were used, whether the user, a preset or a default gave them.
fn options_in_effect(source: &Source, [time, id]: [Option<&str>; 2]) -> String {
    let IngestOptions { columns, time_format, tz, decimal, date_order, .. } = &source.options;
    let date_column = source.date_column.as_ref().map(|column| format!("{},", column.name)).unwrap_or_default();
    let listed = |names: &[String]| (!names.is_empty()).then(|| names.join(","));
    let single = [
        ("columns", listed(columns)),
        ("time", time.map(|time| format!("{date_column}{time}"))),
        ("time-format", time_format.as_ref().map(ToString::to_string)),
        ("id", id.map(str::to_owned)),
        ("tz", Some(tz.as_ref().unwrap_or(&Zone::UTC).to_string())),
        ("decimal", decimal.map(|mark| ["point", "comma"][mark as usize].to_owned())),
        ("date-order", date_order.map(|order| ["dmy", "mdy"][order as usize].to_owned())),
        ("drop", listed(&source.dropped)),
    ];
    let by_column = source.contents.columns.iter().flat_map(|column| {
        let values = [("scale", column.scale.map(|scale| scale.to_string())), ("null", column.null.clone())];
        values.map(|(option, value)| (option, value.map(|value| format!("{}={value}", column.name))))
    });
    let given =
        single.into_iter().chain(by_column).filter_map(|(option, value)| Some(format!("--{option} {}", value?)));
    given.collect::<Vec<_>>().join(" ")
}
