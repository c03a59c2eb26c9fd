//! The sections `[backends.NAME]`. No refusal repeats a value, which might be a secret that was put here by mistake.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use ticklake_core::time::{ALL_TIME, midnight, parse_date};
use ticklake_core::{Error, Result};
use toml::Spanned;
use toml::de::DeValue;

use super::File;

/// The name of a gateway's own tables, among its back ends.
pub const LOCAL: &str = "local";

/// Each request asks each back end on a thread of its own.
const MOST_BACKENDS: usize = 256;

const COMMON_KEYS: [&str; 4] = ["from", "until", "sharded", "timeout"];
const SERVER_KEYS: [&str; 2] = ["url", "token_env"];
const SQL_KEYS: [&str; 3] = ["driver", "uri_env", "tables"];

/// A section `[backends.NAME]`.
#[derive(Debug, Clone, PartialEq)]
pub struct BackendSettings {
    /// What `procs` and messages call it.
    pub name: String,
    /// The file, line and key, for messages.
    pub place: String,
    /// What it is.
    pub kind: BackendKind,
    /// The whole UTC dates that it answers for, if it says. Otherwise it answers for those that it holds.
    pub window: Option<Range<i64>>,
    /// Whether it may share dates with others that say so too, each holding different ids.
    pub sharded: bool,
    /// How long it may stay silent, if not the default of its kind.
    pub timeout: Option<Duration>,
}

/// How a back end is reached.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BackendKind {
    /// Another Ticklake server.
    Server {
        /// Its address.
        url: String,
        /// The environment variable that holds its token.
        token_env: Option<String>,
    },
    /// A SQL database.
    Sql(SqlSettings),
}

/// A SQL database, and the tables of it that take part.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SqlSettings {
    /// An ADBC driver, by name or path.
    pub driver: String,
    /// The environment variable that holds the database's URI.
    pub uri_env: String,
    /// By the names that requests use.
    pub tables: BTreeMap<String, SqlTable>,
}

/// A table of a SQL database.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SqlTable {
    /// Its name there, perhaps after a schema's and a dot.
    pub name: String,
    /// Its time column. A reference table has none.
    pub time: Option<String>,
    /// Its id column, which is given exactly when the time is.
    pub id: Option<String>,
    /// The column that gives the order of arrival.
    pub order: Option<String>,
}

/// The keys of one section.
struct Section<'a, 'i> {
    file: &'a File<'a>,
    key: String,
    value: &'a Spanned<DeValue<'i>>,
}

impl File<'_> {
    pub(super) fn backends(&self, value: &Spanned<DeValue<'_>>) -> Result<Vec<BackendSettings>> {
        let all = Section { file: self, key: "backends".to_owned(), value };
        let sections = all.entries()?;
        if sections.len() > MOST_BACKENDS {
            return Err(all.refuse(format!("there may be at most {MOST_BACKENDS}")));
        }
        sections.iter().map(|(name, section)| section.backend(name)).collect()
    }
}

impl Section<'_, '_> {
    fn backend(&self, name: &str) -> Result<BackendSettings> {
        if name == LOCAL {
            return Err(self.refuse("this is the name of the database's own tables; choose another"));
        }
        let kind = match (self.text("url")?, self.text("driver")?) {
            (Some(url), None) => {
                self.only(&[&SERVER_KEYS[..], &COMMON_KEYS].concat())?;
                BackendKind::Server { url, token_env: self.variable("token_env")? }
            }
            (None, Some(driver)) => {
                self.only(&[&SQL_KEYS[..], &COMMON_KEYS].concat())?;
                let tables = self.get("tables").ok_or_else(|| self.refuse("a driver needs tables"))?.entries()?;
                let tables = tables.iter().map(|(name, table)| Ok((name.clone(), table.sql_table(name)?)));
                let uri_env = self.variable("uri_env")?.ok_or_else(|| self.refuse("a driver needs uri_env"))?;
                BackendKind::Sql(SqlSettings { driver, uri_env, tables: tables.collect::<Result<_>>()? })
            }
            _ => {
                self.only(&[&SERVER_KEYS[..], &SQL_KEYS, &COMMON_KEYS].concat())?;
                return Err(self.refuse("give either url, for a Ticklake server, or driver, for a SQL database"));
            }
        };
        let (from, until) = (self.midnight("from")?, self.midnight("until")?);
        let window = from.or(until).map(|_| from.unwrap_or(ALL_TIME.start)..until.unwrap_or(ALL_TIME.end));
        if window.as_ref().is_some_and(Range::is_empty) {
            return Err(self.refuse("from must be before until"));
        }
        let timeout = self.read("timeout", "a number of seconds above 0", |value| {
            let seconds = value.as_float().map(|float| float.as_str());
            let seconds = seconds.or(value.as_integer().filter(|int| int.radix() == 10).map(|int| int.as_str()))?;
            Duration::try_from_secs_f64(seconds.parse().ok()?).ok().filter(|timeout| !timeout.is_zero())
        })?;
        let sharded = self.read("sharded", "true or false", |value| value.as_bool())?.unwrap_or(false);
        Ok(BackendSettings { name: name.to_owned(), place: self.place(), kind, window, sharded, timeout })
    }

