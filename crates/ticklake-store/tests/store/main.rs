//! The store's promises: a write is whole or absent, a reported write survives power loss, and damage is never served.

mod crashes;
mod damage;
mod log;
mod reclaim;
mod simulated_disk;
mod sweep;
mod writers;

use std::sync::Arc;

use ticklake_core::time::{ALL_TIME, DAY};
use ticklake_core::{Batch, Catalog, Column, Context, Field, Limits, Result, Segment, Table, Text, Type, Value};
use ticklake_store::{Load, Store, WriteMode};

/// A tick's id, time and size.
type Tick = (String, i64, i64);

fn tick(id: &str, day: i64, size: i64) -> Tick {
    (id.to_owned(), day * DAY, size)
}

/// One thread, so that file operations come in the same order every time.
fn context(memory: usize) -> Context {
    Context::new(Limits { threads: 1, memory })
}

fn batch(ticks: &[Tick]) -> Batch {
    Batch::from_columns([
        ("time", Column::ints(Type::Timestamp, ticks.iter().map(|tick| tick.1).collect::<Vec<_>>())),
        ("sym", Column::symbols(ticks.iter().map(|tick| &tick.0))),
        ("size", Column::ints(Type::Long, ticks.iter().map(|tick| tick.2).collect::<Vec<_>>())),
        ("note", Column::text(Type::String, Text::plain(ticks.iter().map(|tick| tick.2.to_string())))),
    ])
}

fn table() -> Table {
    Table {
        name: "trade".into(),
        schema: batch(&[]).schema().clone(),
        time: Some("time".into()),
        id: Some("sym".into()),
    }
}

fn write(store: &Store, ticks: &[Tick], mode: WriteMode, load: Option<&Load>) -> Result<u64> {
    let mut transaction = store.begin(table(), mode, &context(1 << 30))?;
    transaction.append(&batch(ticks), load)?;
    Ok(transaction.commit()?.rows)
}

fn append(store: &Store, ticks: &[Tick], key: Option<&str>) -> Result<bool> {
    store.append(&table(), &[batch(ticks)], key, &context(1 << 30))
}

/// How many rounds to run: few, unless `TICKLAKE_LONG` is set.
fn scaled(quick: usize, long: usize) -> usize {
    if std::env::var_os("TICKLAKE_LONG").is_some() { long } else { quick }
}

/// Every tick, by id, then time, then arrival.
fn read(catalog: &dyn Catalog) -> Result<Vec<Tick>> {
    read_segments(&catalog.segments("trade", ALL_TIME)?)
}

fn read_segments(segments: &[Arc<dyn Segment>]) -> Result<Vec<Tick>> {
    let mut ticks = Vec::new();
    for segment in segments {
        for (id, run) in segment.ids().iter().zip(segment.bounds().windows(2)) {
            let rows = run[0] as usize..run[1] as usize;
            let column = |name, ty| segment.read(&Field::new(name, ty), std::slice::from_ref(&rows));
            let (times, sizes, notes) =
                (column("time", Type::Timestamp)?, column("size", Type::Long)?, column("note", Type::String)?);
            for row in 0..rows.len() {
                assert_eq!(notes.value(row), Value::Text(sizes.as_ints()[row].to_string()));
                ticks.push((id.to_owned(), times.as_ints()[row], sizes.as_ints()[row]));
            }
        }
    }
    ticks.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
    Ok(ticks)
}

fn latest(store: &Store) -> Vec<Tick> {
    read(&*store.snapshot().unwrap()).unwrap()
}
