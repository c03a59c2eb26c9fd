//! The append log. The input is laid over a real log by XOR, so a short one is a small change.
//!
//! If its first byte is odd, the frame's checksum is then put right, so that the change reaches the reader of rows.
//! The rest of that byte says how many words are cut from the end.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::json;
use ticklake::AppendOptions;
use ticklake_fuzz::{TICKS, ask, folder, open};

const MARK: std::ops::Range<usize> = 16..32;
const PAYLOAD: usize = MARK.end + 8;

/// A database's folder, its log, and the log's bytes.
static SOUND: LazyLock<(PathBuf, PathBuf, Vec<u8>)> = LazyLock::new(|| {
    let (folder, options) = (folder(), AppendOptions { key: Some("key".to_owned()), ..AppendOptions::default() });
    open(&folder).append("trade", TICKS.into(), &options).unwrap();
    let mut files = std::fs::read_dir(folder.join("segments")).unwrap().map(|entry| entry.unwrap().path());
    let log = files.find(|path| path.extension().is_some_and(|extension| extension == "log")).unwrap();
    let bytes = std::fs::read(&log).unwrap();
    (folder, log, bytes)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((mode, change)) = input.split_first() else { return };
    let ((folder, log, sound), is_forged) = (&*SOUND, mode % 2 == 1);
    let (mut bytes, start) = (sound.clone(), if is_forged { PAYLOAD } else { 0 });
    let longest = bytes.len().max((start + change.len()).next_multiple_of(8));
    bytes.resize(longest.saturating_sub(usize::from(mode / 2) * 8).max(start), 0);
    bytes[start..].iter_mut().zip(change).for_each(|(byte, change)| *byte ^= change);
    if is_forged {
        let length = ((bytes.len() - PAYLOAD) as u32).to_le_bytes();
        let checksum =
            crc32fast::hash(&[log.file_name().unwrap().as_encoded_bytes(), &length, &bytes[PAYLOAD..]].concat());
        bytes[MARK].fill(0);
        bytes[MARK.end..PAYLOAD].copy_from_slice([length, checksum.to_le_bytes()].as_flattened());
    }
    std::fs::write(log, bytes).unwrap();

    let (database, mut request) = (open(folder), json!({"table": "trade", "startTS": "-0Wp", "endTS": "0Wp"}));
    ask(&database, "getTicks", &request);
    (request["analytics"], request["granularityUnit"]) = (json!(["lastNote", "VWAP"]), json!("minute"));
    ask(&database, "getStats", &request);
});
