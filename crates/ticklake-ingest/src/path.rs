//! The date and the id in a file's path.

use regex_lite::Regex;
use ticklake_core::time::{parse_date, show_date};
use ticklake_core::{Error, Result};

/// The end of a path, such as `{sym}/{date}_trade.zip`.
pub(crate) struct PathPattern {
    pub(crate) text: String,
    regex: Regex,
}

/// What a path tells.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Told {
    pub(crate) date: Option<String>,
    pub(crate) id: Option<String>,
}

const PLACEHOLDERS: [(&str, &str); 4] = [
    ("{date}", r"(?<year>\d{4})[-./_]?(?<month>\d\d)[-./_]?(?<day>\d\d)"),
    ("{sym}", "(?<sym>[^/]+?)"),
    ("{SYM}", "(?<SYM>[^/]+?)"),
    ("*", "[^/]*"),
];

impl PathPattern {
    pub(crate) fn new(text: &str) -> Result<Self> {
        let escape = regex_lite::escape;
        let regex = PLACEHOLDERS.iter().fold(escape(text), |regex, (name, part)| regex.replace(&escape(name), part));
        let regex = Regex::new(&format!(r"(?i)(?:^|/){regex}(?:\.gz|\.zst|\.zip)?$")).ok();
        let regex = regex.filter(|regex| !regex.as_str().contains(r"\{")).ok_or_else(|| {
            Error::invalid(format!("--path: \"{text}\" may have {{date}} and {{sym}} or {{SYM}}, each once, and *"))
        })?;
        Ok(Self { text: text.to_owned(), regex })
    }

    /// Reads a path whose parts are separated by `/`.
    pub(crate) fn read(&self, path: &str) -> Option<Told> {
        let found = self.regex.captures(path)?;
        let date = match found.name("year") {
            Some(_) => Some(parse_date([&found["year"], &found["month"], &found["day"]].join("-").as_bytes())?),
            None => None,
        };
        let in_capitals = found.name("SYM").map(|id| id.as_str().to_uppercase());
        let id = found.name("sym").map(|id| id.as_str().to_owned()).or(in_capitals);
        Some(Told { date: date.map(show_date), id })
    }
}