    fn sql_table(&self, name: &str) -> Result<SqlTable> {
        self.only(&["name", "time", "id", "order"])?;
        let (time, id) = (self.text("time")?, self.text("id")?);
        if time.is_some() != id.is_some() {
            return Err(self.refuse("give both time and id or, for a reference table, neither"));
        }
        Ok(SqlTable { name: self.text("name")?.unwrap_or(name.to_owned()), time, id, order: self.text("order")? })
    }

    fn place(&self) -> String {
        self.file.place(self.value.span().start, &self.key)
    }

    fn refuse(&self, why: impl Into<String>) -> Error {
        Error::invalid(why).about(self.place())
    }

    fn entries(&self) -> Result<Vec<(String, Self)>> {
        let refusal = || self.refuse(format!("expected keys, under a heading such as [{}]", self.key));
        let names = self.value.get_ref().as_table().ok_or_else(refusal)?.keys().map(|name| name.get_ref());
        Ok(names.filter_map(|name| Some((name.to_string(), self.get(name)?))).collect())
    }

    fn get(&self, name: &str) -> Option<Self> {
        Some(Self { file: self.file, key: format!("{}.{name}", self.key), value: self.value.get_ref().get(name)? })
    }

    fn only(&self, keys: &[&str]) -> Result<()> {
        let Some((name, unknown)) = self.entries()?.into_iter().find(|(name, _)| !keys.contains(&name.as_str())) else {
            return Ok(());
        };
        Err(unknown.refuse(format!("this is not one of {}", keys.join(", "))).suggest(&name, keys))
    }

    fn read<T>(&self, name: &str, expected: &str, read: impl Fn(&DeValue<'_>) -> Option<T>) -> Result<Option<T>> {
        let read =
            |entry: Self| read(entry.value.get_ref()).ok_or_else(|| entry.refuse(format!("expected {expected}")));
        self.get(name).map(read).transpose()
    }

    fn text(&self, name: &str) -> Result<Option<String>> {
        self.read(name, "text in quotes", |value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned))
    }

    fn variable(&self, name: &str) -> Result<Option<String>> {
        let is_name = |text: &&str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        self.read(name, "the name of an environment variable", |value| {
            value.as_str().filter(is_name).map(str::to_owned)
        })
    }

    fn midnight(&self, name: &str) -> Result<Option<i64>> {
        self.read(name, "a date such as 2024-01-01", |value| {
            let text = value.as_datetime().map(ToString::to_string).or(value.as_str().map(str::to_owned))?;
            parse_date(text.as_bytes()).map(midnight)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use ticklake_core::time::DAY;

    use super::*;
    use crate::Settings;

    fn parse(text: &str) -> Result<Vec<BackendSettings>> {
        Settings::parse(text, Path::new("ticklake.toml")).map(|settings| settings.backends)
    }

    #[test]
    fn both_kinds_are_read_in_their_order() {
        let text = "[backends.z]\nurl = 'http://h'\nuntil = 1970-01-03\ntimeout = 0.5\n\
                    [backends.a]\ndriver = 'duckdb'\nuri_env = 'U'\nsharded = true\ntables.t = { time = 'ts', id = 's' }";
        let [server, sql] = &parse(text).unwrap()[..] else { panic!("two back ends") };
        assert_eq!(server.kind, BackendKind::Server { url: "http://h".into(), token_env: None });
        assert_eq!(
            (&server.window, server.timeout),
            (&Some(ALL_TIME.start..2 * DAY), Some(Duration::from_millis(500)))
        );
        let table = SqlTable { name: "t".into(), time: Some("ts".into()), id: Some("s".into()), order: None };
        let tables = [("t".to_owned(), table)].into();
        assert_eq!(sql.kind, BackendKind::Sql(SqlSettings { driver: "duckdb".into(), uri_env: "U".into(), tables }));
        assert_eq!((&sql.window, sql.sharded), (&None, true));
    }

    #[test]
    fn a_refusal_names_the_key_and_never_its_value() {
        let cases = [
            ("", "backends.b: give either url"),
            ("url = 'u'\ndriver = 'd'", "backends.b: give either url"),
            ("url = https://me:secret@h", "line 2: url: "),
            ("uri = 'secret'", "backends.b.uri: this is not one of"),
            ("url = 'u'\ntoken = 'secret'", "line 3: backends.b.token: this is not one of url, token_env"),
            ("url = 'u'\ntoken_env = 'a-secret'", "backends.b.token_env: expected the name of an environment variable"),
            ("url = 'u'\nfrom = 2024-01-01T10:00:00", "backends.b.from: expected a date"),
            ("url = 'u'\nfrom = 2024-01-01\nuntil = '2024.01.01'", "backends.b: from must be before until"),
            ("url = 'u'\ntimeout = -1", "backends.b.timeout: expected a number of seconds"),
            ("driver = 'd'\nuri_env = 'U'\ntables.t = { time = 't' }", "backends.b.tables.t: give both time and id"),
            ("url = 'u'\n[backends.local]", "backends.local: this is the name of the database's own tables"),
        ];
        for (text, want) in cases {
            let message = parse(&format!("[backends.b]\n{text}")).unwrap_err().to_string();
            assert!(message.contains(want) && !message.contains("secret"), "{message}");
        }
    }
}
