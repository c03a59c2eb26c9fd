//! Standard output and standard error, and the words for amounts.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use ticklake::{Error, Result};

/// Standard output, which remembers whether its reader has left, as `head` does: that is no failure.
#[derive(Default)]
pub(crate) struct Output {
    is_closed: bool,
}

impl Output {
    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub(crate) fn print(&mut self, text: impl Display) -> Result<()> {
        let written = self.write_all(text.to_string().as_bytes()).and_then(|()| self.flush());
        written.map_err(|error| Error::io(Path::new("standard output"), error))
    }

    fn watch<T>(&mut self, outcome: io::Result<T>) -> io::Result<T> {
        outcome.inspect_err(|error| self.is_closed |= error.kind() == io::ErrorKind::BrokenPipe)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.watch(io::stdout().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.watch(io::stdout().flush())
    }
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if no one is reading.
pub(crate) fn say(message: impl Display) {
    writeln!(io::stderr(), "{message}").ok();
}

/// `1 row` or `1,200 rows`.
pub(crate) fn rows(count: u64) -> String {
    counted(count as usize, "row")
}

/// `1 file` or `1,200 files`.
pub(crate) fn counted(count: usize, thing: &str) -> String {
    format!("{} {thing}{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

/// `2024-01-02` or `2024-01-02 to 2024-01-08`, for dates in order.
pub(crate) fn date_range<'a>(mut dates: impl DoubleEndedIterator<Item = &'a String>) -> Option<String> {
    let first = dates.next()?;
    Some(dates.next_back().map_or_else(|| first.clone(), |last| format!("{first} to {last}")))
}

/// Reads `90s`, `10m` or a number of milliseconds.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let duration = text
        .parse()
        .map(Duration::from_millis)
        .ok()
        .or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "expected a time above 0, such as 90s or 10m".to_owned())
}

/// What a progress bar counts.
pub(crate) const BYTES: &str = "{decimal_bytes}/{decimal_total_bytes}";
pub(crate) const DATES: &str = "{pos}/{len} dates";
pub(crate) const FILES: &str = "{pos}/{len} files";

/// Shows a bar, on a terminal, for work that reports how much is done of how much.
pub(crate) fn with_progress<T>(counts: &str, work: impl FnOnce(&dyn Fn(u64, u64)) -> T) -> T {
    let style = ProgressStyle::with_template(&format!("{{wide_bar}} {counts}, {{eta}} left"));
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    let result = work(&|done, all| {
        bar.set_length(all);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    result
}
