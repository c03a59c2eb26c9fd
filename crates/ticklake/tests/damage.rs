//! Random bit flips, truncations and deletions. A query gives the right answer, or an error that names the file.

#[allow(dead_code)]
mod support;

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::{Value as Json, json};
use support::Row;
use ticklake::{AppendOptions, BarOptions, Database, IngestOptions, Input, Result, TierOptions};

/// A cold date, a hot one of several blocks, one with late ticks, bars, a reference table, keys and a log.
fn build(database: &Database, rng: &mut Rng) -> Result<()> {
    let mut ticks = |date: u8, count: usize| {
        let mut tick = || {
            let (minute, id) = (rng.u8(10..20), rng.char('A'..='D'));
            format!("2024-01-0{date}T10:{minute}:00,{id},{},{},{}\n", rng.u8(..), rng.u8(..), rng.char('X'..='Z'))
        };
        format!("time,sym,price,volume,venue\n{}", (0..count).map(|_| tick()).collect::<String>())
    };
    let ingest = |table, text: String, reference| {
        let input = Input::Bytes("text".into(), Box::new(std::io::Cursor::new(text)));
        database.ingest(table, vec![input], &IngestOptions { reference, ..IngestOptions::default() }, &|_, _| ())
    };
    let append = |text: String, key: &str| {
        database.append("trade", text.as_str().into(), &AppendOptions { key: Some(key.into()), ..Default::default() })
    };
    for (date, count) in [(2, 300), (3, 9000), (4, 200), (4, 50)] {
        ingest("trade", ticks(date, count), false)?;
    }
    ingest("Instrument", "sym,name\nA,Acme\nB,Bolt\n".into(), true)?;
    append(ticks(4, 20), "flushed")?;
    database.generate_bars("trade", &BarOptions::default(), &|_, _| ())?;
    database.tier(&TierOptions { before: Some("2024-01-03".into()), ..TierOptions::default() }, &|_, _| ())?;
    (0..4).try_for_each(|batch| append(ticks(4 + batch % 2, 10), &batch.to_string()).map(drop))
}

fn questions() -> Vec<(&'static str, Json)> {
    let questions = [
        ("getStats", json!({"groupBy": "venue", "agg": {"n": "count i", "p": "volume wsum price", "t": "avg time"}})),
        ("getTicks", json!({"filter": [">", "price", 250], "idMapping": "name"})),
        ("getTicks", json!({"idList": "C", "startTS": "2024-01-03T10:19", "endTS": "2024-01-03T10:20", "limit": 5})),
        ("getBars", json!({"analytics": ["firstPrice", "sumVolume"], "granularityUnit": "minute"})),
        ("getBars", json!({"analytics": ["lastPrice", "VWAP"], "granularityUnit": "day"})),
    ];
    let complete = |(api, arguments): (_, Json)| {
        let mut request = json!({"table": "trade", "startTS": "2024-01-01", "endTS": "2024-02-01"});
        arguments.as_object().unwrap().iter().for_each(|(name, value)| request[name] = value.clone());
        (api, request)
    };
    questions.into_iter().map(complete).collect()
}

/// The files that hold data, which locks and pins do not.
fn stored_files(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| !path.ends_with("pins") && !path.to_str().unwrap().ends_with("lock"));
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { stored_files(&path) } else { vec![path] }).collect()
}

#[test]
fn damage_gives_no_wrong_answer_and_verify_finds_it() {
    let (folder, mut rng, questions) = (tempfile::tempdir().unwrap(), Rng::with_seed(31), questions());
    let open = || support::open(folder.path(), 1);
    let ask = |database: &Database| -> Vec<Result<Vec<Row>>> {
        questions.iter().map(|(api, request)| Ok(support::ask(database, api, request)?.1)).collect()
    };
    build(&open(), &mut rng).unwrap();
    let (files, sound) = (stored_files(folder.path()), ask(&open()));
    assert!(sound.iter().all(|rows| !rows.as_ref().unwrap().is_empty()));

    let (trials, mut refused) = (support::scaled(200, 1000), 0);
    for trial in 0..trials {
        // Every file in turn, so that the small ones are not spared.
        let path = &files[trial % files.len()];
        let (contents, name) = (fs::read(path).unwrap(), path.to_str().unwrap());
        let (place, kind) = (rng.usize(..contents.len()), rng.u8(..10));
        // A process that has checked a block does not check it again, so only a new one is sure to see a flip.
        let mut databases = vec![open()];
        if kind < 4 {
            ask(databases.push_mut(open()));
        }
        match kind {
            0 => fs::remove_file(path),
            1..4 => fs::File::options().write(true).open(path).and_then(|file| file.set_len(place as u64)),
            _ => fs::write(
                path,
                [&contents[..place], &[contents[place] ^ 1 << rng.u8(..8)], &contents[place + 1..]].concat(),
            ),
        }
        .unwrap();

        let trial = format!("trial {trial}, of kind {kind} at byte {place} of {name}");
        for (got, want) in databases.iter().flat_map(|database| ask(database).into_iter().zip(&sound)) {
            refused += usize::from(got.is_err());
            match got {
                Err(error) => assert!(error.to_string().contains(name), "{trial}: {error}"),
                got => assert!(got == *want, "{trial}: a wrong answer"),
            }
        }
        let report = open().verify(&|_, _| ()).map(|found| (found.faults, found.notes));
        assert!(format!("{report:?}").contains(name), "{trial}: verify gives {report:?}");
        drop(databases);
        fs::write(path, contents).unwrap();
    }
    println!("{trials} kinds of damage to {} files: {refused} queries refused, and the others right", files.len());
}
