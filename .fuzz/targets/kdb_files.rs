//! A splayed kdb+ table. The first byte picks one of its files, and the rest replace it.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use ticklake::IngestOptions;
use ticklake_fuzz::{folder, open, or_refused};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(folder);

fn two_rows(ty: u8, width: usize) -> Vec<u8> {
    [&[0xfe, 0x20, ty, 0, 0, 0, 0, 0][..], &2_u64.to_le_bytes(), &vec![b'A'; 2 * width]].concat()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((chosen, replacement)) = bytes.split_first() else { return };
    let mut files = [
        ("hdb/trade/x", two_rows(7, 8)),
        ("hdb/trade/time", two_rows(12, 8)),
        ("hdb/trade/sym", two_rows(10, 1)),
        ("hdb/trade/.d", b"\xff\x01\x0b\0\x03\0\0\0time\0sym\0x\0".to_vec()),
        ("hdb/sym", b"\xff\x01\x0b\0\x02\0\0\0A\0B\0".to_vec()),
    ];
    files[usize::from(*chosen) % files.len()].1 = replacement.to_vec();
    std::fs::create_dir_all(FOLDER.join("hdb/trade")).unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(FOLDER.join(name), bytes).unwrap());
    let options = IngestOptions { dry_run: true, ..IngestOptions::default() };
    or_refused(open(&FOLDER.join("db")).ingest("trade", vec![FOLDER.join("hdb/trade").into()], &options, &|_, _| ()));
});
