//! Text in aligned columns.

use std::fmt::{self, Display};

use unicode_width::UnicodeWidthStr;

/// The side of its column that text keeps to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Align {
    /// For words and times.
    Left,
    /// For numbers.
    Right,
}

/// Columns of text under their headings, laid out for a terminal by [`Display`].
///
/// ```
/// use ticklake::{Align, TextTable};
///
/// let table = TextTable::default().column("sym", Align::Left, ["ACME", "X"]).column("n", Align::Right, [7, 120]);
/// assert_eq!(table.to_string(), "sym     n\n----  ---\nACME    7\nX     120\n");
/// ```
#[derive(Debug, Clone, Default)]
pub struct TextTable {
    /// Each column's lines, all padded to one width.
    columns: Vec<Vec<String>>,
}

impl TextTable {
    /// Adds a column. Control characters are shown as escapes, so that no value can command the terminal.
    #[must_use]
    pub fn column(mut self, heading: &str, align: Align, cells: impl IntoIterator<Item = impl Display>) -> Self {
        let mut lines = vec![printable(heading)];
        lines.extend(cells.into_iter().map(|cell| printable(&cell.to_string())));
        let width = lines.iter().map(|line| line.width()).max().unwrap_or(0);
        lines.insert(1, "-".repeat(width));
        for line in &mut lines {
            let padding = " ".repeat(width - line.width());
            line.insert_str(if align == Align::Right { 0 } else { line.len() }, &padding);
        }
        self.columns.push(lines);
        self
    }
}

fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

impl Display for TextTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for line in 0..self.columns.iter().map(Vec::len).min().unwrap_or(0) {
            let cells: Vec<&str> = self.columns.iter().map(|column| column[line].as_str()).collect();
            writeln!(f, "{}", cells.join("  ").trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_and_control_characters_keep_the_columns_straight() {
        let table = TextTable::default().column("sym", Align::Left, ["東京", "a\nb", "\u{1b}"]);
        let want = "sym     n\n------  -\n東京    1\na\\nb    2\n\\u{1b}  3\n";
        assert_eq!(table.column("n", Align::Right, 1..=3).to_string(), want);
    }
}
