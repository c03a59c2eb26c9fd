//! An answer laid out for people.

use std::collections::VecDeque;
use std::io::Write;

use ticklake_core::time::Zone;
use ticklake_core::{Batch, Column, Result, Schema, Type};

use super::cells::{Cells, Spelling};
use super::{Align, TextTable, unwritten};
use crate::Answer;

/// The longest result that is shown whole: a day of five-minute bars fits.
const WHOLE: usize = 300;
/// How many rows are shown at each end of a longer one.
const END: usize = 10;

struct Plain;

impl Spelling for Plain {
    const NULL: &str = "";
    const QUOTE: &str = "";

    fn text(out: &mut Vec<u8>, text: &str) {
        out.extend_from_slice(text.as_bytes());
    }
}

pub(super) fn write(answer: Answer, out: &mut dyn Write) -> Result<()> {
    let (schema, zones) = (answer.columns().clone(), answer.zones().clone());
    // Single rows, as slices: joining batches would merge their dictionaries.
    let (mut shown, mut total) = (VecDeque::new(), 0);
    for batch in answer.map(Ok) {
        let batch = batch?;
        let rows = batch.rows();
        let wanted = (0..rows.min(WHOLE)).chain(rows.saturating_sub(END).max(WHOLE)..rows);
        shown.extend(wanted.map(|row| batch.slice(row..row + 1)));
        total += rows;
        if total > WHOLE {
            shown.drain(END..shown.len() - END);
        }
    }

    let table = lay_out(&schema, shown.make_contiguous(), &zones, (total > WHOLE).then_some(END));
    let footer = match total {
        1 => "1 row".to_owned(),
        0..=WHOLE => format!("{total} rows"),
        _ => format!("{total} rows, of which these are the first and last {END}; --format csv gives them all"),
    };
    out.write_all(format!("{table}({footer})\n").as_bytes()).map_err(unwritten)
}

/// Lays out batches of one row each, with dots before the row `cut_at`.
pub(crate) fn lay_out(schema: &Schema, rows: &[Batch], zones: &[Zone], cut_at: Option<usize>) -> TextTable {
    let mut columns = Vec::new();
    for (index, zone) in zones.iter().enumerate() {
        let values: Vec<&Column> = rows.iter().map(|row| &row.columns()[index]).collect();
        let mut cells = cells(&values, zone);
        if let Some(row) = cut_at {
            cells.insert(row, "...".to_owned());
        } else if rows.len() == 1 {
            // The lines of a lone row, such as buildquery's, cannot be taken for other rows.
            cells = cells[0].split('\n').map(str::to_owned).collect();
        }
        columns.push(cells);
    }
    let (mut table, lines) = (TextTable::default(), columns.iter().map(Vec::len).max().unwrap_or(0));
    for (field, mut cells) in schema.iter().zip(columns) {
        cells.resize(lines, String::new());
        table = table.column(&field.name, if field.ty.is_number() { Align::Right } else { Align::Left }, cells);
    }
    table
}

/// The text of a column's values, each of which is one row long.
fn cells(values: &[&Column], zone: &Zone) -> Vec<String> {
    let float = |value: &Column| {
        let float = (value.ty() == Type::Float).then(|| value.as_floats()[0]);
        // Beyond these, an exponent reads better.
        float.filter(|float| *float == 0.0 || (1e-9..1e15).contains(&float.abs()))
    };
    let places = values.iter().filter_map(|value| float(value)).map(places_to_show).max().unwrap_or(0);
    let cell = |value: &&Column| match float(value) {
        Some(float) => with_places(float, places),
        None => {
            let mut text = Vec::new();
            Cells::<Plain>::new(value, zone).write(&mut text, 0);
            String::from_utf8_lossy(&text).into_owned()
        }
    };
    values.iter().map(cell).collect()
}

/// As many decimal places as a value has, up to six, or to its sixth significant digit if that is further.
fn places_to_show(value: f64) -> usize {
    let most = (5.0 - value.abs().log10().floor()).clamp(6.0, 15.0) as usize;
    format!("{value:.most$}").trim_end_matches('0').split_once('.').map_or(0, |(_, places)| places.len())
}

fn with_places(value: f64, places: usize) -> String {
    // A value that needs no rounding is padded with zeros: more of its true digits would be binary noise.
    match value.to_string().split_once('.') {
        Some((whole, fraction)) if fraction.len() <= places => format!("{whole}.{fraction:0<places$}"),
        _ => format!("{value:.places$}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_of_floats_shares_its_decimal_places() {
        let cases: [(&str, &[f64], &[&str]); 6] = [
            ("prices", &[10.0, 10.5, 9.25, 0.0], &["10.00", "10.50", "9.25", "0.00"]),
            ("whole numbers", &[100.0, -3.0], &["100", "-3"]),
            ("the residue of a sum", &[0.1 + 0.2], &["0.3"]),
            ("six places", &[2.0 / 3.0, 123_456_789_012.1], &["0.666667", "123456789012.100000"]),
            ("six digits of a small value", &[0.000_012_345_678], &["0.0000123457"]),
            ("extremes", &[1e300, 1e-20, f64::INFINITY, f64::NAN, 1.5], &["1e+300", "1e-20", "Infinity", "", "1.5"]),
        ];
        for (why, values, want) in cases {
            let values: Vec<Column> = values.iter().map(|value| Column::floats(vec![*value])).collect();
            assert_eq!(cells(&values.iter().collect::<Vec<_>>(), &Zone::UTC), want, "{why}");
        }
    }
}
