//! A column made of rows from several others of its type.

use std::ops::Range;

use arrow_buffer::ArrowNativeType;

use super::{Column, Data, NO_ROW, NULL, Text};
use crate::{Type, simd};

impl Column {
    /// Single rows. A cell is an index into `columns` and a row.
    pub fn gather(ty: Type, columns: &[&Self], cells: &[(u32, u32)]) -> Self {
        Self::combine(ty, columns, cells)
    }

    /// Ranges of rows, end to end. A piece is an index into `columns` and a range.
    pub fn splice(ty: Type, columns: &[&Self], pieces: &[(usize, Range<usize>)]) -> Self {
        Self::combine(ty, columns, pieces)
    }

    /// Lists of rows, end to end, with null for [`NO_ROW`]. Each list comes with an index into `columns`.
    pub fn pick(ty: Type, columns: &[&Self], lists: &[(usize, &[u32])]) -> Self {
        Self::combine(ty, columns, lists)
    }

    /// Whole columns, end to end.
    pub fn concat(ty: Type, columns: &[&Self]) -> Self {
        match columns {
            [only] => (*only).clone().with_type(ty),
            _ => {
                Self::splice(ty, columns, &columns.iter().map(|column| 0..column.len()).enumerate().collect::<Vec<_>>())
            }
        }
    }

    /// The listed rows, with null for [`NO_ROW`].
    #[must_use]
    pub fn take_or_null(&self, rows: &[u32]) -> Self {
        Self::pick(self.ty, &[self], &[(0, rows)])
    }

    fn combine(ty: Type, columns: &[&Self], rows: &(impl Selection + ?Sized)) -> Self {
        let has_gaps = rows.has_gaps();
        let data = match ty {
            Type::Float => {
                let sources: Vec<&[f64]> = columns.iter().map(|column| &column.as_floats()[..]).collect();
                Data::Floats(rows.of(&sources, f64::NAN).into())
            }
            Type::Symbol | Type::String => {
                let null = has_gaps.then(|| Text::plain([""]));
                Data::Text(combine_text(
                    &columns.iter().map(|each| each.as_text()).chain(&null).collect::<Vec<_>>(),
                    rows,
                ))
            }
            _ => {
                let sources: Vec<&[i64]> = columns.iter().map(|column| &column.as_ints()[..]).collect();
                Data::Ints(rows.of(&sources, NULL).into())
            }
        };
        Self::new(ty, data).null_free(!has_gaps && columns.iter().all(|column| column.null_free))
    }
}

/// If there are gaps, one of `texts` is null, which a sorted dictionary then has as its first code.
fn combine_text(texts: &[&Text], rows: &(impl Selection + ?Sized)) -> Text {
    let by_codes = |texts: Vec<Text>| {
        texts[0].with_codes(rows.of(&texts.iter().map(|text| &text.codes()[..]).collect::<Vec<_>>(), 0))
    };
    if let Some(texts) = Text::over_one_dictionary(texts) {
        return by_codes(texts);
    }
    let value = |(text, row): (usize, u32)| if row == NO_ROW { "" } else { texts[text].get(row as usize) };
    let values: Vec<&str> = rows.cells().map(value).collect();
    // Rows may repeat a long text, which is then not copied for each.
    let held: usize = texts.iter().map(|text| text.dictionary().entries().value_data().len()).sum();
    if values.iter().map(|value| value.len()).sum::<usize>() > held {
        by_codes(Text::unify(texts))
    } else {
        Text::plain(values)
    }
}

/// A way to list rows of several sources.
trait Selection {
    /// The rows' values.
    fn of<T: ArrowNativeType>(&self, sources: &[&[T]], null: T) -> Vec<T>;

    /// Each row's source, and its place there.
    fn cells(&self) -> impl Iterator<Item = (usize, u32)>;

    fn has_gaps(&self) -> bool {
        false
    }
}

impl Selection for [(u32, u32)] {
    fn of<T: ArrowNativeType>(&self, sources: &[&[T]], _: T) -> Vec<T> {
        self.iter().map(|&(source, row)| sources[source as usize][row as usize]).collect()
    }

    fn cells(&self) -> impl Iterator<Item = (usize, u32)> {
        self.iter().map(|&(source, row)| (source as usize, row))
    }
}

impl Selection for [(usize, Range<usize>)] {
    fn of<T: ArrowNativeType>(&self, sources: &[&[T]], _: T) -> Vec<T> {
        simd::concat(self.iter().map(|(source, rows)| &sources[*source][rows.clone()]))
    }

    fn cells(&self) -> impl Iterator<Item = (usize, u32)> {
        self.iter().flat_map(|(source, rows)| rows.clone().map(|row| (*source, row as u32)))
    }
}

impl Selection for [(usize, &[u32])] {
    fn of<T: ArrowNativeType>(&self, sources: &[&[T]], null: T) -> Vec<T> {
        let mut values = Vec::with_capacity(self.iter().map(|(_, rows)| rows.len()).sum());
        for &(source, rows) in self {
            let source = sources.get(source).copied().unwrap_or_default();
            values.extend(rows.iter().map(|&row| source.get(row as usize).copied().unwrap_or(null)));
        }
        values
    }

    fn cells(&self) -> impl Iterator<Item = (usize, u32)> {
        self.iter().flat_map(|&(source, rows)| rows.iter().map(move |&row| (source, row)))
    }

    fn has_gaps(&self) -> bool {
        self.iter().any(|(_, rows)| rows.contains(&NO_ROW))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_that_many_rows_pick_is_held_once() {
        let (long, rows) = ("z".repeat(1000), [0, NO_ROW, 1].repeat(1000));
        let picked = Column::text(Type::String, Text::plain([&long, "a"])).take_or_null(&rows);
        assert!(picked.as_text().iter().eq([&long, "", "a"].repeat(1000)));
        assert_eq!(picked.as_text().dictionary().len(), 3);
    }
}
