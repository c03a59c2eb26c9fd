//! A flipped bit, a cut or a missing file gives the right rows or an error that names the file.

use std::fs;
use std::path::{Path, PathBuf};

use ticklake_core::{Catalog, ErrorKind};
use ticklake_store::{Store, WriteMode};

use crate::{Tick, append, read, tick, write};

fn stored_files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder.join("segments"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([folder.join("root")])
        .collect()
}

#[test]
fn damage_is_named_and_never_served() {
    let folder = tempfile::tempdir().unwrap();
    let mut ticks: Vec<Tick> = (0..40).map(|size| tick(["A", "B", ""][size as usize % 3], size % 2, size)).collect();
    write(&Store::new(folder.path()), &ticks[..36], WriteMode::Append, None).unwrap();
    ticks[36..].chunks(2).for_each(|some| assert!(append(&Store::new(folder.path()), some, None).unwrap()));
    ticks.sort();
    for path in stored_files(folder.path()) {
        let sound = fs::read(&path).unwrap();
        let check = || match Store::new(folder.path()).snapshot().and_then(|snapshot| read(&*snapshot)) {
            Ok(found) => assert_eq!(found, ticks),
            Err(error) => assert!(error.to_string().contains(path.to_str().unwrap()), "{error}"),
        };
        for place in 0..sound.len() {
            let mut flipped = sound.clone();
            flipped[place] ^= 1 << (place % 8);
            for contents in [&flipped[..], &sound[..place]] {
                fs::write(&path, contents).unwrap();
                check();
            }
        }
        fs::remove_file(&path).unwrap();
        check();
        fs::write(&path, sound).unwrap();
    }
}

#[test]
fn a_search_is_not_misled_by_a_block_that_it_only_passes_through() {
    let folder = tempfile::tempdir().unwrap();
    let ticks: Vec<Tick> = (0..50_000).map(|time| ("A".to_owned(), time, 0)).collect();
    write(&Store::new(folder.path()), &ticks, WriteMode::Append, None).unwrap();
    let path = stored_files(folder.path())
        .into_iter()
        .find(|path| path.extension().is_some_and(|kind| kind == "seg"))
        .unwrap();
    let mut contents = fs::read(&path).unwrap();
    contents[150_000..250_000].fill(0x7f);
    fs::write(&path, contents).unwrap();

    let segment = Store::new(folder.path()).snapshot().unwrap().segments("trade", 0..1).unwrap().remove(0);
    assert_eq!(segment.search(0..50_000, 10), Ok(10));
    assert_eq!(segment.search(0..50_000, 49_000).unwrap_err().kind(), ErrorKind::Damaged);
}

#[test]
fn a_file_that_is_cut_short_while_it_is_mapped_is_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let (store, ticks) = (Store::new(folder.path()), (0..5000).map(|size| tick("A", 0, size)).collect::<Vec<_>>());
    write(&store, &ticks, WriteMode::Append, None).unwrap();
    assert_eq!(crate::latest(&store), ticks);
    let path = stored_files(folder.path()).into_iter().max_by_key(|path| path.metadata().unwrap().len()).unwrap();
    fs::File::options().write(true).open(&path).unwrap().set_len(100).unwrap();
    let error = read(&*store.snapshot().unwrap()).unwrap_err().to_string();
    assert!(error.starts_with(&format!("{} is damaged: it has 100 bytes", path.display())), "{error}");
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("root"), "ticklake 2 whatever\n").unwrap();
    let error = Store::new(folder.path()).snapshot().err().unwrap();
    assert!(error.to_string().ends_with("is in storage format 2, and this Ticklake reads format 1: upgrade Ticklake"));
}
