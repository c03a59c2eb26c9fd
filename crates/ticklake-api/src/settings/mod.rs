//! A database's `ticklake.toml`.
//!
//! Reading it checks its syntax and that of its expressions. Their columns are checked when a request uses the table,
//! which need not exist before then.

mod backends;

use std::collections::BTreeMap;
use std::path::Path;

pub use backends::{BackendKind, BackendSettings, LOCAL, SqlSettings, SqlTable};
use ticklake_core::{Error, Expr, Result};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const SECTIONS: [&str; 4] = ["analytics", "filters", "bars", "backends"];

/// A database's settings. The default is those of an empty file.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    analytics: ByTable,
    filters: ByTable,
    bars: BTreeMap<String, BarSettings>,
    backends: Vec<BackendSettings>,
}

/// A section `[bars.TABLE]`.
#[derive(Debug, Clone, Default)]
pub(crate) struct BarSettings {
    /// The minute columns to keep, and the place of that list for messages.
    pub(crate) only: Option<(Vec<String>, String)>,
    /// Over a minute's ticks.
    pub(crate) analytics: Vec<Definition>,
    /// Over a date's minute bars.
    pub(crate) day: Vec<Definition>,
    /// Over a bucket's bars.
    pub(crate) queries: Vec<Definition>,
}

type ByTable = BTreeMap<String, Vec<Definition>>;

/// A named q expression.
#[derive(Debug, Clone)]
pub(crate) struct Definition {
    pub(crate) name: String,
    /// The file, line and key, for messages.
    pub(crate) place: String,
    /// Kept as text, since `.z.p` differs from one request to the next.
    text: String,
}

impl Settings {
    /// Reads the text of the file at `path`.
    ///
    /// # Errors
    /// If the text is not TOML, a section is unknown or a value is not a q expression. The refusal names the file, the
    /// line and the key.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let file = File { text, path };
        let root = DeTable::parse(text).map_err(|cause| {
            let start = cause.span().unwrap_or_default().start;
            let line = text.lines().nth(file.line(start) - 1).unwrap_or_default();
            // The value is left out, since it may be a secret that was put here by mistake.
            let key = line.split('=').next().unwrap_or_default().trim();
            Error::invalid(cause.message()).about(file.place(start, &format!("{key:.100}")))
        })?;
        let mut settings = Self::default();
        for (key, value) in root.get_ref() {
            match key.get_ref().as_ref() {
                name @ "analytics" => settings.analytics = file.by_table(name, value)?,
                name @ "filters" => settings.filters = file.by_table(name, value)?,
                "bars" => settings.bars = file.bars(value)?,
                "backends" => settings.backends = file.backends(value)?,
                name => {
                    let refusal = Error::invalid(format!("this is not one of the sections {}", SECTIONS.join(", ")));
                    return Err(refusal.suggest(name, SECTIONS).about(file.place(key.span().start, name)));
                }
            }
        }
        Ok(settings)
    }

    /// The back ends, in the order of the file. A database that has any is a gateway.
    pub fn backends(&self) -> &[BackendSettings] {
        &self.backends
    }

    /// The analytics defined for a table.
    pub(crate) fn analytics(&self, table: &str) -> &[Definition] {
        self.analytics.get(table).map_or(&[], Vec::as_slice)
    }

    /// Whether a table has a section under `bars`.
    pub fn has_bars(&self, table: &str) -> bool {
        self.bars.contains_key(table)
    }

    pub(crate) fn bars(&self, table: &str) -> Option<&BarSettings> {
        self.bars.get(table)
    }

    /// The filter rules defined for a table.
    pub(crate) fn filters(&self, table: &str) -> &[Definition] {
        self.filters.get(table).map_or(&[], Vec::as_slice)
    }
}

impl Definition {
    /// Passes the expression to `check`, and blames a refusal on its place in the file.
    pub(crate) fn read<T>(&self, now: i64, check: impl FnOnce(&Expr) -> Result<T>) -> Result<T> {
        ticklake_q::parse(&self.text, now).and_then(|expr| check(&expr)).map_err(|error| error.about(&self.place))
    }
}

struct File<'a> {
    text: &'a str,
    path: &'a Path,
}

