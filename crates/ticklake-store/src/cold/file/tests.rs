//! Random tables are written, and read back both here and by the Parquet library, which shares no code with this.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::Array;
use fastrand::Rng;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use ticklake_core::time::Zone;
use ticklake_core::{Batch, Column, Context, Field, Limits, NULL, Result, Segment, Table, Text, Type};

use super::{ColdFile, GROUP_ROWS, PAGE_ROWS, encode, read_whole};
use crate::LocalDisk;
use crate::cold::place::Place;
use crate::compact::all_rows;
use crate::layout::Folder;
use crate::manifest::SegmentEntry;
use crate::segment::{SegmentFile, write_segment};

/// Values that come in stretches of one kind: constant, few, rising, or of any width. So do the nulls.
fn column(ty: Type, rows: usize, rng: &mut Rng) -> Column {
    let (kind, nulls, mut words) = (rng.u8(..5), rng.u8(..4), Vec::with_capacity(rows));
    let (shift, mut last) = (rng.u32(..64), i64::from(rng.i16(..)));
    while words.len() < rows {
        let (nulls, is_constant) = (if nulls == 1 { rng.u8(1..5) } else { nulls }, rng.u8(..4) == 0);
        for _ in 0..rng.usize(1..200).min(rows - words.len()) {
            last = match kind {
                _ if is_constant => last,
                0 => rng.i64(..3).rem_euclid(3),
                1 => rng.i64(0..700) * 1_000_003,
                2 => last + rng.i64(0..1000),
                _ => rng.i64(..) >> shift,
            };
            words.push(if nulls == 3 || (nulls == 2 && rng.bool()) { NULL } else { last });
        }
    }
    let map =
        |of: fn(i64) -> i64| words.iter().map(|&word| if word == NULL { NULL } else { of(word) }).collect::<Vec<_>>();
    match ty {
        Type::Boolean => Column::ints(ty, map(|word| word & 1)),
        Type::Int | Type::Date => Column::ints(ty, map(|word| (word as i32).into())),
        Type::Float => {
            let float = |&word: &i64| match word {
                NULL => f64::NAN,
                1 => -0.0,
                2 => f64::INFINITY,
                _ => word as f64 / 7.0,
            };
            Column::floats(words.iter().map(float).collect::<Vec<_>>())
        }
        Type::Symbol | Type::String => {
            let text = |&word: &i64| if word == NULL { String::new() } else { format!("é{}", word % 5000) };
            Column::text(ty, Text::plain(words.iter().map(text)))
        }
        _ => Column::ints(ty, words),
    }
}

/// One segment in both tiers.
struct Both {
    _home: tempfile::TempDir,
    folder: Folder,
    table: Table,
    hot: SegmentFile,
    entry: SegmentEntry,
    file: Vec<u8>,
}

impl Both {
    fn new(rows: usize, rng: &mut Rng) -> Self {
        let (home, context) = (tempfile::tempdir().unwrap(), Context::new(Limits { threads: 1, memory: 1 << 30 }));
        let folder = Folder { disk: Arc::new(LocalDisk), path: home.path().into() };
        folder.create(&folder.segments()).unwrap();
        let (ids, span) = (rng.usize(1..40), 1_i64 << rng.u32(4..44));
        let keys = [
            ("t".to_owned(), Column::ints(Type::Timestamp, (0..rows).map(|_| rng.i64(0..span)).collect::<Vec<_>>())),
            ("id".to_owned(), Column::symbols((0..rows).map(|_| "x".repeat(rng.usize(..ids) * rng.usize(..2))))),
        ];
        let others = Type::STORED.map(|ty| (ty.name().to_owned(), column(ty, rows, rng)));
        let batch = Batch::from_columns(keys.into_iter().chain(others));
        let table =
            Table { name: "t".into(), schema: batch.schema().clone(), time: Some("t".into()), id: Some("id".into()) };
        let hot = write_segment(&folder, "a.seg".into(), &table, &[batch], &context).unwrap();
        let open = SegmentFile::open(&folder, &hot).unwrap();
        let file = encode(&open, &table, &context).unwrap();
        let entry = SegmentEntry { file: "a.parquet".into(), bytes: file.len() as u64, ..hot };
        Self { _home: home, folder, table, hot: open, entry, file }
    }

