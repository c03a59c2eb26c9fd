//! A batch as 64-bit words, laid out as the engine holds it, so that neither end converts a number or makes a bitmap.
//!
//! After the number of rows come the columns. A column of text is the number of its entries, their offsets, their bytes
//! and each row's code. Every list is padded to whole words.

use arrow_array::LargeStringArray;
use arrow_buffer::{ArrowNativeType, Buffer, OffsetBuffer, ScalarBuffer};
use ticklake_core::{Batch, Column, Data, Dictionary, Schema, Text, Type};

pub(super) fn write(batch: &Batch, bytes: &mut Vec<u8>) {
    fn list<T: bytemuck::Pod>(values: &[T], bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(bytemuck::cast_slice(values));
        bytes.resize(bytes.len() + size_of_val(values).next_multiple_of(8) - size_of_val(values), 0);
    }
    list(&[batch.rows() as i64], bytes);
    for column in batch.columns() {
        match column.data() {
            Data::Ints(values) => list(values, bytes),
            Data::Floats(values) => list(values, bytes),
            Data::Text(text) => {
                // Entries that no row uses are worth leaving out only if they are many beside the rows.
                let text = match column.ty() {
                    _ if text.dictionary().len() * 16 <= batch.rows() => text.clone(),
                    Type::Symbol => text.compacted(),
                    _ => Text::plain(text.iter()),
                };
                let (entries, count) = (text.dictionary().entries(), text.dictionary().len());
                let (first, last) = (entries.value_offsets()[0], entries.value_offsets()[count]);
                list(&[count as i64], bytes);
                list(&entries.value_offsets().iter().map(|offset| offset - first).collect::<Vec<_>>(), bytes);
                list(&entries.value_data()[first as usize..last as usize], bytes);
                list(text.codes(), bytes);
            }
        }
    }
}

/// The batch that some words hold, unless they are not one of this schema.
pub(super) fn read(words: Vec<i64>, schema: &Schema) -> Option<Batch> {
    let mut rest = Words(Buffer::from_vec(words));
    let rows = rest.count()?;
    let mut column = |ty: Type| match ty {
        Type::Float => Some(Column::floats(rest.list::<f64>(rows)?)),
        Type::Symbol | Type::String => Some(Column::text(ty, rest.text(rows)?)),
        _ => Some(Column::ints(ty, rest.list::<i64>(rows)?)),
    };
    let columns = schema.iter().map(|field| column(field.ty)).collect::<Option<_>>()?;
    rest.0.is_empty().then(|| Batch::new(schema.clone(), columns, rows))
}

struct Words(Buffer);

impl Words {
    fn list<T: ArrowNativeType>(&mut self, count: usize) -> Option<ScalarBuffer<T>> {
        let bytes =
            count.checked_mul(size_of::<T>())?.checked_next_multiple_of(8).filter(|bytes| *bytes <= self.0.len())?;
        let values = ScalarBuffer::new(self.0.clone(), 0, count);
        self.0.advance(bytes);
        Some(values)
    }

    fn count(&mut self) -> Option<usize> {
        u32::try_from(self.list::<i64>(1)?[0]).ok().map(|count| count as usize)
    }

    fn text(&mut self, rows: usize) -> Option<Text> {
        let entries = self.count()?;
        let offsets = self.list::<i64>(entries + 1).filter(|offsets| offsets[0] == 0 && offsets.is_sorted())?;
        let bytes = self.list::<u8>(offsets[entries] as usize)?;
        // A dictionary outlives its batch, and would keep the whole frame in memory.
        let (offsets, bytes) = (OffsetBuffer::new(offsets.to_vec().into()), bytes.to_vec().into());
        let dictionary = Dictionary::new(LargeStringArray::try_new(offsets, bytes, None).ok()?);
        let is_known =
            |codes: &ScalarBuffer<u32>| codes.iter().copied().max().is_none_or(|code| (code as usize) < entries);
        Some(Text::new(self.list::<u32>(rows).filter(is_known)?, dictionary))
    }
}

#[cfg(test)]
mod tests {
    use ticklake_core::NULL;

    use super::*;

    fn sample() -> (Batch, Vec<i64>) {
        let batch = Batch::from_columns([
            ("t", Column::ints(Type::Timestamp, vec![1, NULL, -3, 4])),
            ("s", Column::symbols(["b", "", "é", "unused"])),
            ("x", Column::floats(vec![f64::NAN, f64::INFINITY, 0.5, 1.0])),
            ("n", Column::text(Type::String, Text::plain(["nine long", "a", "a", "unused"]))),
        ]);
        let (batch, mut bytes) = (batch.slice(0..3), Vec::new());
        write(&batch, &mut bytes);
        assert!(!bytes.windows(6).any(|window| window == b"unused"));
        (batch, bytemuck::pod_collect_to_vec(&bytes))
    }

    #[test]
    fn rows_come_back_as_they_went() {
        let (batch, words) = sample();
        assert_eq!(read(words, batch.schema()), Some(batch));
    }

    #[test]
    fn damaged_words_are_refused_or_can_be_read() {
        let ((batch, words), mut random) = (sample(), fastrand::Rng::with_seed(8));
        for length in 0..words.len() {
            assert_eq!(read(words[..length].to_vec(), batch.schema()), None);
        }
        for _ in 0..5000 {
            let mut words = words.clone();
            let place = random.usize(..words.len());
            words[place] =
                [random.i64(-2..40), random.i64(..), i64::MAX, words[place] ^ 1 << random.u32(..64)][random.usize(..4)];
            // Comparing reads every value.
            read(words, batch.schema()).inspect(|read| assert_eq!(read, read));
        }
    }
}