impl File<'_> {
    fn line(&self, byte: usize) -> usize {
        self.text.bytes().take(byte).filter(|byte| *byte == b'\n').count() + 1
    }

    fn place(&self, byte: usize, key: &str) -> String {
        format!("{}, line {}: {key}", self.path.display(), self.line(byte))
    }

    /// Reads the sections `[section.TABLE]`.
    fn by_table(&self, section: &str, tables: &Spanned<DeValue<'_>>) -> Result<ByTable> {
        let mut by_table = ByTable::new();
        for (table, definitions) in self.entries(section, section, tables)? {
            let key = format!("{section}.{}", table.get_ref());
            by_table.insert(table.get_ref().to_string(), self.definitions(section, &key, definitions)?);
        }
        Ok(by_table)
    }

    /// Reads the sections `[bars.TABLE]`.
    fn bars(&self, tables: &Spanned<DeValue<'_>>) -> Result<BTreeMap<String, BarSettings>> {
        const KEYS: [&str; 4] = ["only", "analytics", "day", "queries"];
        let mut by_table = BTreeMap::new();
        for (table, section) in self.entries("bars", "bars", tables)? {
            let (parent, mut bars) = (format!("bars.{}", table.get_ref()), BarSettings::default());
            for (name, value) in self.entries("bars", &parent, section)? {
                let key = format!("{parent}.{}", name.get_ref());
                let place = self.place(name.span().start, &key);
                match name.get_ref().as_ref() {
                    "only" => {
                        let items = value.get_ref().as_array().map_or(std::slice::from_ref(value), |list| list);
                        let names: Option<Vec<String>> =
                            items.iter().map(|name| Some(name.get_ref().as_str()?.to_owned())).collect();
                        let refusal =
                            || Error::invalid("expected a list of names, such as [\"lastPrice\"]").about(&place);
                        // As in a request, an empty list is one that is not given.
                        bars.only = Some((names.ok_or_else(refusal)?, place)).filter(|_| !items.is_empty());
                    }
                    "analytics" | "day" | "queries" if !value.get_ref().is_table() => {
                        return Err(Error::invalid(format!("expected named expressions, under the heading [{key}]"))
                            .about(place));
                    }
                    "analytics" => bars.analytics = self.definitions("bars", &key, value)?,
                    "day" => bars.day = self.definitions("bars", &key, value)?,
                    "queries" => bars.queries = self.definitions("bars", &key, value)?,
                    other => {
                        return Err(Error::invalid(format!("this is not one of {}", KEYS.join(", ")))
                            .suggest(other, KEYS)
                            .about(place));
                    }
                }
            }
            by_table.insert(table.get_ref().to_string(), bars);
        }
        Ok(by_table)
    }

    fn definitions(&self, section: &str, key: &str, entries: &Spanned<DeValue<'_>>) -> Result<Vec<Definition>> {
        self.entries(section, key, entries)?
            .iter()
            .map(|(name, value)| self.definition(key, name.get_ref(), value))
            .collect()
    }

    fn entries<'v, 'i>(&self, section: &str, key: &str, value: &'v Spanned<DeValue<'i>>) -> Result<&'v DeTable<'i>> {
        value.get_ref().as_table().ok_or_else(|| {
            Error::invalid(format!("{section} belong to a table, under a heading such as [{section}.trade]"))
                .about(self.place(value.span().start, key))
        })
    }

    fn definition(&self, parent: &str, name: &str, value: &Spanned<DeValue<'_>>) -> Result<Definition> {
        let place = self.place(value.span().start, &format!("{parent}.{name}"));
        let text = value.get_ref().as_str();
        let text = text.ok_or_else(|| Error::invalid("expected a q expression in quotes").about(&place))?;
        let definition = Definition { name: name.to_owned(), place, text: text.to_owned() };
        definition.read(0, |_| Ok(()))?;
        Ok(definition)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Settings> {
        Settings::parse(text, Path::new("ticklake.toml"))
    }

    #[test]
    fn a_refusal_names_the_line_and_key() {
        let cases = [
            ("\n[analytic.trade]", "line 2: analytic: this is not one of the sections", "did you mean \"analytics\"?"),
            ("[filters]\nbig = \"volume>1\"", "line 2: filters.big: filters belong to a table", "[filters.trade]"),
            ("[analytics.t]\na = \"1\"\nb = 2", "line 3: analytics.t.b: expected a q expression", "in quotes"),
            ("[analytics.t]\na = \"(max x\"", "line 2: analytics.t.a: at character 7 of '(max x'", "the text ends"),
            ("[filters.t]\na = \"1b\"\na = \"0b\"", "line 3: a:", "duplicate key"),
            ("[bars.t]\nonly = [1]", "line 2: bars.t.only: expected a list of names", "[\"lastPrice\"]"),
            ("[bars.t]\n[bars.t.days]", "line 2: bars.t.days: this is not one of", "did you mean \"day\"?"),
            ("[bars.t]\nday = 'max x'", "line 2: bars.t.day: expected named expressions", "[bars.t.day]"),
            ("[bars.t.queries]\na = '(max x'", "line 2: bars.t.queries.a: at character 7", "the text ends"),
            ("[bars]\nonly = ['a']", "line 2: bars.only: bars belong to a table", "[bars.trade]"),
        ];
        for (text, start, end) in cases {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.starts_with(&format!("ticklake.toml, {start}")) && message.ends_with(end), "{message}");
        }
    }

    #[test]
    fn definitions_belong_to_their_table() {
        let settings = parse("\u{feff}[analytics.a]\r\nx = 'max p'\r\n[bars.a]\r\nonly = []\r\n[backends]").unwrap();
        assert_eq!(
            [settings.analytics("a").len(), settings.analytics("b").len(), settings.filters("a").len()],
            [1, 0, 0]
        );
    }
}