    fn store(&self, contents: &[u8]) -> Place<'_> {
        let place = Place::of(&self.folder, &self.entry.file).unwrap();
        std::fs::write(place.path(), contents).unwrap();
        place
    }

    fn fields(&self) -> impl Iterator<Item = &Field> {
        self.table.schema.iter().filter(|field| field.name != "id")
    }

    /// Whether all that can be read of the cold file is as the hot one has it.
    fn is_same(&self, cold: &ColdFile) -> Result<bool> {
        let mut is_same = all_rows(cold, &self.table)?.columns() == all_rows(&self.hot, &self.table)?.columns();
        for field in self.fields() {
            is_same &= cold.extremes(field)? == self.hot.extremes(field)?;
        }
        Ok(is_same)
    }
}

fn some_rows(among: Range<usize>, rng: &mut Rng) -> Range<usize> {
    let start = rng.usize(among.clone());
    start..among.end.min(start + [0, 1, 50, 3 * PAGE_ROWS][rng.usize(..4)])
}

#[test]
fn a_cold_file_reads_as_its_segment_does() {
    let sizes = [1, 2, 33, 129, 1000, PAGE_ROWS, 2 * PAGE_ROWS + 1].repeat(4).into_iter().chain([GROUP_ROWS + 9000]);
    for (seed, rows) in (0..).zip(sizes) {
        let mut rng = Rng::with_seed(seed);
        let both = Both::new(rows, &mut rng);
        let (hot, cold) = (&both.hot, ColdFile::open(&both.store(&both.file), &both.entry).unwrap());
        assert!(both.is_same(&cold).unwrap(), "seed {seed}");
        for field in both.fields() {
            let ranges: Vec<_> = (0..rng.usize(..5)).map(|_| some_rows(0..rows, &mut rng)).collect();
            let [got, want] = [cold.read(field, &ranges), hot.read(field, &ranges)].map(Result::unwrap);
            assert!(got == want, "seed {seed}: {field:?} at {ranges:?}");
        }
        for run in hot.bounds().windows(2).flat_map(|run| std::iter::repeat_n(run[0] as usize..run[1] as usize, 20)) {
            let (row, rows) = (rng.usize(run.clone()), some_rows(run, &mut rng));
            let time = hot.time_at(row).unwrap() + rng.i64(-1..=1);
            assert_eq!(cold.time_at(row), hot.time_at(row), "seed {seed}");
            assert_eq!(cold.search(rows.clone(), time), hot.search(rows, time), "seed {seed}");
        }

        let reader = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(both.file.clone())).unwrap();
        let theirs = reader.with_batch_size(rows).build().unwrap().next().unwrap().unwrap();
        for (got, want) in theirs.columns().iter().zip(all_rows(hot, &both.table).unwrap().into_columns()) {
            let ty = if want.ty() == Type::Symbol { Type::String } else { want.ty() };
            assert!(got.to_data() == want.with_type(ty).to_arrow(&Zone::UTC).unwrap().to_data(), "seed {seed}: {ty}");
        }
    }
}

#[test]
fn damage_gives_the_right_rows_or_an_error_that_names_the_file() {
    let both = Both::new(40, &mut Rng::with_seed(3));
    for place in 0..both.file.len() {
        let mut flipped = both.file.clone();
        flipped[place] ^= 1 << (place % 8);
        for contents in [&flipped, &both.file[..place]].into_iter().take(if place % 50 == 0 { 2 } else { 1 }) {
            let stored = both.store(contents);
            match ColdFile::open(&stored, &both.entry).and_then(|cold| both.is_same(&cold)) {
                Ok(is_same) => assert!(is_same, "byte {place}"),
                Err(error) => assert!(error.to_string().contains("a.parquet is damaged"), "byte {place}: {error}"),
            }
            assert!(read_whole(&stored, both.entry.bytes).is_err(), "byte {place} is not verified");
        }
    }
    assert!(read_whole(&both.store(&both.file), both.entry.bytes).is_ok());
}
